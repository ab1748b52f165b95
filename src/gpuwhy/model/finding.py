"""Findings, verdicts and exit codes."""

from __future__ import annotations

from gpuwhy.record import EMPTY, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping

# Worst first.
VERDICTS = ("fails", "unknown", "partial", "jit", "runs", "no-gpu-code")
SEVERITIES = ("error", "warning", "note")

EXIT_GOOD = 0
EXIT_PROBLEM = 1
EXIT_BAD_INPUT = 2
EXIT_COULD_NOT_TELL = 3


class Fix(Record):
    """One way out. gpuwhy prints commands and never runs them."""

    text: str
    command: str | None = None


class Finding(Record):
    """One cause, however many modules it touches."""

    code: str
    severity: str  # one of SEVERITIES
    message: str
    verdict: str | None = None  # the best that its package (else its machine) can still get
    package: str | None = None
    file: str | None = None
    cuda_error: int | None = None
    shows: str | None = None  # the text that the user will see
    details: Mapping[str, str] = EMPTY  # short labelled lines, such as "has"
    fixes: tuple[Fix, ...] = ()  # best first
    waived: str | None = None  # why it does not count, when the user said so


def worst(verdicts: Iterable[str], default: str = "no-gpu-code") -> str:
    return min(verdicts, key=VERDICTS.index, default=default)


def with_waivers(findings: Iterable[Finding], ignore: Collection[str]) -> list[Finding]:
    return [
        each._replace(waived="by --ignore") if each.code in ignore else each for each in findings
    ]


def verdict_after(base: str, findings: Iterable[Finding]) -> str:
    """The worst of `base` and of what the findings that count allow."""
    return worst([base, *(each.verdict for each in findings if each.verdict and not each.waived)])


def exit_code(verdict: str, *, strict: bool = False) -> int:
    """For the verdicts of `check`, and for pass, fail and incomplete."""
    if verdict in ("fails", "fail") or (strict and verdict in ("partial", "no-gpu-code")):
        return EXIT_PROBLEM
    if verdict in ("unknown", "no-gpu-code", "incomplete"):
        return EXIT_COULD_NOT_TELL
    return EXIT_GOOD
