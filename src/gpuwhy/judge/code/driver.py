"""The driver's loader: which image of one module it chooses, or which error it gives.

The rules reproduce every answer recorded on real hardware in tests/data/loader.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from gpuwhy.facts import drivers
from gpuwhy.facts.architectures import JETSON_RELEASES, architecture_of, can_drive
from gpuwhy.facts.capability import TEGRA, Capability, Target, canonical
from gpuwhy.facts.cuda_errors import INVALID_IMAGE, JIT_DISABLED, NO_BINARY, PTX_TOO_NEW
from gpuwhy.facts.versions import Version, parse_version
from gpuwhy.model.software import Image

_NEWEST_CUDA = max(cuda for cuda, _ in drivers.BRANCHES.values())
_SUFFIX_RANK = {"": 0, "f": 1, "a": 2}


class Loader(NamedTuple):
    """All that a load depends on."""

    capability: Capability
    cuda: Version  # that the loaded libcuda supports
    at_least: bool = False  # the driver may be newer than that, and than our tables
    driver: Version | None = None  # the release, where it is known and its own libcuda loads
    force_jit: bool = False
    disable_jit: bool = False


class Answer(NamedTuple):
    image: Image | None  # chosen, even if it then fails
    position: int | None
    error: int = 0
    certain: bool = True

    @property
    def native(self) -> bool:
        return not self.error and self.image is not None and self.image.isa is None


parse_target = lru_cache(maxsize=None)(Target.parse)


def drivers_for(capability: Capability) -> list[tuple[str, Version]]:
    """The name and CUDA version of each driver that can drive this GPU, oldest first."""
    if releases := JETSON_RELEASES.get(capability.number):
        rows = (drivers.JETSON[release] for release in releases)
        return [(f"JetPack {jetpack}", cuda) for jetpack, _, cuda in rows]
    rows_ = drivers.BRANCHES.items()
    return [(str(branch), cuda) for branch, (cuda, _) in rows_ if can_drive(branch, capability)]


def make_loader(
    capability: Capability,
    driver: Version | None = None,
    env: Mapping[str, str] | None = None,
    cuda: Version | None = None,
) -> Loader:
    """With neither `driver` nor `cuda`, the newest driver for this GPU is assumed.

    `cuda` is the machine's own word, which a compatibility library or a Jetson makes differ from
    the table's.
    """
    capability, own = canonical(capability), driver and drivers.cuda_of(driver, capability)
    at_least = False
    if cuda is None and driver is None:
        cuda = drivers_for(capability)[-1][1]
        row = architecture_of(capability)
        at_least = cuda == _NEWEST_CUDA and not (row and row.last_branch)
    elif cuda is None:
        cuda, at_least = own or (0, 0), bool(driver and driver[0] > drivers.NEWEST_KNOWN_MAJOR)
    return Loader(
        capability=capability,
        cuda=cuda,
        at_least=at_least or cuda > _NEWEST_CUDA,
        driver=driver if cuda == own else None,
        force_jit=switch_on(env or {}, "FORCE") is not None,
        disable_jit=switch_on(env or {}, "DISABLE") is not None,
    )


def switch_on(env: Mapping[str, str], word: str) -> str | None:
    """The variable that turns this switch on, if one does. The _PTX_ spelling wins; 0 is off."""
    name = next((n for n in (f"CUDA_{word}_PTX_JIT", f"CUDA_{word}_JIT") if n in env), None)
    return name if name and env[name].strip().lstrip("+0")[:1].isdigit() else None


@lru_cache(maxsize=4096)
def usable(target: Target, capability: Capability, cuda: Version) -> bool:
    """Source: CUDA Programming Guide, "Compute Capabilities"; checked against nvlink and ptxas."""
    if target.kind == "lto":
        return False
    if target.kind == "compute" and not target.suffix:
        return Capability.of(target.number) <= capability
    built = target.capability
    if target.suffix == "a" or built == capability:
        return built == capability
    if target.kind == "sm" and cuda < drivers.TEGRA_SHARES_CUDA and TEGRA & {built, capability}:
        return False
    return built.major == capability.major and built.minor <= capability.minor


def choose(images: Sequence[Image], loader: Loader) -> Answer:
    index = None if loader.force_jit else _best(images, "sm", loader)
    if index is None:
        index = _best(images, "compute", loader)
    if index is None:
        return Answer(None, None, NO_BINARY)
    image = images[index]
    if image.isa and loader.disable_jit:
        return Answer(image, index, JIT_DISABLED)
    if image.compression == "zstd" and not _reads_zstd(loader):
        return Answer(image, index, INVALID_IMAGE)
    # The driver picks by target first and does not fall back when that PTX is too new.
    if image.isa and parse_version(image.isa) > drivers.isa_of(loader.cuda):
        return Answer(image, index, PTX_TOO_NEW, certain=not loader.at_least)
    return Answer(image, index, certain=image.compression != "unknown")


def _best(images: Sequence[Image], kind: str, loader: Loader) -> int | None:
    ranked = []
    for index, image in enumerate(images):
        target = parse_target(image.target)
        skipped = image.concat and loader.cuda < drivers.CONCAT_CUDA
        if target.kind == kind and not skipped and usable(target, loader.capability, loader.cuda):
            # Of equals the first wins; but of plain PTX for the GPU's own target, the last.
            last = (
                kind == "compute" and not target.suffix and target.capability == loader.capability
            )
            rank = target.capability, _SUFFIX_RANK[target.suffix], index if last else -index
            ranked.append((rank, index))
    return max(ranked)[1] if ranked else None


def _reads_zstd(loader: Loader) -> bool:
    early = (
        loader.driver is not None
        and (drivers.ZSTD_DRIVER[0], 0) <= loader.driver < drivers.ZSTD_DRIVER
    )
    return loader.cuda >= drivers.ZSTD_CUDA and not early
