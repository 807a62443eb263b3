"""Small inputs that many tests share."""

import subprocess
import sys
from io import StringIO

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from tests.shared import ROOT

MODELS = (cb.MajorityVote, cb.DemographicBayes, cb.DawidSkene, cb.BCC, cb.Consensus)
UNSUPERVISED = (cb.MajorityVote, cb.DawidSkene, cb.BCC, cb.Consensus)


def slow(value):
    """A parameter for which a test runs in `make test-slow`."""
    return pytest.param(value, marks=pytest.mark.slow)


def frame(rows):
    """From (task, worker, label) triples, or from words such as "1ax 1by 2ax" with one letter for each."""
    rows = [tuple(word) for word in rows.split()] if isinstance(rows, str) else rows
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


def random_answers(seed, n_tasks, n_workers, n_classes, n_labels):
    """Triples with each task, worker and label in use, in random order; and the truth."""
    rng = np.random.default_rng(seed)
    truth, labels = rng.permutation(n_tasks) % n_classes, {}
    for task, worker in np.argwhere(rng.random((n_tasks, n_workers)) < 0.6).tolist():
        labels[task, worker] = int(truth[task] if rng.random() < 0.55 else rng.integers(n_labels))
    for at in range(max(n_tasks, n_workers)):
        labels[at % n_tasks, at % n_workers] = at % n_labels
    rows = [(*pair, label) for pair, label in labels.items()]
    return [rows[at] for at in rng.permutation(len(rows))], truth


def table(text):
    return pd.read_csv(StringIO(text), dtype={"task": str, "label": str}, keep_default_na=False, na_values=[""])


def python(code, *arguments, **options):
    """Runs code in a new interpreter, and returns what it prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **{"cwd": ROOT, "timeout": 200} | options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def one_subject(*labels, task="x"):
    return frame([(task, f"new{at}", label) for at, label in enumerate(labels)])
