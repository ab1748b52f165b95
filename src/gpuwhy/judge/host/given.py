"""What could not be learnt of a machine that someone else reported on."""

from __future__ import annotations

from gpuwhy.model.finding import Finding, Fix
from gpuwhy.model.fleet import BUSY, DOWN, GARBLED, PASTED_FAULT, UNLABELLED
from gpuwhy.model.machine import Machine
from gpuwhy.model.wording import listed

_HEALTH = Fix(text="look for the cause on that machine", command="gpuwhy probe --health")
_WAIT_LONGER = Fix(text="collect again, with a longer wait: `gpuwhy probe --slurm --timeout 120`")


def given_findings(machine: Machine) -> list[Finding]:
    reason = machine.reason or f"the node is {machine.status}"

    def unknown(*, code: str, fix: Fix) -> list[Finding]:
        return [
            Finding(code=code, severity="warning", verdict="unknown", message=reason, fixes=(fix,))
        ]

    if machine.status == DOWN:
        return unknown(code="node-down", fix=Fix(text="collect again when it is back"))
    if machine.status == BUSY:
        return unknown(code="node-busy", fix=_WAIT_LONGER)
    if machine.status == GARBLED:
        return unknown(code="node-garbled", fix=Fix(text="run `gpuwhy probe` on that node"))
    if machine.status == UNLABELLED:
        return unknown(code="node-unlabelled", fix=Fix(text="install GPU Feature Discovery"))
    if machine.status == PASTED_FAULT:
        return unknown(code="pasted-fault", fix=_HEALTH)
    if machine.status != "ok" and not _is_known(machine.status):
        reason = f"gpuwhy does not know the status {machine.status!r}"
        reason += f" ({machine.reason})" if machine.reason else ""
        return unknown(
            code="unknown-status", fix=Fix(text="read it with the release that saved it")
        )
    if machine.system.smi_sees_cuda is False:
        message = "the pasted nvidia-smi shows no CUDA version, so it found no working libcuda"
        return [Finding(code="no-libcuda", severity="warning", message=message, fixes=(_HEALTH,))]
    if machine.origin == "labels":
        message = "this node is known only by its labels: its host was not checked"
        return [Finding(code="host-not-checked", severity="note", message=message)]
    return []


def unread_gpus(machine: Machine) -> list[Finding]:
    """Returns a finding for the names in a paste or in labels that no table knows.

    Such a name may be no GPU at all. A probe's GPU is one, and its health needs no table.
    """
    unknown = (gpu.name or gpu.pci_id for gpu in machine.gpus if not gpu.compute_capability)
    names = list(filter(None, unknown))
    if machine.origin == "probe" or not names:
        return []
    return [
        Finding(
            code="unknown-gpu",
            severity="warning",
            verdict="unknown",
            message=f"gpuwhy knows no GPU called {listed(names)}",
            fixes=(Fix(text="probe that machine", command="gpuwhy probe --health"),),
        )
    ]


def _is_known(status: str) -> bool:
    from gpuwhy.judge.host.no_gpu import STATUSES  # a sound host's probe starts without these

    return status in STATUSES
