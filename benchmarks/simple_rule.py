"""Every kind's model beside its simple rule, on crowds made harder: is it ever worse than counting?

Each set is thinned to 1, 2, 3 and 5 answers a task and also taken whole, in random order and sorted by class, and is
fitted alone, with 50 gold tasks and with a weak simulated machine. A gain is in accuracy, or in F1 for marks. For
numbers and grades it is the share of the error that is saved, against the better of the mean and the median.
"""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd

import crowdbayes as cb
from benchmarks.campaigns import each
from benchmarks.measures import MARKS, NUMBERS, drawn
from benchmarks.tables import run, show
from crowdbayes.kinds.marks.scores import object_scores, score_objects
from tests import shared, surveys
from tests.thinning import thinned, weak_machine

LENGTHS, ORDERS, HELPS = (1, 2, 3, 5, 999), ("random", "sorted"), ("alone", "gold", "machine")
CLASSES = [name for name in shared.STANDARD + shared.WIDER + shared.OTHERS if name not in ("music", "viqt", "vocab88")]
GRADES, N_GOLD, NOISE = ("web", "politifact6", "nyt_relevance"), 50, 3  # standard errors
data_set = cache(shared.data_set)


def harder(answers, truth, length, order, help_):
    """The answers, the truth of the tasks that are scored, and any gold. None if that repeats another case."""
    longest = answers.groupby("task").size().quantile(0.75)
    if (length >= longest and (length, order) != (LENGTHS[-1], "random")) or (help_ == "gold" and len(truth) < 100):
        return None
    answers = thinned(answers, length, truth if order == "sorted" else None)
    truth = truth[truth.index.isin(answers["task"])]
    gold = truth.sample(N_GOLD, random_state=0) if help_ == "gold" else None
    return answers, truth if gold is None else truth.drop(gold.index), gold


def compared(ours, theirs, unit=1.0):
    gains = np.asarray(ours - theirs, float)
    return {"gain": gains.mean() / unit, "z": gains.sum() / (np.sqrt(len(gains)) * gains.std() + unit)}


def credit(probas, truth):
    """By task. A tie among k classes counts 1 / k."""
    probas = probas.loc[truth.index]
    top = probas.ge(probas.max(axis=1) * (1 - 1e-9), axis=0).to_numpy()
    return (top * (probas.columns.to_numpy() == truth.to_numpy()[:, None])).sum(axis=1) / top.sum(axis=1)


def of_classes(name, length, order, help_):
    every, truth, _, abstain = data_set(name)
    if not (case := harder(every[~every["label"].isin(abstain)], truth, length, order, help_)):
        return {}
    answers, scored, gold = case
    machines = weak_machine(truth, sorted(set(answers["label"]))) if help_ == "machine" else None
    model = cb.Consensus(classes=sorted({*answers["label"], *truth})).fit(answers, gold, machines=machines)
    return compared(credit(model.probas_, scored), credit(cb.MajorityVote().fit(answers).probas_, scored))


def of_values(name, length, order, help_):
    every, truth, _, _ = data_set(name)
    if not (case := harder(every, truth, length, order, help_)):
        return {}
    (answers, scored, gold), grades, machines = case, sorted(set(every["label"])), None
    if help_ == "machine" and name in GRADES:
        machines = weak_machine(truth, grades)
    elif help_ == "machine":  # a third of the time it gives the truth, and otherwise another task's
        machines = weak_machine(truth[truth.index.isin(answers["task"])], truth.to_numpy())
    model = cb.Consensus(order=grades) if name in GRADES else cb.NumberConsensus()
    given, scored = answers["label"].astype(float).groupby(answers["task"]), scored.astype(float)

    def error(labels):
        own = labels[scored.index].astype(float)
        sides = (np.floor(own + 0.5), np.ceil(own - 0.5)) if name in GRADES else (own,)
        return np.mean([(side - scored).abs() for side in sides], axis=0)

    plain = min(error(given.mean()), error(given.median()), key=np.mean)
    return compared(plain, error(model.fit(answers, gold, machines=machines).labels_), plain.mean())


