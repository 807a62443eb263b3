"""The rehearsal of whole subjects. Its rivals label by plurality."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from crowdbayes.base.model import clone, described, judge_of
from crowdbayes.base.sheet import Sheet
from crowdbayes.base.sheet_judge import SheetJudge
from crowdbayes.base.stage import Project, Rules, Run, Stage, cold, sheet_guides
from crowdbayes.base.votes import settings_up_to
from crowdbayes.data.books import as_list, locate
from crowdbayes.data.replies import parsed
from crowdbayes.io.export import Export
from crowdbayes.kinds.workflow.estimators import SubjectModel, own_judgement, sheet_of, subject_scorer, table_of
from crowdbayes.kinds.workflow.judge import SubjectJudge
from crowdbayes.kinds.workflow.marking import Marker, reordered, truth_marker, vote_rules
from crowdbayes.kinds.workflow.results import Judged
from crowdbayes.kinds.workflow.scorer import NOT_APPLICABLE, Examiner
from crowdbayes.kinds.workflow.truth import true_labels


class SubjectStage(Stage):
    """The campaign is told the workflow's questions and branches, as a real one is, and nothing of its answers."""

    def __init__(self, project: Project) -> None:
        self.project, model = project, cast(SubjectModel, project.model)
        self.whole = clone(model).fit(project.data, project.gold, machines=project.machines)
        (self.answers, self.sheet), self.scorer = sheet_of(model, project.data), subject_scorer(self.whole)
        self.template, tasks = cold(described(self.whole)), self.answers.tasks
        self.guides = sheet_guides(project, cast(SheetJudge, judge_of(self.whole)), self.answers)
        self.ruled = (
            np.full(len(tasks), None)
            if project.gold is None
            else true_labels(project.gold, self.scorer, tasks, "the gold")
        )
        self.scored = pd.isna(self.ruled)
        self.marker = (
            None
            if project.truth is None
            else truth_marker(self.scorer, project.truth, tasks, len(self.answers), self.scored)
        )
        known = {
            (name, task): NOT_APPLICABLE if value is None else value
            for task in np.flatnonzero(~self.scored)
            for name, value in parsed([self.ruled[task]])[0].items()
        }
        gold = pd.Series(known, dtype=object)
        gold.attrs["declared"] = {choice for value in known.values() for choice in as_list(value)}  # by the whole fit
        self.gold = gold if known else None

    def scores(self, run: Run) -> Rules:
        answers, found = self.answers, own_judgement(self.whole)
        votes = vote_rules(self.scorer, reordered(self.sheet, answers, run.order), settings_up_to(answers.sizes.max()))
        everything = found.judgement.labels(locate(answers.tasks, found.tasks))
        ours, theirs = (
            self.marker or Marker(self.scorer, np.where(self.scored, end, np.array(None)), len(answers))
            for end in (everything, votes["all", 0][0])
        )
        rows: Rules = {("campaign", paid): ours(own["label"], paid) for paid, own in run.looks.items()}
        rows["model", 0] = ours(everything, len(answers))
        return rows | {key: theirs(*own) for key, own in votes.items()}

    def labels(self, run: Run) -> pd.DataFrame:
        judge, bought, data = cast(SubjectJudge, judge_of(run.model)), self.answers.select(run.given), self.project.data
        if (machines := self.guides["machines"]) is not None:
            bought = judge.joined(replace(bought, tasks=pd.RangeIndex(len(bought.tasks))), machines)[0]
        sheet, verdicts = Sheet.of(bought), parsed(label or "{}" for label in self.ruled)
        found = Judged(
            judge.subjects, self.answers.tasks, sheet, Examiner(judge.subjects, sheet, verdicts)(*sheet.spans, True)
        )
        surveys = [name for name in (data.surveys if isinstance(data, Export) else ()) if name in self.scorer.required]
        table = found.survey(surveys[0]) if surveys and judge.has_questions else table_of(self.whole, found)
        return table.join(run.status[["answers_used", "status"]])

    def check(self, result: "pd.Series[float]", full_crowd: "pd.Series[float]") -> None:
        assert self.marker
        self.marker.check_rare(result, full_crowd, "allow more answers, or give them a stricter threshold")
