"""How many answers a project could have saved."""

import warnings
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, one_of, quoted, real, warn, whole
from crowdbayes.data.answers import Answers, as_answers
from crowdbayes.data.books import locate_label
from crowdbayes.data.gold import align_gold, clean_truth
from crowdbayes.data.scheme import make_scheme
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals, normalised
from crowdbayes.kernels.progress import track
from crowdbayes.kernels.runner import results, segment_spans, spans
from crowdbayes.kernels.segments import sum_rows
from crowdbayes.kernels.sequential import UNLIMITED, Evidence, Rule, decide, walk
from crowdbayes.models.base import Data, Estimator
from crowdbayes.models.consensus.estimator import Consensus
from crowdbayes.retirement.rule import check_model

TOLERANCE = 0.005  # of accuracy, for "as good as the full crowd"
RECALL_LOSS = 0.05  # beyond this, a rare class pays for the saving
PILOT_STREAM = 1  # data that was simulated from the same seed must not get a pilot of one class
STEPS = 3_000_000  # answers × classes in one piece of work
THRESHOLDS = np.concatenate(
    [np.arange(50, 90) / 100, np.arange(900, 990, 5) / 1000, [0.99, 0.993, 0.995, 0.998, 0.999, 0.9999]]
)


@dataclass(frozen=True, repr=False)
class Replay:
    """What `replay` returns. Printing it states the saving.

    Attributes:
        table: A row for each rule and setting: answers_used per task, their share of all, accuracy and recall_<class>.
            The rules are "bayes" (a threshold), "fixed" (a count) and "margin" (a lead in votes).
        best: By rule, its cheapest row within half a point of full_crowd. A rule that never gets there has no row.
        full_crowd: The same columns for majority vote over every answer.
        has_truth: If False, accuracy and recall are agreement with what the same rule says on every answer.
    """

    table: pd.DataFrame
    best: pd.DataFrame
    full_crowd: "pd.Series[float]"
    has_truth: bool
    settings: dict[str, Any]

    def __repr__(self) -> str:
        full, best = self.full_crowd, self.best
        goal = (
            f"comes within half a point of full-crowd majority vote ({full['accuracy']:.1%} right)"
            if self.has_truth
            else "agrees with the full crowd's labels to half a point (with no truth, this is agreement, not accuracy)"
        )
        if "bayes" in best.index:
            row = best.loc["bayes"]
            sentence = (
                f"Stopping at the threshold {row['setting']:g} {goal} on {row['answers_used']:.1f} of "
                f"{full['answers_used']:.1f} answers a task, and saves {1 - row['share']:.0%}."
            )
        else:
            sentence = f"No threshold {goal}."
        others = [
            f"{name.format(best.loc[rule, 'setting'])} saves {1 - best['share'][rule]:.0%}"
            for rule, name in (("margin", "A lead of {:g} in votes"), ("fixed", "a fixed count of {:g}"))
        ]
        return f"{sentence} {', and '.join(others)}. Each setting was chosen in hindsight."


