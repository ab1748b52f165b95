"""The one seam to the live host: its files, devices, environment and libraries.

Tests put a subclass in its place with `use`. They override the primitives and keep the rest.
`watch` runs calls that a hung driver may never return from, and keeps what they found until then.
"""

from __future__ import annotations

import _thread
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any

    from gpuwhy.model.kinds import SystemKind

    # (subject, fields): plain values only, as they may cross a pipe. Later fields win.
    Update = tuple[str, dict[str, Any]]
    Found = dict[str, dict[str, Any]]
    Answer = Callable[[float], Found]
    Wait = Callable[[float], tuple[list[Update], bool]]

HOST = ""  # the subject that is no GPU
_SYSTEMS = {"win32": "windows", "darwin": "macos"}
_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class Host:
    """File methods answer None for what is absent or forbidden; device methods raise OSError."""

    # Any other system goes by Python's name for it.
    system: SystemKind = _SYSTEMS.get(sys.platform, sys.platform)  # type: ignore[assignment]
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
        parts = []
        try:
            if offset:
                os.lseek(descriptor, offset, os.SEEK_SET)
            # procfs answers a page at a time.
            while size > 0 and (part := os.read(descriptor, min(size, 1 << 16))):
                parts.append(part)
                size -= len(part)
            return b"".join(parts)
        except BlockingIOError:  # /dev/kmsg has no end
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
        """What a program prints, if it ends well and soon. A plain probe runs none."""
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


def watch(work: Iterator[Update], *, fork: bool) -> Answer:
    """Starts the work. The function returned waits until it ends, or is silent for that long.

    Under HOST it then gives "hung", or "error" if the work raised one.
    """
    updates = _guarded(work)
    wait = (fork and _in_child(updates)) or _in_thread(updates)

    def result(seconds: float) -> Found:
        received, ended = wait(seconds)
        found: Found = {HOST: {}}
        for subject, fields in received:
            found.setdefault(subject, {}).update(fields)
        if not ended:
            found[HOST].update(hung=True, error=f"no answer within {seconds:g} s")
        elif not found[HOST].pop("done", False):
            found[HOST].setdefault("error", "it crashed")
        return found

    return result


def _guarded(work: Iterator[Update]) -> Iterator[Update]:
    try:
        yield from work
    except Exception as error:  # one source's failure must not end the search
        yield HOST, {"error": str(error) or type(error).__name__}
    yield HOST, {"done": True}


def _in_thread(work: Iterator[Update]) -> Wait:
    received: list[Update] = []
    running = _thread.allocate_lock()

    def run() -> None:
        try:
            for update in work:
                received.append(update)
        finally:
            running.release()

    def wait(seconds: float) -> tuple[list[Update], bool]:
        seen = len(received)
        while not running.acquire(timeout=seconds):
            if len(received) == seen:
                return received[:], False
            seen = len(received)
        return received, True

    running.acquire()
    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:  # no thread to be had: better unwatched than unasked
        run()
    return wait


def _in_child(work: Iterator[Update]) -> Wait | None:
    """A thread that is stuck in the kernel keeps its process from ending. A child does not."""
    if not hasattr(os, "fork") or _thread._count():
        return None
    reader, writer = os.pipe()
    try:
        child = os.fork()
    except OSError:
        os.close(reader)
        os.close(writer)
        return None
    if not child:
        try:
            # Whoever reads our output waits for every holder of it.
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in {0, 1, 2} - {writer}:
                os.dup2(nowhere, stream)
            for update in work:
                frame = marshal.dumps(update)
                os.write(writer, len(frame).to_bytes(4, "little") + frame)
            os.close(writer)
        finally:
            os._exit(0)
    os.close(writer)
    return lambda seconds: _collect(child, reader, seconds)


def _collect(child: int, reader: int, seconds: float) -> tuple[list[Update], bool]:
    import atexit
    import select

    data, ended = b"", False
    try:
        while not ended and select.select([reader], [], [], seconds)[0]:
            part = os.read(reader, 1 << 16)
            data, ended = data + part, not part
    finally:
        os.close(reader)
        if ended:
            atexit.register(_reap, child)  # it takes milliseconds to let go of the driver
        else:
            try:
                os.kill(child, 9)
            except OSError:  # already reaped, where SIGCHLD is ignored
                ended = True
    received, at = [], 0
    while (end := at + 4 + int.from_bytes(data[at : at + 4], "little")) <= len(data):
        received.append(marshal.loads(data[at + 4 : end]))
        at = end
    return received, ended


def _reap(child: int) -> None:
    """Waits up to a second for a child's end. In a container nobody else may collect it."""
    import time

    deadline = time.monotonic() + 1
    try:
        while not os.waitpid(child, os.WNOHANG)[0] and time.monotonic() < deadline:
            time.sleep(0.0001)
    except ChildProcessError:
        return
