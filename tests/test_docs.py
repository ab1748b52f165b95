"""Every command in a console block runs with no GPU, and prints what the page shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.binaries import fatbin
from tests.support.environments import Venv, forget_variables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# What `uv pip install torch==2.6.0` brings for a GPU: the README's broken environment.
OLD_TORCH = """torch==2.6.0 triton==3.2.0 nvidia-cublas-cu12==12.4.5.8
nvidia-cuda-cupti-cu12==12.4.127 nvidia-cuda-nvrtc-cu12==12.4.127 nvidia-cuda-runtime-cu12==12.4.127
nvidia-cudnn-cu12==9.1.0.70 nvidia-cufft-cu12==11.2.1.3 nvidia-curand-cu12==10.3.5.147
nvidia-cusolver-cu12==11.6.1.9 nvidia-cusparse-cu12==12.3.1.170 nvidia-cusparselt-cu12==0.6.2
nvidia-nccl-cu12==2.21.5 nvidia-nvjitlink-cu12==12.4.127 nvidia-nvtx-cu12==12.4.127"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def examples(page, language="console"):
    """Returns each command of the page's blocks, with the output that is shown for it."""
    text = "".join(blocks(page, language))
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M)


def assert_shown(shown, printed):
    # A page may wrap lines, and leave some out with a line of three dots.
    for part in re.split(r"(?m)^\s*\.\.\.$", shown):
        assert " ".join(part.split()) in " ".join(printed.split())


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def shell(tmp_path):
    for name in ("examples", "src", "tests", "deploy"):
        (tmp_path / name).symlink_to(ROOT / name)
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return lambda *command: subprocess.run(
        command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=60
    )


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name
)
def test_commands(page, shell):
    for command, shown in examples(page):
        if command.startswith("jq ") and not shutil.which("jq"):
            continue
        done = shell("bash", "-c", command)
        assert done.returncode in (0, 1, 3), f"{command}\n{done.stderr}"
        assert "Traceback" not in done.stderr
        assert_shown(shown, done.stdout + done.stderr)


def test_the_readmes_fault_and_fix_are_those_of_the_real_wheels(cli, tmp_path):
    """`explain` judges a list of packages from the catalogue's scans, with no network."""
    (command, shown), _ = examples(PAGES[0], "shellsession")
    report = tmp_path / "report.txt"
    report.write_text("\n".join(["no kernel image is available", *OLD_TORCH.split()]))
    printed = cli("explain", report, "--log-only", *command.split()[1:]).out
    assert_shown(re.search(r"error\[.*?: torch: (.*)", shown)[1], printed)
    removed, installed = re.findall(r"/bin/python (.*)", shown)
    assert_shown(f"pip uninstall -y {removed} pip install {installed}", printed)


@pytest.mark.skipif(sys.platform != "linux", reason="shows a Linux environment")
def test_the_readmes_output_before_and_after_the_fix(cli, tmp_path, monkeypatch):
    forget_variables(monkeypatch)
    old, new = Venv(tmp_path / "old/.venv"), Venv(tmp_path / "new/.venv")
    old.torch("2.6.0", "12.4", code=fatbin("sm_80", "sm_90")).triton("3.2.0", "12.4")
    nvidia = [pin for pin in OLD_TORCH.split() if pin.startswith("nvidia")]
    for pin in nvidia:
        old.install(*pin.split("=="), {})
    with (old.site / "torch-2.6.0.dist-info/METADATA").open("a") as metadata:
        metadata.writelines(f"Requires-Dist: {pin}\n" for pin in ["triton", *nvidia])
    for installer in old.site.glob("*/INSTALLER"):
        installer.write_text("uv")
    new.torch("2.16.0", "13.2")
    for venv, (command, shown) in zip((old, new), examples(PAGES[0], "shellsession"), strict=True):
        monkeypatch.setenv("VIRTUAL_ENV", str(venv.prefix))
        printed = cli(*command.split()[1:]).out.replace(str(venv.prefix), "/app/.venv")
        assert_shown(shown, printed.replace("Python 3.12", "Python 3.11"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python(page, shell):
    for block in blocks(page, "python"):
        done = shell(sys.executable, "-c", block)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_nothing_installs_gpuwhy_from_pypi(page):
    by_name = r"\b(install|uvx|pipx run) gpuwhy(?![\w-])|requires = \[\"gpuwhy\""
    assert not re.search(by_name, page.read_text(encoding="utf-8"))


def test_the_readme_names_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
