"""The models that judge a subject as a whole. The functions below them are how the rest of the package reaches one."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted, real, warn
from crowdbayes.data.answers import Coded, coded
from crowdbayes.data.books import as_list, fold, locate_label, text
from crowdbayes.data.free_text import check_ticks
from crowdbayes.data.gold import declared_in
from crowdbayes.data.replies import SURVEY, UNNAMED, classifications, parsed, written
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.export import Export
from crowdbayes.kernels.runner import helpers
from crowdbayes.models.base import Estimator, NotFittedError, Settings, clone, settings_of
from crowdbayes.models.consensus.estimator import Consensus
from crowdbayes.models.registry import unfitted
from crowdbayes.models.subjects import outline
from crowdbayes.models.subjects.census import of_survey
from crowdbayes.models.subjects.learning import learn
from crowdbayes.models.subjects.parts import Sheet
from crowdbayes.models.subjects.results import Judged
from crowdbayes.models.subjects.scorer import Examiner, SubjectScorer
from crowdbayes.models.subjects.ticks import MOST_CHOICES, TickPart
from crowdbayes.models.subjects.truth import by_subject, check_choices, known
from crowdbayes.models.totals.table import totals

Subjects = pd.DataFrame | Export
Model = TypeVar("Model", bound="SubjectModel")


@dataclass
class _State:
    scorer: SubjectScorer
    tasks: pd.Index  # that it was fitted on
    dropped: dict[str, int]
    judged: Judged | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # made from judged when first wanted, or loaded
    gold: Sequence[Mapping[str, Any]] = ()  # by task, along with judged


@dataclass(eq=False, repr=False, kw_only=True)
class SubjectModel(Settings):
    """The common arguments.

    Args:
        thresholds: Stricter ones for some choices. They hold for a subject once anyone has named that choice in it.
        nothing: The choices that mean that none is present. By default they are known by names such as "Nothing here".
        choices: Choices that gold may name although no worker has.
        follow_ups: Columns of a frame that describe the choice in their row. An export brings its own.
        repeats: Which of a worker's classifications of one subject count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    thresholds: Mapping[Any, float] | None = None
    nothing: Any = None
    choices: Any = None
    follow_ups: Any = None
    repeats: str = "first"
    n_jobs: int | None = None

    def fit(self, data: Subjects, true_labels: Any = None, *, workers: pd.DataFrame | None = None) -> Self:
        """Fits to an export, or to a frame with a row for each answer or ticked choice.

        Args:
            true_labels: Gold by task, or by (question, task). A survey's choices are a list, or text joined by ";".
        """
        answers, sheet = sheet_of(self, data)
        if not len(answers):
            raise InputError("there are no answers to fit")
        check_ticks(sheet.replies, sheet.reply, MOST_CHOICES)
        start = self._start(data, sheet)
        gold = {} if true_labels is None else known(true_labels, start, "the gold")
        ruled, declared = by_subject(gold, answers.tasks, "the gold"), declared_in(true_labels)
        check_choices(ruled, start, sheet.replies, [*as_list(self.choices), *declared], "the gold")
        with helpers(self.n_jobs):
            scorer, judgement = learn(start, sheet, ruled, workers, declared)
        self._state = _State(
            scorer, answers.tasks, answers.dropped, Judged(scorer, answers.tasks, sheet, judgement), gold=ruled
        )
        return self

    def predict(self, data: Subjects) -> "pd.Series[Any]":
        """As labels_, for new answers. The model does not change."""
        return judged(self, data).decisions()["label"]

    def predict_table(self, data: Subjects) -> pd.DataFrame:
        """As table_, for new answers."""
        return self._table(judged(self, data))

    def totals(
        self, by: Any = None, *, true_labels: Any = None, random_gold: bool = True, confidence: float = 0.9
    ) -> pd.DataFrame:
        """In how many subjects each choice of the survey is present, as in `Consensus.totals`."""
        if (found := self._fit.judged) is None:
            raise InputError("a survey's model that was loaded no longer has its answers; fit it again")
        sampled = np.array([bool(own) for own in self._fit.gold])
        census = of_survey(found, self._fit.gold, sampled, true_labels, random_gold, as_list(self.choices))
        return totals(census, by, confidence)

    def save(self, path: PathLike) -> None:
        """Writes the fitted model for `load`."""
        names = [*self._fit.tables] if self._fit.judged is None else ["decisions", "table", "workers"]
        tables = {name: self._result(name) for name in names}
        packed = {name: [own.index, [(key, own[key].to_numpy()) for key in own]] for name, own in tables.items()}
        archive.write(path, stored_subjects(self) | {"tables": packed})

    @property
    def labels_(self) -> "pd.Series[Any]":
        """Each subject's result, as text."""
        return self._result("decisions")["label"]

    @property
    def confidence_(self) -> "pd.Series[float]":
        """The probability that all of it is right."""
        return self._result("decisions")["confidence"]

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: classifications given, and estimated accuracy on each question."""
        return self._result("workers")

    @property
    def dropped_(self) -> dict[str, int]:
        """How many rows the fit set aside, by reason."""
        return dict(self._fit.dropped)

    @property
    def _fit(self) -> _State:
        if not hasattr(self, "_state"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._state

    def _result(self, name: str) -> pd.DataFrame:
        fit = self._fit
        if name not in fit.tables:
            if fit.judged is None:
                raise InputError("a campaign's model holds no results; pass its answers to predict or predict_table")
            makers = {"decisions": Judged.decisions, "table": self._table, "workers": Judged.workers}
            fit.tables[name] = makers[name](replace(fit.judged))
        return fit.tables[name].copy()

    def _rows(self, data: Subjects) -> pd.DataFrame:
        """A row for each classification."""
        raise NotImplementedError

    def _start(self, data: Subjects | None, sheet: Sheet | None) -> SubjectScorer:
        """A scorer that has learned nothing. Without answers, the settings alone must describe it."""
        raise NotImplementedError

    def _table(self, found: Judged) -> pd.DataFrame:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class Survey(SubjectModel):
    """One model of a survey, or of any "tick all that apply": how many choices are present, and which.

    Args:
        question: Which, if the answers are to several.
    """

    question: str | None = None

    @property
    def table_(self) -> pd.DataFrame:
        """A row for each subject and choice judged present, with its follow-ups and the usual plurality figures."""
        return self._result("table")

    @property
    def confusions_(self) -> pd.DataFrame:
        """By true choice and the name given to it: about how many answers did so, and their share of its answers."""
        part = self._fit.scorer.parts[UNNAMED]
        assert isinstance(part, TickPart)
        return part.confusions()

    def _rows(self, data: Subjects) -> pd.DataFrame:
        several = isinstance(data, pd.DataFrame) and "question" in data and data["question"].nunique() > 1
        rows = _classifications(data, as_list(self.question) if several else None, as_list(self.follow_ups))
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

    def _start(self, data: Subjects | None, sheet: Sheet | None) -> SubjectScorer:
        part = TickPart.start([text(name) for name in as_list(self.nothing)])
        return SubjectScorer({UNNAMED: part}, {}, [UNNAMED], n_jobs=self.n_jobs, stands_for=self.question)

    def _table(self, found: Judged) -> pd.DataFrame:
        return found.survey(UNNAMED)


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
    required: Any = None

    @property
    def table_(self) -> pd.DataFrame:
        """A row for each subject, with the columns <question> and <question>_confidence."""
        return self._result("table")

    @property
    def branches_(self) -> dict[str, dict[str, list[str] | None]]:
        return {name: dict(gates) for name, gates in self._fit.scorer.branches.items()}

    @property
    def required_(self) -> list[str]:
        return list(subject_scorer(self).required)

    def survey_table(self, data: Subjects | None = None, question: str | None = None) -> pd.DataFrame:
        """One survey's table, as `Survey.table_`: of the answers that were fitted, or of new ones."""
        found = self._fit.judged if data is None else judged(self, data)
        if found is None:
            raise InputError("a model that was loaded no longer has its answers; pass them")
        return found.survey(outline.one_survey(found.scorer, question))

    def _rows(self, data: Subjects) -> pd.DataFrame:
        surveys = self._fit.scorer.surveys if has_fit(self) else outline.declared_surveys(self.questions)
        return _classifications(data, surveys, as_list(self.follow_ups))

    def _start(self, data: Subjects | None, sheet: Sheet | None) -> SubjectScorer:
        template = Consensus(n_jobs=self.n_jobs) if self.model is None else self.model
        if not isinstance(template, Estimator):
            raise InputError(f"a Workflow's model must be a crowdbayes estimator, not {type(template).__name__}")
        branches = data.branches if self.branches is None and isinstance(data, Export) else self.branches
        nothing = [text(name) for name in as_list(self.nothing)]
        start = outline.start(sheet, template, self.questions, branches, nothing, self.branches is not None)
        return replace(outline.requiring(start, self.required), n_jobs=self.n_jobs)

    def _table(self, found: Judged) -> pd.DataFrame:
        return found.wide()


