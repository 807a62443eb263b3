"""Which workers a lead should look at, and why, for any kind of answer."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.judge import Judge

FEWEST = 5  # answers, before anybody is called poor
POOR = 0.5  # of a usual worker's lead over guessing
WARNINGS = {
    "spammer": "answers as if at random",
    "careless": "pays little heed to which item is better",
    "copy_group": "gives the same answers as another account",
    "changed": "has changed in skill",
}


def worker_records(judge: Judge, sizes: "pd.Series[Any]") -> pd.DataFrame:
    """By worker: n_answers, accuracy with any interval, and warning. sizes has their answers, by their ids as text."""
    known = judge.worker_table().reindex(sizes.index)
    table = known.reindex(columns=["accuracy", "accuracy_low", "accuracy_high"]).astype(float)
    said, accuracy = np.full(len(table), "", object), table["accuracy"].to_numpy()
    for name in known.columns.intersection(list(WARNINGS)):
        said[known[name].notna() & known[name].ne(0).fillna(False)] += "; " + WARNINGS[name]
    if "spammer" not in known and (rated := ~np.isnan(accuracy) & (sizes > 0).to_numpy()).any():
        usual = np.quantile(accuracy[rated], 0.5, weights=sizes[rated], method="inverted_cdf")
        poor = (accuracy - judge.guessing < POOR * (usual - judge.guessing)) & (sizes >= FEWEST).to_numpy()
        for at in np.flatnonzero(poor & (accuracy < usual)):
            said[at] += f"; {judge.poorly} {accuracy[at]:.0%}, where a usual worker has {usual:.0%}"
    table.insert(0, "n_answers", sizes)
    return table.assign(warning=[own[2:] for own in said]).rename_axis("worker")
