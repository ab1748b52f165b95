"""One module at a time: its images, whether it is a stub, its toolkit and its kernels."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from gpuwhy.facts.limits import MIB, MODULE_BYTES
from gpuwhy.formats import cubin, elf, fatbin, ptx
from gpuwhy.formats.fatbin import CUBIN, PTX, Entry, Shape
from gpuwhy.formats.source import Bytes, InMemory
from gpuwhy.model.errors import FormatError

# Modules without kernels reach 15 kB and real ones start at 2 kB, so size alone does not tell.
_SMALL = 1 << 16
_NOTES = MIB // 4
LOOK_BACK = 6 * MIB  # a stream keeps at least this much
# CUB and thrust put these in every file that includes them.
_PLACEHOLDER = re.compile(r"EmptyKernel|\dnop[A-Z]")


class Module(NamedTuple):
    offset: int
    end: int
    entries: list[Entry]
    bare: bool = False  # a cubin or PTX with no fatbin around it


def module_at(data: Bytes, offset: int) -> Module:
    """The fatbin, bare cubin or PTX that starts at `offset`."""
    head = data.peek(offset, len(fatbin.MAGIC))
    if head == fatbin.MAGIC:
        entries, end = fatbin.read_container(data, offset, data.size)
        return Module(offset, end, entries)
    if head.startswith(elf.MAGIC):
        return bare_cubin(data, offset, data.size)
    header = ptx.header_of(data.peek(offset, ptx.HEAD_BYTES))
    if header is None:
        raise FormatError(f"no GPU code starts at byte {offset:,}")
    isa, number, suffix = header
    return _bare(Shape(PTX, number, suffix, isa, None, False), offset, data.size - offset)


def bare_cubin(data: Bytes, offset: int, limit: int) -> Module:
    file = elf.Elf(data.part(offset, limit - offset, "a cubin"))
    if file.machine != elf.EM_CUDA or not file.sections:
        raise FormatError("an ELF file in its place is no cubin")
    file.data.require(0, file.end_of_tables, "the segment table")
    number, suffix = cubin.target_of(file)
    shape = Shape(CUBIN, number, suffix, (1, file.ident[8]), None, False)
    return _bare(shape, offset, file.end_of_tables)


def _bare(shape: Shape, offset: int, size: int) -> Module:
    return Module(offset, offset + size, [Entry(shape, offset, size, size, size)], bare=True)


def readable(module: Module) -> list[Entry]:
    """The cubins and PTX whose content can be had."""
    return [
        e
        for e in module.entries
        if e.shape.kind in (CUBIN, PTX) and e.shape.compression != "unknown"
    ]


def fullest(module: Module) -> Entry | None:
    """The image that best shows the module's kernels: its largest cubin, else PTX."""
    return max(readable(module), key=lambda e: (e.shape.kind == CUBIN, e.size), default=None)


def kernels_in(entry: Entry, content: bytes) -> Iterator[str]:
    if entry.shape.kind == PTX:
        return ptx.kernels_of(content)
    return cubin.kernels_of(elf.Elf(InMemory(content)))


def is_placeholder(kernel: str) -> bool:
    return bool(_PLACEHOLDER.search(kernel))


def is_stub(data: Bytes, module: Module) -> bool:
    """True for a module with no kernel, which a program has no reason to load."""
    if any(entry.size >= _SMALL for entry in module.entries):
        return False
    entry = fullest(module)
    if entry is None:
        return not module.entries
    if entry.packed >= _SMALL:  # packed together with others
        return _has_no_kernel(data, entry)
    stored = data.read(entry.offset, entry.packed, "an image")
    return _is_empty_image(stored, entry._replace(offset=0))


@lru_cache(maxsize=128)
def _is_empty_image(stored: bytes, entry: Entry) -> bool:
    """Remembers its answers, as nine in ten of NVIDIA's small images are copies of another."""
    return _has_no_kernel(InMemory(stored), entry)


def _has_no_kernel(data: Bytes, entry: Entry) -> bool:
    content = fatbin.payload(data, entry)
    try:
        return all(map(is_placeholder, kernels_in(entry, content)))
    except FormatError:
        return False  # what cannot be shown to be empty is judged


def toolkit_of(data: Bytes, module: Module) -> tuple[int, ...] | None:
    """The toolkit that assembled a cubin: the smallest that a stream has not yet left behind."""
    cubins = [entry for entry in readable(module) if entry.shape.kind == CUBIN]
    if not cubins:
        return None
    passed = module.entries[-1].offset - LOOK_BACK
    entry = min(cubins, key=lambda e: (e.offset < passed, e.size))
    try:
        # A large cubin's notes come before its code, and zstd can stop early.
        if entry.size > 2 * _NOTES and entry.shape.compression == "zstd" and not entry.within:
            start = fatbin.payload(data, entry._replace(size=_NOTES))
            if release := cubin.toolkit_in_start(start):
                return release
        return cubin.toolkit_of(elf.Elf(InMemory(fatbin.payload(data, entry))))
    except FormatError:
        return None


def from_toolkit_13(module: Module) -> bool:
    """Told by the headers alone: older toolkits use the new cubin layout only from sm_100."""
    return any(
        e.shape.kind == CUBIN and e.shape.version >= (1, 8) and e.shape.number < 100
        for e in module.entries
    )


def module_bytes(data: Bytes, offset: int) -> bytes:
    """The whole module, as `cuModuleLoadData` takes it. Reads a stream forwards only."""
    if data.peek(offset, len(fatbin.MAGIC)) == fatbin.MAGIC:
        size = 16 + int.from_bytes(data.peek(offset + 8, 8), "little")
    else:
        size = module_at(data, offset).end - offset
    return data.read(offset, size, "a module", MODULE_BYTES)
