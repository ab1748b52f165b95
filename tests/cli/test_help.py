"""The help of every command."""

import pytest

from gpuwhy.commands import COMMANDS
from gpuwhy.commands.completion.cli import parsers_in, whole_parser


@pytest.mark.parametrize("prog", [parser.prog for parser in parsers_in(whole_parser())])
@pytest.mark.parametrize("columns", ["80", "200"])
def test_help_fits_80_columns(prog, columns, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", columns)
    run = cli(*prog.split()[1:], "--help")
    assert (run.code, run.out.startswith(f"usage: {prog}")) == (0, True)
    assert [line for line in run.out.splitlines() if len(line) > 80] == []


def test_the_commands_are_grouped_by_user(cli):
    blocks = (block.splitlines() for block in cli("--help").out.split("\n\n"))
    groups = {
        title: {row.split()[0] for row in rows} for title, *rows in blocks if title[:4] == "for "
    }
    assert {"check", "explain"} <= groups["for an engineer whose install fails:"]
    assert {"diff", "audit"} <= groups["for a maintainer of wheels or images:"]
    assert groups["for the admin of a cluster:"] == {"probe", "check"}
    assert set().union(*groups.values()) == set(COMMANDS)
