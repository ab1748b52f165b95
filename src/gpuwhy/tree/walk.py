"""The files below a folder on disk, each once."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator

from gpuwhy.tree.member import Member


def walk_files(
    folder: str, *, wanted: Callable[[str], bool], failed: Callable[[str, OSError], None]
) -> Iterator[Member]:
    """Regular files whose name is `wanted`. Special files are never opened.

    Links are followed last, so a file is named by its own path where the folder holds it. A link
    to a folder above this one is a loop, and is not followed.
    """
    seen: set[tuple[int, int]] = set()
    inside = os.path.join(os.path.realpath(folder), "")
    plain = [(folder, "")]
    links: list[tuple[str, str]] = []
    while plain or links:
        local, path = plain.pop() if plain else links.pop()
        try:
            status = os.stat(local)
            identity = status.st_dev, status.st_ino
            if status.st_ino and identity in seen:
                continue
            if stat.S_ISDIR(status.st_mode):
                seen.add(identity)
                for entry in _entries(local):
                    child = entry.path, f"{path}/{entry.name}" if path else entry.name
                    if entry.is_symlink():
                        if _worth_following(entry, inside, wanted):
                            links.append(child)
                    elif entry.is_dir() or wanted(entry.name):
                        plain.append(child)
            elif stat.S_ISREG(status.st_mode):
                seen.add(identity)
                yield Member(
                    path, "file", status.st_size, mode=status.st_mode & 0o7777, local=local
                )
        except OSError as error:
            failed(path, error)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name, reverse=True)


def _worth_following(entry: os.DirEntry[str], inside: str, wanted: Callable[[str], bool]) -> bool:
    if os.path.isdir(entry.path):
        real = os.path.join(os.path.realpath(entry.path), "")
        return not inside.startswith(real) and not real.startswith(("/proc/", "/sys/", "/dev/"))
    return wanted(entry.name) and os.path.isfile(entry.path)
