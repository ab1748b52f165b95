"""All that judging needs to know of a wheel as part of an environment, read from its file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager

from gpuwhy.facts.libraries import is_component, is_cuda_library, is_torch_library
from gpuwhy.formats.source import Bytes
from gpuwhy.frameworks import NO_RECORD, record_of
from gpuwhy.model.environment import Environment, Imports, Unmet
from gpuwhy.model.errors import FormatError, InputError, cause_of
from gpuwhy.model.progress import Progress
from gpuwhy.model.software import Package
from gpuwhy.record import EMPTY, Record
from gpuwhy.software.cache import Cache
from gpuwhy.software.contents import Contents
from gpuwhy.software.environment.evidence import for_numpy_1
from gpuwhy.software.environment.files import PackageFiles
from gpuwhy.software.environment.imports import imports_of, walk, with_loading
from gpuwhy.software.environment.packages import Owners
from gpuwhy.software.local import read_file
from gpuwhy.tree.base import ListedTree
from gpuwhy.tree.content import OnDisk
from gpuwhy.tree.member import Allowance, Member
from gpuwhy.tree.zips import zip_members

_SITE = "/site-packages"


class WheelScan(Record):
    """Paths are those inside the wheel."""

    contents: Contents  # as `scan` reads it
    has_python: bool = True
    tops: tuple[str, ...] = ()  # its modules and folders in site-packages
    # Only where it may use a GPU:
    facts: Mapping[str, str] = EMPTY  # what its record reads, with no variable set
    names: tuple[str, ...] = ()  # the paths of its first two levels, which other records look at
    imports: Imports | None = None  # `missing` has every foreign module
    for_numpy_1: tuple[Unmet, ...] = ()

    @property
    def package(self) -> Package:
        assert self.contents.package is not None
        return self.contents.package

    @property
    def concerns_gpus(self) -> bool:
        """Tells whether it has GPU code, a link to CUDA or torch, or a part in a framework."""
        linked = (name for binary in self.contents.binaries for name in binary.needed)
        return (
            bool(self.contents.files)
            or is_known_for_gpus(self.package.name)
            or any(is_cuda_library(name) or is_torch_library(name) for name in linked)
        )


def is_known_for_gpus(package: str) -> bool:
    return is_component(package) or record_of(package) is not NO_RECORD


class _Unpacked(ListedTree):
    """A wheel's members, as if they lay in site-packages."""

    seekable = True

    def __init__(self, members: Iterable[Member]) -> None:
        self._members = {f"{_SITE}/{m.path}": m for m in members if m.kind == "file"}
        super().__init__(dict.fromkeys(self._members))

    def open(self, path: str) -> AbstractContextManager[Bytes]:
        if path not in self._members:
            raise FormatError("it is no file")
        return self._members[path].open()


def scan_wheel(path: str, name: str, progress: Progress) -> WheelScan:
    """Raises InputError if the file is no wheel."""
    contents = read_file(path, name, Cache(enabled=False), progress)
    if not (isinstance(contents, Contents) and contents.package and name.endswith(".whl")):
        raise InputError(name, "it is not a wheel")
    try:
        with OnDisk(path) as data:
            tree = _Unpacked(zip_members(data, Allowance(data.size)))
            return _with_evidence(WheelScan(contents=contents), tree)
    except (FormatError, OSError) as error:
        raise InputError(name, cause_of(error)) from None


def _with_evidence(scan: WheelScan, tree: _Unpacked) -> WheelScan:
    installed = Owners(tree, Environment(prefix="/", site_packages=(_SITE,))).find(
        scan.package.name
    )
    if installed is None:
        return scan
    package, binaries = installed.package, scan.contents.binaries
    scan = scan._replace(has_python=bool(package.has_python), tops=tuple(installed.tops))
    files, record = (
        PackageFiles(tree, installed, {}, "", Cache(enabled=False)),
        record_of(package.name),
    )
    imports = None
    if installed.tops and package.has_python and record.kind != "foundation":
        imports = imports_of(files, walk(files), {}, {})._replace(absent=())
        named = {name for binary in binaries for name in (*binary.needed, binary.soname or "")}
        if scan.concerns_gpus and record.finds_wheels is None:
            imports = with_loading(imports, files, named - {""})
    if not scan.concerns_gpus:
        return scan._replace(imports=imports)
    placed = [binary._replace(path=f"{_SITE}/{binary.path}") for binary in binaries]
    return scan._replace(
        facts={key: value for key, value in record.read(package, files).items() if value},
        names=tuple(f"{top}/{name}" for top in installed.tops for name in files.names(top))
        if record.compiles_kernels
        else (),
        imports=imports,
        for_numpy_1=tuple(
            unmet._replace(by=unmet.by.removeprefix(f"{_SITE}/"), stops=())
            for unmet in for_numpy_1(files, placed)
        ),
    )
