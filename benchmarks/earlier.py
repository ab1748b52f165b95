"""This checkout beside an earlier commit, on the work of the other benchmarks.

    python -m benchmarks.earlier COMMIT_OR_CHECKOUT [WORK...]

Both run in this interpreter, compiled, and take turns. The works of ON_A_GPU run only when named.
"""

from __future__ import annotations

import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import audit, explain, fleet, stacks
from benchmarks.measure import Command, Cost, cost_of, median
from tests.support.corpus import package, torch_site_packages

ROOT = Path(__file__).parents[1]


def fleet_check(folder: Path) -> Command:
    (folder / "nodes.jsonl").write_text("".join(fleet.node_lines()))
    return ["check", package("torch-"), "--machine", folder / "nodes.jsonl", "--json"]


def long_log(folder: Path) -> Command:
    explain.write_log(str(folder / "train.log"))
    return ["explain", folder / "train.log", "--log-only"]


def image_audit(_: Path) -> Command:
    image = audit.large_image()
    return ["audit", image, "--policy", image / "policy.toml"]


def check_of(python: Path) -> Command:
    return ["--python", python, "--gpu", "H100"]


# Each work's number of rounds, and what makes its arguments, given a folder for its files.
Works = dict[str, tuple[int, Callable[[Path], Command]]]
WORKS: Works = {
    "environment": (60, lambda _: check_of(torch_site_packages().parents[2] / "bin/python")),
    "vllm": (5, lambda _: check_of(stacks.vllm_python())),
    "library": (15, lambda _: ["scan", torch_site_packages() / "torch/lib/libtorch_cuda.so"]),
    "site-packages": (5, lambda _: ["scan", torch_site_packages()]),
    "wheel": (15, lambda _: ["scan", package("torch-")]),
    "fleet": (9, fleet_check),
    "explain": (3, long_log),
    "audit": (4, image_audit),
}
ON_A_GPU: Works = {
    "probe": (50, lambda _: ["probe", "--json"]),
    "own-environment": (15, lambda _: ["--python", sys.executable]),
    "shim": (5, lambda _: ["shim", "run", "true"]),
}


def compare(sources: list[Path], rounds: int, arguments: Command) -> list[Cost]:
    """Returns the medians for each source in turn: with an empty cache, then with a full one."""
    runs = []
    for _ in range(rounds + 1):
        costs = []
        for source in sources:
            with tempfile.TemporaryDirectory() as cache:
                path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
                env = {"PYTHONPATH": path, "GPUWHY_CACHE_DIR": cache}
                command = [sys.executable, "-m", "gpuwhy", *arguments]
                costs += [cost_of(command, good=(0, 1), env=env) for _ in range(2)]
        runs.append(costs)
    return [median(costs) for costs in zip(*runs[1:], strict=True)]


def source_of(earlier: str, folder: Path) -> Path:
    if Path(earlier, "src").is_dir():
        return Path(earlier, "src").resolve()
    archive = subprocess.check_output(["git", "archive", earlier, "src"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder / "src"


def main(earlier: str, *chosen: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sources = [source_of(earlier, folder), ROOT / "src"]
        for source in sources:
            compileall.compile_dir(source, quiet=1)
        for work in chosen or WORKS:
            rounds, arguments_in = (WORKS | ON_A_GPU)[work]
            costs = compare(sources, rounds, arguments_in(folder))
            for state, then, now in zip(("empty", "full"), costs[:2], costs[2:], strict=True):
                times = f"{then.seconds:.3f} s, now {now.seconds:.3f} s"
                ratio = now.seconds / then.seconds
                print(f"{work}, {state} cache: {times}; ratio {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
