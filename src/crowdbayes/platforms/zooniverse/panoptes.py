"""The Panoptes API: a workflow's versions, its classifications and subjects, and retiring."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from crowdbayes._errors import InputError
from crowdbayes.platforms.base import understood
from crowdbayes.platforms.remote import PlatformError, RefusedError, Remote
from crowdbayes.platforms.zooniverse.wording import Classification

NAME, PAGE = "Zooniverse", 100


class Panoptes:
    def __init__(self, endpoint: str, workflow: int, client: str, secret: str) -> None:
        def sign_in(remote: Remote) -> str:
            form = {"grant_type": "client_credentials", "client_id": client, "client_secret": secret}
            response = remote.send("POST", "/oauth/token", data=form, headers={"accept": "application/json"})
            if response.status_code in (400, 401):
                raise PlatformError(f"{NAME} does not take PANOPTES_CLIENT_ID and PANOPTES_CLIENT_SECRET")
            with understood(f"{NAME}'s token"):
                return f"Bearer {remote.json(remote.checked(response))['access_token']}"

        self.remote, self._id = Remote(NAME, endpoint, sign_in, "application/vnd.api+json; version=1"), workflow
        self._project: Any = None
        self.cap: int | None = None

    def versions(self) -> list[dict[str, Any]]:
        """As rows of the workflows export."""
        with understood(f"{NAME}'s workflow"):
            try:
                [now] = self.remote.get(f"/api/workflows/{self._id}")["workflows"]
            except RefusedError:
                raise InputError(f"{self.remote.url} shows these credentials no workflow {self._id}") from None
            retirement, self._project = now.get("retirement") or {}, now["links"]["project"]
            if retirement.get("criteria") == "classification_count":
                self.cap = int(retirement["options"]["count"])
            major, _, minor = now["version"].partition(".")
            return [_row(one) for one in (*self._earlier(), now | {"major_number": major, "minor_number": minor})]

    def classifications(self, last: int) -> Iterator[list[Classification]]:
        """Those after an id, by rising id. Only the first subject of each counts, as in Caesar."""
        while not self.remote.stop.is_set():
            query = {"project_id": self._project, "workflow_id": self._id, "last_id": last, "page_size": PAGE}
            with understood(f"{NAME}'s list of classifications"):
                page = self.remote.get("/api/classifications/project", **query)["classifications"]
                if not (page := [one for one in page if int(one["id"]) > last]):
                    return
                last = max(int(one["id"]) for one in page)
                found = [
                    Classification.of(one, one["links"]["subjects"][0], one["links"].get("user"))
                    for one in page
                    if one["links"]["subjects"] and str(one["links"]["workflow"]) == str(self._id)
                ]
            yield found

    def locations(self, subjects: Sequence[str]) -> dict[str, list[str]]:
        """The addresses of each one's media."""
        with understood(f"{NAME}'s list of subjects"):
            found = self.remote.get("/api/subjects", id=",".join(subjects), page_size=len(subjects))["subjects"]
            return {str(one["id"]): [url for place in one["locations"] for url in place.values()] for one in found}

    def retire(self, subjects: Sequence[str]) -> None:
        content = {"subject_ids": list(map(int, subjects)), "retirement_reason": "consensus"}
        self.remote.write("POST", f"/api/workflows/{self._id}/retired_subjects", content)

    def unretire(self, subjects: Sequence[str]) -> None:
        self.remote.write(
            "POST", f"/api/workflows/{self._id}/unretire_subjects", {"subject_ids": list(map(int, subjects))}
        )

    def _earlier(self) -> Iterator[Any]:
        page = 1
        while page:
            try:
                found = self.remote.get("/api/workflow_versions", workflow_id=self._id, page=page, page_size=PAGE)
            except RefusedError:  # classifications of earlier versions then wait for the workflows export
                return
            yield from (one for one in found["workflow_versions"] if str(one["links"]["workflow"]) == str(self._id))
            page = found["meta"]["workflow_versions"]["next_page"]


def _row(version: Any) -> dict[str, Any]:
    texts = {name: json.dumps(version.get(name) or {}) for name in ("tasks", "strings")}
    numbers = {"version": version["major_number"], "minor_version": version["minor_number"]}
    return texts | numbers | {"first_task": version["first_task"]}
