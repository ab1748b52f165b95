"""The reports of `diff` and `audit`: one on standard output, and any number in files."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from gpuwhy.cli.options import add_format_option
from gpuwhy.cli.output import inert, show, write, write_bytes
from gpuwhy.model.errors import InputError, UsageError, cause_of
from gpuwhy.record import Record
from gpuwhy.report.json_text import json_text
from gpuwhy.report.screen import Screen, harmless

R = TypeVar("R", bound=Record)


def add_report_options(parser: ArgumentParser, formats: Collection[str]) -> None:
    add_format_option(parser, *formats).add_argument(
        "--write",
        action="append",
        default=[],
        metavar="FORMAT=FILE",
        help="also write a report to a file; repeatable",
    )


def chosen_reports(
    args: Namespace, formats: Collection[str], inputs: Sequence[str | None]
) -> list[tuple[str, str | None]]:
    """Each format with its file; None is standard output. Checked before the long work starts."""
    chosen: list[tuple[str, str | None]] = []
    for each in args.write:
        form, _, path = each.partition("=")
        if form not in ("text", "json", *formats) or not path:
            known = ", ".join(("text", "json", *formats))
            raise UsageError(f"--write takes FORMAT=FILE, not {each!r}; the formats are {known}")
        if not os.path.isdir(os.path.dirname(path) or "."):
            raise InputError(path, "its folder does not exist")
        if os.path.realpath(path) in (os.path.realpath(name) for name in inputs if name):
            raise UsageError(f"--write {each} would overwrite an input")
        chosen.append((form, path))
    return [*chosen, (args.format, None)]


def emit(
    result: R,
    chosen: Sequence[tuple[str, str | None]],
    render: Callable[[Screen, R], None],
    formats: Mapping[str, Callable[[R], str]],
) -> None:
    def plain(each: R) -> str:
        screen = Screen()
        render(screen, each)
        return str(screen)

    every = {"text": plain, "json": lambda each: json_text(each.to_dict()) + "\n", **formats}
    for form, path in chosen:
        if path is not None:
            _save(path, every[form](result))
        elif form in ("text", "json"):
            show(result, render, as_json=form == "json")
        elif sys.stdout.isatty():
            # A licence text is printed as it is, unless it could command the terminal.
            write("\n".join(map(harmless, every[form](result).expandtabs().split("\n"))))
        else:
            text = every[form](result)
            text = text if form == "github" else inert(text)
            write_bytes(text.encode("utf-8", "backslashreplace"))


def _save(path: str, text: str) -> None:
    try:
        with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise InputError(path, cause_of(error)) from None
