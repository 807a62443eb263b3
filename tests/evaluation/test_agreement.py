import krippendorff
import numpy as np
import pandas as pd
import pytest
from irrCAC.raw import CAC
from statsmodels.stats import inter_rater

import crowdbayes as cb
from crowdbayes.evaluation.raters import metrics
from tests import shared, surveys
from tests.helpers import frame

GRADES = [1, 2, 3, 4, 5]
exactly = lambda value: pytest.approx(value, abs=1e-9)  # noqa: E731


def long(grid):
    """From tasks × workers."""
    rows = (
        pd.DataFrame(grid)
        .rename_axis("task")
        .reset_index()
        .melt("task", var_name="worker", value_name="label")
        .dropna()
    )
    return rows.astype({"label": int}) if not (rows["label"] % 1).any() else rows


def graded(seed, n_workers=4, missing=0.25, n_tasks=80):
    rng = np.random.default_rng(seed)
    truth = rng.choice(GRADES, (n_tasks, 1), p=[0.1, 0.15, 0.2, 0.25, 0.3])
    grid = np.clip(np.round(truth + rng.normal(np.linspace(-0.3, 0.3, n_workers), 0.9, (n_tasks, n_workers))), 1, 5)
    return np.where(rng.random(grid.shape) < missing, np.nan, grid)


def figures(answers, **more):
    return cb.agreement(answers, **more).table["estimate"]


@pytest.mark.parametrize("seed", range(4))
def test_it_matches_the_packages_with_missing_answers(seed):
    grid = graded(seed)
    ours = figures(long(grid), order=GRADES)
    for level in ("nominal", "ordinal", "interval", "ratio"):
        assert ours[f"krippendorff_alpha_{level}"] == exactly(krippendorff.alpha(grid.T, level_of_measurement=level))
    assert ours["krippendorff_alpha"] == ours["krippendorff_alpha_ordinal"]
    assert figures(long(grid))["krippendorff_alpha"] == exactly(ours["krippendorff_alpha_nominal"])
    for weights, kappa, gwet in (("identity", "", "ac1"), ("quadratic", "_quadratic", "ac2")):
        peer = CAC(pd.DataFrame(grid).dropna(how="all"), weights, GRADES, digits=13)
        assert ours[f"fleiss_kappa{kappa}"] == exactly(peer.fleiss()["est"]["coefficient_value"])
        assert ours[f"gwet_{gwet}"] == exactly(peer.gwet()["est"]["coefficient_value"])
    assert ours["agreement"] == exactly(CAC(pd.DataFrame(grid).dropna(how="all"), digits=13).gwet()["est"]["pa"])


def test_the_kappas_match_statsmodels():
    grid = graded(0, 3, 0).astype(int)
    found = cb.agreement(long(grid), order=GRADES)
    ours = found.table["estimate"]
    assert ours["fleiss_kappa"] == exactly(inter_rater.fleiss_kappa(inter_rater.aggregate_raters(grid)[0]))
    for name, weights in (("", None), ("_linear", "linear"), ("_quadratic", "quadratic")):
        theirs = [
            inter_rater.cohens_kappa(pd.crosstab(grid[:, one], grid[:, other]).to_numpy(), wt=weights).kappa
            for one, other in found.pairs.index
        ]
        assert list(found.pairs[f"cohen_kappa{name}"]) == exactly(theirs)
        assert ours[f"cohen_kappa{name}"] == exactly(np.mean(theirs))


def test_published_tables():
    """Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability"; and Shrout and Fleiss (1979), table 2."""
    rows = "123321412...", "1233224125.3", ".3332342251.", "12332441251."
    ours = figures(long(np.array([[np.nan if c == "." else int(c) for c in row] for row in rows]).T), order=GRADES)
    published = {"nominal": 0.743, "ordinal": 0.815, "interval": 0.849, "ratio": 0.797}
    assert {level: round(ours[f"krippendorff_alpha_{level}"], 3) for level in published} == published
    grid = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    ours = figures(long(grid), model=cb.NumberConsensus()).round(2)
    assert list(ours[["icc", "icc_agreement", "icc_consistency", "icc_of_mean"]]) == [0.17, 0.29, 0.71, 0.44]


@pytest.mark.parametrize("settings", [{}, {"order": GRADES}, {"model": cb.NumberConsensus()}], ids=str)
def test_the_parts_are_the_figures_of_those_parts(settings):
    answers = long(graded(1))
    found = cb.agreement(answers, **settings)
    for worker, row in found.by_worker.iterrows():
        assert row["alpha_without"] == exactly(figures(answers[answers["worker"] != worker], **settings).iloc[0])
    for name, row in found.by_class.iterrows():
        assert row["krippendorff_alpha"] == exactly(figures(answers.assign(label=answers["label"] == name)).iloc[0])
    both = cb.agreement(pd.concat([answers.assign(question="a"), long(graded(2)).assign(question="b")]), **settings)
    pd.testing.assert_frame_equal(both.table.loc["a"], found.table)


