"""Is this RTX card rate-limited, and is the third-party gpu_unlock module set up rightly?

These functions only read. They load no module and change no file.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping

from gpuwhy import __version__
from gpuwhy.commands.entry import entry_point
from gpuwhy.commands.rate.result import Accumulation, RateResult
from gpuwhy.commands.unlock import targets as selection
from gpuwhy.commands.unlock.plan.rules import judge_plan, obstacle
from gpuwhy.commands.unlock.plan.steps import steps_to
from gpuwhy.commands.unlock.result import UnlockPlan, UnlockReport, UnlockStatus, UnlockStep
from gpuwhy.commands.unlock.rules import judge_status
from gpuwhy.commands.unlock.state import read_state
from gpuwhy.machine.live.probe import probe_live
from gpuwhy.model.decode import decode
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import Finding, Fix, worst_gate_verdict
from gpuwhy.model.machine import Machine
from gpuwhy.model.progress import Progress, no_progress

# A machine ID, which names boot entries, or a UUID. A digest is longer.
_IDENTIFIER = re.compile(r"(?<![0-9a-f])[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-f])")


def unlock_status() -> UnlockStatus:
    """For each card, whether it is eligible and limited; and how the module is set up."""
    return _status({})


@entry_point
def unlock_plan(*, undo: bool = False, targets: str | None = None) -> UnlockPlan:
    """The steps that enable an installed module on this machine, or with `undo` disable it.

    targets: "all", or PCI addresses with commas between. By default those that are already set,
    or else every eligible card that is not kept for a virtual machine.
    """
    if undo and targets is not None:
        raise UsageError("--undo disables the module for all cards, so it takes no --targets")
    machine = probe_live(wake=True)
    status, boot, needs_root = read_state(machine)
    wanted = None if undo else _wanted(targets, status)
    plan = UnlockPlan(undo=undo, targets=wanted)
    if not undo and (finding := obstacle(status, wanted)):
        plan = plan._replace(findings=(finding,))
    elif boot:
        plan = plan._replace(steps=tuple(steps_to(wanted, status, boot)))
    elif machine.system.container:
        plan = plan._replace(steps=(UnlockStep(text="Run this command on the container's host"),))
    cards = [card for card in status.cards if selection.selects(wanted, card)]
    return judge_plan(plan, status, cards, _no_gpu(machine), needs_root=needs_root)


@entry_point
def unlock_report(
    *,
    measure: bool = True,
    gemm: bool = False,
    compare: str | os.PathLike[str] | RateResult | None = None,
    progress: Progress = no_progress,
) -> UnlockReport:
    """The status with a measurement, for others to read. `gemm` and `compare` are as for `rate`."""
    from gpuwhy.commands.rate.api import rate

    if not measure and (gemm or compare):
        raise UsageError("--gemm and --compare need a measurement")
    rates = rate(gemm=gemm, compare=compare, progress=progress) if measure else None
    measured = {
        gpu.pci_address: gpu.accumulation
        for gpu in (rates.gpus if rates else ())
        if gpu.pci_address and gpu.accumulation
    }
    status = _status(measured)
    verdict = worst_gate_verdict(part.verdict for part in (status, rates) if part)
    report = UnlockReport(verdict=verdict, gpuwhy=__version__, status=status, rate=rates)
    text = _IDENTIFIER.sub("ID", json.dumps(report.to_dict()))
    return decode(UnlockReport, json.loads(text))


def _status(measured: Mapping[str, Accumulation]) -> UnlockStatus:
    machine = probe_live(wake=True)
    state = read_state(machine)
    return judge_status(state.status, _no_gpu(machine), measured, needs_root=state.needs_root)


def _wanted(asked: str | None, status: UnlockStatus) -> str | None:
    cards = status.cards
    if asked is None:
        kept = status.boot.targets or status.module.targets
        return selection.repaired(kept, cards) or selection.usual(cards)
    # An address may be spelled as lspci or nvidia-smi print it.
    entries = [entry.strip().lower() for entry in asked.split(",")]
    value = ",".join(selection.full_address(entry) or entry for entry in entries)
    for entry, why in selection.bad_entries(value or ",", cards).items():
        raise UsageError(f"--targets: {entry!r} selects nothing: {why}")
    return value if any(card.eligible for card in cards) else None


def _no_gpu(machine: Machine) -> list[Finding]:
    if machine.gpus:
        return []
    return [
        Finding(
            code="unlock-no-gpu",
            severity="warning",
            verdict="incomplete",
            message=f"no GPU is usable: {machine.reason}",
            fixes=(Fix(text="find the cause", command="gpuwhy probe --health"),),
        )
    ]
