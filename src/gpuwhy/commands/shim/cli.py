"""`gpuwhy shim run`, `env` and `status`."""

from __future__ import annotations

import argparse
import os
import signal
import sys

from gpuwhy.cli.options import add_format_option
from gpuwhy.cli.output import complain, print_json, show, write_bytes
from gpuwhy.commands.shim.api import shim_env, shim_status
from gpuwhy.commands.shim.text import ENV_FORMATS, EnvFormat, env_text, render
from gpuwhy.machine.host import current
from gpuwhy.model.errors import InputError, UsageError, cause_of
from gpuwhy.model.finding import EXIT_COULD_NOT_TELL, EXIT_GOOD, EXIT_PROBLEM

DESCRIPTION = """\
Makes NVML programs work, unmodified, on GPUs that share the system's memory:
GB10 (DGX Spark) and Jetson. Other GPUs are left alone."""
EXAMPLES = """\
  gpuwhy shim status                   is it needed here, and what changes?
  gpuwhy shim run -- vllm serve MODEL  one program, with its children
  eval "$(gpuwhy shim env)"            all that this shell starts"""

# As a shell exits when it cannot run a command, and when it cannot find one.
_CANNOT_RUN, _NOT_FOUND = 126, 127


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, summary: str, usage: str | None = None) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=summary, description=summary, usage=usage)

    add_format_option(action("status", "is it needed here, and what changes?"))
    start = action("run", "run a command through the shim", "%(prog)s [OPTIONS] -- COMMAND...")
    start.add_argument("command", nargs=argparse.REMAINDER, help="a program and its arguments")
    env = action("env", "print the variables that switch it on")
    add_format_option(env, *ENV_FORMATS, about="the text is that for sh")
    for sub in (start, env):
        sub.add_argument("--folder", help="keep the shim here, readable by other users")
        sub.add_argument(
            "--no-preload",
            dest="preload",
            action="store_false",
            help="set LD_LIBRARY_PATH only, as 32-bit and sanitized programs need",
        )


def run(args: argparse.Namespace) -> int:
    return {"status": _status, "env": _env, "run": _run}[args.action](args)


def _status(args: argparse.Namespace) -> int:
    status = shim_status()
    show(status, render, as_json=args.format == "json")
    if any(finding.severity == "error" for finding in status.findings):
        return EXIT_PROBLEM
    return EXIT_COULD_NOT_TELL if status.state == "unknown" else EXIT_GOOD


def _env(args: argparse.Namespace) -> int:
    found = shim_env(folder=args.folder, preload=args.preload)
    if args.format == "json":
        print_json(found)
    elif found.reason:
        complain(f"{found.reason}: nothing to set", "note")
    else:
        form: EnvFormat = "sh" if args.format == "text" else args.format
        # A path is bytes: spelled in another encoding, it would name another folder.
        write_bytes(os.fsencode(env_text(found.variables, form)))
    return EXIT_COULD_NOT_TELL if found.reason else EXIT_GOOD


def _run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not (command and command[0]):
        raise UsageError("name a command to run: gpuwhy shim run -- COMMAND")
    found = shim_env(folder=args.folder, preload=args.preload, program=command[0])
    if found.reason:
        complain(f"{found.reason}: running the command unchanged", "note")
    try:
        return _become(command, {**_own_environment(), **found.variables})
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        complain(str(InputError(command[0], "command not found" if missing else cause_of(error))))
        return _NOT_FOUND if missing else _CANNOT_RUN


def _own_environment() -> dict[str, str]:
    """As we were given it: in the C locale, Python sets LC_CTYPE for itself."""
    env = dict(os.environ)
    if given := current().read("/proc/self/environ"):
        env.pop("LC_CTYPE", None)
        settings = (os.fsdecode(item).partition("=") for item in given.split(b"\0"))
        env.update((name, value) for name, _, value in settings if name == "LC_CTYPE")
    return env


def _become(command: list[str], env: dict[str, str]) -> int:
    """With no launcher left in between, signals, the terminal and the exit status are its own."""
    if sys.platform == "win32":  # there, exec returns at once
        import subprocess

        return subprocess.call(command, env=env)
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    return os.execvpe(command[0], command, env)
