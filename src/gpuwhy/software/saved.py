"""What `scan --json` or `report` wrote, as Software again."""

from __future__ import annotations

from gpuwhy.facts.limits import SAVED_SCAN_BYTES
from gpuwhy.formats.report_block import LONGEST_TEXT, read_block
from gpuwhy.formats.sniff import describe
from gpuwhy.formats.source import Bytes
from gpuwhy.formats.text import decode_text, json_in, whole_characters
from gpuwhy.model.decode import decode
from gpuwhy.model.errors import FormatError
from gpuwhy.model.saved import validate_saved
from gpuwhy.model.software import CodeFile, Scan, Software, Source


def read_saved(data: Bytes) -> list[Software]:
    head = decode_text(whole_characters(data.peek(0, 1 << 16)))
    if '"files"' not in head:
        if data.size <= LONGEST_TEXT and (
            block := read_block(decode_text(data.peek(0, data.size)))
        ):
            return [block[1]._replace(_machine=block[0])]
        if '"gpus"' in head:
            raise FormatError("it is a saved probe, not software: see `gpuwhy check --machine`")
        raise FormatError(
            f"{describe(None, data)}; expected an archive, a binary, GPU code or a saved scan"
        )
    document = json_in(decode_text(data.read(0, data.size, "a saved scan", SAVED_SCAN_BYTES)))
    if not (isinstance(document, dict) and "files" in document):
        raise FormatError("it is JSON, but not what `gpuwhy scan --json` writes")
    scan = decode(Scan, document)
    files: dict[str, list[CodeFile]] = {source.name: [] for source in scan.sources}
    for file in scan.files:
        validate_saved(file)
        files.setdefault(file.source, []).append(file)
    sources = {source.name: source for source in scan.sources}
    return [
        Software(**vars(sources.get(name) or Source(name=name or "a saved scan")), files=tuple(own))
        for name, own in (files or {"": []}).items()
    ]
