"""Ties the errors of a log to the findings of a check."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpuwhy.facts import drivers
from gpuwhy.facts.capability import Capability
from gpuwhy.facts.drivers import Version, dotted, parse_version
from gpuwhy.facts.log_causes import CAUSES
from gpuwhy.facts.log_signs import SIGNS
from gpuwhy.judge.advice import upgrade
from gpuwhy.judge.wording import listed
from gpuwhy.model.check import CheckResult, GpuResult
from gpuwhy.model.explain import Cause, ExplainResult, LogError
from gpuwhy.model.finding import Finding, Fix
from gpuwhy.model.machine import Machine

_SIGNS = {sign.name: sign for sign in SIGNS}
_KINDS = ("error", "program", "guess")
_ABOUT_A_LIBRARY = ("missing-library", "no-torch-cuda")


def explain_errors(errors: Sequence[LogError], check: CheckResult | None) -> ExplainResult:
    results = check.results if check else ()
    explained = [_explain(error, results) for error in errors]
    explained.sort(
        key=lambda each: (each.kind == "guess", not each.findings, _KINDS.index(each.kind))
    )
    status = "found" if any(each.findings for each in explained) else "likely"
    torch = [p.verdict for result in results for p in result.packages if p.name == "torch"]
    if not errors:
        status = "no-known-error"
    elif explained[0].kind == "guess" and status == "likely" and set(torch) == {"runs"}:
        status = "false-alarm"
    return ExplainResult(status=status, errors=tuple(explained), checked=_checked(results))


def _checked(results: Sequence[GpuResult]) -> str | None:
    names = [
        f"{each.gpu.name or each.gpu.compute_capability}"
        + (f", driver {each.driver}" if each.driver else "")
        for each in results
        if each.gpu_count
    ]
    return listed(names, 3) or None


def _explain(error: LogError, results: Sequence[GpuResult]) -> LogError:
    rows = [CAUSES[key] for key in _SIGNS[error.name].causes]
    causes = [Cause(text=text, remedy=way, codes=tuple(codes.split())) for text, way, codes in rows]
    codes = {code for cause in causes for code in cause.codes}
    found = [
        finding
        for result in results
        for finding in (*_image_findings(error, result, results), *result.findings)
        if finding.severity != "note" and _causes(finding, error, codes)
    ]
    found = list(dict.fromkeys(sorted(found, key=lambda each: each.severity != "error")))
    return error._replace(
        detail=_detail(error), findings=tuple(found), likely_causes=() if found else tuple(causes)
    )


def _causes(finding: Finding, error: LogError, codes: set[str]) -> bool:
    words = " ".join([finding.message, finding.shows or "", *finding.details.values()])
    if finding.code == "missing-library" and error.name in _ABOUT_A_LIBRARY:
        return str(error.subject) in words
    if error.kind == "guess" and finding.package != "torch":
        return False
    sign, shows = _SIGNS[error.name], (finding.shows or "").lower()
    # A phrase that several signs share is told apart by its pattern, so only codes count there.
    same_words = not sign.pattern and any(phrase in shows for phrase in sign.phrases)
    return finding.code in codes or same_words


def _asked_cuda(error: LogError) -> Version | None:
    """The CUDA version that a refused image asks of the driver."""
    if not error.subject or not error.name.startswith("container-"):
        return None
    number = parse_version(error.subject)
    return number if error.name == "container-condition" else drivers.cuda_of(number)


def _detail(error: LogError) -> str | None:
    if error.name == "driver-too-old" and error.subject:
        major, rest = divmod(int(error.subject), 1000)
        return (
            f"that driver supports CUDA {major}.{rest // 10}, so it needs a build for CUDA {major}"
        )
    if cuda := _asked_cuda(error):
        branch = drivers.branch_for_cuda(cuda)
        came = f", which came with driver {branch}" if branch else ""
        return f"the image asks for CUDA {dotted(cuda)}{came}"
    return None


def _image_findings(
    error: LogError, result: GpuResult, results: Sequence[GpuResult]
) -> Iterator[Finding]:
    cuda, gpu = _asked_cuda(error), result.gpu.compute_capability
    if not (cuda and gpu and result.driver):
        return
    capability = Capability.parse(gpu)
    has = drivers.cuda_of(parse_version(result.driver), capability)
    if has and has < cuda:
        yield Finding(
            code="image-refused",
            severity="error",
            verdict="fails",
            message=f"the image asks for CUDA {dotted(cuda)}, and driver {result.driver} supports "
            f"{dotted(has)}",
            fixes=(
                Fix(text=f"use the image's tag for CUDA {dotted(has)} or older"),
                *upgrade(
                    cuda,
                    capability,
                    Machine(gpus=tuple(r.gpu for r in results if r.host == result.host)),
                ),
            ),
        )
