"""Faults in the present state of each GPU. A false error drains a node, so doubt is a warning."""

from __future__ import annotations

from gpuwhy.facts.health import MOST_REMAPPED_ROWS, MOST_RETIRED_PAGES, RECOVERIES, SUPERCHIPS
from gpuwhy.judge.host.recovery import Recover, hardware_finding
from gpuwhy.model.cards import gpu_label
from gpuwhy.model.machine import Gpu, GpuHealth, Machine
from gpuwhy.model.wording import counted, listed
from gpuwhy.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from gpuwhy.facts.xids import Action
    from gpuwhy.model.finding import Finding
    from gpuwhy.model.kinds import Severity

_SLOWED_BY = {"heat": "heat", "overheating": "heat", "power-brake": "its power brake"}
_WARM = 65  # °C. Cool laptops report a slowdown by heat all day.
_DESKTOP_BRANDS = ("GeForce", "RTX", "Quadro", "TITAN")
_WITHHELD = ("no-node", "denied", "blocked")


class Reading(Record):
    """One GPU, with what was read of its health."""

    gpu: Gpu
    health: GpuHealth

    def finding(
        self,
        what: str,
        action: Action,
        advice: str | None = None,
        *,
        code: str,
        severity: Severity = "error",
    ) -> Finding:
        address = self.health.pci_address
        subject = gpu_label(self.gpu) + (f" at {address}" if address else "")
        remedy = Recover(action=action, pci_address=address, advice=advice)
        return hardware_finding(
            code=code, message=f"{subject} {what}", remedy=remedy, severity=severity
        )


def readings_of(machine: Machine) -> list[Reading]:
    gpus = {gpu.pci_address: gpu for gpu in machine.gpus if gpu.pci_address}
    return [
        Reading(gpu=gpus.get(health.pci_address or "", Gpu()), health=health)
        for health in (machine.hardware.gpus if machine.hardware else ())
    ]


def state_findings(machine: Machine) -> list[Finding]:
    readings = readings_of(machine)
    rules = (_trouble, _recovery, _memory, _slowdown, _pcie)
    found = [finding for reading in readings for rule in rules for finding in rule(reading)]
    return [*found, *_nvlinks(readings), *_fabric(machine), *_missing(machine)]


def _trouble(reading: Reading) -> Iterator[Finding]:
    trouble = reading.health.trouble
    if trouble == "lost":
        yield reading.finding("no longer answers the driver", "reboot", code="gpu-lost")
    elif trouble == "needs-reset":
        yield reading.finding("answers only that it needs a reset", "reset", code="recovery-needed")
    elif trouble == "errors":
        yield reading.finding("shows ERR! in place of its state", "reboot", code="gpu-lost")
    elif trouble == "sensor":
        what, advice = (
            "shows ERR! for a sensor",
            "check its fan; a reboot may bring the sensor back",
        )
        yield reading.finding(what, "inspect", advice, code="sensor-error", severity="warning")


def _recovery(reading: Reading) -> Iterator[Finding]:
    wanted = reading.health.recovery_action
    if wanted not in (None, "none"):
        action = dict(RECOVERIES.values()).get(wanted or "")
        yield reading.finding(
            f"has a fault for which the driver asks for the recovery {wanted!r}",
            action or "inspect",
            "stop all jobs that use it, and check again" if action == "restart-job" else None,
            code="recovery-needed",
            severity="error" if action else "warning",
        )


def _memory(reading: Reading) -> Iterator[Finding]:
    health = reading.health
    worn = {
        "could not remap a bad row of memory": health.remap_failed,
        "has memory that cannot be repaired": health.unrepairable,
        "has had more SRAM errors than NVIDIA allows": health.sram_worn,
        f"has remapped {health.remapped_rows} rows": (health.remapped_rows or 0)
        >= MOST_REMAPPED_ROWS,
        f"has retired {health.retired_pages} pages": (health.retired_pages or 0)
        >= MOST_RETIRED_PAGES,
    }
    if signs := [sign for sign, shown in worn.items() if shown]:
        yield reading.finding(listed(signs), "replace", code="memory-worn-out")
    if health.uncorrected_errors:
        errors = counted(health.uncorrected_errors, "uncorrected ECC error")
        yield reading.finding(f"has had {errors} since its last reset", "reset", code="ecc-error")
    pending = {
        "remap a bad row": health.remap_pending,
        "retire a bad page": health.retirement_pending,
        "replace a bad channel or unit": health.repair_pending,
    }
    if repairs := [repair for repair, waits in pending.items() if waits]:
        what = f"waits for a reset to {listed(repairs)}"
        yield reading.finding(what, "reset", code="repair-pending")


