"""From answers about whole tiles to each tile's damage."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, real
from crowdbayes.base.model import clone
from crowdbayes.data.answers import Answers, Coded, coded
from crowdbayes.data.books import as_list, locate, locate_label, words
from crowdbayes.data.columns import key
from crowdbayes.data.scheme import Scheme
from crowdbayes.io.formats import mapswipe
from crowdbayes.io.zooniverse.reader import BOUNDS
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.classes.estimator import Estimator, fit_of
from crowdbayes.maps.cells import LADDER
from crowdbayes.maps.inputs import checked_tiles
from crowdbayes.maps.neighbours import pull

# Labels are known by these words, whatever their letter case and spacing.
UNDAMAGED = ("no", "nodamage", "none", "undamaged", "notdamaged", "intact", "0", "false")
HEDGES = ("maybe", "possibly", "perhaps")
UNSEEN = ("badimagery", "badimage", "cloud", "clouds", "unclassifiable")
LEAST_CUT = 0.2  # where hardly anything is damaged, F1 alone would have the likeliest tiles labelled however unlikely


class TileMap(NamedTuple):
    cells: pd.DataFrame
    bounds: pd.DataFrame  # of those
    answers: Coded
    model: Estimator
    unseen: list[Any]  # labels
    counts: dict[str, int]
    notes: list[str]
    cut: float  # the probability from which a tile is labelled as damaged


def tile_map(
    data: pd.DataFrame,
    tiles: pd.DataFrame | None,
    template: Estimator,
    workers: Any,
    severity: Sequence[Any],
    spatial: bool,
    threshold: float | None,
) -> TileMap:
    notes: list[str] = []
    answers = coded(_worded(data, template, severity, notes), template.repeats, template.n_jobs)
    if not len(answers):
        raise InputError("there are no answers")
    table = checked_tiles(_from_ids(answers.tasks) if tiles is None else tiles, data, BOUNDS)
    if ((places := locate(answers.tasks, table.index)) < 0).any():
        lost = answers.tasks[places < 0]
        raise InputError(f"the tiles lack {counted(len(lost), 'task')} ({listed(lost, 3)}); add a row for each")
    bounds, unseen = table.iloc[places], [label for label in answers.labels if key(label) in UNSEEN]
    unseen = [label for label in unseen if locate_label([label], template.label_classes or ())[0] < 0]
    model = _described(template, answers.labels, unseen, severity).fit(Answers(answers), workers=workers)
    scheme, tile = fit_of(model).scorer.scheme, owners(answers.indptr)
    states = _states(scheme)
    probas = normalised(np.pad(fit_of(model).probas, ((0, 0), (0, 1)))[:, states] + 1e-12)
    harm = np.full(len(scheme.classes) + 1, 0.5)
    harm[states] = np.arange(len(states)) > 0
    named = scheme.label_class[scheme.label_codes(answers.labels)][answers.label]
    votes, n = named >= 0, len(answers.tasks)
    if spatial:
        centres = bounds.to_numpy().reshape(n, 2, 2).mean(axis=2) / np.median(
            np.diff(bounds.to_numpy())[:, ::2], axis=0
        )
        score = harm[named[votes]]
        found = pull(centres, tile[votes], answers.worker[votes], score, 1 - probas[:, 0])
        probas = normalised(
            probas * np.exp(np.clip(found.log_odds, -30, 30)[:, None] * (np.arange(probas.shape[1]) > 0))
        )
        notes.append(f"the neighbours give {found.strength:.0%} of a tile's evidence")
    hidden = np.bincount(tile, answers.labels.isin(unseen)[answers.label], n) / np.maximum(answers.sizes, 1)
    probas = probas * (1 - hidden[:, None])
    damage, names = (
        probas[:, 1:].sum(axis=1),
        pd.Index([*np.array([*scheme.classes, "damaged"], object)[states], *unseen[:1]]),
    )
    cut = best_cut(damage) if threshold is None else real("threshold", threshold, 0, 1)
    notes.append(
        f"labelled as damaged from a probability of {cut:.2f}" + ", which is best for F1" * (threshold is None)
    )
    label = np.where(damage >= cut, 1 + probas[:, 1:].argmax(axis=1), (hidden >= 0.5) * (len(names) - 1))
    columns: dict[str, Any] = {
        "lon": bounds.iloc[:, :2].mean(axis=1).to_numpy(),
        "lat": bounds.iloc[:, 2:].mean(axis=1).to_numpy(),
    }
    columns |= {"n_answers": answers.sizes, "label": pd.Categorical.from_codes(label, names), "damage": damage}
    columns |= {f"p_{name}": values for name, values in zip(names, [*probas.T, hidden], strict=False)}
    known = (np.bincount(tile, votes, n) > 0) | (hidden > 0)
    if not known.any():
        raise InputError("every answer is an abstention, so there is nothing to map")
    counts = {"answers": len(answers), "labelled as damaged": int((damage >= cut)[known].sum())}
    counts |= {f"set aside as {reason}": size for reason, size in answers.dropped.items()}
    counts["unknown cells"] = len(table) - int(known.sum())
    return TileMap(
        pd.DataFrame(columns, answers.tasks)[known], bounds[known], answers, model, unseen, counts, notes, cut
    )


def best_cut(damage: Reals) -> float:
    """The probability from which to label tiles as damaged, for the best F1 that those probabilities expect."""
    ranked = np.sort(damage)[::-1]
    expected = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return max(float(expected.max()) / 2, LEAST_CUT)


def _worded(data: pd.DataFrame, template: Estimator, severity: Sequence[Any], notes: list[str]) -> pd.DataFrame:
    """MapSwipe's codes become words, unless the settings speak of the codes."""
    data = data if "task" in data else data.rename(columns={"tile": "task"})
    if getattr(data.attrs.get("account"), "format", "") != mapswipe.NAME:
        return data
    said = [*as_list(getattr(template, "order", None)), *as_list(template.classes), *as_list(template.abstain)]
    if (locate_label([*said, *(template.label_classes or ()), *severity], mapswipe.RESULTS) >= 0).any():
        return data
    in_cells = words(pd.Index(data["task"].unique())).str.contains(mapswipe.PART).any()
    results = mapswipe.CELL_RESULTS if in_cells else mapswipe.RESULTS
    if not set(data["label"].dropna().unique()) <= {*results, *results.values()}:
        return data
    notes.append("read MapSwipe's results as " + ", ".join(map(" ".join, results.items())))
    return data.assign(label=data["label"].replace(results))


