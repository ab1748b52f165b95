"""Several GPUs by one word: a generation, or a range such as 7.5+ or T4..H100."""

from __future__ import annotations

import re

from gpuwhy.facts.architectures import ARCHITECTURES
from gpuwhy.facts.capability import TEGRA, THOR, Capability
from gpuwhy.machine.given.names import LONGEST, read_typed
from gpuwhy.model.errors import UsageError

_OPEN = re.compile(
    r"(?:>=|\u2265)(?P<a>.+)"
    r"|(?P<b>.+?)(?:\+|\.\.| (?:or|and) (?:newer|later|higher|above|up))",
    re.IGNORECASE,
)
# A hyphen is part of many names, so it joins only capabilities.
_CLOSED = re.compile(r"(.*[^.])(?:\.\.| to )([^.].*)|(\d+\.\d) ?[-\u2013] ?(\d+\.\d)")
# A name covers whatever follows it, so these would be dropped in silence.
_OTHER_BOUND = re.compile(r"[<>+\u2264\u2265]|\b(?:older|earlier|lower|below|newer|later|up to)\b")
_MAJOR = re.compile(r"(\d{1,2})\.[x*]", re.ASCII)
# Jetson boards have drivers and builds of their own, so they count only where they are named.
_CARDS = sorted({*map(Capability.of, ARCHITECTURES)} - TEGRA - {THOR})


def capabilities_named(text: str) -> tuple[str, ...]:
    """Returns the capabilities of one GPU, a generation or a range. Raises UsageError."""
    return read_range(text) or (read_typed(text).capability or "",)


def read_range(text: str) -> tuple[str, ...] | None:
    """Returns the capabilities of a range or a generation, oldest first; None for one GPU."""
    typed = text.strip().strip("\"'")[:LONGEST]
    if opened := _OPEN.fullmatch(typed):
        first = _span(opened["a"] or opened["b"])[0]
        last = max(first, _CARDS[-1])
    elif closed := _CLOSED.fullmatch(typed):
        first, last = _span(closed[1] or closed[3])[0], _span(closed[2] or closed[4])[-1]
    else:
        _refuse_other_bounds(typed)
        members = _generation(typed)
        return tuple(map(str, members)) or None
    if first > last:
        raise UsageError(f"the range {typed!r} runs from {first} down to {last}; turn it round")
    return tuple(map(str, sorted({first, last, *(gpu for gpu in _CARDS if first < gpu < last)})))


def _span(word: str) -> list[Capability]:
    _refuse_other_bounds(word)
    return _generation(word) or [Capability.parse(read_typed(word).capability or "")]


def _generation(word: str) -> list[Capability]:
    name = word.strip().lower().removeprefix("nvidia ")
    major = _MAJOR.fullmatch(name)
    return [
        gpu
        for gpu in _CARDS
        if ARCHITECTURES[gpu.number].family.lower() == name
        or (major and gpu.major == int(major[1]))
    ]


def _refuse_other_bounds(text: str) -> None:
    if _OTHER_BOUND.search(text.lower()):
        raise UsageError(f"{text!r} is no GPU and no range: write one as 7.5+, A100+ or T4..H100")
