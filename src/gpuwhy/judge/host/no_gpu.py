"""Why there is no GPU to use, or one fewer than the bus holds, as findings with fixes."""

from __future__ import annotations

from gpuwhy.facts.architectures import architecture_of
from gpuwhy.facts.cuda_errors import OLD_DRIVER, error_text
from gpuwhy.facts.versions import version_or_none
from gpuwhy.facts.visible_devices import NO_DEVICE
from gpuwhy.model.cards import (
    capability_or_none,
    card_trouble,
    gpu_label,
    installed_version,
    needed_module,
)
from gpuwhy.model.finding import Finding, Fix, Remedy
from gpuwhy.model.machine import Card, Machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from gpuwhy.model.kinds import Severity

# Nodes of a fleet that gave no probe at all: the fleet's report speaks of those.
_NO_PROBE = ("down", "busy", "garbled", "unlabelled")
# Another job's or container's GPU is no concern of this one.
_WITHHELD = ("not-passed", "access-blocked", "permission-denied")

_PASS_IN = (
    Fix(text="start the container with --gpus all (Docker) or --nv (Apptainer)"),
    Fix(text="with CDI (Podman, newer Docker), pass --device nvidia.com/gpu=all"),
    Fix(text="in Kubernetes, set the limit nvidia.com/gpu: 1"),
)
_KERNEL_LOG = Fix(text="see what the driver says", command="sudo dmesg | grep -i nvrm")


def status_finding(machine: Machine) -> Finding | None:
    """For a machine with no GPU."""
    if machine.origin != "probe" or machine.status in _NO_PROBE:
        return None
    reason = machine.reason or "no NVIDIA GPU was found"
    cards = (c for c in machine.bus if card_trouble(machine, c) == (machine.status, reason))
    return _RULES.get(machine.status, _no_gpu)(machine, next(cards, Card()), reason)


def card_findings(machine: Machine) -> Iterator[Finding]:
    """For a machine with GPUs: the other cards of its bus."""
    for gpu in machine.gpus:
        card = Card(compute_capability=gpu.compute_capability, chip=gpu.chip)
        needed, loaded = needed_module(card), machine.driver.module
        # A GPU that the driver has started is beyond doubt.
        doubtful = gpu.source not in ("ioctl", "nvml", "libcuda") and gpu.visible is not False
        if doubtful and needed and loaded and needed != loaded and machine.system.kind != "jetson":
            reason = f"{gpu_label(gpu)} needs the {needed} kernel module, not the {loaded} one"
            finding = _wrong_module(machine, card, reason)
            yield finding if len(machine.gpus) == 1 else _softened(finding, "warning")
    for card in machine.bus:
        status, reason = card_trouble(machine, card) or ("ok", "")
        foreign = machine.system.container and card.state is None
        if status in _RULES and status not in _WITHHELD and not foreign:
            faulty = status in ("gpu-failed", "timeout")
            yield _softened(_RULES[status](machine, card, reason), "warning" if faulty else "note")


def _softened(finding: Finding, severity: Severity) -> Finding:
    return finding._replace(severity=severity, verdict=None, cuda_error=None, shows=None)


def _fails(*, code: str, message: str, fixes: tuple[Fix, ...], error: int = NO_DEVICE) -> Finding:
    return Finding(
        code=code,
        severity="error",
        verdict="fails",
        message=message,
        cuda_error=error or None,
        shows=error_text(error) if error else None,
        fixes=fixes,
    )


def _without_driver(machine: Machine) -> int:
    """With no libcuda at all, the runtime calls the driver insufficient."""
    return OLD_DRIVER if machine.libcuda and machine.libcuda.kind == "missing" else NO_DEVICE


class JudgeAnotherGpu(Remedy):
    """It helps only a command that predicts: nothing can run on a GPU that is elsewhere."""

    def text(self) -> str:
        return "to check software for a GPU that is elsewhere, name it"


