"""Scans members, folders and archives. One bad member never hides the rest."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import accumulate

from gpuwhy.facts.limits import METADATA_BYTES, MIB, NESTING
from gpuwhy.formats import pe, sniff
from gpuwhy.formats.binary import read_binary
from gpuwhy.formats.source import Bytes
from gpuwhy.model.errors import FormatError, cause_of
from gpuwhy.model.kinds import BinaryFormat, CodeFormat, FileFormat
from gpuwhy.model.progress import Progress, no_progress
from gpuwhy.model.software import Problem
from gpuwhy.software.cache import Cache, file_key
from gpuwhy.software.contents import INSIDE, NOTHING, Contents, merged
from gpuwhy.software.metadata import metadata_role, package_from
from gpuwhy.tree.content import Streamed
from gpuwhy.tree.member import Allowance, LimitError, Member

_WORTH_CACHING = 16 * MIB
_WORTH_A_THREAD = 4 * MIB
_WORTH_A_PROCESS = 128 * MIB
_LARGEST_REUSED = 16 * MIB


def failure(path: str, error: Exception) -> Contents:
    problem = Problem(path=path, cause=cause_of(error))
    return Contents(errors=(problem,), transient=isinstance(error, OSError))


class Scanner:
    """`archives` is off for installed software, where nothing loads code from an archive."""

    def __init__(
        self, *, cache: Cache, progress: Progress = no_progress, archives: bool = True
    ) -> None:
        self._cache, self._progress, self._archives = cache, progress, archives

    def member(
        self, member: Member, depth: int = 0, allowance: Allowance | None = None
    ) -> Contents:
        """One file of a folder, archive or layer. What cannot be read becomes one of its errors."""
        if member.kind != "file" or sniff.is_text_by_name(member.path):
            return NOTHING
        key = file_key(member.local) if member.local and member.size >= _WORTH_CACHING else None
        label = key and f"{key} as {member.path} {self._archives}"
        found = self._cache.get(label, Contents)
        if found is None:
            try:
                with member.open() as data:
                    found = self._content(member.path, data, depth, allowance)
            except (FormatError, OSError) as error:
                if isinstance(error, LimitError) and allowance:
                    raise
                found = failure(member.path, error)
            if key and member.local and not found.transient and file_key(member.local) == key:
                self._cache.put(label, found)
        return found

    def opened(self, path: str, data: Bytes) -> Contents:
        """The same for a member whose stream the caller holds."""
        try:
            return NOTHING if sniff.is_text_by_name(path) else self._content(path, data, 0, None)
        except FormatError as error:
            return failure(path, error)

    def _content(self, path: str, data: Bytes, depth: int, allowance: Allowance | None) -> Contents:
        if sniff.is_container_by_name(path) and not self._archives:
            return NOTHING
        if self._archives and path.rpartition("/")[2] == "oci-layout":
            # Its layers have no telling names, and would pass for holding nothing.
            raise FormatError("it belongs to an image, which is read only as a target of its own")
        form = binary_format(path, data, try_text=sniff.ending_of(path) == "ptx")
        broken = sniff.broken_promise(path, form, data)
        if broken and form not in sniff.BINARIES and not sniff.stands_for_library(data):
            raise FormatError(broken)
        if form in sniff.BINARIES:
            return self.binary(path, form, data)
        if form is None or not sniff.is_container_by_name(path):
            return NOTHING
        found = self.archive(path, form, data, depth, allowance)
        if found.package:
            return Contents(
                inner=tuple(
                    found._replace(inner=found.under(path + INSIDE).inner).software(path, "package")
                ),
                transient=found.transient,
            )
        return found.under(path + INSIDE)

    def binary(self, path: str, form: CodeFormat | BinaryFormat, data: Bytes) -> Contents:
        code, binary, damage = read_binary(path, form, data)
        if isinstance(data, Streamed) and not damage:
            try:
                data.finish()
            except FormatError as error:
                damage = str(error)
        return Contents(
            files=(code,) if code else (),
            binaries=(binary,) if binary else (),
            errors=(Problem(path=path, cause=damage),) if damage else (),
        )

    def archive(
        self,
        name: str,
        form: FileFormat,
        data: Bytes,
        depth: int = 0,
        allowance: Allowance | None = None,
    ) -> Contents:
        """Raises FormatError if nothing of it can be read."""
        from gpuwhy.tree.archives import open_archive

        if depth >= NESTING:
            raise FormatError(f"archives are nested deeper than the limit of {NESTING}")
        if depth == 0:
            data = _Watched(data, os.path.basename(name), self._progress)
        allowance = allowance or Allowance(data.size)
        metadata: dict[str, bytes] = {}
        parts: list[Contents] = []
        with open_archive(form, data, allowance) as members:
            try:
                for part in self._members(members, metadata, depth + 1, allowance):
                    parts.append(part)  # what came before an error is kept
            except FormatError as error:
                if isinstance(error, LimitError) or not parts:
                    raise
                parts.append(failure("", error))
            found = merged(parts)._replace(package=package_from(metadata))
            if found.package and len(found.files) > 1 and isinstance(members, list):
                from gpuwhy.software.mentions import in_archive

                found = in_archive(found, members)
        return found

    def _members(
        self,
        members: Iterable[Member],
        metadata: dict[str, bytes],
        depth: int,
        allowance: Allowance,
    ) -> Iterator[Contents]:
        def scan(member: Member) -> Contents:
            role = metadata_role(member.path) if member.kind == "file" else None
            if role is None:
                return self.member(member, depth, allowance)
            try:
                metadata[role] = member.read(METADATA_BYTES)
            except FormatError as error:
                return failure(member.path, error)
            return NOTHING

        if not isinstance(members, list) or depth > 1:
            yield from map(scan, members)
            return
        # Inflating releases the interpreter's lock, so large members gain from threads.
        large = sorted((m for m in members if m.size >= _WORTH_A_THREAD), key=lambda m: -m.size)
        small = (member for member in members if member.size < _WORTH_A_THREAD)
        if not large:
            yield from map(scan, small)
            return
        from gpuwhy.software.parallel import in_threads

        yield from in_threads(scan, [*large, *small])

    def folder(self, folder: str) -> Contents:
        from gpuwhy.tree.walk import walk_files

        failures: list[Contents] = []
        members = walk_files(
            folder,
            wanted=lambda name: not sniff.is_text_by_name(name),
            failed=lambda path, error: failures.append(failure(path, error)),
        )
        return merged([self.files(list(members), os.path.basename(folder)), *failures])

    def files(self, members: list[Member], label: str) -> Contents:
        """Files on disk, with progress."""
        members = sorted(members, key=lambda member: -member.size)
        before = list(accumulate((member.size for member in members), initial=0))
        if before[-1] < _WORTH_A_PROCESS:
            return merged(map(self.member, members))
        from gpuwhy.software.parallel import Shared

        # Once glibc has freed a block this large, it reuses smaller ones and does not map each
        # anew. That halves the page faults.
        bytes(_LARGEST_REUSED)
        with Shared(self.member, members) as work:
            parts = work.results(lambda index: self._progress(label, before[index], before[-1]))
        return merged(parts)


def binary_format(path: str, data: Bytes, *, try_text: bool) -> FileFormat | None:
    """sniff.format_of, and Windows object files, which only their name gives away."""
    form = sniff.format_of(data, try_text=try_text)
    if form is None and sniff.ending_of(path) in ("obj", "o") and pe.is_object(data.peek(0, 64)):
        return "coff"
    return form


class _Watched(Bytes):
    """Reports how much of an archive has been read."""

    def __init__(self, data: Bytes, label: str, progress: Progress) -> None:
        self._data, self._label, self._progress = data, label, progress
        self.size, self._done = data.size, 0

    def peek(self, offset: int, size: int) -> bytes:
        content = self._data.peek(offset, size)
        self._done += len(content)
        if size >= 1 << 16:
            self._progress(self._label, min(self._done, self.size), self.size)
        return content
