"""The routes for experts."""

from asyncio import wrap_future
from typing import Annotated, Any

import pandas as pd
from fastapi import FastAPI, HTTPException, Query, Request, Response

from crowdbayes._errors import InputError
from crowdbayes.base.tasks import DISPUTED
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live import experts
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.store import AMONG, keys
from crowdbayes.campaign.team import Member
from crowdbayes.campaign.verdicts import checked_verdicts, take_verdicts, undo_verdict
from crowdbayes.data.books import text
from crowdbayes.data.numerals import EXACT
from crowdbayes.service.api import Name
from crowdbayes.service.bodies import VERDICTS, Verdict, reply


def add_judging(app: FastAPI, engine: Engine) -> None:
    @app.get("/api/experts/next")
    def next_task(
        request: Request,
        skip: str | None = None,
        task: str | None = None,
        seat: Annotated[str, Query(max_length=100)] = "",
    ) -> Response:
        """Leases one task to the token's owner for ten minutes: task, audit, label, confidence, why, media and
        questions. Asking again renews the lease, until the task is judged or named as skip. task asks for that one, if
        it is free. People who share a token give a seat each. If nothing waits, task is null."""
        desk = experts.Desk(request.scope["member"], seat)
        found = task and engine.write(experts.hold, desk, [task], durable=False).result()
        found = found or engine.write(experts.held, desk, skip, durable=False).result()
        found = found or engine.write(experts.hold, desk, engine.ask(experts.candidates, desk), durable=False).result()
        return reply(found or {"task": None})

    @app.post("/api/verdicts", openapi_extra=VERDICTS.described)
    async def add_verdicts(request: Request, careful: bool = False) -> Response:
        """Retires tasks with an expert's label. A survey's choice that no worker has named must be listed in
        new_choices. The reply has added; disputed, if another expert has said otherwise, so that a lead must decide;
        and queried, if a number is so far from every answer that it counts for its own task alone until it is sent
        again with confirmed. With careful, such a number is refused with 409."""
        given = VERDICTS.of(request.scope)
        verdicts = [Verdict(task=task, label=given[task]) for task in given] if isinstance(given, dict) else given
        if not verdicts:
            return reply({"added": 0})
        return reply(await wrap_future(engine.write(_rule, verdicts, request.scope["member"], careful)))

    @app.delete("/api/verdicts", status_code=204)
    async def withdraw_verdict(request: Request, task: Name) -> None:
        """Takes one's own verdict back. If nobody else has judged the task, it is as the crowd had left it."""
        await wrap_future(engine.write(undo_verdict, task, request.scope["member"]))


def _rule(ledger: Ledger, verdicts: list[Verdict], author: Member, careful: bool) -> dict[str, Any]:
    tasks, labels = [text(one["task"]) for one in verdicts], [one["label"] for one in verdicts]
    index: pd.Index = pd.Index(tasks)
    labels = ledger.judge.typed(labels)
    if all(questions := [one.get("question") for one in verdicts]):
        index = pd.MultiIndex.from_arrays([questions, tasks])
    elif any(questions):
        raise InputError("some of these verdicts name their question, and others do not")
    given = pd.Series(labels, index, object)
    given.attrs["decimal"] = EXACT  # any numbers are spelled as they are stored by now
    new = [choice for one in verdicts for choice in one.get("new_choices") or ()]
    ruled = checked_verdicts(ledger, given, new or None)
    strays = take_verdicts(ledger, ruled, [text(one["task"]) for one in verdicts if one.get("confirmed")], author)
    if strays and careful:
        raise HTTPException(409, "that is far from every answer to this task")
    disputed = ledger.select(f"WHERE task {AMONG} AND flags & {DISPUTED}", keys(tasks))["task"].tolist()
    return {"added": len(ruled)} | {name: own for name, own in (("queried", strays), ("disputed", disputed)) if own}
