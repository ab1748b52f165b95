"""Reads the small text files that users write: settings, requirements and locks."""

from __future__ import annotations

import os
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from gpuwhy.formats.source import read_at_most
from gpuwhy.formats.text import decode_text
from gpuwhy.model.errors import FormatError, InputError, cause_of
from gpuwhy.model.secrets import public

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_DOCUMENT_BYTES = 32_000_000
STDIN = "standard input"  # in place of a path


def read_text(path: str) -> str:
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file:
            data = read_at_most(file, MAX_DOCUMENT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(path, cause_of(error)) from None
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(path, f"it is over {MAX_DOCUMENT_BYTES:,} bytes")
    return decode_text(data)


def read_toml(path: str) -> dict[str, Any]:
    return parse_toml(path, read_text(path))


def parse_toml(path: str, text: str) -> dict[str, Any]:
    try:
        document: dict[str, Any] = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(path, f"bad TOML: {error}") from None
    return document


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[dict[str, Any]]:
    """An array of tables, or one alone."""
    return [item for item in _listed(value) if isinstance(item, dict)]


def strings(value: object) -> list[str]:
    return [item for item in _listed(value) if isinstance(item, str)]


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def is_url(text: str) -> bool:
    return re.match(r"(?i)file:|[a-z][a-z0-9+.-]+://", text) is not None


def as_url(location: str, folder: str = ".") -> str:
    """An address as it is, or a path as a file: address."""
    if is_url(location):
        return location
    # As a path, its password or query would be printed.
    if re.match(r"[^/\\:]+:[^/\\]*@", location) or public(location) != location:
        place = location.rpartition("@")[2].partition("?")[0]
        raise InputError(place, "an address starts with https://")
    try:
        return Path(os.path.abspath(os.path.join(folder, os.path.expanduser(location)))).as_uri()
    except ValueError:
        raise FormatError(f"{location[:80]!r} is neither an address nor a path") from None
