"""What the control tasks say about the labels. The crowd is no check on itself, so none of this is an error."""

from typing import Any, NamedTuple

import numpy as np

from crowdbayes.base.policy import OPEN
from crowdbayes.base.tasks import CONTROL, ENDED, GOLD, GUIDED, Tasks, marked
from crowdbayes.campaign.allocator import Allocator
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.kernels.arrays import Reals

BELIEF = 3.0  # the model's own word counts as this many observed errors


class Checks(NamedTuple):
    lengths: Reals  # (2, control tasks): the answers of each so far, and the most that it can end with
    differs: Reals  # for the finished ones that would have retired: whether running on changed the label
    ratio: float  # the labels that all answers speak against, for each one that the model expects to be wrong


NONE = Checks(np.zeros((2, 0)), np.zeros(0), 1.0)


def checks(ledger: Ledger, allocator: Allocator) -> Checks:
    length, share = allocator.goal.length, allocator.goal.shares(ledger.state.n_tasks)[0]
    control = ledger.select(f"WHERE flags & {CONTROL} AND draw < ? AND verdict IS NULL", share)
    used, ended = control["answers_used"], marked(control, ENDED)
    lengths = np.minimum([used, np.where(ended, used, length)], length).astype(float)
    tasks = control[(control["stopped"] > 0) & (control["status"] != OPEN) & (ended | (used >= length))]
    judge, answers = ledger.judge, ledger.answers(tasks)
    early, final = judge.judged(tasks, answers, stops_of(ledger, allocator, tasks)), judge.judged(tasks, answers)
    early["status"] = OPEN
    label, doubts = judge.labels(early), 1 - judge.confidence(early)
    retired = ~allocator.unsettled(early) & (doubts <= ledger.state.doubt)
    ratio = ((1 - judge.chances(final, label)).sum() + BELIEF) / (doubts.sum() + BELIEF)
    return Checks(lengths, 1 - judge.agreement(label, judge.labels(final))[retired], float(ratio))


def stops_of(ledger: Ledger, allocator: Allocator, tasks: Tasks) -> Any:
    """The answers after which each control task would have stopped.

    Those are answered early, before the machines are trusted. So as large a share of them is taken to need no answer as
    of the other tasks that have stopped: the ones of which the machines are surest today.
    """
    stops, guided = tasks["stopped"].copy(), np.flatnonzero(marked(tasks, GUIDED))
    if not allocator.goal.least and len(guided):
        others = f"status != {OPEN} AND flags & {GUIDED | CONTROL | GOLD} = {GUIDED}"
        [(share,)] = ledger.db.execute(f"SELECT coalesce(avg(answers_used = 0), 0) FROM tasks WHERE {others}")
        sureness = ledger.judge.confidence(ledger.judge.judged(tasks[guided], [[]] * len(guided)))
        stops[guided[np.argsort(-sureness, kind="stable")[: round(share * len(guided))]]] = 0
    return stops
