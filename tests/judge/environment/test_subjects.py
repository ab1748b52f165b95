"""Who decides a verdict, and how a fault reaches those that use its package."""

import json
import re
import subprocess
import sys
import time

import pytest

from tests.support.binaries import fatbin
from tests.support.environments import EXTENSION, MODERN, Conda, alarms, finding, shared

OLD, HOPPER = fatbin("sm_50", "sm_60"), fatbin("sm_90")
NUMPY_1 = b"numpy.core._multiarray_umath\0numpy.core.multiarray failed to import\0"


def python_only(venv, name, source="x = 1", requires=()):
    return venv.install(name, "1", {f"{name}/__init__.py": source}, requires)


def verdicts(result):
    return {p.name: p.verdict for p in result.results[0].packages if p.subject}


def test_only_what_nothing_requires_decides(venv, monkeypatch):
    monkeypatch.chdir(venv.prefix)
    venv.app(requires=["kernels"]).app("kernels", OLD)
    result = venv.check()
    assert (result.verdict, verdicts(result)) == ("partial", {"app": "partial"})
    assert finding(result, "no-kernel-image").details["loses"] == "what app does with kernels"
    assert venv.check("kernels").verdict == "fails"


def test_packages_that_require_each_other_still_have_a_subject(venv):
    assert (
        venv.app("a", OLD, requires=["b"]).app("b", OLD, requires=["a"]).check().verdict == "fails"
    )


def test_an_extra_that_nobody_chose_excuses_no_package(venv):
    venv.app(requires=["kernels; extra == 'test'"]).app("kernels", OLD)
    assert venv.check().verdict == "fails"


def test_a_foundation_fails_those_that_require_it_even_at_second_hand(venv):
    python_only(venv.torch(code=OLD), "models", requires=["torch"])
    python_only(venv, "tools", requires=["torch"])
    python_only(venv, "chat", requires=["models", "tools"])
    result = venv.check()
    assert verdicts(result) == {"chat": "fails"}
    assert finding(result, "no-kernel-image").package == "torch"


def test_a_named_package_uses_the_framework_of_its_extra(venv):
    python_only(venv.torch(code=OLD), "models", requires=["torch; extra == 'torch'"])
    assert venv.check("models").verdict == "fails"


def test_a_mere_wrapper_shares_the_verdict_of_its_one_gpu_package(venv):
    python_only(venv.app("kernels", OLD), "front", requires=["kernels"])
    assert verdicts(venv.check()) == {"front": "fails"}


def test_kernels_for_newer_gpus_sink_nobody_who_has_code_of_its_own(venv):
    venv.app(requires=["fast"]).app("fast", HOPPER)
    assert alarms(venv.check(gpu="A100")) == ("runs", [])
    assert venv.check(gpu="5090").verdict == "partial"


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("import kernels", "fails"),
        ("from .inner import x", "fails"),
        ("try:\n    import kernels\nexcept ImportError:\n    pass", "partial"),
        ('"""\nimport kernels\n"""', "partial"),
    ],
)
def test_a_dependency_that_cannot_be_imported_fails_whoever_imports_it(venv, source, verdict):
    more = {"app/__init__.py": source, "app/inner.py": "from kernels import run"}
    venv.app(requires=["kernels"], more=more).app("kernels", needed=["libabsent.so"])
    assert venv.check().verdict == verdict


def test_an_extension_that_the_import_loads_must_load(venv):
    extra = {f"app/_extra.{EXTENSION}": shared(needed=["libabsent.so"])}
    assert venv.app(more=extra).check().verdict == "partial"
    assert (
        venv.app(more={**extra, "app/__init__.py": "from . import _extra"}).check().verdict
        == "fails"
    )


def test_condas_library_package_is_the_core_of_the_one_that_links_it(tmp_path):
    conda = Conda(tmp_path / "env").add("libsearch", "1", {"lib/libsearch.so": shared(OLD)})
    files = {
        "lib/python3.12/site-packages/search/__init__.py": "from . import _C",
        f"lib/python3.12/site-packages/search/_C.{EXTENSION}": shared(needed=["libsearch.so"]),
    }
    assert verdicts(conda.add("search", "1", files, ["libsearch"]).check())["search"] == "fails"


