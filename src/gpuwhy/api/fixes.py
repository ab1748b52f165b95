"""What a printed command must suit on this machine."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence

from gpuwhy.model.check import GpuResult
from gpuwhy.model.machine import Machine
from gpuwhy.model.software import Software

_CONDAS = ("conda", "mamba", "micromamba")


def add_commands(
    results: list[GpuResult], machine: Machine, softwares: Sequence[Software]
) -> list[GpuResult]:
    if not any(f.package and f.severity != "note" for result in results for f in result.findings):
        return results  # a healthy setup does not pay for the tables
    from gpuwhy.judge.fixes import with_commands
    from gpuwhy.judge.shell import Terminal

    env = os.environ
    # Git Bash sets MSYSTEM, and only cmd sets PROMPT.
    windows_shell = "cmd" if "PROMPT" in env else "powershell"
    conda = "conda" if "CONDA_EXE" in env else next(filter(shutil.which, _CONDAS), "conda")
    terminal = Terminal(
        shell=windows_shell if os.name == "nt" and "MSYSTEM" not in env else "posix",
        conda=conda,
        library_path=env.get("LD_LIBRARY_PATH"),
    )
    return with_commands(results, machine, softwares, terminal)
