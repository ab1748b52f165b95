"""Which command is chosen, for environments given as values."""

import pytest

from gpuwhy.facts.nvidia_wheels import component_of, majors_with, wheel_name
from gpuwhy.judge.code.causes import NoKernelImage, Refused
from gpuwhy.judge.environment.causes import InDependency, MissingLibrary, TwoOwners
from gpuwhy.judge.fixes.commands import with_commands
from gpuwhy.judge.fixes.shell import Terminal
from gpuwhy.judge.remedies import ChangePackages, TakeOffPath
from gpuwhy.model.check import GpuResult, PackageResult
from gpuwhy.model.environment import Clash, Compiler, Environment, Links
from gpuwhy.model.finding import Finding, Fix
from gpuwhy.model.machine import Driver, Gpu, Machine
from gpuwhy.model.software import Binary, Package, Software

PIP = "/env/bin/python -m pip"
INDEX = "--index-url https://download.pytorch.org/whl"
VENV = Environment(
    prefix="/env",
    kind="venv",
    python="/env/bin/python",
    python_version="3.12",
    site_packages=("/env/site",),
)


def package(text, *requires, **more):
    name, version = text.split()
    return Package(name=name, version=version, requires=requires, **{"installer": "pip", **more})


def extension(name, major):
    needed = ("libtorch_cuda.so", f"libcudart.so.{major}")
    return Binary(path=f"{name}/_C.so", package=name, role="extension", needed=needed)


def missing(library, **more):
    return MissingLibrary(libraries=(library,), needed_by=("app/_C.so",), **more)


def fixes(
    code,
    packages,
    *,
    gpu="6.1",
    driver="580",
    platform="linux-x86_64",
    environment=VENV,
    terminal=Terminal(),  # noqa: B008
    binaries=(),
    links=None,
    remedy=ChangePackages(advice="use a build that suits"),  # noqa: B008
):
    """The fixes of a finding about the first package, given by its code or its typed cause."""
    cause = None if isinstance(code, str) else code
    gpus = (Gpu(compute_capability=gpu),)
    machine = Machine(platform=platform, gpus=gpus, driver=Driver(version=driver))
    software = Software(
        name="env", packages=packages, binaries=binaries, environment=environment, links=links
    )
    first = packages[0].name
    finding = Finding(
        code=cause.code if cause else code,
        severity="error",
        verdict="fails",
        message="",
        package=first,
        _cause=cause,
        fixes=(remedy.as_fix(), Fix(text="upgrade the driver")),
    )
    result = GpuResult(
        gpu=gpus[0],
        driver=driver,
        verdict="fails",
        packages=(PackageResult(name=first, version=None, verdict="fails", source="env"),),
        findings=(finding,),
    )
    return with_commands([result], machine, [software], terminal)[0].findings[0].fixes


TORCH = package("torch 2.12.1", "nvidia-cudnn-cu13==9.20", build="2.12.1+cu130", cuda="13.0")
CUDNN = package("nvidia-cudnn-cu13 9.20")


def test_another_backend_keeps_the_version_and_clears_the_old_wheels():
    others = (package("torchvision 0.27.1", "torch==2.12.1"), CUDNN, package("nvidia-cublas 13.1"))
    first, second = fixes("no-kernel-image", (TORCH, *others))
    assert first.command.split("\n") == [
        f"{PIP} uninstall -y nvidia-cudnn-cu13",
        f"{PIP} install torch==2.12.1+cu126 torchvision==0.27.1+cu126 {INDEX}/cu126",
    ]
    assert second.text == "upgrade the driver"


@pytest.mark.parametrize(
    ("requires", "version"),
    [
        (["torch<2.10,>=2.4"], "2.9.1"),
        (["torchvision==0.23.0"], "2.8.0"),
        (["triton<3.4"], "2.7.1"),
        (["torch<2; extra == 'old'", "torch<2; os_name == 'nt'", "not a requirement"], "2.12.1"),
    ],
)
def test_requirements_are_respected(requires, version):
    command = fixes("no-kernel-image", (TORCH, package("app 1", *requires)))[0].command
    # PyPI's 2.7.1 is that build.
    assert (
        command.endswith("torch==2.7.1")
        if version == "2.7.1"
        else f"torch=={version}+cu126" in command
    )


