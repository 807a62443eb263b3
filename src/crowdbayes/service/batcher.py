"""Gathers the answers that come while the writer is busy, so that one wait for the disk serves them all."""

import asyncio

from crowdbayes.campaign.live.deliveries import Receipt, Rows
from crowdbayes.campaign.live.engine import Engine


class Batcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._waiting: list[tuple[Rows, asyncio.Future[Receipt]]] = []
        self._sender: asyncio.Task[None] | None = None

    def __call__(self, rows: Rows) -> "asyncio.Future[Receipt]":
        loop = asyncio.get_running_loop()
        self._waiting.append((rows, receipt := loop.create_future()))
        if self._sender is None:
            self._sender = loop.create_task(self._send())
        return receipt

    async def _send(self) -> None:
        while group := self._waiting:
            self._waiting = []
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
