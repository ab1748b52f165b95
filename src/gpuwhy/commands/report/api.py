"""`report`: one redacted block for a bug template."""

from __future__ import annotations

import contextlib
import getpass
import os

import gpuwhy
from gpuwhy.commands.entry import entry_point
from gpuwhy.commands.machines import gather_machines
from gpuwhy.commands.report.markdown import block_of
from gpuwhy.commands.report.redact import anonymous
from gpuwhy.commands.report.result import ReportResult
from gpuwhy.commands.targets import Gatherer
from gpuwhy.formats.report_block import write_block
from gpuwhy.judge.check import judge_machine
from gpuwhy.machine.live.redact import redacted
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import worst
from gpuwhy.model.progress import Progress, no_progress
from gpuwhy.model.software import Software

LONGEST_COMMENT = 65_536  # characters, on GitHub


@entry_point
def bug_report(
    *targets: str | os.PathLike[str],
    python: str | os.PathLike[str] | None = None,
    progress: Progress = no_progress,
) -> ReportResult:
    """Describes this machine and its software in one block of Markdown, for a public bug report.

    The software is the user's Python environment or that of `python`, or else installed packages or
    a program in `targets`. `explain` and `check` read the block back, with the same verdict.
    """
    (machine,) = gather_machines()
    notes = []
    with Gatherer(python=python, progress=progress, programs="here") as gatherer:
        try:
            found = gatherer.gather(targets) if targets else [gatherer.environments.users()]
        except UsageError as error:  # the machine alone is still worth reporting
            found = []
            notes.append(f"the block holds only the machine: {error}")
    if len(found) > 1 or any(each.software.image for each in found):
        raise UsageError("a report holds one environment or one program; make one for each")
    software = found[0].software if found else Software(name="nothing")
    user = None
    with contextlib.suppress(KeyError, OSError, ImportError):  # a uid may have no name
        user = getpass.getuser()
    machine, software = (
        redacted(anonymous(machine, software, user=user, host=machine.host)),
        anonymous(software, software, user=user, host=machine.host),
    )
    results = judge_machine(machine, [software])
    text = block_of(gpuwhy.__version__, machine, software, results, write_block(machine, software))
    if len(text) > LONGEST_COMMENT:
        notes.append("the block is too long for a GitHub comment: attach it, or name the packages")
    verdict = worst(result.verdict for result in results)
    return ReportResult(verdict=verdict, markdown=text, notes=tuple(notes))
