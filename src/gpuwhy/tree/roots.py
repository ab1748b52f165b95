"""An unpacked root file system, as the members of one layer."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator

from gpuwhy.tree.member import Member

_MARKS = ("etc/os-release", "usr/lib/os-release", "etc/passwd", ".singularity.d")
_KERNEL_MADE = ("proc", "sys", "dev")


def is_root(folder: str) -> bool:
    has = lambda path: os.path.lexists(os.path.join(folder, path))  # noqa: E731
    return any(map(has, _MARKS)) and any(map(has, ("usr", "lib", "bin")))


def root_members(root: str, failed: Callable[[str, OSError], None]) -> Iterator[Member]:
    """No link is followed: an absolute one means the image's root, not this machine's."""
    first_names: dict[tuple[int, int], str] = {}
    waiting = [""]
    while waiting:
        above = waiting.pop()
        try:
            with os.scandir(os.path.join(root, above)) as entries:
                found = sorted(
                    (entry.name, entry.path, entry.stat(follow_symlinks=False)) for entry in entries
                )
            for name, local, status in found:
                path, mode = f"{above}/{name}".lstrip("/"), status.st_mode & 0o7777
                if stat.S_ISLNK(status.st_mode):
                    yield Member(path, "symlink", link=os.readlink(local), mode=mode)
                elif stat.S_ISDIR(status.st_mode):
                    waiting += [] if path in _KERNEL_MADE else [path]
                    yield Member(path, "dir", mode=mode)
                elif not stat.S_ISREG(status.st_mode):
                    yield Member(path, "other", mode=mode)
                elif (
                    status.st_nlink > 1
                    and (first := first_names.setdefault((status.st_dev, status.st_ino), path))
                    != path
                ):
                    yield Member(path, "hardlink", link=first, mode=mode)
                else:
                    yield Member(path, "file", status.st_size, mode=mode, local=local)
        except OSError as error:
            failed(above, error)
