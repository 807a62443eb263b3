"""Whether certificates hold."""

import numpy as np
import pandas as pd

import crowdbayes as cb
from benchmarks.tables import run, show
from tests import shared


def audits(answers, truth, n_pilot, n_audit, error, per_class=False):
    """Twenty pilots, with fifty audits for each."""
    outcomes = [
        row for seed in range(20) for row in audits_of_a_pilot(answers, truth, n_pilot, n_audit, error, per_class, seed)
    ]
    return {"promise": error, **dict(zip(("certified", "broken"), np.mean(outcomes, axis=0), strict=True))}


def audits_of_a_pilot(answers, truth, n_pilot, n_audit, error, per_class, seed):
    """Audits are drawn with replacement from the tasks outside the pilot, whose error under a policy is thus known."""
    rng = np.random.default_rng(seed)
    pilot = answers["task"].isin(rng.permutation(truth.index)[:n_pilot])
    model, rest = cb.Consensus().fit(answers[pilot]), answers[~pilot].drop_duplicates(["task", "worker"])
    coded, rows = cb.Answers(rest), rest.groupby("task").indices
    truth, tasks = truth[coded.tasks], coded.tasks.to_numpy()

    def true_error(certificate):
        result = cb.retire(model, coded, certificate=certificate)
        retired = result["status"] == "retired"
        wrong = retired & (result["label"] != truth)
        return wrong.groupby(truth).mean().max() if per_class else wrong.sum() / max(retired.sum(), 1)

    known, outcomes = {}, []
    for _ in range(50):
        drawn = rng.choice(tasks, n_audit)
        names = np.array([f"audit {number}" for number in range(n_audit)])
        sample = rest.iloc[np.concatenate([rows[task] for task in drawn])]
        sample = sample.assign(task=np.repeat(names, [len(rows[task]) for task in drawn]))
        found = cb.certify(model, sample, truth[drawn].set_axis(names), error=error, per_class=per_class)
        policy = str(found.threshold), found.max_answers
        if found.threshold is not None and policy not in known:
            known[policy] = true_error(found)
        outcomes.append([found.threshold is not None, known.get(policy, 0) > error])
    return outcomes


def raw_thresholds(answers, truth, n_pilot, error):
    """The share of 100 pilots in which the threshold 1 - error retires more than that share of tasks wrongly."""
    broken = {"Consensus": [], "BCC": []}
    for seed in range(100):
        pilot = answers["task"].isin(np.random.default_rng(seed).permutation(truth.index)[:n_pilot])
        rest = cb.Answers(answers[~pilot])
        for name, outcomes in broken.items():
            result = cb.retire(getattr(cb, name)().fit(answers[pilot]), rest, 1 - error).query("status == 'retired'")
            outcomes.append((result["label"] != truth[result.index]).sum() > error * len(result))
    return {f"raw threshold broken, {name}": np.mean(outcomes) for name, outcomes in broken.items()}


def certificates():
    hard = cb.simulate(20_000, 200, 2, answers_per_task=9, skill=0.88, difficulty=1.3, class_prior=[3, 1])
    cases = {"simulated, hard tasks": (hard.answers, hard.truth, 2000)}
    cases |= {name: (*shared.data_set(name)[:2], n_pilot) for name, n_pilot in (("sp", 1500), ("product", 2500))}
    rows = {name: audits(*case, 1000, 0.05) | raw_thresholds(*case, 0.05) for name, case in cases.items()}
    rows["simulated, for each class"] = audits(*cases["simulated, hard tasks"], 1000, 0.1, per_class=True)
    show("1,000 audits of 1,000 tasks, at 95% confidence", pd.DataFrame(rows).T)


if __name__ == "__main__":
    run(certificates)
