"""gpuwhy explain"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from gpuwhy.cli import options
from gpuwhy.cli.output import show, write
from gpuwhy.commands.explain.api import explain
from gpuwhy.commands.explain.markdown import reply
from gpuwhy.commands.explain.text import render
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import EXIT_COULD_NOT_TELL, EXIT_GOOD, EXIT_PROBLEM
from gpuwhy.report.progress import ProgressBar

DESCRIPTION = """\
Names the GPU error in a log or a whole bug report, and the fault that causes
it: on the machine that the report describes, or else on this one.
Exit code 1: an error was named; 3: the log holds none that gpuwhy knows."""
EXAMPLES = """\
  gpuwhy explain train.log
  python train.py 2>&1 | gpuwhy explain
  gpuwhy explain job.err --machine node.json
  gpuwhy explain issue.md --format markdown
  gpuwhy explain no-kernel-image"""
_EXIT_CODES = {"found": EXIT_PROBLEM, "likely": EXIT_PROBLEM, "no-known-error": EXIT_COULD_NOT_TELL}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        nargs="?",
        metavar="FILE|CODE",
        help="a log, report or notebook, an error's text or number, or a finding's code; "
        "default: standard input",
    )
    add(
        "--target",
        action="append",
        default=[],
        help="what was run, as for `check`; default: the Python environment; repeatable",
    )
    add("--python", metavar="PATH", help="the environment: its interpreter, or its folder")
    add("--log-only", action="store_true", help="read only the log, and nothing of this machine")
    options.add_format_option(parser, "markdown", about="markdown is a reply to the report")
    options.add_machine_options(parser)


def run(args: Namespace) -> int:
    if args.source is None and sys.stdin and sys.stdin.isatty():
        raise UsageError("name a log or a finding's code, or pipe a log in; `-` reads a paste")
    source = args.source or "-"
    if source == "-" and "-" in args.machine:
        raise UsageError("standard input can hold the log or the machine, but not both")
    with ProgressBar() as progress:
        result = explain(
            source,
            targets=args.target,
            python=args.python or args.default_python,
            look=not args.log_only,
            progress=progress,
            **options.machine_options(args),
        )
    if args.format == "markdown":
        write(reply(result))
    else:
        show(result, render, as_json=args.format == "json")
    return _EXIT_CODES.get(result.status, EXIT_GOOD)
