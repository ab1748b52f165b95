"""The parsers of what describes a machine, a cluster or a boot, as in parsers.py."""

import gzip
import json
from contextlib import suppress
from pathlib import Path

from lz4 import block

import gpuwhy
from gpuwhy.commands.probe.cluster_text import render_cluster
from gpuwhy.commands.probe.rules import survey
from gpuwhy.commands.rate import compare
from gpuwhy.commands.rate.result import RateResult
from gpuwhy.commands.unlock import order
from gpuwhy.commands.unlock.boot.cpio import read_image
from gpuwhy.facts.nodes.ranges import fold, unfold
from gpuwhy.formats.source import InMemory
from gpuwhy.formats.text import decode_utf8, json_in
from gpuwhy.judge.check import judge_machine
from gpuwhy.machine.fleet.files import read_text
from gpuwhy.machine.fleet.slurm import parse_sinfo
from gpuwhy.machine.given.described import describe, read_options
from gpuwhy.model.decode import decode
from gpuwhy.model.software import Software
from gpuwhy.report.screen import Screen
from tests.support import boot_machines as boots
from tests.support import fleet
from tests.support.bundles import bundled, unbundled

_DATA = Path(__file__).parents[1] / "data"
_MOST_JUDGED = 50  # a range names thousands of nodes that are alike


def _judged(text):
    machines = read_text(text)[:_MOST_JUDGED]
    render_cluster(Screen(width=80), survey(machines, expect_gpus=2))
    for machine in machines[:2]:
        judge_machine(machine, [Software(name="a")])


def _machine(content):
    kind, text = content[:1], decode_utf8(content[1:])
    if kind == b"t":
        gpu, driver, platform, visible = [*text.split("\n"), None, None, None][:4]
        options = read_options(driver, platform, {"CUDA_VISIBLE_DEVICES": visible or "0"})
        describe([gpu], options, None)
    elif kind == b"r":
        saved = compare.checked(decode(RateResult, json_in(text)))
        compare.compare(saved, saved)
    else:
        _judged(text)


def _machine_seeds():
    pastes = [path.read_bytes() for path in sorted((_DATA / "pastes").iterdir())]
    pastes += [(_DATA / "health/h200-q.xml").read_bytes()]
    pastes = [b" ".join(filter(None, paste.split(b" ")))[:5000] for paste in pastes]
    shown = {"cells": [{"outputs": [{"text": ["GPU 0: Tesla T4 (UUID: GPU-1)\n"]}]}]}
    pastes += [
        json.dumps(shown).encode(),
        b"01:00.0 VGA compatible controller [0300]: NVIDIA GA102 [GeForce RTX 3090] [10de:2204]",
        b"**GPU model:** 2x RTX 4090 and 3060 Ti\nDriver Version: 550.54.14\n",
        b"Start of NVIDIA bug report log file\nuname: Linux n1 6.8 x86_64\n%s\n/nvidia-smi -q\n%s"
        % (b"_" * 44, pastes[2][:900]),
        (_DATA / "stored/probe-0.1.0+hardware.json").read_bytes(),
    ]
    return [
        *(b"p" + paste for paste in pastes),
        b"tT4..H100\n580.95.05\nlinux-aarch64\n0,GPU-1234",
        b"t8x RTX 4090 Laptop\n32.0.15.7216\nwindows",
        b"r" + (_DATA / "stored/rate-0.1.0.json").read_bytes(),
    ]


def _cluster(content):
    text = decode_utf8(content)
    parse_sinfo(text)
    with suppress(ValueError):
        fold(unfold(text[:40])[:_MOST_JUDGED])
    _judged(text)


def _cluster_seeds():
    probes = [fleet.saved("n1"), fleet.saved("n2", "8.0", "535.54.03")]
    ours = {"nvidia.com/gpu.product": "Tesla-T4-SHARED", "nvidia.com/gpu.present": "true"}
    nodes = [fleet.labelled("a", "9.0", "580.95.05"), fleet.labelled("b", labels=ours)]
    rule = "-" * 15
    seeds = [
        fleet.json_lines(*probes),
        json.dumps({"schema": 1, "machines": probes}),
        json.dumps(json.loads(fleet.node_list(*nodes, fleet.labelled("c", "7.5", ready="False")))),
        f"n1: {json.dumps(probes[0])}\npdsh@login: n3: ssh exited with exit code 255\n",
        f"{rule}\ngpu[1-3,07] (4)\n{rule}\nGPU 0: NVIDIA H100 (UUID: GPU-1)\nclush: n9: timeout\n",
        "n[1-2]: NVIDIA A100-SXM4-80GB, 535.54.03\n0: Tesla T4, 550.54.14\n",
        "gpu01|main*|up|idle|515000|gpu:h100:8|ib,big\ngpu02|old|down|drain*|1+|(null)|(null)\n",
        "r[1-2]n[01-16,20]-ib,login",
    ]
    return [seed.encode() for seed in seeds]


def _boot(content):
    host = boots.machine()
    host.remove("/etc/", "/boot/", "/usr/sbin/", "/usr/share/")
    files = unbundled(content)
    host.outputs["dmesg"] = decode_utf8(files.pop("dmesg", b""))
    host.files |= {path: data for path, data in files.items() if path.startswith(_OF_THE_BOOT)}
    with host.live():
        gpuwhy.unlock_plan(undo=len(content) % 3 == 0)


_OF_THE_BOOT = ("/etc/", "/boot/", "/efi/", "/usr/", "/proc/cmdline", boots.EFI, "/sys/module/gpu")


def _boot_seeds():
    options = {"/etc/modprobe.d/a.conf": "options gpu-unlock \\\n targets=0000:17:00.0 resume=0\n"}
    for loader, tool in zip(boots.LOADERS, [*boots.TOOLS] * 2, strict=False):
        host = boots.machine(loader, tool, files=options)
        boots.boot(host, "all", log=[boots.said(boots.FIRST, "unlocked")])
        files = {path: text for path, text in host.files.items() if path.startswith(_OF_THE_BOOT)}
        files.pop(boots.IMAGES[tool], None)
        own = {path: text for path, text in files.items() if not path.startswith("/usr/lib/x86")}
        yield bundled(own | {"dmesg": host.outputs["dmesg"]})


def _initramfs(content):
    image = read_image(InMemory(content), order.DECIDING)
    order.tool_of(image)
    order.order_in_image(image)


def _initramfs_seeds():
    packed = [boots.image(tool) for tool in boots.TOOLS]
    plain = [gzip.decompress(image[512:]) for image in packed]
    lz4 = block.compress(plain[0], store_size=False)
    return [packed[0], *plain, b"\x02\x21\x4c\x18" + len(lz4).to_bytes(4, "little") + lz4]


MACHINE_PARSERS = {
    "machine": (_machine, _machine_seeds),
    "cluster": (_cluster, _cluster_seeds),
    "boot": (_boot, lambda: list(_boot_seeds())),
    "initramfs": (_initramfs, _initramfs_seeds),
}
