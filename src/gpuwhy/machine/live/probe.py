"""The live host as a Machine. Later sources are asked, and imported, only to fill a gap."""

from __future__ import annotations

from gpuwhy.facts.chips import capability_of, chip_by_device, is_integrated
from gpuwhy.machine.host import HOST, current
from gpuwhy.machine.live import system as files
from gpuwhy.machine.live.ioctl import PATIENCE_SECONDS, start_asking
from gpuwhy.machine.live.libcuda import find_libcuda
from gpuwhy.machine.live.search import find_library
from gpuwhy.machine.live.system import Survey
from gpuwhy.model.machine import Card, Driver, Gpu, Machine, MigInstance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gpuwhy.machine.host import Answer


def probe_live(
    *,
    wake: bool = False,
    all_gpus: bool = False,
    timeout: float = PATIENCE_SECONDS,
    answer: Answer | None = None,
) -> Machine:
    """`answer` is from `start_asking`, where the caller has made a head start."""
    host = current()
    answer = answer or start_asking(host, wake=wake)
    survey = Survey(host, wake=wake, timeout=timeout)
    if host.system == "linux":
        _ask_kernel(survey, answer)
    if not _is_complete(survey):
        from gpuwhy.machine.live.fallbacks import fill_gaps

        fill_gaps(survey, all_gpus=all_gpus)
    machine = _assemble(survey)
    if machine.gpus and machine.system.uvm == "ready" and not _lacks_library(machine):
        return machine
    from gpuwhy.machine.live.status import with_status

    return with_status(host, machine, hung=survey.hung)


def _ask_kernel(survey: Survey, answer: Answer) -> None:
    host = survey.host
    bus = files.read_bus(host)
    version, source, flavour = files.read_module(host)
    if version:  # while the driver is still at work
        survey.libcuda = find_libcuda(host, version, survey.system.kind)
    found = answer(survey.timeout)
    said = found.pop(HOST)
    survey.hung = said.get("hung", False)
    survey.system = survey.system._replace(control=said.get("control"), uvm=said.get("uvm"))
    survey.driver = Driver(module=flavour)
    survey.set_driver(said.get("version"), "ioctl")
    survey.set_driver(version, source)
    for address in sorted({*(bus or ()), *found}):
        card = {**(bus or {}).get(address, {}), **found.get(address, {})}
        # On Tegra the driver also lists a display engine, which is on no bus.
        unplaced = "kernel_driver" not in card and not card.get("gpu", {}).get("chip_id")
        if card.get("state") != "display" and not (survey.system.kind == "jetson" and unplaced):
            survey.cards[address] = card
    answers = f"GPUs that answer: {len(survey.gpus())} of {len(found)}"
    survey.tried("ioctl", "error" not in said, said.get("error", answers))
    listed = "it shows no PCI bus" if bus is None else f"NVIDIA GPUs on the bus: {len(bus)}"
    survey.tried("sysfs", bus is not None, listed)


def _is_complete(survey: Survey) -> bool:
    whole = all(
        (gpu := card.get("gpu")) and gpu.get("chip") and not (gpu.get("mig") or card["problem"])
        for card in survey.cards.values()
    )
    return whole and bool(survey.cards and survey.driver.version) and survey.system.kind != "jetson"


def _lacks_library(machine: Machine) -> bool:
    return machine.libcuda is not None and machine.libcuda.kind == "missing"


def _assemble(survey: Survey) -> Machine:
    host, system = survey.host, survey.system
    name, _, _, cpu = host.uname()
    cpu = {"amd64": "x86_64", "arm64": "aarch64"}.get(cpu.lower(), cpu)
    env = {key: host.environ[key] for key in files.VARIABLES if key in host.environ}
    bus = [_card(address, fields) for address, fields in survey.cards.items()]
    pairs = list(zip(bus, survey.cards.values(), strict=True))
    gpus = tuple(_gpu(card, fields["gpu"]) for card, fields in pairs if "gpu" in fields)
    # libcuda lists only the visible ones.
    if "CUDA_VISIBLE_DEVICES" in env and all(gpu.source != "libcuda" for gpu in gpus):
        gpus = _with_visibility(gpus, env)
    libcuda = None
    if host.system == "linux":
        libcuda = survey.libcuda or find_libcuda(host, survey.driver.version, system.kind)
        opens = system.control not in ("no-node", "failed")
        has_nodes = opens or any(card.state == "ready" for card in bus)
        way = files.handover(host, system, has_nodes, libcuda.kind != "missing")
        system = system._replace(
            handover=way,
            address_space_bytes=files.address_space_cap(host),
            shared_memory_bytes=files.shared_memory_size(host) if len(gpus) > 1 else None,
        )
        if system.kind == "wsl2":
            libcuda = libcuda._replace(plain_name=any(find_library(host, "libcuda.so")))
    return Machine(
        host=name or None,
        platform=f"{host.system}-{cpu}",
        glibc=host.glibc(),
        driver=survey.driver,
        libcuda=libcuda,
        gpus=gpus,
        env=env,
        notes=tuple(survey.notes),
        bus=tuple(card for card in bus if card.pci_address),
        system=system,
        sources=tuple(survey.attempts),
    )


def _with_visibility(gpus: tuple[Gpu, ...], env: dict[str, str]) -> tuple[Gpu, ...]:
    from gpuwhy.machine.live.visible import mark_visible

    # The variable counts only the GPUs that this process may open.
    marked = iter(mark_visible([gpu for gpu in gpus if gpu.visible], env))
    return tuple(next(marked) if gpu.visible else gpu for gpu in gpus)


def _card(address: str, fields: dict[str, Any]) -> Card:
    gpu = fields.get("gpu", {})
    chip = gpu.get("chip")
    # A chip that the driver names and no table knows is not to be guessed from its PCI id.
    if not chip and not gpu.get("chip_id") and len(fields.get("pci_id") or "") == 9:
        chip = chip_by_device(int(fields["pci_id"][5:], 16))
    return Card(
        pci_address=address if ":" in address else None,
        name=gpu.get("name") or fields.get("name"),
        chip=chip,
        compute_capability=gpu.get("compute_capability") or capability_of(chip),
        **{key: fields.get(key) for key in ("pci_id", "kernel_driver", "node", "state", "problem")},
    )


def _gpu(card: Card, fields: dict[str, Any]) -> Gpu:
    shared = ("name", "compute_capability", "pci_address", "chip", "pci_id")
    values = {"visible": True, **fields, **{key: getattr(card, key) for key in shared}}
    if is_integrated(card.chip):
        values.update(unified_memory=True, memory_bytes=None)
    elif values.get("unified_memory") is None:
        values["unified_memory"] = is_integrated(card.chip)
    if values.get("mig_instances") is not None:
        values["mig_instances"] = tuple(MigInstance(**each) for each in values["mig_instances"])
    return Gpu(**values)
