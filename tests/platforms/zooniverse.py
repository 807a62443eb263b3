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
    """Call it with a request. versions holds the workflow's tasks by version, such as 4.1, and the latest comes last.

    faults are what the next requests to retire get instead: a status, or the seconds that they hang.
    """

    def __init__(self, versions, limit=10):
        self.versions, self.steps, self.limit, self.classifications = versions, [], limit, []
        self.reasons, self.writes, self.faults, self.unknown = {}, [], [], set()  # reasons: of each retired subject
        self.token, self.scope, self.has_role, self.down = "first", "public project classification", True, False
        self.metadata, self.training_set = {}, set()  # by subject, and the subjects of set 2

    @property
    def latest(self):
        return list(self.versions)[-1]

    @property
    def retired(self):
        return set(self.reasons)

    def classify(self, subject, user, annotations, version=None, session="s"):
        number = len(self.classifications) + 1
        self.classifications.append(
            {
                "id": str(number),
                "created_at": datetime.fromtimestamp(1_700_000_000 + number, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z"),
                "annotations": annotations,
                "metadata": {"workflow_version": version or self.latest, "session": session},
                "links": {"workflow": str(WORKFLOW), "user": user and str(user), "subjects": [str(subject)]},
            }
        )
        return self.classifications[-1]

    def __call__(self, asked):
        if self.down:
            return 503, None, {"retry-after": "0"}
        if asked.path == "/oauth/token":
            return self.sign_in(dict(parse_qsl(asked.body.decode())))
        if asked.headers.get("authorization") != f"Bearer {self.token}":
            return 401, None
        if asked.headers["accept"] != "application/vnd.api+json; version=1":
            return 404, None
        return self.write(asked) if asked.method == "POST" else self.read(asked.path, asked.query)

    def sign_in(self, form):
        client, secret = CREDENTIALS.values()
        if form["client_id"] != client:
            return 422, {"error": "invalid_client"}
        if (form["grant_type"], form["client_secret"]) != ("client_credentials", secret):
            return 401, {"error": "invalid_client"}
        return 200, {"access_token": self.token, "expires_in": 7200, "scope": self.scope}

    def read(self, path, query):
        if path == f"/api/workflows/{WORKFLOW}":
            return 200, {"workflows": [self.workflow()]}
        if path == "/api/workflow_versions":
            page = int(query["page"])
            meta = {"workflow_versions": {"next_page": page + 1 if page < len(self.versions) else None}}
            own = self.version(list(self.versions)[page - 1]) | {"links": {"workflow": str(WORKFLOW)}}
            return 200, {"workflow_versions": [own], "meta": meta}
        if path == "/api/projects":
            return 200, {"projects": [{"id": str(PROJECT)}] * self.has_role}
        if path == "/api/classifications/project" and query["project_id"] == str(PROJECT):
            shown = [one for one in self.classifications if self.has_role and "late" not in one]
            shown = [one for one in shown if "id" not in query or one["id"] in query["id"].split(",")]
            later = [one for one in shown if int(one["id"]) > int(query["last_id"])]
            return 200, {"classifications": later[: min(int(query["page_size"]), 100)]}
        if path == "/api/subjects":
            return 200, {"subjects": [self.subject(int(one)) for one in query["id"].split(",")]}
        if path == "/api/subject_workflow_statuses":
            return 200, {"subject_workflow_statuses": [self.status(int(one)) for one in query["subject_id"].split(",")]}
        return 404, None

    def workflow(self):
        return {
            "version": self.latest,
            "tasks": self.versions[self.latest],
            "first_task": "" if self.steps else "T0",
            "steps": self.steps,
            "retirement": {"criteria": "classification_count", "options": {"count": self.limit}},
            "configuration": {"training_set_ids": ["2"] * bool(self.training_set)},
            "classifications_count": len(self.classifications),
            "links": {"project": str(PROJECT)},
        }

    def version(self, name):
        """Its tasks hold only keys, and the words are apart. So retyping an answer changes only the minor number."""
        tasks, strings = json.loads(json.dumps(self.versions[name])), {}
        for key, task in tasks.items():
            for at, answer in enumerate(task.get("answers", ())):
                strings[f"{key}.answers.{at}.label"], answer["label"] = answer["label"], f"{key}.answers.{at}.label"
        major, minor = map(int, name.split("."))
        first = "" if self.steps else "T0"
        return {"major_number": major, "minor_number": minor, "first_task": first, "tasks": tasks, "strings": strings}

    def subject(self, number):
        return {
            "id": str(number),
            "locations": [{"image/jpeg": f"https://media.invalid/{number}.jpeg"}],
            "metadata": self.metadata.get(number, {}),
            "links": {"subject_sets": ["2" if number in self.training_set else "1"]},
        }

    def status(self, subject):
        reason = self.reasons.get(subject)
        return {"links": {"subject": str(subject)}, "retired_at": reason and "2024-01-01", "retirement_reason": reason}

    def write(self, asked):
        if self.faults and isinstance(fault := self.faults.pop(0), int | float):
            time.sleep(fault * isinstance(fault, float))
            return (504 if isinstance(fault, float) else fault), None
        body = json.loads(asked.body)
        self.writes.append((asked.path, body))
        if len(subjects := set(body["subject_ids"])) > 100 or subjects & self.unknown:
            return 422, None
        if asked.path == f"/api/workflows/{WORKFLOW}/retired_subjects":
            self.reasons = dict.fromkeys(subjects, body["retirement_reason"]) | self.reasons
        elif asked.path == f"/api/workflows/{WORKFLOW}/unretire_subjects":  # whatever the reason was
            self.reasons = {one: reason for one, reason in self.reasons.items() if one not in subjects}
        else:
            return 404, None
        return 204, None

    def write_workflows(self, path):
        """The export has no steps."""
        rows = [
            [
                WORKFLOW,
                one["major_number"],
                one["minor_number"],
                one["first_task"],
                json.dumps(one["tasks"]),
                json.dumps(one["strings"]),
            ]
            for one in map(self.version, self.versions)
        ]
        return _write(path, ["workflow_id", "version", "minor_version", "first_task", "tasks", "strings"], rows)

    def write_classifications(self, path, first=0, last=None):
        """With names and words, where live classifications have ids and indices."""
        header = "classification_id user_name user_id workflow_id workflow_version created_at metadata annotations"
        rows = []
        for one in self.classifications[first:last]:
            user, version = one["links"]["user"], one["metadata"]["workflow_version"]
            tasks = self.versions[version]
            worded = [own | {"value": _worded(tasks[own["task"]], own["value"])} for own in one["annotations"]]
            who = f"name{user}" if user else f"not-logged-in-{len(rows)}", user
            cells = WORKFLOW, version, one["created_at"], json.dumps(one["metadata"]), json.dumps(worded)
            rows.append([one["id"], *who, *cells, subject := one["links"]["subjects"][0], json.dumps({subject: {}})])
        return _write(path, [*header.split(), "subject_ids", "subject_data"], rows)


class Caesar:
    """One extractor, one reducer and one rule. post takes the hook's name and its JSON, and returns the response."""

    def __init__(self, post, rule, running=False, metadata=None):
        self.post, self.rule, self.running = post, json.loads(rule), running
        self.metadata = {} if metadata is None else metadata  # by subject
        self.extracts, self.stores, self.retired = defaultdict(dict), {}, set()

    def process(self, one):
        subject, user, grouped = int(one["links"]["subjects"][0]), one["links"]["user"], defaultdict(list)
        for annotation in one["annotations"]:
            grouped[annotation["task"]].append(annotation)
        common = {"workflow_id": int(one["links"]["workflow"]), "subject_id": subject, "user_id": user and int(user)}
        common["workflow_version"] = one["metadata"]["workflow_version"]
        sent = {name: one[name] for name in ("metadata", "created_at")} | {"id": int(one["id"]), "annotations": grouped}
        sent["subject"] = {"id": subject, "metadata": self.metadata.get(subject, {})}
        if (data := self.data_of(self.post("extract", common | sent))) is not None:
            new = one["id"] not in self.extracts[subject]
            extract = {"classification_id": int(one["id"]), "classification_at": one["created_at"], "data": data}
            self.extracts[subject][one["id"]] = common | extract
            self.reduce(subject, [common | extract] * new)
        return data

    def reduce(self, subject, unseen=()):
        previous = json.loads(self.metadata.get(subject, {}).get("previous_subject_ids", "[]"))
        every = [extract for one in (*previous, subject) for extract in self.extracts[one].values()]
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
    if task["type"] == "drawing":
        return [mark | {"tool_label": task["tools"][mark["tool"]]["label"]} for mark in value]
    if "answers" not in task or value is None:
        return value
    return [_worded(task, one) for one in value] if isinstance(value, list) else task["answers"][value]["label"]


def _write(path, header, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path
