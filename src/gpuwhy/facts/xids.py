"""Xids: the numbers under which the driver logs a GPU's faults, and NVIDIA's first action for each.

Sources: docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html (October 2025, for Ampere and
later), and nverror.h of open-gpu-kernel-modules 595.45.04. The meanings are in our own words.
Where the catalogue gives a procedure (45, 48, 74, 144 to 150), the action is its usual first step.
"""

from __future__ import annotations

from gpuwhy.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    # "inspect" is for a person: a cable, a setting, or a call to the vendor.
    Action = Literal["none", "restart-job", "inspect", "reset", "reboot", "replace"]

ACTIONS: tuple[Action, ...] = ("none", "restart-job", "inspect", "reset", "reboot", "replace")
FELL_OFF_THE_BUS = 79
RECOVERY_CHANGED = 154
NVLINK5 = range(144, 151)  # their lines say Fatal or Nonfatal
PROGRAM_FAULTS = frozenset({11, 13, 25, 31, 32, 43, 69, 174})  # most often the program's own bug
AFTERMATH = frozenset({45, RECOVERY_CHANGED})  # these follow a fault, and are not its cause


class Xid(Record):
    meaning: str
    action: Action | None  # None where the catalogue gives none


_CATALOGUE: dict[Action | None, dict[str, list[int]]] = {
    "none": {
        "the driver's firmware reported a fault": [37, 38],
        "one program's work was stopped after a fault": [43],
        "a fault came while the GPU switched contexts": [44],
        "work was torn down, after a fault or as its program was ended": [45],
        "a bad row or page of memory was marked for replacement": [63],
        "the driver made an access that is not allowed": [66, 67],
        "ECC is correcting errors unusually often": [92],
        "the card's InfoROM has been written more often than planned": [93],
        "a test message from the management bus": [106, 107],
        "the link between CPU and GPU saw errors": [121],
        "an access over NVLink was not permitted": [137],
        "CUDA's fast path reported an error": [141],
        "the deep-learning accelerator faulted or timed out": [152, 153],
        "a faulty unit or channel could not be retired": [157, 161],
        "a faulty unit or channel was marked for retirement": [160],
    },
    "restart-job": {
        "a channel made no progress in time": [8],
        "the command stream sent to the GPU was not valid": [11, 25, 32],
        "a kernel raised an exception, most often by a bug of its own": [13],
        "an access went to an address that is not mapped": [31],
        "a copy engine raised an error": [39, 40, 41, 70, 71, 72, 75, 76, 77, 85, *range(126, 136)],
        "a media or security engine raised an error": [
            60,
            68,
            82,
            83,
            84,
            86,
            88,
            89,
            *range(96, 106),
            139,
        ],
        "the graphics engine refused a command": [69],
        "commands arrived at the GPU damaged": [80],
        "an uncorrectable error hit one program; others are safe": [94],
    },
    "inspect": {
        "a power cable of the card is not plugged in": [54],
        "a vGPU did not start": [78],
        "a media or security engine raised an error": [142],
        "a request on the coherent link to the CPU failed": [159],
    },
    "reset": {
        "the GPU stopped making progress": [46],
        "ECC found an error that it cannot correct": [48],
        "a microcontroller on the GPU halted": [62],
        "a bad row or page of memory could not be replaced": [64],
        "an NVLink failed": [74],
        "an uncorrectable error hit every program on the GPU": [95],
        "a context switch did not finish in time": [109],
        "the GPU reported a security fault": [110],
        "the GSP firmware did not answer the driver in time": [119],
        "the GSP firmware crashed": [120],
        "an NVLink could not be brought up": [136],
        "an ECC error could not be recovered from": [140],
        "the GPU did not initialise": [143],
        "a unit of fifth-generation NVLink reported an error": [*range(144, 151)],
        "software took an NVLink down": [155],
        "a faulty unit or channel was marked for retirement": [156],
        "a time-out inside the GPU that it cannot recover from": [158],
    },
    "reboot": {
        "the GPU no longer answers on PCIe": [79],
        "keys could not be rotated": [151],
    },
    None: {
        "the driver names the recovery that another fault needs": [154],
        "the power-smoothing circuit changed state, or is wearing out": [*range(162, 166)],
        "an encrypted NVLink reported a fault": [166, 170],
        "a PCIe time-out that the GPU cannot recover from": [167],
        "less memory is usable than the card should have": [168],
        "a microcontroller on the GPU halted": [169],
        "the uncorrectable error was in DRAM": [171],
        "the uncorrectable error was in SRAM": [172],
        "the link between CPU and GPU failed": [173],
        "a channel was reset and its process ended": [174],
        "the memory system reported an error": [175],
        "correctable PCIe errors were reported as a fault": [176],
    },
}
XIDS = {
    number: Xid(meaning=meaning, action=action)
    for action, rows in _CATALOGUE.items()
    for meaning, numbers in rows.items()
    for number in numbers
}
UNKNOWN_XID = Xid(meaning="a fault that is not in gpuwhy's copy of the catalogue", action=None)
