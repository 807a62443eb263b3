import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.campaign import routing
from tests.campaign.driver import accuracy_of, blank
from tests.helpers import frame

QUIET = {"control": 0, "audit": 0}


@pytest.fixture(scope="module")
def world():
    """Every worker has answered every task."""
    skill = {"weak": 0.65, "strong": 0.92}
    return cb.simulate(300, 16, answers_per_task=16, skill=skill, skill_spread=0.1, spammers=0.2, seed=2)


def serve(campaign, answers, n=5):
    """Workers ask in turn, until a whole turn gives nobody work."""
    labels, busy = answers.set_index(["worker", "task"])["label"], True
    while busy:
        busy = False
        for worker in labels.index.unique(0):
            if len(tasks := campaign.next(worker, n).index):
                campaign.add(labels[worker][tasks].reset_index().assign(worker=worker))
                busy = True


def test_a_budget_goes_to_the_better_workers_and_every_task_ends(world, here):
    with cb.Campaign.create("c.db", blank(), budget=3, max_answers=10) as campaign:
        campaign.add_tasks(world.truth.index)
        serve(campaign, world.answers, 3)
        status, given = campaign.status(details=True), campaign.answers()["worker"].astype(int).value_counts()
    kinds = world.workers["group"].where(~world.workers["spammer"], "spammer")
    each = given.groupby(kinds).mean()
    assert each["strong"] > 1.5 * each["weak"] > 0
    assert each["strong"] > 2 * each["spammer"]
    assert ((status["status"] != "open").all(), given.sum() <= 900) == (True, True)
    assert accuracy_of(status, world.truth) > 0.93


def test_without_a_budget_only_those_who_add_nothing_are_turned_away(world, here):
    with cb.Campaign.create("c.db", blank()) as campaign:
        campaign.add(world.answers)
        campaign.add_tasks(range(1000, 1100))
        idle = [campaign.next(worker, 1).empty for worker in world.workers.index]
        assert idle == world.workers["spammer"].tolist()
        assert len(campaign.next("stranger", 1)) == 1


def test_a_worker_gets_the_tasks_that_they_can_tell_apart(here):
    answers, truth, _ = cb.simulate(1200, 8, 4, answers_per_task=5, skill=0.85, skill_spread=0)
    rng, experts = np.random.default_rng(0), {"low": ["c0", "c1"], "high": ["c2", "c3"]}
    for name, own in experts.items():
        other = [label for label in ("c0", "c1", "c2", "c3") if label not in own]
        labels = truth.where(truth.isin(own), rng.choice(other, len(truth)))
        answers = pd.concat([answers, labels.rename("label").reset_index().assign(worker=name)])
    with cb.Campaign.create("c.db", blank(4, cb.BCC), **QUIET) as campaign:
        campaign.add(answers)
        campaign.close_tasks()
        campaign.add(frame([(5000, 0, "c0"), (5000, 1, "c1"), (5001, 0, "c2"), (5001, 1, "c3")]))
        assert [campaign.next(name, 1, lease=0).index[0] for name in experts] == [5000, 5001]


def test_a_newcomer_is_tried_on_gold_and_then_on_the_surest_task(here):
    with cb.Campaign.create("c.db", blank(), true_labels={"gold": "c1"}, **QUIET) as campaign:
        campaign.add_tasks(["fresh", "gold"])
        campaign.add(frame([("split", "a", "c0"), ("split", "b", "c1"), ("sure", "a", "c0"), ("sure", "b", "c0")]))
        assert list(campaign.next("new", lease=0).index) == ["gold", "sure", "split", "fresh"]
        campaign.add(frame([(f"other {n}", "new", "c0") for n in range(routing.TRIAL)]))
        assert list(campaign.next("new", among=["sure", "split", "fresh"]).index) == ["fresh", "split", "sure"]


def test_a_lease_holds_a_task_until_it_is_answered_or_expires(here, monkeypatch):
    with cb.Campaign.create("c.db", blank(), **QUIET) as campaign, cb.Campaign("c.db") as other:
        campaign.add_tasks([1, 2])
        [first], [second] = campaign.next("a", 1).index, other.next("b", 1).index
        assert (first != second, campaign.next("c").empty, list(campaign.next("a").index)) == (True, True, [first])
        campaign.add({"task": first, "worker": "a", "label": "c0"})
        assert list(campaign.next("c", lease=5000).index) == [first]
        now = routing.time.time()
        monkeypatch.setattr(routing.time, "time", lambda: now + routing.LEASE + 1)
        assert list(campaign.next("d").index) == [second]


def test_a_task_is_leased_to_as_many_as_it_is_sure_to_need(here):
    with cb.Campaign.create("c.db", blank(), min_answers=2, **QUIET) as campaign:
        campaign.add_tasks([1, 2])
        given = [task for worker in "abcdef" for task in campaign.next(worker, 1).index]
    assert (sorted(given[:2]), sorted(given[2:])) == ([1, 2], [1, 2])


def test_answers_under_way_are_within_the_budget(world, here):
    labels, rng, held = world.answers.set_index(["task", "worker"])["label"], np.random.default_rng(0), set()
    with cb.Campaign.create("c.db", blank(), budget=1.5) as campaign:
        campaign.add_tasks(world.truth.index)
        while held := held | {(task, worker) for worker in range(16) for task in campaign.next(worker, 4).index}:
            done = [pair for pair in sorted(held) if rng.random() < 0.4] or list(held)
            campaign.add(labels[done].reset_index())
            held -= set(done)
        assert 430 < len(campaign.answers()) <= 450


@pytest.mark.filterwarnings("ignore:.*got the pooled table")
@pytest.mark.parametrize("learning", [False, True])
def test_among_limits_the_choice(fitted, here, learning):
    with cb.Campaign.create("c.db", blank(3) if learning else fitted) as campaign:
        campaign.add_tasks(range(3000))
        assert sorted(campaign.next("a", among=np.array([5, 2999, 7000])).index) == [5, 2999]
        assert list(campaign.next("a", among="17").index) == [17]
        assert campaign.next("a", among=[]).empty
        assert len(campaign.next("b", 2500)) == 2500
        with pytest.raises(cb.InputError, match="id of a worker"):
            campaign.next(None)


def test_a_fitted_campaign_leases_only_on_request(fitted, here):
    with cb.Campaign.create("c.db", fitted) as campaign:
        campaign.add_tasks([1])
        assert [len(campaign.next(0)), len(campaign.next(1, lease=60)), len(campaign.next(2))] == [1, 1, 0]


def test_tasks_are_not_offered_in_the_order_of_their_ids(here):
    with cb.Campaign.create("c.db", blank(), **QUIET) as campaign:
        campaign.add_tasks(range(1000, 2000))
        assert 0.35 < (campaign.next("a", 100).index < 1500).mean() < 0.65
