"""Draws the random tasks whose truth would correct a model's totals."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crowdbayes._errors import InputError, real, whole
from crowdbayes.base.model import Model, Truth, censuses_of, fitted
from crowdbayes.base.per_question import PerQuestion, censuses_by_question
from crowdbayes.base.totals.census import LEAST_SAMPLE, Census, Sampling, in_order_of_drawing
from crowdbayes.data.books import locate

CAUTION = 1.5  # until a sample shows it, the crowd is taken to err so many times as much as the model expects


def draw_sample(
    model: Model | PerQuestion,
    width: float | None = None,
    *,
    n: int | None = None,
    true_labels: "Truth | None" = None,
    confidence: float = 0.9,
) -> pd.DataFrame:
    """A sheet of random tasks, with an empty label for an expert to fill in. `totals` knows it for a random sample.

    The same tasks always give the same order, so a larger sample holds a smaller one. Tasks that have gold are left off
    the sheet. Its attrs have n, the size of the whole sample, and the width that is expected of it.

    Args:
        model: A fitted one.
        width: Of the widest interval, from low to high: as a share of all tasks, or for numbers and marks of the total.
            The default is 0.1.
        n: The size of the sample, in place of a width.
        true_labels: A sheet that is already filled in, if the fit did not have it. It shows how many are needed.
        confidence: Of the intervals.
    """
    if width is not None and n is not None:
        raise InputError("give a width or n, and not both")
    sampling, spread = Sampling(true_labels, None), 2 * ndtri((1 + real("confidence", confidence, 0, 1, "()")) / 2)
    found = (
        censuses_by_question(model, sampling)
        if isinstance(model, PerQuestion)
        else censuses_of(fitted(model), sampling)
    )
    parts = [census for census in found.values() if not census.blank.all()]
    if not parts:
        raise InputError("there are no tasks to draw from: none has an answer")
    tasks = pd.Index(pd.concat([own.tasks[~own.blank].to_series() for own in parts]).unique(), name="task")
    sizes = np.arange(min(LEAST_SAMPLE, len(tasks)), len(tasks) + 1)
    widths = spread * np.max([_errors(own, sizes / len(tasks)) for own in parts], axis=0)
    if n is None:
        at = int(np.argmax(widths <= real("width", 0.1 if width is None else width, 0, 1, "(]")))
    else:
        at = min(whole("n", n, LEAST_SAMPLE), len(tasks)) - int(sizes[0])
    drawn = tasks[in_order_of_drawing(tasks, np.ones(len(tasks), bool))[: sizes[at]]]
    wanted = np.any([locate(drawn, own.tasks[~own.blank].difference(own.tasks[own.known])) >= 0 for own in parts], 0)
    sheet = pd.DataFrame({"label": None}, drawn[wanted])
    sheet.attrs.update(n=int(sizes[at]), width=float(widths[at]))
    return sheet


def _errors(census: Census, shares: np.ndarray) -> np.ndarray:
    """The greatest standard error of a total, as a share, if these shares of the tasks are sampled."""
    probas, size = census.probas[~census.blank], np.count_nonzero(~census.blank)
    expected = (census.doubt.variance[~census.blank] if census.doubt else probas * (1 - probas)).mean(axis=0)
    variance, sample = CAUTION * expected, census.known[census.sampled]
    if len(sample) >= LEAST_SAMPLE:
        variance = np.var(census.truth[census.sampled] - census.probas[sample], axis=0, ddof=1)
    unit = max(np.abs(probas).mean(axis=0).sum(), 1e-300) if census.doubt else 1.0
    n, worst = np.maximum(shares * size, 1), int(np.argmax(variance))
    return np.asarray(
        np.sqrt((1 - shares) / n * (variance[worst] + (expected[worst] if census.doubt else 1) / n)) / unit
    )
