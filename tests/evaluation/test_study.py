import os
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import crowdbayes as cb
from crowdbayes.kernels.jit import shuffled
from crowdbayes.kernels.splits import draw_split
from crowdbayes.studies import monte_carlo
from tests import shared
from tests.helpers import frame, python, random_answers
from tests.reference import stopping

SMALL = {"by": ["none", "group"], "n_splits": 300, "n_orders": 10, "abstain": "dont_know"}


@pytest.fixture(scope="module")
def pilot():
    return cb.simulate(60, 40, answers_per_task=30, skill={"novice": 0.58, "expert": 0.85}, abstention=0.1)


@pytest.mark.parametrize("hold_out", [False, True])
@pytest.mark.parametrize(
    ("n_classes", "pseudo_count", "dense"),
    [(2, 1, True), (2, 1, False), (2, 0, False), (4, 0.5, False), (3, 0, False), (11, 1, False)],
)
def test_the_kernels_make_the_literal_decisions(monkeypatch, n_classes, pseudo_count, dense, hold_out):
    rows, truth = random_answers(n_classes, 16 if n_classes == 3 else 70, 14, n_classes, n_classes + 1)
    truth, group, designs = np.sort(truth), np.arange(14) % 5, []  # sorted, the kernel's task numbers are ours
    monkeypatch.setattr(monte_carlo, "is_dense", lambda design: designs.append(design) or dense)
    levels = [0.5, 0.6, 0.75, 0.8, 0.9, 0.98]
    settings = {"n_train": 5, "n_splits": 6, "n_orders": 4, "pseudo_count": pseudo_count, "hold_out_tasks": hold_out}
    workers, answers = pd.DataFrame({"g": group}), {(task, worker): label for task, worker, label in rows}
    table = cb.study(
        frame(rows), pd.Series(truth), workers, by="g", thresholds=levels, abstain=n_classes, **settings
    ).table
    expected = {name: np.zeros((6, 4, len(levels))) for name in table.columns[2:] if f"{name}_se" in table}
    for split in range(6):
        drawn, trains, scored = draw_split(designs[0], split)
        assert not hold_out or not (trains & scored).any()
        training = {pair: label for pair, label in answers.items() if pair[1] in drawn[:5] and trains[pair[0]]}
        tables = stopping.group_tables(training, truth, group, (n_classes, n_classes + 1), pseudo_count)
        for number, at in np.ndindex(4, len(levels)):
            shuffled(drawn[5:], order := np.empty(9, np.int32), 9, 0, split, number)
            right, used, mv = stopping.trial(answers, truth, group, tables, order, np.flatnonzero(scored), levels[at]).T
            values = {"accuracy": right.mean(), "answers_used": used.mean(), "mv_accuracy": mv.mean()}
            values |= {"win_rate": right.sum() > mv.sum() + 1e-9, "loss_rate": right.sum() < mv.sum() - 1e-9}
            for rule, credits in (("", right), ("mv_", mv)):
                tpr, fpr = credits[truth[scored] == 1].mean(), 1 - credits[truth[scored] == 0].mean()
                values |= {f"{rule}tpr": tpr, f"{rule}fpr": fpr, f"{rule}auc": (1 + tpr - fpr) / 2}
            for name in expected:
                expected[name][split, number, at] = values[name]
    assert len(expected) == (11 if n_classes == 2 else 5)
    for name, values in expected.items():
        assert table[name].to_numpy() == pytest.approx(values.mean(axis=(0, 1)), abs=1e-9), name
        assert table[f"{name}_se"].to_numpy() == pytest.approx(stats.sem(values.mean(axis=1)), abs=1e-6), name


@pytest.mark.parametrize(("name", "n_train", "positive"), [("vocab88", 45, "yes"), ("art_prices", 20, "high")])
def test_the_outside_tables_are_matched(name, n_train, positive):
    answers, truth, workers, abstain = shared.data_set(name)
    expected = pd.read_csv(shared.path("expected", f"study_{name}.csv"))
    settings = {"abstain": abstain, "n_train": n_train, "positive": positive, "n_splits": 4000, "n_orders": 20}
    settings |= {"by": list(expected["by"].unique()), "thresholds": expected["threshold"].unique()}
    table = cb.study(answers, truth, workers, **settings).table
    assert table[["by", "threshold"]].to_numpy().tolist() == expected[["by", "threshold"]].to_numpy().tolist()
    for error in expected.filter(like="_se"):
        combined = np.hypot(table[error], expected[error])
        assert ((table[error[:-3]] - expected[error[:-3]]).abs() <= 4 * combined + 1e-5).all(), error


def test_one_seed_gives_one_table_on_threads_and_on_both_paths(pilot, monkeypatch):
    settings = SMALL | {"thresholds": np.linspace(0.5, 0.9999, 70)}  # more than one vector of lanes
    expected = cb.study(*pilot, **settings, n_jobs=1).table
    assert_frame_equal(cb.study(*pilot, **settings, n_jobs=2).table, expected, check_exact=True)
    assert not cb.study(*pilot, **settings, seed=1).table.equals(expected)
    alone = cb.study(*pilot, **settings | {"by": "group"}).table  # choices share their splits and orders
    assert_frame_equal(alone, expected[70:].reset_index(drop=True), atol=1e-12)
    monkeypatch.setattr(monte_carlo, "is_dense", lambda _: False)
    assert_frame_equal(cb.study(*pilot, **settings).table, expected, check_exact=True)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_table(pilot):
    distributed, expected = pytest.importorskip("distributed"), cb.study(*pilot, **SMALL).table
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        assert_frame_equal(cb.study(*pilot, **SMALL, executor=client.get_executor()).table, expected, check_exact=True)


