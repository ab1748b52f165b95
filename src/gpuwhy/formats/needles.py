"""Tells quickly that a block of bytes does not hold a magic number."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache

_WORD = 4
_WORTH_A_CALL = 1 << 14


class Needle:
    """A text of seven bytes or more, so that wherever it lies, it covers one aligned word.

    The C library's `wmemchr` looks for such a word with vector instructions. Four searches with it
    are six times as fast as one with `bytes.find`.
    """

    def __init__(self, text: bytes) -> None:
        assert len(text) >= 2 * _WORD - 1
        self._text = text
        self._words = [
            int.from_bytes(text[at : at + _WORD], sys.byteorder, signed=True) for at in range(_WORD)
        ]

    def may_be_in(self, block: bytes) -> bool:
        """Returns True if the block holds the text, and seldom otherwise."""
        find = _word_finder() if len(block) > _WORTH_A_CALL else None
        if find is None:
            return self._text in block
        count = len(block) // _WORD
        return any(find(block, word, count) for word in self._words)


@cache
def _word_finder() -> Callable[[bytes, int, int], int | None] | None:
    """Returns None where `wchar_t` has two bytes, or this Python cannot call C."""
    if sys.platform == "win32":
        return None
    try:
        import ctypes

        find = ctypes.CDLL(None).wmemchr
    except (ImportError, OSError, AttributeError):
        return None
    find.restype = ctypes.c_void_p
    find.argtypes = (ctypes.c_char_p, ctypes.c_int32, ctypes.c_size_t)
    return find
