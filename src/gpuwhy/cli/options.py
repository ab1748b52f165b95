"""Options that several commands share, so that they read and act the same in each."""

from __future__ import annotations

from gpuwhy.model.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from typing import Any


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_machine_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("another machine (default: this one)").add_argument
    add(
        "--gpu",
        action="append",
        default=[],
        metavar="NAME",
        help="a name or capability: 4090, 8.9; repeatable",
    )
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
