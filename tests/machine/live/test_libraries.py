"""The search for the driver's libraries, and ld.so.cache."""

import os
import re
import shutil
import struct
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.facts.ldso import cached_paths, parse_ld_cache
from gpuwhy.machine.host import Host
from gpuwhy.machine.live.libcuda import find_libcuda
from gpuwhy.machine.live.search import find_anywhere, find_library
from gpuwhy.model.software import Binary
from tests.support.fake_host import LIB, FakeHost, bare_metal, ld_cache, shared_library

LDCONFIG = shutil.which("ldconfig", path="/sbin:/usr/sbin:/usr/bin")
needs_glibc = pytest.mark.skipif(not LDCONFIG or not Host().glibc(), reason="needs glibc")
PATHS = ["/compat/libcuda.so.1", f"{LIB}/libcuda.so.1", f"{LIB}/libicudata.so.1"]


@needs_glibc
@pytest.mark.parametrize("form", ["new", "compat"])
def test_the_cache_reads_as_ldconfig_lists_it(form, tmp_path):
    cache = tmp_path / "cache"
    subprocess.run([LDCONFIG, "-X", "-i", "-c", form, "-C", cache], capture_output=True)
    if not cache.exists():
        pytest.skip("ldconfig wrote no cache")
    listing = subprocess.check_output([LDCONFIG, "-p", "-C", cache], text=True)
    expected = {}
    for name, path in re.findall(r"\t(\S+) \(.*\) => (.*)", listing):
        expected.setdefault(name, []).append(path)
    assert "libc.so.6" in expected
    assert parse_ld_cache(cache.read_bytes()) == expected


@needs_glibc
def test_finds_the_file_that_the_loader_chose():
    path, _ = next(find_library(Host(), "libc.so.6"))
    with open("/proc/self/maps") as maps:
        assert os.path.realpath(path) in maps.read()


def test_the_first_of_equal_names_wins_and_other_cpus_do_not_count():
    assert cached_paths(ld_cache(PATHS), "libcuda.so.1", "x86_64") == PATHS[:2]
    assert cached_paths(ld_cache(PATHS), "libcuda.so", "x86_64") == []
    assert parse_ld_cache(ld_cache(PATHS), "aarch64") == {}


def damaged(data):
    edit = st.tuples(st.integers(0, len(data) - 1), st.binary(max_size=8))
    ends = st.integers(0, len(data)) | st.just(len(data))

    def apply(edits, end):
        changed = bytearray(data)
        for at, part in edits:
            changed[at : at + len(part)] = part
        return bytes(changed[:end])

    return st.builds(apply, st.lists(edit, max_size=4), ends)


@given(damaged(ld_cache(PATHS)))
def test_a_damaged_cache_gives_what_is_left(data):
    assert cached_paths(data, "libcuda.so.1") == parse_ld_cache(data).get("libcuda.so.1", [])


@given(damaged(shared_library(note={"CUDA version": "13.0", "driver": [535]})))
def test_a_damaged_library_never_ends_a_probe(data):
    host = FakeHost().add_library(LIB, "libcuda.so.1", content=data)
    assert find_libcuda(host, "580.95.05", "linux").kind in ("real", "stub", "broken", "missing")


def test_the_loaders_order():
    host = bare_metal("T4")
    for folder in ("/pre", "/path", "/usr/lib64"):
        host.add_library(folder, "libcuda.so.1", cached=False)
    host.add_library("/i386", "libcuda.so.1", content=shared_library(cpu="x86"), cached=False)
    host.environ = {"LD_PRELOAD": "libz.so /pre/libcuda.so.1", "LD_LIBRARY_PATH": "/i386:/path/"}
    assert [
        (path.removesuffix("/libcuda.so.1"), how)
        for path, how in find_library(host, "libcuda.so.1")
    ] == [
        ("/pre", "LD_PRELOAD"),
        ("/path", "LD_LIBRARY_PATH"),
        (LIB, "ld.so.cache"),
        ("/usr/lib64", "default"),
    ]


def test_a_copy_without_a_version_in_its_name_is_read():
    # The mark lies across two of the chunks that are read.
    data = b"535.1\0".ljust((1 << 20) - 80, b"\0") + b"nvidia-application-profiles-550.90.07-rc\0"
    host = FakeHost().add_library(LIB, "libcuda.so.1", content=shared_library(data=data))
    library = find_libcuda(host, "550.90.07", "linux")
    assert (library.version, library.kind) == ("550.90.07", "real")


def test_a_section_table_beyond_any_file_is_passed_over(tmp_path):
    content = bytearray(shared_library())
    struct.pack_into("<Q", content, 40, 2**64 - 1)
    (tmp_path / "libcuda.so.1").write_bytes(content)
    host = Host()
    host.environ, host.uname = {"LD_LIBRARY_PATH": str(tmp_path)}, FakeHost().uname
    assert find_libcuda(host, "580.95.05", "linux").version is None


def test_only_the_first_entry_of_the_cache_is_tried():
    host = FakeHost().add_library("/second", "libcuda.so.1").add_library("/gone", "libcuda.so.1")
    host.remove("/gone")
    assert list(find_library(host, "libcuda.so.1")) == []
    assert list(find_anywhere(host, "libcuda.so.1")) == ["/second/libcuda.so.1"]


def test_the_tokens_of_the_library_path_are_filled_in():
    host = FakeHost().add_library("/opt/x86_64/lib64", "libcuda.so.1", cached=False)
    host.environ = {"LD_LIBRARY_PATH": "/opt/${PLATFORM}/$LIB"}
    assert find_libcuda(host, None, "linux").path == "/opt/x86_64/lib64/libcuda.so.1"


def test_a_programs_own_folders_count_and_hold_no_other_cpus_library():
    host = FakeHost().add_library("/app/lib", "libcuda.so.1", cached=False)
    host.add_library("/i386", "libcuda.so.1", content=shared_library(cpu="x86"), cached=False)
    program = Binary(path="/app/tool", rpath=("/i386", "$ORIGIN/lib"))
    assert list(find_library(host, "libcuda.so.1", program)) == [("/app/lib/libcuda.so.1", "rpath")]
