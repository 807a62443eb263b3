"""Simulated crowds for spans, texts, rankings, pairs and outlines. A worker with a higher number errs more."""

import numpy as np
import pandas as pd
import shapely

NAMES = ["PER", "ORG", "LOC"]


def spans(task, worker, rng):
    true = [
        [(20 * at + 2, 20 * at + 2 + rng.integers(3, 9), rng.choice(NAMES)) for at in range(rng.integers(2, 6))]
        for _ in range(task.max() + 1)
    ]
    rows = []
    for one, who in zip(task, worker, strict=True):
        slip = 0.02 + 0.015 * who
        rows.append((one, who, np.nan, np.nan, None))
        for start, end, label in [own for own in true[one] if rng.random() > slip]:
            edge = rng.integers(1, 5) * (rng.random() < slip)
            rows.append((one, who, start, end + edge, rng.choice(NAMES) if rng.random() < slip else label))
        if rng.random() < slip:
            rows.append((one, who, at := 120 + rng.integers(40), at + 3, rng.choice(NAMES)))
    truth = pd.DataFrame([(one, *span) for one, own in enumerate(true) for span in own])
    columns = ["task", "start", "end", "label"]
    return pd.DataFrame(rows, columns=["task", "worker", *columns[1:]]), truth.set_axis(columns, axis=1)


def texts(task, worker, rng):
    true = [[f"w{word}" for word in rng.integers(500, size=rng.integers(6, 14))] for _ in range(task.max() + 1)]

    def heard(words, slip):
        return [f"w{rng.integers(500)}" if rng.random() < slip else own for own in words if rng.random() > slip / 3]

    said = [" ".join(heard(true[one], 0.03 + 0.02 * who)) for one, who in zip(task, worker, strict=True)]
    truth = pd.Series(map(" ".join, true)).rename_axis("task")
    return pd.DataFrame({"task": task, "worker": worker, "label": said}), truth


def ranks(task, worker, rng):
    items, scores = list("abcde"), np.argsort(rng.random((task.max() + 1, 5))) * 1.0

    def table(values, **ids):
        given = {name: np.repeat(own, 5) for name, own in ids.items()}
        return pd.DataFrame(given | {"item": items * len(values), "rank": (-values).argsort().argsort().ravel() + 1})

    seen = scores[task] + rng.normal(size=(len(task), 5)) * (0.3 + 0.12 * worker[:, None])
    return table(seen, task=task, worker=worker), table(scores, task=np.arange(len(scores)))


def pairs(task, worker, rng):
    n, items = task.max() + 1, np.array(list("abcdefgh"))
    left, right = np.argsort(rng.random((n, 8)))[:, :2].T
    margin = 0.5 * (left - right) + rng.normal(0, 2, n)
    said = (1.8 - 0.13 * worker) * margin[task] + rng.logistic(size=len(task))
    sides = pd.DataFrame({"task": np.arange(n), "left": items[left], "right": items[right]})
    answers = sides.iloc[task].assign(worker=worker, label=np.where(said > 0, "left", "right"))
    return answers.reset_index(drop=True), sides.assign(label=np.where(margin > 0, "left", "right"))


def outlines(task, worker, rng):
    turn = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    ring = 30 * np.column_stack([np.cos(turn), np.sin(turn)])
    true = [
        [
            (ring + np.array([100 * at + 50, rng.integers(50, 200)]), rng.choice(["roof", "tree"]))
            for at in range(rng.integers(1, 3))
        ]
        for _ in range(task.max() + 1)
    ]
    rows = []
    for one, who in zip(task, worker, strict=True):
        rows.append((one, who, None, None))
        for corners, label in [own for own in true[one] if rng.random() > 0.01 * who]:
            rows.append(
                (one, who, shapely.Polygon((corners + rng.normal(0, 1 + 0.3 * who, ring.shape)).round()).wkt, label)
            )
    truth = [
        (one, shapely.Polygon(corners.round(2)).wkt, label) for one, own in enumerate(true) for corners, label in own
    ]
    return (
        pd.DataFrame(rows, columns=["task", "worker", "polygon", "label"]),
        pd.DataFrame(truth, columns=["task", "polygon", "label"]),
    )
