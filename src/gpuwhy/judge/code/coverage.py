"""The compute capabilities worth trying, and the oldest driver that will do."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence

from gpuwhy.facts.architectures import ARM_ONLY, PRODUCTS
from gpuwhy.facts.platforms import cpu_of
from gpuwhy.judge.code.driver import Loader, drivers_for
from gpuwhy.model.finding import VERDICTS
from gpuwhy.model.kinds import Verdict


def oldest_driver(loader: Loader, verdict_with: Callable[[Loader], Verdict]) -> str | None:
    """The oldest driver that does as well as `loader`, which has the newest."""
    best = verdict_with(loader)
    if best not in ("runs", "jit", "partial"):
        return None
    rows = drivers_for(loader.capability)

    def as_good(index: int) -> bool:
        older = loader._replace(cuda=rows[index][1], at_least=False, driver=None)
        return VERDICTS.index(verdict_with(older)) >= VERDICTS.index(best)

    # The answer is nearly always the first driver of a major version of CUDA, so those come first.
    low, high = 0, len(rows)
    for first in reversed([n for n in range(1, high) if rows[n][1][0] != rows[n - 1][1][0]]):
        if not as_good(first):
            low = first + 1
            break
        if not as_good(first - 1):
            return rows[first][0]
        high = first - 1
    index = bisect_left(range(len(rows)), True, low, high, key=as_good)
    return rows[min(index, len(rows) - 1)][0]


def capabilities_for(platforms: Sequence[str]) -> list[str]:
    """Those of the matrix that can exist beside one of these CPUs; all, if none is known."""
    arm = not platforms or any(cpu_of(platform) == "aarch64" for platform in platforms)
    return [capability for capability in PRODUCTS if arm or capability not in ARM_ONLY]
