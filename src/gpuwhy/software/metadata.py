"""A package's name, version and platform, from the files in which it states them."""

from __future__ import annotations

import re

from gpuwhy.facts.platforms import parse_platform
from gpuwhy.formats.text import decode_utf8, parse_json
from gpuwhy.model.errors import FormatError
from gpuwhy.model.secrets import public
from gpuwhy.model.software import Package

_WHEEL_FILE = re.compile(r"[^/]+\.dist-info/(METADATA|WHEEL)")
_OTHERS = {"info/index.json": "conda", "DEBIAN/control": "deb"}


def metadata_role(path: str) -> str | None:
    """The key under which `package_from` wants this member's content, if it does."""
    match = _WHEEL_FILE.fullmatch(path)
    return match[1] if match else _OTHERS.get(path)


def header_fields(content: bytes) -> dict[str, list[str]]:
    """The `Name: value` lines before the first blank one. `email` takes 20 ms to import."""
    fields: dict[str, list[str]] = {}
    for line in decode_utf8(content).partition("\n\n")[0].split("\n"):
        name, colon, value = line.partition(":")
        if colon and not line[0].isspace():
            fields.setdefault(name.lower(), []).append(value.strip())
    return fields


def wheel_package(metadata: bytes, wheel: bytes = b"") -> Package | None:
    fields = header_fields(metadata)
    if not fields.get("name", [""])[0]:
        return None
    tags = [tag.rpartition("-")[2] for tag in header_fields(wheel).get("tag", [])]
    return Package(
        name=fields["name"][0],
        version=fields.get("version", [None])[0],
        format="wheel",
        platforms=() if "any" in tags else _platforms(tags),
        requires=tuple(map(public, fields.get("requires-dist", ()))),
    )


def conda_package(index: object) -> Package | None:
    if not (isinstance(index, dict) and isinstance(index.get("name"), str)):
        return None
    depends = index.get("depends")
    return Package(
        name=index["name"],
        version=str(index["version"]) if "version" in index else None,
        format="conda",
        platforms=_platforms([str(index.get("subdir", ""))]),
        requires=tuple(map(str, depends)) if isinstance(depends, list) else (),
    )


def package_from(files: dict[str, bytes]) -> Package | None:
    if "METADATA" in files:
        return wheel_package(files["METADATA"], files.get("WHEEL", b""))
    if "conda" in files:
        try:
            return conda_package(parse_json(decode_utf8(files["conda"])))
        except FormatError:
            return None  # any archive may hold a file of that name
    fields = header_fields(files.get("deb", b""))
    if "package" not in fields:
        return None
    return Package(
        name=fields["package"][0],
        version=fields.get("version", [None])[0],
        format="deb",
        platforms=_platforms(fields.get("architecture", [])),
    )


def _platforms(spellings: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(parse_platform, spellings))))
