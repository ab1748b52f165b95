"""gpuwhy as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
CHECK = ["check", ROOT / "examples/saxpy-1.0-py3-none-linux_x86_64.whl", "--gpu", "H100"]
# What lets a fresh root reach the package index as this machine does.
NETWORK_FILES = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs/ca-certificates.crt")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-2000:]
    return done.stdout


def venv_with(folder, *requirements):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", *requirements)
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel():
    return max(ROOT.glob("dist/gpuwhy-*.whl"), key=os.path.getmtime)


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """A PATH with pipx and uv, and no compiler."""
    folder = venv_with(tmp_path_factory.mktemp("tools"), "pipx", "uv")
    for name in ("dirname", "realpath"):  # uv's launcher calls them
        (folder / name).symlink_to(shutil.which(name))
    return folder


def test_from_a_wheel(wheel, tmp_path):
    scripts = venv_with(tmp_path, wheel)
    assert run(scripts / "gpuwhy", *CHECK, cwd=tmp_path).startswith("runs")
    assert list(tmp_path.glob("lib/*/site-packages/gpuwhy/schemas/check.json"))


def test_from_a_git_url(tmp_path):
    scripts = venv_with(tmp_path, f"git+{ROOT.as_uri()}")
    assert run(scripts / "gpuwhy", *CHECK, cwd=tmp_path).startswith("runs")


def test_with_pipx(wheel, tools, tmp_path):
    env = {
        **os.environ,
        "PATH": str(tools),
        "PIPX_HOME": str(tmp_path),
        "PIPX_BIN_DIR": str(tmp_path),
    }
    run(tools / "pipx", "install", wheel, env={**env, "PIPX_MAN_DIR": str(tmp_path)}, cwd=tmp_path)
    assert run(tmp_path / "gpuwhy", *CHECK, env=env, cwd=tmp_path).startswith("runs")


def test_with_uvx(wheel, tools, tmp_path):
    env = {**os.environ, "PATH": str(tools), "UV_NO_CACHE": "1", "UV_NO_BUILD": "1"}
    command = [tools / "uvx", "--python", sys.executable, "--from", wheel, "gpuwhy", *CHECK]
    assert run(*command, env=env, cwd=tmp_path).startswith("runs")


def test_the_readmes_two_commands_on_a_bare_debian(tmp_path):
    root = tmp_path / "root"
    run(
        "mmdebstrap",
        "--variant=essential",
        "--include=python3,python3-venv,make,git",
        "bookworm",
        root,
    )
    assert not (root / "usr/bin/cc").exists()
    for path in filter(os.path.exists, NETWORK_FILES):
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (root / path[1:]).unlink(missing_ok=True)
        shutil.copyfile(path, root / path[1:])
    run("git", "clone", "--quiet", ROOT, root / "gpuwhy")
    kept = ("PIP_INDEX_URL", "PIP_CERT", "HTTPS_PROXY", "https_proxy")
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
    env |= {name: os.environ[name] for name in kept if name in os.environ}
    # The mounts live in a namespace of their own, and end with it.
    mounts = 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev"'
    install = (ROOT / "README.md").read_text().split("```sh\n")[1].partition("```")[0]
    steps = f"cd /gpuwhy\n(\n{install}cd /\ngpuwhy --version\n)\nmake run\nmake test"
    script = f'{mounts} && exec chroot "$0" sh -ec "$1"'
    printed = run("unshare", "--mount", "sh", "-c", script, root, steps, env=env)
    assert "\ngpuwhy 0." in printed
    assert "error[no-kernel-image]" in printed
    assert " passed" in printed
