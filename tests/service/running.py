"""The service as its users meet it: on a loopback port, in this process or as the command."""

import asyncio
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx

from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.team import digest
from crowdbayes.service.app import Extras, make_app
from crowdbayes.service.server import Server

TOKEN, SECRET = "the-token-of-the-tests", "the-secret-of-the-hook"


def client_for(url, token=TOKEN):
    return httpx.Client(base_url=url, headers={"authorization": f"Bearer {token}"}, timeout=120, trust_env=False)


@contextmanager
def served(path, **extras):
    """A client, which also has the engine and the url."""
    with Engine(path) as engine, Server("127.0.0.1", 0) as server, client_for(server.url) as client:
        server.start(make_app(engine, TOKEN, Extras([digest(SECRET)], **extras)))
        client.engine, client.url = engine, server.url
        yield client


def eventually(condition, seconds=90):
    """Waits for what a thread or another process is about to do."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "it did not happen"
        time.sleep(0.03)
    return result


@contextmanager
def command(*words, **variables):
    """crowdbayes as a process, once it serves. It has a url, a client and said()."""
    environment = os.environ | {"CROWDBAYES_TOKEN": TOKEN} | variables
    arguments = [sys.executable, "-m", "crowdbayes", *map(str, words), *["--port", "0"] * ("--port" not in words)]
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder) / name for name in ("stdout", "stderr")}
        with files["stdout"].open("wb") as out, files["stderr"].open("wb") as err:
            process = subprocess.Popen(arguments, env=environment, stdout=out, stderr=err)
        process.said = lambda name="stderr": files[name].read_text()

        def address():
            assert process.poll() is None, process.said()
            return re.search(r"Serving .* at (\S+)\. ", process.said())

        try:
            process.url = eventually(address, 600)[1]
            with client_for(process.url) as process.client:
                yield process
        finally:
            process.kill()
            process.wait()
            process.logged = process.said()


def load(url, path, bodies, stop, n_clients=16):
    """Clients that each send a request as soon as their last is answered, until stop() or the server's end.

    Returns the start, the seconds taken and the body of each request that succeeded. A body of None is a GET.
    """
    host, port = url.removeprefix("http://").split(":")
    head, done = f" {path} HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {TOKEN}\r\n", []

    async def client():
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            reader, writer = await asyncio.open_connection(host, int(port))
            while not stop():
                text = "" if (body := next(bodies)) is None else json.dumps(body)
                began = time.monotonic()
                writer.write(f"{'POST' if text else 'GET'}{head}content-length: {len(text)}\r\n\r\n{text}".encode())
                reply = await reader.readuntil(b"\r\n\r\n")
                reply += await reader.readexactly(int(re.search(rb"content-length: (\d+)", reply)[1]))
                assert reply.startswith(b"HTTP/1.1 200"), reply
                done.append((began, time.monotonic() - began, body))
            writer.close()

    async def everyone():
        await asyncio.gather(*(client() for _ in range(n_clients)))

    asyncio.run(everyone())
    return done


def post(client, path, content, status=200):
    response = client.post(f"/api/{path}", json=content)
    assert response.status_code == status, response.text
    return response.json()


def rows(answers):
    return json.loads(answers.to_json(orient="records"))


def contents(path="c.db"):
    """All that a campaign holds, but the history that the service keeps of it."""
    with closing(sqlite3.connect(path)) as db:
        return sorted(line for line in db.iterdump() if not line.startswith('INSERT INTO "history"'))
