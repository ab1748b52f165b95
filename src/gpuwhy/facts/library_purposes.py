"""What each of NVIDIA's libraries is for, and which of its files every use of it needs.

Sources: each library's own documentation; for cuDNN's parts, its "Developer Guide" and the wheels
of 8.9, 9.1 and 9.29.
"""

import re
from typing import NamedTuple

from gpuwhy.facts.libraries import toolkit_family


class Purpose(NamedTuple):
    feature: str  # in its users' words
    essential: bool = False  # whoever loads it does nearly nothing on a GPU without it
    since: tuple[int, int] = (0, 0)  # older GPUs never had the feature


_PURPOSES = {
    "cublas": Purpose("matrix products", essential=True),
    "nvinfer": Purpose("TensorRT", essential=True),
    "cudnn": Purpose("convolutions, through cuDNN"),
    "cufft": Purpose("Fourier transforms, through cuFFT"),
    "curand": Purpose("random numbers, through cuRAND"),
    "cusolver": Purpose("linear algebra, through cuSOLVER"),
    "cusparse": Purpose("sparse matrices, through cuSPARSE"),
    "cusparselt": Purpose("2:4 sparsity, through cuSPARSELt", since=(8, 0)),
    "cutensor": Purpose("tensor contractions, through cuTENSOR"),
    "cudss": Purpose("sparse solvers, through cuDSS"),
    "nccl": Purpose("work across several GPUs, through NCCL"),
    "nvshmem": Purpose("memory shared across GPUs, through NVSHMEM", since=(7, 0)),
    "npp": Purpose("image processing, through NPP"),
    "nvjpeg": Purpose("JPEG decoding on the GPU"),
}
# The library turns to these only for some operations or GPUs, and has other ways.
_SIDE_PART = re.compile(
    r"cudnn_(?:engines_(?!precompiled)|heuristic|ext|adv|\w+_train)|cusolvermg|cufftw|nvblas"
    r"|nvshmem_(?!host)|nvinfer_"
)


def purpose_of(path: str) -> Purpose | None:
    return _PURPOSES.get(toolkit_family(path) or "")


def features_of(*families: str) -> tuple[str, ...]:
    """Returns what those libraries, such as "cudnn", are for."""
    return tuple(_PURPOSES[family].feature for family in families)


def is_side_part(path: str) -> bool:
    return _SIDE_PART.search(path.rpartition("/")[2].lower()) is not None
