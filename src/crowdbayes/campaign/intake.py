"""Which answers of a batch a campaign has not seen before."""

from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbayes.data.answers import Answers, Data, coded, in_arrival_order
from crowdbayes.data.books import encode, locate_label, texts, words
from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.segments import owners

COLUMNS = ["task", "arrival", "worker", "label", "answer_id"]


class Batch(NamedTuple):
    rows: pd.DataFrame  # COLUMNS, as categories of text, sorted by task and arrival
    tasks: pd.Index  # as text, with those that have no usable answer
    integer_ids: bool
    dropped: dict[str, int]


def read_batch(data: Data, scheme: Scheme) -> Batch:
    frame, dropped = in_arrival_order(data.to_frame() if isinstance(data, Answers) else cast(pd.DataFrame, data))
    answers = coded(frame[["task", "worker", "label"]], "all")
    scheme.label_codes(answers.labels)  # refuses a label that the model does not know
    known = pd.Index([*words(scheme.labels), *scheme.idle])
    order, tasks = answers.order, words(answers.tasks)
    columns: dict[str, Any] = {
        "task": pd.Categorical.from_codes(owners(answers.indptr), tasks),
        "arrival": answers.arrival[order].astype(np.int64),
        "worker": pd.Categorical.from_codes(answers.worker[order], words(answers.workers)),
        "label": pd.Categorical.from_codes(locate_label(answers.labels, known)[answers.label[order]], known),
        "answer_id": None,
    }
    if "answer_id" in frame:
        ids = frame["answer_id"][encode(frame["label"])[0] >= 0].iloc[columns["arrival"]]
        columns["answer_id"] = np.where(ids.notna(), texts(pd.Index(ids)).to_numpy(zero_copy_only=False), None)
    rows = pd.DataFrame(columns).astype({"answer_id": object})
    return Batch(rows, tasks, answers.tasks.dtype.kind in "iu", dropped | answers.dropped)


def unseen(rows: pd.DataFrame, stored: pd.DataFrame) -> NDArray[np.bool_]:
    """An answer is known if its task has its answer_id. Where either has no id, the nth answer with one task, worker
    and label is the nth that is stored."""
    if stored.empty:
        return np.ones(len(rows), bool)
    both = pd.concat([stored, rows.astype(object)], ignore_index=True)
    is_new, has_id = both.index >= len(stored), both["answer_id"].notna()
    known = both.duplicated(["task", "answer_id"]) & has_id if has_id.any() else has_id
    if not has_id.all():
        both["content"] = both.groupby(["task", "worker", "label"], sort=False).ngroup()
        content = both["content"].to_numpy()
        stored_all, stored_bare = (
            np.bincount(content[~is_new & part], minlength=len(both)) for part in (True, ~has_id.to_numpy())
        )
        nth = both.groupby([is_new, known, content], sort=False).cumcount()
        known = known | (nth < np.where(has_id, stored_bare[content], stored_all[content]))
    return ~known.to_numpy()[is_new]
