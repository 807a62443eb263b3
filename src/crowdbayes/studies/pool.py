"""The first paper's preliminary analysis: who the workers are, and whether their attributes matter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.attributes import MISSING, crossed
from crowdbayes.data.books import fold
from crowdbayes.kernels.arrays import Codes, Reals
from crowdbayes.kinds.classes.problem import Problem

PERMUTATIONS = 1999


@dataclass(frozen=True)
class Pool:
    """The workers who answered gold tasks.

    Attributes:
        composition: The number of workers with each combination of attributes.
        outcomes: By attribute choice and group: workers, answers to gold, and the shares that were right, wrong or
            each kind of abstention.
        tests: By attribute choice: χ² between group and outcome, with a p-value from permuting the attributes among
            workers; and for an ordered attribute, Kendall's τ with a worker's share of right answers.
    """

    composition: pd.DataFrame
    outcomes: pd.DataFrame
    tests: pd.DataFrame


def ranks(attributes: pd.DataFrame, ordered: Mapping[str, Sequence[Any]]) -> dict[str, Reals]:
    """Each worker's rank in the attributes that are numbers, or whose values the user has put in order."""
    if unknown := [name for name in ordered if name not in attributes]:
        raise InputError(
            f"ordered names {listed(unknown)}, but the study's attributes are {listed(attributes) or 'none'}"
        )
    result: dict[str, Any] = {}
    for name, values in attributes.items():
        if name in ordered:
            places = {fold(value): place for place, value in enumerate(ordered[str(name)])}
            if len(places.keys() & set(values)) < 2:
                raise InputError(f"ordered lists {listed(places)}, but {quoted(name)} has {listed(values.unique())}")
            result[str(name)] = values.map(places).to_numpy(float)
        elif (numbers := pd.to_numeric(values, errors="coerce"))[values != MISSING].notna().all():
            result[str(name)] = numbers.to_numpy(float)
    return result


def describe_pool(problem: Problem, choices: Mapping[str, list[str]], ranked: Mapping[str, Reals], seed: int) -> Pool:
    from scipy import stats

    scheme, attributes = problem.scheme, problem.attributes
    counts = problem.gold_counts()
    given, right, abstains = counts.sum(axis=2), np.einsum("klj,lj->k", counts, scheme.pointing), scheme.label_class < 0
    records = np.column_stack([right, given[:, ~abstains].sum(axis=1) - right, given[:, abstains]])
    kinds = ["right", "wrong", *map(str, scheme.labels[abstains])]

    def by_group(group: Codes) -> Reals:
        return np.column_stack([np.bincount(group, column) for column in records.T])

    def chi_squared(group: Codes) -> float:
        table = by_group(group)[:, records.any(axis=0)]
        expected = stats.contingency.expected_freq(table)
        return float(((table - expected) ** 2 / expected).sum())

    outcomes, tests = {}, {}
    for name, by in choices.items():
        group, groups = crossed(attributes[by])
        table = by_group(group)
        labels = pd.Index(["+".join(value or "(missing)" for value in key) or "all" for key in groups], name="group")
        outcomes[name] = pd.DataFrame(table / table.sum(axis=1, keepdims=True), index=labels, columns=kinds)
        outcomes[name].insert(0, "n_answers", table.sum(axis=1).astype(int))
        outcomes[name].insert(0, "n_workers", np.bincount(group))
        if len(groups) > 1:
            rng = np.random.default_rng(seed)
            shuffles = stats.permutation_test(
                (group,),
                chi_squared,
                permutation_type="pairings",
                n_resamples=PERMUTATIONS,
                alternative="greater",
                rng=rng,
            )
            tests[name] = {"chi2": shuffles.statistic, "p_value": shuffles.pvalue}
    for name, rank in ranked.items():
        if (known := np.isfinite(rank)).sum() > 1:
            tau = stats.kendalltau(rank[known], (right / given.sum(axis=1))[known])
            tests.setdefault(name, {}).update(kendall_tau=tau.statistic, kendall_p_value=tau.pvalue)
    shown = attributes.replace(MISSING, "(missing)")
    composition = pd.DataFrame({"n_workers": [len(shown)]})
    if len(shown.columns):
        composition = shown.value_counts().sort_index().rename("n_workers").reset_index()
    columns = ["chi2", "p_value", "kendall_tau", "kendall_p_value"]
    return Pool(
        composition,
        pd.concat(outcomes, names=["by"]),
        pd.DataFrame(list(tests.values()), index=pd.Index(list(tests), name="by"), columns=columns),
    )
