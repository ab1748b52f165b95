"""The first source: what the kernel driver says of itself and of each GPU.

Commands and sizes: NVIDIA/open-gpu-kernel-modules 515 to 610 (ctrl0000*.h, ctrl2080*.h).
"""

from __future__ import annotations

import errno
from struct import Struct

from gpuwhy.facts.chips import NVIDIA, capability_of, chip_by_architecture, chip_by_device
from gpuwhy.machine.host import HOST, current, watch
from gpuwhy.machine.live.rm import (
    CONTROL_NODE,
    GPU_LOST,
    NOT_SUPPORTED,
    PAIR,
    U32,
    RefusedError,
    Session,
    c_text,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from gpuwhy.machine.host import Answer, Host, Update
    from gpuwhy.model.kinds import DeviceState

    Fields = dict[str, Any]

PCI_DEVICES = "/sys/bus/pci/devices"
UVM_NODE = "/dev/nvidia-uvm"
PATIENCE_SECONDS = 20.0  # for one step; a GPU that is not kept started takes seconds to open

# Each command with its known sizes, the commonest first.
_BUILD_VERSION = 0x13E, (776, 1032)
_SYSTEM_FABRIC = 0x136, (4,)
_VIRTUALISATION = 0x800289, (8, 4)
_GPU_INFO = 0x20800102, (564, 580, 532, 524, 516, 508, 500)
_NAME = 0x20800110, (132, 68)
_UUID = 0x2080014A, (268,)
_FABRIC = 0x208001A3, (56, 48, 40, 32)
_GR_INFO = 0x20801201, 32
_MEMORY_BY_POINTER = 0x20801301, 16
_MEMORY = 0x20801303, (1028, 460, 444, 436)
_ARCHITECTURE = 0x20801701, (16,)

_FABRIC_REPLY = Struct("<B3xI")  # state, status
_MIG_MODE, _TPC_COUNT, _SM_PER_TPC, _TOTAL_KIB = 0x2A, 0x09, 0x20, 0x08
_MIG_ON = (1, 4)  # 4 is on until the next reset
_DISPLAY_ENGINES = 0xE0000000

_STATES: dict[int, DeviceState] = {
    errno.ENOENT: "no-node",
    errno.EACCES: "denied",
    errno.EPERM: "blocked",
}


def start_asking(host: Host, *, wake: bool) -> Answer:
    """Starts the ioctls beside the caller, as they mostly wait for the GPU's firmware."""
    if host.system == "linux" and host.exists(CONTROL_NODE):
        return watch(_ask_driver(host, wake), fork=host.may_fork)
    return lambda seconds: {HOST: {"control": "no-node", "error": f"there is no {CONTROL_NODE}"}}


def _ask_driver(host: Host, wake: bool) -> Iterator[Update]:
    """Updates for HOST and for each PCI address. A state is "hung" until its call returns."""
    yield HOST, {"control": "hung"}
    try:
        session = Session(host)
    except OSError as error:
        yield HOST, {"control": _state_of(error), "error": _problem(CONTROL_NODE, error)}
        return
    with session:
        yield HOST, {"control": "ready"}
        yield HOST, {"version": session.start() or _old_version(session)}
        cards = session.cards()
        for address, device, _, minor in cards:
            yield address, {"pci_id": f"{NVIDIA:04x}:{device:04x}", "node": f"/dev/nvidia{minor}"}
        for address, device, gpu_id, minor in cards:
            node = f"/dev/nvidia{minor}"
            if not wake and chip_by_device(device) and is_asleep(host, address):
                yield address, {"state": unopened_state(host, node, "asleep")}
            else:
                yield address, {"state": "hung"}
                yield address, _ask_gpu(session, node, gpu_id)
        yield HOST, {"uvm": "hung"}
    yield HOST, {"uvm": _uvm_state(host)}


def control_each_gpu(command: int, size: int) -> dict[str, bytes | str]:
    """One read-only control, with zeros in, to each GPU that opens. This wakes them.

    By PCI address: the reply, or why there is none. Empty where no driver answers.
    """
    host = current()

    def work() -> Iterator[Update]:
        with Session(host) as session:
            session.start()
            for address, _, gpu_id, minor in session.cards():
                try:
                    subdevice = session.open_gpu(f"/dev/nvidia{minor}", gpu_id)[1]
                    yield address, {"reply": session.control(subdevice, command, (size,))}
                except (OSError, RefusedError) as error:
                    yield address, {"reply": _problem(f"/dev/nvidia{minor}", error)}

    found = watch(work(), fork=host.may_fork)(PATIENCE_SECONDS)
    return {address: fields["reply"] for address, fields in found.items() if address != HOST}


def is_asleep(host: Host, address: str) -> bool:
    return host.text(f"{PCI_DEVICES}/{address}/power/runtime_status") == "suspended"


def unopened_state(host: Host, node: str, if_open: DeviceState) -> DeviceState:
    return if_open if host.may_open(node) else "denied" if host.exists(node) else "no-node"


def _state_of(error: OSError) -> DeviceState:
    return _STATES.get(error.errno or 0, "failed")


def _problem(node: str, error: Exception) -> str:
    words = error.strerror if isinstance(error, OSError) else None
    return f"{node}: {words.lower() if words else error}"


def _old_version(session: Session) -> str | None:
    try:
        return c_text(session.control(session.client, *_BUILD_VERSION)[:256]) or None
    except (OSError, RefusedError):
        return None


def _uvm_state(host: Host) -> DeviceState | None:
    try:
        host.close_device(host.open_device(UVM_NODE))
    except OSError as error:
        if error.errno in (errno.ENXIO, errno.ENODEV):
            return "no-node"  # a node with no module behind it
        return "failed" if error.errno == errno.EIO else _STATES.get(error.errno or 0)
    return "ready"


def _ask_gpu(session: Session, node: str, gpu_id: int) -> Fields:
    try:
        device, subdevice = session.open_gpu(node, gpu_id)
    except (OSError, RefusedError) as error:
        if isinstance(error, RefusedError):
            state = "failed" if error.status in GPU_LOST else "ready"
        else:
            # Only the open can tell that a GPU is unusable; a later refusal may be our own fault.
            state = _state_of(error) if error.filename else "ready"
        return {"state": state, "problem": _problem(node, error)}
    gpu: Fields = {"source": "ioctl"}
    problems = []
    for label, query in _QUERIES.items():
        try:
            gpu.update(query(session, device, subdevice, gpu))
        except (OSError, RefusedError, ValueError) as error:
            if isinstance(error, RefusedError) and error.status in GPU_LOST:
                return {"state": "failed", "problem": str(error)}
            problems.append(f"{label}: {error}")
        if gpu.get("display_only"):
            return {"state": "display"}
    return {"state": "ready", "gpu": gpu, "problem": "; ".join(problems) or None}


def _chip(session: Session, device: int, subdevice: int, gpu: Fields) -> Fields:
    architecture, implementation = PAIR.unpack_from(session.control(subdevice, *_ARCHITECTURE))
    if architecture >= _DISPLAY_ENGINES:
        return {"display_only": True}
    chip = chip_by_architecture(architecture, implementation)
    return {"chip_id": f"{architecture:x}:{implementation:x}", "chip": chip}


def _name(session: Session, device: int, subdevice: int, gpu: Fields) -> Fields:
    name = c_text(session.control(subdevice, *_NAME)[4:])
    if not (name and name.isascii() and name.isprintable()):
        raise ValueError("the answer is no name")
    return {"name": name}


def _uuid(session: Session, device: int, subdevice: int, gpu: Fields) -> Fields:
    uuid = c_text(session.control(subdevice, *_UUID)[12:])
    if not uuid.startswith("GPU-"):
        raise ValueError("the answer is no UUID")
    return {"uuid": uuid}


def _generation(gpu: Fields) -> float:
    """The capability, to spare older GPUs a query; an unknown chip is taken to be new."""
    return float(capability_of(gpu.get("chip")) or "inf")


def _mig(session: Session, device: int, subdevice: int, gpu: Fields) -> Fields:
    if _generation(gpu) < 8 or "GeForce" in gpu.get("name", ""):
        return {"mig": False}
    return {"mig": session.inline_value(subdevice, *_GPU_INFO, _MIG_MODE) in _MIG_ON}


def _sm_count(session: Session, device: int, subdevice: int, gpu: Fields) -> Fields:
    if gpu.get("mig"):
        return {}  # it would fail, and write to the kernel's log
    tpcs, each = session.listed_values(subdevice, *_GR_INFO, _TPC_COUNT, _SM_PER_TPC)
    return {"sm_count": tpcs * each or None}


def _memory(session: Session, device: int, subdevice: int, gpu: Fields) -> Fields:
    try:
        # This form has never changed size, but gVisor lets it through only for graphics.
        [kib] = session.listed_values(subdevice, *_MEMORY_BY_POINTER, _TOTAL_KIB)
    except (OSError, RefusedError):
        kib = session.inline_value(subdevice, *_MEMORY, _TOTAL_KIB)
    return {"memory_bytes": kib * 1024 or None, "unified_memory": kib == 0}


def _virtualisation(session: Session, device: int, subdevice: int, gpu: Fields) -> Fields:
    [mode] = U32.unpack_from(session.control(device, *_VIRTUALISATION))
    return {"virtualisation": {0: "none", 1: "passthrough", 2: "vgpu", 3: "vgpu-host"}.get(mode)}


def _fabric(session: Session, device: int, subdevice: int, gpu: Fields) -> Fields:
    try:
        if gpu.get("chip") in ("GV100", "GA100"):
            # Before Hopper the fabric has one state, for the whole machine.
            state = session.control(session.client, *_SYSTEM_FABRIC)[0]
            return {"fabric": {1: "none", 2: "waiting", 3: "waiting", 4: "ready"}.get(state)}
        if _generation(gpu) < 9:
            return {"fabric": "none"}
        state, status = _FABRIC_REPLY.unpack_from(session.control(subdevice, *_FABRIC))
    except RefusedError as error:
        if error.status != NOT_SUPPORTED:
            raise
        return {}
    # A degraded GPU completes too, with an error.
    return {"fabric": {0: "none", 2: "waiting", 3: "failed" if status else "ready"}.get(state)}


_QUERIES: dict[str, Callable[[Session, int, int, Fields], Fields]] = {
    "chip": _chip,
    "name": _name,
    "UUID": _uuid,
    "MIG mode": _mig,
    "SM count": _sm_count,
    "memory": _memory,
    "virtualisation": _virtualisation,
    "fabric": _fabric,
}