def _from_ids(tasks: pd.Index) -> pd.DataFrame:
    """The bounds of Web Mercator tiles, or of their cells. A grid of those is 2, 4 or 8 a side."""
    parts = words(tasks).str.extract(r"^([12]?\d)[-/](\d{1,9})[-/](\d{1,9})(?:#(\d{1,4}))?$").astype(float)
    if parts.iloc[:, :3].isna().any(axis=None):
        raise InputError(
            f"pass the tiles (--tiles), a table with the columns task, {', '.join(BOUNDS)}; "
            "only ids of the form zoom-x-y can do without"
        )
    zoom, x, y, cell = parts.to_numpy().T
    finer = np.isfinite(cell) * np.ceil(np.log2((cell := np.nan_to_num(cell)).max() + 1) / 2)
    zoom, x, y = zoom + finer, x * 2**finer + cell % 2**finer, y * 2**finer + cell // 2**finer
    lon, lat = (np.array([x, x + 1]) / 2**zoom * 360 - 180), np.pi * (1 - 2 * np.array([y + 1, y]) / 2**zoom)
    return pd.DataFrame(
        dict(zip(BOUNDS, [*lon, *np.degrees(np.arctan(np.sinh(np.clip(lat, -9, 9))))], strict=True)), tasks
    )


def _described(template: Estimator, labels: pd.Index, unseen: list[Any], severity: Sequence[Any]) -> Estimator:
    """The model, with what the labels' words say of them."""
    abstain = as_list(template.abstain)
    abstain += [label for label in unseen if locate_label([label], abstain)[0] < 0]
    model, rungs = clone(template, abstain=abstain or None), [*UNDAMAGED, *HEDGES, *LADDER, "damaged", "yes"]
    if not isinstance(model, Consensus) or model.order is not None or model.label_classes or model.classes is not None:
        return model
    votes = list(labels[locate_label(labels, abstain) < 0])
    if severity:
        return model.set_params(
            order=[v for v in votes if key(v) in UNDAMAGED and locate_label([v], severity)[0] < 0] + list(severity)
        )
    if len(votes) > 2 and all(key(label) in rungs for label in votes):
        return model.set_params(order=sorted(votes, key=lambda label: rungs.index(key(label))))
    return model


def _states(scheme: Scheme) -> list[int]:
    """The classes that a tile can be in, the undamaged one first. A hedge is none. -1 is damage that nobody named."""
    shown, keys = scheme.shown.tolist(), [key(name) for name in scheme.classes]
    named = [code for code in shown if keys[code] in UNDAMAGED]
    if len(named) != 1 and scheme.rank is None:
        raise InputError(
            f"cannot tell which of {listed(scheme.classes)} means no damage; list them with --order, that one first"
        )
    first = named[0] if len(named) == 1 else shown[0]
    others = [code for code in shown if code != first]
    return [first, *([code for code in others if keys[code] not in HEDGES] or others or [-1])]