def _no_gpu(machine: Machine, card: Card, reason: str) -> Finding:
    fixes = [JudgeAnotherGpu().as_fix("gpuwhy check --gpu 4090")]
    system = machine.system
    if (system.kernel or "").endswith("-Microsoft"):
        text = "this is WSL 1, which has no GPU: convert it, from Windows"
        fixes.append(Fix(text=text, command="wsl --set-version DISTRIBUTION 2"))
    elif system.kind in ("wsl2", "windows"):
        where = ", not inside WSL" if system.kind == "wsl2" else ""
        fixes.append(Fix(text=f"if there is an NVIDIA card, install its driver on Windows{where}"))
    bus_seen = any(a.answered for a in machine.sources if a.source == "sysfs")
    if system.container and (system.kind == "wsl2" or not bus_seen):
        fixes.append(Fix(text="if the host has a GPU, start the container with --gpus all"))
    return Finding(
        code="no-gpu", severity="warning", verdict="unknown", message=reason, fixes=tuple(fixes)
    )


def _no_driver(machine: Machine, card: Card, reason: str) -> Finding:
    system = machine.system
    where = " on the host" if system.container else ""
    load = Fix(text=f"load the module{where}", command="sudo modprobe nvidia")
    fixes = [Fix(text=f"install {_suitable_driver(card)}{where}, and reboot"), load]
    if system.kind == "jetson":
        fixes = [Fix(text="install JetPack, which brings the driver")]
    elif obstacle := _why_not_loaded(machine):
        reason += f": {obstacle[0]}"
        fixes = [obstacle[1], *([load, _KERNEL_LOG] if system.module_installed else fixes[:1])]
    elif system.module_installed:
        fixes = [load, _KERNEL_LOG]
    finding = _fails(
        code="no-driver", message=reason, fixes=tuple(fixes), error=_without_driver(machine)
    )
    if system.module_installed and system.self_loading and installed_version(machine):
        message = f"{reason}; CUDA will try to load it at first use"
        return finding._replace(severity="warning", verdict="unknown", message=message)
    return finding


def _why_not_loaded(machine: Machine) -> tuple[str, Fix] | None:
    """Returns what keeps an installed driver's module out of this kernel, and the way past it."""
    system = machine.system
    if system.module_installed is False and (system.dkms_module or installed_version(machine)):
        lacks = f"DKMS has not built {system.dkms_module}" if system.dkms_module else None
        text = "install this kernel's headers, and rebuild the module"
        return (
            f"{lacks or 'the driver has no module'} for kernel {system.kernel}",
            Fix(text=text, command="sudo dkms autoinstall"),
        )
    if system.module_installed and (where := system.module_blacklisted_by):
        place = "the boot loader's kernel options" if where == "/proc/cmdline" else where
        text = f"take the module's name out of {place}, rebuild the initramfs and reboot"
        return f"NVIDIA's module is blacklisted in {where}", Fix(text=text)
    if system.module_installed and system.secure_boot:
        return (
            "Secure Boot is on, and refuses NVIDIA's module unless its key is enrolled",
            Fix(text="use a module signed for Secure Boot, or enrol its key with mokutil"),
        )
    return None


def _suitable_driver(card: Card) -> str:
    capability = capability_or_none(card.compute_capability)
    row = architecture_of(capability) if capability else None
    branch = ""
    if row and row.last_branch:
        branch = f" {row.last_branch}, the last branch for {row.family}"
    elif row and row.first_branch:
        branch = f" {row.first_branch} or later"
    flavour = needed_module(card)
    return f"NVIDIA's driver{branch}" + (f", with the {flavour} kernel module" if flavour else "")


def _other_driver(machine: Machine, card: Card, reason: str) -> Finding:
    owner = card.kernel_driver or "nouveau"
    if card.state == "excluded":
        fix = Fix(text="take it out of NVreg_ExcludedGpus in /etc/modprobe.d, and reboot")
    elif "vfio" in owner or owner == "pci-stub":
        fix = Fix(text=f"it is kept for a virtual machine: run there, or unbind it from {owner}")
    else:
        then = f"blacklist {owner}, rebuild the initramfs and reboot"
        installed = machine.system.module_installed or machine.driver.version
        fix = Fix(text=then if installed else f"install {_suitable_driver(card)}; {then}")
        if obstacle := _why_not_loaded(machine):
            reason += f": {obstacle[0]}"
            fix = obstacle[1]._replace(text=f"{obstacle[1].text}; if {owner} stays, blacklist it")
    error = _without_driver(machine)
    return _fails(code="gpu-held-by-other-driver", message=reason, fixes=(fix,), error=error)


