"""The cost of a probe, beside pynvml and nvidia-smi. Needs a GPU.

gpuwhy goes into an empty virtual environment as `uv tool install --compile-bytecode` leaves it:
compiled, behind a launcher that imports only `sys`. The contenders take turns, in fresh processes.
"""

from __future__ import annotations

import compileall
import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from pathlib import Path

ROUNDS = 100
LAUNCHER = "#!{python}\nimport sys\nfrom gpuwhy.cli.main import program\nsys.exit(program())\n"
QUERY = "--query-gpu=name,compute_cap,uuid,pci.bus_id,memory.total,driver_version"
TIMED = "from time import perf_counter as now\nstart = now()\n{}\nprint(now() - start)"
OURS = "import gpuwhy\nassert gpuwhy.probe().gpus"
PYNVML = """\
import pynvml as n
n.nvmlInit()
n.nvmlSystemGetDriverVersion(), n.nvmlSystemGetCudaDriverVersion()
for index in range(n.nvmlDeviceGetCount()):
    gpu = n.nvmlDeviceGetHandleByIndex(index)
    n.nvmlDeviceGetName(gpu), n.nvmlDeviceGetCudaComputeCapability(gpu), n.nvmlDeviceGetUUID(gpu)
    n.nvmlDeviceGetPciInfo(gpu), n.nvmlDeviceGetMemoryInfo(gpu)
n.nvmlShutdown()"""


def install(folder: Path) -> Path:
    """Returns the environment's bin folder."""
    venv.create(folder, symlinks=True)
    [site] = folder.glob("lib/python*/site-packages")
    for name in ("gpuwhy", "pynvml"):
        spec = importlib.util.find_spec(name)
        if spec is None or spec.origin is None:
            raise SystemExit(f"{name} is not installed")
        source = Path(spec.origin)
        if source.name == "__init__.py":
            shutil.copytree(source.parent, site / name, ignore=shutil.ignore_patterns("*.pyc"))
        else:
            shutil.copy(source, site)
    compileall.compile_dir(site, quiet=2)
    launcher = folder / "bin/gpuwhy"
    launcher.write_text(LAUNCHER.format(python=folder / "bin/python"))
    launcher.chmod(0o755)
    return folder / "bin"


def measure(scripts: Path, rounds: int = ROUNDS) -> dict[str, float]:
    """Median milliseconds."""

    def whole(*argv: str | Path) -> Callable[[], float]:
        def run() -> float:
            start = time.perf_counter()
            subprocess.run(argv, check=True, stdout=subprocess.DEVNULL, env=plain)
            return time.perf_counter() - start

        return run

    def inside(code: str) -> Callable[[], float]:
        argv = [str(scripts / "python"), "-c", TIMED.format(code)]
        return lambda: float(subprocess.check_output(argv, env=plain, cwd=scripts))

    plain = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
    contenders = {
        "gpuwhy.probe()": inside(OURS),
        "pynvml": inside(PYNVML),
        "gpuwhy probe --json": whole(scripts / "gpuwhy", "probe", "--json"),
        "nvidia-smi --query-gpu": whole(shutil.which("nvidia-smi") or "", QUERY, "--format=csv"),
        "python -c pass": whole(scripts / "python", "-c", "pass"),
    }
    times = [[run() for run in contenders.values()] for _ in range(rounds + 2)][2:]
    columns = zip(contenders, zip(*times, strict=True), strict=True)
    return {name: 1000 * statistics.median(column) for name, column in columns}


def report(times: dict[str, float]) -> tuple[float, float]:
    """Prints the figures, and returns the two ratios."""
    for name, milliseconds in times.items():
        print(f"{name:24}{milliseconds:7.1f} ms")
    call = times["gpuwhy.probe()"] / times["pynvml"]
    process = times["gpuwhy probe --json"] / times["nvidia-smi --query-gpu"]
    print(f"import and call, against pynvml: {call:.3f}")
    print(f"whole process, against nvidia-smi: {process:.2f}")
    return call, process


def main() -> int:
    if not shutil.which("nvidia-smi"):
        print("probe: skipped, as there is no nvidia-smi to compare with")
        return 0
    with tempfile.TemporaryDirectory() as folder:
        report(measure(install(Path(folder))))
    return 0


if __name__ == "__main__":
    sys.exit(main())
