import io
import struct

import pefile
import pytest
from elftools.elf.elffile import ELFFile

import gpuwhy
from gpuwhy.formats.binary import read_binary
from gpuwhy.formats.mangling import short_name
from gpuwhy.tree.content import Streamed
from tests.support.binaries import ar, coff_object, cubin, dll, entry, fatbin, library, ptx, wheel

MODULE = fatbin("sm_80", "sm_90a", "compute_90", "lto_90")


@pytest.fixture
def scan(tmp_path):
    def run(name, content, **options):
        (tmp_path / name).write_bytes(content)
        return gpuwhy.scan(tmp_path / name, **options)

    return run


@pytest.mark.parametrize(
    ("name", "content", "platform"),
    [
        ("a.fatbin", MODULE + bytes(8) + MODULE, None),
        ("liba.so", library(MODULE, bytes(248), MODULE), "linux-x86_64"),
        ("liba.so.1", library(MODULE, relocatable=[MODULE], cpu="aarch64"), "linux-aarch64"),
        ("a.o", library(MODULE, MODULE, kind=1), "linux-x86_64"),
        ("a.dll", dll(MODULE, bytes(8), MODULE), "windows-x86_64"),
        ("a.obj", coff_object(MODULE, MODULE), "windows-x86_64"),
        (
            "a.lib",
            ar({"/": b"odd", "a.obj/": coff_object(MODULE), "b.obj/": coff_object(MODULE)}),
            "windows-x86_64",
        ),
        (
            "liba.a",
            ar(
                {
                    "x.txt/": b"odd",
                    "a.o/": library(MODULE, kind=1),
                    "#1/4": b"b.o\0" + library(MODULE, kind=1),
                }
            ),
            "linux-x86_64",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_host_format(name, content, platform, scan):
    result = scan(name, content)
    (file,) = result.files
    assert (file.sass, file.ptx, file.lto) == (
        {"sm_80": 2, "sm_90a": 2},
        {"compute_90": 2},
        {"lto_90": 2},
    )
    assert (file.platform, file.outside_sections.sass, result.sources[0].errors) == (
        platform,
        {},
        (),
    )


def test_linkage_equals_pyelftools_and_pefile(scan):
    content = library(
        MODULE, needed=["libcudart.so.13", "libm.so.6"], soname="liba.so", runpath="$ORIGIN:/x"
    )
    tags = list(ELFFile(io.BytesIO(content)).get_section_by_name(".dynamic").iter_tags())
    result = scan("liba.so", content)
    (binary,) = result.sources[0].binaries
    assert list(binary.needed) == [tag.needed for tag in tags if tag.entry.d_tag == "DT_NEEDED"]
    assert (binary.soname, binary.runpath, result.files[0].toolkit) == (
        "liba.so",
        ("$ORIGIN", "/x"),
        "13",
    )

    content = dll(MODULE, needed=["cudart64_110.dll", "KERNEL32.dll"])
    result = scan("a.pyd", content)
    theirs = [each.dll.decode() for each in pefile.PE(data=content).DIRECTORY_ENTRY_IMPORT]
    assert (list(result.sources[0].binaries[0].needed), result.files[0].toolkit) == (theirs, "11")


@pytest.mark.parametrize("toolkit", [(10, 2), (12, 9), (13, 0)])
@pytest.mark.parametrize("target", ["sm_75", "sm_90", "sm_90a", "sm_100f", "sm_120a"])
def test_bare_cubins(target, toolkit, scan):
    (file,) = scan("a.cubin", cubin(target, toolkit=toolkit)).files
    assert (file.sass, file.toolkit) == ({target: 1}, "{}.{}".format(*toolkit))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("name", ["a.ptx", "A.PTX", "no-ending"])
def test_ptx_as_people_save_it(name, encoding, scan):
    text = "/* .target sm_50 */\n" + ptx("compute_90a", isa=(8, 4)).decode()
    (file,) = scan(name, text.replace("\n", "\r\n").encode(encoding)).files
    assert (file.ptx, file.modules[0].images[0].isa) == ({"compute_90a": 1}, "8.4")


def test_byte_arrays_are_found_at_any_alignment_but_not_in_code(scan):
    data = (
        b"odd"
        + fatbin("sm_100")
        + b"\x01" * 5000
        + MODULE[:30]
        + cubin("sm_89")
        + b"x"
        + fatbin("sm_120")
    )
    (file,) = scan("liba.so", library(fatbin("sm_90"), data=data, text=fatbin("sm_50"))).files
    assert file.sass == {"sm_90": 1, "sm_100": 1, "sm_120": 1}
    assert (file.outside_sections.sass, file.embedded_cubins) == (
        {"sm_100": 1, "sm_120": 1},
        {"sm_89": 1},
    )


@pytest.mark.parametrize("gap", range(4085, 4100))
def test_a_module_that_straddles_a_search_block(gap, scan):
    (file,) = scan(
        "liba.so", library(data=(b"\1" * gap + MODULE + b"\1" * gap + cubin("sm_89")))
    ).files
    assert (file.outside_sections.ptx, file.embedded_cubins) == ({"compute_90": 1}, {"sm_89": 1})


@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_stubs_are_told_by_their_kernels(compression, scan):
    kinds = [(), ("_ZN3cub11EmptyKernelIvEEvv",), ("real",)]
    modules = [fatbin("sm_90", kernels=kernels, compression=compression) for kernels in kinds]
    (file,) = scan("liba.so", library(*modules)).files
    assert [(group.stub, len(group.offsets)) for group in file.modules] == [(True, 2), (False, 1)]
    assert file.modules[0].images[0].compression == compression


def test_a_large_member_reads_the_same_from_a_stream(tmp_path):
    """Past what a stream keeps, with its strings in the part that was dropped last."""
    filler = b"\x02" * 11_000_000
    content = library(
        MODULE,
        bytes(16),
        fatbin("sm_90", kernels=()),
        relocatable=[MODULE],
        data=filler + MODULE + filler,
        text=MODULE,
        needed=["libcudart.so.12"],
    )
    (tmp_path / "liba.so").write_bytes(content)
    direct, streamed = (
        gpuwhy.scan(tmp_path / "liba.so"),
        gpuwhy.scan(wheel(tmp_path, "demo", {"liba.so": content})),
    )
    blank = {"path": "", "source": "", "package": None}
    assert streamed.files[0]._replace(**blank) == direct.files[0]._replace(**blank)
    assert streamed.sources[0].binaries[0].needed == ("libcudart.so.12",)
    assert streamed.files[0].sass == {"sm_80": 3, "sm_90": 1, "sm_90a": 3}


def test_damage_in_a_fatbin_section_is_named_and_hides_no_other_module(scan):
    result = scan("liba.so", library(MODULE, b"\0\0" + MODULE[2:], MODULE))
    assert result.files[0].ptx == {"compute_90": 2}
    assert "no fatbin starts at byte" in result.sources[0].errors[0].cause


def test_damaged_compressed_data_is_not_passed_over(scan):
    image = bytearray(entry("sm_90", compression="zstd"))
    image[64:68] = b"junk"
    assert "damaged zstd" in scan("a.fatbin", fatbin(bytes(image))).sources[0].errors[0].cause


def test_kernels_with_a_filter(scan):
    content = library(
        fatbin(
            entry("sm_80", kernels=["_ZN5flash3fwdIiEEvPT_", "plain"]),
            entry("compute_90", kernels=["plain"]),
        )
    )
    kernels = scan("liba.so", content, kernels=True).files[0].kernels
    assert [(k.symbol, k.targets) for k in kernels if k.name == "plain"] == [
        ("plain", ("sm_80", "compute_90"))
    ]
    (kernel,) = scan("liba.so", content, kernel_filter="FLASH::f*").files[0].kernels
    assert "flash::fwd" in kernel.name


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z5saxpyifPfS_", "saxpy"),
        ("_ZN2at6native40_GLOBAL__N__1234567_8_Sort_cu_123456789a4sortIfEEvv", "at::native::sort"),
        ("_Z99cut", "_Z99cut"),
        ("plain", "plain"),
    ],
)
def test_short_names(symbol, name):
    assert short_name(symbol) == name


def read_streamed(content):
    """The reading, and how many passes it took."""
    passes = []

    def chunks():
        passes.append(1)
        return (bytes(content[at : at + (1 << 20)]) for at in range(0, len(content), 1 << 20))

    return read_binary("a.so", "elf", Streamed(chunks, len(content))), len(passes)


def test_a_stream_is_read_once_where_libraries_are_named_after_long_strings():
    needed = ["libm.so.6", "libc.so.6"]
    content = bytearray(library(MODULE, data=bytes(24 << 20), needed=needed))
    strings = content[176:400]
    content[14 << 20 : (14 << 20) + len(strings)] = strings
    content[176:400] = bytes(len(strings))
    struct.pack_into("<Q", content, content.rindex(struct.pack("<qQ", 5, 176)) + 8, 14 << 20)
    reading, passes = read_streamed(content + bytes(16 << 20))
    assert (reading.binary.needed, passes) == (tuple(needed), 1)


def test_a_stream_is_read_once_where_large_strings_follow_the_section_names():
    content = bytearray(library(MODULE, data=bytes(16 << 20)))
    table = struct.unpack_from("<Q", content, 40)[0]
    struct.pack_into("<Q", content, 96, content.rindex(b"\0.dynstr\0"))  # the names are not loaded
    struct.pack_into("<I", content, 120, 0)  # no dynamic table, beside which they would be kept
    struct.pack_into("<Q", content, 40, table + (16 << 20))
    content[table:table] = bytes(16 << 20)
    reading, passes = read_streamed(content)
    assert (reading.code.sass, reading.damage, passes) == ({"sm_80": 1, "sm_90a": 1}, None, 1)


def test_a_stream_is_read_once_for_the_toolkit_of_a_huge_module():
    images = [
        entry(target, content=cubin(target) + bytes((12 + extra) << 20))
        for extra, target in enumerate(["sm_75", "sm_80", "sm_90"])
    ]
    reading, passes = read_streamed(library(fatbin(*images)))
    assert (reading.code.toolkit, passes) == ("12.4", 1)


@pytest.mark.parametrize("before", [0, 400_000])
def test_the_toolkit_of_a_large_cubin_is_read_wherever_its_notes_lie(scan, before):
    content = cubin("sm_120", ("k" * before or "k",), (12, 9)) + bytes(1 << 20)
    module = fatbin(entry("sm_120", content=content, compression="zstd"))
    assert scan("big.fatbin", module).files[0].toolkit == "12.9"
