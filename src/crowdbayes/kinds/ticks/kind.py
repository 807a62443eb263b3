"""What the registry knows of ticks."""

from collections.abc import Sequence

import pandas as pd

from crowdbayes.base.model import Model
from crowdbayes.base.registry import Kind, lazily
from crowdbayes.data.replies import SURVEY
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.kinds.ticks.survey import Survey


def _for_form(design: Design, names: Sequence[str], abstain: list[str] | None) -> Model | None:
    return Survey() if [design.questions[name] for name in names] == [SURVEY] else None


def _for_table(table: pd.DataFrame) -> Model | None:
    labels = table["label"][:1000] if "label" in table and table["label"].dtype == object else ()
    return Survey() if any(isinstance(label, list | tuple | set | frozenset | dict) for label in labels) else None


KIND = Kind(
    models=(Survey,),
    for_form=_for_form,
    for_table=_for_table,
    stage=lazily("crowdbayes.kinds.workflow.stage.SubjectStage"),
    questions=lazily("crowdbayes.kinds.ticks.report.alone"),
    section=lazily("crowdbayes.kinds.ticks.report.section"),
    most_rehearsed=50_000,
)
