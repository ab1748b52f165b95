"""The sources after the ioctls, in order: procfs, the PCI id, the device tree, NVML, libcuda."""

from __future__ import annotations

from gpuwhy.facts.chips import TEGRA_BOARDS, chip_by_device
from gpuwhy.facts.drivers import JETSON
from gpuwhy.facts.versions import dotted, parse_version
from gpuwhy.machine.host import HOST, watch
from gpuwhy.machine.live.ioctl import is_asleep, unopened_state
from gpuwhy.machine.live.libcuda import find_libcuda
from gpuwhy.machine.live.search import driver_library
from gpuwhy.machine.live.system import device_tree, is_self_loading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from gpuwhy.machine.host import Host, Update
    from gpuwhy.machine.live.system import Survey
    from gpuwhy.model.kinds import DeviceState

_PROC_GPUS = "/proc/driver/nvidia/gpus"
_CACHED_FROM = 590  # before it, reading a GPU's procfs file wakes the GPU
_TEGRA_NODES = ("/dev/nvgpu/igpu0/ctrl", "/dev/nvhost-ctrl-gpu", "/dev/nvhost-gpu")
_SOC_IDS = {"33": "tegra210", "24": "tegra186", "25": "tegra194", "35": "tegra234"}


def fill_gaps(survey: Survey, *, all_gpus: bool) -> None:
    """With `all_gpus`, GPUs that this process may not open are listed too."""
    kind = survey.system.kind
    if survey.host.system == "linux" and kind != "wsl2":
        _ask_procfs(survey, all_gpus)
        _list_unopened(survey, all_gpus)
    if kind == "jetson":
        _ask_tegra(survey)
    for source in ("nvml", "libcuda"):
        if _wants_library(survey, source):
            _ask_library(survey, source)


def _ask_procfs(survey: Survey, all_gpus: bool) -> None:
    host = survey.host
    listed = host.listdir(_PROC_GPUS)
    if listed is None or survey.hung:
        why = "it would hang too" if survey.hung else f"there is no {_PROC_GPUS}"
        survey.tried("procfs", False, why)
        return
    wanted = [address for address in listed if _wants_procfs(survey, address, all_gpus)]
    if not wanted:
        return
    found = watch(_read_procfs(host, wanted), fork=host.may_fork)(survey.timeout)
    said = found.pop(HOST)
    survey.hung = said.get("hung", False)
    for address, fields in found.items():
        card = survey.cards.setdefault(address, {"kernel_driver": "nvidia"})
        _fill(card, fields)
        _fill(card.get("gpu", {}), {key: fields[key] for key in ("name", "uuid")})
    survey.tried("procfs", bool(found), said.get("error", f"GPUs read: {len(found)}"))


def _wants_procfs(survey: Survey, address: str, all_gpus: bool) -> bool:
    card = survey.cards.get(address, {})
    gpu, state = card.get("gpu", {}), card.get("state")
    if (gpu.get("name") and gpu.get("uuid")) or (survey.system.kind == "jetson" and not card):
        return False
    withheld = state == "blocked" or (state == "no-node" and survey.system.container)
    if withheld and survey.gpus() and not all_gpus:
        return False  # another job's
    cached = parse_version(survey.driver.version or "0")[0] >= _CACHED_FROM
    return cached or survey.wake or not is_asleep(survey.host, address)


def _read_procfs(host: Host, addresses: list[str]) -> Iterator[Update]:
    for address in addresses:
        lines = (host.text(f"{_PROC_GPUS}/{address}/information") or "").splitlines()
        row = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
        name, uuid, minor = (row.get(key, "") for key in ("Model", "GPU UUID", "Device Minor"))
        if row:
            yield (
                address,
                {
                    "name": name if name not in ("", "Unknown") else None,
                    "uuid": uuid if uuid.startswith("GPU-") and "?" not in uuid else None,
                    "node": f"/dev/nvidia{minor}" if minor.isdigit() else None,
                    "excluded": row.get("GPU Excluded") == "Yes",
                },
            )


def _fill(known: dict[str, Any], more: dict[str, Any]) -> None:
    """Earlier sources win."""
    known.update({key: value for key, value in more.items() if known.get(key) is None})


def _list_unopened(survey: Survey, all_gpus: bool) -> None:
    """Lists the GPUs that the ioctls did not describe, but that CUDA could use."""
    host, control = survey.host, survey.system.control
    for address, card in survey.cards.items():
        if "gpu" in card or card.get("kernel_driver", "nvidia") != "nvidia":
            continue
        if card.get("excluded"):
            card.update(state="excluded", problem="the driver's NVreg_ExcludedGpus lists it")
            continue
        if "state" not in card and not survey.hung:
            card["state"] = control if control != "ready" else _state_by_node(survey, address)
        state = card.get("state")
        usable = state in ("ready", "asleep") or (
            state == "no-node" and is_self_loading(host, survey.system)
        )
        if usable or (all_gpus and state in ("no-node", "denied", "blocked")):
            card["gpu"] = {
                "uuid": card.get("uuid"),
                "source": "procfs" if card.get("name") else "sysfs",
                "visible": True if usable else None,
            }
        if state == "asleep":
            survey.notes.append(f"{address} was left asleep; `gpuwhy probe --wake` tells more")
        elif usable and state == "no-node":
            survey.notes.append(f"{address} has no device node yet; CUDA makes it at first use")