def test_a_build_for_cpus_is_a_note_beside_another_framework(venv):
    venv.torch(cuda=None)
    assert alarms(venv.check()) == ("fails", ["cpu-only-build"])
    venv.nvidia("nvidia-cublas-cu12", "12.8", "cublas/lib/libcublas.so.12", MODERN)
    assert venv.check().verdict == "fails"
    assert alarms(venv.app("simulator").check()) == ("runs", [])
    assert venv.check("torch").verdict == "fails"


def test_a_side_library_names_its_feature_or_is_a_note(venv):
    venv.app(needed=["libcusparseLt.so.0"], runpath="$ORIGIN/../nvidia/lib")
    venv.nvidia("nvidia-cusparselt-cu12", "0.6", "lib/libcusparseLt.so.0", fatbin("sm_80", "sm_90"))
    assert alarms(venv.check(gpu="T4")) == ("runs", [])
    lost = finding(venv.check(gpu="5090"), "dependency-lacks-gpu").details["loses"]
    assert lost == "2:4 sparsity, through cuSPARSELt"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("ctypes.CDLL(folder / 'libcufft.so.99')", ("runs", [])),
        ("ctypes.CDLL(name)", ("partial", ["library-off-path"])),
        ("x = 1", ("fails", ["library-off-path"])),
    ],
)
def test_a_library_in_another_wheel_is_found_on_evidence(venv, source, expected):
    venv.app(needed=["libcufft.so.99"], more={"app/start.py": source})
    venv.nvidia("nvidia-cufft", "99", "cufft/lib/libcufft.so.99")
    assert alarms(venv.check()) == expected
    assert alarms(venv.check(env={"LD_LIBRARY_PATH": f"{venv.site}/nvidia/cufft/lib"}))[0] == "runs"


def test_a_dependency_may_load_its_own_library(venv):
    files = {"libmem/load.py": "CDLL('libmem.so')", "libmem/lib64/libmem.so": shared()}
    venv.install("libmem", "1", files).app(needed=["libmem.so"], requires=["libmem"])
    assert alarms(venv.check()) == ("runs", [])


def test_what_an_import_of_torch_would_load_is_partial(venv):
    venv.torch(needed=["libnccl.so.99"]).nvidia("nvidia-nccl-cu12", "2", "nccl/lib/libnccl.so.99")
    result = venv.app(needed=["libnccl.so.99"]).check()
    assert alarms(result) == ("partial", ["library-off-path"])
    assert "after `import torch`" in finding(result, "library-off-path").message
    assert venv.app(needed=["libnccl.so.99"], requires=["torch"]).check().verdict == "runs"


@pytest.mark.parametrize(
    ("constants", "numpy", "verdict"),
    [
        (NUMPY_1, "2.1.0", "fails"),
        (NUMPY_1, "1.26.4", "runs"),
        (b"numpy._core._multiarray_umath\0" + NUMPY_1, "2.1.0", "runs"),
        (b"numpy.core.multiarray\0", "2.1.0", "partial"),
    ],
)
def test_an_extension_for_numpy_1(venv, constants, numpy, verdict):
    venv.install("numpy", numpy, {"numpy/__init__.py": "x"}).app(data=constants)
    assert alarms(venv.check()) == (verdict, ["numpy-too-new"] * (verdict != "runs"))


@pytest.mark.parametrize(
    ("requirement", "installed", "verdict"),
    [
        ("numpy<2", "2.1.0", "fails"),
        ("numpy<2.1", "2.1.0", "partial"),
        ("numpy<2; python_version < '3'", "2.1.0", "runs"),
        ("helper==1.2", "1.3", "runs"),
        ("helper>=1.4", "1.3", "partial"),
        ("helper", None, "fails"),
        ("unused", None, "runs"),
    ],
)
def test_a_requirement_that_is_not_met(venv, requirement, installed, verdict):
    name = "os" if requirement == "unused" else re.match(r"\w+", requirement)[0]
    if installed:
        venv.install(name, installed, {f"{name}/__init__.py": "x"})
    venv.app(requires=[requirement], more={"app/__init__.py": f"import {name}"})
    assert alarms(venv.check()) == (verdict, ["unmet-requirement"] * (verdict != "runs"))


