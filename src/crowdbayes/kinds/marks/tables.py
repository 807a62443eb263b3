"""The objects that were found, as the tables that users get."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdbayes.base.totals.census import Amounts, Doubt
from crowdbayes.base.totals.intervals import LOCAL_ERROR
from crowdbayes.data.marks import Marked
from crowdbayes.kernels.arrays import by_group, normalised
from crowdbayes.kinds.marks.detection import KINDS, ODDS
from crowdbayes.kinds.marks.gold import Ruling
from crowdbayes.kinds.marks.scorer import UNLABELLED, Found, MarkScorer


def object_table(scorer: MarkScorer, marks: Marked, found: Found, gold: Ruling | None = None) -> pd.DataFrame:
    """An image with gold has those objects and no others."""
    objects, table = found.objects, scorer.described(marks, found.objects)
    table.insert(0, "task", objects.task)
    table.insert(table.columns.tolist().index("label") + 1, "confidence", found.detected.real)
    table.insert(table.columns.tolist().index("label") + 2, "n_marks", objects.size)
    if gold:
        partner = gold.partners(objects, marks.boxes, scorer.radius)[1]
        matched = table[partner >= 0].set_axis(partner[partner >= 0]).reindex(gold.objects.index)
        known = gold.objects.assign(confidence=1.0, n_marks=matched["n_marks"].fillna(0).astype(np.int64))
        if "label_confidence" in table:
            known["label_confidence"] = matched["label_confidence"].mask(known["label"].notna(), 1.0)
        usual = marks.labels[0] if len(marks.labels) == 1 else UNLABELLED
        known["label"] = [
            next(filter(pd.notna, own), usual) for own in zip(known["label"], matched["label"], strict=True)
        ]
        table = pd.concat([table[~np.isin(objects.task, gold.tasks)], known])
    table = table.iloc[np.lexsort((-table["confidence"].to_numpy(), table["task"].to_numpy()))]
    return table.assign(task=marks.tasks[table["task"].to_numpy(np.int64)]).reset_index(drop=True)


def task_table(marks: Marked, found: Found, gold: Ruling | None = None) -> pd.DataFrame:
    task, (real, missed), views = found.objects.task, found.detected, np.diff(marks.indptr)
    columns: dict[str, Any] = {"n_objects": np.bincount(task[real > 0.5], minlength=len(views))}
    columns["expected_objects"] = np.bincount(task, real, len(views)) + missed
    columns |= {"confidence": np.where(views > 0, found.confidence, np.nan), "n_answers": views}
    if gold:
        known = np.bincount(gold.objects["task"], minlength=len(views))[gold.tasks]
        columns["n_objects"][gold.tasks] = columns["expected_objects"][gold.tasks] = known
        columns["confidence"][gold.tasks] = 1
    return pd.DataFrame(columns, marks.tasks)


def object_amounts(scorer: MarkScorer, marks: Marked, found: Found) -> Amounts:
    """By label. The objects that all missed are shared as the others are.

    The whole crowd is taken to be off, in the share of the objects that it finds, by as much as its workers differ.
    """
    shares, visible = scorer.shares(marks, found.objects), scorer.rates.objects * KINDS[:, 0]
    recall = expit(ODDS + scorer.traits.values[:-1, 2, None]) @ visible / visible.sum()
    spread = np.sqrt(np.cov(recall, aweights=scorer.traits.sizes + 1e-9, bias=True))
    task, (real, missed) = found.objects.task, found.detected
    shares = shares if len(shares.columns) else shares.assign(**{UNLABELLED: 1.0})
    usual = normalised(shares.sum().to_numpy(float) + 1e-9)
    own = np.where(shares.isna(), usual, shares.to_numpy(float))
    chances, best = real[:, None] * own, (real > 0.5)[:, None] * np.eye(len(usual))[own.argmax(axis=1)]
    expected, variance, labelled = (by_group(x, task, len(missed)) for x in (chances, chances * (1 - chances), best))
    variance += (unseen := np.outer(missed, usual))
    return Amounts(
        pd.Index(shares.columns.tolist()),
        expected + unseen,
        labelled,
        Doubt(variance, np.hypot(LOCAL_ERROR * variance, spread * (expected + unseen)), "objects"),
    )
