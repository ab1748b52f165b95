"""The table of what returned reports have proved."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from gpuwhy.model.selftest import Coverage, SelftestSummary
from gpuwhy.report.findings import render_findings
from gpuwhy.report.screen import Screen
from gpuwhy.report.selftest import styled


def render(screen: Screen, summary: SelftestSummary) -> None:
    screen.paragraph((summary.verdict, summary.verdict), "  ", headline(summary))
    for title, (header, *rows) in tables(summary):
        screen.gap()
        screen.line((title, "bold"))
        cells = [[(name, ""), *map(styled, states), (gpus, "")] for name, *states, gpus in rows]
        screen.table([[(word, "dim") for word in header], *cells], indent=2)
    render_findings(screen, summary.findings)


def headline(summary: SelftestSummary) -> str:
    statuses = [cell.status for cell in summary.coverage]
    counts = ", ".join(f"{statuses.count(s)} {s}" for s in ("proved", "failed", "untried"))
    return f"{summary.reports} report{'s' * (summary.reports != 1)}: {counts}"


def tables(summary: SelftestSummary) -> Iterator[tuple[str, list[list[str]]]]:
    """A title and rows for each suite. A family's untried capabilities share a row."""
    for suite, group in groupby(summary.coverage, lambda cell: cell.suite):
        rows: dict[tuple[str | None, str | None], list[list[Coverage]]] = {}
        for capability, each in groupby(group, lambda cell: cell.compute_capability):
            cells = list(each)
            tried = any(cell.status != "untried" for cell in cells)
            rows.setdefault((cells[0].family, capability if tried else None), []).append(cells)
        header = ["architecture", *(cell.access for cell in cells), "GPUs"]
        title = "built-in kernels" if suite is None else f"suite {suite}"
        yield title, [header, *map(_row, rows.values())]


def _row(capabilities: list[list[Coverage]]) -> list[str]:
    first = capabilities[0]
    name = " ".join(
        [first[0].family or "unknown", *(c[0].compute_capability for c in capabilities)]
    )
    gpus = sorted({gpu.removeprefix("NVIDIA ") for cell in first for gpu in cell.gpus})
    return [name, *map(_state, first), ", ".join(gpus)]


def _state(cell: Coverage) -> str:
    if cell.failed and cell.passed:
        return f"failed {cell.failed} of {cell.failed + cell.passed}"
    return cell.status
