"""The members of a zip archive. They may be read in any order, from several threads."""

from __future__ import annotations

import stat
import struct
import zipfile
from collections.abc import Iterator
from functools import partial

from gpuwhy.facts.limits import TABLE_BYTES
from gpuwhy.formats.codecs import fast_zlib, inflate
from gpuwhy.formats.source import Bytes
from gpuwhy.model.errors import FormatError
from gpuwhy.tree.content import AsFile
from gpuwhy.tree.member import Allowance, Member, inner_path

_LOCAL_HEADER = struct.Struct("<4s22xHH")  # magic, length of the name, length of the extra field
_CODECS = {0: None, 8: "deflate", 12: "bzip2", 93: "zstd", 95: "xz"}
_ENCRYPTED = 1
_INPUT = 1 << 18
_LINK_BYTES = 4096


def zip_members(data: Bytes, allowance: Allowance) -> list[Member]:
    try:
        with zipfile.ZipFile(AsFile(data, TABLE_BYTES)) as archive:
            infos = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, struct.error) as error:
        missing = "not a zip file" in str(error)
        cause = "its table of members is missing, as after a cut download" if missing else error
        raise FormatError(f"truncated or damaged zip archive: {cause}") from None
    allowance.charge(sum(info.file_size for info in infos), len(infos))
    if sum(info.compress_size for info in infos) > data.size:
        raise FormatError("damaged zip archive: its members overlap")
    return [_member(data, info) for info in infos]


def _member(data: Bytes, info: zipfile.ZipInfo) -> Member:
    path, mode = inner_path(info.filename.replace("\\", "/")), info.external_attr >> 16
    if info.filename.endswith(("/", "\\")):
        return Member(path, "dir", mode=mode & 0o7777)
    chunks = partial(_content, data, info)
    member = Member(
        path, "file", info.file_size, "", mode & 0o7777, chunks, None, info.compress_size
    )
    if stat.S_ISLNK(mode) and info.file_size < _LINK_BYTES:
        try:
            return Member(path, "symlink", link=member.read(_LINK_BYTES).decode("utf-8", "replace"))
        except FormatError:
            pass  # whoever opens it as a file meets the damage again, and names it
    return member


def _content(data: Bytes, info: zipfile.ZipInfo) -> Iterator[bytes]:
    """zipfile's own reader is tied to zlib and holds one lock for all members."""
    if info.flag_bits & _ENCRYPTED:
        raise FormatError("it is encrypted")
    if info.compress_type not in _CODECS:
        raise FormatError(f"it has zip method {info.compress_type}; pack it with deflate")
    magic, name, extra = data.unpack(_LOCAL_HEADER, info.header_offset, "a member's header")
    if magic != b"PK\x03\x04":
        raise FormatError("damaged: its header in the zip archive is missing")
    start = info.header_offset + _LOCAL_HEADER.size + name + extra
    end = start + info.compress_size
    raw = (data.read(at, min(_INPUT, end - at), "a member") for at in range(start, end, _INPUT))
    codec = _CODECS[info.compress_type]
    crc32, checksum, left = fast_zlib().crc32, 0, info.file_size
    for chunk in inflate(codec, raw) if codec and info.compress_size else raw:
        checksum, left = crc32(chunk, checksum), left - len(chunk)
        # Checked before the last chunk is handed over: a reader that has it asks for no more.
        if left < 0 or (left == 0 and checksum != info.CRC):
            break
        yield chunk
    if left or checksum != info.CRC:
        raise FormatError("damaged: its size or checksum differs from the zip archive's record")
