"""An environment's scan is reused, but never after a change that could matter."""

import shutil
import subprocess
import sys
import time

import pytest

from tests.support.environments import EXTENSION, alarms, shared, write

GATHERS = (
    "import sys, gpuwhy; gpuwhy.check(python=sys.argv[1], gpus='H100');"
    "exit('gpuwhy.software.environment.installation' in sys.modules)"
)


def settle(venv):
    time.sleep(0.06 if venv.site.stat().st_ctime_ns % 10**9 else 2.1)


@pytest.fixture
def lacking(venv):
    """An environment that lacks libmine.so, and whose scan is in the cache."""
    venv.app(needed=["libmine.so"], runpath="$ORIGIN/lib")
    settle(venv)
    assert alarms(venv.check()) == ("fails", ["missing-library"])
    return venv


def test_the_second_check_gathers_nothing_and_gives_the_same(lacking, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUWHY_CACHE_DIR", str(tmp_path / "cache"))
    command = [sys.executable, "-c", GATHERS, lacking.prefix]
    assert [subprocess.run(command).returncode for _ in range(2)] == [1, 0]
    assert lacking.check() == lacking.check(cache=False)


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="there typing compiles none")
def test_the_second_check_compiles_no_annotation(venv, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUWHY_CACHE_DIR", str(tmp_path / "cache"))
    settle(venv.torch())
    code = (
        "import gc, sys, typing, gpuwhy; gpuwhy.check(python=sys.argv[1], gpus='H100');"
        "print(sum(type(each) is typing.ForwardRef for each in gc.get_objects()))"
    )
    command = [sys.executable, "-c", code, venv.prefix]
    first, second = (int(subprocess.check_output(command)) for _ in range(2))
    assert (first > 0, second) == (True, 0)


def test_a_library_that_appears_where_the_loader_looked_is_seen(lacking):
    write(lacking.site, {"app/lib/libmine.so": shared()})
    assert lacking.check().verdict == "runs"


def test_a_variable_is_seen(lacking, tmp_path):
    folder = write(tmp_path / "elsewhere", {"libmine.so": shared()})
    settle(lacking)
    assert lacking.check(env={"LD_LIBRARY_PATH": str(folder)}).verdict == "runs"
    (folder / "libmine.so").unlink()
    assert lacking.check(env={"LD_LIBRARY_PATH": str(folder)}).verdict == "fails"


def test_a_file_that_is_rewritten_in_place_is_seen(lacking):
    path = lacking.site / f"app/_C.{EXTENSION}"
    path.write_bytes(path.read_bytes().replace(b"libmine.so", b"libc.so.6\0"))
    assert lacking.check().verdict == "runs"


def test_packages_that_come_and_go_are_seen(lacking):
    lacking.app("other")
    settle(lacking)
    assert len(lacking.check().results[0].packages) == 2
    for name in ("app", "app-1.0.dist-info"):
        shutil.rmtree(lacking.site / name)
    assert lacking.check().verdict == "runs"
