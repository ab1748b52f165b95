"""The Debian package's whole life, in a throwaway root of the essentials and Python."""

import os
import shutil
import subprocess

import pytest

from gpuwhy import __version__
from tests.support.fake_nvml import FIGURES, MEMINFO, SONAME, built

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="chroot needs root")

LIBRARIES = "usr/lib/x86_64-linux-gnu"
NO_MEMORY = "nvmlDeviceGetMemoryInfo(gpu, v1) gave 3\n"


class Root:
    def __init__(self, path):
        self.path = path

    def run(self, *command, user="0", code=0):
        chroot = [shutil.which("chroot"), f"--userspec={user}:{user}", self.path]
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
        done = subprocess.run([*chroot, *command], env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    def files(self):
        found = (path.relative_to(self.path) for path in self.path.rglob("*"))
        # dpkg's and Python's own bookkeeping
        theirs = ("var/lib/dpkg", "var/log", "var/cache", "usr/lib/python3", "usr/share/python3")
        return {str(path) for path in found if not str(path).startswith(theirs)}


@pytest.fixture
def root(tmp_path, debian, wheel):
    subprocess.run(["tar", "-xf", debian.parent / "root.tar", "-C", tmp_path], check=True)
    (tmp_path / "proc/meminfo").write_text(MEMINFO)
    shutil.copy(built() / "client", tmp_path)
    shutil.copy(wheel.with_name(f"gpuwhy-shim_{__version__}_amd64.deb"), tmp_path / "shim.deb")
    yield Root(tmp_path)
    shutil.rmtree(tmp_path)


def install_driver(root, library, name):
    shutil.copy(library, root.path / LIBRARIES / name)
    root.run("ldconfig")


def test_it_installs_off_works_when_asked_and_purges(root):
    install_driver(root, built() / "nvml" / SONAME, "libnvidia-ml.so.580.95.05")
    before = root.files(), root.run("ldconfig", "-p")
    root.run("dpkg", "--install", "shim.deb")
    assert root.run("/client", code=1) == NO_MEMORY
    assert "sudo" in root.run("gpuwhy-shim", "enable", user="65534", code=2)

    root.run("gpuwhy-shim", "enable")
    assert root.run("/client", user="65534") == f"NVIDIA GB10: {FIGURES}"
    root.run("gpuwhy-shim", "disable")
    assert root.run("/client", code=1) == NO_MEMORY

    root.run("gpuwhy-shim", "enable")
    # Upgrades of the driver and of the package leave it on.
    (root.path / LIBRARIES / "libnvidia-ml.so.580.95.05").unlink()
    install_driver(root, built() / "nvml" / SONAME, "libnvidia-ml.so.590.1")
    assert root.run("/client") == f"NVIDIA GB10: {FIGURES}"
    root.run("dpkg", "--install", "shim.deb")
    status = root.run("env", "GPUWHY_CACHE_DIR=/var/cache/own", "gpuwhy-shim", "status")
    assert "on for programs started here" in status
    assert "not supported     119.7 GiB" in status
    (root.path / LIBRARIES / "libnvidia-ml.so.590.1").rename(
        root.path / LIBRARIES / "libnvidia-ml.so.580.95.05"
    )

    root.run("dpkg", "--purge", "gpuwhy-shim")
    assert root.run("/client", code=1) == NO_MEMORY
    assert (root.files(), root.run("ldconfig", "-p")) == before


def test_with_no_nvml_it_needs_an_integrated_gpu(root):
    root.run("dpkg", "--install", "shim.deb")
    assert "the shim is off" in root.run("gpuwhy-shim", "enable", code=3)
    install_driver(root, built() / "cuda/libcuda.so.1", "libcuda.so.1")
    root.run("gpuwhy-shim", "enable")
    assert root.run("/client", user="65534") == f"GV11B: {FIGURES}"
    root.run("dpkg", "--remove", "gpuwhy-shim")
    assert "cannot open shared object" in root.run("/client", code=127)
