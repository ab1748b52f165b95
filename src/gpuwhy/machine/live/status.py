"""Why a probe found no GPU. Also looks up what only a host with something amiss needs."""

from __future__ import annotations

from gpuwhy.machine.live.ioctl import UVM_NODE, unopened_state
from gpuwhy.machine.live.search import NVML, find_library
from gpuwhy.machine.live.system import is_self_loading
from gpuwhy.model.cards import card_trouble

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpuwhy.machine.host import Host
    from gpuwhy.model.kinds import CardTrouble, DeviceState, MachineStatus
    from gpuwhy.model.machine import Machine

_SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_DKMS = "/var/lib/dkms"
_MODULE_NAMES = {"nvidia", "nvidia-current", "nvidia_current"}
_BLACKLIST_OPTIONS = ("module_blacklist", "modprobe.blacklist")
# Where cards differ, the one nearest to working explains the machine.
_ORDER: tuple[CardTrouble, ...] = (
    "timeout",
    "wrong-module",
    "gpu-failed",
    "permission-denied",
    "access-blocked",
    "not-passed",
    "no-device-node",
    "no-driver",
    "unsupported-gpu",
    "other-driver",
)
_BY_CONTROL: dict[DeviceState, tuple[MachineStatus, str]] = {
    "denied": ("permission-denied", "this user may not open the GPU's device nodes"),
    "blocked": ("access-blocked", "a device cgroup keeps this process from the GPU"),
}


def with_status(host: Host, machine: Machine, *, hung: bool) -> Machine:
    if host.system == "linux":
        machine = _with_clues(host, machine)
    if machine.gpus:
        return machine
    status, reason = _why_no_gpu(machine, hung)
    return machine._replace(status=status, reason=reason)


def _with_clues(host: Host, machine: Machine) -> Machine:
    system = machine.system
    system = system._replace(
        self_loading=is_self_loading(host, system), nvml=any(find_library(host, NVML))
    )
    by_files = any(gpu.source in ("procfs", "sysfs") for gpu in machine.gpus)
    if system.uvm is None and by_files and system.control in ("ready", "no-node"):
        system = system._replace(uvm=unopened_state(host, UVM_NODE, "ready"))
    if machine.bus and not machine.driver.version and not system.container:
        modules = host.read(f"/lib/modules/{system.kernel}/modules.dep")
        # Debian calls it nvidia-current; nvidiafb and the backlight drivers are the kernel's own.
        marks = (b"/nvidia.ko", b"/nvidia-current", b"/nvidia-tesla", b"/nvidia-legacy")
        flag = host.read(_SECURE_BOOT, 5)
        system = system._replace(
            module_installed=any(mark in modules for mark in marks) if modules else None,
            secure_boot=flag[4:] == b"\1" if flag else None,
            module_blacklisted_by=_blacklist(host),
            dkms_module=_dkms_module(host),
        )
    return machine._replace(system=system)


def _blacklist(host: Host) -> str | None:
    """Returns the file that keeps the module from loading. Source: modprobe.d(5)."""
    for word in (host.text("/proc/cmdline") or "").split():
        key, _, names = word.partition("=")
        if key in _BLACKLIST_OPTIONS and _MODULE_NAMES & set(names.split(",")):
            return "/proc/cmdline"
    # A file hides those of the same name in later folders.
    files: dict[str, str] = {}
    for top in ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"):
        for name in host.listdir(f"{top}/modprobe.d") or ():
            files.setdefault(name, f"{top}/modprobe.d/{name}")
    for path in (path for name, path in files.items() if name.endswith(".conf")):
        if any(map(_forbids_module, (host.text(path) or "").splitlines())):
            return path
    return None


def _forbids_module(line: str) -> bool:
    verb, name, target = (*line.split(), "", "", "")[:3]
    # Debian's own files have `install nvidia modprobe ...`, which loads it.
    nothing = target.rpartition("/")[2] in ("off", "false", "true")
    return name in _MODULE_NAMES and (
        verb == "blacklist" or (verb in ("install", "alias") and nothing)
    )


def _dkms_module(host: Host) -> str | None:
    for name in host.listdir(_DKMS) or ():
        if name.startswith("nvidia") and name not in ("nvidia-fs", "nvidia-peermem"):
            versions = [each for each in host.listdir(f"{_DKMS}/{name}") or () if each[0].isdigit()]
            if versions:
                return f"{name}/{versions[-1]}"
    return None


def _why_no_gpu(machine: Machine, hung: bool) -> tuple[MachineStatus, str]:
    system = machine.system
    troubles = [trouble for card in machine.bus if (trouble := card_trouble(machine, card))]
    best = min(troubles, key=lambda trouble: _ORDER.index(trouble[0]), default=None)
    if hung and not (best and best[0] in ("timeout", "wrong-module")):
        return "timeout", "the driver does not answer"
    if best:
        return best
    if system.control in _BY_CONTROL:
        return _BY_CONTROL[system.control]
    if system.container and system.control == "no-node" and system.kind != "wsl2":
        if machine.driver.version or system.kind == "jetson":
            return "not-passed", "this container was started without its GPU"
    elif system.kind == "jetson":
        return "no-driver", "this is a Tegra board, but no driver offers its GPU"
    return "no-device", _no_sign(machine)


def _no_sign(machine: Machine) -> str:
    said = {attempt.source: attempt for attempt in machine.sources}
    if machine.system.kind == "macos":
        return "macOS has no CUDA driver"
    if machine.system.kind in ("wsl2", "windows"):
        detail = said["nvml"].detail if "nvml" in said else None
        return f"no NVIDIA driver for Windows answers (NVML: {detail})"
    if "sysfs" in said and said["sysfs"].answered:
        return "there is no NVIDIA GPU on the PCI bus"
    if machine.system.control == "ready":
        return "the NVIDIA driver is loaded, but lists no GPU"
    return "there is no /dev/nvidiactl, and no PCI bus is in sight"
