"""How a process reaches its GPUs, and why CUDA did not start."""

from __future__ import annotations

from collections.abc import Sequence

from gpuwhy.facts.cuda_errors import CUDA_ERRORS, error_text
from gpuwhy.judge.host.no_gpu import JudgeAnotherGpu
from gpuwhy.judge.host.rules import host_findings
from gpuwhy.model.finding import Finding, Fix
from gpuwhy.model.kinds import Access
from gpuwhy.model.machine import Machine

_FLAGS = "--gpus all (Docker) or --device nvidia.com/gpu=all (Podman, CDI)"
_BY_HANDOVER: dict[str, Access | None] = {
    "hook": "toolkit",
    "cdi": "cdi",
    "wsl": "wsl",
    "none": None,
}
_HEALTH = Fix(text="look for a fault of the host", command="gpuwhy probe --health")


def access_path(machine: Machine) -> Access | None:
    """`manual` is a container that was given device nodes and libraries some other way."""
    system = machine.system
    if system.container:
        return _BY_HANDOVER.get(system.handover or "none", "manual")
    return "wsl" if system.kind == "wsl2" else "host"


def start_refusal(machine: Machine, number: int | None, text: str) -> list[Finding]:
    """The fault of the host that explains libcuda's refusal, else the refusal itself."""
    found = host_findings(machine)
    if faults := [finding for finding in found if finding.verdict == "fails"]:
        return faults
    if not machine.gpus and number in (None, 100) and access_path(machine) in (None, "host", "wsl"):
        # `check` can offer to judge another GPU. Nothing can run on one.
        return [f._replace(fixes=tuple(filter(_needs_no_check, f.fixes))) for f in found]
    refusal = Finding(
        code="cuda-init-failed",
        severity="error",
        message=f"CUDA does not start: {text}",
        cuda_error=number,
        shows=error_text(number) if number is not None and number in CUDA_ERRORS else None,
        fixes=(_HEALTH,),
    )
    return [refusal]


def _needs_no_check(fix: Fix) -> bool:
    return not isinstance(fix._remedy, JudgeAnotherGpu)


def start_failure(text: str, *, hung: bool) -> Finding:
    return Finding(
        code="test-hung" if hung else "test-crashed",
        severity="error",
        message=f"the process that started CUDA {text}",
        fixes=(_HEALTH,),
    )


def no_gpu_reason(machine: Machine, findings: Sequence[Finding]) -> str:
    """Names the flag to add, unless the driver is plainly in reach."""
    cause = findings[0].message
    in_reach = machine.status == "ok" and not (
        machine.libcuda and machine.libcuda.kind == "missing"
    )
    if not in_reach and access_path(machine) in (None, "manual"):
        unseen = "if the host has one, " if findings[0].code == "no-gpu" else ""
        return f"no usable GPU: {unseen}start the container with {_FLAGS}"
    if machine.status == "no-device" and findings[0].code == "no-gpu":
        return f"no GPU is visible. In a container, add {_FLAGS}"
    return f"no usable GPU: {cause}"
