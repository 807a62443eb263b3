"""A campaign's tables as files for a spreadsheet. None holds a setting, so none can hold a secret."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from crowdbayes.base.policy import NEEDS_EXPERT, blanked
from crowdbayes.campaign import tables
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.overview import worker_table
from crowdbayes.campaign.live.views import hidden
from crowdbayes.campaign.team import OWNER
from crowdbayes.io.writers import write_table


def _aside(ledger: Ledger) -> pd.DataFrame:
    rows = ledger.db.execute("SELECT * FROM aside").fetchall()
    return pd.DataFrame(rows, columns=["task", "answer_id", "reason", "content"])


def _blinded(ledger: Ledger, table: pd.DataFrame) -> pd.DataFrame:
    """Without the crowd's label for the audit's tasks that wait for a verdict."""
    tasks, table = ledger.select(f"WHERE status = {NEEDS_EXPERT}"), table.reset_index()
    blind = table["task"].isin(tables.ids(ledger, tasks["task"][hidden(ledger, tasks, OWNER)]))
    said = table.columns.intersection([*ledger.judge.shown(ledger.judge.labels(tasks[:0])), "confidence"])
    return table.assign(**{name: blanked(table[name].array, blind.to_numpy()) for name in said})


TABLES: dict[str, Callable[[Ledger], pd.DataFrame]] = {
    "labels": lambda ledger: _blinded(ledger, tables.details(ledger, ledger.select())),
    "answers": lambda ledger: tables.answers(ledger, True),
    "events": lambda ledger: _blinded(ledger, tables.events(ledger, 0, None)),
    "verdicts": lambda ledger: tables.verdicts(ledger).reset_index(),
    "workers": lambda ledger: worker_table(ledger).reset_index(),
    "aside": _aside,
}


def download(ledger: Ledger, name: str, path: Path) -> None:
    write_table(TABLES[name](ledger), path, quiet=True)
