"""Finds the driver's libraries as the dynamic loader would."""

from __future__ import annotations

from gpuwhy.facts.ldso import LibrarySearch, cached_paths, expanded, library_path, preloaded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from gpuwhy.machine.host import Host
    from gpuwhy.model.kinds import Resolution
    from gpuwhy.model.software import Binary

LIBCUDA = "libcuda.so.1"
NVML = "libnvidia-ml.so.1"

_ELF_MACHINES = {"x86_64": 62, "aarch64": 183, "ppc64le": 21}
# Where hosts put the driver's libraries without always telling the loader.
_DRIVER_FOLDERS = (
    "/usr/lib/wsl/lib",
    "/run/opengl-driver/lib",
    "/usr/local/nvidia/lib64",
    "/usr/lib64-nvidia",
    "/usr/lib64",
    "/.singularity.d/libs",
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
)
_WINDOWS_LIBRARIES = {
    "nvml": ("{SystemRoot}/System32/nvml.dll", "{ProgramFiles}/NVIDIA Corporation/NVSMI/nvml.dll"),
    "libcuda": ("{SystemRoot}/System32/nvcuda.dll",),
}


def find_library(
    host: Host, name: str, program: Binary | None = None
) -> Iterator[tuple[str, Resolution]]:
    """Yields each file that could answer to a SONAME, and how it is found, in the loader's order.

    The search paths of a `program` count too, if its `path` is the real one.
    """
    cpu = host.uname()[3]
    seen = set()
    for path, how in _candidates(host, name, cpu, program):
        if path not in seen and _fits(host.read(path, 20), cpu):
            seen.add(path)
            yield path, how


def find_anywhere(host: Host, name: str, program: Binary | None = None) -> Iterator[str]:
    """Yields the files that the loader can find, and also the copies that it never tries."""
    cpu = host.uname()[3]
    by_default = []
    for path, how in find_library(host, name, program):
        if how == "default":
            by_default.append(path)
        else:
            yield path
    yield from (path for path in _cached(host, name, cpu)[1:] if _fits(host.read(path, 20), cpu))
    yield from by_default
    elsewhere = (f"{folder}/{name}" for folder in _DRIVER_FOLDERS)
    yield from (path for path in elsewhere if _fits(host.read(path, 20), cpu))


def driver_library(host: Host, source: str) -> str | None:
    """Returns the copy of "nvml" or "libcuda" that is likeliest to answer."""
    if host.system == "windows":
        folders = {
            "SystemRoot": host.environ.get("SYSTEMROOT", "C:/Windows"),
            "ProgramFiles": host.environ.get("PROGRAMFILES", "C:/Program Files"),
        }
        paths = (path.format(**folders) for path in _WINDOWS_LIBRARIES[source])
        return next(filter(host.exists, paths), None)
    name = NVML if source == "nvml" else LIBCUDA
    # On WSL a Linux driver's library may come first, and that one sees no GPU.
    own = f"/usr/lib/wsl/lib/{name}"
    found = (path for path in find_anywhere(host, name) if "/stubs/" not in host.realpath(path))
    return own if host.exists(own) else next(found, None)


def _candidates(
    host: Host, name: str, cpu: str, program: Binary | None
) -> Iterator[tuple[str, Resolution]]:
    for path in preloaded(host.environ, host.text("/etc/ld.so.preload") or ""):
        if "/" in path and path.rpartition("/")[2].startswith(name.rpartition(".")[0]):
            yield path, "LD_PRELOAD"
    origin = program.path.rpartition("/")[0] if program else "."
    search = LibrarySearch(
        cpu, read=host.read, exists=host.exists, cached=lambda soname: _cached(host, soname, cpu)
    )
    yield from search.candidates(
        name,
        rpath=expanded(program.rpath if program and not program.runpath else (), origin, cpu),
        library_path=expanded(library_path(host.environ), origin, cpu),
        runpath=expanded(program.runpath if program else (), origin, cpu),
        no_default_folders=bool(program and program.no_default_folders),
    )


def _cached(host: Host, name: str, cpu: str) -> list[str]:
    return cached_paths(host.read("/etc/ld.so.cache") or b"", name, cpu)


def _fits(header: bytes | None, cpu: str) -> bool:
    """The loader passes over a file for another CPU, and stops at any other, even a broken one."""
    if header is None or not header.startswith(b"\x7fELF"):
        return header is not None
    machine = int.from_bytes(header[18:20], "little")
    return machine == _ELF_MACHINES.get(cpu, machine)
