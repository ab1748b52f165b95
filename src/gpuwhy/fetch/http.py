"""GET over HTTP, with retries, redirects, proxies and resuming. Every failure is an InputError."""

from __future__ import annotations

import os
import ssl
import threading
import time
import urllib.request
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import responses
from urllib.parse import urljoin, urlsplit

import urllib3
from urllib3 import BaseHTTPResponse, HTTPHeaderDict, exceptions

from gpuwhy import __version__
from gpuwhy.fetch.credentials import Credentials, basic, origin_of, split_login
from gpuwhy.model.errors import InputError, cause_of
from gpuwhy.model.secrets import public
from gpuwhy.record import EMPTY

MAX_PAGE_BYTES = 128_000_000
MAX_REDIRECTS = 10
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 30
_CHUNK = 1 << 18
_REDIRECTS = (301, 302, 303, 307, 308)
_PASSING = (408, 429, 500, 502, 503, 504, 520, 527)
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")  # OpenSSL reads SSL_CERT_FILE itself


@dataclass(frozen=True, kw_only=True)
class Network:
    """What is left out comes from the usual variables: HTTPS_PROXY, NO_PROXY, SSL_CERT_FILE."""

    proxy: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    client_certificate: str | None = None
    insecure_hosts: tuple[str, ...] = ()  # host or host:port; their certificates are not checked
    timeout: float = 30
    retries: int = 4


@dataclass(frozen=True, kw_only=True)
class Reply:
    url: str  # after redirects
    status: int
    headers: HTTPHeaderDict
    body: bytes


class StatusError(InputError):
    """The server answered, and refused."""

    def __init__(self, url: str, status: int, remark: str = "") -> None:
        hint = "; it needs a login, or refused the one given" if status in (401, 403) else ""
        hint += f"; {remark}" if remark else ""
        words = f"{status} {responses.get(status, '')}".strip()
        super().__init__(url, f"the server answered {words}{hint}")
        self.status = status


class NoAnswerError(InputError):
    """The server could not be reached, or did not go on answering."""


class _PassingError(Exception):
    """A failure that another try may not meet."""

    def __init__(self, error: InputError, pause: str = "") -> None:
        self.error = error
        self.pause = int(pause) if pause.isdecimal() and len(pause) < 9 else None


class Client:
    """Safe to share between threads.

    An Authorization header of the caller's is dropped at a redirect to another origin.
    """

    def __init__(self, network: Network | None = None, logins: Credentials | None = None) -> None:
        self.network = network or Network()
        self.logins = logins
        self._pools: dict[tuple[str | None, str], urllib3.PoolManager] = {}
        self._lock = threading.Lock()

    def get(
        self,
        url: str,
        headers: Mapping[str, str] = EMPTY,
        *,
        limit: int = MAX_PAGE_BYTES,
        form: Mapping[str, str] | None = None,
    ) -> Reply:
        """A whole page. A lasting refusal (401, 404) is returned. `form` makes it a POST."""
        tries = 0
        while True:
            try:
                asking = {"Accept-Encoding": "gzip", **headers}
                with self._open(url, asking, form) as (final, response):
                    body = bytearray()
                    while chunk := response.read(_CHUNK, decode_content=True):
                        body += chunk
                        if len(body) > limit:
                            raise InputError(url, f"the page is over {limit:,} bytes")
                    return Reply(
                        url=final,
                        status=response.status,
                        headers=response.headers,
                        body=bytes(body),
                    )
            except _PassingError as failure:
                tries = self._wait(failure, tries)

    def stream(self, url: str, headers: Mapping[str, str] = EMPTY) -> Iterator[tuple[bytes, int]]:
        """A file as (piece, total size or 0), resumed if the connection drops."""
        done = tries = total = 0
        identity: tuple[str | None, ...] = ()
        while True:
            resume = {"Range": f"bytes={done}-"} if done else {}
            try:
                asking = {**headers, **resume, "Accept-Encoding": "identity"}
                with self._open(url, asking) as (_, response):
                    position = _start_of(url, response, done)
                    now = response.headers.get("ETag"), response.headers.get("Last-Modified")
                    if any(a and b and a != b for a, b in zip(identity, now, strict=False)):
                        raise InputError(url, "the file changed during the download")
                    length = response.headers.get("Content-Length", "")[:20]
                    identity = now
                    total = position + int(length) if length.isdecimal() else total
                    while chunk := response.read(_CHUNK, decode_content=False):
                        # A server that ignores ranges sends again what we have.
                        fresh, position = chunk[max(done - position, 0) :], position + len(chunk)
                        if fresh:
                            done, tries = position, 0
                            yield fresh, total
                    return
            except _PassingError as failure:
                tries = self._wait(failure, tries)

    def _wait(self, failure: _PassingError, tries: int) -> int:
        if tries >= self.network.retries:
            raise failure.error from None
        pause = FIRST_PAUSE_SECONDS * 2**tries if failure.pause is None else failure.pause
        time.sleep(min(pause, LONGEST_PAUSE_SECONDS))
        return tries + 1

    @contextmanager
    def _open(
        self, url: str, headers: Mapping[str, str], form: Mapping[str, str] | None = None
    ) -> Iterator[tuple[str, BaseHTTPResponse]]:
        try:
            final, response = self._follow(url, headers, form)
            try:
                if response.status in _PASSING:
                    pause = response.headers.get("Retry-After", "")
                    raise _PassingError(StatusError(url, response.status), pause)
                if response.status == 401 and self.logins and self.logins.netrc.problem:
                    raise StatusError(url, response.status, self.logins.netrc.problem)
                yield final, response
            finally:
                response.close()
                response.release_conn()
        except (exceptions.HTTPError, OSError, ValueError) as error:
            cause, passing = _describe(error)
            failure = (NoAnswerError if passing else InputError)(url, cause)
            raise (_PassingError(failure) if passing else failure) from None

    def _follow(
        self, url: str, headers: Mapping[str, str], form: Mapping[str, str] | None
    ) -> tuple[str, BaseHTTPResponse]:
        own = HTTPHeaderDict({"User-Agent": f"gpuwhy/{__version__}", **headers})
        here = url
        for _ in range(MAX_REDIRECTS + 1):
            here, inline = split_login(here)
            if urlsplit(here).scheme not in ("http", "https"):
                raise InputError(url, f"{public(here)} is not an http or https address")
            if inline:
                own["Authorization"] = basic(*inline)
            sent = own.copy()
            if self.logins and (login := self.logins.header_for(here)):
                sent.setdefault("Authorization", login)
            response = self._send(here, sent, form)
            # A form holds a secret, so it goes only where it was aimed.
            if form or response.status not in _REDIRECTS or "Location" not in response.headers:
                return here, response
            response.close()
            response.release_conn()
            there = urljoin(here, response.headers["Location"])
            if not _may_share_login(here, there):
                own.discard("Authorization")
            here = there
        raise InputError(url, f"more than {MAX_REDIRECTS} redirects")

    def _send(
        self, url: str, headers: HTTPHeaderDict, form: Mapping[str, str] | None
    ) -> BaseHTTPResponse:
        return self._pool_for(url).request(
            "POST" if form else "GET",
            url.partition("#")[0],
            headers=headers,
            redirect=False,
            retries=False,
            preload_content=False,
            decode_content=False,
            timeout=self.network.timeout,
            **({"fields": form, "encode_multipart": False} if form else {}),  # type: ignore[arg-type]
        )

    def _pool_for(self, url: str) -> urllib3.PoolManager:
        scheme, host, port = origin_of(url)
        proxy = self.network.proxy
        if not proxy and not urllib.request.proxy_bypass(f"{host}:{port}"):
            proxies = urllib.request.getproxies()
            proxy = proxies.get(scheme) or proxies.get("all")
        unchecked = {host, f"{host}:{port}", "*"} & set(self.network.insecure_hosts)
        security = "none" if scheme == "http" else "unchecked" if unchecked else "checked"
        with self._lock:
            if (proxy, security) not in self._pools:
                self._pools[proxy, security] = _make_pool(self.network, proxy, security)
            return self._pools[proxy, security]


