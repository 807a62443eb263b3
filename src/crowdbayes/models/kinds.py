"""The models of numbers and of marks, by name."""

from typing import Any

from crowdbayes.models.assessor import Assessor
from crowdbayes.models.marks.assessor import MarkAssessor
from crowdbayes.models.marks.estimator import MarkConsensus
from crowdbayes.models.measures import Measure
from crowdbayes.models.numbers.assessor import NumberAssessor
from crowdbayes.models.numbers.estimator import NumberConsensus

MEASURES: dict[str, type[Measure[Any]]] = {kind.__name__: kind for kind in (NumberConsensus, MarkConsensus)}


def assessor_of(model: Measure[Any]) -> Assessor:
    if isinstance(model, NumberConsensus):
        return NumberAssessor(model)
    assert isinstance(model, MarkConsensus)
    return MarkAssessor(model)
