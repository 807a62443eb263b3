"""All that one file of answers holds."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted
from crowdbayes.data.books import fold, text
from crowdbayes.data.numerals import numerals
from crowdbayes.data.replies import Branches
from crowdbayes.io.account import Account
from crowdbayes.io.options import Options


@dataclass(repr=False)
class Export:
    """What `read_export` returns. `PerQuestion` takes it as it is, and then builds one question's answers at a time.

    Attributes:
        answers: task, worker and label; also time, answer_id and question where the file has them.
        questions: The questions' names. Empty for a plain table with no question column.
        gold: Known classes by task, or by (question, task) if there are several questions; or None.
        workers: The attributes that the file gives, by worker; or None.
        tasks: The fields asked for with keep, by task; or None.
        marks: Drawn marks, if asked for with marks=True or if the file holds nothing else; or None.
        account: What became of each row.
    """

    account: Account
    parts: Mapping[str, Callable[[], pd.DataFrame]]  # by question; "" stands for a question with no name
    gold: "pd.Series[Any] | None" = None
    workers: pd.DataFrame | None = None
    tasks: pd.DataFrame | None = None
    marks: pd.DataFrame | None = None
    n_answers: int = 0
    whole: Callable[[], pd.DataFrame] | None = None  # the classifications, where the parts leave something out
    compact: Callable[[], pd.DataFrame] | None = None  # or else the answers with their ticks in one cell,
    follow_ups: list[str] = field(default_factory=list)  # and with these further columns
    surveys: list[str] = field(default_factory=list)  # the questions that the platform calls so
    shortcuts: dict[str, str] = field(default_factory=dict)  # tick boxes, and the question that each stands in for
    branches: Branches | None = None
    sizes: pd.DataFrame | None = None  # of the images that have marks: width and height by task
    aliases: Callable[[], Mapping[str, str]] = dict  # workers by the ids under which their answers come live

    @property
    def questions(self) -> list[str]:
        return [question for question in self.parts if question]

    @cached_property
    def answers(self) -> pd.DataFrame:
        if self.n_answers > 2e7:
            import psutil

            if 80 * self.n_answers > psutil.virtual_memory().available:
                raise InputError(
                    f"{self.n_answers:,} answers to {len(self.parts)} questions do not fit in memory as one table; "
                    "choose a question, or pass the export itself to PerQuestion"
                )
        frames = list(self.frames())
        answers = frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)
        return self.account.attached(answers)

    def __repr__(self) -> str:
        return str(self.account)

    def frames(self) -> Iterator[pd.DataFrame]:
        if not self.parts:
            raise InputError(
                f"{self.account.source} holds drawn marks and no choices; use the command marks, or heatmap"
            )
        for code, part in enumerate(self.parts.values()):
            frame = part()
            if len(self.parts) > 1:
                frame = frame.assign(
                    question=pd.Categorical.from_codes(np.full(len(frame), code), pd.Index(self.parts))
                )
            yield frame


def chosen_questions(names: list[str], options: Options, holds: str = "") -> list[str]:
    """The questions that the user asked for. "T0" includes "T0:deer"."""

    def matches(name: str, wanted: str) -> bool:
        return fold(name) == fold(wanted) or fold(name).startswith(fold(wanted) + ":")

    for wanted in options.question:
        if not any(matches(name, wanted) for name in names):
            raise InputError(f"there is no question {quoted(wanted)}; the file holds {holds or listed(names, 20)}")
    return [name for name in names if not options.question or any(matches(name, w) for w in options.question)]


def spellings(counts: Mapping[str, int], options: Options, account: Account) -> dict[str, str]:
    """What each label becomes: the user's own wording, and then the commonest of the spellings that fold alike."""
    if options.kind == "text":  # whose letter case is part of the answer
        return {label: label for label in counts}
    renamed = options.renamed
    targets = {label: renamed.get(fold(label), label) for label in counts}
    best: dict[str, str] = {fold(new): new for new in renamed.values()}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        best.setdefault(fold(targets[label]), targets[label].strip())
    result = {label: best[fold(target)] for label, target in targets.items()}
    changed = [f"{quoted(old)} as {quoted(new)}" for old, new in result.items() if old != new]
    note = f"read the label {', '.join(changed[:8])}" + ", ..." * (len(changed) > 8)
    if changed and note not in account.notes:
        account.notes.append(note)
    return result


