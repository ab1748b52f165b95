"""The GPUs that each tool's output lists.

No pattern is tied to a column or to the start of a line: pastes come quoted, indented, after
time stamps, and with their spaces squeezed by Markdown. The text here has single spaces.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from gpuwhy.facts.architectures import architecture_of, can_drive
from gpuwhy.facts.capability import Capability, canonical
from gpuwhy.machine.given.names import read_loosely, read_name
from gpuwhy.model.cards import capability_or_none
from gpuwhy.model.machine import Gpu

BUS = r"(?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_UUID = r"GPU-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_BRAND = re.compile(r"(?:NVIDIA|GeForce|Tesla|Quadro|GRID|TITAN)\b|Graphics Device", re.I)

_ROW = re.compile(
    r"(?:^|(?<=[|\s]))\d{1,2}\s(?!N/A)([a-z][^|\n]{0,40}?)\s(?:On|Off|WDDM|TCC|MCDM|N/A|ERR!)\*?"
    rf"(?:\s?\|?\s?({BUS})|\s?\|\s?N/A)",
    re.I | re.M,
)
_ROW_MEMORY = re.compile(r"MiB\s?/\s?(\d{1,9})MiB", re.I)
_LISTED = re.compile(
    rf"\bGPU (\d[\d,]{{0,60}}): ?([^\n`|]{{1,80}}?)"
    rf"(?: \(UUID: ?(?:({_UUID})|[^)\n]{{0,60}})\)|(?=[`|]|$| GPU \d+:| Nvidia driver))",
    re.I | re.M,
)
_LABELLED = re.compile(
    r"\b(?:GPU|graphics card)(?: (?:model|name|type|card)s?)?(?: and (?:configuration|memory))?"
    r"\** ?:\**\s(?:\d ?x )?([^\n`|]{2,80})",
    re.I,
)
_ALONE = re.compile(r"^[> ]*((?:NVIDIA|Tesla|GeForce|Quadro)(?: [A-Z0-9][\w-]*){1,8})$", re.M)
_MODEL_NUMBER = re.compile(r"\d{4} ?(?:ti|super)?", re.I)
_AND = re.compile(r"(?: ?[,;/+&] ?| and )(?:\d ?x ?)?", re.I)
_BLOCK = re.compile(
    rf"\bGPU ({BUS})\s[^\w\n]{{0,8}}"
    r"(?=Product Name|ECC Mode|Retired Pages|Remapped Rows|Performance State)"  # -d drops the name
    r"|(?=\bModel:\s)|(?=<product_name>)",
    re.I,
)
_BLOCK_NAME = re.compile(r"(?:Product Name ?:\s|Model:\s+|<product_name>)([^\n<]{1,80})", re.I)
_BLOCK_ID = re.compile(r"(?:Device Id ?: 0x|<pci_device_id>)([0-9a-f]{4})10de", re.I)
_BLOCK_BUS = re.compile(rf"(?:Bus Id ?:\s|Bus Location:\s+|<pci_bus_id>)({BUS})", re.I)
_BLOCK_MEMORY = re.compile(r"FB[ _]Memory[ _]Usage\W{1,16}Total\W{1,4}(\d{1,9}) MiB", re.I)
_LSPCI = re.compile(
    rf"(?:({BUS}) )?(?:(?:VGA compatible|3D|Display) controller"
    r"(?: \[03..\])?: NVIDIA([^\n]{0,200})"
    r"|\b03[08][02]: (10de:[0-9a-f]{4}))",
    re.I,
)
_LSPCI_ID = re.compile(r"(?:10de:|\bDevice )([0-9a-f]{4})\b", re.I)
_LSPCI_NAME = re.compile(r"\b([GTA][A-Z]\d{3})[A-Z]{0,3}(?: \[([^\]]+)\])?")

_COLUMN_HEADER = re.compile(r'"?(?:gpu.)?name"?', re.I)
_COLUMN_END = re.compile(r"```|~~~|\S*[$#](?: |$)")  # a fence, or the shell's next prompt
_PLAIN_NAME = re.compile(r"\w[\w ()-]{0,59}")
_PROSE = re.compile(r"[,:] |[a-z][.!?:]$|.{80}")

_CSV_DRIVER = re.compile(r"[3-9][0-9]{2}(?:\.[0-9]{1,3}){1,2}")
_CSV_HEADER = re.compile(
    r"(?:^|[,;\t ])\"?(?:(?:gpu.)?name|compute.?cap)\"? ?(?:[,;\t]|$)", re.I | re.M
)
_CSV_VALUE = re.compile(
    rf"[\d.,/: ]*(?:[MG]iB|MHz|[%WC])?|P\d+|0x\w+|{BUS}|GPU-[\w-]+|\[?N/A\]?|\[[a-z ]+\]"
    r"|Enabled|Disabled|Default|WDDM|TCC",
    re.I,
)


class _CsvRow(NamedTuple):
    cells: list[str]
    header: list[str]
    gpu: Gpu | None


def from_table(text: str) -> Iterator[Gpu]:
    """Plain `nvidia-smi`."""
    for row in _ROW.finditer(text):
        memory = _ROW_MEMORY.search(text, row.end(), row.end() + 120)
        if row[1].upper() != "ERR!":  # health.py reports that row
            yield _gpu(row[1], address=row[2], mebibytes=memory and memory[1])


def table_rows(text: str) -> Iterator[tuple[str | None, str]]:
    """Yields the address of each GPU in plain `nvidia-smi`, and the lines of its row."""
    rows = list(_ROW.finditer(text))
    for row, end in zip(rows, [*(row.start() for row in rows[1:]), len(text)], strict=False):
        lines = text[row.start() : min(end, row.start() + 300)].partition("---")[0]
        yield row[2] and sysfs_address(row[2]), lines


def from_list(text: str) -> Iterator[Gpu]:
    """`nvidia-smi -L`, and the `collect_env` of PyTorch and its kin."""
    seen = set()
    for line in _LISTED.finditer(text):
        # Logs have such lines too, as in "GPU 0: out of memory".
        if "(uuid" in line[0].lower() or _is_name(line[2]):
            for index in line[1].split(","):
                if (index, line[2]) not in seen:
                    seen.add((index, line[2]))
                    yield _gpu(line[2], uuid=line[3])


def blocks(text: str) -> Iterator[tuple[str, str]]:
    """Yields the address of each GPU that has a block of its own, and that block."""
    parts = _BLOCK.split(text)
    for heading, block in zip(parts[1::2], parts[2::2], strict=True):
        bus = _BLOCK_BUS.search(block)
        if address := heading or (bus and bus[1]):
            yield sysfs_address(address), block


def from_blocks(text: str) -> Iterator[Gpu]:
    """`nvidia-smi -q`, also as XML, and /proc/driver/nvidia/gpus/*/information."""
    for address, block in blocks(text):
        if name := _BLOCK_NAME.match(block):
            uuid = re.search(_UUID, block, re.I)
            device, memory = _BLOCK_ID.search(block), _BLOCK_MEMORY.search(block)
            gpu = _gpu(
                name[1],
                address=address,
                uuid=uuid and uuid[0],
                device=device and device[1],
                mebibytes=memory and memory[1],
            )
            yield gpu._replace(source="procfs") if name[0].lower().startswith("model") else gpu


def from_lspci(text: str) -> Iterator[Gpu]:
    """`lspci`, with or without -n and -nn. A card's audio and USB functions do not match."""
    for line in _LSPCI.finditer(text):
        rest = line[2] or line[3] or ""
        device, named = _LSPCI_ID.search(rest), _LSPCI_NAME.search(rest)
        gpu = _gpu(named and named[2], address=line[1], device=device and device[1])
        yield gpu if device or not named else gpu._replace(chip=named[1])


def from_labelled(text: str) -> Iterator[Gpu]:
    """A bug report's own field, such as "GPU: RTX 4090", or a line that is just a name."""
    for line in (*_LABELLED.finditer(text), *_ALONE.finditer(text)):
        for part in _AND.split(line[1]):
            loose = read_loosely(part) if _MODEL_NUMBER.fullmatch(part) else None
            if reading := read_name(part) or loose:
                yield _gpu(reading.name)


def from_column(text: str) -> Iterator[Gpu]:
    """A CSV of names alone. Without its header, the text must hold nothing else."""
    lines = [line.lstrip("> ") for line in text.split("\n") if line.strip("> ")]
    header = next((at for at, line in enumerate(lines) if _COLUMN_HEADER.fullmatch(line)), None)
    if header is None:
        names = [line.strip('"') for line in lines]
        is_column = all(map(_PLAIN_NAME.fullmatch, names)) and any(
            _ALONE.fullmatch(name) and read_name(name) for name in names
        )
    else:
        rows = takewhile(lambda line: not _COLUMN_END.match(line), lines[header + 1 :])
        cells = (row for row in rows if row[0] == '"' or _is_name(row) or not _PROSE.search(row))
        names = [cell.strip('"') for cell in cells if not _COLUMN_HEADER.fullmatch(cell)]
        is_column = any(map(_is_name, names))
    if is_column:
        yield from map(_gpu, names)


def csv_rows(text: str) -> Iterator[tuple[Gpu, str | None]]:
    """GPU and driver in `nvidia-smi --format=csv`, with or without its header."""
    header: list[str] = []
    rows: list[_CsvRow] = []
    for line in text.split("\n"):
        cells = _cells(line.lstrip("> ")) if len(line) < 4000 else []
        if _CSV_HEADER.search(line) and all(re.fullmatch(r"[\w. ]*(\[.*\])?", c) for c in cells):
            header = [re.sub(r"^gpu.|\[.*|[\W_]", "", cell.lower()) for cell in cells]
            cells = []
        rows.append(_CsvRow(cells, header, _csv_gpu(cells, dict(zip(header, cells, strict=False)))))
    # A row that is like its neighbour is a GPU too, though its name is unknown or it is cut short.
    for order in (range(len(rows)), range(len(rows) - 1, -1, -1)):
        for beside, at in pairwise(order):
            if rows[beside].gpu and not rows[at].gpu:
                rows[at] = rows[at]._replace(gpu=_gpu_like(rows[at].cells, rows[beside].cells))
    for cells, header, gpu in rows:
        if gpu:
            yield gpu, _csv_driver(cells, header, gpu)


def _gpu_like(cells: list[str], model: list[str]) -> Gpu | None:
    """Returns a GPU if the cells have words and figures in the same columns as another row."""

    def kind(cell: str) -> str:
        return cell and ("value" if _CSV_VALUE.fullmatch(cell) else "word")

    kinds = list(map(kind, cells))
    if kinds != list(map(kind, model[: len(cells)])) or not {"word", "value"} <= set(kinds):
        return None
    name = cells[kinds.index("word")]
    # The start of a name may be that of another GPU: RTX A400 of RTX A4000.
    return _gpu(f"{name}..." if len(cells) < len(model) and name == cells[-1] else name)


def _csv_driver(cells: list[str], header: list[str], gpu: Gpu) -> str | None:
    if len(header) == len(cells):
        stated = dict(zip(header, cells, strict=True)).get("driverversion", "").replace(",", ".")
        return stated if _CSV_DRIVER.fullmatch(stated) else None
    # With no header and no units, watts such as 412.37 look like a driver, but never have two dots.
    versions = [cell for cell in cells if _CSV_DRIVER.fullmatch(cell) and cell[3:] != ".00"]
    if certain := [version for version in versions if version.count(".") == 2]:
        return certain[0]
    reading = read_name(gpu.name or "")
    capability = capability_or_none(
        gpu.compute_capability or (reading.capability if reading else None)
    )
    able = [v for v in versions if capability is None or can_drive(int(v[:3]), capability)]
    return able[0] if len(able) == 1 else None


def _cells(line: str) -> list[str]:
    spaced = line.count(", ") >= line.count("\t") > 0  # as nvidia-smi writes, with a stray tab
    delimiter = ";" if ";" in line else "," if spaced else max("\t,", key=line.count)
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [" ".join(cell.split()) for cell in cells]


def _csv_gpu(cells: list[str], named: dict[str, str]) -> Gpu | None:
    words = [cell for cell in cells if not _CSV_VALUE.fullmatch(cell)]
    stated = _capability(named.get("computecap", ""))
    if len(cells) == len(words):
        return None
    if len(named) == len(cells) and (stated or _is_name(named.get("name", ""))):
        name = named.get("name")
    elif len(words) == 1 and _BRAND.match(words[0]) and len(words[0]) < 60 and read_name(words[0]):
        name = words[0]
    elif len(words) == 1 and _BRAND.match(words[0]) and any(map(_known_capability, cells)):
        name, stated = words[0], next(filter(None, map(_known_capability, cells)))
    else:
        return None

    def cell(pattern: str) -> str | None:
        return next((cell for cell in cells if re.fullmatch(pattern, cell, re.I)), None)

    memory = re.fullmatch(r"(\d{1,9})(?: MiB)?", named.get("memorytotal", ""), re.I)
    device = re.fullmatch(r"0x([0-9a-f]{4})10de", named.get("pcideviceid", ""), re.I)
    gpu = _gpu(
        name,
        uuid=cell(_UUID),
        address=cell(BUS),
        device=device and device[1],
        mebibytes=memory and memory[1],
    )
    return gpu._replace(compute_capability=stated)


def _capability(cell: str) -> str | None:
    """Spreadsheets save 9.0 as 9 or 9,0."""
    match = re.fullmatch(r"([1-9]\d?)(?:[.,](\d)0*)?", cell, re.ASCII)
    return match and str(canonical(Capability((int(match[1]), int(match[2] or 0)))))


def _known_capability(cell: str) -> str | None:
    found = _capability(cell) if "." in cell else None
    return found if found and architecture_of(Capability.parse(found)) else None


def _is_name(text: str) -> bool:
    return bool(_BRAND.match(text) or read_name(text))


def sysfs_address(address: str) -> str:
    *domain, bus, slot = address.lower().split(":")
    return f"{int(domain[0], 16) if domain else 0:04x}:{bus}:{slot}"


def _gpu(
    name: str | None,
    *,
    address: str | None = None,
    uuid: str | None = None,
    device: str | None = None,
    mebibytes: str | None = None,
) -> Gpu:
    return Gpu(
        name=name.strip() if name else None,
        pci_address=address and sysfs_address(address),
        uuid=uuid,
        pci_id=device and f"10de:{device.lower()}",
        memory_bytes=int(mebibytes) << 20 if mebibytes else None,
    )
