"""From new tasks to the tasks' rows. Each function must be called inside a transaction."""

from collections.abc import Container, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.base import tasks as rows
from crowdbayes.base.judge import Answer, Stored
from crowdbayes.base.model import answer_kind
from crowdbayes.base.policy import NEEDS_EXPERT, OPEN, RETIRED
from crowdbayes.base.tasks import ENDED, GUIDED, SAMPLED, Tasks, filled
from crowdbayes.campaign import guides
from crowdbayes.campaign.allocator import drawn
from crowdbayes.campaign.intake import PART, column
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.media import media_in, store_media
from crowdbayes.campaign.stored_ids import as_stored
from crowdbayes.data.books import fold, text, words
from crowdbayes.data.draws import draws
from crowdbayes.data.priors import probabilities
from crowdbayes.data.replies import UNNAMED, is_missing
from crowdbayes.stopping.certificate import check_task_prior


def keep_to_question(ledger: Ledger, names: Iterable[Any], what: str = "answers") -> None:
    """A campaign of one question is for the first that is named to it."""
    if ledger.judge.has_questions:
        return
    for name in [text(name) for name in names if not is_missing(name) and name != UNNAMED]:
        ledger.state.question = own = ledger.state.question or name
        if fold(name) != fold(own):
            raise InputError(
                f"this campaign has one question, {quoted(own)}, and these {what} are for {quoted(name)}; "
                "start another campaign for that, or one with a Workflow for both"
            )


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
        if not ledger.judge.has_classes:
            raise InputError(
                f"a campaign of {answer_kind(ledger.model)} takes no task_prior; give a model's answers as machines"
            )
        values = probabilities(task_prior, ledger.judge.sides, "task_prior")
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
    store, state, tasks, dropped = ledger.store, ledger.state, list[Any](), {}
    if machines is not None:
        keep_to_question(ledger, ledger.judge.questions(machines), "predictions")
        found = ledger.judge.guesses(machines, bool(ledger.allocator))
        state.n_guides += guides.store_predictions(store, found, as_stored(ledger, words(found.tasks).tolist()))
        tasks, dropped = found.tasks.tolist(), found.dropped
    if features is not None:
        ledger.judge.check_features()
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
        decide(ledger, after, ledger.answers(before))
        ledger.save(before, after, "tasks")
    keep_to_budget(ledger)


def deepen_audit(ledger: Ledger, n: int) -> None:
    """Sends the next n of the retired tasks to the experts. Those that retire later keep the sample fair."""
    state, before = ledger.state, ledger.select(f"WHERE status = {RETIRED} AND verdict IS NULL")
    if not ledger.allocator:  # a task that was stored before any had a draw
        blank = [task for (task,) in ledger.db.execute("SELECT task FROM tasks WHERE draw = 0")]
        ledger.db.executemany(
            "UPDATE tasks SET draw = ? WHERE task = ?", zip(draws(blank).tolist(), blank, strict=True)
        )
        before["draw"] = draws(before["task"])
    if not len(before := before[np.argsort(-before["draw"], kind="stable")[:n]]):
        raise InputError("the crowd has retired no task that an expert has not judged, so there is none to audit")
    after = before.copy()
    after["status"], after["flags"] = NEEDS_EXPERT, after["flags"] | SAMPLED
    state.depth, state.depth_tasks = max(state.audited, 1 - float(after["draw"][-1])), state.n_tasks
    state.forgiven += n
    ledger.save(before, after, "audit")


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


def score(ledger: Ledger, tasks: Tasks, answers: Stored) -> None:
    """Gives tasks the probabilities of all their answers. An expert's verdict stays."""
    found, free = ledger.judge.judged(tasks, answers), ~filled(tasks["verdict"])
    tasks["answers_used"], tasks["votes"] = found["answers_used"], found["votes"]
    tasks[free] = found[free]


def walk(ledger: Ledger, tasks: Tasks, answers: Stored) -> None:
    """Gives tasks the probabilities and status at which the policy stops."""
    ledger.judge.walk(tasks, answers, ledger.policy)
    tasks["status"][(tasks["status"] == OPEN) & rows.marked(tasks, ENDED)] = NEEDS_EXPERT
    sampled = (tasks["status"] == RETIRED) & drawn(tasks, ledger.state)
    tasks["status"][sampled], tasks["flags"] = NEEDS_EXPERT, tasks["flags"] & ~SAMPLED | SAMPLED * sampled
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


def decide(ledger: Ledger, tasks: Tasks, answers: Stored) -> None:
    """Scores tasks on their answers, and gives each its status."""
    if ledger.allocator and len(tasks):
        score(ledger, tasks, answers)
        ledger.allocator.decide(tasks, ledger.state, ledger.leased(tasks))
    elif len(undecided := np.flatnonzero(tasks["status"] == OPEN)):  # a decision stands
        walk(ledger, part := tasks[undecided], [answers[place] for place in undecided.tolist()])
        for has_prior in set(rows.informed(part).tolist()):
            check_task_prior(ledger.certificate, has_prior)
        tasks[undecided] = part
