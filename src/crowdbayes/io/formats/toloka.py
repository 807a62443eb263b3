"""Toloka's results: a row for each task of an assignment, which is a page of several."""

from collections.abc import Sequence

import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.data.books import fold
from crowdbayes.data.columns import key, place_of
from crowdbayes.io.account import Account
from crowdbayes.io.formats import forms
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Submissions, by_position, with_ids, with_times
from crowdbayes.io.ticks import are_joined, parted

NAME = "Toloka results"
TAKES = "task", "worker", "time"
COUNTED = ("approved", "accepted", "submitted", "")
COMMA = r",(?! )"


def recognises(source: Source) -> bool:
    named = source.options.columns.get("label")  # as for a plain table
    return (
        bool(_group(source, "output")) and bool(_group(source, "input") or _group(source, "assignment")) and not named
    )


def read(source: Source) -> Submissions:
    table, options, account = source.table, source.options, source.account
    cells = table.named([name for name in table.header if name])
    about = {key(name): column for name, column in _group(source, "assignment").items()}
    filled = (cells[[name for name in cells.columns if ":" in name]] != "").any(axis=1)
    account.drop("blank", int((~filled).sum()))
    cells = cells[filled]
    if "status" in about:
        status = cells[about["status"]].map(key)
        for word, n in status[~status.isin(COUNTED)].value_counts().items():
            account.drop(str(word), n)
        cells = cells[status.isin(COUNTED)]
    usual = {"task": about.get("taskid"), "worker": about.get("workerid") or about.get("userid")}
    usual["time"] = about.get("submitted") or about.get("started")
    named = usual | {role: name and table.header[place_of(table.header, name)] for role, name in options.roles.items()}
    inputs = list(_group(source, "input").values())
    if not named["worker"] or not (named["task"] or inputs):
        raise InputError("it does not name each task and worker; download it again with their ids and the input data")
    rows = pd.DataFrame({role: cells[name] for role in usual if (name := named[role])})
    if not named["task"]:
        rows["task"] = [" | ".join(values) if any(values) else "" for values in cells[inputs].to_numpy().tolist()]
    rows = with_times(with_ids(rows, ["task", "worker"], account, options), account, options)
    cells = by_position(cells.loc[rows.index])

    def filled_in(group: str) -> Submissions:
        fields = pd.DataFrame({name: cells[own] for name, own in _group(source, group).items()}, cells.index)
        records = [{str(name): cell for name, cell in row.items() if cell} for row in fields.to_dict("records")]
        return forms.filled_in(rows, records, options, account)

    found, golden = filled_in("output"), set(map(key, _group(source, "golden").values()))
    if golden and options.gold_from:
        found.known = filled_in("golden").said
    elif golden and (cells[list(_group(source, "golden").values())] != "").any(axis=None):
        account.notes.append("the control tasks' answers do not vote; see --gold-from expert")
    kept = [name for name in options.fields if name in options.keep or key(name) not in golden]
    own = {name: f"INPUT:{name}" if table.has(f"INPUT:{name}") else name for name in kept}
    found.fields = pd.DataFrame({name: cells[table.header[place_of(table.header, own[name])]] for name in kept})
    return found


def settle(parts: Sequence[Submissions], account: Account) -> None:
    """A list's items are joined by commas, with no space."""
    for name in dict.fromkeys(name for part in parts for name in part.said):
        cells = list({one for part in parts for one in part.said.get(name, ()) if isinstance(one, str)})
        if are_joined(cells, COMMA, usual=True):
            for group in [group for part in parts for group in (part.said, part.known) if name in group]:
                group[name] = group[name].map(lambda one: parted(one, COMMA) if isinstance(one, str) else one)


def _group(source: Source, prefix: str) -> dict[str, str]:
    """The columns such as OUTPUT:pet, by what follows the colon."""
    return {name.split(":", 1)[1].strip(): name for name in source.table.header if fold(name).startswith(prefix + ":")}
