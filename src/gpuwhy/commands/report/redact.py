"""Takes names out of a machine and its software, in the same way everywhere, so that their paths
still meet and the verdict stays."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from gpuwhy.formats.report_block import HIDDEN_PREFIX
from gpuwhy.machine.live.redact import without_names
from gpuwhy.model.decode import decode
from gpuwhy.model.software import Software
from gpuwhy.record import Record

R = TypeVar("R", bound=Record)

_ADDRESS = re.compile(r"\b([a-z+]{2,20})://[^\s;]+")
_PUBLIC = re.compile(r"/?$|/usr\b|/opt/(?:conda|venv)$")
# Below these, a folder with the user's name is a package's: a Jetson's user is often nvidia.
_OWN_PATH = re.compile(
    r"(?<![\w.}$-])/(?!(?:ENV|PYTHON(?:PATH\d+)?|dev|etc|lib|proc|sys|usr)\b)[^\s:;]+"
)


def anonymous(record: R, software: Software, *, user: str | None, host: str | None) -> R:
    """Returns the record without the software's folders, addresses, and the user and host."""
    environment = software.environment
    own = (
        {environment.base_prefix: "/PYTHON", environment.prefix: HIDDEN_PREFIX}
        if environment
        else {}
    )
    folders = [
        (re.compile(rf"{re.escape(folder)}(?![\w.-])"), own[folder])
        for folder in sorted(filter(None, own), key=len, reverse=True)
        if not _PUBLIC.match(folder)
    ]

    folders += [
        (re.compile(rf"(?<![\w.}}$-]){re.escape(folder)}(?![\w.-])"), f"/PYTHONPATH{number}")
        for number, folder in enumerate(_import_folders(software, own), 1)
    ]

    def without_user(path: re.Match[str]) -> str:
        own, mark, rest = path[0].partition("-packages/")
        return "/".join("USER" if part == user else part for part in own.split("/")) + mark + rest

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {clean(key): clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(clean, value))
        if not isinstance(value, str) or not ("/" in value or "\\" in value):
            return value
        text = _ADDRESS.sub(r"\1://ADDRESS", value)
        for folder, name in folders:
            text = folder.sub(name, text)
        return _OWN_PATH.sub(lambda path: without_names(without_user(path), host), text)

    return decode(type(record), clean(record.to_dict()))


def _import_folders(software: Software, own: Iterable[str | None]) -> list[str]:
    """Returns the other folders that Python imports from, longest first, as PYTHONPATH's."""
    sites = software.environment.site_packages if software.environment else ()
    hiders = software.links.hiders if software.links else ()
    folders = {re.sub(r"/lib(?:64)?/python[^/]+/\w+-packages$", "", site) for site in sites}
    folders |= {re.sub(r"/[^/]+(?:/__init__)?\.py$", "", hider.path, count=1) for hider in hiders}
    inside = tuple(f"{folder}/" for folder in own if folder)
    private = (
        folder
        for folder in sorted(folders)
        if not (_PUBLIC.match(folder) or f"{folder}/".startswith(inside))
        if not folder.endswith("/.local")  # the user's own site, which says only the user's name
    )
    return sorted(private, key=len, reverse=True)
