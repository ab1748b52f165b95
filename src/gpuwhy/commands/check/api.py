"""`check`: will it run, and if not, why?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from gpuwhy.commands.check.fleet.api import fleet_of, kinds_of
from gpuwhy.commands.check.result import CheckResult
from gpuwhy.commands.check.terminal import add_commands
from gpuwhy.commands.entry import entry_point
from gpuwhy.commands.machines import MachineSource, driver_version, gather_machines
from gpuwhy.commands.targets import Gatherer, Target, as_list
from gpuwhy.commands.waivers import known_codes
from gpuwhy.facts.platforms import system_of
from gpuwhy.judge.check import judge_machine
from gpuwhy.judge.environment.damage import errors_that_count
from gpuwhy.judge.environment.records import run_time_note
from gpuwhy.judge.environment.units import units_of
from gpuwhy.model.check import GpuResult
from gpuwhy.model.errors import UsageError
from gpuwhy.model.finding import worst
from gpuwhy.model.machine import Machine
from gpuwhy.model.progress import Progress, no_progress
from gpuwhy.model.software import ImageSettings, Software
from gpuwhy.software.local import Found


@entry_point
def check(
    *targets: Target,
    python: Target | None = None,
    gpus: str | Iterable[str] = (),
    driver: str | None = None,
    platform: str | None = None,
    env: Mapping[str, str] | None = None,
    machines: MachineSource | Iterable[MachineSource] = (),
    ignore: str | Iterable[str] = (),
    strict: bool = False,
    requirements: Target | Iterable[Target] = (),
    python_version: str | None = None,
    index_url: str | None = None,
    extras: str | Iterable[str] = (),
    cache: bool = True,
    progress: Progress = no_progress,
    run: bool = False,
    timeout: float = 120,
    announce: Callable[[str], object] = str,
    deps: bool = False,
    upgrade_driver: str | None = None,
) -> CheckResult:
    """Judges whatever `scan` reads against this machine, or against others.

    With no target it judges the user's Python environment, or that of `python`: an interpreter or
    a folder. A bare name is a package installed there, with its dependencies.
    `gpus`, `driver`, `platform` and `env` describe a machine; `machines` are saved probes, pasted
    reports or what `probe` returned. Findings with a code in `ignore` are listed but not counted;
    CODE:PACKAGE waives one for one package.
    Many machines also give a `fleet`; with `strict`, `partial` does not count there as running.
    With `run`, each framework then really computes in a child of the environment's interpreter,
    for at most `timeout` seconds. `announce` is told beforehand of that, and of large downloads.
    With `deps`, the targets are requirements, and all that an installer would bring for them is
    judged as one environment.
    With `upgrade_driver`, `upgrade` says what that version would mend and break.
    Raises GpuwhyError for bad options, and when the only target cannot be read.
    """
    new_driver = None if upgrade_driver is None else driver_version(upgrade_driver)
    codes, names = known_codes(as_list(ignore)), as_list(gpus)
    elsewhere = bool(names or machines or driver or platform)
    if run:
        from gpuwhy.commands.check.run.interpreter import refuse_unless_here

        if not timeout > 0:
            raise UsageError("--timeout takes a number of seconds above zero")
        listed = bool(requirements or index_url or python_version or deps)
        refuse_unless_here(as_list(targets), elsewhere=elsewhere, listed=listed)

    def described(own_platform: str | None) -> tuple[Machine, ...]:
        if not names:
            return ()
        return gather_machines(
            gpus=names, driver=driver, platform=platform, env=env, target_platform=own_platform
        )

    given: tuple[Machine, ...] = ()
    if machines or not names:
        given = gather_machines(driver=driver, platform=platform, env=env, machines=machines)
    kinds = kinds_of(given)
    given = tuple(kind[0] for kind in kinds)
    platforms = (
        [platform]
        if platform
        else [*dict.fromkeys(m.platform for m in (*described(None), *given) if m.gpus)]
    )
    with Gatherer(
        platforms=platforms or [None],
        index_url=index_url,
        python_version=python_version,
        extras=extras,
        cache=cache,
        progress=progress,
        python=python,
        env=env,
        programs="elsewhere" if names or machines else "here",
        announce=announce,
    ) as gatherer:
        gather = gatherer.with_dependencies if deps else gatherer.gather
        named = targets or requirements or deps
        found = gather(targets, requirements) if named else [gatherer.environments.users()]
        # The block of `gpuwhy report` brings the machine that it was written on.
        reported = found[0].software._machine if found and not (names or machines) else None
        amended = partial(gather_machines, driver=driver, platform=platform, env=env)
        given = amended(machines=reported) if reported else given
        kinds = kinds_of(given) if reported else kinds
        by_platform: dict[str | None, list[Found]] = {}
        for each in found:
            by_platform.setdefault(None if platform else _own_platform(each), []).append(each)
        pairs = [
            (machine, some)
            for own, some in _merged(by_platform).items()
            for machine in described(own)
        ]
        pairs += [(machine, found) for machine in given]
        answers = [_judge(machine, some, codes) for machine, some in pairs]
        difference = None
        if run:
            from gpuwhy.commands.check.run.api import tried

            judge = partial(judge_machine, given[0], [found[0].software], ignore=codes)
            answers[0], difference = tried(
                answers[0],
                judge,
                found,
                named=bool(python),
                env=env,
                timeout=timeout,
                announce=lambda python: announce(f"running {python}"),
            )
        words = []
        if deps or gatherer.alone:
            from gpuwhy.commands.check import next_steps
            from gpuwhy.commands.typed import typed_words

            words = typed_words(
                as_list(targets),
                r=as_list(requirements),
                extra=as_list(extras),
                gpu=names,
                driver=driver,
                platform=platform,
                machine=machines,
                python_version=python_version,
                index_url=index_url,
            )
        answers = [
            next_steps.with_pick(answer, words)
            if deps
            else add_commands(answer, machine, some, gatherer)
            for answer, (machine, some) in zip(answers, pairs, strict=True)
        ]
        judge_on = partial(_judge, ignore=codes)
        fleet, upgrade = fleet_of(kinds, answers, found, judge_on, strict=strict), None
        if new_driver:
            from gpuwhy.commands.check.fleet.upgrade.api import upgrade_of

            alone = [([machine], some) for machine, some in pairs[: len(pairs) - len(kinds)]]
            every = [*alone, *((kind, found) for kind in kinds)]
            upgrade = upgrade_of(new_driver, every, judge_on, strict=strict)
        results = [result for answer in answers for result in answer]
        if any(file.failing_modules for result in results for file in result.files):
            from gpuwhy.commands.check.failing_kernels import with_failing_kernels

            results = with_failing_kernels(results, found, gatherer.cache)
    notes = [note for machine, _ in pairs for note in machine.notes]
    notes += [*gatherer.notes, *(note for each in found for note in each.software.notes)]
    softwares = [each.software for each in found]
    passed = {t.package for result in results for t in result.trials if t.outcome == "passed"}
    notes += run_time_note(softwares, passed)
    if gatherer.alone:
        notes += next_steps.left_out(softwares, gatherer.alone, pairs[0][0].platform, words)
    installed = [each for each in found if each.software.kind == "environment" and each.location]
    return CheckResult(
        verdict=worst(result.verdict for result in results),
        results=tuple(results),
        sources=tuple(each.software.name for each in found),
        errors=tuple(errors_that_count(softwares, codes)),
        environment=next((e.environment for e in softwares if e.kind == "environment"), None),
        not_checked=tuple(dict.fromkeys(gatherer.not_checked)),
        notes=tuple(dict.fromkeys(notes)),
        fleet=fleet,
        upgrade=upgrade,
        disagreement=difference,
        _ran=run,
        _could_run=not (run or elsewhere) and len(installed) == len(found) == 1,
    )


def _judge(machine: Machine, found: list[Found], ignore: list[str]) -> list[GpuResult]:
    softwares = [each.software for each in found if each.platform in (None, machine.platform)]
    images: dict[ImageSettings, list[Software]] = {}
    for each in softwares:
        if each.image:
            images.setdefault(each.image, []).append(each)
    plain = [each for each in softwares if not each.image]
    wanted = plain or not (images or (found and machine.gpus))
    together = {each.software.name for each in found if each.together}
    results = judge_machine(machine, plain, ignore=ignore, together=together) if wanted else []
    for image, parts in images.items():
        from gpuwhy.judge.image.rules import judge_image

        results += judge_image(
            machine, image, partial(judge_machine, softwares=parts, ignore=ignore), ignore
        )
    return results


def _own_platform(found: Found) -> str | None:
    """The one platform that this software is for, if CUDA exists there."""
    if found.platform:  # it was chosen to suit one machine, and says nothing of the others
        return None
    if found.software.image:
        return found.software.image.platform
    if found.software.environment:  # packages carry launchers and libraries for other systems too
        modules = [each for each in found.software.binaries if each.role != "program"]
        votes = Counter(each.platform for each in found.software.files or modules if each.platform)
        return next((each for each, _ in votes.most_common(1) if system_of(each) != "macos"), None)
    units = units_of(found.software)
    stated = {each for unit in units if unit.files for each in unit.platforms}
    stated = stated or {each for unit in units for each in unit.platforms}
    own = stated.pop() if len(stated) == 1 else None
    return own if own and system_of(own) != "macos" else None


def _merged(by_platform: dict[str | None, list[Found]]) -> dict[str | None, list[Found]]:
    """Software for any platform joins the first that has one, and makes no second machine."""
    own = next((platform for platform in by_platform if platform), None)
    if own and None in by_platform:
        by_platform[own] += by_platform.pop(None)
    return by_platform or {None: []}
