"""No output, error or file repeats the login or the query of an address."""

import os
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuwhy
from gpuwhy.commands.completion.cli import parsers_in, whole_parser
from gpuwhy.formats.report_block import read_block
from gpuwhy.model.secrets import public
from tests.support import fake_host
from tests.support.binaries import fatbin, library, wheel
from tests.support.environments import Venv, write
from tests.support.index import forget_installer_settings, serve_index

SECRET = "hunter2secret"
DIGEST = "sha256:" + "0" * 64
# Each command with enough arguments to reach its work.
COMMANDS = {
    "check": ["demo==1.0", "--gpu", "H100"],
    "scan": ["demo==1.0"],
    "pick": ["demo", "--gpu", "H100"],
    "explain": ["CUDA error: invalid device function", "--gpu", "H100"],
    "diff": ["demo==1.0", "demo==1.0"],
    "audit": ["demo==1.0"],
    "probe": [],
    "selftest": [],
    "rate": [],
    "report": [],
    "shim env": [],
    "unlock plan": [],
    "unlock report": [],
}
PARSERS = {parser.prog: parser for parser in parsers_in(whole_parser())}
OPTIONS = [
    (command, action.option_strings[-1])
    for command in COMMANDS
    for action in PARSERS[f"gpuwhy {command}"]._actions
    if action.option_strings and action.nargs in (None, "+")
]


@pytest.fixture
def address(tmp_path, monkeypatch):
    """Returns the address of a served wheel, with a secret in its login and in its query."""
    forget_installer_settings(monkeypatch, tmp_path)
    monkeypatch.chdir(tmp_path)
    path = wheel(tmp_path, "demo", {"demo/_C.so": library(fatbin("sm_90"))}, platform="any")
    with serve_index() as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        monkeypatch.setenv("https_proxy", index.address)  # so that no default leads to PyPI
        url = index.url.partition("/simple")[0] + index.add(path.name, path.read_bytes())
        yield f"{url.replace('://', f'://me:{SECRET}@')}?signature={SECRET}"


def assert_hidden(run):
    assert SECRET not in run.out + run.err
    cache = Path(os.environ["GPUWHY_CACHE_DIR"])
    for path in (*cache.rglob("*"), *Path().glob("written*")):
        content = path.read_bytes() if path.is_file() else b""
        if path.parent.name == "scans":
            content += zlib.decompress(content.partition(b"\n")[2])
        assert SECRET.encode() not in os.fsencode(path) + content


@pytest.mark.parametrize(("command", "option"), OPTIONS)
def test_in_any_option(command, option, address, cli):
    with fake_host.no_gpu().live():
        assert_hidden(cli(*command.split(), *COMMANDS[command], option, address, "--json"))


@pytest.mark.parametrize(
    "command", ["report", "shim run --", "unlock", "selftest --markdown --load"]
)
def test_as_a_target(command, address, cli):
    with fake_host.no_gpu().live():
        assert_hidden(cli(*command.split(), address))


@pytest.mark.parametrize("form", ["text", "json", "markdown", "github", "html", "cyclonedx"])
def test_in_any_report(form, address, cli):
    audited = cli("audit", address, address.replace("demo", "gone"), "--format", form)
    assert audited.out
    assert_hidden(audited)
    assert_hidden(cli("diff", address, address, "--format", form))


def spellings(address):
    """Returns the address as it works, as one of no file, and with the slips that people make."""
    return [
        address,
        address.replace("demo", "gone"),
        address.replace("http:", "htp:"),
        address.replace("http://", ""),
        address.replace("@", "#/@"),
        address.replace("@", "#/@").replace("http://", ""),
        address.partition("@")[2],
    ]


LINES = ["URL", "demo @ URL", "-r URL", "-c URL", "-f URL", "-i URL", "-e URL", "-e git+URL"]
LINES += ["--extra-index-url=URL", "--index-url 'URL", "--pypi URL", "a   1.0\nb   URL", "-iURL"]
LINES += ["--trusted-host URL", "demo ; URL"]
PROJECT = '[project]\nname = "a"\ndependencies = ["demo"]\n'
UV_LOCK = 'version = 1\n[[package]]\nname = "demo"\nversion = "1.0"\n'
PYLOCK = 'lock-version = "1.0"\n[[packages]]\nname = "demo"\nversion = "1.0"\n'
POETRY = '[metadata]\nlock-version = "2.1"\n[[package]]\nname = "demo"\nversion = "1.0"\n'
LISTS = [
    *(("requirements.txt", f"{line}\ndemo\n") for line in LINES),
    ("environment.yml", "channels:\n- URL\ndependencies:\n- URL::a\n- URL\n- pip:\n  - -i URL\n"),
    ("environment.yml", "dependencies:\n- URL: 1\n- pip:\n  - demo @ URL\n  - a: URL\n"),
    ("pyproject.toml", PROJECT.replace("demo", "demo @ URL")),
    ("pyproject.toml", PROJECT + '[tool.uv.sources]\ndemo = {url = "URL"}'),
    ("pyproject.toml", PROJECT + '[[tool.uv.index]]\nname = "a"\nurl = "URL"'),
    ("uv.lock", UV_LOCK + 'source = {registry = "URL"}\nwheels = [{url = "URL"}]'),
    ("uv.lock", UV_LOCK + 'source = {git = "URL"}'),
    ("pylock.toml", PYLOCK + 'index = "URL"\nwheels = [{url = "URL"}]'),
    ("pylock.toml", PYLOCK + 'archive = {url = "URL", hashes = {sha256 = "00"}}'),
    ("poetry.lock", POETRY + 'source = {type = "legacy", url = "URL"}'),
    ("poetry.lock", POETRY + 'source = {type = "url", url = "URL"}'),
]


