"""From new answers, tasks and verdicts to the tasks' rows. Each function must be called inside a transaction."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.campaign import guides
from crowdbayes.campaign import tasks as rows
from crowdbayes.campaign.intake import PART, Batch, Row, column, unseen
from crowdbayes.campaign.judge import Answer
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.media import media_in, store_media
from crowdbayes.campaign.sides import SidedJudge
from crowdbayes.campaign.stored_ids import as_stored, with_stored_ids
from crowdbayes.campaign.tasks import ENDED, GOLD, GUIDED, Tasks, filled
from crowdbayes.data.books import text, words
from crowdbayes.data.predictions import predictions
from crowdbayes.data.priors import probabilities
from crowdbayes.models.majority import check_weighs
from crowdbayes.retirement.certificate import check_task_prior
from crowdbayes.retirement.policy import NEEDS_EXPERT, OPEN, RETIRED


def take_answers(ledger: Ledger, batch: Batch) -> Counter[str]:
    """Counts those that were added, known, late and repeated."""
    state, counts = ledger.state, Counter[str]()
    for part in with_stored_ids(ledger, batch).parts(state.arrivals):
        counts.update(take_rows(ledger, [part], len(batch.task.names))[1])
    counts["known"] = len(batch.rows) - counts["added"] - counts["repeated"]
    if counts["added"]:
        state.arrivals += len(batch.rows)
        state.dated &= batch.dated
    state.integer_ids &= batch.integer_ids or not len(batch.task.names)
    keep_to_budget(ledger)
    return counts


def take_rows(
    ledger: Ledger, parts: Sequence[dict[str, list[Row]]], n_coming: int
) -> tuple[list[list[Row]], dict[str, int]]:
    """Each part is one sender's rows by task. Returns the new rows of each, and counts added, late and repeated."""
    before, is_new = ledger.admit(list(dict.fromkeys(chain.from_iterable(parts))), n_coming)
    answers, added, n_repeated = ledger.answers(before), [list[Row]() for _ in parts], 0
    stored, by_id = dict(zip(before["task"].tolist(), answers, strict=True)), ledger.state.platform
    for part, own in zip(parts, added, strict=True):
        for name, given in part.items():
            new, repeated = unseen(given, stored[name], by_id)
            stored[name] += new
            own += new
            n_repeated += repeated
    ledger.append(every := list(chain.from_iterable(added)))
    after = before.copy()
    after["n_answers"] = [len(own) for own in answers]
    if not (changed := is_new | (after["n_answers"] > before["n_answers"])).all():
        before, after, answers = before[changed], after[changed], list(compress(answers, changed))
    advance(ledger, before, after, answers, "answers")
    late = (after["n_answers"] - before["n_answers"]) * (before["status"] != OPEN)
    if not ledger.allocator:
        late += (after["n_answers"] - after["answers_used"]) * (before["status"] == OPEN) * (after["status"] != OPEN)
    return added, {"added": len(every), "late": int(late.sum()), "repeated": n_repeated}


def announce(
    ledger: Ledger,
    tasks: list[Any],
    task_prior: pd.DataFrame | None,
    media: pd.DataFrame | None,
    machines: Any = None,
    features: Any = None,
) -> dict[str, int]:
    """As `Campaign.add_tasks`. Counts the predictions that were set aside, by reason."""
    priors = {}
    if task_prior is not None:
        if isinstance(ledger.judge, SidedJudge):
            raise InputError("a campaign of whole subjects, numbers or marks takes no task_prior")
        values = probabilities(task_prior, ledger.classes, "task_prior")
        priors = dict(zip(as_stored(ledger, words(task_prior.index).tolist()), rows.packed(values), strict=True))
    if media is not None:
        store_media(ledger, media_in(media))
    described = [table.index for table in (task_prior, media) if table is not None]
    guided, dropped = _take_guides(ledger, machines, features)
    given = pd.Index(list(chain(tasks, *described, guided)), tupleize_cols=False)
    ledger.state.integer_ids &= given.empty or given.dtype.kind in "iu"
    take_tasks(
        ledger,
        as_stored(ledger, column(given, "task").names.tolist()),
        priors,
        set(as_stored(ledger, list(map(text, guided)))),
    )
    return dropped


def _take_guides(ledger: Ledger, machines: Any, features: Any) -> tuple[list[Any], dict[str, int]]:
    """Stores them, and returns their tasks."""
    if isinstance(ledger.judge, SidedJudge) and (machines is not None or features is not None):
        raise InputError("a campaign of whole subjects, numbers or marks takes no machines or features")
    check_weighs(ledger.model, machines, features)
    store, state, tasks, dropped = ledger.store, ledger.state, list[Any](), {}
    if machines is not None:
        found = predictions(machines, ledger.scorer.scheme, "last")
        if not ledger.allocator:
            ledger.scorer.panel.check_knows(found.said)
        state.n_guides += guides.store_predictions(store, found, as_stored(ledger, words(found.tasks).tolist()))
        tasks, dropped = found.tasks.tolist(), found.dropped
    if features is not None:
        if not ledger.allocator:
            raise InputError("features need a campaign that runs itself: give a budget, an error or an unfitted model")
        table = guides.checked_features(store, features)
        state.n_guides += guides.store_features(store, table, as_stored(ledger, words(table.index).tolist()))
        tasks += table.index.tolist()
    return tasks, dropped


