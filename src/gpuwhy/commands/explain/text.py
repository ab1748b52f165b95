"""An explained log, or a finding's documentation, as text."""

from __future__ import annotations

from gpuwhy.commands.explain import layout
from gpuwhy.commands.explain.result import ExplainResult, LogError
from gpuwhy.report.findings import render_findings, render_notes
from gpuwhy.report.screen import Screen


def render(screen: Screen, result: ExplainResult) -> None:
    if result.code:
        screen.line((result.code.code, "bold"))
        screen.gap()
        screen.paragraph("  ", result.code.meaning)
        screen.gap()
        screen.paragraph(("  fix  ", "dim"), result.code.remedy)
    elif not result.errors:
        _render_unknown(screen, result)
    full, brief = layout.split_errors(result)
    for error in full:
        _render_error(screen, error, result)
    _render_list(screen, "Also in the log:", brief)
    if result.suspects:
        screen.gap()
        screen.line(layout.SUSPECTS)
        for line in result.suspects:
            screen.paragraph("  ", line)
    if result.other_findings:
        screen.gap()
        screen.paragraph(f"`gpuwhy check` finds {layout.place_of(result)}:")
        render_findings(screen, result.other_findings)
    _render_list(screen, "Harmless:", [] if result.errors else list(result.harmless))
    if result.missing:
        screen.gap()
        screen.line("To tell more, add:")
        screen.table(([r.what, (r.command or "", "command")] for r in result.missing), indent=2)
        if layout.wants_a_block(result):
            screen.paragraph("  ", layout.ALL_AT_ONCE)
    read = [f"read: {'; '.join(result.read)}"] if result.read else []
    render_notes(screen, [*read, *result.notes])


def _render_unknown(screen: Screen, result: ExplainResult) -> None:
    screen.paragraph(("unknown", "unknown"), "  ", layout.UNKNOWN)
    if result._judged and not result.other_findings:
        screen.gap()
        screen.paragraph(f"`gpuwhy check` finds no fault {layout.place_of(result)}.")


def _render_list(screen: Screen, heading: str, errors: list[LogError]) -> None:
    if errors:
        screen.gap()
        screen.line(heading)
        screen.table(([(f"line {e.line:,}", "dim"), e.meaning] for e in errors), indent=2)


def _render_error(screen: Screen, error: LogError, result: ExplainResult) -> None:
    screen.gap()
    style = "warning" if error.kind in ("guess", "symptom") else "error"
    screen.paragraph((layout.title_of(error), style), ": ", error.meaning, hang=2)
    screen.paragraph((f"  line {error.line:,}  ", "dim"), error.text)
    if error.detail:
        screen.paragraph("  ", error.detail)
    screen.gap()
    if result.status == "false-alarm":
        screen.paragraph(("false alarm", "ok"), "  ", f"this torch runs {layout.place_of(result)}")
    elif error.findings:
        screen.paragraph(f"The cause {layout.place_of(result)}:")
        render_findings(screen, error.findings)
    elif only := layout.sole_fix(error):
        screen.paragraph(("  fix  ", "dim"), only.remedy)
    else:
        several = len(error.likely_causes) > 1
        screen.paragraph(layout.causes_heading(error, result))
        for place, cause in enumerate(error.likely_causes, 1):
            screen.paragraph(f"  {place}. " if several else "     ", cause.text)
            if several and cause.tell:
                screen.paragraph(("     sign ", "dim"), cause.tell)
            screen.paragraph(("     fix  ", "dim"), cause.remedy)
