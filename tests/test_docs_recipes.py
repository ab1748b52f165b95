"""The commands of `sh` blocks, which name the reader's own files and public servers.

They run as written among stand-ins for those files.
Only addresses and system folders are replaced.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.binaries import fatbin, library, wheel
from tests.support.environments import Venv, forget_variables, write
from tests.support.images import docker_archive
from tests.support.index import forget_installer_settings, serve_index, sha256
from tests.test_docs import PAGES, ROOT, blocks

CODE = {"lib/_C.so": library(fatbin("sm_61", "sm_80", "sm_90", "compute_90"))}
RELEASES = """torch 2.9.1, torch 2.14.1+cu126, cupy_cuda13x 14.2.0, onnxruntime_gpu 1.22.0,
onnxruntime_gpu 1.23.0, mylib 2.0, vllm 0.19.1, demo 1.0"""
PROGRAMS = {"docker": "cat image.tar", "sbatch": "", "vllm": "", "python": "cat slurm-4711.out"}
# These need a GPU, a scheduler, root or a real index, and are left to the slow suites.
ELSEWHERE = re.compile(
    r"sudo |^make |podman |~/\.gpuwhy|docker run|gpuwhy rate|--run|before\.json|--slurm"
)
LOCK = """\
version = 1
[[package]]
name = "app"
version = "0"
source = {{ virtual = "." }}
optional-dependencies = {{ cu128 = [{{ name = "demo" }}] }}
[[package]]
name = "demo"
version = "1.0"
source = {{ registry = "{index}" }}
wheels = [{{ url = "{url}", hash = "sha256:{digest}" }}]
"""


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for block in blocks(page, "markdown"):  # instructions for an agent
        for quoted in re.findall(r"`(gpuwhy .*?)`", block):
            lines.append(quoted.replace("PACKAGE", "vllm").replace("LOG", "slurm-4711.out"))
    return [line for line in lines if "gpuwhy" in line and not ELSEWHERE.search(line)]


@pytest.fixture
def world(tmp_path, monkeypatch):
    """Returns what to put in place of each public address and system folder."""
    forget_installer_settings(monkeypatch, tmp_path)
    forget_variables(monkeypatch)
    for name in ("bin", "dist", "index"):
        (tmp_path / name).mkdir()
    for name, script in PROGRAMS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    programs = ("bin/ollama", "bin/ffmpeg", "apps/Solver/1.0/bin/solve")
    write(tmp_path, dict.fromkeys(programs, library(fatbin("sm_90"), kind=2)))
    folders = tmp_path / "bin", Path(sys.executable).parent, os.environ["PATH"]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    for prefix in (".venv", "venvs/train"):
        venv = Venv(tmp_path / prefix)
        for name in ("vllm", "nvidia-cublas"):
            venv.app(name, fatbin("sm_90"))
    wheel(tmp_path, "torch", CODE, version="2.9.1")
    wheel(tmp_path / "dist", "mylib", CODE, version="2.1")
    wheel(tmp_path / "dist", "mylib", CODE, platform="linux_x86_64")
    docker_archive(tmp_path / "image.tar", [CODE])
    shutil.copy(ROOT / "examples/train.log", "slurm-4711.out")
    shutil.copy(ROOT / "examples/cluster/nodes.jsonl", "nodes.json")
    shutil.copy(ROOT / "tests/data/stored/probe-0.1.0.json", "node.json")
    Path("requirements.txt").write_text("demo==1.0\n")
    with serve_index() as index:
        for name, version in map(str.split, RELEASES.split(",")):
            path = wheel(tmp_path / "index", name, CODE, version=version, platform="any")
            address = index.add(path.name, path.read_bytes())
        url, digest = index.url.partition("/simple")[0] + address, sha256(path.read_bytes())
        Path("uv.lock").write_text(LOCK.format(index=index.url, url=url, digest=digest))
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        yield {
            r"docker://\S+": "image.tar",
            r"/var/lib/\S+/": "",
            r"https://download\.pytorch\.org\S+": index.url,
            r"https://example\.org\S+": f"{url}#sha256={digest}",
        }


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.name
)
def test_recipes(page, world):
    for command in commands(page):
        for address, local in world.items():
            command = re.sub(address, local, command)
        assert "://" not in command.replace("http://127.0.0.1", "")
        assert not re.match(r"[^#]*\s/(?!dev/)\w", command), "it must stay in its own folder"
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, timeout=60)
        assert done.returncode in (0, 1, 3), f"{command}\n{done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr
