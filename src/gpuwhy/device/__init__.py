"""The only code that runs kernels. It does so in child processes."""