def _make_pool(network: Network, proxy: str | None, security: str) -> urllib3.PoolManager:
    context = None if security == "none" else _tls_context(network, check=security == "checked")
    if not proxy:
        return urllib3.PoolManager(maxsize=16, ssl_context=context)
    address, login = split_login(proxy if "://" in proxy else f"http://{proxy}")
    if not address.startswith(("http://", "https://")):
        raise InputError(address, "only http and https proxies are supported")
    return urllib3.ProxyManager(
        address,
        maxsize=16,
        ssl_context=context,
        proxy_headers={"Proxy-Authorization": basic(*login)} if login else None,
    )


def _tls_context(network: Network, *, check: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    path = network.ca_file or next(filter(None, map(os.environ.get, _CA_VARIABLES)), None)
    try:
        if not check:
            warnings.simplefilter("ignore", exceptions.InsecureRequestWarning)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif path:
            context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
        else:
            context.load_default_certs()
            # python.org's build for macOS finds no certificates of the system's.
            if not context.cert_store_stats()["x509"] and "SSL_CERT_DIR" not in os.environ:
                with suppress(ImportError):
                    context.load_verify_locations(__import__("certifi").where())
        if path := network.client_certificate:
            context.load_cert_chain(path)
    except OSError as error:
        raise InputError(str(path), f"cannot load certificates: {cause_of(error)}") from None
    return context


def _may_share_login(here: str, there: str) -> bool:
    old, new = origin_of(here), origin_of(there)
    return old == new or (old, new) == (("http", old[1], 80), ("https", old[1], 443))


def _start_of(url: str, response: BaseHTTPResponse, wanted: int) -> int:
    if response.status == 200:
        return 0
    if response.status != 206:
        raise StatusError(url, response.status)
    if not response.headers.get("Content-Range", "").startswith(f"bytes {wanted}-"):
        raise InputError(url, "the server resumed the download at the wrong place")
    return wanted


def _describe(error: BaseException) -> tuple[str, bool]:
    """Plain words for a failure, and whether to try again."""
    inner = next((part for part in error.args if isinstance(part, Exception)), error.__cause__)
    if isinstance(error, exceptions.ProxyError):
        cause, passing = _describe(inner or OSError("no answer"))
        return f"through the proxy: {cause}", passing
    if isinstance(inner, ssl.SSLCertVerificationError):
        hint = "name your authority's file in SSL_CERT_FILE or in pip's `cert`"
        return f"its certificate is not trusted ({inner.verify_message}); {hint}", False
    if isinstance(error, exceptions.NameResolutionError):
        return "cannot find the host; is this machine offline?", True
    if isinstance(error, exceptions.NewConnectionError):
        return f"cannot connect: {cause_of(inner) if isinstance(inner, OSError) else error}", True
    if isinstance(error, exceptions.TimeoutError):
        return "the server stopped answering", True
    if isinstance(error, exceptions.ProtocolError):
        return "the connection dropped", True
    if isinstance(error, ValueError):
        return "the address, or one that it leads to, is malformed", False
    return str(error), isinstance(error, exceptions.SSLError)