def test_a_file_of_an_unknown_kind_is_a_note_while_it_has_its_published_hash(venv, cli):
    venv.app(more={"app/future.fatbin": b"a format of next year"})
    assert (alarms(venv.check()), venv.check().errors) == (("runs", []), ())
    (venv.site / "app/future.fatbin").write_bytes(b"a format of next yeax")
    asked = "check", "--python", venv.prefix, "--gpu", "H100"
    assert cli(*asked).code == 2
    assert cli(*asked, "--ignore", "unreadable:app").code == 0


def test_a_waiver_for_one_package_leaves_the_others(venv):
    venv.app("One_App", OLD).app("two", OLD)
    assert verdicts(venv.check(ignore="no-kernel-image:one-app")) == {
        "One_App": "runs",
        "two": "fails",
    }
    assert venv.check(ignore=["no-kernel-image:one-app", "no-kernel-image:two"]).verdict == "runs"


def test_a_saved_scan_gets_the_verdict_of_its_environment(venv, cli, tmp_path):
    venv.app(needed=["libcufft.so.99"], requires=["kernels"]).app("kernels", OLD)
    venv.nvidia("nvidia-cufft", "99", "cufft/lib/libcufft.so.99")
    saved = tmp_path / "scan.json"
    saved.write_text(cli("scan", venv.prefix, "--json").out)
    (live,), (again,) = venv.check().results, venv.check(saved).results
    assert (again.verdict, again.plan) == (live.verdict, live.plan)
    assert str(venv.site / "nvidia/cufft/lib") in again.plan[0].command


def test_a_library_that_a_framework_opens_by_name_must_be_where_it_looks(venv):
    core = shared(MODERN, runpath="$ORIGIN/../nvidia/cublas/lib")
    header = '#define TF_CUBLAS_VERSION "12"\n#define TF_CUSOLVER_VERSION "11"\n'
    files = {
        "tensorflow/libtensorflow_framework.so.2": core,
        "tensorflow/include/third_party/gpus/cuda/cuda_config.h": header,
    }
    venv.for_another_cpu().install("tensorflow", "2.21.0", files)
    assert alarms(venv.check()) == ("fails", ["missing-library"])
    cublas = {f"nvidia/cublas/lib/{name}.so.12": shared() for name in ("libcublas", "libcublasLt")}
    venv.install("nvidia-cublas-cu12", "12.9", cublas)
    venv.nvidia("nvidia-cusolver-cu12", "11.7", "cusolver/lib/libcusolver.so.11")
    assert alarms(venv.check()) == ("fails", ["library-off-path"])
    path = {"LD_LIBRARY_PATH": f"{venv.site}/nvidia/cusolver/lib"}
    assert alarms(venv.check(env=path)) == ("runs", [])


def test_a_copy_that_only_an_optional_file_links_does_not_answer_to_a_name(venv):
    files = {
        f"cupy/_core/core.{EXTENSION}": shared(),
        f"cupy/cuda/jitify.{EXTENSION}": shared(needed=["libnvrtc.so.12"]),
    }
    venv.for_another_cpu().install("cupy-cuda12x", "13.6.0", files)
    venv.nvidia("nvidia-cuda-nvrtc-cu12", "12.9.86", "cuda_nvrtc/lib/libnvrtc.so.12")
    assert alarms(venv.check()) == ("fails", ["library-off-path"])


@pytest.mark.parametrize(
    ("calls", "driver", "expected"),
    [
        (["nvrtcGetPTX"], "580", ("fails", ["compiler-too-new"])),
        (["nvrtcGetPTX"], "590", ("runs", [])),
        (["nvrtcGetPTX", "nvrtcGetCUBIN"], "580", ("runs", [])),
        (["nvrtcGetCUBIN"], "550", ("fails", ["driver-too-old"])),
    ],
)
def test_a_plugin_that_compiles_with_nvrtc_needs_a_driver_for_its_output(
    venv, calls, driver, expected
):
    calls = ["nvrtcCompileProgram", *calls]
    host = {"sim/__init__.py": "x = 1", "sim/lib/libsim.so": shared()}
    venv.for_another_cpu().install("sim", "1", host, ["sim-cuda"]).app("bystander", MODERN)
    needed, runpath = ["libsim.so", "libnvrtc.so.13"], "$ORIGIN/../../nvidia/cu13/lib"
    plugin = shared(needed=needed, runpath=runpath, imports=calls)
    venv.install("sim-cuda", "1", {"sim/plugins/libsimcuda.so": plugin})
    venv.nvidia("nvidia-cuda-nvrtc", "13.1.80", "cu13/lib/libnvrtc.so.13", exports=calls)
    result = venv.check(driver=driver)
    assert alarms(result) == expected
    if "compiler-too-new" in expected[1]:
        assert result.results[0].plan[0].command.endswith("'nvidia-cuda-nvrtc==13.0.*'")


