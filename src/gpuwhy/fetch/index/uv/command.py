"""Runs `uv pip compile`, with the user's settings for pip or uv. No package's code runs.

Source: uv's manual, "Environment variables" and "Compatibility with pip".
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuwhy.facts.platforms import cpu_of, system_of
from gpuwhy.fetch.credentials import Credentials
from gpuwhy.fetch.http import Client, Network
from gpuwhy.fetch.index.interpreter import Interpreter
from gpuwhy.fetch.index.settings import Indexes, is_on
from gpuwhy.formats.text import decode_utf8
from gpuwhy.model.errors import FormatError, cause_of
from gpuwhy.model.requirements import Requirement
from gpuwhy.model.secrets import public

_GLIBCS = (17, 28, *range(31, 41))  # those for which uv has a platform
_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL")
# The first two reach uv only through our reader, which leaves out folders and Git addresses.
_NEVER_PASSED = ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_PREVIEW", "UV_PREVIEW_FEATURES")


class UnsatisfiableError(FormatError):
    """No set of versions meets the requirements."""

    def __init__(self, cause: str, source_only: Sequence[str] = ()) -> None:
        super().__init__(cause)
        self.source_only = source_only  # the packages that might do if they were built


@dataclass(frozen=True, kw_only=True, repr=False)
class Job:
    lines: Sequence[str]
    python: Interpreter
    dependencies: bool = True
    constraints: Sequence[str] = ()
    overrides: Sequence[str] = ()
    excludes: Sequence[str] = ()


def compile_lock(job: Job, indexes: Indexes, client: Client) -> str:
    """Returns a pylock.toml. Raises UnsatisfiableError, or FormatError if uv could not work."""
    logins = client.logins or Credentials()
    try:
        # Addresses may hold passwords, so they go into private files, and never into arguments.
        with tempfile.TemporaryDirectory(prefix="gpuwhy-") as folder:
            done = subprocess.run(
                [*_command(job, indexes), *_inputs(job, indexes, logins, Path(folder))],
                env=_variables(indexes, client.network) | _netrc(logins, Path(folder)),
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
    except OSError as error:
        raise FormatError(f"uv cannot be started: {cause_of(error)}") from None
    if done.returncode:
        raise _error_of(public(decode_utf8(done.stderr)))
    return decode_utf8(done.stdout)


def _command(job: Job, indexes: Indexes) -> list[str]:
    try:
        from uv import find_uv_bin
    except ImportError:
        raise FormatError("choosing among versions takes uv, which is not installed") from None
    python, options = job.python, indexes.options
    words = [find_uv_bin(), "pip", "compile", "--no-build", "--no-python-downloads", "--quiet"]
    words += ["--format", "pylock.toml", "--no-header", "--color", "never"]
    words += ["--python", sys.executable, "--python-version", f"3.{python.minor}.{python.patch}"]
    words += ["--python-platform", _platform(python)]
    words += ["--no-deps"] * (not job.dependencies) + ["--no-config"] * indexes.overrules_uv
    words += ["--no-index"] * (indexes.main is None and not indexes.extras)
    words += ["--prerelease", "allow"] * is_on(options.get("pre"))
    for option, rule in (("all-releases", "allow"), ("only-final", "disallow")):
        for name in re.findall(r":all:|(?<![:\w.-])\w[\w.-]*", options.get(option, "")):
            one = f"--prerelease-package={name}={rule}"
            words.append(f"--prerelease={rule}" if name == ":all:" else one)
    for option, flag in (("uploaded-prior-to", "exclude-newer"), ("torch-backend",) * 2):
        words += [f"--{flag}={options[option]}"] if options.get(option) else []
    return words


def _platform(python: Interpreter) -> str:
    system, cpu = system_of(python.platform), cpu_of(python.platform)
    if system != "linux":
        return f"{cpu}-pc-windows-msvc" if system == "windows" else f"{cpu}-apple-darwin"
    if python.musl:
        return f"{cpu}-unknown-linux-musl"
    allowed = [minor for minor in _GLIBCS if not python.glibc or minor <= python.glibc[1]]
    return f"{cpu}-manylinux_2_{max(allowed, default=_GLIBCS[0])}"


def _inputs(job: Job, indexes: Indexes, logins: Credentials, folder: Path) -> list[str]:
    def saved(name: str, lines: Sequence[str]) -> str:
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return str(folder / name)

    # What uv's own settings name comes first, and so keeps its name, its format and its login.
    places = [f"--index-url {logins.written_into(indexes.main)}"] if indexes.main else []
    extras = (url for url in indexes.extras if url not in indexes.flat)
    places += (f"--extra-index-url {logins.written_into(url)}" for url in extras)
    places += (f"--find-links {logins.written_into(url)}" for url in indexes.find_links)
    words = [saved("requirements.in", [*places, *job.lines])]
    if pins := _pinned(job, indexes, logins):
        words.append(saved("pyproject.toml", pins))
    for kind in ("constraints", "overrides", "excludes"):
        words += [f"--{kind}", saved(kind, lines)] if (lines := getattr(job, kind)) else []
    return words


def _netrc(logins: Credentials, folder: Path) -> dict[str, str]:
    """Returns the variable that gives uv the user's netrc in UTF-8 with no BOM, as it needs."""
    if logins.netrc.in_utf8 is None:
        return {}
    (folder / "netrc").write_bytes(logins.netrc.in_utf8)
    return {"NETRC": str(folder / "netrc")}


