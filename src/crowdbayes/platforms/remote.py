"""Requests to a platform, each with a timeout and retries. No message holds a secret."""

import ipaddress
import threading
from collections.abc import Callable
from typing import Any, cast
from urllib.parse import urlsplit

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, stop_when_event_set

from crowdbayes._errors import InputError, quoted, warn

TIMEOUT = 30.0  # seconds
PAUSES = 0.5, 2.0, 5.0  # before each further attempt
LONGEST = 60.0  # that it waits when the platform asks it to


class PlatformError(InputError):
    """The platform does not give what was asked for. It may later."""


class DownError(PlatformError):
    """The platform cannot be reached, or is failing."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait  # the seconds that it asks for


class RefusedError(PlatformError):
    """The platform has read the request, and will not do it."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Remote:
    """sign_in gives the header Authorization. It is called again when the platform no longer takes that."""

    def __init__(
        self, name: str, url: str, sign_in: Callable[["Remote"], str], accept: str = "application/json"
    ) -> None:
        self.name, self.url, self._sign_in = name, address(url, name), sign_in
        if self.url.startswith("http:") and not is_local(self.url):
            warn(f"{self.url} is not https, so the credentials can be read on their way")
        self.stop = threading.Event()  # ends the retries
        self.may_write = False
        self.denied = ""  # what to add to the message when the credentials are not enough
        self._authorization: str | None = None
        self._client = httpx.Client(timeout=TIMEOUT, headers={"accept": accept}, trust_env=not is_local(self.url))

    def get(self, path: str, **query: Any) -> Any:
        return self.json(self.signed("GET", path, params=query))

    def write(self, method: str, path: str, content: Any = None) -> None:
        if not self.may_write:
            raise RuntimeError(f"{method} {path} would change {self.name} in a run that must not")
        self.signed(method, path, json=content)

    def signed(self, method: str, path: str, **request: Any) -> httpx.Response:
        if self._authorization:
            response = self.send(method, path, headers={"authorization": self._authorization}, **request)
            if response.status_code != 401:
                return self.checked(response)
        self._authorization = self._sign_in(self)
        return self.checked(self.send(method, path, headers={"authorization": self._authorization}, **request))

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        def pause(state: RetryCallState) -> float:
            error = cast(DownError, state.outcome and state.outcome.exception())
            return (
                PAUSES[min(state.attempt_number, len(PAUSES)) - 1] if error.wait is None else min(error.wait, LONGEST)
            )

        ending = stop_after_attempt(len(PAUSES) + 1) | stop_when_event_set(self.stop)
        retrying = Retrying(self._sleep, ending, pause, retry_if_exception_type(DownError), reraise=True)
        return retrying(self._send_once, method, path, **request)

    def _sleep(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise DownError(f"{self.name} at {self.url} was given up on, since the service is stopping")

    def _send_once(self, method: str, path: str, **request: Any) -> httpx.Response:
        try:
            response = self._client.request(method, self.url + path, **request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            problem = "did not reply in time" if isinstance(error, httpx.TimeoutException) else "cannot be reached"
            problem += f" ({error})" * isinstance(error, httpx.ConnectError)  # the others may quote a header
            raise DownError(f"{self.name} at {self.url} {problem}") from None
        if response.status_code < 500 and response.status_code != 429:
            return response
        asked = response.headers.get("retry-after", "")
        raise DownError(
            f"{self.name} at {self.url} replied {response.status_code}", int(asked) if asked.isdecimal() else None
        )

    def checked(self, response: httpx.Response) -> httpx.Response:
        status, asked = response.status_code, f"{response.request.method} {response.request.url.path}"
        if status in (401, 403):
            raise PlatformError(f"{self.name} does not let these credentials {asked} ({status}){self.denied}")
        if response.is_redirect:
            raise PlatformError(f"{self.name} sends {asked} elsewhere; give the address at which it really is")
        if not response.is_success:
            raise RefusedError(f"{self.name} refused {asked} ({status})", status)
        return response

    def json(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise PlatformError(f"{self.url} replied with no JSON; is it the address of {self.name}?") from None

    def close(self) -> None:
        self._client.close()


def address(url: str, whose: str) -> str:
    """Without its last slash."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if "@" in url or "?" in url:
        raise InputError(f"the address of {whose} must hold no password and no query")
    if not valid:
        raise InputError(f"the address of {whose} must begin with https:// or http://, and is {quoted(url)}")
    return url.strip().rstrip("/")


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
