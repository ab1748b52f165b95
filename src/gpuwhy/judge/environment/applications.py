"""Tells apart the unrelated applications of one folder or archive."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from gpuwhy.facts.libraries import is_extension
from gpuwhy.frameworks import NO_RECORD, record_of
from gpuwhy.model.software import Binary, Package, Software
from gpuwhy.model.wording import base_name

_APPLICATION = r"(.*?)(?:^|/)(?:s?bin|lib(?:32|64|exec)?)/"
_IN_A_PREFIX = r"/lib(?:64)?/python[\d.]+t?/"
# Folders that differ only in such a token hold builds of one application.
_BUILD = r"(?i)(?<![a-z])(?:cuda|cu|sm|compute)[-_]?v?\d[\d._]*[af]?"
_RELEASES = (
    r"(?:.*/)?([^/]+)-([^/-]+)-[a-z2-7]{32}",  # Spack
    r"(?:.*/)?([A-Za-z][^/]*)/v?(\d[^/]*)",  # EasyBuild, and most trees of modules
    r"(?:.*/)?([A-Za-z][^/]*?)[-_]v?(\d+(?:\.|\d{3})[^/]*)",
)


def applications_of(software: Software) -> dict[str, Package]:
    """Returns the application of each unowned file that belongs to one of several.

    An application is the folder above bin/ or lib/, with all below it. One whose folder gives no
    version also takes its alternative builds, and the libraries that it alone links.
    """
    binaries = [binary for binary in software.binaries if binary.package is None]
    code = [file.path for file in software.files if file.package is None]
    if software.kind not in ("folder", "archive") or not code:
        return {}
    paths = [*code, *(binary.path for binary in binaries)]
    folders = {match[1] for path in paths if (match := re.match(_APPLICATION, path))}
    homes = {path: home for path in paths if (home := _outermost(path, folders))}
    releases = {home: release for home in set(homes.values()) if (release := _release_of(home))}
    # Python opens its parts by name, which no link shows, so its packages are no applications.
    extensions = filter(is_extension, paths)
    loose = any(homes.get(p) not in releases and not re.search(_IN_A_PREFIX, p) for p in extensions)
    if "" in folders or loose:
        return {}
    leaders = _leaders(binaries, {p: home for p, home in homes.items() if home not in releases})
    homes = {path: leaders.get(home, home) for path, home in homes.items()}
    for_gpus = {homes[path] for path in code if path in homes}
    if len(for_gpus) < 2 and not (for_gpus & releases.keys() and len(set(homes.values())) > 1):
        return {}
    packages = _packages(set(homes.values()), releases)
    return {path: packages[home] for path, home in homes.items()}


def _outermost(path: str, folders: set[str]) -> str | None:
    above = (path[: slash.start()] for slash in re.finditer("/", path))
    return next((folder for folder in above if folder in folders), None)


def _release_of(folder: str) -> tuple[str, str] | None:
    """Returns the name and version of NAME/1.2 or NAME-1.2, where 1.2 is no toolkit's."""
    for pattern in _RELEASES:
        match = re.fullmatch(pattern, folder)
        if match and not (
            pattern is _RELEASES[-1] and re.search(_BUILD, f"{match[1]}{match[2][0]}")
        ):
            return match[1], match[2]
    return None


def _leaders(binaries: Sequence[Binary], homes: Mapping[str, str]) -> dict[str, str]:
    """Returns for each folder the one that stands for all that belong with it."""
    builds: dict[str, str] = {}
    leaders = {f: builds.setdefault(re.sub(_BUILD, "*", f), f) for f in sorted(set(homes.values()))}

    def leader(folder: str) -> str:
        while leaders[folder] != folder:
            folder = leaders[folder]
        return folder

    at_home = [(binary, leader(homes[binary.path])) for binary in binaries if binary.path in homes]
    providers: dict[str, set[str]] = {}
    for binary, home in at_home:
        providers.setdefault(binary.soname or base_name(binary.path), set()).add(home)
    users: dict[str, set[str]] = {}
    for binary, home in at_home:
        for found in (providers.get(name, set()) for name in binary.needed):
            if len(found) == 1 and home not in found:
                users.setdefault(min(found), set()).add(home)
    # A library that several applications bundle, or that several link, ties none of them together.
    for provider, (user, *others) in users.items():
        if not others:
            leaders[leader(provider)] = leader(user)
    return {folder: leader(folder) for folder in leaders}


def _packages(
    homes: Collection[str], releases: Mapping[str, tuple[str, str]]
) -> dict[str, Package]:
    """A name must be distinct, and no framework's: a record knows wheels and conda packages."""
    names = Counter(name for name, _ in releases.values())
    counts = Counter(releases.values())

    def package(home: str) -> Package:
        if home not in releases or counts[releases[home]] > 1:
            return Package(name=home)
        name, version = releases[home]
        if names[name] > 1 or name in homes or record_of(name) is not NO_RECORD:
            return Package(name=f"{name}/{version}")
        return Package(name=name, version=version)

    return {home: package(home) for home in homes}
