"""The shape of the source: who may import whom, what is pure, and how files are named.

Each check takes the source as {path: text} and yields its violations, so that it can be shown to
fail on a planted one. Imports inside functions and under TYPE_CHECKING count like any other.
"""

import ast
from collections import defaultdict
from functools import cache
from pathlib import Path, PurePosixPath

import pytest

import gpuwhy

# A layer may also import all that the layers named here may.
MAY_IMPORT = {
    "record": [],
    "facts": ["record"],
    "model": ["facts"],
    "formats": ["model"],
    "frameworks": ["formats"],
    "tree": ["formats"],
    "native": ["model"],
    "fetch": ["formats"],
    "machine": ["tree", "native"],
    "software": ["tree", "fetch", "frameworks"],
    "judge": ["frameworks"],
    "device": ["native", "judge"],
    "report": ["model"],
    "cli": ["report", "machine"],
    "commands": ["software", "device", "cli"],
}
TABLE = "commands/__init__.py"  # it imports nothing, and `cli` dispatches by it
# What one command may import from another.
BORROWS = {
    "check": {"explain/log.py", "explain/result.py", "explain/rules.py"},
    "explain": {"check/api.py"},
    "unlock": {"rate/api.py", "rate/peaks.py", "rate/result.py", "rate/text.py"},
    "pick": {"release/policy/machines.py"},
    "release/audit": {"release/diff/rules.py"},
}

PURE_LAYERS = {"record", "facts", "model", "formats", "frameworks", "judge"}
PURE_FILES = ("rules.py", "*_rules.py", "result.py", "codes.py")
IO_LAYERS = {"tree", "native", "fetch", "machine", "software", "device", "cli", "report"}
IO_MODULES = {"os", "subprocess", "socket", "ctypes", "shutil", "tempfile", "glob", "pathlib.Path"}
PURE_USES = {
    "frameworks/__init__.py": "os",  # lists its own folder, to import the records there
    "formats/needles.py": "ctypes",  # searches bytes that are in memory
}
NETWORK = {"urllib3", "urllib.request", "http", "ssl"}

RENDERERS = ("text.py", "*_text.py", "markdown.py", "html.py", "github.py", "cyclonedx.py")
DECIDERS = ("rules.py", "*_rules.py", "api.py")
# These suites cut across the source.
UNMIRRORED = {"cases", "data", "hardware", "slow", "support"}


