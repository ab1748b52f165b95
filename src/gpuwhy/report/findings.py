"""Findings as text, the same in every command."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from gpuwhy.model.finding import Finding
    from gpuwhy.report.screen import Screen


def label_of(finding: Finding) -> str:
    """Returns the word that leads a finding. One that does not count is no error or warning."""
    return "waived" if finding.waived else finding.severity


def render_findings(screen: Screen, findings: Iterable[Finding]) -> None:
    commands: set[str] = set()
    for finding in findings:
        screen.gap()
        style = "dim" if finding.waived else finding.severity
        label = (f"{label_of(finding)}[{finding.code}]", style)
        screen.paragraph(label, ": ", finding.message, hang=2)
        _render_rows(screen, finding, commands)


def _render_rows(screen: Screen, finding: Finding, commands: set[str]) -> None:
    rows: list[tuple[str, str, str | None]] = [(*row, None) for row in finding.details.items()]
    if finding.shows:
        number = f" ({finding.cuda_error})" if finding.cuda_error else ""
        rows.append(("shows", f'"{finding.shows}"{number}', None))
    if finding.waived:
        rows.append(("waived", finding.waived, None))
    else:
        rows += [
            ("or" if n else "fix", fix.text, fix.command) for n, fix in enumerate(finding.fixes)
        ]
    width = max([5, *(len(name) for name, _, _ in rows)]) + 2
    for name, text, command in rows:
        if command in commands:
            text, command = f"{text}, by the command above", None
        commands.update(filter(None, [command]))
        screen.paragraph("  ", (name.ljust(width), "dim"), text)
        for line in command.split("\n") if command else ():
            screen.line(" " * (width + 4), (line, "command"))


def render_notes(screen: Screen, notes: Iterable[str]) -> None:
    """What was assumed or left out, quietly, at the end."""
    screen.gap()
    for note in notes:
        screen.paragraph(("note: ", "dim"), (note, "dim"))
