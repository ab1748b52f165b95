"""On a discrete GPU the shim must change no answer, and cost next to nothing."""

import importlib.util
import re
import shutil
import subprocess
import sys

import pytest

import gpuwhy

SHIM = [sys.executable, "-m", "gpuwhy", "shim"]
# Rows and sections of `nvidia-smi -q` that move by themselves.
MOVING = re.compile(
    r"Timestamp|Throughput|Temp|Power Draw|Performance State|Used|Free|Current|Clocks?$|"
    r"Clocks Event|Utilization|Processes|Voltage|Latest|Fan Speed"
)
PYNVML = """
import ctypes, pynvml as n
n.nvmlInit()
gpu = n.nvmlDeviceGetHandleByIndex(0)
print(n.nvmlSystemGetDriverVersion(), n.nvmlDeviceGetCount(), n.nvmlDeviceGetPciInfo(gpu).busId)
print([n.nvmlDeviceGetMemoryInfo(gpu, version).total for version in (None, n.nvmlMemory_v2)])
for name in '''Name UUID Brand CudaComputeCapability VbiosVersion Architecture NumGpuCores NumFans
    FanSpeed MemoryBusWidth MaxPcieLinkGeneration MaxPcieLinkWidth GpuMaxPcieLinkGeneration
    CurrPcieLinkWidth PcieLinkMaxSpeed PowerManagementDefaultLimit EccMode MigMode'''.split():
    try:
        print(name, getattr(n, "nvmlDeviceGet" + name)(gpu))
    except n.NVMLError as error:
        print(name, error)
print(hasattr(ctypes.CDLL("libnvidia-ml.so.1"), "gpuwhy_nvml_proxy"))
"""
TORCH = """
import ctypes, torch
print(torch.cuda.device_count(), torch.cuda.get_device_properties(0), torch.cuda.mem_get_info()[1])
print(torch.arange(1000, device="cuda").sum().item(), torch.cuda.device_memory_used() > 0)
print(hasattr(ctypes.CDLL("libnvidia-ml.so.1"), "gpuwhy_nvml_proxy"))
"""


@pytest.fixture
def shim():
    gpus = gpuwhy.probe().gpus
    if not gpus or any(gpu.unified_memory for gpu in gpus) or not shutil.which("cc"):
        pytest.skip("this needs discrete GPUs only, and cc")
    return gpuwhy.shim_env()


def both(*command):
    return [
        subprocess.check_output([*start, *command], text=True) for start in ([], [*SHIM, "run"])
    ]


def static_rows(text):
    rows, skipping = [], None
    for row in filter(str.strip, text.splitlines()):
        depth = len(row) - len(row.lstrip())
        if skipping is None or depth <= skipping:
            skipping = depth if MOVING.search(row.partition(" : ")[0].strip()) else None
            rows += [row] if skipping is None else []
    return rows


def test_status(shim):
    print(subprocess.check_output([*SHIM, "status"], text=True))
    assert (gpuwhy.shim_status().state, shim.backend) == ("not-needed", "nvml")


def test_nvidia_smi_gives_the_same(shim):
    if not shutil.which("nvidia-smi"):
        pytest.skip("there is no nvidia-smi")
    before, after = map(static_rows, both("nvidia-smi", "-q"))
    print(len(before), "static rows")
    assert len(before) > 50
    assert after == before
    trace = [*SHIM, "run", "env", "LD_DEBUG=bindings", "nvidia-smi", "-q", "-d", "MEMORY"]
    bindings = subprocess.run(trace, capture_output=True, text=True).stderr
    assert re.search(
        rf"to {re.escape(shim.folder)}/libnvidia-ml.*nvmlDeviceGetMemoryInfo", bindings
    )


@pytest.mark.parametrize(
    ("module", "script"), [("pynvml", PYNVML), ("torch", TORCH)], ids=["pynvml", "torch"]
)
def test_python_clients_give_the_same(shim, module, script):
    if not importlib.util.find_spec(module):
        pytest.skip(f"there is no {module}")
    before, after = (text.splitlines() for text in both(sys.executable, "-c", script))
    print(*after, sep="\n")
    assert (before.pop(), after.pop()) == ("False", "True")
    assert after == before
