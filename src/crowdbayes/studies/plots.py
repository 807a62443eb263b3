"""The pictures of a study and of a replay."""

from itertools import cycle

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crowdbayes.pictures.style import COLOURS, GREY, RULES, figure, short
from crowdbayes.studies.replay import Replay
from crowdbayes.studies.study import Study


def draw_study(study: Study) -> Figure:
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


def draw_replay(replay: Replay) -> Figure:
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
