"""Will this GPU software run on this NVIDIA machine, and if not, why, and what is the fix?

The names in `__all__` are the public API. Every submodule is internal.
"""

from __future__ import annotations

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpuwhy.api.audit import audit
    from gpuwhy.api.check import check
    from gpuwhy.api.cluster import probe_slurm
    from gpuwhy.api.diff import diff
    from gpuwhy.api.explain import explain
    from gpuwhy.api.pick import pick_archs, pick_torch
    from gpuwhy.api.probe import probe
    from gpuwhy.api.rate import rate
    from gpuwhy.api.scan import scan
    from gpuwhy.api.selftest import selftest
    from gpuwhy.api.selftest_summary import selftest_summary
    from gpuwhy.api.shim import shim_env, shim_status
    from gpuwhy.api.unlock import unlock_plan, unlock_report, unlock_status
    from gpuwhy.model.audit import AuditResult
    from gpuwhy.model.check import CheckResult
    from gpuwhy.model.diff import DiffResult
    from gpuwhy.model.errors import GpuwhyError
    from gpuwhy.model.explain import ExplainResult
    from gpuwhy.model.finding import Finding
    from gpuwhy.model.fleet import ClusterProbe
    from gpuwhy.model.health import HealthResult
    from gpuwhy.model.machine import Machine
    from gpuwhy.model.pick import PickArchsResult, PickTorchResult
    from gpuwhy.model.rate import RateResult
    from gpuwhy.model.selftest import SelftestResult, SelftestSummary
    from gpuwhy.model.shim import ShimEnv, ShimStatus
    from gpuwhy.model.software import ScanResult
    from gpuwhy.model.unlock import UnlockPlan, UnlockReport, UnlockStatus

__all__ = [
    "AuditResult",
    "CheckResult",
    "ClusterProbe",
    "DiffResult",
    "ExplainResult",
    "Finding",
    "GpuwhyError",
    "HealthResult",
    "Machine",
    "PickArchsResult",
    "PickTorchResult",
    "RateResult",
    "ScanResult",
    "SelftestResult",
    "SelftestSummary",
    "ShimEnv",
    "ShimStatus",
    "UnlockPlan",
    "UnlockReport",
    "UnlockStatus",
    "audit",
    "check",
    "diff",
    "explain",
    "pick_archs",
    "pick_torch",
    "probe",
    "probe_slurm",
    "rate",
    "scan",
    "selftest",
    "selftest_summary",
    "shim_env",
    "shim_status",
    "unlock_plan",
    "unlock_report",
    "unlock_status",
]

# Loaded at first use, so that `probe` does not pay for the rest.
_HOMES = {
    "audit": "api.audit",
    "check": "api.check",
    "diff": "api.diff",
    "explain": "api.explain",
    "pick_archs": "api.pick",
    "pick_torch": "api.pick",
    "probe": "api.probe",
    "probe_slurm": "api.cluster",
    "rate": "api.rate",
    "scan": "api.scan",
    "unlock_plan": "api.unlock",
    "unlock_report": "api.unlock",
    "unlock_status": "api.unlock",
    "selftest": "api.selftest",
    "selftest_summary": "api.selftest_summary",
    "shim_env": "api.shim",
    "shim_status": "api.shim",
    "AuditResult": "model.audit",
    "CheckResult": "model.check",
    "DiffResult": "model.diff",
    "ClusterProbe": "model.fleet",
    "ExplainResult": "model.explain",
    "PickArchsResult": "model.pick",
    "PickTorchResult": "model.pick",
    "Finding": "model.finding",
    "GpuwhyError": "model.errors",
    "HealthResult": "model.health",
    "Machine": "model.machine",
    "RateResult": "model.rate",
    "ScanResult": "model.software",
    "UnlockPlan": "model.unlock",
    "UnlockReport": "model.unlock",
    "UnlockStatus": "model.unlock",
    "SelftestResult": "model.selftest",
    "SelftestSummary": "model.selftest",
    "ShimEnv": "model.shim",
    "ShimStatus": "model.shim",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'gpuwhy' has no attribute {name!r}")
        return getattr(__import__(f"gpuwhy.{_HOMES[name]}", fromlist=[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
