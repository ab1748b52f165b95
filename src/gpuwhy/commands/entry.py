"""What the public functions share: arguments are checked on the way in, and secrets stay in."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps

from gpuwhy.model.secrets import secrets_in
from gpuwhy.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    F = TypeVar("F", bound=Callable[..., Record])
    R = TypeVar("R", bound=Record)

# Texts that may be given as numbers. A float would turn Python 3.10 into 3.1, so few take one.
_NUMBERS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("gpus", "cuda", "allow_lost", "kernel_targets"), (int, float)),
    **dict.fromkeys(("driver", "upgrade_driver", "source", "env"), (int,)),
}
_QUANTITIES: dict[str, tuple[str, str]] = {
    "int": ("__index__", "a whole number"),
    "float": ("__float__", "a number"),
}
_TEXTUAL = ("str", "Target", "MachineSource", "Path", "File", "Sequence[str]", "Mapping[str, str]")


def entry_point(function: F) -> F:
    """Marks a public function, whose result then holds no secret that its arguments carried."""
    code, hints = function.__code__, function.__annotations__
    named = code.co_varnames[: code.co_argcount]
    more = code.co_varnames[code.co_argcount + code.co_kwonlyargcount :][:1]

    @wraps(function)
    def call(*given: object, **options: object) -> object:
        names = (*named, *more * len(given), *[""] * len(given))
        given = tuple(_argument(n, v, hints.get(n, "")) for n, v in zip(names, given, strict=False))
        options = checked_arguments(function, **options)
        return without_secrets(function(*given, **options), [*given, options])

    return call  # type: ignore[return-value]


def without_secrets(record: R, source: object) -> R:
    """Returns a record without the secrets of the addresses in `source`, which may be nested."""
    secrets = {secret for text in _texts(source) for secret in secrets_in(text)}
    return _without(sorted(secrets, key=len, reverse=True), record) if secrets else record


def checked_arguments(function: Callable[..., object], /, **given: object) -> dict[str, object]:
    """Returns a function's arguments, with numbers as text. Raises TypeError, which names one."""
    hints = function.__annotations__
    return {name: _argument(name, value, hints.get(name, "")) for name, value in given.items()}


def _argument(name: str, value: object, hint: str) -> object:
    first = hint.partition(" |")[0]
    if first in _QUANTITIES:
        return _quantity(name, value, _QUANTITIES[first], optional=hint.endswith("None"))
    return _checked(name, value, hint) if first in _TEXTUAL else value


def _quantity(name: str, value: object, kind: tuple[str, str], *, optional: bool) -> object:
    method, words = kind
    if hasattr(value, method) or (optional and value is None):
        return value
    raise TypeError(f"{name} takes {words}, not {type(value).__name__}")


def _checked(name: str, value: object, hint: str) -> object:
    """Returns a textual argument with its numbers as text. Raises TypeError, which names it."""
    if value is None and hint.endswith("None"):
        return None
    if hint.startswith("Mapping"):
        if not isinstance(value, Mapping):
            raise TypeError(f"{name} takes a mapping of names to texts, not {type(value).__name__}")
        return {_text(name, key): _text(name, item) for key, item in value.items()}
    several = isinstance(value, Iterable) and not isinstance(value, (str, bytes))
    if isinstance(value, Iterable) and several and ("Iterable" in hint or "Sequence" in hint):
        return [_text(name, item) for item in value]
    if hint.startswith("Sequence"):  # a text would be taken letter by letter
        raise TypeError(f"{name} takes a list of texts, not {type(value).__name__}")
    return _text(name, value)


def _text(name: str, value: object) -> object:
    if isinstance(value, (str, os.PathLike, Record)):
        return value
    if type(value) in _NUMBERS.get(name, ()):
        return str(value)
    why = ", since 3.10 as a number is 3.1" if isinstance(value, float) else ""
    raise TypeError(f"{name} takes text, not {type(value).__name__}{why}")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, (str, os.PathLike)):
        yield os.fsdecode(value)
    elif isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _without(secrets: list[str], value: Any) -> Any:
    if type(value) is str:
        for secret in secrets:
            value = value.replace(secret, "")
    elif isinstance(value, Record):
        return value._replace(**_without(secrets, vars(value)))
    elif isinstance(value, dict):
        return {_without(secrets, key): _without(secrets, item) for key, item in value.items()}
    elif type(value) in (tuple, list):
        return type(value)(_without(secrets, item) for item in value)
    return value
