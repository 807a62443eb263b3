"""Whether a machine can stand in for an annotator."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, about, counted, quoted, real
from crowdbayes.base.model import Model, Table, ratings_of
from crowdbayes.base.ratings import Ratings
from crowdbayes.data.books import Names, fold, words
from crowdbayes.data.replies import JOIN
from crowdbayes.evaluation.raters.alternative import alternative
from crowdbayes.evaluation.raters.breakdown import pairable
from crowdbayes.evaluation.raters.metrics import Metric, Nominal, metrics
from crowdbayes.evaluation.raters.questions import briefs, model_of
from crowdbayes.evaluation.raters.resampling import Resampler
from crowdbayes.kernels.arrays import Codes, Reals

SIDES = ("left", "right"), ("a", "b"), ("model_a", "model_b"), ("first", "second")
WEAK, MOST_WEAK, TOGETHER = 0.1, 3, 0.1  # a shortfall in a class; a correlation of errors
LEAST_NAMED = 10  # answers, for a class to be called weak


def compare(
    data: Table,
    machines: pd.DataFrame,
    *,
    model: Model | None = None,
    order: Names = None,
    abstain: Names = None,
    epsilon: float = 0.1,
    confidence: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """For each machine, such as a language model: can it stand in for an annotator?

    Each person is held out in turn, on the tasks that two or more people and the machine have answered.

    Args:
        machines: Rows of task, worker and label; or a column for each machine.
        model, order, abstain: As `agreement` takes them.
        epsilon: How much a machine is forgiven for being cheap. The test's authors advise 0.1 against crowd workers,
            0.15 against skilled annotators and 0.2 against experts.

    Returns:
        By machine, the best first. verdict is "passes", "fails" or "open" in the alternative annotator test, with its
        winning_rate and advantage; more_answers from people would probably settle an open one. agreement is with a
        held-out person and people is their own, each with an interval. lean is how far it tends to leans_to, beyond the
        people. weak_classes and errs_with name classes and other machines. attrs["note"] sums it up.
    """
    settings = real("epsilon", epsilon, 0, 1, "[)"), real("confidence", confidence, 0, 1, "()"), seed
    tables = {}
    for brief in briefs(model_of(data, model, order, abstain), data, machines):
        if not brief.name:
            return _compared(ratings_of(brief.model, brief.data, machines), *settings)
        if brief.machines is not None:
            with about(f"question {quoted(brief.name)}"):
                tables[brief.name] = _compared(ratings_of(brief.model, brief.data, brief.machines), *settings)
    if not tables:
        raise InputError("the machines answer none of the questions")
    table: pd.DataFrame = pd.concat(tables, names=["question"])
    table.attrs = {"note": "\n".join(f"{name}: {own.attrs['note']}" for name, own in tables.items())}
    return table


@np.errstate(divide="ignore", invalid="ignore")
def _compared(ratings: Ratings, epsilon: float, confidence: float, seed: int) -> pd.DataFrame:
    people, labels = pairable(ratings.where(~ratings.machines[ratings.worker])), {}
    for code in np.flatnonzero(ratings.machines).tolist():
        own, said = ratings.worker == code, np.full(len(ratings.tasks), -1, np.int32)
        said[ratings.task[own]] = ratings.label[own]
        labels[str(ratings.workers[code])] = said
    if not any((said[people.task] >= 0).any() for said in labels.values()):
        raise InputError("no task has answers from two people and a machine; have two people label 50 to 100 tasks")
    found, over = metrics(people.level, people.label), Resampler(people.sizes > 0, confidence, seed)
    metric = found.get("interval") or next(iter(found.values()))
    n = len(people.task)
    chance = float(metric.sums(np.zeros_like(people.task), people.label).sum()) / (n * (n - 1))
    rows = {
        name: _row(people.where(said[people.task] >= 0), said, metric, chance, epsilon, over)
        for name, said in labels.items()
    }
    shared = _shared_errors(people, labels, metric, chance)
    for name, row in rows.items():
        row["errs_with"] = JOIN.join(other for other, value in shared[name].items() if value > TOGETHER)
    table = pd.DataFrame.from_dict(rows, "index").rename_axis("machine").astype({"more_answers": np.int64})
    table = table.sort_values(["advantage", "agreement"], ascending=False, kind="stable")
    table.attrs.update(note=_note(table, epsilon), shared_error=shared, dropped=ratings.dropped)
    return table


def _row(
    people: Ratings, said: Codes, metric: Metric, chance: float, epsilon: float, over: Resampler
) -> dict[str, Any]:
    """people has the machine's tasks alone. Two numbers agree by how much nearer they are than two at random."""
    task, label, level, sizes = people.task, people.label, people.level, people.sizes[people.task]
    apart, among = metric(said[task], label), metric.sums(task, label)
    outcome = alternative(people.worker, among, np.bincount(task, apart)[task] - apart, epsilon)
    if level.name == "ordinal":
        apart, among = Nominal()(said[task], label), Nominal().sums(task, label)
    n_tasks, unit = over(task, 1 / sizes), chance if level.name == "interval" else 1.0
    row: dict[str, Any] = {"verdict": outcome.verdict, "passes": outcome.verdict == "passes"} | outcome._asdict()
    row["n_tasks"] = round(n_tasks[0])
    leans_to, lean = _lean(people, said[task])
    figures = {"agreement": 1 - apart / unit, "people": 1 - among / (sizes - 1) / unit, "lean": lean}
    for name, values in figures.items():
        ends = over.interval(over(task, values / sizes) / n_tasks)
        row |= {name: float(ends["estimate"]), f"{name}_low": float(ends["low"]), f"{name}_high": float(ends["high"])}
    return row | {"leans_to": leans_to, "weak_classes": _weak_classes(people, said[task])}


