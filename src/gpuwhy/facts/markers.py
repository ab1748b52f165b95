"""The values that requirements' markers test (PEP 508), for a CPython that may be elsewhere."""

from __future__ import annotations

from gpuwhy.facts.platforms import cpu_of, system_of

# sys_platform, platform_system, os_name
_SYSTEMS = {
    "linux": ("linux", "Linux", "posix"),
    "windows": ("win32", "Windows", "nt"),
    "macos": ("darwin", "Darwin", "posix"),
}
_MACHINES = {"windows-x86_64": "AMD64", "windows-aarch64": "ARM64", "macos-aarch64": "arm64"}


def marker_values(platform: str, python: str) -> dict[str, str]:
    """`python` is 3.12.4, or 3.12 for its newest release."""
    major, minor, patch = [*python.removesuffix("t").split("."), "99"][:3]
    system = _SYSTEMS.get(system_of(platform), _SYSTEMS["linux"])
    return dict(zip(("sys_platform", "platform_system", "os_name"), system, strict=True)) | {
        "platform_machine": _MACHINES.get(platform, cpu_of(platform)),
        "platform_python_implementation": "CPython",
        "platform_release": "0",
        "platform_version": "",
        "implementation_name": "cpython",
        "implementation_version": f"{major}.{minor}.{patch}",
        "python_full_version": f"{major}.{minor}.{patch}",
        "python_version": f"{major}.{minor}",
    }
