"""What each finding's code means: the source of `explain CODE` and of docs/findings.md.

Each module here holds the codes of one area, as `CODES: dict[str, Code]`; the first line of its
docstring is the area's title.
"""

from __future__ import annotations

import importlib
import pkgutil

from gpuwhy.record import Record


class Code(Record):
    meaning: str  # what is wrong and how it shows, in a sentence or three
    remedy: str


def codes_by_area() -> dict[str, dict[str, Code]]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return {str(module.__doc__).splitlines()[0].rstrip("."): module.CODES for module in modules}


def all_codes() -> dict[str, Code]:
    return {name: code for area in codes_by_area().values() for name, code in area.items()}
