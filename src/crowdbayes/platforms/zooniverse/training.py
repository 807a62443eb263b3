"""Training subjects, which a project shows to one volunteer after another for as long as it runs."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.base.tasks import AUDIT, CONTROL, SAMPLED, filled
from crowdbayes.campaign.decisions import take_tasks
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.store import AMONG, keys
from crowdbayes.campaign.verdicts import take_verdicts
from crowdbayes.data.books import fold
from crowdbayes.platforms.zooniverse.wording import Classification, Wording

Metadata = Mapping[str, Any]
_ANSWER = re.compile(r"(#feedback_\d+)_answer")


def is_training(metadata: Metadata) -> bool:
    return fold(metadata.get("#training_subject")) == "true"


def training(ledger: Ledger, subjects: Sequence[str]) -> set[str]:
    return {task for (task,) in ledger.db.execute(f"SELECT task FROM training WHERE task {AMONG}", (keys(subjects),))}


def note_training(
    ledger: Ledger, subjects: Mapping[str, Metadata], wording: Wording, questions: list[str]
) -> list[str]:
    """Those whose feedback gives the right answer become gold. Returns the ones that are new."""
    new = sorted(subjects.keys() - training(ledger, list(subjects)))
    ledger.db.executemany("INSERT INTO training VALUES (?)", [(task,) for task in new])
    take_tasks(ledger, new, {})
    tasks, verdicts = ledger.named(new), dict[str, Any]()
    for task in tasks["task"][~filled(tasks["verdict"])]:
        with suppress(InputError):  # it does not settle what the campaign asks
            verdicts |= _verdict(ledger, task, _known(task, subjects[task], wording), questions)
    # What is no sample of the project's tasks must not measure its error.
    clear = f"UPDATE tasks SET flags = flags & ~{AUDIT | CONTROL | SAMPLED} WHERE task {AMONG}"
    ledger.db.execute(clear, (keys(list(verdicts)),))
    take_verdicts(ledger, verdicts)
    return new


def _known(task: str, metadata: Metadata, wording: Wording) -> dict[str, Any]:
    """A rule of feedback belongs to one question, and a subject gives its id and the index of the right answer."""
    asked = {
        str(rule.get("id")): name
        for name, own in wording.tasks.items()
        for rule in (own.get("feedback") or {}).get("rules") or ()
        if own["type"] == "single"
    }
    rules = {
        str(metadata.get(f"{found[1]}_id")): metadata[found[0]] for found in map(_ANSWER.fullmatch, metadata) if found
    }
    annotations = [{"task": asked[rule], "value": value} for rule, value in rules.items() if rule in asked]
    return dict(wording.reply(Classification("0", task, "", wording.latest, None, annotations)))


def _verdict(ledger: Ledger, task: str, said: dict[str, Any], questions: list[str]) -> dict[str, Any]:
    said = {name: said[name] for name in questions if name in said}
    index = pd.MultiIndex.from_product([list(said), [task]])
    return ledger.judge.verdicts(pd.Series(list(said.values()), index, object), "its feedback") if said else {}
