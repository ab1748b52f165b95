"""The health of the GPUs, as far as nvidia-smi shows it: in its table, with -q, or as XML.

As in gpus.py, the text has single spaces, and no pattern is tied to the start of a line.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from gpuwhy.facts.health import RECOVERIES
from gpuwhy.machine.given.pasted.gpus import BUS, blocks, sysfs_address, table_rows
from gpuwhy.model.machine import Gpu, GpuHealth

_BLOCK_END = 30_000  # what follows is a list of clocks, or other text
_GAP = r"[\s>]{0,12}"  # between two lines, which may be quoted


def _pattern(*spellings: str) -> re.Pattern[str]:
    """Each spelling ends where the value starts. A ~ stands for a few lines of anything."""
    starts = "|".join(spellings).replace("~", r"[\s\S]{0,400}?").replace(" :", " ?: ")
    return re.compile(rf"(?:{starts})([^\n<]{{1,60}})", re.I)


_NUMBERS = {
    "remapped_rows": _pattern("Remapped Rows~Uncorrectable Error :", "<remapped_row_unc>"),
    "temperature": _pattern("GPU Current Temp :", "<gpu_temp>"),
    "pcie_width": _pattern("Link Width~Current :", "<current_link_width>"),
    "pcie_max_width": _pattern("Link Width~Max :", "<max_link_width>"),
}
_FLAGS = {
    "ecc": _pattern("ECC Mode~Current :", "<current_ecc>"),
    "remap_pending": _pattern(
        rf"Remapped Rows{_GAP}Correctable~Pending :", "<remapped_row_pending>"
    ),
    "remap_failed": _pattern("Remapping Failure Occurred :", "<remapped_row_failure>"),
    "retirement_pending": _pattern(
        "Retired Pages~Pending(?: Page Blacklist)? :", "<pending_(?:blacklist|retirement)>"
    ),
    "repair_pending": _pattern(
        "(?:Channel|TPC) Repair Pending :", "<(?:channel|tpc)_repair_pending>"
    ),
    "unrepairable": _pattern("Unrepairable Memory :", "<unrepairable_memory>"),
    "sram_worn": _pattern("SRAM Threshold Exceeded :", "<sram_threshold_exceeded>"),
}
_CLOCKS = {
    "idle": _pattern(r"\bIdle :", r"<\w{1,24}_gpu_idle>"),
    "power-cap": _pattern("SW Power Cap :", r"<\w{1,24}_sw_power_cap>"),
    "hardware": _pattern("HW Slowdown :", r"<\w{1,24}_hw_slowdown>"),
    "heat": _pattern("SW Thermal Slowdown :", r"<\w{1,24}_sw_thermal_slowdown>"),
    "overheating": _pattern("HW Thermal Slowdown :", r"<\w{1,24}_hw_thermal_slowdown>"),
    "power-brake": _pattern("HW Power Brake Slowdown :", r"<\w{1,24}_hw_power_brake_slowdown>"),
}
_RETIRED = _pattern("(?:Single|Double) Bit ECC :", "<retired_count>")
_RECOVERY = _pattern("GPU Recovery Action :", "<gpu_recovery_action>")
_RESET = _pattern(
    "(?:Reset Required|Drain and Reset Recommended) :",
    "<(?:reset_required|drain_and_reset_recommended)>",
)
_VBIOS = _pattern("VBIOS Version :", "<vbios_version>")
_MIG = _pattern(rf"MIG Mode{_GAP}Current :", "<current_mig>")
_FABRIC = _pattern(rf"Fabric{_GAP}State :", f"<fabric>{_GAP}<state>")
_FABRIC_STATUS = _pattern(rf"Fabric{_GAP}State~Status :", "<fabric>~<status>")
_VOLATILE = re.compile(r"\bVolatile\b([\s\S]{0,1200}?)\bAggregate\b", re.I)
# Up to Volta the errors come by size and then by place, with a total.
_UNCORRECTED = _pattern(
    r"[SD]RAM Uncorrectable[\w -]{0,10}? :",
    r"<[sd]ram_uncorrectable\w{0,8}>",
    r"Double[ _]Bit~(?:Total :|<total>)",
)
_TRUTH = {"yes": True, "enabled": True, "active": True, "no": False, "disabled": False}

_LOST = re.compile(rf"Unable to determine the device handle for GPU ?(?:\d+: ?)?({BUS})?", re.I)
_CSV_LOST = re.compile(
    r"(?:^|, ?)\[(Unknown Error|GPU is lost|GPU requires reset)\](?=,|$)", re.I | re.M
)
_BLOCK_LOST = re.compile(r"(?: : |>)(GPU is lost|GPU requires reset|Unknown Error)\b", re.I)
_ROW_ECC = re.compile(r" (?:On|Off) \| (\d{1,9})\*? \|", re.I)
_ROW_MIG = re.compile(r"\| Enabled \|", re.I)
_NO_INSTANCE = re.compile(r"No MIG devices found", re.I)
_INSTANCE = re.compile(r"MIG Device\b|<mig_device>", re.I)


def health_in(text: str) -> list[GpuHealth]:
    """Returns what each GPU's block shows, or else its row; and the GPUs that do not answer."""
    found: dict[object, GpuHealth] = {}
    for address, row in table_rows(text):
        found[address or len(found)] = _from_row(row)._replace(pci_address=address)
    for address, block in blocks(text):
        # With -d, one GPU may have a block for each section.
        shown = {
            name: value
            for name, value in _from_block(block[:_BLOCK_END]).items()
            if value is not None
        }
        found[address] = found.get(address, GpuHealth(pci_address=address))._replace(**shown)
    for health in _lost(text):
        found[health.pci_address or health.trouble] = health
    return [health for health in found.values() if health._replace(pci_address=None) != GpuHealth()]