@pytest.mark.parametrize(("name", "text"), LISTS)
def test_in_a_list(name, text, address, cli):
    for spelling in spellings(address):
        Path(name).write_text(text.replace("URL", spelling))
        assert_hidden(cli("check", name, "--gpu", "H100", "--json"))


@pytest.mark.parametrize(
    "command", ["scan", "audit", "check --deps --gpu H100", "pick --gpu H100 -r"]
)
def test_in_a_list_for_other_commands(command, address, cli):
    login = address.partition("/files")[0]
    Path("requirements.txt").write_text(f"-i {login}/simple\ndemo\ngone @ {login}/gone.whl\n")
    assert_hidden(cli(*command.split(), "requirements.txt"))


SETTINGS = [
    *(("pip.conf", f"[global]\n{key} = URL") for key in ("index-url", "find-links", "proxy")),
    ("pip.conf", "[install]\nextra-index-url = URL\nconstraint = URL"),
    ("pip.conf", "URL"),
    ("uv.toml", 'index-url = "URL"\nfind-links = ["URL"]'),
    ("uv.toml", '[[index]]\nurl = "URL"\ndefault = true'),
    *((name, "URL") for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_CONSTRAINT")),
    *((name, "URL") for name in ("UV_DEFAULT_INDEX", "UV_FIND_LINKS", "http_proxy", "ALL_PROXY")),
    ("UV_INDEX", "own=URL"),
]


@pytest.mark.parametrize(("name", "text"), SETTINGS)
def test_in_a_setting(name, text, address, cli, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    index = os.environ["PIP_INDEX_URL"]
    if name == "uv.toml" or "\nindex-url" in text:  # the variable would overrule the file
        monkeypatch.delenv("PIP_INDEX_URL")
    if name.startswith("UV_"):
        monkeypatch.setenv("UV_DEFAULT_INDEX", index)
    for spelling in [index.replace("://", f"://me:{SECRET}@"), *spellings(address)]:
        if "." in name:
            Path(name).write_text(text.replace("URL", spelling))
        else:
            monkeypatch.setenv(name, text.replace("URL", spelling))
        assert_hidden(cli("check", "demo==1.0", "--gpu", "H100", "--json"))


@pytest.mark.parametrize(
    "text",
    [
        'gpus = ["URL"]',
        'gpus = ["T4"]\nignore = [{code = "no-kernel-image", reason = "URL"}]',
        'licences = true\nfiles = [{paths = ["**"], licence = "MIT", texts = ["URL"]}]',
    ],
)
def test_in_a_policy(text, address, cli):
    Path("p.toml").write_text(f"[tool.gpuwhy]\n{text}".replace("URL", address))
    written = [f"--write={form}=written.{form}" for form in ("json", "html", "cyclonedx")]
    assert_hidden(cli("audit", "demo==1.0", "--policy", "p.toml", *written))


def test_in_what_is_installed(address, cli, tmp_path, monkeypatch):
    venv = Venv(tmp_path / "venv").app("app", requires=[f"gone @ {address}"])
    write(venv.site, {"app-1.0.dist-info/direct_url.json": f'{{"url": "{address}"}}'})
    host = fake_host.bare_metal("1050")
    host.environ |= dict.fromkeys(("PIP_INDEX_URL", "UV_INDEX", "https_proxy"), address)
    with host.live():
        for command in ("check", "check -v", "check --json"):
            assert_hidden(cli(*command.split(), "--python", venv.prefix))
        for command in ("scan --json", "audit --json", "audit --format cyclonedx"):
            assert_hidden(cli(*command.split(), venv.prefix))
        for command in ("probe --json", "unlock --json", "unlock report --no-measure"):
            assert_hidden(cli(*command.split()))
        assert SECRET not in repr(read_block(cli("report", "--python", venv.prefix).out))


def test_in_the_api(address):
    assert SECRET not in repr(gpuwhy.diff(address, address))
    with pytest.raises(gpuwhy.GpuwhyError) as caught:
        gpuwhy.check(address, machines=address)
    assert SECRET not in repr(caught.value)


@given(
    st.sampled_from(["https://", "docker://", "git+ssh://", ""]),
    st.text("abz09%:@!$&*+._~-", max_size=8),
    st.sampled_from(["host.example/a", "127.0.0.1:8080", f"host.example/app@{DIGEST}"]),
)
def test_any_password_goes_and_its_place_stays(scheme, more, place):
    assert public(f"see {scheme}me:{SECRET}{more}@{place} now") == f"see {scheme}{place} now"


@pytest.mark.parametrize(
    "text",
    [
        *(f"docker://app:1@{DIGEST}", "std::cout@GLIBCXX_3.4", "me@host.example:repo/a"),
        *("is it here?", "C:/Users/me@corp.example/a", "a.dist/lib?.so"),
    ],
)
def test_what_only_looks_like_a_login_stays(text):
    assert public(text) == text
