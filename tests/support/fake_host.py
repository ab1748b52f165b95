"""Whole machines behind the host seam.

    host = bare_metal("H100", gpu("T4", asleep=True), driver="550.54.14")
    with host.live():
        machine = gpuwhy.probe()
    run = host.run("probe", "--json")      # the command line, in a child process

Files live in `host.files` (bytes or text) and `host.links`. Paths under the temporary folder
reach the real disk, so that a test can mix in files of its own.
"""

import contextlib
import errno
import io
import json
import os
import pickle
import posixpath
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpuwhy.machine.host import Host, use
from tests.support.fake_driver import FakeDriver, FakeGpu, gpu
from tests.support.fake_libraries import FakeCuda, FakeNvml

ROOT = Path(__file__).parents[2]
LIB = "/usr/lib/x86_64-linux-gnu"
PCI = "/sys/bus/pci/devices"
LAUNCH = "from tests.support.fake_host import main; main()"


def _error(number, path):
    return OSError(number, os.strerror(number), path)


class FakeHost(Host):
    def __init__(self, *, cpu="x86_64", system="linux", name="node1"):
        self.system, self.cpu, self.name = system, cpu, name
        self.release, self.kernel_version = "6.8.0-45-generic", "#45 SMP"
        self.environ, self.files, self.links, self.modes = {}, {}, {}, {}
        self.denied = set()  # files and nodes whose mode keeps us out
        self.blocked = set()  # nodes that a cgroup keeps from us
        self.errors = {}  # node: errno
        self.libraries = {}  # real path: the object that loading it gives
        self.outputs = {}  # program: what it prints
        self.cache = []  # the paths in ld.so.cache, in order
        self.root, self.libc = False, "2.39"
        self.driver, self.gpus = None, []
        self.descriptors, self.touched = {}, []  # touched: what would wake a GPU

    @contextlib.contextmanager
    def live(self):
        before = use(self)
        try:
            yield self
        finally:
            use(before)

    def command(self, folder):
        """The argv of a gpuwhy that runs on this host, from any folder. Saves the host there."""
        handle, saved = tempfile.mkstemp(".host", dir=folder)
        with open(handle, "wb") as file:
            pickle.dump(self, file)
        return [sys.executable, "-c", f"import sys; sys.path[0] = {str(ROOT)!r}; {LAUNCH}", saved]

    def run(self, *arguments, **options):
        with tempfile.TemporaryDirectory() as folder:
            argv = [*self.command(folder), *map(str, arguments)]
            return subprocess.run(argv, capture_output=True, text=True, timeout=60, **options)

    def remove(self, *prefixes):
        for table in (self.files, self.links):
            for path in [path for path in table if path.startswith(prefixes)]:
                del table[path]
        return self

    def add_library(self, folder, soname, version=None, *, content=None, cached=True, loads=None):
        path = f"{folder}/{soname}"
        real = f"{path.rpartition('.')[0]}.{version}" if version else path
        self.files[real] = content if content is not None else shared_library(cpu=self.cpu)
        if version:
            self.links[path] = posixpath.basename(real)
        if cached:
            self.cache.insert(0, path)
        if loads:
            self.libraries[real] = loads
        return self

    # The seam.

    def __setattr__(self, name, value):
        # In the tests' own process a fork would take the fake's state away with it.
        if name != "may_fork" or vars(self).get("launched"):
            super().__setattr__(name, value)

    def uname(self):
        return self.name, self.release, self.kernel_version, self.cpu

    def glibc(self):
        return self.libc

    def is_root(self):
        return self.root

    def open_file(self, path):
        if _on_disk(path):
            return open(path, "rb")
        path = self.realpath(path)
        content = ld_cache(self.cache, self.cpu) if path == "/etc/ld.so.cache" else None
        content = self.files.get(path, content)
        if content is None or path in self.denied:
            raise _error(errno.ENOENT if content is None else errno.EACCES, path)
        if path.endswith("/information") and self.driver and self.driver.major < 590:
            self.touched.append(path)
        return io.BytesIO(content.encode() if isinstance(content, str) else content)

    def read(self, path, size=1 << 24, offset=0):
        try:
            with self.open_file(path) as file:
                file.seek(offset)
                return file.read(size)
        except (OSError, OverflowError):
            return None

    def stat(self, path):
        if _on_disk(path):
            return super().stat(path)
        path = self.realpath(path)
        if path in self.files:
            return self.modes.get(path, 0o100644), len(self.files[path])
        return (0o40755, 0) if self.listdir(path) else None

    def listdir(self, path):
        if _on_disk(path):
            return super().listdir(path)
        prefix = self.realpath(path).rstrip("/") + "/"
        below = [each for each in (*self.files, *self.links) if each.startswith(prefix)]
        return sorted({each[len(prefix) :].partition("/")[0] for each in below}) or None

    def readlink(self, path):
        return super().readlink(path) if _on_disk(path) else self.links.get(path)

    def realpath(self, path):
        if _on_disk(path):
            return super().realpath(path)
        if path in self.links:
            return self.realpath(posixpath.join(posixpath.dirname(path), self.links[path]))
        return posixpath.normpath(path)

    def may_open(self, path):
        return path in self.files and path not in self.denied | self.blocked

    def open_device(self, path):
        if not self.may_open(path):
            missing = path not in self.files
            number = errno.EPERM if path in self.blocked else errno.EACCES
            raise _error(errno.ENOENT if missing else number, path)
        target = next((each for each in self.gpus if path == f"/dev/nvidia{each.minor}"), None)
        if target:
            self.touched.append(path)
            time.sleep(30 if target.hangs else 0)
        if number := self.errors.get(path) or (target and target.open_error):
            raise _error(number, path)
        descriptor = max(self.descriptors, default=99) + 1
        self.descriptors[descriptor] = target
        return descriptor

    def ioctl(self, descriptor, request, argument):
        self.driver.ioctl(
            self.descriptors[descriptor], self.descriptors.values(), request, argument
        )

    def close_device(self, descriptor):
        del self.descriptors[descriptor]

    def output(self, *argv):
        return self.outputs.get(argv[0])

    def load_library(self, name):
        if _on_disk(name):
            return super().load_library(name)
        self.touched.append(name)
        if self.realpath(name) not in self.libraries:
            raise OSError(f"{name}: cannot open shared object file")
        return self.libraries[self.realpath(name)]


