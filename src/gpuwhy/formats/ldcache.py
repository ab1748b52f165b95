"""glibc's /etc/ld.so.cache. Source: glibc, sysdeps/generic/dl-cache.h."""

from __future__ import annotations

from struct import Struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_MAGIC = b"glibc-ld.so.cache1.1"
_OLD_MAGIC = b"ld.so-1.7.0"
_HEADER_SIZE = 48
_ENTRY = Struct("<iII4xQ")  # flags, name offset, path offset, (OS version), hardware capabilities

# An entry's flags, by the CPU of the programs that can load it.
_FLAGS = {
    "x86_64": 0x0303,
    "s390x": 0x0403,
    "ppc64le": 0x0503,
    "arm": 0x0903,
    "aarch64": 0x0A03,
    "riscv64": 0x1003,
    "x86": 0x0003,
}


def parse_ld_cache(data: bytes, cpu: str | None = None) -> dict[str, list[str]]:
    """Each library's paths, the loader's first choice first; with `cpu`, only those for it.

    A damaged cache gives what is left of it, as the loader too goes on without one.
    """
    paths: dict[str, list[str]] = {}
    base = _start(data)
    for name, path in _entries(data, base, cpu):
        paths.setdefault(_string(data, name), []).append(_string(data, path))
    return paths


def cached_paths(data: bytes, name: str, cpu: str | None = None) -> list[str]:
    """The same for one name, without decoding the others."""
    key = name.encode("utf-8", "surrogateescape") + b"\0"
    entries = _entries(data, _start(data), cpu)
    return [_string(data, path) for at, path in entries if data.startswith(key, at)]


def _start(data: bytes) -> int:
    """Before glibc 2.32 an older table comes first."""
    if not data.startswith(_OLD_MAGIC):
        return 0
    end = 16 + 12 * int.from_bytes(data[12:16], "little")
    return end if data.startswith(_MAGIC, end) else -(-end // 8) * 8


def _entries(data: bytes, base: int, cpu: str | None) -> Iterator[tuple[int, int]]:
    first = base + _HEADER_SIZE
    if not data.startswith(_MAGIC, base) or len(data) < first:
        return
    stated = int.from_bytes(data[base + 20 : base + 24], "little")
    count = min(stated, (len(data) - first) // _ENTRY.size)
    wanted, room = _FLAGS.get(cpu or ""), len(data) - base
    for flags, name, path, _ in _ENTRY.iter_unpack(data[first : first + count * _ENTRY.size]):
        if (wanted is None or flags == wanted) and name < room and path < room:
            yield base + name, base + path


def _string(data: bytes, start: int) -> str:
    end = data.find(b"\0", start, start + 4096)
    return data[start : max(end, start)].decode("utf-8", "surrogateescape")
