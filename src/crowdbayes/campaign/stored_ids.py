"""The readers give 7 for 7.0. A campaign that has stored 7.0 must still know it for the same task, worker or answer."""

from dataclasses import replace
from typing import Any

import numpy as np

from crowdbayes.campaign.intake import Batch, column
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.store import AMONG, keys


def as_stored(ledger: Ledger, names: list[str], role: str = "task") -> list[str]:
    if not _has_floats(ledger, role):
        return names
    query = f"SELECT DISTINCT {role} FROM {_table(role)} WHERE {role} {AMONG}"
    held = {name for (name,) in ledger.db.execute(query, (keys([*names, *(name + ".0" for name in names)]),))}
    free = held.difference(names)
    return [name + ".0" if name not in held and name + ".0" in free else name for name in names]


def with_stored_ids(ledger: Ledger, batch: Batch) -> Batch:
    changes: dict[str, Any] = {}
    for role, field in (("task", "task"), ("worker", "worker"), ("answer_id", "ids")):
        if (given := getattr(batch, field)) is not None and _has_floats(ledger, role):
            own = column(given, role) if field == "ids" else given
            names = np.array([*as_stored(ledger, own.names.tolist(), role), None], object)
            changes[field] = names[own.codes] if field == "ids" else own._replace(names=names[:-1])
    return replace(batch, **changes) if changes else batch


def _has_floats(ledger: Ledger, role: str) -> bool:
    """A spreadsheet respells a whole column, so one id tells."""
    first = ledger.db.execute(f"SELECT {role} FROM {_table(role)} LIMIT 1").fetchone()
    return first is not None and str(first[0]).endswith(".0")


def _table(role: str) -> str:
    return "tasks" if role == "task" else "answers"
