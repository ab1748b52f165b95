"""Probes every node of a Slurm cluster, with one small job each."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress

from gpuwhy.facts.nodes.labels import SLURM_FEATURES, SLURM_PARTITION
from gpuwhy.facts.nodes.ranges import in_order
from gpuwhy.formats.text import decode_utf8
from gpuwhy.machine.fleet.saved import read_json
from gpuwhy.model.errors import FormatError, InputError, UsageError, cause_of
from gpuwhy.model.fleet import BUSY, DOWN, GARBLED, UNHEARD, unheard
from gpuwhy.model.machine import Machine
from gpuwhy.model.progress import Progress
from gpuwhy.record import Record

AT_ONCE = 128
JOB_MEBIBYTES = 256
GRACE_SECONDS = 3
# A partition's name ends in * if it is the default. Features come last: they are free text.
_COLUMNS = "%N|%P|%a|%T|%m|%G|%f"
# Source: sinfo(1), "Node state codes". A job would boot a node that is powered off (~).
_UNUSABLE = re.compile(r"down|drain|fail|future|inval|maint|power|reboot|unknown|.*[*~%!$@^]")
_NO_ROOM = re.compile(
    r"Unable to allocate resources: (?:Requested nodes are busy|Immediate execution impossible"
    r"|Resource temporarily|.*(?:reserved|policy|Priority))"
    r"|queued and waiting"
)
_NO_CONTACT = re.compile(
    r"[Cc]onnection (?:failure|refused)|Task launch for .* failed|Node failure"
)
_OF_THE_JOB = ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID")
_KEPT_IN_A_JOB = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


class Node(Record):
    name: str
    partition: str
    state: str
    mebibytes: int
    has_gpu: bool
    features: str


def probe_nodes(
    partition: str | None,
    *,
    command: Sequence[str],
    srun_options: Sequence[str],
    timeout: float,
    progress: Progress,
) -> tuple[list[Machine], tuple[str, ...]]:
    """A machine for each node, and notes on those left out."""
    nodes, notes = _list_nodes(partition, timeout)
    jobs = _Jobs(command, srun_options, timeout)
    answers: dict[str, Machine] = {}
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        # Full nodes hold a thread until the time-out, so they go last.
        ordered = sorted(nodes, key=lambda node: node.state.startswith("alloc"))
        futures = {pool.submit(jobs.ask, node): node for node in ordered}
        for future in as_completed(futures):
            node = futures[future]
            labels = {SLURM_PARTITION: node.partition, SLURM_FEATURES: node.features}
            answers[node.name] = future.result()._replace(host=node.name, labels=labels)
            progress("nodes", len(answers), len(nodes))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        jobs.cancel()
    return [answers[name] for name in in_order(answers)], notes


def _list_nodes(partition: str | None, timeout: float) -> tuple[list[Node], tuple[str, ...]]:
    if not (shutil.which("sinfo") and shutil.which("srun")):
        raise UsageError("--slurm needs Slurm's sinfo and srun on the PATH: run it on a login node")
    command = ["sinfo", "--Node", "--noheader", f"--format={_COLUMNS}"]
    command += [f"--partition={partition}"] if partition else []
    env = {name: value for name, value in os.environ.items() if not name.startswith("SINFO_")}
    try:
        done = subprocess.run(command, capture_output=True, timeout=max(timeout, 20), env=env)
    except subprocess.TimeoutExpired:
        raise InputError("sinfo", "Slurm's controller did not answer") from None
    if done.returncode:
        raise InputError("sinfo", _last_line(decode_utf8(done.stderr)) or "it failed")
    nodes = parse_sinfo(decode_utf8(done.stdout))
    if not nodes:
        raise UsageError(
            f"sinfo lists no node{f' in partition {partition!r}' if partition else ''}"
        )
    with_gpu = [node for node in nodes if node.has_gpu]
    if partition or len(with_gpu) in (0, len(nodes)):
        return nodes, ()
    skipped = len(nodes) - len(with_gpu)
    return with_gpu, (
        f"left out {skipped} with no gpu in their GRES; name a partition to probe all of it",
    )


def parse_sinfo(text: str) -> list[Node]:
    """Each node once, in its likeliest partition: one that is up, and the default if it can."""
    rows = [row for line in text.split("\n") if len(row := line.strip().split("|", 6)) == 7]
    nodes: dict[str, Node] = {}
    for name, partition, up, state, memory, gres, features in sorted(
        rows, key=lambda row: (row[2] != "up", not row[1].endswith("*"))
    ):
        mebibytes = re.match(r"[0-9]{1,12}", memory)
        node = Node(
            name=name,
            partition=partition.rstrip("*"),
            state=state if up == "up" else f"down (its partition is {up})",
            mebibytes=int(mebibytes[0]) if mebibytes else 0,
            has_gpu=bool(re.search(r"(?:^|,)gpu\b", gres)),
            features="" if features == "(null)" else features,
        )
        nodes.setdefault(name, node)
    for name, *others in (line.strip().split("|") for line in text.split("\n")):
        if others and name not in nodes:
            nodes[name] = Node(
                name=name, partition="", state=GARBLED, mebibytes=0, has_gpu=True, features=""
            )
    return list(nodes.values())


class _Jobs:
    """The sruns of one collection. They share a name, by which those left over are cancelled."""

    def __init__(self, command: Sequence[str], options: Sequence[str], timeout: float) -> None:
        self._command, self._options, self._timeout = command, options, timeout
        self._name = f"gpuwhy-{os.urandom(4).hex()}"
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._closed = self._left_some = False
        self._env = _job_environment()

    def ask(self, node: Node) -> Machine:
        if node.state == GARBLED:
            return unheard(None, GARBLED, "its row of sinfo is cut short")
        if _UNUSABLE.match(node.state):
            return unheard(None, DOWN, f"Slurm says that it is {_spelled(node.state)}")
        try:
            out, err, late = self._run(self._srun(node))
        except OSError as error:
            return unheard(None, GARBLED, f"srun could not start: {cause_of(error)}")
        return _answer(out, err, late)

    def _srun(self, node: Node) -> list[str]:
        line = [
            *("srun", f"--job-name={self._name}", f"--nodelist={node.name}"),
            *(f"--partition={node.partition}", "--nodes=1", "--ntasks=1", "--oversubscribe"),
            *(
                f"--time={int(self._timeout) // 60 + 2}",
                f"--immediate={max(2, round(self._timeout))}",
            ),
        ]
        # A job that names no memory may be given all of it, and so wait for an empty node.
        sized = any(re.match(r"--mem(?:-per-.pu)?(?:=|$)", option) for option in self._options)
        if node.mebibytes >= JOB_MEBIBYTES and not sized:
            line.append(f"--mem={JOB_MEBIBYTES}")
        return [*line, *self._options, *self._command]

    def _run(self, line: list[str]) -> tuple[str, str, bool]:
        with self._lock:
            if self._closed:
                return "", "", True
            process = subprocess.Popen(
                line,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self._env,
            )
            self._running.add(process)
        late = False
        try:
            out, err = process.communicate(timeout=self._timeout + GRACE_SECONDS)
        except subprocess.TimeoutExpired as expired:
            late = self._left_some = True
            out, err = expired.stdout or b"", expired.stderr or b""
            _stop([process])
        with self._lock:
            self._running.discard(process)
        return decode_utf8(out), decode_utf8(err), late

    def cancel(self) -> None:
        with self._lock:
            self._closed = True
            running = list(self._running)
        _stop(running)
        if running or self._left_some:
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(["scancel", f"--name={self._name}"], capture_output=True, timeout=20)


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    """Asked politely, srun gives up its place in the queue."""
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(1)
        except subprocess.TimeoutExpired:
            process.kill()


def _job_environment() -> dict[str, str]:
    """Inside a job, srun would start a step of it. And this host's GPUs are not the node's."""
    inside = "SLURM_JOB_ID" in os.environ
    return {
        name: value
        for name, value in os.environ.items()
        if name != "CUDA_VISIBLE_DEVICES"
        and not (inside and name.startswith(("SLURM_", "SRUN_")) and name not in _KEPT_IN_A_JOB)
    }


def _answer(out: str, err: str, late: bool) -> Machine:
    """The exit code says little: a probe that finds no GPU gives 3, and is an answer."""
    try:
        machines = read_json(out) or []
    except FormatError as error:
        return unheard(None, GARBLED, str(error))
    if answer := next((machine for machine in machines if machine.status not in UNHEARD), None):
        return _outside_the_job(answer)
    started = "has been allocated" in err
    if _NO_CONTACT.search(err) or (late and (started or not _NO_ROOM.search(err))):
        return unheard(
            None,
            DOWN,
            "it took the job but gave no answer in time" if late else "srun could not reach it",
        )
    if _NO_ROOM.search(err) and not started:
        return unheard(None, BUSY, "it had no room for a one-CPU job in time")
    said = _last_line(err) or _last_line(out) or "nothing"
    if "Unable to allocate resources" in said:
        return unheard(None, BUSY, f"Slurm refused the job: {said.rpartition('resources: ')[2]}")
    return unheard(None, GARBLED, f"it said: {said[:200]}")


def _outside_the_job(machine: Machine) -> Machine:
    """Which GPUs Slurm gave to our job says nothing about the node."""
    return machine._replace(
        env={name: value for name, value in machine.env.items() if name not in _OF_THE_JOB},
        gpus=tuple(gpu._replace(visible=None) for gpu in machine.gpus),
    )


def _last_line(text: str) -> str:
    lines = (line.strip() for line in reversed(text.split("\n")))
    return next(
        (line for line in lines if line and not re.search(r"task \d+: Exited with", line)), ""
    )


def _spelled(state: str) -> str:
    marks = {"*": "not responding", "~": "powered off", "%": "powering down", "$": "in maintenance"}
    return f"{state[:-1]} and {marks[state[-1]]}" if state[-1] in marks else state
