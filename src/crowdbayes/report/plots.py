"""The pictures of a study, a rehearsal, a replay and an evaluation."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crowdbayes._errors import InputError
from crowdbayes.evaluation.metrics import Evaluation
from crowdbayes.evaluation.rehearsal import Rehearsal
from crowdbayes.evaluation.replay import Replay
from crowdbayes.evaluation.study import Study
from crowdbayes.io.atomic import PathLike
from crowdbayes.report.style import COLOURS, GREY, figure, save, short
from crowdbayes.report.totals import draw_totals, is_totals

RULES = {"bayes": "Bayes threshold", "margin": "lead in votes", "fixed": "fixed count"}


def plot(result: Study | Rehearsal | Replay | Evaluation | pd.DataFrame, path: PathLike | None = None) -> Figure:
    """Draws the result of `study`, `rehearse`, `replay`, `evaluate` or `totals`, and saves it if there is a path."""
    if isinstance(result, Study):
        picture = _study(result)
    elif isinstance(result, Rehearsal):
        picture = _rehearsal(result)
    elif isinstance(result, Replay):
        picture = _replay(result)
    elif isinstance(result, Evaluation):
        picture = _reliability(result)
    elif is_totals(result):
        picture = draw_totals(result)
    else:
        raise InputError(
            f"plot draws the result of study, rehearse, replay, evaluate or totals, not a {type(result).__name__}"
        )
    if path is not None:
        save(picture, path)
    return picture


def _study(study: Study) -> Figure:
    panels = [
        ("Accuracy", "threshold", "accuracy"),
        ("Trials in which Bayes beats majority vote", "threshold", "win_rate"),
        ("Accuracy for the effort", "answers_used", "accuracy"),
        ("Effort", "threshold", "answers_used"),
        (f"ROC, with {short(study.settings['positive'], 16)} as positive", "fpr", "tpr"),
        ("AUC", "threshold", "auc"),
    ][: 6 if "auc" in study.table else 4]
    names = {
        "answers_used": "answers per task",
        "fpr": "false positive rate",
        "tpr": "true positive rate",
        "auc": "AUC",
    }
    with figure(2 * len(panels), 7) as picture:
        for axes, (title, x, y) in zip(picture.subplots(2, len(panels) // 2).ravel(), panels, strict=True):
            for (by, rows), colour in zip(study.table.groupby("by", sort=False), cycle(COLOURS), strict=False):
                axes.plot(rows[x], rows[y], ".-", color=colour, markersize=3, label=short(by, 40))
                if y == "accuracy":
                    axes.fill_between(
                        rows[x], rows["accuracy_low"], rows["accuracy_high"], color=colour, alpha=0.12, lw=0
                    )
                elif y != "tpr":
                    axes.errorbar(rows[x], rows[y], 1.96 * rows[f"{y}_se"], fmt="none", ecolor=colour, elinewidth=0.8)
                if f"mv_{y}" in rows:
                    axes.plot(rows.get(f"mv_{x}", rows[x]), rows[f"mv_{y}"], "--", color=colour, linewidth=1)
                if y == "win_rate":
                    axes.plot(rows[x], rows["loss_rate"], ":", color=colour)
            axes.set(title=title, xlabel=names.get(x, x), ylabel=names.get(y, y.replace("_", " ")))
        first = picture.axes[0]
        first.plot([], [], "--", color=GREY, linewidth=1, label="majority vote on the same answers")
        first.plot([], [], ":", color=GREY, label="trials in which it loses")
        first.fill_between([], [], [], color=GREY, alpha=0.25, lw=0, label="95% interval from resampling tasks")
        first.plot([], [], "|", color=GREY, label="95% interval of the simulation")
        picture.legend(*first.get_legend_handles_labels(), loc="outside upper center", ncols=len(panels) - 2)
    return picture


def _rehearsal(rehearsal: Rehearsal) -> Figure:
    table, ours, full = rehearsal.table, rehearsal.result, rehearsal.full_crowd
    measure = "Accuracy" if rehearsal.has_truth else "Agreement with the labels from all answers"
    panels = [("accuracy", measure), ("recall", "Recall, as a mean over the choices")]
    counts = rehearsal.labels.filter(regex="^p_").sum().rename(lambda name: f"recall_{name[2:]}")
    voted = (table["rule"] == "margin").any()
    if "mean_error" in table:
        panels[1] = "mean_error", "Mean error" + " in the count of objects" * ("objects" in rehearsal.labels)
    elif "tie" in rehearsal.labels:
        rarest = str(counts[full[counts.index].notna()].idxmin())
        panels[1] = rarest, f"Recall of the rarest class, {short(rarest[7:], 20)}"
    else:  # whole subjects, whose rarest choice may be in only one
        table = table.assign(recall=table.filter(regex="^recall_").mean(axis=1))
        ours, full = (
            pd.concat([row, pd.Series({"recall": row.filter(regex="^recall_").mean()})]) for row in (ours, full)
        )
    course = table[(table["rule"] == "campaign") & (table["answers_used"] >= min(1.5, 0.75 * ours["answers_used"]))]
    with figure(9.5, 3.9) as picture:
        for axes, (column, title) in zip(picture.subplots(1, 2), panels, strict=True):
            end = ours["answers_used"], ours[column]
            axes.plot(
                *end, "o", color=COLOURS[0], markersize=9, zorder=3, label=f"campaign: saves {1 - ours['share']:.0%}"
            )
            axes.plot(course["answers_used"], course[column], ":", color=COLOURS[0], label="on its way there")
            for rule, colour in zip(("margin", "fixed"), COLOURS[1:], strict=False):
                rows = table[table["rule"] == rule]
                if len(rows):
                    axes.plot(rows["answers_used"], rows[column], ".-", color=colour, label=RULES[rule])
            if rehearsal.has_truth:
                name = "majority of " * bool(voted) + "all answers"
                axes.axhline(full[column], color=GREY, linestyle="--", linewidth=1, label=name)
            axes.set(title=title, xlabel="answers paid for, per task")
            if column != "mean_error":
                axes.yaxis.set_major_formatter(PercentFormatter(1))
        picture.legend(*picture.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return picture


def _replay(replay: Replay) -> Figure:
    recalls = replay.full_crowd.filter(like="recall_").dropna()
    weakest = str(replay.best.iloc[0][recalls.index].astype(float).idxmin())
    measure = "accuracy" if replay.has_truth else "agreement with the full crowd"
    panels = [("accuracy", measure.capitalize()), (weakest, f"Recall of the weakest class, {short(weakest[7:], 20)}")]
    with figure(9.5, 3.9) as picture:
        for axes, (column, title) in zip(picture.subplots(1, 2), panels, strict=True):
            for (rule, name), colour in zip(RULES.items(), COLOURS, strict=False):
                rows = replay.table[replay.table["rule"] == rule]
                axes.plot(
                    rows["answers_used"], rows[column], "-" if rule == "bayes" else ".-", color=colour, label=name
                )
                if rule in replay.best.index:
                    axes.plot(
                        *replay.best.loc[rule, ["answers_used", column]], "o", color=colour, markerfacecolor="white"
                    )
            if replay.has_truth:
                axes.axhline(
                    replay.full_crowd[column], color=GREY, linestyle="--", linewidth=1, label="majority of all answers"
                )
            axes.set(title=title, xlabel="answers per task")
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        picture.axes[0].plot([], [], "o", color=GREY, markerfacecolor="white", label="cheapest within half a point")
        picture.legend(*picture.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return picture


def _reliability(evaluation: Evaluation) -> Figure:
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
