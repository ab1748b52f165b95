"""An audit as one HTML page. It has no script and loads nothing."""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files

from gpuwhy.commands.release.audit.result import Artifact, AuditFinding, AuditResult, GpuCoverage
from gpuwhy.commands.release.audit.text import (
    STATUSES,
    checks_words,
    findings_of,
    headline,
    size_words,
    tally,
)
from gpuwhy.facts.architectures import PRODUCTS, generation_of
from gpuwhy.model.kinds import Verdict
from gpuwhy.model.wording import base_name, counted, size_text
from gpuwhy.report.findings import label_of
from gpuwhy.report.screen import harmless

_TONES = {
    **dict.fromkeys(("pass", "runs"), "good"),
    **dict.fromkeys(("incomplete", "warning", "jit", "partial", "unknown"), "caution"),
    **dict.fromkeys(("fail", "error", "fails"), "bad"),
}
_MOST_ROWS = 300  # a wheel may hold 10,000 loose cubins


class Html(str):
    """Markup. Any other string is text, and `tag` escapes it."""


def tag(name: str, *children: str | Iterable[str], **attributes: str) -> Html:
    def escaped(text: str) -> str:
        return text if isinstance(text, Html) else html.escape(harmless(text))

    parts = (part for each in children for part in ([each] if isinstance(each, str) else each))
    pairs = "".join(f' {k.rstrip("_")}="{escaped(str(v))}"' for k, v in attributes.items() if v)
    return Html(f"<{name}{pairs}>{''.join(map(escaped, parts))}</{name}>")


def as_page(result: AuditResult, version: str) -> str:
    style = files("gpuwhy.commands.release.audit").joinpath("page.css").read_text(encoding="utf-8")
    policy = f"policy {result.policy}" if result.policy else "no policy"
    notes = [*result.notes, f"made by gpuwhy {version}"]
    parts = [_parts(each, findings_of(result, each)) for each in result.artifacts]
    body = tag(
        "main",
        tag("h1", "Release audit ", _badge(result.verdict)),
        tag("p", f"{headline(result)}; {policy}", class_="quiet"),
        _index(result, parts),
        (
            _artifact(each, findings_of(result, each), number, own)
            for number, (each, own) in enumerate(zip(result.artifacts, parts, strict=True))
        ),
        (tag("section", _finding(each)) for each in findings_of(result, None)),
        tag("footer", (tag("p", f"{n[0].upper()}{n[1:]}.") for n in notes), class_="quiet"),
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"{tag('title', f'gpuwhy audit: {result.verdict}')}\n<style>\n{style}</style></head>\n"
        f"<body>{body}</body></html>\n"
    )


def _badge(word: str) -> Html:
    return tag("span", word, class_=f"badge {_TONES.get(word, '')}")


def _parts(artifact: Artifact, findings: Sequence[AuditFinding]) -> dict[str, list[Html]]:
    """Returns the parts of an artifact's section that have something to show, by their titles."""
    largest = [(each.name, each.unpacked_bytes) for each in artifact.largest]
    charts = [
        *_chart("GPU code by target", list(artifact.stored_bytes.items())),
        *_chart("Largest files", largest),
    ]
    parts = {
        "Findings": [tag("h3", "Findings"), *map(_finding, findings)] if findings else [],
        "GPUs": list(_gpus(artifact.gpus)),
        "Files": list(_matrix(artifact.gpus)),
        "Size": [tag("div", charts, class_="columns")] if charts else [],
        "Contents": list(_lists(artifact)),
    }
    return {title: part for title, part in parts.items() if part}


def _index(result: AuditResult, parts: Sequence[Iterable[str]]) -> Html:
    def entry(number: int, artifact: Artifact) -> Html:
        name = tag("a", base_name(artifact.name.rstrip("/")), href=f"#artifact-{number}")
        links = (tag("a", title, href=f"#{title.lower()}-{number}") for title in parts[number])
        counts = tag("span", tally(findings_of(result, artifact)), class_="quiet")
        return tag("li", _badge(artifact.verdict), name, counts, tag("span", links, class_="parts"))

    return tag("nav", tag("ul", (entry(*each) for each in enumerate(result.artifacts))))


def _artifact(
    artifact: Artifact, findings: Sequence[AuditFinding], number: int, parts: dict[str, list[Html]]
) -> Html:
    checks = artifact.checks and f"checked: {checks_words(artifact)}"
    about = (artifact.kind, size_words(artifact), checks, tally(findings))
    return tag(
        "section",
        tag("h2", _badge(artifact.verdict), " ", artifact.name),
        tag("p", " \N{MIDDLE DOT} ".join(each for each in about if each), class_="quiet"),
        (tag("div", part, id=f"{title.lower()}-{number}") for title, part in parts.items()),
        id=f"artifact-{number}",
    )


def _finding(finding: AuditFinding) -> Html:
    rows = [*finding.details.items(), ("shows", finding.shows), ("waived", finding.waived)]
    fixes = () if finding.waived else finding.fixes
    rows += (("or" if number else "fix", fix.text) for number, fix in enumerate(fixes))
    label = _badge(label_of(finding))
    return tag(
        "div",
        tag("p", label, " ", tag("code", finding.code, class_="quiet"), " ", finding.message),
        tag(
            "dl",
            (each for name, text in rows if text for each in (tag("dt", name), tag("dd", text))),
        ),
        class_="finding",
    )


