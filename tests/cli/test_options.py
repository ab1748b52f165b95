"""The options that commands share read and act the same in each."""

import subprocess
import sys

import pytest

from gpuwhy.cli.gpu_lists import split_gpus
from gpuwhy.cli.parser import parse
from gpuwhy.commands.completion.cli import parsers_in, whole_parser
from scripts.generate import ROOT

WHEEL = "examples/saxpy-1.0-py3-none-linux_x86_64.whl"
NODES = "examples/cluster/nodes.jsonl"
PARSERS = {parser.prog: parser for parser in parsers_in(whole_parser())}
WITH_ONE_FORM = {"gpuwhy", "gpuwhy completion", "gpuwhy pick", "gpuwhy shim", "gpuwhy shim run"}


@pytest.fixture(autouse=True)
def _in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def parsed(line):
    name, *rest = line.split()
    return parse(name, rest)[1]


@pytest.mark.parametrize("prog", sorted(PARSERS.keys() - WITH_ONE_FORM))
def test_every_command_takes_text_and_json(prog):
    needed = {"gpuwhy diff": " old new", "gpuwhy audit": " dist"}.get(prog, "")
    line = prog.removeprefix("gpuwhy ") + needed
    endings = ("", "--format text", "--format json", "--json", "--json --format json")
    forms = [parsed(f"{line} {ending}").format for ending in endings]
    assert forms == ["text", "text", "json", "json", "json"]


@pytest.mark.parametrize(
    ("line", "one", "other"),
    [
        (f"check {WHEEL} --gpu T4", "--json", "--format json"),
        (f"check {WHEEL} --machine {NODES}", "--emit slurm-exclude", "--format slurm-exclude"),
        (f"probe --machine {NODES}", "--json", "--format json"),
        ("pick torch --gpu 4090", "", "--format text"),
        ("pick torch --gpu 4090", "--json", "--format json"),
        ("pick archs --gpu 4090", "", "--format text"),
        ("pick archs --gpu 4090", "--json", "--format json"),
        (f"audit {WHEEL} --init", "", "--format text"),
        (f"audit {WHEEL} --notices", "", "--format notices"),
        ("selftest", "--markdown", "--format markdown"),
        ("unlock", "--json status", "--format json status"),
        ("unlock plan", "--diff", "--format diff"),
        ("unlock report --no-measure", "", "--format markdown"),
        ("shim env", "--format sh", "--format text"),
    ],
)
def test_two_spellings_print_the_same(line, one, other, cli):
    first, second = (cli(*line.split(), *ending.split()) for ending in (one, other))
    assert (first.code, first.out) == (second.code, second.out)
    assert first.code != 2, first.err


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("probe --json --format text", "--format text and --json"),
        ("check --json --emit kubernetes", "--json and --emit kubernetes"),
        ("pick torch --json --format pip", "--format pip and --json"),
        ("pick vllm --json --format pip", "--format pip and --json"),
        ("selftest --json --markdown", "--json and --markdown"),
        ("unlock --json plan --diff", "--json and --diff"),
        ("audit dist --init --format html", "--init and --format html"),
    ],
)
def test_two_forms_are_one_error(line, named, cli):
    run = cli(*line.split())
    assert (run.code, run.out) == (2, "")
    assert run.err == f"error: {named} ask for different output; choose one\n"


@pytest.mark.parametrize("health", [[], ["--health"]])
def test_the_format_costs_a_probe_no_import(health):
    code = "import sys, gpuwhy.cli.main as m; m.main(); print(*sys.modules, file=sys.stderr)"

    def loaded(*words):
        command = [sys.executable, "-c", code, "probe", *health, *words]
        return set(subprocess.run(command, capture_output=True, text=True).stderr.split())

    assert loaded("--json") == loaded("--format", "json") == loaded("--format=json")
    assert "argparse" not in loaded("--format", "json")


@pytest.mark.parametrize(
    ("line", "name", "values"),
    [
        ("check --gpu T4,A100 --gpu H100", "gpu", ["T4", "A100", "H100"]),
        ("explain --gpu T4,A100", "gpu", ["T4", "A100"]),
        ("pick archs --gpu T4,A100", "gpu", ["T4", "A100"]),
        ("pick vllm --gpu T4,A100", "gpu", ["T4", "A100"]),
        ("check --ignore a:torch,b --ignore c,", "ignore", ["a:torch", "b", "c"]),
        ("scan --extra a,b --extra c", "extra", ["a", "b", "c"]),
        ("rate --device 0,2 --device 3", "device", [0, 2, 3]),
        ("check --machine a,b.json", "machine", ["a,b.json"]),
        ("check --env CUDA_VISIBLE_DEVICES=0,1", "env", ["CUDA_VISIBLE_DEVICES=0,1"]),
    ],
)
def test_lists_take_commas_and_paths_keep_them(line, name, values):
    assert getattr(parsed(line), name) == values


@pytest.mark.parametrize(
    "items",
    [
        ["T4", "A100", "H100"],
        ["A100", "A30"],
        ["T4", "8.6"],
        ["7.5", "8.0", "sm_90"],
        ["75", "80"],
        ["3090", "4090"],
        ["2x T4", "8x H100"],
        ["T4", "ampere"],
        ["ampere", "hopper"],
        ["V100", "8.0+"],
        ["A100", "8.0+"],
        ["8.0+", "T4"],
        ["T4..A100", "GTX 1080 Ti"],
        ["A100, 80GB", "H100, 80GB"],
        ["T4", "A1OO"],
        ["Quadro RTX 4000", "RTX 4000 Ada"],
    ],
)
@pytest.mark.parametrize("comma", [",", ", "])
def test_a_list_of_gpus_comes_apart(items, comma):
    assert split_gpus(comma.join(items)) == items


@pytest.mark.parametrize(
    "name",
    [
        "Tesla T4, 15360 MiB",
        "NVIDIA H100 80GB HBM3, 9.0, 580.95.05, 81559 MiB",
        "0, NVIDIA GeForce RTX 4090, 00000000:01:00.0, P0",
        "Device 0: NVIDIA GeForce RTX 4090, compute capability 8.9, VMM: yes",
        "NVIDIA A100-SXM4-80GB,8.0,550.54.15",
        "A100,80GB",
        "A100,PCIe",
        "A100, Ampere",
        "RTX 6000, Ada",
        "RTX 4090, Founders Edition",
        "H100,x8",
        "H100, 8",
    ],
)
def test_a_pasted_name_stays_whole(name, cli):
    assert split_gpus(name) == [name]
    assert len(cli("check", WHEEL, "--gpu", name, "--json").json["results"]) == 1


@pytest.mark.parametrize("gpus", ["T4,nonsense", "nonsense,RTX 4090", "T4, H1000", ",", ""])
def test_a_mistake_in_a_list_is_not_passed_over(gpus, cli):
    run = cli("check", WHEEL, "--gpu", gpus)
    assert (run.code, "unknown GPU" in run.err) == (2, True)
