"""The manifests and the printed affinity, against Kubernetes' own schemas."""

import subprocess
import textwrap

import pytest

from tests.support.binaries import fatbin, library, wheel
from tests.support.corpus import CACHE
from tests.support.fake_host import ROOT
from tests.support.fleet import json_lines, labelled, node_list, saved

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: job
spec:
  containers:
    - name: job
      image: job
"""


def is_valid(*paths):
    command = [CACHE / "kubernetes-validate/bin/kubernetes-validate", "--strict", *paths]
    done = subprocess.run(command, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    return done.returncode == 0 and done.stdout.count(" passed ") == len(paths)


def test_the_manifests():
    manifests = sorted(ROOT.glob("deploy/kubernetes/*.yaml"))
    assert manifests
    assert is_valid(*manifests)


@pytest.mark.parametrize(
    "nodes",
    [
        (ROOT / "examples/cluster/nodes.json").read_text(),
        node_list(labelled("123", "9.0"), labelled("true", "9.0")),
        json_lines(saved("a1"), saved("A2"), saved("a3", "7.5")),
        json_lines(saved("a1", "7.5"), saved("a2", "7.5")),
    ],
    ids=["by labels", "by name", "by host name", "nowhere"],
)
def test_the_affinity(nodes, cli, tmp_path):
    build = wheel(tmp_path, "demo", {"a.so": library(fatbin("sm_90"))})
    (tmp_path / "nodes").write_text(nodes)
    affinity = cli("check", build, "--machine", tmp_path / "nodes", "--emit", "kubernetes").out
    pod = tmp_path / "pod.yaml"
    pod.write_text(POD + textwrap.indent(affinity, "  "))
    assert is_valid(pod)
    pod.write_text(pod.read_text().replace("nodeSelectorTerms", "nodeSelectorTerm"))
    assert not is_valid(pod)