@pytest.mark.parametrize(
    ("other", "binaries", "reason"),
    [
        (package("app 1"), (extension("app", 13),), "app is built for CUDA 13"),
        (package("app 1", "torch>=2.15"), (), "app requires torch>=2.15"),
        (package("app 1", "nvidia-cudnn-cu13"), (), "app requires nvidia-cudnn-cu13"),
    ],
)
def test_no_command_breaks_a_package(other, binaries, reason):
    found = fixes("no-kernel-image", (TORCH, CUDNN, other), binaries=binaries)
    assert [fix.command for fix in found] == [None, None]
    assert found[0].text.startswith("replace app 1 with a build for torch 2.12.1+cu126")
    assert reason in found[0].text


def test_an_extension_holds_torch_to_its_minor_release():
    old = package("torch 2.5.1", build="2.5.1+cu124", cuda="12.4")
    found = fixes("no-kernel-image", (old, package("app 1", "torch")), gpu="12.0")
    assert found[0].command.endswith("torch==2.16.0")  # PyPI's is for CUDA 13.2
    found = fixes(
        "no-kernel-image", (old, package("app 1")), gpu="12.0", binaries=(extension("app", 12),)
    )
    assert found[0].command is None
    assert "app was compiled against torch 2.5" in found[0].text


def test_an_extension_of_another_cuda_major_gets_no_second_runtime():
    torch = package("torch 2.11.0+cu128", cuda="12.8")
    asked = (missing("libcudart.so.13"), (package("vllm 0.22.0", "torch==2.11.0"), torch))
    options = {"gpu": "9.0", "binaries": (extension("vllm", 13),)}
    assert fixes(*asked, **options)[0].command.endswith("install torch==2.11.0")  # PyPI's is +cu130
    stuck = fixes(*asked, driver="570", **options)[0]
    assert stuck.text.startswith("replace vllm 0.22.0 with a build for torch 2.11.0+cu128")
    assert stuck.command is None


def test_a_companion_is_matched_to_the_installed_torch():
    vision = package("torchvision 0.27.1+cu126")
    assert fixes("cuda-mismatch", (vision, TORCH), gpu="9.0")[0].command == (
        f"{PIP} uninstall -y torchvision\n{PIP} install torchvision==0.27.1"
    )
    tagged = TORCH._replace(version="2.12.1+cu130")
    assert fixes("cuda-mismatch", (vision, tagged), gpu="9.0")[0].command == (
        f"{PIP} install torch==2.12.1+cu130 torchvision==0.27.1+cu130 {INDEX}/cu130"
    )


def test_conda_is_told_to_keep_its_companions():
    packages = (
        package("pytorch 2.9.1", installer="conda"),
        package("torchvision 0.24.1", installer="conda"),
    )
    assert "'pytorch=*=cuda*' torchvision " in fixes("cpu-only-build", packages)[0].command


@pytest.mark.parametrize(
    ("shell", "driver", "start"),
    [
        ("posix", "580", "CONDA_OVERRIDE_CUDA=13.0 conda install "),
        ("posix", None, "CONDA_OVERRIDE_CUDA=13.0 conda install "),  # the last driver for Pascal
        ("cmd", "580", 'set "CONDA_OVERRIDE_CUDA=13.0"\nconda install '),
    ],
)
def test_conda_is_told_the_driver_of_another_machine(shell, driver, start):
    conda, terminal = (package("pytorch 2.9.1", installer="conda"),), Terminal(shell=shell)
    options = {"driver": driver, "terminal": terminal._replace(elsewhere=True)}
    assert fixes("cpu-only-build", conda, **options)[0].command.startswith(start)


