"""gpuwhy pick REQUIREMENT..."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from gpuwhy.cli import options
from gpuwhy.cli.output import complain, show, write
from gpuwhy.model.finding import exit_code
from gpuwhy.report.progress import ProgressBar

FOR_SCRIPTS = "all but the first two print that value alone, for scripts"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "wanted", nargs="*", metavar="REQUIREMENT", help="such as vllm, jax or 'torch<2.10'"
    )
    options.add_format_option(parser, "pip", "uv", "requirements", "pyproject", about=FOR_SCRIPTS)
    options.add_software_options(parser)
    options.add_machine_options(parser)


def run(args: Namespace) -> int:
    from gpuwhy.commands.pick.packages.api import pick_packages
    from gpuwhy.commands.pick.packages.text import render_packages

    with ProgressBar() as progress:
        result = pick_packages(
            *args.wanted,
            progress=progress,
            announce=lambda text: complain(text, "note"),
            **options.software_options(args),
            **options.machine_options(args),
        )
    if args.format in ("text", "json"):
        show(result, render_packages, as_json=args.format == "json")
        return exit_code(result.verdict)
    # Standard output holds the value or nothing, so that a script may capture it.
    for finding in (*result.findings, *(f for best in result.results[:1] for f in best.findings)):
        complain("\n".join([finding.message, *(f.text for f in finding.fixes)]), finding.severity)
    for best in result.results[:1]:
        for note in best.notes:
            complain(note, "note")
        write(getattr(best.commands if args.format in ("pip", "uv") else best, args.format) + "\n")
    return exit_code(result.verdict)