@cache
def imported_names(text):
    """Returns the dotted name of all that a file imports, with `from a import b` as "a.b"."""
    names = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names.update(f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == "open":
            names.add("os.open")
    return names


def imported_files(source, path):
    """Returns the files of gpuwhy that a file imports."""
    files = set()
    for name in imported_names(source[path]):
        top, *parts = name.split(".")
        if top == "gpuwhy":
            stems = ("/".join(parts[:length]) for length in range(len(parts), 0, -1))
            homes = (stem + ending for stem in stems for ending in (".py", "/__init__.py"))
            files.add(next((home for home in homes if home in source), "__init__.py"))
    return files - {path}


def imports_of(source, path, modules):
    names = imported_names(source[path])
    return {module for module in modules for name in names if f"{name}.".startswith(f"{module}.")}


def reached_from(source, path):
    """Returns every file that a file imports, directly or through others."""
    reached, waiting = set(), [path]
    while waiting:
        new = imported_files(source, waiting.pop()) - reached
        reached |= new
        waiting += new
    return reached


def layer_of(path):
    return path.partition("/")[0].removesuffix(".py")


def layers_below(layer):
    return {layer}.union(*map(layers_below, MAY_IMPORT[layer]))


def command_of(path):
    """Returns a file's command folder, "release" for what diff and audit share, or None."""
    layer, *folders = PurePosixPath(path).parent.parts or [""]
    if layer != "commands" or not folders:
        return None
    return "/".join(folders[:2]) if folders[1:2] in (["audit"], ["diff"]) else folders[0]


def is_named(path, patterns):
    return layer_of(path) == "commands" and any(map(PurePosixPath(path).match, patterns))


def imports_against_the_layers(source):
    for path in source.keys() - {"__init__.py", "__main__.py"}:
        layer = layer_of(path)
        if layer not in MAY_IMPORT:
            yield f"{path} is in no layer"
            continue
        for other in imported_files(source, path) - {"__init__.py"}:
            if layer_of(other) not in layers_below(layer) and (layer, other) != ("cli", TABLE):
                yield f"{path} imports {other}"


def imports_between_commands(source):
    for path in filter(command_of, source):
        own = command_of(path)
        for other in filter(command_of, imported_files(source, path)):
            shared = f"{own}/".startswith(f"{command_of(other)}/")
            if not shared and other.removeprefix("commands/") not in BORROWS.get(own, ()):
                yield f"{path} imports {other}"


def io_in_pure_files(source):
    for path in source:
        if layer_of(path) in PURE_LAYERS or is_named(path, PURE_FILES):
            for other in {path, *reached_from(source, path)}:
                modules = IO_MODULES - {PURE_USES.get(other)}
                if layer_of(other) in IO_LAYERS or imports_of(source, other, modules):
                    yield f"{path} reaches I/O in {other}"


def network_outside_fetch(source):
    for path in source:
        if layer_of(path) != "fetch" and imports_of(source, path, NETWORK):
            yield f"{path} uses the network"


def decisions_in_printing(source):
    for path in source:
        if layer_of(path) == "report" or is_named(path, RENDERERS):
            for other in reached_from(source, path):
                if layer_of(other) == "judge" or is_named(other, DECIDERS):
                    yield f"{path} reaches {other}"


def import_cycles(source):
    for path in source:
        if path in reached_from(source, path):
            yield f"{path} is imported by a file that it imports"


def prefixes_in_place_of_folders(source):
    siblings = defaultdict(set)
    for path in map(PurePosixPath, source):
        for entry in (path, *path.parents):
            siblings[entry.parent, entry.stem.partition("_")[0]].add(entry.stem)
    for (folder, prefix), names in siblings.items():
        if prefix and len(names) > 1:
            yield f"{folder} has {', '.join(sorted(names))}"


def unmirrored_folders(source, tests):
    folders = {folder for path in source for folder in PurePosixPath(path).parents}
    for path in map(PurePosixPath, tests):
        if path.parts[0] not in UNMIRRORED and path.parent not in folders:
            yield f"{path} lies in a folder that the source lacks"


def python_files(root):
    paths = root.rglob("*.py")
    return {path.relative_to(root).as_posix(): path.read_text(encoding="utf-8") for path in paths}


SOURCE = python_files(Path(gpuwhy.__file__).parent)
PLANTED = [
    (imports_against_the_layers, {"model/a.py": "from gpuwhy.judge import b", "judge/b.py": ""}),
    (imports_against_the_layers, {"frameworks/a.py": "import gpuwhy.tree.b", "tree/b.py": ""}),
    (imports_against_the_layers, {"novel/a.py": ""}),
    (
        imports_between_commands,
        {"commands/a/api.py": "from gpuwhy.commands.b.api import b", "commands/b/api.py": ""},
    ),
    (io_in_pure_files, {"judge/a.py": "import os.path"}),
    (io_in_pure_files, {"commands/a/result.py": "from pathlib import Path"}),
    (io_in_pure_files, {"commands/a/codes.py": "open('codes.txt')"}),
    (
        io_in_pure_files,
        {
            "commands/a/rules.py": "from gpuwhy.commands.a import helper",
            "commands/a/helper.py": "def later():\n    from gpuwhy.tree.base import Tree",
            "tree/base.py": "",
        },
    ),
    (network_outside_fetch, {"software/a.py": "from urllib import request"}),
    (
        decisions_in_printing,
        {"commands/a/text.py": "from gpuwhy.commands.a.rules import b", "commands/a/rules.py": ""},
    ),
    (decisions_in_printing, {"report/a.py": "import gpuwhy.judge.b", "judge/b.py": ""}),
    (
        import_cycles,
        {
            "model/a.py": "if TYPE_CHECKING:\n    from gpuwhy.model.b import B",
            "model/b.py": "def later():\n    from gpuwhy.model import a",
        },
    ),
    (prefixes_in_place_of_folders, {"judge/fixes.py": "", "judge/fixes_torch.py": ""}),
    (prefixes_in_place_of_folders, {"judge/fixes/setup.py": "", "judge/fixes_torch.py": ""}),
]
CHECKS = list(dict.fromkeys(check for check, _ in PLANTED))


@pytest.mark.parametrize("check", CHECKS)
def test_the_source_has_no(check):
    assert sorted(check(SOURCE)) == []


@pytest.mark.parametrize(("check", "source"), PLANTED)
def test_a_planted_violation_is_found(check, source):
    assert list(check(source)) != []


def test_the_folders_of_the_tests_mirror_the_source():
    assert sorted(unmirrored_folders(SOURCE, python_files(Path(__file__).parent))) == []
    assert list(unmirrored_folders(SOURCE, ["judge/elsewhere/test_a.py"])) != []


def test_no_command_is_allowed_more_than_it_borrows():
    borrowed = {
        (command_of(path), other.removeprefix("commands/"))
        for path in SOURCE
        for other in imported_files(SOURCE, path)
    }
    assert {(own, file) for own, files in BORROWS.items() for file in files} - borrowed == set()
