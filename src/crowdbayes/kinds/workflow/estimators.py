"""The models that judge a subject as a whole. The functions below them are how the rest of the package reaches one."""

import copy
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import AbsenceWarning, InputError, counted, listed, quoted, real, warn
from crowdbayes.base.beside import as_table, beside_of
from crowdbayes.base.codec import decoded
from crowdbayes.base.model import Groups, Model, Table, Truth, clone, fitted, is_fitted, judge_of
from crowdbayes.base.sheet import Sheet
from crowdbayes.base.sheet_judge import SheetJudge
from crowdbayes.base.sheet_model import SheetModel
from crowdbayes.base.totals.census import Amounts, Census, Sampling
from crowdbayes.base.totals.table import all_totals
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import Names, as_list, fold, locate, locate_label, text
from crowdbayes.data.classifications import classifications
from crowdbayes.data.free_text import check_ticks
from crowdbayes.data.gold import declared_in
from crowdbayes.data.replies import SURVEY, UNNAMED
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Flags
from crowdbayes.kernels.runner import helpers
from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.classes.estimator import Estimator
from crowdbayes.kinds.ticks.animals import NOTE, count_column, of_animals
from crowdbayes.kinds.ticks.detections import history
from crowdbayes.kinds.ticks.part import MOST_CHOICES
from crowdbayes.kinds.workflow import outline
from crowdbayes.kinds.workflow.census import amounts_in
from crowdbayes.kinds.workflow.learning import learn
from crowdbayes.kinds.workflow.results import Judged
from crowdbayes.kinds.workflow.scorer import Examiner, SubjectScorer
from crowdbayes.kinds.workflow.truth import by_subject, check_choices, known

Own = TypeVar("Own", bound="SubjectModel")


@dataclass
class _State:
    scorer: SubjectScorer
    tasks: pd.Index  # that it was fitted on
    dropped: dict[str, int]
    diagnoses: list[str]
    judged: Judged | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # made from judged when first wanted, or loaded
    amounts: Any = None  # likewise, as `_amounts` gives them


