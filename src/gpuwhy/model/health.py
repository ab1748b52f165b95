"""What `probe --health` returns."""

from __future__ import annotations

from gpuwhy.model.finding import Finding
from gpuwhy.model.machine import Machine


class HealthResult(Machine):
    """A probe with the host's faults. Saved, it is still a probe."""

    verdict: str  # pass, fail or incomplete
    summary: str  # one line, fit for a node's drain reason
    findings: tuple[Finding, ...] = ()
