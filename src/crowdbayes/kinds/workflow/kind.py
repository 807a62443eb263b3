"""What the registry knows of workflows."""

from collections.abc import Sequence

from crowdbayes.base.model import Model
from crowdbayes.base.registry import Kind, lazily
from crowdbayes.data.replies import SURVEY
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.workflow.estimators import Workflow


def _for_form(design: Design, names: Sequence[str], abstain: list[str] | None) -> Model | None:
    if len(names) < 2 or not all(map(design.has_choices, names)):
        return None
    design.check_linked()
    questions = {name: SURVEY if design.questions[name] == SURVEY else design.choices(name, abstain) for name in names}
    branches = {name: gates for name, gates in design.branches.items() if {name, *gates} <= set(names)}
    required = [name for name in names if name not in design.optional] or None
    return Workflow(Consensus(abstain=abstain), questions=questions, branches=branches, required=required)


KIND = Kind(
    models=(Workflow,),
    for_form=_for_form,
    stage=lazily("crowdbayes.kinds.workflow.stage.SubjectStage"),
    questions=lazily("crowdbayes.kinds.workflow.report.whole_and_parts"),
    section=lazily("crowdbayes.kinds.workflow.report.section"),
    most_rehearsed=50_000,
)
