"""What sysfs, procfs and the environment say of the host. Nothing here wakes a GPU."""

from __future__ import annotations

from gpuwhy.facts.drivers import NEWEST_KNOWN_MAJOR, cuda_of
from gpuwhy.facts.versions import dotted, version_or_none
from gpuwhy.machine.live.ioctl import PCI_DEVICES
from gpuwhy.model.machine import Attempt, Driver, System

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gpuwhy.machine.host import Found, Host
    from gpuwhy.model.kinds import Handover, ModuleFlavour, SystemKind
    from gpuwhy.model.machine import Libcuda

# The variables that change what CUDA does, or tell how a container got its GPUs.
VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_FORCE_JIT",
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_DISABLE_JIT",
    "CUDA_MODULE_LOADING",
    "CUDA_CACHE_DISABLE",
    "CUDA_CACHE_MAXSIZE",
    "CUDA_HOME",
    "CUDA_PATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "NVIDIA_VISIBLE_DEVICES",
    "NVIDIA_DRIVER_CAPABILITIES",
    "NCCL_SHM_DISABLE",
    "SLURM_JOB_ID",
)
_CONTAINER_FILES = (
    "/.dockerenv",
    "/run/.containerenv",
    "/.singularity.d",
    "/dev/.lxc",
    "/dev/lxd",
    "/run/systemd/container",
)


class Survey:
    """Holds what the sources have found so far, beginning with this file's."""

    def __init__(self, host: Host, *, wake: bool, timeout: float) -> None:
        self.host, self.wake, self.timeout = host, wake, timeout
        self.system = read_system(host)
        self.driver = Driver()
        self.libcuda: Libcuda | None = None
        # By PCI address: a Card's fields, and under "gpu" a Gpu's, if it can be used.
        self.cards: Found = {}
        self.attempts: list[Attempt] = []
        self.notes: list[str] = []
        self.hung = False

    def tried(self, source: str, answered: bool, detail: str | None) -> None:
        self.attempts.append(Attempt(source=source, answered=answered, detail=detail))

    def set_driver(self, version: str | None, source: str | None) -> None:
        """Records the driver's version, unless an earlier source has named one."""
        numbers = version_or_none(version)
        if self.driver.version or not numbers:
            return
        cuda = cuda_of(numbers)
        self.driver = self.driver._replace(
            version=version, cuda=dotted(cuda) if cuda else None, source=source
        )
        if numbers[0] > NEWEST_KNOWN_MAJOR:
            self.notes.append(
                f"driver {version} is newer than gpuwhy's tables: "
                f"it supports CUDA {self.driver.cuda} at least"
            )

    def gpus(self) -> list[dict[str, Any]]:
        return [card["gpu"] for card in self.cards.values() if "gpu" in card]


def read_system(host: Host) -> System:
    _, release, version, cpu = host.uname()
    if host.system != "linux":
        return System(kernel=release, kind=host.system)
    jetson = _jetson_linux(host) if cpu != "x86_64" else None
    kind: SystemKind
    # The first three each lack files whose absence is a fault elsewhere.
    if "gvisor" in release or "Jan 10 15:06:54 PST 2016" in version:
        kind = "gvisor"
    elif "microsoft" in release.lower() or host.exists("/dev/dxg"):
        kind = "wsl2"
    elif jetson or (cpu != "x86_64" and _is_tegra(host)):
        kind = "jetson"
    else:
        kind = "nixos" if host.exists("/etc/NIXOS") else "linux"
    named = "container" in host.environ or "KUBERNETES_SERVICE_HOST" in host.environ
    container = kind == "gvisor" or named or _has_container_file(host, kind)
    return System(kernel=release, kind=kind, container=container, jetson_linux=jetson)


def address_space_cap(host: Host) -> int | None:
    """Returns the soft limit that `ulimit -v` sets."""
    words = (host.text("/proc/self/limits") or "").partition("Max address space")[2].split()
    return _number(words[0]) if words else None


