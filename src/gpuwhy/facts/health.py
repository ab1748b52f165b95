"""What is read of a GPU's health, and the limits that it is held to."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpuwhy.facts.xids import Action

# Each check, by the field of GpuHealth that shows whether it was read.
CHECKS = {
    "recovery action": "recovery_action",
    "ECC": "uncorrected_errors",
    "remapped rows": "remap_failed",
    "retired pages": "retirement_pending",
    "slowdown": "clock_reasons",
    "PCIe width": "pcie_width",
    "NVLink": "nvlinks_up",
}
# Why the clocks are held down. Source: nvmlClocksEventReasons, nvml.h 13.
CLOCK_REASONS = {
    0x01: "idle",
    0x04: "power-cap",
    0x08: "hardware",
    0x20: "heat",
    0x40: "overheating",
    0x80: "power-brake",
}
# The driver's recovery actions, by their numbers in Xid 154 and in NVML.
# Source: nvmlDeviceGpuRecoveryAction_t, nvidia-ml-py 13.620.
RECOVERIES: dict[int, tuple[str, Action]] = {
    0: ("none", "none"),
    1: ("reset", "reset"),
    2: ("reboot", "reboot"),
    3: ("drain-p2p", "restart-job"),
    4: ("drain-and-reset", "reset"),
    5: ("recover-imex", "inspect"),
    6: ("bus-reset", "reset"),
    7: ("system-reboot", "reboot"),
}
# Source: NVIDIA/DCGM, modules/health, July 2026.
MOST_REMAPPED_ROWS = 512
MOST_RETIRED_PAGES = 63
# Their path to the CPU is NVLink-C2C, and their PCIe link is narrow by design.
SUPERCHIPS = ("GH200", "GB200", "GB300", "GB10")
