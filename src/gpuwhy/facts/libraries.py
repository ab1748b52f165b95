"""Libraries and packages that gpuwhy knows by name.

Sources: the file lists of NVIDIA's wheels, conda packages and driver (README, "Listing of
Installed Components"); for Windows, Microsoft's "Windows API index" and Redistributable list.
"""

from __future__ import annotations

import re
from functools import lru_cache

_TOOLKIT = re.compile(
    r"(?:lib)?(cublas|cudart|cudnn|cufft|cufile|curand|cusolver|cusparselt|cusparse|cutensor|cudss"
    r"|nccl|npp|nvblas|nvjpeg|nvjitlink|nvrtc|nvshmem|nvfatbin|nvinfer|cupti|nvtoolsext)"
    r"[\w.-]*\.(?:so(?:\.[\w.]+)?|dll)"
)
# Profilers and debuggers hold small cubins for GPUs of every age, and load them only to measure.
_TOOL = re.compile(
    r"(?:^|/)(?:(?:lib)?(?:cupti|nvperf_[a-z_]+|pcsamplingutil|sanitizer-[a-z]+|cuinj|accinj)"
    r"(?:_static|64[\d_.]*|[-.]\w{8})?\.(?:so[.\d]*|dll|a|lib)$|(?:libcheckpoint\.so|checkpoint\.dll)$"
    r"|(?:nsight[-_](?:compute|systems)[^/]*|compute-sanitizer|cuda[^/]*/extras)/)"
)
_DRIVER = (
    r"lib(?:cuda|nvidia-[\w-]+|nvcuvid|nvoptix|cudadebugger|nvdla_\w+|nvcudla|dxcore)\.so[.\d]*"
    r"|(?:nvcuda|nvml|nvapi64|nvcuvid|nvencodeapi64|nvoptix)\.dll"
)
_TORCH = re.compile(r"(?:lib)?(?:torch(?:_(?:cpu|cuda|python))?|c10(?:_cuda)?)\.(?:so|dll)")
_COMPONENT = re.compile(
    r"(?:nvidia-(?:cu|nccl|nv|npp)|cuda-|cudatoolkit|cudnn|nccl|cutensor|cusparselt|nsight-|gds-"
    r"|/usr/local/cuda|/opt/nvidia"
    r"|lib(?:cublas|cudnn|cufft|cufile|curand|cusolver|cusparse|cudss|cutensor|nccl|npp|nv))"
)
# What a wheel may expect of any Linux. Source: auditwheel's manylinux policy.
_MANYLINUX = (
    r"(?:ld-linux[\w-]*|ld64|lib(?:c|m|mvec|dl|rt|pthread|util|nsl|resolv|anl|gcc_s|stdc\+\+|atomic|z"
    r"|expat|GL|X11|Xext|Xrender|ICE|SM|g(?:lib|object|thread)-2\.0))\.so\.\d"
)
_REDISTRIBUTABLE = r"(?:vcruntime|msvcp|vcomp|concrt|vccorlib|vcamp)\d+\w*\.dll"
_WINDOWS = frozenset(
    "advapi32 authz avicap32 avrt bcrypt bcryptprimitives cabinet cfgmgr32 combase comctl32 "  # noqa: SIM905
    "comdlg32 crypt32 cryptbase d2d1 d3d9 d3d11 d3d12 d3dcompiler_47 dbgeng dbghelp dcomp "
    "dinput8 directml dnsapi dsound dwmapi dwrite dxcore dxgi dxva2 evr gdi32 gdiplus glu32 hid "
    "imagehlp imm32 iphlpapi kernel32 kernelbase mf mfplat mfreadwrite mpr mscoree msi msimg32 "
    "msvcrt mswsock ncrypt netapi32 normaliz ntdll odbc32 ole32 oleacc oleaut32 opencl opengl32 "
    "pdh powrprof propsys psapi rpcrt4 sechost secur32 setupapi shcore shell32 shlwapi sspicli "
    "ucrtbase urlmon user32 userenv usp10 uxtheme version vulkan-1 wer winhttp wininet winmm "
    "winspool wintrust winusb wldap32 ws2_32 wsock32 wtsapi32".split()
)

# Symbols without a version do not say whose they are, but their names do.
SYMBOL_HOMES = (
    (r"_Z[A-Z]{0,4}(?:3c10|4c10d|2at|5torch|6caffe2)|aoti_torch_|THP[A-Z]", "libtorch.so"),
    (r"p?nccl[A-Z]", "libnccl.so"),
    (r"(?:__)?nvJitLink", "libnvJitLink.so"),
    (r"cudnn[A-Z]", "libcudnn.so"),
    (r"cublasLt[A-Z]", "libcublasLt.so"),
    (r"cublas[A-Z]", "libcublas.so"),
    (r"cusparseLt[A-Z]", "libcusparseLt.so"),
    (r"cusparse[A-Z]", "libcusparse.so"),
    (r"cusolver[A-Z]", "libcusolver.so"),
    (r"nvrtc[A-Z]", "libnvrtc.so"),
    (r"(?:__)?cuda[A-Z]", "libcudart.so"),
)

# cuDNN's main library only dispatches: it opens these by name at first use, and aborts without.
CUDNN_PARTS = {"8": ("ops_infer", "cnn_infer"), "9": ("graph", "ops", "cnn")}


def _name(path: str) -> str:
    return path.rpartition("/")[2].lower()


@lru_cache(maxsize=8192)
def normal_name(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


@lru_cache(maxsize=8192)
def toolkit_family(path: str) -> str | None:
    """cudnn for libcudnn_ops.so.9, cublas for cublasLt64_12.dll."""
    match = _TOOLKIT.fullmatch(_name(path))
    return match[1] if match and not re.search(r"\.(?:cpython|abi3)", match[0]) else None


def library_stem(path: str) -> str:
    """What all versions of a library share: libcudart, or cudart for cudart64_12.dll."""
    return re.sub(r"\.so(?:\..*)?$|(?:64_\d+(?:_\d+)?)?\.dll$", "", _name(path))


def is_extension(path: str) -> bool:
    """Tagged as a module of Python, which a plain NAME.so need not be."""
    return path.endswith((".abi3.so", ".pyd")) or (
        path.endswith(".so") and ".cpython-" in _name(path)
    )


def is_tool(path: str) -> bool:
    return _TOOL.search(path.lower()) is not None


def is_driver_library(name: str) -> bool:
    return re.fullmatch(_DRIVER, _name(name)) is not None


def is_torch_library(name: str) -> bool:
    return _TORCH.fullmatch(_name(name)) is not None


def is_cuda_library(name: str) -> bool:
    """Whoever links one of these means to use a GPU."""
    return bool(toolkit_family(name) or is_driver_library(name)) or (
        is_torch_library(name) and "cuda" in name
    )


def is_component(package: str) -> bool:
    """A piece of NVIDIA's toolkit, as a wheel, a conda or Debian package, or a folder."""
    return _COMPONENT.match(normal_name(package)) is not None


def is_redistributable(name: str) -> bool:
    return re.fullmatch(_REDISTRIBUTABLE, name.lower()) is not None


def is_part_of_linux(name: str) -> bool:
    return re.fullmatch(_MANYLINUX, name) is not None


def is_part_of_windows(name: str) -> bool:
    name = name.lower()
    return name.startswith(("api-ms-", "ext-ms-")) or name.rpartition(".")[0] in _WINDOWS
