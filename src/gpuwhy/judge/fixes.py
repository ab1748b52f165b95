"""Puts commands in front of the findings' fixes, for the installer that made the environment."""

from __future__ import annotations

import re
from collections.abc import Sequence

from gpuwhy.facts.torch_builds import FAMILY
from gpuwhy.judge import fixes_libraries as libraries
from gpuwhy.judge.fixes_setup import Setup, allows, name_of
from gpuwhy.judge.fixes_torch import torch_fixes
from gpuwhy.judge.shell import Terminal, set_variable
from gpuwhy.model.check import GpuResult
from gpuwhy.model.finding import Finding, Fix
from gpuwhy.model.machine import Machine
from gpuwhy.model.software import Software

_WRONG_BUILD = ("no-kernel-image", "driver-too-old", "ptx-too-new", "compression-too-new")
_RULES = {
    "missing-library": libraries.for_missing_library,
    "two-owners": libraries.for_two_owners,
    "dependency-lacks-gpu": libraries.for_dropped_gpu,
    "shadowed-library": libraries.for_shadowing,
    "undefined-symbol": libraries.for_shadowing,
    "compiler-too-old": libraries.for_ptxas,
    "compiler-too-new": libraries.for_ptxas,
}
# A finding's own general advice, which an exact fix replaces and might contradict.
_GENERAL = re.compile(
    r"(?:use|install) an? (?:\w+ )?build|(?:re|un)?install (?!driver)|take |.*`gpuwhy pick"
)


def with_commands(
    results: Sequence[GpuResult],
    machine: Machine,
    softwares: Sequence[Software],
    terminal: Terminal,
) -> list[GpuResult]:
    """The results of one machine, with each finding's fixes least invasive first."""
    loose = [each for each in softwares if each.environment is None]
    names = [package.name for each in loose for package in each.packages]
    # Two versions of one package are not meant for one environment.
    together = [loose] if loose and len(set(names)) == len(names) else [[each] for each in loose]
    groups = [[each] for each in softwares if each.environment] + together
    setups = [(group, Setup(group, machine, terminal)) for group in groups]
    by_source = {software.name: setup for group, setup in setups for software in group}
    changed = []
    for result in results:
        # Of several environments with one package, a finding's file tells which it is about.
        homes: dict[str | None, list[Setup]] = {}
        for package in result.packages:
            homes.setdefault(package.name, []).append(by_source[package.source])
        findings = tuple(
            _with_commands(each, homes.get(each.package, [])) for each in result.findings
        )
        changed.append(result._replace(findings=findings))
    return changed


def _with_commands(finding: Finding, homes: list[Setup]) -> Finding:
    homes = list(dict.fromkeys(homes))
    if len(homes) > 1:
        homes = [each for each in homes if any(b.path == finding.file for b in each.binaries)]
    if len(homes) != 1 or finding.severity == "note" or finding.waived:
        return finding
    setup = homes[0]
    exact = _exact(setup, finding)
    if setup.in_image:
        exact = [fix._replace(text=f"in the image, {fix.text}") for fix in exact]
    own = [fix for fix in finding.fixes if not (exact and _GENERAL.match(fix.text))]
    return finding._replace(fixes=tuple(dict.fromkeys([*exact, *(_unset(f, setup) for f in own)])))


def _exact(setup: Setup, finding: Finding) -> list[Fix]:
    name = name_of(finding.package)
    if finding.code in _RULES:
        return _RULES[finding.code](setup, finding) if setup.environment.prefix else []
    if "torch" not in setup.packages:
        return []
    if finding.code == "cpu-only-build" and name == "torch":
        return torch_fixes(setup, name)
    if finding.code in ("cuda-mismatch", "wrong-torch"):
        wants = setup.askers("torch").get(name)
        unmet = wants is not None and not allows(wants, setup.packages["torch"].version)
        known = name in FAMILY or unmet or finding.code == "cuda-mismatch"
        return torch_fixes(setup, name) if known else []
    if finding.code in _WRONG_BUILD and finding.verdict == "fails" and name in FAMILY:
        return torch_fixes(setup, name)
    return []


def _unset(fix: Fix, setup: Setup) -> Fix:
    found = re.fullmatch(r"unset ([A-Z_]+)", fix.text)
    if found and not fix.command:
        return Fix(text="switch that off", command=set_variable(found[1], None, setup.shell))
    return fix
