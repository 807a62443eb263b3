"""What the model of every kind does."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import crowdbayes as cb
from crowdbayes.base.model import answer_kind, judge_of, kind_of
from crowdbayes.base.policy import Policy
from crowdbayes.base.registry import kind as registered
from tests.kinds.crowds import LENGTH, N_TASKS

TASKS = np.arange(N_TASKS)


def loss(model, answers, truth, **given):
    """By task, from all of its answers."""
    case = (judge := judge_of(model)).case(answers, **given)
    return case.audited(truth)[1](case.stops(Policy.endless(len(judge.sides))))


def test_it_has_the_usual_results(kind, project, model):
    assert kind_of(model) is registered(kind) and type(model) in registered(kind).models and answer_kind(model)
    for result in (model.labels_, model.confidence_, model.table_):
        assert result.index.unique().tolist() == TASKS.tolist() and result.index.name == "task"
    assert model.labels_.notna().all() and model.confidence_.between(0, 1).all()
    assert set(model.table_["n_answers"]) == {LENGTH} and model.workers_["n_answers"].sum() == N_TASKS * LENGTH
    assert model.dropped_ == {} and all(isinstance(note, str) for note in model.diagnoses_)
    assert_series_equal(project.new().fit_predict(project.answers), model.labels_)
    assert list(model.predict_table(project.answers)) == list(model.table_)
    assert model.predict_table(project.answers[:0]).empty and cb.retire(model, project.answers[:0]).empty


def test_it_beats_one_answer_and_is_about_as_right_as_it_says(project, model):
    first = project.answers[project.answers["worker"] == project.answers.groupby("task")["worker"].transform("first")]
    wrong = loss(model, project.answers, project.truth).mean()
    assert wrong < 0.7 * loss(model, first, project.truth).mean()
    assert 1 - model.confidence_.mean() == pytest.approx(wrong, abs=0.15)


def test_before_a_fit_it_says_so(project, here):
    for use in (
        lambda own: own.labels_,
        lambda own: own.workers_,
        lambda own: own.totals(),
        lambda own: own.save("m.model"),
        lambda own: cb.retire(own, project.answers),
    ):
        with pytest.raises(cb.InputError, match="not fitted"):
            use(project.new())


def test_a_second_answer_is_counted_and_not_used(project, model):
    first = project.answers.assign(
        answer_id="a" + project.answers["task"].astype(str) + "-" + project.answers["worker"].astype(str)
    )
    again = first[first["answer_id"] == first["answer_id"].iloc[0]].assign(answer_id="b")
    other = project.new().fit(pd.concat([first, again], ignore_index=True))
    assert sum(other.dropped_.values()) > 0
    assert_series_equal(other.confidence_, model.confidence_)


def test_gold_keeps_its_tasks_and_teaches(project, model):
    other = project.new().fit(project.answers, project.truth_of(range(60)))
    assert other.confidence_[:60].tolist() == pytest.approx([1] * 60) and (other.confidence_[60:] < 1).any()
    assert not np.allclose(other.confidence_[60:], model.confidence_[60:])
    counted = project.new().fit(project.answers, project.truth).totals()
    for name in ("estimate", "low", "high"):
        assert counted[name][counted[name] != 0].to_dict() == pytest.approx(project.total(project.truth).to_dict())


def test_attributes_judge_a_newcomer_as_their_group(project, model):
    errors = (
        1 - judge_of(model).worker_table()["accuracy"].loc[lambda own: own.index.isin(map(str, model.workers_.index))]
    )
    groups = pd.DataFrame({"group": np.where(errors > errors.median(), "poor", "good")}, errors.index.rename("worker"))
    other = project.new()
    other.set_params(**{"by": ["group"]} if "by" in other.get_params() else {}).fit(project.answers, workers=groups)
    strangers = project.answers.assign(worker="new" + project.answers["worker"].astype(str))
    sure = {
        group: cb.retire(
            other,
            strangers,
            workers=pd.DataFrame({"group": group}, strangers["worker"].unique()),
            min_answers=2,
            max_answers=2,
        )["confidence"].mean()
        for group in ("poor", "good")
    }
    assert sure["good"] > sure["poor"]


def test_a_machine_helps_and_costs_nothing(project, model, here):
    few = project.answers[project.answers.groupby("task")["worker"].transform(lambda own: own.isin(own.unique()[:2]))]
    other = project.new().fit(few, machines=(machine := project.machine()))
    assert set(other.table_["n_answers"]) == {2} and other.workers_.query("machine").index.tolist() == ["oracle"]
    assert (
        loss(other, few, project.truth, machines=machine).mean()
        < loss(project.new().fit(few), few, project.truth).mean()
    )
    other.save("m.model")
    stops = cb.retire(cb.load("m.model"), few, 0.5, min_answers=0, machines=machine)
    assert stops["answers_used"].min() == 0 and stops["answers_used"].max() <= 2 and stops["label"].notna().all()
    with pytest.raises(cb.InputError, match="has not weighed the machine"):
        cb.retire(model, few, machines=machine)


def test_totals_hold_the_truth_overall_and_by_group(project, model):
    sample, true = project.truth_of(TASKS[::3]), project.total(project.truth)
    for table, basis in (
        (model.totals(confidence=0.999), "model"),
        (model.totals(true_labels=sample, random_gold=True, confidence=0.999), "gold"),
    ):
        assert set(table["basis"]) == {basis} and set(table["n_tasks"]) == {N_TASKS} and table.attrs["note"]
        own = table.loc[true.index]
        assert ((own["low"] <= true) & (true <= own["high"])).all()
    usual = model.totals()
    # The crowd of numbers is allowed the bias of one of its workers, which is under 3, on every task.
    widest = 2 * 1.645 * 3 * N_TASKS if "sum" in true else 0.4 * true.sum()
    assert (usual["high"] - usual["low"]).mean() < widest
    halves = model.totals(pd.Series(TASKS % 2, TASKS, name="site"))
    assert halves["labelled"].groupby("class").sum().to_dict() == pytest.approx(model.totals()["labelled"].to_dict())


def test_it_is_the_same_after_saving(project, here):
    model = project.new().fit(project.answers, project.truth_of(TASKS[::4]))
    model.save("m.model")
    other = cb.load("m.model")
    assert (type(other), repr(other), other.dropped_, other.diagnoses_) == (
        type(model),
        repr(model),
        model.dropped_,
        model.diagnoses_,
    )
    for result in (
        lambda own: own.table_,
        lambda own: own.workers_,
        lambda own: own.totals(),
        lambda own: cb.retire(own, project.answers),
    ):
        assert_frame_equal(result(other), result(model), check_dtype=False, check_categorical=False)
    assert judge_of(other).fingerprint() == judge_of(model).fingerprint()


def test_one_for_each_question(kind, project, here):
    answers, truth = project.answers, project.truth_of(range(30))
    new = cb.Workflow if kind == "workflow" else project.new  # whose own questions are taken away
    if kind == "workflow":
        answers, truth = answers.query("question == 'animals'").drop(columns="question"), truth["animals"]
    both = pd.concat([answers.assign(question="a"), answers.query("task < 50").assign(question="b")], ignore_index=True)
    gold = truth.assign(question="a") if truth.ndim == 2 else pd.concat({"a": truth})
    cb.PerQuestion(new()).fit(both, gold).save("m.model")
    each, alone = cb.load("m.model"), new().fit(answers, truth)
    assert_series_equal(each.confidence_["a"], alone.confidence_, check_dtype=False)
    assert len(each.labels_["b"]) == 50 and each.table_.index.names == ["question", "task"] and each.dropped_ == {}
    assert_frame_equal(cb.retire(each, both).loc["a"], cb.retire(alone, answers), check_dtype=False)
    assert_frame_equal(each.totals().loc["a"], alone.totals(), check_dtype=False)


def test_what_it_cannot_use_is_refused(project, model):
    if not judge_of(model).has_classes:
        table = pd.DataFrame({"a": [0.5], "b": [0.5]})
        for call in (
            lambda: cb.retire(model, project.answers, task_prior=table),
            lambda: cb.retire(model, project.answers, workers=table),
            lambda: cb.certify(model, project.answers, per_class=True),
            lambda: cb.rehearse(project.answers, model=project.new(), features=table),
            lambda: cb.rehearse(project.answers, model=project.new(), workers=table),
        ):
            with pytest.raises(cb.InputError, match=r"takes no|no use for|is for classes"):
                call()
    with pytest.raises(cb.InputError):
        project.new().fit(project.answers, machines="a model")
    with pytest.raises(cb.InputError, match="same ids"):
        project.new().fit(project.answers.assign(task=project.answers["task"] + 1000), project.truth)


def test_agreement_follows_the_answers_and_an_oracle_stands_in(project):
    def alpha(answers):
        table = cb.agreement(answers, model=project.new()).table
        return table.xs("krippendorff_alpha", level=-1) if table.index.nlevels > 1 else table[:1]

    found = alpha(project.answers)
    assert ((found["low"] > 0.05) & (found["low"] < found["estimate"]) & (found["estimate"] < found["high"])).all()
    # Each worker's answers go to other tasks.
    moved = (project.answers["task"] + 7 * pd.factorize(project.answers["worker"])[0]) % N_TASKS
    sides = {name: project.truth[name].to_numpy()[moved] for name in ("left", "right") if name in project.answers}
    assert alpha(project.answers.assign(task=moved, **sides))["estimate"].abs().max() < 0.1
    sheet = cb.agreement(project.answers, model=project.new()).disputed
    assert len(sheet) > 10 and sheet["model_label"].notna().all() and sheet["verdict"].isna().all()
    table = cb.compare(project.answers, project.machine(), model=project.new())
    assert (table["agreement"] > table["people"]).all() and (table["advantage"] > 0.5).all()
