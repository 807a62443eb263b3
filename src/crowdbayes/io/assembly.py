"""From submissions to an export: what is the same for every format."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted
from crowdbayes.data.books import fold
from crowdbayes.data.free_text import is_free_text
from crowdbayes.data.replies import NO, UNNAMED, YES, ticked
from crowdbayes.io.account import Account
from crowdbayes.io.export import Export, agreed, chosen_questions, constant, merged_labels, of_questions, spellings
from crowdbayes.io.ids import plain_ids
from crowdbayes.io.options import Options
from crowdbayes.io.submissions import Said, Submissions
from crowdbayes.io.wholes import exported_parts
from crowdbayes.io.zooniverse.scan import LOGGED_OUT

MARK_COLUMNS = ["tile", "worker", "x", "y", "label", "width", "height", "question"]
Question = tuple[str, str | None, "pd.Series[Any]"]  # the form's question, the option of it if any, and the labels


def assembled(found: Submissions, options: Options, account: Account) -> Export:
    if not account.rows and not found.said:
        raise InputError("there are no rows")
    rows = _identified(found.rows, account)
    if options.kind and not (found.said and options.kind == "text"):
        return exported_parts(found, rows, options, account)
    if options.question and list(found.said) == [""]:
        raise InputError("there is no question column to choose from; leave out --question")
    every = dict(_questions(found, options, account))
    drawings = list(found.marks["question"].unique()) if len(found.marks) else []
    chosen = chosen_questions([*every, *drawings], options)
    questions = {name: every[name] for name in sorted(every) if name in chosen}
    if not questions and not drawings:
        aside = [f"set aside {n:,}: {reason}" for reason, n in account.set_aside.items()]
        raise InputError(
            "no row holds a choice or a mark" + "".join(f"; {note}" for note in aside + account.notes[-2:])
        )
    export = Export(account, {}, workers=constant(found.attributes, rows["worker"]))
    export.tasks = constant(found.fields.filter(list(options.keep)), rows["task"])
    used = np.zeros(len(rows), bool)
    for _, _, labels in questions.values():
        used[labels.index[labels.notna()]] = True
    if drawings and (options.marks or not questions):
        wanted = [name for name in drawings if name in chosen] * bool(options.question)
        export.marks = of_questions(_marks(found, rows, options, account), replace(options, question=wanted), account)
        sizes = found.marks.reindex(columns=["image_width", "image_height"]).set_axis(["width", "height"], axis=1)
        sizes, used[:] = sizes.dropna(), True
        export.sizes = sizes.groupby(pd.Index(rows["task"].array[sizes.index], name="task"), sort=False).first()
    elif drawings:
        account.notes.append(f"left out {counted(len(found.marks), 'drawn mark')}; see convert --marks")
    n_used = _n_rows(rows, used)
    account.drop("no answer to the chosen questions" if options.question else found.silence, _n_rows(rows) - n_used)
    if options.gold_from and questions:
        experts = used & (options.gold_from == "expert") & ("expert" in rows and rows["expert"].eq(True).to_numpy())
        export.gold = _gold(found, rows, questions, experts, options, account)
        account.drop("ground truth, used as gold", n_used - _n_rows(rows, used & ~experts))
        questions = {name: (*one[:2], one[2][~experts[one[2].index]]) for name, one in questions.items()}
    rows = rows.filter(["task", "worker", "time", "answer_id"]).reset_index(drop=True)
    export.parts = {name: partial(_answers, rows, labels, account) for name, (_, _, labels) in questions.items()}
    if len(found.follow_ups.columns) or any(option for _, option, _ in questions.values()):
        export.follow_ups = list(found.follow_ups.columns)
        export.compact = partial(_compact, rows, questions, found.follow_ups)
    export.n_answers = sum(len(labels) for _, _, labels in questions.values()) * (len(questions) > 1)
    return export


def _identified(rows: pd.DataFrame, account: Account) -> pd.DataFrame:
    ids = [role for role in ("task", "worker", "answer_id") if role in rows and rows[role].notna().any()]
    rows = rows.assign(**{role: plain_ids(rows[role], role, account) for role in ids})
    within = list(rows.columns.intersection(["task", "question"]))
    if "scope" in rows and (split := rows.groupby(within)["scope"].transform("nunique") > 1).any():
        n, rows["task"] = rows["task"][split].nunique(), rows["task"].mask(split, rows["task"] + "#" + rows["scope"])
        account.notes.append(
            f"parted {counted(n, 'id')} with more than one task, as in {quoted(rows['task'][split].iloc[0])}"
        )
    if "answer_id" in ids and _repeats(rows["answer_id"]):
        given = rows[rows["answer_id"].notna() & ~rows["worker"].str.startswith(LOGGED_OUT)]
        if given.drop_duplicates(["answer_id", "task", "worker"]).duplicated(["answer_id", "task"]).any():
            account.notes.append("the answers' ids are not used, since workers share them")
            rows = rows.drop(columns="answer_id")
    return rows


def _repeats(ids: "pd.Series[Any]") -> bool:
    """By sorting, since a hash table of millions of ids would be the largest thing in a read."""
    ordered = ids.dropna().sort_values().array
    return bool(np.any(ordered[1:] == ordered[:-1]))


def _questions(found: Submissions, options: Options, account: Account) -> Iterator[tuple[str, Question]]:
    """A multiple choice is a question of yes or no for each option. Free text is left out, unless it is asked for."""
    for name, said in found.said.items():
        plain = pd.api.types.infer_dtype(said) in ("string", "empty")
        if not plain or len(found.said) > 1:
            given: Any = (
                said.value_counts().to_dict() if plain else Counter(label for one in said for label in _ticks(one))
            )
            if (
                not (options.question or options.kind)
                and len(found.said) + len(found.marks) > 1
                and is_free_text(given, name)
            ):
                account.notes.append(f"{quoted(name)} is free text, and is left out unless --question asks for it")
                continue
        if plain:
            yield name, (name, None, merged_labels(said.infer_objects(), options, account))
            continue
        codes, distinct = pd.factorize(said)
        if name in found.options or any(len(_ticks(one)) > 1 for one in distinct):
            spelled = spellings(dict.fromkeys(found.options.get(name, ()), 0) | given, options, account)
            ticks, answered = [{spelled[label] for label in _ticks(one)} for one in distinct], (said != "").to_numpy()
            for option in set(spelled.values()) - {""}:
                chosen = np.array([option in one for one in ticks], np.int8)[codes[answered]]
                labels = pd.Series(pd.Categorical.from_codes(chosen, pd.Index([NO, YES])), said.index[answered])
                yield f"{name or UNNAMED}:{option}", (name, option, labels)
        elif given:
            said = said[said.map(lambda one: one != ())]
            labels = pd.Series(["".join(one) for one in said], said.index)
            yield name, (name, None, merged_labels(labels, options, account))


def _compact(rows: pd.DataFrame, questions: dict[str, Question], follow_ups: pd.DataFrame) -> pd.DataFrame:
    """A row for each answer to each of the form's questions, with all of its ticks in one cell."""
    said: dict[str, pd.Series[Any]] = {}
    for name, option, labels in questions.values():
        if option is None:
            said[name] = labels
            continue
        ticks = said.setdefault(name, pd.Series(dtype=object))
        if ticks.empty:
            said[name] = ticks = pd.Series([[] for _ in range(len(labels))], labels.index, object)
        for own in ticks[(labels == YES).to_numpy()]:
            own.append(option)
    given = pd.concat(
        [labels.astype(object).to_frame("label").assign(question=name or UNNAMED) for name, labels in said.items()]
    )
    return rows.join(given, how="inner").join(follow_ups).sort_index(kind="stable").reset_index(drop=True)


