"""`gpuwhy unlock`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from gpuwhy.cli.options import add_format_option
from gpuwhy.cli.output import complain, print_json, screen_for, show, write, write_bytes
from gpuwhy.commands.unlock.api import unlock_plan, unlock_report, unlock_status
from gpuwhy.commands.unlock.markdown import report_markdown
from gpuwhy.commands.unlock.result import UnlockPlan
from gpuwhy.commands.unlock.text import render_diff, render_plan, render_status
from gpuwhy.model.finding import exit_code
from gpuwhy.model.kinds import GateVerdict
from gpuwhy.report.progress import ProgressBar

DESCRIPTION = """\
For owners of GeForce RTX cards: is the tensor rate limited, and is the
third-party gpu_unlock module set up rightly? gpuwhy only reads and advises:
it changes nothing."""
EXAMPLES = """\
  gpuwhy unlock status
  gpuwhy unlock plan                 the risks, gains and steps for this machine
  gpuwhy unlock plan --undo
  gpuwhy unlock report > report.md   a compatibility report, with no serials"""


def add_arguments(parser: ArgumentParser) -> None:
    add_format_option(parser)
    actions = parser.add_subparsers(dest="action", metavar="status|plan|report")

    def action(name: str, summary: str) -> ArgumentParser:
        return actions.add_parser(name, help=summary, description=summary)

    add_format_option(action("status", "each card's state, and the module's setup (the default)"))
    plan = action("plan", "print the steps that enable an installed module here")
    about = "diff is only the changes to files, for `patch -p1`"
    add_format_option(plan, "diff", about=about, flags=["diff"])
    add = plan.add_argument
    add("--undo", action="store_true", help="the steps that disable it")
    add("--targets", metavar="LIST", help="all, or PCI addresses with commas between")
    report = action("report", "print a compatibility report in Markdown")
    add_format_option(report, "markdown", about="the text is Markdown already")
    add = report.add_argument
    add("--gemm", action="store_true", help="also time a dense product, as `rate --gemm` does")
    add("--compare", metavar="FILE", help="a measurement that `rate --save` made before")
    add("--no-measure", action="store_true", help="run no kernel")


def run(args: Namespace) -> int:
    return exit_code({"plan": _plan, "report": _report}.get(args.action, _status)(args))


def _status(args: Namespace) -> GateVerdict:
    status = unlock_status()
    show(status, render_status, as_json=args.format == "json")
    return status.verdict


def _plan(args: Namespace) -> GateVerdict:
    plan = unlock_plan(undo=args.undo, targets=args.targets)
    if args.format == "diff":
        _print_diff(plan, args.format_as_typed)
    else:
        show(plan, render_plan, as_json=args.format == "json")
    return plan.verdict


def _print_diff(plan: UnlockPlan, as_typed: str) -> None:
    diff = "".join(step.diff or "" for step in plan.steps)
    if sys.stdout.isatty():
        screen = screen_for(sys.stdout)
        render_diff(screen, diff)
        write(str(screen))
    else:
        # `patch` needs the files' own bytes.
        write_bytes(diff.encode("utf-8", "surrogateescape"))
    for finding in plan.findings:
        complain(finding.message, finding.severity)
    if plan.steps:
        complain(f"these are only the edits: without {as_typed}, the plan has every step", "note")


def _report(args: Namespace) -> GateVerdict:
    with ProgressBar() as progress:
        report = unlock_report(
            measure=not args.no_measure, gemm=args.gemm, compare=args.compare, progress=progress
        )
    if args.format == "json":
        print_json(report)
    else:
        write(report_markdown(report))
    return report.verdict
