"""`check --emit`: the answer for a fleet, as a scheduler takes it. Not a command of its own."""

from __future__ import annotations

from gpuwhy.cli.output import complain, write
from gpuwhy.commands.check.result import CheckResult
from gpuwhy.commands.check.scheduler_text import scheduler_text
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import EXIT_BAD_INPUT, EXIT_GOOD, EXIT_PROBLEM


def emit(result: CheckResult, form: str, as_typed: str) -> int:
    """Good if it runs anywhere: the nodes where it fails are what the option is for."""
    fleet = result.fleet
    if fleet is None:
        raise UsageError(f"{as_typed} chooses among nodes: give them with --machine")
    write(scheduler_text(fleet, form))
    if form == "slurm-constraint" and fleet.slurm_exclude and not fleet.slurm_constraint:
        complain("no Slurm features single out those nodes, so this excludes the others", "note")
    for error in result.errors:
        complain(f"{error.path}: {error.cause}")
    if not fleet.runs_on.count:
        complain(f"no node is known to run it; leave out {as_typed} to see why")
    return EXIT_BAD_INPUT if result.errors else EXIT_GOOD if fleet.runs_on.count else EXIT_PROBLEM
