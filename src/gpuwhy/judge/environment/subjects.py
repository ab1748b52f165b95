"""What the user asked about, and how a fault of one package reaches those that use it."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from gpuwhy.facts.libraries import is_component
from gpuwhy.frameworks import NO_RECORD
from gpuwhy.frameworks.builds import dependency_use
from gpuwhy.judge.environment.blame import Blame
from gpuwhy.judge.environment.scope import Part, Scope
from gpuwhy.judge.environment.stakes import Stakes
from gpuwhy.model.finding import VERDICTS
from gpuwhy.model.kinds import Verdict
from gpuwhy.model.requirements import read_requirements, required_names


class Edge(NamedTuple):
    """How a package uses another."""

    # main: every use needs it. side: some feature does. optional: it does without it.
    kind: Literal["main", "side", "optional"]
    feature: str | None = None
    imported: bool = False  # importing the user imports it
    required: bool = True  # it is installed for the user's sake, and so is no subject


class Hit(NamedTuple):
    verdict: Verdict
    stops_import: bool = False
    feature: str | None = None
    through: Part | None = None  # the side dependency by whose failure it is only partial


class Graph:
    """The packages of a scope, by what they use. `stakes` has those that are no mere library."""

    def __init__(self, scope: Scope, stakes: Mapping[Part, Stakes]) -> None:
        self._scope, self._stakes = scope, stakes
        self.uses: dict[Part, dict[Part, Edge]] = {part: {} for part in scope.parts}
        if not scope.alone:
            self._add_requirements()
            for part in scope.parts:
                self._add_links(part)
                self._add_record(part)
        self.uses_gpus = self._with_users({part for part in scope.parts if part.for_gpus})
        for part in scope.parts:
            self._add_main_path(part)

    def _add_requirements(self) -> None:
        """An extra counts if a package asks for it, and a named package's once it is there."""
        scope = self._scope
        waiting = [(part, "") for part in scope.parts]
        seen = set(waiting)
        for part, extra in waiting:
            for wanted in read_requirements(part.package.requires):
                used = scope.find(wanted.name)
                if used is None or used is part:
                    continue
                plugin = is_component(wanted.name) or wanted.name.startswith(f"{part.build.name}-")
                if wanted.applies(scope.target, [extra]):
                    self.uses[part][used] = Edge("side")
                    more = {(used, option) for option in wanted.extras} - seen
                    waiting += sorted(more, key=lambda pair: pair[1])
                    seen |= more
                elif (plugin or part.package.asked_for) and wanted.may_apply(scope.target):
                    kind: Literal["side", "optional"] = "optional" if used.is_nvidias else "side"
                    # A plugin that requires its host is what the user installed.
                    leads = part.build.name in required_names(used.package.requires, scope.target)
                    self.uses[part].setdefault(used, Edge(kind, required=plugin and not leads))
            imported = part.package.imports.packages if part.package.imports else ()
            for used in filter(None, map(scope.find, imported)):
                edge = self.uses[part].get(used, Edge("side", required=False))
                self.uses[part][used] = edge._replace(imported=True)

    def _add_links(self, part: Part) -> None:
        scope, stakes = self._scope, self._stakes.get(part)
        main = scope.reached(stakes.main, within=part) if stakes else part.paths
        # A copy that the loader does not find by itself may be another package's private one.
        by_chance = {scope.owner.get(need.provider or "") for need in scope.links.off_path}
        by_chance.discard(scope.torch)
        for path in stakes.used if stakes else part.paths:
            found = scope.reaches.get(path, ()) if path in part.paths else [path] * (path in main)
            for used in filter(None, map(scope.owner.get, found)):
                stranger = used not in self.uses[part] and used.package.has_python
                if used is part or used.is_nvidias or (stranger and used in by_chance):
                    continue
                edge = self.uses[part].get(used, Edge("side", required=used.is_library))
                if path in main:
                    edge = edge._replace(kind="main", imported=True)
                self.uses[part][used] = edge

    def _add_record(self, part: Part) -> None:
        uses = list(part.record.dependencies(part.build))
        for used in self._scope.parts if uses else ():
            use, edge = dependency_use(used.build.name, uses), self.uses[part].get(used)
            if use is None or used is part:
                continue
            if use.role == "core":
                self.uses[part][used] = Edge("main", imported=bool(edge and edge.imported))
            elif use.role == "feature":
                self.uses[part][used] = Edge("side", use.feature, bool(edge and edge.imported))
            elif edge:
                self.uses[part][used] = Edge("optional", required=edge.required)

    def _add_main_path(self, part: Part) -> None:
        """A required foundation is on it. So is all that a mere wrapper has to compute with."""
        edges = self.uses[part]
        side = [used for used, e in edges.items() if e.kind == "side" and not e.feature]
        side = [used for used in side if used in self.uses_gpus and not used.is_nvidias]
        main = [
            used
            for used in side
            if used.record.kind == "foundation" and (edges[used].required or edges[used].imported)
        ]
        has_main = any(e.kind == "main" and used in self.uses_gpus for used, e in edges.items())
        if not (main or has_main or part.own or part.record.compiles_kernels):
            below = self._below([used for used in side if edges[used].required])
            main = [used for used in below if used.record.kind == "foundation"]
            able = [used for used in side if not used.is_cpu_only] or side
            able = [used for used in able if not any(used in self.uses[o] for o in able)] or able
            only = able[0] if len(able) == 1 else None
            if only and (only.record is NO_RECORD or only.record.kind != "addition"):
                main = [only] if only.for_gpus or not main else main
        for used in main:
            edges[used] = edges.get(used, Edge("main"))._replace(kind="main")

    def _below(self, parts: list[Part]) -> list[Part]:
        """Returns these, and all that those among them which have no GPU code require."""
        found = list(parts)
        for part in found:
            if not part.for_gpus:
                required = (used for used, e in self.uses[part].items() if e.required)
                found += [used for used in required if used not in found]
        return found

    def _with_users(self, parts: set[Part]) -> set[Part]:
        users: dict[Part, list[Part]] = {}
        for user, edges in self.uses.items():
            for used in (used for used, edge in edges.items() if edge.kind != "optional"):
                users.setdefault(used, []).append(user)
        queue = list(parts)
        for part in queue:
            new = [user for user in users.get(part, ()) if user not in parts]
            parts.update(new)
            queue += new
        return parts

    def reaching(self, parts: Collection[Part]) -> set[Part]:
        """Returns these packages, and all that use one of them."""
        return self._with_users(set(parts))

    def needed_by(self, part: Part) -> list[Part]:
        """Returns all that a package uses, directly or not."""
        found = [part]
        seen = {part}
        for user in found:
            new = [used for used in self.uses[user] if used not in seen]
            seen.update(new)
            found += new
        return found[1:]

    @cached_property
    def _users(self) -> dict[Part, list[tuple[Part, Edge]]]:
        users: dict[Part, list[tuple[Part, Edge]]] = {}
        for user, edges in self.uses.items():
            for used, edge in edges.items():
                users.setdefault(used, []).append((user, edge))
        return users

    @cached_property
    def subjects(self) -> set[Part]:
        """Returns the named packages; or else those that nothing requires."""
        parts = self._scope.parts
        if named := {part for part in parts if part.package.asked_for}:
            return named
        candidates = [part for part in parts if not part.is_library]
        required = {used for edges in self.uses.values() for used, e in edges.items() if e.required}
        subjects = {part for part in candidates if part not in required}
        covered = set(subjects).union(*map(self.needed_by, subjects))
        # Of packages that require each other, the one that needs the most stands for all.
        for part in sorted(set(candidates) - covered, key=self._breadth, reverse=True):
            if part not in covered:
                subjects.add(part)
                covered.update(self.needed_by(part))
        return subjects

    @cached_property
    def in_use(self) -> set[Part]:
        """Returns the subjects, and all that they use without being asked to."""
        found = list(self.subjects)
        seen = set(found)
        for user in found:
            edges = self.uses[user].items()
            new = [used for used, edge in edges if edge.kind != "optional" and used not in seen]
            seen.update(new)
            found += new
        return seen

    def _breadth(self, part: Part) -> tuple[int, int, str]:
        return len(self.needed_by(part)), len(self.uses[part]), part.name

    def spread(
        self, blame: Blame, with_own_code: Collection[Part], waived: Collection[Part] = ()
    ) -> dict[Part, Hit]:
        """Returns what a cause does to every package. `with_own_code` have GPU code that loads."""
        hits = {
            part: Hit(verdict, part in blame.stops_import, blame.feature)
            for part, verdict in blame.verdicts.items()
            if part not in waived
        }
        queue = list(hits)
        for used in queue:
            for user, hit in self._passed_on(used, hits[used]):
                spared = hit.through is used and blame.for_newer_gpus and user in with_own_code
                if user not in waived and not spared and _is_worse(hit, hits.get(user)):
                    hits[user] = hit
                    queue.append(user)
        return hits

    def _passed_on(self, used: Part, hit: Hit) -> Iterator[tuple[Part, Hit]]:
        for user, edge in self._users.get(used, ()):
            if edge.kind == "optional":
                continue
            if hit.stops_import and edge.imported:
                yield user, hit
            elif edge.kind == "main":
                yield user, hit._replace(stops_import=False)
            elif hit.verdict == "fails":
                feature = edge.feature or f"what {user.name} does with {used.name}"
                yield user, Hit("partial", feature=feature, through=used)


def _is_worse(new: Hit, old: Hit | None) -> bool:
    def rank(hit: Hit) -> tuple[int, bool]:
        return VERDICTS.index(hit.verdict), not hit.stops_import

    return old is None or rank(new) < rank(old)
