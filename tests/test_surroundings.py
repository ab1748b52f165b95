"""gpuwhy as a Unix program: odd streams, folders and limits, signals, and CI runners."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.binaries import fatbin, library
from tests.support.index import forget_installer_settings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

WHEEL = str(Path(__file__).parents[1] / "examples/saxpy-1.0-py3-none-linux_x86_64.whl")
GPUWHY = [sys.executable, "-m", "gpuwhy"]
PASSING = ["check", WHEEL, "--gpu", "H100"]


def in_shell(script, *arguments, **options):
    command = ["sh", "-c", script, "sh", *GPUWHY, *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize("redirect", [">/dev/full", ">&-"])
@pytest.mark.parametrize(
    "arguments", [PASSING, ["probe"], ["audit", WHEEL, "--format", "html"]], ids=lambda a: a[0]
)
def test_output_that_cannot_be_written_is_one_error(arguments, redirect):
    done = in_shell(f'"$@" {redirect}', *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("error: standard output: ")


@pytest.mark.parametrize("redirect", ["2>/dev/full", "2>&-"])
def test_standard_error_decides_nothing(redirect):
    assert in_shell(f'"$@" {redirect}', *PASSING).stdout.startswith("runs")
    assert in_shell(f'"$@" {redirect}', "scan", "/no/such/file").returncode == 2


@pytest.mark.parametrize("arguments", [["scan", "-"], ["check", WHEEL, "--machine", "-"]])
def test_closed_input_is_an_error(arguments):
    done = in_shell('"$@" <&-', *arguments)
    assert (done.returncode, done.stderr.startswith("error: standard input")) == (2, True)


def test_a_short_paste_needs_little_memory():
    paste = "GPU 0: NVIDIA H200 (UUID: x)\n"
    done = in_shell('ulimit -v 500000; "$@"', "check", WHEEL, "--machine", "-", input=paste)
    assert done.stdout.startswith("runs")


def test_too_little_memory_is_named():
    done = in_shell('ulimit -v 300000; "$@" </dev/zero', "check", WHEEL, "--machine", "-")
    assert (done.returncode, done.stderr.startswith("error: out of memory")) == (2, True)


def test_a_removed_folder_is_named(tmp_path):
    script = 'mkdir gone; cd gone; rmdir ../gone; "$@"'
    done = in_shell(script, "scan", "--matrix", ".", cwd=tmp_path)
    assert (done.returncode, "has been removed" in done.stderr) == (2, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("target", ["demo==1.0", "{}/demo-1.0-py3-none-any.whl"])
def test_a_signal_ends_a_wait_and_leaves_no_file(number, target, tmp_path, monkeypatch):
    forget_installer_settings(monkeypatch, tmp_path)
    (tmp_path / "tmp").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        process = subprocess.Popen(
            [*GPUWHY, "scan", target.format(url), "--index-url", url],
            env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        with process, silent.accept()[0] as asked:
            asked.recv(1)
            process.send_signal(number)
            assert (process.wait(10), process.stderr.read()) == (128 + number, b"")
    assert list((tmp_path / "tmp").iterdir()) == []


def test_an_object_that_a_signal_left_half_made_prints_no_traceback():
    script = """
import signal
from gpuwhy.cli.signals import Interrupted, end_on_signals

class Response:
    def __init__(self):
        signal.raise_signal(signal.SIGTERM)
        self.file = open("/dev/null")

    def __del__(self):
        self.file.close()

end_on_signals()
try:
    Response()
except Interrupted as stop:
    raise SystemExit(stop.args[0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (143, "")


@pytest.mark.parametrize("mark", ["::error::planted", "##vso[task.complete]", "##[error]"])
def test_no_name_starts_a_line_as_a_ci_command(mark, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(f"x\n{mark}.whl").write_text("no zip")
    Path(f"{mark}.so").write_bytes(library(fatbin("sm_90")))
    for run in (cli("check", f"x\n{mark}.whl", "--gpu", "T4"), cli("scan", f"{mark}.so")):
        said = run.out + run.err
        assert mark[1:] in said
        assert [line for line in said.splitlines() if line.lstrip().startswith(mark)] == []