def test_ticks_take_a_distance_between_sets(monkeypatch):
    answers = surveys.survey(60, 6, 3)[0]
    sets = answers.assign(label=answers["label"].map(lambda own: frozenset(own) - {surveys.NOTHING}))

    def apart(labels):
        return sum(1 - len(one & other) / len(one | other) for one in labels for other in labels if one != other)

    observed = sum(apart(own) / (len(own) - 1) for _, own in sets.groupby("task")["label"])
    literal = 1 - (len(sets) - 1) * observed / apart(sets["label"])
    assert figures(answers)["krippendorff_alpha"] == exactly(literal)
    monkeypatch.setattr(metrics, "QUICK", 480)
    assert figures(answers)["krippendorff_alpha"] == pytest.approx(literal, abs=0.05)


def test_the_intervals_cover_and_shrink():
    true = figures(long(graded(99, n_tasks=100_000)), order=GRADES)
    tables = [cb.agreement(long(graded(seed)), order=GRADES, seed=seed).table for seed in range(60)]
    covered = np.mean([(own["low"] <= true) & (true <= own["high"]) for own in tables], axis=0)
    assert covered.min() > 0.85 and covered.mean() < 0.99
    large = cb.agreement(long(graded(0, n_tasks=8000)), order=GRADES).table
    ratio = (large["high"] - large["low"]) / np.mean([own["high"] - own["low"] for own in tables], axis=0)
    assert ratio.between(0.07, 0.13).all()


def test_it_says_why_kappa_is_low():
    answers, _, _ = cb.simulate(400, 3, answers_per_task=3, skill=0.95, skill_spread=0, class_prior=[97, 3])
    found = cb.agreement(answers)
    assert "of the answers are 'c0'" in found.advice and "Gwet, K. L. (2008)" in found.methods
    assert f"was {found.table.loc['fleiss_kappa', 'estimate']:.2f} (95% CI" in found.methods
    assert "AC1" not in cb.agreement(long(graded(0))).advice


def test_answers_that_leave_nothing_to_measure():
    found = cb.agreement(frame([(task, who, "cat") for task in range(3) for who in "ab"]))
    assert np.isnan(found.table.loc["krippendorff_alpha"]).all() and found.table.loc["agreement", "estimate"] == 1
    assert "All answers are the same" in str(found) and found.disputed.empty and len(found.by_worker) == 2
    with pytest.raises(cb.InputError, match="no task has answers from two"):
        cb.agreement(frame([(0, "a", "cat"), (1, "b", "dog")]))


def test_coders_settle_their_disputes(cli):
    codes = ["Cost", "Trust", "Motivation"]
    sheet = pd.DataFrame({name: np.tile(codes, 20) for name in ("Ana", "Ben", "Cai")}).rename_axis("item")
    sheet.loc[0, "Ben"], sheet.loc[1, ["Ana", "Cai"]] = "Trust", ["Cost", "Motivation"]
    sheet.loc[[5, 6, 9], "Cai"] = "Motivaton", "?", "Cost; Trust"
    sheet.insert(0, "text", [f"=What number {at} said, at length" for at in range(60)])
    sheet.to_csv("codes.csv")
    said = cli("agreement codes.csv --disputed-out settle.csv").stderr
    assert "'Motivaton' is like 'Motivation'" in said and "'?' is no word" in said and "'Cost; Trust' joins" in said
    settle = pd.read_csv("settle.csv", index_col="task")
    assert set(settle.index) == {0, 1, 5, 6, 9} and settle.index[0] == 1 and settle.loc[1, "flag"] == "tie"
    assert list(settle.loc[0, ["text", "by Ana", "by Ben", "model_label"]]) == [
        "'" + sheet["text"][0],
        "Cost",
        "Trust",
        "Cost",
    ]
    settle.assign(verdict=pd.Series({0: "Trust", 1: "Cost"})).to_csv("settle.csv")
    cli("aggregate codes.csv --gold settle.csv -o labels.csv")
    assert list(pd.read_csv("labels.csv")["label"][:3]) == ["Trust", "Cost", "Motivation"]


