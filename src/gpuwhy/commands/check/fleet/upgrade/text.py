"""A driver's upgrade as text: what it breaks comes first."""

from __future__ import annotations

from gpuwhy.commands.check.result import CheckResult
from gpuwhy.model.fleet import DriverChange, DriverUpgrade
from gpuwhy.model.wording import counted
from gpuwhy.report.findings import render_notes
from gpuwhy.report.fleet import node_names
from gpuwhy.report.screen import Screen

# Each effect's label and style, in the order shown.
_EFFECTS = {
    "breaks": ("breaks", "fails"),
    "stay-behind": ("stay behind", "fails"),
    "mends": ("mends", "runs"),
    "still-fails": ("still fails", "warning"),
    "needs-repair": ("repair host", "warning"),
    "unknown": ("unknown", "unknown"),
    "no-change": ("no change", "dim"),
    "has-it": ("has it", "dim"),
}


def render_upgrade(screen: Screen, check: CheckResult, upgrade: DriverUpgrade) -> None:
    screen.paragraph((upgrade.verdict, upgrade.verdict), "  ", _headline(upgrade))
    screen.gap()
    order = list(_EFFECTS)
    changes = sorted(upgrade.changes, key=lambda change: order.index(change.effect))
    screen.table(
        (
            [_EFFECTS[each.effect], f"{each.count:,}", node_names([each], 40), _what(each)]
            if check.fleet
            else [_EFFECTS[each.effect], _what(each)]
            for each in changes
        ),
        right=[1] if check.fleet else [],
        indent=2,
    )
    render_notes(screen, [*upgrade.notes, *check.notes])


def _headline(upgrade: DriverUpgrade) -> str:
    def named(effect: str) -> str:
        names = {change.application for change in upgrade.changes if change.effect == effect}
        count = len(names)
        return (
            "nothing" if not count else f"{count} applications" if count > 1 else f"{names.pop()}"
        )

    behind = sum(change.count for change in upgrade.changes if change.effect == "stay-behind")
    driver, mends, breaks = f"driver {upgrade.driver}", named("mends"), named("breaks")
    unsure = any(change.effect == "unknown" for change in upgrade.changes)
    caveat = ", as far as is known" if unsure else ""
    # What decides the verdict comes first, beside its label.
    if any(change.effect == "breaks" for change in upgrade.changes):
        effects = f"{driver} breaks {breaks}, and mends {mends}{caveat}"
    else:
        effects = f"{driver} mends {mends}, and breaks nothing{caveat}"
    return f"{counted(behind, 'node')} must stay behind; {effects}" if behind else effects


def _what(change: DriverChange) -> str:
    if change.application is None:
        return change.why or ""
    why = f" ({change.why})" if change.why else ""
    if change.before == change.after or change.effect == "needs-repair":
        return f"{change.application}: {change.before}{why}"
    if change.effect == "mends":
        return f"{change.application}: {change.before} now{why}, then {change.after}"
    return f"{change.application}: {change.before} now, then {change.after}{why}"
