"""libcuda as a probe's last source. It starts CUDA, and sees only the visible GPUs."""

from __future__ import annotations

import ctypes
import uuid
from collections.abc import Iterator
from ctypes import c_int, c_size_t, pointer
from typing import Any

from gpuwhy.facts.cuda_errors import error_name
from gpuwhy.native.nvml import cuda_text

# CUdevice_attribute, from cuda.h.
_SM_COUNT, _INTEGRATED, _BUS, _SLOT, _DOMAIN, _MAJOR, _MINOR = 16, 18, 33, 34, 50, 75, 76


def cuda_listing(library: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """The driver under "", then each GPU's fields under its PCI address."""
    version, count = c_int(), c_int()
    # The version is the library's, and comes even with no driver behind it: so ask it second.
    if code := library.cuInit(0) or library.cuDeviceGetCount(pointer(count)):
        yield "", {"error": f"cuInit gives {error_name(code)}"}
        return
    if not library.cuDriverGetVersion(pointer(version)):
        yield "", {"cuda": cuda_text(version.value)}
    for index in range(count.value):
        device = c_int()
        if not library.cuDeviceGet(pointer(device), index):
            yield _device(library, device.value)


def _device(library: Any, device: int) -> tuple[str, dict[str, Any]]:
    def attribute(number: int) -> int:
        value = c_int()
        library.cuDeviceGetAttribute(pointer(value), number, device)
        return value.value

    name, raw, memory = (
        ctypes.create_string_buffer(256),
        ctypes.create_string_buffer(16),
        c_size_t(),
    )
    library.cuDeviceGetName(name, len(name), device)
    library.cuDeviceTotalMem_v2(pointer(memory), device)
    has_uuid = hasattr(library, "cuDeviceGetUuid") and not library.cuDeviceGetUuid(raw, device)
    major, integrated = attribute(_MAJOR), bool(attribute(_INTEGRATED))
    return f"{attribute(_DOMAIN):04x}:{attribute(_BUS):02x}:{attribute(_SLOT):02x}.0", {
        "name": name.value.decode("utf-8", "replace") or None,
        "uuid": f"GPU-{uuid.UUID(bytes=raw.raw)}" if has_uuid else None,
        "compute_capability": f"{major}.{attribute(_MINOR)}" if major else None,
        "memory_bytes": None if integrated else memory.value or None,
        "sm_count": attribute(_SM_COUNT) or None,
        "unified_memory": integrated,
    }
