"""What the user's indexes have for a requirement. Choosing among versions is left to uv."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from gpuwhy.fetch.credentials import split_login
from gpuwhy.fetch.download import RemoteFile, local_path
from gpuwhy.fetch.http import Client, NoAnswerError, StatusError
from gpuwhy.fetch.index.interpreter import Interpreter
from gpuwhy.fetch.index.requirements import Wanted
from gpuwhy.fetch.index.settings import TORCH_INDEX, Indexes, addresses, checked
from gpuwhy.fetch.index.simple import Link, link_to, read_links
from gpuwhy.fetch.index.wheels import (
    NEVER_BUILDS,
    NoWheelError,
    Release,
    SourceOnlyError,
    best_wheel,
    fitting,
    notes_on,
    package_of,
    releases_of,
    versions_with_variants,
)
from gpuwhy.model.errors import InputError
from gpuwhy.model.secrets import public


@dataclass(kw_only=True, repr=False)
class Page:
    """What the indexes have of one package."""

    releases: list[Release] = field(default_factory=list)
    variants: set[str] = field(default_factory=set)  # the versions that have them
    asked: list[str] = field(default_factory=list)
    failures: dict[str, InputError] = field(default_factory=dict)  # by index


@dataclass(frozen=True, kw_only=True, repr=False)
class Candidates:
    """The wheels that would meet one requirement."""

    wanted: Wanted
    specifier: SpecifierSet  # with all that limits it
    wheels: list[Release]
    python: Interpreter  # another than was asked for, if that has no wheel

    @property
    def versions(self) -> set[Version]:
        return {wheel.version for wheel in self.wheels}


@dataclass(kw_only=True, repr=False)
class Finder:
    indexes: Indexes
    client: Client
    python: Interpreter
    _pages: dict[str, Page] = field(default_factory=dict)
    _flat_pages: dict[str, dict[str, list[Link]]] = field(default_factory=dict)
    _silent: dict[str, InputError] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        for url in addresses(self.indexes):
            self._remember(url)

    def at_address(self, wanted: Wanted) -> RemoteFile:
        url = wanted.url or ""
        if re.match(r"(git|hg|svn|bzr)[+:]", url) or _is_folder(url):
            raise SourceOnlyError(f"it is a source tree, and {NEVER_BUILDS}")
        return self.remote(link_to(checked(url)), hashes=wanted.hashes)

    def candidates(self, wanted: Wanted, specifier: SpecifierSet) -> Candidates:
        """Raises NoWheelError, or InputError from the network."""
        page = self.page(wanted.key)
        try:
            if not page.releases:
                places = ", ".join(map(public, page.asked)) or "any index"
                raise NoWheelError(f"not found on {places}")
            wheels, python = fitting(page.releases, self.python, specifier, wanted.hashes)
        except NoWheelError as error:
            for failure in page.failures.values():
                raise failure from None  # the index that did not answer may be the one that has it
            hint = _torch_hint(wanted.key, specifier, page.asked)
            raise type(error)(f"{error}{hint}") from None
        return Candidates(wanted=wanted, specifier=specifier, wheels=wheels, python=python)

    def file_of(
        self, found: Candidates, version: Version, urls: Collection[str] = ()
    ) -> RemoteFile:
        """Returns the wheel of a version. `urls` are those that the resolver saw, if it ran."""
        page = self.page(found.wanted.key)
        own = [wheel for wheel in found.wheels if wheel.version == version]
        best = best_wheel([w for w in own if w.link.url in urls] or own, found.python)
        allowed = [r for r in page.releases if found.specifier.contains(r.version, True)]
        notes = [*notes_on(best, allowed, self.python, found.python)]
        notes += self.variant_notes(found.wanted.key, version)
        notes += (
            f"{e}; an installer may find another version there" for e in page.failures.values()
        )
        return self.remote(best.link, notes, found.wanted.hashes)

    def variant_notes(self, name: str, version: Version) -> list[str]:
        if str(version) not in self.page(name).variants:
            return []
        return [
            f"the index has variants of {name} {version}: with its wheel-variants preview, uv may "
            "install another wheel than the plain one, which was checked"
        ]

    def answering(self) -> Indexes:
        """Returns the indexes without those that failed, which pip passes over too."""
        indexes = self.indexes
        failed = {url for page in self._pages.values() for url in page.failures}
        places = [url for url in (*indexes.extras, indexes.main) if url and url not in failed]
        if indexes.of_uv or not (failed and places):
            return indexes
        links = tuple(url for url in indexes.find_links if url not in failed)
        return replace(indexes, main=places[-1], extras=tuple(places[:-1]), find_links=links)

    def remote(
        self, link: Link, notes: Iterable[str] = (), hashes: tuple[str, ...] = ()
    ) -> RemoteFile:
        return RemoteFile(
            filename=link.filename,
            address=self._remember(link.url),
            size=link.size,
            hashes=tuple(filter(None, (link.hashes, hashes))),
            notes=tuple(notes),
            client=self.client,
        )

    def _remember(self, url: str) -> str:
        return self.client.logins.add(checked(url)) if self.client.logins else checked(url)

    def page(self, name: str) -> Page:
        if name not in self._pages:
            self._pages[name] = self._search(name)
        return self._pages[name]

    def _search(self, name: str) -> Page:
        indexes, page = self.indexes, Page()
        pinned = [url for url, marker in indexes.pins.get(name, ()) if self.python.holds(marker)]
        folders = () if pinned else indexes.find_links
        order = pinned[:1] or [*folders, *indexes.extras, *filter(None, [indexes.main])]
        for url in dict.fromkeys(order):
            page.asked.append(url)
            try:
                links = self._links(url, name)
            except InputError as error:
                # uv does not fall back from a private index that refuses it.
                if indexes.first_wins and isinstance(error, StatusError):
                    raise
                page.failures[url] = error
                continue
            found = list(releases_of(name, links))
            page.releases += found
            page.variants |= versions_with_variants(name, links)
            if found and indexes.first_wins and url not in folders:
                break
        return page

    def _links(self, url: str, name: str) -> list[Link]:
        """An index that gave no answer is not waited for again."""
        if url in self._silent:
            raise self._silent[url]
        bare = split_login(url)[0]
        try:
            if url in self.indexes.find_links or url in self.indexes.flat:
                return self._flat_page(bare).get(name, [])
            path, mark, query = bare.partition("?")
            return read_links(self.client, f"{path.rstrip('/')}/{name}/{mark}{query}") or []
        except NoAnswerError as error:
            raise self._silent.setdefault(url, NoAnswerError(url, error.cause)) from None

    def _flat_page(self, url: str) -> dict[str, list[Link]]:
        """Returns the files of a page or folder that holds many packages, by package."""
        with self._lock:
            if url not in self._flat_pages:
                lone = url.partition("#")[0].endswith(".whl")
                by_name: dict[str, list[Link]] = {}
                for link in [link_to(url)] if lone else read_links(self.client, url) or ():
                    by_name.setdefault(package_of(link.filename), []).append(link)
                self._flat_pages[url] = by_name
            return self._flat_pages[url]


def _is_folder(url: str) -> bool:
    path = local_path(checked(url))
    return path is not None and os.path.isdir(re.sub(r"\[.*\]$", "", path))


def _torch_hint(name: str, specifier: SpecifierSet, asked: list[str]) -> str:
    backend = re.search(r"\+(cu\d+|cpu)\b", str(specifier))
    if not (backend and name.startswith("torch")) or any(backend[1] in url for url in asked):
        return ""
    return f"; for +{backend[1]} builds see `gpuwhy check --index-url {TORCH_INDEX}{backend[1]}`"
