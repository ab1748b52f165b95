"""What a GPU package's files show besides their links: imports, mentions and the NumPy ABI."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from gpuwhy.facts.libraries import is_component
from gpuwhy.facts.versions import release_of
from gpuwhy.formats import sniff
from gpuwhy.formats.constants import constants_of
from gpuwhy.formats.installed import Recorded, digest_of
from gpuwhy.frameworks import NO_RECORD, record_of
from gpuwhy.model.environment import Imports, Unmet
from gpuwhy.model.errors import FormatError
from gpuwhy.model.requirements import read_requirements
from gpuwhy.model.software import Binary, CodeFile, Problem
from gpuwhy.record import Record
from gpuwhy.software import mentions
from gpuwhy.software.environment.files import PackageFiles, key_of
from gpuwhy.software.environment.imports import (
    Walked,
    can_be_cached,
    imports_of,
    walk,
    with_loading,
)
from gpuwhy.software.environment.modules import Modules
from gpuwhy.software.environment.packages import Installed, Owners
from gpuwhy.software.parallel import Shared
from gpuwhy.tree.base import Tree

Units = dict[str | None, dict[str, Binary]]  # binaries by their package and path

# NumPy 2's import_array, and pybind11 from 2.12, try numpy._core first. Sources: NumPy's
# __multiarray_api.h of 1.26 and 2.0; pybind11's numpy.h.
_NUMPY = rb"numpy\.(?:_?core(?:\._?multiarray[a-z_ ]*)?)"
_OF_THE_C_API = "numpy.core._multiarray_umath"
_WORTH_A_PROCESS = 6  # packages


class _Named(Record):
    paths: tuple[str, ...]


class Evidence:
    """`chosen` are the packages to look at, and `owner_of` gives the package of each path."""

    def __init__(
        self,
        owners: Owners,
        chosen: Sequence[Installed],
        units: Units,
        owner_of: Mapping[str, str],
        files_of: Callable[[Installed], PackageFiles],
    ) -> None:
        self._owners, self._units, self._owner_of = owners, units, owner_of
        self._files = {installed.package.name: files_of(installed) for installed in chosen}
        self._walked: dict[str, Walked] = {}
        self._too_old: dict[str, list[Unmet]] = {}

    @contextmanager
    def reading_meanwhile(self) -> Iterator[None]:
        """Lets other processes read the packages while this one does something else."""
        # No snapshot sees what a child reads, so a child gets only those that a label vouches for.
        wanted = filter(self._is_to_be_read, self._concerned)
        names = [name for name in wanted if can_be_cached(self._files[name])]
        names = names if len(names) >= _WORTH_A_PROCESS else []
        with Shared(lambda name: (walk(self._files[name]), self._for_numpy_1(name)), names) as work:
            yield
            for name, answers in zip(names, work.results(), strict=True):
                self._walked[name], self._too_old[name] = answers

    @cached_property
    def _concerned(self) -> dict[str, list[str]]:
        """Returns each package that uses a GPU, or requires one which does, with its users."""
        users = self._users()
        concerned = list(filter(None, self._units))
        for name in concerned:
            concerned += [user for user in users.get(name, ()) if user not in concerned]
        return {name: users.get(name, []) for name in concerned}

    def imports(self, off_path: Sequence[Unmet]) -> dict[str, Imports]:
        """Returns the imports of each package that uses a GPU, or requires one which does."""
        in_doubt = self._in_doubt(off_path, self._concerned)
        modules = {name: Modules(files) for name, files in self._files.items()}
        found = {}
        for name in filter(self._is_to_be_read, dict.fromkeys([*self._concerned, *in_doubt])):
            files = self._files[name]
            walked = self._walked.get(name) or walk(files)
            found[name] = imports_of(files, walked, self._owners.providers, modules)
            if self._owners.has_other_sources:
                found[name] = found[name]._replace(absent=())
            if name in in_doubt and record_of(name).finds_wheels is None:
                found[name] = with_loading(found[name], files, in_doubt[name])
        return found

    def _is_to_be_read(self, name: str) -> bool:
        if name not in self._files:
            return False
        installed = self._files[name].installed
        has_code = installed.package.has_python or not _is_nvidias(name)
        # A foundation's record says all that its thousand modules would.
        return bool(installed.tops and has_code and record_of(name).kind != "foundation")

    def _users(self) -> dict[str, list[str]]:
        users: dict[str, list[str]] = {}
        for name, files in self._files.items():
            for wanted in read_requirements(files.installed.package.requires):
                if not wanted.is_for_an_extra and (used := self._owners.find(wanted.name)):
                    users.setdefault(used.package.name, []).append(name)
        return users

    def _in_doubt(
        self, off_path: Sequence[Unmet], users: Mapping[str, Sequence[str]]
    ) -> dict[str, set[str]]:
        """Returns the libraries off the path, by each package that might load them first."""
        libraries: dict[str, set[str]] = {}
        for need in off_path:
            names = filter(None, map(self._owner_of.get, need.stops))
            askers = {n for n in names if record_of(n).finds_wheels is None and not _is_nvidias(n)}
            # A dependency may do the loading, as libcudf does for pylibcudf.
            helpers = {name for name in users if not askers.isdisjoint(users[name])}
            holder = self._owner_of.get(need.provider or "") if askers else None
            for name in filter(None, {*askers, *helpers, holder}):
                libraries.setdefault(name, set()).add(need.library)
        return libraries

    def with_mentions(self, code: Iterable[CodeFile]) -> list[CodeFile]:
        """Marks each unlinked GPU library as named by its package, or not."""
        grouped = by_owner(code, self._owner_of)
        for name, files in self._files.items():
            if len(grouped[name]) > 1:
                binaries = list(self._units.get(name, {}).values())
                grouped[name] = _with_mentions(files, grouped[name], binaries)
        return [file for some in grouped.values() for file in some]

    def with_hashes(self, errors: Iterable[Problem]) -> list[Problem]:
        """Marks the files that are of no known kind, but as their package published them."""
        marked = []
        for error in errors:
            files = self._files.get(self._owner_of.get(error.path, ""))
            listed = (f for f in (files.installed.files if files else ()) if f.path == error.path)
            sound = files is not None and any(_is_as_published(files.tree, f) for f in listed)
            marked.append(error._replace(as_published=sound))
        return marked

    def for_numpy_1(self) -> Iterator[Unmet]:
        """Yields the extensions that the installed NumPy is too new for."""
        for name in self._files:
            yield from self._too_old[name] if name in self._too_old else self._for_numpy_1(name)

    def _for_numpy_1(self, name: str) -> list[Unmet]:
        numpy = self._owners.find("numpy") if name in self._units else None
        if numpy and release_of(numpy.package.version) >= (2,):
            return list(for_numpy_1(self._files[name], self._units[name].values()))
        return []


def by_owner(files: Iterable[CodeFile], owners: Mapping[str, str]) -> dict[str, list[CodeFile]]:
    grouped: dict[str, list[CodeFile]] = defaultdict(list)
    for file in files:
        grouped[owners.get(file.path, "")].append(file)
    return grouped


def _is_nvidias(package: str) -> bool:
    return is_component(package) and record_of(package) is NO_RECORD


def _with_mentions(
    files: PackageFiles, code: Sequence[CodeFile], binaries: Sequence[Binary]
) -> list[CodeFile]:
    installed = files.installed
    doubtful = mentions.in_doubt(installed.package, code, binaries)
    if not doubtful or not installed.tops or is_component(installed.package.name):
        return list(code)
    listing = key_of(files.tree, installed.listing) if installed.listing else None
    key = listing and f"{listing} mentions {doubtful}"
    named = files.cache.get(key, _Named)
    if named is None:
        named = _Named(paths=tuple(sorted(mentions.mentioned(doubtful, _texts(files, binaries)))))
        files.cache.put(key, named)
    return mentions.marked(code, doubtful, set(named.paths))


def _texts(files: PackageFiles, binaries: Sequence[Binary]) -> Iterator[tuple[str, bytes]]:
    yield from ((".py", source.encode()) for source in files.python_sources())
    for binary in sorted(binaries, key=lambda binary: binary.size):
        with suppress(OSError, FormatError), files.tree.open(binary.path) as data:
            yield from ((binary.path, piece) for piece in constants_of(data))


def for_numpy_1(files: PackageFiles, binaries: Collection[Binary]) -> Iterator[Unmet]:
    """Yields the extensions that know only NumPy 1. With pybind11 that shows at the first array."""
    for binary in binaries if binaries and _may_predate_numpy_2(files.installed) else ():
        if binary.role == "extension":
            names = files.strings_at(binary.path, _NUMPY)
            old = any(name.startswith("numpy.core.") for name in names)
            if old and not any(name.startswith("numpy._core") for name in names):
                yield Unmet(
                    kind="numpy",
                    by=binary.path,
                    library="numpy",
                    wanted=("1",),
                    stops=(binary.path,),
                    late=not any(_OF_THE_C_API in n or "failed to import" in n for n in names),
                )


def _may_predate_numpy_2(installed: Installed) -> bool:
    """Tells whether its extensions are worth a look. conda's solver has seen to its own."""
    wanted = [r for r in read_requirements(installed.package.requires) if r.name == "numpy"]
    asks_for_2 = any(">=2" in requirement.line.replace(" ", "") for requirement in wanted)
    name = installed.package.name
    return installed.package.format != "conda" and not asks_for_2 and not _is_nvidias(name)


def _is_as_published(tree: Tree, file: Recorded) -> bool:
    """Tells a file of no known kind that has the hash which its package lists."""
    real = tree.file(file.path) if tree.seekable and file.digest.startswith("sha256=") else None
    with suppress(OSError, FormatError), tree.open(real or "") as data:
        if not data.size or sniff.format_of(data, try_text=False):
            return False
        return file.digest == digest_of(data)
    return False
