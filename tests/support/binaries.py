"""Builds small fatbins, cubins, ELF and PE files and archives, with no toolchain.

fatbin("sm_80", "compute_80")                  one module
library(fatbin("sm_90"), needed=["libm.so.6"])  an ELF file that holds it
wheel(folder, "demo", {"demo/_C.so": ...})      a wheel on disk
"""

import io
import struct
import tarfile
import zipfile

from lz4 import block

try:
    from compression import zstd
except ImportError:
    from backports import zstd

MACHINES = {"x86_64": 62, "aarch64": 183}
_ALLOC, _EXECUTABLE = 2, 4


def _pad(data, to=8):
    return data + bytes(-len(data) % to)


def _split(target):
    kind, _, rest = target.partition("_")
    return kind, int(rest.rstrip("af")), rest.lstrip("0123456789")


def _strings(names):
    table, at = b"\0", {}
    for name in names:
        at[name] = len(table)
        table += name.encode() + b"\0"
    return table, at


def _elf(sections, *, machine, kind=3, abi=(0, 0), version=1, flags=0, segments=None):
    """sections: (name, type, flags, content, link). Addresses equal offsets."""
    names, name_at = _strings([section[0] for section in sections] + [".shstrtab"])
    count = 2 if segments else 0
    body, table, places = bytearray(64 + 56 * count), bytes(64), {}
    for name, form, bits, content, link in [*sections, (".shstrtab", 3, 0, names, 0)]:
        places[name] = len(body), len(content)
        size = {2: 24, 6: 16}.get(form, 0)
        fields = name_at[name], form, bits, len(body), len(body), len(content), link, 0, 8, size
        table += struct.pack("<IIQQQQIIQQ", *fields)
        body += _pad(content)
    if segments:
        at, size = places[segments]
        body[64:120] = struct.pack("<IIQQQQQQ", 1, 6, 0, 0, 0, len(body), len(body), 4096)
        body[120:176] = struct.pack("<IIQQQQQQ", 2, 6, at, at, at, size, size, 8)
    ident = b"\x7fELF\x02\x01\x01" + bytes(abi)
    tables = 64 if count else 0, len(body), flags, 64, 56, count, 64, len(sections) + 2
    body[:64] = struct.pack(
        "<16sHHIQQQIHHHHHH", ident, kind, machine, version, 0, *tables, len(sections) + 1
    )
    return bytes(body) + table


def cubin(target, kernels=("kernel",), toolkit=(12, 4)):
    _, number, suffix = _split(target)
    names, at = _strings(kernels)
    symbols = bytes(24) + b"".join(
        struct.pack("<IBBHQQ", at[k], 0x12, 0x10, 1, 0, 64) for k in kernels
    )
    sections = [(".strtab", 3, 0, names, 0), (".symtab", 2, 0, symbols, 1)]
    if toolkit < (13, 0) and number < 100:
        flags = number | number << 16 | (0x800 if suffix == "a" else 0)
        return _elf(
            sections,
            machine=190,
            kind=2,
            abi=(0x33, 7),
            version=toolkit[0] * 10 + toolkit[1],
            flags=flags,
        )
    tool = f"ptxas\0Cuda compilation tools, release {toolkit[0]}.{toolkit[1]}, V1"
    note = f"{tool}\0-arch {target} \0".encode()
    compat = bytes([2, 9, suffix == "a", 0])
    sections += [(".note.nv.tkinfo", 7, 0, note, 0), (".nv.compat", 0x70000086, 0, compat, 0)]
    return _elf(sections, machine=190, kind=2, abi=(0x41, 8), flags=number << 8)


def ptx(target, kernels=("kernel",), isa=(8, 0)):
    head = f"// a test\n.version {isa[0]}.{isa[1]}\n.target sm_{target.partition('_')[2]}\n"
    return (head + "".join(f".visible .entry {name}() {{ ret; }}\n" for name in kernels)).encode()


def entry(
    target,
    *,
    kernels=("kernel",),
    toolkit=(12, 4),
    isa=(8, 0),
    compression=None,
    kind=None,
    flags=0,
    content=None,
):
    """One image of a fatbin."""
    word, number, suffix = _split(target)
    if content is None:
        content = cubin(target, kernels, toolkit) if word == "sm" else ptx(target, kernels, isa)
    version = (1, content[8]) if word == "sm" else isa
    packed = {
        None: lambda: content,
        "lz4": lambda: block.compress(content, store_size=False),
        "zstd": lambda: zstd.compress(content),
    }[compression]()
    flags |= 0x11 | {None: 0, "lz4": 0x2000, "zstd": 0x8000}[compression]
    flags |= {"": 0, "a": 0x100000, "f": 0x200000}[suffix]
    kind = kind or {"compute": 1, "sm": 2, "lto": 8}[word]
    sizes = len(_pad(packed)), len(packed) if compression else 0
    fields = *sizes, version[1], version[0], number, flags, len(content) if compression else 0
    return struct.pack("<HHIQI4xHHI8xQ8xQ", kind, 0x101, 64, *fields) + _pad(packed)


