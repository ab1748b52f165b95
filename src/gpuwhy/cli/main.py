"""Finds the command, and imports only that one."""

from __future__ import annotations

import atexit
import gc
import os
import sys

from gpuwhy.commands import COMMANDS
from gpuwhy.machine.host import current
from gpuwhy.model.errors import GpuwhyError, InputError, cause_of


def program(*, default_python: str | None = None) -> int:
    """Is `main` for a process that does nothing else, and exits with what this returns."""
    codes: list[int] = []
    atexit.register(_leave, codes)  # registered first, so that it runs last
    codes.append(main(default_python=default_python))
    return codes[0]


def _leave(codes: list[int]) -> None:
    """Skips the interpreter's freeing of every module, which adds a tenth to a quick command."""
    if codes:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except (OSError, ValueError):
            return
        os._exit(codes[0])


def main(argv: list[str] | None = None, *, default_python: str | None = None) -> int:
    """Without `argv` it takes over the process: its arguments, streams and signals."""
    if argv is None:
        _replace_closed_streams()
    try:
        return _dispatch(argv, default_python)
    except KeyboardInterrupt as stop:
        return int(stop.args[0]) if stop.args else 130
    except BrokenPipeError:  # the reader has left, as `head` does
        return 141
    except GpuwhyError as error:
        message = str(error)
    except MemoryError:
        message = "out of memory; raise this process's limit, which `ulimit -v` shows"
    except OSError as error:
        message = _trouble(error)
    from gpuwhy.cli.output import complain

    complain(message)
    return 2


def _replace_closed_streams() -> None:
    """Closed input is empty, closed output fails when it is written to, and errors are dropped."""
    for name, mode, access in (
        ("stdin", "r", os.O_RDONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_WRONLY),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def _trouble(error: OSError) -> str:
    try:
        os.getcwd()
    except FileNotFoundError:
        return "the current folder has been removed; change to one that exists"
    return str(InputError(str(error.filename or "the system"), cause_of(error)))


def _dispatch(given: list[str] | None, default_python: str | None) -> int:
    argv = sys.argv[1:] if given is None else given
    current().may_fork = True  # the process is ours, so a hung driver can be left in a child
    gc.set_threshold(200_000)  # a check makes many small values, and hardly a cycle
    name, rest = (argv[0], argv[1:]) if argv and argv[0] in COMMANDS else (None, argv)
    shortcut = getattr(COMMANDS[name].load("cli"), "shortcut", None) if name else None
    code: int | None = shortcut(rest) if shortcut else None
    if code is not None:
        return code
    from gpuwhy.cli.parser import parse
    from gpuwhy.cli.signals import end_on_signals

    if given is None:
        end_on_signals()
    name, args = parse(name, rest)
    args.default_python = default_python
    return int(COMMANDS[name].load("cli").run(args))
