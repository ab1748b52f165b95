"""All that gpuwhy knows of each framework, one file each. `base.py` says what a record holds."""

from __future__ import annotations

import importlib
import os
import re
from functools import cache

from gpuwhy.facts.libraries import normal_name
from gpuwhy.frameworks.base import Framework
from gpuwhy.frameworks.program import Program

NO_RECORD = Framework()


@cache
def _all_records() -> tuple[Framework, ...]:
    files = sorted(os.listdir(__path__[0]))  # pkgutil would import `inspect`, which is slow
    names = (f"{__name__}.{file[:-3]}" for file in files if file.endswith(".py") and file[0] != "_")
    return tuple(
        kind()
        for module in map(importlib.import_module, names)
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, Framework)
        if kind.__module__ == module.__name__
    )


@cache
def records() -> tuple[Framework, ...]:
    """Returns one instance of each class in this folder's files that names some packages."""
    return tuple(record for record in _all_records() if record.packages)


@cache
def program_records() -> tuple[Program, ...]:
    return tuple(r for r in _all_records() if isinstance(r, Program) and r.commands)


def program_of(name: str) -> Program | None:
    """Returns the record of the program that goes by this name."""
    return next((r for r in program_records() if normal_name(r.name) == normal_name(name)), None)


@cache
def _any_package() -> re.Pattern[str]:
    groups = (f"(?P<r{index}>{record.packages})" for index, record in enumerate(records()))
    return re.compile("|".join(groups))


@cache
def record_of(package: str) -> Framework:
    """Returns the record that covers a wheel or a conda package, or NO_RECORD."""
    match = _any_package().fullmatch(normal_name(package))
    return records()[int(match.lastgroup[1:])] if match and match.lastgroup else NO_RECORD
