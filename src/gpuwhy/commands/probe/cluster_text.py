"""Many probes as text."""

from __future__ import annotations

from collections.abc import Iterator

from gpuwhy.commands.probe.result import ClusterProbe, NodesHealth
from gpuwhy.commands.probe.text import render_checks
from gpuwhy.facts.health import CHECKS
from gpuwhy.model.fleet import UNHEARD, Kind
from gpuwhy.model.wording import counted
from gpuwhy.report.findings import render_findings, render_notes
from gpuwhy.report.fleet import (
    difference_rows,
    drift_rows,
    few,
    node_names,
    reason_rows,
    render_advice,
    render_matrix,
)
from gpuwhy.report.screen import Screen


def render_saved(screen: Screen, cluster: ClusterProbe) -> None:
    """One machine gets the whole report that `probe --health` would have given there."""
    if len(cluster.machines) > 1:
        render_cluster(screen, cluster)
        return
    [health], [machine] = cluster.health, cluster.machines
    screen.line((health.verdict, health.verdict), "  ", health.summary)
    render_matrix(screen, [_row(cluster.kinds[0], health)])
    render_findings(screen, health.findings)
    render_checks(screen, health.checks)
    render_notes(screen, machine.notes)


def render_cluster(screen: Screen, cluster: ClusterProbe) -> None:
    answered = sum(kind.count for kind in cluster.kinds if kind.status not in UNHEARD)
    total = sum(kind.count for kind in cluster.kinds)
    sick = sum(health.count for health in cluster.health if health.verdict == "fail")
    headline = f"{answered:,} of {counted(total, 'node')} answered"
    screen.paragraph((headline + (f"; {sick:,} sick" if sick else ""), "bold"))
    render_matrix(screen, [_row(cluster.kinds[each.kind], each) for each in cluster.health])
    with_reason = {each.kind for each in cluster.health if each.verdict != "fail"}
    render_advice(
        screen,
        [
            *few(list(_finding_rows(cluster, "sick"))),
            *few(list(_finding_rows(cluster, "warning"))),
            *difference_rows(cluster.differences),
            *drift_rows(cluster.drift),
            *reason_rows(cluster.kinds[place] for place in sorted(with_reason)),
            *_unchecked_rows(cluster),
        ],
    )


def _row(kind: Kind, health: NodesHealth) -> tuple[Kind, tuple[str, str], str]:
    lead: tuple[str, str] = (kind.status, "warning")
    if kind.status == "ok":
        lead = ("ok", "ok") if health.verdict == "pass" else ("unknown", "unknown")
    codes = (finding.code for finding in health.findings if finding.severity != "note")
    why = ", ".join(dict.fromkeys(codes)) if health.verdict != "incomplete" else ""
    own = kind._replace(nodes=health.nodes, count=health.count)
    return own, ("sick", "fail") if health.verdict == "fail" else lead, why


def _finding_rows(cluster: ClusterProbe, label: str) -> Iterator[tuple[str, str]]:
    alike: dict[str, list[NodesHealth]] = {}
    for health in cluster.health:
        if label == "sick" and health.verdict == "fail":
            alike.setdefault(health.summary, []).append(health)
        elif label == "warning" and health.verdict == "pass":
            for finding in health.findings:
                if finding.severity == "warning":
                    alike.setdefault(f"{finding.code}: {finding.message}", []).append(health)
    return ((label, f"{node_names(same, 60)}: {text}") for text, same in alike.items())


def _unchecked_rows(cluster: ClusterProbe) -> list[tuple[str, str]]:
    unchecked = [
        health
        for health in cluster.health
        if cluster.kinds[health.kind].status == "ok"
        and not any(check.read for check in health.checks if check.name in CHECKS)
    ]
    text = f"{node_names(unchecked, 60)}: hardware not checked; collect with `probe --health`"
    return [("unchecked", text)] if unchecked else []
