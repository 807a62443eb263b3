"""A fit in which machines take part."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning
from crowdbayes.data.predictions import Said
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.machines import overlap
from crowdbayes.kinds.classes.machines.lone import sharpened
from crowdbayes.kinds.classes.machines.network import NETWORK, Network, train
from crowdbayes.kinds.classes.machines.panel import Panel
from crowdbayes.kinds.classes.machines.weighing import weigh
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.kinds.classes.workers import accuracy_columns


def joined(estimate: Callable[[Problem], Fit], problem: Problem) -> Fit:
    """The machines are weighed against the crowd, help to judge the workers, and are weighed again."""
    with warnings.catch_warnings(action="ignore", category=CrowdWarning):  # the second fit says it all again
        fit = estimate(problem)
    first = _weighed(*problem.guided(fit), tempered=False)
    fit = estimate(problem.hinted(first.panel, first.hints))
    said, panel, network, hints = _weighed(*problem.guided(fit))
    fit = problem.judged(fit, panel, hints)
    own = problem.guided(fit)[1]
    learned = {"machines": _records(said, normalised(own.probas ** (1 / panel.temper)), own.details.get("stride", 1))}
    return fit._replace(details=fit.details | learned | ({"network": network._asdict()} if network else {}))


class _Weighed(NamedTuple):
    said: dict[str, Said]
    panel: Panel
    network: Network | None
    hints: Reals


def _weighed(problem: Problem, fit: Fit, tempered: bool = True) -> _Weighed:
    """fit's probabilities are those of the answers alone."""
    said, network, n_tasks = dict(problem.machines), None, len(fit.tasks)
    if (described := problem.described) is not None:
        taught = described.part(np.isin(described.tasks, problem.known))
        if network := train(taught, fit.probas[taught.tasks]):
            said[NETWORK] = network.said(described)
    gold = np.full(n_tasks, -1, np.int32) if problem.gold is None else problem.gold
    dependence, votes = fit.details.get("dependence", 0.0), np.maximum(fit.n_answers, 1)
    surer = sharpened(problem, said, fit.probas, 1 - fit.details.get("learned", 1.0))
    panel = weigh(said, fit.probas, problem.known, dependence * (1 - 1 / votes) * (gold < 0), surer)
    panel = panel if problem.class_prior is None else panel._replace(log_prior=fit.scorer.log_prior)
    before = problem.earlier.fit.scorer.panel if problem.earlier else panel
    if before.n_tasks > panel.n_tasks and not network and said.keys() <= set(before.names):  # it knows them better
        return _Weighed(said, before, None, before.hints(said, n_tasks))
    hints = panel.hints(said, n_tasks)
    if tempered and len(both := np.flatnonzero((fit.n_answers > 0) & hints.any(axis=1))):
        crowd = fit.probas.copy()
        crowd[fit.details["gold"]] = fit.details["unruled"]
        alone, known = normalised(np.exp(panel.log_prior + hints[both])), both[gold[both] >= 0]
        guess = overlap.temper(crowd[both], alone, dependence, NETWORK in said)
        panel = panel._replace(temper=overlap.with_gold(guess, crowd[known] * np.exp(hints[known]), gold[known]))
    return _Weighed(said, panel, network, hints)


def network_of(fit: Fit | None) -> Network | None:
    return Network(**fit.details["network"]) if fit and "network" in fit.details else None


def _records(said: Mapping[str, Said], probas: Reals, stride: int) -> dict[str, Any]:
    right = [probas[own.tasks, own.votes].sum() for own in said.values()]
    n = np.array([len(own.tasks) for own in said.values()])
    return {"names": list(said), "n": stride * n, "right": stride * np.array(right)}


def with_machines(workers: pd.DataFrame, fit: Fit) -> pd.DataFrame:
    """The workers' records, and after them those of any machines, whose intervals allow for the same shared error."""
    if not (found := fit.details.get("machines")) or not found["names"]:
        return workers
    panel, index = fit.scorer.panel, pd.Index(found["names"], name="worker")
    accuracy = (found["right"] + 0.5) / (found["n"] + 1)
    size = 1 / (1 / (found["n"] + 1) + accuracy * (1 - accuracy) * fit.details.get("shared_error", 0.0) ** 2)
    columns = {"n_answers": found["n"]} | accuracy_columns(accuracy * size, (1 - accuracy) * size)
    rows = pd.DataFrame(columns, index).assign(
        abstention_rate=0.0, **{str(name): False for name in workers.select_dtypes(bool)}
    )
    weights = pd.Series(panel.weights, panel.names).reindex(index, fill_value=0.0)
    return pd.concat([workers.assign(machine=False, weight=np.nan), rows.assign(machine=True, weight=weights)])
