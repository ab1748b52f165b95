"""`scan` beside cuobjdump and zipfile, as whole processes with a warm page cache."""

import sys
import tempfile
from pathlib import Path

import gpuwhy
from benchmarks.measure import GPUWHY, compile_gpuwhy, cost_of, in_turns, median, memory_of_all
from tests.support.binaries import fatbin, library
from tests.support.corpus import cuobjdump, package, torch_site_packages

SCAN = [GPUWHY, "scan", "--no-cache"]


def one_library() -> None:
    path = torch_site_packages() / "torch/lib/libtorch_cuda.so"
    ours, peer = in_turns([*SCAN, path], [cuobjdump(), "--list-elf", "--list-ptx", path], rounds=5)
    print(
        f"libtorch_cuda.so: {ours}; cuobjdump {peer}; {peer.seconds / ours.seconds:.0f} "
        "times faster"
    )


def environment() -> None:
    folder = torch_site_packages()
    files = gpuwhy.scan(folder, cache=False).files
    libraries = [
        folder / file.path for file in files if any(m.place == "fatbin" for m in file.modules)
    ]
    each = 'tool=$1; shift; for file; do "$tool" --list-elf --list-ptx "$file" || exit; done'
    ours, peer = in_turns([*SCAN, folder], ["sh", "-c", each, "sh", cuobjdump(), *libraries])
    print(f"site-packages: {ours}; cuobjdump on its {len(libraries)} libraries {peer}; ", end="")
    print(f"{peer.seconds / ours.seconds:.1f} times faster")
    print(f"site-packages, with its workers: {memory_of_all([*SCAN, folder]):.0f} MB")


def wheel() -> None:
    path = package("torch-")
    ours, peer = in_turns([*SCAN, path], [sys.executable, "-m", "zipfile", "-t", path])
    print(f"torch wheel: {ours}; zipfile -t {peer}; {ours.seconds / peer.seconds:.2f} of its time")
    first, second = [], []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            for costs in (first, second):
                costs.append(cost_of([GPUWHY, "scan", path], env={"GPUWHY_CACHE_DIR": cache}))
    share = median(second).seconds / median(first).seconds
    print(f"torch wheel, cached: {median(second)}; first {median(first)}; {share:.3f} of its time")


def scaling() -> None:
    content = library(fatbin("sm_80", "sm_90"))
    with tempfile.TemporaryDirectory() as top:
        for count in (2_000, 20_000):
            for number in range(count):
                path = Path(top, str(count), str(number // 100), f"lib{number}.so")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        few, many = in_turns([*SCAN, f"{top}/2000"], [*SCAN, f"{top}/20000"])
    print(f"2,000 libraries: {few}; 20,000: {many}; {many.seconds / few.seconds:.1f} times as long")


if __name__ == "__main__":
    compile_gpuwhy()
    for benchmark in (one_library, environment, wheel, scaling):
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            benchmark()
