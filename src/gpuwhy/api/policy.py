"""Finds and reads a maintainer's policy."""

from __future__ import annotations

import os

from gpuwhy.fetch.documents import read_toml, table
from gpuwhy.machine.described import read_options
from gpuwhy.machine.names import read_typed
from gpuwhy.model.errors import FormatError, InputError
from gpuwhy.model.policy import Policy
from gpuwhy.release.policy import Spelling, parse_policy

DEFAULT = "pyproject.toml"


def capability_named(name: str) -> str:
    return read_typed(name).capability or ""


def _driver_named(version: str) -> str:
    return read_options(version, None, None).driver or ""


def read_policy(path: str | None) -> Policy:
    """A file that is named must hold a policy. The default need not, nor need it exist."""
    if path is None and not os.path.exists(DEFAULT):
        return Policy()
    source = DEFAULT if path is None else path
    document = read_toml(source)
    tools = table(document.get("tool"))
    if "gpuwhy" not in tools:
        names = [*(f"tool.{name}" for name in tools), *document, *_under_tools(document)]
        near = [name for name in names if _letters(name.rpartition(".")[2]) == "gpuwhy"]
        if path is None and not near:
            return Policy()
        hint = f", only [{near[0]}]" if near else ""
        raise InputError(source, f"it has no [tool.gpuwhy] table{hint}")
    try:
        return parse_policy(tools["gpuwhy"], source, Spelling(capability_named, _driver_named))
    except FormatError as error:
        raise InputError(source, str(error)) from None


def _under_tools(document: dict[str, object]) -> list[str]:
    return [f"tools.{name}" for name in table(document.get("tools"))]


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))
