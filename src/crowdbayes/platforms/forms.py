"""Between a platform's questions and a campaign's model."""

from collections.abc import Mapping, Sequence
from typing import Any

from crowdbayes._errors import InputError, listed
from crowdbayes.campaign.judge import Judge
from crowdbayes.campaign.kinds import Model
from crowdbayes.campaign.subjects import SubjectJudge
from crowdbayes.data.books import fold, locate_label
from crowdbayes.data.replies import SURVEY, UNNAMED, written
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.models.consensus.estimator import Consensus
from crowdbayes.models.subjects.estimators import Survey, Workflow

UNANSWERED, UNKNOWN = "no answer to the campaign's questions", "a label that the campaign does not have"


def chosen(design: Design, wanted: Sequence[str]) -> list[str]:
    names = list(design.questions)
    if not names:
        raise InputError("the project has no question with fixed choices, which is what a campaign judges")
    if ((places := locate_label(wanted, names)) < 0).any():
        raise InputError(f"the project's questions are {listed(names, 20)}, and not {listed(wanted)}")
    return [name for at, name in enumerate(names) if not wanted or at in places]


def model_for(design: Design, names: Sequence[str], abstain: Sequence[str]) -> Model:
    """A model that knows nothing yet."""
    if len(names) > 1:
        design.check_linked()
    idle, questions = set(map(fold, abstain)), {name: design.questions[name] for name in names}
    choices = [choice for own in questions.values() if own != SURVEY for choice in own]
    if unknown := [label for label in abstain if fold(label) not in map(fold, choices)]:
        raise InputError(f"--abstain {listed(unknown)} is none of the choices {listed(choices, 20)}")
    for name, own in questions.items():
        questions[name] = own if own == SURVEY else [choice for choice in own if fold(choice) not in idle]
    abstaining = list(dict.fromkeys(choice for choice in choices if fold(choice) in idle)) or None
    if len(names) == 1:
        [classes] = questions.values()
        return Survey() if classes == SURVEY else Consensus(classes=classes, abstain=abstaining)
    branches = {name: gates for name, gates in design.branches.items() if {name, *gates} <= set(names)}
    required = [name for name in names if name not in design.optional] or None
    return Workflow(Consensus(abstain=abstaining), questions=questions, branches=branches, required=required)


def questions_of(judge: Judge, design: Design, names: Sequence[str]) -> list[str]:
    """Those of these that a campaign is for. One that it holds without a name must be the only one of its kind."""
    parts = list(judge.subjects.parts) if isinstance(judge, SubjectJudge) else []
    if parts not in ([], [UNNAMED]):
        return chosen(design, [name for name in parts if name in design.questions] or parts)
    fitting = [name for name in names if (design.questions[name] == SURVEY) == bool(parts)]
    if len(fitting) != 1:
        kind = "survey" if parts else "question with one answer"
        raise InputError(f"the campaign is for one {kind}; choose it with --question among {listed(design.questions)}")
    if not parts:
        judge.spelled(design.questions[fitting[0]])
    return fitting


def knows(judge: Judge, question: str, word: str) -> bool:
    try:
        return bool(label_of(judge, [question], {question: word}))
    except InputError:
        return False


def label_of(judge: Judge, names: Sequence[str], reply: Mapping[str, Any]) -> str:
    """As it is stored. If the reply is of no use, the error's message is the reason."""
    said = {name: reply[name] for name in names if name in reply}
    if not said:
        raise InputError(UNANSWERED)
    if isinstance(judge, SubjectJudge):
        label = written({UNNAMED: said[names[0]]} if list(judge.subjects.parts) == [UNNAMED] else said)
    elif not isinstance(label := said[names[0]], str):
        raise InputError(UNKNOWN)
    try:
        return judge.spelled([label])[0]
    except InputError:
        raise InputError(UNKNOWN) from None
