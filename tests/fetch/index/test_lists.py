import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.fetch.download import download
from gpuwhy.fetch.index.interpreter import interpreter_for
from gpuwhy.fetch.index.locate import locate_list
from gpuwhy.fetch.index.locks import parse_lock
from gpuwhy.model.errors import FormatError, InputError
from tests.support.index import make_wheel, sha256
from tests.support.paths import TEST_DATA

DATA = TEST_DATA / "fetch"


def listing(text, name="requirements.txt", encoding="utf-8", **options):
    Path(name).write_text(text, encoding)
    return locate_list(name, **{"platform": "linux", "python_version": "3.12", **options})


def names(found):
    return ["-".join(file.filename.split("-")[:2]) for file in found.files]


@pytest.fixture
def stocked(index):
    """Its wheels are real, as uv takes any other file for a cut download, and retries slowly."""
    for name in "abcd":
        for version in "12":
            index.add(*make_wheel(name, version))
    return index


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_includes_constraints_markers_and_hashes(stocked, encoding):
    Path("more").mkdir()
    Path("more/base.txt").write_text("-r ../requirements.txt\n-climits.txt\nB[fast]\nc>0\n")
    Path("more/limits.txt").write_text("b<2\nd<2\n")
    text = f"""# pinned\r
a>0 \\\r
    --hash=sha256:{sha256(make_wheel("a", "1")[1])} \\\r
    --hash sha256:00\r
    # via nothing\r
--requirement=more/base.txt
c<2  # narrows the other line
d; sys_platform == "win32" or python_version < "3.12"
"""
    found = listing(text, encoding=encoding)
    assert (names(found), found.problems) == (["a-1", "b-1", "c-1"], [])
    assert "no other dependencies" in found.notes[0]
    assert names(listing(text, platform="windows"))[-1] == "d-1"


def test_one_bad_line_does_not_hide_the_rest(stocked):
    stocked.add("e-1.tar.gz")
    lines = ["a==1", "b=1", "-r absent.txt", "--nonsense", "c==9", "d --hash=sha256:00", "e"]
    lines += ["-e .", "x @ git+https://ann:secret@127.0.0.1/x", "b==2"]
    found = listing("\n".join(lines))
    assert names(found) == ["a-1", "b-2"]
    assert [str(problem).partition(", ")[2] for problem in found.problems] == [
        "line 2 (b=1): it is not a requirement such as torch==2.9.1; write == for a version",
        "line 3 (-r absent.txt): absent.txt: no such file or directory",
        "line 4 (--nonsense): --nonsense is not an option of requirements files",
        "line 5 (c==9): no such version; the newest are 1, 2",
        "line 6 (d): wrong hash: no file on the index has one of the hashes given",
    ]
    assert len(found.source_only) == 3
    assert "secret" not in str(found.source_only)


def test_index_lines_apply_to_the_whole_file(stocked, other, monkeypatch):
    other.add(*make_wheel("a", "3"))
    other.login = "ann:pw"
    monkeypatch.setenv("TOKEN", "pw")
    text = f"a\n-i {other.with_login('ann:${TOKEN}')}\n"
    assert names(listing(text)) == ["a-3"]
    assert names(listing(text, index_url=stocked.url)) == ["a-2"]
    both = listing(text.replace("-i", "--extra-index-url") + "b")
    assert names(both) == ["a-3", "b-2"]
    assert "would not take these together" not in str(both.notes)


def test_paths_and_urls_are_held_to_their_hashes(stocked):
    Path("z-1-py3-none-any.whl").write_bytes(b"z")
    url = f"{stocked.address}/files/a-1-py3-none-any.whl"
    local, remote = listing(f"./z-1-py3-none-any.whl\n{url} --hash=sha256:00").files
    with download(local) as path:
        assert Path(path).read_bytes() == b"z"
    with pytest.raises(InputError, match="wrong hash"), download(remote):
        pass


# The locks were written by uv 0.13, and each answer is what `uv sync --dry-run` installs.
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "base-1.0 fast-1.0 kernels-1.0 lint-1.0"),
        ({"python_version": "3.10"}, "base-1.0 fast-1.0 kernels-1.0 lint-1.0 old-1.0"),
        ({"platform": "windows"}, "base-1.0 fast-1.0 lint-1.0"),
        ({"extras": ["gpu"]}, "base-1.0 engine-2.0 fast-1.0 kernels-1.0 lint-1.0"),
        ({"extras": ["cpu"]}, "base-1.0 engine-1.0 fast-1.0 kernels-1.0 lint-1.0"),
    ],
)
def test_uv_lock(options, expected):
    found = listing((DATA / "uv.lock").read_text(), "uv.lock", **options)
    assert (names(found), found.problems) == (expected.split(), [])
    assert all(file.sha256 for file in found.files)
    assert "`check --extra` would add" in found.notes[0]


