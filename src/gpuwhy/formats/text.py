"""Bytes to text, and text to JSON."""

from __future__ import annotations

import re

from gpuwhy.model.errors import FormatError

TERMINAL_CODE = r"\x1b\[[0-9;?]{0,20}[A-Za-z]"  # for a colour, or a move of the cursor
# What editors and shells write. Given more choice, a short text is taken for a rare code page.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252", "latin_1"]
# At the library's default of 0.2, a log full of colour codes can pass for Chinese in UTF-16.
_MOST_MESS = 0.1
_SAMPLE = 1 << 18  # the library would decode a long text once for each encoding


def encoding_of(data: bytes) -> str:
    """Returns the encoding of a text that somebody saved. Its last character must be whole."""
    from charset_normalizer import from_bytes  # importing it takes longer than a cached scan

    match = from_bytes(
        data, threshold=_MOST_MESS, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    return match.encoding if match else "utf_8"


def whole_characters(head: bytes) -> bytes:
    """Returns the start of a longer text, cut where no UTF-8, UTF-16 or UTF-32 character is."""
    end = len(head) // 4 * 4
    while not head[max(end - 2, 0) : end].isascii():
        end -= 4
    return head[:end] or head


def decode_text(data: bytes) -> str:
    """Returns a text that somebody saved or pasted, in any usual encoding, with LF line ends."""
    sample = data if len(data) <= _SAMPLE else whole_characters(data[:_SAMPLE])
    return _plain(data.decode(encoding_of(sample), "replace"))


def decode_utf8(data: bytes) -> str:
    """Returns the text of a format that prescribes UTF-8, or of a program's output."""
    return _plain(data.decode("utf-8", "replace"))


def as_printed(text: str) -> str:
    """Returns a program's output without what terminals and web pages add to a copy of it."""
    text = re.sub(TERMINAL_CODE, "", text).replace("\N{NO-BREAK SPACE}", " ")
    if " \n" in text or "\t\n" in text:
        text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    return text


def _plain(text: str) -> str:
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def parse_json(text: str, start: int | None = None) -> object:
    """Returns the JSON of the whole text, or the one value at `start`, whatever follows it."""
    import json  # a scan decodes text, and needs no JSON

    try:
        return json.loads(text) if start is None else json.JSONDecoder().raw_decode(text, start)[0]
    except json.JSONDecodeError as error:
        raise FormatError(f"bad JSON at line {error.lineno}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise FormatError("bad JSON: nested too deeply, or a number is too long") from None


def json_in(text: str) -> object:
    """Returns the JSON object that starts a line of this text, perhaps amid prose or Markdown."""
    start = re.search(r'^[ \t]*(?=\{\s*")', text, re.MULTILINE)
    return parse_json(text, start.end() if start else None)
