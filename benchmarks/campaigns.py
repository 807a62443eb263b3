"""What a campaign saves from a cold start, and whether its intervals hold."""

import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd

import crowdbayes as cb
from benchmarks.tables import run, show
from tests import shared
from tests.campaign.driver import blank, drive, error_of

SEEDS, MANY_ANSWERS = 5, 10
WAYS = {  # the budget, as a share of the answers; and whether workers are routed
    "defaults": (None, False),
    "40%": (0.4, False),
    "33%, routed": (0.33, True),
}


def each(function, cases):
    with ProcessPoolExecutor(initializer=warnings.simplefilter, initargs=["ignore"]) as pool:
        return pd.DataFrame(pool.map(function, *zip(*cases, strict=True)))


def length(name):
    answers = shared.data_set(name).answers
    return len(answers.drop_duplicates(["task", "worker"])) / answers["task"].nunique()


def rehearsed(name, way, seed):
    (answers, truth, _, abstain), (share, route) = shared.data_set(name), WAYS.get(way, (0.2, True))
    budget = share and share * length(name)
    found = cb.rehearse(answers, truth, budget=budget, route=route, model=cb.Consensus(abstain=abstain), seed=seed)
    rarest, table = f"recall_{truth[truth.index.isin(answers['task'])].value_counts().idxmin()}", found.table
    row = {"set": name, "way": way, "share": found.result["share"], "accuracy": found.result["accuracy"]}
    for rule, rows in table[table["rule"] != "campaign"].groupby("rule"):
        row[f"{rule}, same cost"] = np.interp(row["share"], rows["share"], rows["accuracy"])
    row |= {"vote of all": found.full_crowd["accuracy"], "rarest": found.result.get(rarest)}
    return row | {"its rarest": found.full_crowd.get(rarest), "reopened": found.summary.n_reopened / len(found.labels)}


def savings(names):
    rows = each(rehearsed, product(names, WAYS, range(SEEDS)))
    by_set = rows.groupby(["way", "set"], sort=False).mean()
    show("Means", by_set.groupby("way", sort=False).mean(), 4)
    for way in WAYS:
        show(way, by_set.loc[way])


def standard():
    savings(shared.STANDARD)


def wider():
    savings(shared.WIDER)


def fifth():
    names = [name for name in shared.STANDARD if round(length(name), 1) >= MANY_ANSWERS]
    by_set = each(rehearsed, product(names, ["20%, routed"], range(SEEDS))).drop(columns="way").groupby("set").mean()
    show("20%, routed", pd.concat([by_set, by_set.mean().to_frame("mean").T]))


def watched(seed):
    """One simulated campaign with hard tasks, looked at after every 250 answers."""
    answers, truth, _ = cb.simulate(1500, 60, answers_per_task=10, skill=0.78, difficulty=1.2, seed=seed)
    looks = []
    with (
        tempfile.TemporaryDirectory() as folder,
        cb.Campaign.create(f"{folder}/c.db", blank(), max_answers=10, seed=seed) as campaign,
    ):

        def watch():
            looks.append((campaign.summary(), error_of(campaign.status(details=True), truth)))

        status = drive(campaign, answers, size=250, truth=truth, watch=watch)
    saving, (last, error) = 1 - status["n_answers"].mean() / 10, looks[-1]
    return {
        "saving covered": all(one.saving.low - 1e-9 <= saving <= one.saving.high + 1e-9 for one, _ in looks),
        "error covered": all(one.error.low <= own <= one.error.high for one, own in looks if not np.isnan(own)),
        "error": error,
        "its last estimate": last.error.estimate,
        "its last width": last.error.high - last.error.low,
        "false alarm": any(one.warnings for one, _ in looks),
    }


def coverage():
    rows = each(watched, product(range(200)))
    show("200 simulated campaigns; covered means at every look", rows.mean().to_frame("mean").T)


if __name__ == "__main__":
    run(standard, wider, fifth, coverage)