@dataclass(eq=False, repr=False, kw_only=True)
class SubjectModel(SheetModel):
    """The common arguments.

    The answers are an export, or a frame with a row for each answer or ticked choice. Gold is by task, or by (question,
    task), and a survey's choices in it are a list, or text joined by ";".

    Args:
        thresholds: Stricter ones for some choices. They hold for a subject once anyone has named that choice in it.
        nothing: The choices that mean that none is present. By default they are known by names such as "Nothing here".
        choices: Choices that gold may name although no worker has.
        follow_ups: Columns of a frame that describe the choice in their row. An export brings its own.
        repeats: Which of a worker's classifications of one subject count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    thresholds: Mapping[Any, float] | None = None
    nothing: Names = None
    choices: Names = None
    follow_ups: Names = None
    repeats: str = "first"
    n_jobs: int | None = None

    def predict(
        self, data: Table, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> "pd.Series[Any]":
        """As labels_, for new answers. The model does not change."""
        return judged(self, data, workers, machines).decisions()["label"]

    def animals(self, by: "Groups | None" = None, *, count: str | None = None, confidence: float = 0.9) -> pd.DataFrame:
        """As `totals`, but of the animals of each species in the survey, and not of the subjects that show it.

        Args:
            count: The follow-up that asks how many, if the survey has several counts.
        """
        table = self._survey_table()
        result = all_totals({None: of_animals(self._present(), table, count_column(table, count))}, by, confidence)
        result.attrs["note"] = NOTE
        return result

    def detections(self, site: "Groups", time: "Groups", *, days: int = 7, threshold: float = 0.5) -> pd.DataFrame:
        """The survey's detection history: a row for each (species, site), and a column for each occasion.

        A cell is 1 if a subject shows the species with at least the threshold's probability, and otherwise 0. It is
        missing before a site's first subject and after its last, when its camera is taken not to have worked.

        Args:
            site, time: Each subject's, by task.
            days: The length of an occasion. The first begins on the day of the earliest subject.
        """
        return history(self._present(), site, time, days, threshold)

    @property
    def labels_(self) -> "pd.Series[Any]":
        """Each subject's result, as text."""
        return self._result("decisions")["label"]

    @property
    def confidence_(self) -> "pd.Series[float]":
        """The probability that all of it is right."""
        return self._result("decisions")["confidence"]

    @property
    def dropped_(self) -> dict[str, int]:
        """How many rows the fit set aside, by reason."""
        return {**beside_of(self).dropped, **self._fit.dropped}

    @property
    def diagnoses_(self) -> list[str]:
        """What to know about the fit, each in plain words and with what to do about it."""
        return list(self._fit.diagnoses)

    @property
    def _fit(self) -> _State:
        fitted(self)
        return self._state

    def _judge(self) -> SheetJudge:
        from crowdbayes.kinds.workflow.judge import SubjectJudge

        return SubjectJudge(self)

    def _learn(self, rows: Any, gold: "Truth | None", workers: pd.DataFrame | None, source: Table) -> None:
        answers, sheet = sheet_of(self, rows)
        if not len(answers):
            raise InputError("there are no answers to fit")
        if (free := beside_of(self).free) is not None:
            sheet = replace(sheet, free=free.to_numpy()[locate(answers.tasks, free.index)])
        check_ticks(sheet.replies, sheet.reply, MOST_CHOICES)
        start, declared = self._start(source, sheet), declared_in(gold)
        ruled = by_subject({} if gold is None else known(gold, start, "the gold"), answers.tasks, "the gold")
        check_choices(ruled, start, sheet.replies, [*as_list(self.choices), *declared], "the gold")
        with helpers(self.n_jobs):
            scorer, findings = learn(start, sheet, ruled, workers, declared)
        found = Judged(scorer, answers.tasks, sheet, findings)
        self._state: _State = _State(scorer, answers.tasks, answers.dropped, _diagnoses(answers), found)

    def _present(self) -> Census:
        """Of its one survey."""
        name = outline.one_survey(self._fit.scorer, None)
        return next(iter(self._censuses(Sampling(None, False, None if name == UNNAMED else name)).values()))

    def _survey_table(self) -> pd.DataFrame:
        return self.table_

    def _own_table(self) -> pd.DataFrame:
        return self._result("table")

    def _worker_table(self) -> pd.DataFrame:
        return self._result("workers")

    def _table_for(self, tasks: pd.Index, sheet: Sheet) -> pd.DataFrame:
        return self._table(_examined(self, tasks, sheet))

    def _amounts(self) -> tuple[Flags, dict[str | None, Amounts]] | None:
        fit = self._fit
        if fit.amounts is None and (found := fit.judged):
            # What the crowd alone says, of the subjects with gold too.
            findings = (
                found.judgement
                if beside_of(self).gold is None
                else Examiner(found.scorer, found.sheet)(*found.sheet.spans, True)
            )
            fit.amounts = np.diff(found.sheet.indptr) == 0, amounts_in(findings)
        return cast("tuple[Flags, dict[str | None, Amounts]] | None", fit.amounts)

    def _content(self) -> dict[str, Any]:
        fit = self._fit
        own = {"scorer": fit.scorer.content(), "tasks": fit.tasks, "dropped": fit.dropped, "diagnoses": fit.diagnoses}
        return super()._content() | {"fit": own}

    def _results(self) -> dict[str, Any]:
        names = [*self._fit.tables] if self._fit.judged is None else ["decisions", "table", "workers"]
        tables = {name: self._result(name) for name in names}
        packed = {name: [own.index, [(key, own[key].to_numpy()) for key in own]] for name, own in tables.items()}
        return {"tables": packed, "amounts": self._amounts()}

    def _restore(self, content: dict[str, Any]) -> None:
        super()._restore(content)
        fit, amounts = content["fit"], content.get("amounts")
        tables = {name: pd.DataFrame(dict(own), index) for name, (index, own) in content.get("tables", {}).items()}
        amounts = amounts and (amounts[0], {name: decoded(Amounts, own) for name, own in amounts[1].items()})
        self._state = _State(
            **fit | {"scorer": SubjectScorer.from_content(fit["scorer"])}, tables=tables, amounts=amounts
        )

    def _with_threshold(self, threshold: Any) -> tuple[Model, Any]:
        """A threshold for some choices becomes the model's own."""
        if not isinstance(threshold, Mapping):
            return self, threshold
        return copy.copy(self).set_params(thresholds={**(self.thresholds or {}), **threshold}), None

    def _result(self, name: str) -> pd.DataFrame:
        fit = self._fit
        if name not in fit.tables:
            if fit.judged is None:
                raise InputError("a campaign's model holds no results; pass its answers to predict or predict_table")
            makers = {"decisions": Judged.decisions, "table": self._table, "workers": Judged.workers}
            fit.tables[name] = makers[name](replace(fit.judged))
        return fit.tables[name].copy()

    def _rows(self, data: Table) -> pd.DataFrame:
        """A row for each classification."""
        raise NotImplementedError

    def _start(self, data: Table | None, sheet: Sheet | None) -> SubjectScorer:
        """A scorer that has learned nothing. Without answers, the settings alone must describe it."""
        raise NotImplementedError

    def _table(self, found: Judged) -> pd.DataFrame:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class Workflow(SubjectModel):
    """Several questions about each subject, some of which may be reached only after certain answers to others.

    Args:
        model: For each question that takes one choice; `Consensus()` by default, which also learns whether a worker's
            skill on the other questions says something. Ticks get the model of `Survey`.
        questions: Each question's classes, or "survey". Only a campaign that starts from nothing needs them all.
        branches: What leads to each question, as in {"T1": {"T0": ["yes"]}}. By default they are taken from the
            workflows export, if the answers were read with one, or else inferred.
        required: The questions that must be settled for a subject to retire. By default, all but those that most
            workers skip.
    """

    model: Estimator | None = None
    _: KW_ONLY
    questions: Mapping[str, Any] | None = None
    branches: Mapping[str, Mapping[str, Any]] | None = None
    required: Names = None

    _kind = "workflow"

    @property
    def table_(self) -> pd.DataFrame:
        """A row for each subject, with the columns <question> and <question>_confidence."""
        return super().table_

    @property
    def branches_(self) -> dict[str, dict[str, list[str] | None]]:
        return {name: dict(gates) for name, gates in self._fit.scorer.branches.items()}

    @property
    def required_(self) -> list[str]:
        return list(subject_scorer(self).required)

    def totals(
        self,
        by: "Groups | None" = None,
        *,
        true_labels: "Truth | None" = None,
        random_gold: bool | None = None,
        confidence: float = 0.9,
        question: str | None = None,
    ) -> pd.DataFrame:
        """As `Consensus.totals`, for one question. By default that is the survey if there is exactly one, and otherwise
        all are counted, with the question first."""
        return all_totals(self._censuses(Sampling(true_labels, random_gold, question)), by, confidence)

    def survey_table(self, data: Table | None = None, question: str | None = None) -> pd.DataFrame:
        """One survey's table, as `Survey.table_`: of the answers that were fitted, or of new ones."""
        found = self._fit.judged if data is None else judged(self, data)
        if found is None:
            raise InputError("a model that was loaded no longer has its answers; pass them")
        return found.survey(outline.one_survey(found.scorer, question))

    def _survey_table(self) -> pd.DataFrame:
        return self.survey_table()

    def _rows(self, data: Table) -> pd.DataFrame:
        surveys = self._fit.scorer.surveys if is_fitted(self) else outline.declared_surveys(self.questions)
        return classified(data, surveys, as_list(self.follow_ups))

    def _start(self, data: Table | None, sheet: Sheet | None) -> SubjectScorer:
        template = Consensus(n_jobs=self.n_jobs) if self.model is None else self.model
        if not isinstance(template, Estimator):
            raise InputError(f"a Workflow's model must be a crowdbayes estimator, not {type(template).__name__}")
        branches = data.branches if self.branches is None and isinstance(data, Export) else self.branches
        nothing = [text(name) for name in as_list(self.nothing)]
        start = outline.start(sheet, template, self.questions, branches, nothing, self.branches is not None)
        return replace(outline.requiring(start, self.required), n_jobs=self.n_jobs)

    def _table(self, found: Judged) -> pd.DataFrame:
        return found.wide()

    def _attributes_among(self, workers: pd.DataFrame) -> list[Any]:
        return as_list(getattr(self.model, "by", None)) or super()._attributes_among(workers)

    def _blank(self) -> Model:
        return with_questions(self, subject_scorer(self))


def classified(data: Any, surveys: list[str] | None, follow_ups: list[str]) -> pd.DataFrame:
    if isinstance(data, Export) and data.whole is not None:
        return data.whole()
    if isinstance(data, Export) and data.compact is not None:
        return classifications(data.compact(), surveys, list(dict.fromkeys([*follow_ups, *data.follow_ups])))
    if isinstance(data, Export) and len(data.questions) == 1:
        return classifications(data.answers.assign(question=data.questions[0]), surveys, follow_ups)
    return classifications(as_table(data), surveys, follow_ups)


def rows_of(model: SubjectModel, data: Table) -> pd.DataFrame:
    return model._rows(data)  # noqa: SLF001


def own_judgement(model: SubjectModel) -> Judged:
    found = model._fit.judged  # noqa: SLF001
    assert found is not None
    return found


def blank_start(model: SubjectModel, data: Table | None = None, sheet: Sheet | None = None) -> SubjectScorer:
    return _with_thresholds(model._start(data, sheet), model)  # noqa: SLF001


def subject_scorer(model: SubjectModel) -> SubjectScorer:
    """With the settings as they are now, which may have changed since the fit."""
    scorer = outline.requiring(model._fit.scorer, getattr(model, "required", None))  # noqa: SLF001
    return _with_thresholds(replace(scorer, n_jobs=model.n_jobs, stands_for=getattr(model, "question", None)), model)


