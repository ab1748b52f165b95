"""An environment on this machine's disk."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from gpuwhy.model.environment import Environment
from gpuwhy.model.errors import InputError, UsageError, cause_of
from gpuwhy.model.progress import Progress
from gpuwhy.model.requirements import Requirement
from gpuwhy.software.cache import Cache
from gpuwhy.software.contents import Contents, merged
from gpuwhy.software.environment import find
from gpuwhy.software.environment.snapshot import WatchedTree, WatchedVariables, remembered
from gpuwhy.software.local import Found
from gpuwhy.tree.base import HostTree, parent

if TYPE_CHECKING:
    from gpuwhy.software.environment.installation import Installation
    from gpuwhy.software.environment.packages import Installed


class LocalEnvironments:
    def __init__(
        self, python: str | None, env: Mapping[str, str], cache: Cache, progress: Progress
    ) -> None:
        self._tree, self._cwd = WatchedTree(), HostTree.path_of(os.curdir)
        self._python, self._env = python, WatchedVariables({**env, "PWD": self._cwd})
        self._cache, self._progress = cache, progress

    @cached_property
    def environment(self) -> Environment:
        """Returns the user's environment: the one that was named, or else the likeliest."""
        if self._python:
            return self._named(self._python)._replace(found_by="--python")
        return find.find_environment(self._tree, self._env, self._cwd)

    @cached_property
    def _users(self) -> Installation:
        return self._installation(self.environment)

    def _named(self, python: str) -> Environment:
        path = self._tree.path_of(os.path.expanduser(python))
        if self._tree.folder(path):
            if found := find.in_folder(self._tree, path, self._env):
                return found
            raise InputError(python, "it is no Python environment, and holds no installed package")
        commands = find.on_path(self._tree, python, self._env, self._cwd)
        in_venv = os.path.islink(path) and self._tree.file(f"{parent(path)}/../pyvenv.cfg")
        program = path if in_venv or self._tree.file(path) else next(commands, None)
        if program is None:
            raise InputError(python, "no such interpreter or folder")
        return find.of_interpreter(self._tree, program, self._env, self._cwd)

    def _installation(self, environment: Environment) -> Installation:
        from gpuwhy.software.environment.installation import Installation

        for site in environment.site_packages:
            try:
                if site.startswith(self._tree.resolve(environment.prefix) or ""):
                    os.scandir(site).close()
            except OSError as error:
                raise InputError(site, cause_of(error)) from None
        return Installation(
            self._tree,
            environment,
            self.scan_files,
            env=self._env,
            cwd=self._cwd,
            cache=self._cache,
        )

    def scan_files(self, paths: list[str]) -> Contents:
        """Returns what some files of this machine hold."""
        from gpuwhy.software.scanner import Scanner, failure
        from gpuwhy.tree.member import Member

        members, failures = [], []
        for path in paths:
            try:
                members.append(Member(path, "file", os.path.getsize(path), local=path))
            except OSError as error:
                failures.append(failure(path, error))
        scanner = Scanner(cache=self._cache, progress=self._progress, archives=False)
        found = merged([scanner.files(members, "the environment"), *failures])
        self._tree.had_errors |= found.transient
        return found

    def require(self, name: str, *, nor_on_path: bool = False) -> None:
        """Raises InputError unless that package is installed."""
        absent = "no such file or program" if nor_on_path else "no such file"
        advice = f"download a package, give a version: {name}==VERSION"
        try:
            environment, installation = self.environment, self._users
        except UsageError:
            raise InputError(name, f"{absent}, and no Python environment; to {advice}") from None
        assert installation.owners is not None
        if installation.owners.find(Requirement(name).name) is None:
            import difflib

            near = difflib.get_close_matches(name.lower(), installation.owners.packages, n=1)
            near += [each for each in installation.owners.packages if each.startswith(f"{name}-")]
            raise InputError(
                name,
                f"{absent}, and not installed in {environment.prefix}; "
                + (f"did you mean {near[0]}? To" if near else "to")
                + f" {advice}",
            )

    def _package(self, name: str) -> Installed | None:
        try:
            return self._users.owners.find(name) if self._users.owners else None
        except UsageError:  # there is no Python environment
            return None

    def has_package(self, name: str) -> bool:
        return self._package(name) is not None

    def has_gpu_code(self, name: str) -> bool:
        """Tells whether that package is installed, and holds GPU code of its own."""
        if (installed := self._package(name)) is None:
            return False
        paths = filter(None, (self._tree.file(file.path) for file in installed.files))
        return bool(self.scan_files(list(paths)).files)

    def users(self, asked: Sequence[str] = ()) -> Found:
        """The user's environment, or some of its packages."""
        environment = self.environment
        prefix = self._tree.resolve(environment.prefix) or environment.prefix
        own = (each for each in environment.site_packages if each.startswith(prefix))
        base = next(own, prefix)
        name = f"{', '.join(asked)} in {environment.prefix}" if asked else environment.prefix
        software = remembered(
            f"{name} from {self._cwd} {environment!r}",
            lambda: self._users.software(name, base=base, asked=asked),
            self._tree,
            self._env,
            self._cache,
        )
        return Found(software, base)

    def in_folder(self, folder: str) -> Found | None:
        """A folder that is a target is read whole, and alone: also what no record lists."""
        from gpuwhy.formats.sniff import is_text_by_name
        from gpuwhy.software.environment.packages import is_leftover
        from gpuwhy.tree.walk import walk_files

        path = self._tree.path_of(folder)
        if not find.is_environment(self._tree, path):
            return None
        environment = find.in_folder(self._tree, path, {})
        if environment is None:
            return None
        base = self._tree.resolve(path) or path
        members = walk_files(
            base, wanted=lambda name: not is_text_by_name(name), failed=lambda *_: None
        )
        # conda's own prefix also holds its cache of packages, and other environments.
        apart = ("pkgs/", "envs/") if environment.kind == "conda" else ()
        paths = (each.path for each in members if not each.path.startswith(apart))
        also = [f"{base}/{path}" for path in paths if not any(map(is_leftover, path.split("/")))]
        return Found(self._installation(environment).software(folder, base=base, also=also), base)
