"""Which driver branches can drive which compute capability."""

from __future__ import annotations

from gpuwhy.facts.capability import Capability, canonical
from gpuwhy.record import Record


class Architecture(Record):
    family: str
    first_branch: int | None = None  # a floor: later boards of a family need later releases
    last_branch: int | None = None  # None while it is supported


# By capability, as a target's number. Sources: NVIDIA/open-gpu-kernel-modules,
# g_nv_name_released.h across releases; each capability's first toolkit; NVIDIA's legacy branches
# 390, 470 and 580. First branches before Volta are unverified. Jetson drivers come with JetPack.
ARCHITECTURES = {
    20: Architecture(family="Fermi", first_branch=None, last_branch=390),
    21: Architecture(family="Fermi", first_branch=None, last_branch=390),
    30: Architecture(family="Kepler", first_branch=295, last_branch=470),
    35: Architecture(family="Kepler", first_branch=304, last_branch=470),
    37: Architecture(family="Kepler", first_branch=340, last_branch=470),
    50: Architecture(family="Maxwell", first_branch=334, last_branch=580),
    52: Architecture(family="Maxwell", first_branch=343, last_branch=580),
    60: Architecture(family="Pascal", first_branch=361, last_branch=580),
    61: Architecture(family="Pascal", first_branch=367, last_branch=580),
    70: Architecture(family="Volta", first_branch=384, last_branch=580),
    75: Architecture(family="Turing", first_branch=410),
    80: Architecture(family="Ampere", first_branch=450),
    86: Architecture(family="Ampere", first_branch=455),
    89: Architecture(family="Ada", first_branch=520),
    90: Architecture(family="Hopper", first_branch=520),
    100: Architecture(family="Blackwell", first_branch=570),
    103: Architecture(family="Blackwell", first_branch=580),
    107: Architecture(family="Rubin", first_branch=615),
    110: Architecture(family="Blackwell", first_branch=580),
    120: Architecture(family="Blackwell", first_branch=570),
    121: Architecture(family="Blackwell", first_branch=580),
    32: Architecture(family="Kepler"),
    53: Architecture(family="Maxwell"),
    62: Architecture(family="Pascal"),
    72: Architecture(family="Volta"),
    87: Architecture(family="Ampere"),
    88: Architecture(family="Ampere"),
}
# Source: NVIDIA Driver Installation Guide, "Kernel Modules".
OPEN_MODULE_FROM = Capability((7, 5))
OPEN_MODULE_ONLY_FROM = Capability((10, 0))


def architecture_of(capability: Capability) -> Architecture | None:
    return ARCHITECTURES.get(canonical(capability).number)


def can_drive(branch: int, capability: Capability) -> bool:
    """False only where the tables say so."""
    row = architecture_of(capability)
    return row is None or (row.first_branch or 0) <= branch <= (row.last_branch or branch)