@cache
def simulated(name):
    answers, truth, _ = surveys.survey(seed=20, **({"skill": 0.72, "difficulty": 1.3} if name == "poor" else {}))
    return answers, surveys.as_text(truth)


def of_ticks(name, length, order, help_):
    every, truth = simulated(name)
    if not (case := harder(every, truth, length, order, help_)):
        return {}
    (answers, scored, gold), names = case, sorted({name for label in truth for name in label.split("; ")})
    machines = weak_machine(truth, names) if help_ == "machine" else None
    ours = cb.Survey(choices=names).fit(answers, gold, machines=machines).labels_
    theirs = surveys.as_text(surveys.plurality(answers))
    return compared(1.0 * (ours[scored.index] == scored), theirs[scored.index] == scored)


def of_marks(name, length, *_):
    """The simple rule clusters at the distance by which objects are scored, and keeps what half of the workers drew."""
    from sklearn.cluster import DBSCAN

    (marks, truth), found = drawn(name), []
    marks = marks.merge(thinned(marks[["task", "worker"]], length))
    boxes = "width" in marks
    for task, own in marks.groupby("task"):
        places = own[["x", "y", *["width", "height"] * boxes]].dropna()
        if len(places):
            rule = DBSCAN(0.5 if boxes else 4, min_samples=-(-own["worker"].nunique() // 2), metric="precomputed")
            cluster = rule.fit_predict(apart(places.to_numpy(float)))
            found.append(places[cluster >= 0].groupby(cluster[cluster >= 0]).median().assign(task=task))
    theirs = score_objects(pd.concat(found).set_index("task"), truth, "boxes" if boxes else "points", 4)[0]["f1"]
    gain = object_scores(cb.MarkConsensus().fit(marks), truth, 4)["f1"] - theirs
    return {"gain": gain, "z": gain * np.sqrt(len(truth)) * 2}


def apart(places):
    """Between points their distance, and between boxes 1 less their overlap."""
    if places.shape[1] == 2:
        return np.linalg.norm(places - places[:, None], axis=2)
    low, high, area = places[:, :2], places[:, :2] + places[:, 2:], places[:, 2:].prod(axis=1)
    both = (np.minimum(high, high[:, None]) - np.maximum(low, low[:, None])).clip(0).prod(axis=2)
    return (1 - both / (area + area[:, None] - both + 1e-9)).clip(0)


KINDS = {
    "classes": (of_classes, list(product(CLASSES, LENGTHS, ORDERS, HELPS))),
    "grades": (of_values, list(product(GRADES, LENGTHS, ORDERS, HELPS))),
    "numbers": (of_values, list(product(NUMBERS, LENGTHS, ORDERS, HELPS))),
    "simulated surveys": (of_ticks, list(product(["usual", "poor"], LENGTHS, ORDERS, HELPS))),
    "marks": (of_marks, list(product(MARKS, LENGTHS, ORDERS[:1], HELPS[:1]))),
}


def losses():
    parts = []
    for kind, (function, cases) in KINDS.items():
        named = pd.DataFrame(cases, columns=["set", "answers", "order", "with"]).assign(kind=kind)
        parts.append(named.join(each(function, cases)).dropna())
    rows = pd.concat(parts, ignore_index=True).assign(lost=lambda own: own["z"] < -NOISE)
    figures = {"Cases": ("gain", "size"), "Mean gain": ("gain", "mean"), "Worst": ("gain", "min")}
    table = rows.groupby(["kind", "order"], sort=False).agg(**figures, **{"Losses beyond noise": ("lost", "sum")})
    show("Against the simple rule", table.set_axis(table.index.map(", ".join)))
    show("The losses beyond noise", rows[rows["lost"]].sort_values("gain").set_index("set").drop(columns="lost"))


if __name__ == "__main__":
    run(losses)
