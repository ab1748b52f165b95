"""Each fault of the hardware, beside the healthy machine that looks most like it."""

import json

import pytest

import gpuwhy
from tests.support.fake_host import LIB, PCI, bare_metal, gpu, in_container, no_gpu, wsl2
from tests.support.fake_libraries import LOST, NO_PERMISSION, SOUND, UNSUPPORTED
from tests.support.paths import TEST_DATA

FIRST = "0000:17:00.0"
ALL_LINKS = (1,) * 18


def health(host, **options):
    with host.live():
        return gpuwhy.probe(health=True, **options)


def said(host, **options):
    """The verdict, then each finding as severity, code and action."""
    result = health(host, **options)
    found = (f"{f.severity} {f.code} {f.details.get('action', '-')}" for f in result.findings)
    return [result.verdict, *found]


def one(model="H100", *, slot=None, driver="580.95.05", module="open", **readings):
    host = bare_metal(gpu(model, health=readings), driver=driver, module=module)
    if slot:
        host.links[f"{PCI}/{FIRST}"] = f"../../../devices/pci0000:16/0000:16:02.0/{FIRST}"
        host.files["/sys/devices/pci0000:16/0000:16:02.0/max_link_width"] = f"{slot}\n"
    return host


def board(links, *, model="H100", fabric=3, **first):
    odd = gpu(model, fabric=fabric, health={"links": links}, **first)
    return bare_metal(odd, *(gpu(model, fabric=fabric, health={"links": ALL_LINKS}) for _ in "ab"))


def t4(pages):
    return one("T4", rows=UNSUPPORTED, pages=pages)


def logging(host, *lines, at=5000, uptime=5060):
    records = (f"4,{n},{at * 10**6},-;{line}\n" for n, line in enumerate(lines))
    host.files["/dev/kmsg"] = "5,0,0,-;Linux version 6.8.0\n" + "".join(records)
    host.files["/proc/uptime"] = f"{uptime}.25 9000.00\n"
    return host


def xid(number, rest="text", slot="0000:17:00"):
    return f"NVRM: Xid (PCI:{slot}): {number}, pid=7, name=python, {rest}"


def without_nvml(host):
    return host.remove(f"{LIB}/libnvidia-ml")


