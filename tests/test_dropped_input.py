"""A row that is not understood is named and gives no pass; a copy reads like its original."""

import errno
import json
import os
from pathlib import Path
from typing import get_args

import pytest

import gpuwhy
from gpuwhy.formats.listings import listed_packages, unread_rows
from gpuwhy.machine.fleet.files import read_text
from gpuwhy.machine.fleet.slurm import parse_sinfo
from gpuwhy.model.kinds import MachineStatus
from gpuwhy.model.machine import Machine
from tests.support.environments import Venv, forget_variables
from tests.support.index import forget_installer_settings

ROOT = Path(__file__).parents[1]
WHEEL = ROOT / "examples/saxpy-1.0-py3-none-linux_x86_64.whl"
H200, RULE = "NVIDIA H200, 580.178.04\n", "-" * 15
TABLE = "Package Version\n------- -------\nalpha   1.0\n"


@pytest.mark.parametrize(
    "text",
    [
        f"name, driver_version\n{H200}Zorg, 580.178.04\n",
        f"NVIDIA Zorg 9, 580.178.04\n{H200}",
        f"index, name, driver_version\n0, {H200}1, Zorg",
        "name\nNVIDIA H200\nNVIDIA Zorg 9\n",
        "name\nNVIDIA H200\nZorg\n",
        '"Name"\r\n"Zorg 9"\r\n"H200"\r\n',
        'name\n"Zorg 9, second edition"\nH200\n',
        "NVIDIA H200\nZorg 9\n",
        f"n1: {H200}n2 Tesla Zorg, 580.178.04\n",
    ],
)
@pytest.mark.parametrize("command", [("check", WHEEL), ("probe",)])
def test_a_row_of_gpus(text, command, cli, tmp_path):
    (tmp_path / "gpus.csv").write_text(text)
    run = cli(*command, "--machine", tmp_path / "gpus.csv")
    assert (run.code in (2, 3), "Zorg" in run.out + run.err) == (True, True)


@pytest.mark.parametrize(
    ("text", "capabilities"),
    [
        ("name\nNVIDIA H200\nNVIDIA H200\nGTX 1080\n", ["9.0", "9.0", "6.1"]),
        ("name\nH200\nT4\n", ["9.0", "7.5"]),
        ("Hi\n```\nname\nNVIDIA H200\n```\nThanks\n", ["9.0"]),
        ("name\nNVIDIA H200\nann@box:~$ exit\nlogout\n", ["9.0"]),
        ("name\nNVIDIA H200\nIt fails here.\nThanks, Ann\n", ["9.0"]),
        ("NVIDIA H200\nUbuntu 22.04\n", ["9.0"]),
    ],
)
def test_a_column_of_names(text, capabilities):
    (machine,) = read_text(text)
    assert [gpu.compute_capability for gpu in machine.gpus] == capabilities


@pytest.mark.parametrize("command", [("check", WHEEL), ("probe",)])
@pytest.mark.parametrize("gpus", [[], [{"name": "H200", "compute_capability": "9.0"}]])
def test_a_status_from_a_later_release(command, gpus, cli, tmp_path):
    (tmp_path / "node.json").write_text(json.dumps({"schema": 1, "status": "zorg", "gpus": gpus}))
    run = cli(*command, "--machine", tmp_path / "node.json")
    assert (run.code, "does not know the status 'zorg'" in run.out) == (3, True)


@pytest.mark.parametrize("status", get_args(MachineStatus))
def test_every_status_of_this_release_is_known(status):
    findings = gpuwhy.probe_saved(Machine(status=status)).health[0].findings
    assert "unknown-status" not in [finding.code for finding in findings]


def test_the_health_of_a_probed_gpu_needs_no_table(tmp_path):
    (tmp_path / "node.json").write_text('{"schema": 1, "gpus": [{"name": "NVIDIA Zorg"}]}')
    assert gpuwhy.probe_saved(tmp_path / "node.json").verdict == "pass"


def test_prose_beside_rows_is_no_gpu():
    (machine,) = read_text(f"Hi, all\nname, driver_version\n{H200}Thanks, Ann\n")
    assert [gpu.compute_capability for gpu in machine.gpus] == ["9.0"]


@pytest.mark.parametrize(
    "text",
    [
        f"{RULE}\ngpu[1-2] (2)\n{RULE}\n{H200}{RULE}\ngpu3\n{RULE}\nTesla T4, 535.54.03\n",
        f"n1: {H200}n2: Tesla T4, 535.54.03\npdsh@login: n3: ssh exited with exit code 255\n",
        f"Start of NVIDIA bug report log file\nuname: Linux n1 6.8 x86_64\n{'_' * 44}\n"
        "/usr/bin/nvidia-smi --query\nGPU 00000000:00:06.0\n Product Name : NVIDIA H200\n",
    ],
)
def test_a_copy_from_a_terminal_or_a_page(text):
    coloured = "".join(f"\x1b[1;31m{line}\x1b[0m\n" for line in text.splitlines())
    for copy in (text.replace("\n", "  \n"), text.replace(" ", "\xa0"), coloured):
        assert read_text(copy) == read_text(text)


