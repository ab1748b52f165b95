import json

import pytest

import gpuwhy
from gpuwhy.facts.nodes import labels as known
from tests.support.binaries import fatbin, library, wheel
from tests.support.fake_host import bare_metal, in_container
from tests.support.fleet import json_lines, labelled, node_list, saved


@pytest.fixture
def ask(tmp_path, cli):
    """Checks a CUDA 13 build for 8.x and 9.0 against some nodes."""
    build = wheel(
        tmp_path, "demo", {"demo/_C.so": library(fatbin("sm_80", "sm_90", toolkit=(13, 0)))}
    )

    def run(text, *options):
        (tmp_path / "nodes").write_text(text)
        return cli("check", build, "--machine", tmp_path / "nodes", *options)

    return run


def probed(host, **options):
    with host.live():
        return gpuwhy.probe(**options).to_dict()


MIXED = json_lines(
    *(saved(f"gpu{n:02}") for n in range(1, 17)),
    *(saved(f"gpu{n}", "8.0") for n in (17, 18)),
    saved("gpu19", "8.0", "550.54.14"),
    saved("gpu20", "7.0", "535.104.05"),
    {"schema": 1, "host": "gpu21", "status": "busy", "reason": "it had no room"},
    saved("gpu22", libcuda={"kind": "stub", "path": "/stubs/libcuda.so.1"}),
)


def test_each_kind_is_judged_once(ask):
    run = ask(MIXED, "--json")
    results, fleet = run.json["results"], run.json["fleet"]
    assert [(kind["nodes"], kind["verdict"]) for kind in fleet["kinds"]] == [
        *[("gpu[01-16]", "runs"), ("gpu[17-18]", "runs"), ("gpu19", "fails")],
        *[("gpu20", "fails"), ("gpu21", "unknown"), ("gpu22", "fails")],
    ]
    assert [kind["results"] for kind in fleet["kinds"]] == [[n] for n in range(len(results))]
    assert [finding["code"] for finding in results[4]["findings"]] == ["node-busy"]
    assert (run.code, fleet["runs_on"]) == (1, {"nodes": "gpu[01-18]", "count": 18})


def test_what_to_do_about_each_node(ask):
    fleet = ask(MIXED, "--json").json["fleet"]
    assert fleet["upgrades"] == [{"nodes": "gpu19", "count": 1, "driver": "580"}]
    assert fleet["needs_other_build"]["nodes"] == "gpu20"
    assert fleet["needs_repair"]["nodes"] == "gpu22"
    assert [(each["nodes"], each["usual"]) for each in fleet["drift"]] == [("gpu19", "580.95.05")]


def test_the_matrix(ask):
    lines = [" ".join(line.split()) for line in ask(MIXED).out.splitlines()]
    assert lines[0] == "fails demo 1.0 on 3 of 22 nodes; it runs on 18"
    assert {
        "runs 16 gpu[01-16] 9.0 580.95.05",
        "fails 1 gpu19 8.0 550.54.14 driver-too-old",
        "busy gpu21: it had no room",
        "select in Slurm, --exclude='gpu[19-22]'",
    } <= set(lines)


def test_the_upgrade_that_is_named_is_enough_and_the_smallest(ask):
    nodes = json_lines(saved("a", driver="535.104.05"), saved("b", "8.6", "570.133.20"))
    assert "a,b to driver 580, and it runs everywhere" in ask(nodes).out
    assert [ask(nodes, "--driver", branch).code for branch in ("575", "580")] == [1, 0]


def test_no_upgrade_is_named_that_drops_the_gpu(tmp_path):
    build = wheel(tmp_path, "demo", {"a.so": library(fatbin("sm_37", toolkit=(12, 4)))})
    (tmp_path / "nodes").write_text(json_lines(*(saved(n, "3.7", "470.256.02") for n in "ab")))
    fleet = gpuwhy.check(build, machines=tmp_path / "nodes").fleet
    assert (fleet.upgrades, fleet.needs_other_build.count) == ((), 2)


@pytest.mark.parametrize("count", [3, 150])
def test_real_probes_of_like_nodes_are_one_kind(ask, count):
    node = json.dumps(probed(bare_metal("H100", "H100", "T4", name="NAME")))
    lines = (node.replace("NAME", f"n{n}").replace("-1111-", f"-{n:04}-") for n in range(count))
    answer = ask("\n".join(lines), "--json").json
    assert [(k["nodes"], k["results"]) for k in answer["fleet"]["kinds"]] == [
        (f"n[0-{count - 1}]", [0, 1])
    ]
    assert [result["verdict"] for result in answer["results"]] == ["runs", "fails"]


def test_one_saved_machine_is_no_fleet(ask):
    assert ask(json_lines(saved("a")), "--json").json["fleet"] is None
    assert ask(json_lines(saved("a")), "--emit", "kubernetes").code == 2


def in_slurm(name, features, capability="9.0"):
    return saved(
        name, capability, labels={known.SLURM_PARTITION: "p", known.SLURM_FEATURES: features}
    )