def _unsupported(machine: Machine, card: Card, reason: str) -> Finding:
    fixes = (Fix(text=f"install {_suitable_driver(card)}, and reboot"),)
    capability = capability_or_none(card.compute_capability)
    row = architecture_of(capability) if capability else None
    version = version_or_none(installed_version(machine))
    if row and version and version[0] < (row.first_branch or 0):
        return _fails(code="driver-predates-gpu", message=reason, fixes=fixes)
    return _fails(code="driver-dropped-gpu", message=reason, fixes=fixes if row else (_KERNEL_LOG,))


def _wrong_module(machine: Machine, card: Card, reason: str) -> Finding:
    flavour, version = needed_module(card) or "other", machine.driver.version or "the same version"
    fix = Fix(text=f"install the {flavour} kernel module of {version}, and reboot")
    return _fails(code="wrong-kernel-module", message=reason, fixes=(fix,))


def _not_passed(machine: Machine, card: Card, reason: str) -> Finding:
    jetson = (Fix(text="start the container with --runtime nvidia"),)
    fixes = jetson if machine.system.kind == "jetson" else _PASS_IN
    error = _without_driver(machine)
    return _fails(code="container-without-gpu", message=reason, fixes=fixes, error=error)


def _no_node(machine: Machine, card: Card, reason: str) -> Finding:
    minor = (card.node or "").removeprefix("/dev/nvidia")
    command = f"sudo nvidia-modprobe -u -c {minor if minor.isdigit() else 0}"
    fixes = (
        Fix(text="make the nodes, by running any query as root", command="sudo nvidia-smi"),
        Fix(text="install nvidia-modprobe, which makes them at first use", command=command),
        Fix(text="if this runs in a sandbox with a /dev of its own, let it see /dev/nvidia*"),
    )
    return _fails(code="no-device-node", message=reason, fixes=fixes)


def _denied(machine: Machine, card: Card, reason: str) -> Finding:
    join = Fix(
        text="join the group that owns the nodes, usually video, and log in again",
        command='sudo usermod -aG video "$USER"',
    )
    add = Fix(text="start the container with --group-add video, or --security-opt label=disable")
    return _fails(
        code="device-permission", message=reason, fixes=(add if machine.system.container else join,)
    )


def _blocked(machine: Machine, card: Card, reason: str) -> Finding:
    # A scheduler leaves the control node open; a lost cgroup rule takes that too.
    lost = machine.system.container and machine.system.control != "ready"
    if lost and "SLURM_JOB_ID" not in machine.env:
        fixes = (
            Fix(text="recreate the container"),
            Fix(
                text="keep it from recurring: pass GPUs by CDI, or make these links on the host",
                command="sudo nvidia-ctk system create-dev-char-symlinks --create-all",
            ),
        )
        message = f"this container has lost its access to the GPU: {reason}"
        return _fails(code="container-lost-gpu", message=message, fixes=fixes)
    ask = Fix(text="ask the scheduler for a GPU; in Slurm, with --gres=gpu:1")
    fixes_here = (ask, *_PASS_IN[:1]) if machine.system.container else (ask,)
    return _fails(code="gpu-not-allocated", message=reason, fixes=fixes_here)


def _failed(machine: Machine, card: Card, reason: str) -> Finding:
    fixes = (_KERNEL_LOG, Fix(text="reboot; if it stays so, check the card's power and seating"))
    return _fails(code="gpu-failed", message=reason, fixes=fixes, error=0)


def _hung(machine: Machine, card: Card, reason: str) -> Finding:
    wait = Fix(text="if it is only slow to start, wait longer: `gpuwhy probe --timeout 120`")
    fixes = (_KERNEL_LOG, wait)
    return _fails(code="driver-hung", message=reason, fixes=fixes, error=0)


_RULES: dict[str, Callable[[Machine, Card, str], Finding]] = {
    "no-driver": _no_driver,
    "other-driver": _other_driver,
    "unsupported-gpu": _unsupported,
    "wrong-module": _wrong_module,
    "not-passed": _not_passed,
    "no-device-node": _no_node,
    "permission-denied": _denied,
    "access-blocked": _blocked,
    "gpu-failed": _failed,
    "timeout": _hung,
}
# Those that a probe gives a host with no GPU. To read them from MachineStatus would load `typing`.
STATUSES = ("no-device", *_RULES)
