"""The public readers. Every cell is read as text, so 007 stays 007 and NA is a label."""

from typing import Any
from unicodedata import normalize

import pandas as pd

from crowdbayes._errors import InputError, about, listed, quoted
from crowdbayes.data import columns
from crowdbayes.data.books import fold
from crowdbayes.data.gold import clean_truth
from crowdbayes.data.replies import JOIN, NOTHING, ticked
from crowdbayes.io import wholes
from crowdbayes.io.account import Account
from crowdbayes.io.assembly import assembled
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.export import Export, merged_labels
from crowdbayes.io.ids import plain_ids
from crowdbayes.io.options import make_options
from crowdbayes.io.registry import exported
from crowdbayes.io.source import Paths, Source, opened, sources
from crowdbayes.io.submissions import with_ids
from crowdbayes.io.ticks import as_ticks


def read_export(path: Paths, **options: Any) -> Export:
    """Reads a plain table or a platform's export, with all that it says; or a list of such files as one.

    Args:
        encoding: Of a text file that has no byte order mark. The default is UTF-8.
        sheet: Of a workbook, where more than one could hold the table. A path can also end in #SHEET.
        skip_malformed: Set malformed rows aside, instead of stopping at the first.
        decimal: "point" or "comma", for numbers such as 1.250 that their column does not settle.
        header: False for a table that has none. Its columns are then named 1, 2 and so on.
        worker_per_file: Each file is one worker's, whatever it says.
        follow_ups: Columns that describe a survey's choice in their row, or "auto" to find them.
        columns: The column for a role, as in {"task": "photo"}. "" says that a role has none.
        layout: "long", "wide" or "auto".
        attributes: Columns that describe the worker.
        relabel: New wordings for labels, as in {"Yes!": "yes"}.
        workflow: A Zooniverse workflow's id or name.
        workflow_version: Zooniverse workflow versions, such as "51.40", "51" or "all".
        workflows: The path of a Zooniverse workflows export, for its branches and changes of wording.
        question: The questions to read. The default is all.
        gold_from: "expert" for the answers that the platform marks as an expert's, or the name of a task's field.
        keep: Fields of the tasks to carry along.
        marks: Also read drawn marks.
        kind: "spans", "text", "ranks", "pairs" or "outlines". The answers then have the columns of that kind's model.
    """
    settings = make_options(options)
    with sources(path, wholes.roles_of(settings.kind) if settings.kind else columns.ANSWERS, settings) as files:
        return exported(files, settings)


def read_parts(path: PathLike, **options: Any) -> pd.DataFrame:
    """Known answers of the kind that the options name, or a machine's. There is a column worker if the file has one."""
    settings = make_options(options)
    source = Source(path, wholes.roles_of(str(settings.kind)), settings)
    with source.reading():
        table = assembled(wholes.read_table(source, known=True), settings, source.account).answers
    return table.drop(columns="worker") if (table["worker"] == source.name).all() else table


def read_answers(path: Paths, **options: Any) -> pd.DataFrame:
    """The answers of `read_export`: task, worker and label. attrs["account"] says what became of each row."""
    return read_export(path, **options).answers


def read_truth(path: PathLike, **options: Any) -> "pd.Series[Any]":
    """Known classes by task, or by (question, task) if the file has a question column.

    Takes the options encoding, sheet, skip_malformed, columns and relabel of `read_export`.
    """
    rows = read_known(path, **options)
    truth: pd.Series[Any]
    with about(path):
        if rows.index.nlevels > 1 and len(rows):
            parts = {name: clean_truth(part.droplevel(0), "it") for name, part in rows.groupby(level=0)}
            truth = pd.concat(parts, names=["question"])
        else:
            truth = clean_truth(rows, "it") if len(rows) else rows
    account: Account = rows.attrs["account"]
    account.drop("repeated task", len(rows) - len(truth))
    return account.attached(truth)


