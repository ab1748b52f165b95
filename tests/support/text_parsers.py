"""The parsers of index pages, requirements, lock files, logs and pastes, as in parsers.py.

None of them opens a file or an address that its input names.
"""

from contextlib import suppress
from pathlib import Path

from packaging.specifiers import SpecifierSet

from gpuwhy.commands.explain.log import read_log
from gpuwhy.commands.explain.markdown import reply
from gpuwhy.commands.explain.reading import read_situation
from gpuwhy.commands.explain.rules import explain_errors
from gpuwhy.fetch.documents import tomllib
from gpuwhy.fetch.index.interpreter import interpreter_for
from gpuwhy.fetch.index.lists import from_poetry_lock, from_project
from gpuwhy.fetch.index.locks import parse_lock
from gpuwhy.fetch.index.requirements import logical_lines, parse_wanted
from gpuwhy.fetch.index.simple import parse_page
from gpuwhy.fetch.index.wheels import best_wheel, fitting, releases_of
from gpuwhy.formats.listings import listed_packages, unread_rows
from gpuwhy.formats.report_block import read_block, write_block
from gpuwhy.formats.text import decode_text
from gpuwhy.judge.host.health import judge_health
from gpuwhy.machine.fleet.files import read_text
from gpuwhy.machine.kernel_log import xid_events
from gpuwhy.model.errors import FormatError
from gpuwhy.model.machine import Machine
from gpuwhy.model.requirements import PythonTarget, Requirement
from gpuwhy.model.secrets import public
from gpuwhy.model.software import Software
from tests.support.index import Index

PYTHON = interpreter_for("linux", None)


def _page(content):
    links = parse_page(decode_text(content), "https://index.example/simple/a/")
    if releases := list(releases_of("a", links)):
        best_wheel(*fitting(releases, PYTHON, SpecifierSet(">0")))


def _pages():
    index = Index("https://index.example")
    index.add("a-1.0-cp311-abi3-manylinux_2_28_x86_64.whl", requires_python=">=3.9")
    index.add("a-2.0.tar.gz", yanked="broken")
    return [index.page("a", as_json)[1] for as_json in (True, False)]


def _requirements(content):
    for _, line in logical_lines(decode_text(content)):
        installed = Requirement(line)
        installed.may_apply(PythonTarget()), installed.allows("1.5")
        with suppress(FormatError):
            PYTHON.holds(parse_wanted(line, public(line)).marker)


def _lock(content):
    try:
        document = tomllib.loads(decode_text(content))
    except (ValueError, RecursionError):
        return
    parse_lock(document, ".", PYTHON, ())


def _listing(content):
    text = decode_text(content)
    assert all(package.name in text for package in listed_packages(text))
    unread_rows(text, listed_packages(text))


def _project(content):
    try:
        document = tomllib.loads(decode_text(content))
    except (ValueError, RecursionError):
        return
    with suppress(FormatError):
        from_project("pyproject.toml", document, ["gpu"])
    from_poetry_lock("poetry.lock", document, PYTHON, ["gpu"])


def _log(content):
    log = read_log([content[:40], content[40:]])
    reply(explain_errors(log.errors, (), read_situation(log.text)))


def _block(content):
    read_block(decode_text(content))


def _health(content):
    for machine in read_text(content.decode("latin-1")):
        judge_health(machine)


def _health_pastes():
    data = Path(__file__).parents[1] / "data"
    table, xids = (data / "pastes/nvidia-smi.txt").read_bytes(), _XIDS.read_bytes()[:900]
    query = b" ".join(filter(None, (data / "pastes/nvidia-smi-q.txt").read_bytes().split(b" ")))
    report = b"Start of NVIDIA bug report log file\n%s\ndmesg:\n%s\n%s\n/nvidia-smi -q\n%s"
    return [table + xids, report % (b"_" * 44, xids, b"_" * 44, query)]


_XIDS = Path(__file__).parents[1] / "data/health/xid-lines.toml"
_LINES = b"a[b]>=1,<2; os_name == 'nt' \\\n # c\nd @ https://u:p@index.example/d.whl\n./e.whl\n"
_LOG = b"\x1b[1mdriver on your system is too old (found version 12090)\n"
_LOG += b"unsatisfied condition: cuda>=12.8 Driver Release 570 compatibility mode is UNAVAILABLE"
_REPORT = b"RTX 5070, driver 572.16, torch 2.5.1+cu121: no kernel image is available\n"
_REPORT += b"Unsupported .version 8.5; current version is '8.4'\nCUDA error 999\n"
_REPORT += b"libcudnn.so.8: cannot open shared object file\nNVRM: Xid (PCI:0000:3b:00): 79, pid=1"
_LOCKS = Path(__file__).parents[1] / "data" / "fetch"
_LISTING = b"""Package Version
------- -------
torch   2.9.1
[conda] cudnn  9.1.1.17  h62a6f1c_1  conda-forge
jax=0.4.30=pypi_0
[{"name": "vllm", "version": "0.11.0"}]
"""
_PROJECT = b"""[project]
name = "a"
dependencies = ["torch>=2", "b"]
optional-dependencies = {gpu = ["a[more]", "cupy"], more = ["jax"]}
[tool.uv.sources]
b = {path = "b"}
[metadata]
lock-version = "2.1"
[[package]]
name = "torch"
version = "2.9.1"
groups = ["main"]
markers = {main = "sys_platform == 'linux'"}
files = [{hash = "sha256:00"}]
"""
TEXT_PARSERS = {
    "package-list": (_listing, lambda: [_LISTING]),
    "project": (_project, lambda: [_PROJECT]),
    "index-page": (_page, _pages),
    "requirements": (_requirements, lambda: [_LINES]),
    "lock": (_lock, lambda: [path.read_bytes() for path in sorted(_LOCKS.iterdir())]),
    "log": (_log, lambda: [_LOG, _LOG.decode().encode("utf-16"), _REPORT]),
    "report-block": (_block, lambda: [write_block(Machine(), Software(name="a")).encode()]),
    "xid-lines": (lambda data: xid_events(data.decode("latin-1"), 9), lambda: [_XIDS.read_bytes()]),
    "health-paste": (_health, _health_pastes),
}
