"""The shipped kernels against the pinned ptxas. Run by `make test-selftest`."""

import os
import subprocess
from pathlib import Path

import pytest

from gpuwhy.facts.toolkits import TARGETS
from kernels import build

PTXAS = Path(os.environ["PTXAS"])
# The ISAs from sm_50's first, and the targets, that a kernel could have declared.
ISAS = [(4, 0), (4, 1), (4, 2), (4, 3), (5, 0), (6, 0), (6, 1), (6, 2), (6, 3)]
NUMBERS = [50, 52, 53, 60, 61, 62, 70]


def assembles(folder, kernel, arch="sm_90"):
    isa = ".".join(map(str, kernel.isa))
    head = f".version {isa}\n.target sm_{kernel.target}\n.address_size 64\n"
    (folder / "k.ptx").write_text(head + kernel.text)
    command = [PTXAS, f"-arch={arch}", "k.ptx", "-o", "k.cubin"]
    return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


def test_the_shipped_files_are_what_ptxas_makes(tmp_path):
    build.build(PTXAS, tmp_path)
    made, shipped = (
        {f.name: f.read_bytes() for f in d.iterdir()} for d in (tmp_path, build.SHIPPED)
    )
    assert made == shipped


@pytest.mark.parametrize("source", sorted(build.SOURCES.glob("*.ptx")), ids=lambda path: path.stem)
def test_each_kernel_declares_the_lowest_target_and_isa(source, tmp_path):
    kernel = build.read_kernel(source)
    lower = [kernel._replace(isa=isa) for isa in ISAS if isa < kernel.isa]
    lower += [kernel._replace(target=number) for number in NUMBERS if number < kernel.target]
    assert assembles(tmp_path, kernel)
    assert not any(assembles(tmp_path, each) for each in lower)


def test_the_ptx_compiles_for_every_gpu_that_this_ptxas_knows(tmp_path):
    known = [
        int(name[3:])
        for name, (first, last, _) in TARGETS.items()
        if name[3:].isdigit() and first <= (12, 9) <= (last or (12, 9))
    ]
    modules = build.modules()
    for number in known:
        (tmp_path / "k.ptx").write_text(modules[max(n for n in modules if n <= number)])
        subprocess.run([PTXAS, f"-arch=sm_{number}", "k.ptx"], cwd=tmp_path, check=True)
    assert {50, 75, 87, 121} <= set(known)
