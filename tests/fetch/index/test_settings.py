import os
from pathlib import Path

import pytest

from gpuwhy.fetch.download import download
from gpuwhy.fetch.index.locate import locate, locate_list
from gpuwhy.model.errors import InputError
from tests.support.index import make_wheel

ONE, TWO = "demo-1.0-py3-none-any.whl", "demo-2.0-py3-none-any.whl"


def write(path, text, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding)


@pytest.fixture
def both(index, other):
    index.add(TWO)
    other.add(ONE)


def found(**options):
    return locate("demo>0", **options).filename


@pytest.mark.usefixtures("both")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_pip_reads_files_then_variables(index, other, monkeypatch, encoding):
    text = f"[install]\r\nindex_url = {other.url}\r\n[global]\r\nindex-url = {index.url}\r\n"
    write(".config/pip/pip.conf", text, encoding)
    monkeypatch.delenv("PIP_CONFIG_FILE")
    assert found() == TWO
    monkeypatch.delenv("PIP_INDEX_URL")
    assert found() == ONE


@pytest.mark.usefixtures("both")
def test_pip_takes_the_best_of_all_indexes_and_uv_the_first(index, other, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
    assert found() == TWO
    assert found(index_url=other.url) == ONE
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("UV_INDEX", f"mine={other.url}")
    assert found() == ONE
    monkeypatch.setenv("UV_INDEX_STRATEGY", "unsafe-best-match")
    assert found() == TWO


@pytest.mark.usefixtures("both")
def test_a_uv_project_pins_a_package_to_an_index_with_a_login(other, monkeypatch):
    other.login = "ann:pw"
    write(
        "pyproject.toml",
        f"""[tool.uv.sources]
        demo = [{{ index = "my-gpu", marker = "sys_platform == 'linux'" }}]
        [[tool.uv.index]]
        name = "my-gpu"
        url = "{other.url}"
        explicit = true""",
    )
    monkeypatch.setenv("UV_INDEX_MY_GPU_USERNAME", "ann")
    monkeypatch.setenv("UV_INDEX_MY_GPU_PASSWORD", "pw")
    os.mkdir("inner")
    monkeypatch.chdir("inner")
    assert (found(platform="linux"), found(platform="windows")) == (ONE, TWO)


def test_uv_toml_names_the_default_index(other):
    other.add(ONE)
    write(".config/uv/uv.toml", f'[[index]]\nurl = "{other.url}"\ndefault = true')
    assert found() == ONE


@pytest.mark.parametrize("source", ["netrc", "uv auth", "keyring", "pip"])
def test_a_login_is_found_for_an_address_without_one(index, monkeypatch, tmp_path, source):
    index.add(ONE)
    index.login, url = "ann:pw", index.url
    if source == "netrc":
        write(".netrc", "machine 127.0.0.1 login ann password pw\n")
    elif source == "uv auth":
        text = f'[[credential]]\nservice = "{url}"\nusername = "ann"\npassword = "pw"'
        write(".local/share/uv/credentials/credentials.toml", text)
    elif source == "pip":
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.with_login("ann:pw"))
    else:
        write("keyring", '#!/bin/sh\n[ "$3" = ann ] && echo pw\n')
        os.chmod("keyring", 0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setenv("PIP_KEYRING_PROVIDER", "subprocess")
        url = index.with_login("ann")
    remote = locate("demo>0", index_url=url)
    assert "pw" not in repr(remote) + remote.url
    with download(remote) as path:
        assert Path(path).read_bytes() == b"wheel"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_netrc_serves_gpuwhy_and_uv_in_any_encoding(index, other, encoding):
    other.login = "ann:pw"
    for name, version in ("a1", "a2", "b1"):
        filename, data = make_wheel(name, version)
        # Only uv opens the files, and no address of the index carries their host's login.
        index.add(filename, data, url=other.address + other.add(filename, data))
    text = "# caf\xe9\r\nmachine 127.0.0.1\r\nlogin ann\r\npassword pw\r\n"
    Path(".netrc").write_bytes(text.encode(encoding))
    write("requirements.txt", "a\nb\n")
    files = locate_list("requirements.txt").files
    assert [file.filename[:3] for file in files] == ["a-2", "b-1"]
    with download(files[1]) as path:
        assert Path(path).read_bytes() == make_wheel("b", "1")[1]


def test_a_bad_netrc_is_named_only_when_a_login_is_wanted(index):
    index.add(ONE)
    write(".netrc", "machine 127.0.0.1 login ann password open sesame\n")
    assert found() == ONE
    index.login = "ann:pw"
    with pytest.raises(InputError, match=r"401 .*~/\.netrc was not used") as caught:
        found()
    assert "sesame" not in str(caught.value)


def test_folders_serve_as_indexes_and_are_left_alone(monkeypatch, tmp_path):
    write(f"my wheels/{TWO}", "two")
    write(f"simple/demo/{ONE}", "one")
    write("simple/demo/index.html", f'<a href="{ONE}#sha256=00">')
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", (tmp_path / "my wheels").as_uri())
    with download(locate("demo>0")) as path:
        assert path == str(tmp_path / "my wheels" / TWO)
    assert os.path.exists(path)
    with (
        pytest.raises(InputError, match="wrong hash"),
        download(locate("demo", index_url="simple")),
    ):
        pass


def test_an_index_that_is_down_is_never_passed_over_in_silence(index, other, monkeypatch):
    index.add(ONE)
    other.script = {f"/simple/{name}/": [("status", 500)] * 5 for name in ("demo", "absent")}
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
    assert "500 Internal Server Error" in locate("demo>0").notes[0]
    with pytest.raises(InputError, match="500"):
        locate("absent>0")


def test_broken_settings_are_named_without_their_secrets(monkeypatch):
    write("pip.conf", "index-url = https://ann:secret@127.0.0.1/\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    with pytest.raises(InputError, match=r"^pip\.conf: pip's settings cannot be read at line 1$"):
        found()
