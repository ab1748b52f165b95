"""A cache of scan results, never of verdicts.

An entry is written whole or not at all and carries a checksum. Whatever goes wrong, it is a miss.
"""

from __future__ import annotations

import io
import os
import pickle
import re
import sys
import time
import zlib
from contextlib import suppress
from functools import cache
from typing import TypeVar

import gpuwhy
from gpuwhy.record import FrozenDict, Record

R = TypeVar("R", bound=Record)

MOST_ENTRIES = 4000
# The packages that no scan imports. Every other one counts, so a new one cannot be forgotten.
NOT_SCANNING = ("cli", "commands", "device", "judge", "machine", "report")
_SECOND = 10**9
# The user may choose a folder that holds other files too.
_ENTRY_NAME = re.compile(r"[0-9a-f]{8}(?:\.[0-9a-f]{12})?")
_LABEL = re.compile(rb"['\"]\d\S* [0-9a-f]{8} ")


def cache_folder() -> str | None:
    """Returns None for a user with no home, as in many containers."""
    if chosen := os.environ.get("GPUWHY_CACHE_DIR"):
        return chosen
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or os.path.expanduser("~")
    elif sys.platform == "darwin":
        base = os.path.expanduser("~/Library/Caches")
    else:
        base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(base, "gpuwhy") if os.path.isabs(base) else None


def had_settled(changed: int, moment: int) -> bool:
    """Tells whether a change after `moment` would give a file another time than `changed`."""
    tick = _SECOND // 20 if changed % _SECOND else 2 * _SECOND
    return changed <= moment - tick or changed >= time.time_ns() + tick


def file_key(path: str) -> str | None:
    """Returns a file's identity and times; None while it could change within one clock tick."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    times = status.st_mtime_ns, status.st_ctime_ns
    if not status.st_ino or not had_settled(max(times), time.time_ns()):
        return None
    return f"file {os.path.realpath(path)} {status.st_dev} {status.st_ino} {status.st_size} {times}"


def source_fingerprint(root: str) -> str:
    """Returns a checksum of the names, sizes and times of the source that a scan may depend on."""
    marks, folders = [], [""]
    for folder in folders:
        with suppress(OSError), os.scandir(root + folder) as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}"
                if entry.name.endswith(".py"):
                    status = entry.stat()
                    marks.append((path, status.st_size, status.st_mtime_ns))
                elif (
                    entry.name != "__pycache__" and path[1:] not in NOT_SCANNING and entry.is_dir()
                ):
                    folders.append(path)
    return f"{zlib.crc32(ascii(sorted(marks)).encode()):08x}"


@cache
def _scanner_version() -> str:
    """Installs from git share a version number, so the scanner's own files count too."""
    return f"{gpuwhy.__version__} {source_fingerprint(gpuwhy.__path__[0])}"


class _RecordReader(pickle.Unpickler):
    """Makes records and plain values only, so that no entry can run code."""

    def find_class(self, module: str, name: str) -> type:
        if (module, name) == (FrozenDict.__module__, FrozenDict.__name__):
            return FrozenDict
        # No module is imported: whoever asks for an entry has loaded its class, and so its parts'.
        kind = vars(sys.modules[module]).get(name) if module.startswith("gpuwhy.") else None
        if isinstance(kind, type) and issubclass(kind, Record):
            return kind
        raise pickle.UnpicklingError(f"{module}.{name} is no record")


class Cache:
    def __init__(self, *, enabled: bool = True) -> None:
        folder = cache_folder() if enabled else None
        self._folder = folder and os.path.join(folder, "scans")
        self.enabled, self._pruned = enabled, False

    def _entry(self, key: str | None) -> tuple[str, bytes] | None:
        """Returns an entry's path and its first line, which holds the key, as names may collide."""
        if self._folder is None or key is None:
            return None
        label = ascii(f"{_scanner_version()} {key}").encode() + b"\n"
        return os.path.join(self._folder, f"{zlib.crc32(label):08x}"), label

    def get(self, key: str | None, kind: type[R]) -> R | None:
        entry = self._entry(key)
        if entry is None:
            return None
        try:
            with open(entry[0], "rb") as file:
                if file.readline(len(entry[1])) != entry[1]:
                    return None
                value = _RecordReader(io.BytesIO(zlib.decompress(file.read()))).load()
        except Exception:  # pickle names no class for all that a damaged file can cause
            return None
        return value if type(value) is kind else None

    def put(self, key: str | None, value: Record) -> None:
        entry = self._entry(key)
        if entry is None or self._folder is None:
            return
        draft = f"{entry[0]}.{os.urandom(6).hex()}"
        try:
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            with open(draft, "xb") as file:
                file.write(entry[1] + zlib.compress(pickle.dumps(value, 5), 1))
            os.replace(draft, entry[0])
            self._prune(self._folder)
        except OSError:
            pass
        finally:
            with suppress(OSError):
                os.unlink(draft)

    def _prune(self, folder: str) -> None:
        if self._pruned:
            return
        self._pruned = True
        names = filter(_ENTRY_NAME.fullmatch, os.listdir(folder))
        paths = [os.path.join(folder, name) for name in names]
        if len(paths) > MOST_ENTRIES:
            for path in sorted(paths, key=os.path.getmtime)[: len(paths) - MOST_ENTRIES // 2]:
                with open(path, "rb") as file:
                    is_ours = _LABEL.match(file.read(64))
                if is_ours:
                    os.unlink(path)
