"""Machines from what people paste into bug reports."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable
from itertools import pairwise

from gpuwhy.facts.chips import capability_of, chip_by_device
from gpuwhy.facts.platforms import WINDOWS_X86_64, parse_platform
from gpuwhy.formats.text import TERMINAL_CODE
from gpuwhy.machine.given.described import driver_of
from gpuwhy.machine.given.names import read_name
from gpuwhy.machine.given.pasted import bug_report
from gpuwhy.machine.given.pasted import gpus as forms
from gpuwhy.machine.given.pasted.health import health_in, with_modes
from gpuwhy.machine.kernel_log import xid_events
from gpuwhy.model.errors import FormatError
from gpuwhy.model.fleet import PASTED_FAULT
from gpuwhy.model.machine import Driver, Gpu, Hardware, Machine, System
from gpuwhy.model.wording import counted

WHAT_TO_PASTE = (
    "paste the output of `gpuwhy probe --json`, `nvidia-smi`, `nvidia-smi -L`, "
    "`python -m torch.utils.collect_env` or `lspci -nn`, or name the GPU with `gpuwhy check --gpu`"
)
LONGEST = 4 << 20
MOST_REPORTS = 100
_TOO_MANY = f"it holds over {MOST_REPORTS} different reports: give each a file"

_VERSION = r"([1-9]\d\d\.\d{1,3}(?:\.\d{1,3})?)(?!\.?\d)"
# The number after NVIDIA-SMI is the program's own, which on WSL is not the driver's.
_DRIVER = re.compile(
    rf"(?:(?<!host )(?:Driver|KMD)(?: Version)?\** ?:\**\s|<driver_version>"
    rf"|NVRM version:[^\n]{{0,80}}?\s){_VERSION}",
    re.I,
)
# Only beside the driver's version: elsewhere "CUDA version" means the toolkit's.
_CUDA = re.compile(
    r"[^\n]{0,100}?(?:\n[^\n]{0,12}?)?(?:CUDA(?: UMD)? Version ?: |<cuda_version>)(\d{1,2}\.\d)\b",
    re.I,
)
_SMI = re.compile(r"NVIDIA-SMI (?:\d|version ?:)|NVSMI LOG|<nvidia_smi_log>", re.I)
_START = re.compile(rf"{_SMI.pattern}|PyTorch version ?:", re.I)
_PLATFORM = re.compile(
    r"Python platform ?: (\S{1,120})|\bOS ?: (Microsoft Windows|[^\n]{0,80}\((?:x86_64|aarch64)\))"
    r"|NVIDIA UNIX (?:Open Kernel Module for )?(x86_64|aarch64)",
    re.I,
)
_WINDOWS = re.compile(r"TCC/WDDM|\bName Driver-Model", re.I)
# Elsewhere in a report, a glibc is as likely to be the one that some program wants.
_GLIBC = re.compile(r"(?:Libc version ?:\sglibc-|-with-glibc)(2\.\d{1,3})\b", re.I)
_NO_DRIVER = re.compile(r"Driver Version ?: N/A", re.I)
_NO_CUDA = re.compile(
    r"CUDA(?: UMD)? Version ?: (?:N/A|Not Found|ERR!)|<cuda_version>Not Found", re.I
)
_FAILED = re.compile(
    r"NVIDIA-SMI has failed|Failed to initialize NVML: [\w/ ]{1,60}|No devices were found", re.I
)
_OWNER = re.compile(r"Kernel driver in use: (nvidia|nouveau|vfio-pci)")
_ESCAPES = re.compile(TERMINAL_CODE + r"|[\u200b\ufeff]|\\(?=[|_\[\]()*.-])|</?(?:pre|code)>")


def read_paste(text: str) -> list[Machine]:
    """One machine, unless the text holds reports that disagree. FormatError if it names no GPU."""
    if len(text) > LONGEST:
        raise FormatError(f"over {LONGEST >> 20} MB is too long for a paste: {WHAT_TO_PASTE}")
    text = _tidy(text)
    starts = [0, *(match.start() for match in _START.finditer(text)), len(text)]
    reports = [each for start, end in pairwise(starts) for each in _reports(text[start:end])]
    listed = _merge(report for report in reports if report.gpus)
    if not any(gpu.compute_capability for report in listed for gpu in report.gpus):
        listed = _with_fallback(listed, text)
    drivers = [report.driver for report in reports if report.driver.version]
    listed = listed or _nameless(text)
    if not listed:
        raise FormatError(_no_gpu(text, drivers))
    machines = [_finish(report, text, drivers) for report in listed]
    if len(machines) == 1:
        machines = [_with_health(machines[0], text)]
    else:
        note = f"the paste holds {counted(len(machines), 'report')} that differ; each was judged"
        machines = [machine._replace(notes=(*machine.notes, note)) for machine in machines]
    return machines


def read_bug_report(text: str) -> list[Machine]:
    """Returns the machine of an nvidia-bug-report.log, which is too long for a paste."""
    (host, cpu), log = bug_report.host_and_cpu(text), bug_report.kernel_log(text)
    machines = []
    for machine in read_paste(bug_report.tool_outputs(text)):
        hardware = machine.hardware or Hardware()
        if log is not None:
            hardware = hardware._replace(xids=xid_events(log), log="the bug report")
        platform = parse_platform(cpu) if cpu else machine.platform
        machines.append(machine._replace(host=host, platform=platform, hardware=hardware))
    return machines


def _with_health(machine: Machine, text: str) -> Machine:
    """Where the paste is of one machine, a fault anywhere in it is that machine's."""
    flat = re.sub(r"[ \t]+", " ", text)
    hardware = Hardware(gpus=tuple(health_in(flat)), xids=xid_events(flat))
    if hardware.xids:
        hardware = hardware._replace(log="the paste")
    return machine._replace(hardware=hardware if hardware != Hardware() else None)