def _ticks(said: Said) -> Collection[str]:
    return dict.fromkeys([said] * bool(said) if isinstance(said, str) else said)


def _answers(rows: pd.DataFrame, labels: "pd.Series[Any]", account: Account) -> pd.DataFrame:
    frame = (
        rows.copy() if labels.index.equals(rows.index) else rows.take(labels.index.to_numpy()).reset_index(drop=True)
    )
    ticks = isinstance(labels.dtype, pd.CategoricalDtype)  # which are kept small until they are wanted
    frame.insert(2, "label", (labels.astype(labels.cat.categories.dtype) if ticks else labels).reset_index(drop=True))
    return account.numbered(frame)


def _n_rows(rows: pd.DataFrame, which: Any = slice(None)) -> int:
    """How many of the files' rows these come from."""
    return int(np.count_nonzero(np.bincount(rows.index.to_numpy()[which])))


def _marks(found: Submissions, rows: pd.DataFrame, options: Options, account: Account) -> pd.DataFrame:
    """A row for each mark, and one without a position for each submission that has none."""
    drawn = found.marks.assign(label=merged_labels(found.marks["label"], options, account))
    marks = rows[["task", "worker"]].rename(columns={"task": "tile"}).reset_index(drop=True).join(drawn)
    return marks.reindex(columns=MARK_COLUMNS + ["outline"] * ("outline" in drawn)).reset_index(drop=True)


def _gold(
    found: Submissions,
    rows: pd.DataFrame,
    questions: dict[str, Question],
    experts: Any,
    options: Options,
    account: Account,
) -> "pd.Series[Any]":
    asked = list(dict.fromkeys(name for name, _, _ in questions.values()))
    known = found.known
    if options.gold_from != "expert" and options.gold_from in found.fields:
        if len(asked) > 1:
            raise InputError(f"--gold-from needs one question; choose among {listed(asked)} with --question")
        known = {asked[0]: found.fields[options.gold_from].dropna()}
    renamed = options.renamed

    def label(said: Said, option: str | None) -> str:
        own = ticked(said) if option and isinstance(said, str) else _ticks(said)
        ticks = [renamed.get(fold(tick), tick) for tick in own]
        return "".join(ticks) if option is None else YES if fold(option) in map(fold, ticks) else NO

    gold = {}
    for name, (own, option, labels) in questions.items():
        given = known.get(own, labels[:0])
        given = pd.concat([labels[experts[labels.index]], given[given != ""].map(partial(label, option=option))])
        given = given[given.notna() & (given != "")]
        gold[name] = given.set_axis(pd.Index(rows["task"].array[given.index], name="task"))
    if options.gold_from == "expert" and not any(map(len, gold.values())):
        raise InputError("no answer is marked as ground truth; name a field of the tasks for --gold-from instead")
    whole = agreed(pd.concat(gold, names=["question"]), account)
    whole.attrs["declared"] = [  # an expert on the platform chose from what it offered
        one
        for _, option, labels in questions.values()
        for one in ([option] if option else labels[experts[labels.index]].unique())
    ]
    return account.numbered(whole.droplevel(0) if len(questions) == 1 else whole)
