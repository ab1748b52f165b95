"""The block: a few lines for people, and the data for gpuwhy."""

from __future__ import annotations

from collections.abc import Sequence

from gpuwhy.model.check import GpuResult
from gpuwhy.model.machine import Machine
from gpuwhy.model.software import Software
from gpuwhy.model.wording import listed
from gpuwhy.report.markdown import block


def block_of(
    version: str, machine: Machine, software: Software, results: Sequence[GpuResult], data: str
) -> str:
    glibc = machine.glibc and f"glibc {machine.glibc}"
    container = "in a container" if machine.system.container else None
    rows = [
        ("gpuwhy", version),
        ("system", ", ".join(filter(None, (machine.platform, glibc, container)))),
        ("driver", machine.driver.version or "none"),
    ]
    if environment := software.environment:
        rows.append(("Python", f"{environment.python_version} ({environment.kind})"))
    with_code = {file.package for file in software.files}  # with no GPU, a result lists them all
    for result in results:
        gpu = f"{result.gpu_count} x {result.gpu.name} ({result.gpu.compute_capability})"
        shown = (p for p in result.packages if result.gpu_count or p.name in with_code)
        named = (
            f"{p.name} {p.version or ''}"
            for p in shown
            if not p.library_only and p.verdict != "no-gpu-code"
        )
        codes = listed(
            (f.code for f in result.findings if f.severity != "note" and not f.waived), 8
        )
        rows += [
            ("GPU", gpu if result.gpu_count else "none"),
            ("packages", listed(map(str.strip, named), 12) or "none with GPU code"),
            ("verdict", result.verdict + (f": {codes}" if codes else "")),
        ]
    summary = "\n".join(f"{label:10}{text}" for label, text in rows)
    details = "<details><summary>Data for <code>gpuwhy explain</code></summary>"
    return "\n".join([*block(summary, "text"), details, "", *block(data, "text"), "</details>", ""])
