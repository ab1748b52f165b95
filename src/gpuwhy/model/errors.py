"""The errors that reach users. Each ends a command with one line and exit code 2."""

from __future__ import annotations

DENIED = "permission denied"  # what `cause_of` says of a file that may not be opened


class GpuwhyError(Exception):
    """The root of every error that gpuwhy raises on purpose. It repeats no address's login."""

    def __init__(self, *args: object) -> None:
        from gpuwhy.model.secrets import public  # a probe that raises nothing starts without it

        super().__init__(*(public(text) if isinstance(text, str) else text for text in args))


class UsageError(GpuwhyError):
    """An option or a combination of options makes no sense."""


class InputError(GpuwhyError):
    """A file, or something fetched, cannot be used."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(path, cause)
        self.path: str = self.args[0]
        self.cause: str = self.args[1]

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class FormatError(GpuwhyError):
    """Bad bytes. A parser knows no file name, so its caller turns this into an InputError."""


def cause_of(error: Exception) -> str:
    """An exception's own words, without the errno and path that OSError adds."""
    if isinstance(error, InputError):
        return error.cause
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    return str(error) or type(error).__name__
