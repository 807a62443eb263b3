"""What the registry knows of classes."""

from collections.abc import Sequence

from crowdbayes.base.model import Model
from crowdbayes.base.registry import Kind, lazily
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.classes.methods import METHODS


def _for_form(design: Design, names: Sequence[str], abstain: list[str] | None) -> Model | None:
    if len(names) == 1 and isinstance(design.questions[names[0]], list):
        return Consensus(classes=design.choices(names[0], abstain), abstain=abstain)
    return None


KIND = Kind(
    models=tuple(METHODS.values()),
    for_form=_for_form,
    stage=lazily("crowdbayes.kinds.classes.stage.ClassStage"),
    questions=lazily("crowdbayes.kinds.workflow.report.with_surveys"),
    section=lazily("crowdbayes.kinds.classes.report.section"),
    most_rehearsed=50_000,
)
