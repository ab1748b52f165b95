"""Which of a package's files must load, and what is lost without each of the others."""

import re
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from gpuwhy.facts.capability import Capability
from gpuwhy.facts.libraries import is_torch_library
from gpuwhy.frameworks import NO_RECORD
from gpuwhy.frameworks.base import Role
from gpuwhy.judge.code.packages import PackageVerdict
from gpuwhy.judge.environment.scope import Part, Scope
from gpuwhy.model.environment import Unmet
from gpuwhy.model.kinds import Verdict
from gpuwhy.model.wording import base_name


class Loss(NamedTuple):
    verdict: Verdict
    stops_import: bool = False
    feature: str | None = None
    on_record: bool = False  # only its record says that it needs the files


def roles_on(part: Part, gpu: Capability) -> dict[str, Role]:
    """Returns what a package's record says of its files on this GPU, by path."""
    return {path: use.role for path, use in part.file_uses(gpu).items()}


class Stakes:
    """A package's files by how much depends on them. `code` is the verdict of its GPU code."""

    def __init__(self, scope: Scope, part: Part, code: PackageVerdict, gpu: Capability) -> None:
        self._scope, self._part, self._code = scope, part, code
        self._uses, self._roles = part.file_uses(gpu), roles_on(part, gpu)
        losers = {file.file.path for group in code.alternatives for file in group[1:]}
        bundled = {path for library in part.libraries for path in library.paths}
        idle = {path for path, role in self._roles.items() if role == "unused"}
        idle |= {file.path for file in part.own if file.named is False} - self._deciding
        self.files = part.paths - losers - bundled - idle - {file.path for file in part.tools}
        self._opened = {o.path: wanted for wanted, o in part.openings if o.path}

    @cached_property
    def _deciding(self) -> set[str]:
        return {file.file.path for file in self._code.deciding}

    @cached_property
    def _imported(self) -> set[str]:
        names = self._part.package.imports.files if self._part.package.imports else ()
        return {path for path in self.files if base_name(path) in names}

    @cached_property
    def _vital(self) -> set[str]:
        stated = {path for path, role in self._roles.items() if role == "core"}
        core = {file.file.path for file in self._code.core}
        return stated | core | self._imported

    @cached_property
    def _entries(self) -> set[str]:
        """Returns the files by which its users enter it: its extensions, or else its programs."""
        part = self._part
        programs = [binary.path for binary in part.unit.binaries if binary.role == "program"]
        entries = self.files.intersection(part.extensions or programs)
        return {path for path in entries if self._roles.get(path) != "optional"}

    @cached_property
    def _ways_in(self) -> set[str]:
        """Returns the entries of which at least one must load: those that lead to what is vital."""
        entries = {path for path in self._entries if self._roles.get(path) != "feature"}
        leading = {path for path in entries if self._vital & self._scope.reached([path])}
        return entries if not leading and (self._part.extensions or not self._vital) else leading

    @cached_property
    def main(self) -> set[str]:
        """Returns the files that every use of it loads, those that it opens by name included."""
        opened = {path for path, o in self._opened.items() if not (o.feature or o.optional)}
        only_way = self._ways_in if len(self._ways_in) == 1 or not self._vital else set()
        return self._vital | only_way | opened

    @cached_property
    def used(self) -> set[str]:
        """Returns all that it may load in ordinary use, up to the other packages' own files."""
        wanted = {path for path in self.files if self._roles.get(path) != "optional"}
        return self._scope.reached([*wanted, *self._opened], within=self._part)

    def _has_nothing_for_torch(self, unloadable: set[str]) -> bool:
        """Tells whether some library comes in builds for several torches, of which none loads."""
        builds: dict[str, set[str]] = {}
        for binary in self._part.unit.binaries:
            if any(map(is_torch_library, binary.needed)):
                builds.setdefault(re.sub(r"\d+", "", binary.path), set()).add(binary.path)
        stranded = any(len(paths) > 1 and paths <= unloadable for paths in builds.values())
        return stranded and self._part.record is NO_RECORD

    def feature_of(self, path: str) -> str | None:
        use = self._uses.get(path) or self._opened.get(path)
        return use.feature if use else None

    def loss(self, stopped: Collection[str], by_anything: set[str], need: Unmet) -> Loss | None:
        """Returns what follows if these files cannot load for a need, or fail at first use.

        `by_anything` are all the files that cannot load, for this cause or another.
        """
        opened = {p: o for p, o in self._opened.items() if p in stopped and not o.optional}
        shut = self._ways_in <= by_anything and not self._ways_in.isdisjoint(stopped)
        if not need.late and (shut or not self._vital.isdisjoint(stopped)):
            known = self._part.package.imports is not None
            stops = not self._imported.isdisjoint(stopped) or not known
            return Loss("partial" if self._part.capped else "fails", stops_import=stops)
        asks_late = need.late and need.kind == "library" and self._roles.get(need.by) == "core"
        if asks_late or any(wanted.feature is None for wanted in opened.values()):
            return Loss("fails", on_record=True)
        features = {path for path, role in self._roles.items() if role == "feature"}
        matter = (self._entries | self._vital | features).intersection(stopped) | opened.keys()
        if not matter and not (need.kind == "symbol" and self._has_nothing_for_torch(by_anything)):
            return None
        return Loss(
            "partial", feature=next(filter(None, map(self.feature_of, sorted(matter))), None)
        )
