"""Text as people save it: any common encoding, any line ending."""

from __future__ import annotations

import codecs
import re

from gpuwhy.model.errors import FormatError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(head: bytes) -> str:
    """By the byte order mark, else by where the zeros of UTF-16 fall, else UTF-8."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:256:2], head[1:256:2]
    if odd.count(0) * 2 > len(odd) and 0 not in even:
        return "utf-16-le"
    if even.count(0) * 2 > len(even) and 0 not in odd:
        return "utf-16-be"
    return "utf-8"


def decode_text(data: bytes) -> str:
    """The text, with LF line ends. Bytes that are no UTF-8 are read as Windows-1252."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252" if encoding == "utf-8" else encoding, "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, start: int | None = None) -> object:
    """All of the text; or the one value at `start`, whatever follows it."""
    import json  # a scan decodes text, and needs no JSON

    try:
        return json.loads(text) if start is None else json.JSONDecoder().raw_decode(text, start)[0]
    except json.JSONDecodeError as error:
        raise FormatError(f"bad JSON at line {error.lineno}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise FormatError("bad JSON: nested too deeply, or a number is too long") from None


def json_in(text: str) -> object:
    """The JSON object that starts a line of this text, perhaps amid prose or Markdown."""
    start = re.search(r'^[ \t]*(?=\{\s*")', text, re.MULTILINE)
    return parse_json(text, start.end() if start else None)
