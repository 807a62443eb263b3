"""The dashboard's page, and the routes that only it uses."""

import base64
import hashlib
import mimetypes
import tempfile
from asyncio import wrap_future
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, HTMLResponse
from starlette.background import BackgroundTask

from crowdbayes._errors import one_of
from crowdbayes.campaign.live import downloads, experts, views
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.live.overview import workers
from crowdbayes.campaign.team import LEAD
from crowdbayes.service.api import Name
from crowdbayes.service.bodies import reply

Fetch = Callable[[str], tuple[bytes, str] | None]  # from a name of a task's media to its content and type
SCRIPTS = ["common", "connection", "charts", "overview", "lists", "media", "ballots", "drawing", "spans", "judging"]
SCRIPTS += ["story", "experts", "routes", "main"]
SHOWN = "image/", "audio/", "video/"


def page(status: int = 200) -> Response:
    html, policy = _page()
    headers = {"content-security-policy": policy, "referrer-policy": "no-referrer"}
    return HTMLResponse(html, status, headers | ({"www-authenticate": "Bearer"} if status == 401 else {}))


def from_folder(folder: Path) -> Fetch:
    def fetch(name: str) -> tuple[bytes, str] | None:
        file = (folder / name).resolve()
        inside = file.is_relative_to(folder.resolve()) and file.is_file()
        return (file.read_bytes(), mimetypes.guess_type(name)[0] or "") if inside else None

    return fetch


def dashboard(engine: Engine, name: str, fetch: Fetch | None) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    @routes.get("/docs")
    async def front() -> Response:
        return page()

    @routes.get("/dashboard/overview")
    async def overview(request: Request, since: float | None = None) -> Response:
        """What takes long to count is as the engine last saw it, and is left out if the page has it."""
        member = request.scope["member"]
        own = {
            "name": name,
            "me": member._asdict(),
            "n_mine": await wrap_future(engine.read(experts.n_waiting, member)),
        }
        if member.role != LEAD:
            return reply(own)
        own |= {"learning": engine.learning, "troubles": dict(engine.troubles)}
        counted = engine.overview if engine.overview and engine.overview["time"] != since else None
        return reply(own | await wrap_future(engine.read(views.standing)) | {"counted": counted})

    @routes.get("/dashboard/workers")
    def every_worker() -> Response:
        return reply(engine.ask(workers))

    @routes.get("/dashboard/doubtful")
    def doubtful(n: Annotated[int, Query(ge=1, le=10_000)] = 50) -> Response:
        return reply(engine.ask(views.doubtful, n))

    @routes.get("/dashboard/story")
    async def story(request: Request, task: Name) -> Response:
        return reply(await wrap_future(engine.read(views.story, task, request.scope["member"])))

    @routes.get("/dashboard/media")
    async def media(task: Name, place: Annotated[int, Query(ge=0)]) -> Response:
        """For media that a browser cannot get by itself. Nothing but a task's own image, sound or film is given."""
        item = await wrap_future(engine.read(views.item, task, place))
        if fetch is None:
            raise HTTPException(404, "to show files, start the service with --media FOLDER")
        found = await run_in_threadpool(fetch, item[1]) if item and item[0] != "text" else None
        if found is None or not found[1].startswith(SHOWN):
            raise HTTPException(404, "there is no such image, sound or film")
        return Response(found[0], media_type=found[1], headers={"content-security-policy": "sandbox"})

    @routes.get("/dashboard/download")
    def download(table: str, ending: Literal["csv", "xlsx"] = "csv") -> Response:
        folder = tempfile.TemporaryDirectory()
        file = Path(folder.name) / f"{one_of('table', table, downloads.TABLES)}.{ending}"
        engine.ask(downloads.download, table, file)
        return FileResponse(file, filename=file.name, background=BackgroundTask(folder.cleanup))

    return routes


@cache
def _page() -> tuple[str, str]:
    """One file, so that no route has to be open for its parts; and the policy that lets nothing else run or load."""
    folder = files(__package__) / "page"
    script = '"use strict";\n' + "".join((folder / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    style, html = ((folder / name).read_text("utf-8") for name in ("style.css", "index.html"))
    html = html.replace("<style></style>", f"<style>{style}</style>")
    html = html.replace("<script></script>", f"<script>{script}</script>")
    script, style = (base64.b64encode(hashlib.sha256(part.encode()).digest()).decode() for part in (script, style))
    return html, (
        f"default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; connect-src 'self'; "
        "img-src http: https: data: blob:; media-src http: https: data: blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
