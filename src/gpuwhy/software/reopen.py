"""Goes back to a file that was scanned, for what a scan does not keep: modules' bytes."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator

from gpuwhy.formats import sniff
from gpuwhy.formats.source import Bytes
from gpuwhy.model.errors import FormatError, InputError, cause_of
from gpuwhy.software.contents import INSIDE
from gpuwhy.software.local import Found
from gpuwhy.tree.content import OnDisk
from gpuwhy.tree.member import Allowance


def reopen(found: Found, paths: Collection[str]) -> Iterator[tuple[str, Bytes]]:
    """Each of these files with its content, which lasts until the next, in one pass."""
    wanted = {found.inside + path: path for path in paths}
    try:
        if found.image:
            for path in paths:
                with found.image.tree.open("/" + path.lstrip("/")) as content:
                    yield path, content
        elif found.location is None:
            raise FormatError("its files are not at hand")
        elif os.path.isdir(found.location):
            for first, rest in _by_first_part(wanted).items():
                # An environment's files may lie outside its folder, and are then absolute.
                path = first if found.software.environment else first.lstrip("/")
                with OnDisk(os.path.join(found.location, path)) as data:
                    yield from _within(data, rest)
        else:
            with OnDisk(found.location) as data:
                lone = found.software.kind == "file"
                yield from ((path, data) for path in paths) if lone else _within(data, wanted)
    except (FormatError, OSError) as error:
        raise InputError(found.software.name, cause_of(error)) from None


def _by_first_part(wanted: dict[str, str]) -> dict[str, dict[str, str]]:
    parts: dict[str, dict[str, str]] = {}
    for way, path in wanted.items():
        first, _, rest = way.partition(INSIDE)
        parts.setdefault(first, {})[rest] = path
    return parts


def _within(data: Bytes, wanted: dict[str, str]) -> Iterator[tuple[str, Bytes]]:
    if "" in wanted:
        yield wanted[""], data
        return
    from gpuwhy.tree.archives import open_archive

    parts = _by_first_part(wanted)
    with open_archive(
        sniff.format_of(data, try_text=False) or "tar", data, Allowance(data.size)
    ) as members:
        for member in members:
            if member.kind == "file" and member.path in parts:
                with member.open() as content:
                    yield from _within(content, parts.pop(member.path))
            if not parts:
                return
