"""Judging the torch wheel for 10,000 nodes of 20 kinds, beside judging it for one node.

Each node is a full probe of eight simulated GPUs, with a name and UUIDs of its own. The two
contenders take turns, each in a fresh process with an empty cache: python -m benchmarks.fleet
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import gpuwhy
from tests.support.corpus import package
from tests.support.fake_host import bare_metal

NODES, ROUNDS, LIMIT = 10_000, 3, 3.0
MODELS = ("H100", "A100", "T4", "4090", "A6000")
DRIVERS = ("580.95.05", "570.133.20", "550.54.14", "535.104.05")


def node_lines() -> list[str]:
    kinds = []
    for model, driver in product(MODELS, DRIVERS):
        with bare_metal(*[model] * 8, driver=driver, name="NAME").live():
            kinds.append(json.dumps(gpuwhy.probe().to_dict()) + "\n")
    return [
        kinds[n % len(kinds)].replace("NAME", f"gpu{n:05}").replace("-1111-", f"-{n:04x}-")
        for n in range(NODES)
    ]


def seconds(wheel: Path, nodes: Path, kinds: int) -> float:
    command = [sys.executable, "-m", "gpuwhy", "check", wheel, "--machine", nodes, "--json"]
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        done = subprocess.run(
            command, capture_output=True, env={**os.environ, "GPUWHY_CACHE_DIR": cache}
        )
        taken = time.perf_counter() - start
    assert len(json.loads(done.stdout)["results"]) == kinds, done.stderr
    return taken


def main() -> int:
    wheel, lines = package("torch-"), node_lines()
    with tempfile.TemporaryDirectory() as folder:
        one, many = Path(folder, "one.jsonl"), Path(folder, "many.jsonl")
        one.write_text(lines[0])
        many.write_text("".join(lines))
        kinds = len(MODELS) * len(DRIVERS)
        rounds = [(seconds(wheel, one, 1), seconds(wheel, many, kinds)) for _ in range(ROUNDS)]
        size = many.stat().st_size
    single, fleet = map(statistics.median, zip(*rounds, strict=True))
    print(f"{wheel.name}, median of {ROUNDS}")
    print(f"1 node: {single:.2f} s; {NODES:,} nodes ({size / 1e6:.0f} MB): {fleet:.2f} s")
    print(f"ratio {fleet / single:.2f}, limit {LIMIT}")
    return int(fleet / single > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
