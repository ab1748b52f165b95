"""Several named files as one string of bytes, for parsers that read a tree."""

_MARK = b"\n=== "


def bundled(files):
    return b"".join(
        _MARK + f"{path}\n".encode() + (data.encode() if isinstance(data, str) else data)
        for path, data in files.items()
    )


def unbundled(content):
    parts = (part.partition(b"\n") for part in content.split(_MARK)[1:])
    return {path.decode("latin-1"): data for path, _, data in parts}
