"""Will this GPU software run on this NVIDIA machine, and if not, why, and what is the fix?

The names in `__all__` are the public API. Every submodule is internal.
"""

from __future__ import annotations

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpuwhy.api.check import check
    from gpuwhy.api.probe import probe
    from gpuwhy.api.scan import scan
    from gpuwhy.api.shim import shim_env, shim_status
    from gpuwhy.model.check import CheckResult
    from gpuwhy.model.errors import GpuwhyError
    from gpuwhy.model.finding import Finding
    from gpuwhy.model.health import HealthResult
    from gpuwhy.model.machine import Machine
    from gpuwhy.model.shim import ShimEnv, ShimStatus
    from gpuwhy.model.software import ScanResult

__all__ = [
    "CheckResult",
    "Finding",
    "GpuwhyError",
    "HealthResult",
    "Machine",
    "ScanResult",
    "ShimEnv",
    "ShimStatus",
    "check",
    "probe",
    "scan",
    "shim_env",
    "shim_status",
]

# Loaded at first use, so that `probe` does not pay for the rest.
_HOMES = {
    "check": "api.check",
    "probe": "api.probe",
    "scan": "api.scan",
    "shim_env": "api.shim",
    "shim_status": "api.shim",
    "CheckResult": "model.check",
    "Finding": "model.finding",
    "GpuwhyError": "model.errors",
    "HealthResult": "model.health",
    "Machine": "model.machine",
    "ScanResult": "model.software",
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
