"""The table of what returned reports have proved."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from gpuwhy.commands.selftest.result import Coverage, CoverageStatus, SelftestSummary
from gpuwhy.commands.selftest.text import Cell, styled
from gpuwhy.model.wording import counted
from gpuwhy.report.findings import render_findings
from gpuwhy.report.screen import Screen


def render(screen: Screen, summary: SelftestSummary) -> None:
    screen.paragraph((summary.verdict, summary.verdict), "  ", headline(summary))
    for title, (header, *rows), evidence in tables(summary):
        screen.gap()
        screen.line((title, "bold"))
        screen.table([[(cell.text, "dim") for cell in header], *rows], indent=2)
        screen.gap()
        for line in evidence:
            screen.paragraph("  ", line, hang=4)
    render_findings(screen, summary.findings)


def headline(summary: SelftestSummary) -> str:
    statuses = [cell.status for cell in summary.coverage]
    counts = ", ".join(
        f"{statuses.count(status)} {status}" for status in ("proved", "failed", "untried")
    )
    setups = counted(len(statuses), "setup")
    return f"{counted(summary.reports, 'report')}: of {setups}, {counts}"


def tables(summary: SelftestSummary) -> Iterator[tuple[str, list[list[Cell]], list[str]]]:
    """For each suite: a title, rows, and what each tried cell rests on."""
    for suite, group in groupby(summary.coverage, lambda cell: cell.suite):
        cells = list(group)
        header = ["architecture", *dict.fromkeys(cell.access for cell in cells)]
        title = "built-in kernels" if suite is None else f"suite {suite}"
        evidence = [_evidence(cell) for cell in cells if cell.status != "untried"]
        yield title, [list(map(Cell, header)), *_rows(cells)], evidence


def _rows(cells: list[Coverage]) -> Iterator[list[Cell]]:
    """A family's untried capabilities share a row."""
    families: dict[str, dict[str, list[CoverageStatus]]] = {}
    for cell in cells:
        family = families.setdefault(cell.family or "unknown", {})
        family.setdefault(cell.compute_capability, []).append(cell.status)
    for name, family in families.items():
        untried = [capability for capability, row in family.items() if set(row) == {"untried"}]
        for capability, row in family.items():
            if capability not in untried:
                yield [Cell(f"{name} {capability}"), *map(styled, row)]
        if untried:
            whole = len(untried) == len(family)
            label = name if whole else " ".join([name, *untried])
            yield [Cell(label), *map(styled, family[untried[0]])]


def _evidence(cell: Coverage) -> str:
    drivers = f"; driver {', '.join(cell.drivers)}" if cell.drivers else ""
    counts = f"{cell.passed} passed, {cell.failed} failed"
    return f"{cell.compute_capability}, {cell.access}: {counts}; {', '.join(cell.gpus)}{drivers}"
