"""The judge of spans. A label is right by the F1 of its exact spans, with their labels."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
import pandas as pd
from scipy.special import expit, logit

from crowdbayes._errors import counted
from crowdbayes.base.judge import Tallied
from crowdbayes.base.sheet import Sheet, positions
from crowdbayes.base.wholes.judge import Combined, Gathered, WholeJudge
from crowdbayes.base.wholes.rows import by_answer, numeric, refuse, stored
from crowdbayes.base.wholes.scorer import WholeScorer
from crowdbayes.data.books import as_words, words
from crowdbayes.kernels.arrays import Codes, Offsets, Reals, normalised
from crowdbayes.kinds.spans.candidates import (
    EXACT,
    FALSE,
    LONGEST,
    MISS,
    NAMED,
    PLACES,
    USUAL,
    Marked,
    candidates,
    marked,
    rates,
    weighed,
)
from crowdbayes.kinds.spans.phrases import reread
from crowdbayes.kinds.spans.texts import from_tags

UNLABELLED = "span"
MOST_SPANS, MOST_LABELS = 20_000, 500  # in one answer; in all
ROUNDS = 8
KEPT = 0.3  # the probability from which a span raises the expected F1


class SpanJudge(WholeJudge):
    columns, example, unit = ("start", "end", "label"), '[[0, 5, "PERSON"], [10, 16, "PLACE"]]', "spans"
    tallied = Tallied("Spans found", "Label", "Spans")
    usual_traits = (*WholeJudge.usual_traits, np.log(USUAL[0]), *logit(USUAL[1:]))
    sure_traits = (-7.0, -12.0, -12.0, 12.0, 12.0)

    def __init__(self, model: Any, texts: Mapping[str, str] | None = None) -> None:
        super().__init__(model)
        self.texts = texts

    def revised(self, labels: Any, details: pd.DataFrame, tasks: pd.Index) -> tuple[Any, pd.DataFrame]:
        if not self.texts or details.empty:
            return labels, details
        texts = [self.texts.get(task, "") if label else "" for task, label in zip(words(tasks), labels, strict=True)]
        details = reread(details, texts, KEPT)
        parts, ends = (
            details[list(self.columns)].to_numpy().tolist(),
            np.searchsorted(details["task"], range(len(tasks) + 1)),
        )
        return np.where(labels == "", "", np.array([stored(parts[a:b]) for a, b in pairwise(ends)], object)), details

    def packed(self, table: pd.DataFrame) -> list[Any]:
        start, end = numeric(table, "start"), numeric(table, "end")
        kept = ~np.isnan(start)
        refuse(table, kept == np.isnan(end), "a span with only one of start and end")
        bad = kept & (
            (start < 0)
            | (end >= LONGEST)
            | (np.nan_to_num(start + end, posinf=0) % 1 > 0)
            | (np.nan_to_num(start) % 1 > 0)
        )
        refuse(table, bad, "an offset that is no whole number of characters from 0")
        refuse(
            table, kept & (end <= start), "a span that does not end after its start; end is the first character past it"
        )
        refuse(table, table.groupby("answer").cumcount() >= MOST_SPANS, f"more than {MOST_SPANS:,} spans")
        labels = pd.Series(as_words(table["label"]) if "label" in table else "", table.index).fillna("").str.strip()
        refuse(table, pd.factorize(labels)[0] > MOST_LABELS, f"one of more than {MOST_LABELS} different labels")
        offsets = (np.nan_to_num(own).astype(np.int64) for own in (start, end))
        return by_answer(table, kept, *offsets, labels.replace("", UNLABELLED).to_numpy(object))

    def tidied(self, table: pd.DataFrame) -> pd.DataFrame:
        return from_tags(table)[0] if "token" in table and "tag" in table else table

    def parsed(self, labels: list[str]) -> Marked:
        return marked(labels)

    def distances(self, replies: Marked, first: Codes, second: Codes) -> Reals:
        return replies.distances(first, second)

    def holds(self, label: str) -> Mapping[str, float]:
        return Counter(span[2] for span in orjson.loads(label))

    def said(self, label: str) -> str:
        return counted(len(orjson.loads(label)), "span")

    def worded(self, labels: Any) -> list[str | None]:
        return [self.said(label) if label else None for label in labels]

    def shown(self, labels: Any) -> dict[str, Any]:
        counts = pd.array([len(orjson.loads(label)) if label else None for label in labels], "Int64")
        return {"label": counts, "spans": np.array(labels, object)}

    def described(self, traits: Reals) -> dict[str, Any]:
        rates = {"miss_rate": traits[MISS], "exact_edges": traits[EXACT], "right_labels": traits[NAMED]}
        false = {"false_spans": PLACES * np.exp(traits[FALSE])}
        return super().described(traits) | {name: expit(own) for name, own in rates.items()} | false

    def learn(self, scorer: WholeScorer, sheet: Sheet, gold: Offsets) -> WholeScorer:
        """Expectation and maximisation. Gold is one more answer, by a worker who never errs."""
        spans, n, sizes = sheet.replies, len(sheet.workers), np.diff(sheet.indptr)
        at, owner = positions(*(ends[kept := (sizes > 1) | (gold >= 0)] for ends in sheet.spans))
        ruled = np.flatnonzero(gold[kept] >= 0)
        order = np.argsort(owner := np.r_[owner, ruled], kind="stable")
        reply, worker = (
            np.r_[sheet.reply[at], gold[kept][ruled]][order],
            np.r_[sheet.worker[at], np.full(len(ruled), n)][order],
        )
        indptr = np.searchsorted(owner[order], np.arange(kept.sum() + 1))
        found = candidates(Gathered(spans, reply, owner[order], indptr, np.zeros(0)))
        traits = np.array([*[self.usual_traits] * (n + 1), self.sure_traits])
        author, n_marks = np.where(worker == n, n + 1, worker), np.bincount(worker, np.diff(spans.indptr)[reply], n + 1)
        people = found._replace(**{name: getattr(found, name)[worker[found.answer] < n] for name in found._fields[3:]})
        shares = normalised(np.bincount(spans.label, minlength=len(spans.names)).astype(float) + 1)
        for _ in range(ROUNDS):
            real, labels = weighed(found, traits[author].T, shares)
            traits[:-1, 1:] = rates(people, real, labels, worker, n_marks[:-1].astype(float), expit(traits[:, MISS]))
            shares = normalised(real @ labels + 1)
        values = np.column_stack([scorer.traits.values, traits[:-1, 1:]])
        return replace(
            scorer,
            traits=scorer.traits._replace(values=values),
            crowd=dict(zip(spans.names, shares.tolist(), strict=True)),
        )

    def combined(self, answers: Gathered) -> Combined:
        spans, n, found = answers.replies, len(answers.indptr) - 1, candidates(answers)
        known = self.scorer.crowd if self.scorer else {}
        shares = np.array([known.get(name, min(known.values(), default=1.0)) for name in spans.names])
        whole = np.append(
            shares,
            [sum(known.values()) - sum(known.get(name, 0) for name in spans.names)]
            * bool(known.keys() - set(spans.names)),
        )
        real, labels = weighed(found, answers.traits, normalised(whole) if len(whole) else whole)
        label = labels[:, : len(shares)].argmax(axis=1).astype(np.int32) if len(real) else np.zeros(0, np.int32)
        chance, alone = real * labels[np.arange(len(real)), label], (np.diff(answers.indptr) == 1)[found.task]
        kept = _apart(found.start, found.end, np.where(alone, 1 + chance, real))
        task, start, end = found.task[kept], found.start[kept] % LONGEST, found.end[kept] % LONGEST
        ends = np.searchsorted(task, np.arange(n + 1))
        own = start, end, label[kept]
        starts, stops, names = (np.r_[pair] for pair in zip(spans[1:4], own, strict=True))
        both = Marked(np.r_[spans.indptr, spans.indptr[-1] + ends[1:]], starts, stops, names, spans.names)
        apart = both.distances(answers.reply, (len(spans.indptr) - 1 + answers.owner).astype(np.int32))

        def written() -> list[str]:
            parts = list(zip(start.tolist(), end.tolist(), spans.names[own[2]], strict=True))
            return [stored(parts[first:last]) for first, last in pairwise(ends)]

        def details(shared: Reals) -> pd.DataFrame:
            columns = {"task": task, "start": start, "end": end, "label": spans.names[own[2]]}
            n_marks = np.bincount(found.candidate, found.exact, len(real))[kept].astype(np.int64)
            return pd.DataFrame(columns | {"confidence": chance[kept] * (1 - shared[task] / 2), "n_marks": n_marks})

        return Combined(written, apart, details)


def _apart(start: Offsets, end: Offsets, merit: Reals) -> Offsets:
    """The spans that are likely enough, in order. Of two that overlap, the likelier stays."""
    kept: list[int] = []
    likely = np.flatnonzero(merit > KEPT)
    for at in likely[np.argsort(start[likely], kind="stable")].tolist():
        if not kept or end[kept[-1]] <= start[at]:
            kept.append(at)
        elif merit[at] > merit[kept[-1]]:
            kept[-1] = at
    return np.array(kept, np.int64)