def with_modes(gpus: tuple[Gpu, ...], text: str) -> tuple[Gpu, ...]:
    """Returns the GPUs with their MIG mode and fabric, where the text shows them."""
    modes: dict[str | None, dict[str, Any]] = {}
    empty = _NO_INSTANCE.search(text)
    for address, row in table_rows(text):
        if _ROW_MIG.search(row):
            modes[address] = {"mig": True, "mig_instances": () if empty else None}
    for address, block in blocks(text):
        mode = modes.setdefault(address, {})
        if _flag(_MIG, block):
            # Instances are listed before the accounting mode, so a block that has it is whole.
            none = re.search("accounting.mode", block, re.I) and not _INSTANCE.search(block)
            mode.update(mig=True, mig_instances=() if none else None)
        state, status = _word(_FABRIC, block), _word(_FABRIC_STATUS, block)
        if state.startswith("in progress"):
            mode["fabric"] = "waiting"
        elif state.startswith("completed") and status and not status.startswith("n/a"):
            mode["fabric"] = "ready" if status.startswith("success") else "failed"
    return tuple(gpu._replace(**modes.get(gpu.pci_address, {})) for gpu in gpus)


def _lost(text: str) -> Iterator[GpuHealth]:
    for said in _LOST.finditer(text):
        yield GpuHealth(pci_address=said[1] and sysfs_address(said[1]), trouble="lost")
    for line in text.split("\n"):
        # One cell alone may be a sensor. A lost GPU has no name, or no reading at all.
        cells = _CSV_LOST.findall(line)
        if cells and (len(cells) > 1 or cells[0].lower() != "unknown error" or _is_nameless(line)):
            address = re.search(BUS, line, re.I)
            yield GpuHealth(
                pci_address=address and sysfs_address(address[0]),
                trouble="needs-reset" if "reset" in cells[0].lower() else "lost",
            )


def _is_nameless(line: str) -> bool:
    return not re.search("NVIDIA|Tesla|GeForce|Quadro", line, re.I)


def _from_row(row: str) -> GpuHealth:
    errors, ecc = row.upper().count("ERR!"), _ROW_ECC.search(row)
    # The fan and the power draw have sensors that fail by themselves.
    in_first_line = "ERR!" in row.upper().partition("\n")[0]
    return GpuHealth(
        trouble="errors" if errors > 2 or in_first_line else "sensor" if errors else None,
        ecc=True if ecc else None,
        uncorrected_errors=int(ecc[1]) if ecc else None,
    )


def _from_block(block: str) -> dict[str, Any]:
    fields: dict[str, Any] = {name: _flag(pattern, block) for name, pattern in _FLAGS.items()}
    fields |= {name: _number(_word(pattern, block)) for name, pattern in _NUMBERS.items()}
    reasons = {reason: _word(pattern, block) for reason, pattern in _CLOCKS.items()}
    if any(word.startswith(("active", "not active")) for word in reasons.values()):
        fields["clock_reasons"] = tuple(r for r, w in reasons.items() if w.startswith("active"))
    volatile = _VOLATILE.search(block)
    # Single queries fail on sound GPUs too.
    errors = [error.lower() for error in _BLOCK_LOST.findall(block)]
    if "gpu requires reset" in errors or "gpu is lost" in errors or len(errors) > 9:
        fields["trouble"] = "needs-reset" if "gpu requires reset" in errors else "lost"
    vbios = re.match(r"[0-9a-f.]{8,20}", _word(_VBIOS, block))
    return {
        **fields,
        "recovery_action": _recovery(block),
        "uncorrected_errors": _total(_UNCORRECTED, volatile[1]) if volatile else None,
        "retired_pages": _total(_RETIRED, block),
        "vbios": vbios and vbios[0].upper(),
    }


def _recovery(block: str) -> str | None:
    said = _word(_RECOVERY, block).removeprefix("gpu ").removeprefix("node ").replace(" ", "-")
    if known := next((name for name, _ in RECOVERIES.values() if said.startswith(name)), None):
        return known
    return "reset" if _flag(_RESET, block) else None  # as drivers before 565 put it


def _word(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.search(text)
    return match[1].strip().lower() if match else ""


def _flag(pattern: re.Pattern[str], text: str) -> bool | None:
    values = {
        _TRUTH.get(value.strip().lower().partition(" ")[0]) for value in pattern.findall(text)
    }
    return True if True in values else False if False in values else None


def _number(value: str) -> int | None:
    digits = re.match(r"[0-9]{1,15}", value)
    return int(digits[0]) if digits else None


def _total(pattern: re.Pattern[str], text: str) -> int | None:
    numbers = [number for value in pattern.findall(text) if (number := _number(value)) is not None]
    return sum(numbers) if numbers else None
