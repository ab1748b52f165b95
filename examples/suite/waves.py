"""A project's device test: runs one kernel of waves.ptx, and prints its output as JSON.

A real project would run its own test program here, in any language.
"""

import ctypes
import json
import math
import sys
from pathlib import Path
from typing import Any

SKIPPED = 77
THREADS = 8


def on_gpu(kernel: str, kind: Any) -> list[float]:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        print("no NVIDIA driver", file=sys.stderr)
        sys.exit(SKIPPED)

    def call(name: str, *arguments: object) -> None:
        if code := getattr(cuda, name)(*arguments):
            sys.exit(f"{name} gave {code}")

    device, address, values = ctypes.c_int(), ctypes.c_uint64(), (kind * THREADS)()
    context, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    size = ctypes.c_size_t(ctypes.sizeof(values))
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)  # gpuwhy shows each test one GPU
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), Path(__file__).with_suffix(".ptx").read_bytes())
    call("cuModuleGetFunction", ctypes.byref(function), module, kernel.encode())
    call("cuMemAlloc_v2", ctypes.byref(address), size)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(address))
    call("cuLaunchKernel", function, 1, 1, 1, THREADS, 1, 1, 0, None, arguments, None)
    call("cuMemcpyDtoH_v2", values, address, size)
    return list(values)


if __name__ == "__main__":
    name = sys.argv[1]
    if name == "--cpu":
        print(json.dumps({"sine": [math.sin(n / 8) for n in range(THREADS)]}))
    else:
        kind = ctypes.c_uint32 if name == "squares" else ctypes.c_double
        print(json.dumps({name: on_gpu(name, kind)}))
