"""The public functions take numbers where they are natural, and name a wrong argument."""

from pathlib import Path

import pytest

import gpuwhy

WHEEL = Path(__file__).parents[2] / "examples/saxpy-1.0-py3-none-linux_x86_64.whl"


def test_numbers_mean_what_their_text_does():
    numbers = gpuwhy.check(WHEEL, gpus=[9.0], driver=580, env={"CUDA_FORCE_PTX_JIT": 1})
    assert numbers == gpuwhy.check(WHEEL, gpus="9.0", driver="580", env={"CUDA_FORCE_PTX_JIT": "1"})
    assert gpuwhy.pick_archs(gpus=4090, cuda=12.8) == gpuwhy.pick_archs(gpus="4090", cuda="12.8")
    assert gpuwhy.explain(209, look=False).errors[0].cuda_error == 209


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gpus", None),
        ("gpus", [True]),
        ("driver", 570.10),
        ("python_version", 3.10),
        ("env", "A=1"),
    ],
)
def test_a_wrong_type_is_named(name, value):
    with pytest.raises(TypeError, match=f"^{name} takes"):
        gpuwhy.check(WHEEL, **{"gpus": "T4", name: value})


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        ("probe", "timeout", "5"),
        ("probe", "expect_gpus", "8"),
        ("probe", "kernel_log", 0),
        ("probe_slurm", "partition", 7),
        ("probe_slurm", "srun_options", "--account=a"),
        ("probe_slurm", "program", ["python", 3]),
        ("probe_slurm", "timeout", None),
        ("shim_env", "folder", 7),
        ("unlock_plan", "targets", ["all"]),
        ("unlock_report", "compare", 7),
    ],
)
def test_every_function_names_a_wrong_type(function, name, value):
    with pytest.raises(TypeError, match=f"^{name} takes"):
        getattr(gpuwhy, function)(**{name: value})


def test_targets_in_a_list_are_named():
    with pytest.raises(TypeError, match=r"^targets takes text, not list"):
        gpuwhy.scan([WHEEL])
