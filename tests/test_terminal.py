"""What every command shares: help, colour, width, pipes, Ctrl-C and completion."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from gpuwhy.commands import COMMANDS

pty = pytest.importorskip("pty")
WHEEL = str(Path(__file__).parents[1] / "examples/saxpy-1.0-py3-none-linux_x86_64.whl")
GPUWHY = [sys.executable, "-m", "gpuwhy"]
FAILURE = ["check", WHEEL, "--gpu", "T4"]


def in_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    base = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    with subprocess.Popen(
        [*GPUWHY, *arguments], stdout=theirs, env={**base, "TERM": "xterm", **env}
    ):
        os.close(theirs)
        parts = []
        # OSError is how Linux says that the other end has closed.
        with open(ours, "rb", buffering=0) as screen, suppress(OSError):
            parts.extend(iter(lambda: screen.read(4096), b""))
    return b"".join(parts).decode().replace("\r\n", "\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command, cli):
    run = cli(command, "--help")
    assert (run.code, bool(re.search(r"examples:\n.*gpuwhy", run.out))) == (0, True)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_wrong_option_is_one_error(command, cli):
    run = cli(command, "--no-such-option")
    assert (run.code, run.out, run.err.startswith("error: ")) == (2, "", True)


def test_a_misspelt_command_gets_a_guess(cli):
    assert "`gpuwhy probe`" in cli("porbe").err
    assert "`gpuwhy check torch.whl`" in cli("torch.whl").err


def test_colour_only_in_a_terminal_that_wants_it(cli):
    assert "\x1b[1;31mfails" in in_terminal(*FAILURE)
    assert "\x1b" not in in_terminal(*FAILURE, NO_COLOR="1") + cli(*FAILURE).out


def test_a_narrow_terminal_wraps():
    assert max(map(len, in_terminal(*FAILURE, NO_COLOR="1", COLUMNS="40").splitlines())) <= 40


def test_json_is_indented_for_a_terminal():
    assert '\n  "verdict": "fails"' in in_terminal(*FAILURE, "--json")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*GPUWHY, *FAILURE], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_is_quiet():
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen([*GPUWHY, "scan", "-"], preexec_fn=restore, **pipes) as process:
        process.stdin.write(bytes(1 << 20))  # more than a pipe holds: once written, it is reading
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        time.sleep(0.05)
        process.stdin.close()
        assert (process.wait(10), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize("arguments", [["scan", WHEEL], [*FAILURE, "--json"]])
def test_quick_commands_load_nothing_heavy(arguments):
    code = "import sys, gpuwhy.cli.main as m; m.main(); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True
    ).stderr.split()
    assert "gpuwhy.formats.fatbin" in loaded
    assert not {"rich", "urllib3", "ctypes"} & set(loaded)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("gpuwhy sel", "selftest"),
        ("gpuwhy check --dri", "--driver"),
        ("gpuwhy pick ar", "archs"),
        ("gpuwhy probe --format j", "json"),
        ("gpuwhy unlock plan --format d", "diff"),
    ],
)
def test_bash_completion(line, offered, cli):
    ask = f"COMP_WORDS=({line}); COMP_CWORD={line.count(' ')}; _shtab_gpuwhy; echo $COMPREPLY"
    script = cli("completion", "bash").out + ask
    assert subprocess.run(
        ["bash", "-s"], input=script, capture_output=True, text=True
    ).stdout.split() == [offered]
