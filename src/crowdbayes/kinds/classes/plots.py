"""The picture of an evaluation."""

import numpy as np
from matplotlib.figure import Figure

from crowdbayes.kinds.classes.metrics import Evaluation
from crowdbayes.pictures.style import GREY, figure


def draw_reliability(evaluation: Evaluation) -> Figure:
    from scipy.special import betaincinv

    bins = evaluation.reliability[evaluation.reliability["n_tasks"] > 0]
    right, n = (bins["accuracy"] * bins["n_tasks"]).to_numpy(), bins["n_tasks"].to_numpy()
    low, high = betaincinv(right + 0.5, n - right + 0.5, np.array([[0.025], [0.975]]))
    with figure(5.2, 4.2) as picture:
        axes = picture.subplots()
        axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="confidence that comes true")
        axes.vlines(bins["confidence"], low, high, linewidth=1)
        axes.plot(bins["confidence"], bins["accuracy"], "o", label="tasks in a bin, with a 95% interval")
        for x, y, size in zip(bins["confidence"], low, n, strict=True):
            axes.annotate(
                f"{size:,}", (x, y), (0, -10), textcoords="offset points", ha="center", fontsize=8, color=GREY
            )
        axes.set(
            xlim=(max(bins["confidence"].min() - 0.1, 0), 1.02),
            ylim=(-0.06, 1.03),
            xlabel="confidence",
            ylabel="accuracy",
        )
        axes.set_title(f"Calibration error {evaluation.calibration_error:.3f} on {evaluation.n_tasks:,} tasks")
        axes.legend(loc="lower right")
    return picture
