"""One function a command: gathers, judges, returns."""
