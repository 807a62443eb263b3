"""Real crowd data, which is kept outside the repository: in ../shared, or where CROWDBAYES_SHARED points."""

import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

import crowdbayes as cb

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("CROWDBAYES_SHARED", ROOT.parent / "shared"))

STANDARD = ("cf", "ms", "sp", "zencrowd_all", "zencrowd_us", "product", "tweet_sentiment", "face", "bird", "rte", "web")
WIDER = ("aircrowd6", "leaves16", "eastpolitics", "barzan", "med_cause", "nyt_relevance", "snow_temp", "toloka_adult")
WIDER += ("politifact6", "mvh_stylized", "mvh_noise", "mvh_silhouette")
QUIZZES = ("quiz_medicine", "quiz_english", "quiz_pokemon")
OTHERS = ("art_prices", "fact", "fingerprints_ulery", "labelme", "music", "reef", "viqt", "vocab88", "vocab_oneoff")
ABSTENTIONS = ("dont_know", "no_answer", "invalid", "unsure", "inconclusive", "no_value", "na")


class DataSet(NamedTuple):
    answers: pd.DataFrame
    truth: pd.Series
    workers: pd.DataFrame | None
    abstain: list


def path(*parts):
    if not SHARED.is_dir():
        pytest.skip(f"the real crowd data is absent from {SHARED}")
    return SHARED.joinpath(*parts)


def data_set(name):
    folder = path("data", name)
    answers = cb.read_answers(next(folder.glob("answers.csv*")))
    workers = cb.read_workers(folder / "workers.csv") if (folder / "workers.csv").exists() else None
    abstain = [label for label in ABSTENTIONS if (answers["label"] == label).any()]
    return DataSet(answers, cb.read_truth(folder / "truth.csv"), workers, abstain)


def features(name, part=""):
    """The features and the truth of one part of a set: "", "valid_" or "test_"."""
    folder = path("data", name)
    table = pd.read_csv(next(folder.glob(f"{part}features.csv*")), dtype={"task": str}, index_col="task")
    return table, cb.read_truth(folder / f"{part}truth.csv")


def machines(name):
    return pd.read_csv(path("data", name, "machines.csv"))
