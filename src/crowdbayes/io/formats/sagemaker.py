"""SageMaker Ground Truth: JOB/annotations/worker-response/iteration-N/OBJECT/TIME.json."""

from pathlib import Path
from typing import Any

from crowdbayes._errors import InputError, about
from crowdbayes.data.books import text
from crowdbayes.io.formats import forms
from crowdbayes.io.source import RESPONSES, Source
from crowdbayes.io.submissions import Gathering, Submissions
from crowdbayes.io.tables.records import read_json

NAME = "SageMaker Ground Truth job"

settle = forms.settle


def recognises(source: Source) -> bool:
    if source.path.is_dir():
        return RESPONSES in source.path.resolve().parts or any(source.path.rglob(RESPONSES))
    first = source.records[0] if source.records and isinstance(source.records[0], dict) else {}
    return _is_manifest(first) or (len(source.records) == 1 and "answerContent" in str(first.get("answers")))


def read(source: Source) -> Submissions:
    """A task is an object's number in its job. workerMetadata identifies a person, and is not read."""
    path, options, account = source.path.resolve(), source.options, source.account
    if path.is_file() and _is_manifest(source.records[0]):
        raise InputError(f"a manifest has no workers; name the job's folder, which holds annotations/{RESPONSES}")
    files = [path] if path.is_file() else [file for file in path.rglob("*.json") if RESPONSES in file.parts]
    found, filled = Gathering(source), []
    for file in sorted(files, key=lambda file: (_job(file), len(file.parent.name), file.parent.name, file)):
        name = Path(*file.parts[-3:]).as_posix()
        try:
            with about(name):
                answers = list(read_json(file, options)["answers"])
        except (InputError, KeyError, TypeError):
            answers = [None]
        for answer in answers:
            account.rows += 1
            if not isinstance(answer, dict) or not isinstance(answer.get("answerContent"), dict):
                account.malformed(account.rows, f"({name}) is no worker's answer", options.skip_malformed)
                continue
            row = {"task": file.parent.name, "worker": text(answer.get("workerId") or ""), "scope": _job(file)}
            found.add(account.rows, row | {"time": answer.get("submissionTime")}, {})
            filled.append(answer["answerContent"])
    return forms.filled_in(found.done().rows, filled, options, account)


def _job(file: Path) -> str:
    above = file.parts[: file.parts.index(RESPONSES)] if RESPONSES in file.parts else ()
    return next((name for name in reversed(above) if name != "annotations"), "")


def _is_manifest(record: dict[str, Any]) -> bool:
    return bool(record.keys() & {"source", "source-ref"}) and any(name.endswith("-metadata") for name in record)
