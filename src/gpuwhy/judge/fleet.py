"""Sorts many machines into kinds, and says what holds across them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence

from gpuwhy.facts.architectures import can_drive
from gpuwhy.facts.capability import Capability
from gpuwhy.facts.drivers import BRANCHES, parse_version
from gpuwhy.facts.gpu_names import JETSON
from gpuwhy.facts.node_ranges import fold, in_order
from gpuwhy.judge.placement import kubernetes_terms, slurm_constraint, slurm_exclude
from gpuwhy.model.finding import EXIT_GOOD, exit_code
from gpuwhy.model.fleet import Drift, DriverUse, Fleet, Kind, Nodes
from gpuwhy.model.machine import Card, Gpu, Machine
from gpuwhy.record import Record

# The verdict for a machine's GPUs on a sound host with this driver.
Trial = Callable[[Machine, str | None], str]

_OWN_TO_A_NODE = frozenset(("host", "labels", "sources", "gpus", "bus"))
_OWN_TO_A_GPU = frozenset(("uuid", "pci_address", "node", "memory_bytes", "mig_instances"))


class Judged(Record):
    """The machines of one kind, and the answer for the first."""

    machines: tuple[Machine, ...]
    verdict: str
    results: tuple[int, ...]


def group_alike(machines: Iterable[Machine]) -> list[list[Machine]]:
    """Any field that is not named above as a node's own makes another kind, to be safe."""
    groups: dict[Hashable, dict[object, Machine]] = {}
    shared = [name for name in Machine._fields if name not in _OWN_TO_A_NODE]
    # Nodes read from one file share their parts, so most keys need no second look.
    known: dict[tuple[int, ...], tuple[Machine, dict[object, Machine]]] = {}
    for place, machine in enumerate(machines):
        values = [getattr(machine, name) for name in shared]
        parts = (id(machine.gpus), id(machine.bus), *map(id, values))
        if parts not in known:
            devices = frozenset(map(_device_key, _devices(machine)))
            known[parts] = machine, groups.setdefault((*values, devices), {})
        known[parts][1][machine.host or place] = machine
    return [list(group.values()) for group in groups.values()]


def _devices(machine: Machine) -> list[Gpu | Card]:
    return [*machine.gpus, *machine.bus]


def _device_key(device: Gpu | Card) -> Hashable:
    fields = vars(device)
    common = tuple(fields[name] for name in device._fields if name not in _OWN_TO_A_GPU)
    if isinstance(device, Card):
        # A finding names the card at fault.
        return common, device.state not in (None, "ready") and device.pci_address
    return common, device.mig_instances is None, bool(device.mig_instances)


def summarise(judged: Sequence[Judged], trial: Trial, *, strict: bool) -> Fleet:
    def passes(verdict: str) -> bool:
        return exit_code(verdict, strict=strict) == EXIT_GOOD

    good = [m for each in judged if passes(each.verdict) for m in each.machines]
    bad = [m for each in judged if not passes(each.verdict) for m in each.machines]
    upgrades: dict[int, list[Machine]] = {}
    repair: list[Machine] = []
    other_build: list[Machine] = []
    for each in judged:
        first = each.machines[0]
        if passes(each.verdict) or each.verdict in ("unknown", "no-gpu-code"):
            continue
        if passes(trial(first, first.driver.version)) or not (first.gpus or first.bus):
            repair += each.machines
        elif branch := next((b for b in _newer(first) if passes(trial(first, str(b)))), None):
            upgrades.setdefault(branch, []).extend(each.machines)
        else:
            other_build += each.machines
    return Fleet(
        count=len(good) + len(bad),
        runs_on=_nodes(good),
        kinds=tuple(map(_kind, _by_first_node(judged))),
        drivers=_drivers(good + bad),
        drift=_drift(judged),
        upgrades=tuple(_use(str(branch), upgrades[branch]) for branch in sorted(upgrades)),
        needs_repair=_nodes(repair) if repair else None,
        needs_other_build=_nodes(other_build) if other_build else None,
        slurm_exclude=slurm_exclude(bad),
        slurm_constraint=slurm_constraint(good, bad),
        kubernetes_terms=kubernetes_terms(good, bad),
    )


def _newer(machine: Machine) -> list[int]:
    """Branches that could be installed, from its own on. A Jetson's comes with its system."""
    found = {device.compute_capability for device in _devices(machine)}
    if not machine.driver.version or found & JETSON.keys():
        return []
    own = parse_version(machine.driver.version)[0]
    capabilities = [Capability.parse(text) for text in found if text]
    return [b for b in BRANCHES if b >= own and all(can_drive(b, each) for each in capabilities)]


def _nodes(machines: Sequence[Machine]) -> Nodes:
    return Nodes(nodes=fold(m.host for m in machines if m.host), count=len(machines))


def _use(driver: str, machines: Sequence[Machine]) -> DriverUse:
    return DriverUse(driver=driver, **vars(_nodes(machines)))


def _by_first_node(judged: Sequence[Judged]) -> list[Judged]:
    firsts = [min(m.host or "~" for m in each.machines) for each in judged]
    rank = {name: place for place, name in enumerate(in_order(firsts))}
    return [each for _, each in sorted(zip(firsts, judged, strict=True), key=lambda p: rank[p[0]])]


def _models(machine: Machine) -> tuple[str, ...]:
    names = (
        f"{name.removeprefix('NVIDIA ')} ({device.compute_capability or '?'})"
        if (name := device.name or device.chip or device.pci_id)
        else device.compute_capability or "?"
        for device in machine.gpus or machine.bus
    )
    return tuple(sorted(set(names)))


def _kind(judged: Judged) -> Kind:
    first = judged.machines[0]
    return Kind(
        **vars(_nodes(judged.machines)),
        verdict=judged.verdict,
        status=first.status,
        reason=first.reason,
        gpus=_models(first),
        driver=first.driver.version,
        platform=first.platform,
        host_checked=first.origin == "probe" and first.platform is not None,
        results=judged.results,
    )


def _drivers(machines: Iterable[Machine]) -> tuple[DriverUse, ...]:
    """Commonest first, and the newest of equals."""
    users: dict[str, list[Machine]] = {}
    for machine in machines:
        if machine.driver.version:
            users.setdefault(machine.driver.version, []).append(machine)
    ranked = sorted(users, key=lambda text: (len(users[text]), parse_version(text)), reverse=True)
    return tuple(_use(version, users[version]) for version in ranked)


def _drift(judged: Sequence[Judged]) -> tuple[Drift, ...]:
    peers: dict[tuple[str, ...], list[Machine]] = {}
    for each in judged:
        peers.setdefault(_models(each.machines[0]), []).extend(each.machines)
    uses = [_drivers(machines) for models, machines in peers.items() if models]
    return tuple(Drift(**vars(use), usual=each[0].driver) for each in uses for use in each[1:])
