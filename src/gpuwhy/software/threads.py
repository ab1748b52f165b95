"""Runs a function over items in a few threads. `concurrent.futures` takes 25 ms to import."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_threads(work: Callable[[T], R], items: Sequence[T], count: int) -> list[R]:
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

    threads = [threading.Thread(target=drain, daemon=True) for _ in range(count - 1)]
    for thread in threads:
        thread.start()
    drain()
    for thread in threads:
        if not any(isinstance(error, KeyboardInterrupt) for error in errors):
            thread.join()
    if errors:
        raise errors[0]
    return results
