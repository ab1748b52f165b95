# Suites that read real packages.
