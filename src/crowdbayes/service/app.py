"""The application: its routes, its errors and its OpenAPI document."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from starlette.types import ASGIApp

from crowdbayes import __version__
from crowdbayes._errors import InputError
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.team import digest
from crowdbayes.service.answers import DESCRIBED, PATH, Answers
from crowdbayes.service.api import add_api
from crowdbayes.service.bodies import ANSWERS, PREDICTIONS, TASKS, VERDICTS, MalformedError, refusal, reply
from crowdbayes.service.dashboard import Fetch, dashboard, page
from crowdbayes.service.guard import MOST_BYTES, Guard
from crowdbayes.service.judging import add_judging

Hook = Callable[[Any], Any]  # from a platform's JSON to the reply's, or to None for no content
ABOUT = (
    "Every route but /health needs Authorization: Bearer TOKEN. An expert's token can only judge tasks, a platform's "
    "can only add tasks and answers and follow the decisions, and a hook's secret can only add "
    f"answers. A body is JSON of at most {MOST_BYTES // 10**6} MB. A request that is refused changes nothing, and its "
    "reply has a detail that says why: 400 for bad JSON, 401 or 403 for the wrong secret, 413 for too large a body, "
    "422 for content that does not fit the campaign, and 503, to be tried again, if the file cannot be written."
)


@dataclass
class Extras:
    """What a platform or a flag adds to the service."""

    secrets: Sequence[str] = ()  # the digests of those that can only add answers
    hooks: Mapping[str, Hook] = field(default_factory=dict)  # by path under /hooks/
    fetch: Fetch | None = None


def make_app(engine: Engine, token: str, extras: Extras) -> ASGIApp:
    app = FastAPI(title="crowdbayes", version=__version__, description=ABOUT, docs_url=None, redoc_url=None)
    app.router.redirect_slashes = False
    add_api(app, engine)
    add_judging(app, engine)
    for path, hook in extras.hooks.items():
        app.post(f"/hooks/{path}", include_in_schema=False)(_route(hook))
    app.include_router(dashboard(engine, Path(engine.path).name, extras.fetch))

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def refuse_query(_: Request, error: RequestValidationError) -> Response:
        return reply({"detail": "; ".join(f"{one['loc'][-1]}: {one['msg'].lower()}" for one in error.errors())}, 422)

    document = app.openapi()  # which FastAPI keeps
    document["paths"] = {PATH: {"post": DESCRIBED}} | document["paths"]
    document["security"] = [{"token": []}]
    document["components"] = {
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        "schemas": ANSWERS.definitions | PREDICTIONS.definitions | TASKS.definitions | VERDICTS.definitions,
    }
    for operation in (one for path in document["paths"].values() for one in path.values()):
        operation["responses"].pop("422", None)  # FastAPI's shape of an error, which is not the one that is sent
    return Guard(Answers(engine, app), digest(token), extras.secrets, engine.identify, page(401))


def _route(hook: Hook) -> Any:
    async def route(request: Request) -> Response:
        try:
            content = orjson.loads(request.scope["body"])
        except ValueError as error:
            raise MalformedError(f"the body is not JSON: {error}") from None
        result = await run_in_threadpool(hook, content)
        return Response(status_code=204) if result is None else reply(result)

    return route