def _with_thresholds(scorer: SubjectScorer, model: SubjectModel) -> SubjectScorer:
    if not isinstance(given := model.thresholds or {}, Mapping):
        raise InputError('thresholds must give a number for each of some choices, as in {"wolf": 0.999}')
    levels = {fold(name): real(f"the threshold of {quoted(name)}", x, 0.5, 1, "[)") for name, x in given.items()}
    if given and is_fitted(model):
        choices = [key for name, part in scorer.parts.items() for one in part.choices for key in (one, f"{name}:{one}")]
        if unknown := [name for name, place in zip(given, locate_label(given, choices), strict=True) if place < 0]:
            warn(
                f"there is a threshold for {listed(unknown)}, which the model has never seen; check the spelling",
                AbsenceWarning,
            )
    return replace(scorer, thresholds=levels)


def table_of(model: SubjectModel, found: Judged) -> pd.DataFrame:
    return model._table(found)  # noqa: SLF001


def with_scorer(model: Own, scorer: SubjectScorer, tasks: pd.Index) -> Own:
    other = clone(model)
    other._state = _State(scorer, tasks, {}, [])  # noqa: SLF001
    return other


def sheet_of(model: SubjectModel, data: Any) -> tuple[Coded, Sheet]:
    answers = judge_of(model).coded(data)
    return answers, Sheet.of(answers)


def judged(model: SubjectModel, data: Table, workers: Any = None, machines: Any = None) -> Judged:
    answers, sheet = cast(SheetJudge, judge_of(fitted(model))).prepared(data, workers, machines)
    return _examined(model, answers.tasks, sheet)


def _examined(model: SubjectModel, tasks: pd.Index, sheet: Sheet) -> Judged:
    scorer = subject_scorer(model)
    return Judged(scorer, tasks, sheet, Examiner(scorer, sheet)(*sheet.spans, True))


def with_questions(model: Own, scorer: SubjectScorer) -> Own:
    """An unfitted copy, whose settings hold a scorer's questions and branches."""
    questions = {name: SURVEY if name in scorer.surveys else part.choices for name, part in scorer.parts.items()}
    return clone(model, questions=questions, branches=scorer.branches, required=scorer.required)


def _diagnoses(answers: Coded) -> list[str]:
    if 2 * (alone := int((answers.sizes < 2).sum())) <= len(answers.tasks):
        return []
    return [
        f"Nobody else classified {counted(alone, 'subject')} of {len(answers.tasks):,}, so little shows how the "
        "workers err, and those confidences are mostly guesses. Have more subjects classified twice."
    ]


def fitted_tasks(model: SubjectModel) -> pd.Index:
    return model._fit.tasks  # noqa: SLF001
