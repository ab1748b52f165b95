"""Software on a machine. Rules give findings, and every verdict follows from the findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from gpuwhy.facts.capability import Capability
from gpuwhy.facts.cuda_errors import error_name
from gpuwhy.facts.drivers import parse_version
from gpuwhy.judge.coverage import oldest_driver
from gpuwhy.judge.fit import driver_findings, early_release_finding, files_for, platform_finding
from gpuwhy.judge.given import given_findings
from gpuwhy.judge.host import effective_cuda, host_findings
from gpuwhy.judge.loader import Loader, make_loader
from gpuwhy.judge.loader_findings import loader_findings
from gpuwhy.judge.packages import PackageVerdict, judge_package
from gpuwhy.judge.units import Unit, units_of
from gpuwhy.model.check import FileResult, GpuResult, PackageResult
from gpuwhy.model.finding import SEVERITIES, Finding, Fix, worst
from gpuwhy.model.machine import Gpu, Machine
from gpuwhy.model.software import Software


def loader_for(machine: Machine, gpu: Gpu) -> Loader | None:
    if gpu.compute_capability is None:
        return None
    driver = parse_version(machine.driver.version) if machine.driver.version else None
    return make_loader(
        Capability.parse(gpu.compute_capability), driver, machine.env, effective_cuda(machine)
    )


def judge_machine(
    machine: Machine, softwares: Sequence[Software], *, ignore: Collection[str] = ()
) -> list[GpuResult]:
    """One result for each kind of GPU that CUDA would see; one with no GPU if there is none."""
    of_host = [*host_findings(machine), *given_findings(machine)]
    units = [(software, unit) for software in softwares for unit in units_of(software)]
    # Where all are hidden, the host's finding says so, and the code is still worth judging.
    gpus = [gpu for gpu in machine.gpus if gpu.visible is not False] or machine.gpus
    kinds: dict[tuple[str | None, str | None], list[Gpu]] = {}
    for gpu in gpus:
        kinds.setdefault((gpu.name, gpu.compute_capability), []).append(gpu)
    return [
        _judge_gpu(machine, same[0], units, of_host, ignore)._replace(
            gpu_count=len(same) if gpus else 0
        )
        for same in list(kinds.values()) or [[Gpu()]]
    ]


def _judge_gpu(
    machine: Machine,
    gpu: Gpu,
    units: list[tuple[Software, Unit]],
    of_host: list[Finding],
    ignore: Collection[str],
) -> GpuResult:
    loader = loader_for(machine, gpu)
    general = [
        *of_host,
        *(driver_findings(machine, loader) if loader else _no_gpu(machine, gpu, of_host)),
    ]
    general = _waived(general, ignore)
    findings, packages = list(general), []
    files: list[FileResult] = []
    for software, unit in units:
        verdict, own = _judge_unit(unit, machine, loader)
        name = unit.package.name
        own = _waived([finding._replace(package=name) for finding in own], ignore)
        has_code = verdict.verdict != "no-gpu-code" if verdict else bool(unit.files)
        base = "no-gpu-code" if not has_code else "runs" if loader else "unknown"
        packages.append(
            PackageResult(
                name=name,
                version=unit.package.version,
                verdict=_verdict(base, own),
                source=software.name,
            )
        )
        files += _file_results(verdict, software) if verdict else ()
        findings += own
    base = worst(package.verdict for package in packages) if loader else "unknown"
    overall = _verdict(base, general)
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
        host=machine.host,
        platform=machine.platform,
        oldest_driver=_oldest(units, machine, loader)
        if loader and assumed and overall != "fails"
        else None,
    )


def _judge_unit(
    unit: Unit, machine: Machine, loader: Loader | None
) -> tuple[PackageVerdict | None, list[Finding]]:
    findings = [
        Finding(
            code="unreadable",
            severity="error",
            verdict="unknown",
            file=error.path,
            message=f"{error.path or unit.package.name}: {error.cause}",
            fixes=(Fix(text="download, copy or install it again"),),
        )
        for error in unit.errors
    ]
    findings += filter(None, [platform_finding(unit, machine.platform)])
    if loader is None:
        return None, findings
    files = files_for(unit, machine.platform)
    verdict = judge_package(files, loader)
    found = list(loader_findings(verdict, loader, machine))
    if any(finding.code == "driver-too-old" and finding.verdict == "fails" for finding in found):
        found = _beyond_the_driver(unit, machine, loader, found)
    return verdict, [
        *findings,
        *found,
        *filter(None, [early_release_finding(files, loader, machine)]),
    ]


def _beyond_the_driver(
    unit: Unit, machine: Machine, loader: Loader, found: list[Finding]
) -> list[Finding]:
    """A newer driver is no fix where the build has no code for this GPU either."""
    newest = make_loader(loader.capability, env=machine.env)
    verdict = judge_package(files_for(unit, machine.platform), newest)
    also = [
        finding
        for finding in loader_findings(verdict, newest, machine)
        if finding.code == "no-kernel-image" and finding.verdict == "fails"
    ]
    return (
        [*(finding._replace(fixes=finding.fixes[:1]) for finding in found), *also]
        if also
        else found
    )


def _no_gpu(machine: Machine, gpu: Gpu, of_host: list[Finding]) -> list[Finding]:
    if machine.gpus:
        ids = ", ".join(filter(None, (gpu.name, gpu.pci_id, gpu.chip_id)))
        message = f"gpuwhy does not know the compute capability of this GPU ({ids or 'no name'})"
    elif any(finding.verdict for finding in of_host):
        return []
    else:
        message = machine.reason or "this machine names no GPU"
    fix = Fix(text="name the GPU or its capability with --gpu")
    return [
        Finding(
            code="unknown-gpu", severity="warning", verdict="unknown", message=message, fixes=(fix,)
        )
    ]


def _waived(findings: Iterable[Finding], ignore: Collection[str]) -> list[Finding]:
    return [
        each._replace(waived="by --ignore") if each.code in ignore else each for each in findings
    ]


def _verdict(base: str, findings: Iterable[Finding]) -> str:
    return worst([base, *(each.verdict for each in findings if each.verdict and not each.waived)])


def _oldest(units: list[tuple[Software, Unit]], machine: Machine, loader: Loader) -> str | None:
    each = [files_for(unit, machine.platform) for _, unit in units if unit.files]
    return oldest_driver(
        loader, lambda older: worst(judge_package(files, older).verdict for files in each)
    )


def _file_results(package: PackageVerdict, software: Software) -> Iterable[FileResult]:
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
        yield FileResult(
            path=each.file.path,
            verdict=each.verdict,
            chosen=dict(chosen.most_common()),
            errors=dict(errors.most_common()),
            package=each.file.package,
            source=software.name,
            failing_modules=tuple(sorted(at for group in failing for at in group.modules.offsets)),
        )
