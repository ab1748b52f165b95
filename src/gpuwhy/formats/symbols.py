"""What a shared library asks of others, and what it offers: symbols and their versions.

Sources: the System V ABI; the Linux Standard Base, "Symbol Versioning"; Microsoft, "PE Format".
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import cached_property

from gpuwhy.facts.limits import LINKED_LIBRARIES, TABLE_BYTES
from gpuwhy.formats import elf, pe
from gpuwhy.formats.source import string_at
from gpuwhy.model.errors import FormatError

_DT_HASH, _DT_SYMTAB, _DT_STRSZ, _DT_GNU_HASH = 4, 6, 10, 0x6FFFFEF5
_DT_VERSYM, _DT_VERDEF, _DT_VERNEED = 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE
_STB_GLOBAL, _VER_FLG_WEAK = 1, 2
_MOST_SYMBOLS = 1 << 20
_LONGEST_CHAIN = 1024

_EXPORTS = struct.Struct("<24xI4xI")  # names, where their table lies


def _chain(file: elf.Elf, at: int, form: str) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Entries whose last field is the way to the next."""
    layout = struct.Struct(file.order + form)
    for _ in range(LINKED_LIBRARIES):
        fields = file.data.unpack(layout, at, "the table of versions")
        yield at, fields
        if not fields[-1]:
            return
        at += fields[-1]


def _table(file: elf.Elf, tag: int) -> int | None:
    address = dict(file.dynamic).get(tag)
    return None if address is None else file.offset_of(address)


def needed_versions(file: elf.Elf) -> dict[int, tuple[str, str]]:
    """By the index that symbols use: the library, and the version that it must define."""
    at, strings = _table(file, _DT_VERNEED), _table(file, elf.DT_STRTAB)
    if at is None or strings is None:
        return {}
    offsets = []
    for start, (library, first, _) in _chain(file, at, "4xIII"):
        for _, (flags, index, name, _) in _chain(file, start + first, "4xHHII"):
            if not flags & _VER_FLG_WEAK:
                offsets.append((index, library, name))
        if len(offsets) > LINKED_LIBRARIES:
            raise FormatError(f"it needs more than the limit of {LINKED_LIBRARIES:,} versions")

    def text(offset: int) -> str:
        return file.data.string(strings + offset, "a version's name", 4096)

    return {index: (text(library), text(name)) for index, library, name in offsets}


def defined_versions(file: elf.Elf) -> list[str]:
    at, strings = _table(file, _DT_VERDEF), _table(file, elf.DT_STRTAB)
    if at is None or strings is None:
        return []
    word = struct.Struct(file.order + "I")
    names = [
        file.data.unpack(word, start + first, "the table of versions")[0]
        for start, (first, _) in _chain(file, at, "12xII")
    ]
    return [file.data.string(strings + name, "a version's name", 4096) for name in names]


