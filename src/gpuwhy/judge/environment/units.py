"""Splits Software into what gets a verdict: each package, with its own files."""

from collections import defaultdict
from typing import NamedTuple

from gpuwhy.judge.environment.applications import applications_of
from gpuwhy.model.software import Binary, CodeFile, Package, Problem, Software


class Unit(NamedTuple):
    package: Package
    files: list[CodeFile]
    binaries: list[Binary]
    errors: list[Problem]

    @property
    def platforms(self) -> tuple[str, ...]:
        """Where it can work, by its tags, else by its GPU code; none means anywhere."""
        found = dict.fromkeys(file.platform for file in self.files if file.platform)
        return self.package.platforms or tuple(found)


def units_of(software: Software) -> list[Unit]:
    """Returns a unit for each package and unrelated application, and one for the other files."""
    found = applications_of(software)
    applications = {path: package.name for path, package in found.items()}
    stated = {package.name: package for package in (*found.values(), *software.packages)}
    files: dict[str | None, list[CodeFile]] = defaultdict(list)
    binaries: dict[str | None, list[Binary]] = defaultdict(list)
    errors: dict[str | None, list[Problem]] = defaultdict(list)
    for file in software.files:
        files[file.package or applications.get(file.path)].append(file)
    for binary in software.binaries:
        binaries[binary.package or applications.get(binary.path)].append(binary)
    for error in software.errors:
        errors[error.package].append(error)
    names = list(dict.fromkeys([*stated, *files, *binaries, *errors])) or [None]
    own_name = software.name.rstrip("/\\").replace("\\", "/").rpartition("/")[2] or software.name
    return [
        Unit(
            stated.get(name or "") or Package(name=name or own_name),
            files[name],
            binaries[name],
            errors[name],
        )
        for name in names
    ]
