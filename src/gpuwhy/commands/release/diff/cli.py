"""gpuwhy diff"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from gpuwhy.cli.options import add_index_options, add_list_option, index_options
from gpuwhy.commands.release.diff.result import DiffResult
from gpuwhy.commands.release.diff.text import as_markdown, headline, render
from gpuwhy.commands.release.github import as_annotations
from gpuwhy.commands.release.reports import add_report_options, chosen_reports, emit
from gpuwhy.model.finding import EXIT_BAD_INPUT, exit_code
from gpuwhy.report.progress import ProgressBar

DESCRIPTION = """\
Which GPUs and drivers does this release lose or gain? Compares two wheels,
packages, images, binaries or saved scans on every compute capability.
Exits with 1 on a loss."""
EXAMPLES = """\
  gpuwhy diff onnxruntime-gpu==1.22.0 onnxruntime-gpu==1.23.0
  gpuwhy diff mylib dist/mylib-2.1-*.whl --allow-lost 7.0 --format markdown"""


def _for_github(result: DiffResult) -> str:
    findings = ((result.new, finding) for finding in result.findings)
    return as_annotations(findings, f"diff: {result.verdict}, {headline(result)}")


FORMATS = {"markdown": as_markdown, "github": _for_github}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "old",
        metavar="OLD",
        help="as NEW; or a bare name, for that package's last release",
    )
    add("new", metavar="NEW", help="a file, folder, image, requirement, URL or saved scan")
    add_list_option(
        parser,
        "--allow-lost",
        metavar="GPU",
        help="a GPU, generation or range whose loss is meant",
    )
    add("--strict", action="store_true", help="fail on warnings too, such as lost kernels")
    add("--platform", help="choose wheels and images for this platform (default: NEW's)")
    add_report_options(parser, FORMATS)
    add_index_options(parser)


def run(args: Namespace) -> int:
    from gpuwhy.commands.release.diff.api import diff

    chosen = chosen_reports(args, FORMATS, [args.old, args.new])
    with ProgressBar() as progress:
        result = diff(
            args.old,
            args.new,
            allow_lost=args.allow_lost,
            strict=args.strict,
            platform=args.platform,
            progress=progress,
            **index_options(args),
        )
    emit(result, chosen, render, FORMATS)
    return EXIT_BAD_INPUT if result.errors else exit_code(result.verdict)
