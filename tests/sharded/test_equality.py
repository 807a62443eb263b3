"""A fit to a Dask DataFrame is the fit in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.base.model import clone
from crowdbayes.kinds.classes import posing as in_memory
from crowdbayes.kinds.classes.consensus import copies, fallback, fitting, one_offs, roster
from crowdbayes.kinds.classes.estimator import fit_of
from crowdbayes.kinds.classes.sharded import posing
from crowdbayes.kinds.classes.sharded.problem import gathered
from tests import guides, many
from tests.crowds import drifting
from tests.helpers import UNSUPERVISED, frame

pytestmark = pytest.mark.usefixtures("client")


def parted(answers, n=3):
    return dd.from_pandas(answers.reset_index(drop=True), npartitions=n)


def same(model, answers, n=3, **given):
    wanted, found = clone(model).fit(answers, **given), clone(model).fit(parted(answers, n), **given)
    assert found.to_dask().npartitions > 1 or n == 1
    for name in ("probas_", "workers_", "errors_"):
        ours, theirs = getattr(found, name), getattr(wanted, name)
        assert list(map(str, ours.index)) == list(map(str, theirs.index))
        assert np.allclose(ours.astype(float), theirs.astype(float), rtol=0, atol=1e-6, equal_nan=True)
    assert found.dropped_ == wanted.dropped_
    assert getattr(found, "diagnoses_", None) == getattr(wanted, "diagnoses_", None)
    assert fit_of(found).history == pytest.approx(fit_of(wanted).history, rel=1e-9)
    assert fit_of(found).details["gold"].tolist() == fit_of(wanted).details["gold"].tolist()
    return found


@pytest.mark.parametrize("kind", UNSUPERVISED)
def test_each_model(crowd, kind):
    same(kind(abstain="dont_know"), crowd.answers, true_labels=crowd.truth[::70])


@pytest.mark.parametrize("spell", [int, "t{}".format])
def test_machines_and_task_priors_also_of_tasks_that_nobody_answered(crowd, spell):
    answers = crowd.answers.query("task % 10 > 0").assign(task=lambda rows: rows["task"].map(spell))
    truth = crowd.truth.rename(spell)
    machines = pd.concat(
        [guides.machine(truth[::2], 0.8, soft=True), guides.machine(truth[::3], 0.7).assign(worker="b")]
    )
    given = {"machines": machines, "true_labels": truth[1::30]}
    assert len(same(cb.Consensus(abstain="dont_know", tol=1e-3), answers, **given).labels_) == len(truth)
    prior = 0.1 + 0.7 * pd.get_dummies(truth[::5], dtype=float)
    same(cb.BCC(abstain="dont_know", tol=1e-3), answers, task_prior=prior, **given)


def test_tables_that_are_counted_from_gold(crowd):
    same(
        cb.DemographicBayes("group", abstain="dont_know"),
        crowd.answers,
        true_labels=crowd.truth[::5],
        workers=crowd.workers,
    )


@pytest.mark.parametrize("kind", [cb.Consensus, cb.MajorityVote])
def test_workers_who_share_matrices(kind):
    answers, truth, _ = many.crowd()
    answers = answers[answers["label"].isin(truth)]
    model = kind(**({"tol": 1e-2} if kind is cb.Consensus else {}))
    assert fit_of(same(model, answers, true_labels=truth.drop_duplicates())).shares_counts


def test_several_questions(crowd, cli):
    first = crowd.answers.query("label != 'dont_know'")
    answers = pd.concat(
        [first.assign(question="a"), first.assign(question="b", label=first["label"].replace("c0", "x"))]
    )
    wanted, found = (cb.PerQuestion(cb.BCC(tol=1e-3)).fit(own) for own in (answers, parted(answers)))
    assert np.allclose(found.probas_, wanted.probas_, atol=1e-6)
    parted(answers).to_parquet("answers")
    guides.machine(crowd.truth, 0.9).assign(question="a").to_csv("m.csv", index=False)
    said = cli("aggregate answers --method bcc --machines m.csv -o labels").stderr
    table = pd.read_parquet("labels").astype({"task": int}).set_index(["question", "task"]).sort_index()
    assert (table["label"] == wanted.labels_).mean() > 0.9 and table["p_x"]["a"].sum() == 0 and "machine" in said


def test_gold_attributes_and_samples_that_skip_tasks(crowd, monkeypatch):
    for module, name, value in (
        (fitting, "WATCHED", 90),
        (fallback, "SAMPLE", 150),
        (roster, "PAIRED", 700),
        (in_memory, "CHUNK", 100),
        (posing, "CHUNK", 100),
    ):
        monkeypatch.setattr(module, name, value)
    model = cb.Consensus("group", abstain="dont_know", tol=1e-4)
    found = same(model, crowd.answers, true_labels=crowd.truth[::9], workers=crowd.workers)
    assert found.totals(random_gold=True)["n_gold"].max() == len(crowd.truth[::9])


@pytest.mark.parametrize("repeats", ["first", "last", "all"])
def test_text_ids_repeats_and_empty_labels(crowd, repeats):
    answers = crowd.answers.assign(answer_id=crowd.answers.index)
    answers["task"] = [f"t{task}" if task % 3 else str(task) for task in answers["task"]]
    again = answers[:200].assign(label="c0", answer_id=lambda rows: rows["answer_id"] + 5000 * (rows.index % 2))
    ghosts = answers[:2].assign(worker=[-1, answers["worker"][1]], label=["c1", "gone"])  # only in repeats
    silent = answers[:9].assign(label=None, task=[None, *"abcdefgh"], answer_id=range(9000, 9009))
    answers = pd.concat([answers, again, ghosts, silent]).astype({"worker": "category"})
    assert "no label" in same(cb.BCC(abstain="dont_know", repeats=repeats, tol=1e-3), answers, 5).dropped_


@pytest.mark.parametrize("as_text", [False, True])
def test_workers_who_change(as_text):
    answers, _ = drifting(lambda worker, over, n: np.where((n < 10) | ((worker < 2) & (over > 0.5)), 0.5, 0.9), 60)
    times = pd.Timestamp("2025-03-01") + pd.to_timedelta(answers["time"] // 20, "h")  # many are equal
    found = same(cb.Consensus(tol=1e-4), answers.assign(time=times.astype(str) if as_text else times))
    assert found.workers_["changed"][:2].all()


def test_copies_spammers_and_one_off_workers(monkeypatch):
    monkeypatch.setattr(one_offs, "MANY", 500)
    monkeypatch.setattr(copies, "SEARCHED", 6000)
    answers, truth, _ = cb.simulate(900, 20, 3, answers_per_task=7, spammers=0.2)
    answers["worker"] = answers["worker"].mask(answers["worker"] < 3, 1000 + answers.index.to_numpy())
    source = truth.mask(np.random.default_rng(0).random(len(truth)) < 0.6, np.roll(truth, 1))
    accounts = [pd.DataFrame({"task": truth.index, "worker": 100 + n, "label": source.to_numpy()}) for n in range(4)]
    records = same(cb.Consensus(tol=1e-4), pd.concat([answers, *accounts])).workers_
    assert records["copy_group"].dropna().index.tolist() == [100, 101, 102, 103]
    assert records["spammer"].any()


@pytest.mark.filterwarnings("ignore:.*did not converge")
@pytest.mark.parametrize("rows", ["1ax", "1ax 1by 1cx 1dx", "1ax 2ay 3bx 4by"])
def test_more_partitions_than_tasks(rows):
    spread = dd.concat([parted(frame(rows), 4), parted(frame(rows)[:0], 1)])
    assert cb.Consensus().fit_predict(spread).to_dict() == cb.Consensus().fit_predict(frame(rows)).to_dict()


def test_labels_that_are_too_many_stay_on_the_cluster(crowd, here):
    wanted, token = cb.BCC(abstain="dont_know").fit(crowd.answers), gathered.set(100)
    try:
        found = clone(wanted).fit(parted(crowd.answers))
    finally:
        gathered.reset(token)
    assert not len(fit_of(found).probas)
    with pytest.raises(cb.InputError, match=r"400 tasks were left on the cluster; to_dask\(\)"):
        found.totals()
    table = found.to_dask().compute()
    assert table["label"].to_dict() == wanted.labels_.to_dict()
    assert table["n_answers"].eq(6).all()
    found.save("model.cb")
    assert_frame_equal(cb.load("model.cb").predict_proba(crowd.answers), wanted.probas_, check_column_type=False)
    assert len(found.fit(crowd.answers).labels_) == 400
    with pytest.raises(cb.InputError, match="not fitted to a Dask"):
        found.to_dask()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="worker"), "one column named 'worker'"),
        (lambda rows: rows.assign(label=None), "no answers to fit"),
        (lambda rows: rows.assign(task=rows["task"].mask(rows.index == 1700)), "row 1700 has no task"),
        (lambda rows: rows.assign(worker=rows["worker"].mask(rows.index == 5)), "row 5 has no worker"),
        (lambda rows: rows.assign(question=rows.index // 2000), "several questions"),
        (lambda rows: rows.assign(label=rows.index), "look like free text"),
        (lambda rows: rows.assign(time="03/04/2025"), "store times as timestamps"),
    ],
)
def test_bad_answers_are_named(crowd, change, message):
    with pytest.raises(cb.InputError, match=message):
        cb.BCC().fit(parted(change(crowd.answers)))


def test_what_needs_memory_says_so(crowd, plain):
    answers = parted(crowd.answers)
    with pytest.raises(cb.InputError, match="both a machine and a worker"):
        cb.Consensus().fit(answers, machines=crowd.answers)
    with pytest.raises(cb.InputError, match="no task of the gold"):
        cb.Consensus().fit(answers, {"other": "c0"})
    for call in (plain.predict, cb.NumberConsensus().fit):
        with pytest.raises(cb.InputError, match=r"pass data.compute\(\)"):
            call(answers)
