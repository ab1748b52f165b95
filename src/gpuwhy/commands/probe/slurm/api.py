"""Which drivers and GPUs does a Slurm cluster have?"""

from __future__ import annotations

import sys
from collections.abc import Sequence

from gpuwhy.commands.entry import entry_point
from gpuwhy.commands.probe.api import check_count
from gpuwhy.commands.probe.result import ClusterProbe
from gpuwhy.commands.probe.rules import survey
from gpuwhy.machine.fleet.slurm import probe_nodes
from gpuwhy.model.errors import UsageError
from gpuwhy.model.progress import Progress, no_progress

WAIT_SECONDS = 30.0


@entry_point
def probe_slurm(
    partition: str | None = None,
    *,
    srun_options: Sequence[str] = (),
    program: Sequence[str] | None = None,
    timeout: float = WAIT_SECONDS,
    progress: Progress = no_progress,
    health: bool = False,
    expect_gpus: int | None = None,
) -> ClusterProbe:
    """Probes each node with one small job. A node that gives no answer is listed with why.

    partition: all the nodes of this one. By default, all nodes that have a GPU in their GRES.
    srun_options: more options for each srun, such as an account.
    program: the command that starts gpuwhy on the nodes. By default, this interpreter.
    timeout: the seconds to wait for one node.
    health: read each node's hardware too, as far as its job may open the GPUs.
    expect_gpus: count a node with fewer GPUs than this as sick.
    """
    if not 0 < timeout <= 86400:
        raise UsageError(f"the time-out must be between 0 and 86400 seconds, not {timeout:g}")
    check_count(expect_gpus)
    start = program or (sys.executable, "-m", "gpuwhy")
    machines, notes = probe_nodes(
        partition,
        command=(*start, "probe", "--all-gpus", "--json", *["--health"] * health),
        srun_options=srun_options,
        timeout=timeout,
        progress=progress,
    )
    return survey(machines, expect_gpus=expect_gpus, notes=notes)
