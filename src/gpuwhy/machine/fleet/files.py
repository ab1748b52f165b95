"""What `--machine` reads: a file, a folder or standard input, in any form that we know."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse
from pathlib import Path

from gpuwhy.formats.codecs import codec_of, inflate
from gpuwhy.formats.notebook import NOTEBOOK_START, shown_texts
from gpuwhy.formats.report_block import read_block
from gpuwhy.formats.source import read_at_most
from gpuwhy.formats.text import as_printed, decode_text, parse_json
from gpuwhy.machine.fleet.saved import read_json
from gpuwhy.machine.fleet.shells import Heard, split_by_node
from gpuwhy.machine.given.pasted import bug_report
from gpuwhy.machine.given.pasted.reports import WHAT_TO_PASTE, read_bug_report, read_paste
from gpuwhy.machine.kernel_log import xid_events
from gpuwhy.model.errors import FormatError, InputError, cause_of
from gpuwhy.model.fleet import DOWN, GARBLED, unheard
from gpuwhy.model.machine import Hardware, Machine
from gpuwhy.model.wording import base_name

LARGEST = 512 << 20
_EXTENSION = re.compile(r"\.(?:jsonl?|txt|log|out|csv|md|xml)(?:\.gz)?$", re.I)
_NOT_A_NODE = re.compile(r"\..*|readme(?:\..*)?|thumbs\.db|desktop\.ini|__MACOSX|.*~", re.I)
_UNREACHABLE = re.compile(
    r"ssh: .*|.*(?:exit code 255|timeout|timed out|Connection (?:refused|closed|reset)).*"
)
_NO_LOG = re.compile(
    r"\s*(dmesg: read kernel buffer failed|No journal files were (?:found|opened))"
    r".*\s*(?:-- No entries --\s*)?\Z"
)
_YAML_NODES = re.compile(r"^kind: (?:Node|List)$", re.M)


def read_machines(source: str, *, name: str | None = None) -> list[Machine]:
    """Among others, a file is a node: it gets a `name`, and if it is garbled the rest go on."""
    try:
        if os.path.isdir(source) and source != "-":
            return _read_folder(source)
        if name is None:
            return read_text(_saved_text(_read_bytes(source)))
        return _read_node(_read_bytes(source), name if source != "-" else None)
    except (OSError, FormatError) as error:
        raise InputError(_shown(source), cause_of(error)) from None


def with_kernel_log(hardware: Hardware, source: str) -> Hardware:
    """Takes the Xids from a saved log, or a bug report, in place of any that were read."""
    try:
        text = as_printed(_saved_text(_read_bytes(source)))
        if "\0" * 8 in text[:4096]:
            raise FormatError("it is not text: save the output of `dmesg` or `journalctl -k`")
        if refusal := _NO_LOG.match(text):
            raise FormatError(f'it holds no log, only "{refusal[1]}": save it as root')
    except (OSError, FormatError) as error:
        raise InputError(_shown(source), cause_of(error)) from None
    if bug_report.is_bug_report(text):
        text = bug_report.kernel_log(text) or ""
    if not text.strip():  # as `dmesg > FILE` leaves it without root
        return hardware._replace(
            xids=(), log=None, log_unread=f"{base_name(_shown(source))} holds no log"
        )
    return hardware._replace(xids=xid_events(text), log=base_name(_shown(source)), log_unread=None)


def _shown(source: str) -> str:
    return "standard input" if source == "-" else source


def _read_bytes(source: str) -> bytes:
    too_large = FormatError(f"it is larger than {LARGEST >> 20} MB")
    if source == "-":
        data = read_at_most(sys.stdin.buffer, LARGEST + 1)
    elif os.stat(source).st_size > LARGEST:
        raise too_large
    else:
        with open(source, "rb") as file:
            data = read_at_most(file, LARGEST + 1)
    if len(data) > LARGEST:
        raise too_large
    return data


def _saved_text(data: bytes) -> str:
    if codec := codec_of(data[:16]):
        whole = bytearray()
        for chunk in inflate(codec, [data]):
            whole += chunk
            if len(whole) > LARGEST:
                raise FormatError(f"unpacked, it is larger than {LARGEST >> 20} MB")
        data = bytes(whole)
    return decode_text(data)


def _read_folder(folder: str) -> list[Machine]:
    paths: list[str] = []
    errors: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=errors.append):
        folders[:] = filterfalse(_NOT_A_NODE.fullmatch, folders)
        paths += (os.path.join(parent, name) for name in filterfalse(_NOT_A_NODE.fullmatch, files))
    if errors and errors[0].filename == folder:
        raise errors[0]
    # The nodes in such a folder have no names, so no scheduler's option can leave them out.
    machines = [
        unheard(None, GARBLED, f"the folder {error.filename}: {cause_of(error)}")
        for error in errors
    ]
    for path, name in node_names(sorted(paths)).items():
        try:
            if stat.S_ISREG(os.stat(path).st_mode):
                machines += _read_node(_read_bytes(path), name)
        except (OSError, FormatError) as error:
            machines.append(unheard(name, GARBLED, cause_of(error)))
    if not errors and all(machine.status == GARBLED for machine in machines):
        raise FormatError(
            "no file in this folder holds a machine: save `gpuwhy probe --json` there"
        )
    return machines


def _read_node(data: bytes, name: str | None) -> list[Machine]:
    try:
        machines = read_text(_saved_text(data))
    except FormatError as error:
        machines = [unheard(None, GARBLED, _brief(error))]
    if len(machines) == 1 and machines[0].host is None:
        return [machines[0]._replace(host=name)]
    return machines


def node_names(paths: Sequence[str]) -> dict[str, str]:
    """Names each file's node after the file. Namesakes go by their folder, or else their path."""
    names = {path: _EXTENSION.sub("", os.path.basename(path)) for path in paths}
    for rename in (lambda path: Path(path).parent.name or path, str):
        uses = Counter(names.values())
        names = {path: name if uses[name] == 1 else rename(path) for path, name in names.items()}
    return names


