"""From new answers, tasks and verdicts to the tasks' rows. Each function must be called inside a transaction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from crowdbayes._errors import InputError, listed
from crowdbayes.campaign import tasks as rows
from crowdbayes.campaign.intake import PART, Batch, unseen
from crowdbayes.campaign.judge import Answer
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.tasks import ENDED, GOLD, Tasks, filled
from crowdbayes.retirement.certificate import check_task_prior
from crowdbayes.retirement.policy import NEEDS_EXPERT, OPEN, RETIRED


def take_answers(ledger: Ledger, batch: Batch) -> Counter[str]:
    """Counts those that were added, known, late and repeated."""
    state, counts, any_leases = ledger.state, Counter[str](), ledger.any_leases()
    for part in batch.parts(state.arrivals):
        before, is_new = ledger.admit(list(part), len(batch.task.names))
        answers, added, gained = ledger.answers(before), [], []
        for name, own in zip(before["task"].tolist(), answers, strict=True):
            new, repeated = unseen(part[name], own)
            own += new
            added += new
            gained.append(len(new))
            counts["repeated"] += repeated
        ledger.append(added, any_leases)
        if not all(gained):
            changed = np.flatnonzero(is_new | np.array(gained, bool))
            before, answers = before[changed], [answers[place] for place in changed]
        after = before.copy()
        after["n_answers"] = [len(own) for own in answers]
        _advance(ledger, before, after, answers, "answers")
        late = (after["n_answers"] - before["n_answers"]) * (before["status"] != OPEN)
        if not ledger.allocator:
            late += (
                (after["n_answers"] - after["answers_used"]) * (before["status"] == OPEN) * (after["status"] != OPEN)
            )
        counts.update(added=len(added), late=int(late.sum()))
    counts["known"] = len(batch.rows) - counts["added"] - counts["repeated"]
    if counts["added"]:
        state.arrivals += len(batch.rows)
        state.dated &= batch.dated
    state.integer_ids &= batch.integer_ids or not len(batch.task.names)
    keep_to_budget(ledger)
    return counts


def take_tasks(ledger: Ledger, names: list[str], priors: dict[str, bytes]) -> None:
    for start in range(0, len(names), PART):
        before, is_new = ledger.admit(names[start : start + PART], len(names))
        own = np.array([priors.get(name) for name in before["task"].tolist()], object)
        changed = is_new | (filled(own) & (before["status"] == OPEN))
        before, own = before[changed], own[changed]
        after = before.copy()
        after["prior"] = np.where(filled(own), own, after["prior"])
        _advance(ledger, before, after, ledger.answers(before), "tasks")
    keep_to_budget(ledger)


def take_verdicts(ledger: Ledger, verdicts: dict[str, Any]) -> None:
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


def _advance(ledger: Ledger, before: Tasks, after: Tasks, answers: Sequence[Sequence[Answer]], cause: str) -> None:
    if not len(after):
        return
    if ledger.allocator:
        score(ledger, after, answers)
        ledger.allocator.decide(after, ledger.state, ledger.leased(after))
    elif len(undecided := np.flatnonzero(after["status"] == OPEN)):  # a decision stands
        walk(ledger, part := after[undecided], [answers[place] for place in undecided.tolist()])
        for has_prior in set(filled(part["prior"]).tolist()):
            check_task_prior(ledger.certificate, has_prior)
        after[undecided] = part
    ledger.save(before, after, cause)
