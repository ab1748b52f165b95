"""The licence gate on images that buildah builds from Debian and NVIDIA's real files."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.binaries import fatbin, library
from tests.support.corpus import CACHE, nvidia_wheel
from tests.support.release import MIT, audited, problems

CLEAN = "localhost/gpuwhy-test-clean"
SITE = "/usr/local/lib/python3.11/dist-packages"
POLICY = """\
gpus = ["9.0"]
forbid-links = ["libnv*"]
licences = true

[[tool.gpuwhy.files]]
paths = ["/opt/app/**"]
licence = "MIT"
texts = ["/opt/app/LICENSE"]
"""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(context, name, lines):
    (context / "Containerfile").write_text("\n".join(lines))
    run("buildah", "build", "--layers", "--isolation", "chroot", "-t", name, context)


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    base = CACHE / "release" / "base.tar"
    if not base.exists():
        base.parent.mkdir(parents=True, exist_ok=True)
        draft = base.with_name("draft.tar")
        run("mmdebstrap", "--variant=essential", "--include=python3", "bookworm", draft)
        draft.rename(base)
    folder = tmp_path_factory.mktemp("context")
    shutil.copy(base, folder)
    runtime, compiler = nvidia_wheel("runtime"), nvidia_wheel("nvcc")
    shutil.copy(next(runtime.rglob("libcudart.so.13")), folder)
    shutil.copy(next(compiler.rglob("ptxas")), folder)
    (folder / "app").mkdir()
    shutil.copy(next(runtime.rglob("License.txt")), folder / "app/EULA.txt")
    (folder / "app/LICENSE").write_bytes(MIT)
    (folder / "app/libapp.so").write_bytes(library(fatbin("sm_90"), needed=["libc.so.6"]))
    run(sys.executable, "-m", "pip", "install", "--target", folder / "site", "packaging==24.2")
    lines = ["FROM scratch", "ADD base.tar /", "COPY app /opt/app", f"COPY site {SITE}"]
    build(folder, CLEAN, [*lines, f"RUN python3 -m compileall -q {SITE}"])
    yield folder
    run("buildah", "rmi", "--force", CLEAN)


@pytest.fixture
def gate(context, tmp_path):
    def audit(*lines, policy=POLICY):
        name = f"{CLEAN}-{os.getpid()}"
        build(context, name, [f"FROM {CLEAN}", "LABEL test=1", *lines])
        try:
            # One layout for all, so that the base's layers are compressed once.
            run("skopeo", "copy", f"containers-storage:{name}", f"oci:{context.parent}/oci:x")
        finally:
            run("buildah", "rmi", name)
        return audited(tmp_path, f"{context.parent}/oci:x", policy=policy)

    return audit


def test_a_clean_image_passes(gate):
    result = gate()
    assert (result.verdict, result.findings) == ("pass", ())
    assert result.artifacts[0].checks == ("broken", "coverage", "links", "licences")
    assert {"libc6", "packaging"} < {each.name for each in result.artifacts[0].components}


NOTICE = f"{SITE}/packaging-24.2.dist-info/LICENSE.BSD"


@pytest.mark.parametrize(
    ("lines", "code", "file"),
    [
        (["COPY libcudart.so.13 /opt/app/"], "nvidia-file-uncovered", "/opt/app/libcudart.so.13"),
        (["COPY libcudart.so.13 /opt/app/x.dat"], "nvidia-file-uncovered", "/opt/app/x.dat"),
        (
            ["COPY libcudart.so.13 /opt/app/x.dat", "RUN rm /opt/app/x.dat"],
            "nvidia-file-uncovered",
            "/opt/app/x.dat",
        ),
        (["COPY ptxas /opt/app/"], "nvidia-file-not-listed", "/opt/app/ptxas"),
        (["COPY ptxas /opt/app/as"], "nvidia-file-not-listed", "/opt/app/as"),
        (["RUN rm /opt/app/EULA.txt"], "nvidia-notice-missing", "/opt/app/libapp.so"),
        ([f"RUN rm {NOTICE}"], "licence-text-missing", NOTICE),
        (
            ["RUN rm /usr/share/doc/zlib1g/copyright"],
            "licence-text-missing",
            "/usr/share/doc/zlib1g/copyright",
        ),
    ],
)
def test_each_of_these_alone_fails_it(gate, lines, code, file):
    result = gate(*lines)
    assert (result.verdict, problems(result)) == ("fail", [(code, file)])
    assert code != "nvidia-notice-missing" or "/opt/app/EULA.txt" in str(result.findings[0].details)


def test_a_missing_library_is_the_one_that_the_real_loader_misses(gate):
    result = gate("RUN rm /usr/lib/*/libexpat.so.1* && ! python3 -c pass")
    (finding,) = result.findings
    assert (finding.code, finding.file) == ("unresolved-link", "/usr/bin/python3.11")
    assert "libexpat.so.1" in finding.message


SPEC = """\
Name: demo
Version: 1.2
Release: 3
Summary: s
License: MIT
BuildArch: noarch
%description
%install
install -D /etc/os-release %{buildroot}/srv/data
install -D /etc/os-release %{buildroot}/usr/share/licenses/demo/TERMS
%files
/srv/data
%license /usr/share/licenses/demo/TERMS
"""


def test_a_database_that_rpm_wrote(tmp_path):
    (tmp_path / "demo.spec").write_text(SPEC)
    run("rpmbuild", "-bb", "--define", f"_topdir {tmp_path}", tmp_path / "demo.spec")
    root, (package,) = tmp_path / "root", tmp_path.glob("RPMS/*/*.rpm")
    run("rpm", "--root", root, "--dbpath", "/var/lib/rpm", "--nodeps", "-i", package)
    result = audited(tmp_path, root, policy="licences = true")
    (component,) = result.artifacts[0].components
    assert (result.findings, component.version, component.licence) == ((), "1.2-3", "MIT")
    (root / "usr/share/licenses/demo/TERMS").unlink()
    found = problems(audited(tmp_path, root, policy="licences = true"))
    assert found == [("licence-text-missing", "usr/share/licenses/demo/TERMS")]
