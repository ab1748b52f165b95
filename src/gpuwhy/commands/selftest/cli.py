"""`gpuwhy selftest`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from gpuwhy.cli.options import add_format_option
from gpuwhy.cli.output import show, write
from gpuwhy.commands.selftest.api import selftest
from gpuwhy.commands.selftest.markdown import report_markdown, summary_markdown
from gpuwhy.commands.selftest.result import SelftestResult, SelftestSummary
from gpuwhy.commands.selftest.summary.text import render as render_summary
from gpuwhy.commands.selftest.text import render
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import EXIT_BAD_INPUT, exit_code
from gpuwhy.report.progress import ProgressBar

DESCRIPTION = """\
Run small kernels on every visible GPU, and compare each value with the CPU's.
The report holds no UUID, host name or user name."""
EXAMPLES = """\
  gpuwhy selftest
  gpuwhy selftest --markdown > report.md    a report to paste into an issue
  gpuwhy selftest --load mylib.whl          does the driver agree with `check`?
  gpuwhy selftest --suite suite.toml        run a project's own device tests
  gpuwhy selftest --summary reports/*       what have these reports proved?"""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--load",
        nargs="+",
        action="extend",
        metavar="TARGET",
        help="load each module of this software into the driver, and launch nothing",
    )
    add("--suite", metavar="FILE", help="run the commands of this suite instead")
    add(
        "--summary",
        nargs="+",
        action="extend",
        metavar="REPORT",
        help="merge JSON or Markdown reports into one table; - is standard input",
    )
    parser.add_argument("--python", metavar="PATH", help="the environment that --load looks in")
    parser.add_argument(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="the wait for one test or module (default: 60; 300 with --suite or --load)",
    )
    add_format_option(parser, "markdown", about="markdown is for an issue", flags=["markdown"])


def run(args: Namespace) -> int:
    if args.python and not args.load:
        raise UsageError("--python goes with --load")
    result: SelftestResult | SelftestSummary = _summary(args) if args.summary else _test(args)
    if any(finding.code in ("report-unreadable", "load-unreadable") for finding in result.findings):
        return EXIT_BAD_INPUT
    return exit_code(result.verdict)


def _summary(args: Namespace) -> SelftestSummary:
    from gpuwhy.commands.selftest.summary.api import selftest_summary

    summary = selftest_summary(*args.summary)
    if args.format == "markdown":
        write(summary_markdown(summary))
    else:
        show(summary, render_summary, as_json=args.format == "json")
    return summary


def _test(args: Namespace) -> SelftestResult:
    with ProgressBar() as progress:
        result = selftest(
            load=args.load or (),
            suite=args.suite,
            python=args.python or args.default_python,
            timeout=args.timeout,
            progress=progress,
        )
    if args.format == "markdown":
        write(report_markdown(result))
    else:
        show(result, render, as_json=args.format == "json")
    return result
