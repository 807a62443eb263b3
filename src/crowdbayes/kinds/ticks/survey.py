"""Survey, as users meet it. It is a workflow of one question."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdbayes._errors import quoted, warn
from crowdbayes.base.model import Table
from crowdbayes.base.sheet import Sheet
from crowdbayes.data.books import as_list, text
from crowdbayes.data.replies import UNNAMED, parsed, written
from crowdbayes.io.export import Export
from crowdbayes.kinds.ticks.part import TickPart
from crowdbayes.kinds.workflow import outline
from crowdbayes.kinds.workflow.estimators import SubjectModel, classified
from crowdbayes.kinds.workflow.results import Judged
from crowdbayes.kinds.workflow.scorer import SubjectScorer


@dataclass(eq=False, repr=False)
class Survey(SubjectModel):
    """One model of a survey, or of any "tick all that apply": how many choices are present, and which.

    Args:
        question: Which, if the answers are to several.
    """

    question: str | None = None

    _kind = "ticks"

    @property
    def table_(self) -> pd.DataFrame:
        """A row for each subject and choice judged present, with its follow-ups and the usual plurality figures."""
        return super().table_

    @property
    def confusions_(self) -> pd.DataFrame:
        """By true choice and the name given to it: about how many answers did so, and their share of its answers."""
        part = self._fit.scorer.parts[UNNAMED]
        assert isinstance(part, TickPart)
        return part.confusions()

    def _rows(self, data: Table) -> pd.DataFrame:
        several = isinstance(data, pd.DataFrame) and "question" in data and data["question"].nunique() > 1
        rows = classified(data, as_list(self.question) if several else None, as_list(self.follow_ups))
        codes, labels = pd.factorize(rows["label"])
        replies = parsed(labels.tolist())
        name = outline.the_survey(replies, self.question, data.surveys if isinstance(data, Export) else ())
        own, book = pd.factorize(
            np.array([written({UNNAMED: one[name]}) if name in one else None for one in replies], object)
        )
        result = rows.assign(label=pd.Categorical.from_codes(np.append(own, -1)[codes], pd.Index(book)))
        if (n := int((own < 0)[codes].sum())) > len(rows) / 10:
            warn(f"{n:,} classifications did not reach {quoted(name)}; if a question leads to it, use Workflow")
        return result

    def _start(self, data: Table | None, sheet: Sheet | None) -> SubjectScorer:
        part = TickPart.start([text(name) for name in as_list(self.nothing)])
        return SubjectScorer({UNNAMED: part}, {}, [UNNAMED], n_jobs=self.n_jobs, stands_for=self.question)

    def _table(self, found: Judged) -> pd.DataFrame:
        return found.survey(UNNAMED)
