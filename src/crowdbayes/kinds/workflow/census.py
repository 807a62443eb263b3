"""What totals count of whole subjects: those in which each choice is present."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crowdbayes.base.totals.census import Amounts
from crowdbayes.data.books import as_list, fold
from crowdbayes.kernels.arrays import Flags
from crowdbayes.kinds.workflow.parts import Value
from crowdbayes.kinds.workflow.scorer import Findings


def amounts_in(findings: Findings) -> dict[str | None, Amounts]:
    """By question. A survey's last column is that of the subjects with no choice."""
    amounts: dict[str | None, Amounts] = {}
    for name, own in findings.results.items():
        finding, answered = own.finding, own.n_answers > 0
        labelled = present(finding.values, finding.options)[finding.code] & (own.applies & answered)[:, None]
        amounts[name] = Amounts(pd.Index(finding.options), (finding.probas * own.reach[:, None]).clip(0, 1), labelled)
    return amounts


def present(values: Sequence[Value], options: Sequence[str]) -> Flags:
    named = [set() if one is None else set(map(fold, as_list(one) or options[-1:])) for one in values]
    return np.array([[name in own for name in map(fold, options)] for own in named], bool).reshape(-1, len(options))
