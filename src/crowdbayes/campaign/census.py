"""What a campaign knows of every task, for its totals."""

from typing import Any

import numpy as np

from crowdbayes._errors import InputError
from crowdbayes.campaign import tables
from crowdbayes.campaign.checks import stops_of
from crowdbayes.campaign.decisions import with_answers
from crowdbayes.campaign.judge import Answer
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.sides import SidedJudge
from crowdbayes.campaign.subjects import SubjectJudge
from crowdbayes.campaign.tasks import AUDIT, CONTROL, Tasks, filled, informed, marked
from crowdbayes.data.books import as_list
from crowdbayes.data.replies import parsed
from crowdbayes.models.subjects.census import of_survey
from crowdbayes.models.totals.census import of_classes
from crowdbayes.models.totals.table import LEAST_SAMPLE, Census
from crowdbayes.retirement.policy import OPEN


def census(ledger: Ledger, true_labels: Any, random_gold: bool) -> Census:
    """The audit's verdicts are a random sample, but only once none of its tasks is open: the easy ones close first."""
    judge, tasks = ledger.judge, ledger.select()
    ids, ruled, sampled = tables.ids(ledger, tasks["task"]), filled(tasks["verdict"]), marked(tasks, AUDIT)
    if ledger.allocator:
        sampled &= tasks["draw"] >= 1 - ledger.allocator.goal.shares(len(tasks))[1]
    sampled &= not (tasks["status"][sampled] == OPEN).any()
    if isinstance(judge, SidedJudge) and not isinstance(judge, SubjectJudge):
        raise InputError("totals count classes or a survey's choices, and this campaign has numbers or marks")
    cuts: dict[str, int] = {}
    if ledger.allocator and true_labels is None and random_gold and (sampled & ruled).sum() >= LEAST_SAMPLE:
        # No audit task runs on as a control does, so the audit speaks for those only as they would have stopped.
        control = tasks[marked(tasks, CONTROL) & (tasks["stopped"] > 0)]
        cuts = dict(zip(control["task"], stops_of(ledger, ledger.allocator, control), strict=True))

    def counted(part: Tasks, answers: list[list[Answer]]) -> list[list[Answer]]:
        return [own[: cuts.get(name)] for name, own in zip(part["task"], answers, strict=True)]

    if isinstance(judge, SubjectJudge):
        found = judge.whole(tasks, counted(tasks, ledger.answers(tasks)), ids)
        verdicts = parsed(own or "{}" for own in tasks["verdict"])
        return of_survey(found, verdicts, sampled, true_labels, random_gold, as_list(judge.model.choices))
    known = np.where(ruled, tasks["probas"].argmax(axis=1), -1).astype(np.int32)
    probas = [judge.judged(part, counted(part, answers))["probas"] for part, answers in with_answers(ledger, tasks)]
    blank = (tasks["n_answers"] == 0) & ~informed(tasks)
    census = of_classes(
        ids, ledger.scorer.scheme, np.concatenate(probas), blank, known, sampled, true_labels, random_gold
    )
    return census._replace(labels=judge.labels(tasks)[:, None] == ledger.scorer.scheme.shown)
