"""Work on several cores. `concurrent.futures` and `multiprocessing` take 25 ms each to import."""

from __future__ import annotations

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 4  # each holds up to 30 MB of a stream
_MOST_PROCESSES = 8
_MOST_BATCHES = 1024  # their numbers must fit in a pipe


def cores() -> int:
    return (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()) or 1


def in_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The results, in no fixed order. The first exception, Ctrl-C included, stops the rest."""
    import threading

    waiting = list(reversed(items))
    results: list[R] = []
    errors: list[BaseException] = []

    def drain() -> None:
        while not errors:
            try:
                item = waiting.pop()
            except IndexError:
                return
            try:
                results.append(work(item))
            except BaseException as error:
                errors.append(error)

    others = range(min(cores(), _MOST_THREADS) - 1)
    threads = [threading.Thread(target=drain, daemon=True) for _ in others]
    for thread in threads:
        thread.start()
    drain()
    for thread in threads:
        if not any(isinstance(error, KeyboardInterrupt) for error in errors):
            thread.join()
    if errors:
        raise errors[0]
    return results


class Shared(ExitStack, Generic[T, R]):
    """Work that holds the interpreter's lock. Give the largest items first.

    Children start on it at once, and this process joins them when it asks for the results. It forks
    only a process with one thread. Whatever a child fails to deliver is done again here.
    """

    def __init__(self, work: Callable[[T], R], items: Sequence[T]) -> None:
        super().__init__()
        self._work, self._items = work, items
        self._queue: int | None = None
        self._answers: list[BinaryIO] = []

    def __enter__(self) -> Shared[T, R]:
        children = min(cores(), _MOST_PROCESSES, len(self._items)) - 1
        if children > 0 and _is_alone():
            with ExitStack() as started:
                with suppress(OSError):
                    self._start(children, started)
                self.push(started.pop_all())
        return self

    def results(self, started: Callable[[int], None] = lambda index: None) -> list[R]:
        """Returns them in order. `started` is told each index that this process takes up."""
        done = self._do(self._claimed(), started)
        for answer in self._answers:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                done |= pickle.load(answer)
        every = range(len(self._items))
        done |= self._do([index for index in every if index not in done], started)
        return [done[index] for index in every]

    def _start(self, children: int, started: ExitStack) -> None:
        self._queue, writer = os.pipe()
        started.callback(os.close, self._queue)
        with open(writer, "wb") as numbers:
            batches = range(min(len(self._items), _MOST_BATCHES))
            numbers.write(b"".join(number.to_bytes(2, "little") for number in batches))
        for _ in range(children):
            pid, answer = _child(lambda: self._do(self._claimed(), lambda index: None))
            started.callback(_end, pid)
            self._answers.append(started.enter_context(answer))

    def _claimed(self) -> Iterator[int]:
        while self._queue is not None and (number := os.read(self._queue, 2)):
            yield from range(int.from_bytes(number, "little"), len(self._items), _MOST_BATCHES)

    def _do(self, indices: Iterable[int], started: Callable[[int], None]) -> dict[int, R]:
        done = {}
        for index in indices:
            started(index)
            done[index] = self._work(self._items[index])
        return done


def _is_alone() -> bool:
    try:
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


def _end(pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _child(job: Callable[[], object]) -> tuple[int, BinaryIO]:
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.close(reader)
            with open(writer, "wb") as answer:
                pickle.dump(job(), answer)
        finally:
            os._exit(0)  # the parent's buffers and exit handlers are not this process's to run
    os.close(writer)
    return pid, open(reader, "rb")
