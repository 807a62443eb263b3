"""SpanConsensus, as users meet it."""

from dataclasses import dataclass
from typing import Any, Self, cast

import pandas as pd

from crowdbayes.base.beside import as_table
from crowdbayes.base.measure import Measure, Outcome, details_of
from crowdbayes.base.model import Table, Truth, clone
from crowdbayes.base.wholes.model import predicted_parts, whole_outcome
from crowdbayes.base.wholes.scorer import WholeScorer
from crowdbayes.data.books import text, words
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.endings import JSON_LINES, TAGS, check_written
from crowdbayes.io.wholes import TEXT
from crowdbayes.kinds.spans import texts as documents
from crowdbayes.kinds.spans.judge import SpanJudge


@dataclass(eq=False, repr=False, kw_only=True)
class SpanConsensus(Measure[WholeScorer]):
    """For spans in text: a table of task, worker, start, end and label. Learns what each worker misses, makes up and
    mislabels, and how well they place the edges. No two spans of the result overlap.

    Offsets count characters from 0, and end is the first one past the span. A row with no start says that the worker
    read the text and marked nothing. A table of task, worker, token and tag, as in CoNLL, serves too. A task's label is
    its number of spans, and its confidence is their expected F1.

    Args:
        repeats: Where answer_id shows that a worker saw a text again, which views count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    repeats: str = "first"
    n_jobs: int | None = None
    _kind, _scorer = "spans", WholeScorer

    def fit(
        self,
        data: Table,
        true_labels: "Truth | None" = None,
        *,
        workers: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
        texts: "pd.Series[str] | pd.DataFrame | None" = None,
    ) -> Self:
        """As that of any model. With texts by task, the offsets are checked, the result has each span's words, and a
        phrase that is a span in most places is also found where the workers missed it."""
        known = self._texts_of(data, texts)
        if texts is not None:
            data = (table := cast(Any, as_table(data))).assign(**{TEXT: words(pd.Index(table["task"])).map(known)})
        super().fit(data, true_labels, workers=workers, machines=machines)
        self._texts: dict[str, str] = known
        return self

    def predict(
        self,
        data: Table,
        *,
        workers: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
        texts: "pd.Series[str] | pd.DataFrame | None" = None,
    ) -> pd.DataFrame:
        """As spans_, for new answers. The model does not change."""
        return predicted_parts(SpanJudge(self, self._texts_of(data, texts)), data, workers, machines)

    def save_conll(self, path: PathLike) -> None:
        """Writes tags_, with a token and its tag on each line, and an empty line after each task."""
        check_written(path, TAGS)
        documents.write_conll(self.tags_, path)

    def save_jsonl(self, path: PathLike) -> None:
        """Writes a line for each task, with its text and its spans, as spaCy and Prodigy take them."""
        check_written(path, JSON_LINES)
        documents.write_lines(iter(list(documents.documents(self.spans_, self._labelled, self._known_texts))), path)

    @property
    def spans_(self) -> pd.DataFrame:
        """A row for each span: task, start, end, label, confidence and n_marks; and its text, where that is known."""
        spans = details_of(self)
        if not (texts := self._known_texts):
            return spans
        given = spans[["task", "start", "end"]].to_numpy()
        return spans.assign(
            text=pd.Series([texts.get(text(task), "")[start:end] or None for task, start, end in given])
        )

    @property
    def tags_(self) -> pd.DataFrame:
        """A row for each token: task, token, and its tag, which is B-<label>, I-<label> or O. It needs the texts."""
        return documents.tags(self.spans_, self._labelled, self._known_texts)

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: n_answers; accuracy, their usual F1; miss_rate, exact_edges, right_labels; and false_spans for
        each real one."""
        return super().workers_

    @property
    def _labelled(self) -> pd.Index:
        return self.confidence_.dropna().index

    @property
    def _known_texts(self) -> dict[str, str]:
        return getattr(self, "_texts", {})

    def _texts_of(self, data: Table, texts: Any) -> dict[str, str]:
        table: Any = as_table(data)
        names = set(getattr(table, "columns", ()))
        if texts is None and {"task", TEXT} <= names and table[TEXT].notna().any():
            texts = table.groupby("task", observed=True)[TEXT].first()
        if texts is None:
            return documents.from_tags(table)[1] if {"task", "token", "tag"} <= names else {}
        documents.check_within(self._judge().rows(data), known := documents.by_task(texts))
        return known

    def _learn(self, rows: Any, gold: "Truth | None", workers: pd.DataFrame | None, source: Table) -> None:
        self._texts = self._texts_of(source, None)
        super()._learn(rows, gold, workers, source)

    def _judge(self) -> SpanJudge:
        return SpanJudge(self)

    def _written(self) -> pd.DataFrame:
        return self.spans_.set_index("task")

    def _fitted(self, data: Any, gold: "Truth | None", earlier: WholeScorer | None) -> Outcome[WholeScorer]:
        return whole_outcome(SpanJudge(clone(self), self._known_texts), data, gold, earlier)

    def _results(self) -> dict[str, Any]:
        return {"texts": self._known_texts}

    def _restore(self, content: dict[str, Any]) -> None:
        super()._restore(content)
        self._texts = content.get("texts", {})