def _lean(people: Ratings, said: Codes) -> tuple[str | None, Reals]:
    """What a machine leans to, and by answer how much more than the person: to higher values, to the left of two sides,
    or to the class that it overuses most."""
    level = people.level
    if level.values is not None:
        return "higher", level.values[said] - level.values[people.label]
    if level.classes is None or not len(said):
        return None, np.full(len(said), np.nan)
    names, weights = [fold(name) for name in level.classes], np.zeros(len(level.classes))
    if sides := next((own for own in SIDES if set(own) <= set(names) and len(names) <= 4), None):
        weights[[names.index(side) for side in sides]] = 1, -1
    else:
        counts = [np.bincount(own, minlength=len(level.words)) for own in (said, people.label)]
        weights[np.argmax((counts[0] - counts[1]) @ level.members)] = 1
    values = level.members @ weights
    return str(level.classes[int(weights.argmax())]), values[said] - values[people.label]


def _weak_classes(people: Ratings, said: Codes) -> str:
    """Those that a person names, and that the machine then names clearly less often than another person does."""
    from scipy.sparse import csr_array

    if (classes := people.level.classes) is None or not len(said):
        return ""
    members, (tasks, first, task) = people.level.members, np.unique(people.task, True, True)
    named = (csr_array((np.ones(len(task)), (task, people.label)), (len(tasks), members.shape[0])) @ members).tocoo()
    hits = np.asarray(members[said[first][named.row], named.col]).ravel()
    short = named.data * ((named.data - 1) / (people.sizes[tasks][named.row] - 1) - hits)
    n, total = (np.bincount(named.col, own, len(classes)) for own in (named.data, short))
    error = np.sqrt(np.bincount(named.col, (short - (total / n)[named.col] * named.data) ** 2, len(classes)))
    weak = np.flatnonzero((n >= LEAST_NAMED) & (total > np.maximum(WEAK * n, 2 * error)))
    return JOIN.join(words(classes[weak[np.argsort(-(total / n)[weak])][:MOST_WEAK]]))


def _shared_errors(
    people: Ratings, labels: dict[str, Codes], metric: Metric, chance: float
) -> dict[str, dict[str, float]]:
    """For each two machines: their agreement beyond chance, less what follows from their agreement with the people."""
    task, tasks = people.task, np.unique(people.task)
    among = 1 - np.mean(metric.sums(task, people.label) / (people.sizes[task] - 1)) / chance
    rng = np.random.default_rng(0)

    def alike(first: Codes, second: Codes) -> float:
        first, second = (own[(first >= 0) & (second >= 0)] for own in (first, second))
        both = np.r_[first, second]
        return float(1 - metric(first, second).sum() / (metric(both, rng.permutation(both).astype(np.int32)).sum() / 2))

    with_people = {name: alike(said[task], people.label) for name, said in labels.items()}
    found: dict[str, dict[str, float]] = {name: {} for name in labels}
    for one, other in combinations(labels, 2):
        explained = max(with_people[one], 0) * max(with_people[other], 0) / max(among, 0.05)
        found[one][other] = found[other][one] = alike(labels[one][tasks], labels[other][tasks]) - explained
    return found


def _note(table: pd.DataFrame, epsilon: float) -> str:
    passing, best = list(table.index[table["passes"]]), table.iloc[0]
    said = (
        f"{', '.join(passing)} can stand in for an annotator"
        if passing
        else "No machine is shown to be able to stand in for an annotator"
    ) + f", by the alternative annotator test with epsilon {epsilon:g}. "
    said += f"{best.name} agrees with a held-out person at {best['agreement']:.2f}, "
    said += f"and another person does at {best['people']:.2f}."
    for name, row in table[table["verdict"] == "open"].head(3).iterrows():
        said += f" About {counted(row['more_answers'], 'more answer')} from people would settle it for {name}."
    return said