def test_each_installer_and_shell():
    cpu = package("torch 2.9.1", build="2.9.1+cpu")
    by_uv = fixes("cpu-only-build", (cpu._replace(installer="uv"),))[0].command
    assert by_uv == f"uv pip install --python /env/bin/python torch==2.9.1+cu126 {INDEX}/cu126"
    conda = (package("pytorch 2.9.1", installer="conda"),)
    assert fixes("cpu-only-build", conda, terminal=Terminal(conda="mamba"))[0].command == (
        "mamba install -y -p /env -c conda-forge 'pytorch=*=cuda*' 'cuda-version>=12.1,<13'"
    )
    windows = VENV._replace(python=r"C:\My Env\python.exe")
    options = {"platform": "windows-x86_64", "terminal": Terminal(shell="powershell")}
    command = fixes("cpu-only-build", (cpu,), environment=windows, **options)[0].command
    assert command.startswith(r'& "C:\My Env\python.exe" -m pip install torch==2.9.1+cu126')
    by_apt = fixes("cpu-only-build", (cpu._replace(format="deb"),))
    assert [fix.command for fix in by_apt] == [None, None]


@pytest.mark.parametrize(
    ("library", "wheels"),
    [
        ("libcublasLt.so.12", "nvidia-cublas-cu12"),
        ("libcudart.so.11.0", "nvidia-cuda-runtime-cu11"),
        ("cudart64_110.dll", "nvidia-cuda-runtime-cu11"),
        ("nvrtc64_130_0.dll", "nvidia-cuda-nvrtc"),
        ("libcufft.so.11", "nvidia-cufft-cu12"),
        ("libcusparse.so.12", "nvidia-cusparse-cu12 nvidia-cusparse"),
        ("libcusparseLt.so.0", "nvidia-cusparselt-cu12 nvidia-cusparselt-cu13"),
        ("libcudnn_ops_infer.so.8", "nvidia-cudnn-cu11 nvidia-cudnn-cu12"),
        ("libcudart.so.10.2", ""),
    ],
)
def test_the_wheel_that_holds_a_library(library, wheels):
    component, number = component_of(library)
    assert [wheel_name(component, m) for m in majors_with(component, number)] == wheels.split()


def test_a_missing_library_is_installed_at_the_version_that_is_required():
    torch = package("torch 2.14.1", "cuda-toolkit[cublas]==13.0.3", cuda="13.0")
    toolkit = package("cuda-toolkit 13.0.3", "nvidia-cublas==13.1.1.3.*; extra == 'cublas'")
    found = fixes(missing("libcublas.so.13"), (torch, toolkit), gpu="9.0")
    assert found[0].command == f"{PIP} install 'nvidia-cublas==13.1.1.3.*'"


def test_no_library_is_added_that_the_driver_or_another_package_cannot_bear():
    app = package("app 1")
    assert not fixes(missing("libcudart.so.13"), (app,), driver="550")[0].command
    found = fixes(missing("libcudnn.so.8"), (app, TORCH, CUDNN))[0]
    assert (found.command, found.text[:13]) == (None, "replace app 1")


def test_two_owners_that_are_both_required_get_no_command():
    twin = (package("nvidia-cudnn-cu12 9.10"), package("jax-cuda12-plugin 1", "nvidia-cudnn-cu12"))
    clash = Clash(paths=("libcudnn.so.9",), owners=("nvidia-cudnn-cu12", "nvidia-cudnn-cu13"))
    cause = TwoOwners(libraries=clash.paths, clash=clash, titles=(), keep="nvidia-cudnn-cu13")
    found = fixes(cause, (TORCH, CUDNN, *twin))[0]
    assert found.command is None
    assert found.text.startswith("replace jax-cuda12-plugin 1 with")


def test_cudnn_goes_back_only_where_that_is_allowed():
    cudnn = package("nvidia-cudnn-cu12 9.14.0.64")
    refused = Refused(loader=None, error=209, paths=(), failing=1, total=1, targets=frozenset())
    failure = NoKernelImage(refused=refused, capabilities=("6.1",))
    cause = InDependency(failure=failure, library="cuDNN", package=cudnn.name, users=("app",))
    for wants, command in (
        ("~=9.0", f"{PIP} install 'nvidia-cudnn-cu12==9.10.*'"),
        (">9.12", None),
    ):
        packages = (package("app 1", f"nvidia-cudnn-cu12{wants}"), cudnn)
        found = fixes(cause, packages)
        assert found[0].command == command