def _classifications(data: Subjects, surveys: list[str] | None, follow_ups: list[str]) -> pd.DataFrame:
    if isinstance(data, Export) and data.whole is not None:
        return data.whole()
    if isinstance(data, Export) and data.compact is not None:
        return classifications(data.compact(), surveys, list(dict.fromkeys([*follow_ups, *data.follow_ups])))
    if isinstance(data, Export) and len(data.questions) == 1:
        return classifications(data.answers.assign(question=data.questions[0]), surveys, follow_ups)
    return classifications(data.answers if isinstance(data, Export) else data, surveys, follow_ups)


def rows_of(model: SubjectModel, data: Subjects) -> pd.DataFrame:
    return model._rows(data)  # noqa: SLF001


def sheet_of(model: SubjectModel, data: Any) -> tuple[Coded, Sheet]:
    rows = rows_of(model, data)
    answers = coded(rows, model.repeats, model.n_jobs)
    for reason, n in rows.attrs.get("dropped", {}).items():
        answers.dropped[reason] = answers.dropped.get(reason, 0) + n
    tasks = (
        answers.tasks.astype(answers.tasks.categories.dtype)
        if isinstance(answers.tasks, pd.CategoricalIndex)
        else answers.tasks
    )
    return replace(answers, tasks=tasks), Sheet.of(answers)


