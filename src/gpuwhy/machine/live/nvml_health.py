"""Starts NVML on the health of the live host's GPUs.

The ioctls would start sooner, but slowdown has no public control, and the layouts for ECC and
NVLink change with most branches. NVML takes longer than all else in a health check, so this file
imports next to nothing before it starts.
"""

from __future__ import annotations

import os

from gpuwhy.machine.host import HOST, watch
from gpuwhy.machine.live.ioctl import PCI_DEVICES, is_asleep
from gpuwhy.machine.live.rm import CONTROL_NODE
from gpuwhy.machine.live.search import driver_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from gpuwhy.machine.host import Answer, Host, Update


def start_reading(host: Host, *, wake: bool) -> Answer:
    return watch(_ask_nvml(host, wake, os.getpid()), fork=host.may_fork)


def _ask_nvml(host: Host, wake: bool, caller: int) -> Iterator[Update]:
    # Without its nodes NVML would load the module and make them, and it wakes every GPU.
    if host.system == "linux" and not (host.may_open(CONTROL_NODE) or host.exists("/dev/dxg")):
        yield HOST, {"error": "this process cannot open the driver"}
    elif not wake and _is_any_asleep(host):
        yield HOST, {"error": "a GPU is asleep, and --wake would wake it"}
    elif path := driver_library(host, "nvml"):
        from gpuwhy.native.health import nvml_health

        # The kernel frees what a child held, and sooner than NVML does.
        yield from nvml_health(host.load_library(path), shut_down=os.getpid() == caller)
    else:
        yield HOST, {"error": "NVML is not installed"}


def _is_any_asleep(host: Host) -> bool:
    return any(
        (host.readlink(f"{PCI_DEVICES}/{address}/driver") or "").endswith("/nvidia")
        and is_asleep(host, address)
        for address in host.listdir(PCI_DEVICES) or ()
    )
