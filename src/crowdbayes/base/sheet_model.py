"""The model of any kind that has a `SheetJudge`."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.base.beside import Beside, as_rows, beside_of, with_beside
from crowdbayes.base.model import Model, Table, Truth, clone, fitted
from crowdbayes.base.ratings import Ratings
from crowdbayes.base.sheet import Sheet
from crowdbayes.base.sheet_judge import SheetJudge
from crowdbayes.base.tasks import filled
from crowdbayes.base.totals.census import Amounts, Censuses, Sampling
from crowdbayes.data.attributes import training_attributes
from crowdbayes.data.books import locate, words
from crowdbayes.kernels.arrays import Flags

# ruff: noqa: SLF001


class SheetModel(Model):
    def fit(
        self,
        data: Table,
        true_labels: "Truth | None" = None,
        *,
        workers: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
    ) -> Self:
        """Fits to answers.

        Args:
            true_labels: Gold for some tasks. They keep it, and it shows how the workers err.
            workers: Their attributes. workers_ shows them, and whoever comes later is at first judged as the others
                of their groups are.
            machines: Predictions, with the columns of the answers. Each machine is weighed as a worker is, and its
                answers are not counted.
        """
        other, rows, beside = clone(self), data, Beside()  # a fit that fails changes nothing
        if machines is not None:
            judge = other._judge()
            people = judge.coded(data)
            both, free = judge.joined(people, machines)
            names = sorted(set(words(both.workers)) - set(words(people.workers)))
            rows, beside = as_rows(both), Beside(None, names, pd.Series(free, both.tasks), None, both.dropped)
        with_beside(other, beside)._learn(rows, true_labels, workers, data)
        if workers is not None:
            if not isinstance(workers, pd.DataFrame) or not (by := self._attributes_among(workers)):
                raise InputError("workers must be a DataFrame of attributes by worker, as read_workers returns")
            people_ids = other._judge().workers.difference(pd.Index(beside.machines), sort=False)
            beside = beside._replace(attributes=training_attributes(workers, by, people_ids))
        if true_labels is not None:
            beside = beside._replace(gold=pd.Series(other._judge().known(true_labels, "the gold"), dtype=object))
        vars(self).update(vars(with_beside(other, beside)))
        return self

    def fit_predict(
        self, data: Table, true_labels: "Truth | None" = None, *args: Any, **kwargs: Any
    ) -> "pd.Series[Any]":
        """Takes the arguments of fit, and returns labels_."""
        return self.fit(data, true_labels, *args, **kwargs).labels_

    def predict(
        self, data: Table, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> "pd.Series[Any] | pd.DataFrame":
        """As labels_, for new answers. The model does not change."""
        return self.predict_table(data, workers=workers, machines=machines)["label"].rename("agg_label")

    def predict_table(
        self, data: Table, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """As table_, for new answers. The model does not change."""
        fitted(self)
        answers, sheet = self._judge().prepared(data, workers, machines)
        free = None if machines is None else pd.Series(sheet.free, answers.tasks)
        return _paid(self._table_for(answers.tasks, sheet), free)

    @property
    def table_(self) -> pd.DataFrame:
        """By task: label, confidence and n_answers."""
        return _paid(self._own_table(), beside_of(self).free)

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: n_answers, and how they err."""
        table, beside = self._worker_table(), beside_of(self)
        if beside.machines:
            table = table.assign(machine=words(table.index).isin(beside.machines))
        if beside.attributes is None:
            return table
        known = beside.attributes.reindex(words(table.index)).set_axis(table.index)
        return table.join(
            known.mask(known == "").rename(columns=lambda name: f"{name}_attribute" if name in table else name)
        )

    @abstractmethod
    def _judge(self) -> SheetJudge: ...

    @abstractmethod
    def _learn(self, rows: Any, gold: "Truth | None", workers: pd.DataFrame | None, source: Table) -> None:
        """Sets _state. rows are source itself, or with machines all answers as they are stored."""

    @abstractmethod
    def _own_table(self) -> pd.DataFrame: ...

    @abstractmethod
    def _worker_table(self) -> pd.DataFrame: ...

    @abstractmethod
    def _amounts(self) -> tuple[Flags, dict[str | None, Amounts]] | None:
        """The fit's tasks that have no answers, and what the crowd alone makes of each, unless that was not kept."""

    def _attributes_among(self, workers: pd.DataFrame) -> list[Any]:
        return [name for name in workers if name != "worker"]

    def _table_for(self, tasks: pd.Index, sheet: Sheet) -> pd.DataFrame:
        judge = self._judge()
        found, sizes = judge.examiner(sheet)(*sheet.spans), np.diff(sheet.indptr)
        confidence = np.where(sizes > 0, found.confidence, np.nan)
        return pd.DataFrame(judge.shown(found.label) | {"confidence": confidence, "n_answers": sizes}, tasks)

    def _ratings(self, data: Any, machines: Any) -> Ratings:
        return self._judge().ratings(data, machines)

    def _censuses(self, sampling: Sampling) -> Censuses:
        fitted(self)
        if (found := self._amounts()) is None:
            raise InputError("this model does not hold what totals need; fit it again, or ask its campaign")
        judge, known = self._judge(), beside_of(self).gold
        tasks = judge.taught()[0]
        gold = (
            np.full(len(tasks), None) if known is None else np.array([*known, None], object)[locate(tasks, known.index)]
        )
        return judge.censuses_from(tasks, *found, gold, filled(gold), sampling)

    def _content(self) -> dict[str, Any]:
        return {"beside": beside_of(self)._asdict()}

    def _restore(self, content: dict[str, Any]) -> None:
        with_beside(self, Beside(**content["beside"]))


def _paid(table: pd.DataFrame, free: "pd.Series[int] | None") -> pd.DataFrame:
    """Without the predictions in its n_answers."""
    if free is None:
        return table
    return table.assign(n_answers=table["n_answers"] - free.to_numpy()[locate(table.index, free.index)])
