"""`probe --machine`: the health of saved machines. Not a command of its own."""

from __future__ import annotations

from argparse import Namespace

from gpuwhy.cli.output import show
from gpuwhy.commands.probe.cluster_text import render_saved
from gpuwhy.commands.probe.saved.api import probe_saved
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import exit_code

_FOR_LIVE_HOSTS = ("slurm", "field", "redact", "wake", "all_gpus", "feature_file", "prometheus")


def run_saved(args: Namespace) -> int:
    for name in _FOR_LIVE_HOSTS:
        if getattr(args, name) not in (None, False):
            raise UsageError(f"--{name.replace('_', '-')} does not go with --machine")
    result = probe_saved(*args.machine, expect_gpus=args.expect_gpus, kernel_log=args.kernel_log)
    show(result, render_saved, as_json=args.format == "json")
    return exit_code(result.verdict or "incomplete")