def has_fit(model: SubjectModel) -> bool:
    return hasattr(model, "_state")


def fitted_tasks(model: SubjectModel) -> pd.Index:
    return model._fit.tasks  # noqa: SLF001


def own_judgement(model: SubjectModel) -> Judged:
    found = model._fit.judged  # noqa: SLF001
    assert found is not None
    return found


def blank_start(model: SubjectModel, data: Subjects | None = None, sheet: Sheet | None = None) -> SubjectScorer:
    return _with_thresholds(model._start(data, sheet), model)  # noqa: SLF001


def subject_scorer(model: SubjectModel) -> SubjectScorer:
    """With the settings as they are now, which may have changed since the fit."""
    scorer = outline.requiring(model._fit.scorer, getattr(model, "required", None))  # noqa: SLF001
    return _with_thresholds(replace(scorer, n_jobs=model.n_jobs, stands_for=getattr(model, "question", None)), model)


def _with_thresholds(scorer: SubjectScorer, model: SubjectModel) -> SubjectScorer:
    if not isinstance(given := model.thresholds or {}, Mapping):
        raise InputError('thresholds must give a number for each of some choices, as in {"wolf": 0.999}')
    levels = {fold(name): real(f"the threshold of {quoted(name)}", x, 0.5, 1, "[)") for name, x in given.items()}
    if given and has_fit(model):
        choices = [key for name, part in scorer.parts.items() for one in part.choices for key in (one, f"{name}:{one}")]
        if unknown := [name for name, place in zip(given, locate_label(given, choices), strict=True) if place < 0]:
            warn(f"there is a threshold for {listed(unknown)}, which the model has never seen; check the spelling")
    return replace(scorer, thresholds=levels)


def with_threshold(model: Model, threshold: Any) -> tuple[Model, Any]:
    """A threshold for some choices becomes the model's own. Returns the one for all, if any."""
    if not isinstance(threshold, Mapping):
        return model, threshold
    other = clone(model, thresholds={**(model.thresholds or {}), **threshold})
    if has_fit(model):
        other._state = model._fit  # noqa: SLF001
    return other, None


def described(model: Model, scorer: SubjectScorer) -> Model:
    """An unfitted copy, whose settings hold the questions and branches that a fit has found."""
    if not isinstance(model, Workflow):
        return clone(model)
    questions = {name: SURVEY if name in scorer.surveys else part.choices for name, part in scorer.parts.items()}
    return clone(model, questions=questions, branches=scorer.branches, required=scorer.required)


def table_of(model: SubjectModel, found: Judged) -> pd.DataFrame:
    return model._table(found)  # noqa: SLF001


def with_scorer(model: Model, scorer: SubjectScorer, tasks: pd.Index) -> Model:
    other = clone(model)
    other._state = _State(scorer, tasks, {})  # noqa: SLF001
    return other


def judged(model: SubjectModel, data: Subjects) -> Judged:
    scorer, (answers, sheet) = subject_scorer(model), sheet_of(model, data)
    scorer.check(sheet.replies)
    return Judged(scorer, answers.tasks, sheet, Examiner(scorer, sheet)(*sheet.spans, True))


def stored_subjects(model: SubjectModel) -> dict[str, Any]:
    content = settings_of(model)
    if content["params"].get("model") is not None:
        content["params"]["model"] = settings_of(content["params"]["model"])
    if has_fit(model):
        fit = model._fit  # noqa: SLF001
        content["fit"] = {"scorer": fit.scorer.content(), "tasks": fit.tasks, "dropped": fit.dropped}
    return content


KINDS: dict[str, type[SubjectModel]] = {"Survey": Survey, "Workflow": Workflow}


def restore_subjects(content: dict[str, Any]) -> SubjectModel:
    params = content["params"]
    model = KINDS[content["model"]](**params | ({"model": unfitted(params["model"])} if params.get("model") else {}))
    if fit := content.get("fit"):
        tables = {name: pd.DataFrame(dict(own), index) for name, (index, own) in content.get("tables", {}).items()}
        state = SubjectScorer.from_content(fit["scorer"]), fit["tasks"], fit["dropped"], None, tables
        model._state = _State(*state)  # noqa: SLF001
    return model
