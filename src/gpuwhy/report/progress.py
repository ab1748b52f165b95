"""A progress bar on stderr, which appears only once the work has proved long."""

from __future__ import annotations

import _thread
import sys
import time

from gpuwhy.report.screen import harmless

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

PATIENCE_SECONDS = 0.5


class ProgressBar:
    """A context manager that is also the `progress` callback."""

    def __init__(self) -> None:
        self._due = time.monotonic() + PATIENCE_SECONDS if sys.stderr.isatty() else float("inf")
        self._lock = _thread.allocate_lock()
        self._shown: tuple[Progress, TaskID] | None = None

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._due = float("inf")
            if self._shown:
                self._shown[0].stop()

    def __call__(self, what: str, done: int, total: int) -> None:
        with self._lock:
            if time.monotonic() < self._due:
                return
            bar, task = self._shown = self._shown or _start()
            bar.update(task, description=harmless(what)[-48:], completed=done, total=total or None)


def _start() -> tuple[Progress, TaskID]:
    # rich takes about 100 ms to import, which quick commands never pay.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("", total=None)
    bar.start()
    return bar, task