TABLE = """
import crowdbayes as cb
print(cb.study(*cb.simulate(30, 30, answers_per_task=25), n_splits=50, n_orders=10).table.to_csv())
"""


@pytest.mark.parametrize("processor", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_CPU_NAME": "haswell"}], ids=str)
@pytest.mark.slow
def test_older_processors_get_the_same_table(processor, tmp_path, capsys):
    from llvmlite.binding import get_host_cpu_features

    if processor["NUMBA_CPU_NAME"] == "haswell" and not get_host_cpu_features().get("avx2"):
        pytest.skip("this processor cannot run AVX2")
    exec(TABLE)
    environment = os.environ | processor | {"NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert python(TABLE, env=environment) == capsys.readouterr().out


@pytest.mark.slow
def test_memory_does_not_grow_with_the_trials(pilot):
    def peak(n_splits, n_orders):
        tracemalloc.start()
        cb.study(*pilot, **SMALL | {"n_splits": n_splits, "n_orders": n_orders}, n_jobs=1)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(1, 1)
    assert max(peak(20_000, 2), peak(2, 50_000)) < 1.5 * peak(500, 2)


@pytest.mark.skipif(os.name != "posix", reason="it sends a POSIX signal")
def test_ctrl_c_ends_a_study_that_would_take_hours():
    code = "import crowdbayes as cb; cb.study(*cb.simulate(99, 40), n_splits=10**6, n_orders=10**4, progress=True)"
    code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {code}"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline().startswith("Running trials")
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_the_recommendation_is_the_cheapest_that_is_sure_on_held_out_tasks(pilot):
    result, held = cb.study(*pilot, **SMALL), cb.study(*pilot, **SMALL, hold_out_tasks=True).table
    cheapest = held[held["accuracy_low"] >= 0.85].sort_values("answers_used").iloc[0]
    advice = result.recommend(0.85)
    assert (advice.by, advice.threshold, advice.accuracy) == ("group", cheapest["threshold"], cheapest["accuracy"])
    assert (held["accuracy"] - held["accuracy_low"] > 5 * held["accuracy_se"]).all()
    assert result.recommend(0.999).threshold is None
    assert str(result.recommend(0.999)).startswith("No setting")


@pytest.mark.parametrize("hold_out", [False, True])
def test_a_grouping_that_chance_explains_is_never_recommended(pilot, hold_out):
    answers, truth, workers = pilot
    rng, small = np.random.default_rng(0), SMALL | {"hold_out_tasks": hold_out}
    workers = workers.assign(**{name: rng.integers(2, size=40) for name in "abcd"})
    plain = cb.study(answers, truth, workers, **small | {"by": "none"}).recommend(0.8)
    for by in (["a"], ["none", "a", "b", "c", "d"]):
        advice = cb.study(answers, truth, workers, **small | {"by": by}).recommend(0.8)
        assert (advice.by, advice.threshold, advice.accuracy) == ("none", plain.threshold, plain.accuracy)
        assert set(advice.set_aside) == set(by) - {"none"} and "cannot tell the groups of 'a'" in str(advice)
    advice = cb.study(answers, truth, workers, **small | {"by": ["a", "group"]}).recommend(0.85)
    assert (advice.by, advice.set_aside) == ("group", ("a",))


def test_the_preliminary_analysis(pilot):
    answers, truth, workers = pilot
    workers = workers.assign(noise=np.arange(40) % 3)
    settings = SMALL | {"by": ["group", "noise"], "n_splits": 2, "ordered": {"group": ["novice", "expert"]}}
    pool = cb.study(answers, truth, workers, **settings).pool
    right = answers["label"].to_numpy() == truth[answers["task"]].to_numpy()
    outcome = np.where(answers["label"] == "dont_know", "dont_know", np.where(right, "right", "wrong"))
    counts = pd.crosstab(workers["group"][answers["worker"]].to_numpy(), outcome)
    tau = stats.kendalltau(workers["group"] == "expert", pd.Series(right).groupby(answers["worker"]).mean())
    assert pool.composition["n_workers"].sum() == 40
    assert pool.outcomes.loc["group", "right"].tolist() == pytest.approx(list(counts["right"] / counts.sum(axis=1)))
    assert pool.tests.loc["group", "chi2"] == pytest.approx(stats.chi2_contingency(counts).statistic)
    assert pool.tests.loc["group", "kendall_tau"] == pytest.approx(tau.statistic)
    assert pool.tests["p_value"]["group"] < 0.01 < pool.tests["p_value"]["noise"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"n_train": 40}, "leave some to test"),
        ({"by": "height"}, "no attribute 'height'"),
        ({"abstain": None}, "no gold task has the class 'dont_know'"),
        ({"positive": "c9"}, "positive names 'c9'"),
        ({"thresholds": [0.9, 1.0]}, "threshold must be"),
        ({"n_splits": 0}, "n_splits"),
        ({"n_splits": 10**9, "n_orders": 10**9}, "limit"),
        ({"ordered": {"age": [1, 2]}}, "ordered names 'age'"),
    ],
)
def test_mistakes_are_found_before_any_work(pilot, bad, message):
    closed = ThreadPoolExecutor()
    closed.shutdown()  # it would raise RuntimeError at the first piece of work
    with pytest.raises(cb.InputError, match=message):
        cb.study(*pilot, **SMALL | bad, executor=closed)