def fatbin(*images, **options):
    """Images are targets, which share `options`, or what `entry` made."""
    body = b"".join(each if isinstance(each, bytes) else entry(each, **options) for each in images)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def library(
    *modules,
    relocatable=(),
    data=b"",
    text=b"",
    cpu="x86_64",
    needed=(),
    soname=None,
    rpath=None,
    runpath=None,
    kind=3,
):
    """An ELF file. kind: 1 object, 2 program, 3 shared library."""
    entries = [(1, name) for name in needed]
    entries += [(tag, value) for tag, value in ((14, soname), (15, rpath), (29, runpath)) if value]
    strings, at = _strings([value for _, value in entries])
    dynamic = b"".join(struct.pack("<qQ", tag, at[value]) for tag, value in entries)
    dynamic += struct.pack("<qQqQ16x", 5, 176, 10, len(strings))
    contents = [
        (".text", _ALLOC | _EXECUTABLE, text),
        (".rodata", _ALLOC, data),
        ("__nv_relfatbin", _ALLOC, b"".join(relocatable)),
        (".nv_fatbin", _ALLOC, b"".join(modules)),
    ]
    sections = [(name, 1, bits, content, 0) for name, bits, content in contents if content]
    if kind == 1:
        return _elf(sections, machine=MACHINES[cpu], kind=1)
    sections = [(".dynstr", 3, _ALLOC, strings, 0), *sections, (".dynamic", 6, 3, dynamic, 1)]
    return _elf(sections, machine=MACHINES[cpu], kind=kind, segments=".dynamic")


def dll(*modules, data=b"", needed=()):
    names, at = _strings(needed)
    size = 20 * (len(needed) + 1)
    thunks = 0x1000 + size
    imports = b"".join(
        struct.pack("<IIIII", thunks, 0, 0, thunks + 16 + at[name], thunks) for name in needed
    )
    imports += bytes(20) + struct.pack("<QQ", 1 << 63 | 1, 0) + names
    sections = [(b".idata", imports), (b".rdata", data), (b".nv_fatb", b"".join(modules))]
    sections = [(name, content) for name, content in sections if content]
    table, body, address = b"", b"", 0x1000
    for name, content in sections:
        fields = len(content), address, len(_pad(content, 512)), 1024 + len(body), 0x40000040
        table += struct.pack("<8sIIII12xI", name, *fields)
        body += _pad(content, 512)
        address += len(_pad(content, 0x1000))
    optional = struct.pack("<H22xQII16xII44xI", 0x20B, 1 << 32, 0x1000, 512, address, 1024, 16)
    optional += struct.pack("<8xII112x", 0x1000, size)
    coff = struct.pack("<4sHH12xHH", b"PE", 0x8664, len(sections), len(optional), 0x2022)
    return _pad(struct.pack("<2s58xI", b"MZ", 64) + coff + optional + table, 1024) + body


def coff_object(*modules):
    """With a long section name, which an object file keeps in its table of strings."""
    content, name = b"".join(modules), b".nv_fatbin\0"
    header = struct.pack("<HH4xIIHH", 0x8664, 1, 60 + len(content), 0, 0, 0)
    section = struct.pack("<8sIIII12xI", b"/4", 0, 0, len(content), 60, 0x40000040)
    return header + section + content + struct.pack("<I", 4 + len(name)) + name


def ar(members):
    parts = [b"!<arch>\n"]
    for name, content in members.items():
        parts += [f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n".encode(), content]
        parts.append(b"\n" * (len(content) % 2))
    return b"".join(parts)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, codec=""):
    """A member is bytes, None for a folder, or ("symlink" or "hardlink", target)."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:" + ("" if codec == "zst" else codec)) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                info.type = tarfile.SYMTYPE if content[0] == "symlink" else tarfile.LNKTYPE
                info.linkname, content = content[1], b""
            elif content is None:
                info.type, info.mode, content = tarfile.DIRTYPE, 0o755, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return zstd.compress(buffer.getvalue()) if codec == "zst" else buffer.getvalue()


def wheel(folder, name, members, *, version="1.0", platform="manylinux_2_28_x86_64", requires=()):
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {each}\n" for each in requires)
    members = {
        **members,
        f"{info}/METADATA": metadata,
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nTag: py3-none-{platform}\n",
    }
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*members, f"{info}/RECORD"])
    path = folder / f"{name}-{version}-py3-none-{platform}.whl"
    path.write_bytes(zipped(members))
    return path
