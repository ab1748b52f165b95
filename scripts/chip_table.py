"""Rewrites PCI_RANGES in facts/chips.py from a pci.ids: python scripts/chip_table.py [FILE]

With no file it downloads today's. A chip that CHIPS lacks is reported and left out: its compute
capability has to come from NVIDIA, not from its name.
"""

from __future__ import annotations

import re
import sys
import urllib.request
from itertools import groupby
from pathlib import Path

from gpuwhy.facts import chips
from gpuwhy.formats.text import decode_text

URL = "https://pci-ids.ucw.cz/v2.2/pci.ids"
# From Pascal on, NVIDIA gives each chip an aligned block of ids, so next year's boards are known.
BLOCK, BLOCKS_FROM = 0x80, 0x1B00
ALIASES = {"GK180": "GK110B"}  # the Tesla K40c
NOT_A_GPU = re.compile(r"Audio|USB|PCIe? |NVSwitch|NVLink|Bridge", re.IGNORECASE)
CHIP = re.compile(r"([A-Z]{2}\d{2,3}[A-C]?)(?:GLM|GL|M)?(?: |$)")


def nvidia_devices(text: str) -> dict[int, str]:
    vendor = re.search(r"^10de .*\n((?:[\t#].*\n?)*)", text, re.MULTILINE | re.IGNORECASE)
    lines = re.findall(r"^\t([0-9a-fA-F]{4}) +(.*)", vendor[1] if vendor else "", re.MULTILINE)
    return {int(device, 16): name.strip() for device, name in lines}


def chip_named(name: str) -> str | None:
    """GA107BM [GeForce ...] is GA107. None for what is no GPU."""
    match = CHIP.match(name)
    if match is None or NOT_A_GPU.search(name.partition("[")[0]) or "NVSwitch" in name:
        return None
    # A few engineering boards are listed as "GM204 [GM107 ...]", and could be either.
    other = CHIP.match(name.partition("[")[2])
    if other and other[1] in chips.CHIPS and other[1][:2] == match[1][:2] and other[1] != match[1]:
        return "doubtful"
    plain = ALIASES.get(match[1]) or match[1].removesuffix("B")
    return plain if match[1] not in chips.CHIPS and plain in chips.CHIPS else match[1]


def ranges(devices: dict[int, str]) -> list[tuple[int, int, str]]:
    gpus = sorted((device, chip) for device, name in devices.items() if (chip := chip_named(name)))
    rows = []
    for block, members in groupby(gpus, lambda gpu: gpu[0] // BLOCK * BLOCK):
        runs = [(chip, [gpu[0] for gpu in run]) for chip, run in groupby(members, lambda g: g[1])]
        if block >= BLOCKS_FROM and len(runs) == 1:
            rows.append((block, block + BLOCK - 1, runs[0][0]))
        else:
            rows += [(ids[0], ids[-1], chip) for chip, ids in runs]
    return [row for row in rows if row[2] in chips.CHIPS]


def rewritten(source: str, text: str) -> str:
    """The module's source with the rows of this pci.ids."""
    old, new = (re.search(r"[Vv]ersion:? (\d{4}\.\d\d\.\d\d)", each) for each in (source, text))
    rows = ranges(nvidia_devices(text))
    if not (old and new and rows):
        raise ValueError("it is no pci.ids, or lists no NVIDIA GPU")
    if new[1] < old[1]:
        raise ValueError(f"it is of {new[1]}, older than the table's {old[1]}")
    body = "".join(f'    (0x{first:04X}, 0x{last:04X}, "{chip}"),\n' for first, last, chip in rows)
    table = re.compile(r"(?<=^PCI_RANGES = \(\n).*?(?=^\))", re.MULTILINE | re.DOTALL)
    return table.sub(body, source.replace(old[0], f"version {new[1]}"))


def main(argv: list[str]) -> int:
    name, module = argv[0] if argv else URL, Path(chips.__file__)
    try:
        with open(name, "rb") if argv else urllib.request.urlopen(URL, timeout=60) as stream:
            text = decode_text(stream.read())
        module.write_text(rewritten(module.read_text("utf-8"), text), "utf-8")
    except (OSError, ValueError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 2
    for device, title in nvidia_devices(text).items():
        if device >= BLOCKS_FROM and chip_named(title) not in (None, *chips.CHIPS):
            print(f"left out, as CHIPS has no row for it: {device:04x} {title}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
