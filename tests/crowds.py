"""Simulated twins of the real sets, so that each claim about those is also tested where they are absent."""

from functools import cache

import crowdbayes as cb
from tests import shared

TWINS = {
    "spam": {"n_tasks": 800, "n_workers": 150, "answers_per_task": 10, "spammers": 0.3, "activity": 1.2},
    "hard": {"n_tasks": 1000, "n_workers": 60, "answers_per_task": 15, "skill": 0.85, "difficulty": 1.5},
    "rare": {"n_tasks": 3000, "n_workers": 150, "answers_per_task": 3, "skill": 0.85, "class_prior": [7, 1]},
    "five": {"n_tasks": 1500, "n_workers": 150, "n_classes": 5, "skill": 0.6, "skill_spread": 1.2, "difficulty": 0.7},
    "ten": {"n_tasks": 700, "n_workers": 40, "n_classes": 10, "answers_per_task": 4, "difficulty": 1.0},
    "shy": {"n_tasks": 600, "n_workers": 90, "answers_per_task": 8, "abstention": 0.3, "difficulty": 1.0},
}


@cache
def data_set(name):
    """A simulated set, or else a real one."""
    if name not in TWINS:
        return shared.data_set(name)
    answers, truth, workers = cb.simulate(**TWINS[name], seed=len(name))
    return shared.DataSet(answers, truth, workers, ["dont_know"] * ("abstention" in TWINS[name]))
