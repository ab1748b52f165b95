"""Finds and reads a maintainer's policy."""

from __future__ import annotations

import os
from difflib import SequenceMatcher

from gpuwhy.commands.entry import without_secrets
from gpuwhy.commands.release.policy.model import Policy
from gpuwhy.commands.release.policy.rules import Spelling, parse_policy
from gpuwhy.fetch.documents import read_toml, table
from gpuwhy.machine.given.described import read_options
from gpuwhy.machine.given.ranges import capabilities_named
from gpuwhy.model.errors import FormatError, InputError

DEFAULT = "pyproject.toml"
_ONE_SLIP = 0.83  # five of six letters in their places


def _driver_named(version: str) -> str:
    return read_options(version, None, None).driver or ""


def read_policy(path: str | None) -> Policy:
    """A file that is named must hold a policy. The default need not, nor need it exist."""
    if path is None and not os.path.exists(DEFAULT):
        return Policy()
    source = DEFAULT if path is None else path
    document = read_toml(source)
    tools = table(document.get("tool"))
    near = [name for name in _tables(document) if name != "tool.gpuwhy" and _is_like_ours(name)]
    if "gpuwhy" in tools and near:
        raise InputError(source, f"it has [{near[0]}] beside [tool.gpuwhy], where it has no effect")
    if "gpuwhy" not in tools:
        if path is None and not near:
            return Policy()
        hint = f", only [{near[0]}]" if near else ""
        raise InputError(source, f"it has no [tool.gpuwhy] table{hint}")
    try:
        policy = parse_policy(tools["gpuwhy"], source, Spelling(capabilities_named, _driver_named))
    except FormatError as error:
        raise InputError(source, str(error)) from None
    return without_secrets(policy, tools["gpuwhy"])  # reports quote its words


def _tables(document: dict[str, object]) -> list[str]:
    tools = (top for top in document if top.lower() in ("tool", "tools"))
    return [*(f"{top}.{name}" for top in tools for name in table(document[top])), *document]


def _is_like_ours(name: str) -> bool:
    letters = "".join(filter(str.isalpha, name.rpartition(".")[2][:100].lower()))
    return SequenceMatcher(None, letters, "gpuwhy").ratio() >= _ONE_SLIP
