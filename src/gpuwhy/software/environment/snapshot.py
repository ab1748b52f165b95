"""Keeps a whole environment's scan for as long as nothing that it looked at has changed."""

from __future__ import annotations

import os
import stat
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence

from gpuwhy.model.software import Software
from gpuwhy.record import Record
from gpuwhy.software.cache import Cache, had_settled
from gpuwhy.tree.base import HostTree
from gpuwhy.tree.content import OnDisk

_EVERY_VARIABLE = "="  # no variable has this name


class WatchedTree(HostTree):
    """This machine's files, with a note of all that was asked about them."""

    def __init__(self) -> None:
        super().__init__()
        self.since = time.time_ns()
        self.listed: set[str] = set()
        self.had_errors = False

    @property
    def seen(self) -> Mapping[str, object]:
        """Returns each path that was looked for, with None if nothing was there."""
        return self._kinds

    def listdir(self, path: str) -> list[str]:
        self.listed.add(path)
        try:
            return super().listdir(path)
        except OSError:
            self.had_errors = True
            raise

    def open(self, path: str) -> OnDisk:
        try:
            return super().open(path)
        except OSError:
            self.had_errors = True
            raise


class WatchedVariables(Mapping[str, str]):
    """Environment variables, with a note of those that were asked for."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.unwatched = values
        self.asked: set[str] = set()

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return self.unwatched[name]

    def __iter__(self) -> Iterator[str]:
        self.asked.add(_EVERY_VARIABLE)
        return iter(self.unwatched)

    def __len__(self) -> int:
        return len(self.unwatched)


class _Snapshot(Record):
    paths: str  # joined by NUL, which is quicker to read than a list
    listed: tuple[str, ...]
    variables: tuple[str, ...]
    states: tuple[tuple[int, ...] | None, ...]  # of the paths
    digest: tuple[int, int]  # of the variables' values, which may be secret
    software: Software


def remembered(
    key: str, scan: Callable[[], Software], tree: WatchedTree, env: WatchedVariables, cache: Cache
) -> Software:
    """Returns what `scan` does, which may look only at `tree`, `env` and what `key` states."""
    if os.name == "nt" or not cache.enabled:  # there the tree follows links without looking
        return scan()
    key = f"environment of user {os.getuid()} {key}"
    if last := cache.get(key, _Snapshot):
        states = _states(last.paths.split("\0"), last.listed)
        if (*states,) == last.states and _digest(last.variables, env.unwatched) == last.digest:
            return last.software
    software = scan()
    paths, listed = [path for path in tree.seen if "\0" not in path], sorted(tree.listed)
    states = _states(paths, listed)
    still = all((s is None) == (tree.seen[p] is None) for p, s in zip(paths, states, strict=True))
    settled = all(had_settled(max(s[-2:]), tree.since) for s in states if s and len(s) > 1)
    if still and settled and not (tree.had_errors or tree.forbidden):
        variables = tuple(sorted(env.asked))
        snapshot = _Snapshot(
            paths="\0".join(paths),
            listed=tuple(listed),
            variables=variables,
            states=tuple(states),
            digest=_digest(variables, env.unwatched),
            software=software,
        )
        cache.put(key, snapshot)
    return software


def _states(paths: Sequence[str], listed: Sequence[str]) -> list[tuple[int, ...] | None]:
    """Returns each path's mode, identity and times. Of a folder not listed, the mode is enough."""
    whole = set(listed)
    states: list[tuple[int, ...] | None] = []
    for path in paths:
        try:
            now = os.lstat(path)
        except (OSError, ValueError):
            states.append(None)
            continue
        if stat.S_ISDIR(now.st_mode) and path not in whole:
            states.append((now.st_mode,))
        else:
            identity = now.st_mode, now.st_dev, now.st_ino, now.st_size
            states.append((*identity, now.st_mtime_ns, now.st_ctime_ns))
    return states


def _digest(variables: Sequence[str], env: Mapping[str, str]) -> tuple[int, int]:
    names = sorted({*variables, *env}) if _EVERY_VARIABLE in variables else variables
    values = ascii([(name, env.get(name)) for name in names]).encode()
    return zlib.crc32(values), zlib.adler32(values)
