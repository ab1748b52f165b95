"""What a framework's record holds.

A record says how a framework behaves, never what verdict a release gets. Only `read` sees the
installed files. What it returns is saved with a scan, and every other method is pure.

A `feature` is what the user loses, in the user's words, such as "convolutions". None means that
the framework cannot use the GPU at all without that thing. Patterns for paths are searched for in
paths with forward slashes, whose start is not fixed.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from gpuwhy.facts.errors.sign import Reason, Sign
from gpuwhy.facts.libraries import normal_name
from gpuwhy.facts.versions import Version, release_of
from gpuwhy.model.kinds import CompilerTool
from gpuwhy.model.requirements import Requirement, read_requirements
from gpuwhy.model.software import Package
from gpuwhy.model.trial import Trial
from gpuwhy.record import EMPTY

# core: every use needs it. feature: one feature does. optional: the framework does without it, or
# uses it only on request. unused: this installation never loads it.
Role = Literal["core", "feature", "optional", "unused"]


class Files(Protocol):
    """The files of an installed package. What cannot be read is empty, and never an error."""

    env: Mapping[str, str]  # the user's variables
    prefix: str  # of the environment

    def text(self, path: str) -> str:
        """Returns a text file, by its path below the package's site-packages or an absolute one."""

    def names(self, folder: str) -> list[str]:
        """Returns what such a folder holds."""

    def strings(self, binary: str, pattern: bytes) -> list[str]:
        """Returns the distinct matches of `pattern` in the constants of one of its binaries.

        `binary` is a pattern for the path. Start `pattern` with plain letters, which is quick.
        """


class Build(NamedTuple):
    """One package, installed or as a wheel, as its record sees it."""

    package: Package
    paths: Sequence[str] = ()  # of its binaries and its files of GPU code
    gpu_paths: Sequence[str] = ()  # those that hold GPU code
    links: frozenset[str] = frozenset()  # the libraries that its binaries link
    windows: bool = False
    # Finds another package of the environment, by its own name or by its record's.
    beside: Callable[[str], "Build | None"] = lambda name: None
    # The version of each library of `opens` that was found, by its name, where that can be told.
    library_versions: Mapping[str, str] = EMPTY

    @property
    def name(self) -> str:
        return normal_name(self.package.name)

    @property
    def release(self) -> Version:
        return release_of(self.package.version)

    @property
    def facts(self) -> Mapping[str, str]:
        """Returns what `read` found: nothing for a wheel, or for a scan of an earlier release."""
        return self.package.facts

    @property
    def is_conda(self) -> bool:
        return self.package.format == "conda"

    def has(self, pattern: str) -> bool:
        return any(re.search(pattern, path) for path in self.paths)

    def requirement(self, pattern: str) -> Requirement | None:
        """Returns its first requirement whose whole name matches, that of any extra included."""
        wanted = read_requirements(self.package.requires)
        return next((each for each in wanted if re.fullmatch(pattern, each.name)), None)


class Change(NamedTuple):
    """A change of packages, in the words of pip and of conda."""

    summary: str  # an imperative phrase; with nothing to install, all the advice there is
    install: Sequence[str] = ()
    uninstall: Sequence[str] = ()
    index_url: str | None = None  # the makers' own, in addition to the user's
    from_source: bool = False
    variables: Mapping[str, str | None] = EMPTY  # to set first; None unsets one
    conda: Sequence[str] = ()  # for a package that conda installed

    def compiling(self) -> "Change":
        """Returns the same change, for one that needs a compiler."""
        return self._replace(summary=f"{self.summary}; {CHECK_THE_BUILD}")


# Ends all advice to compile something.
CHECK_THE_BUILD = "`gpuwhy check --build` says whether CUDA code compiles here"


class Opened(NamedTuple):
    """A library that the framework opens by name, so that no file links it."""

    names: Sequence[str]  # tried in order; any one will do
    by: str | None = None  # a pattern for its binary whose RPATH serves; None for Python's ctypes
    feature: str | None = None
    # Folders that it tries before the loader's own search, and after it. Each is absolute, or
    # below site-packages.
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    supplied_by: Change | None = None  # where it is none of NVIDIA's libraries
    stands_for: str | None = None  # the SONAME that it was built for, where it asks for a plain .so
    optional: bool = False  # it does without it; GPU code that it lacks still costs the feature


class FileUse(NamedTuple):
    """What the package's own files that match a pattern are for. The first match counts."""

    pattern: str
    role: Role
    feature: str | None = None
    # The compute capabilities on which this holds. On others, a later use with the same pattern
    # counts, or else the files are optional.
    gpus: Callable[[tuple[int, int]], bool] = lambda capability: True


class DependencyUse(NamedTuple):
    """What the installed packages whose whole name matches are for. The first match counts.

    A `core` package counts as required even where the metadata does not say so.
    """

    pattern: str
    role: Role
    feature: str | None = None


class Prebuilt(NamedTuple):
    """Wheels of a torch extension that its makers publish outside any index."""

    version: str
    torch: str  # the releases that they were built for, as ">=2.4,<2.9"
    pythons: range  # minor versions
    oldest_gpu: tuple[int, int]
    address: Callable[[Version, int], str]  # for a release of PyPI's torch, and a Python


class Refusal(NamedTuple):
    """Something installed that the framework checks, and will not work with."""

    about: str  # the package or library that it refuses
    reason: str  # follows the package's name and version: "needs jaxlib 0.10.2, and finds 0.9.0"
    shows: str | None = None  # its own error text
    feature: str | None = None
    stops_import: bool = False
    changes: Sequence[Change] = ()  # best first; one that breaks another's pin is passed over
    code: Literal[
        "version-mismatch", "cuda-mismatch", "compiler-too-old", "bad-setting", "gpu-lacks-feature"
    ] = "version-mismatch"


