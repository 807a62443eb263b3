"""Language models first, and a fifth of the people's answers where they are needed; scored by a held-out person."""

from itertools import product

import crowdbayes as cb
from benchmarks.campaigns import each
from benchmarks.tables import run, show
from tests import shared

NAMES, SEEDS = ("judges_cebab_stars", "judges_framing", "judges_summeval", "judges_wax", "llm_pairs"), 5


def judged(name, seed):
    """One random answer to each task with three or more is held out."""
    answers, machines = (
        cb.read_answers(shared.path("data", name, f"{part}.csv"))[["task", "worker", "label"]]
        for part in ("answers", "machines")
    )
    answers = answers.sample(frac=1, random_state=seed)
    held = answers[answers.groupby("task")["label"].transform("size") > 2].groupby("task").head(1)
    rest, person = answers.drop(held.index), held.set_index("task")["label"]
    fifth, model = rest.sample(frac=0.2, random_state=seed), cb.Consensus(classes=sorted(set(answers["label"])))
    campaign = cb.rehearse(rest, machines=machines, budget=len(fifth) / rest["task"].nunique(), model=model, seed=seed)

    def agreeing(labels):
        return (labels.reindex(person.index).fillna(fifth["label"].mode()[0]) == person).mean()

    return {
        "set": name,
        "A campaign on a fifth": agreeing(campaign.labels["label"]),
        "The vote of all the rest": agreeing(cb.MajorityVote().fit_predict(rest)),
        "The best model": max(agreeing(own.set_index("task")["label"]) for _, own in machines.groupby("worker")),
        "A fifth, without models": agreeing(cb.MajorityVote().fit_predict(fifth)),
    }


def fifth():
    show("Agreement with a held-out person", each(judged, product(NAMES, range(SEEDS))).groupby("set").mean())


if __name__ == "__main__":
    run(fifth)
