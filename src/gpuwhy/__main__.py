"""`python -m gpuwhy`, which checks the environment of the interpreter that runs it."""

import sys

from gpuwhy.cli.main import program

if __name__ == "__main__":
    sys.exit(program(default_python=sys.executable))
