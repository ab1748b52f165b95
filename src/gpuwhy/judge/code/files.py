"""A file's verdict from its modules' answers.

Working libraries hold modules that cannot load, because they choose code by GPU. These rules tell
such modules from those that a program will need. They are a heuristic: see docs/verdicts.md.
"""

from collections.abc import Iterable
from typing import NamedTuple

from gpuwhy.facts.libraries import toolkit_family
from gpuwhy.judge.code.driver import Loader
from gpuwhy.judge.code.modules import NO_CODE, ModuleAnswer, judge_modules
from gpuwhy.model.kinds import Verdict
from gpuwhy.model.software import FATBIN, RELOCATABLE, CodeFile

_FEW = 0.05


class FileVerdict(NamedTuple):
    file: CodeFile
    verdict: Verdict
    answers: list[ModuleAnswer]  # every module, stubs included
    counted: list[ModuleAnswer]  # those that the verdict rests on
    failing: list[ModuleAnswer]
    compiled: list[ModuleAnswer]  # they need JIT
    aside: list[ModuleAnswer]
    pool: bool = False

    @property
    def span(self) -> int:
        return max((group.span for group in self.counted), default=0)


def count(groups: Iterable[ModuleAnswer]) -> int:
    return sum(group.count for group in groups)


def natives(groups: Iterable[ModuleAnswer]) -> list[ModuleAnswer]:
    return [group for group in groups if group.answer.native and not group.modules.stub]


def has_counterpart(group: ModuleAnswer, native: list[ModuleAnswer], loader: Loader) -> bool:
    """A module for this GPU but for none of this group's shows that the authors choose by GPU."""
    return any(
        not any(other.native_on(each, loader) for each in group.capabilities) for other in native
    )


def judge_file(file: CodeFile, loader: Loader, *, chooses_by_gpu: bool = False) -> FileVerdict:
    """`chooses_by_gpu` says that its authors never call a module that was made for other GPUs."""
    answers = judge_modules(file, loader)
    # LTO IR alone is input for a linker, and nothing that a driver is asked to load.
    real = [g for g in answers if not g.modules.stub and (g.targets or g.modules.unknown_images)]
    registered = [group for group in real if group.modules.place in (FATBIN, RELOCATABLE)]
    if not real and file.format == "fatbin" and file.package is None:
        registered = [group for group in answers if not group.modules.stub]  # asked about as it is
    if registered and toolkit_family(file.path):
        return _judge_widest(file, answers, registered)
    if registered and chooses_by_gpu:
        return _with_near_misses(_judge_widest(file, answers, registered), loader)
    if registered:
        return _judge_registered(file, answers, registered, loader)
    return judge_pool(file, answers, real)


def judge_pool(
    file: CodeFile, answers: list[ModuleAnswer], pool: list[ModuleAnswer]
) -> FileVerdict:
    """Modules that the program hands to the driver itself: it picks those that suit."""
    loading = [group for group in pool if not group.answer.error and group.answer.certain]
    verdict: Verdict
    if natives(loading):
        verdict = "runs"
    elif loading:
        verdict = "jit"
    elif pool:
        verdict = "fails" if all(group.answer.certain for group in pool) else "unknown"
    else:
        verdict = "no-gpu-code"
    failing, compiled = [] if loading else pool, loading if verdict == "jit" else []
    return FileVerdict(file, verdict, answers, pool, failing, compiled, [], pool=True)


def _judge_widest(
    file: CodeFile, answers: list[ModuleAnswer], registered: list[ModuleAnswer]
) -> FileVerdict:
    """The file supports a GPU if most modules that were built for the most generations load."""
    widest = max(group.span for group in registered)
    core = [group for group in registered if group.span == widest]
    failing = [group for group in core if group.answer.error or not group.answer.certain]
    compiled = [group for group in core if not (group.answer.error or group.answer.native)]
    verdict: Verdict = "jit" if compiled else "runs"
    # Some have a set of modules for each generation, and PTX makes one of those seem wider.
    own_set = count(group for group in natives(registered) if group.span < widest)
    one_set = all(
        len({t.capability.major for t in g.targets if t.kind == "sm"}) < 2 for g in failing
    )
    if 2 * count(failing) > count(core) and not (one_set and own_set >= count(failing)):
        verdict = "fails" if all(group.answer.certain for group in failing) else "unknown"
    else:
        failing = []
    aside = [group for group in registered if group.answer.error and group not in failing]
    return FileVerdict(file, verdict, answers, registered, failing, compiled, aside)


