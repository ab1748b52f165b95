"""Compute capabilities, and the targets that compilers build for."""

from __future__ import annotations


class Capability(tuple[int, int]):
    """Such as 8.6. Ordered, and printed with its dot."""

    __slots__ = ()

    @classmethod
    def of(cls, number: int) -> Capability:
        """From a target's number: 86, 120."""
        return cls(divmod(number, 10))

    @classmethod
    def parse(cls, text: str) -> Capability:
        """From "8.6"; ValueError for anything else."""
        major, _, minor = text.partition(".")
        if not (text.isascii() and major.isdigit() and minor.isdigit() and len(minor) == 1):
            raise ValueError(f"{text!r} is not a compute capability such as 8.6")
        return cls((int(major), int(minor)))

    @property
    def major(self) -> int:
        return self[0]

    @property
    def minor(self) -> int:
        return self[1]

    @property
    def number(self) -> int:
        return self[0] * 10 + self[1]

    def __str__(self) -> str:
        return f"{self[0]}.{self[1]}"


class Target(tuple[str, int, str]):
    """(kind, number, suffix), spelled sm_90a, compute_100f or lto_90."""

    __slots__ = ()

    @classmethod
    def parse(cls, text: str) -> Target:
        kind, _, rest = text.partition("_")
        suffix = rest[-1:] if rest.endswith(("a", "f")) else ""
        digits = rest.removesuffix(suffix)
        if kind not in ("sm", "compute", "lto") or not (digits.isascii() and digits.isdigit()):
            raise ValueError(f"{text!r} is not a target such as sm_90")
        return cls((kind, int(digits), suffix))

    @property
    def kind(self) -> str:
        return self[0]

    @property
    def number(self) -> int:
        return self[1]

    @property
    def suffix(self) -> str:
        return self[2]

    @property
    def capability(self) -> Capability:
        return canonical(Capability.of(self[1]))

    def __str__(self) -> str:
        return f"{self[0]}_{self[1]}{self[2]}"


THOR = Capability((11, 0))
# The GPUs of Jetson boards before Thor. Source: CUDA for Tegra; torch 2.14.1, torch/cuda.
TEGRA = frozenset(map(Capability.of, (32, 53, 62, 72, 87, 88)))


def canonical(capability: Capability) -> Capability:
    """Thor is 10.1 to CUDA 12 and 11.0 to CUDA 13; it never belonged to the 10.x family."""
    return THOR if capability == (10, 1) else capability


def by_target(text: str) -> tuple[int, int, str]:
    """A sort key: machine code, then PTX, then LTO, each by number."""
    target = Target.parse(text)
    return ("sm", "compute", "lto").index(target.kind), target.number, target.suffix
