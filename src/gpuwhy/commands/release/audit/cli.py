"""gpuwhy audit"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from gpuwhy import __version__
from gpuwhy.cli.options import add_index_options, index_options
from gpuwhy.cli.output import complain
from gpuwhy.commands.release.audit.result import AuditResult
from gpuwhy.commands.release.audit.text import as_markdown, headline, render
from gpuwhy.commands.release.github import as_annotations
from gpuwhy.commands.release.reports import add_report_options, chosen_reports, emit
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import EXIT_BAD_INPUT, EXIT_GOOD, exit_code, gate_verdict
from gpuwhy.report.progress import ProgressBar

DESCRIPTION = """\
Is it fit to ship? Finds broken wheels with no policy. With one, it also checks
the promised GPUs, links, licences in every layer, and size. It needs no GPU
and no container engine."""
EXAMPLES = """\
  gpuwhy audit dist/
  gpuwhy audit dist/ --init >> pyproject.toml
  gpuwhy audit docker://ghcr.io/me/app:1.0 --write html=audit.html
  gpuwhy audit dist/ --format cyclonedx > sbom.json"""


def _for_github(result: AuditResult) -> str:
    findings = ((finding.artifact, finding) for finding in result.findings)
    return as_annotations(findings, f"audit: {result.verdict}, {headline(result)}")


def _as_page(result: AuditResult) -> str:
    from gpuwhy.commands.release.audit.html import as_page

    return as_page(result, __version__)


def _as_cyclonedx(result: AuditResult) -> str:
    from gpuwhy.commands.release.audit.cyclonedx import as_cyclonedx

    return as_cyclonedx(result, __version__)


FORMATS: dict[str, Callable[[AuditResult], str]] = {
    "markdown": as_markdown,
    "github": _for_github,
    "html": _as_page,
    "cyclonedx": _as_cyclonedx,
    "notices": lambda result: result.notices or "",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("targets", nargs="+", metavar="TARGET", help="a package, a folder of them, or an image")
    add("--policy", metavar="FILE", help="TOML with [tool.gpuwhy] (default: pyproject.toml)")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--init", action="store_true", help="print a draft policy instead")
    instead("--notices", action="store_true", help="print its licence texts as one file")
    add("--platform", help="choose wheels and images for this platform")
    add_report_options(parser, FORMATS)
    add_index_options(parser)


def run(args: Namespace) -> int:
    from gpuwhy.commands.release.audit.api import audit

    chosen = chosen_reports(args, FORMATS, [*args.targets, args.policy or "pyproject.toml"])
    instead = "draft" if args.init else "notices" if args.notices else None
    if instead and chosen[-1][0] != "json":
        if args.format not in ("text", instead):
            flag = "--init" if args.init else "--notices"
            raise UsageError(
                f"{flag} and {args.format_as_typed} ask for different output; choose one"
            )
        chosen[-1] = instead, None
    forms = {form for form, _ in chosen}
    with ProgressBar() as progress:
        result = audit(
            *args.targets,
            policy=args.policy,
            matrix="html" in forms,
            components=bool(forms & {"html", "cyclonedx"}),
            draft=args.init,
            notices=args.notices or "notices" in forms,
            platform=args.platform,
            progress=progress,
            **index_options(args),
        )
    emit(result, chosen, render, {**FORMATS, "draft": lambda each: each.draft or ""})
    if chosen[-1][0] not in ("text", "json", "markdown", "github"):
        _say_verdict(result, drafted=args.init)
    if result.errors:
        return EXIT_BAD_INPUT
    return EXIT_GOOD if args.init else exit_code(result.verdict)


def _say_verdict(result: AuditResult, *, drafted: bool) -> None:
    """Standard output holds a document, so a reason for the exit code goes beside it."""
    for error in result.errors:
        complain(f"{error.path}: {error.cause}")
    unsaid = (finding for finding in result.findings if finding.code != "unreadable")
    bad = [finding for finding in unsaid if gate_verdict([finding]) != "pass"]
    if bad:
        lead = (
            "the draft leaves you a choice about this"
            if drafted
            else f"the audit's verdict is {result.verdict}"
        )
        more = f" (and {len(bad) - 1:,} more)" if len(bad) > 1 else ""
        complain(f"{lead}: {bad[0].message}{more}", "warning")
