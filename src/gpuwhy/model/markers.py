"""Evaluates a requirement's marker (PEP 508).

Importing `packaging` takes a fifth of a cached check, so the usual markers are answered here:
tests of the platform, the Python and the extra, in at most one level of brackets.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from gpuwhy.facts.versions import version_or_none

UNPARSABLE = (ValueError, KeyError, RecursionError, SyntaxError)

_TEST = re.compile(r"""\b(\w+) *([<>=!]=?) *(['"])([\w.-]+)\3""", re.ASCII)
_ORDERS = ("==", "!=", "~=", "<", "<=", ">", ">=")
_WORDS = ("sys_platform", "platform_system", "platform_machine", "os_name", "extra")


def marker_holds(marker: str, values: Mapping[str, str]) -> bool:
    """Returns False too for a marker that cannot be parsed. The extra is in its normal form."""
    plain = _plain_answer(marker, values)
    if plain is not None:
        return plain
    from packaging.markers import Marker

    try:
        return Marker(marker).evaluate(dict(values))
    except UNPARSABLE:
        return False


def plain_comparison(version: str | None, clause: str) -> bool | None:
    """Tells whether a version suits a clause such as ">=2.1", if both hold only numbers."""
    text = clause.strip().lstrip("<>=!~")
    operator, prefix = clause.strip().removesuffix(text), text.endswith(".*")
    have, bound = version_or_none(version), version_or_none(text.strip().removesuffix(".*"))
    if not (have and bound and operator in (("==", "!=") if prefix else _ORDERS)):
        return None
    have += (0,) * (len(bound) - len(have))
    if operator == "~=":
        return have >= bound and have[: len(bound) - 1] == bound[:-1] if len(bound) > 1 else None
    bound += have[len(bound) :] if prefix else (0,) * (len(have) - len(bound))
    order = "<" if have < bound else ">" if have > bound else "="
    return order != "=" if operator == "!=" else order in operator


def _plain_answer(marker: str, values: Mapping[str, str]) -> bool | None:
    if "True" in marker or "False" in marker or not (marker.isascii() and marker.isprintable()):
        return None
    tested = _TEST.sub(lambda test: f" {_plain_test(test[1], test[2], test[4], values)} ", marker)
    head, *groups = tested.split("(")
    for group in groups:
        inside, closed, after = group.partition(")")
        head += f" {_combined(inside) if closed else None} {after}"
    return _combined(head)


def _plain_test(name: str, operator: str, word: str, values: Mapping[str, str]) -> bool | None:
    if name in ("python_version", "python_full_version"):
        return plain_comparison(values[name], operator + word)
    is_normal = name != "extra" or (
        all(part.isalnum() for part in word.split("-")) and word.islower()
    )
    # `packaging` compares what looks like a version as one.
    if name in _WORDS and operator in ("==", "!=") and is_normal and word[0] not in "0123456789vV":
        return (values[name] == word) == (operator == "==")
    return None


def _combined(text: str) -> bool | None:
    """Returns the value of a text such as "True and False or True", or None for any other."""
    words = text.split()
    if len(words) % 2 and {*words[::2]} <= {"True", "False"} and {*words[1::2]} <= {"and", "or"}:
        return any("False" not in alternative for alternative in text.split("or"))
    return None
