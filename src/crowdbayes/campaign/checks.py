"""What the control tasks and the audit say about the labels."""

from typing import Any, NamedTuple

import numpy as np

from crowdbayes.base.policy import OPEN, RETIRED
from crowdbayes.base.tasks import AUDIT, CONTROL, ENDED, GOLD, GUIDED, SAMPLED, Tasks, filled, marked
from crowdbayes.campaign.allocator import Allocator
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.kernels.arrays import Flags, Reals

ENOUGH = 10  # tasks, before a figure is said to rest on them
BELIEF = 3.0  # the model's own word counts as this many observed errors


class Sample(NamedTuple):
    """Tasks drawn at random, each with the label that the latest model gives it where it stops."""

    wrong: Reals  # whether that label is wrong, or the chance that it is
    expected: Reals  # what the model made of that chance
    retired: Flags  # whether such a task retires

    @property
    def errors(self) -> Reals:
        return self.wrong[self.retired]


class Checks(NamedTuple):
    lengths: Reals  # (2, control tasks): the answers of each so far, and the most that it can end with
    differs: Reals  # for the finished ones that would have retired: whether running on changed the label
    crowd: Sample  # the finished ones, judged by all of their answers
    experts: Sample  # the audit's tasks that have a verdict

    @property
    def basis(self) -> tuple[str, Reals]:
        """What the error of the retired tasks rests on, and that sample of it."""
        for name, sample in (("experts", self.experts), ("crowd", self.crowd)):
            if len(sample.errors) >= ENOUGH:
                return name, sample.errors
        return "model", np.zeros(0)

    @property
    def ratio(self) -> float:
        """Real errors for each one that the model expects."""
        sample = self.experts if len(self.experts.wrong) >= ENOUGH else self.crowd
        return float((sample.wrong.sum() + BELIEF) / (sample.expected.sum() + BELIEF))


_EMPTY = Sample(np.zeros(0), np.zeros(0), np.zeros(0, bool))
NONE = Checks(np.zeros((2, 0)), np.zeros(0), _EMPTY, _EMPTY)


def checks(ledger: Ledger, allocator: Allocator) -> Checks:
    length, shares = allocator.goal.length, allocator.goal.shares(ledger.state.n_tasks)
    tasks = ledger.select(f"WHERE (flags & {CONTROL} AND draw < ?) OR (flags & {AUDIT} AND draw >= 1 - ?)", *shares)
    control = tasks[marked(tasks, CONTROL) & ~filled(tasks["verdict"])]
    used, ended = control["answers_used"], marked(control, ENDED)
    lengths = np.minimum([used, np.where(ended, used, length)], length).astype(float)
    finished = control[(control["stopped"] > 0) & (control["status"] != OPEN) & (ended | (used >= length))]
    audited = tasks[
        marked(tasks, AUDIT) & filled(tasks["verdict"]) & ((tasks["answers_used"] > 0) | marked(tasks, GUIDED))
    ]
    return Checks(lengths, *_against_the_crowd(ledger, allocator, finished), _against_the_experts(ledger, audited))


def _against_the_crowd(ledger: Ledger, allocator: Allocator, tasks: Tasks) -> tuple[Reals, Sample]:
    judge, answers = ledger.judge, ledger.answers(tasks)
    early, final = judge.judged(tasks, answers, stops_of(ledger, allocator, tasks)), judge.judged(tasks, answers)
    early["status"] = OPEN
    allocator.conclude(early, np.ones(len(early), bool), ledger.state)
    label, retired = judge.labels(early), early["status"] == RETIRED
    sample = Sample(1 - judge.chances(final, label), 1 - judge.confidence(early), retired)
    return 1 - judge.agreement(label, judge.labels(final))[retired], sample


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


def _against_the_experts(ledger: Ledger, tasks: Tasks) -> Sample:
    crowd = ledger.judge.judged(tasks, ledger.answers(tasks))
    wrong = 1 - ledger.judge.agreement(ledger.judge.labels(crowd), ledger.judge.labels(tasks))
    return Sample(wrong, 1 - ledger.judge.confidence(crowd), marked(tasks, SAMPLED))
