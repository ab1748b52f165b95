"""One small file a command: parses, calls, prints."""
