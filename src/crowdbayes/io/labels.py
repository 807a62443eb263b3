"""Tables of labels or probabilities by task: a machine's predictions, or a result that is to be scored."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.data import columns
from crowdbayes.data.books import fold
from crowdbayes.data.boxes import boxed
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.export import merged_labels
from crowdbayes.io.ids import plain_ids
from crowdbayes.io.options import make_options
from crowdbayes.io.source import opened
from crowdbayes.io.submissions import with_ids

ROLES: columns.Roles = {
    "task": columns.TASKS["task"] + " id",
    "worker": columns.ANSWERS["worker"] + " machine model classifier detector network",
    "label": columns.ANSWERS["label"] + " agglabel prediction predicted pred predictedlabel predictedclass",
    "confidence": "score probability prob conf",
    "question": "question",
}
_CHANCE = re.compile(r"^p(rob|roba|robability)?[ _](?=.)", re.IGNORECASE)  # before the name of a class


def read_labels(path: PathLike, **options: Any) -> pd.DataFrame:
    """Text, with NaN for an empty cell. The columns that have one of the roles are named for it, and all others stay.

    Takes the options encoding, sheet, skip_malformed, columns and relabel of `read_export`.
    """
    settings = make_options(options)
    with opened(path, ROLES, settings) as table:
        account, places = table.account, columns.assign(table.header, ROLES, settings.columns)
        if "task" not in places and not table.header[0]:  # an index, as pandas writes it
            places["task"] = 0
        columns.require(table.header, places, "task")
        renamed = {fold(f"p_{old}"): f"p_{new}" for old, new in settings.relabel.items()}
        free = {at: _CHANCE.sub("p_", name) for at, name in enumerate(table.header) if name and name not in places}
        names = {at: renamed.get(fold(name), name) for at, name in free.items()} | {
            at: role for role, at in places.items()
        }
        if (header := pd.Index(names.values())).has_duplicates:
            raise InputError(f"two columns are named {listed(header[header.duplicated()])}; rename one")
        rows = table.frame(list(names)).set_axis(header, axis=1)
        ids = [role for role in ("task", "worker") if role in places]
        rows = rows.loc[with_ids(rows[ids], ids, account, settings).index]
        rows = rows.assign(**{role: plain_ids(rows[role], role, account) for role in ids})
        if "label" in rows:
            rows = rows.assign(
                label=merged_labels(rows["label"], replace(settings, decimal=None), account).astype(object)
            )
        return boxed(account.attached(rows.mask(rows == "")))
