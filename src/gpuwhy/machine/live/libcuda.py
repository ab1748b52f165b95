"""Identifies the libcuda that a program would load, without loading it."""

from __future__ import annotations

from struct import Struct

from gpuwhy.facts.drivers import version_in_name
from gpuwhy.facts.versions import version_or_none
from gpuwhy.machine.live.search import LIBCUDA, find_anywhere, find_library
from gpuwhy.model.machine import Libcuda

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from gpuwhy.machine.host import Host
    from gpuwhy.model.kinds import SystemKind

_HEADER = Struct("<40xQ10xHH")  # of ELF64: where the section headers are, their size and count
_SECTION = Struct("<4xI16xQQ")  # type, offset, size
_DYNAMIC, _NOTE, _NEEDED = 6, 7, 1
_VERSION_MARK = b"nvidia-application-profiles-"
_LARGEST_STUB = 1 << 20
_CHUNK = 1 << 20


def find_libcuda(host: Host, module_version: str | None, system_kind: SystemKind | None) -> Libcuda:
    """Returns the winning libcuda, whose content is read only if its name is not the module's."""
    path, how = next(find_library(host, LIBCUDA), (None, None))
    version = version_in_name(host.realpath(path)) if path else None
    if version and version == module_version:
        return Libcuda(path=path, version=version, kind="real", found_by=how)
    return _examine(host, Libcuda(path=path, found_by=how), module_version, system_kind)


def _examine(
    host: Host, found: Libcuda, module: str | None, system_kind: SystemKind | None
) -> Libcuda:
    """Adds kind, version and what else is known to a library's path, which is None if absent."""
    # These hosts' libraries have no version of the Linux driver's kind, inside or out.
    versioned = system_kind not in ("wsl2", "jetson")
    library = _identify(host, found, versioned) if found.path else found._replace(kind="missing")
    if library.version is not None and _same_version(library.version, module):
        return library._replace(kind="real")
    winner = host.realpath(found.path) if found.path else None
    for path in find_anywhere(host, LIBCUDA):
        if host.realpath(path) != winner:
            other = _identify(host, found._replace(path=path), versioned)
            suits = _same_version(other.version, module) if versioned else other.version is None
            if other.kind == "real" and (suits or (versioned and module is None)):
                # A newer library that can run over the module is used as one, wherever it lies.
                kind = "compat" if library.branches else library.kind
                return library._replace(kind=kind, alternative=path)
    return library


def _same_version(one: str | None, other: str | None) -> bool:
    """570.133.07 is also written 570.133.7."""
    return version_or_none(one) == version_or_none(other)


def _identify(host: Host, library: Libcuda, versioned: bool) -> Libcuda:
    path = host.realpath(library.path or "")
    folders = path.split("/")[:-1]
    size = (host.stat(path) or (0, 0))[1]
    version = version_in_name(path)
    if not (host.read(path, 4) or b"").startswith(b"\x7fELF"):
        return library._replace(kind="broken")
    if not version and size < _LARGEST_STUB and ("stubs" in folders or _needs_nothing(host, path)):
        return library._replace(kind="stub")
    if versioned and not version:
        version = _version_inside(host, path, size)
    cuda, branches = _compatibility_note(host, path)
    compat = any("compat" in folder for folder in folders[-2:])
    if compat and not cuda:
        # On Jetson only the toolkit's folder may tell: /usr/local/cuda-12.2/compat.
        cuda = _cuda_version(next((name[5:] for name in folders if name.startswith("cuda-")), ""))
    kind = "compat" if compat else "real"
    return library._replace(kind=kind, version=version, cuda=cuda, branches=branches)


def _cuda_version(text: str) -> str | None:
    return text if len(text) < 8 and len(version_or_none(text) or ()) == 2 else None


def _sections(host: Host, path: str, kind: int) -> Iterator[bytes]:
    header = host.read(path, _HEADER.size) or b""
    if len(header) < _HEADER.size:
        return
    start, size, count = _HEADER.unpack(header)
    table = (size == 64 and host.read(path, size * min(count, 256), start)) or b""
    for at in range(0, len(table) - _SECTION.size + 1, 64):
        found, offset, length = _SECTION.unpack_from(table, at)
        if found == kind:
            yield host.read(path, min(length, 1 << 16), offset) or b""


def _needs_nothing(host: Host, path: str) -> bool:
    """The toolkit's stub links no library, not even libc."""
    table = next(_sections(host, path, _DYNAMIC), b"")
    tags = [int.from_bytes(table[at : at + 8], "little") for at in range(0, len(table), 16)]
    return bool(tags) and _NEEDED not in tags


def _version_inside(host: Host, path: str, size: int) -> str | None:
    """Bare version strings mislead, but this one occurs once, near the end."""
    for start in reversed(range(0, size, _CHUNK)):
        chunk = host.read(path, _CHUNK + 64, start) or b""
        at = chunk.find(_VERSION_MARK)
        while at >= 0:
            at += len(_VERSION_MARK)
            text = chunk[at : at + 32].partition(b"-rc")[0].decode("ascii", "replace")
            if version := version_in_name(f".so.{text}"):
                return version
            at = chunk.find(_VERSION_MARK, at)
    return None


def _compatibility_note(host: Host, path: str) -> tuple[str | None, tuple[int, ...]]:
    """Returns the CUDA version and driver branches that .note.cuda.fwd_compatibility names."""
    from gpuwhy.formats.libcuda import compatibility_note

    for note in _sections(host, path, _NOTE):
        if found := compatibility_note(note):
            return _cuda_version(found[0]), found[1]
    return None, ()