@pytest.mark.parametrize(
    ("good", "bad", "option"),
    [
        (["ib,h100", "a100"], ["ib,v100"], "--constraint=a100|h100"),
        (["ib,new"], ["ib", "new"], "--constraint=ib&new"),
        (["h100"], ["h100"], "--exclude=bad0"),
        (["$(id)"], [""], "--exclude=bad0"),
    ],
)
def test_a_constraint_only_where_features_tell_the_nodes_apart(ask, good, bad, option):
    nodes = [in_slurm(f"good{n}", each) for n, each in enumerate(good)]
    nodes += [in_slurm(f"bad{n}", each, "7.5") for n, each in enumerate(bad)]
    run = ask(json_lines(*nodes), "--emit", "slurm-constraint")
    assert (run.code, run.out) == (0, option + "\n")


def test_where_it_runs_nowhere_every_node_is_excluded(ask):
    run = ask(
        json_lines(saved("a1.example.org", "7.5"), saved("a2", "7.5")), "--emit", "slurm-exclude"
    )
    assert (run.code, run.out) == (1, "--exclude=a[1-2]\n")


@pytest.mark.parametrize("name", [None, "a; reboot", "\x1b[2J"])
def test_a_name_that_is_not_a_node_s_never_reaches_a_command(ask, name):
    nodes = json_lines(saved("a"), saved(name, "7.5"))
    run = ask(nodes, "--emit", "slurm-exclude")
    assert (run.code, run.out) == (2, "")
    text = ask(nodes).out
    assert "--exclude" not in text
    assert "\x1b" not in text


def test_nodes_known_by_labels_are_selected_by_labels(ask):
    nodes = node_list(
        labelled("a", "9.0", "580.95.05"),
        labelled("b", "9.0", "590.44.01"),
        labelled("off", "9.0", "590.44.01", ready="False"),
        labelled("old", "9.0", "550.90.07"),
        labelled("no-driver-label", "8.0"),
    )
    assert "hosts were not checked" in ask(nodes).out
    answer = ask(nodes, "--json").json
    assert answer["results"][0]["findings"][0]["code"] == "host-not-checked"
    by_labels, by_name = answer["fleet"]["kubernetes_terms"]
    assert by_labels["labels"][known.GFD_DRIVER] == ["580.95.05", "590.44.01"]
    assert (by_labels["except_names"], by_name["name"]) == (["off"], "no-driver-label")


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (node_list(labelled("a", "9.0", "580.95.05")), "runs"),
        ("GPU: 8x H100", "runs"),
        ("name, pci.bus_id\nNVIDIA H100, 00000000:01:00.0", "fails"),
    ],
    ids=["labels", "prose", "a full list"],
)
def test_an_index_hides_every_gpu_only_where_their_number_is_known(ask, text, verdict):
    assert ask(text, "--env", "CUDA_VISIBLE_DEVICES=1", "--json").json["verdict"] == verdict


def test_a_faulty_node_is_left_out_although_it_was_judged_by_other_labels(ask):
    ours = {
        known.OUR_CAPABILITIES: "9.0",
        known.OUR_STATUS: "gpu-failed",
        known.OUR_DRIVER: "580.95.05",
    }
    nodes = node_list(
        labelled("new", "9.0", "580.95.05"), labelled("dead", "9.0", "580.95.05", labels=ours)
    )
    (term,) = ask(nodes, "--json").json["fleet"]["kubernetes_terms"]
    assert term["except_names"] == ["dead"]


def test_a_pod_without_gpus_does_not_take_its_own_lacks_for_the_node_s(ask):
    pod = probed(in_container(bare_metal("H100"), "none"), all_gpus=True)
    (result,) = ask(json.dumps(pod), "--json").json["results"]
    assert [finding["code"] for finding in result["findings"]] == ["host-not-checked"]
    assert (result["verdict"], pod["system"]["handover"]) == ("runs", "none")


def test_a_paste_that_shows_a_dead_driver_is_not_said_to_run(ask):
    paste = "01:00.0 3D controller [0302]: NVIDIA Corporation Device [10de:2330]\n"
    assert ask(paste).code == 0
    for fault in ("\tKernel driver in use: nouveau", "NVIDIA-SMI has failed because"):
        assert (ask(paste + fault).code, ask(paste + fault, "--driver", "580").code) == (3, 0)


def test_the_daemon_set_s_pod_labels_its_node_without_a_gpu_of_its_own(ask, cli, tmp_path):
    with in_container(bare_metal("H100", "A100"), "none").live():
        assert cli("probe", "--all-gpus", "--feature-file", tmp_path / "gpuwhy", "--json").code == 0
    labels = dict(line.split("=") for line in (tmp_path / "gpuwhy").read_text().splitlines()[1:])
    assert (labels[known.OUR_CAPABILITIES], labels[known.OUR_DRIVER]) == ("8.0_9.0", "580.95.05")
    assert ask(node_list(labelled("n", labels=labels))).code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--slurm"], "sinfo and srun on the PATH"),
        (["--slurm", "--wake"], "--wake is for one host"),
        (["--slurm", "--timeout", "0"], "time-out"),
        (["--", "--account=x"], "only with --slurm"),
    ],
)
def test_wrong_uses_of_slurm(cli, monkeypatch, arguments, message):
    monkeypatch.setenv("PATH", "")
    run = cli("probe", *arguments)
    assert run.code == 2
    assert message in run.err
