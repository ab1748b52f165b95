"""The block of `report` hides names, and gives the reporter's verdict on any other machine."""

import re
import textwrap

import pytest

import gpuwhy
from gpuwhy.formats.report_block import read_block
from tests.support import fake_host
from tests.support.environments import MODERN, Venv, forget_variables, shared, write

NO_IMAGE = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def venv(tmp_path, monkeypatch):
    forget_variables(monkeypatch)
    return Venv(tmp_path / "secret-project" / "venv")


def reported(venv, gpu):
    """Returns the block, and what `check` says on the reporter's machine."""
    folder = venv.site.parents[2]
    with fake_host.bare_metal(gpu, name="lab-node-7").live():
        return gpuwhy.bug_report(python=folder), gpuwhy.check(python=folder)


def codes(result):
    return [finding.code for each in result.results for finding in each.findings]


@pytest.mark.parametrize(("gpu", "verdict"), [("H100", "runs"), ("1050", "fails")])
def test_check_reads_it_back_with_the_same_verdict(venv, gpu, verdict, tmp_path):
    venv.torch()
    report, there = reported(venv, gpu)
    quoted = textwrap.indent(report.markdown, "> ").replace("\n", "\r\n")
    (tmp_path / "issue.md").write_bytes(f"It broke.\n{quoted}\nThanks".encode("utf-16"))
    here = gpuwhy.check(tmp_path / "issue.md")
    assert (report.verdict, there.verdict, here.verdict) == (verdict,) * 3
    assert codes(here) == codes(there)


def test_explain_finds_the_cause_in_it(venv, tmp_path):
    venv.torch()
    (tmp_path / "issue.md").write_text(f"{NO_IMAGE}\n{reported(venv, '1050')[0].markdown}")
    result = gpuwhy.explain(tmp_path / "issue.md")
    assert (result.status, result.errors[0].findings[0].code) == ("found", "no-kernel-image")


def test_it_names_no_host_folder_or_serial(venv):
    venv.torch()
    text = reported(venv, "H100")[0].markdown
    machine, software = read_block(text)
    everything = f"{text}{machine.to_dict()}{software.to_dict()}"
    assert [word for word in ("lab-node-7", "secret-project") if word in everything] == []
    assert [gpu.uuid for gpu in machine.gpus] == [None]


def test_it_names_no_folder_that_python_imports_from(tmp_path, monkeypatch):
    forget_variables(monkeypatch)
    home = tmp_path / "home/ann"
    venv = Venv(home / "secret-project/venv").torch()
    write(home, {"secret-tools/fast/__init__.py": "", "secret-work/torch/__init__.py": ""})
    write(home, {"secret-tools/fast/_C.so": shared(MODERN)})
    monkeypatch.chdir(home / "secret-work")
    host = fake_host.bare_metal("H100")
    host.environ |= {"PYTHONPATH": f"{home}/secret-tools", "LD_LIBRARY_PATH": f"{venv.prefix}/lib"}
    with host.live():
        report, there = gpuwhy.bug_report(python=venv.prefix), gpuwhy.check(python=venv.prefix)
    everything = str([part.to_dict() for part in read_block(report.markdown)])
    assert re.findall(r"secret-\w+|/ann\b", everything) == []
    (tmp_path / "issue.md").write_text(report.markdown)
    assert codes(gpuwhy.check(tmp_path / "issue.md")) == codes(there)


def test_a_cut_block_costs_only_itself(venv, cli, tmp_path):
    venv.torch()
    (tmp_path / "issue.md").write_text(f"{NO_IMAGE}\n{reported(venv, '1050')[0].markdown[:-300]}")
    result = gpuwhy.explain(tmp_path / "issue.md", look=False)
    assert result.errors[0].name == "no-kernel-image"
    assert any("cut or damaged" in note for note in result.notes)
    run = cli("check", tmp_path / "issue.md")
    assert (run.code, "cut or damaged" in run.err) == (2, True)


def test_its_summary_lists_only_what_uses_the_gpu(venv):
    venv.torch()
    venv.install("attrs", "25.1", {"attr/__init__.py": b""})
    assert "packages  torch 2.7.0\n" in reported(venv, "H100")[0].markdown
