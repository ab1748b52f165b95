"""Passwords, and the addresses that may be given them."""

from __future__ import annotations

import base64
import io
import json
import netrc
import os
import subprocess
from dataclasses import dataclass
from itertools import takewhile
from urllib.parse import quote, unquote, urlsplit

from gpuwhy.model.errors import cause_of

Origin = tuple[str, str, int]
Login = tuple[str, str | None]

_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> Origin:
    """ValueError if the host or port is malformed."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or _PORTS.get(parts.scheme, 0)


def split_login(url: str) -> tuple[str, Login | None]:
    """The address without its `user:password@`, and what that said."""
    parts = urlsplit(url)
    if parts.username is None:
        return url, None
    password = None if parts.password is None else unquote(parts.password)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return bare, (unquote(parts.username), password)


def basic(user: str, password: str | None) -> str:
    """The value of an Authorization header."""
    return "Basic " + base64.b64encode(f"{user}:{password or ''}".encode()).decode()


@dataclass(frozen=True, repr=False)
class Netrc:
    """The user's netrc file. As for pip, a bad one matters only once a server asks for a login."""

    logins: dict[str, Login]  # by host
    in_utf8: bytes | None = None  # its content, if it was saved in another form
    problem: str | None = None


class Credentials:
    """A login goes only to the scheme, host and port that it was given for."""

    def __init__(self, *, keyring: bool = False) -> None:
        self._keyring = keyring
        self._logins: dict[str, Login] = {}
        self.netrc = _read_netrc()

    def add(self, url: str, login: Login | None = None) -> str:
        """Remembers the login for an address, or the one in it. Returns the bare address."""
        bare, inline = split_login(url)
        found = login or inline
        if found and (found[1] is not None or bare not in self._logins):
            self._logins[bare] = found
        return bare

    def header_for(self, url: str) -> str | None:
        login = self._login_for(url)
        return basic(*login) if login else None

    def written_into(self, url: str) -> str:
        """Returns an address with its login, for a program that keeps none of its own."""
        bare = self.add(url)
        login, parts = self._login_for(bare), urlsplit(bare)
        if not (login and parts.netloc):
            return bare
        words = (quote(word or "", safe="") for word in login)
        return parts._replace(netloc=f"{':'.join(words)}@{parts.netloc}").geturl()

    def _login_for(self, url: str) -> Login | None:
        origin = origin_of(url)
        # Files often lie beside their index, not under it, so the nearest path on the host wins.
        near = [known for known in list(self._logins) if origin_of(known) == origin]
        stored = self.netrc.logins.get(origin[1])
        if not near:
            return stored
        best = max(near, key=lambda known: _shared_parts(known, url))
        user, password = self._logins[best]
        if password is None and stored and stored[0] == user:
            password = stored[1]
        if password is None and self._keyring:
            password = _ask_keyring(best, user) or _ask_keyring(urlsplit(best).netloc, user) or ""
            self._logins[best] = user, password
        return user, password


def _shared_parts(known: str, url: str) -> int:
    pairs = zip(known.split("/")[3:], url.split("/")[3:], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _read_netrc() -> Netrc:
    named, problem = os.environ.get("NETRC"), None
    for path in [named] if named else ["~/.netrc", "~/_netrc"]:
        try:
            with open(os.path.expanduser(path), "rb") as file:
                data = file.read()
            # A password misleads a guess by language, so this goes by the first bytes alone.
            text = data.decode(json.detect_encoding(data), "replace")
            parsed = netrc.netrc(os.devnull)  # its constructor takes no text, and no encoding
            parsed._parse(path, io.StringIO(text, None), False)  # type: ignore[attr-defined]
        except FileNotFoundError:
            continue
        except OSError as error:
            problem = problem or f"{path} was not used: {cause_of(error)}"
        except (ValueError, netrc.NetrcParseError):
            # The parser's own message quotes a word of the file, which may be a password.
            problem = problem or f"{path} was not used: it is not in the netrc format"
        else:
            rows = parsed.hosts.items()
            logins = {host.lower(): (row[0] or row[1] or "", row[2]) for host, row in rows}
            return Netrc(logins, None if text.encode() == data else text.encode())
    return Netrc({}, problem=problem)


def _ask_keyring(service: str, user: str) -> str | None:
    try:
        done = subprocess.run(
            ["keyring", "get", service, user],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").rstrip("\r\n") if done.returncode == 0 else None