def test_quoted_banners_keep_their_nodes_apart():
    text = f"{RULE}\ngpu1\n{RULE}\n{H200}{RULE}\ngpu2\n{RULE}\nTesla T4, 580.178.04\n"
    assert read_text("> " + text.replace("\n", "\n> ")) == read_text(text)


def test_a_cut_row_of_sinfo():
    nodes = parse_sinfo("CLUSTER: a\ng1|main*|up|idle|64000|gpu:4|ib\ng2|main*|u")
    assert [(node.name, node.state) for node in nodes] == [("g1", "idle"), ("g2", "garbled")]


def test_a_kernel_log_that_could_not_be_saved(tmp_path):
    machine, log = ROOT / "examples/nvidia-smi.txt", tmp_path / "log"
    log.write_text("")
    checks = gpuwhy.probe_saved(machine, kernel_log=log).health[0].checks
    assert [check.why for check in checks if check.name == "Xids"] == ["log holds no log"]
    log.write_text("dmesg: read kernel buffer failed: Operation not permitted\n")
    with pytest.raises(gpuwhy.GpuwhyError, match="save it as root"):
        gpuwhy.probe_saved(machine, kernel_log=log)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", f"{TABLE}zorg    v1.x\n"),
        ("list.txt", f"{TABLE}zorg"),
        ("list.txt", f"{TABLE}\nzorg>=2\n"),
        ("list.txt", "[pip3] alpha==1.0\n[pip3] zorg==?\n"),
        ("list.json", '[{"name": "alpha", "version": "1.0"}, {"name": "zorg"}]'),
        ("environment.yml", "dependencies:\n- pip:\n  - zorg: 1\n"),
        ("environment.yml", "dependencies:\n- zorg: 1\n"),
        ("pyproject.toml", '[project]\ndependencies = [{zorg = "1"}]\n'),
    ],
)
def test_a_row_of_packages(name, text, cli, tmp_path, monkeypatch):
    forget_installer_settings(monkeypatch, tmp_path)
    (tmp_path / name).write_text(text)
    run = cli("check", "-r", tmp_path / name, "--gpu", "H100", "--index-url", tmp_path, "--json")
    assert (run.code, any("zorg" in error["path"] for error in run.json["errors"])) == (2, True)


def test_prose_beside_packages_is_no_row():
    pasted = f"$ pip list\n```text\n{TABLE}[notice] A new release of pip is available\n```\nThanks"
    for text in (pasted, (ROOT / "tests/data/pastes/collect_env.txt").read_text()):
        assert unread_rows(text, listed_packages(text)) == []


def test_packages_in_any_layout_of_json():
    rows = [
        {"version": "1.0", "name": "a", "editable_project_location": "/a"},
        {"build_string": "pypi_0", "channel": "pypi", "name": "b", "version": "2"},
        {"build_string": "h6_1", "channel": "conda-forge", "name": "c", "version": "3"},
    ]
    found = listed_packages(json.dumps(rows, indent=2))
    assert [(p.name, p.version, p.build, p.editable) for p in found] == [
        ("a", "1.0", None, True),
        ("b", "2", None, False),
        ("c", "3", "h6_1", False),
    ]


def test_a_package_that_may_not_be_opened_could_hold_any_code(tmp_path, monkeypatch):
    forget_variables(monkeypatch)
    venv, real = Venv(tmp_path / "venv").app("app").app("closed"), os.lstat

    def lstat(path, **options):  # root may enter any real folder
        if str(path).startswith(f"{venv.site}/closed/"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, **options)

    monkeypatch.setattr(os, "lstat", lstat)
    result = venv.check()
    assert (result.verdict, [error.path for error in result.errors]) == ("unknown", ["closed"])


def test_a_closed_folder_that_no_record_lists(tmp_path, monkeypatch):
    forget_variables(monkeypatch)
    venv, real = Venv(tmp_path / "venv").app("app"), os.listdir
    (venv.site / "closed").mkdir()

    def listdir(path):
        if str(path).endswith("/closed"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "listdir", listdir)
    result = venv.check()
    assert (result.verdict, [error.path for error in result.errors]) == ("unknown", ["closed"])


def test_a_tab_inside_a_name_is_a_space():
    (machine,) = read_text(f"{H200}Tesla\tT4, 580.178.04\n")
    assert [gpu.name for gpu in machine.gpus] == ["NVIDIA H200", "Tesla T4"]
