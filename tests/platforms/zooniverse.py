"""A stand-in for Panoptes and for Caesar, which keeps to what their source says. It is not the live service."""

import csv
import json
import time
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qsl

WORKFLOW, PROJECT = 7, 3
CREDENTIALS = {"PANOPTES_CLIENT_ID": "the-client", "PANOPTES_CLIENT_SECRET": "the-secret-of-the-client"}


def question(*answers, **more):
    return {"type": "single", "answers": [one if isinstance(one, dict) else {"label": one} for one in answers], **more}


class Panoptes:
    """Call it with a request. versions holds the workflow's tasks by major version.

    faults are what the next requests to retire get instead: a status, or the seconds that they hang.
    """

    def __init__(self, versions, limit=10):
        self.versions, self.limit, self.classifications = versions, limit, []
        self.retired, self.writes, self.faults, self.unknown, self.token = set(), [], [], set(), "first"

    def classify(self, subject, user, annotations, version=None, session="s"):
        number = len(self.classifications) + 1
        self.classifications.append(
            {
                "id": str(number),
                "created_at": datetime.fromtimestamp(1_700_000_000 + number, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z"),
                "annotations": annotations,
                "metadata": {"workflow_version": f"{version or max(self.versions)}.1", "session": session},
                "links": {"workflow": str(WORKFLOW), "user": user and str(user), "subjects": [str(subject)]},
            }
        )
        return self.classifications[-1]

    def __call__(self, asked):
        if asked.path == "/oauth/token":
            form = dict(parse_qsl(asked.body.decode()))
            right = [form["grant_type"], form["client_id"], form["client_secret"]]
            right = right == ["client_credentials", *CREDENTIALS.values()]
            return (
                (200, {"access_token": self.token, "expires_in": 7200}) if right else (401, {"error": "invalid_client"})
            )
        if asked.headers.get("authorization") != f"Bearer {self.token}":
            return 401, None
        if asked.headers["accept"] != "application/vnd.api+json; version=1":
            return 404, None
        return self.write(asked) if asked.method == "POST" else self.read(asked.path, asked.query)

    def read(self, path, query):
        if path == f"/api/workflows/{WORKFLOW}":
            retirement = {"criteria": "classification_count", "options": {"count": self.limit}}
            latest = {
                "version": f"{max(self.versions)}.1",
                "tasks": self.versions[max(self.versions)],
                "first_task": "T0",
            }
            return 200, {"workflows": [latest | {"retirement": retirement, "links": {"project": str(PROJECT)}}]}
        if path == "/api/workflow_versions":
            page, common = (
                int(query["page"]),
                {"minor_number": 1, "first_task": "T0", "links": {"workflow": str(WORKFLOW)}},
            )
            major, tasks = list(self.versions.items())[page - 1]
            meta = {"workflow_versions": {"next_page": page + 1 if page < len(self.versions) else None}}
            return 200, {"workflow_versions": [common | {"major_number": major, "tasks": tasks}], "meta": meta}
        if path == "/api/classifications/project" and query["project_id"] == str(PROJECT):
            later = [
                one for one in self.classifications if int(one["id"]) > int(query["last_id"]) and "late" not in one
            ]
            return 200, {"classifications": later[: min(int(query["page_size"]), 100)]}
        if path == "/api/subjects":
            places = {one: [{"image/jpeg": f"https://media.invalid/{one}.jpeg"}] for one in query["id"].split(",")}
            return 200, {"subjects": [{"id": one, "locations": own} for one, own in places.items()]}
        return 404, None

    def write(self, asked):
        if self.faults and isinstance(fault := self.faults.pop(0), int | float):
            time.sleep(fault * isinstance(fault, float))
            return (504 if isinstance(fault, float) else fault), None
        body = json.loads(asked.body)
        self.writes.append((asked.path, body))
        if len(subjects := set(body["subject_ids"])) > 100 or subjects & self.unknown:
            return 422, None
        if asked.path == f"/api/workflows/{WORKFLOW}/retired_subjects" and body["retirement_reason"] == "consensus":
            self.retired |= subjects
        elif asked.path == f"/api/workflows/{WORKFLOW}/unretire_subjects":
            self.retired -= subjects
        else:
            return 404, None
        return 204, None

    def write_workflows(self, path):
        header = ["workflow_id", "version", "first_task", "tasks", "strings"]
        return _write(
            path, header, [[WORKFLOW, major, "T0", json.dumps(own), "{}"] for major, own in self.versions.items()]
        )

    def write_classifications(self, path, first=0, last=None):
        """With names and words, where live classifications have ids and indices."""
        header = "classification_id user_name user_id workflow_id workflow_version created_at metadata annotations"
        rows = []
        for one in self.classifications[first:last]:
            user, version = one["links"]["user"], one["metadata"]["workflow_version"]
            tasks = self.versions[int(float(version))]
            worded = [own | {"value": _worded(tasks[own["task"]], own["value"])} for own in one["annotations"]]
            who = f"name{user}" if user else f"not-logged-in-{len(rows)}", user
            cells = WORKFLOW, version, one["created_at"], json.dumps(one["metadata"]), json.dumps(worded)
            rows.append([one["id"], *who, *cells, *one["links"]["subjects"]])
        return _write(path, [*header.split(), "subject_ids"], rows)


class Caesar:
    """One extractor, one reducer and one rule. post takes the hook's name and its JSON, and returns the response."""

    def __init__(self, post, rule, running=False):
        self.post, self.rule, self.running = post, json.loads(rule), running
        self.extracts, self.stores, self.retired = defaultdict(dict), {}, set()

    def process(self, one):
        subject, user, grouped = int(one["links"]["subjects"][0]), one["links"]["user"], defaultdict(list)
        for annotation in one["annotations"]:
            grouped[annotation["task"]].append(annotation)
        common = {"workflow_id": int(one["links"]["workflow"]), "subject_id": subject, "user_id": user and int(user)}
        common["workflow_version"] = one["metadata"]["workflow_version"]
        sent = {name: one[name] for name in ("metadata", "created_at")} | {"id": int(one["id"]), "annotations": grouped}
        if (data := self.data_of(self.post("extract", common | sent))) is not None:
            new = one["id"] not in self.extracts[subject]
            extract = {"classification_id": int(one["id"]), "classification_at": one["created_at"], "data": data}
            self.extracts[subject][one["id"]] = common | extract
            self.reduce(subject, [common | extract] * new)
        return data

    def reduce(self, subject, unseen=()):
        every = list(self.extracts[subject].values())
        body = {"extracts": list(unseen), "store": self.stores.get(subject, {})} if self.running else every
        data = self.data_of(self.post("reduce", body)) or {}
        if data.keys() == {"data", "store"}:
            data, self.stores[subject] = data["data"], data["store"]
        if self.value(self.rule, {"crowd": data}):
            self.retired.add(subject)

    def value(self, rule, reductions):
        kind, *parts = rule
        if kind == "lookup":
            reducer, key = parts[0].split(".")
            return reductions[reducer].get(key, parts[1])
        if kind == "const":
            return parts[0]
        assert kind == "gte"
        return self.value(parts[0], reductions) >= self.value(parts[1], reductions)

    @staticmethod
    def data_of(response):
        assert response.status_code in (200, 204), response.text  # any other trips its circuit breaker
        return None if response.status_code == 204 else response.json()


def _worded(task, value):
    if "answers" not in task or value is None:
        return value
    return [_worded(task, one) for one in value] if isinstance(value, list) else task["answers"][value]["label"]


def _write(path, header, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path
