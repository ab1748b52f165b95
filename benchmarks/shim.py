"""What the NVML shim costs: a call beside the direct one, and a program's start.

Run it on a machine with a GPU and `cc`: python benchmarks/shim.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpuwhy


def call_times(shim: gpuwhy.ShimEnv) -> list[tuple[str, int, float, float]]:
    """Each call's name, its status, and its nanoseconds directly and through the proxy."""
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "calls")
        source = Path(__file__).with_name("shim_calls.c")
        subprocess.run(["cc", "-O2", "-o", program, source, "-ldl"], check=True)
        proxy = f"{shim.folder}/libnvidia-ml.so.1"
        lines = subprocess.check_output([program, str(shim.nvml), proxy], text=True).splitlines()
    return [(n, int(s), float(a), float(b)) for n, s, a, b in map(str.split, lines)]


def milliseconds(command: list[str], env: dict[str, str], runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run(command, env={**os.environ, **env}, check=True)
        return 1000 * (time.perf_counter() - start)

    return statistics.median(once() for _ in range(runs))


def report(shim: gpuwhy.ShimEnv) -> None:
    times = call_times(shim)
    print(f"{'call':32}{'status':>7}{'direct ns':>12}{'shim ns':>12}{'ratio':>7}")
    for name, status, direct, through in times:
        print(f"{name:32}{status:7}{direct:12.1f}{through:12.1f}{through / direct:7.3f}")
    plain, child = (milliseconds(["true"], dict(env), 50) for env in ({}, shim.variables))
    launcher = milliseconds([sys.executable, "-m", "gpuwhy", "shim", "run", "true"], {}, 5)
    print(f"`true`: {plain:.1f} ms alone, {child:.1f} as a child, {launcher:.0f} by `shim run`")


if __name__ == "__main__":
    found = gpuwhy.shim_env()
    if found.backend != "nvml":
        sys.exit("this needs a real NVML")
    report(found)
