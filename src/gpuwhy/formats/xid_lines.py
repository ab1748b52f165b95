"""The Xids in a kernel's log: from dmesg, journalctl, syslog or /dev/kmsg, perhaps amid prose.

Source of the lines' shape: kernel_rc.c, gpu.c and nv-pci.c of open-gpu-kernel-modules.
"""

from __future__ import annotations

import re

from gpuwhy.facts import xids
from gpuwhy.facts.health import RECOVERIES
from gpuwhy.record import Record

_LONGEST_LINE = 2000  # the kernel cuts its own lines at about half of this
_SLOT = r"((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2})"
_FLAGS = re.ASCII | re.IGNORECASE
_XID = re.compile(rf"NVRM: Xid \((?:PCI:)?{_SLOT}[^()]{{0,40}}\): (\d{{1,4}})\b,? *(.*)", _FLAGS)
_PROCESS = re.compile(r"pid=([^,]*),? *(?:name=([^,]*),? *)?", _FLAGS)
_CAUSE = re.compile(r"caused by previous Xid (\d{1,4})\b", _FLAGS)
_RECOVERY = re.compile(r"\bto 0x([0-9a-f]{1,8})\b", _FLAGS)
_LOST = re.compile(rf"NVRM: GPU (?:at )?{_SLOT}\.\d:? (?:GPU )?has fallen off the bus", _FLAGS)
# When the module loads, the same is said in three lines. /dev/kmsg writes their ends as \x0a.
_LOST_AT_LOAD = re.compile(
    rf"NVRM: The NVIDIA GPU {_SLOT}\.\d(?:.{{0,160}}\n){{0,2}}.{{0,160}}?fallen off the bus", _FLAGS
)
_BOOT = re.compile(r"^-- (?:Boot [0-9a-f]{32}|Reboot) --|(?:^|[\]:] |;)Linux version \d", re.ASCII)
_UPTIME = re.compile(r"\[ *(\d{1,10}\.\d{1,9})\]|^\d{1,3},\d{1,20},(\d{1,16}),[^;]*;", re.ASCII)
_CLOCK = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d|[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d(?: \d{4}(?=\]))?",
    re.ASCII,
)


class XidLine(Record):
    number: int
    pci_address: str  # as in sysfs: "0000:3b:00.0"
    line: int  # from 1
    meaning: str
    action: xids.Action | None  # NVIDIA's first action, where it has one
    detail: str = ""  # the rest of the line
    clock: str | None = None  # the date and time, as the log writes them
    uptime: float | None = None  # seconds after the boot
    pid: int | None = None
    process: str | None = None
    caused_by: int | None = None  # an earlier Xid
    rebooted: bool = False  # the log goes on to a later boot


def find_xids(text: str) -> list[XidLine]:
    """Returns the Xids in their order. A GPU that leaves the bus without one counts as Xid 79."""
    found: list[XidLine] = []
    before_last_boot = 0
    lost: set[str] = set()
    lines = text.replace("\xa0", " ").split("\n")
    for number, line in enumerate(lines, 1):
        whole = "\n".join(lines[number - 1 : number + 2]) if "NVRM: The NVIDIA" in line else line
        if ("-- " in line or "Linux version" in line) and _BOOT.search(line[:_LONGEST_LINE]):
            before_last_boot = len(found)
            lost.clear()
        elif xid := read_xid(whole, number):
            if xid.number == xids.FELL_OFF_THE_BUS:
                if xid.pci_address in lost:  # the driver says it twice, in two forms
                    continue
                lost.add(xid.pci_address)
            found.append(xid)
    earlier = [xid._replace(rebooted=True) for xid in found[:before_last_boot]]
    return earlier + found[before_last_boot:]


def read_xid(line: str, line_number: int = 1) -> XidLine | None:
    """Returns the Xid that one line reports, if it reports one."""
    start = line.upper().find("NVRM: ") if line.isascii() else line.find("NVRM: ")
    if start < 0:
        return None
    before, message = line[:start][-_LONGEST_LINE:], line[start : start + _LONGEST_LINE]
    if match := _XID.match(message):
        number, detail = int(match[2]), match[3].strip()
    elif match := _LOST.match(message) or _LOST_AT_LOAD.match(message):
        number, detail = xids.FELL_OFF_THE_BUS, ""
    else:
        return None
    pid = name = ""
    if process := _PROCESS.match(detail):
        pid, name, detail = process[1], process[2] or "", detail[process.end() :]
    clock, uptime, cause = _CLOCK.search(before), _UPTIME.search(before), _CAUSE.search(detail)
    domain, bus, device = f"0:{match[1].lower()}".split(":")[-3:]
    return XidLine(
        number=number,
        pci_address=f"{int(domain, 16):04x}:{bus}:{device}.0",
        line=line_number,
        meaning=xids.XIDS.get(number, xids.UNKNOWN_XID).meaning,
        action=_action(number, detail),
        detail=detail,
        clock=clock[0] if clock else None,
        uptime=(float(uptime[1]) if uptime[1] else int(uptime[2]) / 1e6) if uptime else None,
        pid=int(pid) if pid.isdecimal() and len(pid) < 10 else None,
        process=name if name.strip("'") not in ("", "<unknown>") else None,
        caused_by=int(cause[1]) if cause else None,
    )


def _action(number: int, detail: str) -> xids.Action | None:
    if number == xids.RECOVERY_CHANGED and (recovery := _RECOVERY.search(detail)):
        return RECOVERIES.get(int(recovery[1], 16), ("", None))[1]
    if number in xids.NVLINK5 and "nonfatal" in detail.lower():
        return "none"
    return xids.XIDS.get(number, xids.UNKNOWN_XID).action
