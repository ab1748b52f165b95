"""Triton, which compiles every kernel while it runs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuwhy.facts.errors.sign import Reason, Sign
from gpuwhy.facts.versions import Version
from gpuwhy.frameworks.base import Build, Change, Files, FileUse, Framework, Refusal, Switch, Tool
from gpuwhy.model.software import Package
from gpuwhy.model.trial import Trial
from gpuwhy.record import FrozenDict

_TRIAL = """
import torch, triton, triton.language as tl

@triton.jit
def square(source, target):
    places = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(target + places, tl.dot(tl.load(source + places), tl.load(source + places)))

on_gpu(isinstance(square, triton.runtime.JITFunction))
matrix = torch.tensor(MATRIX, device="cuda")
result = torch.zeros_like(matrix)
square[(1,)](matrix, result)
expect(result, SQUARE)
"""
_SIGNS = (
    Sign(
        "no-c-compiler",
        "Triton builds a launcher before its first kernel, and found no C compiler",
        "failed to find c compiler",
        (
            Reason(
                "no-c-compiler",
                "no C compiler is installed, as in most slim and runtime images",
                "install gcc, or name a compiler in CC",
                codes="compiler-missing",
            ),
        ),
    ),
    Sign(
        "triton-launcher",
        "Triton could not compile its launcher",
        "returned non-zero exit status",
        ("no-python-headers no-libcuda-to-link",),
        pattern=r"cuda_utils[^\n]{0,1500}returned non-zero exit status",
        vague=True,
    ),
    Sign(
        "triton-old-gpu",
        "Triton does not support a GPU this old",
        "too old to be supported by the triton gpu compiler",
        fix="run without torch.compile (TORCHDYNAMO_DISABLE=1), or use a newer GPU",
    ),
    Sign(
        "triton-new-gpu",
        "this Triton does not know the GPU",
        "computecapability not supported",
        ("gpu-too-new",),
    ),
    Sign(
        "triton-resources",
        "the kernel's blocks need more shared memory than this GPU has; the setup is not at fault",
        "out of resource: shared memory",
        fix="use smaller block sizes or fewer num_stages, or a release that is tuned for this GPU",
        kind="program",
    ),
    Sign(
        "no-triton",
        "Triton is not installed; PyPI's is for Linux only",
        "cannot find a working triton installation|no module named 'triton'",
        fix="install triton, on Windows triton-windows, or run without torch.compile",
        kind="guess",
        unless=r"a matching triton is not available",  # xFormers does without it
    ),
    Sign(
        "triton-no-driver",
        "Triton found no GPU",
        "active drivers ([]). there should only be one",
        ("container cpu-only no-driver",),
        vague=True,
    ),
)


class Ptxas(NamedTuple):
    """What a Triton release bundles. Source: the wheels, and their get_ptxas."""

    first: Version
    release: str
    blackwell: str | None = None  # the release of ptxas-blackwell
    blackwell_from: int = 10  # the first major compute capability that goes to it
    blackwell_variable: str = "TRITON_PTXAS_BLACKWELL_PATH"


_BUNDLED = (
    Ptxas((3, 9), "12.9", "13.4", blackwell_from=9),
    Ptxas((3, 8), "12.9", "13.3"),
    Ptxas((3, 7), "12.8", "13.1"),
    Ptxas((3, 6), "12.8", "12.9"),
    Ptxas((3, 4), "12.8"),
    Ptxas((3, 3), "12.4", "12.8", blackwell_variable="TRITON_PTXAS_PATH"),
    Ptxas((3, 0), "12.4"),
    Ptxas((2, 2), "12.3"),
    Ptxas((2, 1), "12.1"),
    Ptxas((), "12.0"),
)
_BIN = "triton/backends/nvidia/bin"


class Triton(Framework):
    name = "triton"
    packages = r"(?:pytorch-|torch)?triton(?:-windows)?"
    signs = _SIGNS
    read_up_to = (3, 9)
    systems = ("linux", "windows")
    proven = True
    compiles_kernels = True
    switches = (Switch("TRITON_INTERPRET", r"1"),)  # source: runtime/jit.py
    trial_variables = FrozenDict(TRITON_HOME="{scratch}", TRITON_CACHE_DIR="{scratch}")

    def read(self, package: Package, files: Files) -> dict[str, str]:
        names = [name for name in files.names(_BIN) if name.startswith("ptxas")]
        facts = {"ptxas": " ".join(sorted(names))} if names else {}
        if re.search(r"(?m)^cuda[^=\n]*= *['\"]\d", files.text("torch/version.py")):
            facts["torch"] = "cuda"
        return facts

    def files(self, build: Build) -> Iterator[FileUse]:
        yield FileUse(r"triton/_C/libtriton\.", "core")
        # The profiler, and samples of plug-ins. Source: the wheel of 3.8.
        yield FileUse(r"triton/(?:plugins|instrumentation)/|libproton|/lib/cupti", "optional")

    def gpu_refusal(self, build: Build, capability: tuple[int, int]) -> Refusal | None:
        # A newer ptxas does not help. Source: compiling `tl.dot` for 12.0 with 3.1.0 and 3.2.0.
        if capability < (10, 0) or not (0,) < build.release < (3, 3):
            return None
        newer = [f"{build.name}>=3.3.1"]
        return Refusal(
            about=build.name,
            reason="predates this GPU, and so does its ptxas",
            shows="computeCapability not supported",
            changes=[Change("upgrade Triton", install=newer, conda=newer)],
            code="compiler-too-old",
        )

    def tools(self, build: Build) -> Iterator[Tool]:
        row = next(row for row in _BUNDLED if build.release >= row.first)
        exe = ".exe" if build.windows else ""
        found = build.facts.get("ptxas")
        # triton-windows 3.8 has one ptxas for all GPUs, and brings its own C compiler.
        split = "ptxas-blackwell" in found if found else bool(row.blackwell and not exe)
        yield Tool(
            "ptxas",
            places=(f"{_BIN}/ptxas{exe}", "triton/third_party/cuda/bin/ptxas"),
            variable="TRITON_PTXAS_PATH",
            release=None if exe else row.release,
            below_major=row.blackwell_from if split else None,
        )
        if split:
            yield Tool(
                "ptxas",
                places=(f"{_BIN}/ptxas-blackwell{exe}",),
                variable=row.blackwell_variable,
                release=row.blackwell,
                from_major=row.blackwell_from,
            )
        if not build.windows:
            # It builds a small C module before its first kernel. Source: runtime/build.py.
            yield Tool("cc", places=("gcc", "clang"), variable="CC")
            yield Tool("Python.h")

    def trial(self, build: Build) -> Trial | None:
        code = _TRIAL if "torch" in build.facts else ""  # it has no arrays of its own
        return Trial(modules=("triton",), code=code, whole=True, certain=True)