class ElfSymbols:
    """Goes by the hash table, as the loader does: libtorch_cpu.so has 90,000 symbols."""

    def __init__(self, file: elf.Elf) -> None:
        self._file, self._data = file, file.data
        self._word = struct.Struct(file.order + "I")
        # name, binding and type, section
        self._symbol = struct.Struct(file.order + ("IBxH16x" if file.wide else "I8xBxH"))
        self._symbols_at = _table(file, _DT_SYMTAB) or 0
        self._strings_at = _table(file, elf.DT_STRTAB) or 0
        self._hash_at = _table(file, _DT_GNU_HASH)

    def _words(self, at: int, count: int) -> tuple[int, ...]:
        layout = struct.Struct(f"{self._file.order}{count}I")
        return self._data.unpack(layout, at, "the hash table")

    @cached_property
    def _hash(self) -> tuple[int, int, int] | None:
        """How many buckets, where they lie, and the first symbol that is hashed."""
        if self._hash_at is None:
            return None
        buckets, first, filters = self._words(self._hash_at, 3)
        at = self._hash_at + 16 + filters * (8 if self._file.wide else 4)
        return (buckets, at, first) if buckets else None

    def _count(self) -> int:
        section = next((s for s in self._file.sections if s.type == elf.SHT_DYNSYM), None)
        if section:
            return section.size // self._symbol.size
        at = _table(self._file, _DT_HASH)
        return self._words(at, 2)[1] if at else 0

    def _entries(self, count: int) -> Iterator[tuple[int, int, int]]:
        size = count * self._symbol.size
        table = self._data.read(self._symbols_at, size, "the symbol table", TABLE_BYTES)
        return self._symbol.iter_unpack(table)

    @cached_property
    def _strings(self) -> bytes:
        size = dict(self._file.dynamic).get(_DT_STRSZ, 0)
        return self._data.read(self._strings_at, size, "the string table", TABLE_BYTES)

    def imports(self) -> list[tuple[str, str | None]]:
        """Each symbol that must be found elsewhere, with the library that its version names."""
        # Undefined symbols are not hashed, and so come first. An empty table does not say so.
        count = self._hash[2] if self._hash and self._hash[2] > 1 else self._count()
        entries = list(self._entries(count))
        versions, at = needed_versions(self._file), _table(self._file, _DT_VERSYM)
        layout = struct.Struct(f"{self._file.order}{count}H")
        indices = self._data.unpack(layout, at, "the table of versions") if at else (0,) * count
        strings, libraries = self._strings, {n: library for n, (library, _) in versions.items()}
        return [
            (string_at(strings, name), libraries.get(index))
            for (name, info, section), index in zip(entries, indices, strict=True)
            if not section and info >> 4 == _STB_GLOBAL
        ]

    @cached_property
    def _unhashed(self) -> set[str]:
        entries = self._entries(self._count())
        return {string_at(self._strings, name) for name, _, section in entries if section}

    def defines(self, symbol: str, code: int | None = None) -> bool:
        """`code` is its gnu_hash, for those who ask many files."""
        if self._hash is None:
            return symbol in self._unhashed
        buckets, at, first = self._hash
        code = gnu_hash(symbol) if code is None else code
        start = self._data.unpack(self._word, at + 4 * (code % buckets), "the hash table")[0]
        if start < first or not start:
            return False
        for index in range(start, start + _LONGEST_CHAIN):
            link = at + 4 * (buckets + index - first)
            value = self._data.unpack(self._word, link, "the hash table")[0]
            if value | 1 == code | 1:
                entry = self._symbols_at + index * self._symbol.size
                name, _, section = self._data.unpack(self._symbol, entry, "a symbol")
                if section and self._data.string(self._strings_at + name, "a symbol") == symbol:
                    return True
            if value & 1:
                break
        return False


def gnu_hash(symbol: str) -> int:
    code = 5381
    for byte in symbol.encode():
        code = (code * 33 + byte) & 0xFFFFFFFF
    return code


def pe_imports(file: pe.Pe) -> dict[str, list[str]]:
    """By DLL, the symbols that are asked for by name."""
    layout = struct.Struct("<Q" if file.wide else "<I")
    found: dict[str, list[str]] = {}
    left = _MOST_SYMBOLS
    for library, address in file.imports():
        at, names = file.offset_of(address), found.setdefault(library, [])
        while value := file.data.unpack(layout, at, "the import table")[0]:
            if not value >> (8 * layout.size - 1):  # else it goes by number
                names.append(file.data.string(file.offset_of(value) + 2, "a symbol"))
            at, left = at + layout.size, left - 1
            if not left:
                raise FormatError(f"it imports more than the limit of {_MOST_SYMBOLS:,} symbols")
    return found


class PeSymbols:
    """The names are sorted, so one is found without reading all."""

    def __init__(self, file: pe.Pe) -> None:
        self._file = file
        self._addresses: tuple[int, ...] = ()
        self._names: dict[int, str] = {}
        if at := file.directory(pe.EXPORTS):
            count, address = file.data.unpack(_EXPORTS, at, "the export table")
            if count:
                table = file.data.read(file.offset_of(address), 4 * count, "the export table")
                self._addresses = struct.unpack(f"<{count}I", table)

    def defines(self, symbol: str) -> bool:
        low, high = 0, len(self._addresses)
        while low < high:
            middle = (low + high) // 2
            if middle not in self._names:
                at = self._file.offset_of(self._addresses[middle])
                self._names[middle] = self._file.data.string(at, "a symbol")
            if self._names[middle] == symbol:
                return True
            low, high = (middle + 1, high) if self._names[middle] < symbol else (low, middle)
        return False
