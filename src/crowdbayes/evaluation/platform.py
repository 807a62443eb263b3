"""A stand-in for a crowd platform, which can give a campaign only the answers that a finished project recorded."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.policy import OPEN
from crowdbayes.campaign.project import Campaign, changes_after
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import words
from crowdbayes.data.numerals import EXACT
from crowdbayes.kernels.arrays import Offsets
from crowdbayes.kernels.segments import group, owners

STREAM = 3  # so that data which was simulated from the same seed does not follow the order
ROUND, SITTING = 30, 200  # at most one in so many tasks is answered between two looks at the events; or in one sitting
VISITS, PATIENCE = 30, 10  # workers are drawn so many at a time; and ask so often while nobody gets work


class Platform:
    """Tasks are known to the campaign by their codes. The platform follows its events, as a real one would."""

    def __init__(self, answers: Coded, seed: int) -> None:
        self.answers, self.rng, self.task = answers, np.random.default_rng([seed, STREAM]), owners(answers.indptr)
        self.order = np.argsort(self.task + self.rng.random(len(answers)))  # each task's answers, shuffled
        self.workers, self.labels = (words(book).to_numpy(object) for book in (answers.workers, answers.labels))
        self.tasks = np.arange(len(answers.tasks))
        self.given, self.n_given = np.zeros(len(answers), bool), np.zeros(len(self.tasks), np.int64)
        self.is_open, self._sizes, self._event = np.ones(len(self.tasks), bool), answers.sizes, 0

    def run(self, campaign: Campaign, route: bool, **guides: Any) -> Iterator[int]:
        """Until no task is open. Yields the number of answers given so far."""
        campaign.add_tasks(self.tasks, **guides)
        campaign.close_tasks(self.tasks[self._sizes == 0])
        while True:
            self._follow(campaign)
            if not self.is_open.any():
                campaign.refit()
                self._follow(campaign)
                if not self.is_open.any():
                    return
            for chosen in self._visits(campaign) if route else self._rounds():
                self._give(campaign, chosen)
                yield int(self.n_given.sum())
            self._follow(campaign)
            if route:  # the workers who could answer these are not wanted
                campaign.close_tasks()

    def _rounds(self) -> Iterator[Offsets]:
        """Random open tasks each get their next answer."""
        while len(wanted := np.flatnonzero(self.is_open)):
            size = max(min(len(self.tasks) // ROUND, len(wanted) // 3 + 1), 1)
            tasks = self.rng.choice(wanted, size, replace=False)
            yield self.order[self.answers.indptr[tasks] + self.n_given[tasks]]

    def _visits(self, campaign: Campaign) -> Iterator[Offsets]:
        """Workers come as often as they have answers left to open tasks, and ask which of those to give."""
        starts, positions = group(self.answers.worker, len(self.workers))
        record, refusals = np.zeros((2, len(self.workers)), np.int64)
        while True:
            left = np.bincount(self.answers.worker[~self.given & self.is_open[self.task]], minlength=len(record))
            left *= refusals < PATIENCE
            if not left.any():
                return
            for worker in self.rng.choice(len(record), VISITS, p=left / left.sum()):
                own = positions[starts[worker] : starts[worker + 1]]
                own = own[~self.given[own] & self.is_open[self.task[own]]]
                if not len(own):
                    continue
                by_task = dict(zip(self.task[own].tolist(), own, strict=True))
                size = max(min(len(self.tasks) // SITTING, 1 + record[worker]), 1)
                offered = campaign.next(self.workers[worker], size, among=list(by_task)).index
                refusals[worker] += 1
                if len(offered):
                    record[worker] += len(offered)
                    refusals[:] = 0
                    yield np.array([by_task[task] for task in offered])

    def _give(self, campaign: Campaign, chosen: Offsets) -> None:
        """The campaign hears that a task has no more answers only as it takes the last."""
        tasks = self.task[chosen]
        self.given[chosen] = True
        self.n_given[tasks] += 1
        worker, label = self.workers[self.answers.worker[chosen]], self.labels[self.answers.label[chosen]]
        given = pd.DataFrame({"task": tasks, "worker": worker, "label": label}, copy=False)
        given.attrs["decimal"] = EXACT
        campaign.add(given)
        if len(ended := tasks[self.n_given[tasks] == self._sizes[tasks]]):
            campaign.close_tasks(ended)
        self._follow(campaign)

    def _follow(self, campaign: Campaign) -> None:
        for event, task, status in changes_after(campaign, self._event):
            self._event, self.is_open[int(task)] = event, status == OPEN
