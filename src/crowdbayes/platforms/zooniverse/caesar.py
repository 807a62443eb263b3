"""Caesar's external extractor and reducer.

An error would make Caesar drop the classification's other extracts too, so what is of no use gets no content. Whoever
has the hook's secret learns whether a subject is decided, and never its label.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

from crowdbayes.campaign.live.engine import Engine
from crowdbayes.platforms import outbox
from crowdbayes.platforms.zooniverse.wording import Classification

KEY = "crowd"  # of the extractor and of the reducer
RULE = json.dumps(["gte", ["lookup", f"{KEY}.retire", 0], ["const", 1]])
MALFORMED = LookupError, TypeError, ValueError, AttributeError


class Caesar:
    def __init__(self, engine: Engine, workflow: int, take: Callable[[Sequence[Classification]], int]) -> None:
        """take stores classifications, and returns how many are of use."""
        self._engine, self._workflow, self._take = engine, str(workflow), take

    def extract(self, body: Any) -> Any:
        """The extract holds the classification, so that a reduction makes up for what a restored campaign lacks."""
        try:
            found = Classification.of(body, body["subject_id"], body.get("user_id"))
            ours = str(body["workflow_id"]) == self._workflow
        except MALFORMED:
            return None
        if not ours or not self._take([found]):
            return None
        session = (body.get("metadata") or {}).get("session")
        kept = {"annotations": found.annotations, "workflow_version": found.version, "metadata": {"session": session}}
        return {"crowdbayes": kept}

    def reduce(self, body: Any) -> Any:
        running = isinstance(body, dict)  # it then has only the unseen extracts, and what was last stored
        try:
            extracts = [
                one for one in (body["extracts"] if running else body) if str(one["workflow_id"]) == self._workflow
            ]
            subjects = {str(int(one["subject_id"])) for one in extracts} or {str(int(body["store"]["subject"]))}
            found = [_restored(one) for one in extracts if "crowdbayes" in (one["data"] or {})]
        except MALFORMED:
            return None
        self._take(found)
        if len(subjects) > 1:  # it is set to reduce by user
            return None
        [subject] = subjects
        closed = self._engine.read(
            lambda ledger: not ledger.state.shadow and outbox.closed(ledger, [subject]).get(subject)
        )
        data = {"retire": int(bool(closed.result()))}
        return {"data": data, "store": {"subject": subject}} if running else data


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
