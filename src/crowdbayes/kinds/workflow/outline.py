"""Which questions a workflow has, of what kind, and which of them matter."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crowdbayes._errors import InputError, about, listed, quoted
from crowdbayes.base.model import clone
from crowdbayes.base.sheet import Sheet
from crowdbayes.data.books import as_list, fold, locate_label, text
from crowdbayes.data.replies import SURVEY, UNNAMED, Reply
from crowdbayes.kinds.classes.blank import blank_scorer
from crowdbayes.kinds.classes.estimator import Estimator
from crowdbayes.kinds.ticks.part import TickPart
from crowdbayes.kinds.workflow import branches as branching
from crowdbayes.kinds.workflow.choices import ChoicePart
from crowdbayes.kinds.workflow.scorer import Part, SubjectScorer

MOST_QUESTIONS = 200


def declared_surveys(questions: Any) -> list[str]:
    if not isinstance(questions or {}, Mapping):
        raise InputError(
            'questions must give the classes of each, or "survey", as in {"T0": "survey", "T1": ["a", "b"]}'
        )
    return [text(name) for name, kind in (questions or {}).items() if isinstance(kind, str) and kind == SURVEY]


def start(
    sheet: Sheet | None, template: Estimator, questions: Any, branches: Any, nothing: list[str], strict: bool
) -> SubjectScorer:
    """strict refuses a branch from a question that is absent. An export's own may name some that were not read."""
    surveys, replies = set(declared_surveys(questions)), [] if sheet is None else sheet.replies
    if getattr(template, "order", None) is not None:
        raise InputError("order is for one question's grades, and not for a workflow; choose that question")
    classes = {text(name): as_list(kind) for name, kind in (questions or {}).items()}
    surveys |= {name for reply in replies for name, value in reply.items() if isinstance(value, dict)}
    names = [*classes, *sorted({name for reply in replies for name in reply} - set(classes), key=lambda x: (len(x), x))]
    if not names:
        raise InputError("a Workflow that is not fitted must describe its questions: pass questions=, or --workflows")
    if len(names) > MOST_QUESTIONS:
        raise InputError(f"a workflow takes up to {MOST_QUESTIONS} questions, and there are {len(names):,}")
    parts: dict[str, Part] = {}
    for name in names:
        own = clone(template, classes=classes[name]) if name in classes else clone(template)
        parts[name] = TickPart.start(nothing) if name in surveys else ChoicePart(own.set_params(repeats="all"))
        if sheet is None and name not in surveys:
            with about(f"question {quoted(name)}"):
                blank_scorer(own, part=True)
    counts = np.zeros(0) if sheet is None else np.bincount(sheet.reply, minlength=len(replies))
    if branches is None:
        branches = branching.inferred(replies, counts, names, nothing)
    elif not strict:
        branches = {name: gates for name, gates in branches.items() if set(gates) <= set(names)}
    scorer = SubjectScorer(parts, branching.checked(branches, names), names)
    usual = [name for name in scorer.order if sheet is None or not _skipped(scorer, name, replies, counts)]
    return replace(scorer, required=[name for name in names if name in usual] or names)


def requiring(scorer: SubjectScorer, required: Any) -> SubjectScorer:
    if required is None:
        return scorer
    names = list(scorer.parts)
    places = locate_label(as_list(required), names)
    if not len(places) or (places < 0).any():
        raise InputError(
            f"the required questions must be among {listed(names, 20)}, not {listed(as_list(required)) or 'none'}"
        )
    return replace(scorer, required=[names[place] for place in sorted(set(places.tolist()))])


def the_survey(replies: Sequence[Reply], wanted: str | None, known: Sequence[str]) -> str:
    """The question that a Survey is for. known are those that the platform calls surveys."""
    names = sorted({name for reply in replies for name in reply})
    if names in ([], [UNNAMED]):
        return UNNAMED
    several = sorted({name for reply in replies for name, value in reply.items() if isinstance(value, dict)})
    if wanted is not None:
        fitting = [name for name in names if fold(name) == fold(wanted)]
    else:
        fitting = [name for name in known if name in names] or several or names
    if len(fitting) != 1:
        raise InputError(
            f"name the survey with question= or --question; the answers are to {listed(fitting or names, 20)}"
        )
    return fitting[0]


def one_survey(scorer: SubjectScorer, wanted: str | None) -> str:
    fitting = [name for name in scorer.surveys if wanted is None or fold(name) == fold(wanted)]
    if len(fitting) > 1:
        fitting = [name for name in fitting if name in scorer.required]
    if len(fitting) != 1:
        raise InputError(f"name one survey with question=; the workflow has {listed(scorer.surveys) or 'none'}")
    return fitting[0]


def _skipped(scorer: SubjectScorer, name: str, replies: Sequence[Reply], counts: Any) -> bool:
    """Whether most of those who were led to a question gave no answer."""
    gates = scorer.branches.get(name, {})

    def led(reply: Reply) -> bool:
        given = {
            one: reply[one] if isinstance(reply[one], str) else scorer.parts[one].plain(reply[one])
            for one in gates
            if one in reply
        }
        return not gates or any(scorer.leads(one, gates[one], value) for one, value in given.items())  # type: ignore[arg-type]

    answered = counts[[name in reply for reply in replies]].sum()
    return bool(2 * answered < counts[[led(reply) for reply in replies]].sum())
