"""Small values and vendor tables, each with its source."""
