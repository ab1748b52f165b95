"""Finds the real NVML, where a program would have found it without the shim."""

from __future__ import annotations

import os

from gpuwhy.commands.shim.build import ALIAS, SONAME
from gpuwhy.formats.linkage import linkage_of
from gpuwhy.formats.source import Bytes
from gpuwhy.machine.host import Host
from gpuwhy.machine.live.search import find_anywhere, find_library
from gpuwhy.model.errors import FormatError
from gpuwhy.model.software import Binary

_PROXY_MARK = b"gpuwhy_nvml_proxy"
_STUB_MARK = b"You should always run with libnvidia-ml.so"  # the toolkit's stub prints this
_MARKS_WITHIN = 1 << 19


def find_real(host: Host, program: str | None = None) -> str | None:
    """Returns the `.so.1` link and not its target, which a driver upgrade removes."""
    behind_proxies = []
    for path in find_anywhere(host, SONAME, _linkage(host, program) if program else None):
        head = host.read(path, _MARKS_WITHIN) or b""
        if _PROXY_MARK in head:
            behind_proxies.append(host.readlink(os.path.join(os.path.dirname(path), ALIAS)))
        # Containers leave empty files where a library was once mounted.
        elif head.startswith(b"\x7fELF") and not _is_stub(host.realpath(path), head):
            return os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path
    # An outer `shim run` may have found it in a place that we no longer see.
    return next((path for path in behind_proxies if path and host.exists(path)), None)


def is_active(host: Host) -> bool:
    """Returns whether a program that asks for NVML here gets a proxy."""
    first = next((path for path, _ in find_library(host, SONAME)), None)
    return first is not None and _PROXY_MARK in (host.read(first, _MARKS_WITHIN) or b"")


def _is_stub(path: str, head: bytes) -> bool:
    small = len(head) < _MARKS_WITHIN  # a driver's library has megabytes
    return os.path.basename(os.path.dirname(path)) == "stubs" or (small and _STUB_MARK in head)


class _HostFile(Bytes):
    def __init__(self, host: Host, path: str) -> None:
        self._host, self._path = host, path
        self.size = (host.stat(path) or (0, 0))[1]

    def peek(self, offset: int, size: int) -> bytes:
        return self._host.read(self._path, size, offset) or b""


def _linkage(host: Host, program: str) -> Binary | None:
    """Returns how a program links, or None for a script or a damaged file."""
    try:
        return linkage_of(host.realpath(program), _HostFile(host, program))
    except FormatError:
        return None
