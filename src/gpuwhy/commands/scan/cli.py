"""gpuwhy scan"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from gpuwhy.cli.options import (
    add_format_option,
    add_list_option,
    add_software_options,
    software_options,
)
from gpuwhy.cli.output import complain, show, write
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import EXIT_BAD_INPUT, EXIT_GOOD
from gpuwhy.report.progress import ProgressBar

DESCRIPTION = """\
Which GPU code is inside? Reads wheels, conda and Debian packages, archives,
folders, images, Linux and Windows binaries, fatbins, cubins and PTX. Nothing
is run or unpacked."""
EXAMPLES = """\
  gpuwhy scan dist/*.whl --matrix --format markdown
  gpuwhy scan libtorch_cuda.so --kernels --filter flash --target sm_90
  gpuwhy scan torch==2.9.1 --platform aarch64 --json > torch.json"""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help="a file, folder, image, requirement or URL")
    add("--matrix", action="store_true", help="add the verdict and oldest driver for each GPU")
    add("--kernels", action="store_true", help="list the kernels' names")
    add("--filter", metavar="TEXT", help="list only the kernels that hold this text or glob")
    add_list_option(
        parser,
        "--target",
        dest="kernel_targets",
        metavar="TARGET",
        help="list only the kernels for this target or GPU: sm_90a, H100",
    )
    add("--python", metavar="PATH", help="the environment in which to find installed packages")
    add("--platform", help="choose wheels and images for this platform")
    add_format_option(parser, "markdown", about="markdown is the matrix alone, as a table")
    add_software_options(parser)


def run(args: Namespace) -> int:
    from gpuwhy.commands.scan.api import scan
    from gpuwhy.commands.scan.text import render

    as_table = args.format == "markdown"
    if as_table and (args.kernels or args.filter is not None or args.kernel_targets):
        raise UsageError("--format markdown writes the matrix, and no kernels")
    with ProgressBar() as progress:
        result = scan(
            *args.targets,
            kernels=args.kernels,
            kernel_filter=args.filter,
            kernel_targets=args.kernel_targets,
            matrix=args.matrix or as_table,
            python=args.python or args.default_python,
            platform=args.platform,
            progress=progress,
            **software_options(args),
        )
    if as_table:
        from gpuwhy.commands.scan.markdown import as_markdown

        write(as_markdown(result))
    else:
        show(result, render, as_json=args.format == "json")
    errors = [(source, error) for source in result.sources for error in source.errors]
    for source, error in errors:
        where = dict.fromkeys(filter(None, (source.name, error.path)))
        complain(": ".join([*where, error.cause]).replace("\n", "\\n"))
    return EXIT_BAD_INPUT if errors else EXIT_GOOD
