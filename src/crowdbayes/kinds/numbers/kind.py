"""What the registry knows of numbers."""

from collections.abc import Sequence

from crowdbayes.base.model import Model
from crowdbayes.base.registry import Kind, lazily
from crowdbayes.data.replies import NUMBER
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.kinds.numbers.estimator import NumberConsensus


def _for_form(design: Design, names: Sequence[str], abstain: list[str] | None) -> Model | None:
    return NumberConsensus() if [design.questions[name] for name in names] == [NUMBER] else None


KIND = Kind(models=(NumberConsensus,), for_form=_for_form, section=lazily("crowdbayes.kinds.numbers.report.section"))
