"""What the registry knows of numbers."""

from collections.abc import Sequence

import pandas as pd

from crowdbayes.base.model import Model
from crowdbayes.base.registry import Kind, lazily
from crowdbayes.data.replies import NUMBER
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.kinds.numbers.estimator import NumberConsensus


def _for_form(design: Design, names: Sequence[str], abstain: list[str] | None) -> Model | None:
    return NumberConsensus() if [design.questions[name] for name in names] == [NUMBER] else None


def _for_table(table: pd.DataFrame) -> Model | None:
    fractions = "label" in table and table["label"].dtype.kind == "f" and (table["label"].dropna() % 1).any()
    return NumberConsensus() if fractions else None


KIND = Kind(
    models=(NumberConsensus,),
    for_form=_for_form,
    for_table=_for_table,
    section=lazily("crowdbayes.kinds.numbers.report.section"),
)
