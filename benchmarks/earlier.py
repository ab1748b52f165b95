"""This checkout beside an earlier commit, on the work of the other benchmarks.

    python -m benchmarks.earlier COMMIT [WORK...]

Both run in this interpreter, compiled, and take turns.
"""

from __future__ import annotations

import compileall
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import audit, explain, fleet
from benchmarks.measure import Command, Cost, cost_of, median
from tests.support.corpus import package, torch_site_packages

ROOT = Path(__file__).parents[1]


def works(folder: Path) -> Iterator[tuple[str, int, Command]]:
    """Yields each work's name, its number of rounds, and its arguments."""
    site, wheel = torch_site_packages(), package("torch-")
    yield "environment", 15, ["--python", site.parents[2] / "bin/python", "--gpu", "H100"]
    yield "library", 15, ["scan", site / "torch/lib/libtorch_cuda.so"]
    yield "site-packages", 5, ["scan", site]
    yield "wheel", 5, ["scan", wheel]
    (folder / "nodes.jsonl").write_text("".join(fleet.node_lines()))
    yield "fleet", 3, ["check", wheel, "--machine", folder / "nodes.jsonl", "--json"]
    explain.write_log(str(folder / "train.log"))
    yield "explain", 3, ["explain", folder / "train.log", "--log-only"]
    image = audit.large_image()
    yield "audit", 1, ["audit", image, "--policy", image / "policy.toml"]


def compare(sources: list[Path], rounds: int, arguments: Command) -> list[Cost]:
    """Returns the medians for each source in turn: with an empty cache, then with a full one."""
    runs = []
    for _ in range(rounds + 1):
        costs = []
        for source in sources:
            with tempfile.TemporaryDirectory() as cache:
                env = {"PYTHONPATH": str(source), "GPUWHY_CACHE_DIR": cache}
                command = [sys.executable, "-m", "gpuwhy", *arguments]
                costs += [cost_of(command, good=(0, 1), env=env) for _ in range(2)]
        runs.append(costs)
    return [median(costs) for costs in zip(*runs[1:], strict=True)]


def main(commit: str, *chosen: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        sources = [folder / "src", ROOT / "src"]
        for source in sources:
            compileall.compile_dir(source, quiet=1)
        for work, rounds, arguments in works(folder):
            if work in (chosen or [work]):
                costs = compare(sources, rounds, arguments)
                for state, then, now in zip(("empty", "full"), costs[:2], costs[2:], strict=True):
                    times = f"{then.seconds:.3f} s, now {now.seconds:.3f} s"
                    ratio = now.seconds / then.seconds
                    print(f"{work}, {state} cache: {times}; ratio {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
