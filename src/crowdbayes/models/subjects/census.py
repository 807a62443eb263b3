"""What a survey's model knows of every subject, for its totals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.data.books import fold
from crowdbayes.data.gold import declared_in
from crowdbayes.kernels.arrays import Flags
from crowdbayes.models.subjects.outline import one_survey
from crowdbayes.models.subjects.results import Judged
from crowdbayes.models.subjects.scorer import Examiner
from crowdbayes.models.subjects.truth import by_subject, check_choices, known
from crowdbayes.models.totals.table import Census


def of_survey(
    found: Judged,
    gold: Sequence[Mapping[str, Any]],
    sampled: Flags,
    true_labels: Any,
    random_gold: bool,
    choices: Sequence[Any],
) -> Census:
    """As `of_classes`. The last class is that of the subjects with no choice. choices are the declared ones."""
    scorer, tasks, sheet, judgement = found.scorer, found.tasks, found.sheet, found.judgement
    if any(gold):  # what the crowd alone says of those subjects
        judgement = Examiner(scorer, sheet, [{}] * len(tasks))(*sheet.spans, True)
    if true_labels is not None:
        new = by_subject(known(true_labels, scorer, "the gold"), tasks, "the gold")
        check_choices(new, scorer, [*sheet.replies, *gold], [*choices, *declared_in(true_labels)], "the gold")
        gold, sampled = [own or old for own, old in zip(new, gold, strict=True)], np.array([bool(own) for own in new])
    result = judgement.results[question := one_survey(scorer, None)]
    finding, outcomes = result.finding, [scorer.outcome(own) if own else {} for own in gold]
    rows = np.flatnonzero([question in own for own in outcomes])
    values = [outcomes[row][question] for row in rows]
    places = {fold(option): option for option in finding.options}
    unnamed = {fold(name): name for value in values for name in value or () if fold(name) not in places}
    options = [*sorted([*finding.options[:-1], *unnamed.values()]), finding.options[-1]]

    def present(sets: Sequence[Any]) -> Flags:
        named = [set() if value is None else set(map(fold, value or options[-1:])) for value in sets]
        return np.array([[name in own for name in map(fold, options)] for own in named], bool).reshape(-1, len(options))

    probas = pd.DataFrame(finding.probas * result.reach[:, None], columns=finding.options)
    chances = probas.reindex(columns=options, fill_value=0).to_numpy(float).clip(0, 1)
    labels = present(finding.values)[finding.code] & result.applies[:, None]
    return Census(
        tasks,
        pd.Index(options),
        chances,
        labels,
        rows,
        present(values).astype(float),
        sampled[rows] & random_gold,
        np.diff(sheet.indptr) == 0,
        False,
    )