def take_tasks(ledger: Ledger, names: list[str], priors: dict[str, bytes], guided: Container[str] = ()) -> None:
    for start in range(0, len(names), PART):
        before, is_new = ledger.admit(names[start : start + PART], len(names))
        own = np.array([priors.get(name) for name in before["task"].tolist()], object)
        own[before["status"] != OPEN] = None
        helped = np.array([name in guided for name in before["task"].tolist()], bool)
        changed = is_new | filled(own) | helped
        before, own = before[changed], own[changed]
        after = before.copy()
        after["flags"][helped[changed]] |= GUIDED
        after["prior"] = np.where(filled(own), own, after["prior"])
        advance(ledger, before, after, ledger.answers(before), "tasks")
    keep_to_budget(ledger)


def take_verdicts(ledger: Ledger, verdicts: dict[str, Any]) -> None:
    verdicts = dict(zip(as_stored(ledger, list(verdicts)), verdicts.values(), strict=True))
    before = existing(ledger, list(verdicts))
    after = ledger.judge.ruled(before, [verdicts[name] for name in before["task"]])
    after["status"], after["flags"] = RETIRED, after["flags"] & ~GOLD
    ledger.state.n_verdicts += int(np.count_nonzero(after["verdict"] != before["verdict"]))
    ledger.save(before, after, "verdict")


def end_tasks(ledger: Ledger, before: Tasks) -> None:
    after = before.copy()
    after["flags"] |= ENDED
    if ledger.allocator:
        ledger.allocator.decide(after, ledger.state, np.zeros(len(after), bool))
    else:
        after["status"][after["status"] == OPEN] = NEEDS_EXPERT
    ledger.save(before, after, "closed")


def existing(ledger: Ledger, names: list[str]) -> Tasks:
    tasks = ledger.named(names)
    if len(tasks) < len(names):
        unknown = sorted(set(names) - set(tasks["task"]))
        raise InputError(f"the campaign has no task {listed(unknown, 3)}; correct the id, or add the task first")
    return tasks


def score(ledger: Ledger, tasks: Tasks, answers: Sequence[Sequence[Answer]]) -> None:
    """Gives tasks the probabilities of all their answers. An expert's verdict stays."""
    found, free = ledger.judge.judged(tasks, answers), ~filled(tasks["verdict"])
    tasks["answers_used"], tasks["votes"] = found["answers_used"], found["votes"]
    tasks[free] = found[free]


def walk(ledger: Ledger, tasks: Tasks, answers: Sequence[Sequence[Answer]]) -> None:
    """Gives tasks the probabilities and status at which the policy stops."""
    ledger.judge.walk(tasks, answers, ledger.policy)
    tasks["status"][(tasks["status"] == OPEN) & rows.marked(tasks, ENDED)] = NEEDS_EXPERT
    tasks["votes"] = used = tasks["answers_used"]
    tasks["value"] = (1 - tasks["probas"].max(axis=1)) / (1 + used)


def with_answers(ledger: Ledger, tasks: Tasks) -> Iterator[tuple[Tasks, list[list[Answer]]]]:
    """Views of some of the tasks at a time."""
    work = np.cumsum(tasks["n_answers"] + np.int64(1))
    for part in np.split(tasks, np.flatnonzero(np.diff(work // PART)) + 1):
        yield part, ledger.answers(part)


def keep_to_budget(ledger: Ledger) -> None:
    """Gives up the least valuable open tasks, until the answers that the others are sure to take can be paid for."""
    while (allocator := ledger.allocator) and (short := -allocator.spare(ledger.state)) > 0:
        ledger.end_expired_leases()
        unleased = "held = 0 AND NOT EXISTS (SELECT 1 FROM leases WHERE leases.task = tasks.task)"
        clause = f"WHERE status = {OPEN} AND {unleased} ORDER BY value LIMIT ?"
        before = ledger.select(clause, min(short, PART), index="wanted")
        if not len(before):
            return
        after = before.copy()
        allocator.give_up(after, ledger.state, np.zeros(len(after), bool), short)
        ledger.save(before, after, "budget")


def advance(ledger: Ledger, before: Tasks, after: Tasks, answers: Sequence[Sequence[Answer]], cause: str) -> None:
    if not len(after):
        return
    if ledger.allocator:
        score(ledger, after, answers)
        ledger.allocator.decide(after, ledger.state, ledger.leased(after))
    elif len(undecided := np.flatnonzero(after["status"] == OPEN)):  # a decision stands
        walk(ledger, part := after[undecided], [answers[place] for place in undecided.tolist()])
        for has_prior in set(rows.informed(part).tolist()):
            check_task_prior(ledger.certificate, has_prior)
        after[undecided] = part
    ledger.save(before, after, cause)