def _state_by_node(survey: Survey, address: str) -> DeviceState:
    """For a driver that opened, and then did not understand us."""
    host, node = survey.host, survey.cards[address].get("node")
    ready: DeviceState = "asleep" if is_asleep(host, address) else "ready"
    if node:
        return unopened_state(host, node, ready)
    return "no-node" if survey.system.container else ready


def _ask_tegra(survey: Survey) -> None:
    """Up to Orin the GPU belongs to nvgpu, which answers none of our ioctls."""
    host = survey.host
    # Containers mask the device tree, but not the SoC's id.
    soc = _SOC_IDS.get(host.text("/sys/devices/soc0/soc_id") or "")
    names = [*device_tree(host).split("\0"), f"nvidia,{soc}"]
    chip, board = next((TEGRA_BOARDS[n] for n in names if n in TEGRA_BOARDS), (None, None))
    survey.tried("device-tree", bool(chip), board or "it names no known Tegra chip")
    # A card that nvidia.ko drives is judged as itself: IGX's discrete GPU, and Thor's own.
    if survey.gpus():
        return
    node = next(filter(host.exists, _TEGRA_NODES), None)
    state = unopened_state(host, node, "ready") if node else "no-node"
    if chip and chip != "GB10B":
        card: dict[str, Any] = {"state": state, "node": node}
        survey.cards["tegra"] = card
        survey.system = survey.system._replace(control=state, uvm=None)
        if state == "ready":
            card["gpu"] = {"name": board, "chip": chip, "source": "device-tree"}
    if survey.system.jetson_linux:
        release = parse_version(survey.system.jetson_linux)
        known = [row for row in JETSON if row <= release and row[0] == release[0]]
        if known:
            _, version, cuda = JETSON[max(known)]
            survey.set_driver(version, "jetson-linux")
            source = survey.driver.source or "jetson-linux"
            survey.driver = survey.driver._replace(cuda=dotted(cuda), source=source)


def _is_known(card: dict[str, Any]) -> bool:
    gpu = card["gpu"]
    if gpu.get("chip") or gpu.get("compute_capability"):
        return True
    device = (card.get("pci_id") or "")[5:]
    return not gpu.get("chip_id") and bool(device and chip_by_device(int(device, 16)))


def _wants_library(survey: Survey, source: str) -> bool:
    """The libraries are slow, start every GPU and may run nvidia-modprobe: ask only for need."""
    cards = survey.cards.values()
    usable = [card for card in cards if "gpu" in card and card.get("state") in ("ready", None)]
    if survey.hung or survey.host.system == "macos":
        return False
    if not usable:
        # Not where the kernel has already said why there is no GPU.
        control = survey.system.control
        misunderstood = control == "ready" and not survey.attempts[0].answered
        return misunderstood or (not cards and not _only_a_linux_driver(survey))
    if not all(map(_is_known, usable)) or not survey.driver.cuda:
        return True
    asleep = any(card.get("state") == "asleep" for card in cards)
    partial = any(c["gpu"].get("mig") or c["gpu"]["source"] in ("procfs", "sysfs") for c in usable)
    return source == "nvml" and partial and not asleep


def _only_a_linux_driver(survey: Survey) -> bool:
    """Its libraries can find no GPU that its kernel module did not, and as root they make nodes."""
    host, kind = survey.host, survey.system.kind
    if host.system != "linux" or kind == "wsl2" or survey.system.control == "ready":
        return False
    survey.libcuda = survey.libcuda or find_libcuda(host, survey.driver.version, kind)
    return survey.system.control != "no-node" or survey.libcuda.version is not None


def _ask_library(survey: Survey, source: str) -> None:
    host = survey.host
    path = driver_library(host, source)
    if path is None:
        survey.tried(source, False, "it is not installed")
        return
    found = watch(_read_library(host, source, path), fork=host.may_fork)(survey.timeout)
    said = found.pop(HOST)
    survey.hung = said.get("hung", False)
    survey.set_driver(said.get("version"), source)
    if said.get("cuda") and not survey.driver.cuda:
        survey.driver = survey.driver._replace(cuda=said["cuda"], source=source)
    listing = not survey.gpus()
    for address, fields in found.items():
        card = _same_card(survey, address, fields) or (
            survey.cards.setdefault(address, {}) if listing else {}
        )
        if card.get("state") == "failed":
            continue  # NVML may still name a GPU that has fallen off the bus
        card.update(state="ready", pci_id=fields.pop("pci_id", card.get("pci_id")))
        _fill(card.setdefault("gpu", {"source": source}), fields)
    survey.tried(source, bool(found), said.get("error", f"GPUs that answer: {len(found)}"))


def _same_card(survey: Survey, address: str, fields: dict[str, Any]) -> dict[str, Any] | None:
    uuid = fields.get("uuid")
    for key, card in survey.cards.items():
        if key in (address, "tegra") or (uuid and card.get("gpu", {}).get("uuid") == uuid):
            return card
    return None


def _read_library(host: Host, source: str, path: str) -> Iterator[Update]:
    from gpuwhy.native.listing import cuda_listing
    from gpuwhy.native.nvml import nvml_listing

    yield from (nvml_listing if source == "nvml" else cuda_listing)(host.load_library(path))
