from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbayes.kernels.arrays import Codes, Offsets, Reals

FEW_CLASSES: int

def extremes(values: NDArray[Any], low_bits: Codes) -> tuple[int, int]: ...
def mark_values(values: NDArray[Any], least: int, seen: NDArray[np.uint8]) -> None: ...
def recode(values: NDArray[Any], least: int, lookup: Codes, out: Codes) -> None: ...
def group(codes: Codes, indptr: Offsets, positions: Codes) -> None: ...
def sort_segments(indptr: Offsets, key: Codes, positions: Codes) -> None: ...
def tally(codes: Codes, shift: int, counts: Offsets) -> None: ...
def deal(task: Codes, worker: Codes, label: Codes, arrival: int, shift: int, places: Offsets, heaps: Codes) -> None: ...
def sort_heap(heap: Codes, ends: Offsets, worker: Codes, label: Codes, arrival: Codes) -> int: ...
def narrow_width(n_classes: int) -> int: ...
def narrow(table: Reals, sizes: Reals, out: Codes) -> float: ...
def narrow_sweep(
    indptr: Offsets,
    rows: Codes,
    table: Codes,
    prior: Reals,
    offset: Reals | None,
    gold: Codes | None,
    q: Codes,
    sure: Codes,
    totals: Reals,
    counts: Offsets | None,
) -> tuple[float, float]: ...
def narrow_count(indptr: Offsets, tasks: Codes, q: Codes, sure: Codes, counts: Reals) -> None: ...
def collect(copies: Offsets, start: int, sizes: Reals, counts: Reals) -> None: ...
def widen(q: Codes, sure: Codes, out: Reals) -> None: ...
def gather(indptr: Offsets, index: Codes, table: Reals, out: Reals) -> None: ...
def scatter(indptr: Offsets, rows: Codes, q: Reals, counts: Reals) -> None: ...
def sweep(
    indptr: Offsets,
    rows: Codes,
    table: Reals,
    prior: Reals,
    offset: Reals | None,
    gold: Codes | None,
    q: Reals,
    totals: Reals,
    counts: Reals | None,
) -> tuple[float, float]: ...
def dirichlet(counts: Reals, alpha0: Reals, table: Reals) -> float: ...
def walk(
    indptr: Offsets,
    worker: Codes,
    label: Codes,
    source: Codes,
    row: Codes,
    names_class: Codes,
    table: Reals,
    prior: Reals,
    power: Reals,
    worth: Reals | None,
    lead: Reals | None,
    temper: Reals | None,
    opening: Reals | None,
    order: Codes | None,
    ladder: Reals | None,
    least: int,
    most: int,
    rungs: Codes | None,
    trail: Reals | None,
    probas: Reals,
    used: Codes,
    passed: Codes,
) -> None: ...
def refit_workers(
    counts: Reals,
    members: Reals,
    votes: Codes,
    named: Codes,
    pattern: Reals,
    means: Reals,
    precisions: Reals,
    traits: Reals,
    quirks: Reals | None,
    information: Reals,
    working: Reals,
    crowd: Reals,
    table: Reals,
    near: Reals | None = None,
) -> tuple[float, float]: ...
def decide(probas: Reals, best: Codes, n_tied: Codes) -> None: ...
def closest(
    indptr: Offsets,
    worker: Codes,
    named: Codes,
    task: Codes,
    starts: Offsets,
    positions: Codes,
    habits: Reals,
    least: int,
    most: int,
    reach: int,
    partner: Codes,
    kappa: Reals,
) -> None: ...

class Sets:
    def __init__(self, *tables: NDArray[Any]) -> None: ...
    def count_into(self, *counts: Reals) -> None: ...
    def judge(
        self,
        starts: Offsets,
        ends: Offsets,
        reply: Codes,
        skill: Reals,
        known: Codes,
        dependence: float,
        favour: float,
        best: NDArray[np.uint8],
        figures: Reals,
        present: NDArray[np.float32] | None,
    ) -> None: ...

def weigh_numbers(
    indptr: Offsets,
    value: Reals,
    sharp: Reals,
    tail: float,
    levels: Reals,
    quantiles: Reals,
    moments: Reals | None,
    penalty: Reals,
) -> None: ...
def match_marks(
    indptr: Offsets,
    starts: Offsets,
    variance: Reals,
    marks: Reals,
    alone: Reals,
    tail: float,
    reach: float,
    sweeps: int,
    found: Offsets,
) -> None: ...
def edit_distances(indptr: Offsets, words: Codes, one: Codes, other: Codes, distances: Reals) -> None: ...
def align_words(
    tasks: Offsets,
    indptr: Offsets,
    words: Codes,
    forms: Codes,
    weight: Reals,
    n_words: int,
    gap: float,
    winner: Offsets,
    share: Reals,
    n_slots: Offsets,
) -> None: ...
def span_marginals(score: Reals, before: Codes, order: Codes, after: Codes, chance: Reals) -> None: ...
def discordance(
    indptr: Offsets, items: Codes, ranks: Reals, n_items: int, below: bool, one: Codes, other: Codes, distances: Reals
) -> None: ...
