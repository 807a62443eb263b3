"""The Monte Carlo study of De Lellis, Nakayama and Porfiri."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crowdbayes import __version__
from crowdbayes._errors import InputError, counted, listed, quoted, real, whole
from crowdbayes.data.answers import Data, coded
from crowdbayes.data.attributes import crossed
from crowdbayes.data.books import Names, as_list
from crowdbayes.data.gold import align_gold
from crowdbayes.kernels.arrays import Reals
from crowdbayes.kernels.segments import group, owners
from crowdbayes.kinds.classes.demographic import DemographicBayes
from crowdbayes.kinds.classes.posing import pose
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.studies.pool import Pool, describe_pool, ranks

if TYPE_CHECKING:
    from crowdbayes.kernels.splits import Design

PAPER_THRESHOLDS = tuple(round(0.52 + 0.02 * step, 2) for step in range(24))
MOST_THRESHOLDS, MOST_TRIALS, MOST_CELLS = 1000, 10**10, 10**8
CHANCE = 0.05  # of recommending a grouping that makes no difference, however many are compared

Run = Callable[[bool, list[str]], pd.DataFrame]  # whether to hold out tasks, and the attribute choices


@dataclass(frozen=True)
class Recommendation:
    """The cheapest setting that reaches a target. If none does, by and threshold are None and the rest is the best.

    Attributes:
        set_aside: The attribute choices that were not considered, because chance could explain how their groups differ.
    """

    target: float
    by: str | None
    threshold: float | None
    accuracy: float
    accuracy_low: float
    answers_used: float
    set_aside: tuple[str, ...] = ()

    def __str__(self) -> str:
        aside = f" The pilot cannot tell the groups of {listed(self.set_aside)} apart." if self.set_aside else ""
        return self._advice() + aside

    def _advice(self) -> str:
        figures = f"{self.accuracy:.1%} on held-out tasks (at least {self.accuracy_low:.1%})"
        if self.by is None:
            return (
                f"No setting is sure to reach {self.target:.1%}. "
                f"The best gives {figures}; more gold tasks narrow that gap."
            )
        attributes = "no attributes" if self.by == "none" else self.by
        return (
            f"To reach {self.target:.1%}, use {attributes} and the threshold {self.threshold:g}: "
            f"{figures} with {self.answers_used:.2f} answers a task."
        )


class Study:
    """What `study` returns.

    Attributes:
        table: A row for each attribute choice (by) and threshold. Columns ending in _se are the simulation's standard
            errors; accuracy_low and accuracy_high are a 95% interval from resampling tasks.
        pool: The preliminary analysis of the workers: composition, outcomes and tests.
        settings: What it takes to run it again.
    """

    def __init__(self, run: Run, pool: Callable[[], Pool], settings: dict[str, Any]) -> None:
        self.table, self.settings = run(settings["hold_out_tasks"], settings["by"]), settings
        self._run, self._pool = run, pool

    @cached_property
    def pool(self) -> Pool:
        return self._pool()

    def recommend(self, target: float) -> Recommendation:
        """The cheapest attribute choice and threshold whose accuracy_low on held-out tasks reaches the target.

        An attribute choice is considered only if its test in `pool` tells the groups apart, at 5% divided by the number
        of choices tested. Unless the study held out tasks itself, the first call runs it again that way.
        """
        real("the target accuracy", target, 0, 1, "(]")
        table = self._held_out
        enough = table[table["accuracy_low"] >= target]
        if len(enough):
            row = enough.iloc[enough["answers_used"].argmin()]
            by, threshold = row["by"], float(row["threshold"])
        else:
            row = table.iloc[table["accuracy_low"].argmax()]
            by, threshold = None, None
        accuracy, low, used = row[["accuracy", "accuracy_low", "answers_used"]].astype(float)
        return Recommendation(target, by, threshold, accuracy, low, used, self._set_aside)

    @cached_property
    def _set_aside(self) -> tuple[str, ...]:
        p_values = self.pool.tests["p_value"].reindex([name for name in self.settings["by"] if name != "none"])
        return tuple(p_values.index[~(p_values.astype(float) * p_values.count() <= CHANCE)])

    @cached_property
    def _held_out(self) -> pd.DataFrame:
        kept = [name for name in self.settings["by"] if name not in self._set_aside]
        if kept and self.settings["hold_out_tasks"]:
            return self.table[self.table["by"].isin(kept)]
        return self._run(True, kept or ["none"])

    def __repr__(self) -> str:
        trials = self.settings["n_splits"] * self.settings["n_orders"]
        return f"<Study of {listed(self.settings['by'])}: {counted(trials, 'trial')}; see table, pool and recommend>"


def study(
    data: Data,
    truth: "pd.Series[Any]",
    workers: pd.DataFrame | None = None,
    *,
    by: Names = None,
    thresholds: Sequence[float] = PAPER_THRESHOLDS,
    n_train: int | None = None,
    n_splits: int = 10_000,
    n_orders: int = 100,
    hold_out_tasks: bool = False,
    positive: Names = None,
    ordered: Mapping[str, Sequence[Any]] | None = None,
    pseudo_count: float = 1.0,
    classes: Any = None,
    abstain: Any = None,
    label_classes: Mapping[Any, Any] | None = None,
    class_prior: Any = None,
    repeats: str = "first",
    seed: int = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> Study:
    """Measures sequential classification on pilot data. Each split counts `DemographicBayes` tables from n_train random
    workers; each order then takes the other workers one by one. Only tasks with truth take part.

    Args:
        by: The attribute choices to compare, each a list of columns or a name such as "education+age_band".
            [] and "none" stand for no attributes.
        n_train: Half of the workers by default.
        hold_out_tasks: Count the tables on half of each class's tasks, and score the other half.
        positive: Of two classes, the one that tpr and fpr refer to. By default the second in sorted order.
        ordered: The values of an attribute from low to high, for Kendall's τ. Numbers need no list.
        executor: Runs the work in place of n_jobs threads, as `client.get_executor()` does on a Dask cluster.
    """
    choices = attribute_choices(by)
    levels = np.unique([real("a threshold", level, 0.5, 1, "[)") for level in as_list(thresholds)])
    if not 0 < len(levels) <= MOST_THRESHOLDS:
        raise InputError(f"give between 1 and {MOST_THRESHOLDS:,} thresholds, not {len(levels):,}")
    if whole("n_splits", n_splits, 1) * whole("n_orders", n_orders, 1) > MOST_TRIALS:
        raise InputError(f"n_splits × n_orders is more than the limit of {MOST_TRIALS:,} trials")
    answers = coded(data, repeats, n_jobs)
    known = align_gold(truth, answers.tasks, "the truth", quiet=True).codes >= 0
    if not known.any():
        raise InputError("the study needs truth for some of the answered tasks")
    meaning: dict[str, Any] = {
        "classes": classes,
        "abstain": abstain,
        "label_classes": label_classes,
        "class_prior": class_prior,
    }
    attributes = list(dict.fromkeys(name for names in choices.values() for name in names))
    problem = pose(DemographicBayes(attributes, **meaning, n_jobs=n_jobs), answers.of_tasks(known), truth, workers)
    problem.check_gold(needed=True)
    n_workers = len(problem.answers.workers)
    n_train = whole("n_train", max(n_workers // 2, 1) if n_train is None else n_train, 1)
    if n_train >= n_workers:
        raise InputError(
            f"n_train is {n_train}, and {counted(n_workers, 'worker')} answered tasks with truth; leave some to test"
        )
    ranked = ranks(problem.attributes, ordered or {})
    smoothing = real("pseudo_count", pseudo_count, 0, 1e9)
    stream = whole("seed", seed, 0) % 2**63
    design_of = partial(_design, problem, levels, smoothing, positive, n_train, stream)
    design = design_of(choices)

    def run(hold_out: bool, names: list[str]) -> pd.DataFrame:
        from crowdbayes.studies.monte_carlo import as_table, simulate

        if hold_out and (scarce := design.n_scored < 2).any():
            raise InputError(
                f"holding out tasks needs two of each class, and {quoted(problem.scheme.classes[scarce][0])} has one"
            )
        own = design_of({name: choices.get(name, []) for name in names})
        own = own._replace(n_scored=own.n_scored // 2) if hold_out else own
        return as_table(simulate(own, n_splits, n_orders, n_jobs, executor, progress), names, levels)

    settings = {"by": list(choices), "n_train": n_train, "n_splits": n_splits, "n_orders": n_orders, "seed": seed}
    settings |= {"hold_out_tasks": bool(hold_out_tasks), "n_tasks": len(design.truth), "n_workers": n_workers}
    settings |= {"positive": problem.scheme.classes[design.positive], "pseudo_count": smoothing, "version": __version__}
    return Study(run, lambda: describe_pool(problem, choices, ranked, seed), settings | meaning)


def attribute_choices(by: Any) -> dict[str, list[str]]:
    choices = {}
    for choice in as_list(by) or [[]]:
        names = [name.strip() for name in choice.split("+")] if isinstance(choice, str) else as_list(choice)
        names = [] if names == ["none"] else list(dict.fromkeys(names))
        choices["+".join(map(str, names)) or "none"] = names
    return choices


def _design(
    problem: Problem,
    levels: Reals,
    pseudo_count: float,
    positive: Names,
    n_train: int,
    seed: int,
    choices: dict[str, list[str]],
) -> "Design":
    answers, scheme, n_classes = problem.answers, problem.scheme, len(problem.scheme.classes)
    if n_classes < 2:
        raise InputError(f"the study needs two classes or more, and the only one is {quoted(scheme.classes[0])}")
    chosen = 1 if positive is None else int(scheme.class_codes(pd.Index([positive]), "positive")[0])
    groups = np.array([crossed(problem.attributes[names])[0] for names in choices.values()])
    cells = max(len(answers.tasks) * len(levels), (int(groups.max()) + 2) * len(scheme.labels) * n_classes)
    cells *= len(choices)
    if cells > MOST_CELLS:
        raise InputError(
            f"this study needs tables of {cells:,} cells, and the limit is {MOST_CELLS:,}; use a sample of the tasks"
        )
    from crowdbayes.kernels.splits import Design

    assert problem.gold is not None
    class_start, by_class = group(problem.gold, n_classes)
    indptr, positions = group(answers.worker, len(answers.workers))
    return Design(
        indptr,
        np.argsort(by_class).astype(np.int32)[owners(answers.indptr)[positions]],
        problem.label[positions],
        scheme.label_class,
        class_start,
        problem.gold[by_class],
        groups,
        int(groups.max()) + 1,
        problem.fixed_prior,
        np.log(levels / (1 - levels)),
        pseudo_count,
        chosen,
        n_train,
        np.diff(class_start),
        seed,
    )
