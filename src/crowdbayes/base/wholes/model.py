"""The model of a kind that has a `WholeJudge`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted
from crowdbayes.base.measure import FEW_CHECKS, GUESS, Outcome
from crowdbayes.base.model import Table, Truth, fitted
from crowdbayes.base.sheet import Sheet
from crowdbayes.base.tasks import filled
from crowdbayes.base.wholes.judge import WholeJudge
from crowdbayes.base.wholes.scorer import WholeScorer, errors
from crowdbayes.data.books import words

FEW_GOLD = 10


def whole_outcome(
    judge: WholeJudge, data: Any, gold: "Truth | None", earlier: WholeScorer | None
) -> Outcome[WholeScorer]:
    """judge is that of a model with no fit. It ends with the new scorer."""
    answers = judge.coded(data)
    if not len(answers):
        raise InputError("there are no answers to fit: no row has a task, a worker and an answer")
    known = np.full(len(answers.tasks), None) if gold is None else judge.true_labels(gold, answers.tasks, "the gold")
    ruled, labels, sizes = filled(known), words(answers.labels).tolist(), answers.sizes
    sheet, true = Sheet.of(answers, judge.parsed([*labels, *known[ruled]])), np.full(len(known), -1)
    true[ruled] = len(labels) + np.arange(ruled.sum())
    scorer = WholeScorer(*errors(sheet, lambda one, other: judge.distances(sheet.replies, one, other), true))
    judge.scorer = scorer = judge.learn(scorer, sheet, true)
    if (compared := ruled & (sizes > 0)).any():
        found, own, shared = judge.weighed(judge.gather(sheet)(*(ends[compared] for ends in sheet.spans)))
        scorer = scorer.with_gold(1 - judge.agreement(found.labels(), known[compared]), own, shared)
    judge.scorer = scorer = earlier.joined(scorer) if earlier else scorer
    found, own, shared = judge.weighed(judge.gather(sheet)(*sheet.spans))
    crowd, confidence = np.where(sizes > 0, np.array(found.labels(), object), ""), 1 - own - shared
    confidence = confidence if scorer.n_checks >= FEW_CHECKS else np.minimum(confidence, GUESS)
    crowd, details = judge.revised(crowd, found.details(shared), answers.tasks)
    if ruled.any():  # each is as its gold alone would make it
        alone = replace(
            sheet,
            indptr=np.arange(ruled.sum() + 1),
            worker=np.zeros(ruled.sum(), np.int32),
            reply=true[ruled].astype(np.int32),
        )
        sure = judge.parts(alone).assign(task=lambda own: np.flatnonzero(ruled)[own["task"]], confidence=1.0)
        details = pd.concat([details[~ruled[details["task"]]], sure]).sort_values("task", kind="stable")
    results = pd.DataFrame(judge.shown(np.where(ruled, known, crowd)))
    results["confidence"] = np.where(ruled, 1, np.where(sizes > 0, confidence, np.nan))
    records = {"worker": answers.workers, "n_answers": np.bincount(sheet.worker, minlength=len(answers.workers))}
    workers = pd.DataFrame(records | judge.described(scorer.traits.of(sheet.workers)))
    tasks, amounts = pd.DataFrame({"task": answers.tasks, "n_answers": sizes}), judge.amounts_of(crowd, 1 - confidence)
    details = details.assign(task=answers.tasks[details["task"]]).reset_index(drop=True)
    return Outcome(scorer, tasks, results, workers, answers.dropped, _diagnoses(scorer), amounts, details)


def predicted_parts(judge: WholeJudge, data: Table, workers: Any, machines: Any) -> pd.DataFrame:
    """As a fit's details, for new answers."""
    fitted(judge.model)
    answers, sheet = judge.prepared(data, workers, machines)
    found, _, shared = judge.weighed(judge.gather(sheet)(*sheet.spans))
    details = judge.revised(np.array(found.labels(), object), found.details(shared), answers.tasks)[1]
    return details.assign(task=answers.tasks[details["task"]]).reset_index(drop=True)


def _diagnoses(scorer: WholeScorer) -> list[str]:
    notes = []
    if scorer.n_checks < FEW_CHECKS:
        notes.append(
            f"Only {counted(scorer.n_checks, 'answer')} can be compared with another to the same task, so each "
            "confidence is a guess. Have more tasks answered twice."
        )
    if scorer.n_gold < FEW_GOLD:
        notes.append(
            "The confidence takes the errors that all workers share to be as large as they usually are. Give the truth "
            "of twenty or more random tasks as gold to measure them."
        )
    return notes
