"""Detecting a rare, faint tone in simulated clips, from simulated listeners."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from benchmarks.neural import METHODS
from benchmarks.tables import run, show
from crowdbayes.examples.simulated_sounds import listen, write_clips
from crowdbayes.neural import BCCNet


def sound():
    rows = []
    for seed in range(5):
        with tempfile.TemporaryDirectory() as folder:
            rng, train, test = np.random.default_rng(seed), Path(folder, "train"), Path(folder, "test")
            answers, truth = listen(write_clips(train, 600, rng), rng), write_clips(test, 400, rng)
            fits = {name: BCCNet(method=m, seed=seed).fit(answers, features=train) for name, m in METHODS.items()}
            labels = {name: fit.predict(features=test)[truth.index] for name, fit in fits.items()}
        rows.append({name: f1_score(truth == "tone", found == "tone") for name, found in labels.items()})
    show("F1 for the tone on new clips, five simulated projects", pd.DataFrame(rows).agg(["mean", "min", "max"]).T)


if __name__ == "__main__":
    run(sound)
