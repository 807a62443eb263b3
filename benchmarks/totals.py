"""Do the intervals of `totals` hold the true counts? Each set is cut down to its tasks that have truth."""

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import crowdbayes as cb
from benchmarks.tables import run, show
from tests import shared

GOLD = 100


def sets():
    for name in (*shared.STANDARD, *shared.WIDER):
        answers, truth, _, abstain = shared.data_set(name)
        answers = answers[answers["task"].isin(truth.index)]
        if len(truth := truth[truth.index.isin(answers["task"])]) >= 1.5 * GOLD:
            yield name, cb.Answers(answers), truth, cb.Consensus(abstain=abstain)


def covered(table, truth, by=None):
    counts = truth.value_counts() if by is None else truth.groupby(by).value_counts()
    counts = counts.reindex(table.index, fill_value=0)
    return (table["low"] <= counts + 1e-6) & (counts <= table["high"] + 1e-6)


def gold_alone(gold, table):
    """The mean width of Wilson's interval, with the correction for a finite population."""
    size, counts = table["n_tasks"].iloc[0], gold.value_counts().reindex(table.index, fill_value=0)
    widths = [np.ptp(binomtest(k, GOLD).proportion_ci(0.9, "wilson")) for k in counts]
    return np.mean(widths) * size * np.sqrt(1 - GOLD / size)


def with_gold(in_fit=False, draws=400):
    rows = {}
    for name, answers, truth, model in sets():
        alone, hits, widths = model.fit(answers).totals(), [], []
        for seed in range(draws):
            gold = truth.sample(GOLD, random_state=seed)
            table = (
                model.fit(answers, gold).totals(random_gold=True)
                if in_fit
                else model.totals(true_labels=gold, random_gold=True)
            )
            hits.append(covered(table, truth))
            widths.append([(table["high"] - table["low"]).mean(), gold_alone(gold, table)])
        ours, theirs = np.mean(widths, axis=0)
        rows[name] = {"coverage": np.mean(hits), "worst class": np.mean(hits, axis=0).min(), "width": ours / theirs}
        rows[name]["coverage with no gold"] = covered(alone, truth).mean()
    table = pd.DataFrame(rows).T
    where = "which the fit has too" if in_fit else "which only totals sees"
    show(f"{GOLD} random gold tasks, {where}", pd.concat([table, table.agg(["mean", "min"])]))


def gold_in_the_fit():
    with_gold(in_fit=True, draws=150)


def by_site(draws=40):
    """Ten simulated sites, to which each class's tasks go in shares drawn from Dirichlet(1)."""
    rows = {}
    for name, answers, truth, model in sets():
        probas, found = model.fit(answers).probas_, []
        for seed in range(draws):
            rng, site = np.random.default_rng(seed), pd.Series(0, truth.index)
            for _, own in truth.groupby(truth):
                site[own.index] = rng.choice(10, len(own), p=rng.dirichlet(np.ones(10)))
            alone, pooled = (
                model.totals(site),
                model.totals(site, true_labels=truth.sample(GOLD, random_state=seed), random_gold=True),
            )
            counts = truth.groupby(site).value_counts().reindex(alone.index, fill_value=0)
            guesses = alone["labelled"], probas.groupby(site).sum().stack().loc[alone.index], alone["estimate"]
            misses = [np.abs(guess.to_numpy() - counts).sum() / len(truth) / 2 for guess in guesses]
            found.append([*misses, covered(alone, truth, site).mean(), covered(pooled, truth, site).mean()])
        rows[name] = np.mean(found, axis=0)
    names = "labels' error", "sums' error", "totals' error", "coverage with no gold", "coverage with gold"
    table = pd.DataFrame(rows, names).T
    show("By site; an error is the share of tasks counted in the wrong class", pd.concat([table, table.agg(["mean"])]))


if __name__ == "__main__":
    run(with_gold, gold_in_the_fit, by_site)
