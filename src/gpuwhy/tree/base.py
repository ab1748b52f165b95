"""A read-only file tree: this host, an unpacked root, or an image's layers.

Paths are absolute within the tree and use forward slashes. No link leads out of it.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext

from gpuwhy.facts.limits import METADATA_BYTES
from gpuwhy.formats.source import Bytes, InMemory
from gpuwhy.formats.text import decode_utf8
from gpuwhy.model.errors import FormatError
from gpuwhy.model.kinds import MemberKind
from gpuwhy.tree.content import OnDisk

_MOST_LINKS = 40  # as Linux allows in one path


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def join(folder: str, path: str) -> str:
    """Returns `path` within `folder`, or as it is if it is absolute, also in Windows's way."""
    return path if path[:1] == "/" or path[1:3] == ":/" else f"{folder.rstrip('/')}/{path}"


class Tree:
    """Subclasses give the first four methods, which get paths with no link among their folders."""

    # False where opening a binary again is costly or impossible, as in streamed layers.
    seekable = True

    def __init__(self) -> None:
        self._resolved: dict[str, str | None] = {"": "/", "/": "/"}
        self.forbidden: set[str] = set()  # the folders met so far that may not be entered
        self.denied: set[str] = set()  # the folders and files met so far that may not be read

    def kind(self, path: str) -> MemberKind | None:
        """Returns file, dir, symlink or other; None if nothing is there."""
        raise NotImplementedError

    def readlink(self, path: str) -> str:
        raise NotImplementedError

    def listdir(self, path: str) -> Iterable[str]:
        raise NotImplementedError

    def open(self, path: str) -> AbstractContextManager[Bytes]:
        """Opens a file. Raises OSError or FormatError."""
        raise NotImplementedError

    def local(self, path: str) -> str | None:
        """Returns where a file lies on this machine's disk, if it does."""
        return None

    def resolve(self, path: str, _links: int = 0) -> str | None:
        """Returns the path without links, . or ..; None if nothing is there."""
        if path in self._resolved:
            return self._resolved[path]
        known, names = path, []
        while known not in self._resolved:
            known, _, name = known.rpartition("/")
            names.append(name)
        real = self._resolved[known]
        for name in reversed(names):
            known = f"{known}/{name}"
            real = real and self._step(real, name, _links)
            if real or not _links:  # deep in a chain of links, a miss may be only the limit
                self._resolved[known] = real
        return real

    def _step(self, folder: str, name: str, links: int) -> str | None:
        if name in ("", ".", ".."):
            return parent(folder) if name == ".." else folder
        path = join(folder, name)
        kind = self.kind(path)
        if kind != "symlink":
            return path if kind else None
        if links >= _MOST_LINKS:
            return None
        return self.resolve(join(folder, self.readlink(path)), links + 1)

    def file(self, path: str) -> str | None:
        """Returns the real path, if this leads to a regular file."""
        real = self.resolve(path)
        return real if real and self.kind(real) == "file" else None

    def folder(self, path: str) -> str | None:
        real = self.resolve(path)
        return real if real and self.kind(real) == "dir" else None

    def names(self, path: str) -> list[str]:
        """Returns what a folder holds, sorted; nothing if it is absent or forbidden."""
        real = self.folder(path)
        try:
            return sorted(self.listdir(real)) if real else []
        except OSError as error:
            self.denied.update([real] if real and isinstance(error, PermissionError) else [])
            return []

    def read(self, path: str, limit: int = METADATA_BYTES) -> bytes | None:
        """Returns the start of a file; None if it cannot be read."""
        real = self.resolve(path)
        if real is None:
            return None
        try:
            with self.open(real) as data:
                return data.peek(0, min(limit, data.size))
        except (OSError, FormatError) as error:
            self.denied.update([real] if isinstance(error, PermissionError) else [])
            return None

    def text(self, path: str, limit: int = METADATA_BYTES) -> str:
        return decode_utf8(self.read(path, limit) or b"")


class FolderTree(Tree):
    """A folder as the root of a tree."""

    def __init__(self, root: str) -> None:
        super().__init__()
        self._root = os.path.realpath(root).rstrip("/\\") if root else ""
        self._kinds: dict[str, MemberKind | None] = {}

    def local(self, path: str) -> str:
        return self._root + path

    def kind(self, path: str) -> MemberKind | None:
        if path not in self._kinds:
            try:
                form = stat.S_IFMT(os.lstat(self.local(path)).st_mode)
                self._kinds[path] = _KINDS.get(form, "other")
            except (OSError, ValueError) as error:
                self._kinds[path] = None
                if isinstance(error, PermissionError):
                    self.forbidden.add(parent(path))
        return self._kinds[path]

    def readlink(self, path: str) -> str:
        return os.readlink(self.local(path))

    def listdir(self, path: str) -> list[str]:
        return os.listdir(self.local(path))

    def open(self, path: str) -> OnDisk:
        return OnDisk(self.local(path))


_KINDS: dict[int, MemberKind] = {stat.S_IFREG: "file", stat.S_IFDIR: "dir", stat.S_IFLNK: "symlink"}


class HostTree(FolderTree):
    """This machine's own files. On Windows, paths start with a drive: C:/Windows."""

    def __init__(self) -> None:
        super().__init__("")

    @staticmethod
    def path_of(local: str) -> str:
        """Absolute, with its links kept: a venv's interpreter is one."""
        return os.path.abspath(local).replace(os.sep, "/")

    def resolve(self, path: str, _links: int = 0) -> str | None:
        if os.name != "nt":
            return super().resolve(path, _links)
        return self.path_of(os.path.realpath(path)) if os.path.exists(path) else None


class ListedTree(Tree):
    """A tree from a list of paths, such as a wheel's members. Content that is None is not kept."""

    seekable = False

    def __init__(
        self, files: Mapping[str, bytes | None], links: Mapping[str, str] | None = None
    ) -> None:
        super().__init__()
        self._files = {join("/", path): content for path, content in files.items()}
        self._links = {join("/", path): text for path, text in (links or {}).items()}
        self._folders: dict[str, set[str]] = {"/": set()}
        for path in (*self._files, *self._links):
            below = path
            while below != "/":
                folder = parent(below)
                known = folder in self._folders
                self._folders.setdefault(folder, set()).add(below.rpartition("/")[2])
                below = "/" if known else folder

    def kind(self, path: str) -> MemberKind | None:
        if path in self._links:
            return "symlink"
        return "dir" if path in self._folders else "file" if path in self._files else None

    def readlink(self, path: str) -> str:
        return self._links[path]

    def listdir(self, path: str) -> set[str]:
        return self._folders[path]

    def open(self, path: str) -> AbstractContextManager[Bytes]:
        content = self._files.get(path)
        if content is None:
            raise FormatError("its content is not at hand")
        return nullcontext(InMemory(content))
