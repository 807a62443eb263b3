"""What a campaign would have saved."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning, InputError, RareClassWarning
from crowdbayes.base.brief import Brief
from crowdbayes.base.model import described, judge_of
from crowdbayes.data.books import locate
from crowdbayes.evaluation.rehearsal import rehearse
from crowdbayes.pictures.embedding import embedded
from crowdbayes.report.plots import draw_rehearsal

TOO_FEW = "There are too few tasks, classes or answers per task to estimate a saving."


def saving(brief: Brief, most: int) -> dict[str, Any]:
    """A project with more answers is rehearsed on a sample of its tasks."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CrowdWarning)
        found = _rehearsed(brief, most)
    return found | {"warnings": [str(one.message) for one in caught if issubclass(one.category, RareClassWarning)]}


def _rehearsed(brief: Brief, most: int) -> dict[str, Any]:
    judge, gold, truth = judge_of(brief.model), brief.gold, brief.truth
    answers = judge.coded(brief.data)
    n_tasks = len(answers.tasks)
    if len(answers) < 1.5 * n_tasks or n_tasks < 20 or len(judge.sides) < 2:
        return {"sentence": TOO_FEW}
    if (chance := most / len(answers)) < 1:
        kept = np.random.default_rng(0).random(n_tasks) < chance
        for known in (gold, truth):  # a project this large may have few of them
            if known is not None:
                places = locate(_tasks_of(known).unique(), answers.tasks)
                kept[places[places >= 0][: int(chance * n_tasks / 4)]] = True
        answers = answers.of_tasks(kept)
    if gold is not None and truth is not None and (locate(_tasks_of(truth), _tasks_of(gold).unique()) >= 0).all():
        truth = None
    if gold is not None:
        gold = gold[locate(_tasks_of(gold), answers.tasks) >= 0]
    given = {"workers": brief.workers if judge.has_classes else None, "machines": brief.machines}
    try:
        result = rehearse(answers, truth, model=described(brief.model), true_labels=gold, **given)
    except InputError as error:
        return {"sentence": f"No saving could be estimated: {error}."}
    sizes = {"n_rehearsed": len(answers.tasks), "n_tasks": n_tasks, "most": result.settings["max_answers"]}
    return {"sentence": str(result), "picture": embedded(draw_rehearsal(result)), **sizes}


def _tasks_of(known: Any) -> pd.Index:
    index: pd.Index = known.set_index("task").index if known.ndim == 2 else known.index
    return index.get_level_values(-1)
