"""The GitHub Action's shell step, with the variables that a runner gives it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.binaries import fatbin, library, wheel

PROJECT = Path(__file__).parents[3]
ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    return tmp_path_factory.mktemp("runner")


@pytest.fixture
def action(runner, tmp_path):
    for folder, targets in ("my dist", ["sm_90"]), ("old", ["sm_80", "sm_90"]):
        (tmp_path / folder).mkdir()
        wheel(tmp_path / folder, "demo", {"demo/_C.so": library(fatbin(*targets))})

    def run(policy, **inputs):
        (tmp_path / "pyproject.toml").write_text(f"[tool.gpuwhy]\n{policy}")
        values = {f"inputs.{name}": each["default"] for name, each in ACTION["inputs"].items()}
        values |= {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
        values["steps.python.outputs.python-path"] = sys.executable
        step = ACTION["runs"]["steps"][-1]
        env = {k: values[re.fullmatch(r"\${{ (.*) }}", v)[1]] for k, v in step["env"].items()}
        env |= {"RUNNER_TEMP": runner, "RUNNER_OS": "Linux", "GITHUB_ACTION_PATH": PROJECT}
        env |= {"GITHUB_OUTPUT": tmp_path / "out", "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | env, stdout=subprocess.PIPE, text=True
        )
        outputs = dict(line.split("=", 1) for line in (tmp_path / "out").read_text().splitlines())
        assert outputs.keys() == ACTION["outputs"].keys()
        return done, outputs

    return run


def test_a_broken_promise_fails_the_job(action, tmp_path):
    done, outputs = action("gpus = [8.0]", targets="my dist/*.whl\n\nold\n")
    assert (done.returncode, outputs["verdict"]) == (1, "fail")
    assert done.stdout.startswith("::error title=no-kernel-image in my dist/demo")
    assert "gpuwhy audit: fail" in (tmp_path / "summary").read_text()
    assert {"audit.html", "audit.json", "sbom.cdx.json"} < set(os.listdir(outputs["reports"]))


def test_a_loss_fails_it_unless_it_is_allowed(action):
    inputs = {"targets": "my dist", "previous": "old"}
    assert action("gpus = [9.0]", **inputs)[1]["verdict"] == "fail"
    assert action("gpus = [9.0]", **inputs, allow_lost="8.0, 8.6, 8.9")[1]["verdict"] == "pass"


def test_a_name_is_never_a_command(action, tmp_path):
    done, outputs = action("", targets="$(touch ran)")
    assert (done.returncode, outputs["verdict"]) == (2, "error")
    assert not (tmp_path / "ran").exists()
