"""The argument parsers: one a command, built only when asked for."""

from __future__ import annotations

import argparse
from functools import partial

from gpuwhy import __version__
from gpuwhy.commands import ANYONE, COMMANDS, ENGINEER, MAINTAINER
from gpuwhy.model.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

WIDTH = 80
# An admin's work is done by forms of the commands above.
FOR_ADMINS = """\
for the admin of a cluster:
  probe --health         is this host or its hardware at fault?
  probe --slurm          which drivers and GPUs does each node have?
  check --machine FILE   on which of these nodes will it run?"""
EXAMPLES = """\
examples:
  gpuwhy                                 does my environment work here?
  gpuwhy check torch==2.9.1 --gpu 5090   would this release work on that GPU?
  gpuwhy pick vllm                       the newest versions that work here
  gpuwhy explain train.log               the cause behind an error

exit codes: 0 good, 1 a real problem, 2 bad input, 3 could not tell
`gpuwhy COMMAND --help` shows a command's options."""


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def _split_lines(self, text: str, width: int) -> list[str]:
        """Wraps only at spaces, so that no option or format is cut at its hyphen."""
        import textwrap

        return textwrap.wrap(text, width, break_on_hyphens=False)


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        options["allow_abbrev"] = False
        # Each option is tried on a formatter, which with no width imports shutil to find one.
        options["formatter_class"] = partial(_Formatter, width=WIDTH)
        super().__init__(**options)

    def format_help(self) -> str:
        import shutil

        width = min(shutil.get_terminal_size().columns, WIDTH) - 2
        self.formatter_class = partial(_Formatter, width=width)
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee `{self.prog} --help`.")


def command_parser(name: str) -> Parser:
    command = COMMANDS[name].load("cli")
    parser = Parser(
        prog=f"gpuwhy {name}",
        description=command.DESCRIPTION,
        epilog=f"examples:\n{command.EXAMPLES}",
    )
    command.add_arguments(parser)
    return parser


def _commands_for(user: str) -> str:
    rows = (f"  {name:12}{row.summary}" for name, row in COMMANDS.items() if row.user == user)
    return "\n".join([f"for {user}:", *rows])


def top_parser() -> Parser:
    groups = [_commands_for(ENGINEER), _commands_for(MAINTAINER), FOR_ADMINS, _commands_for(ANYONE)]
    parser = Parser(
        prog="gpuwhy",
        usage="gpuwhy [COMMAND] [OPTIONS]",
        description="\n\n".join(["Will this GPU software run on this NVIDIA machine?", *groups]),
        epilog=EXAMPLES,
    )
    parser.add_argument("-V", "--version", action="version", version=f"gpuwhy {__version__}")
    return parser


def parse(name: str | None, argv: list[str]) -> tuple[str, argparse.Namespace]:
    """With no command's name, options are those of `check`."""
    if name is None:
        if argv[:1] in (["-h"], ["--help"], ["help"], ["-V"], ["--version"]):
            top_parser().parse_args(["--help" if argv[0] == "help" else argv[0]])
        if argv and not argv[0].startswith("-"):
            raise UsageError(_no_such_command(argv[0]))
        name = "check"
    from gpuwhy.cli.options import settle_format

    args = _arguments(name, argv)
    settle_format(args)
    return name, args


def _arguments(name: str, argv: list[str]) -> argparse.Namespace:
    parser = command_parser(name)
    if own := getattr(COMMANDS[name].load("cli"), "parse", None):
        args: argparse.Namespace = own(parser, argv)
        return args
    # Targets may stand on both sides of an option, which argparse allows only without subcommands.
    nested = any(a.nargs in (argparse.PARSER, argparse.REMAINDER) for a in parser._actions)
    if nested or "--" in argv:
        return parser.parse_args(argv)
    return parser.parse_intermixed_args(argv)


def _no_such_command(word: str) -> str:
    import difflib
    import shlex

    near = difflib.get_close_matches(word, COMMANDS, n=1)
    guess = near[0] if near else f"check {shlex.quote(word)}"
    return f"{word!r} is not a command. Did you mean `gpuwhy {guess}`?"
