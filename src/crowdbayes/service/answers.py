"""POST /api/answers, which is nearly all of a busy service's requests.

It is answered before FastAPI's layers, which cost more than storing an answer does. The requests that come while the
writer is busy are gathered, so that one wait for the disk serves them all.
"""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send

from crowdbayes._errors import InputError
from crowdbayes.base.judge import Rows
from crowdbayes.campaign.live.deliveries import Receipt
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.service.bodies import ANSWERS, refusal, reply

MOST, TURNS = 200, 3  # requests that are enough for a group; and turns of the event loop that take one in
PATH = "/api/answers"
DESCRIBED = ANSWERS.described | {
    "summary": "Add Answers",
    "description": "Stores all of the answers or none, and replies once they are on disk. An answer that the campaign "
    "has already is skipped, so a request may be sent again. The reply has added, known and retired: the ids of the "
    "tasks that this request retires. If any answers are a worker's second to a task, and so count for nothing, it "
    "also has dropped.",
    "responses": {"200": {"description": "Successful Response"}},
}


class Answers:
    """Any other request goes on to app."""

    def __init__(self, engine: Engine, app: ASGIApp) -> None:
        self._engine, self._app = engine, app
        self._waiting: list[tuple[Rows, asyncio.Future[Receipt]]] = []
        self._sender: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != PATH or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        try:
            receipt = (await self._stored(ANSWERS.of(scope)))._asdict()
            response = reply({name: value for name, value in receipt.items() if value or name != "dropped"})
        except InputError as error:
            response = refusal(error)
        return await response(scope, receive, send)

    def _stored(self, rows: Rows) -> "asyncio.Future[Receipt]":
        loop = asyncio.get_running_loop()
        self._waiting.append((rows, receipt := loop.create_future()))
        if self._sender is None:
            self._sender = loop.create_task(self._send())
        return receipt

    async def _send(self) -> None:
        while group := await self._gathered():
            outcomes: list[Receipt | Exception]
            try:
                outcomes = [*await asyncio.wrap_future(self._engine.deliver([rows for rows, _ in group]))]
            except Exception as error:
                outcomes = [error] * len(group)
            for (_, receipt), outcome in zip(group, outcomes, strict=True):
                if receipt.done():  # its client has gone
                    continue
                if isinstance(outcome, Exception):
                    receipt.set_exception(outcome)
                else:
                    receipt.set_result(outcome)
        self._sender = None

    async def _gathered(self) -> list[tuple[Rows, "asyncio.Future[Receipt]"]]:
        """Lets in the requests that have already come. It waits for none."""
        n = -1
        while n < (n := len(self._waiting)) < MOST:
            for _ in range(TURNS):
                await asyncio.sleep(0)
        group, self._waiting = self._waiting, []
        return group
