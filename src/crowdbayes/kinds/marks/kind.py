"""What the registry knows of marks."""

from collections.abc import Sequence

from crowdbayes.base.model import Model
from crowdbayes.base.registry import Kind, lazily
from crowdbayes.data.marks import SHAPES
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.kinds.marks.estimator import MarkConsensus


def _for_form(design: Design, names: Sequence[str], abstain: list[str] | None) -> Model | None:
    shape = design.questions[names[0]]
    return MarkConsensus(shape=shape) if len(names) == 1 and shape in SHAPES else None


KIND = Kind(
    models=(MarkConsensus,),
    for_form=_for_form,
    for_table=lambda table: MarkConsensus() if {"x", "y"} <= set(table) else None,
    section=lazily("crowdbayes.kinds.marks.report.section"),
)
