"""Files that each come from one person, or from a project or an installation of their own."""

import shlex
from collections.abc import Mapping

import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.wide import is_verdict
from crowdbayes.io.account import Account
from crowdbayes.io.options import Options
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Submissions

Parts = Mapping[Source, Submissions]
REMEDY = "if each file is one worker's, pass --worker-per-file"


def settle_workers(parts: Parts, options: Options, account: Account) -> None:
    parts = {source: part for source, part in parts.items() if len(part.rows)}
    apart = len(parts) > 1 and _from_other_installations(parts)
    if options.worker_per_file or apart:
        for source, part in parts.items():
            shared = not options.worker_per_file and part.rows["worker"].nunique() > 1
            part.rows["worker"] = f"{source.name}:" + part.rows["worker"] if shared else source.name
            part.rows["answer_id"] = f"{source.name}:" + part.rows["answer_id"] if _has_ids(part) else None
            part.rows = part.rows.dropna(axis=1, how="all")
        if not options.worker_per_file:
            account.notes.append("the files use the same ids for different answers, so each has workers of its own")
    elif any(part.nameless for part in parts.values()):
        _check_nameless(parts)
        account.notes.append(f"each file is taken for a worker: {listed(source.name for source in parts)}")
    elif len(parts) > 1:
        _check_one_user(parts)
    if len(parts) > 1 and "task" not in options.columns:
        _check_tasks(parts, apart or options.worker_per_file, account)


def _has_ids(part: Submissions) -> bool:
    return "answer_id" in part.rows and bool(part.rows["answer_id"].notna().any())


def _from_other_installations(parts: Parts) -> bool:
    """Each installation counts from 1. An answer that is exported twice keeps the time at which it was made."""
    own = [part.rows for part in parts.values() if len(part.contents) and _has_ids(part) and "time" in part.rows]
    if len(own) < 2:
        return False
    made = pd.concat(rows[["answer_id", "time"]] for rows in own).dropna().drop_duplicates()
    return bool(made["answer_id"].duplicated().any())


def _check_nameless(parts: Parts) -> None:
    """Only files that all lack a worker, and that judge the same tasks once each, are clearly one for each worker."""
    tasks = [part.rows["task"].drop_duplicates() for part in parts.values()]
    for source, part in parts.items():
        if part.nameless and is_verdict(source.name):
            raise InputError(f"{source.shown} has no column for the worker; if it is the truth, pass it with --truth")
        repeats = any(part.rows["task"].iloc[said.index].duplicated().any() for said in part.said.values())
        if part.nameless and (repeats or not all(one.nameless for one in parts.values())):
            raise InputError(f"{source.shown} has no column for the worker; add one, or {REMEDY}")
    if len(parts) > 1 and not pd.concat(tasks).duplicated().any():
        raise InputError(f"there is no column for the worker, and the files share no task; add one, or {REMEDY}")


def _check_one_user(parts: Parts) -> None:
    """People who each work alone may all be user 1, or admin."""
    if len(users := {worker for part in parts.values() for worker in part.rows["worker"].unique()}) > 1:
        return
    said = (
        pd.concat(
            pd.DataFrame(
                {"task": part.rows["task"].array[own.index], "question": name, "label": own.astype(str).array}
            ).drop_duplicates(["task", "question"])
            for part in parts.values()
            for name, own in part.said.items()
        )
        if any(part.said for part in parts.values())
        else None
    )
    if said is not None and said.drop_duplicates().duplicated(["task", "question"]).any():
        raise InputError(
            f"the files disagree under the one worker {listed(users)}; {REMEDY}, and otherwise name only the latest"
        )


def _check_tasks(parts: Parts, own_ids: bool, account: Account) -> None:
    """Projects that hold the same items may number them differently."""
    tables = [part.contents for part in parts.values() if len(part.contents)]
    names = [
        name for name in (tables[0] if tables[1:] else ()) if all(name in own and own[name].is_unique for own in tables)
    ]
    for name in names:
        pairs = pd.concat(own[name] for own in tables).rename("value").rename_axis("id").reset_index().drop_duplicates()
        renumbered, flag = pairs["value"].duplicated().any(), f"--column {shlex.quote(f'task={name}')}"
        if (twice := pairs["id"].duplicated()).any() and (renumbered or own_ids):
            raise InputError(
                f"the task {quoted(pairs['id'][twice].iloc[0])} has another {quoted(name)} in another file; match the "
                f"tasks with {flag}, or by their numbers with --column task=id"
            )
        if renumbered:
            account.notes.append(f"the files share {quoted(name)} under other ids; to match their tasks, pass {flag}")
            return
