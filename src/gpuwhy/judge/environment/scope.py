"""Packages that are installed together, their files, and which files lead to which."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from gpuwhy.facts import libraries as known
from gpuwhy.facts.platforms import system_of
from gpuwhy.frameworks import NO_RECORD, program_of, record_of
from gpuwhy.frameworks.base import FileUse, Opened
from gpuwhy.frameworks.builds import Neighbours, build_of, use_of
from gpuwhy.frameworks.program import Program
from gpuwhy.judge.environment.units import Unit, units_of
from gpuwhy.model.environment import Links, Opening
from gpuwhy.model.requirements import PythonTarget, read_requirements, required_names
from gpuwhy.model.software import CodeFile, Software
from gpuwhy.model.wording import base_name

_TEST_DATA = re.compile(r"/(?:tests?|testdata|examples)/(?:[^/]+/){0,2}[^/]+$")
_INSTALLERS = ("pip", "setuptools", "wheel", "packaging", "uv")


class Library(NamedTuple):
    """One of NVIDIA's libraries, with all its parts, in a package of its own or bundled."""

    title: str
    files: list[CodeFile]
    paths: frozenset[str]  # its binaries, with or without GPU code


class Part:
    """A package among others. Files that no package owns are one too."""

    def __init__(
        self, software: Software, unit: Unit, neighbours: Neighbours, *, alone: bool
    ) -> None:
        self.software, self.unit, self.package = software, unit, unit.package
        self.name, self.record = unit.package.name, record_of(unit.package.name)
        openings = software.links.opened if software.links else ()
        self._openings = [opening for opening in openings if opening.package == self.name]
        compilers = software.links.compilers if software.links else ()
        self.compilers = [compiler for compiler in compilers if compiler.package == self.name]
        versions = {o.library: o.version for o in self._openings if o.version}
        build = build_of(unit.package, unit.files, unit.binaries)
        self.build = neighbours.add(build._replace(library_versions=versions))
        program = program_of(self.name)
        if program and (unit.package.asked_for or program.is_cpu_only(self.build)):
            self.record = program
        self.uses_driver = isinstance(self.record, Program) and self.record.uses_driver(self.build)
        self.paths = set(build.paths)
        self.extensions = [binary.path for binary in unit.binaries if binary.role == "extension"]
        if known.is_component(self.name):
            # There, a plain NAME.so is a plugin, such as nvshmem_bootstrap_mpi.so.
            self.extensions = list(filter(known.is_extension, self.extensions))
        unused = {file.path for file in unit.files if known.is_tool(file.path)}
        if not alone:
            modules = {binary.path for binary in unit.binaries if binary.role != "program"}
            unused |= {path for path in self.paths - modules if _TEST_DATA.search(path)}
        self.tools = [file for file in unit.files if file.path in unused]
        rest = [file for file in unit.files if file.path not in unused]
        self.own = [file for file in rest if not known.toolkit_family(file.path)]
        self.libraries = self._by_family([f for f in rest if known.toolkit_family(f.path)])
        self._for_absent_torch: set[str] = set()
        self.is_library = False  # it has no use by itself, and counts only through its users
        self.capped = False  # it decides for want of anything else, and so cannot fail
        if (alone or unit.package.asked_for) and not (self.own or self._is_more_than_its_files):
            self.judge_whole()
        self.for_gpus = bool(
            rest
            or self.uses_driver
            or self.record.kind != "addition"
            or self.record.compiles_kernels
            or any(known.is_cuda_library(n) or known.is_torch_library(n) for n in build.links)
        )

    @property
    def _is_more_than_its_files(self) -> bool:
        return not self.libraries and bool(self.extensions or self.record.compiles_kernels)

    def judge_whole(self) -> None:
        """Takes NVIDIA's libraries, or else its tools, as its own code."""
        self.own += (file for library in self.libraries for file in library.files)
        self.libraries = []
        if not self.own:
            self.own, self.tools = self.tools, []

    def do_without_torch(self, target: PythonTarget) -> None:
        """Its operators for torch are optional, if it needs no torch and has other GPU code."""
        binaries = self.unit.binaries
        operators = {b.path for b in binaries if any(map(known.is_torch_library, b.needed))}
        if not operators or all(file.path in operators for file in self.own):
            return
        if {"torch", "pytorch"}.isdisjoint(required_names(self.package.requires, target)):
            self._for_absent_torch = operators

    def _by_family(self, files: list[CodeFile]) -> list[Library]:
        def key(path: str) -> tuple[str, str | None]:
            return path.rpartition("/")[0], known.toolkit_family(path)

        groups: dict[tuple[str, str | None], list[CodeFile]] = {}
        for file in files:
            groups.setdefault(key(file.path), []).append(file)
        own_package = known.is_component(self.name) or not (self.own or self.extensions)
        return [
            Library(
                self.title if own_package else f"the bundled {base_name(group[0].path)}",
                group,
                frozenset(b.path for b in self.unit.binaries if key(b.path) == place),
            )
            for place, group in groups.items()
        ]

    @property
    def title(self) -> str:
        return f"{self.name} {self.package.version or ''}".strip()

    @property
    def is_nvidias(self) -> bool:
        """Tells a package of NVIDIA's libraries, by its name or by all that it holds."""
        if self.record is not NO_RECORD:
            return False
        named = bool(self.unit.files) and not self.own and not self.extensions
        return known.is_component(self.name) or (named and not self.package.has_python)

    @property
    def is_loose(self) -> bool:
        """Tells a package of cubins alone, from which another picks."""
        return bool(self.own) and not self.unit.binaries

    @property
    def preload_call(self) -> str | None:
        return self.record.preload_call(self.build)

    @cached_property
    def is_cpu_only(self) -> bool:
        ousted_cuda = bool(self.package.replaces and self.unit.binaries and not self.for_gpus)
        return not self.unit.errors and (ousted_cuda or self.record.is_cpu_only(self.build))

    def file_uses(self, gpu: tuple[int, int]) -> dict[str, FileUse]:
        """Returns what its record says of its files on a GPU, by path."""
        optional = FileUse("", "optional")
        return dict.fromkeys(self._for_absent_torch, optional) | {
            path: next((use for use in uses if use.gpus(gpu)), optional)
            for path, uses in self._uses_by_gpu.items()
        }

    @cached_property
    def _uses_by_gpu(self) -> dict[str, list[FileUse]]:
        uses = list(self.record.files(self.build))
        first = {path: use_of(path, uses) for path in self.paths} if uses else {}
        return {p: [u for u in uses if u.pattern == use.pattern] for p, use in first.items() if use}

    @cached_property
    def openings(self) -> list[tuple[Opened, Opening]]:
        """Returns each library that it opens by name, with what came of that."""
        outcomes = {opening.library: opening for opening in self._openings}
        wanted = self.record.opens(self.build) if outcomes else ()
        return [(each, outcomes[each.names[0]]) for each in wanted if each.names[0] in outcomes]


