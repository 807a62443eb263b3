"""Simulated machines and features, for the tasks of a simulated crowd."""

import numpy as np
import pandas as pd


def machine(truth, accuracy, name="m", soft=False, seed=0):
    """If soft, it gives a probability of 1 to its label."""
    rng, classes = np.random.default_rng([seed, 7]), np.array(sorted(truth.unique()), object)
    codes = pd.Index(classes).get_indexer(truth)
    codes = (codes + (rng.random(len(truth)) > accuracy) * rng.integers(1, len(classes), len(truth))) % len(classes)
    said = {f"p_{one}": 1.0 * (codes == j) for j, one in enumerate(classes)} if soft else {"label": classes[codes]}
    return pd.DataFrame({"task": truth.index, "worker": name, **said})


def features(truth, signal=2.5, width=12, seed=0):
    values = np.random.default_rng([seed, 8]).normal(size=(len(truth), width))
    values[np.arange(len(truth)), pd.factorize(truth, sort=True)[0]] += signal
    return pd.DataFrame(values, truth.index).add_prefix("x")
