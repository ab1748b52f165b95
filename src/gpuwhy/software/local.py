"""Software from a path on disk: a binary, an archive, a folder or a saved scan."""

import os
from typing import NamedTuple

from gpuwhy.model.errors import FormatError, InputError, cause_of
from gpuwhy.model.kinds import SourceKind
from gpuwhy.model.progress import Progress
from gpuwhy.model.software import Problem, Software
from gpuwhy.software.cache import Cache, file_key
from gpuwhy.software.contents import INSIDE, Contents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpuwhy.software.image.read import Image
else:
    Image = object  # the reader of images is slow to import


class Found(NamedTuple):
    """Software, and where its files can be read again."""

    software: Software
    location: str | None = None  # a file or folder on disk, while it is there
    inside: str = ""  # the way from there to this package, if it is nested
    key: str | None = None  # under which more about it may be cached
    platform: str | None = None  # it was chosen for this platform, and is judged only there
    together: str | None = None  # the requirements or lock file that installs it with others
    image: Image | None = None  # instead of a location


def may_be_image(target: str) -> bool:
    """A quick look, so that wheels and libraries do not pay for importing the image reader."""
    if os.path.isdir(target):
        return any(
            os.path.lexists(os.path.join(target, name)) for name in ("oci-layout", "etc", "usr")
        )
    if not os.path.isfile(target):
        return target.startswith("docker://") or (
            ":" in target and "://" not in target and os.path.exists(target.partition(":")[0])
        )
    try:
        with open(target, "rb") as file:
            return not file.read(4).startswith((b"\x7fELF", b"PK", b"MZ", b"!<ar", b"P\xedU\xba"))
    except OSError:
        return False


def from_path(path: str, cache: Cache, progress: Progress) -> list[Found]:
    """Raises InputError if nothing of it can be read."""
    if os.path.isdir(path):
        from gpuwhy.software.scanner import Scanner

        try:
            os.scandir(path).close()
        except OSError as error:
            raise InputError(path, cause_of(error)) from None
        contents = Scanner(cache=cache, progress=progress).folder(path)
        return found_in(contents, path, "folder", location=path)
    key = file_key(path)
    label = key and f"{key} named {os.path.basename(path)}"
    cached = cache.get(label, Contents)
    if cached is not None:
        return found_in(cached, path, cached.kind, location=path, key=key)
    read = read_file(path, path, cache, progress)
    if not isinstance(read, Contents):
        return [Found(software) for software in read]
    if not read.transient and file_key(path) == key:
        cache.put(label, read)
    return found_in(read, path, read.kind, location=path, key=key)


def read_file(path: str, name: str, cache: Cache, progress: Progress) -> Contents | list[Software]:
    """A lone binary comes back with no path of its own; a saved scan, as what it holds."""
    from gpuwhy.formats import sniff
    from gpuwhy.software.scanner import Scanner, binary_format
    from gpuwhy.tree.content import OnDisk

    scanner = Scanner(cache=cache, progress=progress)
    try:
        with OnDisk(path) as data:
            form = binary_format(path, data, try_text=True)
            if broken := sniff.broken_promise(path, form, data):
                raise FormatError(broken)
            if form in sniff.CONTAINERS:
                return scanner.archive(name, form, data)._replace(kind="archive")
            if sniff.is_lto_ir(data):
                return Contents()
            if form is None:
                from gpuwhy.software.saved import read_saved

                return read_saved(data)
            contents = scanner.binary(os.path.basename(path), form, data)
    except (FormatError, OSError) as error:
        raise InputError(name, cause_of(error)) from None
    if contents.errors and not contents.files:
        raise InputError(name, contents.errors[0].cause)
    return contents


def found_in(
    contents: Contents, name: str, kind: SourceKind, *, location: str | None, key: str | None = None
) -> list[Found]:
    if kind == "file":
        contents = contents.under(name[: len(name) - len(os.path.basename(name))])
    within = os.path.join(name, "") if kind == "folder" else name + INSIDE
    inner = {id(each) for each in contents.inner}
    return [
        Found(each._replace(name=within + each.name), location, each.name + INSIDE, key)
        if id(each) in inner
        else Found(each, location, "", key)
        for each in contents.software(name, kind)
    ]


def unreadable(error: InputError) -> Found:
    return Found(Software(name=error.path, errors=(Problem(path=error.path, cause=error.cause),)))
