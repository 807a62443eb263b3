"""Which of the workers' outlines are about one object, and where that object lies."""

from typing import Any, NamedTuple

import numpy as np
import orjson
import shapely

from crowdbayes.kernels.arrays import Reals

SAME = 0.25  # the overlap from which two outlines are taken to be about one object
MOST_VOTERS, NEAR = 15, 0.05  # the outlines of an object that vote; a floor for the distance by which they weigh
DIGITS = 3  # of a coordinate, as it is stored


class Drawn(NamedTuple):
    """One answer."""

    shapes: Any
    labels: Any


def drawn(label: str) -> Drawn:
    parts = np.array(orjson.loads(label or "[]"), object).reshape(-1, 2)
    return Drawn(mended(shapely.from_wkt(parts[:, 0])), parts[:, 1])


def mended(shapes: Any) -> Any:
    """A line that crosses itself encloses all that it goes round."""
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


def overlaps(first: Any, second: Any) -> Reals:
    """Of each with each: the intersection over the union."""
    found = np.zeros((len(first), len(second)))
    one, other = shapely.STRtree(second).query(first) if len(first) and len(second) else np.zeros((2, 0), int)
    both = shapely.area(shapely.intersection(first[one], second[other]))
    found[one, other] = both / (shapely.area(first)[one] + shapely.area(second)[other] - both + 1e-300)
    return found


def distance(first: Drawn, second: Drawn) -> float:
    """1 less the mean overlap of the objects of either, in the best pairing. One with no partner has none."""
    from scipy.optimize import linear_sum_assignment

    found = overlaps(first.shapes, second.shapes) * (first.labels[:, None] == second.labels)
    paired = found[linear_sum_assignment(found, maximize=True)]
    n = sum(found.shape) - np.count_nonzero(paired)
    return float(1 - paired.sum() / n) if n else 0.0


class Region(NamedTuple):
    shape: Any
    label: str
    support: float  # the share of the task's weight whose answers have it
    overlap: float  # of its outlines with it, on average
    n_marks: int


def regions(answers: list[Drawn], weights: Reals) -> list[Region]:
    """Each object gathers at most one outline of each answer, round the outline that overlaps the others most."""
    shapes, labels = (np.concatenate([np.zeros(0, object), *own]) for own in zip(*answers, strict=True))
    author = np.repeat(np.arange(len(answers)), [len(own.shapes) for own in answers])
    alike, free, found = overlaps(shapes, shapes), np.ones(len(shapes), bool), []
    pull = np.where(author[:, None] == author, np.eye(len(shapes)), alike * (alike >= SAME)) * weights[author]
    while free.any():
        centre = np.argmax(np.where(free, pull @ free, -1))
        near = np.flatnonzero(free & ((pull[centre] > 0) | (np.arange(len(free)) == centre)))
        near = near[np.argsort(-pull[centre, near], kind="stable")]
        members = near[np.sort(np.unique(author[near], return_index=True)[1])]
        free[members], voters = False, members[:MOST_VOTERS]
        apart = np.median(1 - alike[np.ix_(voters, voters)], axis=1)
        shape = _voted(shapes[voters], weights[author[voters]] / (apart + NEAR))
        names, named = np.unique(labels[members], return_inverse=True)
        label, support = names[np.bincount(named, weights[author[members]]).argmax()], weights[author[members]].sum()
        overlap = float(overlaps(np.array([shape]), shapes[voters]).mean())
        found.append(Region(shape, label, float(support / weights.sum()), overlap, len(members)))
    return sorted(found, key=lambda own: -own.support)


def _voted(shapes: Any, weights: Reals) -> Any:
    """The outlines cut the plane into faces, and those that most of the weight covers are kept."""
    if len(shapes) < 3:
        return shapes[weights.argmax()]
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(shapely.union_all(shapely.boundary(shapes)))))
    kept = weights @ shapely.contains(shapes[:, None], shapely.point_on_surface(faces)) > weights.sum() / 2
    return shapely.union_all(faces[kept]) if kept.any() else shapes[weights.argmax()]
