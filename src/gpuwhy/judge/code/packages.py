"""A package's verdict from its files'. No rule names a package: see docs/verdicts.md."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from gpuwhy.facts.libraries import toolkit_family
from gpuwhy.facts.library_purposes import is_side_part
from gpuwhy.frameworks.base import Role
from gpuwhy.judge.code.driver import Loader
from gpuwhy.judge.code.files import (
    FileVerdict,
    count,
    has_counterpart,
    judge_file,
    judge_pool,
    natives,
)
from gpuwhy.judge.code.modules import NO_CODE, ModuleAnswer
from gpuwhy.model.finding import VERDICTS, worst
from gpuwhy.model.kinds import Verdict
from gpuwhy.model.software import CodeFile
from gpuwhy.record import EMPTY

_TARGET_TOKEN = re.compile(r"(?<![a-z])(?:sm|compute)[-_]?v?\d+[af]?")
_TOOLKIT_TOKEN = re.compile(r"[-_./]?(?<![a-z])(?:cuda|cu)[-_]?(?:v|jetpack)?\d+(?:[._]\d+)*")
_LOOSE_OR_FATBIN = ("cubin", "ptx", "fatbin")
_MINOR_SHARE = 0.05


class Knowledge(NamedTuple):
    """What is known of a package's files besides their GPU code."""

    roles: Mapping[str, Role] = EMPTY  # by path, from its record
    unloadable: Collection[str] = ()  # among alternative builds, these come last
    chooses_by_gpu: bool = False
    compiles_kernels: bool = False  # so it can do without any of its files


class PackageVerdict(NamedTuple):
    verdict: Verdict
    files: list[FileVerdict]  # all, in the order given
    core: list[FileVerdict]  # the package fails with any of them
    deciding: list[FileVerdict]  # the core first, and of that the worst
    aside: list[FileVerdict]  # meant for other GPUs, or not used
    alternatives: list[list[FileVerdict]]  # builds of one library, best first


def judge_package(
    files: Sequence[CodeFile],
    loader: Loader,
    known: Knowledge = Knowledge(),  # noqa: B008
) -> PackageVerdict:
    every = [judge_file(f, loader, chooses_by_gpu=known.chooses_by_gpu) for f in files]
    with_code = [file for file in every if file.verdict != "no-gpu-code"]
    # Nothing loads a static library or an object file; they count only where there is no other.
    with_code = [file for file in with_code if not _is_for_linking(file.file)] or with_code
    roles = _roles(with_code, known)
    used = [file for file in with_code if roles.get(file.file.path) not in ("optional", "unused")]
    loose = [file for file in used if _is_loose(file.file)]
    groups = _alternatives([file for file in used if not _is_loose(file.file)], known.unloadable)
    standing = [group[0] for group in groups]
    general, core = _core_among(standing, roles)
    others = [file for file in standing if not any(file is member for member in core)]
    if loose:
        (others if standing else core).append(_pooled(loose))

    native = natives(group for file in (*core, *others) for group in file.answers)
    aside = [file for file in with_code if roles.get(file.file.path) == "optional"]
    deciding = core = sorted(core, key=lambda file: VERDICTS.index(file.verdict))
    verdicts = [file.verdict for file in core]
    for file in others:
        needed = (file is general and not is_specialised(file)) or file.file.path in roles
        if not needed and _is_for_other_gpus(file, native, loader):
            aside.append(file)
        else:
            deciding = [*deciding, file]
            verdicts.append("partial" if file.verdict == "fails" else file.verdict)
    several = [group for group in groups if len(group) > 1]
    verdict = worst(verdicts, "runs" if with_code else "no-gpu-code")
    return PackageVerdict(verdict, every, core, deciding, aside, several)


def _roles(files: Sequence[FileVerdict], known: Knowledge) -> dict[str, Role]:
    """Returns the record's roles, those of NVIDIA's parts, and "unused" for what nothing names."""
    roles: dict[str, Role] = {}
    paths = [file.file.path for file in files]
    if all(map(toolkit_family, paths)) and not all(map(is_side_part, paths)):
        roles = {path: "optional" if is_side_part(path) else "core" for path in paths}
    if known.compiles_kernels:  # loose code is then input for its compiler, or for some GPUs only
        roles |= {f.file.path: "optional" for f in files if f.file.format in _LOOSE_OR_FATBIN}
    unnamed = [file.file.path for file in files if file.file.named is False]
    if len(unnamed) < len(files):
        roles |= dict.fromkeys(unnamed, "unused")
    return roles | {path: known.roles[path] for path in paths if path in known.roles}


def _is_for_other_gpus(file: FileVerdict, native: list[ModuleAnswer], loader: Loader) -> bool:
    return file.verdict == "fails" and all(
        group.answer.error in NO_CODE
        and (
            has_counterpart(group, native, loader)
            or all(t.suffix and t.capability > loader.capability for t in group.targets)
        )
        for group in file.counted
    )


def _is_loose(file: CodeFile) -> bool:
    return file.format in ("cubin", "ptx")


def _is_for_linking(file: CodeFile) -> bool:
    return file.format in ("archive", "coff") or file.path.endswith((".o", ".obj"))


def _alternatives(files: list[FileVerdict], unloadable: Collection[str]) -> list[list[FileVerdict]]:
    """Groups the paths that differ only in a token such as cuda118 or sm90.

    A build for one toolkit may also go without its token, as x.so does beside x_cu13.so.
    """
    groups: dict[str, list[FileVerdict]] = {}
    for file in files:
        key = _TARGET_TOKEN.sub("*", _TOOLKIT_TOKEN.sub("", f"/{file.file.path.lower()}"))
        groups.setdefault(key, []).append(file)

    def rank(file: FileVerdict) -> tuple[bool, int, int, str]:
        loads = file.file.path not in unloadable
        return loads, VERDICTS.index(file.verdict), file.span, file.file.path

    return [sorted(group, key=rank, reverse=True) for group in groups.values()]


def _core_among(
    files: list[FileVerdict], roles: Mapping[str, Role]
) -> tuple[FileVerdict | None, list[FileVerdict]]:
    """Returns the file for general use, and those that decide: usually the same one.

    Size misleads: the largest files are often optional. A wide span does not. A file with only
    suffixed targets serves chosen GPUs, so it stands in only on those.
    """
    if stated := [file for file in files if roles.get(file.file.path) == "core"]:
        return None, stated
    files = [file for file in files if file.file.path not in roles]
    if not files:
        return None, []
    total = sum(count(file.counted) for file in files)
    weighty = [file for file in files if count(file.counted) >= _MINOR_SHARE * total] or files
    # What is only named is opened on demand, and may bring a third party's wider code with it.
    weighty.sort(
        key=lambda file: (not file.file.named, file.span, count(file.counted)), reverse=True
    )
    general = next((file for file in weighty if not is_specialised(file)), weighty[0])
    rivals = [file for file in weighty if is_specialised(file) and file.span >= general.span]
    return general, [next((f for f in (general, *rivals) if f.verdict != "fails"), general)]


def is_specialised(file: FileVerdict) -> bool:
    """Tells a file whose every target, as sm_90a, is for one chip or family."""
    return all(target.suffix for group in file.counted for target in group.targets)


def _pooled(loose: list[FileVerdict]) -> FileVerdict:
    """Loose cubins and PTX are one pool, named by the file that does best."""
    best = max(loose, key=lambda file: VERDICTS.index(file.verdict))
    pool = [group for file in loose for group in file.counted]
    return judge_pool(best.file, pool, pool)
