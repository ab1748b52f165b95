"""gpuwhy pick"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import partial

from gpuwhy.cli.options import add_format_option, add_machine_options, machine_options
from gpuwhy.cli.output import complain, show, write
from gpuwhy.commands.pick.api import pick_archs, pick_torch
from gpuwhy.commands.pick.packages import cli as packages
from gpuwhy.commands.pick.result import PickTorchResult
from gpuwhy.commands.pick.text import STALE_MONTHS, render_archs, render_torch, table_age
from gpuwhy.facts.capability import Target
from gpuwhy.judge.builds.archs import refusals_by_torch
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import EXIT_PROBLEM, Finding, exit_code

DESCRIPTION = "Which versions, PyTorch build or arch list fit these machines?"
EXAMPLES = """\
  gpuwhy pick vllm --gpu A100 --driver 550
  gpuwhy pick torch xformers bitsandbytes --format uv
  gpuwhy pick torch
  gpuwhy pick torch --gpu "GTX 1080 Ti" --driver 580 --version '<2.10'
  UV_TORCH_BACKEND=$(gpuwhy pick torch --format backend) uv pip install torch
  gpuwhy pick archs --gpu A100,4090,H100 --cuda 12.8"""


def add_arguments(parser: ArgumentParser) -> None:
    choices = parser.add_subparsers(dest="what", required=True, metavar="{packages,torch,archs}")
    text = "the newest versions that work together"
    sets = choices.add_parser(
        "packages",
        help=f"{text}; this word may be left out",
        description=f"Prints {text}.\nThe word `packages` may be left out.",
    )
    packages.add_arguments(sets)
    parser.set_defaults(parse_packages=sets.parse_intermixed_args)
    torch, archs = (
        choices.add_parser(name, help=text, description=f"Prints {text}.")
        for name, text in (
            ("torch", "the PyTorch build that fits, with its install commands"),
            ("archs", "the shortest arch list, for torch, CMake and nvcc"),
        )
    )
    torch.add_argument("--version", metavar="RANGE", help="of torch: 2.9, or '>=2.6,<2.10'")
    torch.add_argument(
        "--python-version",
        metavar="X.Y",
        help="default: your environment's here, and any elsewhere",
    )
    torch.add_argument("--all", action="store_true", help="list every build that fits")
    archs.add_argument("--cuda", "--toolkit", metavar="X.Y", help="default: say which will do")
    archs.add_argument("--ptx", action="store_true", help="add PTX, for later GPUs")
    archs.add_argument("--exact", action="store_true", help="give each GPU its own target")
    archs.add_argument("--policy", metavar="FILE", help="its GPUs (default: pyproject.toml's)")
    for each, forms in (
        (torch, ("pip", "uv", "pyproject", "backend")),
        (archs, ("torch", "cmake", "gencode")),
    ):
        add_format_option(each, *forms, about=packages.FOR_SCRIPTS)
        add_machine_options(each)


def parse(parser: ArgumentParser, argv: list[str]) -> Namespace:
    """`torch` by itself asks for one of PyTorch's own builds, and beside others for a package."""
    if argv[:1] in ([], ["-h"], ["--help"], ["archs"]):
        return parser.parse_args(argv)
    refusal = None
    if argv[0] == "torch":
        try:
            return parser.parse_args(argv)
        except UsageError as error:
            refusal = error
    words = argv[argv[0] == "packages" :]
    try:
        args: Namespace = parser.get_default("parse_packages")(words, Namespace(what="packages"))
    except UsageError as error:
        raise refusal or error from None
    return args


def run(args: Namespace) -> int:
    if args.what == "packages":
        if args.default_python and not args.python_version:
            args.python_version = f"3.{sys.version_info[1]}"
        return packages.run(args)
    if args.what == "archs":
        archs = pick_archs(
            cuda=args.cuda,
            ptx=args.ptx,
            exact=args.exact,
            policy=args.policy,
            **machine_options(args),
        )
        if args.format not in ("text", "json"):
            refusals = (
                refusals_by_torch(map(Target.parse, archs.targets))
                if args.format == "torch"
                else []
            )
            code = _print_alone(getattr(archs, args.format), archs.findings, refusals)
            return exit_code(archs.verdict) or code
        show(archs, render_archs, as_json=args.format == "json")
        return exit_code(archs.verdict)
    # `python -m gpuwhy` speaks for its own interpreter.
    own = args.default_python and not (args.gpu or args.machine)
    python = args.python_version or (f"3.{sys.version_info[1]}" if own else None)
    result = pick_torch(version=args.version, python_version=python, **machine_options(args))
    if args.format not in ("text", "json"):
        _print_torch(result, args.format)
    else:
        show(result, partial(render_torch, every=args.all), as_json=args.format == "json")
    return exit_code(result.verdict)


def _print_torch(result: PickTorchResult, form: str) -> None:
    text, warnings = None, [table_age(result)] * (result.table_age_months >= STALE_MONTHS)
    if result.results:
        best = result.results[0]
        text = getattr(best.commands if form in ("pip", "uv") else best, form)
        warnings += best.notes
        if form == "backend" and not best.newest_of_backend:
            warnings.append(f"pin torch=={best.version}: {best.backend} has later releases")
    _print_alone(text, result.findings, warnings)


def _print_alone(text: str | None, findings: Iterable[Finding], warnings: Iterable[str]) -> int:
    """Standard output holds the value or nothing, so that a script may capture it."""
    for finding in findings:
        complain("\n".join([finding.message, *(f.text for f in finding.fixes)]), finding.severity)
    for warning in warnings:
        complain(warning, "warning")
    if text:
        write(text + "\n")
    return 0 if text else EXIT_PROBLEM
