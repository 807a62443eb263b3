"""What the report says about numbers."""

import warnings
from typing import Any, cast

import numpy as np

from crowdbayes._errors import CrowdWarning, figure_of
from crowdbayes.base.brief import Brief
from crowdbayes.kinds.numbers.estimator import NumberConsensus
from crowdbayes.kinds.numbers.scores import number_scores
from crowdbayes.pictures.embedding import embedded
from crowdbayes.pictures.style import COLOURS, GREY, draw_workers, figure


def section(brief: Brief) -> dict[str, Any]:
    model = cast(NumberConsensus, brief.model)
    table, workers = model.table_.dropna(), model.workers_
    with figure(9.5, 3.2) as picture:
        left, right = picture.subplots(1, 2)
        some = table.sort_values("label").iloc[:: 1 + len(table) // 150]
        places = np.linspace(0, 100, len(some))
        left.vlines(places, some["low"], some["high"], color=COLOURS[5], linewidth=1)
        left.plot(places, some["label"].to_numpy(), ".", markersize=3)
        left.set(title="Labels in order, with their 90% intervals", xlabel="per cent of the tasks", ylabel="value")
        if model.scale_ == "logarithmic" and some["label"].max() > 100 * (
            least := some["label"][some["label"] > 0].min()
        ):
            left.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(least)))
        left.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        draw_workers(right, workers, "bias", "scatter")
        if workers["scatter"].max() > 30 * workers["scatter"].min() > 0:
            right.set_yscale("log")
            right.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        right.axvline(0, color=GREY, linewidth=1, linestyle="--")
    found: dict[str, Any] = {
        "about": f"Errors have one size on a {model.scale_} scale. A label counts as right within the tolerance, "
        f"which is {figure_of(model.tolerance_)} for a task of the median value, {figure_of(table['label'].median())}.",
        "picture": embedded(picture),
        "workers_note": "Bias is against the other workers, and scatter is the size of a usual error once that is "
        "removed. Both are for a task of the median value.",
    }
    with warnings.catch_warnings(action="ignore", category=CrowdWarning):
        scores = None if brief.truth is None else number_scores(model, brief.data, brief.truth, brief.gold)
    if scores:
        found["errors"] = scores["errors"].rename_axis("measure").reset_index()
        found["trust"] = (
            f"Scored on {scores['n_tasks']:,} tasks whose truth the fit never saw. The 90% intervals hold the truth "
            f"for {scores['coverage']:.0%} of them."
        )
    return found
