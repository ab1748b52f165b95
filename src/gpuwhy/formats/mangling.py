"""The bare name in a mangled C++ symbol. Source: the Itanium C++ ABI, "Mangling"."""

from __future__ import annotations

import re

_START = re.compile(r"_Z[LZ]?(N[rVK]*)?(St)?")
_LENGTH = re.compile(r"L?(\d{1,5})")
# nvcc's names for an unnamed namespace and for a file's static scope.
_UNNAMED = ("_GLOBAL__N", "_INTERNAL_")


def short_name(symbol: str) -> str:
    """at::native::reduce_kernel, with no template arguments or parameters. Else the symbol."""
    start = _START.match(symbol)
    if start is None:
        return symbol
    parts, at = ["std"] if start[2] else [], start.end()
    while length := _LENGTH.match(symbol, at):
        at = length.end() + int(length[1])
        if at > len(symbol):
            return symbol
        parts.append(symbol[length.end() : at])
        if not start[1]:
            break
    return "::".join(part for part in parts if not part.startswith(_UNNAMED)) or symbol
