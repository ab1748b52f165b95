"""Finds the modules in a range of bytes, in one forward pass that steps over their payloads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from gpuwhy.formats import fatbin
from gpuwhy.formats.modules import LOOK_BACK, Module, bare_cubin
from gpuwhy.formats.needles import Needle
from gpuwhy.formats.source import CHUNK, Bytes, InMemory
from gpuwhy.model.errors import FormatError

_NEAR = 64 + fatbin.HEAD_BYTES  # the usual padding, and what follows it
_FIRST_BLOCK = 4096
_ELF = b"\x7fELF\x02\x01\x01"
_CUBIN = re.compile(re.escape(_ELF) + rb"[\x33\x41].{10}\xbe\x00", re.DOTALL)
_FATBINS, _ELF_FILES = Needle(fatbin.MAGIC), Needle(_ELF)
_CUBIN_HEADER = 64
_LARGEST_EMBEDDED = LOOK_BACK  # a bare cubin states its size only in its last bytes
_module = partial(tuple.__new__, Module)  # twice as fast as calling the class


def sweep(data: Bytes, start: int, end: int) -> Iterator[Module]:
    """Code that handles fatbins holds the magic too, so a hit counts only if its images tile it."""
    at = start
    while at < end:
        near = data.peek(at, min(_NEAR, end - at))
        head = near.lstrip(b"\0")
        if is_fatbin := head.startswith(fatbin.MAGIC):  # modules usually touch, or nearly
            at += len(near) - len(head)
        elif hit := _next_hit(data, at, end):
            (at, is_fatbin), head = hit, b""
        else:
            return
        module: Module | None
        try:
            if is_fatbin:
                entries, after = fatbin.read_container(data, at, end, head)
                module, at = _module((at, after, entries, False)), after
            else:
                module, at = _cubin(data, at, end)
        except fatbin.DamagedError as damage:
            at = max(at + 1, damage.at)  # never back over headers that were sound
            continue
        if module:
            yield module


def _cubin(data: Bytes, at: int, limit: int) -> tuple[Module | None, int]:
    header = data.peek(at, _CUBIN_HEADER)
    segments_at, sections_at = (int.from_bytes(header[n : n + 8], "little") for n in (32, 40))
    segments, sections = (int.from_bytes(header[n : n + 2], "little") for n in (56, 60))
    size = max(segments_at + 56 * segments, sections_at + 64 * sections)
    if not _CUBIN_HEADER < size <= min(_LARGEST_EMBEDDED, limit - at):
        return None, at + 1
    try:
        found = bare_cubin(InMemory(data.peek(at, size)), 0, size)
    except FormatError:
        return None, at + size  # so that no byte is read twice
    return Module(at, at + size, [found.entries[0]._replace(offset=at)], bare=True), at + size


def _next_hit(data: Bytes, at: int, end: int) -> tuple[int, bool] | None:
    size = _FIRST_BLOCK
    while at < end:
        block = data.peek(at, min(size + _CUBIN_HEADER, end - at))
        found = -1
        if size == _FIRST_BLOCK or _FATBINS.may_be_in(block):
            found = block.find(fatbin.MAGIC, 0, size + len(fatbin.MAGIC) - 1)
        stop = size if found < 0 else found
        if _ELF_FILES.may_be_in(block) if found < 0 else _ELF in block[: stop + len(_ELF)]:
            cubin = _CUBIN.search(block)
            if cubin and cubin.start() < stop:
                return at + cubin.start(), False
        if found >= 0:
            return at + found, True
        at, size = at + size, min(size * 4, CHUNK // 4)
    return None
