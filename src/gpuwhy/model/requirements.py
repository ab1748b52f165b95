"""The one reader of what packages require.

An environment has thousands of such lines, and `packaging` is slow to import and to parse with.
So a line's name is cut off by hand, and the rest is parsed only when it is asked for.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from gpuwhy.facts.libraries import normal_name
from gpuwhy.facts.markers import marker_values
from gpuwhy.facts.platforms import LINUX_X86_64
from gpuwhy.facts.versions import release_of
from gpuwhy.model.markers import UNPARSABLE, marker_holds, plain_comparison

if TYPE_CHECKING:
    from packaging.specifiers import Specifier, SpecifierSet

_HEAD = re.compile(r"\s*([\w.-]*)\s*(?:\[([^\]]*)\])?")
_EXTRA_TEST = re.compile(r"""\bextra\s*[=!]=\s*['"]([^'"]+)|['"]([^'"]+)['"]\s*[=!]=\s*extra\b""")
_ONLY_AN_EXTRA = re.compile(r"""extra\s*==\s*['"][\w.-]+['"]""")
# How build tools add the test of an extra to another marker.
_NEEDS_AN_EXTRA = re.compile(rf"(?:\([^()]*\)|(?:(?!\bor\b).)*) and {_ONLY_AN_EXTRA.pattern}")
_CLAUSE = re.compile(r"[<>=]")


class PythonTarget(NamedTuple):
    """The CPython for which markers are evaluated."""

    platform: str = LINUX_X86_64
    version: str = "3.12"

    @classmethod
    def of(cls, platform: str | None, version: str | None) -> "PythonTarget":
        """Returns the commonest choice for whatever is not known."""
        usual = cls()
        return cls(platform or usual.platform, version or usual.version)


class Requirement:
    """One line of a wheel's Requires-Dist, or of a conda package's depends."""

    def __init__(self, line: str) -> None:
        self.line = line
        head = _HEAD.match(line)
        assert head is not None
        self.name = normal_name(head[1])
        extras = head[2].split(",") if head[2] else ()
        self.extras = {normal_name(extra.strip()) for extra in extras} - {""}
        self._clauses = line.partition(";")[0][head.end() :]
        self._marker = line.partition(" ;" if "://" in line else ";")[2].strip()

    @cached_property
    def versions(self) -> "SpecifierSet | None":
        """Returns the versions that will do, or None for a line that is not PEP 508."""
        from packaging import requirements

        try:
            return requirements.Requirement(self.line).specifier
        except UNPARSABLE:
            return None

    def allows(self, version: str | None) -> bool:
        """Tells whether a version will do. What cannot be compared does."""
        if not _CLAUSE.search(self._clauses):
            return True
        if all(plain_comparison(version, clause) for clause in self._clauses.split(",")):
            return True
        return all(self.clause_allows(clause, version) for clause in self.versions or ())

    @staticmethod
    def clause_allows(clause: "Specifier", version: str | None) -> bool:
        try:
            return not release_of(version) or clause.contains(str(version), prereleases=True)
        except ValueError:
            return True

    def allows_major(self, major: int) -> bool:
        """Tells whether some release with this major version would do."""
        for clause in self.versions or ():
            bound = release_of(clause.version)
            below = clause.operator == "<" and (major, 0, 0) >= (*bound, 0, 0)[:3]
            if below or (clause.operator in ("<=", "==", "~=") and bound[:1] < (major,)):
                return False
            if clause.operator in (">", ">=", "==", "~=") and bound[:1] > (major,):
                return False
        return True

    def applies(self, target: PythonTarget, extras: Collection[str] = ()) -> bool:
        """Tells whether an installer would follow it, given these extras of its package."""
        if not self._marker:
            return True
        chosen = [extra for extra in self._own_extras if extra in extras]
        if not chosen and _NEEDS_AN_EXTRA.fullmatch(self._marker):
            return False
        return any(_holds(self._marker, target, extra) for extra in chosen or [""])

    @property
    def is_for_an_extra(self) -> bool:
        return bool(self._own_extras)

    def may_apply(self, target: PythonTarget) -> bool:
        """Tells whether it applies with all of its package's extras chosen."""
        return self.applies(target, self._own_extras)

    @cached_property
    def _own_extras(self) -> list[str]:
        return [normal_name(left or right) for left, right in _EXTRA_TEST.findall(self._marker)]


@lru_cache(maxsize=4096)
def _holds(marker: str, target: PythonTarget, extra: str) -> bool:
    if _ONLY_AN_EXTRA.fullmatch(marker):  # nine in ten, which need no parser
        return bool(extra)
    return marker_holds(marker, {**marker_values(*target), "extra": extra})


_read = lru_cache(maxsize=8192)(Requirement)


def read_requirements(lines: Iterable[str]) -> list[Requirement]:
    return list(map(_read, lines))


def required_names(lines: Iterable[str], target: PythonTarget) -> set[str]:
    """Returns the names of the packages that an installer brings along when no extra is chosen."""
    return {wanted.name for wanted in read_requirements(lines) if wanted.applies(target)}


def active_requirements(
    lines_by_package: Mapping[str, Iterable[str]], target: PythonTarget
) -> Iterator[tuple[str, Requirement]]:
    """Yields each requirement that applies, with its package. An extra counts once asked for."""
    waiting = [(name, "") for name in lines_by_package]
    seen = set(waiting)
    for name, extra in waiting:
        for wanted in read_requirements(lines_by_package.get(name, ())):
            if wanted.applies(target, [extra]):
                yield name, wanted
                more = {(wanted.name, option) for option in wanted.extras} - seen
                waiting += sorted(more)
                seen |= more
