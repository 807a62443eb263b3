import numpy as np
import pytest

import crowdbayes as cb


def marked(crowd):
    return crowd.answers.assign(
        right=crowd.answers["label"].to_numpy() == crowd.truth[crowd.answers["task"]].to_numpy()
    )


def test_a_seed_fixes_the_crowd_and_leaves_the_global_generator_alone():
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    assert cb.simulate(seed=3).answers.equals(cb.simulate(seed=3).answers)
    assert not cb.simulate(seed=3).answers.equals(cb.simulate(seed=4).answers)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_groups_spammers_and_imbalance_show_in_the_answers():
    crowd = cb.simulate(8000, 200, skill={"a": 0.6, "b": 0.9}, skill_spread=0, spammers=0.2, class_prior=[1, 1])
    rows = marked(crowd).join(crowd.workers, on="worker")
    assert rows[~rows["spammer"]].groupby("group")["right"].mean().tolist() == pytest.approx([0.6, 0.9], abs=0.02)
    assert rows[rows["spammer"]]["right"].mean() == pytest.approx(0.5, abs=0.03)
    assert (cb.simulate(8000, class_prior=[9, 1]).truth == "c1").mean() == pytest.approx(0.1, abs=0.02)
    assert (cb.simulate(abstention=0.3).answers["label"] == "dont_know").mean() == pytest.approx(0.3, abs=0.03)


def test_difficulty_makes_workers_err_together():
    even, varied = (marked(cb.simulate(3000, difficulty=x)).groupby("task")["right"].mean().var() for x in (0, 2))
    assert varied > 2 * even


@pytest.mark.parametrize("n_workers", [6, 500])
def test_heavy_tailed_activity_still_gives_distinct_workers(n_workers):
    answers = cb.simulate(2000, n_workers, activity=2).answers
    sizes = answers["worker"].value_counts()
    assert not answers.duplicated(["task", "worker"]).any()
    assert n_workers == 6 or sizes.max() > 20 * sizes.median()


@pytest.mark.parametrize("bad", [{"n_classes": 1}, {"skill": 1.5}, {"answers_per_task": 101}, {"spammers": -1}])
def test_bad_settings_are_named(bad):
    with pytest.raises(cb.InputError, match=next(iter(bad))):
        cb.simulate(**bad)
