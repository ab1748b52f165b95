"""Advice names only commands and options that exist, and no label contradicts its verdict."""

import ast
import re
from pathlib import Path

import pytest

import gpuwhy
from gpuwhy.commands import COMMANDS
from gpuwhy.commands.completion.cli import parsers_in, whole_parser
from tests.support import boot_machines
from tests.support.fake_driver import gpu
from tests.support.fake_host import bare_metal
from tests.support.index import forget_installer_settings, serve_index
from tests.support.paths import ROOT

SOURCE = Path(gpuwhy.__file__).parent
WHEEL = "examples/saxpy-1.0-py3-none-linux_x86_64.whl"
NODES = "examples/cluster/nodes.jsonl"
OPTIONS = {p.prog: set(p._option_string_actions) for p in parsers_in(whole_parser())}
OPTION = r"(?<![\w-])--[a-z][a-z-]*"
NAMES = "|".join(COMMANDS)
# A command is quoted, with or without the program's name, or stands on a line of its own.
COMMAND = rf"(?m)`(?:gpuwhy |(?=(?:{NAMES}) -))([^`]+)`|^ *gpuwhy ((?:{NAMES})(?![\w:]).*)"
# These options belong to other programs, which the advice names beside them.
OF_OTHER_PROGRAMS = {
    *("--gpus", "--device", "--exclude", "--constraint", "--import", "--compress-mode"),
    *("--no-build-isolation", "--no-cache-dir", "--quick"),
}


@pytest.fixture(autouse=True)
def _in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def texts_in(path):
    """Yields the strings of a file, but no docstring. A formatted value reads as X."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            skipped.update(node.values)
            yield "".join(p.value if isinstance(p, ast.Constant) else "X" for p in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in skipped:
            yield node.value


def options_of(command):
    own = (options for prog, options in OPTIONS.items() if prog.split()[1:2] == [command])
    return set().union(*own)


def wrong_commands(text):
    for quoted, alone in re.findall(COMMAND, text):
        line = re.split(r" -- |  | \| ", quoted or alone)[0]
        first, second = [*line.split(), ""][:2]
        if first in ("X", "COMMAND"):
            continue
        name = "check" if first.startswith("-") else first
        known = options_of(name)
        if name != "pick":  # there, `torch` may be a package
            known = OPTIONS.get(f"gpuwhy {name} {second}", known)
        if not known or set(re.findall(OPTION, line)) - known:
            yield line


def wrong_options(text, *commands):
    known = OF_OTHER_PROGRAMS.union(*map(options_of, commands))
    return set(re.findall(OPTION, re.sub(COMMAND, "", text))) - known


def test_wrong_advice_is_found():
    planted = "`gpuwhy prob`, `probe --gpu T4`, `gpuwhy unlock status --undo` or `gpuwhy --run`"
    assert len(list(wrong_commands(planted))) == 3
    assert wrong_options("add --gpu, or try `gpuwhy check --run`", "probe") == {"--gpu"}


def test_every_command_that_is_named_exists():
    texts = (text for path in SOURCE.rglob("*.py") for text in texts_in(path))
    assert [line for text in texts for line in wrong_commands(text)] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_names_only_its_own_options(name):
    folder = SOURCE.parent / COMMANDS[name].package.replace(".", "/")
    # Help and the boot loaders' commands quote other programs at length.
    paths = [p for p in folder.rglob("*.py") if p.name != "cli.py" and p.parent.name != "boot"]
    sentences = (text for path in paths for text in texts_in(path) if text.count(" ") > 1)
    assert [text for text in sentences if wrong_options(text, name)] == []


@pytest.mark.parametrize(
    "line",
    [
        f"check {WHEEL} --gpu T4,5090",
        f"check {WHEEL} --machine {NODES}",
        f"audit {WHEEL}",
        f"probe --machine {NODES}",
        "probe --health",
        "pick archs --gpu T4",
        "pick torch",
        "explain examples/train.log",
        "selftest",
        "rate",
        "unlock plan",
        "shim status",
    ],
)
def test_shared_advice_fits_the_command_that_prints_it(line, cli):
    run = cli(*line.split())
    assert list(wrong_commands(run.out + run.err)) == []
    assert wrong_options(run.out + run.err, line.split()[0]) == set()


@pytest.mark.parametrize(
    "code", ["fetch/**/*", "machine/fleet/**/*", "machine/given/pasted/**/*", "judge/check"]
)
def test_code_that_unlike_commands_share_names_no_bare_option(code):
    paths = list(SOURCE.glob(f"{code}.py"))
    assert paths
    sentences = (text for path in paths for text in texts_in(path) if text.count(" ") > 1)
    unquoted = (re.sub("`.*?`", "", text) for text in sentences)
    assert [text for text in unquoted if wrong_options(text) & options_of("check")] == []


@pytest.mark.parametrize("command", ["selftest --load", "report", "scan"])
@pytest.mark.parametrize(
    ("target", "option"), [("demo==1", "--platform"), ("torch==2+cu126", "--index-url")]
)
def test_advice_on_a_wheel_fits_the_command(command, target, option, cli, monkeypatch, tmp_path):
    forget_installer_settings(monkeypatch, tmp_path)
    with serve_index() as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        index.add("demo-1-py3-none-linux_s390x.whl")
        index.add("torch-1-py3-none-any.whl")
        run = cli(*command.split(), target)
    assert (run.code, f"`gpuwhy check {option}" in run.err) == (2, True)
    assert wrong_options(run.err, command.split()[0]) == set()


def test_a_waived_finding_is_not_called_an_error(cli):
    out = cli("check", WHEEL, "--gpu", "T4", "--ignore", "no-kernel-image,jit-compile").out
    assert out.startswith("runs")
    assert "\nwaived[no-kernel-image]" in out
    assert "error" not in out


def test_a_headline_reads_on_from_its_label(cli):
    def headline(*more):
        return cli("check", WHEEL, "--machine", NODES, *more).out.splitlines()[0]

    assert headline() == "fails  saxpy 1.0 on 6 of 11 nodes; it runs on 4"
    assert headline("--upgrade-driver", "590").startswith("fail  2 nodes must stay behind; ")


def test_no_name_of_a_field_or_check_stands_for_words(cli):
    assert re.search(r"checked +soundness\n", cli("audit", WHEEL).out)
    with bare_metal(gpu("3090", issue_rates=boot_machines.LIMITED)).live():
        printed = cli("unlock", "status").out + cli("unlock", "report", "--no-measure").out
    assert printed.count("tensor work with FP32 accumulation and integer") == 2
    assert "fmla" not in printed
