"""Plain tables of answers: long, with a row per answer, or wide, with a row per task or per worker."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted
from crowdbayes.data.books import fold
from crowdbayes.data.times import parsed_times
from crowdbayes.io import columns
from crowdbayes.io.export import Export, export_of
from crowdbayes.io.options import Options
from crowdbayes.io.table import Table


def read_plain(table: Table, options: Options) -> Export:
    if options.workflow or options.workflow_version or options.gold_from:
        raise InputError(
            "--workflow, --workflow-version and --gold-from are for platform exports; this is a plain table"
        )
    places = columns.assign(table.header, columns.ANSWERS, options.columns)
    unread = set(map(columns.key, table.header)) - set(map(columns.key, options.keep))
    if options.layout != "wide" and {"x", "y"} <= unread:
        advice = "if they are points or boxes, use the command marks, or --kind points or boxes"
        if "label" not in places and {"task", "worker"} <= places.keys():
            raise InputError(f"there are columns for x and y, and none for the label; {advice}")
        table.account.notes.append(f"the columns x and y are not read as positions; {advice}")
    one_id = ("task" in places) != ("worker" in places)
    if options.layout == "wide" and not places.keys() & {"task", "worker"}:
        columns.require(table.header, places, "task")
    if options.layout == "wide" or (options.layout == "auto" and one_id and "label" not in places):
        return _wide(table, places, options)
    columns.require(table.header, places, "task", "worker", "label")
    attributes, kept = _named(table, options.attributes), _named(table, options.keep)
    cells = table.frame(sorted({*places.values(), *attributes.values(), *kept.values()}))
    answers = pd.DataFrame({role: cells[places[role]] for role in columns.ANSWERS if role in places})
    answers = with_ids(answers, [role for role in ("task", "worker", "question") if role in places], table, options)
    table.account.drop("no label", int((answers["label"] == "").sum()))
    answers = answers[(answers["task"] != "") & (answers.get("question", "-") != "")]
    if "time" in answers:
        answers = answers.assign(time=parsed_times(answers["time"].mask(answers["time"] == "")))
    if "answer_id" in answers:
        answers = answers.assign(answer_id=answers["answer_id"].mask(answers["answer_id"] == ""))
    if renamed := [f"{quoted(table.header[at])} as {role}" for role, at in places.items() if table.header[at] != role]:
        table.account.notes.append(f"read the column {', '.join(renamed)}")
    cells = cells.loc[answers.index] if attributes or kept else cells
    more = {"workers": _by(cells, places, "worker", attributes), "tasks": _by(cells, places, "task", kept)}
    return export_of(answers, options, table.account, **more)


def with_ids(rows: pd.DataFrame, ids: Iterable[str], table: Table, options: Options) -> pd.DataFrame:
    """The rows without those that have a label but lack one of the ids."""
    for role in ids:
        bad = (rows[role] == "") & (rows["label"] != "" if "label" in rows else True)
        if bad.any():
            table.account.malformed(rows.index[bad][0], f"has no {role}", options.skip_malformed, int(bad.sum()))
            rows = rows[~bad]
    return rows


def _wide(table: Table, places: dict[str, int], options: Options) -> Export:
    own = min(places.keys() & {"task", "worker"}, key=lambda role: (role not in options.columns, places[role]))
    other = "worker" if own == "task" else "task"
    described = _named(table, [*options.attributes, *options.keep])
    cells = table.frame(range(len(table.header)), ragged=True)
    ids = with_ids(cells[[places[own]]].set_axis([own], axis=1), [own], table, options)
    cells = cells.loc[ids.index]
    others: set[object] = {places[own], places.get("time"), places.get("answer_id"), *described.values()}
    answering = [at for at in cells.columns if at not in others and (cells[at] != "").any()]
    names = pd.Index([table.header[int(at)] for at in answering])
    if options.layout == "auto":
        _check_one_vocabulary(cells[answering].set_axis(names, axis=1), table, places, own)
    if (names == "").any() or names.has_duplicates:
        raise InputError(f"each {other}'s column needs a name of its own; the header has {listed(names, 12)}")
    values = cells[answering].to_numpy(object)
    row, column = np.nonzero(values != "")
    answers = pd.DataFrame({own: ids[own].array[row], other: names[column], "label": values[row, column]})
    answers = answers[["task", "worker", "label"]]
    if "time" in places:
        answers["time"] = parsed_times(cells[places["time"]].mask(cells[places["time"]] == "")).array[row]
    silent = ids[own][(values == "").all(axis=1)]
    table.account.drop("no label", len(silent))
    if own == "task" and len(silent) and "time" not in places:
        answers = pd.concat([answers, pd.DataFrame({"task": silent, "worker": "", "label": ""})])
    table.account.notes.append(f"a row per {own}, and {counted(len(names), f'{other} column')}: {listed(names, 6)}")
    return export_of(answers, options, table.account, **{own + "s": _by(cells, places, own, described)})


def _check_one_vocabulary(cells: pd.DataFrame, table: Table, places: dict[str, int], own: str) -> None:
    """Columns of answers share their labels. One that does not is an attribute, or the table is not wide."""
    counts = [cells.iloc[:, at][cells.iloc[:, at] != ""].value_counts() for at in range(cells.shape[1])]
    counts = [count.groupby(count.index.map(fold)).sum() for count in counts]
    if len(counts) > 1:
        users = pd.concat(counts).index.value_counts()
        shared = users.index[users > max(1, users.max() // 4)]
        alien = [count[count.index.isin(shared)].sum() < count.sum() / 2 for count in counts]
        if not any(alien):
            return
    if len(counts) < 3 or all(alien):
        other = "worker" if own == "task" else "task"
        raise InputError(
            f"found no column for the {other} or the label among {listed(table.header, 12)}; choose them as in "
            f"--column {other}=NAME, or pass --layout wide if each {other} has a column"
        )
    option = "--attribute" if own == "worker" else "--keep"
    raise InputError(
        f"with a row per {own}, the columns {listed(cells.columns[alien])} do not hold the same labels as the others; "
        f"name each column that holds no answers with {option}, or pass --layout wide if they all do"
    )


def _named(table: Table, names: Iterable[str]) -> dict[str, int]:
    return {name: columns.place_of(table.header, name) for name in names}


def _by(cells: pd.DataFrame, places: Mapping[str, int], role: str, named: Mapping[str, int]) -> pd.DataFrame | None:
    """The named columns by task or worker: the first value that each has."""
    if not named:
        return None
    values = pd.DataFrame({name: cells[at] for name, at in named.items()})
    return values.mask(values == "").groupby(cells[places[role]].rename(role), sort=False).first()
