"""From requirements, URLs, lists and lock files to the files that they mean."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from gpuwhy.fetch.documents import STDIN, is_url, parse_toml, read_toml, strings, table
from gpuwhy.fetch.download import RemoteFile
from gpuwhy.fetch.index import lists
from gpuwhy.fetch.index.finder import Finder
from gpuwhy.fetch.index.interpreter import Interpreter, interpreter_for
from gpuwhy.fetch.index.locks import parse_lock
from gpuwhy.fetch.index.requirements import (
    Requirements,
    Wanted,
    parse_wanted,
    read_document,
    read_requirements,
)
from gpuwhy.fetch.index.resolver import Listing, Resolver, locked_file
from gpuwhy.fetch.index.settings import (
    Indexes,
    limit_files,
    load_settings,
    only_index,
    with_file_options,
)
from gpuwhy.fetch.index.wheels import CHOOSE_PYTHON
from gpuwhy.model.errors import FormatError, InputError
from gpuwhy.model.progress import Progress, no_progress
from gpuwhy.model.secrets import public

_TOML = re.compile(r"(?m)^\[(?:project|tool\.[\w.-]+|dependency-groups|\[packages?\])\]\s*$")


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user said of the wheels to look for."""

    index_url: str | None = field(default=None, repr=False)
    platform: str | None = None
    python_version: str | None = None
    extras: Sequence[str] = ()
    progress: Progress = no_progress


@dataclass(kw_only=True, repr=False)
class Request:
    """Requirements that are ready to be resolved. A lock's files are in the listing already."""

    resolver: Resolver
    wanted: list[Wanted]
    listing: Listing
    has_lock: bool = False


def locate(spec: str, **choices: Any) -> RemoteFile:
    """Returns the file for `torch==2.9.1`, `name @ URL` or a URL. It takes those of `Choices`."""
    listing = locate_one(spec, Choices(**choices))
    for _, _, error in listing.unanswered:
        raise error
    file = listing.files[0]
    return replace(file, notes=(*file.notes, *listing.notes))


def locate_one(spec: str, choices: Choices) -> Listing:
    """Returns a listing of one file, or of one question that no index answered."""
    request = read_request([spec], {}, choices)
    try:
        listing = request.resolver.listed(request.wanted, request.listing)
    except FormatError as error:
        raise InputError(spec, str(error)) from None
    for problem in (*listing.problems, *listing.source_only):
        raise problem
    return listing


def locate_list(path: str, text: str | None = None, **choices: Any) -> Listing:
    """Returns the files of a list or a lock, or of its `text`. Raises if that cannot be read."""
    request = read_request([], {path: text}, Choices(**choices))
    try:
        listing = request.resolver.listed(request.wanted, request.listing)
    except FormatError as error:
        raise InputError(path, str(error)) from None
    if not request.has_lock:
        listing.notes.append(f"this covers what {public(path)} lists, and no other dependencies")
    return listing


def read_request(specs: Iterable[str], texts: dict[str, str | None], choices: Choices) -> Request:
    """Reads requirements and lists as one. `texts` has each list's text, or None to read it."""
    python = interpreter_for(choices.platform, choices.python_version)
    listing, parts = Listing(), [Requirements(wanted=list(map(_wanted, specs)))]
    project = next((os.path.dirname(p) for p in texts if p.endswith("pyproject.toml")), "") or "."
    indexes, client = load_settings((), project, choices.extras)
    has_lock = False
    for path, given in texts.items():
        text = read_document(path, client) if given is None else given
        try:
            document = parse_toml(public(path), text) if _is_toml(path, text) else None
            if document is None:
                parts.append(lists.from_text(path, text, client))
            elif (
                document.keys() & {"project", "tool", "dependency-groups"}
                and "packages" not in document
            ):
                parts.append(lists.from_project(path, document, choices.extras))
            elif "lock-version" in table(document.get("metadata")):
                parts.append(lists.from_poetry_lock(path, document, python, choices.extras))
            else:
                finder = Finder(indexes=Indexes(), client=client, python=python)
                _add_lock(listing, path, document, finder, choices.extras)
                has_lock = True
                continue
        except FormatError as error:
            raise InputError(path, str(error)) from None
        listing.notes += _about_extras(path, parts[-1].optional)
    found = _merged(parts)
    if found.python_version and python.assumed:
        python = interpreter_for(choices.platform, found.python_version)
    if hosts := found.options.get("--trusted-host"):
        indexes, client = load_settings(tuple(hosts), project, choices.extras)
    if choices.index_url:
        indexes = only_index(choices.index_url, indexes)
        found.options.pop("--index-url", None)
    indexes = with_file_options(
        replace(indexes, pins={**indexes.pins, **found.pins}), found.options
    )
    constraints, overrides = (
        _merged([read_requirements(path, client) for path in paths])
        for paths in limit_files(indexes)
    )
    listing.problems += [*found.problems, *constraints.problems, *overrides.problems]
    listing.source_only += found.not_checked
    limits = [*found.constraints, *constraints.wanted, *constraints.constraints]
    resolver = Resolver(
        Finder(indexes=indexes, client=client, python=python),
        _by_name(_applying(limits, python, listing)),
        _by_name(_applying(overrides.wanted, python, listing)),
        choices.progress,
    )
    # What is named on the command line is meant, whatever its marker says.
    wanted = [*parts[0].wanted, *_applying(found.wanted[len(parts[0].wanted) :], python, listing)]
    return Request(resolver=resolver, wanted=wanted, listing=listing, has_lock=has_lock)


