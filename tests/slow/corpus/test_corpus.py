"""Real packages: counts and kernel names against cuobjdump's, and the verdicts that users saw."""

import re
import subprocess
import zipfile
from collections import Counter
from functools import cache

import pytest

import gpuwhy
from tests.support.corpus import PACKAGES, cuobjdump, package


@cache
def scanned(prefix):
    return gpuwhy.scan(package(prefix), cache=False)


@pytest.mark.parametrize(
    "row", [row for row in PACKAGES if "members" in row], ids=lambda row: row["file"]
)
def test_counts(row):
    scan = scanned(row["file"])
    assert scan.sources[0].errors == ()
    ours = {}
    for file in scan.files:
        outside = {
            kind: counts for kind, counts in file.outside_sections.to_dict().items() if counts
        }
        inside = {
            kind: dict(Counter(getattr(file, kind)) - Counter(outside.get(kind)))
            for kind in ("sass", "ptx", "lto")
        }
        if outside or any(inside.values()):
            ours[file.path] = inside, outside
    theirs = {
        path: (
            {kind: member.get(kind, {}) for kind in ("sass", "ptx", "lto")},
            {kind: counts for kind, counts in member.get("outside_sections", {}).items() if counts},
        )
        for path, member in row["members"].items()
    }
    assert ours == theirs


def test_loose_cubins():
    (row,) = [row for row in PACKAGES if "loose_cubins" in row]
    counts = Counter(
        target.removesuffix("f") for file in scanned(row["file"]).files for target in file.sass
    )
    assert counts == row["loose_cubins"]


def test_bare_cubins_in_data():
    assert sum(scanned("onnxruntime_gpu-1.22").files[0].embedded_cubins.values()) == 184


@pytest.mark.parametrize(
    ("prefix", "member"),
    [
        ("nvidia_curand-10", "nvidia/cu13/lib/libcurand.so.10"),
        ("torch-", "torch/lib/libtorch_cuda_linalg.so"),
        ("vllm-0.10.2", "vllm/_moe_C.abi3.so"),
    ],
)
def test_kernel_names(prefix, member, tmp_path):
    with zipfile.ZipFile(package(prefix)) as archive:
        path = archive.extract(member, tmp_path)
    listing = subprocess.run(
        [cuobjdump(), "-all", "-res-usage", path], capture_output=True, text=True, check=True
    ).stdout
    theirs = set(re.findall(r"^ Function (\S+):$", listing, re.MULTILINE))
    kernels = gpuwhy.scan(path, kernels=True).files[0].kernels
    assert len(theirs) > 100
    assert {k.symbol for k in kernels if any(t.startswith("sm_") for t in k.targets)} == theirs


@pytest.mark.parametrize(
    ("prefix", "gpu", "driver", "verdict", "code", "mentions"),
    [
        ("torch-", "H100", "580", "runs", None, ""),
        ("torch-", "RTX 4090", "580", "runs", None, ""),
        ("torch-", "GTX 1080 Ti", "580", "fails", "no-kernel-image", "libtorch_cuda.so"),
        ("torch-", "A100", "570", "fails", "driver-too-old", "580"),
        ("torch-", "T4", "580", "partial", "no-kernel-image", "libtorch_cuda_linalg.so"),
        ("vllm-0.11.2", "H100", "550", "partial", "ptx-too-new", "_vllm_fa2_C.*driver 570"),
        ("vllm-0.11.2", "H100", "580", "jit", None, ""),
        ("vllm-0.11.2", "RTX 5090", "580", "jit", None, ""),
        ("vllm-0.11.2", "B300", "580", "partial", "no-kernel-image", ""),
        ("vllm-0.10.2", "A100", "580", "runs", None, ""),
        ("onnxruntime_gpu-1.23", "RTX 5090", "580", "fails", "no-kernel-image", "providers_cuda"),
        ("onnxruntime_gpu-1.22", "RTX 5090", "580", "jit", None, ""),
        ("nvidia_cublas", "H100", "580", "runs", None, ""),
        ("nvidia_cublas", "B300", "580", "runs", None, ""),
        ("nvidia_cudnn", "H100", "580", "runs", None, ""),
        ("nvidia_cufft", "H100", "580", "runs", None, ""),
        ("ctranslate2", "H100", "580", "jit", None, ""),
        ("ctranslate2", "H100", "525", "fails", "ptx-too-new", ""),
        ("torchao", "A100", "580", "runs", None, ""),
        ("torchao", "H100", "580", "partial", "no-kernel-image", "^_C.abi3"),
        ("cupy_cuda102", "T4", "440", "runs", None, ""),
        ("cupy_cuda102", "T4", "418", "fails", "driver-too-old", "10.2.*440"),
        ("bitsandbytes-0.48.2-py3-none-manylinux", "GB10", "580", "runs", None, ""),
    ],
)
def test_verdicts(prefix, gpu, driver, verdict, code, mentions):
    (result,) = gpuwhy.check(package(prefix), gpus=gpu, driver=driver).results
    causes = [finding for finding in result.findings if finding.severity != "note"]
    assert (result.verdict, [finding.code for finding in causes]) == (
        verdict,
        [code] if code else [],
    )
    assert all(re.search(mentions, finding.message) for finding in causes)
