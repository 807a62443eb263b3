"""The Panoptes API: a workflow's versions, its classifications and subjects, and retiring."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from crowdbayes._errors import InputError
from crowdbayes.platforms.base import understood
from crowdbayes.platforms.remote import PlatformError, RefusedError, Remote
from crowdbayes.platforms.zooniverse.wording import Classification

NAME, PAGE = "Zooniverse", 100
REASON = "consensus"
SCOPES = "project", "classification"  # a new application has neither


class Subject(NamedTuple):
    locations: list[str]  # of its media
    metadata: dict[str, Any]
    in_training_set: bool


class Panoptes:
    def __init__(self, endpoint: str, workflow: int, client: str, secret: str) -> None:
        def sign_in(remote: Remote) -> str:
            form = {"grant_type": "client_credentials", "client_id": client, "client_secret": secret}
            response = remote.send("POST", "/oauth/token", data=form, headers={"accept": "application/json"})
            if response.status_code in (400, 401, 422):  # the last is for an id that it does not know
                raise PlatformError(f"{NAME} does not take PANOPTES_CLIENT_ID and PANOPTES_CLIENT_SECRET")
            with understood(f"{NAME}'s token"):
                token = remote.json(remote.checked(response))
                if absent := [one for one in SCOPES if "scope" in token and one not in token["scope"].split()]:
                    raise PlatformError(
                        f"the application of PANOPTES_CLIENT_ID lacks the scope {' and '.join(absent)}; tick "
                        f"{' and '.join(SCOPES)} among its default scopes"
                    )
                return f"Bearer {token['access_token']}"

        self.remote, self._id = Remote(NAME, endpoint, sign_in, "application/vnd.api+json; version=1"), workflow
        self.remote.denied = f"; they need the scopes {' and '.join(SCOPES)}, and an owner's or collaborator's role"
        self._project: Any = None
        self._n_classifications = 0
        self.cap: int | None = None
        self.training_sets: set[str] = set()

    def latest(self) -> dict[str, Any]:
        """The workflow as it is now, as a row of the workflows export. It notes the settings, which have no version."""
        with understood(f"{NAME}'s workflow"):
            try:
                [now] = self.remote.get(f"/api/workflows/{self._id}")["workflows"]
            except RefusedError:
                raise InputError(f"{self.remote.url} shows these credentials no workflow {self._id}") from None
            retirement, self._project = now.get("retirement") or {}, now["links"]["project"]
            counts = retirement.get("criteria") == "classification_count"
            self.cap = int(retirement["options"]["count"]) if counts else None
            self.training_sets = set(map(str, (now.get("configuration") or {}).get("training_set_ids") or ()))
            self._n_classifications = now.get("classifications_count") or 0
            major, _, minor = now["version"].partition(".")
            return _row(now | {"major_number": major, "minor_number": minor})

    def earlier(self) -> list[dict[str, Any]]:
        """Its versions. If they are refused, their classifications wait for the workflows export."""
        with understood(f"{NAME}'s list of versions"):
            found = self._listed("workflow_versions", workflow_id=self._id)
            return [_row(one) for one in found if str(one["links"]["workflow"]) == str(self._id)]

    def check_role(self) -> None:
        """Whoever has no role in the project is shown no classifications, and no error."""
        with understood(f"{NAME}'s list of classifications"):
            if self._page(last_id=0, page_size=1):
                return
            try:
                own = self.remote.get("/api/projects", id=self._project, current_user_roles="owner,collaborator")
            except RefusedError:
                own = None
            if self._n_classifications or (own and not own["projects"]):
                raise PlatformError(
                    f"{NAME} shows these credentials none of the classifications of project {self._project}; the "
                    "application must belong to a user with the role of its owner or of a collaborator"
                )

    def classifications(self, last: int) -> Iterator[list[Classification]]:
        """Those after an id, by rising id."""
        while not self.remote.stop.is_set():
            with understood(f"{NAME}'s list of classifications"):
                if not (page := [one for one in self._page(last_id=last, page_size=PAGE) if int(one["id"]) > last]):
                    return
                last, found = max(int(one["id"]) for one in page), self._ours(page)
            yield found

    def again(self, ids: Sequence[str]) -> list[Classification]:
        """Up to a page of classifications, as they are now."""
        with understood(f"{NAME}'s list of classifications"):
            page = self._page(id=",".join(ids), last_id=min(map(int, ids)) - 1, page_size=PAGE)
            return [one for one in self._ours(page) if one.id in ids]

    def subjects(self, ids: Sequence[str]) -> dict[str, Subject]:
        found = {}
        for some in _pages(ids):
            with understood(f"{NAME}'s list of subjects"):
                for one in self.remote.get("/api/subjects", id=some, page_size=PAGE)["subjects"]:
                    urls = [url for place in one["locations"] for url in place.values()]
                    sets = set(map(str, (one.get("links") or {}).get("subject_sets") or ()))
                    found[str(one["id"])] = Subject(urls, one.get("metadata") or {}, bool(sets & self.training_sets))
        return found

    def retired(self, ids: Sequence[str]) -> dict[str, str | None]:
        """Those of these subjects that are, each with the reason."""
        with understood(f"{NAME}'s list of retirements"):
            query = ({"workflow_id": self._id, "subject_id": some} for some in _pages(ids))
            found = [one for own in query for one in self._listed("subject_workflow_statuses", **own)]
            reasons = {str(one["links"]["subject"]): one["retirement_reason"] for one in found if one["retired_at"]}
            return {one: reasons[one] for one in ids if one in reasons}

    def retire(self, subjects: Sequence[str]) -> None:
        content = {"subject_ids": list(map(int, subjects)), "retirement_reason": REASON}
        self.remote.write("POST", f"/api/workflows/{self._id}/retired_subjects", content)

    def unretire(self, subjects: Sequence[str]) -> None:
        """Whoever retired them, and for whatever reason."""
        self.remote.write(
            "POST", f"/api/workflows/{self._id}/unretire_subjects", {"subject_ids": list(map(int, subjects))}
        )

    def _page(self, **query: Any) -> list[Any]:
        query |= {"project_id": self._project, "workflow_id": self._id}
        return list(self.remote.get("/api/classifications/project", **query)["classifications"])

    def _ours(self, page: list[Any]) -> list[Classification]:
        """Only the first subject of each counts, as in Caesar."""
        return [
            Classification.of(one, one["links"]["subjects"][0], one["links"].get("user"), listed=True)
            for one in page
            if one["links"]["subjects"] and str(one["links"]["workflow"]) == str(self._id)
        ]

    def _listed(self, kind: str, **query: Any) -> Iterator[Any]:
        page = 1
        while page:
            try:
                found = self.remote.get(f"/api/{kind}", **query, page=page, page_size=PAGE)
            except RefusedError:
                return
            yield from found[kind]
            page = found.get("meta", {}).get(kind, {}).get("next_page")


def _pages(ids: Sequence[str]) -> Iterator[str]:
    return (",".join(ids[start : start + PAGE]) for start in range(0, len(ids), PAGE))


def _row(version: Any) -> dict[str, Any]:
    texts = {name: json.dumps(version.get(name) or {}) for name in ("tasks", "strings", "steps")}
    numbers = {"version": version["major_number"], "minor_version": version["minor_number"]}
    return texts | numbers | {"first_task": version["first_task"]}
