"""gpuwhy probe"""

from __future__ import annotations

from gpuwhy.cli.output import print_json, show, write
from gpuwhy.commands.probe.api import probe
from gpuwhy.machine.live.ioctl import PATIENCE_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from gpuwhy.model.machine import Machine

DESCRIPTION = """\
Which NVIDIA driver and GPUs are here? Asks the kernel driver, and needs no
root."""
EXAMPLES = """\
  gpuwhy probe
  gpuwhy probe --json > machine.json   to judge later, with check --machine
  gpuwhy probe --field gpus.compute_capability
  gpuwhy probe --health                exits 1 on a fault of host or hardware
  gpuwhy probe --machine nodes.json    kinds, drift and sick nodes
  gpuwhy probe --slurm --json -- --account=lab > nodes.json"""

# model.finding names these too, but is not worth its import here.
_GOOD, _COULD_NOT_TELL = 0, 3
# The ways to ask for a form that the shortcut knows, and whether each means JSON.
_IS_JSON: dict[tuple[str, ...], bool] = {
    (): False,
    ("--format", "text"): False,
    ("--format=text",): False,
    ("--json",): True,
    ("--format", "json"): True,
    ("--format=json",): True,
}


def add_arguments(parser: ArgumentParser) -> None:
    from gpuwhy.cli.options import add_format_option

    add = parser.add_argument
    add_format_option(parser)
    add("--field", metavar="PATH", help="print one value, such as driver.version or gpus.0.name")
    add("--health", action="store_true", help="look for faults of the host and its hardware")
    add("-v", "--verbose", action="store_true", help="show each source, and every card on the bus")
    add("--redact", action="store_true", help="leave out UUIDs, and the names of host and user")
    add("--wake", action="store_true", help="wake a sleeping laptop GPU, to learn more of it")
    add("--all-gpus", action="store_true", help="also list GPUs that this process may not open")
    add(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help=f"how long to wait for any one answer of the driver (default: {PATIENCE_SECONDS:g}), "
        "or with --slurm for a node (30)",
    )
    add = parser.add_argument_group("health (each implies --health)").add_argument
    add("--expect-gpus", type=int, metavar="N", help="fail a host with fewer GPUs")
    add("--kernel-log", metavar="FILE", help="take Xids from this log; - is standard input")
    add("--prometheus", metavar="FILE", help="also write a textfile for node_exporter")
    add = parser.add_argument_group("clusters").add_argument
    add(
        "--machine",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="judge saved probes, pasted nvidia-smi or bug reports, and not this machine",
    )
    add("--slurm", nargs="?", const="", metavar="PARTITION", help="probe each node, by a small job")
    add("--node-command", metavar="COMMAND", help="how to start gpuwhy on the nodes")
    add("srun_options", nargs="*", metavar="-- OPTION", help="more options for srun")
    add("--feature-file", metavar="PATH", help="also write labels for Node Feature Discovery")


def shortcut(argv: list[str]) -> int | None:
    """The forms that scripts call on every run."""
    health = argv[:1] == ["--health"]
    as_json = _IS_JSON.get(tuple(argv[health:]))
    if as_json is not None:
        return _print(probe(health=health), as_json=as_json)
    if len(argv) == 2 and argv[0] == "--field" and not argv[1].startswith("-"):
        return _print_field(probe(), argv[1])
    return None


def run(args: Namespace) -> int:
    from gpuwhy.model.errors import UsageError
    from gpuwhy.model.finding import exit_code
    from gpuwhy.model.health import HealthResult

    if args.slurm is None and (args.srun_options or args.node_command):
        word = (args.srun_options or ["--node-command"])[0]
        raise UsageError(f"{word} makes sense only with --slurm")
    if args.machine:
        from gpuwhy.commands.probe.saved.cli import run_saved

        return run_saved(args)
    if args.slurm is not None:
        from gpuwhy.commands.probe.slurm.cli import run_slurm

        return run_slurm(args)
    if args.format == "json" and args.field is not None:
        raise UsageError(
            f"--field prints plain text, so it does not go with {args.format_as_typed}"
        )
    names = ("redact", "wake", "all_gpus", "expect_gpus", "kernel_log")
    machine = probe(
        health=args.health or args.prometheus is not None,
        timeout=PATIENCE_SECONDS if args.timeout is None else args.timeout,
        **{name: getattr(args, name) for name in names},
    )
    _write_files(args, machine)
    if args.field is None:
        return _print(machine, as_json=args.format == "json", verbose=args.verbose)
    code = _print_field(machine, args.field)
    return exit_code(machine.verdict) if isinstance(machine, HealthResult) else code


def _write_files(args: Namespace, machine: Machine) -> None:
    if args.feature_file is not None:
        from gpuwhy.machine.fleet.features import write_feature_file

        write_feature_file(args.feature_file, machine)
    if args.prometheus is not None:
        import time

        from gpuwhy.commands.probe.prometheus_text import prometheus_text
        from gpuwhy.machine.fleet.features import write_whole
        from gpuwhy.model.health import HealthResult

        assert isinstance(machine, HealthResult)
        write_whole(args.prometheus, "gpuwhy.prom", prometheus_text(machine, time.time()))


def _print_health(machine: Machine, *, as_json: bool, verbose: bool) -> int:
    from gpuwhy.commands.probe.text import render_health
    from gpuwhy.model.finding import exit_code
    from gpuwhy.model.health import HealthResult

    assert isinstance(machine, HealthResult)
    show(machine, lambda s, r: render_health(s, r, verbose=verbose), as_json=as_json)
    return exit_code(machine.verdict)


def _print(machine: Machine, *, as_json: bool, verbose: bool = False) -> int:
    if machine.hardware:
        return _print_health(machine, as_json=as_json, verbose=verbose)
    if as_json:
        print_json(machine)
    else:
        from gpuwhy.commands.probe.text import render
        from gpuwhy.judge.host.rules import host_findings

        findings = host_findings(machine)
        show(machine, lambda s, r: render(s, r, findings, verbose=verbose), as_json=False)
    return _GOOD if machine.gpus else _COULD_NOT_TELL


def _print_field(machine: Machine, path: str) -> int:
    from gpuwhy.commands.probe.field import field_lines

    lines = field_lines(machine, path)
    known = bool(lines) and None not in lines
    if any(line is not None for line in lines):
        write("".join(f"{line or ''}\n" for line in lines))
    if not known:
        from gpuwhy.cli.output import complain

        complain(f"{path} is not known here: {machine.reason or 'no source gives it'}", "note")
    return _GOOD if known and machine.gpus else _COULD_NOT_TELL
