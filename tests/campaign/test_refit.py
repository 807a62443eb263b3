import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from tests.helpers import MODELS, UNSUPERVISED, frame


@pytest.fixture(scope="module")
def project():
    """A pilot, later answers, the truth and the attributes. Workers differ much, so the pilot is worth keeping."""
    skill = {"novice": 0.55, "expert": 0.85}
    answers, truth, workers = cb.simulate(2500, 40, skill=skill, spammers=0.2, difficulty=0.7, seed=3)
    return answers[answers["task"] < 500], answers[answers["task"] >= 500], truth, workers[["group"]]


def refitted(model, *batches, workers=None):
    with cb.Campaign.create("c.db", model) as campaign:
        for batch in batches:
            campaign.add(batch, workers=workers)
            campaign.refit()
        return campaign.model


def test_every_open_task_that_a_refit_decides_is_reported(project, here):
    pilot, later, *_ = project
    with cb.Campaign.create("c.db", cb.BCC().fit(pilot[:150])) as campaign:
        heard = set(campaign.add(later).index)
        changes = campaign.refit().query("status == 'open'")
        assert len(changes) > 100
        assert set(changes["new_status"]) == {"retired"}
        assert heard | set(changes.index) == set(campaign.status().query("status == 'retired'").index)
        assert campaign.refit().query("status == 'open'").empty


@pytest.mark.parametrize("kind", MODELS)
def test_a_refit_on_a_few_answers_keeps_the_pilot_and_its_gold(project, here, kind):
    pilot, later, truth, _ = project
    first = kind().fit(pilot, true_labels=truth[:200])
    before, after = (cb.retire(model, later) for model in (first, refitted(first, later[:60])))
    assert (before["label"] == after["label"]).mean() > 0.98
    assert after["answers_used"].mean() == pytest.approx(before["answers_used"].mean(), rel=0.03)


def test_a_refit_keeps_the_doubt_that_gold_taught(project, here):
    pilot, later, truth, _ = project
    truth = truth.where(truth.index % 5 > 0, truth.map({"c0": "c1", "c1": "c0"}))  # on which the whole crowd errs
    blind, first = cb.Consensus().fit(pilot), cb.Consensus().fit(pilot, true_labels=truth[:300])
    models = blind, first, refitted(first, later[:60], later[60:120])
    blind, before, after = (model.predict_table(later)["confidence"].mean() for model in models)
    assert before < blind - 0.05 and after == pytest.approx(before, abs=0.02)


@pytest.mark.parametrize("kind", [cb.Consensus, cb.DemographicBayes])
def test_a_refit_keeps_what_the_attributes_said(project, here, kind):
    pilot, later, truth, workers = project
    first = kind("group").fit(pilot, truth[:200], workers=workers)
    new = pd.DataFrame({"group": ["novice", "expert"]}, ["n", "e"])
    second, answers = refitted(first, later[:10], workers=workers), frame([(1, "n", "c0"), (2, "e", "c0")])
    assert_frame_equal(second.predict_proba(answers, workers=new), first.predict_proba(answers, workers=new), atol=0.02)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("overlap", [0, 1003, 2500])
def test_no_answer_counts_twice(project, here, kind, overlap):
    pilot, later, truth, _ = project
    first = kind().fit(pilot, true_labels=truth[:200])
    model = refitted(first, pd.concat([pilot[:overlap], later[:500]]), later[:900], later[:900])
    given = pd.concat([pilot, later[:900]]).groupby("worker").size()
    assert model.workers_["n_answers"].tolist() == given.tolist()


@pytest.mark.parametrize("kind", MODELS)
def test_with_the_whole_pilot_in_the_campaign_a_refit_is_a_cold_fit_with_its_gold(project, here, kind):
    pilot, later, truth, _ = project
    answers = pd.concat([pilot, later[:1000]])
    warm, cold = (
        refitted(kind().fit(pilot, true_labels=truth[:50]), answers),
        kind().fit(answers, true_labels=truth[:50]),
    )
    assert warm.probas_.to_numpy() == pytest.approx(cold.probas_.to_numpy(), abs=0.005)


@pytest.mark.parametrize("kind", UNSUPERVISED)
def test_a_refit_learns_as_much_as_a_fit_to_everything(project, here, kind):
    pilot, later, *_ = project
    warm, cold = refitted(kind().fit(pilot[:300]), later), kind().fit(pd.concat([pilot[:300], later]))
    assert (warm.predict(later) == cold.predict(later)).mean() > 0.98


def test_the_pilot_is_no_audit_of_a_refitted_model(project, here):
    pilot, later, truth, _ = project
    with pytest.raises(cb.InputError, match="was fitted on 500 audit tasks"):
        cb.certify(refitted(cb.BCC().fit(pilot), later[:50]), pilot, truth)


def test_classes_keep_their_type_and_a_first_abstention_is_learned(here):
    with pytest.warns(cb.CrowdWarning, match="no answer has the abstain label"):
        first = cb.BCC(abstain=-1).fit(frame([(task, worker, task % 2) for task in range(20) for worker in range(3)]))
    model = refitted(first, frame([(50, 0, 1), (50, 1, -1), (50, "new", 1)]))
    assert model.labels_.tolist() == [1]
    assert model.workers_["abstention_rate"].tolist() == [0, 1 / 21, 0, 0]
