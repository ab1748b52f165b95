"""The output of parallel shells (pdsh, dshbak, clush, `srun --label`), sorted by node."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import islice

from gpuwhy.facts.nodes.ranges import MOST_NODES, unfold
from gpuwhy.model.errors import FormatError
from gpuwhy.record import Record

_NODES = r"[A-Za-z0-9\[][\w.,\[\]-]*"
_COUNT = r"(?: \(\d+\))?"
_RULE = r"[ >]{0,12}-{15,16}"
_PREFIXED = re.compile(rf"[ >]{{0,12}}({_NODES}){_COUNT}:(?: (.*))?")
_COMPLAINT = re.compile(rf"[ >]{{0,12}}(?:pdsh@\S+|clush): ({_NODES}){_COUNT}: (.*)")
_BANNER = re.compile(rf"^{_RULE}\n[ >]{{0,12}}({_NODES}){_COUNT}\n{_RULE}$", re.M)
_ANSWER = re.compile(r'\{"schema"|\{$|GPU \d+: .*\(UUID|\| NVIDIA-SMI |=+NVSMI LOG')
_CSV_ANSWER = re.compile(r"(?:\d+, )?(?:NVIDIA|Tesla|GeForce|Quadro) ")
_STRAY = re.compile(
    r'\{"schema"|GPU \d+: .{0,80}\(UUID|(?:NVIDIA|Tesla|GeForce|Quadro) [\w -]{1,40}, \d{3}\.\d'
)
# Words that lead a line in prose and in tools' own output. A node's name nearly always has a digit.
_NOT_NODES = re.compile(r"srun|clush|bash|sh|error|warning|note|name|model|gpu|output|stdout", re.I)


class Heard(Record):
    """What some nodes, all alike, printed, and what the shell said of them."""

    nodes: tuple[str, ...]  # none for an answer that has lost its node's name
    output: str
    complaint: str | None = None


def split_by_node(text: str) -> list[Heard] | None:
    """None unless the text is a parallel shell's."""
    if not _is_shell_output(text):
        return None
    blocks, answering = _BANNER.split(text), _answering(text.split("\n"))
    outputs: dict[str, list[str]] = {}
    complaints: dict[str, str] = {}
    strays: list[Heard] = []
    for block_nodes, block in zip([None, *blocks[1::2]], blocks[::2], strict=True):
        for line in block.split("\n"):
            if complaint := _COMPLAINT.fullmatch(line):
                complaints.update(dict.fromkeys(_unfold(complaint[1]), complaint[2]))
            elif block_nodes:
                outputs.setdefault(block_nodes, []).append(line)
            elif prefixed := _prefixed(line, answering):
                outputs.setdefault(prefixed[0], []).append(prefixed[1])
            elif _STRAY.search(line):
                strays.append(Heard(nodes=(), output=line.strip()))
            if len(complaints) > MOST_NODES:
                raise FormatError(f"it names more than {MOST_NODES} nodes")
    return _combine(outputs, complaints) + strays


def _combine(outputs: dict[str, list[str]], complaints: dict[str, str]) -> list[Heard]:
    # With `clush -bL` one node's lines come under several ranges.
    parts: dict[str, list[str]] = {node: [] for node in complaints}
    count = 0
    for nodes in outputs:
        for node in _unfold(nodes):
            parts.setdefault(node, []).append(nodes)
            count += 1
        if count > MOST_NODES:
            raise FormatError(f"it names more than {MOST_NODES} nodes")
    alike: dict[tuple[tuple[str, ...], str | None], list[str]] = {}
    for node, keys in parts.items():
        alike.setdefault((tuple(keys), complaints.get(node)), []).append(node)
    return [
        Heard(
            nodes=tuple(nodes),
            output="\n".join(line for key in keys for line in outputs[key]),
            complaint=complaint,
        )
        for (keys, complaint), nodes in alike.items()
    ]


def _is_shell_output(text: str) -> bool:
    if text.lstrip()[:1] == "{" and "\n-----" not in text:
        return False
    banners = [banner[1] for banner in islice(_BANNER.finditer(text), 20)]
    if any(re.search(r"[0-9]", name) for name in banners) or sum(map(str.islower, banners)) > 1:
        return True
    lines = text.split("\n", 2000)[:2000]
    if sum(map(str.islower, _answering(lines))) > 1:
        return True
    for line in lines:
        node, answer = _prefixed(line) or ("", "")
        if _COMPLAINT.fullmatch(line) or _ANSWER.match(answer):
            return True
        if _CSV_ANSWER.match(answer) and re.fullmatch(r"[a-z].*[0-9].*", node):
            return True
    return False


def _answering(lines: list[str]) -> set[str]:
    """Returns the names before a tool's output. Beside other nodes, any such name is a node."""
    matches = (match for match in map(_PREFIXED.fullmatch, lines) if match and match[2])
    return {
        m[1] for m in matches if _ANSWER.match(m[2]) or (_CSV_ANSWER.match(m[2]) and "," in m[2])
    }


def _prefixed(line: str, nodes: Collection[str] = ()) -> tuple[str, str] | None:
    match = _PREFIXED.fullmatch(line)
    if match and (match[1] in nodes or not _NOT_NODES.fullmatch(match[1])):
        return match[1], match[2] or ""
    return None


def _unfold(nodes: str) -> list[str]:
    try:
        return unfold(nodes)
    except ValueError as error:
        raise FormatError(str(error)) from None
