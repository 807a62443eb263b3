"""Caesar's external extractor and reducer.

An error would make Caesar drop the classification's other extracts too, so what is of no use gets no content. Whoever
has the hook's secret learns whether a subject is decided, and never its label.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crowdbayes.platforms.zooniverse.training import Metadata, is_training
from crowdbayes.platforms.zooniverse.wording import Classification

KEY = "crowd"  # of the extractor and of the reducer
RULE = json.dumps(["gte", ["lookup", f"{KEY}.retire", 0], ["const", 1]])
MALFORMED = LookupError, TypeError, ValueError, AttributeError
_OF_USE = re.compile(r"#training_subject|#feedback_\d+_(id|answer)|#?previous_subject_ids")  # of a subject's metadata


@dataclass(frozen=True)
class Caesar:
    workflow: int
    take: Callable[[Sequence[Classification]], int]  # stores them, and returns how many are of use
    take_training: Callable[[Mapping[str, Metadata]], None]
    may_retire: Callable[[Sequence[str]], bool]

    def extract(self, body: Any) -> Any:
        """The extract holds the classification, so that a reduction makes up for what a restored campaign lacks."""
        try:
            found = Classification.of(body, body["subject_id"], body.get("user_id"))
            ours, fields = (
                str(body["workflow_id"]) == str(self.workflow),
                (body.get("subject") or {}).get("metadata") or {},
            )
            about = {name: value for name, value in fields.items() if _OF_USE.fullmatch(name)}
        except MALFORMED:
            return None
        if ours and is_training(about):
            self.take_training({found.subject: about})
        if not ours or not self.take([found]):
            return None
        session = (body.get("metadata") or {}).get("session")
        kept = {"annotations": found.annotations, "workflow_version": found.version, "metadata": {"session": session}}
        return {"crowdbayes": kept | {"subject": about}}

    def reduce(self, body: Any) -> Any:
        """Caesar does not say which subject it asks about, and adds the extracts of any that the subject names as its
        previous ones. Where that leaves several, all of them must be decided."""
        running = isinstance(body, dict)  # it then has only the unseen extracts, and what was last stored
        try:
            extracts = [
                one for one in (body["extracts"] if running else body) if str(one["workflow_id"]) == str(self.workflow)
            ]
            own = [one for one in extracts if "crowdbayes" in (one["data"] or {})]
            about = {str(int(one["subject_id"])): dict(one["data"]["crowdbayes"].get("subject") or {}) for one in own}
            every, found = {str(int(one["subject_id"])) for one in extracts}, [_restored(one) for one in own]
            stored = (body.get("store") or {}).get("subject") if running else None
            subjects = [str(int(stored))] if stored else sorted(every - _previous(about) or every)
        except MALFORMED:
            return None
        if not subjects:
            return None
        self.take_training({subject: fields for subject, fields in about.items() if is_training(fields)})
        self.take(found)
        data = {"retire": int(self.may_retire(subjects))}
        return {"data": data, "store": {"subject": subjects[0]} if len(subjects) == 1 else {}} if running else data


def _previous(about: Mapping[str, Metadata]) -> set[str]:
    """The list may be text."""
    return {
        number
        for subject, fields in about.items()
        for name, value in fields.items()
        for number in re.findall(r"\d+", str(value))
        if name.endswith("previous_subject_ids") and number != subject
    }


def instructions(url: str) -> str:
    """url leads to the hooks, and holds their secret."""
    return (
        f"In Caesar, give the workflow these three.\n"
        f"  External extractor, key {KEY}: {url}/extract\n"
        f"  External reducer, key {KEY}:   {url}/reduce\n"
        f"  Subject rule, with the effect retire_subject and the reason consensus: {RULE}"
    )


def _restored(extract: Any) -> Classification:
    given = extract["data"]["crowdbayes"] | {"id": extract["classification_id"]}
    given["created_at"] = extract.get("classification_at")
    return Classification.of(given, extract["subject_id"], extract.get("user_id"))
