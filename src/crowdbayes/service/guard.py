"""What every request passes first: who may ask, from where, and how much they may send."""

import hmac
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crowdbayes.campaign.team import EXPERT, OWNER, PLATFORM, Member, digest

MOST_BYTES = 10_000_000  # in a request's body
PAGES = "/", "/docs"
HOOK = re.compile(r"/hooks/([^/]+)(/.+)")  # for a platform that can send its secret in the address alone
ADDING = {"POST /api/answers", "POST /hooks/"}
OPENS = {  # a lead's token opens every route
    EXPERT: {"GET /", "GET /docs", "GET /api/experts/next", "POST /api/verdicts", "DELETE /api/verdicts"}
    | {f"GET /dashboard/{name}" for name in ("overview", "story", "media")},
    PLATFORM: ADDING
    | {f"GET /api/{name}" for name in ("next", "events", "summary")}
    | {f"POST /api/{name}" for name in ("tasks", "machines", "workers")}
    | {"GET /openapi.json"},
}
REFUSED = {
    EXPERT: "an expert's token can only judge tasks",
    PLATFORM: "a platform's token can add tasks and answers, and follow the decisions; it cannot do this",
}
HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


@dataclass(frozen=True)
class Guard:
    """The service's token opens every route, a member's those of their role, and a hook's secret those that add
    answers. All are held as digests. The routes find who asks in scope["member"]."""

    app: ASGIApp
    token: str
    hooks: Sequence[str]
    identify: Callable[[str], Member | None]
    page: Response  # it holds no data, and asks for the token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        headers = dict(scope["headers"])
        if refusal := self._refusal(scope, headers):
            return await refusal(scope, receive, marked)
        if scope["method"] == "POST":
            body = bytearray()
            while len(body) <= MOST_BYTES:
                if (message := await receive())["type"] == "http.disconnect":
                    return None
                body += message.get("body", b"")
                if not message.get("more_body"):
                    break
            if len(body) > MOST_BYTES:
                return await _too_large()(scope, receive, marked)
            scope["body"] = body
        return await self.app(scope, receive, marked)

    def _refusal(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        path, reads = scope["path"], scope["method"] in ("GET", "HEAD")
        if reads and path == "/health":
            return None
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        given = digest(secret.strip() if scheme.lower() == b"bearer" else b"")
        if found := HOOK.fullmatch(path):
            given, scope["path"] = digest(found[1]), "/hooks" + found[2]  # so that nothing further in can log it
            scope["raw_path"] = scope["path"].encode()
        route = f"{'GET' if reads else scope['method']} {'/hooks/' if path.startswith('/hooks/') else path}"
        if any(hmac.compare_digest(given, hook) for hook in self.hooks):
            member, refused = None, route not in ADDING and _error(403, "a hook's secret can only add answers")
        else:
            member = OWNER if hmac.compare_digest(given, self.token) else self.identify(given)
            if member is None or (found and member.role != PLATFORM):  # an address is no place for a person's token
                refused = _error(401, "send the token as Authorization: Bearer TOKEN")
            else:
                refused = member.role in OPENS and route not in OPENS[member.role] and _error(403, REFUSED[member.role])
        if refused:
            return self.page if reads and path in PAGES else refused
        scope["member"] = member
        if not reads and _foreign(headers):
            return _error(403, "another site cannot post here")
        length = headers.get(b"content-length", b"")
        return _too_large() if length.isdigit() and int(length) > MOST_BYTES else None


def _foreign(headers: dict[bytes, bytes]) -> bool:
    """A browser says where a request comes from. Other clients say nothing."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    return b"origin" in headers and urlsplit(headers[b"origin"].decode("latin-1")).netloc.encode() != headers.get(
        b"host"
    )


def _too_large() -> Response:
    return _error(413, f"a request's body may have {MOST_BYTES // 10**6} MB; send it in parts")


def _error(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status, {"www-authenticate": "Bearer"} if status == 401 else None)