def merged_labels(labels: "pd.Series[Any]", options: Options, account: Account) -> "pd.Series[Any]":
    """Labels with one spelling each, and missing where they are empty."""
    if options.decimal:
        labels = _plain_numbers(labels, options.decimal)
        account.decimal = "."
    codes, distinct = pd.factorize(labels)
    counts = dict(zip(distinct, np.bincount(codes, minlength=len(distinct)).tolist(), strict=True))
    new = pd.Index([label or None for label in spellings(counts, options, account).values()], dtype=labels.dtype)
    return pd.Series(new.take(codes), index=labels.index, name=labels.name)


def _plain_numbers(labels: "pd.Series[Any]", decimal: str) -> "pd.Series[Any]":
    """With a decimal point and no separator of thousands, so that a converted table needs no option."""
    given = labels.copy()
    given.attrs["decimal"] = decimal
    values = pd.Series(numerals(given, "row")[0], labels.index)
    respelled = np.isfinite(values) & ~labels.str.fullmatch(r"[-+]?\d+").astype(bool)
    return labels.mask(respelled, values[respelled].map(text)) if respelled.any() else labels


def constant(values: pd.DataFrame, ids: "pd.Series[Any]") -> pd.DataFrame | None:
    """By task or worker, the one value that each has of each field. values is indexed by position among the ids."""
    if values.columns.empty:
        return None
    owners = pd.Index(ids.array[values.index], name=ids.name)
    values = values.mask(values == "").set_axis(owners)
    for name, column in values.items():
        given = column[column.groupby(level=0).transform("nunique").to_numpy() > 1].dropna()
        if (varies := given.map(fold).groupby(level=0, sort=False).nunique() > 1).any():
            raise InputError(
                f"the {ids.name} {quoted(owner := varies.idxmax())} has more than one {quoted(name)} "
                f"({listed(given[given.index == owner].unique(), 3)}), so that is no field of the {ids.name}; "
                "correct it, or choose another"
            )
    return values.groupby(level=0, sort=False).first()


def agreed(gold: "pd.Series[Any]", account: Account) -> "pd.Series[Any]":
    """One class for each task, from experts' answers indexed by (question, task). Disputed tasks have none."""
    repeated = pd.DataFrame({"key": gold.index.to_flat_index(), "label": gold.map(fold).array}).duplicated()
    distinct = gold[~repeated.to_numpy()]
    # The options of one question, as in T0:deer, are one verdict.
    keys = pd.MultiIndex.from_arrays(
        [distinct.index.get_level_values(0).str.split(":").str[0], distinct.index.get_level_values(1)]
    )
    disputed = keys.isin(keys[distinct.index.duplicated()])
    if disputed.any():
        n_tasks = keys[disputed].get_level_values(1).nunique()
        account.notes.append(f"no gold for {counted(n_tasks, 'task')} where experts differ")
    return pd.Series(distinct[~disputed], name="truth")


def of_questions(marks: pd.DataFrame, options: Options, account: Account) -> pd.DataFrame:
    """The marks for the questions that the user asked for. One for another question still shows a view."""
    if "question" not in marks or not options.question:
        return marks
    named = marks["question"]
    other = named.notna() & ~named.isin(chosen_questions(list(named.dropna().unique()), options))
    if other.any():
        account.notes.append(f"left out {counted(int(other.sum()), 'mark')} for other questions")
    emptied = marks.columns.intersection(["x", "y", "width", "height", "outline", "label", "question"])
    return marks.assign(**{str(name): marks[name].mask(other) for name in emptied})
