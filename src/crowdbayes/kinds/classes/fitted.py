"""What a fit leaves behind."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Codes, Flags, Reals, normalised
from crowdbayes.kinds.classes.label_table import unlabelled
from crowdbayes.kinds.classes.machines.panel import Panel
from crowdbayes.kinds.classes.scorer import Newcomers, Scorer, given


class Fit(NamedTuple):
    """A fitted model, as it is saved."""

    scorer: Scorer
    tasks: pd.Index
    probas: Reals
    n_answers: Codes  # by task
    counts: Reals  # as Stats has them, by worker or else by source
    history: list[float]
    converged: bool
    details: dict[str, Any]
    dropped: dict[str, int]

    @property
    def taught(self) -> pd.Index:
        """The tasks whose answers it has learned from, in this fit or one that it continues."""
        own, earlier = self.tasks[self.n_answers > 0], self.details.get("earlier_tasks")
        return own if earlier is None else own.append(earlier)

    @property
    def blank(self) -> Flags:
        """The tasks that have no label."""
        return unlabelled(self.probas, self.n_answers, self.scorer.unanswered)

    @property
    def shares_counts(self) -> bool:
        """Whether the counts, and any matrices, are by source. Two details then hold each worker's own sums."""
        return "tally" in self.details

    @property
    def given(self) -> Reals:
        """(workers, labels): the answers."""
        return np.asarray(self.details["tally"] if self.shares_counts else self.counts.sum(axis=2), float)

    @property
    def hits(self) -> Reals:
        """By worker: the expected number of right answers."""
        if self.shares_counts:
            return np.asarray(self.details["hits"])
        return np.asarray(np.einsum("klj,lj->k", self.counts, self.scorer.scheme.pointing))

    def rows(self, workers: Codes | slice = slice(None)) -> Codes | slice:
        """Where these workers' counts and matrices are."""
        return self.scorer.source[workers] if self.shares_counts else workers

    def counts_of(self, workers: Codes | slice = slice(None)) -> Reals:
        """(workers, labels, classes)."""
        if self.shares_counts:
            return np.asarray(normalised(self.counts)[self.rows(workers)] * self.given[workers, :, None])
        return self.counts[workers]

    def content(self) -> dict[str, Any]:
        parts = self._asdict()
        scorer = parts.pop("scorer")
        return parts | {"scheme": given(scorer.scheme), "workers": scorer.workers, "tables": scorer.tables()}

    @classmethod
    def from_content(cls, content: dict[str, Any], kind: type[Scorer], newcomers: type[Newcomers]) -> "Fit":
        tables = content["tables"] | {"newcomers": newcomers(**content["tables"]["newcomers"])}
        tables |= {"machines": Panel(**tables["machines"])} if "machines" in tables else {}
        scorer = kind(Scheme(**content["scheme"]), content["workers"], **tables)
        fit, n_classes = cls(scorer, *(content[name] for name in cls._fields[1:])), len(scorer.scheme.classes)
        if (
            scorer.table.shape[1:] != (len(scorer.scheme.labels), n_classes)
            or np.shape(scorer.log_prior) != (n_classes,)
            or scorer.source.shape != (len(scorer.workers),)
            or (scorer.worth is not None and len(scorer.worth) > len(scorer.table))
            or (scorer.scheme.rank is not None and sorted(scorer.scheme.rank) != list(range(n_classes)))
            or scorer.panel.tables.shape != (len(scorer.panel.names), n_classes, n_classes)
            or (fit.shares_counts and fit.given.shape != (len(scorer.workers), len(scorer.scheme.labels)))
            or fit.probas.shape != (len(fit.tasks), n_classes)
        ):
            raise ValueError("its arrays do not fit together")
        return fit
