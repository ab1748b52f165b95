"""GPU product names, and the compute capability of each.

A name is in lower case, without the brand, and covers every longer name that starts with its words:
"rtx 4070" covers the Ti, the SUPER and the laptop part.

Sources: NVIDIA/open-gpu-kernel-modules, g_nv_name_released.h, 515 to 595; pci.ids for Kepler to
Volta; NVIDIA, "CUDA GPU Compute Capability", for Jetson. Where NVIDIA's legacy page disagrees with
the chip (GeForce 910M, Quadro M620, M3000M to M5000M), the rows follow the chip.
A vGPU guest sees its type, such as GRID A100DX-80C: those rows are from public reports.
"""

from __future__ import annotations

GEFORCE = {
    "3.0": (
        "710a, gt 645m, gt 650m, gt 740, gt 745m, gt 750m, gt 755m, gtx 650, gtx 660, gtx 660m, "
        "gtx 670, gtx 670mx, gtx 675mx, gtx 680, gtx 680m, gtx 680mx, gtx 690, gtx 760, "
        "gtx 760m, gtx 765m, gtx 770, gtx 770m, gtx 775m, gtx 780m, gtx 870m, gtx 880m"
    ),
    "3.5": "825m, 910m, 920m, gt 635, gt 735m, gtx 780, gtx titan, gtx titan black, gtx titan z",
    "5.0": (
        "830a, 830m, 840a, 840m, 845m, 920mx, 930a, 930m, 930mx, 940a, 940m, 940mx, 945a, 945m, "
        "gtx 745, gtx 850a, gtx 850m, gtx 950a, gtx 950m, gtx 960a, gtx 960m, mx110, mx130"
    ),
    "5.2": "gtx 950, gtx 960, gtx 965m, gtx 970, gtx 970m, gtx 980, gtx 980m, gtx titan x",
    "6.1": (
        "gt 1010, gtx 1050, gtx 1060, gtx 1070, gtx 1080, gtx titan x pascal, gtx titan xp, "
        "mx150, mx230, mx250, mx330, mx350, titan x pascal, titan xp, "
        "titan xp collectors edition"
    ),
    "7.0": "gtx titan v, titan v, titan v jhh special edition",
    "7.5": "gtx 1630, gtx 1650, gtx 1660, mx450, mx550, rtx 2060, rtx 2070, rtx 2080, titan rtx",
    "8.6": "mx570, rtx 2050, rtx 3050, rtx 3060, rtx 3070, rtx 3080, rtx 3090",
    "8.9": "rtx 3050 a, rtx 4050, rtx 4060, rtx 4070, rtx 4080, rtx 4090",
    "12.0": "rtx 5050, rtx 5060, rtx 5070, rtx 5080, rtx 5090",
}
WORKSTATION = {
    "3.0": (
        "410, k1000m, k1100m, k2000, k2000d, k2000m, k2100m, k3000m, k3100m, k4000, k4000m, "
        "k4100m, k420, k4200, k5000, k5000m, k500m, k5100m, k600, nvs 1000, nvs 510"
    ),
    "3.5": "k510m, k5200, k6000, k610m",
    "5.0": (
        "k1200, k2200, k2200m, k620, k620m, m1000m, m1200, m2000m, m500m, m520, m600m, m620, "
        "nvs 810"
    ),
    "5.2": "m2000, m2200, m3000, m3000m, m4000, m4000m, m5000, m5000m, m5500, m6000",
    "6.0": "gp100",
    "6.1": (
        "p1000, p2000, p2200, p3000, p3200, p400, p4000, p4200, p500, p5000, p520, p5200, p600, "
        "p6000, p620"
    ),
    "7.0": "gv100",
    "7.5": (
        "quadro rtx 3000, quadro rtx 4000, quadro rtx 5000, quadro rtx 6000, quadro rtx 8000, "
        "rtx 6000p, rtx 8000, rtx 8000p, t1000, t1200, t2000, t400, t400e, t500, t550, t600"
    ),
    "8.6": (
        "a2000, a4000, a4500, a5000, a5500, a6000, rtx a1000, rtx a2000, rtx a3000, rtx a400, "
        "rtx a4000, rtx a4000h, rtx a4500, rtx a500, rtx a5000, rtx a5500, rtx a6000"
    ),
    "8.9": (
        "rtx 1000 ada, rtx 2000 ada, rtx 2000e ada, rtx 3000 ada, rtx 3500 ada, rtx 4000 ada, "
        "rtx 4000 sff ada, rtx 4500 ada, rtx 500 ada, rtx 5000 ada, rtx 5880 ada, rtx 6000 ada"
    ),
    "12.0": (
        "rtx 6000d, rtx pro 1000, rtx pro 2000, rtx pro 3000, rtx pro 4000, rtx pro 4500, "
        "rtx pro 500, rtx pro 5000, rtx pro 5500, rtx pro 6000"
    ),
    "12.1": "dgx spark, gb10, rtx spark",
}
DATA_CENTRE = {
    "3.0": "k1, k10, k2, k340, k520, k8",
    "3.5": "k20, k20c, k20m, k20s, k20x, k20xm, k40, k40c, k40d, k40m, k40s, k40st, k40t",
    "3.7": "k80",
    "5.0": "m10",
    "5.2": "m4, m40, m6, m60",
    "6.0": "p100, p100c, p100x",
    "6.1": "p10, p102, p104, p106, p4, p40, p6",
    "7.0": "pg500, pg503, v100, v100d, v100dx, v100l, v100s, v100x",
    "7.5": "cmp 30hx, cmp 40hx, cmp 50hx, t4, t4g",
    "8.0": "a100, a100d, a100dx, a100x, a30, a30x, a800, ax800, cmp 170hx, pg506, pg509",
    "8.6": "a10, a10g, a10m, a16, a2, a40, cmp 70hx, cmp 90hx",
    "8.9": "l2, l20, l4, l40, l40g, l40s",
    "9.0": "gh200, h100, h100l, h100xm, h20, h200, h200x, h800, h800xm, grace hopper",
    "10.0": "b100, b200, gb200",
    "10.3": "b300, gb300",
    "10.7": "rubin, vera rubin, vr nvl72, vr200",
}
JETSON = {
    "3.2": "jetson tk1, tegra k1",
    "5.3": "jetson nano, jetson tx1, tegra x1",
    "6.2": "jetson tx2, jetson tx2i, tegra x2",
    "7.2": "agx xavier, jetson agx xavier, jetson xavier, tegra xavier, xavier",
    "8.7": (
        "agx orin, jetson agx orin, jetson nano orin, jetson nano super, jetson orin, orin, "
        "tegra orin"
    ),
    "11.0": "agx thor, jetson agx thor, jetson t4000, jetson t5000, jetson thor, tegra thor, thor",
}

