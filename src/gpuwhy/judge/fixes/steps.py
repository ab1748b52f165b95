"""The steps of a repair as data, and as commands for one installer and shell."""

from __future__ import annotations

import posixpath

from gpuwhy.judge.fixes.shell import command_line, quote, set_variable, with_variable
from gpuwhy.model.environment import Environment
from gpuwhy.model.finding import Fix, Remedy
from gpuwhy.record import Record


class Workplace(Record):
    """Where commands will be pasted, and the environment that they change."""

    environment: Environment
    shell: str = "posix"
    conda: str = "conda"  # or the stand-in that is installed
    cuda: str | None = None  # of the driver that the environment is for, if that is not here


class Step(Record):
    def command(self, place: Workplace) -> str | None:
        """Returns one line for the shell, or None where no command can do this step."""
        raise NotImplementedError


class Install(Step):
    installer: str  # pip or uv
    requirements: tuple[str, ...]
    index_url: str | None = None  # in place of the user's
    extra_index_url: str | None = None
    again: bool = False  # although it is installed
    dependencies: bool = True
    from_source: str | None = None  # the package that must be built here
    folder: str | None = None  # where it goes, in place of the environment

    def command(self, place: Workplace) -> str:
        uv = self.installer == "uv"
        words = ["--reinstall" if uv else "--force-reinstall"] * self.again
        words += ["--no-deps"] * (not self.dependencies)
        if self.from_source:
            words += ["--no-cache" if uv else "--no-cache-dir", "--no-binary", self.from_source]
        words += ["--target", self.folder] if self.folder else []
        words += self.requirements
        words += ["--index-url", self.index_url] if self.index_url else []
        words += ["--extra-index-url", self.extra_index_url] if self.extra_index_url else []
        if self.folder:  # the environment is then left alone, so it need not be overruled
            place = place._replace(environment=place.environment._replace(externally_managed=False))
        return _pip(place, self.installer, "install", *words)


class Uninstall(Step):
    installer: str
    packages: tuple[str, ...]

    def command(self, place: Workplace) -> str:
        return _pip(place, self.installer, "uninstall", *self.packages)


class CondaInstall(Step):
    specs: tuple[str, ...]
    again: bool = False

    def command(self, place: Workplace) -> str | None:
        prefix = place.environment.prefix
        # pixi keeps its environments equal to its manifest.
        if not prefix or ".pixi" in prefix:
            return None
        start = [place.conda, "install", "-y", "-p", prefix, "-c", "conda-forge"]
        line = command_line([*start, *["--force-reinstall"] * self.again, *self.specs], place.shell)
        # conda solves for the driver that it finds, and with none refuses the builds for CUDA.
        if place.cuda:
            return with_variable("CONDA_OVERRIDE_CUDA", place.cuda, line, place.shell)
        return line


class CondaCreate(Step):
    """Installs programs from conda-forge into a new folder, and changes no environment."""

    folder: str
    specs: tuple[str, ...]

    def command(self, place: Workplace) -> str:
        start = [place.conda, "create", "-y", "-p", self.folder]
        channel = ["--override-channels", "-c", "conda-forge"]
        return command_line([*start, *channel, *self.specs], place.shell)


class SetVariable(Step):
    name: str
    value: str | None  # None unsets it

    def command(self, place: Workplace) -> str:
        return set_variable(self.name, self.value, place.shell)


class ShortenPath(Step):
    """Sets a search path to its present entries, but for some."""

    variable: str
    entries: tuple[str, ...]
    dropped: tuple[str, ...]

    def command(self, place: Workplace) -> str:
        kept = (e for e in self.entries if e and posixpath.normpath(e) not in self.dropped)
        return set_variable(self.variable, ":".join(kept) or None, place.shell)


class AddToLibraryPath(Step):
    folders: tuple[str, ...]

    def command(self, place: Workplace) -> str:
        if place.shell == "posix":
            first = quote(":".join(self.folders))
            return f'export LD_LIBRARY_PATH={first}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"'
        first = ";".join(self.folders) + ";"
        if place.shell == "cmd":
            return set_variable("PATH", f"{first}%PATH%", place.shell)
        return set_variable("PATH", first, place.shell) + " + $env:PATH"


class MakeLink(Step):
    """Gives a library another name, in its own folder."""

    path: str
    name: str

    def command(self, place: Workplace) -> str | None:
        folder, file = posixpath.split(self.path)
        link = ["ln", "-sf", "--", file, f"{folder}/{self.name}"]
        return command_line(link) if place.shell == "posix" else None


class Repair(Remedy):
    """An exact way out for one environment. With no steps, its summary says why none can do it."""

    summary: str
    steps: tuple[Step, ...] = ()

    def text(self) -> str:
        return self.summary

    def fix_for(self, place: Workplace) -> Fix:
        lines = [step.command(place) for step in self.steps]
        return self.as_fix("\n".join(map(str, lines)) if lines and all(lines) else None)


def _pip(place: Workplace, installer: str, action: str, *words: str) -> str:
    """Returns `pip install` or `pip uninstall`, aimed at the environment's interpreter."""
    python = place.environment.python
    if installer == "uv":
        start = ["uv", "pip", action, *(["--python", python] if python else [])]
    else:
        start = [*([python, "-m"] if python else []), "pip", action]
        start += ["-y"] * (action == "uninstall")
    # The packages to be changed can only have got there in the same way.
    start += ["--break-system-packages"] * place.environment.externally_managed
    return command_line([*start, *words], place.shell)