def _tidy(text: str) -> str:
    text = _ESCAPES.sub("", re.sub(r"<br ?/?>", "\n", text))
    text = re.sub(r"&(?:nbsp|gt|lt|amp|quot|#124|#160);", lambda m: html.unescape(m[0]), text)
    lines = (re.sub(r"[^\S\t]+", " ", line).strip(" ") for line in text.split("\n"))
    return "\n".join(filter(None, lines))


def _reports(text: str) -> list[Machine]:
    """A host has one driver, so rows of CSV with different ones are of different machines."""
    rows = list(forms.csv_rows(text))
    by_driver: dict[str | None, list[tuple[Gpu, str | None]]] = {}
    for row in rows:
        by_driver.setdefault(row[1], []).append(row)
    if len(by_driver.keys() - {None}) < 2:
        return [_report(text, rows)]
    if len(by_driver) > MOST_REPORTS:
        raise FormatError(_TOO_MANY)
    lines = text.split("\n")
    return [
        _report("\n".join(line for line in lines if version and version in line), own)
        for version, own in by_driver.items()
    ]


def _report(text: str, rows: list[tuple[Gpu, str | None]]) -> Machine:
    """What one tool's output, and the prose after it, says."""
    text = re.sub(r"[ \t]+", " ", text)
    found = [
        list(forms.from_blocks(text)),
        [gpu for gpu, _ in rows],
        list(forms.from_list(text)),
        list(forms.from_table(text)),
    ]
    gpus = max((tuple(map(_identify, gpus)) for gpus in found), key=_quality)
    driver = Driver()
    if stated := _DRIVER.search(text):
        cuda = _CUDA.match(text, stated.end()) if _SMI.match(text) else None
        driver = Driver(version=stated[1], cuda=cuda and cuda[1], source="paste")
    elif version := next((version for _, version in rows if version), None):
        driver = Driver(version=version, source="paste")
    elif blank := _SMI.match(text) and _NO_DRIVER.search(text):  # as on JetPack 6.0
        cuda = _CUDA.match(text, blank.end())
        driver = Driver(cuda=cuda[1], source="paste") if cuda else driver
    states = tuple(health_in(text)) if gpus else ()
    return Machine(
        origin="paste",
        gpus=with_modes(gpus, text),
        driver=driver,
        hardware=Hardware(gpus=states) if states else None,
        system=System(smi_sees_cuda=False if _SMI.match(text) and _NO_CUDA.search(text) else None),
    )


def _quality(gpus: tuple[Gpu, ...]) -> tuple[int, int]:
    return len({gpu.compute_capability for gpu in gpus} - {None}), len(gpus)


def _identify(gpu: Gpu) -> Gpu:
    """Trusts what the driver said, then the PCI id, then the name."""
    chip = chip_by_device(int(gpu.pci_id[5:], 16)) if gpu.pci_id else gpu.chip
    reading = read_name(gpu.name) if gpu.name else None
    capability = gpu.compute_capability or capability_of(chip) or (reading and reading.capability)
    return gpu._replace(compute_capability=capability or None, chip=chip)


def _merge(reports: Iterable[Machine]) -> list[Machine]:
    """Reports are of one machine unless their drivers or their GPUs differ."""
    kept: list[Machine] = []
    for report in reports:
        at = next((n for n, other in enumerate(kept) if _agree(report, other)), None)
        if at is None:
            if len(kept) == MOST_REPORTS:
                raise FormatError(_TOO_MANY)
            kept.append(report)
        else:
            pair = (kept[at], report)
            kept[at] = report._replace(
                gpus=max((each.gpus for each in pair), key=_quality),
                hardware=report.hardware or kept[at].hardware,
                system=report.system if report.driver.cuda else kept[at].system,
                driver=max(
                    (each.driver for each in pair), key=lambda d: (bool(d.version), bool(d.cuda))
                ),
            )
    return kept