def _on_disk(path):
    return path.startswith(tempfile.gettempdir() + "/")


def main():
    from gpuwhy.cli.main import main as gpuwhy

    host = pickle.loads(Path(sys.argv[1]).read_bytes())
    host.launched = True
    use(host)
    sys.exit(gpuwhy(sys.argv[2:]))


def ld_cache(paths, cpu="x86_64"):
    start, entries, strings = 48 + 24 * len(paths), b"", b""
    flags = {"x86_64": 0x303, "aarch64": 0xA03}.get(cpu, 3)
    for path in paths:
        at = start + len(strings)
        entries += struct.pack("<iIIIQ", flags, at + path.rindex("/") + 1, at, 0, 0)
        strings += path.encode() + b"\0"
    header = b"glibc-ld.so.cache1.1" + struct.pack("<II", len(paths), len(strings))
    return header.ljust(48, b"\0") + entries + strings


def shared_library(*, cpu="x86_64", needs_libc=True, note=None, data=b""):
    """Just enough ELF for a probe: a dynamic section, and a forward-compatibility note."""
    sections = [(6, struct.pack("<QQ", 1, 1) * needs_libc + struct.pack("<4Q", 14, 1, 0, 0))]
    if note:
        text = json.dumps(note).encode() + b"\0"
        sections.append((7, struct.pack("<3I20s", 19, len(text), 0, b"NVIDIA Corporation") + text))
    body, table = data, bytes(64)
    for kind, content in sections:
        table += struct.pack("<4xI16xQQ24x", kind, 64 + len(body), len(content))
        body += content
    machine = {"x86_64": 62, "aarch64": 183, "x86": 3}[cpu]
    sizes = (64 + len(body), 64, len(sections) + 1)
    return struct.pack("<16sHH20xQ10xHH2x", b"\x7fELF\2\1\1", 3, machine, *sizes) + body + table


def no_gpu(**options):
    host = FakeHost(**options)
    host.files[f"{PCI}/0000:00:00.0/vendor"] = "0x8086\n"
    return host


def _placed(models):
    gpus = [each if isinstance(each, FakeGpu) else gpu(each) for each in models]
    for n, each in enumerate(gpus):
        each.address = each.address or f"0000:{0x17 + 0x10 * n:02x}:00.0"
        each.minor = n if each.minor < 0 else each.minor
        each.uuid = each.uuid or f"GPU-{n + 1:x}bcdef01-1111-2222-3333-44444444{each.device:04x}"
    return gpus


def bare_metal(*models, driver="580.95.05", module="open", loaded=True, installed=True, **options):
    """A Linux machine. Each GPU is a key of MODELS or a `gpu(...)`."""
    host = no_gpu(**options)
    host.gpus = _placed(models)
    for each in host.gpus:
        each.owner = None if each.owner == "nvidia" and not loaded else each.owner
        _add_to_bus(host, each)
    bound = [each for each in host.gpus if each.owner == "nvidia"]
    if loaded:
        host.driver = FakeDriver(driver, bound)
        _add_module(host, driver, module, bound)
    if installed:
        folder = f"/usr/lib/{host.cpu}-linux-gnu"
        nvml, cuda = FakeNvml(driver, bound, 0 if loaded else 9), FakeCuda(bound)
        host.add_library(folder, "libcuda.so.1", driver, loads=cuda)
        host.add_library(folder, "libnvidia-ml.so.1", driver, loads=nvml)
    return host


