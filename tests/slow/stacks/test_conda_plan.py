"""Runs the plan for conda's CPU pytorch with the real solver, on a channel of stand-ins.

The records follow conda-forge's for linux-64, less the dependencies that do not choose a build.
The files are built here, so this shows what the solver picks, and not that the result imports.
"""

import hashlib
import io
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tarfile

import pytest

from tests.support.binaries import fatbin
from tests.support.environments import shared, write

pytestmark = pytest.mark.skipif(
    not shutil.which("micromamba") or (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="needs micromamba on PATH, on Linux for x86-64",
)

SITE = "lib/python3.11/site-packages"
PYTHON = ["python >=3.11,<3.12.0a0", "python_abi 3.11.* *_cp311"]
# Each row has pytorch's version, torchvision's, and the CUDA of their builds, or None for the CPU.
# The newest pair is given no build for CUDA 12, so the plan must be free to go back a release.
RELEASES = [
    ("2.10.0", "0.25.0", (None, "12.9", "13.0")),
    ("2.13.0", "0.28.0", (None, "13.0")),
]


def package(name, version, build, depends=(), constrains=(), files=None):
    """Returns a package's record and its files."""
    record = {"name": name, "version": version, "build": build, "subdir": "linux-64"}
    record["build_number"] = next(int(part) for part in build.split("_") if part.isdecimal())
    return record | {"depends": [*depends], "constrains": [*constrains]}, files or {}


def module(name, version, cuda, library):
    return {
        f"{SITE}/{name}/__init__.py": b"from . import _C\n",
        f"{SITE}/{name}/version.py": f"__version__ = {version!r}\ncuda = {cuda!r}\n".encode(),
        f"{SITE}/{name}/_C.so": shared(needed=[library], rpath="$ORIGIN/../../.."),
        f"{SITE}/{name}-{version}.dist-info/INSTALLER": b"conda",
        f"{SITE}/{name}-{version}.dist-info/METADATA": (
            f"Name: {name}\nVersion: {version}\n".encode()
        ),
    }


def family(torch, vision, cuda):
    """Yields libtorch, pytorch, its metapackage and torchvision, for one CUDA or for the CPU."""
    kind, device, other = ("cuda", "gpu", "cpu") if cuda else ("cpu", "cpu", "gpu")
    tag = kind + (cuda or "").replace(".", "")
    number = 203 if cuda else 3  # conda-forge ranks the builds for CUDA higher in this way
    toolkit = [f"cuda-version >={cuda},<{int(cuda[:2]) + 1}"] if cuda else []
    variant = f"{torch} {tag}_generic_*_{number}"
    sides = [f"pytorch-{device} {torch}", f"pytorch-{other} <0.0a0"]
    core, library = f"{tag}_generic_h0_{number}", f"libtorch_{kind}.so"
    code = [fatbin("sm_75", toolkit=tuple(map(int, cuda.split("."))))] if cuda else []
    files = {f"lib/{library}": shared(*code, soname=library)}
    yield package("libtorch", torch, core, toolkit, [*sides, f"pytorch {variant}"], files)

    depends = [*PYTHON, *toolkit, f"libtorch {torch} {core}", *(["__cuda"] if cuda else [])]
    files = module("torch", torch, cuda, library)
    yield package("pytorch", torch, f"{tag}_generic_py311_h0_{number}", depends, sides, files)
    yield package(f"pytorch-{device}", torch, core, [f"pytorch {torch} {kind}_generic*{number}"])

    series = f">={torch},<2.{int(torch.split('.')[1]) + 1}.0a0"
    depends = [*PYTHON, *toolkit, f"pytorch * {kind}*", f"pytorch {series}", f"libtorch {series}"]
    files = module("torchvision", vision, cuda, library)
    yield package("torchvision", vision, f"{tag}_py311_h0_2", depends, files=files)


def packages():
    # micromamba adds pip to Python, and runs `python -m pip inspect` before each change.
    files = dict.fromkeys(("bin/python", "bin/python3.11"), b"#!/bin/sh\necho '{}'\n")
    yield package("pip", "25.3", "pyh0_0", ["python"])
    yield package("python", "3.11.14", "h0_0_cpython", files=files)
    yield package("python_abi", "3.11", "8_cp311", constrains=["python 3.11.* *_cpython"])
    for cuda in ("12.4", "12.9", "13.0"):
        yield package("cuda-version", cuda, "h0_3", constrains=[f"__cuda >={cuda[:2]}"])
    for torch, vision, builds in RELEASES:
        for cuda in builds:
            yield from family(torch, vision, cuda)


def packed(record, files):
    """Returns a package as a .tar.bz2 whose files are all executable."""
    info = {"info/index.json": json.dumps(record).encode(), "info/files": "\n".join(files).encode()}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for path, content in (info | files).items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def publish(folder, without=None):
    """Writes a channel named conda-forge, less the packages whose file names start so."""
    records, archives = {}, {}
    for record, files in packages():
        name = "{name}-{version}-{build}.tar.bz2".format(**record)
        if without and name.startswith(without):
            continue
        archives[name] = archive = packed(record, files)
        records[name] = record | {
            "size": len(archive),
            "sha256": hashlib.sha256(archive).hexdigest(),
        }
    for subdir, listed in (("linux-64", records), ("noarch", {})):
        index = json.dumps({"info": {"subdir": subdir}, "packages": listed})
        write(folder / "conda-forge" / subdir, {"repodata.json": index})
    write(folder / "conda-forge/linux-64", archives)


@pytest.fixture
def shell(tmp_path):
    """Runs a command line where micromamba is the only conda, and has only the test's settings."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/micromamba").symlink_to(shutil.which("micromamba"))
    kept = ("PYTHONPATH", "GPUWHY_CACHE_DIR")
    variables = {name: os.environ[name] for name in kept if name in os.environ} | {
        "PATH": str(tmp_path / "bin"),
        "HOME": str(tmp_path),
        "MAMBA_NO_RC": "true",
        "MAMBA_ROOT_PREFIX": str(tmp_path / "root"),
        "CONDA_PKGS_DIRS": str(tmp_path / "packages"),
        "MAMBA_CHANNEL_ALIAS": tmp_path.as_uri(),
    }

    def run(command, *, cuda="", code=0):
        done = subprocess.run(
            command,
            shell=True,
            env=variables | {"CONDA_OVERRIDE_CUDA": cuda},
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == code, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    return run


def builds_in(prefix):
    """Returns how the build strings of pytorch and torchvision start, such as cpu or cuda129."""
    records = [json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json")]
    assert all(record["url"].startswith("file://") for record in records)
    pair = (record for record in records if record["name"] in ("pytorch", "torchvision"))
    return {record["name"]: record["build"].partition("_")[0] for record in pair}


def create(shell, prefix, history):
    """Makes the environment where there is no driver, which gives it the builds for the CPU."""
    start = ["micromamba", "create", "-y", "-p", str(prefix), "-c", "conda-forge", "python=3.11"]
    shell(shlex.join([*start, *history.split()]))
    assert builds_in(prefix) == {"pytorch": "cpu", "torchvision": "cpu"}


def check(shell, prefix, code):
    start = [sys.executable, "-m", "gpuwhy", "check", "--python", str(prefix)]
    answer = shell(shlex.join([*start, "--gpu", "T4", "--driver", "550", "--json"]), code=code)
    (result,) = json.loads(answer)["results"]
    return result


def planned_commands(shell, prefix):
    return [step["command"] for step in check(shell, prefix, code=1)["plan"] if step.get("command")]


# The command is for a machine with driver 550, whatever conda finds where it is pasted.
@pytest.mark.parametrize("cuda", ["", "13.0"], ids=["with-no-driver", "on-a-newer-driver"])
@pytest.mark.parametrize(
    "history",
    [
        "pytorch torchvision",
        "torchvision",
        "pytorch=2.10.0=cpu_generic* torchvision",
        "pytorch=2.13.0 torchvision=0.28.0",
        "pytorch=*=cpu* torchvision=*=cpu*",
        "pytorch-cpu torchvision",
    ],
)
def test_plan_gives_both_packages_a_build_for_cuda_12(history, cuda, shell, tmp_path):
    prefix = tmp_path / "env"
    publish(tmp_path)
    create(shell, prefix, history)
    for command in planned_commands(shell, prefix):
        assert command.startswith("CONDA_OVERRIDE_CUDA=12.4 ")
        shell(command, cuda=cuda)
    assert builds_in(prefix) == {"pytorch": "cuda129", "torchvision": "cuda129"}
    assert check(shell, prefix, code=0)["verdict"] == "runs"


def test_plan_stops_rather_than_remove_a_torchvision_that_has_no_such_build(shell, tmp_path):
    prefix = tmp_path / "env"
    publish(tmp_path, without="torchvision-0.25.0-cuda129")
    create(shell, prefix, "pytorch torchvision")
    (command,) = planned_commands(shell, prefix)
    said = shell(f"{command} 2>&1 || true")
    assert builds_in(prefix) == {"pytorch": "cpu", "torchvision": "cpu"}
    assert "Could not solve" in said
