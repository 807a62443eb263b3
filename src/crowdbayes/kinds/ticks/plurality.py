"""The usual figures of a camera-trap survey, from Swanson et al. (2016), and plain votes on a whole workflow."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes.base.sheet import Sheet, positions
from crowdbayes.data.replies import parsed, written
from crowdbayes.kernels.arrays import Offsets, Reals
from crowdbayes.kinds.ticks.part import TickPart
from crowdbayes.kinds.workflow.parts import Finding, Value
from crowdbayes.kinds.workflow.scorer import Examiner, SubjectScorer


class Tally(NamedTuple):
    """One question's votes. The pairs are sorted by subject, and then by falling votes and first arrival."""

    choices: list[str]
    subject: Offsets  # these four are by pair of a subject and a choice that was ticked for it
    choice: Offsets
    votes: Offsets
    wins: Any
    n_answers: Offsets  # these three are by subject
    n_blank: Offsets
    evenness: Reals

    def winners(self) -> list[Value]:
        found: list[Any] = [[] for _ in self.n_answers]
        for subject, choice in zip(self.subject[self.wins].tolist(), self.choice[self.wins].tolist(), strict=True):
            found[subject].append(self.choices[choice])
        return [sorted(names) for names in found]


def tally(part: TickPart, sheet: Sheet, question: str, starts: Offsets, ends: Offsets) -> Tally:
    """A subject is blank if most saw nothing. Otherwise it has the median number of choices of those who saw any,
    rounded up, and they are the ones with the most votes."""
    replies, n = part.coded(sheet.values(question)), len(starts)
    at, owner = positions(starts, ends)
    reply = replies.code[sheet.reply[at]]
    reply, owner = reply[reply >= 0], owner[reply >= 0]
    sizes = np.diff(replies.indptr)[reply]
    n_answers, n_blank = np.bincount(owner, minlength=n), np.bincount(owner[sizes == 0], minlength=n)
    median = pd.Series(sizes[sizes > 0]).groupby(owner[sizes > 0]).median().reindex(range(n), fill_value=0)
    wanted = np.ceil(median.to_numpy()) * (2 * n_blank <= n_answers)

    ticks, answer = positions(replies.indptr[reply], replies.indptr[reply + 1])
    keys = owner[answer] * len(replies.choices) + replies.ticks[ticks]
    pairs, first, votes = np.unique(keys, return_index=True, return_counts=True)
    order = np.lexsort((first, -votes, pairs // len(replies.choices)))
    (subject, choice), votes = np.divmod(pairs[order], len(replies.choices)), votes[order]
    rank = np.arange(len(subject)) - np.searchsorted(subject, subject)
    shares, variety = votes / np.bincount(subject, votes, n)[subject], np.bincount(subject, minlength=n)
    evenness = np.bincount(subject, -shares * np.log(shares), n) / np.log(np.maximum(variety, 2))
    return Tally(replies.choices, subject, choice, votes, rank < wanted[subject], n_answers, n_blank, evenness)


def voted(scorer: SubjectScorer, sheet: Sheet, starts: Offsets, ends: Offsets) -> Any:
    """Each span's label by plurality, following the same branches. A tie goes to the choice that came first."""
    findings, sure = {}, np.ones(len(starts))
    for name, part in scorer.parts.items():
        if isinstance(part, TickPart):
            winners = tally(part, sheet, name, starts, ends).winners()
            code, sets = pd.factorize(np.array([written(names) for names in winners], object))
            values = parsed(sets)
        else:
            given, book = pd.factorize(np.array([one and str(one) for one in sheet.values(name)], object))
            classes = np.array(
                [*(-1 if (c := part.plain(x)) is None else part.choices.index(str(c)) for x in book), -1]
            )
            code, values = _commonest(classes[given][sheet.reply], starts, ends), list(part.choices)
        findings[name] = Finding(code.astype(np.int32), values, sure, 1 - sure, np.zeros((len(code), len(values))), [])
    return Examiner(scorer, sheet).combined(findings, starts, ends).label


def _commonest(named: Any, starts: Offsets, ends: Offsets) -> Any:
    at, owner = positions(starts, ends)
    votes = pd.DataFrame({"owner": owner, "named": named[at]})[named[at] >= 0].value_counts(sort=False).rename("n")
    best = votes.reset_index().sort_values("n", ascending=False, kind="stable").drop_duplicates("owner")
    return best.set_index("owner")["named"].reindex(range(len(starts)), fill_value=0).to_numpy()
