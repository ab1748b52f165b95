"""`gpuwhy rate`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from gpuwhy.cli.options import add_format_option, add_list_option, split_at_commas
from gpuwhy.cli.output import complain, show
from gpuwhy.commands.rate.api import rate
from gpuwhy.commands.rate.rules import has_figures
from gpuwhy.commands.rate.text import render
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import exit_code
from gpuwhy.report.progress import ProgressBar

DESCRIPTION = """\
Measure the tensor cores in operations per SM per clock, and check their
products. Half rate for FP32 accumulation is by design on a GeForce card, and
passes."""
EXAMPLES = """\
  gpuwhy rate
  gpuwhy rate --gemm                   also TFLOPS, through an installed cuBLAS
  gpuwhy rate --save before.json
  gpuwhy rate --compare before.json    the gains, and whether outputs changed
  gpuwhy rate --compare a.json b.json  the same for two files, with no GPU"""


def _numbers(text: str) -> list[int]:
    try:
        return [int(word) for word in split_at_commas(text)]
    except ValueError:
        raise ArgumentTypeError(f"takes numbers such as 0 or 0,1, not {text!r}") from None


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_list_option(
        parser, "--device", split=_numbers, metavar="N", help="only this GPU, as CUDA numbers them"
    )
    add("--gemm", action="store_true", help="also time a dense 8192^3 product")
    add("--cublas", metavar="PATH", help="the library for --gemm (default: the first that works)")
    add("--save", metavar="FILE", help="keep the measurement in this file")
    add(
        "--compare",
        nargs="+",
        default=[],
        metavar="FILE",
        help="compare a saved measurement with a new one, or with a second file",
    )
    add_format_option(parser)


def run(args: Namespace) -> int:
    if len(args.compare) > 2:
        raise UsageError("--compare takes one file, or two: before and after")
    before, after = [*args.compare, None, None][:2]
    with ProgressBar() as progress:
        result = rate(
            devices=args.device,
            gemm=args.gemm,
            cublas=args.cublas,
            save=args.save,
            compare=before,
            saved=after,
            progress=progress,
        )
    show(result, render, as_json=args.format == "json")
    if args.save and not has_figures(result.gpus):
        complain(f"{args.save} was not written, since nothing was measured", "warning")
    return exit_code(result.verdict)
