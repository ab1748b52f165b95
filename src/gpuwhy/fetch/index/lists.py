"""The other ways to list requirements: package lists, conda's and Poetry's files, projects.

Sources: "pyproject.toml specification" and "Dependency Groups" of the Python Packaging User Guide;
conda's manual, "Managing environments"; Poetry's `Locker`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from packaging.utils import canonicalize_name

from gpuwhy.fetch.documents import strings, table, tables
from gpuwhy.fetch.http import Client
from gpuwhy.fetch.index.interpreter import Interpreter
from gpuwhy.fetch.index.locks import left_out
from gpuwhy.fetch.index.requirements import Requirements, parse_wanted, read_requirements
from gpuwhy.fetch.index.wheels import NEVER_BUILDS
from gpuwhy.formats.listings import ListedPackage, listed_packages, unread_rows
from gpuwhy.formats.text import as_printed
from gpuwhy.model.errors import FormatError, InputError
from gpuwhy.model.secrets import public
from gpuwhy.model.wording import counted, listed

Table = dict[str, Any]

_MOST_YAML_BYTES = 1_000_000
_SOURCE_TREE = f"it is a source tree, and {NEVER_BUILDS}"
_ABOUT_GPUS = re.compile(r"cuda|cudnn|gpu|torch|tensorflow|jax|cupy|nccl")


def from_text(name: str, text: str, client: Client) -> Requirements:
    """Reads an environment.yml, what `pip list` or `conda list` prints, or else requirements."""
    if "\0" in text:
        raise FormatError("it is not a text file")
    if re.search(r"(?m)^dependencies *:", text):
        return _from_conda_environment(name, text, client)
    if re.search(r'(?m)^@EXPLICIT|^environments *:|^\s*"_meta" *:', text):
        raise FormatError("it is a lock of conda, pixi or Pipenv; check the installed environment")
    text = as_printed(text)
    packages = listed_packages(text)
    if any(package.form == "row" for package in packages):
        return _from_listing(name, text, packages)
    return read_requirements(name, client, text)


def _from_listing(name: str, text: str, packages: Sequence[ListedPackage]) -> Requirements:
    found = Requirements()
    for number, row in unread_rows(text, packages):
        label = f"{public(name)}, line {number} ({public(row)[:120]})"
        found.problems.append(InputError(label, "it is not a package's name with its version"))
    for package in packages:
        label = f"{public(name)}, line {package.line} ({package.name} {package.version})"
        if package.editable:
            found.not_checked.append(InputError(label, _SOURCE_TREE))
        elif not package.build:
            _add(found, f"{package.name}=={package.version}", label)
    found.not_checked += _of_conda(name, [package.name for package in packages if package.build])
    return found


def _of_conda(name: str, packages: Sequence[str]) -> Iterator[InputError]:
    """conda's build of a version holds other GPU code than the wheel, so none stands in."""
    if packages:
        names = listed(sorted(packages, key=lambda package: not _ABOUT_GPUS.search(package)))
        cause = "gpuwhy reads conda's builds once they are installed, or as .conda files"
        yield InputError(
            f"{counted(len(packages), 'conda package')} of {public(name)} ({names})", cause
        )


def _from_conda_environment(name: str, text: str, client: Client) -> Requirements:
    import yaml

    if len(text) > _MOST_YAML_BYTES:
        raise FormatError(f"it is over {_MOST_YAML_BYTES:,} bytes, the limit of an environment.yml")
    try:
        document = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        # The parser's own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        raise FormatError("bad YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    entries = table(document).get("dependencies")
    lines = [line for entry in tables(entries) for line in strings(entry.get("pip"))]
    found = read_requirements(f"{name} (pip)", client, "\n".join(lines))
    for entry in entries if isinstance(entries, list) else [entries]:
        own = entry["pip"] if isinstance(entry, dict) and entry.keys() == {"pip"} else [entry]
        found.problems += _not_texts(name, own)
    specs = [
        re.split(r"[\s=<>!~\[]", spec.rpartition("::")[2].strip()) for spec in strings(entries)
    ]
    found.not_checked += _of_conda(name, [s[0] for s in specs if s[0] not in ("python", "pip")])
    pythons = (re.search(r"3\.\d+", " ".join(spec)) for spec in specs if spec[0] == "python")
    found.python_version = next((python[0] for python in pythons if python), None)
    return found


