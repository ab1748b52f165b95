"""The C++ runtime's own demangler, where the machine has one."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache


@cache
def _demangler() -> Callable[[bytes], bytes | None]:
    for name in ("libstdc++.so.6", "libc++abi.dylib", "libc++abi.so.1"):
        try:
            library = ctypes.CDLL(name)
            function, free = library["__cxa_demangle"], ctypes.CDLL(None).free
            break
        except (OSError, AttributeError):
            continue
    else:
        return lambda symbol: None
    function.restype, free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]

    def call(symbol: bytes) -> bytes | None:
        address = function(symbol, None, None, None)
        text = ctypes.string_at(address) if address else None
        free(address)
        return text

    return call


def demangle(symbol: str) -> str | None:
    """None where there is no demangler, or it refuses: GCC's does past 1,024 characters."""
    text = _demangler()(symbol.encode()) if symbol.startswith("_Z") else None
    return text.decode("utf-8", "replace") if text else None
