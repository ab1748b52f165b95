"""gpuwhy check --build"""

from __future__ import annotations

from argparse import Namespace
from functools import partial

from gpuwhy.cli import options
from gpuwhy.cli.output import show
from gpuwhy.commands.check.build.api import check_build
from gpuwhy.commands.check.build.text import render
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import exit_code
from gpuwhy.model.wording import listed

_NOT_WITH_BUILD = {
    "targets": "target",
    "requirement": "-r",
    "deps": "--deps",
    "extra": "--extra",
    "platform": "--platform",
    "index_url": "--index-url",
    "python_version": "--python-version",
}


def run(args: Namespace) -> int:
    given = [word for name, word in _NOT_WITH_BUILD.items() if getattr(args, name)]
    given += [args.format_as_typed] * (args.format not in ("text", "json"))
    if given:
        raise UsageError(
            f"--build judges this machine's compilers, so it takes no {listed(given, 7, word='or')}"
        )
    described = options.machine_options(args)
    del described["platform"]
    python = args.python or args.default_python
    result = check_build(python=python, run=args.run, ignore=args.ignore, **described)
    show(result, partial(render, verbose=args.verbose), as_json=args.format == "json")
    return exit_code(result.verdict, strict=args.strict)
