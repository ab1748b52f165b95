"""The printed lists, through the real nvcc and CMake, and then through `check`."""

import re
import subprocess

import pytest

import gpuwhy

SETS = [
    ["T4"],
    ["A100", "RTX 3090", "RTX 4090"],
    ["RTX 3090", "L40S"],
    ["T4", "A10", "H100"],
    ["H100", "B200", "RTX 5090"],
    ["B200", "B300"],
    ["GB10", "GH200"],
    ["GB10", "RTX 5090", "--ptx"],
    ["Jetson AGX Orin", "A100", "Jetson AGX Thor"],
    ["T4", "A100", "RTX 4090", "H200", "B300", "RTX 5080", "--ptx"],
]
PROJECT = """cmake_minimum_required(VERSION 3.18)
project(demo CUDA)
add_library(demo SHARED kernel.cu)
"""


def run(command, folder):
    return subprocess.run(
        command, shell=True, cwd=folder, check=True, stdout=subprocess.PIPE
    ).stdout


@pytest.mark.parametrize("words", SETS, ids=", ".join)
def test_the_list_builds_and_runs(words, cli, tmp_path):
    toolkit = re.search(rb"release (\d+\.\d+)", run("nvcc --version", tmp_path))[1].decode()
    gpus = [word for word in words if word != "--ptx"]
    options = [*(f"--gpu={gpu}" for gpu in gpus), *(set(words) - set(gpus)), "--cuda", toolkit]
    text = cli("pick", "archs", *options).out
    printed = dict(re.findall(r"^  (CMake|nvcc) +(.*)", text, re.MULTILINE))
    (tmp_path / "kernel.cu").write_text(
        "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    run(f"nvcc -shared -Xcompiler -fPIC {printed['nvcc']} kernel.cu -o direct.so", tmp_path)
    run(f"cmake -S . -B build {printed['CMake']} && cmake --build build", tmp_path)
    targets = set(cli("pick", "archs", *options, "--json").json["targets"])
    for library in (tmp_path / "direct.so", tmp_path / "build" / "libdemo.so"):
        (file,) = gpuwhy.scan(library).files
        assert {*file.sass, *file.ptx} == targets
        # The host code is for this CPU, whichever CPU those GPUs are sold with.
        checked = gpuwhy.check(library, gpus=gpus, platform=file.platform)
        assert [result.verdict for result in checked.results] == ["runs"] * len(gpus)
