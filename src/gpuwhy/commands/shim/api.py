"""Makes NVML programs work on unified-memory GPUs."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from gpuwhy.commands.entry import entry_point
from gpuwhy.commands.shim import environment, jobs, rules
from gpuwhy.commands.shim.build import SONAME, BuildError
from gpuwhy.commands.shim.folder import prepare
from gpuwhy.commands.shim.meminfo import read_set_aside
from gpuwhy.commands.shim.result import ShimEnv, ShimStatus
from gpuwhy.commands.shim.search import find_real, is_active
from gpuwhy.device.child import ChildError, run_in_child
from gpuwhy.machine.host import current
from gpuwhy.machine.live.probe import probe_live
from gpuwhy.machine.live.search import LIBCUDA, find_anywhere
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.machine import Gpu
from gpuwhy.native.nvml import NvmlError

T = TypeVar("T")

_PATIENCE_SECONDS = 30
_LINUX_ONLY = "the shim is for Linux only"
_NOTHING_HERE = "there is no NVML here, and no integrated GPU for the shim to describe"


@entry_point
def shim_env(
    *,
    folder: str | os.PathLike[str] | None = None,
    preload: bool = True,
    program: str | os.PathLike[str] | None = None,
) -> ShimEnv:
    """Sets the shim up, and returns the variables that a new process needs to use it.

    folder: where to keep it, readable by all; by default in a folder private to the user.
    preload: also set LD_PRELOAD, without which a program with an RPATH may pass the shim by.
    program: look for the real NVML as this program would, by its own RPATH or RUNPATH too.
    """
    host = current()
    if host.system != "linux":
        return ShimEnv(reason=_LINUX_ONLY)
    plan = _plan(probe_live().gpus, shutil.which(program) if program else None)
    if plan.backend is None:
        return ShimEnv(reason=_NOTHING_HERE)
    ready = _prepare(plan, Path(folder) if folder else None)
    variables = environment.with_shim(host.environ, ready, preload=preload)
    return ShimEnv(variables=variables, folder=str(ready), backend=plan.backend, nvml=plan.nvml)


def shim_status() -> ShimStatus:
    """Whether the shim is needed here, and what NVML answers with it and without."""
    host = current()
    if host.system != "linux":
        return ShimStatus(state="unknown", reason=_LINUX_ONLY)
    machine = probe_live()
    plan = _plan(machine.gpus, None)
    plain, nvml_error = _ask(jobs.read_gpus, plan.nvml) if plan.nvml else ([], None)
    gpus = rules.gpus_without_shim(plan, plain)
    trial = _try_shim(plan) if rules.worth_trying(plan, gpus) else None
    found = ShimStatus(
        state="unknown",
        reason=machine.reason or "no GPU was found",
        active=is_active(host),
        backend=plan.backend,
        nvml=plan.nvml,
        driver=machine.driver.version,
        platform=machine.platform,
        gpus=gpus,
        set_aside=read_set_aside(host),
    )
    return rules.judge_status(found, nvml_error=nvml_error, trial=trial)


def _plan(probed: tuple[Gpu, ...], program: str | None) -> rules.Plan:
    host = current()
    nvml = find_real(host, program)
    # Starting NVML can take seconds on a large machine, and would not change the plan there.
    steps = _ask(jobs.count_devices, nvml, not rules.all_discrete(probed))[0] if nvml else []
    if not steps:
        nvml = None  # behind a preloaded proxy, a library that does not load would stop everything
    by_cuda: list[Gpu] = []
    if rules.needs_cuda(probed, nvml, counts_gpus=any(steps)):
        libcuda = next(find_anywhere(host, LIBCUDA), None)
        by_cuda = _ask(jobs.cuda_gpus, libcuda)[0] if libcuda else []
    return rules.choose_plan(probed, nvml, counts_gpus=any(steps), by_cuda=tuple(by_cuda))


def _prepare(plan: rules.Plan, place: Path | None = None) -> Path:
    return prepare(plan.nvml if plan.backend == "nvml" else None, plan.gpus, place)


def _try_shim(plan: rules.Plan) -> rules.Trial:
    try:
        folder = _prepare(plan)
    except BuildError as error:
        return rules.Trial(unprepared=rules.Trouble(error.cause, error.said))
    except GpuwhyError as error:
        return rules.Trial(unprepared=rules.Trouble(str(error)))
    through, stopped = _ask(jobs.read_gpus, str(folder / SONAME))
    return rules.Trial([answers for _, answers in through], stopped)


def _ask(job: Callable[..., Iterable[T]], *arguments: object) -> tuple[list[T], str | None]:
    """Returns what a job gave outside any shim that we run under, and why it stopped early."""
    env = environment.without_shim(current().environ)
    answers: list[T] = []
    try:
        for answer in run_in_child(job, *arguments, timeout=_PATIENCE_SECONDS, env=env):
            answers.append(answer)
    except ChildError as error:
        code = error.nvml_code
        return answers, str(error) if code is None else f"stopped with {NvmlError(code)}"
    return answers, None
