"""A package's verdict as findings: one for each cause, however many modules it touches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from gpuwhy.facts import cuda_errors, drivers
from gpuwhy.facts.versions import Version, dotted, parse_version
from gpuwhy.judge.code import causes
from gpuwhy.judge.code.advice import another_build, upgrade
from gpuwhy.judge.code.driver import Loader, choose, parse_target, switch_on
from gpuwhy.judge.code.files import FileVerdict, count
from gpuwhy.judge.code.modules import NO_CODE, ModuleAnswer
from gpuwhy.judge.code.packages import PackageVerdict
from gpuwhy.judge.remedies import Advice, ChangePackages, Rebuild, UnsetVariable
from gpuwhy.model.finding import Finding, Fix, Remedy, finding_for
from gpuwhy.model.machine import Machine
from gpuwhy.model.software import RELOCATABLE
from gpuwhy.model.wording import base_name, counted, listed

Obstacle = Literal["unknown", "toolkit", "ptx", "disabled", "zstd", "forced", "concat", "no-code"]
Blamed = dict[str, tuple[FileVerdict, list[ModuleAnswer]]]  # by path
Diagnosis = tuple[causes.LoadFailure, list[Remedy]]


def _obstacle(group: ModuleAnswer, loader: Loader) -> Obstacle:
    error = group.answer.error
    if not group.answer.certain:
        return "unknown"
    if group.too_new:
        return "toolkit"
    if error == cuda_errors.PTX_TOO_NEW:
        return "ptx"
    if error not in NO_CODE:
        return "disabled" if error == cuda_errors.JIT_DISABLED else "zstd"
    if loader.force_jit and choose(group.modules.images, loader._replace(force_jit=False)).native:
        return "forced"
    unpacked = [image._replace(concat=False) for image in group.modules.images]
    return "concat" if choose(unpacked, loader).native else "no-code"


def loader_findings(package: PackageVerdict, loader: Loader, machine: Machine) -> Iterator[Finding]:
    by_obstacle: dict[Obstacle, Blamed] = {}
    for file in package.deciding:
        for group in _nearest_misses(file.failing, loader) if file.pool else file.failing:
            blamed = by_obstacle.setdefault(_obstacle(group, loader), {})
            blamed.setdefault(file.file.path, (file, []))[1].append(group)
    for obstacle, blamed in by_obstacle.items():
        yield _Failure(package, blamed, loader, machine).finding(obstacle)
    if package.verdict != "fails":
        yield from _notes(package, loader)


def _nearest_misses(pool: list[ModuleAnswer], loader: Loader) -> list[ModuleAnswer]:
    """The program wants only one of a pool, so the cause is that of those which suit this GPU."""
    suiting = [group for group in pool if choose(group.modules.images, loader).image]
    return suiting or [group for group in pool if not group.too_new] or pool


class _Failure:
    """The modules that fail for one cause, in one or more files."""

    def __init__(
        self, package: PackageVerdict, blamed: Blamed, loader: Loader, machine: Machine
    ) -> None:
        self.loader, self.machine, self.gpu = loader, machine, loader.capability
        self.first, self.groups = next(iter(blamed.values()))
        self.every = [group for _, groups in blamed.values() for group in groups]
        self.fatal = self.first.verdict == "fails" and any(self.first is f for f in package.core)
        self.refused = causes.Refused(
            loader=loader,
            error=self.groups[0].answer.error,
            paths=tuple(blamed),
            failing=count(self.groups),
            total=count(self.first.counted),
            targets=frozenset(target for group in self.groups for target in group.targets),
            is_pool=self.first.pool,
            is_loose=self.first.file.format in ("cubin", "ptx"),
        )

    def finding(self, obstacle: Obstacle) -> Finding:
        cause, remedies = {
            "no-code": self._no_code,
            "toolkit": self._toolkit,
            "ptx": self._ptx,
            "zstd": self._compression,
            "concat": self._concat,
            "disabled": self._disabled,
            "forced": self._forced,
            "unknown": self._unknown,
        }[obstacle]()
        path = self.first.file.path
        if obstacle == "unknown":
            return finding_for(cause, remedies, severity="warning", verdict="unknown", file=path)
        return finding_for(
            cause,
            remedies,
            severity="error" if self.fatal else "warning",
            verdict="fails" if self.fatal else "partial",
            file=path,
            cuda_error=self.refused.error,
        )

    def _upgrade(self, cuda: Version) -> list[Remedy]:
        return upgrade(cuda, self.gpu, self.machine)

    def _no_code(self) -> Diagnosis:
        targets = self.refused.targets
        if self.refused.error == cuda_errors.SYMBOL_NOT_FOUND:  # its PTX lies unlinked
            unlinked = (group for group in self.first.file.modules if group.place == RELOCATABLE)
            every = (parse_target(image.target) for group in unlinked for image in group.images)
            targets |= {target for target in every if target.kind == "compute"}
        remedies: list[Remedy] = [another_build(targets, self.gpu)]
        later = self.loader._replace(cuda=max(self.loader.cuda, drivers.TEGRA_SHARES_CUDA))
        if all(choose(group.modules.images, later).native for group in self.groups):
            remedies += self._upgrade(drivers.TEGRA_SHARES_CUDA)
        refused = self.refused._replace(targets=targets)
        return causes.NoKernelImage(refused=refused, capabilities=(str(self.gpu),)), remedies

    def _toolkit(self) -> Diagnosis:
        toolkit = parse_version(self.groups[0].too_new or "0")
        cause, has = causes.ToolkitTooNew(refused=self.refused, toolkit=toolkit), self.loader.cuda
        build = f"use a build for CUDA {has[0] if has[0] >= 11 else dotted(has)}"
        return cause, [ChangePackages(advice=build), *self._upgrade(cause.cuda)]

    def _ptx(self) -> Diagnosis:
        images = [group.answer.image for group in self.every if group.answer.image]
        isa = max(parse_version(image.isa or "0") for image in images)
        cause, has = causes.PtxTooNew(refused=self.refused, isa=isa), dotted(self.loader.cuda)
        build = f"use a build with sm_{self.gpu.number}, or from CUDA {has} or older"
        return cause, [*self._upgrade(cause.cuda), ChangePackages(advice=build)]

    def _compression(self) -> Diagnosis:
        rebuild = Rebuild(advice="rebuild with nvcc --compress-mode=speed")
        return causes.ZstdTooNew(refused=self.refused), [*self._upgrade(drivers.ZSTD_CUDA), rebuild]

    def _concat(self) -> Diagnosis:
        remedies = [*self._upgrade(drivers.CONCAT_CUDA), Rebuild(advice="rebuild without --concat")]
        return causes.ConcatTooNew(refused=self.refused), remedies

    def _disabled(self) -> Diagnosis:
        name = str(switch_on(self.machine.env, "DISABLE"))
        build = ChangePackages(advice=f"use a build with sm_{self.gpu.number}")
        cause = causes.JitDisabled(refused=self.refused, variable=name)
        return cause, [UnsetVariable(name=name), build]

    def _forced(self) -> Diagnosis:
        name = str(switch_on(self.machine.env, "FORCE"))
        return causes.JitForced(refused=self.refused, variable=name), [UnsetVariable(name=name)]

    def _unknown(self) -> Diagnosis:
        group = self.groups[0]
        image = group.answer.image if group.answer.error == cuda_errors.PTX_TOO_NEW else None
        isa = image.isa if image else None
        return causes.UnknownCode(refused=self.refused, toolkit=group.too_new, isa=isa), [
            Advice(advice="upgrade gpuwhy"),
            Advice(advice="ask the driver itself, with `gpuwhy selftest --load`"),
        ]


def _notes(package: PackageVerdict, loader: Loader) -> Iterator[Finding]:
    compiling = [file for file in package.deciding if file.compiled]
    if compiling:
        groups = [group for file in compiling for group in file.compiled]
        sources = listed(group.answer.image.target for group in groups if group.answer.image)
        names = listed((base_name(file.file.path) for file in compiling), 3)
        yield Finding(
            code="jit-compile",
            severity="note",
            verdict="jit",
            file=compiling[0].file.path,
            message=f"the driver compiles {counted(count(groups), 'module')} of {names} "
            f"from {sources} "
            "at first use, which is slow until the result is in its cache",
            fixes=(Fix(text=f"to avoid the wait, use a build with sm_{loader.capability.number}"),),
        )
    aside = [(file, count(file.aside)) for file in package.deciding if file.aside]
    aside += [(file, count(file.counted)) for file in package.aside]
    if aside:
        total = counted(sum(number for _, number in aside), "module")
        yield Finding(
            code="set-aside",
            severity="note",
            file=aside[0][0].file.path,
            message=f"not counted, as optional or meant for other GPUs: {total} of "
            + listed((base_name(file.file.path) for file, _ in aside), 3),
        )
    for group in package.alternatives:
        good = [each for each in group if each.verdict == group[0].verdict]
        if len(good) < len(group) and group[0].verdict != "fails":
            same_name = len({base_name(each.file.path) for each in group}) == 1
            names = listed(
                (each.file.path if same_name else base_name(each.file.path) for each in good), 4
            )
            yield Finding(
                code="alternative-builds",
                severity="note",
                file=group[0].file.path,
                message=f"the program chooses among {len(group)} builds of one library; the "
                f"verdict is that of {names}",
            )
