"""The health of the live host's GPUs: what NVML answered, and the kernel's log."""

from __future__ import annotations

from gpuwhy.machine.host import HOST
from gpuwhy.machine.live.ioctl import PCI_DEVICES
from gpuwhy.model.machine import GpuHealth, Hardware

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpuwhy.machine.host import Answer, Host
    from gpuwhy.model.machine import Gpu, Machine

_KMSG = "/dev/kmsg"
_JOURNAL = ("journalctl", "-k", "-b", "-q", "-o", "short-monotonic", "--no-pager")
_LONGEST_LOG = 64 << 20


def finish_reading(host: Host, machine: Machine, answer: Answer, timeout: float) -> Hardware:
    """Reads the kernel's log, and then waits for NVML."""
    hardware = _with_live_log(host, Hardware())
    hung = machine.status == "timeout" or any(card.state == "hung" for card in machine.bus)
    found = answer(min(timeout, 1) if hung else timeout)
    gpus = tuple(
        GpuHealth(
            pci_address=gpu.pci_address,
            slot_width=_slot_width(host, gpu),
            **found[gpu.pci_address],
        )
        for gpu in machine.gpus
        if gpu.pci_address and gpu.pci_address in found
    )
    why = found[HOST].get("error", "NVML does not answer for it")
    return hardware._replace(gpus=gpus, gpus_unread=why if len(gpus) < len(machine.gpus) else None)


def _slot_width(host: Host, gpu: Gpu) -> int | None:
    if gpu.virtualisation not in (None, "none", "vgpu-host"):
        return None  # the port above it is made up
    port = host.realpath(f"{PCI_DEVICES}/{gpu.pci_address}").rpartition("/")[0]
    width = host.text(f"{port}/max_link_width")
    return int(width) if width in ("1", "2", "4", "8", "12", "16", "32") else None


def _with_live_log(host: Host, hardware: Hardware) -> Hardware:
    source, data = _KMSG, host.read(_KMSG, _LONGEST_LOG)
    text = data.decode("utf-8", "replace") if data else None
    if not text and _may_read_journal(host):
        source, text = "journalctl", host.output(*_JOURNAL)
    if not text:
        denied = host.exists(_KMSG) and data is None
        why = "this process may not read the" if denied else "this process sees no"
        return hardware._replace(log_unread=f"{why} kernel log; --kernel-log takes a copy")
    if "NVRM: Xid" not in text and "fallen off the bus" not in text:
        return hardware._replace(log=source)
    from gpuwhy.machine.kernel_log import xid_events

    seconds = (host.text("/proc/uptime") or "").partition(".")[0]
    uptime = int(seconds) if seconds.isdecimal() else None
    return hardware._replace(log=source, xids=xid_events(text, uptime))


def _may_read_journal(host: Host) -> bool:
    """Groups such as adm may. Starting journalctl only to be refused would double the run."""
    name = host.text("/etc/machine-id")
    return any(host.read(f"/{top}/log/journal/{name}/system.journal", 1) for top in ("var", "run"))
