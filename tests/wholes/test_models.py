"""What is particular to spans, text, rankings, pairs and outlines. tests/kinds has what they share with any kind."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely

import crowdbayes as cb
from tests.kinds.crowds import crowd_of
from tests.wholes import real

SPAN, RANK = ["task", "worker", "start", "end", "label"], ["task", "worker", "item", "rank"]
PAIR, OUTLINE = ["task", "worker", "left", "right", "label"], ["task", "worker", "polygon"]


def said(*texts):
    return cb.TextConsensus().fit(pd.DataFrame({"task": 0, "worker": range(len(texts)), "label": texts}))


def test_spans_never_overlap_and_seeing_nothing_counts():
    rows = [(0, "a", 0, 5, "X"), (0, "b", 0, 5, "X"), (0, "c", 3, 9, "X"), (0, "d", 0, 5, "Y"), (1, "a", 2, 4, "X")]
    alone = cb.SpanConsensus().fit(pd.DataFrame(rows, columns=SPAN)).spans_
    assert alone[["task", "start", "end", "label"]].to_numpy().tolist() == [[0, 0, 5, "X"], [1, 2, 4, "X"]]
    rows += [(1, worker, None, None, None) for worker in "bcd"]
    assert cb.SpanConsensus().fit(pd.DataFrame(rows, columns=SPAN)).labels_.tolist() == [1, 0]


def test_a_phrase_is_found_again_only_where_workers_miss_spans():
    def found(miss, places):
        rng, names = np.random.default_rng(0), [f"N{at:02}" for at in range(60)]
        texts = pd.Series([f"{name} and " * 6 for name in names])
        rows = [(task, worker, None, None, None) for task in range(60) for worker in "ab"]
        rows += [(*row[:2], 8 * at, 8 * at + 3, "X") for row in rows for at in range(places) if rng.random() > miss]
        model = cb.SpanConsensus().fit(pd.DataFrame(rows, columns=SPAN), texts=texts)
        assert model.labels_.sum() == len(model.spans_) == model.totals()["labelled"].sum()
        return (model.spans_["n_marks"] == 0).sum()

    assert found(0, 5) == 0 < 15 < found(0.3, 6)


def test_tags_go_in_and_come_out(here):
    tokens, tags = ["Zoë", "😀", "saw", "New", "York", "Paris"], ["B-PER", "O", "O", "B-LOC", "I-LOC", "B-LOC"]
    rows = pd.DataFrame({"task": 1, "worker": np.repeat(["a", "b"], 6), "token": tokens * 2, "tag": tags * 2})
    cb.SpanConsensus().fit(rows).save("m.model")
    (model := cb.load("m.model")).save_conll("t.conll")
    model.save_jsonl("t.jsonl")
    assert model.spans_["text"].tolist() == ["Zoë", "New York", "Paris"]
    assert Path("t.conll").read_text().split() == [own for pair in zip(tokens, tags, strict=True) for own in pair]
    assert json.loads(Path("t.jsonl").read_text())["entities"] == [[0, 3, "PER"], [10, 18, "LOC"], [19, 24, "LOC"]]


def test_text_keeps_its_case_and_punctuation_and_shows_the_doubtful_word():
    model = said(
        "Dear Ann, come at noon.", "Dear Ann, come at nine.", "dear ann come at noon", "Dear Ann, come at noon."
    )
    assert model.labels_[0] == "Dear Ann, come at noon."
    assert model.words_.set_index("word")["confidence"].idxmin() == "noon."


def test_a_script_without_spaces_is_mended_by_the_character():
    assert said("今天天汽很好。", "今天天气很号。", "金天天气很好。").labels_[0] == "今天天气很好。"


def test_of_paraphrases_one_is_chosen_whole():
    texts = "the house is very big indeed", "it is a very large house", "that home is big", "what a big house it is"
    assert said(*texts).labels_[0] in texts


@pytest.mark.parametrize(("unranked", "order"), [("below", "a > b > c"), ("unknown", "c > a > b")])
def test_what_a_list_lacks(unranked, order):
    lists = ["ab"] * 6 + ["ca"] * 2
    rows = [(0, worker, item, rank) for worker, own in enumerate(lists) for rank, item in enumerate(own)]
    assert cb.RankConsensus(unranked=unranked).fit(pd.DataFrame(rows, columns=RANK)).labels_[0] == order


def test_a_tie_stays_a_tie():
    rows = [(0, worker, item, rank) for worker in "xyz" for item, rank in zip("abc", (1, 2, 2), strict=True)]
    assert cb.RankConsensus().fit(pd.DataFrame(rows, columns=RANK)).labels_[0] == "a > b = c"


def test_a_leaderboard_finds_the_scores_the_careless_and_the_lean():
    rng, true = np.random.default_rng(0), np.linspace(-1.5, 1.5, 12)
    (left, right), worker = np.argsort(rng.random((9000, 12)))[:, :2].T, rng.integers(10, size=9000)
    margin = (worker > 0) * (true[left] - true[right]) + 1.5 * (worker == 1) + rng.logistic(size=9000)
    pairs = pd.DataFrame(
        {"worker": worker, "left": left, "right": right, "label": np.where(margin > 0, "left", "right")}
    )
    board = cb.Leaderboard().fit(pairs)
    scores, workers = board.scores_.rename(index=int).sort_index(), board.workers_
    true *= 0.9  # for a usual worker, since one in ten guesses
    assert ((scores["low"] < true) & (true < scores["high"])).mean() > 0.8 and (
        scores["high"] - scores["low"]
    ).max() < 0.4
    assert ((scores["rank_low"] <= 12 - scores.index) & (12 - scores.index <= scores["rank_high"])).all()
    assert (workers["care"].idxmin(), workers["lean"].idxmax()) == (0, 1) and workers["care"].min() < 0.3
    assert board.predict_proba(pairs[:50]).sum(axis=1).to_numpy() == pytest.approx(1)
    newcomer = pd.concat([pairs, pd.DataFrame({"worker": [2], "left": [99], "right": [5], "label": ["tie"]})])
    assert (cb.Leaderboard().fit(newcomer).suggest(5) == "99").any(axis=1).all()


def test_outlines_may_cross_themselves_be_masks_and_be_several(here):
    mask, far = np.pad(np.ones((20, 20), bool), (10, 5)), shapely.box(100, 100, 130, 130).wkt
    twisted = "POLYGON ((10 10, 30 10, 30 31, 31 30, 10 30, 10 10))"
    rows = [(0, "a", mask), (0, "b", twisted), (0, "c", shapely.box(10, 10, 30, 60).wkt), (0, "a", far), (0, "b", far)]
    (model := cb.MarkConsensus().fit(pd.DataFrame(rows, columns=OUTLINE))).save_coco("c.json")
    found = shapely.from_wkt(model.objects_.sort_values("x")["polygon"].to_numpy())
    assert shapely.area(found) == pytest.approx([400, 900], rel=0.05) and shapely.is_valid(found).all()
    assert all(own["segmentation"] for own in json.loads(Path("c.json").read_text())["annotations"])


@pytest.mark.parametrize(
    ("model", "columns", "rows", "problem"),
    [
        (cb.SpanConsensus, SPAN, [(5, 5, "X")], "does not end after its start"),
        (cb.SpanConsensus, SPAN, [(-1, 5, "X")], "no whole number"),
        (cb.SpanConsensus, SPAN, [(1.5, 5, "X")], "no whole number"),
        (cb.SpanConsensus, SPAN, [(1, None, "X")], "only one of start and end"),
        (cb.RankConsensus, RANK, [("a", 1), ("a", 2)], "a second rank for one item"),
        (cb.RankConsensus, RANK, [(at, at) for at in range(1001)], "more than 1,000 items"),
        (cb.Leaderboard, PAIR, [("a", "a", "left")], "two different items"),
        (cb.Leaderboard, PAIR, [("a", "b", "c")], "not left, right or tie"),
        (cb.MarkConsensus, OUTLINE, [("POLYGON ((0 0, 9",)], "no polygon"),
        (cb.MarkConsensus, OUTLINE, [("POLYGON ((0 0, 1 1, 2 2, 0 0))",)], "encloses nothing"),
        (cb.TextConsensus, ["task", "worker", "label"], [("a " * 5001,)], "the limit is 5,000"),
    ],
)
def test_bad_answers_are_refused(model, columns, rows, problem):
    with pytest.raises(cb.InputError, match=problem):
        model().fit(pd.DataFrame([("t", "w", *row) for row in rows], columns=columns))


def test_an_offset_past_its_text_is_refused():
    with pytest.raises(cb.InputError, match="not bytes or UTF-16"):
        cb.SpanConsensus().fit(pd.DataFrame([(0, "a", 2, 6, "X")], columns=SPAN), texts=pd.Series(["😀 Ann"]))


@pytest.mark.parametrize("kind", ["spans", "text", "ranks", "outlines"])
def test_the_labels_of_a_command_can_be_scored_by_another(cli, kind):
    crowd = crowd_of(kind)
    crowd.answers.to_csv("a.csv", index=False)
    (crowd.truth if crowd.truth.ndim == 2 else crowd.truth.rename("label").reset_index()).to_csv("t.csv", index=False)
    said = cli(f"aggregate a.csv --kind {kind} --truth t.csv -o l.csv").stderr
    cli(f"evaluate l.csv --truth t.csv -o s.csv{' --kind text' * (kind == 'text')}")
    assert (score := pd.read_csv("s.csv")["accuracy"][0]) > 0.85 and f"tasks: {score:.3f}," in said


@pytest.mark.slow
def test_real_crowds():
    """Each bound is the best simple method's figure, or a better one."""
    assert real.spans()[0] > 0.71
    assert real.text("speech_clean")[0] < 0.06 and real.text("translations")[0] < 0.504
    assert real.ranks()[0] < 0.14 and real.pairs()[0] < 0.588 and real.outlines()[0] > 0.87
