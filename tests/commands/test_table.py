"""A new command takes one folder and one row of the table."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from scripts.generate import ROOT

ROW = '    Command("greet", "say hello", "greet GreetResult"),\n'
FOLDER = {
    "__init__.py": "",
    "result.py": """
from gpuwhy.record import Result

class GreetResult(Result):
    words: str

RESULTS = {"greet": GreetResult}
""",
    "api.py": """
from __future__ import annotations
from gpuwhy.commands.greet.result import GreetResult

def greet() -> GreetResult:
    return GreetResult(words="hello")
""",
    "cli.py": """
from gpuwhy.cli.options import add_format_option as add_arguments
from gpuwhy.cli.output import print_json
from gpuwhy.commands.greet.api import greet

DESCRIPTION = "Says hello."
EXAMPLES = "  gpuwhy greet"

def run(args):
    print_json(greet())
    return 0
""",
    "codes.py": """'Greetings.'
from gpuwhy.judge.codes import Code

CODES = {"nobody-home": Code(meaning="Nobody answered.", remedy="Try later.")}
""",
}


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    root = tmp_path_factory.mktemp("copy")
    for folder in ("src", "scripts", "docs"):
        shutil.copytree(ROOT / folder, root / folder, ignore=shutil.ignore_patterns("__pycache__"))
    (root / "tests/data").mkdir(parents=True)
    commands = root / "src/gpuwhy/commands"
    (commands / "greet").mkdir()
    for name, text in FOLDER.items():
        (commands / "greet" / name).write_text(text)
    table = commands / "__init__.py"
    table.write_text(table.read_text().replace("_TABLE = (\n", "_TABLE = (\n" + ROW))
    return root


def python(root, *arguments):
    env = {**os.environ, "PYTHONPATH": str(root / "src")}
    return subprocess.check_output([sys.executable, *arguments], cwd=root, env=env, text=True)


def test_it_runs_and_is_in_the_help_and_the_completion(copy):
    assert json.loads(python(copy, "-m", "gpuwhy", "greet", "--json"))["words"] == "hello"
    assert "greet       say hello" in python(copy, "-m", "gpuwhy", "--help")
    assert "greet" in python(copy, "-m", "gpuwhy", "completion", "bash")


def test_it_is_exported(copy):
    program = "from gpuwhy import *; print(isinstance(greet(), GreetResult))"
    assert python(copy, "-c", program) == "True\n"


def test_it_gets_its_schema_references_stub_and_promise(copy):
    python(copy, "scripts/generate.py")
    for path, text in {
        "src/gpuwhy/schemas/greet.json": '"words"',
        "src/gpuwhy/__init__.pyi": "from gpuwhy.commands.greet.api import greet\n",
        "docs/json.md": "### GreetResult",
        "docs/findings.md": "`nobody-home`",
        "tests/data/promise.txt": "json greet: GreetResult\n",
    }.items():
        assert text in (copy / path).read_text(encoding="utf-8")