def test_pylock_chooses_by_marker_and_tag():
    text = (DATA / "pylock.toml").read_text()
    arm = listing(text, "pylock.toml", platform="aarch64")
    assert arm.files[2].filename == "kernels-1.0-py3-none-manylinux_2_28_aarch64.whl"
    assert names(listing(text, "pylock.toml", platform="windows")) == [
        "base-1.0",
        "fast-1.0",
        "lint-1.0",
    ]


def test_pylock_groups_paths_and_sources():
    text = """lock-version = "1.0"
    requires-python = "==3.9.*"
    extras = ["gpu"]
    packages = [
      {name = "a", marker = "'gpu' in extras", wheels = [{path = "w/a-1-py3-none-any.whl"}]},
      {name = "b", marker = "'gpu' not in extras", archive = {path = "b-1-py3-none-any.whl"}},
      {name = "c", sdist = {path = "c-1.tar.gz"}},
      {name = "d", wheels = [{size = 1}]},
    ]"""
    found = listing(text, "pylock.toml", python_version=None)
    assert (names(found), len(found.source_only), len(found.problems)) == (["b-1"], 1, 1)
    assert names(listing(text, "pylock.toml", python_version="3.9", extras=["GPU"])) == ["a-1"]
    with pytest.raises(InputError, match=r"it is for Python ==3\.9\.\*, not 3\.12"):
        listing(text, "pylock.toml")
    with pytest.raises(InputError, match="no extra or group called tpu; it has gpu"):
        listing(text, "pylock.toml", python_version="3.9", extras=["tpu"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [("version = 2", "format version 2"), ("[metadata]", "neither"), ("= 1", "bad TOML")],
)
def test_other_locks_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        listing(text, "some.lock")


WORDS = ["a", "==1", " ", ";", "\\", "\n", "#", "'", "-r ", "-f ", "--hash=", "@ ", "[", "file:"]


@given(st.lists(st.sampled_from([*WORDS, "${X}", "os_name", "~=", "/", "-e"])).map("".join))
def test_any_requirements_give_a_listing(text):
    assert listing(f"--no-index\n{text}").notes


KEYS = "package packages name source editable dependencies marker extra wheels url path hash size"
VALUES = st.recursive(
    st.sampled_from([".", "a", 1, "//[", "http://[", "os_name ~= 'a'", "a-1-py3-none-any.whl"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
)


@given(st.sampled_from(["version", "lock-version"]), VALUES)
def test_any_lock_gives_packages_or_our_error(kind, value):
    document = {kind: 1, "package": value, "packages": value}
    with contextlib.suppress(FormatError):
        lock = parse_lock(document, ".", interpreter_for(None, None), ())
        assert all(isinstance(package.name, str) for package in lock.packages)


@pytest.mark.parametrize(
    ("lines", "expected", "conflicts"),
    [
        ("torch==1 vision", "torch-1 vision-1", 0),
        ("torch vision==2", "torch-2 vision-2", 0),
        ("torch vision", "torch-3 vision-3", 0),
        ("vision torch server", "vision-2 torch-2 server-1", 0),
        ("torch==1 vision>1", "torch-1 vision-3", 1),
    ],
)
def test_loose_lines_follow_what_the_others_require(index, lines, expected, conflicts):
    def add(name, version, *requires):
        index.add(*make_wheel(name, version, requires=requires))

    for version in "123":
        add("torch", version)
        add("vision", version, f"torch=={version}", "torch<0; extra == 'old'")
    add("server", "1", "torch (==2)")
    found = listing(lines.replace(" ", "\n"))
    assert names(found) == expected.split()
    assert sum("an installer would not take these" in note for note in found.notes) == conflicts


@pytest.mark.parametrize("ranges", [True, False])
def test_an_index_without_metadata_has_it_read_from_the_wheel(index, ranges):
    index.ranges = ranges
    for version in "12":
        index.add(*make_wheel("torch", version))
        files = {"padding": bytes(200_000)}
        index.add(*make_wheel("vision", version, files, requires=[f"torch=={version}"]))
    assert names(listing("torch==1\nvision")) == ["torch-1", "vision-1"]
