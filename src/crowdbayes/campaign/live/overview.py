"""All that the dashboard shows of a campaign as a whole, as plain values."""

import json
import time
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.model import is_fitted
from crowdbayes.base.policy import RETIRED
from crowdbayes.base.workers import worker_records
from crowdbayes.campaign.intervals import Interval
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live import shadow
from crowdbayes.campaign.summary import LIST, Summary, summary
from crowdbayes.campaign.team import members
from crowdbayes.campaign.verdicts import experts_agreement

POINTS = 400  # the most that the history keeps


def mark(ledger: Ledger) -> Any:
    """It differs whenever the overview may."""
    ends = (
        "max(id) FROM shadow",
        "min(time) FROM shadow WHERE NOT spared",
        "max(rowid) FROM aside",
        "max(id), max(withdrawn) FROM verdicts",
        "count(digest), max(added) FROM team",
    )
    return vars(ledger.state), ledger.last_event(), [ledger.db.execute(f"SELECT {end}").fetchone() for end in ends]


def figures(ledger: Ledger) -> dict[str, Any]:
    """The summary. Each interval is an estimate, a low and a high; the first is None until it is measured."""
    found = summary(ledger)
    plain = {
        name: value._asdict() | {"estimate": None if np.isnan(value.estimate) else value.estimate}
        for name, value in vars(found).items()
        if isinstance(value, Interval)
    }
    return vars(found) | plain


def summary_from(found: dict[str, Any]) -> Summary:
    intervals = {name: value for name, value in found.items() if isinstance(value, dict)}
    found = found | {name: Interval(*np.array(list(one.values()), float)) for name, one in intervals.items()}
    return Summary(**found)


def overview(ledger: Ledger) -> dict[str, Any]:
    began = time.time()
    found, model, people = figures(ledger), ledger.model, worker_table(ledger)
    tallied, agreement = ledger.judge.tallied, experts_agreement(ledger)
    return {
        "time": began,
        "summary": found,
        "rests_on": summary_from(found).standing().replace(f": {LIST}", ""),
        "warnings": found["warnings"] + (model.diagnoses_ if is_fitted(model) else []),
        "classes": list(_classes(ledger).items()) if tallied.ordered else _classes(ledger).most_common(),
        "tallied": tallied._asdict(),
        "team": members(ledger.db).reset_index().to_dict("records"),
        "experts_agreement": {"n": len(agreement), "mean": float(agreement.mean()) if len(agreement) else None},
        "n_workers": len(people),
        "n_warned": int((people["warning"] != "").sum()),
        "aside": set_aside_by_reason(ledger),
        "shadow": shadow.findings(ledger) if ledger.state.shadow else None,
        "seconds": time.time() - began,
    }


def set_aside_by_reason(ledger: Ledger) -> dict[str, int]:
    return dict(ledger.db.execute("SELECT reason, count(*) FROM aside GROUP BY reason"))


def worker_table(ledger: Ledger) -> pd.DataFrame:
    """The busiest first, with what the latest model knows of them."""
    rows = ledger.db.execute("SELECT * FROM records WHERE n_answers ORDER BY n_answers DESC, worker").fetchall()
    return worker_records(ledger.judge, pd.Series(dict(rows), dtype=np.int64))


def workers(ledger: Ledger) -> list[Any]:
    return worker_table(ledger).reset_index().to_dict("records")


def record(ledger: Ledger, found: dict[str, Any]) -> list[dict[str, Any]]:
    """Adds a summary to the history, which is thinned as it grows, and returns all of it."""
    point = {name: found[name] for name in ("n_answers", "n_tasks", "n_open", "saving", "error", "basis")}
    points = {number: json.loads(one) for number, one in ledger.db.execute("SELECT * FROM history ORDER BY id")}
    if found["n_answers"] and not (points and point.items() <= points[max(points)].items()):
        point["time"] = time.time()
        points[ledger.db.execute("INSERT INTO history VALUES (NULL, ?)", (json.dumps(point),)).lastrowid] = point
    if len(points) > POINTS:  # the one goes whose neighbours are closest
        times = np.array([one["time"] for one in points.values()])
        del points[number := list(points)[1 + int(np.argmin(times[2:] - times[:-2]))]]
        ledger.db.execute("DELETE FROM history WHERE id = ?", (number,))
    return list(points.values())


def _classes(ledger: Ledger) -> Counter[str]:
    """Of the retired tasks."""
    return ledger.judge.tally(ledger.judge.labels(ledger.select(f"WHERE status = {RETIRED}")))
