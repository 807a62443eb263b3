"""The exports that give a connection its start: the classifications so far, and the subjects with their media."""

import json
from dataclasses import replace

import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.campaign.decisions import take_tasks
from crowdbayes.campaign.intake import PART
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.deliveries import Entry
from crowdbayes.campaign.media import Item, store_media
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.columns import key, place_of
from crowdbayes.io.export import Export
from crowdbayes.io.options import Options
from crowdbayes.io.table import open_table, reading
from crowdbayes.platforms.base import is_number, receive
from crowdbayes.platforms.zooniverse.workflow import located

NEEDED = "subject_id", "workflow_id", "locations"


def read_subjects(path: PathLike, options: Options, workflow: int) -> dict[str, list[Item]]:
    with reading(path, options) as account:
        table = open_table(path, dict.fromkeys(NEEDED, ""), replace(options, columns={}, sheet=None), account)
        if absent := [name for name in NEEDED if key(name) not in map(key, table.header)]:
            raise InputError(f"this is no Zooniverse subjects export: it lacks the column {listed(absent)}")
        rows = table.frame([place_of(table.header, name) for name in NEEDED]).set_axis(NEEDED, axis=1)
        if not (ours := rows["workflow_id"] == str(workflow)).any():
            raise InputError(f"it has no subject of workflow {workflow}, but of {listed(rows['workflow_id'].unique())}")
        try:
            cells = zip(rows["subject_id"][ours], rows["locations"][ours], strict=True)
            return {str(int(subject)): located(list(json.loads(cell or "{}").values())) for subject, cell in cells}
        except (ValueError, AttributeError, TypeError):
            raise InputError(
                "a subject's id or locations cannot be read; use the export as it was downloaded"
            ) from None


def take_subjects(ledger: Ledger, media: dict[str, list[Item]]) -> None:
    take_tasks(ledger, sorted(media), {})
    store_media(ledger, media)


def take_export(ledger: Ledger, export: Export) -> None:
    ledger.store_aliases(export.aliases())
    rows = ledger.judge.rows(export).dropna(subset="label")
    seconds = (rows["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    table = rows[["task", "worker", "label", "answer_id"]].assign(time=seconds)
    for start in range(0, len(table), PART):
        part = table[start : start + PART].astype(dict.fromkeys(table.columns[:4], str))
        entries = [Entry(*row) for row in part.itertuples(index=False)]
        labels = list({entry.label for entry in entries})
        spelled = dict(zip(labels, ledger.judge.spelled(labels), strict=True))
        receive(ledger, [entry._replace(label=spelled[entry.label], task=_first(entry.task)) for entry in entries])


def _first(subjects: str) -> str:
    """Live, a classification of several subjects is known by the first."""
    return subjects if is_number(subjects) else subjects.split(";")[0]
