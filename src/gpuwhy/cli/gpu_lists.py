"""Several GPUs in one option, where a comma may also be part of a pasted name."""

from __future__ import annotations

import re

from gpuwhy.facts.architectures import ARCHITECTURES, architecture_of
from gpuwhy.facts.capability import Capability
from gpuwhy.machine.given.names import read_loosely, read_name
from gpuwhy.machine.given.ranges import capabilities_named, read_range
from gpuwhy.model.errors import UsageError

# What people and nvidia-smi put after a name: a size, count, driver, bus address, UUID or variant.
_DETAIL = re.compile(
    r"[\d.]+ ?(?:[mg]i?b?|w|%|mhz|x|gpus?|cards?)\b.*|\d+ ?%|x ?\d+|\d{1,2}|\d{5,}"
    r"|\d{3}(?:\.\d+)+|[\da-f]+:[\da-f:.]+|(?:gpu|mig)-.+|\[?n/a\]?"
    r"|(?:pcie|sxm|nvl|hbm|laptop|mobile|max-q|ti\b|super\b).*",
    re.IGNORECASE,
)
_LIKE_A_MODEL = re.compile(r"(?:[a-z]|[rg]tx ?)\d\w\w+|[a-z]\d\d|[1-5]0\d\d", re.IGNORECASE)


def split_gpus(text: str) -> list[str]:
    """Returns each GPU of "T4,A100", and leaves "Tesla T4, 15360 MiB" whole."""
    items: list[str] = []
    parts = [part for part in text.split(",") if part.strip()]
    # A bare number may be a capability, so it is no sign of a pasted row.
    is_row = any(_DETAIL.fullmatch(part) and not part.isdigit() for part in parts)
    for part in parts:
        if items and _continues(items[-1], part, pasted=is_row or part[0].isspace()):
            items[-1] += f",{part}"
        else:
            items.append(part)
    return [item.strip() for item in items] or [text]


def _continues(before: str, part: str, *, pasted: bool) -> bool:
    """Tells whether what follows a comma says more about the GPU before it."""
    together = _capabilities(f"{before},{part}")
    if not together or read_range(f"{before},{part}"):
        return False
    word = part.strip()
    earlier, own = _capabilities(before), _capabilities(word)
    if _is_product(word):
        # Only a maker or a row's number may stand before a product.
        leads = not (earlier or _is_product(before))
        return leads and (pasted or before.strip().isdigit())
    if together != earlier:
        return True  # the part completes the name, as in "RTX 6000, Ada"
    if own and any(architecture_of(Capability.parse(gpu)) for gpu in own):
        # A pasted row repeats the capability or the generation of its GPU.
        return pasted and _is_product(before) and set(earlier) <= set(own)
    # An unknown word in a list is a mistake to report, and in a pasted line is only a remark.
    return bool(_DETAIL.fullmatch(word)) or (pasted and not _LIKE_A_MODEL.fullmatch(word))


def _is_product(text: str) -> bool:
    """Tells whether the text names a product, and not a capability or a generation."""
    families = {row.family.lower() for row in ARCHITECTURES.values()}
    is_generation = text.lower().removeprefix("nvidia ").removesuffix(" lovelace") in families
    return not is_generation and bool(read_name(text) or read_loosely(text))


def _capabilities(text: str) -> tuple[str, ...]:
    try:
        return capabilities_named(text)
    except UsageError:
        return ()
