"""Surveys against the plurality rule, on simulated camera traps."""

from itertools import product

import crowdbayes as cb
from benchmarks.campaigns import each
from benchmarks.tables import run, show
from tests.surveys import as_sets, as_text, plurality, scores, survey

SEEDS = range(20, 30)  # the model was designed on others
CROWDS = {
    "usual": {},
    "no hard subjects or spam": {"difficulty": 0, "spam": 0},
    "poor": {"skill": 0.72, "difficulty": 1.3},
    "five answers": {"length": 5},
    "two answers": {"length": 2},
}


def judged(crowd, seed):
    answers, truth, _ = survey(seed=seed, **CROWDS[crowd])
    model = cb.Survey().fit(answers)
    found = {"": as_sets(model.labels_), "plurality ": plurality(answers), "blanks vote ": plurality(answers, True)}
    row = {"crowd": crowd, "confidence": model.confidence_.mean()}
    for name, budget in (("campaign ", None), ("40% ", 4)) if "length" not in CROWDS[crowd] else ():
        result = cb.rehearse(answers, as_text(truth), model=cb.Survey(), budget=budget)
        found[name] = as_sets(result.labels.groupby("task")["choice"].agg("; ".join))
        row[f"{name}share"] = result.result["share"]
    return row | {name + key: value for name, sets in found.items() for key, value in scores(sets, truth).items()}


def simulated():
    show("The mean of ten surveys", each(judged, product(CROWDS, SEEDS)).groupby("crowd", sort=False).mean().T)


if __name__ == "__main__":
    run(simulated)