def test_opposites_and_numbered_classes_are_no_slips():
    labels = ["relevant"] * 50 + ["irrelevant"] + ["class 1"] * 50 + ["class 11"]
    assert not cb.agreement(frame([(at // 2, at % 2, label) for at, label in enumerate(labels)])).slips


# Epsilon, and then each model's winning rate and advantage, in the order of their names.
PUBLISHED = {
    "wax": (0.1, [0.38, 0.5, 0.5, 0, 0, 0], [0.69, 0.74, 0.73, 0.59, 0.57, 0.5]),
    "framing": (0.15, [1, 1, 1, 1, 0.5, 0.25], [0.83, 0.91, 0.92, 0.87, 0.8, 0.8]),
    "summeval": (0.2, [0] * 6, [0.46, 0.44, 0.48, 0.54, 0.58, 0.62]),
    "cebab_stars": (0.1, [0.6, 0.8, 0.9, 0.9, 0.6, 0.5], [0.82, 0.87, 0.9, 0.89, 0.85, 0.83]),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_alternative_annotator_test_gives_its_authors_figures(name):
    (epsilon, rates, advantages), folder = PUBLISHED[name], shared.path("data", f"judges_{name}")
    answers, machines = (pd.read_csv(folder / f"{own}.csv") for own in ("answers", "machines"))
    order = GRADES if answers["label"].dtype.kind == "i" else None
    table = cb.compare(answers, machines, order=order, epsilon=epsilon).sort_index()
    near = (0.03, 0.13) if name == "wax" else (0.006, 0.006)  # this copy of wax lacks the rare labels
    assert list(table["advantage"]) == pytest.approx(advantages, abs=near[0])
    # One p-value on framing lies at its threshold, and the rows that this copy lacks tip it.
    assert np.count_nonzero(np.abs(table["winning_rate"] - rates) > near[1]) <= (name == "framing")


def judges(n_tasks, seed=0):
    """People, and a column for each simulated model."""
    answers, truth, _ = cb.simulate(n_tasks, 3, 3, answers_per_task=3, skill=0.8, skill_spread=0, seed=seed)
    rng, names = np.random.default_rng(seed), np.array(["c0", "c1", "c2"])
    noisy = lambda labels, share: labels.mask(rng.random(n_tasks) < share, names[rng.integers(3, size=n_tasks)])  # noqa: E731
    source = noisy(truth, 0.7)
    columns = {
        "good": noisy(truth, 0.1),
        "blind": truth.replace("c2", "c0"),
        "twin": noisy(source, 0.1),
        "other twin": noisy(source, 0.1),
    }
    return answers, pd.DataFrame(columns)


def test_it_describes_each_machine(cli):
    answers, machines = judges(1500)
    table = cb.compare(answers, machines)
    assert table.index[0] == "good" and list(table["verdict"][["good", "twin"]]) == ["passes", "fails"]
    assert (
        list(table.loc["blind", ["weak_classes", "leans_to"]]) == ["c2", "c0"] and table.loc["blind", "lean_low"] > 0.25
    )
    assert table["errs_with"].to_dict() == {"good": "", "blind": "", "twin": "other twin", "other twin": "twin"}
    literal = (answers["label"] == answers["task"].map(machines["good"])).mean()
    assert (
        table.loc["good", "agreement"] == exactly(literal)
        and (table["agreement_high"] - table["agreement_low"]).max() < 0.05
    )
    assert table["people"].to_numpy() == exactly(figures(answers)["agreement"])
    answers.to_csv("answers.csv", index=False)
    machines.assign(text=[f"sentence {at}" for at in machines.index]).to_csv("models.csv")
    cli("compare answers.csv --machines models.csv -o verdicts.csv")
    assert pd.read_csv("verdicts.csv", index_col=0)["advantage"].to_dict() == pytest.approx(
        table["advantage"].to_dict()
    )


def test_it_says_how_many_more_answers_would_settle_a_verdict():
    def row(n_tasks, seed):
        answers, machines = judges(n_tasks, seed)
        return cb.compare(answers, machines[["good"]], epsilon=0).iloc[0]

    assert row(20, 0)[["verdict", "more_answers"]].tolist() == ["open", 30]
    doubted = [own for own in (row(40, seed) for seed in range(12)) if own["verdict"] == "open"]
    n_tasks = 40 + int(np.median([own["more_answers"] for own in doubted])) // 3
    assert len(doubted) > 5 and n_tasks < 600 and np.mean([row(n_tasks, seed)["passes"] for seed in range(12)]) > 0.6


def test_a_lean_to_one_side_or_to_higher_grades():
    grid = graded(0, 3, 0, 300)
    higher = pd.DataFrame({"kind": np.minimum(grid[:, 1] + 1, 5).astype(int)})
    row = cb.compare(long(grid), higher, order=GRADES).iloc[0]
    assert (row["leans_to"], row["lean"]) == ("higher", exactly(higher["kind"].mean() - grid.mean()))
    sides = long(grid).assign(
        label=lambda own: own["label"].map({1: "left", 2: "left", 3: "tie", 4: "right", 5: "right"})
    )
    row = cb.compare(sides, pd.DataFrame({"one-sided": ["left"] * 300})).iloc[0]
    assert (row["leans_to"], row["lean"]) == ("left", exactly(1 - (grid < 3).mean() + (grid > 3).mean()))
