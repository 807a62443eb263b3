"""Every span that somebody marked, what each worker did about it, and which are real. docs/spans.md has the model."""

from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
from scipy.special import expit, logit, logsumexp

from crowdbayes import _core
from crowdbayes.base.sheet import positions
from crowdbayes.base.wholes.judge import Gathered
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals

LONGEST = 1 << 31  # characters in a text
PLACES = 3.0  # there are so many places that might be taken for a span, for each real one
VARIANTS = 4.0  # and so many ways in which to get its edges wrong
USUAL = np.array([0.04, 0.25, 0.85, 0.9])  # rates of false spans, misses, exact edges and right labels
RECORD = 10.0  # the spans that the crowd's rates are worth beside a worker's own
CROWD = 100.0  # the spans that the usual rates are worth. With less, a small crowd can explain all its spans away
# The columns of the traits. The last three are log-odds, and FALSE is the logarithm of a rate.
FALSE, MISS, EXACT, NAMED = 1, 2, 3, 4


class Marked(NamedTuple):
    """Some answers' spans, each answer's in order."""

    indptr: Offsets
    start: Offsets
    end: Offsets
    label: Codes
    names: Any

    def distances(self, first: Codes, second: Codes) -> Reals:
        """1 less the F1 of the exact spans with their labels."""
        key = (
            pd.MultiIndex.from_arrays([self.start, self.end, self.label]).factorize()[0]
            if len(self.start)
            else self.start
        )
        parts = [positions(self.indptr[own], self.indptr[own + 1]) for own in (first, second)]
        one, other = (owner * (len(key) + 1) + key[at] for at, owner in parts)
        both = np.bincount(parts[0][1], np.isin(one, other), len(first))
        sizes = np.diff(self.indptr)[first] + np.diff(self.indptr)[second]
        return np.asarray(np.where(sizes > 0, 1 - 2 * both / np.maximum(sizes, 1), 0.0))


def marked(labels: list[str]) -> Marked:
    given = [orjson.loads(label or "[]") for label in labels]
    flat = np.array([span for own in given for span in own], object).reshape(-1, 3)
    label, names = pd.factorize(flat[:, 2], sort=True)
    indptr = np.cumsum([0, *map(len, given)], dtype=np.int64)
    return Marked(indptr, flat[:, 0].astype(np.int64), flat[:, 1].astype(np.int64), label.astype(np.int32), names)


class Candidates(NamedTuple):
    """The distinct spans of each task, in the order of their ends. Each meets each answer to its task."""

    task: Offsets
    start: Offsets  # these two count on through the tasks
    end: Offsets
    candidate: Offsets  # the rest are by meeting
    answer: Offsets
    hit: Flags  # whether the answer has a span that overlaps it
    exact: Flags
    label: Codes  # of the span that overlaps most
    inside: Reals  # the share of that span which lies in it


def candidates(answers: Gathered) -> Candidates:
    spans = answers.replies
    at, answer = positions(spans.indptr[answers.reply], spans.indptr[answers.reply + 1])
    start, end = (answers.owner[answer] * LONGEST + own[at] for own in (spans.start, spans.end))
    last, first = np.unique(np.column_stack([end, start]), axis=0).T
    task = first // LONGEST
    who, candidate = positions(answers.indptr[task], answers.indptr[task + 1])
    # An answer's spans are in the order of their starts, so those that overlap a candidate lie in one stretch.
    own_start, own_end = (answer * LONGEST + own[at] for own in (spans.start, spans.end))
    low, high = (who * LONGEST + own[candidate] % LONGEST for own in (first, last))
    reach = np.searchsorted(np.maximum.accumulate(own_end), low, "right")
    span, meeting = positions(reach, np.maximum(np.searchsorted(own_start, high), reach))
    both = np.maximum(np.minimum(own_end[span], high[meeting]) - np.maximum(own_start[span], low[meeting]), 0)
    overlap = both / (np.maximum(own_end[span], high[meeting]) - np.minimum(own_start[span], low[meeting]))
    best = np.lexsort((overlap, meeting))
    found, label, inside = np.zeros(len(who)), np.zeros(len(who), np.int32), np.zeros(len(who))
    found[meeting[best]], label[meeting[best]] = overlap[best], spans.label[at][span[best]]
    inside[meeting[best]] = (both / (own_end - own_start)[span])[best]
    return Candidates(task, first, last, candidate, who, found > 0, found == 1, label, inside)


def weighed(found: Candidates, traits: Reals, shares: Reals) -> tuple[Reals, Reals]:
    """Each candidate's probability, and that of each label if it is real. traits are by answer, and shares by label."""
    miss, exact, named = (expit(traits[column])[found.answer] for column in (MISS, EXACT, NAMED))
    edges, n = np.where(found.exact, exact, (1 - exact) / VARIANTS), len(found.task)
    logs = np.where(found.hit, np.log((1 - miss) * edges) - found.inside * traits[FALSE][found.answer], np.log(miss))
    # A label is right, or else drawn from the others by how common they are. A false span's is drawn from all.
    hit, common = found.hit & (len(shares) > 1), shares[found.label] if len(shares) else found.inside
    wrong = np.log((1 - named[hit]) / (1 - common[hit] + 1e-9))
    scores = np.tile(np.log(shares), (n, 1)) + np.bincount(found.candidate[hit], wrong, n)[:, None]
    np.add.at(scores, (found.candidate[hit], found.label[hit]), np.log(named[hit] / common[hit]) - wrong)
    total = logsumexp(scores, axis=1) if n else np.zeros(0)
    order, chance = np.argsort(found.start, kind="stable").astype(np.int32), np.empty(n)
    before, after = np.searchsorted(found.end, found.start, "right"), np.searchsorted(found.start[order], found.end)
    odds = np.bincount(found.candidate, logs, n) + total - np.log(PLACES)
    _core.span_marginals(odds, before.astype(np.int32), order, after.astype(np.int32), chance)
    return chance, np.exp(scores - total[:, None])


def rates(found: Candidates, real: Reals, labels: Reals, worker: Codes, n_marks: Reals, miss: Reals) -> Reals:
    """(workers + 1, the last four traits). n_marks is by worker, and so is miss, their rate so far."""
    chance, who, n = real[found.candidate], worker[found.answer], len(n_marks)

    def count(values: Any) -> Reals:
        return np.bincount(who, chance * values, n).astype(float)

    # Each real span stands for some more, which all of its task's workers missed.
    none = np.minimum(np.exp(np.bincount(found.candidate, np.log(miss[who]), len(real))), 0.5)
    offered, hits = count(1 / (1 - none)[found.candidate]), count(found.hit)
    right = count(found.hit * labels[found.candidate, found.label]) if len(who) else hits
    events = np.maximum(n_marks - count(found.inside), 0), offered - hits, count(found.exact), right
    columns = []
    for own, trials, guess in zip(
        events, (PLACES * np.maximum(offered, n_marks), offered, hits, hits), USUAL, strict=True
    ):
        crowd = (own.sum() + CROWD * guess) / (trials.sum() + CROWD)
        columns.append(np.clip(np.append((own + RECORD * crowd) / (trials + RECORD), crowd), 1e-4, 1 - 1e-4))
    return np.column_stack([np.log(columns[0]), *map(logit, columns[1:])])
