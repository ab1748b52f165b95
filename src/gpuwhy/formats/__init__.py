"""Bytes to values. Nothing here opens a file."""
