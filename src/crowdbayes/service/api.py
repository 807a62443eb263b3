"""The routes for a platform, but the one that takes answers."""

from asyncio import wrap_future
from typing import Annotated, Any

import pandas as pd
from fastapi import FastAPI, HTTPException, Query, Request, Response

from crowdbayes._errors import InputError
from crowdbayes.campaign import decisions, tables
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live import overview, views
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.media import KINDS
from crowdbayes.service.bodies import PREDICTIONS, TASKS, WORKERS, Prediction, Task, reply

MOST = 10_000  # tasks or events in one reply
Name = Annotated[str, Query(pattern=r"\S")]


def add_api(app: FastAPI, engine: Engine) -> None:
    @app.get("/api/next")
    async def next_tasks(
        worker: Name,
        n: Annotated[int, Query(ge=1, le=MOST)] = 1,
        lease: Annotated[float | None, Query(ge=0, allow_inf_nan=False)] = None,
    ) -> Response:
        """The open tasks on which this worker's answer would add most: a list of task, gain, answers_used and media.
        They are held for the worker for lease seconds; by default ten minutes, in a campaign that runs itself."""
        return reply(await wrap_future(engine.write(views.offer, worker, n, lease, durable=False)))

    @app.get("/api/events")
    async def events(
        after: Annotated[int, Query(ge=0, lt=2**63)] = 0, limit: Annotated[int, Query(ge=1, le=MOST)] = MOST
    ) -> Response:
        """Each decision after the event with this id, also those that a refit or an expert makes: a list of id, task,
        status, label, confidence, answers_used, former_status, cause and time. Ask again until the list is empty."""
        return reply(await wrap_future(engine.read(views.events, after, limit)))

    @app.get("/api/summary")
    def summary() -> Response:
        """The answers paid for, the saving and the error. Each interval has an estimate, a low and a high."""
        return reply(engine.ask(overview.figures))

    @app.post("/api/tasks", openapi_extra=TASKS.described)
    async def add_tasks(request: Request) -> Response:
        """Announces tasks, each as an id or with its media, its class probabilities and its features by name. The reply
        has added, known and retired."""
        tasks = [one if isinstance(one, dict) else Task(task=one) for one in TASKS.of(request.scope)]
        return reply(await wrap_future(engine.write(_announce, tasks)))

    @app.post("/api/machines", openapi_extra=PREDICTIONS.described)
    async def add_predictions(request: Request) -> Response:
        """Takes machines' predictions, as free first answers: each a label, with any confidence, or probabilities by
        class. The reply has added, dropped and retired."""
        return reply(await wrap_future(engine.write(_predict, PREDICTIONS.of(request.scope))))

    @app.post("/api/workers", status_code=204, openapi_extra=WORKERS.described)
    async def add_workers(request: Request) -> None:
        """Stores workers' attributes, for a model that uses some. Send a newcomer's before their first answer."""
        if workers := WORKERS.of(request.scope):
            await wrap_future(engine.write(_describe, workers))

    @app.post("/api/refit", status_code=202)
    async def refit() -> Response:
        """Starts a refit beside the requests. A campaign that runs itself needs none: it learns whenever it is due."""
        if await wrap_future(engine.read(lambda ledger: ledger.certificate)):
            raise HTTPException(409, "a refit would void the certificate; if that is meant, use campaign refit")
        engine.refit()
        return reply({"started": True}, 202)

    @app.get("/health", openapi_extra={"security": []})
    async def health() -> Response:
        """The one route that needs no token."""
        return reply({"status": "ok"})


def _announce(ledger: Ledger, tasks: list[Task]) -> dict[str, Any]:
    before, mark, ids = ledger.state.n_tasks, ledger.last_event(), [task["task"] for task in tasks]
    priors = {task["task"]: task["prior"] for task in tasks if task.get("prior")}
    media = {task["task"]: [task.get(kind) for kind in KINDS] for task in tasks if not task.keys().isdisjoint(KINDS)}
    features = {task["task"]: task["features"] for task in tasks if task.get("features")}
    decisions.announce(
        ledger,
        ids,
        pd.DataFrame(list(priors.values()), list(priors)) if priors else None,
        pd.DataFrame(list(media.values()), list(media), list(KINDS)) if media else None,
        features=pd.DataFrame(list(features.values()), list(features)) if features else None,
    )
    added, retired = ledger.state.n_tasks - before, tables.ids(ledger, ledger.retired_after(mark))
    return {"added": added, "known": len(ids) - added, "retired": retired.tolist()}


def _predict(ledger: Ledger, given: list[Prediction]) -> dict[str, Any]:
    mark, names = ledger.last_event(), ("task", "worker", "label", "confidence")
    rows = [
        {name: one.get(name) for name in names}
        | {f"p_{name}": p for name, p in (one.get("probabilities") or {}).items()}
        for one in given
    ]
    dropped = sum(decisions.announce(ledger, [], None, None, pd.DataFrame(rows)).values()) if rows else 0
    retired = tables.ids(ledger, ledger.retired_after(mark))
    return {"added": len(rows) - dropped, "dropped": dropped, "retired": retired.tolist()}


def _describe(ledger: Ledger, workers: list[dict[str, Any]]) -> None:
    if not ledger.judge.by:
        raise InputError("this campaign's model uses no attributes; --by names them when it is started")
    if nameless := [at for at, one in enumerate(workers, 1) if one.get("worker") is None]:
        raise InputError(f"worker of item {nameless[0]} is missing")
    ledger.store_workers(pd.DataFrame(workers))
