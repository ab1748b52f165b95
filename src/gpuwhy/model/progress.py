"""How long work reports on itself."""

from collections.abc import Callable

# (what, bytes or items done, total or 0 if unknown). May be called from any thread.
Progress = Callable[[str, int, int], None]


def no_progress(what: str, done: int, total: int) -> None:
    """The default: nobody is watching."""
