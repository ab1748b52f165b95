"""Files that are gone or cannot be read, and packages that do not suit the system."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from gpuwhy.facts import libraries as known
from gpuwhy.facts.versions import release_of
from gpuwhy.frameworks.builds import use_of
from gpuwhy.judge.code.fit import platform_finding
from gpuwhy.judge.code.packages import PackageVerdict
from gpuwhy.judge.environment.blame import Blame, blame_on
from gpuwhy.judge.environment.causes import LibcTooOld, MissingExtension
from gpuwhy.judge.environment.scope import Part, Scope
from gpuwhy.judge.environment.unmet import OLDER_SYSTEM, needs_libraries
from gpuwhy.judge.remedies import Advice, Reinstall
from gpuwhy.model.errors import DENIED
from gpuwhy.model.finding import Finding, finding_for, is_waived
from gpuwhy.model.machine import Machine
from gpuwhy.model.requirements import required_names
from gpuwhy.model.software import Problem, Software
from gpuwhy.model.wording import base_name, listed


def counted_errors(scope: Scope, part: Part) -> list[Problem]:
    """Among much that is installed, damage counts only where a GPU is concerned."""
    errors = [error for error in part.unit.errors if not error.as_published]
    if not scope.installed or scope.alone or known.is_component(part.name):
        return errors
    whole = part.for_gpus and part.package.format
    concerns_gpus = r"cuda|gpu|\.(?:cubin|fatbin)$"
    return [
        error
        for error in errors
        if whole
        or re.search(concerns_gpus, f"{part.name} {error.path}")
        # What may not be opened could hold any code.
        or (error.cause == DENIED and part.software.environment and not part.software.image)
    ]


def errors_that_count(softwares: Iterable[Software], ignore: Collection[str] = ()) -> list[Problem]:
    scopes = (Scope([software]) for software in softwares if software.errors)
    return [
        error
        for scope in scopes
        for part in scope.parts
        if not is_waived("unreadable", part.name, ignore)
        for error in counted_errors(scope, part)
    ]


def unreadable_blames(scope: Scope) -> Iterator[Blame]:
    passed: list[Problem] = []
    for part in scope.parts:
        counted = counted_errors(scope, part)
        passed += (error for error in part.unit.errors if error not in counted)
        remedy = Reinstall(package=part.name) if part.package.installer else None
        for error in counted:
            finding = Finding(
                code="unreadable",
                severity="error",
                verdict="unknown",
                file=error.path,
                message=f"{error.path or part.name}: {error.cause}",
                fixes=((remedy or Advice(advice="download, copy or install it again")).as_fix(),),
            )
            yield blame_on(part, finding)._replace(counts_anyway=True)
    for as_published in (False, True):
        if errors := [error for error in passed if error.as_published == as_published]:
            why = "as its package published it" if as_published else "outside the GPU packages"
            names = listed((error.path for error in errors), 3)
            message = f"passed over, {why}: {names} ({errors[0].cause})"
            path = errors[0].path
            yield Blame(Finding(code="unreadable", severity="note", file=path, message=message))


def platform_blames(scope: Scope, parts: Iterable[Part], platform: str | None) -> Iterator[Blame]:
    """An environment for another CPU is one cause."""
    found = {part: finding for part in parts if (finding := platform_finding(part.unit, platform))}
    if scope.installed and found:
        first = max(found, key=lambda part: len(part.own))
        finding = found[first]._replace(package=first.name)
        yield Blame(finding, dict.fromkeys(found, "fails"), stops_import=found, counts_anyway=True)
    else:
        for part, finding in found.items():
            yield blame_on(part, finding)._replace(counts_anyway=True)


def gone_blames(part: Part, scope: Scope) -> Iterator[Blame]:
    """Reports a lost extension, as uninstalling onnxruntime takes that of onnxruntime-gpu.

    Images are often slimmed by hand, so one counts only if it is the way into its package.
    """
    gone = [n for n in scope.links.unmet if n.kind == "gone" and n.recorded_by == part.name]
    if gone and any(map(known.is_extension, part.paths | {e.path for e in part.unit.errors})):
        uses = list(part.record.files(part.build))
        gone = [need for need in gone if (use := use_of(need.by, uses)) and use.role == "core"]
    for need in gone[:1]:
        cause = MissingExtension(
            libraries=(need.library,), needed_by=(need.by,), listed_by=part.name
        )
        remedy = Reinstall(package=part.name, file_is_gone=True)
        finding = finding_for(cause, [remedy], verdict="fails", file=need.by)
        yield blame_on(part, finding)._replace(stops_import=[part])


def system_blames(
    part: Part, scope: Scope, code: PackageVerdict, machine: Machine
) -> Iterator[Blame]:
    """Yields what the core file needs of a machine on which its libraries were not looked for."""
    core = code.core[0].file.path if code.core else None
    binary = next((binary for binary in part.unit.binaries if binary.path == core), None)
    if binary is None or part.software.image:
        return
    needs = (version for versions in binary.version_needs.values() for version in versions)
    wanted = max((v[6:] for v in needs if v.startswith("GLIBC_")), key=release_of, default="")
    reported = any(need.kind == "version" for need in scope.links.unmet)
    if machine.glibc and release_of(wanted) > release_of(machine.glibc) > () and not reported:
        cause = LibcTooOld(needed_by=binary.path, wanted=f"GLIBC_{wanted}", offered=machine.glibc)
        yield blame_on(part, finding_for(cause, [OLDER_SYSTEM], verdict="fails", file=binary.path))
    if scope.installed or not part.package.format or part.is_nvidias:
        return
    there = {binary.soname for other in scope.parts for binary in other.unit.binaries}
    there = {name.lower() for name in (*there, *map(base_name, scope.owner)) if name}
    absent = [n for n in binary.needed if n.lower() not in there and known.toolkit_family(n)]
    required = required_names(part.package.requires, scope.target) if absent else ()
    installs_them = any(known.is_component(name) or name == "torch" for name in required)
    if absent and not (scope.alone and installs_them):
        yield blame_on(part, needs_libraries(absent, binary.path))