def _add_to_bus(host, each):
    audio = each.address[:-1] + "1"
    for address, kind, device in ((each.address, 0x030000, each.device), (audio, 0x40300, 0x22BA)):
        host.files[f"{PCI}/{address}/vendor"] = "0x10de\n"
        host.files[f"{PCI}/{address}/class"] = f"0x{kind:06x}\n"
        host.files[f"{PCI}/{address}/device"] = f"0x{device:04x}\n"
    status = "suspended\n" if each.asleep else "active\n"
    host.files[f"{PCI}/{each.address}/power/runtime_status"] = status
    if each.owner:
        host.links[f"{PCI}/{each.address}/driver"] = f"../../../bus/pci/drivers/{each.owner}"


def _add_module(host, version, module, bound):
    words = "Open Kernel Module for x86_64" if module == "open" else "x86_64 Kernel Module"
    line = f"NVRM version: NVIDIA UNIX {words}  {version}  Release Build\nGCC version: 13.2.0\n"
    host.files["/proc/driver/nvidia/version"] = line
    host.files["/sys/module/nvidia/version"] = f"{version}\n"
    host.files["/dev/nvidiactl"] = host.files["/dev/nvidia-uvm"] = b""
    for each in bound:
        host.files[f"/dev/nvidia{each.minor}"] = b""
        host.files[f"/proc/driver/nvidia/gpus/{each.address}/information"] = (
            f"Model: \t\t {each.name}\nGPU UUID: \t {each.uuid}\nBus Location: \t {each.address}\n"
            f"Device Minor: \t {each.minor}\nGPU Excluded:\t No\n"
        )


def in_container(host, handover="hook", given=None):
    """The view from a container on that host. `given`: the positions of the GPUs handed over."""
    host.files["/.dockerenv"] = b""
    for n, each in enumerate(host.gpus):
        if given is not None and n not in given:
            del host.files[f"/dev/nvidia{each.minor}"]
    if handover == "hook":
        mount = "812 790 0:77 / /proc/driver/nvidia rw,nosuid - tmpfs tmpfs rw,mode=555\n"
        host.files["/proc/self/mountinfo"] = mount
    elif handover == "cdi":
        host.environ["NVIDIA_VISIBLE_DEVICES"] = "void"
    elif handover in ("devices", "none"):
        host.remove("/usr/lib/", *(["/dev/nvidia"] if handover == "none" else []))
    return host


def in_gvisor(host):
    host.release, host.kernel_version = "4.4.0", "#1 SMP Sun Jan 10 15:06:54 PST 2016"
    host.driver.gvisor = True
    return host.remove("/sys/", "/proc/driver/")


def wsl2(*models, driver="576.57"):
    host = no_gpu()
    host.release = "5.15.167.4-microsoft-standard-WSL2"
    host.files["/dev/dxg"] = b""
    if gpus := _placed(models):
        host.add_library("/usr/lib/wsl/lib", "libcuda.so.1", loads=FakeCuda(gpus))
        host.add_library("/usr/lib/wsl/lib", "libnvidia-ml.so.1", loads=FakeNvml(driver, gpus))
    return host


def windows(*models, driver="581.29"):
    host = FakeHost(cpu="AMD64", system="windows")
    host.libc = None
    if gpus := _placed(models):
        for name, library in (("nvml", FakeNvml(driver, gpus)), ("nvcuda", FakeCuda(gpus))):
            host.files[f"C:/Windows/System32/{name}.dll"] = b"MZ"
            host.libraries[f"C:/Windows/System32/{name}.dll"] = library
    return host


def jetson(soc="tegra234", release="36 (release), REVISION: 4.3", host=None):
    """A Tegra board. Given a host, that one becomes one, as Thor and IGX are."""
    if host is None:
        host = no_gpu(cpu="aarch64")
        host.files["/dev/nvgpu/igpu0/ctrl"] = b""
        cuda = FakeCuda(_placed([gpu("Thor", name="Orin", capability=(8, 7))]))
        host.add_library("/usr/lib/aarch64-linux-gnu/nvidia", "libcuda.so.1", "1.1", loads=cuda)
    host.files["/etc/nv_tegra_release"] = f"# R{release}, GCID: 38968081, BOARD: generic\n"
    host.files["/proc/device-tree/compatible"] = f"nvidia,p3737-0000+p3701-0005\0nvidia,{soc}\0"
    return host
