"""Software from an index or a URL. With a known hash, a cached scan spares the download."""

from __future__ import annotations

from contextlib import ExitStack

from gpuwhy.fetch.download import RemoteFile, download
from gpuwhy.model.progress import Progress
from gpuwhy.software.cache import Cache
from gpuwhy.software.contents import Contents
from gpuwhy.software.local import Found, found_in, read_file


def from_remote(
    remote: RemoteFile, cache: Cache, progress: Progress, keep: ExitStack, *, always: bool
) -> list[Found]:
    """The download lasts until `keep` closes."""
    key = remote.sha256 and f"sha256 {remote.sha256} named {remote.filename}"
    contents, location = cache.get(key, Contents), None
    if contents is None or always:
        location = keep.enter_context(download(remote, progress))
    if contents is None:
        assert location is not None
        read = read_file(location, remote.filename, Cache(enabled=False), progress)
        if not isinstance(read, Contents):
            return [Found(software) for software in read]
        contents = read
        if not contents.transient:
            cache.put(key, contents)
    found = found_in(contents, remote.filename, contents.kind, location=location, key=key)
    return [each._replace(software=each.software._replace(notes=remote.notes)) for each in found]
