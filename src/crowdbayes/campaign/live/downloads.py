"""A campaign's tables as files for a spreadsheet. None holds a setting, so none can hold a secret."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from crowdbayes.campaign import tables
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.overview import worker_table
from crowdbayes.io.writers import write_table


def _aside(ledger: Ledger) -> pd.DataFrame:
    rows = ledger.db.execute("SELECT * FROM aside").fetchall()
    return pd.DataFrame(rows, columns=["task", "answer_id", "reason", "content"])


TABLES: dict[str, Callable[[Ledger], pd.DataFrame]] = {
    "labels": lambda ledger: tables.details(ledger, ledger.select()).reset_index(),
    "answers": lambda ledger: tables.answers(ledger, True),
    "events": lambda ledger: tables.events(ledger, 0, None).reset_index(),
    "workers": lambda ledger: worker_table(ledger).reset_index(),
    "aside": _aside,
}


def download(ledger: Ledger, name: str, path: Path) -> None:
    write_table(TABLES[name](ledger), path, quiet=True)
