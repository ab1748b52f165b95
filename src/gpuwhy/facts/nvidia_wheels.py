"""Which of NVIDIA's wheels and conda-forge's packages holds a library.

Sources: the wheels' own file lists for CUDA 11 to 13; conda-forge's package names.
"""

from __future__ import annotations

import re
from functools import lru_cache

from gpuwhy.record import Record


class Component(Record):
    wheel: str  # between `nvidia-` and `-cu12`
    conda: str
    # The SONAME's number under each CUDA major. None: the library has version numbers of its own.
    numbers: tuple[int, int, int] | None = (11, 12, 13)
    releases: str | None = None  # that hold it, where the SONAME's number is not their major


MAJORS = (11, 12, 13)
# By the start of the library's name, longest first.
COMPONENTS = {
    "cusparselt": Component(wheel="cusparselt", conda="cusparselt", numbers=None),
    "nvtoolsext": Component(wheel="nvtx", conda="cuda-nvtx", numbers=(1, 1, -1), releases="<12.9"),
    "nvjitlink": Component(wheel="nvjitlink", conda="libnvjitlink"),
    "cusolver": Component(wheel="cusolver", conda="libcusolver", numbers=(11, 11, 12)),
    "cusparse": Component(wheel="cusparse", conda="libcusparse", numbers=(11, 12, 12)),
    "nvshmem": Component(wheel="nvshmem", conda="libnvshmem3", numbers=None),
    "cublas": Component(wheel="cublas", conda="libcublas"),
    "cudart": Component(wheel="cuda-runtime", conda="cuda-cudart"),
    "cufile": Component(wheel="cufile", conda="libcufile", numbers=(-1, 0, 0), releases=""),
    "curand": Component(wheel="curand", conda="libcurand", numbers=(10, 10, 10)),
    "nvjpeg": Component(wheel="nvjpeg", conda="libnvjpeg"),
    "cudnn": Component(wheel="cudnn", conda="cudnn", numbers=None),
    "cufft": Component(wheel="cufft", conda="libcufft", numbers=(10, 11, 12)),
    "cupti": Component(wheel="cuda-cupti", conda="cuda-cupti"),
    "nvrtc": Component(wheel="cuda-nvrtc", conda="cuda-nvrtc"),
    "nccl": Component(wheel="nccl", conda="nccl", numbers=None),
    "npp": Component(wheel="npp", conda="libnpp"),
}
# By wheel: the others that it requires. Sources: their metadata for CUDA 12 and 13.
BROUGHT_ALONG = {
    "cublas": ("cuda-nvrtc",),
    "cudnn": ("cublas",),
    "cufft": ("nvjitlink",),
    "cusolver": ("cublas", "cusparse", "nvjitlink"),
    "cusparse": ("nvjitlink",),
    "cudss": ("cublas",),
}
NVCC = Component(wheel="cuda-nvcc", conda="cuda-nvcc")
_WITH_TORCH = {row.wheel for row in COMPONENTS.values()} - {"npp", "nvjpeg"}
# 9.11 dropped the GPUs before Turing. Source: cuDNN 9.11 release notes.
LAST_CUDNN_BEFORE_TURING = "9.10"


@lru_cache(maxsize=1024)
def component_of(library: str) -> tuple[Component, int] | None:
    """From libcublasLt.so.12 or cublas64_12.dll, with the number that it asks for."""
    found = re.fullmatch(r"(?:lib)?([\w-]+?)(?:\.so\.|64_)(\d{1,3})[\d._]*(dll)?", library.lower())
    if not found or found[1].startswith(("nvjpeg2k", "cublasmp", "cufftmp", "cusolvermp")):
        return None
    # Windows spells 11.0 as 110, and 12.0 as 120.
    number = int(found[2]) // 10 if found[3] and len(found[2]) == 3 else int(found[2])
    return next(
        ((row, number) for key, row in COMPONENTS.items() if found[1].startswith(key)), None
    )


def majors_with(component: Component, number: int) -> list[int]:
    """The CUDA majors whose build of the library has this number."""
    if component.wheel in ("cusparselt", "nvshmem"):
        return [12, 13]
    if component.numbers is None:
        return [
            major for major in MAJORS if major < 13 or (component.wheel, number) != ("cudnn", 8)
        ]
    return [major for major, own in zip(MAJORS, component.numbers, strict=True) if own == number]


def oldest_major_of(library: str) -> int | None:
    """Returns the oldest CUDA whose toolkit has a library of this name."""
    found = component_of(library)
    if found is None or found[0].numbers is None:
        return None
    later = found[1] if found[0].numbers == MAJORS and found[1] > MAJORS[-1] else None
    return min(majors_with(*found), default=later)


def wheel_name(component: Component, major: int) -> str:
    """From CUDA 13 the toolkit's own wheels have no suffix."""
    bare = major >= 13 and component.numbers is not None
    return f"nvidia-{component.wheel}" + ("" if bare else f"-cu{major}")


def wheel_folder(component: Component, major: int) -> str:
    """Under site-packages; it holds lib/ and bin/."""
    if major >= 13 and component.numbers is not None:
        return f"nvidia/cu{major}"
    return f"nvidia/{component.wheel.replace('-', '_')}"


def overwrites(wheel: str, major: int) -> bool:
    """Whether torch for this CUDA major brings a twin that shares this installed wheel's paths."""
    found = re.fullmatch(r"nvidia-(.+)-cu(\d\d)", wheel)
    if not found or int(found[2]) == major or found[1] not in _WITH_TORCH:
        return False
    apart = any(row.wheel == found[1] and row.numbers is None for row in COMPONENTS.values())
    return apart or major < 13
