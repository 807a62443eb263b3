"""The exports that give a connection its start: the classifications so far, and the subjects with their media."""

import json

import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.campaign.decisions import take_tasks
from crowdbayes.campaign.intake import PART
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.deliveries import Entry
from crowdbayes.campaign.media import Item, store_media
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.export import Export
from crowdbayes.io.options import Options
from crowdbayes.io.zooniverse.workflows import export_rows
from crowdbayes.platforms.base import receive
from crowdbayes.platforms.zooniverse.workflow import located

NEEDED = "subject_id", "workflow_id", "locations"


def read_subjects(path: PathLike, options: Options, workflow: int) -> dict[str, list[Item]]:
    with export_rows(path, options, "subjects", NEEDED) as rows:
        if not (ours := rows["workflow_id"] == str(workflow)).any():
            raise InputError(f"it has no subject of workflow {workflow}, but of {listed(rows['workflow_id'].unique())}")
        try:
            cells = zip(rows["subject_id"][ours], rows["locations"][ours], strict=True)
            return {
                str(int(subject.removesuffix(".0"))): located(list(json.loads(cell or "{}").values()))
                for subject, cell in cells
            }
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
    labels = rows["label"].astype(str).unique().tolist()
    spelled = dict(zip(labels, ledger.judge.spelled(labels), strict=True))
    for start in range(0, len(rows), PART):
        part = rows[start : start + PART][["task", "worker", "label", "answer_id"]].astype(str)
        given = zip(part.itertuples(index=False), seconds[start : start + PART], strict=True)
        # Live, a classification of several subjects is known by the first.
        entries = [
            Entry(task.split(";")[0], who, spelled[label], name, when) for (task, who, label, name), when in given
        ]
        receive(ledger, entries)