def _slowdown(reading: Reading) -> Iterator[Finding]:
    reasons, degrees = set(reading.health.clock_reasons or ()), reading.health.temperature
    if "idle" in reasons:
        reasons -= {"heat", "hardware"}  # the second also shows while the clocks change
    if degrees is not None and degrees < _WARM:
        reasons.discard("heat")
    causes = [cause for reason, cause in _SLOWED_BY.items() if reason in reasons]
    if causes or "hardware" in reasons:
        yield reading.finding(
            f"is slowed down by {listed(causes) or 'its hardware'}"
            + (f", at {degrees} C" if degrees is not None else ""),
            "inspect",
            "if it lasts, check its cooling and its power supply",
            code="gpu-slowed",
            severity="warning",
        )


def is_for_servers(reading: Reading) -> bool:
    name = reading.gpu.name or ""
    return reading.health.ecc is not None and not any(brand in name for brand in _DESKTOP_BRANDS)


def _pcie(reading: Reading) -> Iterator[Finding]:
    health, gpu = reading.health, reading.gpu
    width, slot = health.pcie_width, health.slot_width
    built_in = gpu.unified_memory or any(chip in (gpu.name or "") for chip in SUPERCHIPS)
    if built_in or not (width and health.pcie_max_width):
        return
    full = min(health.pcie_max_width, slot or health.pcie_max_width)
    if is_for_servers(reading):
        # Clouds put small GPUs on eight lanes, and hide the slot.
        narrow = width < full if slot else 2 * width < full
    else:
        # Desktops share a slot's lanes between two, and an idle card may narrow its own link.
        busy = health.clock_reasons is not None and "idle" not in health.clock_reasons
        narrow = bool(slot) and busy and 2 * width < full
    if narrow:
        yield reading.finding(
            f"has a PCIe link of x{width}, where x{full} is possible",
            "inspect",
            "reseat the card and its riser, unless the slot is wired so",
            code="narrow-pcie",
            severity="warning",
        )


def _nvlinks(readings: list[Reading]) -> Iterator[Finding]:
    """Nothing says how many links should be up, so a GPU is held to the best of its model."""
    most: dict[str | None, int] = {}
    for reading in readings:
        most[reading.gpu.name] = max(most.get(reading.gpu.name, 0), reading.health.nvlinks_up or 0)
    for reading in readings:
        gpu, up = reading.gpu, reading.health.nvlinks_up
        # Cards are joined by bridges, which some may lack. MIG switches the links off.
        on_board = gpu.fabric in ("ready", "failed") or "SXM" in (gpu.name or "")
        if up is not None and up < most[gpu.name] and not gpu.mig and (up or on_board):
            yield reading.finding(
                f"has {counted(up, 'NVLink')} up, where its neighbours have {most[gpu.name]}",
                "reset" if on_board else "inspect",
                None if on_board else "check its NVLink bridges",
                code="nvlink-down",
                severity="error" if on_board else "warning",
            )


def _fabric(machine: Machine) -> Iterator[Finding]:
    for gpu in machine.gpus:
        if gpu.fabric == "failed":
            yield Reading(gpu=gpu, health=GpuHealth(pci_address=gpu.pci_address)).finding(
                "failed to register with the NVLink fabric",
                "reset",
                "stop all jobs, reset the GPU and restart Fabric Manager; or reboot",
                code="fabric-failed",
            )


def gpu_count(machine: Machine) -> int:
    """Returns how many GPUs the host has. One that is kept for another job counts too."""
    listed_at = {gpu.pci_address for gpu in machine.gpus}
    others = (card for card in machine.bus if card.pci_address not in listed_at)
    return len(machine.gpus) + sum(card.state in _WITHHELD for card in others)


def _missing(machine: Machine) -> Iterator[Finding]:
    expected = machine.hardware.expected_gpus if machine.hardware else None
    if expected and (count := gpu_count(machine)) < expected:
        yield hardware_finding(
            code="gpu-missing",
            message=f"the host has {count} of the {counted(expected, 'GPU')} that it should have",
            remedy=Recover(action="reboot"),
        )
