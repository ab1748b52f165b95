"""gpuwhy check"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from functools import partial

from gpuwhy.cli import options
from gpuwhy.cli.output import complain, show
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import EXIT_BAD_INPUT, EXIT_PROBLEM, exit_code
from gpuwhy.report.progress import ProgressBar

DESCRIPTION = """\
Will it run, and if not, why? Judges software against this machine or another.
The verdict is runs, jit or partial (exit 0), fails (1), or no-gpu-code or
unknown (3)."""
EXAMPLES = """\
  gpuwhy
  gpuwhy check vllm --python .venv
  gpuwhy check ollama
  gpuwhy --run
  gpuwhy check --build
  gpuwhy check torch-2.9.1-cp312-cp312-manylinux_2_28_x86_64.whl
  gpuwhy check torch==2.9.1 --gpu 5090 --driver 570
  gpuwhy check --deps vllm --gpu A100 --driver 550
  gpuwhy check -r requirements.txt --gpu T4,H100
  gpuwhy check dist/*.whl --machine bug-report.txt
  gpuwhy check dist/*.whl --machine nodes.json --format slurm-exclude
  gpuwhy check app.sif --machine nodes.json --upgrade-driver 590"""

_FOR_SCHEDULERS = ("slurm-exclude", "slurm-constraint", "kubernetes")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="an installed package, program, file, folder, image, requirement, URL or saved scan "
        "(default: your Python environment)",
    )
    add("--python", metavar="PATH", help="the environment: its interpreter, or its folder")
    add("--run", action="store_true", help="then really try it, in a child of that Python")
    add(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="the wait for one trial of --run (default: 120)",
    )
    add("--build", action="store_true", help="ask instead whether CUDA code would compile here")
    add("--deps", action="store_true", help="judge all that an installer would bring, together")
    add(
        "--strict",
        action="store_true",
        help="exit with 1 if partial, no-gpu-code or not all checked",
    )
    options.add_list_option(
        parser,
        "--ignore",
        metavar="CODE",
        help="do not count this finding, or with CODE:PACKAGE not for that package",
    )
    add("-v", "--verbose", action="store_true", help="show every finding, with all its detail")
    add("--upgrade-driver", metavar="VERSION", help="what would that driver mend, and what break?")
    about = "the last three make a scheduler pick the machines where it runs"
    output = options.add_format_option(parser, *_FOR_SCHEDULERS, about=about)
    options.add_format_alias(
        output,
        "--emit",
        choices=_FOR_SCHEDULERS,
        metavar="FORMAT",
        help="the same as --format, for those three",
    )
    options.add_machine_options(parser)
    options.add_software_options(parser)


def run(args: Namespace) -> int:
    for_scheduler = args.format in _FOR_SCHEDULERS
    modes = {"--build": args.build, "--run": args.run, args.format_as_typed: for_scheduler}
    if args.upgrade_driver is not None and (mode := next(filter(modes.get, modes), None)):
        raise UsageError(f"--upgrade-driver does not go with {mode}")
    if args.build:
        from gpuwhy.commands.check.build.cli import run as run_build

        return run_build(args)
    from gpuwhy.commands.check.api import check
    from gpuwhy.commands.check.rules import digests_of
    from gpuwhy.commands.check.text import render

    with ProgressBar() as progress:
        result = check(
            *args.targets,
            python=args.python or args.default_python,
            ignore=args.ignore,
            strict=args.strict,
            progress=progress,
            run=args.run,
            timeout=args.timeout,
            announce=lambda text: complain(text, "note"),
            deps=args.deps,
            upgrade_driver=args.upgrade_driver,
            **options.machine_options(args),
            **options.software_options(args),
        )
    if for_scheduler:
        from gpuwhy.commands.check.emit import emit

        return emit(result, args.format, args.format_as_typed)
    if result.upgrade:
        from gpuwhy.commands.check.fleet.upgrade.text import render_upgrade

        show(result, partial(render_upgrade, upgrade=result.upgrade), as_json=args.format == "json")
        for error in () if args.format == "json" else result.errors:
            complain(f"{error.path}: {error.cause}")
        return EXIT_BAD_INPUT if result.errors else exit_code(result.upgrade.verdict)
    digests = digests_of(result, verbose=args.verbose)
    show(result, partial(render, digests=digests), as_json=args.format == "json")
    if result.errors:
        return EXIT_BAD_INPUT
    if args.strict and result.not_checked:
        if args.format == "text" and not exit_code(result.verdict, strict=True):
            complain("--strict fails this, since not everything was checked")
        return EXIT_PROBLEM
    return exit_code(result.verdict, strict=args.strict)
