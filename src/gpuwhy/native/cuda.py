"""The CUDA driver API, loaded at run time, so that nothing links an NVIDIA library.

A driver can crash or hang its caller, and its state does not survive a fork: use this from a
child process (`gpuwhy.device.child`).
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from gpuwhy.facts.capability import Capability
from gpuwhy.facts.cuda_errors import CUDA_ERRORS, SYMBOL_NOT_FOUND, error_name

LIBRARY = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"

OUT_OF_MEMORY = 2

# CUdevice_attribute and CUjit_option. Source: the CUDA Driver API manual.
SM_COUNT = 16
INTEGRATED = 18
COMPUTE_MODE = 20
PCI_BUS, PCI_DEVICE, PCI_DOMAIN = 33, 34, 50
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76
_ERROR_LOG, _ERROR_LOG_SIZE = 5, 6

Shape = int | tuple[int, int, int]


class CudaError(Exception):
    """A call that failed. `code` is None when the library itself did not load."""

    def __init__(self, call: str, code: int | None, name: str, log: str = "") -> None:
        super().__init__(call, code, name, log)
        self.call, self.code, self.name, self.log = call, code, name, log

    def __str__(self) -> str:
        if self.code is None:
            return self.name
        return f"{self.call} gave {self.name} ({self.code})" + (f": {self.log}" if self.log else "")


class Cuda:
    """The library. Making one calls `cuInit`, unless `init` is false."""

    def __init__(self, library: str = LIBRARY, *, init: bool = True) -> None:
        try:
            if sys.platform == "win32":
                self._library = ctypes.WinDLL(library)
            else:
                self._library = ctypes.CDLL(library)
        except OSError as error:
            raise CudaError("dlopen", None, str(error)) from None
        if init:
            self.call("cuInit", c_uint(0))

    def has(self, function: str) -> bool:
        return hasattr(self._library, function)

    def status(self, function: str, *arguments: object) -> int:
        """A call's result. Plain ints are passed as C ints: wrap sizes and pointers."""
        if not self.has(function):
            return SYMBOL_NOT_FOUND
        return int(getattr(self._library, function)(*arguments))

    def call(self, function: str, *arguments: object) -> None:
        if code := self.status(function, *arguments):
            raise self.error(function, code)

    def fetch(self, function: str, kind: type[Any], *arguments: object) -> Any:
        """The value that a call writes through its first argument."""
        value = kind()
        self.call(function, byref(value), *arguments)
        return value.value

    def error(self, function: str, code: int, log: str = "") -> CudaError:
        name = ctypes.c_char_p()
        if code not in CUDA_ERRORS:
            self.status("cuGetErrorName", c_int(code), byref(name))
        text = name.value.decode("ascii", "replace") if name.value else error_name(code)
        return CudaError(function.removesuffix("_v2"), code, text, log)

    def version(self) -> tuple[int, int]:
        """The newest CUDA version that this library supports."""
        number = self.fetch("cuDriverGetVersion", c_int)
        return number // 1000, number % 1000 // 10

    def count(self) -> int:
        return int(self.fetch("cuDeviceGetCount", c_int))

    def device(self, ordinal: int) -> Device:
        return Device(self, ordinal)


class Device:
    def __init__(self, cuda: Cuda, ordinal: int) -> None:
        self.cuda = cuda
        self.ordinal = ordinal
        self.handle = c_int(cuda.fetch("cuDeviceGet", c_int, c_int(ordinal)))

    def attribute(self, number: int) -> int:
        return int(self.cuda.fetch("cuDeviceGetAttribute", c_int, c_int(number), self.handle))

    def name(self) -> str:
        text = ctypes.create_string_buffer(256)
        self.cuda.call("cuDeviceGetName", text, c_int(len(text)), self.handle)
        return text.value.decode("utf-8", "replace")

    def capability(self) -> Capability:
        return Capability((self.attribute(CAPABILITY_MAJOR), self.attribute(CAPABILITY_MINOR)))

    def uuid(self) -> str:
        """As nvidia-smi spells it. For a MIG instance it is the parent GPU's."""
        raw = ctypes.create_string_buffer(16)
        self.cuda.call("cuDeviceGetUuid", raw, self.handle)
        text = raw.raw.hex()
        return "-".join(("GPU", text[:8], text[8:12], text[12:16], text[16:20], text[20:]))

    def pci_address(self) -> str:
        """As sysfs spells it."""
        domain, bus, slot = map(self.attribute, (PCI_DOMAIN, PCI_BUS, PCI_DEVICE))
        return f"{domain:04x}:{bus:02x}:{slot:02x}.0"

    def memory_bytes(self) -> int:
        return int(self.cuda.fetch("cuDeviceTotalMem_v2", c_size_t, self.handle))

    @contextmanager
    def context(self) -> Iterator[Context]:
        """Makes the primary context current: the one that cuBLAS and the runtime also use."""
        handle = self.cuda.fetch("cuDevicePrimaryCtxRetain", c_void_p, self.handle)
        try:
            self.cuda.call("cuCtxSetCurrent", c_void_p(handle))
            yield Context(self)
        finally:
            self.cuda.status("cuDevicePrimaryCtxRelease_v2", self.handle)


