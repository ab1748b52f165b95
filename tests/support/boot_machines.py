"""RTX 30 machines with each boot loader and initramfs tool. They are simulated, not recorded."""

import gzip
import shutil
import struct
import subprocess

import pytest

from tests.support.fake_driver import gpu
from tests.support.fake_host import FakeHost, bare_metal

RELEASE = "6.8.0-45-generic"
ROOT = "root=UUID=5f2c9a7e-1b34-4c56-9d78-0a1b2c3d4e5f"
MACHINE_ID = "9c1d4e0f7a2b4c6d8e0f1a2b3c4d5e6f"
FIRST, SECOND, THIRD, FOURTH = (f"0000:{bus}:00.0" for bus in ("17", "27", "37", "47"))
LIMITED, FULL = bytes([0, 0, 1, 1, 0, 0, 0, 0, 1]), bytes(9)
EFI = "/sys/firmware/efi/efivars"
SECURE_BOOT = f"{EFI}/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
OURS = f"usr/lib/modules/{RELEASE}/updates/dkms/gpu_unlock.ko.zst"
NVIDIA = f"usr/lib/modules/{RELEASE}/updates/dkms/nvidia.ko.zst"

GRUB = """\
# If you change this file, run 'update-grub' afterwards.
GRUB_DEFAULT=0
GRUB_DISTRIBUTOR=`( . /etc/os-release; echo ${NAME:-Ubuntu} ) 2>/dev/null || echo Ubuntu`
#GRUB_CMDLINE_LINUX_DEFAULT="gpu_unlock.targets=0000:99:00.0"
GRUB_CMDLINE_LINUX_DEFAULT="quiet splash nvidia-drm.modeset=1"
GRUB_CMDLINE_LINUX=""
"""
# A stand-in for the script that the module's package installs, with the same effect.
PACKAGED_SCRIPT = """\
if [[ -n $KERNELVERSION ]]; then
    words=" ${MODULES[*]} "
    [[ $words == *" nvidia "* ]] && words=${words/ nvidia / gpu_unlock nvidia } || words+=gpu_unlock
    MODULES=($words)
fi
"""
EARLY_SCRIPT = "#!/bin/sh\nmodprobe -q gpu_unlock\n"


class Host(FakeHost):
    """One whose `denied` may also hold folders."""

    def _closed(self, path):
        return any(path.startswith(f"{folder}/") for folder in self.denied)

    def open_file(self, path):
        if self._closed(path):
            raise PermissionError(13, "Permission denied", path)
        return super().open_file(path)

    def stat(self, path):
        if path in self.denied and path not in self.files:
            return 0o40700, 0
        return None if self._closed(path) else super().stat(path)

    def listdir(self, path):
        return None if self._closed(f"{path}/") else super().listdir(path)


