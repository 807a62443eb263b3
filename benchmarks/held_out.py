"""What Consensus may be expected to do on a set that had no say in its constants.

Many random choices of the constants are run on every set. Each set is then scored under the choice that does best on
the others. The form of the model was chosen with all sets in view, so this is still a little kind.
"""

from contextlib import ExitStack
from unittest import mock

import numpy as np
import pandas as pd

import crowdbayes as cb
from benchmarks.accuracy import GROUPS, scored
from benchmarks.tables import run, show

CHOICES = {
    "dependence.HIDDEN": [4, 6, 9],
    "dependence.ABSORBED": [0, 0.2, 0.4],
    "dependence.USUAL": [0.2, 0.4, 0.8],
    "hierarchy.ONE_WAY_VARIANCE": [0.001, 0.03, 0.25],
    "fitting.FULL_ANCHOR": [0.1, 0.3],
    "fallback.NOISY": [0.5, 0.9, 1.5],
    "fallback.AMBIGUOUS": [(0.1, 0.6), (0.25, 0.8), (0.5, 1.5)],
    "fallback.SORTED": [(0.01, 0.1), (0.02, 0.25), (0.05, 0.6)],
    "fallback.DOUBT": [0, 0.5, 1],
    "fallback.RARE": [0, 2, 4],
    "fallback.STRAY": [15, 30, 60],
    "calibration.FLATTERY": [0.1, 0.2, 0.3],
    "calibration.BASE": [0, 0.1, 0.2],
    "calibration.SLOPE": [0.3, 0.5, 0.8],
    "calibration.PULL": [0, 0.6, 1.2, 2],
}
N_TRIES = 60


def leave_one_set_out():
    names = [
        name for group in GROUPS.values() for name in group if name not in ("music", "viqt")
    ]  # ms again; no errors
    sets, rng, scores = [scored(name) for name in names], np.random.default_rng(0), []
    coded = [cb.Answers(data.answers) for data, *_ in sets]
    for _ in range(N_TRIES):
        with ExitStack() as stack:
            for name, values in CHOICES.items():
                stack.enter_context(
                    mock.patch(f"crowdbayes.kinds.classes.consensus.{name}", values[rng.integers(len(values))])
                )
            results = [
                cb.evaluate(cb.Consensus(abstain=data.abstain).fit_predict_proba(answers), truth)
                for answers, (data, _, truth) in zip(coded, sets, strict=True)
            ]
        scores.append([(result.accuracy, result.calibration_error) for result in results])
    scores = np.array(scores)
    merit = (scores[..., 0] - scores[..., 1] / 2) * [len(truth) >= 100 for *_, truth in sets]
    chosen = (merit.sum(axis=1, keepdims=True) - merit).argmax(axis=0)
    table = pd.DataFrame(scores[chosen, np.arange(len(names))], names, ["accuracy", "calibration_error"])
    means = {title: table.reindex(group).mean() for title, group in GROUPS.items()}
    show("Consensus, with constants chosen on the other sets", pd.DataFrame(means).T, 4)


if __name__ == "__main__":
    run(leave_one_set_out)
