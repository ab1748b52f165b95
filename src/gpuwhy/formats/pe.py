"""Windows programs, DLLs and object files. Source: Microsoft, "PE Format"."""

from __future__ import annotations

import struct
from bisect import bisect_right
from typing import NamedTuple

from gpuwhy.facts.limits import LINKED_LIBRARIES, MIB, SECTIONS
from gpuwhy.formats.source import Bytes
from gpuwhy.model.errors import FormatError

MAGIC = b"MZ"
EXPORTS, IMPORTS, RESOURCES, DELAYED_IMPORTS = 0, 1, 2, 13

_U32 = struct.Struct("<I")
_COFF = struct.Struct("<HH4xIIHH")  # machine, sections, symbols at, symbols, optional size, flags
_BIG_COFF = struct.Struct("<6xH36xIII")  # machine, sections, symbols at, symbols
_BIG_COFF_MAGIC = b"\0\0\xff\xff\x02\0"
_SECTION = struct.Struct("<8sIIII12xI")  # name, size in memory, address, size, offset, flags
_DIRECTORY = struct.Struct("<II")  # address, size
_IMPORT = struct.Struct("<I8xII")  # lookup table, name, address table
_CPUS = {0x8664: "x86_64", 0xAA64: "aarch64", 0x14C: "x86"}
_IS_DLL, _EXECUTABLE, _UNINITIALISED = 0x2000, 0x20000000, 0x80


class Section(NamedTuple):
    name: str
    address: int
    offset: int
    size: int
    executable: bool


def is_object(head: bytes) -> bool:
    """An object file has no magic: a known machine, and no optional header."""
    if head.startswith(_BIG_COFF_MAGIC):
        return True
    return (
        len(head) >= _COFF.size
        and head[:2] in (b"\x64\x86", b"\x64\xaa")
        and head[16:18] == b"\0\0"
    )


def is_image(data: Bytes) -> bool:
    at = int.from_bytes(data.peek(0x3C, 4), "little")
    return data.peek(0, 2) == MAGIC and at < MIB and data.peek(at, 4) == b"PE\0\0"


class Pe:
    def __init__(self, data: Bytes) -> None:
        self.data = data
        self.linked = data.peek(0, 2) == MAGIC
        at = data.unpack(_U32, 0x3C, "the DOS header")[0] + 4 if self.linked else 0
        if data.peek(0, 6) == _BIG_COFF_MAGIC:
            machine, count, symbols_at, symbols = data.unpack(_BIG_COFF, 0, "the COFF header")
            flags, table_at, self._strings_at = 0, _BIG_COFF.size, symbols_at + 20 * symbols
        else:
            machine, count, symbols_at, symbols, optional, flags = data.unpack(
                _COFF, at, "the COFF header"
            )
            table_at, self._strings_at = at + _COFF.size + optional, symbols_at + 18 * symbols
        if count > SECTIONS:
            raise FormatError(f"it claims {count:,} sections, over the limit of {SECTIONS:,}")
        self._optional_at = at + _COFF.size
        self.wide = data.peek(self._optional_at, 2) == b"\x0b\x02"
        self.platform = f"windows-{_CPUS.get(machine, f'machine{machine}')}"
        self.is_dll = bool(flags & _IS_DLL)
        table = data.read(table_at, count * _SECTION.size, "the section table")
        self.sections = [self._section(*fields) for fields in _SECTION.iter_unpack(table)]
        self._by_address = sorted(self.sections, key=lambda section: section.address)

    def _section(
        self, raw: bytes, memory: int, address: int, size: int, offset: int, flags: int
    ) -> Section:
        name = raw.rstrip(b"\0").decode("ascii", "replace")
        if not self.linked and name[:1] == "/" and name[1:].isdecimal():
            name = self.data.string(self._strings_at + int(name[1:]), "a section's name", 4096)
        if flags & _UNINITIALISED and not offset:
            size = 0
        elif self.linked:
            size = min(size, memory or size)  # on disk it is padded
        return Section(name, address, offset, size, bool(flags & _EXECUTABLE))

    def offset_of(self, address: int) -> int:
        index = bisect_right(self._by_address, address, key=lambda section: section.address)
        section = self._by_address[index - 1] if index else None
        if section is None or address - section.address >= section.size:
            raise FormatError(f"damaged: address {address:#x} lies in no section")
        return section.offset + address - section.address

    def directory(self, index: int) -> int | None:
        """Where one of the image's tables lies in the file."""
        at = self._optional_at + (108 if self.wide else 92)
        if not self.linked or index >= self.data.unpack(_U32, at, "the optional header")[0]:
            return None
        address, size = self.data.unpack(_DIRECTORY, at + 4 + 8 * index, "the optional header")
        return self.offset_of(address) if address and size else None

    def imports(self) -> list[tuple[str, int]]:
        """Each DLL that must load with this file, and the address of its table of symbols."""
        at, found = self.directory(IMPORTS), []
        while at is not None:
            lookup, name, addresses = self.data.unpack(_IMPORT, at, "the import table")
            if not name:
                break
            found.append(
                (self.data.string(self.offset_of(name), "a DLL's name", 4096), lookup or addresses)
            )
            if len(found) > LINKED_LIBRARIES:
                raise FormatError(f"it imports more than the limit of {LINKED_LIBRARIES:,} DLLs")
            at += _IMPORT.size
        return found

    def keep_tables(self) -> None:
        """Before one pass over a stream: marks what will be read after it."""
        at = self.directory(IMPORTS)
        if at is not None:
            self.data.keep(at - MIB, 4 * MIB)
