"""What software gives on every compute capability, and from which driver."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from gpuwhy.facts.architectures import ARM_ONLY, PRODUCTS
from gpuwhy.facts.capability import Capability
from gpuwhy.facts.platforms import cpu_of
from gpuwhy.judge.loader import Loader, drivers_for, make_loader
from gpuwhy.judge.packages import judge_package
from gpuwhy.judge.units import units_of
from gpuwhy.model.finding import VERDICTS
from gpuwhy.model.software import CodeFile, MatrixRow, Software


def oldest_driver(loader: Loader, verdict_with: Callable[[Loader], str]) -> str | None:
    """The oldest driver that does as well as `loader`, which has the newest."""
    best = verdict_with(loader)
    if best not in ("runs", "jit", "partial"):
        return None
    rows = drivers_for(loader.capability)

    def as_good(index: int) -> bool:
        older = loader._replace(cuda=rows[index][1], at_least=False, driver=None)
        return VERDICTS.index(verdict_with(older)) >= VERDICTS.index(best)

    index = bisect_left(range(len(rows)), True, key=as_good)
    return rows[min(index, len(rows) - 1)][0]


def verdict_on(files: Sequence[CodeFile], capability: str) -> tuple[str, str | None]:
    """With the newest driver for that GPU; and the oldest driver that gives the same."""
    loader = make_loader(Capability.parse(capability))
    verdict = judge_package(files, loader).verdict
    return verdict, oldest_driver(loader, lambda older: judge_package(files, older).verdict)


def capabilities_for(platforms: Sequence[str]) -> list[str]:
    """Those of the matrix that can exist beside one of these CPUs; all, if none is known."""
    arm = not platforms or any(cpu_of(platform) == "aarch64" for platform in platforms)
    return [capability for capability in PRODUCTS if arm or capability not in ARM_ONLY]


def coverage(software: Software) -> Iterator[MatrixRow]:
    for unit in units_of(software):
        for capability in capabilities_for(unit.platforms) if unit.files else ():
            verdict, driver = verdict_on(unit.files, capability)
            yield MatrixRow(
                source=software.name,
                package=unit.package.name,
                compute_capability=capability,
                verdict=verdict,
                oldest_driver=driver,
            )
