"""The logins and signed queries of addresses, which nothing that gpuwhy says may hold."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# With no scheme, only a host with a port or a path tells a login from a symbol's version.
_WITH_LOGIN = r"[\w.%+-]+:(?![/\\])\S{0,500}@[\w.-]+(?::\d|/)"
_WITH_QUERY = r"[\w.+-]+(?:\.[a-z]{2,}|:\d+)/[^\s?]{0,2000}\?[\w-]+="
_ADDRESS = rf"://(\S*)|(?<![^\s='\"`])((?:{_WITH_LOGIN}|{_WITH_QUERY})\S*)"


def public(text: str) -> str:
    """Returns the text with its addresses' logins and queries taken out."""
    if "@" not in text and "?" not in text:
        return text
    import re  # the probe starts without it

    return re.sub(_ADDRESS, lambda at: "://" * (not at[2]) + _split(at[1] or at[2] or "")[1], text)


def secrets_in(text: str) -> Iterator[str]:
    """Yields what `public` takes out: each login with its @, and each query with its ?."""
    if "@" in text or "?" in text:
        import re

        for address in re.finditer(_ADDRESS, text):
            login, _, query = _split(address[1] or address[2] or "")
            yield from (secret for secret in (login, query) if len(secret) > 1)


def _split(address: str) -> tuple[str, str, str]:
    """Returns the login, the place and the query of an address that has lost its scheme."""
    import re

    rest = re.sub(r"@sha\d+:[0-9a-f]{32,}\W*$", "", address)  # an image's digest
    authority, start = rest.partition("/")[0], 0
    if "@" in authority:  # the last, as a password may hold a bare @
        start = authority.rindex("@") + 1
    elif "@" in rest and re.match(r"[^:\[]*:(?!\d+$)", authority):
        start = rest.index("@") + 1  # a bare slash in a password
    place, mark, query = address[start:].partition("?")
    return address[:start], place, mark + query
