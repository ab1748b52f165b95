"""Software on a machine. Rules give findings, and every verdict follows from the findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from gpuwhy.facts.capability import Capability
from gpuwhy.facts.cuda_errors import error_name
from gpuwhy.facts.versions import parse_version
from gpuwhy.judge.code.coverage import oldest_driver
from gpuwhy.judge.code.driver import Loader, make_loader
from gpuwhy.judge.code.fit import driver_findings
from gpuwhy.judge.code.packages import PackageVerdict
from gpuwhy.judge.environment.scope import Part, Scope, scopes_of
from gpuwhy.judge.environment.verdict import ScopeVerdict
from gpuwhy.judge.host.given import given_findings
from gpuwhy.judge.host.rules import effective_cuda, host_findings
from gpuwhy.judge.host.shim import shim_findings
from gpuwhy.model.check import FileResult, GpuResult
from gpuwhy.model.finding import SEVERITIES, Finding, Fix, verdict_after, with_waivers, worst
from gpuwhy.model.machine import Gpu, Machine
from gpuwhy.model.software import Software
from gpuwhy.model.trial import TrialResult


def loader_for(machine: Machine, gpu: Gpu) -> Loader | None:
    if gpu.compute_capability is None:
        return None
    driver = parse_version(machine.driver.version) if machine.driver.version else None
    return make_loader(
        Capability.parse(gpu.compute_capability), driver, machine.env, effective_cuda(machine)
    )


def judge_machine(
    machine: Machine,
    softwares: Sequence[Software],
    *,
    ignore: Collection[str] = (),
    together: Collection[str] = (),
    trials: Sequence[TrialResult] = (),
    each_file: bool = True,
) -> list[GpuResult]:
    """One result for each kind of GPU that CUDA would see; one with no GPU if there is none.

    `together` names the softwares that one requirements or lock file installs. `trials` are
    what came of really running some packages. Without `each_file`, the results list no files.
    """
    of_host = [*host_findings(machine), *given_findings(machine)]
    if machine.hardware or any(gpu.fabric for gpu in machine.gpus):  # all that those rules judge
        from gpuwhy.judge.host.health import hardware_warnings

        of_host += hardware_warnings(machine)
    of_host += shim_findings(machine, (p.name for each in softwares for p in each.packages))
    if any(trial.outcome == "passed" for trial in trials):  # so CUDA does start
        stoppers = (f for f in of_host if f.verdict == "fails")
        of_host = [f for f in of_host if f.verdict != "fails"] + [
            finding._replace(waived="by the trials") for finding in stoppers
        ]
    scopes = scopes_of(softwares, together)
    # Where all are hidden, the host's finding says so, and the code is still worth judging.
    gpus = [gpu for gpu in machine.gpus if gpu.visible is not False] or machine.gpus
    kinds: dict[tuple[str | None, str | None], list[Gpu]] = {}
    for gpu in gpus:
        kinds.setdefault((gpu.name, gpu.compute_capability), []).append(gpu)
    mended = _after_reboot(machine, with_waivers(of_host, ignore))
    return [
        _judge_gpu(mended, same[0], scopes, of_host, ignore, trials, each_file)._replace(
            gpu_count=len(same) if gpus else 0, driver=machine.driver.version
        )
        for same in list(kinds.values()) or [[Gpu()]]
    ]


def _after_reboot(machine: Machine, of_host: list[Finding]) -> Machine:
    """Where an upgrade only waits for a reboot, the software will meet the new driver."""
    library = machine.libcuda
    stuck = any(e.code == "driver-library-mismatch" and e.verdict and not e.waived for e in of_host)
    if not (stuck and library and library.version and machine.driver.version):
        return machine
    newer = parse_version(library.version) > parse_version(machine.driver.version)
    if not newer or library.alternative or machine.system.container:
        return machine
    return machine._replace(
        driver=machine.driver._replace(version=library.version, cuda=library.cuda)
    )


def _judge_gpu(
    machine: Machine,
    gpu: Gpu,
    scopes: list[Scope],
    of_host: list[Finding],
    ignore: Collection[str],
    trials: Sequence[TrialResult],
    each_file: bool,
) -> GpuResult:
    loader = loader_for(machine, gpu)
    general = [
        *of_host,
        *(driver_findings(machine, loader) if loader else _no_gpu(machine, gpu, of_host)),
    ]
    general = with_waivers(general, ignore)
    judged = [ScopeVerdict(scope, machine, loader, ignore, trials) for scope in scopes]
    findings = [*general, *(finding for scope in judged for finding in scope.findings)]
    packages = [package for scope in judged for package in scope.packages]
    files: list[FileResult] = []
    for scope in judged if loader and each_file else ():
        for part in scope.scope.parts:
            results = (f for v in scope.verdicts_of(part) for f in _file_results(v, part))
            files += sorted(results, key=lambda file: file.path)
    base = worst(scope.verdict for scope in judged) if loader else "unknown"
    if loader is None and any(
        f.code == "trial-failed" and f.verdict == "fails" and not f.waived for f in findings
    ):
        base = "fails"
    overall = verdict_after(base, general)
    assumed = (
        loader is not None and machine.driver.version is None and effective_cuda(machine) is None
    )
    return GpuResult(
        gpu=gpu,
        driver=machine.driver.version,
        verdict=overall,
        packages=tuple(packages),
        files=tuple(files),
        findings=tuple(
            sorted(findings, key=lambda each: (bool(each.waived), SEVERITIES.index(each.severity)))
        ),
        trials=tuple(trials),
        host=machine.host,
        platform=machine.platform,
        oldest_driver=oldest_driver(
            loader, lambda older: worst(e.with_driver(older) for e in judged)
        )
        if loader and assumed and overall != "fails"
        else None,
    )


def _no_gpu(machine: Machine, gpu: Gpu, of_host: list[Finding]) -> list[Finding]:
    if machine.gpus:
        ids = ", ".join(filter(None, (gpu.name, gpu.pci_id, gpu.chip_id)))
        message = f"gpuwhy does not know the compute capability of this GPU ({ids or 'no name'})"
    elif any(finding.verdict for finding in of_host):
        return []
    else:
        message = machine.reason or "this machine names no GPU"
    fix = Fix(text="name the GPU or its capability with `gpuwhy check --gpu`")
    return [
        Finding(
            code="unknown-gpu", severity="warning", verdict="unknown", message=message, fixes=(fix,)
        )
    ]


def _file_results(package: PackageVerdict, part: Part) -> Iterable[FileResult]:
    blamed = {id(each) for each in package.deciding} if package.verdict == "partial" else set()
    for each in package.files:
        chosen: Counter[str] = Counter()
        errors: Counter[str] = Counter()
        for group in each.answers:
            if group.answer.error:
                errors[error_name(group.answer.error)] += group.count
            elif group.answer.image:
                chosen[group.answer.image.target] += group.count
        failing = each.failing if id(each) in blamed and not each.pool else []
        # The catalogue's scans have negative numbers in place of offsets.
        offsets = (at for group in failing for at in group.modules.offsets)
        yield FileResult(
            path=each.file.path,
            verdict=each.verdict,
            chosen=dict(chosen.most_common()),
            errors=dict(errors.most_common()),
            package=each.file.package,
            source=part.software.name,
            failing_modules=tuple(sorted(at for at in offsets if at >= 0)),
        )