def _brief(error: FormatError) -> str:
    return str(error).removesuffix(f": {WHAT_TO_PASTE}")


def read_text(text: str) -> list[Machine]:
    if re.match(NOTEBOOK_START, text) and '"cells"' in text:
        text = "".join(shown_texts(parse_json(text)))
    text = as_printed(text)
    if block := read_block(text):
        return [block[0]]
    if bug_report.is_bug_report(text):
        return read_bug_report(text)
    heard = split_by_node(text)
    if heard is None:
        return _read_plain(text)
    # On a cluster, most nodes print the same.
    read: dict[tuple[str, str | None], list[Machine]] = {}
    machines: list[Machine] = []
    for group in heard:
        if not group.nodes:
            machines.append(unheard(None, GARBLED, f"a line names no node: {group.output[:60]}"))
            continue
        key = (group.output, group.complaint)
        answer = read[key] = read.get(key) or _read_heard(group)
        for node in group.nodes:
            # `srun --label` gives the task's number, not the node's name.
            machines += (m if node.isdigit() else m._replace(host=node) for m in answer)
    return machines


def _read_plain(text: str) -> list[Machine]:
    if not text.strip():
        raise FormatError(f"it is empty: {WHAT_TO_PASTE}")
    if _YAML_NODES.search(text):
        raise FormatError("this is YAML: save `kubectl get nodes -o json` instead")
    machines, problem = None, None
    try:
        machines = read_json(text)
    except FormatError as error:
        problem = error
    if machines and any(machine.status != GARBLED for machine in machines):
        return machines
    # A report may quote some other JSON beside nvidia-smi's table.
    try:
        return read_paste(text)
    except FormatError as error:
        if machines and any(machine.host for machine in machines):
            return machines
        raise problem or (FormatError(machines[0].reason) if machines else error) from None


def _read_heard(group: Heard) -> list[Machine]:
    """A probe that finds no GPU exits with 3, so a complaint matters only without an answer."""
    try:
        machines = _read_plain(group.output)
    except FormatError as error:
        lines = [line.strip() for line in group.output.split("\n") if line.strip()]
        said = [*lines[-1:], *filter(None, [group.complaint])]
        if down := next(filter(_UNREACHABLE.fullmatch, (line[:200] for line in said)), None):
            # Without its own name, the reason is the same for all that fail alike.
            return [unheard(None, DOWN, down.replace(group.nodes[0], "NODE"))]
        cut = "{" in group.output or not said
        return [unheard(None, GARBLED, _brief(error) if cut else f"it said: {said[0][:120]}")]
    return [machine for machine in machines if machine.status != GARBLED] or machines[:1]