class Switch(NamedTuple):
    """A variable with which the framework keeps off the GPU."""

    variable: str
    values: str  # a pattern for the whole of each value that does so
    shows: str | None = None


class Floor(NamedTuple):
    """What the framework itself demands of a machine, whatever GPU code its files hold."""

    capability: tuple[int, int] | None = None  # the oldest
    cuda: Version | None = None  # that the driver must support


class Tool(NamedTuple):
    """A compiler, or a header, with which the framework builds kernels while it runs."""

    kind: CompilerTool
    # Where it looks, in order: an absolute path, one below site-packages, or a command's name.
    places: Sequence[str] = ()
    library: str | None = None  # or a pattern for the name of a library that it links or opens
    feature: str | None = None
    optional: bool = False  # its absence or age is only a note
    variable: str | None = None  # that chooses another
    release: str | None = None  # of the bundled one, for an image in which it cannot be read
    from_major: int = 0  # it serves compute capabilities from this major version,
    below_major: int | None = None  # up to this one
    ptx_for_newer_gpus: bool = False  # a GPU that it does not know gets older PTX, which works
    driver_compiles: bool = False  # it hands PTX to the driver, which must be at least as new
    error: str | None = None  # what it prints when there is none
    accepts: Sequence[str] = ()  # the only releases that it takes, as "12" or "12.4"; none is any


class Framework:
    """The record of a framework, or of one of its packages that has versions of its own.

    The defaults describe a package that has no record.
    """

    name = ""  # by which `Build.beside` finds it
    packages = ""  # a pattern for the whole, normalised names of its wheels and conda packages
    # A record fails a package only up to the newest release whose source was read, on the systems
    # that it covers, and if a healthy and a broken real install in tests/slow/stacks prove it.
    read_up_to: Version = ()
    systems: Sequence[Literal["linux", "windows"]] = ("linux",)
    proven = False

    # foundation: whoever requires it computes with it. framework: users compute with it directly.
    # addition: it adds to one of those, or is mostly used on the CPU.
    kind: Literal["foundation", "framework", "addition"] = "addition"
    extends: str | None = None  # the name of the record whose operators it adds to
    compiles_kernels = False  # it builds them while it runs, so they are in no file
    chooses_by_gpu = False  # it never calls a module that was built only for other GPUs
    # Whether it finds a library that it links in another wheel, where the loader does not. None
    # leaves that to the evidence in its Python code.
    finds_wheels: bool | None = None
    brings = ""  # a pattern for the CUDA libraries, such as "cudart", that installing it installs
    switches: Sequence[Switch] = ()
    signs: Sequence[Sign] = ()  # its own errors, for `explain`
    reasons: Sequence[Reason] = ()  # its own causes of errors that it shares with others
    prebuilt: Prebuilt | None = None  # where PyPI has only its source
    # They keep it offline, sparing of GPU memory, and writing only below {scratch}.
    trial_variables: Mapping[str, str] = EMPTY

    def read(self, package: Package, files: Files) -> dict[str, str]:
        """Returns the facts that the other methods need, from the installed files.

        The keys "build" (its own full version) and "cuda" (X.Y) also go into the package itself.
        """
        return {}

    def preloads(self, build: Build) -> Sequence[str]:
        """Returns the libraries, such as "libcublas", that its import takes from NVIDIA's wheels.

        They are loaded by path and in this order, so LD_LIBRARY_PATH cannot shadow them.
        """
        return ()

    def preload_call(self, build: Build) -> str | None:
        """Returns the documented call after which it finds the libraries in NVIDIA's wheels."""
        return None

    def opens(self, build: Build) -> Iterable[Opened]:
        return ()

    def files(self, build: Build) -> Iterable[FileUse]:
        """Returns what its files are for. The general rules decide of those that none matches."""
        return ()

    def dependencies(self, build: Build) -> Iterable[DependencyUse]:
        """Returns what other packages are for. The general rules decide of the rest."""
        return ()

    def refusals(self, build: Build) -> Iterable[Refusal]:
        return ()

    def gpu_refusal(self, build: Build, capability: tuple[int, int]) -> Refusal | None:
        """Returns why it stops on such a GPU even where its GPU code loads."""
        return None

    def floor(self, build: Build) -> Floor:
        return Floor()

    def tools(self, build: Build) -> Iterable[Tool]:
        return ()

    def is_cpu_only(self, build: Build) -> bool:
        """Tells whether this build cannot use an NVIDIA GPU, although another build can."""
        return False

    def without_gpu(self, build: Build) -> str | None:
        """Returns what a build for CPUs prints when it is asked for a GPU."""
        return None

    def build_for(self, build: Build, cuda_major: int) -> Change | None:
        """Returns the way from this build to one for that CUDA; None if there is no such build."""
        return None

    def libraries_extra(self, build: Build) -> str | None:
        """Returns the requirement, with its extras, that installs the libraries it needs."""
        return None

    def spelled_for(self, name: str, cuda_major: int) -> str | None:
        """Returns the package and extras that a user who asks for a bare name needs for a CUDA."""
        return None

    def makers_index(self, version: str, cuda_major: int) -> str | None:
        """Returns the index on which its makers keep a build of that release which PyPI lacks."""
        return None

    def trial(self, build: Build) -> Trial | None:
        """Returns the lines that prove that it computes on the GPU."""
        return None

    def decides(self, build: Build) -> bool:
        """Tells whether this record alone may fail the build."""
        known = build.release[: len(self.read_up_to)] <= self.read_up_to
        return self.proven and known and ("windows" if build.windows else "linux") in self.systems