PAIRS = {
    "reset": (one(recovery=1), one(recovery=0), "error recovery-needed reset"),
    "reboot": (one(recovery=2), one(recovery=[2]), "error recovery-needed reboot"),
    "drain": (one(recovery=4), one(recovery=UNSUPPORTED), "error recovery-needed reset"),
    "new recovery": (one(recovery=99), one(), "warning recovery-needed inspect"),
    "ECC": (one(uncorrected=1), one("4090"), "error ecc-error reset"),
    "ECC off": (
        one(uncorrected=3),
        one(ecc_mode=0, uncorrected=UNSUPPORTED),
        "error ecc-error reset",
    ),
    "row waits": (one(rows=(0, 1, 1, 0)), one(rows=(9, 1, 0, 0)), "error repair-pending reset"),
    "row failed": (one(rows=(0, 8, 0, 1)), one(rows=(0, 8, 0, 0)), "error memory-worn-out replace"),
    "rows": (one(rows=(0, 512, 0, 0)), one(rows=(600, 511, 0, 0)), "error memory-worn-out replace"),
    "page waits": (t4((0, 1, 1)), t4((0, 1, 0)), "error repair-pending reset"),
    "pages": (t4((60, 3, 0)), t4((59, 3, 0)), "error memory-worn-out replace"),
    "repair": (one(repairs=(0, 1)), one(repairs=[13]), "error repair-pending reset"),
    "unrepairable": (one(unrepairable=1), one(unrepairable=[13]), "error memory-worn-out replace"),
    "SRAM": (one(sram=1), one(sram=0), "error memory-worn-out replace"),
    "lost": (one(clocks=LOST), one(clocks=[999]), "error gpu-lost reboot"),
    "needs reset": (one(rows=[16]), one(rows=NO_PERMISSION), "error recovery-needed reset"),
    "heat": (
        one(clocks=0x48, temperature=92),
        one(clocks=0x04, temperature=80),
        "warning gpu-slowed inspect",
    ),
    "brake": (one(clocks=0x88, driver="525.60.13"), one(clocks=0x01), "warning gpu-slowed inspect"),
    "laptop": (
        one("4060 Laptop", clocks=0x24, temperature=87, width=8, max_width=8),
        one("4060 Laptop", clocks=0x25, temperature=70, width=1, max_width=8, slot=8),
        "warning gpu-slowed inspect",
    ),
    "cool laptop": (
        one("4060 Laptop", clocks=0x40),
        one("4060 Laptop", clocks=0x24, temperature=45),
        "warning gpu-slowed inspect",
    ),
    "x1": (one(width=1), one("T4", width=8), "warning narrow-pcie inspect"),
    "x8": (one(width=8, slot=16), one(width=8, slot=8), "warning narrow-pcie inspect"),
    "desktop": (
        one("4090", width=1, slot=16),
        one("4090", width=4, slot=4),
        "warning narrow-pcie inspect",
    ),
    "shared lanes": (
        one("A6000", width=2, slot=16),
        one("A6000", width=8, slot=16),
        "warning narrow-pcie inspect",
    ),
    "superchip": (one("B200", width=1), one("GB10", width=1), "warning narrow-pcie inspect"),
    "link": (board((0, *ALL_LINKS[1:])), board(ALL_LINKS), "error nvlink-down reset"),
    "link off": (board((None, *ALL_LINKS[1:])), board(()), "error nvlink-down reset"),
    "all links": (
        board((0,) * 18),
        board((0,) * 18, mig=[("MIG-1", 9984, 16)]),
        "error nvlink-down reset",
    ),
    "bridge": (
        board((1,) * 8, model="A100", fabric=0),
        board((0,) * 12, model="A100", fabric=0),
        "warning nvlink-down inspect",
    ),
    "fabric": (
        bare_metal(gpu("H100", fabric=3, fabric_status=0x56)),
        bare_metal(gpu("H100", fabric=3)),
        "error fabric-failed reset",
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_fault_is_found_and_its_healthy_twin_passes(name):
    faulty, healthy, finding = PAIRS[name]
    assert said(faulty) == ["fail" if finding.startswith("error") else "pass", finding]
    assert said(healthy) == ["pass"]


def test_the_simulated_nvml_answers_as_the_recorded_h100_did():
    recorded = json.loads((TEST_DATA / "health/h100-nvml.json").read_text())["calls"]
    names = {
        "RemappedRows": "rows",
        "RepairStatus": "repairs",
        "TotalEccErrors(1, 0)": "uncorrected",
        "CurrentClocksEventReasons": "clocks",
        "CurrPcieLinkWidth": "width",
        "MaxPcieLinkWidth": "max_width",
    }
    for call, name in names.items():
        assert json.dumps(recorded[f"nvmlDeviceGet{call}"]["value"]) == json.dumps(SOUND[name])


def test_a_gpu_that_left_the_bus():
    lost = health(bare_metal("H100", gpu("H100", lost=True)))
    assert (lost.verdict, lost.action, lost.findings[0].code) == ("fail", "reboot", "gpu-failed")
    assert said(bare_metal("H100"), expect_gpus=2) == ["fail", "error gpu-missing reboot"]
    assert said(no_gpu(), expect_gpus=1)[:2] == ["fail", "error gpu-missing reboot"]
    assert said(bare_metal("H100", "H100"), expect_gpus=2) == ["pass"]
    assert said(in_container(bare_metal("H100", "H100"), given=[1]), expect_gpus=2) == ["pass"]


CLEAR = "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"
XIDS = {
    "with its fault": (
        logging(one(uncorrected=1), xid(48), xid(45)),
        ["fail", "error xid reset", "error ecc-error reset"],
    ),
    "after a reset": (logging(one(), xid(48)), ["pass", "warning xid none"]),
    "a program's own": (
        logging(one(), xid(13), xid(43)),
        ["pass", "note harmless-xid restart-job"],
    ),
    "own, and unread": (
        logging(without_nvml(one()), xid(31)),
        ["pass", "note harmless-xid restart-job"],
    ),
    "contained": (logging(one(), xid(94)), ["pass", "warning xid restart-job"]),
    "to ignore": (logging(one(), xid(63)), ["pass", "note harmless-xid none"]),
    "unknown": (logging(one(), xid(185)), ["pass", "warning xid inspect"]),
    "an older driver": (logging(one(recovery=[2]), xid(74)), ["pass", "warning xid reset"]),
    "unread": (logging(without_nvml(one()), xid(119)), ["fail", "error xid reset"]),
    "unread, and old": (
        logging(without_nvml(one()), xid(119), uptime=200_000),
        ["pass", "warning xid reset"],
    ),
    "unread, and cleared": (
        logging(without_nvml(one()), xid(119), xid(154, CLEAR)),
        ["pass", "warning xid none"],
    ),
    "back on the bus": (logging(without_nvml(one()), xid(79)), ["pass", "warning xid none"]),
    "gone from the bus": (
        logging(one(), xid(79, slot="0000:27:00"), uptime=200_000),
        ["fail", "error xid reboot"],
    ),
}


@pytest.mark.parametrize("name", XIDS)
def test_an_xid_is_weighed_against_the_present(name):
    host, expected = XIDS[name]
    assert said(host) == expected


def test_a_chain_is_told_from_its_start_with_time_and_gpu():
    result = health(logging(one(recovery=1), xid(45), xid(109), xid(119), xid(109)))
    assert [(e.number, e.count, e.age_seconds) for e in result.hardware.xids] == [
        (45, 1, 60),
        (109, 2, 60),
        (119, 1, 60),
    ]
    assert result.summary.startswith(f"xid: Xid 109 on {FIRST}, 2 times, last at 20")
    assert result.findings[0].fixes[0].command == f"sudo nvidia-smi --gpu-reset -i {FIRST}"


def test_a_saved_log_replaces_the_live_one_and_a_boot_clears_it(tmp_path):
    host, log = logging(without_nvml(one()), xid(13)), tmp_path / "kern.log"
    log.write_text(f"Jan  2 03:04:05 n kernel: {xid(95)}\r\n", encoding="utf-16")
    assert said(host, kernel_log=log) == ["fail", "error xid reset"]
    log.write_text(f"{xid(95)}\nJan  2 04:00:00 n kernel: Linux version 6.8.0-45\n")
    assert said(host, kernel_log=log) == ["pass", "warning xid none"]


def unread(host, **options):
    return {check.name: check.why for check in health(host, **options).checks if not check.read}


def test_what_was_not_read_is_said_with_why():
    assert unread(logging(one()), expect_gpus=1) == dict.fromkeys(
        ("retired pages", "NVLink"), "not supported"
    )
    assert unread(one(rows=NO_PERMISSION))["remapped rows"] == "no permission"
    assert unread(without_nvml(one()))["ECC"] == "NVML is not installed"
    assert health(without_nvml(one())).summary.endswith("; hardware not checked")
    assert "ECC" not in unread(wsl2("A6000"))


def test_the_journal_serves_a_user_who_may_not_read_the_kernels_own_log():
    host = logging(one())
    host.denied.add("/dev/kmsg")
    host.outputs["journalctl"] = f"[ 5000.000000] n kernel: {xid(94)}\n"
    assert "may not read" in unread(host)["Xids"]
    host.files |= {"/etc/machine-id": "abc\n", "/var/log/journal/abc/system.journal": "LPKS"}
    assert said(host) == ["pass", "warning xid restart-job"]


def test_a_sleeping_gpu_stays_asleep_and_no_node_is_made():
    host = bare_metal(gpu("4060 Laptop", asleep=True))
    assert (said(host), host.touched) == (["pass"], [])
    assert "--wake" in unread(host)["slowdown"]
    assert "slowdown" not in unread(host, wake=True)
    unloaded = bare_metal("T4", loaded=False)
    assert (health(unloaded).verdict, unloaded.touched) == ("fail", [])


@pytest.mark.parametrize("owner", [None, "nouveau"])
@pytest.mark.parametrize(
    ("files", "built", "cause"),
    [
        (
            {"/var/lib/dkms/nvidia/580.95.05/source": ""},
            False,
            "DKMS has not built nvidia/580.95.05",
        ),
        ({"/etc/modprobe.d/x.conf": "blacklist  nvidia\n"}, True, "in /etc/modprobe.d/x.conf"),
        ({"/lib/modprobe.d/x.conf": "alias nvidia off\n"}, True, "in /lib/modprobe.d/x.conf"),
        ({"/etc/modprobe.d/x.conf": "install nvidia /bin/false"}, True, "blacklisted"),
        ({"/proc/cmdline": "ro module_blacklist=i915,nvidia"}, True, "in /proc/cmdline"),
        ({"SecureBoot": b"\6\0\0\0\1"}, True, "Secure Boot is on"),
        ({"SecureBoot": b"\6\0\0\0\0"}, True, None),
        ({"/etc/modprobe.d/x.conf": "blacklist nvidiafb\n# blacklist nvidia\n"}, True, None),
        ({"/etc/modprobe.d/x.conf": "install nvidia modprobe -i nvidia-current"}, True, None),
        ({"/etc/modprobe.d/x.conf.off": "blacklist nvidia"}, True, None),
        ({"/etc/modprobe.d/x.conf": "", "/lib/modprobe.d/x.conf": "blacklist nvidia"}, True, None),
    ],
)
def test_why_the_module_did_not_load_whoever_holds_the_card(owner, files, built, cause):
    host = bare_metal(gpu("3090", owner=owner), loaded=False)
    flag = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
    host.files |= {flag if path == "SecureBoot" else path: text for path, text in files.items()}
    modules = "updates/dkms/nvidia.ko.zst:\n" if built else "kernel/fs/xfs.ko:\n"
    host.files[f"/lib/modules/{host.release}/modules.dep"] = modules
    result = health(host)
    [finding] = result.findings
    assert cause in finding.message if cause else finding.message == result.reason


def test_nvml_is_shut_down_in_a_caller_s_own_process():
    host = bare_metal("H100")
    assert health(host).hardware.gpus[0].ecc is True
    assert {getattr(library, "started", 0) for library in host.libraries.values()} == {0}