@pytest.mark.parametrize(
    ("line", "module", "verdict"),
    [
        ("from base.tools import gone", "kept = 1", "fails"),
        ("import base.tools.gone", "kept = 1", "fails"),
        ("from base.absent import kept", "kept = 1", "fails"),
        ("from base.tools import kept", "kept = 1", "runs"),
        ("from base import tools", "kept = 1", "runs"),
        ("from base.tools import gone", "from os import *", "runs"),
        ("from base.tools import gone", "def __getattr__(name): ...", "runs"),
        ("import base.tools.gone", "sys.modules[__name__] = Proxy()", "runs"),
        ("try:\n    from base.tools import gone\nexcept ImportError: ...", "kept = 1", "runs"),
        ("sys.modules['base.absent'] = shim\nimport base.absent", "kept = 1", "runs"),
    ],
)
def test_a_name_that_a_dependency_has_dropped(venv, line, module, verdict):
    venv.install("base", "2.1", {"base/__init__.py": "x = 1", "base/tools.py": module})
    result = venv.app(requires=["base>=1.1"], more={"app/__init__.py": line}).check()
    assert result.verdict == verdict
    assert verdict == "runs" or result.results[0].plan[0].command.endswith("install 'base<2'")


def test_a_plugin_that_requires_its_host_is_the_subject(venv):
    python_only(venv, "host", requires=['host-gpu; extra == "gpu"']).app("other")
    files = {f"host_gpu/_C.{EXTENSION}": shared(OLD)}
    assert verdicts(venv.install("host-gpu", "1", files, ["host"]).check())["host-gpu"] == "fails"


def test_a_library_with_a_set_of_modules_for_each_generation(venv):
    sets = fatbin("sm_75", "compute_100"), fatbin("sm_80"), fatbin("sm_120")
    venv.nvidia("nvidia-cutensor-cu12", "2.9", "cutensor/lib/libcutensor.so.2", *sets)
    venv.app(needed=["libcutensor.so.2"], runpath="$ORIGIN/../nvidia/cutensor/lib")
    assert [venv.check(gpu=gpu).verdict for gpu in ("A100", "H100")] == ["runs", "partial"]


def test_nvidias_leftovers_do_not_speak_for_an_environment(venv):
    venv.nvidia("nvidia-cublas-cu12", "12.9", "cublas/lib/libcublas.so.12", MODERN)
    assert venv.check().verdict == "runs"
    assert python_only(venv, "app").check().verdict == "no-gpu-code"


def test_a_wheel_for_cpus_over_condas_build_for_cuda(tmp_path):
    conda, site = Conda(tmp_path / "env"), "lib/python3.12/site-packages"
    conda.add("boost", "4.4", {f"{site}/boost/__init__.py": "x = 1"}, ["__cuda"])
    conda.install("boost", "4.7", {"boost/__init__.py": "x = 2", "boost/libboost.so": shared()})
    result = conda.check()
    assert alarms(result) == ("fails", ["cpu-only-build"])
    assert result.results[0].plan[0].command.endswith("--force-reinstall boost=4.4=h0_0")


def test_operators_for_a_torch_that_is_neither_required_nor_installed_are_optional(venv):
    operators = {f"app/ops.{EXTENSION}": shared(MODERN, needed=["libtorch_cuda.so"])}
    assert alarms(venv.app(more=operators).check()) == ("runs", [])
    assert venv.app(more=operators, requires=["torch"]).check().verdict == "fails"


def test_a_package_may_list_the_libraries_that_it_loads_in_a_file(venv):
    venv.for_another_cpu().nvidia("nvidia-cufft-cu12", "11.0", "cufft/lib/libcufft.so.11")
    code = "for name in load('preload.json'): CDLL(name)"
    more = {"app/loader.py": code, "app/preload.json": '["libcufft.so.11"]'}
    assert alarms(venv.app(needed=["libcufft.so.11"], more=more).check()) == ("runs", [])


