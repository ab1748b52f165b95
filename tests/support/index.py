"""A package index on loopback that can misbehave, and small wheels to put on it."""

import base64
import hashlib
import html
import io
import json
import os
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

from packaging.utils import canonicalize_name


def make_wheel(name, version, files=None, *, tag="py3-none-any", requires=()):
    """(file name, bytes) of a wheel that pip and uv will install."""
    stem = f"{name.replace('-', '_')}-{version}"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    members = {
        **(files or {}),
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\n"
        f"Version: {version}\n{needs}",
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
    }
    buffer, record = io.BytesIO(), ""
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record += f"{path},sha256={digest},{len(data)}\n"
            archive.writestr(zipfile.ZipInfo(path), data)
        path = f"{stem}.dist-info/RECORD"
        archive.writestr(zipfile.ZipInfo(path), f"{record}{path},,\n")
    return f"{stem}-{tag}.whl", buffer.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Index:
    def __init__(self, address):
        self.address = address
        self.url = f"{address}/simple"
        self.files = {}
        self.entries = {}
        self.as_json = True
        self.login = None  # "user:password"
        self.ranges = True
        self.script = {}  # path: what to do at each next request, such as ("drop", bytes)
        self.requests = []  # (path, headers)

    def add(self, filename, data=b"wheel", **entry):
        """`entry` overrides the keys of the file's JSON. Returns the file's path."""
        path = f"/files/{filename}"
        self.files[path] = data
        row = {"filename": filename, "url": f"../..{quote(path)}", "size": len(data)}
        row |= {"hashes": {"sha256": sha256(data)}}
        row |= {key.replace("_", "-"): value for key, value in entry.items()}
        self.entries.setdefault(canonicalize_name(filename.split("-")[0]), []).append(row)
        return path

    def with_login(self, login):
        return self.url.replace("://", f"://{login}@")

    def page(self, name, as_json):
        rows = self.entries[name]
        if as_json:
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": rows}
            return "application/vnd.pypi.simple.v1+json", json.dumps(page).encode()
        anchors = []
        for row in rows:
            fragment = "".join(f"#{key}={value}" for key, value in row["hashes"].items())
            extra = "".join(
                f' data-{key}="{html.escape("" if row[key] is True else row[key])}"'
                for key in ("yanked", "requires-python")
                if key in row
            )
            anchors.append(f'<a href="{row["url"]}{fragment}"{extra}>{row["filename"]}</a><br>')
        return "text/html", f"<!DOCTYPE html><html><body>{''.join(anchors)}</body></html>".encode()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        index = self.server.index
        # A whole address in the request line lets this server stand in for a proxy too.
        path = unquote(urlsplit(self.path).path)
        index.requests.append((self.path, self.headers))
        action, value = (index.script.get(path) or [(None, None)]).pop(0)
        wanted = index.login and "Basic " + base64.b64encode(index.login.encode()).decode()
        name = path.removeprefix("/simple/").rstrip("/")
        if wanted and self.headers["Authorization"] != wanted:
            self._send(401, b"", {"WWW-Authenticate": "Basic"})
        elif action == "redirect":
            self._send(302, b"", {"Location": value})
        elif action == "status":
            self._send(value, b"", {"Retry-After": "0"})
        elif path in index.files:
            self._send_file(index, index.files[path], action, value)
        elif name in index.entries:
            kind, body = index.page(name, index.as_json and "json" in self.headers["Accept"])
            self._send(200, body, {"Content-Type": kind}, value)
        else:
            self._send(404, b"")

    do_HEAD = do_GET  # noqa: N815

    def _send_file(self, index, data, action, value):
        data = value if action == "serve" else data
        status, headers = 200, {"ETag": f'"{sha256(data)}"'}
        start, _, last = self.headers.get("Range", "")[6:].partition("-")
        if index.ranges and start.isdigit():
            last = int(last or len(data) - 1)
            headers["Content-Range"] = f"bytes {start}-{last}/{len(data)}"
            status, data = 206, data[int(start) : last + 1]
        self._send(status, data, headers, value if action == "drop" else None)

    def _send(self, status, body, headers=None, stop=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:stop])


@contextmanager
def serve_index(tls=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.handle_error = lambda *_: None  # clients hang up on purpose
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.index = Index(f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}")
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    try:
        yield server.index
    finally:
        server.shutdown()
        server.server_close()


def forget_installer_settings(monkeypatch, home):
    """Leaves pip and uv with no settings but what a test writes under `home`."""
    for name in list(os.environ):
        ours = name.startswith(("PIP_", "UV_", "XDG_", "SSL_")) or name.endswith("_CA_BUNDLE")
        if ours or name.lower().endswith("_proxy") or name in ("NETRC", "VIRTUAL_ENV"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(home / "xdg"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.chdir(home)
