"""An environment as a fix sees it: who requires what, and which installer owns it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from gpuwhy.facts.capability import Capability
from gpuwhy.facts.libraries import normal_name
from gpuwhy.facts.platforms import LINUX_X86_64, system_of
from gpuwhy.facts.torch.builds import FAMILY
from gpuwhy.facts.versions import dotted, release_of
from gpuwhy.frameworks.base import Build
from gpuwhy.frameworks.builds import Neighbours, build_of
from gpuwhy.judge.builds.needs import needs_of
from gpuwhy.judge.code.driver import make_loader
from gpuwhy.judge.environment.units import units_of
from gpuwhy.judge.fixes.shell import Terminal
from gpuwhy.judge.fixes.steps import Workplace
from gpuwhy.judge.host.rules import effective_cuda
from gpuwhy.model.environment import Environment, Links
from gpuwhy.model.machine import Machine
from gpuwhy.model.requirements import PythonTarget, active_requirements
from gpuwhy.model.software import Package, Software

# Metadata is the user's text: a name that starts with a dash would become an option.
_SANE = re.compile(r"[A-Za-z0-9][\w.!+-]*", re.ASCII)
_TORCH_LIBRARIES = re.compile(r"(?:lib)?(?:torch|c10)(?:_cpu|_cuda|_python)?\.(?:so|dll)")
_RUNTIME = re.compile(r"(?:libcudart\.so\.|cudart64_)(\d\d)")


class Published(NamedTuple):
    """What is known of the indexes without asking one."""

    # Gives a package's releases for a Python, newest first, each with a reader of its wheel.
    releases: Callable[[str, PythonTarget], Iterable[tuple[Package, Callable[[], Software]]]]
    names: Collection[str] = ()  # the packages that were just taken from one


NOTHING_PUBLISHED = Published(lambda name, target: ())


def name_of(package: str | None) -> str:
    name = normal_name(package or "")
    return "torch" if name == "pytorch" else name


def _cuda_of(machine: Machine) -> str | None:
    """Returns the CUDA version of its driver, or else of the newest one for all its GPUs."""
    capabilities = filter(None, (gpu.compute_capability for gpu in machine.gpus))
    newest = (make_loader(Capability.parse(each)).cuda for each in capabilities)
    cuda = effective_cuda(machine) or min(newest, default=None)
    return dotted(cuda) if cuda else None


class Setup:
    """Wheels that are not installed count together, as one environment with no interpreter."""

    def __init__(
        self,
        softwares: Sequence[Software],
        machine: Machine,
        terminal: Terminal,
        published: Published = NOTHING_PUBLISHED,
    ) -> None:
        self.published = published
        self.environment = softwares[0].environment or Environment(prefix="")
        self.links = softwares[0].links or Links()
        self.in_image = softwares[0].image is not None
        self._softwares = softwares
        self.machine, self.terminal = machine, terminal
        self.needs = needs_of([machine])[0]
        self.binaries = [binary for each in softwares for binary in each.binaries]
        self._files = [file for each in softwares for file in each.files]
        self.packages = {
            name_of(package.name): package
            for software in softwares
            for package in software.packages
            if _SANE.fullmatch(package.name) and _SANE.fullmatch(package.version or "0")
        }
        own = next((binary.platform for binary in self.binaries if binary.platform), None)
        self.platform = machine.platform or own or LINUX_X86_64
        shell = terminal.shell
        # An environment on this disk is mended here, whichever GPU was asked about.
        if self.in_image or not (self.environment.python or machine.origin == "probe"):
            shell = "powershell" if system_of(self.platform) == "windows" else "posix"
        self.place = Workplace(
            environment=self.environment,
            shell=shell,
            conda=terminal.conda,
            cuda=_cuda_of(machine) if terminal.elsewhere or self.in_image else None,
        )

    @cached_property
    def _requirements(self) -> dict[str, dict[str, SpecifierSet]]:
        """By name: who requires it, and which versions. An extra counts if someone asks for it."""
        target = PythonTarget.of(self.platform, self.environment.python_version)
        lines = {name: package.requires for name, package in self.packages.items()}
        found: dict[str, dict[str, SpecifierSet]] = {}
        for asker, wanted in active_requirements(lines, target):
            if wanted.versions is not None:
                askers = found.setdefault(name_of(wanted.name), {})
                askers[asker] = wanted.versions & askers.get(asker, "")
        return found

    def build(self, name: str) -> Build | None:
        """Returns a package as its record sees it."""
        return self._neighbours.find(name)

    @cached_property
    def _neighbours(self) -> Neighbours:
        neighbours = Neighbours(windows=system_of(self.platform) == "windows")
        for unit in (unit for software in self._softwares for unit in units_of(software)):
            neighbours.add(build_of(unit.package, unit.files, unit.binaries))
        return neighbours

    def absolute(self, path: str) -> str:
        """Returns where a path of the scan lies."""
        base = self.links.base or next(iter(self.environment.site_packages), "/")
        return path if path[1:3] == ":/" else posixpath.join(base, path)

    def askers(self, name: str) -> dict[str, SpecifierSet]:
        return {
            who: wants for who, wants in self._requirements.get(name, {}).items() if who != name
        }

    def unmet_by(self, asker: str) -> dict[str, str]:
        """Returns the versions that a package requires of each one that is installed otherwise."""
        return {
            name: str(askers[asker])
            for name, askers in self._requirements.items()
            if asker in askers and name in self.packages
            if not allows(askers[asker], self.packages[name].version)
        }

    def brought_by(self, asker: str) -> set[str]:
        """Returns a package, and all that it requires, directly or not."""
        found = [asker]
        for user in found:
            found += [n for n, who in self._requirements.items() if user in who and n not in found]
        return set(found)

    def pinned_by(self, name: str) -> list[str]:
        """Returns the packages that accept only the installed version of this one."""
        version = self.packages[name].version if name in self.packages else None
        return [
            asker
            for asker, wants in self.askers(name).items()
            if allows(wants, version) and any(clause.operator == "==" for clause in wants)
        ]

    def chosen_for(self, name: str) -> str:
        """Returns the last of a chain of pins from this package, which is what the user chose."""
        chain = [name]
        while above := [u for u in self.pinned_by(chain[-1]) if u not in (*chain, *FAMILY[1:])]:
            chain.append(above[0])
        return chain[-1]

    def wanted(self, name: str) -> SpecifierSet:
        return SpecifierSet(",".join(str(each) for each in self.askers(name).values()))

    @cached_property
    def extensions(self) -> set[str]:
        """The packages that were compiled against torch."""
        return {
            name_of(binary.package)
            for binary in self.binaries
            if any(map(_TORCH_LIBRARIES.fullmatch, binary.needed))
        } - {"torch", "libtorch", ""}

    def cuda_majors(self, name: str) -> set[int]:
        """Those that a package was built for: several if it carries alternatives."""
        stated = self.packages[name].cuda if name in self.packages else None
        own = [binary for binary in self.binaries if name_of(binary.package) == name]
        linked = [found[1] for b in own for needed in b.needed if (found := _RUNTIME.match(needed))]
        built = [file.toolkit for file in self._files if name_of(file.package) == name]
        texts = [stated] if stated else linked or built
        return {int(text[:2]) for text in texts if text and text[:2].isdecimal()}

    def has_gpu_code(self, name: str) -> bool:
        return any(name_of(file.package) == name for file in self._files)

    def label(self, name: str) -> str:
        package = self.packages.get(name)
        return f"{package.name} {package.version}" if package and package.version else name

    def installer(self, name: str | None) -> str | None:
        """pip, uv or conda, for changing this package or what it needs; None if apt owns it."""
        package = self.packages.get(name_of(name)) or Package(name="")
        if package.format == "deb":
            return None
        if package.installer in ("pip", "uv", "conda"):
            return package.installer
        return "uv" if self.environment.kind == "uv" else "pip"


def can_agree(*ranges: SpecifierSet) -> bool:
    """Tells whether some version lies in all the ranges, trying those at and around each bound."""
    bounds = [release_of(clause.version) for versions in ranges for clause in versions]
    near = [(*bound, 0, 1) for bound in bounds] + [(*b[:-1], b[-1] - 1, 99) for b in bounds if b]
    exact = [clause.version.removesuffix(".*") for versions in ranges for clause in versions]
    trials = [*exact, "0.1", "9999", *(dotted(v) for v in near if min(v) >= 0)]
    return any(all(allows(versions, trial) for versions in ranges) for trial in trials)


def allows(versions: SpecifierSet, version: str | None) -> bool:
    try:
        return version is not None and versions.contains(version, prereleases=True)
    except ValueError:
        return False
