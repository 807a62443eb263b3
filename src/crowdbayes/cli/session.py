"""What serve, connect and demo --live share: the secrets, the port, the log, and running until told to stop."""

import gc
import logging
import os
import signal
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from crowdbayes._errors import InputError, optional, warn
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.team import digest, new_secret
from crowdbayes.cli.console import say
from crowdbayes.cli.options import Serving

TOKEN, HOOK_SECRET = "CROWDBAYES_TOKEN", "CROWDBAYES_HOOK_SECRET"
SHORTEST = 16  # characters of either


class Session(ExitStack):
    """With no `Serving`, it has an engine and no port."""

    def __init__(self, serving: Serving | None) -> None:
        super().__init__()
        for module in ("fastapi", "uvicorn", "httpx", "defusedxml"):
            optional(module, "serve")
        self._serving, self._token, self.hook_secret = serving, _own_secret(TOKEN), _own_secret(HOOK_SECRET)
        self.stopped = threading.Event()
        if self._token and self._token == self.hook_secret:
            raise InputError(f"{HOOK_SECRET} must differ from {TOKEN}, since it may only add answers")
        if serving and serving.media and not serving.media.is_dir():
            raise InputError(f"--media takes a folder, and {serving.media} is none")

    def __enter__(self) -> Self:
        from crowdbayes.service.server import Server

        if self._serving:
            self._server = self.enter_context(Server(self._serving.host, self._serving.port))
            self.url = self._server.url
            if not self._server.is_local:
                warn("other machines can reach this service, and its token is sent in clear; put a TLS proxy before it")
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        for name, level in (("crowdbayes", logging.INFO), ("uvicorn.error", logging.ERROR)):
            logging.getLogger(name).setLevel(level)
            logging.getLogger(name).addHandler(handler)
            self.callback(logging.getLogger(name).removeHandler, handler)
        return self

    def open(self, campaign: Path) -> Engine:
        if not hasattr(self, "_engine"):
            self._engine: Engine = self.enter_context(Engine(campaign))
        return self._engine

    def serve(
        self, hooks: Mapping[str, Callable[[Any], Any]] | None = None, known: str = "", fetch: Any = None
    ) -> None:
        """known is the digest of a further hook's secret, and fetch gets a platform's media."""
        from crowdbayes.service.app import Extras, make_app
        from crowdbayes.service.dashboard import from_folder

        assert self._serving
        token, folder = self._token or new_secret(), self._serving.media
        digests = [one for one in (known, self.hook_secret and digest(self.hook_secret)) if one]
        extras = Extras(digests, hooks or {}, from_folder(folder) if folder else fetch)
        for number in (signal.SIGINT, signal.SIGTERM):
            self.callback(signal.signal, number, signal.signal(number, lambda *_: self.stopped.set()))
        self._server.start(make_app(self._engine, token, extras))
        self.callback(self._server.stop)  # before the engine
        if not self._token:
            print(f"Token: {token}\nDashboard: {self.url}/#token={token}", flush=True)
        say(f"Serving {self._engine.path} at {self.url}. Ctrl-C stops it.")

    def wait(self) -> None:
        gc.freeze()  # so that no collection has to search all that was imported
        while not self.stopped.wait(1):
            pass


def secret(name: str) -> str:
    """From the environment, since other users of a machine can read a command's arguments."""
    value = os.environ.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{name} must be one line of ASCII letters, digits and signs")
    return value


def _own_secret(name: str) -> str:
    """One that this service will take. Repeats and runs, as in abcabc and 123456, add nothing to its length."""
    value = secret(name)
    steps = [ord(second) - ord(first) for first, second in pairwise(value)]
    if value and (len(value) < SHORTEST or len(set(pairwise(steps))) < SHORTEST * 2 // 3):
        raise InputError(
            f"{name} is easy to guess; use {SHORTEST} or more random characters, as from "
            'python -c "import secrets; print(secrets.token_hex())"'
        )
    return value
