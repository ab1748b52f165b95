"""`ar` archives: static libraries, and the outer layer of a .deb."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from gpuwhy.facts.limits import MEMBERS
from gpuwhy.formats.source import Bytes
from gpuwhy.model.errors import FormatError

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"
_HEADER = struct.Struct("16s32x10s2s")  # name, size in decimal, end mark


def members(data: Bytes) -> Iterator[tuple[str, int, int]]:
    """(short name, offset, size). Tables of symbols and long names have names that start with /."""
    at = len(MAGIC)
    for _ in range(MEMBERS):
        if at >= data.size:
            return
        raw, digits, mark = data.unpack(_HEADER, at, "a member's header")
        if mark != b"`\n" or not digits.strip().isdigit():
            raise FormatError(f"damaged member header at byte {at:,}")
        name, start, size = raw.decode("ascii", "replace").strip(), at + _HEADER.size, int(digits)
        data.require(start, size, "a member")
        at = start + size + size % 2
        # BSD puts a long name in front of the content.
        skip = min(int(name[3:]), size) if name[:3] == "#1/" and name[3:].isdecimal() else 0
        yield name, start + skip, size - skip
    raise FormatError(f"it has more than the limit of {MEMBERS:,} members")
