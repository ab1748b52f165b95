"""A fleet as text: a matrix of its kinds, what to do, and why."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress

from gpuwhy.facts.node_ranges import fold, unfold
from gpuwhy.model.check import CheckResult
from gpuwhy.model.finding import Finding
from gpuwhy.model.fleet import UNHEARD, ClusterProbe, Drift, Fleet, JudgedKind, Kind, Nodes
from gpuwhy.report.findings import render_findings
from gpuwhy.report.screen import Screen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpuwhy.report.screen import Span

IN_A_COLUMN, IN_A_LINE = 24, 160
MOST_FINDINGS, MOST_ROWS = 3, 5
_LABEL = 11
# The matrix says all that these do.
_IN_THE_MATRIX = (*(f"node-{status}" for status in UNHEARD), "no-gpu")


def render_cluster(screen: Screen, cluster: ClusterProbe) -> None:
    answered = sum(kind.count for kind in cluster.kinds if kind.status not in UNHEARD)
    screen.paragraph((f"{answered:,} of {_count(len(cluster.machines))} answered", "bold"))
    _render_matrix(
        screen,
        [
            (kind, ("ok", "ok") if kind.status == "ok" else (kind.status, "warning"), "")
            for kind in cluster.kinds
        ],
    )
    _render_advice(screen, [*_drift_rows(cluster.drift), *_reason_rows(cluster.kinds)])


def render_fleet(screen: Screen, check: CheckResult, fleet: Fleet, subject: str) -> None:
    running = fleet.runs_on.count
    screen.paragraph((check.verdict, check.verdict), "  ", f"{subject} {_share(fleet)}")
    causes = [(kind, _causes(check, kind)) for kind in fleet.kinds]
    _render_matrix(
        screen, [(kind, (kind.verdict, kind.verdict), _why(kind, found)) for kind, found in causes]
    )
    labelled = any(kind.origin == "labels" for kind in fleet.kinds)
    _render_advice(
        screen,
        [
            *_reason_rows([k for k in fleet.kinds if k.verdict == "unknown"]),
            *_drift_rows(fleet.drift),
            *_upgrade_rows(fleet),
        ],
    )
    if 0 < running < fleet.count:
        _render_options(screen, fleet, labelled)
    _render_causes(screen, causes)
    if labelled:
        screen.gap()
        note = "nodes known only by their labels: their hosts were not checked"
        screen.paragraph(("note: ", "dim"), (note, "dim"))


def _share(fleet: Fleet) -> str:
    running, nodes = fleet.runs_on.count, _count(fleet.count)
    if running:
        return (
            f"runs on all {nodes}" if running == fleet.count else f"runs on {running:,} of {nodes}"
        )
    # Where we could not tell, "none" would be a claim.
    sure = all(kind.verdict == "fails" for kind in fleet.kinds)
    return f"runs on none of {nodes}" if sure else f"on {nodes}"


def _count(number: int) -> str:
    return f"{number:,} node{'' if number == 1 else 's'}"


def _named(groups: Sequence[Nodes], room: int) -> str:
    """The JSON has the whole list."""
    text = ",".join(filter(None, (group.nodes for group in groups)))
    if len(groups) > 1 and text:
        with suppress(ValueError):  # a file's name may hold brackets of its own
            text = fold(unfold(text))
    if len(text) > room:
        head = text[: room - 4]
        text = (head.rpartition(",")[0] or head) + ",..."
    return text or "(no name)"


def _render_matrix(screen: Screen, rows: Iterable[tuple[Kind, tuple[str, str], str]]) -> None:
    """Kinds that differ only in what is not shown share a row."""
    merged: dict[tuple[tuple[str, str], str, str, str | None, str], list[Kind]] = {}
    for kind, lead, why in rows:
        key = (lead, " + ".join(kind.gpus), kind.driver or "", kind.platform, why)
        merged.setdefault(key, []).append(kind)
    mixed = len({key[3] for key in merged} - {None}) > 1
    table: list[list[Span]] = []
    for (lead, gpus, driver, platform, why), kinds in merged.items():
        cpu = f", {platform.removeprefix('linux-')}" if mixed and platform and gpus else ""
        count = f"{sum(kind.count for kind in kinds):,}"
        table.append([lead, count, _named(kinds, IN_A_COLUMN), gpus + cpu, driver, why])
    screen.gap()
    screen.table(table, right=[1], indent=2)


def _causes(check: CheckResult, kind: JudgedKind) -> list[Finding]:
    findings = (finding for place in kind.results for finding in check.results[place].findings)
    return [each for each in findings if each.severity != "note" and not each.waived]


def _why(kind: JudgedKind, causes: list[Finding]) -> str:
    if kind.status in UNHEARD:
        return kind.status
    return ", ".join(dict.fromkeys(finding.code for finding in causes))


def _upgrade_rows(fleet: Fleet) -> list[tuple[str, str]]:
    rows = [
        ("upgrade", f"{_named([each], IN_A_LINE)} to driver {each.driver}")
        for each in fleet.upgrades
    ]
    if rows and fleet.runs_on.count + sum(each.count for each in fleet.upgrades) == fleet.count:
        rows[-1] = ("upgrade", f"{rows[-1][1]}, and it runs everywhere")
    if fleet.needs_repair:
        rows.append(("repair", f"{_named([fleet.needs_repair], IN_A_LINE)}: the host is at fault"))
    if fleet.needs_other_build:
        nodes = _named([fleet.needs_other_build], IN_A_LINE)
        rows.append(("rebuild", f"no driver makes this build run on {nodes}"))
    return rows


def _drift_rows(drift: Sequence[Drift]) -> list[tuple[str, str]]:
    rows = [
        (
            "drift",
            f"{_named([each], 60)} on {each.driver}; others with that GPU are on {each.usual}",
        )
        for each in drift
    ]
    return _few(rows)


def _reason_rows(kinds: Iterable[Kind]) -> list[tuple[str, str]]:
    alike: dict[tuple[str, str], list[Kind]] = {}
    for kind in kinds:
        if kind.reason:
            label = kind.status if kind.status in UNHEARD else "no GPU"
            alike.setdefault((label, kind.reason), []).append(kind)
    return _few([(label, f"{_named(same, 60)}: {why}") for (label, why), same in alike.items()])


def _few(rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
    more = len(rows) - MOST_ROWS
    return rows if more < 2 else [*rows[:MOST_ROWS], ("", f"and {more:,} more: see --json")]


def _render_advice(screen: Screen, rows: list[tuple[str, str]]) -> None:
    if rows:
        screen.gap()
    for name, text in rows:
        screen.paragraph("  ", (name.ljust(_LABEL), "dim"), text)


def _render_options(screen: Screen, fleet: Fleet, labelled: bool) -> None:
    lead = "  ", ("select".ljust(_LABEL), "dim")
    if labelled:
        screen.paragraph(*lead, "add `--emit kubernetes` for a node affinity")
    elif fleet.slurm_exclude and len(fleet.slurm_exclude) > IN_A_LINE:
        screen.paragraph(*lead, "add `--emit slurm-exclude` or `--emit kubernetes`")
    elif fleet.slurm_exclude:
        options = [f"--exclude={shlex.quote(fleet.slurm_exclude)}"]
        if fleet.slurm_constraint:
            options += ["or", f"--constraint={shlex.quote(fleet.slurm_constraint)}"]
        screen.line(*lead, "in Slurm, ", (" ".join(options), "command"))


def _render_causes(screen: Screen, causes: list[tuple[JudgedKind, list[Finding]]]) -> None:
    """One example of each cause, and of the worst first."""
    examples: dict[str, tuple[Finding, list[JudgedKind]]] = {}
    for kind, findings in causes:
        for finding in findings:
            first, kinds = examples.setdefault(finding.code, (finding, []))
            if finding == first and kind not in kinds[-1:]:
                kinds.append(kind)
    shown = [pair for code, pair in examples.items() if code not in _IN_THE_MATRIX]
    shown.sort(key=lambda pair: pair[0].severity != "error")
    for finding, kinds in shown[:MOST_FINDINGS]:
        whose = _named(kinds, 60) + (f": {finding.package}" if finding.package else "")
        render_findings(screen, [finding._replace(message=f"{whose}: {finding.message}")])
    if len(shown) > MOST_FINDINGS:
        screen.gap()
        screen.paragraph(f"{len(shown) - MOST_FINDINGS} more causes: see --json")
