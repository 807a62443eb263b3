"""Stats add, so the loop of a cold fit also serves shards and a warm start."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import pytest

import crowdbayes as cb
from crowdbayes.models.problem import Problem, pose
from crowdbayes.models.stats import Stats


@dataclass
class Shards:
    parts: list

    def __getattr__(self, name):
        return lambda *arguments: reduce(add, (getattr(part, name)(*arguments) for part in self.parts))


class Sharded(Problem):
    def passes(self):
        owner = np.repeat(np.arange(len(self.answers.tasks)), self.answers.sizes) % 3
        parts = []
        for shard in range(3):
            part, own = self.answers.select(owner == shard), slice(shard, None, 3)
            part = replace(part, tasks=part.tasks[own], indptr=np.append(part.indptr[:-1][own], len(part)))
            parts.append(Problem.passes(replace(self, answers=part, gold=self.gold[own].copy())))
        return Shards(parts)


@pytest.mark.parametrize("kind", [cb.BCC, cb.DawidSkene])
def test_a_fit_over_shards_is_the_fit_in_one_piece(crowd, kind):
    model = kind(abstain="dont_know").fit(crowd.answers, crowd.truth[:30])
    sharded = model._estimate(Sharded(**vars(pose(model, crowd.answers, crowd.truth[:30], None))))
    assert sharded.history == pytest.approx(model.loss_history_, rel=1e-10)
    assert sharded.probas == pytest.approx(model.probas_.to_numpy(), abs=1e-9)


def test_stats_add_and_fade():
    one, two = Stats(np.ones((1, 2, 2)), np.array([1.0, 3]), 2, -4), Stats(np.eye(2)[None], np.ones(2), 1, -1)
    both = one * 0.5 + two
    assert both.counts.tolist() == [[[1.5, 0.5], [0.5, 1.5]]]
    assert (both.totals.tolist(), both.bound, both.log_evidence) == ([1.5, 2.5], 2, -3)
    assert one.totals.tolist() == [1, 3]
