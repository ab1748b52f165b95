"""The NVML proxy (in c/), and the launcher that puts it before a program."""
