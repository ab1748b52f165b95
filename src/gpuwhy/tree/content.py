"""Bytes from a file on disk, and from a stream that can only be read forwards."""

from __future__ import annotations

import _thread
import io
import os
import stat
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any

from gpuwhy.facts.limits import MIB
from gpuwhy.formats.source import Bytes
from gpuwhy.model.errors import FormatError

Chunks = Callable[[], Iterator[bytes]]

UNKNOWN_SIZE = 1 << 62
_HEAD = 12 * MIB  # an ELF file's strings lie here, and are asked for last
_WINDOW = 8 * MIB
_AROUND = 1 << 16


class OnDisk(Bytes):
    """Not mapped: pages of a map count as resident memory, and a file that shrinks kills."""

    def __init__(self, path: str) -> None:
        # Without O_NONBLOCK, opening a named pipe waits for a writer.
        flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
        self._fd = os.open(path, flags)
        self._lock = _thread.allocate_lock()
        self.stat = os.fstat(self._fd)
        self.size = self.stat.st_size
        if not stat.S_ISREG(self.stat.st_mode):
            self.close()
            raise FormatError("it is not a regular file")

    def __enter__(self) -> OnDisk:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        os.close(self._fd)

    def peek(self, offset: int, size: int) -> bytes:
        if offset >= self.size:
            return b""
        if sys.platform != "win32":
            return os.pread(self._fd, size, offset)
        with self._lock:
            os.lseek(self._fd, offset, os.SEEK_SET)
            return os.read(self._fd, size)


class Streamed(Bytes):
    """Random access to a stream, in bounded memory.

    It keeps the start, the last few megabytes and the ranges that `keep` names. Any other look
    back starts the stream again, which is slow but right.
    """

    def __init__(
        self, chunks: Chunks, size: int = UNKNOWN_SIZE, *, keep_start: bool = True
    ) -> None:
        self.size = size
        self.sequential = size > _HEAD + _WINDOW
        self._open = chunks
        self._kept = [(0, _HEAD)] if keep_start and size != UNKNOWN_SIZE else []
        self._texts: dict[tuple[bytes, int, int], int] = {}  # how often each is still wanted
        self._restart()

    def _restart(self) -> None:
        self._stream: Iterator[bytes] | None = None
        self._starts: list[int] = []
        self._held: list[bytes] = []
        self._window = 0  # the index of the first chunk that may still be dropped
        self._end = 0

    def keep(self, offset: int, size: int) -> None:
        self._kept.append((offset, offset + size))

    def keep_text(self, text: bytes, start: int, end: int, times: int) -> None:
        self._texts[text, start, end] = times
        for at, chunk in zip(self._starts, self._held, strict=True):
            self._note_texts(at, chunk)

    def _note_texts(self, at: int, chunk: bytes) -> None:
        for (text, start, end), times in self._texts.items():
            found = chunk.find(text, max(start - at, 0)) if times and at < end else -1
            if found >= 0:
                self.keep(at + found - _AROUND, 2 * _AROUND)
                self._texts[text, start, end] -= 1

    def peek(self, offset: int, size: int) -> bytes:
        return b"".join(self._pieces(offset, min(size, self.size - offset)))

    def chunks(self, offset: int, size: int) -> Iterator[bytes]:
        left = size
        for piece in self._pieces(offset, size):
            left -= len(piece)
            yield piece
        if left:
            raise FormatError("truncated: a member ends early")

    def part(self, offset: int, size: int, what: str) -> Bytes:
        self.require(offset, size, what)
        return Streamed(lambda: self.chunks(offset, size), size)

    def finish(self) -> None:
        """Reads to the end, where a stream checks its size and checksum."""
        while self._advance():
            pass

    def _pieces(self, offset: int, size: int) -> Iterator[bytes]:
        while size > 0:
            while offset >= self._end:
                if not self._advance():
                    return
            index = bisect_right(self._starts, offset) - 1
            start = offset - self._starts[index] if index >= 0 else 0
            piece = self._held[index][start : start + size] if index >= 0 else b""
            if not piece:
                self._restart()
                continue
            yield piece
            offset, size = offset + len(piece), size - len(piece)

    def _advance(self) -> bool:
        self._stream = self._stream or self._open()
        chunk = next(self._stream, None)
        if chunk is None:
            return False
        self._note_texts(self._end, chunk)
        self._starts.append(self._end)
        self._held.append(chunk)
        while True:
            start = self._starts[self._window]
            end = start + len(self._held[self._window])
            if end > self._end - _WINDOW:
                break
            if any(start < last and first < end for first, last in self._kept):
                self._window += 1
            else:
                del self._starts[self._window], self._held[self._window]
        self._end += len(chunk)
        return True


class AsFile(io.RawIOBase):
    """Bytes as the file object that zipfile and tarfile want."""

    def __init__(self, data: Bytes, largest_read: int) -> None:
        self._data, self._largest_read, self._at = data, largest_read, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = 0) -> int:
        at = offset + (0, self._at, self._data.size)[whence]
        if at < 0:
            raise OSError("an offset lies before the start")
        self._at = at
        return at

    def read(self, size: Any = -1) -> bytes:
        left = max(self._data.size - self._at, 0)
        size = left if size is None or size < 0 else min(size, left)
        if size > self._largest_read:
            raise FormatError(
                f"a header has {size:,} bytes, over the limit of {self._largest_read:,}"
            )
        data = self._data.peek(self._at, size)
        self._at += len(data)
        return data
