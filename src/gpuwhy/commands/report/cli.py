"""gpuwhy report"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from gpuwhy.cli import options
from gpuwhy.cli.output import complain, print_json, write
from gpuwhy.commands.report.api import bug_report
from gpuwhy.model.finding import EXIT_GOOD
from gpuwhy.report.progress import ProgressBar

DESCRIPTION = """\
Prints this machine and its Python environment as one block for a bug report,
without the names of the user, the host and the environment's folder.
`explain` and `check` read it back."""
EXAMPLES = """\
  gpuwhy report
  gpuwhy report vllm --python .venv > report.md
  gpuwhy check report.md"""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help="installed packages, or one program")
    add("--python", metavar="PATH", help="the environment: its interpreter, or its folder")
    options.add_format_option(parser, "markdown", about="the text is Markdown already")


def run(args: Namespace) -> int:
    with ProgressBar() as progress:
        result = bug_report(
            *args.targets, python=args.python or args.default_python, progress=progress
        )
    if args.format == "json":
        print_json(result)
    else:
        write(result.markdown)
        for note in result.notes:
            complain(note, "note")
    return EXIT_GOOD
