"""What replays and rehearsals of whole subjects share: their pilot model, their scores and the rules by votes."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, RareClassWarning, listed, warn
from crowdbayes.base.sheet import Sheet
from crowdbayes.base.votes import leads
from crowdbayes.data.answers import Coded
from crowdbayes.data.replies import parsed
from crowdbayes.kernels.arrays import Flags, Offsets
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.classes.metrics import RECALL_LOSS
from crowdbayes.kinds.ticks.plurality import voted
from crowdbayes.kinds.workflow.scorer import SubjectScorer
from crowdbayes.kinds.workflow.truth import by_subject, known, whole_label


class Marker:
    """Scores labels against some that are taken as true. A subject whose true label is None is not scored."""

    def __init__(self, scorer: SubjectScorer, actual: Any, n_answers: int) -> None:
        self.scorer, self.n_tasks, self.n_answers = scorer, len(actual), n_answers
        self.scored = np.flatnonzero(pd.notna(actual))
        if not len(self.scored):
            raise InputError("no task has truth that is not also gold, so nothing can be scored")
        self._actual, self._named = actual[self.scored].tolist(), dict[str, set[str]]()
        self.sizes = Counter(name for label in self._actual for name in self._names(label))

    def __call__(self, labels: Any, paid: float) -> "pd.Series[float]":
        right, found = 0, Counter[str]()
        for (true, given), n in Counter(zip(self._actual, labels[self.scored].tolist(), strict=True)).items():
            right += n * (self._names(true) == self._names(given))
            found.update(dict.fromkeys(self._names(true) & self._names(given), n))
        figures = {"answers_used": paid / self.n_tasks, "share": paid / self.n_answers}
        recalls = {f"recall_{name}": found[name] / n for name, n in sorted(self.sizes.items())}
        return pd.Series(figures | {"accuracy": right / len(self.scored)} | recalls)

    def check_rare(self, stopped: Any, full: Any, remedy: str) -> None:
        """Warns if a saving costs the rarer half of the choices their recall. Each alone is in too few subjects."""
        rare = dict(self.sizes.most_common()[(len(self.sizes) + 1) // 2 :])
        total = sum(rare.values())
        now, before = (sum(row[f"recall_{name}"] * n for name, n in rare.items()) for row in (stopped, full))
        if before - now > max(RECALL_LOSS * total, 1.5):
            warn(
                f"the saving comes at the cost of the rare classes, such as {listed(reversed(rare), 3)}: their recall "
                f"falls from {before / total:.0%} to {now / total:.0%}; {remedy}",
                RareClassWarning,
            )

    def _names(self, label: str | None) -> set[str]:
        """What a label says, in the words of the recall columns."""
        if (label := label or "{}") not in self._named:
            scorer, [said] = self.scorer, parsed([label])
            pairs = [
                (name, word)
                for name in scorer.required
                if name in said
                for word in (
                    said[name] if isinstance(said[name], list) and said[name] else [scorer.word(name, said[name])]
                )
            ]
            self._named[label] = {word if len(scorer.required) == 1 else f"{name}:{word}" for name, word in pairs}
        return self._named[label]


def truth_marker(scorer: SubjectScorer, truth: Any, tasks: pd.Index, n_answers: int, scored: Flags) -> Marker:
    """It scores the required questions that the truth speaks of."""
    entries = known(truth, scorer, "the truth")
    covered = [name for name in scorer.required if any(name in own for own in entries.values())]
    scorer = replace(scorer, required=covered or scorer.required)
    actual = np.array([whole_label(scorer, own) for own in by_subject(entries, tasks, "the truth")], object)
    actual[~scored] = None
    return Marker(scorer, actual, n_answers)


def reordered(sheet: Sheet, answers: Coded, order: Offsets) -> Sheet:
    return replace(sheet, worker=answers.worker[order], reply=answers.label[order])


def vote_rules(scorer: SubjectScorer, sheet: Sheet, settings: list[int]) -> dict[tuple[str, Any], tuple[Any, int]]:
    """The plurality's labels and the answers paid for, if each subject stops at a count, or once one whole result
    leads all others by so many votes."""
    starts, ends = sheet.spans
    task = owners(sheet.indptr)
    named = pd.factorize(np.array([scorer.label(scorer.outcome(reply)) for reply in sheet.replies], object))[0]
    lead = leads(task, named[sheet.reply])

    def taking(used: Any) -> tuple[Any, int]:
        return voted(scorer, sheet, starts, starts + used), int(used.sum())

    rules = {("fixed", n): taking(np.minimum(ends - starts, n)) for n in settings}
    rules |= {("margin", n): taking(np.bincount(task[lead < n], minlength=len(starts))) for n in settings}
    return rules | {("all", 0): taking(ends - starts)}
