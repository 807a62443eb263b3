"""Retires subjects, and takes back only those retirements that are ours."""

from collections.abc import Sequence

from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.store import AMONG, keys
from crowdbayes.platforms.zooniverse.panoptes import REASON, Panoptes


def retire(engine: Engine, api: Panoptes, subjects: Sequence[str]) -> None:
    """They are noted first, so that a stop in between forgets none."""
    before = api.retired(subjects)
    if new := [one for one in subjects if one not in before]:
        engine.write(note_ours, new).result()
        api.retire(new)


def unretire(engine: Engine, api: Panoptes, subjects: Sequence[str]) -> None:
    """Panoptes would also clear the retirement of a subject that was flagged, or that shows a person."""
    ours = engine.read(_ours, subjects).result()
    reasons = api.retired(ours)
    if undone := [one for one in ours if reasons.get(one, REASON) == REASON]:
        api.unretire(undone)
    engine.write(_forget, ours).result()


def note_ours(ledger: Ledger, subjects: Sequence[str]) -> None:
    ledger.db.executemany("INSERT OR IGNORE INTO retirements VALUES (?)", [(one,) for one in subjects])


def _ours(ledger: Ledger, subjects: Sequence[str]) -> list[str]:
    return [
        task for (task,) in ledger.db.execute(f"SELECT task FROM retirements WHERE task {AMONG}", (keys(subjects),))
    ]


def _forget(ledger: Ledger, subjects: Sequence[str]) -> None:
    ledger.db.execute(f"DELETE FROM retirements WHERE task {AMONG}", (keys(subjects),))
