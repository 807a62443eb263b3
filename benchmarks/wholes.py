"""Spans, text, rankings, pairs and outlines on real crowds; and campaigns on them from a cold start."""

import pandas as pd

import crowdbayes as cb
from benchmarks.tables import run, show
from tests.wholes import real

MODELS = {"ner_news": cb.SpanConsensus, "speech_clean": cb.TextConsensus, "translations": cb.TextConsensus}
MODELS |= {"ranked_lists": cb.RankConsensus, "llm_pairs": cb.Leaderboard, "outlines_coco": cb.MarkConsensus}


def scores():
    found = {
        "ner_news": real.spans(),
        "speech_clean": real.text("speech_clean"),
        "translations": real.text("translations"),
    }
    found |= {"ranked_lists": real.ranks(), "llm_pairs": real.pairs(), "outlines_coco": real.outlines()}
    show("Each by its own measure", pd.DataFrame({"Figure": {name: own[0] for name, own in found.items()}}), 4)


def stopping():
    """The pairs have no truth, so their labels are compared with those from all answers."""
    rows = {}
    for name, model in MODELS.items():
        truth = None if name == "llm_pairs" else real.table(name, "truth")
        truth = truth.set_index("task")["label"] if model is cb.TextConsensus else truth
        found = cb.rehearse(real.table(name), truth, model=model(**{"shape": "outlines"} if "outlines" in name else {}))
        ours, full = found.result, found.full_crowd
        rows[name] = [1 - ours["share"], ours["accuracy"], full["accuracy"], found.labels["confidence"].mean()]
    show(
        "Campaigns at their defaults", pd.DataFrame(rows, ["Saving", "Right", "With all answers", "Mean confidence"]).T
    )


if __name__ == "__main__":
    run(scores, stopping)
