"""From what a GPU says of itself to its chip and compute capability.

What is not listed is unknown. Nothing may be extrapolated: architecture 0x180 is 9.0, 0x190 is 8.9.
"""

from __future__ import annotations

NVIDIA = 0x10DE

# chip: (architecture, implementation, compute capability). Plain tuples, as every probe loads them.
# Sources: NVIDIA/open-gpu-kernel-modules 595 (ctrl2080mc.h, nv_arch.h, g_hal_archimpl.h);
# tinygrad's nv_610.py (Rubin); NVAPI (Kepler); Mesa's nouveau_device.c; NVIDIA's "CUDA GPU Compute
# Capability". In an inferred row, one number follows from the chip's nearest relative.
CHIPS: dict[str, tuple[int, int, str]] = {
    "GK104": (0x0E0, 0x4, "3.0"),
    "GK106": (0x0E0, 0x6, "3.0"),
    "GK107": (0x0E0, 0x7, "3.0"),
    "GK20A": (0x0E0, 0xA, "3.2"),
    "GK110": (0x0F0, 0x0, "3.5"),
    "GK110B": (0x0F0, 0x1, "3.5"),  # inferred
    "GK210": (0x0F0, 0x2, "3.7"),  # inferred
    "GK208B": (0x100, 0x6, "3.5"),  # inferred
    "GK208": (0x100, 0x8, "3.5"),
    "GM107": (0x110, 0x7, "5.0"),
    "GM108": (0x110, 0x8, "5.0"),
    "GM200": (0x120, 0x0, "5.2"),
    "GM204": (0x120, 0x4, "5.2"),
    "GM206": (0x120, 0x6, "5.2"),
    "GM20B": (0x120, 0xB, "5.3"),
    "GP100": (0x130, 0x0, "6.0"),
    "GP102": (0x130, 0x2, "6.1"),
    "GP104": (0x130, 0x4, "6.1"),
    "GP106": (0x130, 0x6, "6.1"),
    "GP107": (0x130, 0x7, "6.1"),
    "GP108": (0x130, 0x8, "6.1"),
    "GP10B": (0x130, 0xB, "6.2"),
    "GV100": (0x140, 0x0, "7.0"),
    "GV11B": (0x150, 0xB, "7.2"),
    "TU102": (0x160, 0x2, "7.5"),
    "TU104": (0x160, 0x4, "7.5"),
    "TU106": (0x160, 0x6, "7.5"),
    "TU117": (0x160, 0x7, "7.5"),
    "TU116": (0x160, 0x8, "7.5"),
    "GA100": (0x170, 0x0, "8.0"),
    "GA102": (0x170, 0x2, "8.6"),
    "GA103": (0x170, 0x3, "8.6"),
    "GA104": (0x170, 0x4, "8.6"),
    "GA106": (0x170, 0x6, "8.6"),
    "GA107": (0x170, 0x7, "8.6"),
    "GA10B": (0x170, 0xB, "8.7"),
    "GH100": (0x180, 0x0, "9.0"),
    "GH100_SOC": (0x180, 0x1, "9.0"),
    "AD102": (0x190, 0x2, "8.9"),
    "AD103": (0x190, 0x3, "8.9"),
    "AD104": (0x190, 0x4, "8.9"),
    "AD106": (0x190, 0x6, "8.9"),
    "AD107": (0x190, 0x7, "8.9"),
    "GB100": (0x1A0, 0x0, "10.0"),
    "GB102": (0x1A0, 0x2, "10.0"),  # inferred
    "GB110": (0x1A0, 0x3, "10.3"),
    "GB112": (0x1A0, 0x4, "10.3"),  # inferred
    "GB10B": (0x1A0, 0xB, "11.0"),
    "GB202": (0x1B0, 0x2, "12.0"),
    "GB203": (0x1B0, 0x3, "12.0"),
    "GB205": (0x1B0, 0x5, "12.0"),
    "GB206": (0x1B0, 0x6, "12.0"),
    "GB207": (0x1B0, 0x7, "12.0"),
    "GB20B": (0x1B0, 0xB, "12.1"),
    "GB20C": (0x1B0, 0xC, "12.1"),  # inferred
    "GR100": (0x1C0, 0x0, "10.7"),
    "GR102": (0x1C0, 0x2, "10.7"),  # inferred
}
# These share the system's memory. GH200 and GB200 have their own.
INTEGRATED = frozenset(["GK20A", "GM20B", "GP10B", "GV11B", "GA10B", "GB10B", "GB20B", "GB20C"])

# An entry of /proc/device-tree/compatible: (chip, board). Sources: Linux's device trees;
# rbonghi/jetson_stats.
TEGRA_BOARDS = {
    "nvidia,tegra124": ("GK20A", "Jetson TK1"),
    "nvidia,tegra210": ("GM20B", "Jetson TX1 or Nano"),
    "nvidia,tegra186": ("GP10B", "Jetson TX2"),
    "nvidia,tegra194": ("GV11B", "Jetson Xavier"),
    "nvidia,tegra234": ("GA10B", "Jetson Orin"),
    "nvidia,tegra264": ("GB10B", "Jetson Thor"),
}