def test_variables():
    terminal = Terminal(env={"LD_LIBRARY_PATH": "/my libs:/old/"})
    options = {
        "terminal": terminal,
        "remedy": TakeOffPath(variable="LD_LIBRARY_PATH", entry="/old"),
    }
    found = fixes("shadowed-library", (TORCH,), **options)
    assert found[0].command == "export LD_LIBRARY_PATH='/my libs'"
    tools = (
        Compiler(package="triton", tool="ptxas", variable="TRITON_PTXAS_PATH", below_major=10),
        Compiler(package="triton", tool="ptxas", variable="BLACKWELL", from_major=10),
    )
    triton = (package("triton 3.6.0"),)
    found = fixes("compiler-too-old", triton, gpu="12.1", links=Links(compilers=tools))
    assert found[0].command.split("\n") == [
        f"{PIP} install --no-deps 'nvidia-cuda-nvcc-cu12==12.9.*'",
        "export BLACKWELL=/env/site/nvidia/cuda_nvcc/bin/ptxas",
    ]


def test_odd_metadata_never_reaches_a_command():
    for name, version in (("--target=x", "1"), ("lib", "1;reboot")):
        packages = (package("app 1"), Package(name=name, version=version))
        found = fixes(missing("libx.so", listed_by=name), packages)
        assert [fix.command for fix in found] == [None, None]


def test_only_wheels_that_the_new_torch_overwrites_are_uninstalled():
    others = map(package, ("nvidia-cutlass-dsl-libs-cu13 4", "nvidia-cuda-nvcc-cu11 11.8"))
    command = fixes("no-kernel-image", (TORCH, CUDNN, *others))[0].command
    assert command.startswith(f"{PIP} uninstall -y nvidia-cudnn-cu13\n")
    on_windows = fixes("no-kernel-image", (TORCH, CUDNN), platform="windows-x86_64")[0].command
    assert "uninstall" not in on_windows


def test_a_missing_cudnn_suits_the_gpu_and_the_packages_cuda():
    app, needs = package("app 1", cuda="12.4"), "libcudnn.so.9"
    for gpu, series in (("6.1", "9.10"), ("9.0", "9")):
        command = fixes(missing(needs), (app,), gpu=gpu)[0].command
        assert f"'nvidia-cudnn-cu12=={series}.*'" in command
    newer = (app._replace(cuda="13.0"),)
    assert not fixes(missing(needs), newer, gpu="9.0", driver="550")[0].command


@pytest.mark.parametrize(
    "packages",
    [
        ["torch 2.10.0.dev20251001+cu130"],
        ["torch 2.9.0a0+145a3a7"],
        ["torchvision 0.24.1", "torch 2.9.1+cu130"],
    ],
)
def test_a_build_is_never_reinstalled_from_an_index_that_lacks_it(packages):
    installed = tuple(map(package, packages))
    cause = missing("libx.so", listed_by=installed[0].name)
    fix = fixes(cause, installed, platform="linux-aarch64")[0]
    assert (fix.command, fix.text.endswith("from where it came")) == (None, True)


def test_torch_stays_where_an_extension_must_be_replaced_anyway():
    packages = (package("app 1", "torch==1.13.1"), TORCH)
    found = fixes("wrong-torch", packages, gpu="9.0", binaries=(extension("app", 12),))
    assert found[0].text.startswith("replace app 1 with a build for torch 2.12.1+cu130")


def test_the_loader_is_shown_the_folder_that_pip_writes_to():
    environment = VENV._replace(site_packages=("/project", "/env/site"))
    options = {"gpu": "9.0", "environment": environment}
    command = fixes(missing("libcublas.so.12"), (package("app 1"),), **options)[0].command
    assert "LD_LIBRARY_PATH=/env/site/nvidia/cublas/lib" in command
