"""The tables and summaries that the commands give."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import counted, listed, quoted
from crowdbayes.cli.console import say
from crowdbayes.data.books import locate
from crowdbayes.data.replies import NO, YES
from crowdbayes.io.writers import write_table
from crowdbayes.kinds.classes.estimator import Estimator, fit_of
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.majority import MajorityVote
from crowdbayes.kinds.classes.metrics import evaluate

CONFIDENT = 0.95


class Tallies(NamedTuple):
    n_answers: int
    labels: Any  # of each class
    n_confident: int


def _tallies(fit: Fit) -> Tallies:
    probas = fit.probas[~fit.blank]
    labels = np.bincount(fit.scorer.scheme.decide(probas)[0], minlength=probas.shape[1])
    return Tallies(int(fit.n_answers.sum()), labels, int((probas.max(axis=1) > CONFIDENT).sum()))


def is_option(question: str, model: Estimator) -> bool:
    """Whether a question asks if one option of a multiple choice or survey was ticked."""
    return ":" in question and set(model.classes_) <= {YES, NO}


def by_subject(models: Mapping[str, Estimator]) -> pd.DataFrame:
    """A row for each task: the label and confidence of every question, and for a multiple choice what was ticked."""
    tasks = pd.Index([], name="task")
    for model in models.values():
        ids = fit_of(model).tasks.astype(str)
        tasks = tasks if ids.equals(tasks) else ids if tasks.empty else tasks.union(ids, sort=False)
    first: dict[str, Any] = {"n_answers": np.zeros(len(tasks), np.int32)}
    columns: dict[str, Any] = {}
    for question, model in models.items():
        fit, places = fit_of(model), locate(tasks, fit_of(model).tasks)
        best, places = fit.scorer.scheme.decide(fit.probas)[0], np.where(fit.blank[places], -1, places)
        codes = np.append(best, -1)[places]
        columns[question] = pd.Categorical.from_codes(codes, pd.Index(list(model.classes_)))
        columns[f"{question}_confidence"] = np.append(fit.probas[np.arange(len(best)), best], np.nan)[places]
        first["n_answers"] = np.maximum(first["n_answers"], np.append(fit.n_answers, 0)[places])
        if is_option(question, model):
            task, option = question.split(":", 1)
            ticked, chosen = first.setdefault(task, np.full(len(tasks), "", object)), columns[question] == YES
            ticked[chosen] = [f"{before}; {option}" if before else option for before in ticked[chosen]]
    return pd.DataFrame(first | columns, tasks)


def with_fields(table: pd.DataFrame, fields: pd.DataFrame | None, key: str = "task") -> pd.DataFrame:
    """The table, and after its own columns those that --keep named."""
    if fields is None:
        return table
    kept = fields.reset_index(drop=True).reindex(locate(pd.Index(table[key]), fields.index))
    kept = kept.rename(columns=lambda name: f"{name}_kept" if name in table else name)
    return pd.concat([table.reset_index(drop=True), kept.reset_index(drop=True)], axis=1)


def write_result(table: pd.DataFrame, output: Path | None, fields: pd.DataFrame | None = None) -> None:
    """Writes a table with its index."""
    write_table(with_fields(table.reset_index(), fields), output)
    if output is not None:
        say(f"wrote {counted(len(table), 'row')} to {output}")


def write_fit(
    model: Any,
    table: pd.DataFrame,
    output: Path | None,
    model_file: Path | None,
    workers_file: Path | None,
    fields: Any,
) -> None:
    if model_file:
        model.save(model_file)
    if workers_file:
        write_result(model.workers_, workers_file)
    write_result(table, output, fields)


def drawer(path: Path | None) -> Callable[[Any], object]:
    """What draws a result for --plot. A missing extra shows here, before the work."""
    if path is None:
        return lambda _: None
    from crowdbayes._plot import plot

    return lambda result: plot(result, path)


def describe_fits(models: Mapping[str, Estimator], apart: Tallies | None = None) -> None:
    """One question in full; several in brief. apart is for a fit whose labels are not at hand."""
    dropped: Counter[str] = Counter()
    for number, (question, model) in enumerate(models.items()):
        fit, dropped = fit_of(model), dropped | Counter(model.dropped_)
        if number < 12:
            (n_answers, totals, n_confident), scheme = apart or _tallies(fit), fit.scorer.scheme
            sizes = f"{counted(n_answers, 'answer')} to {counted(int(totals.sum()), 'task')}"
            say(f"{question or type(model).__name__}: {sizes} by {counted(len(fit.scorer.workers), 'worker')}")
            commonest = np.sort(np.argsort(-totals[scheme.shown], kind="stable")[:20])
            shown = [f"{quoted(model.classes_[j])} {totals[j]:,}" for j in scheme.shown[commonest]]
            kind = "classes" if scheme.rank is None else "grades, lowest first"
            say(f"  {kind}: {', '.join(shown)}" + f", and {len(totals) - 20:,} more" * (len(totals) > 20))
            if len(abstentions := fit.scorer.scheme.labels[fit.scorer.scheme.label_class < 0]):
                say(f"  abstentions: {listed(abstentions)}")
            if not apart and (n_blank := int(fit.blank.sum())):
                say(f"  no answer, and so no label: {counted(n_blank, 'more task')}")
            describe_machines(model)
    if len(models) > 12:
        say(f"and {counted(len(models) - 12, 'more question')}")
    for reason, n in dropped.items():
        say(f"  set aside {'up to ' * (len(models) > 1)}{n:,}{' in a question' * (len(models) > 1)}: {reason}")
    notes = defaultdict(list)
    for question, model in models.items():
        for diagnosis in getattr(model, "diagnoses_", ()):
            notes[diagnosis].append(question)
    for diagnosis, questions in list(notes.items())[:12]:
        say(f"  note{f' on {listed(questions, 3)}' * (len(models) > 1)}: {diagnosis}")
    if len(notes) > 12:
        say(f"  and {counted(len(notes) - 12, 'more note')}, which the report shows")
    if len(models) == 1:
        say(f"  {n_confident / totals.sum():.0%} of the labels have a confidence above {CONFIDENT}")


def describe_machines(model: Estimator) -> None:
    if fit_of(model).scorer.machines and "machine" in (records := model.workers_):
        found = records.query("machine").sort_values("weight", ascending=False, kind="stable")
        shown = [f"{quoted(name)} {row['accuracy']:.0%}" for name, row in found.head(12).iterrows()]
        say(f"  machines, the weightiest first, with their estimated accuracy: {', '.join(shown)}")


def describe_dropped(model: Any) -> None:
    for question, part in getattr(model, "models_", {"": model}).items():
        for reason, n in part.dropped_.items():
            say(f"  set aside {n:,}{f' in {quoted(question)}' * bool(question)}: {reason}")


def describe_unseen(result: pd.DataFrame) -> None:
    phrases = {
        "dropped_rows": "rows set aside, as repeats or without a label",
        "unseen_workers": "workers whom the model has not seen",
        "unseen_group_workers": "of those, in no group that it has seen",
    }
    for name, phrase in phrases.items():
        if result.attrs.get(name):
            say(f"  {phrase}: {result.attrs[name]:,}")


def describe_statuses(table: pd.DataFrame) -> str:
    counts = table["status"].value_counts()
    parts = [f"{counts.get(status, 0):,} {status}" for status in ("retired", "open", "needs_expert")]
    used = counted(int(table["answers_used"].sum()), "answer")
    return f"{counted(len(table), 'task')}: {', '.join(parts)}; {used} used"


def describe_scores(model: Estimator, answers: Any, truth: "pd.Series[Any]", gold: "pd.Series[Any] | None") -> None:
    """The model's scores beside majority vote's, on the tasks that were not given as gold."""
    if gold is not None:
        truth = truth[locate(truth.index, gold.index) < 0]
    truth = truth[locate(truth.index, fit_of(model).tasks[fit_of(model).blank]) < 0]
    if truth.empty:
        say("No scores: every task of the truth was given as gold.")
        return
    meaning = {name: getattr(model, name) for name in ("abstain", "label_classes", "repeats")}
    votes = MajorityVote(classes=list(model.classes_), **meaning).fit(answers).probas_
    order = getattr(model, "order", None)
    ours = evaluate(model.probas_.iloc[locate(votes.index, fit_of(model).tasks)], truth, order=order)
    theirs = {"majority vote" if order is None else "median vote": evaluate(votes, truth, order=order).scores}
    scores = pd.DataFrame({type(model).__name__: ours.scores} | theirs)
    say(f"Scored on {counted(ours.n_tasks, 'task')}{' that are not gold' * (gold is not None)}:")
    say(scores.rename(index=lambda name: "  " + name.replace("_", " ")).to_string(float_format="{:.4f}".format))
