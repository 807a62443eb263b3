"""Small HTTP servers on loopback, to stand in for a platform."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class Asked(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


@contextmanager
def listening(respond):
    """Gives the address. respond takes an Asked, and returns a status, JSON or bytes, and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers["content-length"] or 0))
            headers = {name.lower(): value for name, value in self.headers.items()}
            status, content, *more = respond(Asked(self.command, url.path, dict(parse_qsl(url.query)), headers, body))
            content = (
                content if isinstance(content, bytes) else b"" if content is None else json.dumps(content).encode()
            )
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in {"content-length": len(content), **dict(*more)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
