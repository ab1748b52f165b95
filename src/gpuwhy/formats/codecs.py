"""Decompression, each library imported at first use."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gpuwhy.facts.limits import IMAGE_BYTES
from gpuwhy.formats.source import CHUNK
from gpuwhy.model.errors import FormatError

_MAGICS = (
    (b"\x1f\x8b\x08", "gzip"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\xfd7zXZ\0", "xz"),
    (b"BZh", "bzip2"),
)
_XZ_MEMORY = 1 << 30


def codec_of(head: bytes) -> str | None:
    skippable_frame = head[1:4] == b"\x2a\x4d\x18" and head[0] & 0xF0 == 0x50
    if skippable_frame:
        return "zstd"
    return next((name for magic, name in _MAGICS if head.startswith(magic)), None)


def fast_zlib() -> Any:
    """isal where it has a wheel: it halves the cost of a wheel, which is all inflating."""
    try:
        from isal import isal_zlib
    except ImportError:
        import zlib

        return zlib
    return isal_zlib


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


class _Inflater:
    """zlib's decompressor, behaving like those of bz2, lzma and zstd."""

    def __init__(self, window: int) -> None:
        self._inner = fast_zlib().decompressobj(window)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, most: int) -> bytes:
        inner = self._inner
        out: bytes = inner.decompress(inner.unconsumed_tail + data, most)
        self.eof, self.unused_data = inner.eof, inner.unused_data
        self.needs_input = len(out) < most and not inner.unconsumed_tail
        return out


def _decompressor(codec: str) -> tuple[Callable[[], Any], type[Exception]]:
    if codec == "zstd":
        return _zstd().ZstdDecompressor, _zstd().ZstdError
    if codec == "xz":
        import lzma

        return lambda: lzma.LZMADecompressor(memlimit=_XZ_MEMORY), lzma.LZMAError
    if codec == "bzip2":
        import bz2

        return bz2.BZ2Decompressor, OSError
    return lambda: _Inflater(31 if codec == "gzip" else -15), fast_zlib().error


def inflate(codec: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """gzip, zstd, xz, bzip2 or raw deflate, across members and frames, a chunk at a time."""
    new, failure = _decompressor(codec)
    state = new()
    for data in chunks:
        while data or not (state.eof or state.needs_input):
            if state.eof:
                data = data.lstrip(b"\0")  # tape blocking and xz pad with zeros
                if not data or codec == "deflate":
                    break
                state = new()
            try:
                out = state.decompress(data, CHUNK)
            except (failure, EOFError, MemoryError) as error:
                raise FormatError(f"damaged {codec} data ({error})") from None
            data = state.unused_data if state.eof else b""
            if out:
                yield out
    if not state.eof:
        raise FormatError(f"truncated: its {codec} data ends early")


def inflate_image(codec: str, data: bytes, size: int) -> bytes:
    """One image of a fatbin: a raw LZ4 block or a zstd frame."""
    if size > IMAGE_BYTES:
        raise FormatError(f"an image inflates to {size:,} bytes, over the limit of {IMAGE_BYTES:,}")
    if codec == "lz4":
        from lz4 import block

        try:
            return bytes(block.decompress(data, uncompressed_size=size))
        except (block.LZ4BlockError, ValueError):
            raise FormatError("damaged LZ4 data in an image") from None
    if codec != "zstd":
        raise FormatError("an image has a compression that gpuwhy does not know")
    zstd = _zstd()
    try:
        return bytes(zstd.ZstdDecompressor().decompress(data, size))
    except zstd.ZstdError:
        raise FormatError("damaged zstd data in an image") from None
