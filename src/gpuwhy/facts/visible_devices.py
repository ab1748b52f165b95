"""CUDA_VISIBLE_DEVICES, as the driver reads it.

Sources: cuInit on driver 580 for 39 spellings; CUDA Programming Guide, "Environment Variables".
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

NO_DEVICE = 100
INVALID_DEVICE = 101
_UUID_LENGTH = 40


def parse_visible(value: str) -> list[int | str]:
    """The indices or UUID prefixes before the first item that is neither, or of the other kind."""
    items: list[int | str] = []
    for word in value.split(","):
        item = _uuid(word) if word.startswith(("GPU-", "MIG-")) else _leading_index(word.lstrip())
        if item is None or (items and type(item) is not type(items[0])):
            break
        items.append(item)
    return items


def select_visible(value: str, uuids: Sequence[Sequence[str]]) -> tuple[list[int], int]:
    """The positions chosen among GPUs in CUDA's order, and the error of cuInit, or 0.

    Each GPU is given as its UUIDs: its own, and those of its MIG instances.
    """
    chosen: list[tuple[int, int]] = []
    for item in parse_visible(value):
        if isinstance(item, int):
            matches = [(item, 0)] if item < len(uuids) else []
        else:
            # The form before driver 470 is MIG-GPU-uuid/instance/instance.
            prefix = (item[4:].partition("/")[0] if item.startswith("MIG-GPU-") else item).lower()
            matches = [
                (position, n)
                for position, names in enumerate(uuids)
                for n, name in enumerate(names)
                if name.lower().startswith(prefix)
            ]
        if len(matches) != 1:
            break
        if matches[0] in chosen and "/" not in str(item):
            return [], INVALID_DEVICE
        chosen += matches
    return list(dict.fromkeys(position for position, _ in chosen)), 0 if chosen else NO_DEVICE


def _uuid(word: str) -> str | None:
    """What follows a whole UUID is ignored."""
    return word if word.startswith("MIG-GPU-") else word[:_UUID_LENGTH] if word[4:] else None


def _leading_index(text: str) -> int | None:
    """Like strtol: what follows the digits is ignored."""
    unsigned = text[1:] if text.startswith(("+", "-")) else text
    digits = unsigned[: len(unsigned) - len(unsigned.lstrip("0123456789"))]
    if not digits or len(digits.lstrip("0")) > 9:
        return None
    index = int(digits.lstrip("0") or "0")
    return None if index and text.startswith("-") else index
