"""`gpuwhy probe` as users and scripts call it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gpuwhy
from gpuwhy.machine.host import HOST, watch
from tests.support.binaries import cubin
from tests.support.fake_host import bare_metal, gpu, in_container, no_gpu

COSTLY = {"argparse", "collections", "ctypes", "dataclasses", "enum", "json", "re", "rich"}
COSTLY |= {"threading", "typing"}


@pytest.fixture
def two_gpus():
    with bare_metal("H100", "T4").live() as host:
        yield host


def test_text_leads_with_the_answer(cli):
    with bare_metal("H100", "H100").live():
        run = cli("probe")
    assert run.code == 0
    assert run.out.splitlines()[0] == "2 x NVIDIA H100 80GB HBM3 (9.0), driver 580.95.05, CUDA 13.0"


def test_json_from_a_child_process_equals_the_api(two_gpus):
    run = two_gpus.run("probe", "--json")
    assert (run.returncode, run.stderr, run.stdout.count("\n")) == (0, "", 1)
    assert json.loads(run.stdout) == gpuwhy.probe().to_dict()


def test_verbose_shows_each_source_and_why_it_failed(cli):
    with bare_metal("T4", loaded=False).live():
        run = cli("probe", "-v")
    assert run.code == 3
    assert "ioctl   failed    there is no /dev/nvidiactl" in run.out
    assert "sudo modprobe nvidia" in run.out


def test_an_unknown_chip_shows_its_raw_ids(cli):
    with bare_metal("future", installed=False).live():
        assert "chip 2f0:1, PCI id 10de:7f00" in cli("probe").out


@pytest.mark.parametrize(
    ("path", "code", "out"),
    [
        ("driver.version", 0, "580.95.05\n"),
        ("gpus.compute_capability", 0, "9.0\n7.5\n"),
        ("gpus.1.sm_count", 0, "40\n"),
        ("gpus[0].unified_memory", 0, "false\n"),
        ("gpus.2.name", 3, ""),
        ("env.CUDA_HOME", 3, ""),
        ("driver.verison", 2, ""),
        ("gpus.9.nmae", 2, ""),
        ("host.name", 2, ""),
        ("", 2, ""),
    ],
)
def test_field(cli, two_gpus, path, code, out):
    run = cli("probe", "--field", path)
    assert (run.code, run.out, bool(run.err)) == (code, out, code != 0)


def test_a_field_without_a_gpu_prints_nothing_but_the_reason(cli):
    with no_gpu().live():
        run = cli("probe", "--field", "gpus.name")
        assert cli("probe", "--field", "gpus.nmae").code == 2
    assert (run.code, run.out) == (3, "")
    assert "no NVIDIA GPU on the PCI bus" in run.err


@pytest.mark.parametrize(
    "options", [["--json", "--field", "host"], ["--timeout", "0"], ["--timeout", "nan"]]
)
def test_wrong_usage(cli, options):
    assert cli("probe", *options).code == 2


@pytest.mark.parametrize(
    ("host", "code", "line"),
    [
        (bare_metal("T4"), 0, "pass  no fault found: 1 GPU on driver 580.95.05"),
        (in_container(bare_metal("T4"), "none"), 1, "fail  container-without-gpu: this container"),
        (no_gpu(), 3, "incomplete  no-gpu: there is no NVIDIA GPU"),
    ],
)
def test_health_gives_one_line_and_an_exit_code(cli, host, code, line):
    with host.live():
        run, summary = cli("probe", "--health"), cli("probe", "--health", "--field", "summary")
    assert (run.code, summary.code) == (code, code)
    assert run.out.startswith(line)
    assert run.out.splitlines()[0].endswith(summary.out.removesuffix("\n"))


def test_check_finds_the_fault_in_a_saved_probe(cli, tmp_path):
    with bare_metal(gpu("H100", fabric=2)).live():
        (tmp_path / "node.json").write_text(cli("probe", "--health", "--json").out)
    (tmp_path / "kernel.cubin").write_bytes(cubin("sm_90"))
    run = cli("check", tmp_path / "kernel.cubin", "--machine", tmp_path / "node.json")
    assert (run.code, "no-fabric-manager" in run.out) == (1, True)


@pytest.mark.parametrize("options", [["--json"], ["-v"], ["--health", "-v"]])
def test_redact_leaves_no_uuid_host_or_user(cli, options):
    host = bare_metal(gpu("A100", mig=[("MIG-feedface-1", 4864, 14)]), name="gpu17.corp.example")
    host.environ = {
        "CUDA_VISIBLE_DEVICES": "GPU-1bcdef01",
        "LD_LIBRARY_PATH": "/home/alice/lib:/scratch/gpu17/lib",
    }
    with host.live():
        plain, run = cli("probe", *options), cli("probe", "--redact", *options)
    assert run.code == plain.code == 0
    assert [word for word in ("1bcdef01", "feedface", "gpu17", "alice") if word in run.out] == []
    assert "alice" in plain.out


def test_a_variable_stays_text(cli, two_gpus):
    two_gpus.environ = {"CUDA_VISIBLE_DEVICES": "\x1b[2J\nx\udcff"}
    assert "\x1b" not in cli("probe", "-v").out
    assert cli("probe", "--json").json["env"] == two_gpus.environ


def modules_loaded_by(call):
    # The ioctls run too: /dev/null opens as the control node would, and understands none.
    code = f"""
