"""Each limit of docs/scan.md, and large ordinary input, under a cap on memory and time."""

import gzip
import resource
import struct
import subprocess
import sys
import tarfile
import zipfile

import pytest

from gpuwhy.facts import limits
from tests.support.binaries import dll, entry, fatbin, library, zipped, zstd
from tests.support.images import oci_layout

LIBRARY = library(fatbin("sm_90"))


def scan(path, *options, seconds=5, megabytes=500):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds,) * 2)

    command = [sys.executable, "-m", "gpuwhy", "scan", "--no-cache", path, *options]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert "Traceback" not in done.stderr
    return done


def patched(content, offset, layout, *values):
    content = bytearray(content)
    struct.pack_into(layout, content, offset, *values)
    return bytes(content)


def header(name, size, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo(name)
    info.size, info.type = size, kind
    return info.tobuf(tarfile.GNU_FORMAT)


def zip_bomb():
    content = zipped({f"lib{number}.so": LIBRARY for number in range(5)})
    at = 0
    while (at := content.find(b"PK\1\2", at + 1)) > 0:
        content = patched(content, at + 24, "<I", 0xFFFFFFF0)
    return content


def nested():
    content = LIBRARY
    for _ in range(200):
        content = zipped({"in.zip": content})
    return content


def many_sections():
    table = struct.unpack_from("<Q", LIBRARY, 40)[0]
    return patched(patched(LIBRARY, 60, "<H", 0), table + 32, "<Q", 1 << 40)


PAST = {
    "bomb.zip": zip_bomb,
    "bomb.tar.zst": lambda: zstd.compress(header("a.so", 1 << 42)),
    "long-name.tar.gz": lambda: gzip.compress(
        header("x", 1 << 30, tarfile.GNUTYPE_LONGNAME) + bytes(1 << 20)
    ),
    "deep.tar.gz": lambda: gzip.compress(header("a/" * 200_000 + "a.so", 0) + bytes(1024)),
    "nested.zip": nested,
    "sections.so": many_sections,
    "images.fatbin": lambda: fatbin(
        *[entry("lto_90", content=b"x")] * (limits.IMAGES_IN_MODULE + 1)
    ),
    "imports.dll": lambda: dll(needed=[f"{n}.dll" for n in range(limits.LINKED_LIBRARIES + 1)]),
    "metadata.whl": lambda: zipped({"a-1.dist-info/METADATA": bytes(limits.METADATA_BYTES + 1)}),
}


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit_is_refused_quickly(name, tmp_path):
    (tmp_path / name).write_bytes(PAST[name]())
    done = scan(tmp_path / name)
    assert (done.returncode, "limit" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_an_image_that_claims_too_much(compression, tmp_path):
    (tmp_path / "a.fatbin").write_bytes(
        patched(fatbin("sm_90", compression=compression), 16 + 56, "<Q", 1 << 40)
    )
    done = scan(tmp_path / "a.fatbin", "--kernels")
    assert (done.returncode, "limit" in done.stderr) == (2, True)


def test_too_many_layers(tmp_path):
    done = scan(oci_layout(tmp_path, [{}] * (limits.LAYERS + 1)))
    assert (done.returncode, "limit" in done.stderr) == (2, True)


def test_too_many_modules(tmp_path):
    (tmp_path / "a.fatbin").write_bytes(fatbin() * (limits.MODULES_IN_FILE + 1))
    done = scan(tmp_path / "a.fatbin", seconds=30)
    assert (done.returncode, "limit" in done.stderr) == (2, True)


def test_too_many_members(tmp_path):
    (tmp_path / "a.tar.zst").write_bytes(
        zstd.compress(header("a.py", 0) * 10_000) * (limits.MEMBERS // 10_000 + 1)
    )
    done = scan(tmp_path / "a.tar.zst", seconds=200, megabytes=300)
    assert (done.returncode, "limit" in done.stderr) == (2, True)


def test_a_saved_scan_that_is_too_large(tmp_path):
    with (tmp_path / "scan.json").open("wb") as file:
        file.write(b'{"files": [')
        file.truncate(limits.SAVED_SCAN_BYTES + 1)
    done = scan(tmp_path / "scan.json")
    assert (done.returncode, "limit" in done.stderr) == (2, True)


def test_ten_gigabytes_are_ordinary(tmp_path):
    gigabyte = zstd.compress(bytes(1 << 24)) * 64
    last = header("liba.so", len(LIBRARY)) + LIBRARY + bytes(2048)
    (tmp_path / "a.tar.zst").write_bytes(
        zstd.compress(header("weights.bin", 10 << 30)) + gigabyte * 10 + zstd.compress(last)
    )
    done = scan(tmp_path / "a.tar.zst", seconds=60, megabytes=200)
    assert (done.returncode, "sm_90" in done.stdout) == (0, True)


def test_200_000_files_are_ordinary(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number in range(200_000):
            archive.writestr(
                f"{number // 500}/{number}.bin", LIBRARY if number % 1000 == 0 else b"data"
            )
    done = scan(tmp_path / "a.zip", seconds=60)
    assert (done.returncode, "in 200 files" in done.stdout) == (0, True)
