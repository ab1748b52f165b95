"""`python -m gpuwhy`, which checks the environment of the interpreter that runs it."""

import sys

from gpuwhy.cli.main import main

if __name__ == "__main__":
    sys.exit(main(default_python=sys.executable))
