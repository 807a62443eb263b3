"""The sheet on which somebody settles the tasks that the raters dispute."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.model import Model
from crowdbayes.base.ratings import Ratings
from crowdbayes.data.books import locate, text, words
from crowdbayes.evaluation.raters.metrics import Nominal

MOST_RATERS = 12  # get a column each
OWN = "task", "verdict", "model_label", "confidence", "flag", "answers"
TIE, OVERRULES = "tie", "overrules the majority"


def disputed(paired: Ratings, model: Model, fields: pd.DataFrame | None) -> pd.DataFrame:
    """model is fitted. The flagged tasks come first, and then the least sure."""
    sizes, said = paired.sizes[paired.task], words(paired.level.words).to_numpy(object)
    backing = sizes - Nominal().sums(paired.task, paired.label)
    rows = pd.DataFrame({"task": paired.task, "label": said[paired.label], "backing": backing, "size": sizes})
    rows = rows.assign(worker=words(paired.workers)[paired.worker])[backing < sizes]
    best = (
        rows.sort_values("backing", ascending=False, kind="stable")
        .drop_duplicates("task")
        .set_index("task")
        .sort_index()
    )
    tasks = paired.tasks[best.index].rename("task")
    at = locate(tasks, model.labels_.index)
    label, confidence = (own.iloc[at].set_axis(tasks) for own in (model.labels_, model.confidence_))
    flag = np.full(len(tasks), "", object)
    if paired.level.classes is not None:
        leaders = (rows["backing"] == rows["task"].map(best["backing"])).groupby(rows["task"]).sum()
        flag[leaders > best["backing"]] = TIE
        flag[(2 * best["backing"] > best["size"]) & (best["label"] != label.map(text).to_numpy())] = OVERRULES
    if rows["worker"].nunique() <= MOST_RATERS:
        answers = rows.pivot(index="task", columns="worker", values="label").rename_axis(columns=None).add_prefix("by ")
    else:
        answers = (rows["worker"] + ": " + rows["label"]).groupby(rows["task"]).agg(" | ".join).to_frame("answers")
    parts: list[Any] = [answers.set_axis(tasks)]
    if fields is not None:
        kept = fields.reset_index(drop=True).reindex(locate(tasks, fields.index)).set_axis(tasks)
        parts.insert(0, kept.rename(columns=lambda name: f"{name}_kept" if name in (*OWN, "label", "truth") else name))
    own = {"model_label": label, "confidence": confidence, "flag": flag, "verdict": None}
    table: pd.DataFrame = pd.concat([*parts, pd.DataFrame(own, tasks)], axis=1)
    return table.iloc[np.lexsort((confidence.to_numpy(), flag == ""))]
