"""What NVML says of each GPU's health. Every call only reads. Layouts: nvml.h 13.6."""

from __future__ import annotations

from ctypes import Structure, c_int64, c_uint, c_ulonglong, c_void_p, pointer

from gpuwhy.facts.health import CLOCK_REASONS, RECOVERIES
from gpuwhy.native.nvml import Nvml, NvmlError, PciInfo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Fields = dict[str, Any]

_TROUBLES = {15: "lost", 16: "needs-reset"}
_RETIRED_CORRECTED, _RETIRED_UNCORRECTED, _RETIREMENT_PENDING, _RECOVERY = 29, 30, 31, 230
_UNCORRECTED, _SINCE_RESET = 1, 0
_MOST_LINKS = 36


class FieldValue(Structure):
    _fields_ = (
        ("id", c_uint),
        ("scope", c_uint),
        ("times", c_int64 * 2),
        ("type", c_uint),
        ("error", c_uint),
        ("value", c_uint),  # the low half of a union, which holds any count that is read here
        ("high_half", c_uint),
    )


class _Gpu:
    def __init__(self, nvml: Nvml, handle: c_void_p) -> None:
        self.nvml, self.handle = nvml, handle

    def numbers(self, name: str, *inputs: int, count: int = 1, kind: Any = c_uint) -> list[int]:
        outputs = [kind() for _ in range(count)]
        self.nvml.call(f"DeviceGet{name}", self.handle, *inputs, *map(pointer, outputs))
        return [output.value for output in outputs]

    def field(self, number: int) -> int:
        value = FieldValue(id=number)
        self.nvml.call("DeviceGetFieldValues", self.handle, 1, pointer(value))
        if value.error:
            raise NvmlError(value.error)
        return int(value.value)

    def structure(self, name: str, size: int) -> list[int] | None:
        """Returns the words of a structure that starts with its size and its version, 1."""
        words = (c_uint * (size // 4))(1 << 24 | size)
        return list(words) if self.nvml.answers(f"DeviceGet{name}", self.handle, words) else None


def nvml_health(library: Any, *, shut_down: bool) -> Iterator[tuple[str, Fields]]:
    """Yields the fields of a GpuHealth under each GPU's PCI address."""
    nvml = Nvml(library)
    nvml.call("Init_v2")
    try:
        count = c_uint()
        nvml.call("DeviceGetCount_v2", pointer(count))
        for index in range(count.value):
            handle, pci = c_void_p(), PciInfo()
            opened = nvml.answers("DeviceGetHandleByIndex_v2", index, pointer(handle))
            if opened and nvml.answers("DeviceGetPciInfo_v3", handle, pointer(pci)):
                yield pci.sysfs_address(), _read(_Gpu(nvml, handle))
    finally:
        if shut_down:
            nvml.answers("Shutdown")


def _read(gpu: _Gpu) -> Fields:
    fields: Fields = {"vbios": gpu.nvml.text("DeviceGetVbiosVersion", gpu.handle), "unread": {}}
    for check, query in _QUERIES:
        if query is _ecc_mode and "ecc" in fields:
            continue  # it takes milliseconds, and the count has answered it
        try:
            fields.update(query(gpu))
        except NvmlError as error:
            if error.code in _TROUBLES:
                fields["trouble"] = _TROUBLES[error.code]
            fields["unread"].setdefault(check, error.words)
    return fields


def _recovery(gpu: _Gpu) -> Fields:
    number = gpu.field(_RECOVERY)
    return {"recovery_action": RECOVERIES[number][0] if number in RECOVERIES else str(number)}


def _ecc_mode(gpu: _Gpu) -> Fields:
    return {"ecc": bool(gpu.numbers("EccMode", count=2)[0])}


def _ecc_errors(gpu: _Gpu) -> Fields:
    [count] = gpu.numbers("TotalEccErrors", _UNCORRECTED, _SINCE_RESET, kind=c_ulonglong)
    return {"ecc": True, "uncorrected_errors": count}  # nvml.h: it counts only with ECC on


def _rows(gpu: _Gpu) -> Fields:
    _, rows, pending, failed = gpu.numbers("RemappedRows", count=4)
    # Only recent drivers have these three, and the last needs root.
    repairs = gpu.structure("RepairStatus", 12)
    memory = gpu.structure("UnrepairableMemoryFlag_v1", 8)
    sram = gpu.structure("SramEccErrorStatus", 104)
    return {
        "remapped_rows": rows,
        "remap_pending": bool(pending),
        "remap_failed": bool(failed),
        "repair_pending": any(repairs[1:]) if repairs else None,
        "unrepairable": bool(memory[1]) if memory else None,
        "sram_worn": bool(sram[24]) if sram else None,
    }


def _pages(gpu: _Gpu) -> Fields:
    return {
        "retired_pages": gpu.field(_RETIRED_CORRECTED) + gpu.field(_RETIRED_UNCORRECTED),
        "retirement_pending": bool(gpu.field(_RETIREMENT_PENDING)),
    }


def _clocks(gpu: _Gpu) -> Fields:
    try:
        [mask] = gpu.numbers("CurrentClocksEventReasons", kind=c_ulonglong)
    except NvmlError:  # its name before driver 535
        [mask] = gpu.numbers("CurrentClocksThrottleReasons", kind=c_ulonglong)
    return {"clock_reasons": tuple(word for bit, word in CLOCK_REASONS.items() if mask & bit)}


def _temperature(gpu: _Gpu) -> Fields:
    return {"temperature": gpu.numbers("Temperature", 0)[0]}


def _pcie(gpu: _Gpu) -> Fields:
    [width], [most] = gpu.numbers("CurrPcieLinkWidth"), gpu.numbers("MaxPcieLinkWidth")
    return {"pcie_width": width or None, "pcie_max_width": most or None}


def _nvlink(gpu: _Gpu) -> Fields:
    states, errors = [], []
    # A link that is switched off is "not supported", so one such answer does not end the list.
    for link in range(_MOST_LINKS):
        try:
            states += gpu.numbers("NvLinkState", link)
        except NvmlError as error:
            errors.append(error)
    if not states:
        raise errors[0]
    return {"nvlinks_up": states.count(1)}


_QUERIES = (
    ("recovery action", _recovery),
    ("ECC", _ecc_errors),
    ("ECC", _ecc_mode),
    ("remapped rows", _rows),
    ("retired pages", _pages),
    ("slowdown", _clocks),
    ("temperature", _temperature),
    ("PCIe width", _pcie),
    ("NVLink", _nvlink),
)
