"""Which files of a package fit a Python, or why none does."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import BuildTag, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from gpuwhy.facts.platforms import parse_platform
from gpuwhy.fetch.index.interpreter import Interpreter
from gpuwhy.fetch.index.simple import Link
from gpuwhy.model.errors import FormatError

NEVER_BUILDS = "gpuwhy builds nothing; build its wheel, then check that"
# Advice names a command with its option, as `selftest`, `explain` and `report` choose wheels too.
CHOOSE_PYTHON = "see `gpuwhy check --python-version`"
_SDIST = re.compile(r"(.+)-([^-]+)\.(?:tar\.(?:gz|bz2|xz)|tgz|zip)")
_MINORS = range(20, 5, -1)


class NoWheelError(FormatError):
    """None of the files will do."""


class SourceOnlyError(NoWheelError):
    """An installer would compile it, so what it will hold cannot be known."""


@dataclass(frozen=True, kw_only=True)
class Release:
    link: Link
    version: Version
    build: BuildTag = ()
    tags: frozenset[Tag] = frozenset()  # none for source


def package_of(filename: str) -> str:
    """Returns the normal name of the package to which a file of an index belongs."""
    source = _SDIST.fullmatch(filename[:255])
    return canonicalize_name(source[1] if source else filename.partition("-")[0])


def releases_of(name: str, links: Iterable[Link]) -> Iterator[Release]:
    for link in links:
        try:
            if link.filename.endswith(".whl") and len(link.filename) <= 255:
                owner, version, build, tags = parse_wheel_filename(link.filename)
                if owner == name:
                    yield Release(link=link, version=version, build=build, tags=tags)
            elif (found := _SDIST.fullmatch(link.filename[:255])) and canonicalize_name(
                found[1]
            ) == name:
                yield Release(link=link, version=Version(found[2]))
        except ValueError:
            continue  # installers skip these too, draft wheel variants among them


def fitting(
    releases: Sequence[Release],
    python: Interpreter,
    specifier: SpecifierSet,
    hashes: Sequence[str] = (),
) -> tuple[list[Release], Interpreter]:
    """Returns the wheels that an installer may take, and the Python that they are for.

    Raises NoWheelError, which says what there is instead.
    """
    matching = [each for each in releases if specifier.contains(each.version, prereleases=True)]
    if not matching:
        newest = sorted({each.version for each in releases})[-5:]
        raise NoWheelError(f"no such version; the newest are {', '.join(map(str, newest))}")
    usable = _allowed(matching, specifier, hashes)
    for candidate in _interpreters(python):
        if wheels := [each for each in usable if _fits(each, candidate)]:
            return wheels, candidate
    raise _why_none(usable, python)


def best_wheel(wheels: Iterable[Release], python: Interpreter) -> Release:
    """Returns the wheel of one version whose tags an installer prefers; of equals, the first."""
    return max(
        wheels,
        key=lambda each: (each.link.yanked is None, python.rank(each.tags), each.build),
    )


def _fits(release: Release, python: Interpreter) -> bool:
    return bool(python.rank(release.tags)) and python.admits(release.link.requires_python)


def is_pin(specifier: SpecifierSet) -> bool:
    return any(each.operator in ("==", "===") and "*" not in each.version for each in specifier)


def _allowed(
    matching: list[Release], specifier: SpecifierSet, hashes: Sequence[str]
) -> list[Release]:
    # PEP 592: a yanked file counts only for an exact pin.
    pinned = is_pin(specifier)
    kept = [each for each in matching if pinned or each.link.yanked is None]
    if not kept:
        last = max(matching, key=lambda each: each.version)
        raise NoWheelError(
            f"every matching file was {_yanked(last.link)}; pin =={last.version} to check it anyway"
        )
    # A file whose hash is not published in one of these algorithms is checked once it is here.
    algorithms = tuple({value.partition(":")[0] + ":" for value in hashes})
    listed = [
        each
        for each in kept
        if all(value in hashes for value in each.link.hashes if value.startswith(algorithms))
    ]
    if not listed:
        raise NoWheelError("wrong hash: no file on the index has one of the hashes given")
    return listed


def _interpreters(python: Interpreter) -> Iterator[Interpreter]:
    yield python
    if python.assumed:
        # The Python that happens to run gpuwhy is no reason to refuse an answer.
        for minor in sorted(_MINORS, key=lambda minor: abs(minor - python.minor)):
            yield replace(python, minor=minor, free_threaded=False)


def notes_on(
    best: Release, others: Sequence[Release], asked: Interpreter, used: Interpreter
) -> Iterator[str]:
    """Yields what the user should know of a choice. `others` are the files that were allowed."""
    name = best.link.filename
    if best.link.yanked is not None:
        yield f"{name} was {_yanked(best.link)}"
    if used != asked:
        yield f"no wheel fits {asked}, so {name} stands in; {CHOOSE_PYTHON}"
    sources = [
        each.version
        for each in others
        if not (each.tags or each.version.is_prerelease) and each.link.yanked is None
        if each.version > best.version and used.admits(each.link.requires_python)
    ]
    later = set(sources)
    if newer := later - {r.version for r in others if r.version in later and _fits(r, used)}:
        yield f"an installer would build {max(newer)} from source; {name} is the newest wheel"


def versions_with_variants(name: str, links: Iterable[Link]) -> set[str]:
    """Returns the versions for which an index lists wheel variants (PEP 825)."""
    listings = (re.fullmatch(r"(.+)-([^-]+)-variants\.json", link.filename) for link in links)
    return {found[2] for found in listings if found and canonicalize_name(found[1]) == name}


def _yanked(link: Link) -> str:
    return f"yanked ({link.yanked})" if link.yanked else "yanked"


def _why_none(usable: list[Release], python: Interpreter) -> NoWheelError:
    version = max(each.version for each in usable)
    tags = {tag for each in usable if each.version == version for tag in each.tags}
    if not tags:
        return SourceOnlyError(f"{version} has only a source archive, and {NEVER_BUILDS}")
    here = [tag for tag in tags if tag.platform == "any" or _spelled(tag) == python.platform]
    if not here:
        has = f"{', '.join(sorted(set(map(_spelled, tags))))} (see `gpuwhy check --platform`)"
    elif python.rank(here):
        needs = {each.link.requires_python for each in usable if each.version == version}
        has = f"Python {max(needs)} ({CHOOSE_PYTHON})"
    else:
        pythons = sorted({tag.interpreter for tag in here}, key=lambda name: (len(name), name))
        systems = sorted({tag.platform for tag in here})
        has = f"{', '.join(pythons)} on {', '.join(systems)} ({CHOOSE_PYTHON})"
    return NoWheelError(f"no wheel for {python}; {version} has wheels for {has}")


def _spelled(tag: Tag) -> str:
    return parse_platform(tag.platform) or tag.platform