def from_project(name: str, document: Table, extras: Collection[str]) -> Requirements:
    """Reads the dependencies of a pyproject.toml, with some of its extras or groups."""
    project, tool = table(document.get("project")), table(document.get("tool"))
    if "dependencies" in strings(project.get("dynamic")):
        raise FormatError("its dependencies are dynamic; name the file that they come from")
    if "dependencies" not in project and table(tool.get("poetry")).get("dependencies"):
        raise FormatError("its dependencies are in Poetry's own notation; name its poetry.lock")
    offers = {
        **table(document.get("dependency-groups")),
        **table(project.get("optional-dependencies")),
    }
    optional: Table = {canonicalize_name(key): value for key, value in offers.items()}
    chosen: list[str] = list(map(canonicalize_name, extras))
    found = Requirements(optional=left_out([*optional], set(chosen), set(chosen)))
    own = canonicalize_name(str(project.get("name", "")))
    _add_all(found, name, project.get("dependencies"))
    for extra in chosen:
        _add_all(found, name, optional.get(extra))
        more = [str(entry.get("include-group")) for entry in tables(optional.get(extra))]
        more += (
            e for w in found.wanted if w.requirement and w.key == own for e in w.requirement.extras
        )
        chosen += sorted(set(map(canonicalize_name, more)) - set(chosen))
    uv = table(tool.get("uv"))
    trees = {
        canonicalize_name(key)
        for key, sources in table(uv.get("sources")).items()
        if not any("index" in source for source in tables(sources))
    }
    found.not_checked += (InputError(w.label, _SOURCE_TREE) for w in found.wanted if w.key in trees)
    found.wanted = [wanted for wanted in found.wanted if wanted.key not in {own, *trees}]
    limits = Requirements()
    _add_all(limits, name, uv.get("constraint-dependencies"))
    return replace(found, constraints=limits.wanted, problems=found.problems + limits.problems)


def from_poetry_lock(
    name: str, document: Table, python: Interpreter, extras: Collection[str]
) -> Requirements:
    """Reads what `poetry install` installs. The lock has hashes, but no addresses of files."""
    version = str(table(document.get("metadata")).get("lock-version"))
    if not re.fullmatch(r"2\.[1-9]\d*", version):
        raise FormatError(
            f"it is Poetry's format {version[:10]}, and gpuwhy reads 2.1, which says what each "
            "platform needs; run `poetry lock` with Poetry 2"
        )
    chosen: set[str] = set(map(canonicalize_name, extras))
    found = Requirements(optional=left_out([*table(document.get("extras"))], chosen, chosen))
    for row in tables(document.get("package")):
        markers = strings(row.get("markers")) or [
            str(table(row.get("markers")).get(group, "")) for group in strings(row.get("groups"))
        ]
        if not any(python.holds(marker, chosen) for marker in markers or [""]):
            continue
        package, source = str(row.get("name")), table(row.get("source"))
        label = f"{public(name)} ({package} {row.get('version')})"
        hashes = tuple(str(file.get("hash")) for file in tables(row.get("files")))
        if source.get("type") in ("git", "directory"):
            found.not_checked.append(InputError(label, _SOURCE_TREE))
        elif source.get("type") in ("url", "file"):
            _add(found, f"{package} @ {source.get('url')}", label, hashes)
        else:
            _add(found, f"{package}=={row.get('version')}", label, hashes)
            if "url" in source:
                found.pins[canonicalize_name(package)] = ((str(source["url"]), ""),)
    return found


def _add_all(found: Requirements, name: str, entries: object) -> None:
    for line in strings(entries):
        _add(found, line, f"{public(name)} ({public(line)[:120]})")
    found.problems += _not_texts(name, entries)


def _not_texts(name: str, entries: object) -> Iterator[InputError]:
    """Yields a problem for each entry such as `torch: 2.9`. Its value may hold a password."""
    for entry in entries if isinstance(entries, list) else [entries]:
        if not (entry is None or isinstance(entry, str) or "include-group" in table(entry)):
            shown = listed(map(str, table(entry))) if table(entry) else type(entry).__name__
            label = f"{public(name)} ({public(shown)[:120]})"
            yield InputError(label, "it is not a requirement such as torch==2.9.1")


def _add(found: Requirements, line: str, label: str, hashes: tuple[str, ...] = ()) -> None:
    try:
        found.wanted.append(parse_wanted(line.strip(), label, hashes))
    except (FormatError, InputError, ValueError) as error:
        found.problems.append(InputError(label, str(error)))