import sys, gpuwhy
{"from gpuwhy.cli.main import main" if "main" in call else ""}
from gpuwhy.machine import host
class Null(host.Host):
    environ = {{}}
    def exists(self, path): return path == "/dev/nvidiactl"
    def read(self, path, *more): return None
    def open_device(self, path): return super().open_device("/dev/null")
host.use(Null())
{call}
print(*sys.modules, file=sys.stderr)"""
    env = {**os.environ, "PYTHONPATH": str(Path(gpuwhy.__file__).parents[1])}
    run = subprocess.run(
        [sys.executable, "-S", "-c", code], env=env, capture_output=True, text=True
    )
    assert "gpuwhy.machine.live.probe" in run.stderr.split()
    return set(run.stderr.split())


@pytest.mark.parametrize(
    "call",
    [
        "gpuwhy.probe()",
        "main(['probe', '--json'])",
        "main(['probe'])",
        "main(['probe', '--field', 'host'])",
        "main(['probe', '--health'])",
    ],
)
def test_a_probe_imports_nothing_costly(call):
    assert COSTLY & modules_loaded_by(f"{call}; import gpuwhy.machine.live.visible") == set()


@pytest.mark.parametrize(
    ("call", "most"),
    [
        ("gpuwhy.probe()", 26),
        ("main(['probe', '--json'])", 33),
        ("main(['probe'])", 45),
        ("main(['probe', '--field', 'host'])", 36),
    ],
)
def test_a_probe_loads_few_of_our_modules(call, most):
    """Start-up is most of a probe's time, and every module adds to it."""
    ours = sorted(name for name in modules_loaded_by(call) if name.split(".")[0] == "gpuwhy")
    assert len(ours) <= most, ours


def test_slow_work_is_waited_for_while_it_makes_progress():
    def work():
        for step in range(8):
            time.sleep(0.1)
            yield "gpu", {"step": step}

    assert watch(work(), fork=False)(0.6) == {HOST: {}, "gpu": {"step": 7}}


def test_a_library_that_crashes_takes_only_the_child():
    code = """
import os
from gpuwhy.machine.host import watch
def work():
    yield "gpu", {"name": "T4"}
    os._exit(9)
print(watch(work(), fork=True)(20))"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "{'': {'error': 'it crashed'}, 'gpu': {'name': 'T4'}}\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_watched_child_is_collected_before_its_parent_ends():
    code = """\
import atexit, os
from gpuwhy.machine.host import watch
def look():
    try:
        os.waitpid(-1, 0)
    except ChildProcessError:
        print("no child is left")
atexit.register(look)
print(watch(iter([("gpu", {"name": "one"})]), fork=True)(10)["gpu"])"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "{'name': 'one'}\nno child is left\n"
