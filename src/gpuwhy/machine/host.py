"""The one seam to the live host: its files, devices, environment and libraries.

Tests put a subclass in its place with `use`. They override the primitives and keep the rest.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class Host:
    """File methods answer None for what is absent or forbidden; device methods raise OSError."""

    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    environ: Mapping[str, str] = os.environ
    # Whether calls that may hang can go to a child process. A library must not fork its caller.
    may_fork = False

    def uname(self) -> tuple[str, str, str, str]:
        """Host name, kernel release, kernel version and CPU."""
        if sys.platform == "win32":
            name = self.environ.get("COMPUTERNAME", "")
            release = ".".join(map(str, sys.getwindowsversion()[:3]))
            return name, release, "", self.environ.get("PROCESSOR_ARCHITECTURE", "AMD64")
        found = os.uname()
        return found.nodename, found.release, found.version, found.machine

    def glibc(self) -> str | None:
        try:
            version = (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2]
        except (AttributeError, OSError, ValueError):
            return None
        return version.partition("-")[0] or None  # Linaro's is "2.20-2014.11"

    def is_root(self) -> bool:
        return hasattr(os, "geteuid") and os.geteuid() == 0

    def read(self, path: str, size: int = 1 << 24, offset: int = 0) -> bytes | None:
        try:
            descriptor = os.open(path, _READ)
        except (OSError, ValueError):
            return None
        try:
            if offset:
                os.lseek(descriptor, offset, os.SEEK_SET)
            parts = []
            # procfs answers a page at a time.
            while size > 0 and (part := os.read(descriptor, min(size, 1 << 16))):
                parts.append(part)
                size -= len(part)
            return b"".join(parts)
        except (OSError, OverflowError):
            return None
        finally:
            os.close(descriptor)

    def stat(self, path: str) -> tuple[int, int] | None:
        """Mode and size, following links."""
        try:
            found = os.stat(path)
        except (OSError, ValueError):
            return None
        return found.st_mode, found.st_size

    def listdir(self, path: str) -> list[str] | None:
        try:
            return sorted(os.listdir(path))
        except OSError:
            return None

    def readlink(self, path: str) -> str | None:
        try:
            return os.readlink(path)
        except OSError:
            return None

    def realpath(self, path: str) -> str:
        return os.path.realpath(path)

    def may_open(self, path: str) -> bool:
        """Whether a device could be opened, without opening it."""
        return os.access(path, os.R_OK | os.W_OK)

    def open_device(self, path: str) -> int:
        return os.open(path, os.O_RDWR)

    def ioctl(self, descriptor: int, request: int, argument: bytearray) -> None:
        import fcntl

        fcntl.ioctl(descriptor, request, argument)

    def close_device(self, descriptor: int) -> None:
        os.close(descriptor)

    def load_library(self, name: str) -> Any:
        import ctypes

        return ctypes.CDLL(name)

    def output(self, *argv: str) -> str | None:
        """What a program prints, if it ends well and soon. A probe runs none."""
        from subprocess import DEVNULL, SubprocessError, check_output

        try:
            printed = check_output(argv, stdin=DEVNULL, stderr=DEVNULL, timeout=10)
        except (OSError, SubprocessError):
            return None
        return printed.decode("utf-8", "replace")

    def text(self, path: str) -> str | None:
        """A small file's text, without the white space around it."""
        data = self.read(path)
        return None if data is None else data.decode("utf-8", "replace").strip()

    def exists(self, path: str) -> bool:
        return self.stat(path) is not None


_host = Host()


def current() -> Host:
    return _host


def use(host: Host) -> Host:
    """Makes this the live host, and returns the one before."""
    global _host
    before, _host = _host, host
    return before