def _wanted(spec: str) -> Wanted:
    try:
        return parse_wanted(spec.strip(), public(spec))
    except FormatError as error:
        raise InputError(spec, str(error)) from None


def _is_toml(path: str, text: str) -> bool:
    if path == STDIN:
        return _TOML.search(text) is not None
    name = os.path.basename(path).lower()
    others = is_url(path) or re.fullmatch(r"(?:requirements.*|pixi|pipfile)\.lock", name)
    return name.endswith((".lock", ".toml")) and not others


def _merged(parts: Iterable[Requirements]) -> Requirements:
    found = Requirements()
    for part in parts:
        found.wanted += part.wanted
        found.constraints += part.constraints
        found.problems += part.problems
        found.not_checked += part.not_checked
        found.pins |= part.pins
        found.python_version = found.python_version or part.python_version
        for name, values in part.options.items():
            found.options.setdefault(name, []).extend(values)
    return found


def _applying(wanted: Iterable[Wanted], python: Interpreter, listing: Listing) -> list[Wanted]:
    kept = []
    for each in wanted:
        try:
            if python.holds(each.marker):
                kept.append(each)
        except FormatError as error:
            listing.add_problem(each.label, error)
    return kept


def _by_name(wanted: Iterable[Wanted]) -> list[Wanted]:
    return [each for each in wanted if each.requirement and not each.url]


def _about_extras(path: str, optional: Sequence[str]) -> list[str]:
    names = ", ".join(optional)
    note = f"{public(path)} has extras or groups that `check --extra` would add: {names}"
    return [note] if names else []


def _add_lock(
    listing: Listing, path: str, document: dict[str, Any], finder: Finder, extras: Sequence[str]
) -> None:
    python, needs = finder.python, str(document.get("requires-python", ""))
    if not python.admits(needs):
        others = (replace(python, minor=minor, patch=0) for minor in range(8, 30))
        able = [o for each in others for o in (replace(each, patch=99), each) if o.admits(needs)]
        if not (python.assumed and able):
            raise FormatError(f"it is for Python {needs}, not 3.{python.minor}")
        finder.python = min(able, key=lambda each: abs(each.minor - python.minor))
        listing.notes.append(f"{path} was read for {finder.python}; {CHOOSE_PYTHON}")
    folder = os.path.dirname(path)
    lock = parse_lock(document, folder, finder.python, extras, _default_groups(folder))
    for package in lock.packages:
        try:
            listing.files.append(locked_file(package, finder))
        except (FormatError, InputError) as error:
            listing.add_problem(f"{path} ({package.name} {package.version}".strip() + ")", error)
    listing.notes += _about_extras(path, lock.optional)


def _default_groups(folder: str) -> list[str]:
    """A uv.lock does not say which groups `uv sync` installs, but the project beside it does."""
    with suppress(InputError):
        uv = table(table(read_toml(os.path.join(folder, "pyproject.toml")).get("tool")).get("uv"))
        return strings(uv.get("default-groups", "dev"))
    return ["dev"]
