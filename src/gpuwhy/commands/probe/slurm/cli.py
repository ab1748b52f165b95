"""`probe --slurm`: the probe of a whole cluster. Not a command of its own."""

from __future__ import annotations

import shlex
from argparse import Namespace

from gpuwhy.cli.output import complain, show
from gpuwhy.commands.probe.cluster_text import render_cluster
from gpuwhy.commands.probe.slurm.api import WAIT_SECONDS, probe_slurm
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import EXIT_COULD_NOT_TELL, EXIT_GOOD, exit_code
from gpuwhy.report.progress import ProgressBar

_FOR_ONE_HOST = ("field", "redact", "wake", "feature_file", "kernel_log", "prometheus")


def run_slurm(args: Namespace) -> int:
    for name in _FOR_ONE_HOST:
        if getattr(args, name):
            raise UsageError(f"--{name.replace('_', '-')} is for one host, and not for --slurm")
    try:
        program = shlex.split(args.node_command or "")
    except ValueError as error:
        raise UsageError(f"--node-command: {str(error).lower()}") from None
    with ProgressBar() as progress:
        result = probe_slurm(
            args.slurm or None,
            srun_options=args.srun_options,
            program=program,
            timeout=WAIT_SECONDS if args.timeout is None else args.timeout,
            progress=progress,
            health=args.health,
            expect_gpus=args.expect_gpus,
        )
    for note in result.notes:
        complain(note, "note")
    show(result, render_cluster, as_json=args.format == "json")
    if result.verdict and (args.health or args.expect_gpus):
        return exit_code(result.verdict)
    return EXIT_GOOD if any(machine.gpus for machine in result.machines) else EXIT_COULD_NOT_TELL
