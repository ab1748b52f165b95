"""Ctrl-C and SIGTERM: both unwind the stack, which removes files and children, and then exit."""

from __future__ import annotations

import atexit
import os
import signal
import sys

GRACE_SECONDS = 2  # for the unwinding, which would otherwise wait for threads on the network


class Interrupted(KeyboardInterrupt):
    """Raised in the main thread. Its argument is the exit code that a shell would give."""


def end_on_signals() -> None:
    """A signal that the caller ignores, as a shell does for background jobs, stays ignored."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _unwind)
    if hasattr(os, "register_at_fork"):  # a child may hang in the driver, where no handler runs
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def _unwind(number: int, frame: object) -> None:
    import threading

    for again in (signal.SIGINT, signal.SIGTERM):  # `timeout` signals both us and our group
        signal.signal(again, signal.SIG_IGN)
    sys.unraisablehook = lambda _: None  # an object left half made fails as it is freed
    deadline = threading.Timer(GRACE_SECONDS, _leave, [128 + number])
    deadline.daemon = True
    deadline.start()
    raise Interrupted(128 + number)


def _leave(code: int) -> None:
    atexit._run_exitfuncs()  # removes the temporary folders of threads that still run
    os._exit(code)
