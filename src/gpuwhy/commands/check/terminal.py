"""What a printed command must suit on this machine."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from gpuwhy.commands.targets import Gatherer
from gpuwhy.model.check import GpuResult
from gpuwhy.model.finding import Finding
from gpuwhy.model.machine import Machine
from gpuwhy.model.requirements import PythonTarget, Requirement
from gpuwhy.model.software import Package, Software
from gpuwhy.software.local import Found

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpuwhy.software.catalogue.entries import Entry

_CONDAS = ("conda", "mamba", "micromamba")


def _takes_a_command(finding: Finding) -> bool:
    return finding.severity != "note" and not finding.waived


def add_commands(
    results: list[GpuResult], machine: Machine, found: Sequence[Found], gatherer: Gatherer
) -> list[GpuResult]:
    if not any(map(_takes_a_command, (f for result in results for f in result.findings))):
        return results  # a healthy setup does not pay for the tables
    import shutil

    from gpuwhy.judge.fixes.commands import with_commands
    from gpuwhy.judge.fixes.setup import Published
    from gpuwhy.judge.fixes.shell import Terminal
    from gpuwhy.machine.host import current

    # A fix must also suit the installed packages that were not asked about.
    softwares = [
        gatherer.environments.users().software._replace(name=each.software.name)
        if each.software.environment
        and each.location
        and any(package.asked_for for package in each.software.packages)
        else each.software
        for each in found
        if each.platform in (None, machine.platform)
    ]
    env = current().environ
    # Git Bash sets MSYSTEM, and only cmd sets PROMPT.
    windows_shell = "cmd" if "PROMPT" in env else "powershell"
    conda = "conda" if "CONDA_EXE" in env else next(filter(shutil.which, _CONDAS), "conda")
    terminal = Terminal(
        shell=windows_shell if os.name == "nt" and "MSYSTEM" not in env else "posix",
        conda=conda,
        elsewhere=gatherer.programs == "elsewhere",
        env={name: env[name] for name in ("LD_LIBRARY_PATH", "LD_PRELOAD") if name in env},
    )
    names = {Requirement(line).name for line in gatherer.alone}
    return with_commands(results, machine, softwares, terminal, Published(_catalogued, names))


def _catalogued(
    name: str, target: PythonTarget
) -> Iterator[tuple[Package, Callable[[], Software]]]:
    from gpuwhy.software.catalogue.entries import releases

    for entry in releases(name, target.platform):
        if entry.is_for(".".join(target.version.split(".")[:2])):
            yield entry.package(), partial(_wheel_of, entry)


def _wheel_of(entry: Entry) -> Software:
    return entry.scan().contents.software(entry.name, "archive")[0]