def cpio(members):
    data = b""
    for name, text in [*members.items(), ("TRAILER!!!", "")]:
        content = text.encode()
        fields = (1, 0o100644, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
        data += b"070701" + b"".join(b"%08X" % n for n in fields) + name.encode() + b"\0"
        data += bytes(-len(data) % 4) + content + bytes(-len(content) % 4)
    return data + bytes(-len(data) % 512)


def image(tool, order="ahead"):
    both = {"ahead": "gpu_unlock nvidia", "behind": "nvidia gpu_unlock", "absent": "nvidia"}[order]
    members = {NVIDIA: "x" * 99, **({OURS: "x"} if order != "absent" else {})}
    if tool == "mkinitcpio":
        members |= {"buildconfig": "", "config": f'MODULES="{both}"\nHOOKS="udev"\n'}
    elif tool == "dracut":
        forced = "".join(f"rd.driver.pre={name}\n" for name in both.split())
        members |= {"usr/lib/dracut/modules.txt": "", "etc/cmdline.d/20-force_drivers.conf": forced}
    else:
        scripts = ["gpu-unlock", "udev"] if order == "ahead" else ["udev"]
        members |= {"conf/initramfs.conf": "", "conf/modules": "gpu_unlock\n"}
        members["scripts/init-top/ORDER"] = "".join(
            f'/scripts/init-top/{n} "$@"\n' for n in scripts
        )
        members |= {"scripts/init-top/gpu-unlock": EARLY_SCRIPT} if order == "ahead" else {}
    return cpio({"kernel/x86/microcode/AuthenticAMD.bin": "u"}) + gzip.compress(cpio(members))


def unified_image(line, initrd):
    sections, at, table = {b".cmdline": line.encode(), b".initrd": initrd}, 512, b""
    for name, data in sections.items():
        table += struct.pack("<8sIIII16x", name, len(data), at, len(data), at)
        at += len(data)
    head = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I4sHH12xHH", 64, b"PE", 0x8664, 2, 0, 0)
    return (head + table).ljust(512, b"\0") + b"".join(sections.values())


def loader_variable(name, text):
    path = f"{EFI}/{name}-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
    return {path: b"\6\0\0\0" + f"{text}\0".encode("utf-16-le")}


def entry(options=f"{ROOT} rw quiet"):
    return f"title Linux\nlinux /vmlinuz-{RELEASE}\ninitrd /initrd-{RELEASE}\noptions {options}\n"


TOOLS = {
    "mkinitcpio": {
        "/etc/mkinitcpio.conf": "MODULES=(btrfs nvidia # KMS\n  nvidia_drm)\nHOOKS=(base udev)\n",
        "/etc/mkinitcpio.conf.d/zz-gpu-unlock.conf": PACKAGED_SCRIPT,
        "/etc/mkinitcpio.d/linux.preset": "PRESETS=('default')\n",
        f"/lib/modules/{RELEASE}/pkgbase": "linux\n",
    },
    "initramfs-tools": {
        "/etc/initramfs-tools/initramfs.conf": "MODULES=most\n",
        "/etc/initramfs-tools/modules": "# one a line\nnvidia\n",
        "/usr/share/initramfs-tools/modules.d/gpu-unlock.conf": "gpu_unlock\n",
        "/usr/share/initramfs-tools/scripts/init-top/gpu-unlock": EARLY_SCRIPT,
    },
    "dracut": {
        "/etc/dracut.conf": "# see dracut.conf.d\n",
        "/usr/lib/dracut/dracut.conf.d/gpu-unlock.conf": 'force_drivers+=" gpu_unlock "\n',
        "/etc/dracut.conf.d/nvidia.conf": 'force_drivers+=" nvidia nvidia_drm "\n',
    },
}
IMAGES = {
    "mkinitcpio": "/boot/initramfs-linux.img",
    "initramfs-tools": f"/boot/initrd.img-{RELEASE}",
    "dracut": f"/boot/initramfs-{RELEASE}.img",
}
UKI = "/efi/EFI/Linux/linux.efi"
ENTRY = f"/boot/loader/entries/{MACHINE_ID}-{RELEASE}.conf"
LOADERS = {
    "grub-debian": {"/etc/default/grub": GRUB, "/usr/sbin/update-grub": ""},
    "grub-arch": {"/etc/default/grub": "GRUB_CMDLINE_LINUX_DEFAULT='loglevel=3 quiet'\n"},
    "grubby": {
        "/usr/sbin/grubby": "",
        "/etc/default/grub": 'GRUB_CMDLINE_LINUX="rhgb quiet"\nGRUB_ENABLE_BLSCFG=true\n',
        "/etc/kernel/cmdline": f"{ROOT} ro rhgb quiet \n",
        ENTRY: entry(f"{ROOT} ro rhgb quiet $tuned_params"),
    },
    "systemd-boot": {
        **loader_variable("LoaderInfo", "systemd-boot 256.4"),
        "/boot/loader/entries/linux.conf": entry(),
        "/boot/loader/entries/linux-fallback.conf": entry(),
        "/boot/loader/entries/other-system.conf": entry("root=/dev/sdb2"),
        "/boot/loader/entries/shell.conf": "title Shell\nefi /shellx64.efi\n",
    },
    "uki": {
        **loader_variable("LoaderInfo", "systemd-boot 256.4"),
        **loader_variable("StubInfo", "systemd-stub 256.4"),
        "/etc/kernel/cmdline": f"# the root\n{ROOT} rw\nquiet # no noise\n",
    },
}


def machine(loader="grub-debian", tool="initramfs-tools", cards=("3090",), files=()):
    """The module is installed and not enabled. In `files`, None removes a file."""
    host = bare_metal(*(gpu(c, issue_rates=LIMITED) if isinstance(c, str) else c for c in cards))
    host.__class__ = Host
    host.loader, host.tool = loader, tool
    host.files |= {
        "/etc/os-release": 'PRETTY_NAME="Some Linux 1"\n',
        f"/lib/modules/{RELEASE}/modules.dep": "updates/dkms/gpu_unlock.ko.zst:\nkernel/a.ko:\n",
        **LOADERS[loader],
        **TOOLS[tool],
    }
    if (loader, tool) == ("uki", "mkinitcpio"):
        host.files["/etc/mkinitcpio.d/linux.preset"] += f'default_uki="{UKI}"\n'
    host.files |= dict(files)
    host.files = {path: text for path, text in host.files.items() if text is not None}
    return boot(host, None)


def boot(host, targets, *, order="ahead", log=(), extra=""):
    """What rebuilding the boot files and starting again would leave."""
    line = " ".join(
        filter(None, (ROOT, "quiet", targets and f"gpu_unlock.targets={targets}", extra))
    )
    if host.loader == "uki":
        host.files[UKI] = unified_image(line, image(host.tool, order))
    else:
        host.files[IMAGES[host.tool]] = image(host.tool, order)
    if host.loader.startswith("grub-"):
        host.files["/boot/grub/grub.cfg"] = f"menuentry 'Linux' {{\n\tlinux\t/vmlinuz {line}\n}}\n"
    host.files["/proc/cmdline"] = f"BOOT_IMAGE=/vmlinuz {line}\n"
    host.remove("/sys/module/gpu_unlock/")
    if order != "absent":
        host.files["/sys/module/gpu_unlock/version"] = "2.0.0\n"
        host.files["/sys/module/gpu_unlock/parameters/targets"] = f"{targets or '(null)'}\n"
        host.files["/sys/module/gpu_unlock/parameters/resume"] = (
            "N\n" if "resume=0" in extra else "Y\n"
        )
    lines = [f"Kernel command line: {line}", *log]
    host.outputs["dmesg"] = "".join(f"[    {n}.000000] {text}\n" for n, text in enumerate(lines))
    return host


def enabled(targets="all", *, cards=None, log=None, **options):
    """A Debian machine whose settings have those targets, and which booted with them."""
    grub = f'GRUB_CMDLINE_LINUX_DEFAULT="quiet gpu_unlock.targets={targets}"\n'
    host = machine(
        cards=cards or [gpu("3090", issue_rates=FULL)], files={"/etc/default/grub": grub}
    )
    return boot(host, targets, log=[said(FIRST, "unlocked")] if log is None else log, **options)


def said(address, text, driver="pci"):
    return f"{driver} {address}: gpu_unlock: {text}"


def settings_of(host):
    return {
        path: text if isinstance(text, bytes) else text.encode()
        for path, text in host.files.items()
        if path.startswith(
            ("/etc/", "/usr/share/", "/usr/lib/dracut/", "/boot/loader/", "/boot/grub2/")
        )
    }


def apply(host, diff, folder):
    """Runs `patch` on a copy of the host's settings, and takes the outcome back."""
    if not shutil.which("patch"):
        pytest.skip("needs patch")
    before = settings_of(host)
    shutil.rmtree(folder, ignore_errors=True)
    for path, data in before.items():
        (folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (folder / path[1:]).write_bytes(data)
    command = ["patch", "-p1", "--binary", "--fuzz=0", "--batch", "--forward", "-d", folder]
    subprocess.run(
        command, input=diff.encode("utf-8", "surrogateescape"), check=True, capture_output=True
    )
    host.files = {path: text for path, text in host.files.items() if path not in before}
    for file in folder.rglob("*"):
        if file.is_file():
            host.files[f"/{file.relative_to(folder).as_posix()}"] = file.read_bytes()
