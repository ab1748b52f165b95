"""A Software from a file, environment, package or image."""
