import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpuwhy import __version__

CACHE = Path(os.environ.get("GPUWHY_TEST_CACHE", Path.home() / ".cache/gpuwhy-tests"))
DIST = Path(__file__).parents[3] / "dist"


def present(path):
    assert path.exists(), f"{path} is missing: run `make test-shim`"
    return path


@pytest.fixture(scope="session")
def tools():
    return present(CACHE / "shim-tools")


@pytest.fixture(scope="session")
def debian():
    return present(CACHE / "shim-debian/unpacked")


@pytest.fixture(scope="session")
def wheel():
    return present(DIST / f"gpuwhy-{__version__}-py3-none-any.whl")


@pytest.fixture(scope="session")
def site(wheel, tmp_path_factory):
    """The release wheel, installed."""
    target = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--target", target, wheel], check=True)
    return target