class Context:
    """What is made here is freed with the context, if not before."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.cuda = device.cuda

    def synchronize(self) -> None:
        self.cuda.call("cuCtxSynchronize")

    def free_bytes(self) -> int:
        return int(self.cuda.fetch("cuMemGetInfo_v2", c_size_t, byref(c_size_t())))

    def load(self, image: bytes) -> Module:
        """From a fatbin, a cubin or PTX text. An error carries the compiler's log."""
        handle, log = c_void_p(), ctypes.create_string_buffer(2048)
        options = (c_int * 2)(_ERROR_LOG, _ERROR_LOG_SIZE)
        values = (c_void_p * 2)(ctypes.addressof(log), len(log))
        call = "cuModuleLoadDataEx"
        if code := self.cuda.status(call, byref(handle), image, c_uint(2), options, values):
            raise self.cuda.error(call, code, log.value.decode("utf-8", "replace").strip())
        return Module(self.cuda, handle)

    def try_load(self, image: bytes) -> int:
        """What `cuModuleLoadData` answers. The module is unloaded again."""
        handle = c_void_p()
        code = self.cuda.status("cuModuleLoadData", byref(handle), image)
        if code == 0:
            self.cuda.status("cuModuleUnload", handle)
        return code

    def allocate(self, size: int) -> Memory:
        return Memory(self.cuda, self.cuda.fetch("cuMemAlloc_v2", c_uint64, c_size_t(size)), size)

    def upload(self, data: bytes) -> Memory:
        memory = self.allocate(len(data))
        memory.write(data)
        return memory

    @contextmanager
    def pinned(self, size: int) -> Iterator[ctypes.Array[ctypes.c_char]]:
        """Page-locked host memory, which the GPU's copy engines reach directly."""
        address = self.cuda.fetch("cuMemAllocHost_v2", c_void_p, c_size_t(size))
        try:
            yield (ctypes.c_char * size).from_address(address)
        finally:
            self.cuda.status("cuMemFreeHost", c_void_p(address))

    def seconds(self, work: Callable[[], object]) -> float:
        """The GPU's own time for what `work` queues on the default stream, by two events."""
        start, end = (c_void_p(self.cuda.fetch("cuEventCreate", c_void_p, 0)) for _ in range(2))
        try:
            self.cuda.call("cuEventRecord", start, None)
            work()
            self.cuda.call("cuEventRecord", end, None)
            self.cuda.call("cuEventSynchronize", end)
            return float(self.cuda.fetch("cuEventElapsedTime", c_float, start, end)) / 1000
        finally:
            for event in (start, end):
                self.cuda.status("cuEventDestroy_v2", event)


class Memory:
    """Device memory. As a kernel's argument it stands for its address."""

    def __init__(self, cuda: Cuda, address: int, size: int) -> None:
        self._cuda = cuda
        self.address = address
        self.size = size

    def write(self, data: bytes | ctypes.Array[ctypes.c_char], offset: int = 0) -> None:
        if not 0 <= offset <= self.size - len(data):
            raise ValueError("the data does not fit")
        start = c_uint64(self.address + offset)
        self._cuda.call("cuMemcpyHtoD_v2", start, data, c_size_t(len(data)))

    def read_into(self, buffer: ctypes.Array[ctypes.c_char]) -> None:
        size = c_size_t(min(self.size, len(buffer)))
        self._cuda.call("cuMemcpyDtoH_v2", buffer, c_uint64(self.address), size)

    def read(self) -> bytes:
        buffer = ctypes.create_string_buffer(self.size)
        self.read_into(buffer)
        return buffer.raw

    def free(self) -> None:
        self._cuda.call("cuMemFree_v2", c_uint64(self.address))


class Module:
    def __init__(self, cuda: Cuda, handle: c_void_p) -> None:
        self._cuda = cuda
        self._handle = handle

    def function(self, name: str) -> Function:
        found = self._cuda.fetch("cuModuleGetFunction", c_void_p, self._handle, name.encode())
        return Function(self._cuda, c_void_p(found))


class Function:
    def __init__(self, cuda: Cuda, handle: c_void_p) -> None:
        self._cuda = cuda
        self._handle = handle

    def launch(
        self, grid: Shape, block: Shape, arguments: Sequence[Any], *, shared_bytes: int = 0
    ) -> None:
        """Queues it on the default stream. Each argument is a `Memory` or a ctypes value."""
        values = [c_uint64(a.address) if isinstance(a, Memory) else a for a in arguments]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        sizes = [n for s in (grid, block) for n in ((s, 1, 1) if isinstance(s, int) else s)]
        numbers = map(c_uint, (*sizes, shared_bytes))
        self._cuda.call("cuLaunchKernel", self._handle, *numbers, None, pointers, None)
