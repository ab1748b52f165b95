"""Software from what is installed in a tree: its packages, their GPU code and their libraries."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import TypeVar

from gpuwhy.facts.libraries import (
    is_component,
    is_cuda_library,
    is_extension,
    is_torch_library,
    toolkit_family,
)
from gpuwhy.facts.platforms import system_of
from gpuwhy.frameworks import NO_RECORD, record_of
from gpuwhy.frameworks.builds import Neighbours, build_of
from gpuwhy.model.environment import (
    Clash,
    Compiler,
    Environment,
    Hider,
    Links,
    Opening,
    Shadow,
    Unmet,
)
from gpuwhy.model.errors import DENIED
from gpuwhy.model.requirements import PythonTarget, read_requirements
from gpuwhy.model.software import Binary, CodeFile, Package, Problem, Software
from gpuwhy.model.wording import base_name
from gpuwhy.record import EMPTY
from gpuwhy.software.cache import Cache
from gpuwhy.software.contents import Contents
from gpuwhy.software.environment.clashes import ownership
from gpuwhy.software.environment.closure import with_dependencies
from gpuwhy.software.environment.compilers import Compilers
from gpuwhy.software.environment.copies import Copies
from gpuwhy.software.environment.evidence import Evidence, Units, by_owner
from gpuwhy.software.environment.files import PackageFiles
from gpuwhy.software.environment.hiders import hiders_of
from gpuwhy.software.environment.links import Resolver
from gpuwhy.software.environment.packages import Installed, Owners
from gpuwhy.tree.base import Tree, join, parent
from gpuwhy.tree.dlls import DllLinker
from gpuwhy.tree.linker import Linker

Scan = Callable[[list[str]], Contents]  # takes real paths, and names what it finds by them
Item = TypeVar("Item", CodeFile, Binary, Problem)
Fact = TypeVar("Fact", Unmet, Shadow, Clash, Compiler, Opening)

_APPLICATION = re.compile(
    r"/(?:opt|usr/local)/(?!(?:bin|lib|lib64)/)[^/]+|.+?(?=/(?:cuda|cu|sm)[-_]?v?\d+[^/]*/)"
)
_PATH_FIELDS = ("by", "provider", "instead", "own", "path", "stops", "paths", "elsewhere")


class Installation:
    """One environment; or, with none, the programs of a system."""

    def __init__(
        self,
        tree: Tree,
        environment: Environment | None,
        scan: Scan,
        *,
        env: Mapping[str, str] = EMPTY,
        cwd: str = "/",
        known: Mapping[str, Binary] = EMPTY,
        cache: Cache | None = None,
    ) -> None:
        """`known` is the linkage of files that the tree cannot open again."""
        self._known, self._cache = known, cache or Cache(enabled=False)
        self._tree, self._environment, self._scan = tree, environment, scan
        self._env, self._cwd = env, cwd
        self.owners = Owners(tree, environment) if environment else None
        self._scanned: set[str] = set()
        self._parts: list[Contents] = []
        self._binaries: dict[str, Binary] = {}

    def software(
        self, name: str, *, base: str, asked: Sequence[str] = (), also: Collection[str] = ()
    ) -> Software:
        """All of it, or the packages `asked` for with their dependencies.

        Paths below `base` become relative to it. `also` are files that no record need list.
        """
        assert self.owners is not None
        every = [each for each in self.owners.packages.values() if each.package.name != "gpuwhy"]
        chosen = self._with_torch(with_dependencies(self.owners, asked)) if asked else every
        owners, clashes = ownership(self._tree, self.owners.packages.values())
        names = {each.package.name for each in chosen}
        tops = {
            f"{each.site}/{path[len(each.site) + 1 :].partition('/')[0]}": each.package.name
            for each in (every if also else ())
            for path in (file.path for file in each.files if file.path.startswith(each.site))
        }
        for path in also:
            top = path
            while top not in tops and top != "/" and "/" in top:
                top = parent(top)
            if top in tops and not is_component(tops[top]):
                owners.setdefault(path, tops[top])
        listed = [file.path for each in chosen for file in each.files]
        self._read([*listed, *(p for p in also if owners.get(p) in names or p not in owners)])
        for folder in sorted(self._tree.forbidden):
            if hidden := next((path for path in listed if path.startswith(f"{folder}/")), None):
                owners[folder] = owners[hidden]
                self._parts.append(Contents(errors=(Problem(path=folder, cause=DENIED),)))
        if not asked:
            self._parts.append(Contents(errors=tuple(self._closed(owners))))
        wanted = {
            each.package.name
            for each in (self.owners.find(wanted.name) for wanted in read_requirements(asked))
            if each
        }
        chosen = [self._with_facts(installed) for installed in chosen]
        read = {installed.package.name: installed.package for installed in chosen}
        packages = [read.get(e.package.name, e.package) for e in self.owners.packages.values()]
        software = self.resolved(name, packages, owners, base, chosen, clashes)
        used = names | {each.package for each in software.binaries}
        return software._replace(
            kind="environment",
            environment=self._environment,
            notes=tuple(self._lost_interpreter()),
            packages=tuple(
                each._replace(asked_for=each.name in wanted) if asked else each
                for each in software.packages
                if each.name in used
            ),
        )

    def _closed(self, owned: Collection[str]) -> Iterator[Problem]:
        """Yields what may not be read, and so may hide a package or its files."""
        assert self._environment is not None
        prefix = self._tree.resolve(self._environment.prefix) or self._environment.prefix
        own = [site for site in self._environment.site_packages if site.startswith(prefix)]
        tops = tuple(f"{top}/" for top in (*own, f"{prefix}/conda-meta"))
        for path in sorted(self._tree.forbidden | self._tree.denied):
            if f"{path}/".startswith(tops) and path not in owned:
                yield Problem(path=path, cause=DENIED)

    def _with_torch(self, chosen: list[Installed]) -> list[Installed]:
        """Adds torch for an extension of it that does not say so in its requirements."""
        assert self.owners is not None
        self._read([file.path for installed in chosen for file in installed.files])
        own = {self._tree.file(file.path) for installed in chosen for file in installed.files}
        linked = (
            name for path in own if (b := self._binaries.get(path or "")) for name in b.needed
        )
        more = (
            with_dependencies(self.owners, ["torch"]) if any(map(is_torch_library, linked)) else []
        )
        return list({installed.package.name: installed for installed in chosen + more}.values())

    def _files_of(self, installed: Installed) -> PackageFiles:
        prefix = self._environment.prefix if self._environment else "/"
        return PackageFiles(self._tree, installed, self._env, prefix, self._cache)

    def _facts(self, installed: Installed) -> dict[str, str]:
        return record_of(installed.package.name).read(installed.package, self._files_of(installed))

    def _with_facts(self, installed: Installed) -> Installed:
        """Lets a package's record read its files."""
        package = installed.package
        record = record_of(package.name)
        facts = self._facts(installed)
        for variable in (switch.variable for switch in record.switches):
            facts |= {variable: self._env[variable][:200]} if variable in self._env else {}
        stated = {key: facts[key] for key in ("build", "cuda") if key in facts}
        return installed._replace(package=package._replace(facts=facts, **stated))

    def _lost_interpreter(self) -> Iterator[str]:
        """No fault: a venv that a container mounts looks like this from outside."""
        assert self._environment is not None
        link = f"{self._tree.resolve(self._environment.prefix)}/bin/python"
        if self._tree.kind(link) == "symlink" and not self._tree.file(link):
            yield f"{link} leads to no interpreter here, so this environment cannot start as it is"

    def _gone(self, installed: Installed) -> Iterator[Unmet]:
        """Yields the extensions that a package lists and that are not there."""
        hidden = tuple(f"{folder}/" for folder in self._tree.forbidden)
        for path in (file.path for file in installed.files if is_extension(file.path)):
            if not (self._tree.file(path) or path.startswith(hidden)):
                name = installed.package.name
                yield Unmet(kind="gone", by=path, library=base_name(path), recorded_by=name)

    def _read(self, paths: Collection[str]) -> None:
        real = dict.fromkeys(filter(None, map(self._tree.file, paths)))
        found = self._scan([path for path in real if path not in self._scanned])
        self._scanned.update(real)
        self._parts.append(found)
        self._binaries.update({binary.path: binary for binary in found.binaries})

    def system(self, scanned: Software, paths: Collection[str]) -> Software:
        """These files of a scan, with the owners that it gave them."""
        self._read(paths)
        items: list[CodeFile | Binary | Problem] = [
            *scanned.files,
            *scanned.binaries,
            *scanned.errors,
        ]
        owners = {join("/", each.path): each.package for each in items if each.package}
        packages = {name: Package(name=name) for name in owners.values()}
        packages.update({each.name: each for each in scanned.packages})
        found = self.resolved(scanned.name, list(packages.values()), owners, "/", [], [])
        return scanned._replace(
            files=found.files, binaries=found.binaries, errors=found.errors, links=found.links
        )

    def resolved(
        self,
        name: str,
        packages: list[Package],
        listed: dict[str, str],
        base: str,
        chosen: list[Installed],
        clashes: list[Clash],
    ) -> Software:
        # Some installers link files from a store, so a file is known by both of its paths.
        owners = {real: owner for path, owner in listed.items() if (real := self._tree.file(path))}
        owners.update(listed)
        units = self._gpu_units(owners, chosen)
        evidence = None
        if self.owners and self._tree.seekable:
            evidence = Evidence(self.owners, chosen, units, owners, self._files_of)
        with evidence.reading_meanwhile() if evidence else nullcontext():
            links = self._simulate(units, packages, owners, chosen)
        code_files = [file for part in self._parts for file in part.files]
        errors = [error for part in self._parts for error in part.errors]
        unmet = [*links.unmet, *(each for installed in chosen for each in self._gone(installed))]
        hiders: list[Hider] = []
        if evidence:
            for_gpus = (installed for installed in chosen if installed.package.name in units)
            hiders += hiders_of(self._tree, for_gpus, self._env, self._cwd)
            imports = evidence.imports(links.off_path)
            packages = [package._replace(imports=imports.get(package.name)) for package in packages]
            code_files, errors = evidence.with_mentions(code_files), evidence.with_hashes(errors)
            unmet += evidence.for_numpy_1()
        inside = base.rstrip("/") + "/"
        code = {file.path for file in code_files}

        def owner_of(path: str) -> str | None:
            concerned = path in code or path in units.get(None, ()) or toolkit_family(path)
            return owners.get(path) or (_place_of(path) if concerned else None)

        def placed(items: list[Item]) -> tuple[Item, ...]:
            return tuple(
                item._replace(path=item.path.removeprefix(inside), package=owner_of(item.path))
                for item in sorted(items, key=lambda item: item.path)
            )

        return Software(
            name=name,
            packages=tuple(packages),
            files=placed(code_files),
            binaries=placed(list(self._binaries.values())),
            errors=placed(errors),
            links=Links(
                reaches={
                    path.removeprefix(inside): tuple(each.removeprefix(inside) for each in found)
                    for path, found in links.reaches.items()
                },
                unmet=_shortened(unmet, inside),
                off_path=_shortened(links.off_path, inside),
                shadows=_shortened(links.shadows, inside),
                clashes=_shortened(clashes, inside),
                hiders=tuple(hiders),
                compilers=_shortened(links.compilers, inside),
                opened=_shortened(links.opened, inside),
                base=base,
            ),
        )

    def _simulate(
        self,
        units: Units,
        packages: Sequence[Package],
        owners: Mapping[str, str],
        chosen: Sequence[Installed],
    ) -> Links:
        """Loads each unit, and looks for the compilers of those that have a record."""
        linker, installs = self._linker(units), {each.package.name: each for each in chosen}
        code = by_owner((file for part in self._parts for file in part.files), owners)
        neighbours = Neighbours(windows=isinstance(linker, DllLinker))
        builds = {
            p.name: neighbours.add(build_of(p, code[p.name], [*units.get(p.name, {}).values()]))
            for p in packages
        }
        copies, loaded = Copies(linker, packages, owners), {}
        python = self._interpreter(linker, units)
        target = self.owners.target if self.owners else PythonTarget()
        with Resolver(linker, python, copies, target, self._cache) as resolver:
            for owner in sorted(units, key=_load_order):
                site = installs[owner].site if owner in installs else "/"
                process = resolver.load(builds.get(owner or ""), units[owner], site)
                loaded[owner] = list(process.loaded)
            links = resolver.links()
        reached = [path for paths in links.reaches.values() for path in paths]
        self._read([*reached, *(opening.path for opening in links.opened if opening.path)])
        if self._environment is None:
            return links
        finder = Compilers(self._tree, self._environment, self._env, self._cwd, copies.version)
        compilers = (
            finder.find(installed, tool, loaded.get(name, ()))
            for name, installed in installs.items()
            for tool in record_of(name).tools(builds[name])
        )
        linked = (
            finder.linked_nvrtc(name, units[name].values(), links.reaches)
            for name in installs
            if name in units and record_of(name) is NO_RECORD and not is_component(name)
        )
        return links._replace(compilers=tuple(filter(None, (*compilers, *linked))))

    def _gpu_units(self, owners: Mapping[str, str], chosen: Sequence[Installed]) -> Units:
        """Returns the binaries of each package with a record, GPU code, or a link to such code."""
        code = {file.path for part in self._parts for file in part.files}
        users: dict[str, list[str]] = {}
        for path, binary in self._binaries.items():
            for name in binary.needed:
                users.setdefault(name, []).append(path)
        names = [name for name in users if is_cuda_library(name) or is_torch_library(name)]
        queue = [*(code & self._binaries.keys()), *(p for name in names for p in users.pop(name))]
        for path in queue:
            queue += users.pop(self._binaries[path].soname or path.rpartition("/")[2], ())
        for_gpus = set(queue)
        concerned = {owners[path] for path in for_gpus | code if path in owners}
        recorded = [e.package.name for e in chosen if record_of(e.package.name) is not NO_RECORD]
        concerned.update(recorded)
        units: Units = {name: {} for name in recorded}
        for path, binary in self._binaries.items():
            # Files without an owner have nothing in common, so each stands for itself.
            if path in for_gpus or owners.get(path) in concerned:
                units.setdefault(owners.get(path), {})[path] = binary
        return units

    def _interpreter(self, linker: Linker, units: Units) -> str | None:
        """In a venv copied from another CPU, the link leads to a Python that is not its own."""
        python = self._environment.python if self._environment else None
        real = self._tree.file(python) if python else None
        program = linker.binary(real) if real else None
        platforms = {each.platform for binaries in units.values() for each in binaries.values()}
        return None if program and program.platform not in platforms else python

    def _binary_at(self, path: str) -> Binary | None:
        return self._binaries.get(path) or self._known.get(path)

    def _linker(self, units: Units) -> Linker:
        forms = [binary.format for binaries in units.values() for binary in binaries.values()]
        for_windows = self.owners and system_of(self.owners.target.platform) == "windows"
        if forms.count("pe") <= forms.count("elf") and (forms or not for_windows):
            live = self._tree.seekable
            return Linker(
                self._tree, self._binary_at, env=self._env, cwd=self._cwd, ldconfig=not live
            )
        prefixes = (
            [self._environment.prefix, self._environment.base_prefix] if self._environment else []
        )
        folders = [f"{p}{sub}" for p in prefixes if p for sub in ("", "/Library/bin", "/bin")]
        return DllLinker(self._tree, self._binary_at, env=self._env, python=folders)


def _load_order(owner: str | None) -> tuple[bool, bool]:
    """torch first, since others build on its process; NVIDIA's own last."""
    return record_of(owner or "").name != "torch", is_component(owner or "")


def _place_of(path: str) -> str:
    """A name for GPU files that no package owns: NVIDIA's by library, the rest by folder."""
    folder = parent(path)
    if family := toolkit_family(path):
        return f"{family} in {folder}"
    # Builds for several toolkits, each in a folder of its own, belong together.
    match = _APPLICATION.match(f"{folder}/")
    return match[0] if match else folder


def _shortened(facts: Sequence[Fact], inside: str) -> tuple[Fact, ...]:
    def short(value: str | tuple[str, ...]) -> object:
        return value.removeprefix(inside) if isinstance(value, str) else tuple(map(short, value))

    return tuple(
        fact._replace(**{k: short(v) for k, v in vars(fact).items() if k in _PATH_FIELDS and v})
        for fact in facts
    )