def test_static_libraries_with_wider_code_do_not_stand_in_for_a_projects_own(venv):
    own = fatbin("sm_75", "sm_80", "sm_90")
    linked = fatbin("sm_60", "sm_75", "sm_80", "sm_90"), fatbin("sm_60", "sm_70", "sm_80", "sm_90")
    assert venv.app("app", own, own, *linked, *linked).check(gpu="GTX 1080").verdict == "fails"
    assert venv.app("app", own, *linked, own, *linked).check(gpu="GTX 1080").verdict == "runs"


def test_a_module_that_the_import_needs_and_nobody_requires(venv):
    venv.app(more={"app/__init__.py": "import os, tomllib\nimport tables"})
    assert alarms(venv.check()) == ("fails", ["unmet-requirement"])
    (venv.site / "__editable__.tables-1.pth").write_text("import finder")
    assert alarms(venv.check()) == ("runs", [])


def test_a_library_whose_every_build_is_for_another_torch(venv):
    venv.torch(exports=["_ZN3c103nowEv"])
    old, new = (
        shared(needed=["libtorch_cpu.so"], imports=[f"_ZN3c103{n}Ev"]) for n in ("old", "now")
    )
    files = {
        "graphs/__init__.py": "x = 1",
        "graphs/libops_2.0.so": old,
        "graphs/libops_2.1.so": old,
    }
    assert alarms(venv.install("graphs", "1", files).check()) == ("partial", ["wrong-torch"])
    assert (
        venv.install("graphs", "1", {**files, "graphs/libops_2.7.so": new}).check().verdict
        == "runs"
    )


def test_a_wrapper_rests_on_the_outermost_of_the_gpu_packages_that_it_requires(venv):
    venv.app("core", OLD).app("renderer", OLD, requires=["core"])
    assert verdicts(python_only(venv, "tool", requires=["core", "renderer"]).check()) == {
        "tool": "fails"
    }


@pytest.mark.parametrize(
    ("source", "links", "verdict"),
    [
        ("import torch; from . import _C", [], "fails"),
        ("import torch\ntry:\n    from . import _C\nexcept ImportError: ...", [], "partial"),
        ("from . import _C", ["libgeneral.so"], "partial"),
    ],
)
def test_kernels_for_single_chips_may_be_only_fast_paths(venv, source, links, verdict):
    venv.torch().install("general", "1", {"general/libgeneral.so": shared(MODERN)})
    more = {"app/__init__.py": source.replace("; ", "\n")}
    venv.app("app", fatbin("sm_90a"), needed=links, runpath="$ORIGIN/../general", more=more)
    assert verdicts(venv.check(gpu="A100"))["app"] == verdict


def test_many_packages_are_each_read_for_their_own_imports(venv):
    venv.install("base", "2.1", {"base/__init__.py": "x = 1", "base/tools.py": "kept = 1"})
    for number in range(8):
        line = f"from base.tools import {'gone' if number in (2, 7) else 'kept'}"
        venv.app(f"app{number}", requires=["base"], more={f"app{number}/__init__.py": line})
    time.sleep(0.06)  # only files that have settled are read in several processes
    failing = [name for name, verdict in verdicts(venv.check()).items() if verdict != "runs"]
    assert failing == ["app2", "app7"]


def test_what_children_read_of_many_packages_counts(venv):
    venv.install("numpy", "2.1.0", {"numpy/__init__.py": "x = 1"})
    for number in range(8):
        more = {f"app{number}/__init__.py": "import absent" * (number == 5) + "\nfrom . import _C"}
        venv.app(f"app{number}", data=NUMPY_1 * (number == 1), more=more)
    time.sleep(0.06)
    # A process of its own, as one with several threads is never forked.
    command = [sys.executable, "-m", "gpuwhy", "--python", venv.prefix, "--gpu", "H100", "--json"]
    done = subprocess.run([*command, "--no-cache"], capture_output=True)
    packages = json.loads(done.stdout)["results"][0]["packages"]
    assert [each["name"] for each in packages if each["verdict"] == "fails"] == ["app1", "app5"]