# (first device id, last, chip), for display and 3D functions only: audio, USB and NVSwitch
# functions have ids among these. `make chips` rewrites the rows.
# Source: pci.ids, version 2026.08.22
PCI_RANGES = (
    (0x0FC0, 0x0FFF, "GK107"),
    (0x1001, 0x1001, "GK110B"),
    (0x1003, 0x1008, "GK110"),
    (0x100A, 0x100C, "GK110B"),
    (0x101E, 0x1022, "GK110"),
    (0x1023, 0x1024, "GK110B"),
    (0x1026, 0x1026, "GK110"),
    (0x1027, 0x1027, "GK110B"),
    (0x1028, 0x1028, "GK110"),
    (0x1029, 0x102A, "GK110B"),
    (0x102D, 0x102D, "GK210"),
    (0x102E, 0x102F, "GK110B"),
    (0x103A, 0x103C, "GK110"),
    (0x103F, 0x103F, "GK110B"),
    (0x1180, 0x11BF, "GK104"),
    (0x11C0, 0x11FF, "GK106"),
    (0x1280, 0x1286, "GK208"),
    (0x1287, 0x1288, "GK208B"),
    (0x1289, 0x1289, "GK208"),
    (0x128A, 0x128C, "GK208B"),
    (0x1290, 0x1298, "GK208"),
    (0x1299, 0x129A, "GK208B"),
    (0x12A0, 0x12BA, "GK208"),
    (0x130B, 0x130B, "GK110"),
    (0x1340, 0x137D, "GM108"),
    (0x1380, 0x139D, "GM107"),
    (0x13B0, 0x13BD, "GM107"),
    (0x13C0, 0x13FB, "GM204"),
    (0x1401, 0x1436, "GM206"),
    (0x15C2, 0x15FF, "GP100"),
    (0x1613, 0x1676, "GM204"),
    (0x1725, 0x172F, "GP100"),
    (0x174D, 0x174E, "GM108"),
    (0x1789, 0x179C, "GM107"),
    (0x17C2, 0x17FD, "GM200"),
    (0x1B00, 0x1B7F, "GP102"),
    (0x1B80, 0x1BFF, "GP104"),
    (0x1C00, 0x1C7F, "GP106"),
    (0x1C80, 0x1CFF, "GP107"),
    (0x1D00, 0x1D7F, "GP108"),
    (0x1D80, 0x1DFF, "GV100"),
    (0x1E00, 0x1E7F, "TU102"),
    (0x1E80, 0x1EFF, "TU104"),
    (0x1F00, 0x1F7F, "TU106"),
    (0x1F80, 0x1FFF, "TU117"),
    (0x2080, 0x20FF, "GA100"),
    (0x2180, 0x21FF, "TU116"),
    (0x2200, 0x227F, "GA102"),
    (0x2300, 0x237F, "GH100"),
    (0x2380, 0x23FF, "GH100"),
    (0x2400, 0x247F, "GA103"),
    (0x2480, 0x24FF, "GA104"),
    (0x2500, 0x257F, "GA106"),
    (0x2580, 0x25FF, "GA107"),
    (0x2680, 0x26FF, "AD102"),
    (0x2700, 0x277F, "AD103"),
    (0x2780, 0x27FF, "AD104"),
    (0x2800, 0x287F, "AD106"),
    (0x2880, 0x28FF, "AD107"),
    (0x2900, 0x297F, "GB100"),
    (0x2980, 0x29FF, "GB102"),
    (0x2B00, 0x2B7F, "GB10B"),
    (0x2B80, 0x2BFF, "GB202"),
    (0x2C00, 0x2C7F, "GB203"),
    (0x2D00, 0x2D7F, "GB206"),
    (0x2D80, 0x2DFF, "GB207"),
    (0x2E00, 0x2E7F, "GB20B"),
    (0x2F00, 0x2F7F, "GB205"),
    (0x3000, 0x307F, "GR100"),
    (0x3080, 0x30FF, "GR102"),
    (0x3180, 0x31FF, "GB110"),
    (0x3200, 0x327F, "GB112"),
)


def chip_by_architecture(architecture: int, implementation: int) -> str | None:
    wanted = (architecture, implementation)
    return next((chip for chip, row in CHIPS.items() if row[:2] == wanted), None)


def chip_by_device(device_id: int) -> str | None:
    """By the PCI device id of a function whose vendor is NVIDIA and whose class is 0x03."""
    return next((chip for first, last, chip in PCI_RANGES if first <= device_id <= last), None)


def capability_of(chip: str | None) -> str | None:
    return CHIPS[chip][2] if chip in CHIPS else None


def is_integrated(chip: str | None) -> bool | None:
    return chip in INTEGRATED if chip in CHIPS else None
