"""The part of `check` that answers for many machines at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from gpuwhy.commands.check.fleet.applications import Judge, applications_in, verdict_of
from gpuwhy.machine.given.described import on_sound_host
from gpuwhy.model.check import GpuResult
from gpuwhy.model.fleet import UNHEARD, ApplicationVerdicts, Fleet
from gpuwhy.model.kinds import Verdict
from gpuwhy.model.machine import Gpu, Machine
from gpuwhy.software.local import Found


def kinds_of(machines: Sequence[Machine]) -> list[list[Machine]]:
    if len(machines) < 2:
        return [[machine] for machine in machines]  # one machine does not pay for the import
    from gpuwhy.judge.fleet import group_alike

    return group_alike(machines)


def fleet_of(
    kinds: Sequence[Sequence[Machine]],
    answers: Sequence[Sequence[GpuResult]],
    found: list[Found],
    judge: Judge,
    *,
    strict: bool,
) -> Fleet | None:
    """`answers` ends with the results for each kind's first machine. None if this is no fleet."""
    if not _is_fleet([machine for kind in kinds for machine in kind]):
        return None
    from gpuwhy.judge.fleet import KindVerdict, summarise

    described = len(answers) - len(kinds)
    place = sum(map(len, answers[:described]))
    judged = []
    for kind, results in zip(kinds, answers[described:], strict=True):
        places = tuple(range(place, place + len(results)))
        place += len(results)
        judged.append(
            KindVerdict(machines=tuple(kind), verdict=verdict_of(results), results=places)
        )

    @cache
    def verdict_on(machine: Machine) -> Verdict:
        return verdict_of(judge(machine, found))

    def trial(machine: Machine, driver: str | None) -> Verdict:
        sound = on_sound_host(machine._replace(env={}, host=None, labels={}), driver)
        # Kinds that differ only in their driver or their GPUs' names share these verdicts.
        capabilities = dict.fromkeys(gpu.compute_capability for gpu in sound.gpus)
        gpus = tuple(Gpu(compute_capability=each) for each in capabilities)
        return verdict_on(sound._replace(gpus=gpus, notes=()))

    findings = (finding for results in answers for result in results for finding in result.findings)
    fleet = summarise(judged, trial, strict=strict, waived={f.code for f in findings if f.waived})
    applications = applications_in(found)
    if len(applications) < 2:
        return fleet
    rows = (
        ApplicationVerdicts(
            name=name, verdicts=tuple(verdict_of(judge(kind[0], parts)) for kind in kinds)
        )
        for name, parts in applications.items()
    )
    return fleet._replace(applications=tuple(rows))


def _is_fleet(machines: list[Machine]) -> bool:
    """Two reports in one paste are no fleet, and one node of a cluster is."""
    if any(m.origin == "labels" or m.labels or m.status in UNHEARD for m in machines):
        return True
    return len(machines) > 1 and any(m.host or m.origin == "probe" for m in machines)
