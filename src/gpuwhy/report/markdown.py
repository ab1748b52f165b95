"""Markdown for issues and pull requests, in which text from elsewhere stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from gpuwhy.model.finding import Finding
from gpuwhy.report.findings import label_of
from gpuwhy.report.screen import harmless

# An underscore between two letters or digits is never emphasis, so sm_90 stays readable.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[-+=#]|(?<=\d)[.)](?= |$)")
# GitHub finds mentions, issue numbers and addresses after unescaping; a word joiner breaks them.
_LINKS = re.compile(r"(?<=@)(?=\w)|(?<=#)(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def escape(text: str) -> str:
    """Safe in a paragraph, a list item, a heading or a table's cell."""

    def quote(match: re.Match[str]) -> str:
        ends_a_sentence = match[0] in ".)" and not match.string[: match.start()].isdigit()
        return match[0] if ends_a_sentence else "\\" + match[0]

    return _LINKS.sub("&#8288;", _MARKUP.sub(quote, harmless(text).strip()))


def code(text: str) -> str:
    """A code span. In a table use `escape`, since a bar would end the cell."""
    text = harmless(text)
    fence = _fence(text, 1)
    pad = " " if "`" in text or not text else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def block(text: str, language: str = "") -> list[str]:
    """The lines of a fenced block."""
    fence = _fence(text, 3)
    return [fence + language, *map(harmless, text.split("\n")), fence]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """The lines of a table. Every cell is escaped."""
    head, *body = (" | ".join(escape(str(cell)) for cell in row) for row in (header, *rows))
    return [f"| {line} |" for line in (head, " | ".join("---" for _ in header), *body)]


def findings_list(findings: Iterable[Finding]) -> list[str]:
    """The lines of a list, with the rows that a terminal shows."""
    lines = []
    for finding in findings:
        lines.append(
            f"- **{escape(label_of(finding))}** {code(finding.code)}: {escape(finding.message)}"
        )
        rows = {**finding.details, "shows": finding.shows, "waived": finding.waived}
        lines += [f"  - {escape(name)}: {escape(text)}" for name, text in rows.items() if text]
        for number, fix in enumerate(() if finding.waived else finding.fixes):
            lines.append(f"  - {'or' if number else 'fix'}: {escape(fix.text)}")
            lines += [f"    {line}" for line in block(fix.command, "sh")] if fix.command else []
    return lines


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