def _pinned(job: Job, indexes: Indexes, logins: Credentials) -> list[str]:
    """Returns a project that ties names to indexes, which a requirements file cannot do."""
    urls = {
        name: url
        for name in (Requirement(line).name for line in job.lines)
        for url, marker in reversed(indexes.pins.get(name, ()))
        if job.python.holds(marker)
    }
    if not urls:
        return []
    lines = ["[project]", 'name = "gpuwhy-job"', 'version = "0"']
    lines += [f"dependencies = {json.dumps([*urls])}", "[tool.uv.sources]"]
    lines += (f'"{name}" = {{ index = "of-{name}" }}' for name in urls)
    for name, url in urls.items():
        lines += ["[[tool.uv.index]]", f'name = "of-{name}"', "explicit = true"]
        lines += [f"url = {json.dumps(logins.written_into(url))}"]
        lines += ['format = "flat"'] * (url in indexes.flat)
    return lines


def _variables(indexes: Indexes, network: Network) -> dict[str, str]:
    aside = [*_NEVER_PASSED]
    if indexes.overrules_uv:
        aside += [*_INDEX_VARIABLES, "UV_FIND_LINKS", "UV_CONFIG_FILE", "UV_TORCH_BACKEND"]
    env = {name: value for name, value in os.environ.items() if name not in aside}
    bundles = (network.ca_file, env.get("REQUESTS_CA_BUNDLE"), env.get("CURL_CA_BUNDLE"))
    translated = {
        "SSL_CERT_FILE": next(filter(None, bundles), None),
        "SSL_CLIENT_CERT": network.client_certificate,
        "UV_INSECURE_HOST": " ".join(network.insecure_hosts),
        "UV_HTTP_TIMEOUT": str(max(int(network.timeout), 1)),
        "UV_HTTP_RETRIES": str(min(network.retries, 3)),
        "UV_INDEX_STRATEGY": None if indexes.of_uv else "unsafe-best-match",  # as pip does
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), network.proxy),
    }
    env |= {name: value for name, value in translated.items() if value}
    # A package's own metadata may name a Git address. With no protocol allowed, none is cloned.
    return {"UV_SYSTEM_CERTS": "1", **env, "GIT_ALLOW_PROTOCOL": ""}


def _error_of(output: str) -> FormatError:
    said = re.split(r"(?m)^hint:", output.partition("error:")[2] or output)[0]
    heading, _, cause = " ".join(said.split()).partition(" cause: ")
    if "No solution found" not in heading:
        return FormatError(f"uv failed: {': '.join([heading, *cause.split(' cause: ')])[:600]}")
    unbuilt = re.findall(r"Wheels are required for `([\w.-]+)`", output)
    return UnsatisfiableError(cause if len(cause) <= 600 else f"... {cause[-600:]}", unbuilt)
