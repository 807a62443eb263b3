"""The models of numbers and of marks, by name. They need SciPy, so each is imported only when it is asked for."""

from typing import Any

from crowdbayes.models.assessor import Assessor
from crowdbayes.models.measures import Measure, restore_measure

MEASURES = ("NumberConsensus", "MarkConsensus")


def measure_from(content: dict[str, Any]) -> Measure[Any]:
    from crowdbayes.models.marks.estimator import MarkConsensus
    from crowdbayes.models.numbers.estimator import NumberConsensus

    kind: type[Measure[Any]] = NumberConsensus if content["model"] == MEASURES[0] else MarkConsensus
    return restore_measure(kind, content)


def assessor_of(model: Any) -> Assessor:
    from crowdbayes.models.marks.assessor import MarkAssessor
    from crowdbayes.models.numbers.assessor import NumberAssessor

    return MarkAssessor(model) if takes_marks(model) else NumberAssessor(model)


def takes_marks(model: Any) -> bool:
    return isinstance(model, Measure) and hasattr(model, "shape")


def answer_kind(model: Any) -> str:
    """What a model of one question takes its answers for."""
    if takes_marks(model):
        return getattr(model, "shape_", None) or model.shape or "points"
    if isinstance(model, Measure):
        return "counts" if model.get_params()["counts"] else "numbers"
    return "classes" if getattr(model, "order", None) is None else "grades"
