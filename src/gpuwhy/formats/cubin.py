"""Cubins: ELF files of GPU machine code. docs/formats.md describes the two layouts."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator

from gpuwhy.facts.limits import TABLE_BYTES
from gpuwhy.formats.elf import SHT_SYMTAB, Elf
from gpuwhy.formats.source import string_at
from gpuwhy.model.errors import FormatError

_SYMBOL = struct.Struct("<IBBH16x")  # name, type and binding, other, section
_ATTRIBUTE = struct.Struct("<BBH")  # format, attribute, value or length
_FUNCTION, _IS_KERNEL = 2, 0x10
_SIZED, _ARCH_SPECIFIC = 4, 9


def _new_layout(elf: Elf) -> bool:
    """ABI 8: toolkit 12.8 from sm_100 on, and 13 for every target."""
    return elf.ident[8] >= 8


def _named(elf: Elf, name: str) -> bytes:
    section = elf.section(name)
    return elf.content(section) if section else b""


def target_of(elf: Elf) -> tuple[int, str]:
    """Its number and suffix."""
    if not _new_layout(elf):
        number = elf.flags & 0xFF
        return number, "a" if elf.flags & 0x800 and number >= 90 else ""  # older ones reuse the bit
    number = elf.flags >> 8 & 0xFF
    if elf.flags & 0x8 or _attributes(_named(elf, ".nv.compat")).get(_ARCH_SPECIFIC) == 1:
        return number, "a"
    # Only the recorded command line shows an f. Missing it does no harm: it loads as plain code.
    return number, "f" if b"-arch sm_%df" % number in _named(elf, ".note.nv.tkinfo") else ""


def _attributes(records: bytes) -> dict[int, int]:
    found, at = {}, 0
    while at + _ATTRIBUTE.size <= len(records):
        form, attribute, value = _ATTRIBUTE.unpack_from(records, at)
        found[attribute] = value
        at += _ATTRIBUTE.size + (value if form == _SIZED else 0)
    return found


def toolkit_of(elf: Elf) -> tuple[int, int] | None:
    if not _new_layout(elf):
        return divmod(elf.version, 10) if 50 <= elf.version < 1000 else None
    release = re.search(rb"release (\d{1,3})\.(\d{1,3})", _named(elf, ".note.nv.tkinfo"))
    if release:
        return int(release[1]), int(release[2])
    number = int.from_bytes(_named(elf, ".note.nv.cuinfo")[28:30], "little")
    return divmod(number, 10) if 128 <= number < 1000 else None


def toolkit_in_start(start: bytes) -> tuple[int, int] | None:
    """Returns the toolkit that a cubin's first bytes state, if they reach as far as its notes."""
    release = re.search(rb"\0Cuda compilation tools, release (\d{1,3})\.(\d{1,3}),", start)
    return (int(release[1]), int(release[2])) if release else None


def kernels_of(elf: Elf) -> Iterator[str]:
    """The mangled name of each kernel."""
    table = next((section for section in elf.sections if section.type == SHT_SYMTAB), None)
    if table is None or not elf.wide:
        raise FormatError("a cubin has no table of symbols")
    symbols, names = elf.content(table), elf.content(elf.linked(table.link))
    room = TABLE_BYTES  # names may overlap, so a small table could spell out a huge list
    for name, info, other, section in _SYMBOL.iter_unpack(symbols[: len(symbols) // 24 * 24]):
        if other & _IS_KERNEL and info & 0xF == _FUNCTION and section:
            text = string_at(names, name)
            room -= len(text)
            if room < 0:
                raise FormatError(f"a cubin's names pass the limit of {TABLE_BYTES:,} bytes")
            yield text
