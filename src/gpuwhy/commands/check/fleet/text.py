"""A fleet's check as text: a matrix of its kinds, what to do, and why."""

from __future__ import annotations

import shlex

from gpuwhy.commands.check.result import CheckResult
from gpuwhy.model.finding import Finding
from gpuwhy.model.fleet import UNHEARD, Fleet, JudgedKind
from gpuwhy.model.wording import counted
from gpuwhy.report.findings import render_findings
from gpuwhy.report.fleet import (
    IN_A_COLUMN,
    IN_A_LINE,
    LABEL_WIDTH,
    difference_rows,
    drift_rows,
    few,
    node_names,
    reason_rows,
    render_advice,
    render_matrix,
)
from gpuwhy.report.screen import Screen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpuwhy.report.screen import Span

MOST_FINDINGS, MOST_APPLICATIONS = 3, 6
# The matrix says all that these do.
_IN_THE_MATRIX = (*(f"node-{status}" for status in UNHEARD), "no-gpu")


def render_fleet(screen: Screen, check: CheckResult, fleet: Fleet, subject: str) -> None:
    running = fleet.runs_on.count
    screen.paragraph(
        (check.verdict, check.verdict), "  ", f"{subject} {_share(fleet, check.verdict)}"
    )
    causes = [(kind, _causes(check, kind)) for kind in fleet.kinds]
    render_matrix(
        screen, [(kind, (kind.verdict, kind.verdict), _why(kind, found)) for kind, found in causes]
    )
    _render_applications(screen, fleet)
    labelled = any(kind.origin == "labels" for kind in fleet.kinds)
    render_advice(
        screen,
        [
            *reason_rows([kind for kind in fleet.kinds if kind.verdict == "unknown"]),
            *_sick_rows(fleet),
            *difference_rows(fleet.differences),
            *drift_rows(fleet.drift),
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


def _render_applications(screen: Screen, fleet: Fleet) -> None:
    shown = fleet.applications[:MOST_APPLICATIONS]
    if not shown:
        return
    rows: dict[tuple[str, ...], list[JudgedKind]] = {}
    for place, kind in enumerate(fleet.kinds):
        verdicts = (application.verdicts[place] for application in shown)
        rows.setdefault((" + ".join(kind.gpus), kind.driver or "", *verdicts), []).append(kind)
    table: list[list[Span]] = [["", "", "", *((each.name, "bold") for each in shown)]]
    for (gpus, driver, *cells), kinds in rows.items():
        table.append([node_names(kinds, IN_A_COLUMN), gpus, driver, *((v, v) for v in cells)])
    screen.gap()
    screen.table(table, indent=2)
    if more := len(fleet.applications) - len(shown):
        screen.paragraph("  ", f"{counted(more, 'more target')}: see --json")


def _sick_rows(fleet: Fleet) -> list[tuple[str, str]]:
    return few(
        [
            ("sick", f"{node_names([each], 60)}: {', '.join(each.codes)}; action: {each.action}")
            for each in fleet.sick
        ]
    )


def _share(fleet: Fleet, verdict: str) -> str:
    """Returns the nodes that the verdict is about, so that the line reads on from its label."""
    running, nodes = fleet.runs_on.count, counted(fleet.count, "node")
    alike = sum(kind.count for kind in fleet.kinds if kind.verdict == verdict)
    if running and alike and verdict in ("fails", "unknown"):
        return f"on {alike:,} of {nodes}; it runs on {running:,}"
    if running:
        everywhere = running == fleet.count > 1
        return f"runs on all {nodes}" if everywhere else f"runs on {running:,} of {nodes}"
    # Where we could not tell, "none" would be a claim.
    sure = all(kind.verdict == "fails" for kind in fleet.kinds)
    return f"runs on none of {nodes}" if sure else f"on {nodes}"


def _causes(check: CheckResult, kind: JudgedKind) -> list[Finding]:
    findings = (finding for place in kind.results for finding in check.results[place].findings)
    return [finding for finding in findings if finding.severity != "note" and not finding.waived]


def _why(kind: JudgedKind, causes: list[Finding]) -> str:
    if kind.status in UNHEARD:
        return kind.status
    return ", ".join(dict.fromkeys(finding.code for finding in causes))


def _upgrade_rows(fleet: Fleet) -> list[tuple[str, str]]:
    rows = [
        ("upgrade", f"{node_names([upgrade], IN_A_LINE)} to driver {upgrade.driver}")
        for upgrade in fleet.upgrades
    ]
    if (
        rows
        and not fleet.sick
        and fleet.runs_on.count + sum(upgrade.count for upgrade in fleet.upgrades) == fleet.count
    ):
        rows[-1] = ("upgrade", f"{rows[-1][1]}, and it runs everywhere")
    rows += [
        ("hold", f"{node_names([held], IN_A_LINE)} at driver {held.driver}, the last for that GPU")
        for held in fleet.needs_older_driver
    ]
    if fleet.needs_repair:
        rows.append(
            ("repair", f"{node_names([fleet.needs_repair], IN_A_LINE)}: the host is at fault")
        )
    if fleet.needs_other_build:
        nodes = node_names([fleet.needs_other_build], IN_A_LINE)
        rows.append(("rebuild", f"no driver makes this build run on {nodes}"))
    return rows


def _render_options(screen: Screen, fleet: Fleet, labelled: bool) -> None:
    lead = "  ", ("select".ljust(LABEL_WIDTH), "dim")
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
    """Prints one example of each cause, errors first."""
    examples: dict[str, tuple[Finding, list[JudgedKind]]] = {}
    for kind, findings in causes:
        for finding in findings:
            first, kinds = examples.setdefault(finding.code, (finding, []))
            if finding == first and kind not in kinds[-1:]:
                kinds.append(kind)
    shown = [pair for code, pair in examples.items() if code not in _IN_THE_MATRIX]
    shown.sort(key=lambda pair: pair[0].severity != "error")
    for finding, kinds in shown[:MOST_FINDINGS]:
        whose = node_names(kinds, 60) + (f": {finding.package}" if finding.package else "")
        render_findings(screen, [finding._replace(message=f"{whose}: {finding.message}")])
    if len(shown) > MOST_FINDINGS:
        screen.gap()
        screen.paragraph(f"{counted(len(shown) - MOST_FINDINGS, 'more cause')}: see --json")