class Scope:
    """Packages that load each other's libraries: an environment, a list's wheels, or one target."""

    def __init__(self, softwares: Sequence[Software], *, listed: bool = False) -> None:
        self.software = softwares[0]
        self.installed = self.software.links is not None
        self.links = self.software.links or Links()
        self.alone = not (self.installed or listed) or self._is_unpacked_wheel()
        units = [(software, unit) for software in softwares for unit in units_of(software)]
        platforms = [platform for _, unit in units for platform in unit.platforms]
        environment = self.software.environment
        self.target = PythonTarget.of(
            max(sorted(set(platforms)), key=platforms.count, default=None),
            environment.python_version if environment else None,
        )
        self._neighbours = Neighbours(windows=system_of(self.target.platform) == "windows")
        self.parts = [Part(*pair, self._neighbours, alone=self.alone) for pair in units]
        self._by_name = {part.build.name: part for part in self.parts}
        self.owner = {path: part for part in self.parts for path in part.paths}
        self.torch = next((part for part in self.parts if part.record.name == "torch"), None)
        self.reaches = self.links.reaches if self.installed else self._by_soname()
        if not self.alone:
            self._find_libraries()
        for part in self.parts if self.installed and not (self.torch or self.alone) else ():
            part.do_without_torch(self.target)

    def find(self, name: str) -> Part | None:
        """Returns the package that meets a requirement, which may be another build of it."""
        find = self._neighbours.find
        build = find(name) or find(record_of(name).name or name)
        return self._by_name[build.name] if build else None

    def title_of(self, path: str) -> str:
        """Returns the name and version of the package that owns a file, else the file's path."""
        owner = self.owner.get(path)
        return owner.title if owner and owner.package.version else path

    def leftovers(self) -> list[Part]:
        """Returns NVIDIA's packages, if the user's own packages are here and none requires one."""
        ours = [part for part in self.parts if part.package.has_python and not part.is_nvidias]
        ours = [part for part in ours if part.build.name not in _INSTALLERS]
        required = (wanted for part in ours for wanted in read_requirements(part.package.requires))
        used = (self.find(wanted.name) for wanted in required)
        if self.software.image or not ours or any(part and part.is_nvidias for part in used):
            return []
        return [part for part in self.parts if part.is_nvidias]

    def _is_unpacked_wheel(self) -> bool:
        environment = self.software.environment
        wheels = [package for package in self.software.packages if package.format]
        return (
            environment is not None
            and not (environment.python or environment.found_by)
            and not environment.prefix.endswith("-packages")
            and [wheel.installer for wheel in wheels] == [None]
        )

    def _by_soname(self) -> Mapping[str, Sequence[str]]:
        binaries = [b for part in self.parts if part.for_gpus for b in part.unit.binaries]
        named: dict[str, list[str]] = {}
        for binary in binaries:
            name = (binary.soname or base_name(binary.path)).lower()
            named.setdefault(name, []).append(binary.path)
        return {
            binary.path: [path for name in binary.needed for path in named.get(name.lower(), ())]
            for binary in binaries
        }

    def reached(self, starts: Iterable[str], *, within: Part | None = None) -> set[str]:
        """With `within`, it stops at other packages that answer for their own libraries."""
        paths = list(starts)
        seen = set(paths)
        for path in paths:
            owner = self.owner.get(path)
            if within is None or owner is None or owner is within or owner.is_library:
                new = [found for found in self.reaches.get(path, ()) if found not in seen]
                seen.update(new)
                paths += new
        return seen

    def _find_libraries(self) -> None:
        linked: set[Part] = set()
        opened = (opening.path for opening in self.links.opened if opening.path)
        linked.update(filter(None, map(self.owner.get, opened)))
        for path, targets in self.reaches.items():
            user = self.owner.get(path)
            for part in filter(None, map(self.owner.get, targets)):
                if user and user is not part:
                    linked.add(part)
                    user.for_gpus |= bool(part.own or part.libraries)
        for part in self.parts:
            package = part.package
            if part.extensions or package.asked_for or part.record is not NO_RECORD:
                continue
            if part.compilers and not part.own:  # its compiler is all there is to judge
                continue
            programs = any(binary.role == "program" for binary in part.unit.binaries)
            # A GPU file that no package owns, and that nothing links, is the user's own.
            plain = self.installed and package.format and not (package.has_python or programs)
            used = part.for_gpus and (plain or (part in linked and not package.has_python))
            part.is_library = bool(part.is_nvidias or part.is_loose or used)


def scopes_of(softwares: Sequence[Software], together: Collection[str] = ()) -> list[Scope]:
    """`together` names the softwares that one list installs."""
    listed = [software for software in softwares if software.name in together]
    scopes = [Scope([software]) for software in softwares if software.name not in together]
    scopes += [Scope(listed, listed=True)] if listed else []
    parts = [part for scope in scopes if not scope.alone for part in scope.parts]
    leftovers = {part for scope in scopes for part in scope.leftovers()}
    # Where nothing else is there to judge, libraries are judged for themselves.
    for capped in (False, True):
        if not any(part.for_gpus and not part.is_library for part in parts):
            for part in (part for part in parts if part not in leftovers):
                if part.is_library and (capped or not (part.is_nvidias or part.is_loose)):
                    part.is_library, part.capped = False, capped
                    if capped and part.libraries:
                        part.judge_whole()
    return scopes