def shared_memory_size(host: Host) -> int | None:
    """Returns the size with which /dev/shm was last mounted."""
    options = (host.text("/proc/self/mounts") or "").rpartition(" /dev/shm tmpfs ")
    size = options[2].partition(" ")[0].partition("size=")[2].partition("k")[0]
    kibibytes = _number(size) if options[1] else None
    return kibibytes * 1024 if kibibytes else None


def _number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 20 else None


def _has_container_file(host: Host, kind: SystemKind) -> bool:
    # systemd takes WSL itself for a container.
    return any(map(host.exists, _CONTAINER_FILES[: -1 if kind == "wsl2" else None]))


def _jetson_linux(host: Host) -> str | None:
    """From "# R36 (release), REVISION: 4.3, ..."."""
    line = host.text("/etc/nv_tegra_release") or ""
    major = line.removeprefix("# R").partition(" ")[0]
    revision = line.partition("REVISION: ")[2].partition(",")[0].strip()
    release = f"{major}.{revision}".rstrip(".")
    return release if version_or_none(release) else None


def _is_tegra(host: Host) -> bool:
    family = host.text("/sys/devices/soc0/family") or ""
    return family.startswith("Tegra") or "nvidia,tegra" in device_tree(host)


def device_tree(host: Host) -> str:
    return host.text("/proc/device-tree/compatible") or ""


def handover(host: Host, system: System, has_nodes: bool, has_libcuda: bool) -> Handover | None:
    """How a container got its GPUs. Source: NVIDIA/nvidia-container-toolkit 1.20."""
    if not system.container:
        return None
    if system.kind == "wsl2":
        return "wsl" if host.exists("/dev/dxg") else "none"
    if not has_nodes:
        return "none"
    if "NVIDIA_CTK_LIBCUDA_DIR" in host.environ:
        return "cdi"
    mounts = host.read("/proc/self/mountinfo") or b""
    if b" /proc/driver/nvidia " in mounts:
        return "hook"
    if b"/nvidia/params " in mounts or host.environ.get("NVIDIA_VISIBLE_DEVICES") == "void":
        return "cdi"
    return "mounts" if has_libcuda else "devices"


def read_module(host: Host) -> tuple[str | None, str | None, ModuleFlavour | None]:
    """The loaded module's version, who said so, and its flavour."""
    line = (host.text("/proc/driver/nvidia/version") or "").partition("\n")[0]
    flavour: ModuleFlavour | None = (
        ("open" if "Open Kernel Module" in line else "proprietary") if line else None
    )
    # The two flavours word the line differently.
    for word in line.split():
        if "." in word and version_or_none(word):
            return word, "procfs", flavour
    version = host.text("/sys/module/nvidia/version")
    return version or None, "sysfs" if version else None, flavour


def read_bus(host: Host) -> Found | None:
    """NVIDIA's display and 3D functions by address; None where sysfs shows no bus."""
    addresses = host.listdir(PCI_DEVICES)
    cards: Found = {}
    for address in addresses or ():
        folder = f"{PCI_DEVICES}/{address}"
        if host.read(f"{folder}/vendor", 6) != b"0x10de":
            continue
        # A virtual function is a slice that a vGPU host keeps for its guests.
        if host.read(f"{folder}/class", 4) == b"0x03" and not host.readlink(f"{folder}/physfn"):
            owner = (host.readlink(f"{folder}/driver") or "none").rpartition("/")[2]
            device = (host.text(f"{folder}/device") or "")[2:]
            cards[address] = {"pci_id": f"10de:{device}", "kernel_driver": owner}
    return cards if addresses else None


def is_self_loading(host: Host, system: System) -> bool:
    """CUDA loads the modules and makes their nodes at first use, through a set-uid helper."""
    if system.container:
        return False
    helper = host.stat("/usr/bin/nvidia-modprobe")
    # Sandboxes such as bubblewrap take set-uid away.
    confined = b"NoNewPrivs:\t1" in (host.read("/proc/self/status") or b"")
    return host.is_root() or bool(helper and helper[0] & 0o4000 and not confined)
