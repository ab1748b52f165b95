"""Builds the fake libcuda, and the environment that makes child processes load it."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_suffix(".c")
RTX_3090 = ("NVIDIA GeForce RTX 3090", "8.6")


@functools.cache
def build(*extra_sources):
    """A folder that holds libcuda.so.1. An extra C file may define `fake_extra_launch`."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the fake libcuda needs Linux and cc")
    folder = tempfile.TemporaryDirectory(prefix="fake-cuda-")
    flags = ["-O1", "-shared", "-fPIC", "-ffp-contract=off", "-Wl,-soname,libcuda.so.1"]
    library = Path(folder.name, "libcuda.so.1")
    subprocess.run(["cc", *flags, "-o", library, SOURCE, *extra_sources, "-lm"], check=True)
    return folder  # the cache keeps it until the process ends


def environment(gpus=(RTX_3090,), *, faults="", cuda=(13, 0), extra_sources=()):
    """Each GPU is (name, capability) or (name, capability, free bytes).

    `faults` is a space-separated list of `[GPU:]WHERE=ACTION`. WHERE is a function of the API, a
    kernel's name, `jit`, or a target such as `sm_80` in a fatbin. ACTION is an error number,
    `crash`, `hang`, or `wrong` for one flipped bit.
    """

    def row(name, capability, free=20 << 30):
        return f"{name}|{capability.replace('.', '')}|{free}"

    folders = [build(*extra_sources).name, os.environ.get("LD_LIBRARY_PATH")]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders)),
        "FAKE_CUDA_GPUS": ";".join(row(*gpu) for gpu in gpus),
        "FAKE_CUDA_FAULTS": faults,
        "FAKE_CUDA_VERSION": str(cuda[0] * 1000 + cuda[1] * 10),
    }


def install(monkeypatch, *arguments, **options):
    for name, value in environment(*arguments, **options).items():
        monkeypatch.setenv(name, value)
