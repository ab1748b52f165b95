"""The names of the kernels in a file's modules."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gpuwhy.facts.capability import by_target
from gpuwhy.formats import fatbin, modules
from gpuwhy.formats.mangling import short_name
from gpuwhy.formats.source import Bytes, InMemory
from gpuwhy.model.errors import FormatError, InputError
from gpuwhy.model.software import CodeFile
from gpuwhy.record import Record
from gpuwhy.software.cache import Cache, file_key
from gpuwhy.software.local import Found
from gpuwhy.software.reopen import reopen


class _Names(Record):
    names: tuple[str, ...]


def _kernels(
    data: Bytes, offsets: Iterable[int], *, every_image: bool
) -> Iterator[tuple[str, str]]:
    """(symbol, target)."""
    for offset in sorted(offsets):
        content = InMemory(modules.module_bytes(data, offset))
        module = modules.module_at(content, 0)
        entries = (
            modules.readable(module) if every_image else filter(None, [modules.fullest(module)])
        )
        for entry in entries:
            target = entry.shape.target
            yield from (
                (name, target) for name in modules.kernels_in(entry, fatbin.payload(content, entry))
            )


def all_kernels(file: CodeFile, data: Bytes) -> dict[str, tuple[str, ...]]:
    """Each symbol with its targets. Names differ between targets, so every image is opened."""
    found: dict[str, set[str]] = {}
    offsets = (offset for group in file.modules for offset in group.offsets)
    for symbol, target in _kernels(data, offsets, every_image=True):
        found.setdefault(symbol, set()).add(target)
    return {symbol: tuple(sorted(targets, key=by_target)) for symbol, targets in found.items()}


def short_names(
    found: Found, offsets: Mapping[str, Sequence[int]], cache: Cache
) -> dict[str, tuple[str, ...]]:
    """By path, the kernels of those modules, without template arguments. Where readable."""
    keys = {path: _key(found, path, offsets[path]) for path in offsets}
    names = {path: hit.names for path in offsets if (hit := cache.get(keys[path], _Names))}
    try:
        for path, data in (
            reopen(found, [path for path in offsets if path not in names])
            if len(names) < len(keys)
            else ()
        ):
            symbols = (symbol for symbol, _ in _kernels(data, offsets[path], every_image=False))
            names[path] = tuple(
                sorted({short_name(each) for each in symbols if not modules.is_placeholder(each)})
            )
            cache.put(keys[path], _Names(names=names[path]))
    except (InputError, FormatError):
        pass  # the verdict does not rest on the names
    return names


def _key(found: Found, path: str, offsets: Sequence[int]) -> str | None:
    base = found.key or (
        found.location and file_key(f"{found.location}/{found.inside}{path}".partition("!/")[0])
    )
    return base and f"{base} kernels {found.inside}{path} {zlib.crc32(str(offsets).encode())}"
