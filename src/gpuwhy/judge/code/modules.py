"""The driver's answer for each module of a file, where that depends on the file around it."""

from __future__ import annotations

from functools import lru_cache

from gpuwhy.facts.capability import Capability, Target
from gpuwhy.facts.cuda_errors import INVALID_IMAGE, NO_BINARY, OLD_DRIVER, SYMBOL_NOT_FOUND
from gpuwhy.facts.versions import parse_version
from gpuwhy.judge.code.driver import Answer, Loader, choose, parse_target, usable
from gpuwhy.model.software import FATBIN, LOOSE, RELOCATABLE, CodeFile, Modules

NO_CODE = (NO_BINARY, SYMBOL_NOT_FOUND)


class ModuleAnswer:
    """Modules that hold the same images, with the driver's answer for them."""

    def __init__(self, modules: Modules, answer: Answer, too_new: str | None = None) -> None:
        self.modules, self.answer = modules, answer
        self.too_new = too_new  # its file's toolkit, where the driver refuses that
        self.count = len(modules.offsets)
        # `span` is how many GPU generations it was built for.
        self.targets, self.capabilities, self.span = _reach(*[i.target for i in modules.images])

    def native_on(self, capability: Capability, loader: Loader) -> bool:
        return any(t.kind == "sm" and usable(t, capability, loader.cuda) for t in self.targets)


@lru_cache(maxsize=4096)
def _reach(*names: str) -> tuple[frozenset[Target], frozenset[Capability], int]:
    targets = frozenset(target for target in map(parse_target, names) if target.kind != "lto")
    capabilities = frozenset(target.capability for target in targets)
    return targets, capabilities, len({capability.major for capability in capabilities})


def _toolkit_too_new(file: CodeFile, loader: Loader) -> bool:
    """From CUDA 11 a driver loads all of its major version. Before, each minor needed its own."""
    if file.toolkit is None:
        return False
    toolkit = parse_version(file.toolkit)
    return toolkit[:1] > loader.cuda[:1] if toolkit[0] >= 11 else toolkit > loader.cuda


def judge_modules(file: CodeFile, loader: Loader) -> list[ModuleAnswer]:
    """Relocatable code is left out where a linked module stands for it."""
    groups = list(file.modules)
    relocatable = [group for group in groups if group.place == RELOCATABLE]
    if any(group.place == FATBIN and not group.stub for group in groups):
        groups = [group for group in groups if group.place != RELOCATABLE]
    if _toolkit_too_new(file, loader):
        # Only what the runtime registers gets the runtime's error; the rest goes to the driver.
        registered = any(group.place in (FATBIN, RELOCATABLE) for group in groups)
        error = OLD_DRIVER if registered and file.format != "fatbin" else INVALID_IMAGE
        refused = Answer(None, None, error, certain=not loader.at_least)
        return [ModuleAnswer(group, refused, file.toolkit) for group in groups]
    return [ModuleAnswer(group, _answer(group, relocatable, loader)) for group in groups]


def _answer(group: Modules, relocatable: list[Modules], loader: Loader) -> Answer:
    bare = group.place == LOOSE and group.images[:1] and group.images[0].isa is None
    # A bare cubin holds nothing to compile, so the switch is not applied to it.
    answer = choose(group.images, loader._replace(force_jit=False) if bare else loader)
    if answer.error != NO_BINARY:
        return answer
    if group.unknown_images:
        return answer._replace(certain=False)
    if group.place != FATBIN or not _is_linked(group, relocatable):
        return answer
    # The device link kept only cubins. The driver links again, from the relocatable PTX.
    answers = [choose(each.images, loader) for each in relocatable]
    worst = max(answers, key=lambda each: (each.error != 0, not each.native))
    return worst._replace(
        position=None, error=SYMBOL_NOT_FOUND if worst.error == NO_BINARY else worst.error
    )


def _is_linked(group: Modules, relocatable: list[Modules]) -> bool:
    theirs = {image.target for each in relocatable for image in each.images}
    return bool(group.images) and all(i.isa is None and i.target in theirs for i in group.images)