def _with_near_misses(file: FileVerdict, loader: Loader) -> FileVerdict:
    """A program that chooses by generation takes sm_100a code on 10.3 too, where it cannot load."""
    gpu, native = loader.capability, natives(file.answers)
    missed = [
        group
        for group in file.aside
        if any(t.capability.major == gpu.major and t.capability < gpu for t in group.targets)
        if group.answer.error in NO_CODE and not has_counterpart(group, native, loader)
    ]
    if not missed or file.failing:
        return file
    aside = [group for group in file.aside if group not in missed]
    return file._replace(verdict="partial", failing=missed, aside=aside)


def _judge_registered(
    file: CodeFile, answers: list[ModuleAnswer], counted: list[ModuleAnswer], loader: Loader
) -> FileVerdict:
    widest = max(group.span for group in counted)
    core = [group for group in counted if group.span == widest]
    if (own := _before_static_libraries(counted, core)) and own[0].answer.error in NO_CODE:
        core = own
    others = [group for group in counted if group not in core and not group.answer.native]
    aside, elsewhere = _set_aside(others, natives(answers), count(natives(counted)), loader)

    loading = count(group for group in counted if not group.answer.error)
    if count(elsewhere) < loading:
        aside |= elsewhere
    left = [group for group in counted if group not in aside]
    failing = [group for group in left if group.answer.error or not group.answer.certain]
    compiled = [
        group
        for group in left
        if not group.answer.error and group.answer.image and group.answer.image.isa
    ]

    sure = {group for group in failing if group.answer.certain}
    verdict: Verdict
    if 2 * count(sure.intersection(core)) > count(core) or count(sure - elsewhere) > loading:
        verdict = "fails"
    elif len(sure) < len(failing):
        verdict = "unknown"
    else:
        verdict = "partial" if failing else "jit" if compiled else "runs"
    ordered = [group for group in counted if group in aside]
    return FileVerdict(file, verdict, answers, counted, failing, compiled, ordered)


def _before_static_libraries(
    counted: list[ModuleAnswer], widest: list[ModuleAnswer]
) -> list[ModuleAnswer]:
    """Returns a project's own modules, where wider ones come from libraries that it links in.

    A linker puts a project's objects first, and they share one list of targets for several
    generations. NVIDIA's static libraries follow, with lists of their own.
    """
    first = min(counted, key=lambda group: min(group.modules.offsets, default=0))
    own = [group for group in counted if group.targets == first.targets]
    end = max(offset for group in own for offset in group.modules.offsets)
    apart = all(offset > end for group in widest for offset in group.modules.offsets)
    lists = {group.targets for group in widest}
    return own if apart and first.span > 1 and count(own) > 1 and len(lists) > 1 else []


def _set_aside(
    others: list[ModuleAnswer], native: list[ModuleAnswer], native_count: int, loader: Loader
) -> tuple[set[ModuleAnswer], set[ModuleAnswer]]:
    """Those that are plainly meant for other GPUs, and those that are so only if they are few."""
    gpu = loader.capability
    aside, elsewhere, replaced = set(), set(), set()
    for group in others:
        majors = {capability.major for capability in group.capabilities}
        counterpart = has_counterpart(group, native, loader)
        if group.answer.error not in NO_CODE or not group.answer.certain:
            if counterpart and group.answer.certain:
                replaced.add(group)
        elif counterpart or (all(t.suffix for t in group.targets) and gpu.major not in majors):
            aside.add(group)
        elif min(group.capabilities) > gpu or (len(majors) == 1 and gpu.major not in majors):
            elsewhere.add(group)
    # A module that needs JIT may well be called, unless it is a rare one among native ones.
    if count(replaced) < _FEW * native_count:
        aside |= replaced
    return aside, elsewhere
