"""Retiring, certificates, suggestions and rehearsals, for every kind."""

import numpy as np
import pytest
from scipy.stats import binom

import crowdbayes as cb
from crowdbayes.base.model import judge_of
from crowdbayes.base.policy import RETIRED, Policy
from tests.kinds.crowds import LENGTH, N_TASKS

PARTLY = "marks", "outlines", "spans", "text", "ranks"  # whose label can be partly wrong


def first(answers, n):
    """Each task's first workers."""
    return answers[answers.groupby("task")["worker"].transform(lambda own: own.isin(own.unique()[:n]))]


def test_a_task_stops_at_the_first_answer_that_is_enough(project, model):
    """Against the literal rule: judge every beginning of the answers afresh."""
    found = cb.retire(model, project.answers, 0.8, min_answers=2, max_answers=5)
    steps = {n: cb.retire(model, first(project.answers, n), 0.8, min_answers=n, max_answers=n) for n in range(2, 6)}
    for task, row in found.iterrows():
        n = next((n for n, own in steps.items() if own["status"][task] == "retired"), 5)
        assert row.tolist() == pytest.approx(steps[n].loc[task].tolist())
    assert found["answers_used"].nunique() > 1 and found.query("status == 'retired'")["confidence"].min() > 0.8


def test_a_certificate_bounds_the_loss_and_holds_for_its_model_only(kind, project, model, here):
    pilot, later = project.new().fit(project.answers.query("task < 40")), project.answers.query("task >= 40")
    cb.certify(pilot, later, project.truth, error=0.45, min_answers=2).save("c.json")
    certificate, judge = cb.Certificate.load("c.json"), judge_of(pilot)
    retired = cb.retire(pilot, later, certificate=certificate)["status"] == "retired"
    assert retired.sum() == certificate.n_retired > 20 and certificate.error_bound <= 0.45
    stops = (case := judge.case(later)).stops(
        Policy(np.full(len(judge.sides), certificate.threshold), 2, certificate.max_answers)
    )
    lost = case.audited(project.truth)[1](stops)[stops.status == RETIRED].sum()
    assert certificate.n_errors == np.ceil(lost) and lost / retired.sum() < certificate.error_bound
    tail = binom.cdf(certificate.n_errors, certificate.n_retired, certificate.error_bound)
    assert tail * (np.e if kind in PARTLY else 1) == pytest.approx(0.05)
    assert cb.certify(pilot, later, project.truth, error=0.01).threshold is None
    with pytest.raises(cb.InputError, match="another model"):
        cb.retire(model, later, certificate=certificate)
    with pytest.raises(cb.InputError, match="was fitted on"):
        cb.certify(model, later, project.truth)


def test_more_answers_go_to_new_tasks_and_then_to_doubtful_ones(project, model):
    few = first(project.answers, 2)
    counts = cb.suggest(model, few, 40, max_answers=4, tasks=[999], true_labels=project.truth_of(range(10)))
    assert counts.sum() == 40 and counts.index[0] == 999 and counts.index.min() >= 10 and counts.drop(999).max() <= 2
    sure = cb.retire(model, few, min_answers=2)["confidence"]
    assert sure[counts.index[1:]].mean() < sure.drop(counts.index[1:]).mean()


@pytest.mark.filterwarnings("ignore:the saving comes at the cost")
def test_a_rehearsal_keeps_to_its_budget_with_gold_and_a_machine(project):
    gold, machine = project.truth_of(range(10)), project.machine()
    found = cb.rehearse(
        project.answers, project.truth, budget=3, model=project.new(), true_labels=gold, machines=machine
    )
    assert found.result["answers_used"] <= 3 and found.full_crowd["answers_used"] == LENGTH
    assert found.result["accuracy"] > found.full_crowd["accuracy"] - 0.15 > 0.3
    assert found.labels.index.nunique() == N_TASKS and {"campaign", "fixed"} <= set(found.table["rule"])