def read_known(path: PathLike, **options: Any) -> "pd.Series[Any]":
    """As read_truth, but a task keeps all of its rows, such as one for each species."""
    settings = make_options(options)
    with opened(path, columns.TRUTH, settings) as table:
        account = table.account
        places = columns.assign(table.header, columns.TRUTH, settings.columns)
        if "label" in places and ("truth" not in places or "label" in settings.columns):
            places["truth"] = places["label"]
        places.pop("label", None)
        free = [at for at, name in enumerate(table.header) if name and at not in places.values()]
        if len(absent := {"task", "truth"} - places.keys()) == 1 == len(free):
            places[absent.pop()] = free[0]
        columns.require(table.header, places, "task", "truth")
        places["label"] = places.pop("truth")
        authors = columns.candidates(table.header, "expert", columns.ANSWERS["worker"] + " worker reviewer")
        if authors and authors[0] not in places.values():
            places["expert"] = authors[0]
        table.ticks = table.header[places["label"]]
        rows = table.frame(list(places.values())).set_axis(list(places), axis=1)
        ids: list[str] = [role for role in ("question", "task") if role in places]
        rows = with_ids(rows, ids, account, settings)
        account.drop("no label", int((rows["label"] == "").sum()))
        rows = rows[rows["label"] != ""]
        rows = rows.assign(task=plain_ids(rows["task"], "task", account))
        if rows["label"].str.startswith("[").any() and (ticks := as_ticks(rows["label"])) is not None:
            rows = rows.assign(label=ticks.map(lambda own: JOIN.join(own) or NOTHING))
        rows = rows.assign(label=merged_labels(rows["label"], settings, account))
        if "expert" in rows:
            rows = _of_one_expert(rows, ids, account)
        truth: pd.Series[Any] = rows.set_index(ids)["label"]
        return account.attached(truth.rename("truth"))


def _of_one_expert(rows: pd.DataFrame, ids: list[str], account: Account) -> pd.DataFrame:
    """Several who judge one task must agree, and then count as one."""
    first = rows["expert"] == rows.groupby(ids)["expert"].transform("first")
    for _, own in rows[(~first).groupby([rows[name] for name in ids]).transform("any")].groupby(ids):
        said = own.groupby("expert", sort=False)["label"].agg(JOIN.join)
        if len({frozenset(map(fold, ticked(one))) for one in said}) > 1:
            raise InputError(
                f"row {own.index[0]} and later ones give task {quoted(own['task'].iloc[0])} conflicting verdicts "
                f"({listed(said)}) by {listed(said.index)}; keep one"
            )
    account.drop("repeated task", int((~first).sum()))
    return rows[first]


def read_workers(path: PathLike, **options: Any) -> pd.DataFrame:
    """Attributes by worker. Takes the options encoding, sheet, skip_malformed and columns of `read_export`."""
    return read_keyed(path, columns.WORKERS, **options)


def read_keyed(path: PathLike, roles: columns.Roles, **options: Any) -> pd.DataFrame:
    """A table of text, indexed by the column that has the one given role."""
    settings, [role] = make_options(options), roles
    with opened(path, roles, settings) as table:
        account = table.account
        places = columns.assign(table.header, roles, settings.columns)
        if role not in places and "id" in map(columns.key, table.header):
            places[role] = columns.place_of(table.header, "id")
        columns.require(table.header, places, role)
        others = [at for at, name in enumerate(table.header) if name and at != places[role]]
        names = pd.Index([table.header[at] for at in others])
        if names.has_duplicates:
            raise InputError(f"two columns are named {listed(names[names.duplicated()])}; rename one")
        cells = table.frame([places[role], *others])
        ids = with_ids(cells[[places[role]]].set_axis([role], axis=1), [role], account, settings)[role]
        ids = plain_ids(ids, role, account)
        values = cells.loc[ids.index, others].set_axis(names, axis=1).set_axis(pd.Index(ids, name=role))
        return account.attached(values.mask(values == ""))


def read_texts(path: PathLike, **options: Any) -> "pd.Series[str]":
    """Each task's text exactly as it is stored, since to trim it or to join its accents would move the offsets."""
    settings, roles = make_options(options), {**columns.TASKS, "text": "sentence content body"}
    with opened(path, roles, settings) as table:
        places = columns.assign(table.header, roles, settings.columns)
        columns.require(table.header, places, *roles)
        batches = [cells for _, cells in table.batches([places[role] for role in roles], False, checked=True)]
        rows = pd.DataFrame(
            {role: [one for own in batches for one in own[at].to_pylist()] for at, role in enumerate(roles)}
        )
        rows = rows.assign(task=rows["task"].map(lambda own: normalize("NFC", own or "").strip())).drop_duplicates()
        rows = with_ids(rows[rows["text"].fillna("") != ""], ["task"], table.account, settings)
        if (twice := rows["task"].duplicated()).any():
            raise InputError(f"task {listed(rows['task'][twice], 3)} has two different texts; keep one")
        return table.account.attached(rows["text"].set_axis(pd.Index(plain_ids(rows["task"], "task", table.account))))
