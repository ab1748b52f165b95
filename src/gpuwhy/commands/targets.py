"""The software that a command is asked about: paths, requirements, URLs and lists of them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property

from gpuwhy.facts.platforms import cpu_of, parse_platform
from gpuwhy.model.errors import FormatError, GpuwhyError, InputError, UsageError
from gpuwhy.model.progress import Progress, no_progress
from gpuwhy.software.cache import Cache
from gpuwhy.software.local import Found, from_path, may_be_image, unreadable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from gpuwhy.commands.downloads import Downloads
    from gpuwhy.fetch.index.locate import Choices
    from gpuwhy.software.environment.local import LocalEnvironments

Target = str | os.PathLike[str]

_LIST = (
    r"(?i)(?:uv|poetry)\.lock|(?:pyproject|pylock(?:\.[^.]+)?)\.toml|environment.*\.ya?ml"
    r"|.*requirements.*\.(?:txt|in)"
)
_NAME = r"[A-Za-z0-9][\w.-]*(?:\[[\w,. -]*\])?"
_FILE_ENDING = (
    r"(?i)\.(?:whl|zip|conda|deb|tar|gz|tgz|xz|zst|bz2|so(?:\.\d+)*|dll|pyd|exe|a|o|lib|obj|cubin|fatbin|ptx"
    r"|json|txt|toml|lock|sif|sqsh)$"
)


def as_list(value: Target | Iterable[Target]) -> list[str]:
    return [
        os.fspath(each) for each in ([value] if isinstance(value, (str, os.PathLike)) else value)
    ]


class Gatherer(ExitStack):
    """Reads targets. Downloads last until it closes, so that their files can be opened again."""

    def __init__(
        self,
        *,
        platforms: Sequence[str | None] = (None,),
        index_url: str | None = None,
        python_version: str | None = None,
        extras: str | Iterable[str] = (),
        cache: bool = True,
        progress: Progress = no_progress,
        files_needed: bool = False,
        python: Target | None = None,
        env: Mapping[str, str] | None = None,
        programs: Literal["here", "elsewhere"] | None = None,
        announce: Callable[[str], object] = str,
    ) -> None:
        """What comes by name is chosen once for each of `platforms`; None is this machine's.

        `files_needed` downloads a file even when its scan is cached.
        `python` names the environment of installed packages, and `env` overrides this
        process's variables there. `programs` adds the libraries that a file on this disk links,
        and says on which machine that file is to run; as it is given only for judging, it also
        lets the catalogue stand in for downloads. `announce` is told of a large one beforehand.
        """
        super().__init__()
        self.cache, self.progress = Cache(enabled=cache), progress
        self.notes: list[str] = []
        self.not_checked: list[str] = []  # what a list names, but has no wheel
        self.alone: list[str] = []  # the requirements whose dependencies were not followed
        self._announce = announce
        self._files_needed, self.programs = files_needed, programs
        self._python, self._env = os.fspath(python) if python else None, env or {}
        self._asked: list[str] = []
        self._platforms, self._extras = platforms, as_list(extras)
        self._index_url, self._python_version = index_url, python_version

    def gather(
        self, targets: Iterable[Target], requirements: Target | Iterable[Target] = ()
    ) -> list[Found]:
        """A lone bad target raises InputError. Among several, it is Software with an error."""
        lists = as_list(requirements)
        jobs = dict.fromkeys([*lists, *as_list(targets)])
        found: list[Found] = []
        for target in jobs:
            try:
                found += self._listed(target) if target in lists else self._one(target)
            except InputError as error:
                if len(jobs) == 1:
                    raise
                found.append(unreadable(error))
        asked, self._asked = self._asked, []
        return [*found, self.environments.users(asked)] if asked else found

    @cached_property
    def environments(self) -> LocalEnvironments:
        from gpuwhy.machine.host import current
        from gpuwhy.software.environment.local import LocalEnvironments

        env = {**current().environ, **self._env}
        return LocalEnvironments(self._python, env, self.cache, self.progress)

    def _one(self, target: str) -> list[Found]:
        if target == "-":
            return list(map(self._started, _from_stdin()))
        if may_be_image(target) and (image := self._image(target)) is not None:
            return image
        if os.path.lexists(target):
            if _is_list(target):
                return self._listed(target)
            if os.path.isdir(target) and (installed := self.environments.in_folder(target)):
                return [installed]
            read = from_path(target, self.cache, self.progress)
            return [self._linked(self._started(found)) for found in read]
        if re.match(rf"(?i)[a-z][a-z+]+://|{_NAME}\s*(?:[<>]|[=!~]=|@|\()", target):
            return self._by_name(target)
        if not re.fullmatch(_NAME, target) or re.search(_FILE_ENDING, target):
            raise InputError(target, "no such file or directory")
        if self._index_url or self._python_version:
            return self._by_name(target)
        return self._on_path(target) or self._installed(target)

    def _started(self, found: Found) -> Found:
        if found.software.image is None:
            return found
        from gpuwhy.software.image.software import started_with

        return found._replace(software=started_with(found.software, self._env))

    def _linked(self, found: Found) -> Found:
        software = found.software
        lone = software.kind == "file" and found.location == software.name
        loads = any(binary.needed or binary.role == "program" for binary in software.binaries)
        if not (self.programs and lone and loads):
            return found
        from gpuwhy.machine.host import current
        from gpuwhy.software.program import with_libraries

        env, here = {**current().environ, **self._env}, self.programs == "here"
        return with_libraries(found, env, self.cache, self.progress, runs_here=here)

    def _on_path(self, name: str) -> list[Found]:
        """A bare name is a program only where no installed package of that name has GPU code."""
        if not self.programs:
            return []
        from gpuwhy.machine.host import current
        from gpuwhy.software.program import find_program, is_script

        env = {**current().environ, **self._env}
        if self._python:  # its own programs come first, as they do once it is activated
            own = os.path.join(self.environments.environment.prefix, "bin")
            env["PATH"] = own + os.pathsep + env.get("PATH", "")
        path = find_program(name, env)
        if path is None:
            return []
        if is_script(path):
            if self.environments.has_package(name):  # the script is that package's entry point
                return []
            raise InputError(name, f"{path} is a script; name the program that it starts")
        if self.environments.has_gpu_code(name):
            return []
        self.notes.append(f"checked the program {path}, found on PATH")
        return self._one(path)

    def _installed(self, name: str) -> list[Found]:
        """All such names are read at the end, as one, since they share dependencies."""
        self.environments.require(name, nor_on_path=bool(self.programs))
        self._asked.append(name)
        return []

    def _image(self, target: str) -> list[Found] | None:
        from gpuwhy.software.image.software import from_image

        found: list[Found] = []
        for platform in self._platforms:
            wanted = platform and parse_platform(platform)
            # Docker Desktop and WSL run Linux images.
            wanted = wanted and f"linux-{cpu_of(wanted)}"
            own = from_image(
                target,
                wanted,
                self.cache,
                self.progress,
                self,
                files_needed=self._files_needed,
                env=self._env,
            )
            if own is None:
                return None
            found += [each._replace(platform=self._for(platform)) for each in own]
        return found

    @cached_property
    def downloads(self) -> Downloads:
        from gpuwhy.commands.downloads import Downloads

        return Downloads(
            cache=self.cache,
            keep=self,
            announce=self._announce,
            files_needed=self._files_needed,
            to_judge=self.programs is not None,
            notes=self.notes,
            not_checked=self.not_checked,
            lines=self.alone,
        )

    def _choices(self, platform: str | None, python_version: str | None = None) -> Choices:
        from gpuwhy.fetch.index.locate import Choices

        return Choices(
            index_url=self._index_url,
            platform=platform,
            python_version=self._python_version or python_version,
            extras=self._extras,
            progress=self.progress,
        )

    def _by_name(self, spec: str) -> list[Found]:
        if "://" in spec:
            return self.downloads.one(spec, self._choices(self._platforms[0]))
        return [
            found._replace(platform=self._for(platform))
            for platform in self._platforms
            for found in self.downloads.one(spec, self._choices(platform))
        ]

    def _listed(self, path: str) -> list[Found]:
        ((path, text),) = texts_of([path]).items()
        return [
            found._replace(platform=self._for(platform), together=path)
            for platform in self._platforms
            for found in self.downloads.listed(path, text, self._choices(platform))
        ]

    def with_dependencies(
        self, targets: Iterable[Target], requirements: Target | Iterable[Target] = ()
    ) -> list[Found]:
        """Returns all that an installer would bring for them, as one environment."""
        from gpuwhy.machine.host import current

        specs, lists = split_targets(as_list(targets), as_list(requirements))
        texts, here = texts_of(lists), self.programs == "here"
        env = {**(current().environ if here else {}), **self._env}
        version = (
            None if self._python_version else users_python(self.environments, bool(self._python))
        )
        return [
            found._replace(platform=self._for(platform))
            for platform in self._platforms
            for found in self.downloads.with_dependencies(
                specs,
                texts,
                self._choices(platform, version),
                env,
                self.environments.scan_files if here else None,
            )
        ]

    def _for(self, platform: str | None) -> str | None:
        return platform if len(self._platforms) > 1 else None


def split_targets(targets: Sequence[str], lists: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the requirements and the lists among what is to be resolved together."""
    if not (targets or lists):
        raise UsageError("name a package, such as vllm or 'jax[cuda12]', or give -r FILE")
    named = [each for each in targets if _is_list(each) or each == "-"]
    return [each for each in targets if each not in named], [*lists, *named]


def texts_of(lists: Iterable[str]) -> dict[str, str | None]:
    """Returns standard input's text, which can be read only once, and None for each file."""
    from gpuwhy.fetch.documents import STDIN, read_text

    return dict((STDIN, read_text(STDIN)) if path == "-" else (path, None) for path in lists)


def users_python(environments: LocalEnvironments, named: bool = False) -> str | None:
    """Returns the version of the user's Python. gpuwhy may live in an environment of its own."""
    try:
        return environments.environment.python_version
    except GpuwhyError:
        if named:
            raise
        return None


def _is_list(path: str) -> bool:
    return bool(re.fullmatch(_LIST, os.path.basename(path))) and os.path.isfile(path)


def _from_stdin() -> list[Found]:
    from gpuwhy.facts.limits import SAVED_SCAN_BYTES
    from gpuwhy.formats.source import InMemory, read_at_most
    from gpuwhy.software.saved import read_saved

    try:
        data = read_at_most(sys.stdin.buffer, SAVED_SCAN_BYTES + 1)
        return list(map(Found, read_saved(InMemory(data))))
    except FormatError as error:
        raise InputError("standard input", str(error)) from None
