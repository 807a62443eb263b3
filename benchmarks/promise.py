"""Whether a campaign keeps the error that it was asked for, from a cold start, with experts who answer its audit."""

import tempfile
from itertools import product

import numpy as np
import pandas as pd

import crowdbayes as cb
from benchmarks.campaigns import each
from benchmarks.measures import MARKS, drawn
from benchmarks.tables import run, show
from crowdbayes.base.model import judge_of
from crowdbayes.base.policy import RETIRED
from crowdbayes.base.stage import cold
from crowdbayes.campaign.project import disposable, tasks_of
from crowdbayes.evaluation.platform import Platform
from tests import shared, surveys

TARGET, LARGE, SEEDS = 0.1, 1000, 3
TOLERANCES = {"movie_reviews": 2, "body_height": 15}  # stars of ten, and centimetres
MARKS_TARGET = 0.4  # of an image's objects; the whole crowd gets a quarter wrong


def audited(model, answers, truth, error=TARGET, seed=0):
    """Plays the platform and the experts. A task whose truth is not known is left out."""
    judge, model, by_task = judge_of(model), cold(model), "task" in getattr(truth, "columns", ())
    known = judge.verdicts(truth, "the truth")
    answers = judge.coded(answers[answers["task"].astype(str).isin(list(known))])
    codes = {str(task): code for code, task in enumerate(answers.tasks)}
    known = pd.Series([known[task] for task in codes], dtype=object)
    truth = (truth.set_index("task") if by_task else truth).rename(str)
    truth = truth[truth.index.isin(list(codes))].rename(codes)
    most = int(np.quantile(answers.sizes, 0.95, method="higher"))
    with tempfile.TemporaryDirectory() as folder:
        campaign = disposable(cb.Campaign.create(f"{folder}/c.db", model, error=error, max_answers=most, seed=seed))
        platform = Platform(answers, seed)

        def judge_all():
            if len(asked := campaign.expert_queue().query("audit").index):
                campaign.add_verdicts(truth.loc[asked].reset_index() if by_task else truth[asked])
            return len(asked)

        while True:
            for _ in platform.run(campaign, False):
                judge_all()
            if not judge_all():
                break
        tasks, summary, judge = tasks_of(campaign), campaign.summary(), judge_of(campaign.model)
        campaign.close()
    ruled = pd.notna(tasks["verdict"])
    unseen = tasks[(tasks["status"] == RETIRED) & ~ruled]
    losses = 1 - judge.agreement(judge.labels(unseen), known[unseen["task"].astype(int)].to_numpy().tolist())
    return {
        "tasks": len(tasks),
        "retired": summary.n_retired / len(tasks),
        "unseen": len(unseen) / len(tasks),
        "error": losses.mean() if len(losses) else np.nan,
        "stated": summary.error.estimate,
        "verified": summary.verified,
        "verdicts": ruled.sum(),
        "answers": summary.n_answers / len(answers),
    }


def of_classes(name, seed):
    answers, truth, _, abstain = shared.data_set(name)
    classes = sorted({*answers["label"], *truth} - set(abstain))
    return {"set": name, **audited(cb.Consensus(classes=classes, abstain=abstain), answers, truth, seed=seed)}


def large():
    def size(name):
        answers, truth, *_ = shared.data_set(name)
        return truth.index.isin(answers["task"]).sum()

    return [name for name in (*shared.STANDARD, *shared.WIDER, *shared.OTHERS) if size(name) >= LARGE]


def shown(title, rows):
    groups = rows.groupby("set", sort=False)
    by_set = groups.mean().assign(**{"worst error": groups["error"].max(), "most verdicts": groups["verdicts"].max()})
    show(title, pd.concat([by_set, by_set.mean().to_frame("mean").T]))


def classes():
    shown(f"error={TARGET}, means of {SEEDS} seeds", each(of_classes, product(large(), range(SEEDS))))


def simulated_survey(seed):
    answers, truth, _ = surveys.survey(seed=seed)
    return answers, surveys.as_text(truth), cb.Survey(nothing=surveys.NOTHING)


def of_kind(name, seed):
    if name in MARKS:
        (answers, truth), error = drawn(name), MARKS_TARGET
        model = cb.MarkConsensus(shape="boxes" if "width" in answers else "points")
    elif name in TOLERANCES:
        (answers, truth, *_), error = shared.data_set(name), TARGET
        model = cb.NumberConsensus(tolerance=TOLERANCES[name])
    else:
        answers, truth, model, error = *simulated_survey(seed), TARGET
    return {"set": name, "target": error, **audited(model, answers, truth, error, seed)}


def other_kinds():
    names = (*TOLERANCES, "simulated survey", "braylan_boxes")
    shown(f"Means of {SEEDS} seeds", each(of_kind, product(names, range(SEEDS))))


if __name__ == "__main__":
    run(classes, other_kinds)
