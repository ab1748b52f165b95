"""Commands that can be pasted into a shell: posix, powershell or cmd."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping

from gpuwhy.record import EMPTY, Record

_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\+=-]+", re.ASCII)


class Terminal(Record):
    """Where the user will paste a command."""

    shell: str = "posix"
    conda: str = "conda"  # or the stand-in that is installed
    env: Mapping[str, str] = EMPTY  # the loader's variables
    elsewhere: bool = False  # it is not on the machine that was judged, as on a login node


def set_variable(name: str, value: str | None, shell: str = "posix") -> str:
    """None unsets it."""
    if shell == "posix":
        return f"unset {name}" if value is None else f"export {name}={quote(value)}"
    if shell == "cmd":
        return f'set "{name}={value or ""}"'
    return f"$env:{name} = {'$null' if value is None else _literal(value)}"


def with_variable(name: str, value: str, command: str, shell: str = "posix") -> str:
    if shell == "posix":
        return f"{name}={quote(value)} {command}"
    return f"{set_variable(name, value, shell)}\n{command}"


def _literal(word: str) -> str:
    return "'" + re.sub(r"['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def command_line(words: Iterable[str], shell: str = "posix") -> str:
    quoted = [quote(word, shell) for word in words]
    # PowerShell takes a quoted first word for a string, not a program.
    return " ".join(["&", *quoted] if shell == "powershell" and quoted[0][0] in "'\"" else quoted)


def quote(word: str, shell: str = "posix") -> str:
    if shell == "posix":
        return shlex.quote(word)
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    if shell == "powershell" and re.search(r'[$`"\u201c-\u201e]', word):
        return _literal(word)
    # cmd fills in %NAME% even between quotes, and takes a caret only outside them.
    return '"' + (word.replace('"', '""').replace("%", '"^%"') if shell == "cmd" else word) + '"'
