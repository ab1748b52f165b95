"""Packages that belong together, on one GPU: their findings, and the verdicts that these leave."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from gpuwhy.facts.capability import Capability
from gpuwhy.facts.libraries import toolkit_family
from gpuwhy.judge.code.causes import LoadFailure
from gpuwhy.judge.code.driver import Loader, make_loader
from gpuwhy.judge.code.packages import PackageVerdict
from gpuwhy.judge.environment import damage, records
from gpuwhy.judge.environment.blame import Blame
from gpuwhy.judge.environment.causes import in_dependency
from gpuwhy.judge.environment.clashes import ousted_in
from gpuwhy.judge.environment.code import Code, users_of
from gpuwhy.judge.environment.compilers import compiler_blames
from gpuwhy.judge.environment.libraries import library_blames
from gpuwhy.judge.environment.merging import merged
from gpuwhy.judge.environment.programs import as_a_program_meets_it, driver_floor_blames
from gpuwhy.judge.environment.requirements import (
    absent_module_blames,
    dropped_name_blames,
    requirement_blames,
)
from gpuwhy.judge.environment.scope import Part, Scope
from gpuwhy.judge.environment.settings import setting_blames
from gpuwhy.judge.environment.stakes import Stakes
from gpuwhy.judge.environment.subjects import Graph, Hit
from gpuwhy.judge.environment.trials import disproved_by, trial_blames, trial_of
from gpuwhy.model.check import PackageResult
from gpuwhy.model.finding import BY_IGNORE, VERDICTS, Finding, is_waived, with_waivers, worst
from gpuwhy.model.kinds import Severity, Verdict
from gpuwhy.model.machine import Machine
from gpuwhy.model.trial import TrialResult
from gpuwhy.model.wording import listed

# With no GPU, libraries are still judged, and that takes each package's core file.
_ANY_GPU = Capability((9, 0))


class ScopeVerdict:
    """`findings` and `packages` hold the outcome, and `verdict` that of the worst subject."""

    def __init__(
        self,
        scope: Scope,
        machine: Machine,
        loader: Loader | None,
        ignore: Collection[str] = (),
        trials: Iterable[TrialResult] = (),
    ) -> None:
        self.scope, self._machine, self._loader, self._ignore = scope, machine, loader, ignore
        self._code = Code(scope, machine, loader or make_loader(_ANY_GPU))
        gpu = self._code.loader.capability
        self._stakes = {
            part: Stakes(scope, part, verdict, gpu)
            for part, verdict in self._code.own.items()
            if not part.is_library
        }
        self._graph = Graph(scope, self._stakes)
        by_name = {result.package: result for result in trials}
        self._outcomes = {part: by_name[part.name] for part in scope.parts if part.name in by_name}
        self._with_own_code = {
            part
            for part, code in self._code.own.items()
            if code.verdict in ("runs", "jit", "partial") or part.record.compiles_kernels
        }
        self._limits: dict[Part, list[Verdict]] = {part: [] for part in scope.parts}
        self._deciding = set(self._graph.subjects)
        findings = list(map(self._weigh, self._blames()))
        self.findings = merged(findings) if len(scope.parts) > 1 else findings
        able = self._graph.reaching(list(filter(self._computes_on_gpus, self._stakes)))
        self.packages = [self._result(part, able) for part in scope.parts]
        self.verdict = worst(package.verdict for package in self.packages if package.subject)

    def verdicts_of(self, part: Part) -> Iterator[PackageVerdict]:
        """Yields the verdicts that together hold all of a package's files."""
        if part in self._code.own:
            yield self._code.own[part]
        yield from self._code.libraries[part]
        if part.tools:
            yield self._code.judge(part, part.tools)._replace(deciding=[])

    def with_driver(self, loader: Loader) -> Verdict:
        """Returns the verdict of the code and compilers alone, for trying out drivers."""
        same = loader == self._code.loader
        blames = self._on_gpu(self._code if same else Code(self.scope, self._machine, loader))
        hits = (
            self._graph.spread(blame, self._with_own_code)
            for blame in blames
            if not blame.tentative
        )
        limits = (hit.verdict for some in hits for p, hit in some.items() if p in self._deciding)
        return worst([*limits, "no-gpu-code" if self.verdict == "no-gpu-code" else "runs"])

    def _blames(self) -> Iterator[Blame]:
        others = list(map(as_a_program_meets_it, self._of_readable_files()))
        broken = {blame.finding.file for blame in others if blame.finding.code == "broken-library"}
        yield from (b for b in damage.unreadable_blames(self.scope) if b.finding.file not in broken)
        yield from others
        yield from trial_blames(self._outcomes)

    def _of_readable_files(self) -> Iterator[Blame]:
        scope, machine = self.scope, self._machine
        parts = self._stakes if scope.installed else scope.parts
        yield from damage.platform_blames(scope, parts, machine.platform)
        for part in self._stakes:
            yield from damage.gone_blames(part, scope)
            yield from damage.system_blames(part, scope, self._code.own[part], machine)
        ousting = {clash.winner for clash in scope.links.clashes if ousted_in(clash, scope)}
        for part in scope.parts:
            if not part.is_cpu_only:
                yield from records.refusal_blames(part, part.record.refusals(part.build))
            elif machine.gpus and part.name not in ousting:  # the clash says so already
                yield records.cpu_only_blame(part, scope, self._graph)
        if self._loader:
            yield from self._on_gpu(self._code)
        if scope.installed:
            yield from library_blames(scope, self._graph, self._stakes)
            yield from setting_blames(scope, self._stakes, machine)
        for part in self._stakes if scope.installed and not scope.alone else ():
            if not part.is_cpu_only:
                yield from requirement_blames(part, scope)
        for part in scope.parts:
            yield from dropped_name_blames(part, scope)
            yield from absent_module_blames(part)

    def _on_gpu(self, code: Code) -> Iterator[Blame]:
        yield from code.blames(self._graph, self._stakes)
        for part, stakes in self._stakes.items():
            if not part.is_cpu_only and code.own[part].verdict != "fails":
                yield from records.floor_blames(part, stakes, code.loader, self._machine)
                yield from driver_floor_blames(part, code.loader, self._machine)
                yield from compiler_blames(part, code.loader, self._machine)

    def _weigh(self, blame: Blame) -> Finding:
        """Returns the finding with the verdict that it leaves the subjects, and notes its hits."""
        if not blame.verdicts:
            return with_waivers([blame.finding], self._ignore)[0]
        hits = self._graph.spread(blame, self._with_own_code)
        finding = self._as_met(blame, hits)
        if blame.tentative:
            severity: Severity = "warning" if finding.verdict else "note"
            finding = finding._replace(severity=severity, verdict=None)
            return with_waivers([finding], self._ignore)[0]
        if witness := disproved_by(blame, hits, self._outcomes, self._graph):
            return finding._replace(waived=f"by the trial of {witness.name}")
        codes = {blame.finding.code, finding.code}
        waived = {p for p in hits if any(is_waived(c, p.name, self._ignore) for c in codes)}
        if waived:
            hits = self._graph.spread(blame, self._with_own_code, waived)
            rest = self._as_met(blame, hits)
            finding = rest if rest.verdict else finding._replace(waived=BY_IGNORE)
        for part, hit in hits.items():
            self._limits[part].append(hit.verdict)
        if blame.counts_anyway and not any(part in self._deciding for part in hits):
            self._deciding.update(hits.keys() & blame.verdicts.keys())
        return finding

    def _as_met(self, blame: Blame, hits: Mapping[Part, Hit]) -> Finding:
        finding, subjects = blame.finding, self._graph.subjects
        counted = {
            part: hit
            for part, hit in hits.items()
            if part in subjects or (blame.counts_anyway and part in blame.verdicts)
        }
        if not counted:
            return finding._replace(severity="note", verdict=None)
        hit = min(counted.values(), key=lambda hit: VERDICTS.index(hit.verdict))
        if hit.through and hit.through.is_library and isinstance(finding._cause, LoadFailure):
            users = [part.name for part in hits if hits[part].through is hit.through]
            finding = in_dependency(finding, hit.through.title, hit.through.name, users)
        names = [p.name for p in dict.fromkeys([*blame.verdicts, *counted]) if p in hits]
        details = dict(finding.details)
        others = [name for name in names if name != finding.package]
        if others and "used by" not in details:
            details["also hits"] = listed(others)
        if hit.verdict == "partial" and hit.feature:
            details["loses"] = hit.feature
        severity = finding.severity if hit.verdict in ("jit", "unknown") else "warning"
        return finding._replace(
            severity="error" if hit.verdict == "fails" else severity,
            verdict=hit.verdict,
            details=details,
            _feature=hit.feature,
            _hits=tuple(names),
            _fails=tuple(part.name for part in hits if hits[part].verdict == "fails"),
        )

    def _computes_on_gpus(self, part: Part) -> bool:
        if part.is_cpu_only:
            return False
        # A wheel of pure Python compiles with its dependencies, which only an environment shows.
        compiles = part.record.compiles_kernels and (part.paths or self.scope.installed)
        if compiles or self._code.own[part].verdict != "no-gpu-code":
            return True
        if part.uses_driver or any(toolkit_family(name) == "nvrtc" for name in part.build.links):
            return True
        return part in self._library_users or any(
            used.is_library and bool(used.own) and not used.is_nvidias
            for used in self._graph.needed_by(part)
        )

    @cached_property
    def _library_users(self) -> set[Part]:
        return {
            user
            for owner in self.scope.parts
            for library in owner.libraries
            for user in users_of(library, owner, self._graph, self._stakes)
        }

    def _result(self, part: Part, able: Collection[Part]) -> PackageResult:
        verdicts: Iterable[Verdict] = ["runs"] if part in able else []
        if part.is_library:
            verdicts = (code.verdict for code in self.verdicts_of(part) if code.deciding)
        verdict = worst(verdicts)
        if self._loader is None and verdict != "no-gpu-code":
            verdict = "unknown"
        subject = part in self._deciding
        verdict = worst([verdict, *self._limits[part]])
        tried = verdict != "no-gpu-code" and (subject or part in self._graph.in_use)
        return PackageResult(
            name=part.name,
            version=part.package.version,
            verdict=verdict,
            source=part.software.name,
            library_only=part.is_library and not subject,
            subject=subject,
            _trial=trial_of(part, subject=subject) if tried else None,
        )
