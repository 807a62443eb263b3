"""The picture of a rehearsal."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crowdbayes.evaluation.rehearsal import Rehearsal
from crowdbayes.pictures.style import COLOURS, GREY, RULES, figure, short


def draw_rehearsal(rehearsal: Rehearsal) -> Figure:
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
            elif table[column].max() > 100 * ours[column] > 0:  # one wild answer would flatten the rest
                axes.set_yscale("log")
        picture.legend(*picture.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return picture
