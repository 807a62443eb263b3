"""Runs the application on a port."""

import ipaddress
import socket
import threading
import time
from typing import Self

import uvicorn
from starlette.types import ASGIApp

from crowdbayes._errors import InputError


class Server:
    """The port is taken at once, so that its address is known, and requests wait there until it runs."""

    def __init__(self, host: str, port: int) -> None:
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            raise InputError(f"cannot listen on {host}:{port} ({reason}); choose another --host or --port") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        self.is_local = ipaddress.ip_address(self._socket.getsockname()[0]).is_loopback
        self._thread: threading.Thread | None = None

    def start(self, app: ASGIApp) -> None:
        """There is no log of requests, since a hook's address holds its secret."""
        settings = {"access_log": False, "server_header": False, "proxy_headers": False, "timeout_graceful_shutdown": 5}
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none", **settings))  # type: ignore[arg-type]
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), name="server", daemon=True)
        self._thread.start()
        while self._thread.is_alive() and not self._server.started:
            time.sleep(0.005)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Lets the requests that are under way finish."""
        if self._thread:
            self._server.should_exit = True
            self._thread.join()
        self._socket.close()
