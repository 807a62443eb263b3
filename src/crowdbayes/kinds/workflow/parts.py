"""What the judges of a workflow's questions have in common."""

from collections.abc import Callable
from typing import Any, NamedTuple

from crowdbayes.kernels.arrays import Codes, Offsets, Reals

Value = str | list[str] | None  # a question's result: a class, the choices that are present, or not applicable


class Finding(NamedTuple):
    """One question, judged for some subjects as if all had reached it."""

    code: Codes  # in values
    values: list[Value]
    confidence: Reals
    risk: Reals  # the chance of error, weighted by what would be missed
    probas: Any  # (subjects, options), or None if they were not asked for
    options: list[str]


PartJudge = Callable[[Offsets, Offsets, bool], Finding]  # from spans of a sheet, and whether probas are wanted
