"""Is this machine fit for jobs? The host's faults and the hardware's, with what went unchecked."""

from __future__ import annotations

from gpuwhy.facts.health import CHECKS
from gpuwhy.judge.host.given import given_findings, unread_gpus
from gpuwhy.judge.host.hardware import state_findings
from gpuwhy.judge.host.recovery import gravest, recovery_of
from gpuwhy.judge.host.rules import host_findings
from gpuwhy.judge.host.xids import xid_findings
from gpuwhy.model.finding import SEVERITIES, Finding, gate_verdict
from gpuwhy.model.health import HealthCheck, HealthResult
from gpuwhy.model.machine import Hardware, Machine
from gpuwhy.model.wording import counted, listed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# Programs may run on the other GPUs, but a node with one of these is not fit for jobs.
_DEAD = ("gpu-failed", "driver-hung")
_DRAINING = (*_DEAD, "driver-library-mismatch")


def hardware_findings(machine: Machine) -> list[Finding]:
    """Returns errors first, and an Xid before the faults that it left. None limits a verdict."""
    present = state_findings(machine)
    remedies = (recovery_of(finding) for finding in present if finding.severity == "error")
    faulty = {remedy.pci_address for remedy in remedies if remedy}
    faulty |= {card.pci_address for card in machine.bus if card.state in ("failed", "hung")}
    findings = [*xid_findings(machine, faulty), *present]
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def hardware_warnings(machine: Machine) -> list[Finding]:
    """For `check`: software may well run on a sick machine, so its verdict stands."""
    return [
        finding._replace(severity="warning") if finding.severity == "error" else finding
        for finding in hardware_findings(machine)
    ]


def faults_of(machine: Machine) -> list[Finding]:
    """Returns what makes a node unfit for jobs, although it stops no software."""
    of_host = [f for f in host_findings(machine) if f.code in _DRAINING and not f.verdict]
    return [*(f for f in hardware_findings(machine) if f.severity == "error"), *of_host]


def judge_health(machine: Machine) -> HealthResult:
    of_hardware = hardware_findings(machine)
    errors = sum(finding.severity == "error" for finding in of_hardware)
    of_host = [*host_findings(machine), *given_findings(machine), *unread_gpus(machine)]
    findings = [*of_hardware[:errors], *of_host, *of_hardware[errors:]]
    verdict = gate_verdict(findings, fatal=_DRAINING)
    worst = [f for f in findings if gate_verdict([f], fatal=_DRAINING) == verdict]
    checks = tuple(checks_of(machine))
    action = gravest(map(action_for, worst)) if verdict == "fail" else "none"
    if verdict == "pass":
        summary = _all_well(machine, findings, checks)
    else:
        more = f" (and {len(worst) - 1} more)" if len(worst) > 1 else ""
        summary = f"{worst[0].code}: {worst[0].message}{more}"
        summary += f"; action: {action}" if errors else ""
    return HealthResult(
        **{name: getattr(machine, name) for name in Machine._fields},
        verdict=verdict,
        summary=summary,
        findings=tuple(findings),
        action=action,
        checks=checks,
    )


def action_for(finding: Finding) -> str:
    remedy = recovery_of(finding)
    return remedy.action if remedy else "reboot" if finding.code in _DEAD else "inspect"


def _all_well(machine: Machine, findings: list[Finding], checks: tuple[HealthCheck, ...]) -> str:
    driver = f" on driver {machine.driver.version}" if machine.driver.version else ""
    parts = [f"no fault found: {counted(len(machine.gpus), 'GPU')}{driver}"]
    if not any(check.read for check in checks if check.name in CHECKS):
        parts.append("hardware not checked")
    if warnings := [finding.code for finding in findings if finding.severity == "warning"]:
        parts.append(f"{counted(len(warnings), 'warning')}: {listed(warnings)}")
    return "; ".join(parts)


def checks_of(machine: Machine) -> Iterator[HealthCheck]:
    """A check counts as read only if it was read on every GPU that has the feature."""
    hardware = machine.hardware or Hardware()
    if machine.origin != "probe":
        absent = f"the {'paste does' if machine.origin == 'paste' else 'labels do'} not show it"
    else:
        absent = "the driver does not tell" if machine.hardware else "this probe did not look"
    for name, field in CHECKS.items() if machine.gpus else ():
        unread = [gpu for gpu in hardware.gpus if getattr(gpu, field) is None]
        reasons = [gpu.unread.get(name, absent) for gpu in unread]
        if len(unread) < len(hardware.gpus):
            reasons = [reason for reason in reasons if reason != "not supported"]
        why = hardware.gpus_unread or (listed(reasons) if hardware.gpus else absent)
        yield HealthCheck(name=name, read=not why, why=why or None)
    if machine.gpus:
        # The first release took a failed registration for a finished one.
        read = machine.hardware is not None and all(gpu.fabric for gpu in machine.gpus)
        why = hardware.gpus_unread or absent
        yield HealthCheck(name="fabric", read=read, why=None if read else why)
    counts, logged = bool(hardware.expected_gpus), bool(hardware.log)
    yield HealthCheck(name="GPU count", read=counts, why=None if counts else "needs --expect-gpus")
    yield HealthCheck(
        name="Xids", read=logged, why=None if logged else hardware.log_unread or absent
    )