# Names that were sold with more than one chip. Source: pci.ids.
SEVERAL_CHIPS = {
    "710m": ("2.1", "3.5"),
    "810m": ("2.1", "3.0"),
    "820m": ("2.1", "3.0"),
    "gt 630": ("2.1", "3.0", "3.5"),
    "gt 640": ("2.1", "3.0", "3.5"),
    "gt 640m": ("2.1", "3.0"),
    "gt 710": ("2.1", "3.5"),
    "gt 720": ("3.0", "3.5"),
    "gt 720m": ("2.1", "3.5"),
    "gt 730": ("2.1", "3.0", "3.5"),
    "gt 730m": ("3.0", "3.5"),
    "gt 740m": ("3.0", "3.5"),
    "gtx 645": ("2.1", "3.0"),
    "gtx 860m": ("3.0", "5.0"),
    "gt 1030": ("3.0", "6.1"),
    "gtx 750": ("5.0", "5.2"),
    "gtx 750 ti": ("3.0", "5.0"),
    "igx orin": ("8.6", "8.7", "8.9"),  # 8.7 is the integrated GPU; most also have a card
}
# What people nearly always mean by an ambiguous name. These are judgement.
USUAL = {"gt 1030": "6.1", "gtx 750": "5.0", "gtx 750 ti": "5.0", "volta": "7.0"}

# Short forms that stand for any of several products.
SHORT_FORMS = {
    "rtx 500": ("rtx a500", "rtx 500 ada", "rtx pro 500"),
    "rtx 1000": ("rtx a1000", "rtx 1000 ada", "rtx pro 1000"),
    "rtx 2000": ("rtx 2080", "rtx a2000", "rtx 2000 ada", "rtx pro 2000"),
    "rtx 3000": ("quadro rtx 3000", "rtx a3000", "rtx 3000 ada", "rtx pro 3000"),
    "rtx 4000": ("quadro rtx 4000", "rtx a4000", "rtx 4000 ada", "rtx pro 4000"),
    "rtx 4500": ("rtx a4500", "rtx 4500 ada", "rtx pro 4500"),
    "rtx 5000": ("quadro rtx 5000", "rtx a5000", "rtx 5000 ada", "rtx pro 5000"),
    "rtx 6000": ("quadro rtx 6000", "rtx a6000", "rtx 6000 ada", "rtx pro 6000"),
    "titan": ("gtx titan", "gtx titan x", "titan xp", "titan v", "titan rtx"),
    "titan x": ("gtx titan x", "titan x pascal"),
    "jetson": ("jetson nano", "jetson tx2", "jetson xavier", "jetson orin", "jetson thor"),
}

# Besides Jetson, these exist only beside an Arm CPU.
ARM_ONLY = frozenset(
    ("gh200", "grace hopper", "gb200", "gb300", "vera rubin", "vr nvl72", "vr200", "t4g")
)
ARM_ONLY_CAPABILITIES = frozenset((*JETSON, "12.1"))


def names_in(table: dict[str, str]) -> dict[str, str]:
    """Each name of one table, with its capability."""
    return {name: capability for capability, row in table.items() for name in row.split(", ")}
