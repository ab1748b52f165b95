"""Times whole processes, in turns, so that a busy moment hits each of them alike."""

import compileall
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import gpuwhy

GPUWHY = str(Path(sys.executable).with_name("gpuwhy"))
Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


def compile_gpuwhy() -> None:
    """As an install does."""
    compileall.compile_dir(gpuwhy.__path__[0], quiet=1)


def cost_of(
    command: Command, *, good: Sequence[int] = (0,), env: dict[str, str] | None = None
) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **(env or {})},
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in good:
        raise SystemExit(f"{command[0]} exited with {process.returncode}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(each.seconds for each in costs), max(each.megabytes for each in costs)
    )


def in_turns(*commands: Command, rounds: int = 3, good: Sequence[int] = (0,)) -> list[Cost]:
    """The median of each, after one round that warms the page cache."""
    runs = [[cost_of(command, good=good) for command in commands] for _ in range(rounds + 1)]
    return [median(costs) for costs in zip(*runs[1:], strict=True)]


def memory_of_all(command: Command) -> float:
    """The peak of the resident megabytes of a process and its children together, sampled."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError):
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
                files = (Path(f"/proc/{pid}/statm") for pid in (process.pid, *children.split()))
                peak = max(peak, sum(int(file.read_text().split()[1]) for file in files))
            time.sleep(0.005)
    return peak * os.sysconf("SC_PAGE_SIZE") / 1e6
