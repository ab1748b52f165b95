"""Each parser of software as a function of bytes, with sound inputs to start mutations from.

The quick property tests and the fuzzer share them. Each may raise GpuwhyError and nothing else.
"""

import json
import tempfile
from pathlib import Path

import gpuwhy
from gpuwhy.commands.scan.api import as_scan
from gpuwhy.commands.scan.rules import matrix_of
from gpuwhy.commands.scan.text import render
from gpuwhy.facts.ldso import cached_paths
from gpuwhy.formats import modules, oci, squashfs
from gpuwhy.formats.binary import read_binary
from gpuwhy.formats.libcuda import compatibility_note
from gpuwhy.formats.mangling import short_name
from gpuwhy.formats.source import InMemory
from gpuwhy.judge.check import judge_machine
from gpuwhy.model.software import Software
from gpuwhy.report.screen import Screen
from gpuwhy.software.cache import Cache
from gpuwhy.software.kernels import all_kernels
from gpuwhy.software.saved import read_saved
from gpuwhy.software.scanner import Scanner
from gpuwhy.tree.content import Streamed
from tests.support import binaries as b
from tests.support import images
from tests.support.installed_parsers import INSTALLED_PARSERS, MACHINE
from tests.support.machine_parsers import MACHINE_PARSERS
from tests.support.release_parsers import RELEASE_PARSERS
from tests.support.text_parsers import TEXT_PARSERS

MODULE = b.fatbin(
    b.entry("sm_80"),
    b.entry("sm_90a", compression="zstd"),
    b.entry("compute_90", compression="lz4"),
)
ELF = b.library(
    MODULE,
    relocatable=[b.fatbin("sm_80")],
    data=b.cubin("sm_89") + MODULE,
    needed=["libcudart.so.12"],
    rpath="$ORIGIN",
)
WHEEL = {
    "a/_C.so": b.library(b.fatbin("sm_90")),
    "a-1.dist-info/METADATA": b"Name: a\nVersion: 1\n",
}


def _judge(softwares):
    judge_machine(MACHINE, softwares)
    render(Screen(width=80), as_scan(softwares))


def _binary(form):
    def parse(content):
        data = InMemory(content)
        code = read_binary("a", form, data).code
        stream = Streamed(
            lambda: (content[at : at + 97] for at in range(0, len(content), 97)), len(content)
        )
        stream.sequential = True
        read_binary("a", form, stream)
        if code:
            _judge([Software(name="a", files=(code,))])
            all_kernels(code, data)

    return parse


def _cubin(content):
    modules.module_bytes(InMemory(content), 0)
    _binary("cubin")(content)


def _archive(form):
    def parse(content):
        found = Scanner(cache=Cache(enabled=False)).archive("a", form, InMemory(content))
        _judge(found.software("a", "archive"))

    return parse


def _saved(content):
    softwares = read_saved(InMemory(content))
    _judge(softwares)
    list(matrix_of(softwares[0]))


def _saved_seed():
    with tempfile.TemporaryDirectory() as folder:
        path = b.wheel(Path(folder), "a", {"a/_C.so": ELF})
        return json.dumps(gpuwhy.scan(path, cache=False).to_dict()).replace(folder, "").encode()


def _oci(content):
    kind, rest = content[:1], content[1:]
    if kind == b"m":
        oci.choose_manifest(rest, lambda blob: rest, platform="linux-aarch64", tag=None)
    elif kind == b"d":
        oci.docker_manifest(rest, "latest")
    elif kind == b"c":
        oci.read_config(rest)
    else:
        oci.script_environment([rest.decode("latin-1")], {})


def _oci_seeds():
    blobs = {}
    image = images.add_image(blobs, [{"a": b""}], env=["A=1"])
    return [
        b"m" + json.dumps({"manifests": [image]}).encode(),
        b"m" + blobs[image["digest"]],
        b'd[{"Config": "c.json", "RepoTags": ["a:latest"], "Layers": ["l.tar"]}]',
        b"c" + images.config_of([{}], ["A=1"]),
        b'sexport PATH="${PATH:-"/bin"}"\nA=$PATH:/x\n',
    ]


def _squashfs(content):
    squashfs.squashfs_offset(InMemory(content))
    list(squashfs.listing(content))


def _small(content):
    short_name(content.decode("latin-1"))
    compatibility_note(content)
    list(cached_paths(content, "libcuda.so.1", "x86_64"))


def _deb():
    parts = {"control.tar": b.tarred({"control": b"Package: a\n"}), "data.tar": b.tarred(WHEEL)}
    return b.ar(
        {
            "debian-binary": b"2.0\n",
            **{name: tar.rstrip(b"\0") + bytes(1024) for name, tar in parts.items()},
        }
    )


PARSERS = {
    "fatbin": (_binary("fatbin"), lambda: [MODULE, MODULE + bytes(8) + b.fatbin("lto_90")]),
    "cubin": (_cubin, lambda: [b.cubin("sm_90a"), b.cubin("sm_100f", toolkit=(13, 0))]),
    "ptx": (_binary("ptx"), lambda: [b.ptx("compute_90a")]),
    "elf": (_binary("elf"), lambda: [ELF]),
    "pe": (
        _binary("pe"),
        lambda: [b.dll(MODULE, data=MODULE, needed=["cudart64_12.dll"]), b.coff_object(MODULE)],
    ),
    "ar": (
        _binary("archive"),
        lambda: [
            b.ar(
                {
                    "a.o/": b.library(MODULE, kind=1),
                    "b.obj/": b.coff_object(MODULE),
                    "c/": b.cubin("sm_80"),
                }
            )
        ],
    ),
    "zip": (
        _archive("zip"),
        lambda: [b.zipped(WHEEL, 0), b.zipped({"in.tar.gz": b.tarred(WHEEL, "gz")})],
    ),
    "tar": (
        _archive("tar"),
        lambda: [
            b.tarred({**WHEEL, "l" * 120: ("symlink", "a")}, codec)
            for codec in ("", "gz", "xz", "bz2", "zst")
        ],
    ),
    "deb": (_archive("deb"), lambda: [_deb()]),
    "saved": (_saved, lambda: [_saved_seed()]),
    "oci": (_oci, _oci_seeds),
    "squashfs": (
        _squashfs,
        lambda: [
            b"/ D 1 755 0 0\na\\ b R 1 644 0 0 6 2\nl S 1 777 0 0 a b\nz L l\n",
            bytes(32) + b"SIF_MAGIC\0" + bytes(700),
        ],
    ),
    "small": (
        _small,
        lambda: [
            b"_ZN2at6native4sortIfEEvv",
            b'NVIDIA Corporation\0\0{"driver": [535]}',
            b"glibc-ld.so.cache1.1\1" + bytes(80),
        ],
    ),
}
PARSERS |= TEXT_PARSERS | RELEASE_PARSERS | MACHINE_PARSERS | INSTALLED_PARSERS