def _path(path: str) -> Html:
    """It breaks after a slash where it can."""
    folder, slash, name = path.rpartition("/")
    parts = tag("span", folder + slash, class_="quiet"), Html("<wbr>"), name
    return tag("th", parts if slash else path, scope="row", class_="path")


def _cell(verdict: Verdict | None) -> Html:
    word = "-" if verdict in (None, "no-gpu-code") else str(verdict)
    return tag("td", word, class_=_TONES.get(word, "quiet"))


def _gpus(gpus: Sequence[GpuCoverage]) -> Iterator[Html]:
    """What the policy promises has a column of its own, apart from what the artifact needs."""
    promises = any(row.promised for row in gpus)

    def line(row: GpuCoverage) -> Html:
        gpu = row.compute_capability
        since = f"from {row.promised_driver}" if row.promised_driver else "yes"
        return tag(
            "tr",
            tag("th", gpu, scope="row"),
            tag("td", generation_of(gpu)),
            tag("td", PRODUCTS.get(gpu, "")),
            tag("td", "-" if row.verdict == "no-gpu-code" else _badge(row.verdict)),
            tag("td", row.oldest_driver or ""),
            [tag("td", since * row.promised)] * promises,
        )

    if gpus:
        header = [
            "Capability",
            "Generation",
            "Such as",
            "Verdict",
            "Oldest driver that works",
            *["Promised by the policy"] * promises,
        ]
        yield tag("h3", "GPUs and drivers")
        yield _table(header, map(line, gpus), "gpus")
    if any(row.promised_driver for row in gpus):
        yield tag("p", "A promised GPU's verdict is that on the promised driver.", class_="quiet")


def _table(header: Iterable[str], rows: Iterable[Html], style: str) -> Html:
    head = tag("thead", tag("tr", (tag("th", word, scope="col") for word in header)))
    return tag("div", tag("table", head, tag("tbody", rows), class_=style), class_="scroll")


def _matrix(gpus: Sequence[GpuCoverage]) -> Iterator[Html]:
    paths = list(dict.fromkeys(path for row in gpus for path in row.files))
    if not paths:
        return

    def head(row: GpuCoverage) -> Html:
        gpu = row.compute_capability
        product = (
            PRODUCTS.get(gpu, "")
            .partition(",")[0]
            .partition(" (")[0]
            .removeprefix("Jetson ")
            .removeprefix("Vera ")
        )
        number = tag("span", gpu, class_="promised" if row.promised else "")
        return Html(number + tag("small", product))

    body = (
        tag("tr", _path(path), [_cell(row.files.get(path)) for row in gpus])
        for path in paths[:_MOST_ROWS]
    )
    yield tag("h3", "GPUs by file")
    yield _table(["File", *map(head, gpus)], body, "matrix")
    legend = "Underlined GPUs are promised. " * any(row.promised for row in gpus) + (
        "jit: compiled from PTX at first use. partial: some kernels do not load. "
        "A file that fails may be one of several builds, or meant for other GPUs."
    )
    left_out = len(paths) - _MOST_ROWS
    verb = "is" if left_out == 1 else "are"
    more = f" {counted(left_out, 'more file')} {verb} in --json." if left_out > 0 else ""
    yield tag("p", legend + more, class_="quiet")


def _chart(title: str, sizes: Sequence[tuple[str, int]]) -> Iterator[Html]:
    most = max((size for _, size in sizes), default=0)

    def row(name: str, size: int) -> Html:
        style = "bar ptx" if name.startswith("compute_") else "bar"
        bar = tag("div", class_=style, style=f"width: {100 * size / most:.1f}%")
        return tag("tr", _path(name), tag("td", bar), tag("td", size_text(size)))

    if most:
        yield tag(
            "div", tag("h3", title), tag("table", (row(*each) for each in sizes), class_="chart")
        )


def _lists(artifact: Artifact) -> Iterator[Html]:
    nvidia = [
        (
            each.path + " (deleted)" * each.deleted,
            each.component + ", linked statically" * each.static,
            each.version or "",
            STATUSES[each.status],
            each.evidence,
        )
        for each in artifact.nvidia_files
    ]
    components = [
        (
            f"{each.name} {each.version or ''}" + " (deleted)" * each.deleted,
            each.format,
            each.licence or ("as its text says" if each.texts else "not known"),
            size_text(each.unpacked_bytes),
        )
        for each in artifact.components
    ]
    libraries = [(each.path, each.version or "", each.licence or "") for each in artifact.libraries]
    for title, header, rows in (
        ("NVIDIA's files", ("File", "Part of", "Version", "Status", "Known by"), nvidia),
        ("Other libraries", ("File", "Version", "Licence"), libraries),
        ("Packages and records", ("Name", "Kind", "Licence", "Size"), components),
    ):
        if rows:
            table = _table(
                header, (tag("tr", (tag("td", cell) for cell in row)) for row in rows), "list"
            )
            summary = tag("summary", f"{title} ({len(rows):,})")
            yield tag("details", summary, table, open="open" if len(rows) <= 12 else "")
