"""A sentence on why a task stands as it does."""

from typing import Any

from crowdbayes.base.policy import NEEDS_EXPERT, OPEN
from crowdbayes.base.tasks import CONTROL, DISPUTED, ENDED, GUIDED, Tasks
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.verdicts import labels_of, standing


def reasons(ledger: Ledger, tasks: Tasks) -> list[str]:
    found, verdicts = [], standing(ledger, tasks["task"].tolist())
    for task, answers in zip(tasks, ledger.answers(tasks), strict=True):
        if task["flags"] & DISPUTED:
            given = verdicts[task["task"]]
            labels = ledger.judge.worded(labels_of(ledger, [own.label for own in given]))
            said = " and ".join(f"{own.author} said {label}" for own, label in zip(given, labels, strict=True))
            found.append(f"{said}. A lead’s verdict decides.")
            continue
        start = ledger.judge.split([own[1] for own in answers]) if answers else "nobody has answered it"
        start += ", beside what machines say" * bool(task["flags"] & GUIDED)
        found.append(f"{start[0].upper()}{start[1:]}, and {_end(ledger, task)}.")
    return found


def _end(ledger: Ledger, task: Any) -> str:
    if task["verdict"]:
        return "its label is a verdict"
    if task["status"] == OPEN:
        return "it is a control task, which gets every answer" if task["flags"] & CONTROL else "more answers are wanted"
    if task["answers_used"] >= (ledger.allocator.goal.length if ledger.allocator else ledger.policy.most):
        return "it reached the limit"
    if task["flags"] & ENDED:
        return "it can get no more answers"
    if ledger.allocator:
        return "another answer was not worth its cost"
    return "that did not settle it" if task["status"] == NEEDS_EXPERT else "that passed the threshold"
