"""Fatbins: one module's code for several targets.

NVIDIA does not document the entry header. The layout here was measured on the output of toolkits
11.0 to 13.5; docs/formats.md describes it.
"""

from __future__ import annotations

import struct
from functools import lru_cache, partial
from typing import NamedTuple

from gpuwhy.facts.limits import IMAGES_IN_MODULE
from gpuwhy.formats.codecs import inflate_image
from gpuwhy.formats.source import Bytes
from gpuwhy.model.errors import FormatError
from gpuwhy.model.kinds import Compression

MAGIC = b"\x50\xed\x55\xba\x01\x00\x10\x00"  # with version 1 and a header of 16 bytes
PTX, CUBIN, LTO, CONCAT = 1, 2, 8, 0x100
KINDS = {PTX: "compute", CUBIN: "sm", LTO: "lto"}

_CONTAINER = struct.Struct("<8sQ")  # magic, bytes of entries
# kind, header size, stored size, compressed size, minor, major, target, flags, inflated size
_ENTRY = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_CONCAT = struct.Struct("<I4x")  # sub-entries that follow
HEAD_BYTES = _CONTAINER.size + _ENTRY.size

_OLD_COMPRESSION, _LZ4, _ZSTD = 0x1000 | 0x4000, 0x2000, 0x8000
_SUFFIX_A, _SUFFIX_F = 0x100000, 0x200000
_HIGHEST_TARGET = 9999


class Shape(NamedTuple):
    """All that a driver's choice depends on."""

    kind: int
    number: int
    suffix: str
    version: tuple[int, int]  # PTX: its ISA. Cubin: its ELF ABI
    compression: Compression | None
    concat: bool

    @property
    def target(self) -> str:
        return f"{KINDS[self.kind]}_{self.number}{self.suffix}"


class Entry(NamedTuple):
    shape: Shape
    offset: int  # of the payload
    packed: int  # the payload's bytes, without padding
    stored: int  # its share of the file
    size: int  # inflated
    within: tuple[int, int] | None = None  # concat: where it starts in the payload, of what size


_entry = partial(tuple.__new__, Entry)  # twice as fast as calling the class


class DamagedError(FormatError):
    def __init__(self, message: str, at: int) -> None:
        super().__init__(f"truncated or damaged: {message} at byte {at:,}")
        self.at = at


def read_container(
    data: Bytes, offset: int, limit: int, head: bytes = b""
) -> tuple[list[Entry], int]:
    """Walks the headers of the container at `offset`. Returns its entries and its end.

    `head` is what the caller has read from there already.
    """
    header = head[:HEAD_BYTES] if len(head) >= HEAD_BYTES else data.peek(offset, HEAD_BYTES)
    if len(header) < _CONTAINER.size or not header.startswith(MAGIC):
        raise DamagedError("no fatbin starts", offset)
    at = first = offset + _CONTAINER.size
    end = at + _CONTAINER.unpack_from(header)[1]
    if end > limit:
        raise DamagedError("a fatbin runs past the end", offset)
    entries: list[Entry] = []
    while at < end:
        raw = data.peek(at, _ENTRY.size) if at > first else header[_CONTAINER.size :]
        if len(raw) < _ENTRY.size:
            raise DamagedError("an image's header is cut", at)
        kind, skip, stored, packed, minor, major, number, flags, size = _ENTRY.unpack(raw)
        if (
            skip < _ENTRY.size
            or at + skip + stored > end
            or packed > stored
            or number > _HIGHEST_TARGET
        ):
            raise DamagedError("an image does not fit its fatbin", at)
        shape = _shape(kind, number, flags, (major, minor), False)
        entry = _entry((shape, at + skip, packed or stored, stored, size or stored, None))
        entries += _sub_entries(data, at, entry) if kind == CONCAT else (entry,)
        if len(entries) > IMAGES_IN_MODULE:
            raise DamagedError(f"a fatbin passes the limit of {IMAGES_IN_MODULE:,} images", at)
        at += skip + stored
    return entries, end


@lru_cache(maxsize=1024)
def _shape(kind: int, number: int, flags: int, version: tuple[int, int], concat: bool) -> Shape:
    suffix = "a" if flags & _SUFFIX_A else "f" if flags & _SUFFIX_F else ""
    compression: Compression | None = "zstd" if flags & _ZSTD else "lz4" if flags & _LZ4 else None
    if flags & _OLD_COMPRESSION:
        compression = "unknown"
    return Shape(kind, number, suffix, version, compression, concat)


def _sub_entries(data: Bytes, at: int, outer: Entry) -> list[Entry]:
    """Cubins that `--concat` compressed as one payload."""
    table = at + _ENTRY.size + _CONCAT.size
    count = _CONCAT.unpack(data.peek(table - _CONCAT.size, _CONCAT.size).ljust(8))[0]
    if count > IMAGES_IN_MODULE or table + count * _ENTRY.size > outer.offset:
        raise DamagedError("a table of concatenated images does not fit", at)
    entries = []
    for fields in _ENTRY.iter_unpack(data.read(table, count * _ENTRY.size, "a concat table")):
        kind, start, stored, _, minor, major, number, flags, size = fields
        if number > _HIGHEST_TARGET:
            raise DamagedError("a concatenated image has no sound target", at)
        shape = _shape(kind, number, flags, (major, minor), True)
        shape = shape._replace(compression=outer.shape.compression)
        share, within = outer.stored // count, (start, outer.size)
        entries.append(Entry(shape, outer.offset, outer.packed, share, size or stored, within))
    return entries


def payload(data: Bytes, entry: Entry) -> bytes:
    """One cubin or PTX, decompressed. Not for LTO IR, which is scrambled."""
    content = data.read(entry.offset, entry.packed, "an image")
    start, size = entry.within or (0, entry.size)
    if entry.shape.compression:
        content = inflate_image(entry.shape.compression, content, size)
    return content[start : start + entry.size] if entry.within else content