def replay(
    data: Data,
    truth: "pd.Series[Any] | None" = None,
    *,
    model: Estimator | None = None,
    true_labels: "pd.Series[Any] | None" = None,
    workers: pd.DataFrame | None = None,
    pilot: float = 0.3,
    order: str = "random",
    n_orders: int = 50,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Replay:
    """Fits a copy of a model on a pilot share of the tasks, and replays the other tasks' answers under each rule.

    Args:
        truth: Only scores. If it is given, only tasks that have it are replayed.
        model: `Consensus()` by default. Its settings are used, and never its fit.
        true_labels: Gold for the fit. The pilot takes tasks that have it first, and the fit sees no other gold.
        order: "random" for n_orders shuffles of each task's answers, or "recorded".
    """
    template = Consensus(n_jobs=n_jobs) if model is None else check_model(model)._crowd_model()
    answers = as_answers(data, template.repeats, n_jobs)
    first, end = (
        (-1, 0) if one_of("order", order, ("random", "recorded")) == "recorded" else (0, whole("n_orders", n_orders, 1))
    )
    in_pilot = _pilot(answers, real("pilot", pilot, 0, 1, "()"), true_labels, whole("seed", seed, 0))
    replayed = ~in_pilot & (np.diff(answers._indptr) > 0)
    if truth is not None:
        replayed &= align_gold(truth, answers.tasks, "the truth", quiet=True).codes >= 0
    if not replayed.any():
        raise InputError("no task is left to replay; lower pilot, or give truth for more tasks")
    fitted = _fit(template, answers, in_pilot, true_labels, workers)
    rest, evidence, _ = fitted._apply(answers._of_tasks(replayed), workers)
    scheme = fitted._fit.scheme
    if truth is None:
        pointing = np.vstack([scheme.pointing, np.zeros(len(scheme.classes))])[evidence.row]
        votes = normalised(sum_rows(evidence.indptr, evidence.label, pointing, n_jobs))
        actual = np.array([decide(walk(evidence, Rule(), None, n_jobs).probas)[0], decide(votes)[0]])
    else:
        gold = align_gold(truth, rest.tasks, "the truth", quiet=True)
        lookup = locate_label(gold.values, scheme.classes)
        if (lookup < 0).all():
            scheme.class_codes(gold.values, "the truth")
        actual = np.tile(lookup[gold.codes], (2, 1))
    table = _table(evidence, scheme.label_class, scheme.classes, rest._order, actual, first, end, seed % 2**63, n_jobs)
    everything = table[np.isinf(table["setting"])].set_index("rule").drop(columns="setting")
    table = table[np.isfinite(table["setting"])].reset_index(drop=True)
    full = everything.loc["fixed"].astype(float).rename("full_crowd")
    goal = full["accuracy"] if truth is not None else table["rule"].map(everything["accuracy"])
    enough = table[table["accuracy"] >= goal - TOLERANCE - 1e-12]
    best = enough.loc[enough.groupby("rule")["answers_used"].idxmin()].set_index("rule")
    if "bayes" in best.index:
        _check_rare_classes(
            best.loc["bayes"], everything.loc["bayes"] if truth is None else full, actual[0], scheme.classes
        )
    settings = {"model": repr(template), "n_pilot": int(in_pilot.sum()), "n_replayed": len(rest.tasks), "order": order}
    settings |= {"n_orders": end - first, "seed": seed, "version": version("crowdbayes")}
    return Replay(table, best, full, truth is not None, settings)


def _pilot(answers: Answers, share: float, true_labels: Any, seed: int) -> Flags:
    n = len(answers.tasks)
    if n < 2:
        raise InputError(f"a replay needs tasks for a pilot and more to replay, and there is {counted(n, 'task')}")
    rank = np.random.default_rng([seed, PILOT_STREAM]).random(n)
    if true_labels is not None:
        rank -= align_gold(true_labels, answers.tasks).codes >= 0
    return np.asarray(np.argsort(np.argsort(rank)) < min(max(round(share * n), 1), n - 1))


def _fit(template: Estimator, answers: Answers, in_pilot: Flags, true_labels: Any, workers: Any) -> Estimator:
    """The pilot is told which labels exist, since it may lack a rare one, and nothing else about the other tasks."""
    part, gold = answers._of_tasks(in_pilot), None
    if true_labels is not None:
        aligned = align_gold(clean_truth(true_labels), part.tasks, quiet=True)
        gold = pd.Series(aligned.values[aligned.codes[aligned.codes >= 0]], part.tasks[aligned.codes >= 0])
    values = None if gold is None else pd.Index(gold.unique())
    scheme = make_scheme(answers.labels, values, template.classes, template.abstain, template.label_classes)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no answer has the abstain label")
        classes = list(scheme.classes) if template.classes is None else template.classes
        return template._clone(classes=classes).fit(part, true_labels=gold, workers=workers)


def _table(
    evidence: Evidence,
    label_class: Codes,
    classes: pd.Index,
    recorded: Codes,
    actual: Codes,
    first: int,
    end: int,
    seed: int,
    n_jobs: int | None,
) -> pd.DataFrame:
    from crowdbayes.kernels.replays import replay_tasks

    n_answers, n_tasks, longest = int(evidence.indptr[-1]), actual.shape[1], int(np.diff(evidence.indptr).max())
    counts: Offsets = np.unique(np.r_[np.arange(1, min(longest, 40) + 1), np.geomspace(1, longest, 25).round()]).astype(
        np.int64
    )
    settings: dict[str, Reals] = {"bayes": THRESHOLDS, "fixed": counts.astype(float), "margin": counts.astype(float)}
    log_odds, never = np.append(np.log(THRESHOLDS / (1 - THRESHOLDS)), np.inf), np.append(counts, UNLIMITED)
    work = n_answers * len(classes)
    order_spans = spans(end - first, max(1, STEPS // (longest * len(classes))))
    pieces = list(
        product(segment_spans(evidence.indptr, 1 + work * (end - first) // len(order_spans) // STEPS), order_spans)
    )

    def step(piece: tuple[slice, slice]) -> Any:
        tasks, orders = np.arange(piece[0].start, piece[0].stop), (first + piece[1].start, first + piece[1].stop)
        return replay_tasks(evidence, label_class, recorded, tasks, actual, log_odds, never, never, *orders, seed)

    changes = step((slice(0, 1), slice(0, 0)))  # compiles in this thread, which Ctrl-C can reach
    with track("Replaying", len(pieces)) as advance:
        for part in results(step, pieces, n_jobs):
            changes += part
            advance(1)
    tables, start = [], 0
    for rule, values in settings.items():
        sums = np.cumsum(changes[start : start + len(values) + 1], axis=0) / (end - first)
        start += len(values) + 2
        sizes = np.bincount(actual[int(rule != "bayes")] + 1, minlength=len(classes) + 1)[1:]
        columns = {"rule": rule, "setting": np.append(values, np.inf), "answers_used": sums[:, -1] / n_tasks}
        columns |= {"share": sums[:, -1] / n_answers, "accuracy": sums[:, :-2].sum(axis=1) / n_tasks}
        columns |= {f"recall_{name}": sums[:, j] / (sizes[j] or np.nan) for j, name in enumerate(classes)}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _check_rare_classes(stopped: Any, full: Any, actual: Codes, classes: pd.Index) -> None:
    sizes = np.bincount(actual + 1, minlength=len(classes) + 1)[1:]
    for name, size in zip(classes, sizes, strict=True):
        now, before = stopped[f"recall_{name}"], full[f"recall_{name}"]
        if size < 0.7 * sizes.mean() and before - now > max(RECALL_LOSS, 1 / max(size, 1)):
            warn(
                f"the saving comes at the cost of the rare class {quoted(name)}: its recall falls from {before:.0%} to "
                f"{now:.0%}; give the other classes a higher threshold, or certify for each class"
            )
