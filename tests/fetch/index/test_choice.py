import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.fetch.index.interpreter import interpreter_for
from gpuwhy.fetch.index.locate import locate
from gpuwhy.fetch.index.simple import parse_page
from gpuwhy.model.errors import FormatError, InputError, UsageError
from packaging import tags

TAGS = [
    "cp311-cp311-manylinux_2_28_x86_64",
    "cp311-cp311-manylinux2014_x86_64",
    "cp311-cp311-musllinux_1_2_x86_64",
    "cp311-cp311-manylinux_2_28_aarch64",
    "cp311-cp311-win_amd64",
    "cp312-abi3-manylinux_2_28_x86_64",
    "cp313-cp313t-manylinux_2_28_x86_64",
]


@pytest.mark.parametrize(
    ("platform", "python", "chosen"),
    [
        ("linux", "3.11", 0),
        ("manylinux_2_17_x86_64", "3.11.4", 1),
        ("musllinux_1_2_x86_64", "311", 2),
        ("aarch64", "cp311", 3),
        ("windows", "3.11", 4),
        ("linux-x86_64", "3.13", 5),
        ("linux-x86_64", "3.13t", 6),
    ],
)
def test_the_wheel_fits_the_platform_and_python(index, platform, python, chosen):
    for tag in TAGS:
        index.add(f"demo-1.0-{tag}.whl")
    found = locate("demo==1.0", platform=platform, python_version=python)
    assert found.filename == f"demo-1.0-{TAGS[chosen]}.whl"


@pytest.mark.parametrize("minor", [9, 12, 14])
def test_tags_are_ranked_as_packaging_orders_them(minor):
    platforms = ["manylinux_2_28_x86_64", "manylinux2014_x86_64", "linux_x86_64"]
    order = [
        *tags.cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *tags.compatible_tags((3, minor), f"cp3{minor}", platforms),
    ]
    ranks = [interpreter_for("linux", f"3.{minor}").rank([tag]) for tag in order]
    assert all(ranks)
    native = [rank for rank, tag in zip(ranks, order, strict=True) if tag.abi != "none"]
    assert native == sorted(native, reverse=True)
    assert ranks[-1] == min(ranks)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (
            "demo==1.0",
            {"platform": "windows"},
            r"1.0 has wheels for linux-x86_64 \(see `gpuwhy check --platform`\)",
        ),
        ("demo==1.0", {"python_version": "3.9"}, "no wheel for Python 3.9 on linux-x86_64.* cp311"),
        ("demo==7", {}, "no such version; the newest are 1.0, 2.0$"),
        ("demo==2.0", {}, "only a source archive, and gpuwhy builds nothing"),
        ("absent==1", {}, "not found on http://127.0.0.1"),
        ("torch==2.9.1+cu126", {}, "--index-url https://download.pytorch.org/whl/cu126"),
        ("~a\0", {}, "neither an address nor a path"),
        ("demo=1.0", {}, "write == for a version"),
        ("git+https://127.0.0.1/demo.git", {}, "it is a source tree"),
    ],
)
def test_no_matching_wheel_says_what_there_is(any_index, spec, options, message):
    any_index.add(f"demo-1.0-{TAGS[0]}.whl")
    any_index.add("demo-2.0.tar.gz")
    with pytest.raises(InputError, match=message):
        locate(spec, **{"platform": "linux", **options})


def test_a_yanked_file_needs_an_exact_pin(any_index):
    any_index.add("demo-1.0-py3-none-any.whl")
    any_index.add("demo-1.1-py3-none-any.whl", yanked='bad "kernels"')
    any_index.add("demo-1.2-py3-none-any.whl", yanked=True)
    assert locate("demo==1.*").filename.startswith("demo-1.0")
    assert locate("demo==1.1").notes[0] == 'demo-1.1-py3-none-any.whl was yanked (bad "kernels")'
    with pytest.raises(InputError, match=r"every matching file was yanked; pin ==1\.2"):
        locate("demo>1.0")


def test_versions_are_chosen_as_installers_do(any_index):
    any_index.add("demo-1.0-py3-none-any.whl")
    any_index.add("demo-1.0+cu126-py3-none-any.whl")
    any_index.add("demo-1.5.tar.gz")
    any_index.add("demo-2.0-py3-none-any.whl", requires_python=">=3.12")
    any_index.add("demo-3.0rc1-py3-none-any.whl")
    any_index.add("demo-not a version-py3-none-any.whl")
    old = locate("demo>0", python_version="3.11")
    assert old.filename.startswith("demo-1.0+cu126")
    assert "would build 1.5 from source" in old.notes[0]
    assert locate("demo>0", python_version="3.12").filename.startswith("demo-2.0")
    assert locate("demo>2.0").filename.startswith("demo-3.0rc1")


def test_another_python_stands_in_only_when_none_was_named(index):
    index.add("demo-1.0-cp38-cp38-manylinux1_x86_64.whl")
    assert "stands in" in locate("demo==1.0", platform="linux").notes[0]
    with pytest.raises(UsageError, match="not a Python version"):
        locate("demo==1.0", python_version="2.7")


def test_html_as_mirrors_write_it():
    page = """<BASE href='/w/'><!-- <a href="hidden.whl"> -->
    <A data-requires-python=">=3.9" HREF=a%2Bb.whl#md5=AB data-yanked>x</A><a name="top">"""
    (link,) = parse_page(page, "https://host/simple/a/")
    assert (link.filename, link.url) == ("a+b.whl", "https://host/w/a%2Bb.whl")
    assert (link.hashes, link.requires_python, link.yanked) == (("md5:ab",), ">=3.9", "")


PIECES = ["<a ", "href=", '"', "'", ">", "<base ", "<!--", "//[", "#sha256=", "&#", "x.whl", "\0"]
PIECES += ['{"files": [', '{"url": ', "1", "}", "]}", ', "hashes": ', "null"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_page_gives_links_or_our_error(text):
    with contextlib.suppress(FormatError):
        assert all("#" not in link.url for link in parse_page(text, "https://host/simple/a/"))
