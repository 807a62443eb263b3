"""Shares out the study's trials, and turns their sums into a table."""

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.kernels.arrays import Reals
from crowdbayes.kernels.dense_trials import MOST_DENSE_ODDS, MOST_DENSE_WORKERS, dense_splits
from crowdbayes.kernels.progress import track
from crowdbayes.kernels.runner import results, spans, stream
from crowdbayes.kernels.sparse_trials import sparse_splits
from crowdbayes.kernels.splits import N_SUMS, Design

STEPS = 30_000_000  # the most answers that one piece of work looks at: a fraction of a second
MOST_DENSE_CELLS = 20_000_000
RESAMPLES, MOST_RESAMPLED = 2000, 2000

Piece = tuple[slice, slice]  # of the splits and of the orders


def is_dense(design: Design) -> bool:
    n_workers, n_tasks = len(design.indptr) - 1, len(design.truth)
    pairs = np.repeat(np.arange(n_workers), np.diff(design.indptr)) * n_tasks + design.task
    return bool(
        len(design.prior) == 2
        and design.pseudo_count >= 1e-6
        and n_workers - design.n_train <= MOST_DENSE_WORKERS
        and abs(np.log(design.prior[0] / design.prior[1])) <= design.log_odds[-1] <= MOST_DENSE_ODDS
        and n_workers * n_tasks <= min(8 * len(pairs), MOST_DENSE_CELLS // len(design.groups))
        and len(np.unique(pairs)) == len(pairs)
    )


def run_piece(design: Design, dense: bool, piece: Piece) -> tuple[Reals, Reals, Reals]:
    splits, orders = piece
    n_choices, n_levels = len(design.groups), len(design.log_odds)
    sums = np.zeros((splits.stop - splits.start, n_choices, N_SUMS, n_levels))
    task_sums, times_scored = np.zeros((n_choices, len(design.truth), n_levels)), np.zeros(len(design.truth))
    kernel = dense_splits if dense else sparse_splits
    kernel(design, splits.start, orders.start, orders.stop, sums, task_sums, times_scored)
    return sums, task_sums, times_scored


def simulate(
    design: Design, n_splits: int, n_orders: int, n_jobs: int | None, executor: Executor | None, progress: bool
) -> dict[str, Reals]:
    """The table's columns, each (choices, thresholds)."""
    per_trial = len(design.groups) * (len(design.task) + len(design.truth) * len(design.prior) + len(design.log_odds))
    per_trial *= 1 + len(design.prior) // 4
    order_spans = spans(n_orders, max(1, STEPS // per_trial))
    split_spans = spans(n_splits, min(max(1, STEPS // (per_trial * (n_orders + 1))), 250))
    pieces = list(product(split_spans, order_spans))
    work = partial(run_piece, design, is_dense(design))
    if executor is None:
        work((slice(0, 0), slice(0, 0)))  # compiles in this thread, which Ctrl-C can reach
    done: Iterator[Any] = results(work, pieces, n_jobs) if executor is None else stream(work, pieces, executor, 256)
    totals: Any = 0.0
    task_sums = times_scored = partial_sums = totals
    with track("Running trials", n_splits * n_orders, progress) as advance:
        for (splits, orders), (sums, credits, times) in zip(pieces, done, strict=True):
            task_sums, times_scored, partial_sums = task_sums + credits, times_scored + times, partial_sums + sums
            if orders.stop == n_orders:
                measures = _measures(design, partial_sums / n_orders)
                values, partial_sums = np.array(list(measures.values())), 0.0
                totals = totals + np.array([values.sum(axis=1), np.einsum("msct,msct->mct", values, values)])
            advance((splits.stop - splits.start) * (orders.stop - orders.start))
    means = totals[0] / n_splits
    errors = np.sqrt(np.maximum(totals[1] / n_splits - means**2, 0) / (n_splits - 1 or np.nan))
    columns = dict(zip([*measures, *(f"{name}_se" for name in measures)], [*means, *errors], strict=True))
    scored = times_scored > 0
    low, high = task_interval(np.moveaxis(task_sums[:, scored] / times_scored[scored, None], 1, 0), design.seed)
    return columns | {"accuracy_low": low, "accuracy_high": high}


def _measures(design: Design, sums: Reals) -> dict[str, Reals]:
    """From each split's sums per order."""
    used, right, mv_right, positive_right, mv_positive_right, wins, losses = np.moveaxis(sums, 2, 0)
    n = design.n_scored.sum()
    measures = {"accuracy": right / n, "answers_used": used / n, "mv_accuracy": mv_right / n}
    measures |= {"win_rate": wins, "loss_rate": losses}
    if len(design.prior) == 2:
        n_positive = design.n_scored[design.positive]
        for rule, whole, positive in (("", right, positive_right), ("mv_", mv_right, mv_positive_right)):
            tpr, fpr = positive / n_positive, 1 - (whole - positive) / (n - n_positive)
            measures |= {f"{rule}tpr": tpr, f"{rule}fpr": fpr, f"{rule}auc": (1 + tpr - fpr) / 2}
    return measures


def task_interval(accuracy: Reals, seed: int) -> Reals:
    """The 95% interval of the mean over the first axis, from the Bayesian bootstrap.

    Half a wrong task and half a right one are added, so that a few easy tasks cannot promise perfection.
    """
    values = np.vstack([accuracy.reshape(len(accuracy), -1), np.zeros(accuracy[0].size), np.ones(accuracy[0].size)])
    sizes = np.append(np.ones(len(accuracy)), [0.5, 0.5])
    if len(accuracy) > MOST_RESAMPLED:  # the resampled means are then normal
        ends = values.mean(axis=0) + np.outer([-1.96, 1.96], values.std(axis=0) / np.sqrt(len(values)))
    else:
        weights = np.random.default_rng(seed).dirichlet(sizes, RESAMPLES)
        ends = np.quantile(np.einsum("rt,tc->rc", weights, values), [0.025, 0.975], axis=0)
    return np.asarray(np.clip(ends, 0, 1).reshape(2, *accuracy.shape[1:]))


def as_table(columns: dict[str, Reals], names: list[str], thresholds: Reals) -> pd.DataFrame:
    keys = {"by": np.repeat(names, len(thresholds)), "threshold": np.tile(thresholds, len(names))}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})
