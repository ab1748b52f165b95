"""NVML and libcuda as a probe sees them through ctypes, filling in the caller's memory."""
# ruff: noqa: N802

import ctypes
import struct
import uuid


def _store(target, data):
    ctypes.memmove(target, data, len(data))
    return 0


def _numbers(target, layout, *values):
    return _store(target, struct.pack(layout, *values))


def _location(gpu):
    return [int(part, 16) for part in gpu.address[:-2].split(":")]


class FakeNvml:
    """A handle is 100 times a GPU's position from 1, plus its MIG instance's from 1."""

    def __init__(self, version, gpus, init_error=0):
        self.version, self.gpus, self.init_error, self.started = version, gpus, init_error, 0

    def __getattr__(self, name):
        if not name.startswith("nvml") or not hasattr(type(self), name[4:]):
            raise AttributeError(name)
        return getattr(self, name[4:])

    def _gpu(self, handle):
        return self.gpus[handle.value // 100 - 1]

    def Init_v2(self):
        self.started += not self.init_error
        return self.init_error

    def Shutdown(self):
        self.started -= 1
        return 0

    def SystemGetDriverVersion(self, text, size):
        return _store(text, self.version.encode())

    def DeviceGetCount_v2(self, count):
        return _numbers(count, "I", len(self.gpus))

    def DeviceGetHandleByIndex_v2(self, index, handle):
        return 4 if self.gpus[index].open_error else _numbers(handle, "P", 100 * index + 100)

    def DeviceGetName(self, handle, text, size):
        return _store(text, self._gpu(handle).name.encode())

    def DeviceGetUUID(self, handle, text, size):
        gpu, instance = self._gpu(handle), handle.value % 100
        return _store(text, (gpu.mig[instance - 1][0] if instance else gpu.uuid).encode())

    def DeviceGetCudaComputeCapability(self, handle, major, minor):
        first, second = self._gpu(handle).capability
        return _numbers(major, "i", first) or _numbers(minor, "i", second)

    def DeviceGetMemoryInfo(self, handle, memory):
        total = self._gpu(handle).mib << 20
        return _numbers(memory, "3Q", total, total, 0) if total else 3

    def DeviceGetPciInfo_v3(self, handle, info):
        gpu = self._gpu(handle)
        return _numbers(info, "16x4I", *_location(gpu), gpu.device << 16 | 0x10DE)

    def DeviceGetMigMode(self, handle, mode, pending):
        return 3 if self._gpu(handle).mig is None else _numbers(mode, "I", 1)

    def DeviceGetMaxMigDeviceCount(self, handle, count):
        return _numbers(count, "I", 7)

    def DeviceGetMigDeviceHandleByIndex(self, parent, index, handle):
        there = index < len(self._gpu(parent).mig)
        return _numbers(handle, "P", parent.value + index + 1) if there else 6

    def DeviceGetAttributes_v2(self, handle, attributes):
        _, mib, sms = self._gpu(handle).mig[handle.value % 100 - 1]
        return _numbers(attributes, "I28xQ", sms, mib)


class FakeCuda:
    def __init__(self, gpus, version=12090):
        self.gpus, self.version = gpus, version

    def cuInit(self, flags):
        return 0 if self.gpus else 100

    def cuDriverGetVersion(self, version):
        return _numbers(version, "i", self.version)

    def cuDeviceGetCount(self, count):
        return _numbers(count, "i", len(self.gpus))

    def cuDeviceGet(self, device, index):
        return _numbers(device, "i", index)

    def cuDeviceGetName(self, text, size, device):
        return _store(text, self.gpus[device].name.encode())

    def cuDeviceGetUuid(self, raw, device):
        return _store(raw, uuid.UUID(self.gpus[device].uuid[4:]).bytes)

    def cuDeviceTotalMem_v2(self, memory, device):
        return _numbers(memory, "N", self.gpus[device].mib << 20)

    def cuDeviceGetAttribute(self, value, number, device):
        gpu = self.gpus[device]
        values = (gpu.sms, not gpu.mib, *_location(gpu), *gpu.capability)
        return _numbers(
            value, "i", dict(zip((16, 18, 50, 33, 34, 75, 76), values, strict=True))[number]
        )
