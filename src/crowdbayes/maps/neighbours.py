"""The spatial prior: what the answers about nearby tiles say of a tile, as far as the data bears that out.

Neighbouring tiles are mostly judged by the same volunteers in one sitting, so their errors agree as well as their
damage. The prior's strength is therefore learned only from how one volunteer's answer about a tile goes with other
volunteers' answers about its neighbours.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import logit

from crowdbayes.kernels.arrays import Codes, Reals

FEWEST = 20  # tiles that two halves of the crowd have both seen
SPLITS, STEPS = 8, 4  # of the crowd into halves; and from tile to tile, for the wider neighbourhood
BLOCK, DOUBT = 9, 4.0  # tiles along a block's side; and the squared standard errors that count for nothing
SUREST = 1e-3  # probabilities beyond it do not set the scale


class Pull(NamedTuple):
    log_odds: Reals  # by tile: what to add to those of damage
    strength: float  # the share of a usual tile's evidence that is its neighbours'


def pull(centres: Reals, tile: Codes, worker: Codes, score: Reals, damage: Reals) -> Pull:
    """The best linear prediction of what an endless crowd would say of each tile, less that from the tile alone.

    Args:
        centres: Of the tiles, in tiles.
        tile, worker, score: By vote. A score is from 0, for no damage, to 1.
        damage: By tile, its probability from its own votes.
    """
    n, none = len(centres), Pull(np.zeros(len(centres)), 0.0)
    if n < FEWEST or not score.std():
        return none
    near = KDTree(centres).query(centres, 9, p=np.inf, distance_upper_bound=1.5)[1]
    links = csr_array((np.ones(int((near < n).sum())), (np.nonzero(near < n)[0], near[near < n])), (n, n))
    left, weight = _residuals(tile, worker, score, n)

    def means(kept: Any) -> tuple[Reals, Any]:
        """(tiles, 3): of the tile, the ring round it and a wider neighbourhood; and the tile's own weight."""
        own = np.column_stack([np.bincount(tile, weight * kept * values, n) for values in (left, 1)])
        ring = wide = links @ own - own
        for _ in range(STEPS - 1):
            wide = links @ wide / 9
        return np.column_stack([part[:, 0] / np.maximum(part[:, 1], 1e-9) for part in (own, ring, wide)]), own[:, 1]

    products, pairs, rng = np.zeros((n, 3)), np.zeros(n), np.random.default_rng(0)
    for _ in range(SPLITS):
        half = (rng.permutation(worker.max() + 1) % 2 == 0)[worker]
        (one, ours), (other, theirs) = means(half), means(~half)
        both = (ours > 0) & (theirs > 0)
        products += both[:, None] * (one[:, :1] * other + other[:, :1] * one) / 2
        pairs += both
    if pairs.sum() < SPLITS * FEWEST or products[:, 0].sum() <= 0:
        return none
    whole, sizes = means(1)
    shared, seen = _borne_out(centres, products, pairs, whole), sizes > 0
    whole, sizes = whole[seen], sizes[seen]
    together = whole.T @ whole / len(whole) + 1e-9 * np.eye(3)
    # Given the neighbours, a tile's value has a mean and a variance, against which its own votes count by their number.
    slopes = np.linalg.solve(together[1:, 1:], shared[1:])
    noise = max(together[0, 0] - shared[0], 0) / np.mean(1 / sizes) / sizes
    echo = np.linalg.solve(together[1:, 1:], together[0, 1:])  # how the neighbours predict the votes, errors and all
    surprise = whole[:, 0] - whole[:, 1:] @ echo
    signal = max(shared[0] - slopes @ together[0, 1:], 0.05 * shared[0])
    rest = np.maximum(shared[0] + noise - echo @ together[0, 1:], signal)
    alone = whole[:, 0] * shared[0] / (shared[0] + noise)
    moved = whole[:, 1:] @ slopes + surprise * signal / rest - alone
    odds = logit(np.clip(damage[seen], SUREST, 1 - SUREST))
    log_odds = np.zeros(n)
    log_odds[seen] = moved * max(np.cov(alone, odds)[0, 1], 0) / alone.var(ddof=1)
    return Pull(log_odds, float(moved.std() / (moved.std() + alone.std())))


def _borne_out(centres: Reals, products: Reals, pairs: Reals, whole: Reals) -> Reals:
    """The mean products. Those with the neighbours are drawn toward values at which neighbours would add nothing, by
    how much the blocks of the map differ on them."""
    side = max(min(BLOCK, np.sqrt(len(centres)) / 4), 2)
    block = np.unique(centres // side @ [1, 1j], return_inverse=True)[1]
    idle = whole[:, :1] * whole * pairs[:, None]
    idle *= products[:, 0].sum() / max(idle[:, 0].sum(), 1e-300)
    beyond = (products - idle)[:, 1:] / pairs.sum()
    total = beyond.sum(axis=0)
    misses = np.array([np.bincount(block, own - own.sum() * pairs / pairs.sum()) for own in beyond.T])
    evidence = total @ np.linalg.pinv(misses @ misses.T) @ total
    return np.asarray(
        idle.sum(axis=0) / pairs.sum() + np.append(0, total) * max(0.0, 1 - DOUBT / max(evidence, 1e-300))
    )


def _residuals(tile: Codes, worker: Codes, score: Reals, n: int) -> tuple[Reals, Reals]:
    """Each score less the mean and its worker's leaning; and its weight, by how well its worker agrees."""
    sizes, records = np.bincount(tile, minlength=n), np.bincount(worker)
    left, leaning = score - score.mean(), np.zeros(len(records))
    for _ in range(10):
        misses = left - (np.bincount(tile, left - leaning[worker], n) / (sizes + 1))[tile]
        leaning = np.bincount(worker, misses) / (records + 5)
    squares = (misses - leaning[worker]) ** 2
    weight = ((records + 50) / (np.bincount(worker, squares) / squares.mean() + 50))[worker]
    left -= leaning[worker]
    return left - np.average(left, weights=weight), weight
