"""Follows a package's unconditional imports, and looks for its code that loads libraries."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate, filterfalse, product

from gpuwhy.facts.libraries import library_stem, normal_name, toolkit_family
from gpuwhy.formats.python_source import Import, loads_libraries, unconditional_imports
from gpuwhy.model.environment import Imports
from gpuwhy.record import Record
from gpuwhy.software.environment.files import PackageFiles, key_of
from gpuwhy.software.environment.modules import Modules
from gpuwhy.software.environment.packages import Installed

MOST_MODULES = 300  # of one package; what lies deeper is taken not to be imported
# What some Pythons have in their standard library, and this one may not.
_OF_SOME_PYTHON = frozenset(
    "aifc annotationlib asynchat asyncore audioop cgi cgitb chunk compression crypt "  # noqa: SIM905
    "distutils imghdr imp lib2to3 mailcap nis nntplib pipes profiling smtpd sndhdr spwd sunau "
    "telnetlib tomllib uu".split()
)
_LIST = re.compile(r"""["'](\w[\w.-]{0,80}\.(?:json|toml|ya?ml|txt))["']""")
# Apart, each starts with fixed text, which is searched for many times faster.
_PATCHES = (
    re.compile(r"sys\.(?:modules\[[^\]\n]*\] *=[^=]|(?:meta_)?path\b)"),
    re.compile("onkey_?patch"),
)


class Walked(Record):
    extensions: tuple[str, ...]
    foreign: tuple[str, ...]  # top-level modules
    asked: tuple[str, ...]  # of those: "module:name", or "module:" for a plain import


class _Loading(Record):
    loads: bool
    libraries: tuple[str, ...]


def can_be_cached(files: PackageFiles) -> bool:
    """Tells whether a change of the package would show without reading its modules."""
    return _label(files, "imports") is not None


def walk(files: PackageFiles) -> Walked:
    """Follows the imports within one package."""
    label = _label(files, "imports")
    walked = files.cache.get(label, Walked)
    if walked is None:
        walked = _Walk(files).result()
        files.cache.put(label, walked)
    return walked


def imports_of(
    files: PackageFiles,
    walked: Walked,
    providers: Mapping[str, str | None],
    modules: Mapping[str, Modules],
) -> Imports:
    """`providers` gives the package of each top-level module; None where several share it.

    `modules` has those of each package.
    """
    dropped, absent = {}, []
    for module, _, name in (asked.partition(":") for asked in walked.asked):
        top = module.partition(".")[0]
        provider = providers.get(top) or ""
        if top not in providers and top not in _OF_SOME_PYTHON and not top.startswith("_"):
            absent.append(top)
        elif provider in modules and (lacking := modules[provider].lacking(module, name)):
            dropped[lacking] = provider
    return Imports(
        modules=tuple(entry_points(files.installed)),
        dropped=dropped,
        absent=tuple(dict.fromkeys(absent)),
        files=walked.extensions,
        packages=tuple(sorted(set(filter(None, map(providers.get, walked.foreign))))),
        missing=tuple(name for name in walked.foreign if name not in providers),
    )


def with_loading(imports: Imports, files: PackageFiles, libraries: Collection[str]) -> Imports:
    """Adds whether the package's Python loads libraries, and which of these it names there."""
    label = _label(files, f"loading {sorted(libraries)}")
    found = files.cache.get(label, _Loading)
    if found is None:
        code = "\n".join(filter(loads_libraries, files.python_sources()))
        # Some keep the list of libraries in a file beside that code.
        lists = product(files.installed.tops, set(_LIST.findall(code)))
        code = "".join([code, *(files.text(f"{top}/{name}") for top, name in lists)]).lower()
        found = _Loading(
            loads=bool(code), libraries=tuple(n for n in sorted(libraries) if _names(code, n))
        )
        files.cache.put(label, found)
    return imports._replace(loads_libraries=found.loads, libraries=found.libraries)


def _names(code: str, library: str) -> bool:
    family = toolkit_family(library)
    # Code that walks the folders of NVIDIA's wheels need not name each library.
    every_wheel = family and "nvidia" in code and any(w in code for w in ("glob", "dir(", "walk("))
    return bool(every_wheel) or (family or library_stem(library).removeprefix("lib")) in code


def entry_points(installed: Installed) -> list[str]:
    """Returns the top-level modules that users import: that of the package's name, else all."""
    modules = [top.partition(".")[0] for top in installed.tops]
    name = normal_name(installed.alias or installed.package.name)
    named = [module for module in modules if f"{name}-".startswith(f"{normal_name(module)}-")]
    # Of several extensions at the top level, a user may need only one.
    plain = [top.partition(".")[0] for top in installed.tops if not top.endswith((".so", ".pyd"))]
    others = modules if len(modules) == 1 else plain
    return named or [module for module in others if module not in ("tests", "test", "examples")]


def _label(files: PackageFiles, what: str) -> str | None:
    """People patch the file that a package starts with, and installers rewrite its listing."""
    installed = files.installed
    listing = key_of(files.tree, installed.listing) if installed.listing else None
    starts = (f"{installed.site}/{module}/__init__.py" for module in entry_points(files.installed))
    return listing and f"{listing} {[key_of(files.tree, path) for path in starts]} {what}"


class _Walk:
    def __init__(self, files: PackageFiles) -> None:
        self._files = files
        self._own = {top.partition(".")[0] for top in files.installed.tops}
        self._file_of = Modules(files).file_of
        self._asked: dict[str, None] = {}
        self._patches = False

    def result(self) -> Walked:
        extensions: dict[str, None] = {}
        foreign: dict[str, None] = {}
        queue = entry_points(self._files.installed)
        seen = set(queue)
        for module in queue:
            path = self._file_of(module)
            if path and not path.endswith(".py"):
                extensions[path.rpartition("/")[2]] = None
            elif path:
                for name in filterfalse(seen.__contains__, self._imported_by(module, path)):
                    top = name.partition(".")[0]
                    if top not in self._own:
                        foreign[top] = None
                    elif len(queue) < MOST_MODULES and self._file_of(name):
                        queue.append(name)
                    seen.add(name)
        outside = (name for name in foreign if name not in sys.stdlib_module_names)
        # Of several top-level modules a user may need only one, and a patch may supply a name.
        sure = len(entry_points(self._files.installed)) == 1 and not self._patches
        return Walked(
            extensions=tuple(extensions),
            foreign=tuple(sorted(outside)),
            asked=tuple(self._asked) if sure else (),
        )

    def _imported_by(self, module: str, path: str) -> Iterator[str]:
        """Yields each module that may be meant, with the packages above it."""
        package = module.split(".")[: None if path.endswith("/__init__.py") else -1]
        source = self._files.text(path)
        self._patches |= any(patch.search(source) for patch in _PATCHES)
        for found in unconditional_imports(source):
            parts = _absolute(found, package)
            if parts and parts[0] not in self._own and parts[0] not in sys.stdlib_module_names:
                self._asked |= {f"{found.module}:{name}": None for name in found.names or [""]}
            above = list(accumulate(parts, "{}.{}".format))
            yield from above
            if parts and parts[0] in self._own:
                yield from [f"{above[-1]}.{name}" for name in found.names]


def _absolute(found: Import, package: list[str]) -> list[str]:
    name = found.module.lstrip(".")
    level = len(found.module) - len(name)
    above = package[: max(len(package) - level + 1, 0)] if level else []
    return [*above, *filter(None, name.split("."))]
