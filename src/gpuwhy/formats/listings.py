"""Lists of installed packages, as pip, uv, conda and torch's `collect_env` print them."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from typing import Literal, NamedTuple

_LONGEST_LINE = 1000
_NAME, _VERSION = r"(?P<name>\w[\w.-]*)", r"(?P<version>\d[\w.+!-]*)"
# conda's builds end in their number. What follows is a channel.
_BUILD = r"(?P<build>(?:[\w.+]*_)?\d+(?:_(?:cpython|cp\d+t?|gnu|llvm|cuda|cpu|gpu))?)"
_MARKS = re.compile(r"[\s>`]*(?:- +)?(?P<tool>\[(?:pip3?|conda|uv)\] +)?")
_PIN = re.compile(rf"{_NAME}(?:\[[\w,-]*\])? *== *{_VERSION}")
_EXPORTED = re.compile(rf"{_NAME}={_VERSION}={_BUILD}")
_CONDA_ROW = re.compile(rf"{_NAME}\s+{_VERSION}\s+{_BUILD}(?:\s+(?P<channel>\S+))?")
_PIP_ROW = re.compile(rf"{_NAME}(?P<gap>\s+){_VERSION}(?:\s+(?P<folder>(?:/|[A-Za-z]:\\).*))?")
_JSON_FIELD = re.compile(
    r'"(name|version|build_string|channel|editable_project_location)": *(?:" *([^"\n]*)")?'
)
# A name before a column or an odd version, or one alone where the text was cut.
_LIKE_A_ROW = re.compile(
    rf"(?!(?:Package|Name)\s+Version){_NAME}(?:(?:\s\s|\t|=).+| (?=\S*[\d?])\S+)|[a-z][\w-]*"
)
_REQUIREMENT = re.compile(rf"{_NAME}(?:\[[\w,-]*\])? *(?:(?:[<>~!=]=|[<>]) *\d|@ *\S+:).*")


class ListedPackage(NamedTuple):
    name: str
    version: str
    line: int
    # A pin is also a line of a requirements file. A row is not.
    form: Literal["pin", "row"] = "row"
    build: str | None = None  # of a package of conda's own
    channel: str | None = None
    editable: bool = False


def listed_packages(text: str) -> list[ListedPackage]:
    """Returns the packages that a text lists, in order. Any other lines are passed over."""
    found = [package for _, _, package in _in_json(text) if package]
    doubtful: dict[int, ListedPackage] = {}  # such as "Python 3.12", unless it lies in a table
    in_table: set[int] = set()
    for number, whole in enumerate(text.split("\n"), 1):
        if len(whole) > _LONGEST_LINE:
            continue
        marks = _MARKS.match(whole)
        assert marks is not None
        line = whole[marks.end() :].replace("\xa0", " ").rstrip("` \t\r")
        if row := _PIN.fullmatch(line):
            form: Literal["pin", "row"] = "row" if marks["tool"] else "pin"
            found.append(ListedPackage(row["name"], row["version"], number, form))
        elif row := _EXPORTED.fullmatch(line) or _CONDA_ROW.fullmatch(line):
            build = None if row["build"] == "pypi_0" else row["build"]
            channel = row.groupdict().get("channel") if build else None
            if not row["build"].isdecimal() or "  " in line or "=" in line:
                found.append(
                    ListedPackage(row["name"], row["version"], number, "row", build, channel)
                )
        elif row := _PIP_ROW.fullmatch(line):
            package = ListedPackage(
                row["name"], row["version"], number, editable=bool(row["folder"])
            )
            doubtful[number] = package
            if row["gap"] != " " and "." in row["version"]:
                in_table.add(number)
        elif re.fullmatch(r"-{3,} +-{3,}[ -]*", line):
            in_table.add(number)
    in_table = _spread(in_table, doubtful)
    found += (package for number, package in doubtful.items() if number in in_table)
    return sorted(found, key=lambda package: package.line)


def unread_rows(text: str, packages: Sequence[ListedPackage]) -> list[tuple[int, str]]:
    """Returns the number and text of each line that stands for a package, and gave none."""
    read = {package.line for package in packages}
    lines = {
        number: _MARKS.sub("", line[:_LONGEST_LINE], 1).replace("\xa0", " ").rstrip("` \t\r")
        for number, line in enumerate(text.split("\n"), 1)
        if number not in read and "```" not in line
    }
    in_table = _spread(read, {n for n, line in lines.items() if _LIKE_A_ROW.fullmatch(line)})
    unread = [
        (number, line)
        for number, line in lines.items()
        if number in in_table or _REQUIREMENT.fullmatch(line)
    ]
    objects = list(_in_json(text))
    if any(package for _, _, package in objects):
        unread += ((number, shown) for number, shown, package in objects if not package)
    return sorted(unread)


def _in_json(text: str) -> Iterator[tuple[int, str, ListedPackage | None]]:
    """Yields the line, text and package of each object of `pip list` or `conda list` in JSON.

    It goes by patterns, since a paste may be quoted or cut short.
    """
    number = 1
    for part in re.split(r"[{}]", text) if '"version"' in text else ():
        fields = {key: value.strip() for key, value in _JSON_FIELD.findall(part)}
        name, version, package = fields.get("name", ""), fields.get("version", ""), None
        if re.fullmatch(_NAME, name) and re.fullmatch(_VERSION, version):
            build = None if fields.get("channel") == "pypi" else fields.get("build_string")
            channel = fields.get("channel") if build else None
            editable = "editable_project_location" in fields
            package = ListedPackage(name, version, number, "row", build, channel, editable)
        if fields:
            yield number, " ".join(part[:_LONGEST_LINE].split()), package
        number += part.count("\n")


def _spread(sure: set[int], doubtful: Container[int]) -> set[int]:
    """Adds to some line numbers the doubtful ones that adjoin them, directly or not."""
    numbers, reached = list(sure), set(sure)
    for number in numbers:
        beside = [n for n in (number - 1, number + 1) if n in doubtful and n not in reached]
        reached.update(beside)
        numbers += beside
    return reached
