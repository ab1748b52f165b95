"""Which driver and GPUs are here?"""

from __future__ import annotations

from gpuwhy.machine.host import current
from gpuwhy.machine.live.ioctl import PATIENCE_SECONDS, start_asking

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike

    from gpuwhy.model.machine import Machine


def probe(
    *,
    health: bool = False,
    redact: bool = False,
    wake: bool = False,
    all_gpus: bool = False,
    timeout: float = PATIENCE_SECONDS,
    expect_gpus: int | None = None,
    kernel_log: str | PathLike[str] | None = None,
) -> Machine:
    """This machine's driver and GPUs. With none, `status` and `reason` say why.

    health: also judge host and hardware, and return a HealthResult: a Machine with findings.
    redact: leave out UUIDs, the host's name and the names of home folders.
    wake: ask a sleeping laptop GPU too, for its name and memory.
    all_gpus: also list GPUs that this process may not open, as in a Slurm job without them.
    timeout: the seconds to wait for any one answer of the driver.
    expect_gpus: fail a host with fewer GPUs than this. It implies `health`.
    kernel_log: a file to take Xids from, in place of the kernel's own log. It implies `health`.
    """
    if type(timeout) not in (int, float) or expect_gpus is not None or kernel_log is not None:
        from gpuwhy.commands.entry import checked_arguments  # a plain probe starts without it

        checked_arguments(probe, timeout=timeout, expect_gpus=expect_gpus, kernel_log=kernel_log)
    if not 0 < timeout <= 86400:
        from gpuwhy.model.errors import UsageError

        raise UsageError(f"the time-out must be between 0 and 86400 seconds, not {timeout:g}")
    check_count(expect_gpus)
    host, reading = current(), None
    if health or expect_gpus or kernel_log is not None:
        from gpuwhy.machine.live.nvml_health import start_reading

        reading = start_reading(host, wake=wake)
    answer = start_asking(host, wake=wake)
    # Imported while the driver works: the two take about as long.
    from gpuwhy.machine.live.probe import probe_live

    machine = probe_live(wake=wake, all_gpus=all_gpus, timeout=timeout, answer=answer)
    if reading:
        from gpuwhy.judge.host.health import judge_health  # while NVML is still at work
        from gpuwhy.machine.live.hardware import finish_reading

        hardware = finish_reading(host, machine, reading, timeout)
        if kernel_log is not None:
            from gpuwhy.machine.fleet.files import with_kernel_log

            hardware = with_kernel_log(hardware, str(kernel_log))
        machine = machine._replace(hardware=hardware._replace(expected_gpus=expect_gpus))
    if redact:
        from gpuwhy.machine.live.redact import redacted

        machine = redacted(machine)
    return judge_health(machine) if reading else machine


def check_count(expect_gpus: int | None) -> None:
    if expect_gpus is not None and expect_gpus < 1:
        from gpuwhy.model.errors import UsageError

        raise UsageError(f"--expect-gpus takes a number from 1, not {expect_gpus}")
