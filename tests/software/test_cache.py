import os
import pickle
import re
import shutil
import subprocess
import sys
import time
import zlib
from pathlib import Path

import pytest

import gpuwhy
from gpuwhy.software.cache import NOT_SCANNING, source_fingerprint
from tests.support.binaries import fatbin, library, wheel
from tests.support.index import forget_installer_settings, serve_index


def entries():
    return list(Path(os.environ["GPUWHY_CACHE_DIR"]).glob("scans/*"))


def settled(path):
    """A file changed within the last tick of the clock is not cached."""
    time.sleep(0.06 if path.stat().st_ctime_ns % 10**9 else 2.1)
    return path


def reads_archives(*arguments):
    code = "import sys, gpuwhy.cli.main as m; m.main(); exit('zipfile' in sys.modules and 9)"
    return (
        subprocess.run(
            [sys.executable, "-c", code, *map(str, arguments)], capture_output=True
        ).returncode
        == 9
    )


@pytest.fixture
def demo(tmp_path):
    return settled(wheel(tmp_path, "demo", {"demo/_C.so": library(fatbin("sm_90"))}))


def test_the_second_scan_opens_no_archive(demo):
    assert [reads_archives("scan", demo) for _ in range(2)] == [True, False]
    assert reads_archives("scan", demo, "--no-cache")
    assert gpuwhy.scan(demo) == gpuwhy.scan(demo, cache=False)
    assert [gpuwhy.check(demo, gpus=gpu).verdict for gpu in ("H100", "T4")] == ["runs", "fails"]


def test_no_cache_keeps_nothing(demo):
    gpuwhy.scan(demo, cache=False)
    assert entries() == []


def test_a_change_that_keeps_size_and_date_is_seen(tmp_path):
    path = tmp_path / "liba.so"
    path.write_bytes(library(fatbin("sm_90")))
    before = settled(path).stat()
    assert (gpuwhy.scan(path).files[0].sass, len(entries())) == ({"sm_90": 1}, 1)
    path.write_bytes(library(fatbin("sm_80")))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert gpuwhy.scan(settled(path)).files[0].sass == {"sm_80": 1}


@pytest.mark.parametrize(
    "damage", [lambda old: old[:-9], lambda old: b"", lambda old: old[:-20] + b"x" + old[-19:]]
)
def test_a_damaged_entry_is_a_miss(demo, damage):
    right = gpuwhy.scan(demo)
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert gpuwhy.scan(demo) == right


def test_a_cache_that_cannot_be_written_is_no_error(demo, monkeypatch):
    monkeypatch.setenv("GPUWHY_CACHE_DIR", str(demo / "below a file"))
    assert gpuwhy.scan(demo).files[0].sass == {"sm_90": 1}


def test_runs_at_once_agree(demo):
    command = [sys.executable, "-m", "gpuwhy", "scan", demo, "--json"]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    assert len({process.communicate()[0] for process in running}) == 1
    assert ([process.returncode for process in running], len(entries())) == ([0] * 4, 1)


def test_a_package_by_name_is_downloaded_once(demo, tmp_path, monkeypatch, cli):
    forget_installer_settings(monkeypatch, tmp_path)
    with serve_index() as index:
        index.add(demo.name, demo.read_bytes())
        arguments = "check", "demo==1.0", "--index-url", index.url, "--gpu"
        runs = [cli(*arguments, "H100"), cli(*arguments, "T4")]
        downloads = [each for each in index.requests if ".whl" in str(each)]
    assert ([run.code for run in runs], len(downloads)) == ([0, 1], 1)
    assert all("not its dependencies" in run.out for run in runs)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_scan_is_a_target(demo, encoding, tmp_path, cli):
    text = f"Here it is:\r\n```json\r\n{cli('scan', demo, '--json').out}```\r\nThanks."
    (tmp_path / "scan.json").write_bytes(text.encode(encoding))
    for gpu in ("H100", "T4"):
        assert gpuwhy.check(tmp_path / "scan.json", gpus=gpu) == gpuwhy.check(demo, gpus=gpu)


SOURCE = Path(gpuwhy.__file__).parent


@pytest.fixture
def source(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(SOURCE, tmp_path / "src/gpuwhy", ignore=ignored)


def test_every_file_that_a_scan_may_import_is_in_the_fingerprint(source):
    (source / "added/below").mkdir(parents=True)
    (source / "added/below/new.py").touch()
    for path in source.rglob("*.py"):
        if path.relative_to(source).parts[0] not in NOT_SCANNING:
            imported = re.findall(r"(?:from|import) gpuwhy\.(\w+)", path.read_text("utf-8"))
            assert path.parent == source or not set(imported) & set(NOT_SCANNING), path
            before = source_fingerprint(str(source))
            os.utime(path, (1, 1))
            assert source_fingerprint(str(source)) != before, path


def test_a_change_in_a_subfolder_of_the_source_empties_the_cache(demo, source, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(source.parent))
    assert [reads_archives("scan", demo) for _ in range(2)] == [True, False]
    with (source / "software/image/read.py").open("a") as file:
        file.write("\n")
    assert reads_archives("scan", demo)


def test_pruning_removes_only_its_own_entries(demo, monkeypatch):
    gpuwhy.scan(demo)
    (first,) = entries()
    foreign = [first.with_name("page.pdf"), first.with_name("0badcafe")]
    for path in foreign:
        path.write_text("mine")
        os.utime(path, (0, 0))
    monkeypatch.setattr("gpuwhy.software.cache.MOST_ENTRIES", 2)
    gpuwhy.scan(settled(wheel(demo.parent, "other", {"a.so": library(fatbin("sm_80"))})))
    assert (first.exists(), [path.exists() for path in foreign]) == (False, [True, True])


def test_a_user_with_no_home_has_no_cache(demo, tmp_path, monkeypatch):
    for name in ("GPUWHY_CACHE_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("os.path.expanduser", str)  # as it answers for a uid with no name
    monkeypatch.chdir(tmp_path)
    gpuwhy.scan(demo)
    assert list(tmp_path.iterdir()) == [demo]


def test_an_entry_cannot_run_code(demo, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    right = gpuwhy.scan(demo)
    (entry,) = entries()
    label = entry.read_bytes().partition(b"\n")[0]
    entry.write_bytes(label + b"\n" + zlib.compress(pickle.dumps(Trap())))
    assert gpuwhy.scan(demo) == right
    assert not (tmp_path / "made").exists()
