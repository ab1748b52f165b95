"""A machine: probed, saved, pasted or described. None always means "not known"."""

from __future__ import annotations

from gpuwhy.record import EMPTY, Record, Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class Driver(Record):
    version: str | None = None  # the kernel module's; a bare branch means its newest release
    cuda: str | None = None  # the newest CUDA version that it supports
    source: str | None = None  # who said so


class Libcuda(Record):
    """The `libcuda.so.1` that a program would load."""

    path: str | None = None
    version: str | None = None
    kind: str | None = None  # real, stub, compat or missing


class Gpu(Record):
    name: str | None = None
    compute_capability: str | None = None
    uuid: str | None = None
    pci_address: str | None = None
    memory_bytes: int | None = None
    sm_count: int | None = None
    chip: str | None = None
    pci_id: str | None = None  # vendor:device, as lspci prints it
    unified_memory: bool | None = None
    visible: bool | None = None  # False when CUDA_VISIBLE_DEVICES hides it


class Machine(Result):
    status: str = "ok"
    reason: str | None = None  # why the status is not ok
    origin: str = "probe"  # probe, paste, labels or description
    host: str | None = None
    platform: str | None = None  # as in facts.platforms
    glibc: str | None = None
    driver: Driver = Driver()
    libcuda: Libcuda | None = None
    gpus: tuple[Gpu, ...] = ()
    env: Mapping[str, str] = EMPTY  # the variables that change what CUDA does
    notes: tuple[str, ...] = ()  # what was assumed, such as the reading of a name
