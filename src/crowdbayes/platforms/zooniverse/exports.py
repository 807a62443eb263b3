"""The exports that give a connection its start: the classifications so far, and the subjects with their media."""

import json
from collections.abc import Collection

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
from crowdbayes.platforms.zooniverse.training import Metadata, is_training
from crowdbayes.platforms.zooniverse.workflow import located

NEEDED = "subject_id", "workflow_id", "locations"


def read_subjects(
    path: PathLike, options: Options, workflow: int, training_sets: Collection[str]
) -> tuple[dict[str, list[Item]], dict[str, Metadata]]:
    """Each one's media, and the metadata of those that are for training."""
    with export_rows(path, options, "subjects", NEEDED, ("metadata", "subject_set_id")) as rows:
        if not (ours := rows["workflow_id"] == str(workflow)).any():
            raise InputError(f"it has no subject of workflow {workflow}, but of {listed(rows['workflow_id'].unique())}")
        media, training = {}, {}
        try:
            for row in rows[ours].to_dict("records"):
                subject = str(int(row["subject_id"].removesuffix(".0")))
                media[subject] = located(list(json.loads(row["locations"] or "{}").values()))
                fields = json.loads(row.get("metadata") or "{}")
                if is_training(fields) or row.get("subject_set_id") in training_sets:
                    training[subject] = fields
        except (ValueError, AttributeError, TypeError):
            raise InputError(
                "a subject's id, metadata or locations cannot be read; use the export as it was downloaded"
            ) from None
        return media, training


def take_subjects(ledger: Ledger, media: dict[str, list[Item]]) -> None:
    take_tasks(ledger, sorted(media), {})
    store_media(ledger, media)


def take_export(ledger: Ledger, export: Export) -> None:
    ledger.store_aliases(export.aliases())
    rows = ledger.judge.rows(export).dropna(subset="label")
    seconds = (rows["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    labels = rows["label"].astype(str).unique().tolist()
    spelled = dict(zip(labels, ledger.judge.stored(labels), strict=True))
    for start in range(0, len(rows), PART):
        part = rows[start : start + PART][["task", "worker", "label", "answer_id"]].astype(str)
        given = zip(part.itertuples(index=False), seconds[start : start + PART], strict=True)
        # Live, a classification of several subjects is known by the first.
        entries = [
            Entry(task.split(";")[0], who, spelled[label], name, when) for (task, who, label, name), when in given
        ]
        receive(ledger, entries)
