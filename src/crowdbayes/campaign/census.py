"""What a campaign knows of every task, for its totals."""

from typing import Any

import numpy as np

from crowdbayes._errors import InputError
from crowdbayes.campaign import tables
from crowdbayes.campaign.decisions import with_answers
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.sides import SidedJudge
from crowdbayes.campaign.subjects import SubjectJudge
from crowdbayes.campaign.tasks import AUDIT, filled, marked
from crowdbayes.data.replies import parsed
from crowdbayes.models.subjects.census import of_survey
from crowdbayes.models.totals.census import of_classes
from crowdbayes.models.totals.table import Census
from crowdbayes.retirement.policy import OPEN


def census(ledger: Ledger, true_labels: Any, random_gold: bool) -> Census:
    """The audit's verdicts are a random sample, but only once none of its tasks is open: the easy ones close first."""
    judge, tasks = ledger.judge, ledger.select()
    ids, ruled, sampled = tables.ids(ledger, tasks["task"]), filled(tasks["verdict"]), marked(tasks, AUDIT)
    if ledger.allocator:
        sampled &= tasks["draw"] >= 1 - ledger.allocator.goal.shares(len(tasks))[1]
    sampled &= not (tasks["status"][sampled] == OPEN).any()
    if isinstance(judge, SubjectJudge):
        found, gold = judge.whole(tasks, ledger.answers(tasks), ids), parsed(own or "{}" for own in tasks["verdict"])
        return of_survey(found, gold, sampled, true_labels, random_gold)
    if isinstance(judge, SidedJudge):
        raise InputError("totals count classes or a survey's choices, and this campaign has numbers or marks")
    known = np.where(ruled, tasks["probas"].argmax(axis=1), -1).astype(np.int32)
    probas = np.concatenate([judge.judged(part, answers)["probas"] for part, answers in with_answers(ledger, tasks)])
    return of_classes(ids, ledger.scorer.scheme, probas, known, sampled, true_labels, random_gold)
