"""Options that several commands share, so that they read and act the same in each."""

from __future__ import annotations

from gpuwhy.model.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace, _ActionsContainer
    from collections.abc import Callable, Sequence
    from typing import Any

# An option that stands for --format keeps its value under this prefix and its own name.
_ALIAS = "format by "


def add_format_option(
    parser: ArgumentParser, *forms: str, about: str = "", flags: Sequence[str] = ()
) -> _ActionsContainer:
    """Adds --format, which takes text, json and `forms`, and returns its group of options.

    `--json` stands for `--format json`, and each form in `flags` gets such a flag too. `about`
    ends the help. Once parsed, `args.format` holds the form, however it was asked for.
    """
    from argparse import SUPPRESS

    group = parser.add_argument_group("output")
    *others, last = ("text (the default)", "json", *forms)
    names = f"{', '.join(others)} or {last}"
    # With no defaults here, an option that stands before a subcommand is kept.
    group.add_argument(
        "--format",
        choices=("text", "json", *forms),
        default=SUPPRESS,
        metavar="FORMAT",
        help=f"{names}; {about}" if about else names,
    )
    for form in ("json", *flags):
        said = f"the same as --format {form}"
        add_format_alias(group, f"--{form}", action="store_const", const=form, help=said)
    return group


def add_format_alias(group: _ActionsContainer, flag: str, **settings: Any) -> None:
    """Adds an option whose value is a form that --format takes too."""
    from argparse import SUPPRESS

    group.add_argument(flag, dest=_ALIAS + flag, default=SUPPRESS, **settings)


def settle_format(args: Namespace) -> None:
    """Sets `args.format`, and `args.format_as_typed` for messages. Raises UsageError for two."""
    asked = {args.format: f"--format {args.format}"} if "format" in args else {}
    for name, form in vars(args).items():
        if name.startswith(_ALIAS):
            flag = name.removeprefix(_ALIAS)
            asked[form] = flag if flag == f"--{form}" else f"{flag} {form}"
    if len(asked) > 1:
        raise UsageError(f"{' and '.join(asked.values())} ask for different output; choose one")
    args.format, args.format_as_typed = asked.popitem() if asked else ("text", "--format text")


def split_at_commas(text: str) -> list[str]:
    """Returns the items of a list. A text that has none is kept, for its reader to refuse."""
    return [item.strip() for item in text.split(",") if item.strip()] or [text]


def add_list_option(
    parser: _ActionsContainer,
    flag: str,
    *,
    help: str,
    split: Callable[[str], Sequence[object]] = split_at_commas,
    **settings: Any,
) -> None:
    """Adds an option that takes several values, by repetition or with commas between them."""
    said = f"{help}; repeatable, or with commas"
    parser.add_argument(flag, action="extend", type=split, default=[], help=said, **settings)


def _split_gpus(text: str) -> list[str]:
    if "," not in text:
        return [text]
    from gpuwhy.cli.gpu_lists import split_gpus

    return split_gpus(text)


def add_machine_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("another machine (default: this one)")
    add_list_option(
        group,
        "--gpu",
        split=_split_gpus,
        metavar="NAME",
        help="a name, capability, generation or range: 4090, 8.9, ampere, 7.5+",
    )
    add = group.add_argument
    add("--driver", metavar="VERSION", help="580.95.05, or a branch such as 580")
    add("--platform", help="linux-x86_64, linux-aarch64, windows or a wheel tag")
    add(
        "--env",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a variable set there; repeatable",
    )
    add(
        "--machine",
        action="append",
        default=[],
        metavar="FILE",
        help="a saved `probe --json` or pasted nvidia-smi output; - is standard input; repeatable",
    )


def machine_options(args: Namespace) -> dict[str, Any]:
    """The keyword arguments that the API takes for those options."""
    env = {}
    for setting in args.env:
        name, equals, value = setting.partition("=")
        if not (name and equals):
            raise UsageError(f"--env takes NAME=VALUE, not {setting!r}")
        env[name] = value
    return {
        "gpus": args.gpu,
        "driver": args.driver,
        "platform": args.platform,
        "env": env,
        "machines": args.machine,
    }


def add_software_options(parser: ArgumentParser) -> None:
    group = add_index_options(parser)
    group.add_argument(
        "-r",
        "--requirement",
        action="append",
        default=[],
        metavar="FILE",
        help="a requirements, lock or project file, a package list, or - for standard input",
    )
    add_list_option(group, "--extra", metavar="NAME", help="an extra or group of a lock or project")


def add_index_options(parser: ArgumentParser) -> _ActionsContainer:
    group = parser.add_argument_group("packages by name")
    add = group.add_argument
    add("--index-url", metavar="URL", help="instead of the index in your pip or uv settings")
    add("--python-version", metavar="X.Y", help="choose wheels for this Python")
    parser.add_argument(
        "--no-cache", action="store_true", help="neither read nor keep cached scans"
    )
    return group


def software_options(args: Namespace) -> dict[str, Any]:
    """The keyword arguments that the API takes for those options."""
    return {"requirements": args.requirement, "extras": args.extra, **index_options(args)}


def index_options(args: Namespace) -> dict[str, Any]:
    return {
        "index_url": args.index_url,
        "python_version": args.python_version,
        "cache": not args.no_cache,
    }