def _agree(one: Machine, other: Machine) -> bool:
    first, second = ({gpu.compute_capability for gpu in m.gpus} - {None} for m in (one, other))
    versions = {one.driver.version, other.driver.version} - {None}
    return len(versions) < 2 and (first <= second or second <= first)


def _with_fallback(listed: list[Machine], text: str) -> list[Machine]:
    """The bus lists cards that CUDA may not use, and prose is loose, so both come last."""
    flat = re.sub(r"[ \t]+", " ", text)
    for form in (forms.from_lspci, forms.from_column, forms.from_labelled):
        found = map(_identify, form(flat))
        # A column has a row for each GPU, while the other forms may mention one twice.
        gpus = tuple(found if form is forms.from_column else dict.fromkeys(found))
        if gpus and (not listed or _quality(gpus)[0]):
            return [report._replace(gpus=gpus) for report in listed or [_without_tool(flat)]]
    return listed


def _nameless(text: str) -> list[Machine]:
    """With one GPU lost, nvidia-smi may print nothing else. With -d, it prints no names."""
    states = health_in(re.sub(r"[ \t]+", " ", text))
    if any(state.trouble for state in states):
        reason = "the paste names no GPU, because one does not answer"
        return [Machine(origin="paste", status=PASTED_FAULT, reason=reason)]
    gpus = tuple(Gpu(pci_address=state.pci_address) for state in states)
    return [Machine(origin="paste", gpus=gpus)] if gpus else []


def _without_tool(text: str) -> Machine:
    """People often turn to lspci because the driver does not work."""
    owners = _OWNER.findall(text)
    fault = _FAILED.search(text) or ("nvidia" not in owners and _OWNER.search(text))
    return _faulty(Machine(origin="paste"), fault[0]) if fault else Machine(origin="paste")


def _faulty(report: Machine, sign: str) -> Machine:
    reason = f'the paste shows "{sign.strip()}", so the driver was not working'
    return report._replace(status=PASTED_FAULT, reason=reason)


def _no_gpu(text: str, drivers: list[Driver]) -> str:
    if failed := _FAILED.search(text):
        return (
            f'it names no GPU, because nvidia-smi failed ("{failed[0]}"): '
            "run `gpuwhy probe --health` there for the cause, or paste `lspci -nn`"
        )
    seen = (
        f"it names driver {drivers[0].version} but no GPU" if drivers else "it names no NVIDIA GPU"
    )
    return f"{seen}: {WHAT_TO_PASTE}"


def _finish(report: Machine, text: str, drivers: list[Driver]) -> Machine:
    driver = report.driver if report.driver.version or not drivers else drivers[-1]
    notes = [note for gpu in report.gpus if (note := _note_on(gpu))]
    failed = _FAILED.search(text)
    # procfs names a GPU whether or not any program can use it.
    if failed and all(gpu.source == "procfs" for gpu in report.gpus) and not _SMI.search(text):
        report = _faulty(report, failed[0])
    elif failed and report.status == "ok":
        notes.append(f'the paste also shows "{failed[0].strip()}"; its working report was judged')
    glibc = _GLIBC.search(text)
    return report._replace(
        driver=driver if driver.cuda else driver_of(driver.version, report.gpus, "paste"),
        platform=_platform(text),
        glibc=glibc and glibc[1],
        notes=tuple(dict.fromkeys(notes)),
    )


def _note_on(gpu: Gpu) -> str | None:
    reading = read_name(gpu.name) if gpu.name and not gpu.chip else None
    if gpu.compute_capability:
        return reading.note if reading and reading.usual == gpu.compute_capability else None
    if not (gpu.name or gpu.pci_id):
        return None
    if reading or (gpu.name or "").endswith("..."):
        raise FormatError(
            f"{gpu.name!r} could be several GPUs: paste the output of "
            "`nvidia-smi --query-gpu=name,compute_cap,driver_version --format=csv`, "
            "or describe the machine with `gpuwhy check --gpu NAME --driver VERSION`"
        )
    return (
        f"{gpu.name or gpu.pci_id} is a GPU that gpuwhy does not know; "
        "`gpuwhy check --gpu` takes its capability"
    )


def _platform(text: str) -> str | None:
    for match in _PLATFORM.finditer(text):
        stated = match[match.lastindex or 0]
        if "windows" in stated.lower():
            return WINDOWS_X86_64
        if cpu := re.search(r"x86_64|aarch64|ppc64le", stated):
            return parse_platform(cpu[0])
    return WINDOWS_X86_64 if _WINDOWS.search(text) else None
