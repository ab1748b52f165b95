"""Work on several cores. `concurrent.futures` and `multiprocessing` take 25 ms each to import."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import BinaryIO, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_WORKERS = 4  # each holds up to 30 MB
_MOST_BATCHES = 1024  # their numbers must fit in a pipe


def workers() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, MOST_WORKERS)


def in_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The results, in no fixed order. The first exception, Ctrl-C included, stops the rest."""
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

    threads = [threading.Thread(target=drain, daemon=True) for _ in range(workers() - 1)]
    for thread in threads:
        thread.start()
    drain()
    for thread in threads:
        if not any(isinstance(error, KeyboardInterrupt) for error in errors):
            thread.join()
    if errors:
        raise errors[0]
    return results


def in_processes(
    work: Callable[[T], R], items: Sequence[T], started: Callable[[int], None]
) -> list[R]:
    """The results, in order, for work that holds the interpreter's lock. Give the largest first.

    It forks only a process with one thread. Whatever a child fails to deliver is done again here.
    `started` is told the index of each item that this process takes up.
    """
    done: dict[int, R] = {}
    if workers() > 1 and _is_alone():
        with suppress(OSError):
            _share(work, items, started, done)
    for index in range(len(items)):
        if index not in done:
            started(index)
            done[index] = work(items[index])
    return [done[index] for index in range(len(items))]


def _is_alone() -> bool:
    try:
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


def _share(
    work: Callable[[T], R], items: Sequence[T], started: Callable[[int], None], done: dict[int, R]
) -> None:
    step = min(len(items), _MOST_BATCHES)
    queue, writer = os.pipe()
    os.write(writer, b"".join(number.to_bytes(2, "little") for number in range(step)))
    os.close(writer)

    def claimed() -> Iterator[int]:
        while number := os.read(queue, 2):
            yield from range(int.from_bytes(number, "little"), len(items), step)

    children: list[tuple[int, BinaryIO]] = []
    try:
        for _ in range(workers() - 1):
            children.append(_child(lambda: {index: work(items[index]) for index in claimed()}))
        for index in claimed():
            started(index)
            done[index] = work(items[index])
        for _, answer in children:
            with suppress(EOFError, pickle.UnpicklingError):
                done |= pickle.load(answer)
    finally:
        os.close(queue)
        for pid, answer in children:
            answer.close()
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
