"""Platforms, spelled system-cpu: linux-x86_64, linux-aarch64, windows-x86_64."""

from __future__ import annotations

LINUX_X86_64 = "linux-x86_64"
LINUX_AARCH64 = "linux-aarch64"
WINDOWS_X86_64 = "windows-x86_64"

# Longest spelling first. They cover wheel tags, conda subdirs, Docker, uname and Rust triples.
_CPUS = (
    ("x86_64", ("x86_64", "amd64", "x64")),
    ("aarch64", ("aarch64", "arm64", "sbsa")),
    ("ppc64le", ("ppc64le",)),
    ("s390x", ("s390x",)),
    ("riscv64", ("riscv64",)),
    ("x86", ("i686", "i386", "win32")),
    ("arm", ("armv7l", "armv6l", "armhf")),
)
_SYSTEMS = (("macos", ("macos", "darwin", "osx")), ("windows", ("win",)), ("linux", ("linux",)))


def parse_platform(text: str) -> str | None:
    """A platform from any usual spelling. A system alone means x86_64; a CPU alone, Linux."""
    word = text.strip().lower().replace("-", "_")
    cpu = next((name for name, forms in _CPUS if any(form in word for form in forms)), None)
    system = next((name for name, forms in _SYSTEMS if any(form in word for form in forms)), None)
    if cpu is None:
        bare = word.removesuffix("64").rstrip("_") in ("linux", "win", "windows")
        if not bare and system != "macos":
            return None
        cpu = "x86_64"
    return f"{system or 'linux'}-{cpu}"


def system_of(platform: str) -> str:
    return platform.partition("-")[0]


def cpu_of(platform: str) -> str:
    return platform.partition("-")[2]
