"""How many answers a project could have saved."""

import warnings
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes import __version__
from crowdbayes._errors import AbsenceWarning, InputError, counted, one_of, real, warn, whole
from crowdbayes.base.model import check_model, clone, crowd_model, described
from crowdbayes.base.sheet import Sheet, Trail
from crowdbayes.base.votes import settings_up_to
from crowdbayes.data.answers import Answers, Coded, Data, coded
from crowdbayes.data.books import locate_label
from crowdbayes.data.free_text import check_classes
from crowdbayes.data.gold import align_gold, check_given
from crowdbayes.data.scheme import Scheme, scheme_for
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Codes, Flags, Reals
from crowdbayes.kernels.progress import track
from crowdbayes.kernels.runner import CHUNK, bounds, results, segment_spans, spans
from crowdbayes.kernels.segments import owners
from crowdbayes.kernels.sequential import UNLIMITED, decide, walk
from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.classes.estimator import Estimator, scorer_of, with_classes
from crowdbayes.kinds.classes.majority import Shares
from crowdbayes.kinds.classes.metrics import check_rare_classes
from crowdbayes.kinds.classes.scorer import Scored
from crowdbayes.kinds.ticks.plurality import voted
from crowdbayes.kinds.workflow.estimators import SubjectModel, blank_start, sheet_of
from crowdbayes.kinds.workflow.learning import learn
from crowdbayes.kinds.workflow.marking import Marker, reordered, truth_marker, vote_rules
from crowdbayes.kinds.workflow.scorer import Examiner, examiner
from crowdbayes.kinds.workflow.truth import by_subject, known

TOLERANCE = 0.005  # of accuracy, for "as good as the full crowd"
PILOT_STREAM = 1  # data that was simulated from the same seed must not get a pilot of one class
STEPS = 3_000_000  # answers × classes in one piece of work
THRESHOLDS = np.concatenate(
    [np.arange(50, 90) / 100, np.arange(900, 990, 5) / 1000, [0.99, 0.993, 0.995, 0.998, 0.999, 0.9999]]
)


SUBJECT_THRESHOLDS = 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.96, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9999


@dataclass(frozen=True, repr=False)
class Replay:
    """What `replay` returns. Printing it states the saving.

    Attributes:
        table: A row for each rule and setting: answers_used per task, their share of all, accuracy and recall_<class>.
            The rules are "bayes" (a threshold), "fixed" (a count) and "margin" (a lead in votes).
        best: By rule, its cheapest row within half a point of full_crowd. A rule that never gets there has no row.
        full_crowd: The same columns for majority vote over every answer.
        has_truth: If False, accuracy and recall are agreement with what the same rule says on every answer.
    """

    table: pd.DataFrame
    best: pd.DataFrame
    full_crowd: "pd.Series[float]"
    has_truth: bool
    settings: dict[str, Any]

    def __repr__(self) -> str:
        full, best = self.full_crowd, self.best
        goal = (
            f"comes within half a point of full-crowd majority vote ({full['accuracy']:.1%} right)"
            if self.has_truth
            else "agrees with the full crowd's labels to half a point (with no truth, this is agreement, not accuracy)"
        )
        if "bayes" in best.index:
            row = best.loc["bayes"]
            sentence = (
                f"Stopping at the threshold {row['setting']:g} {goal} on {row['answers_used']:.1f} of "
                f"{full['answers_used']:.1f} answers a task, and saves {1 - row['share']:.0%}."
            )
        else:
            sentence = f"No threshold {goal}."
        others = [
            f"{name.format(best.loc[rule, 'setting'])} saves {1 - best['share'][rule]:.0%}"
            for rule, name in (("margin", "A lead of {:g} in votes"), ("fixed", "a fixed count of {:g}"))
        ]
        return f"{sentence} {', and '.join(others)}. Each setting was chosen in hindsight."


def replay(
    data: Data | Export,
    truth: "pd.Series[Any] | None" = None,
    *,
    model: Estimator | SubjectModel | None = None,
    true_labels: "pd.Series[Any] | None" = None,
    workers: pd.DataFrame | None = None,
    pilot: float = 0.3,
    order: str = "random",
    n_orders: int = 50,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Replay:
    """Fits a copy of a model on a pilot share of the tasks, and replays the other tasks' answers under each rule.

    Args:
        truth: Only scores. If it is given, only tasks that have it are replayed.
        model: `Consensus()` by default. Its settings are used, and never its fit.
        true_labels: Gold for the fit. The fit sees only that of the pilot, which in random order takes it first.
        order: "random" for n_orders shuffles of each task's answers, or "recorded", whose pilot is the earliest tasks.
    """
    recorded = one_of("order", order, ("random", "recorded")) == "recorded"
    first, end = (-1, 0) if recorded else (0, whole("n_orders", n_orders, 1))
    real("pilot", pilot, 0, 1, "()")
    settings = {"order": order, "n_orders": end - first, "seed": whole("seed", seed, 0), "version": __version__}
    if isinstance(model, SubjectModel):
        if workers is not None:
            raise InputError(f"the replay of a {type(model).__name__} has no use for workers=")
        return _of_subjects(clone(model), data, truth, true_labels, pilot, settings)
    if model is not None and not isinstance(check_model(model), Estimator):
        raise InputError(f"replay takes classes, surveys and workflows; for a {type(model).__name__}, use rehearse")
    template = Consensus(n_jobs=n_jobs) if model is None else crowd_model(model)
    answers = coded(data.answers if isinstance(data, Export) else data, template.repeats, n_jobs)
    in_pilot = _pilot(answers, pilot, true_labels, seed, recorded)
    replayed = ~in_pilot & (answers.sizes > 0)
    if truth is not None:
        replayed &= align_gold(truth, answers.tasks, "the truth", quiet=True).codes >= 0
    _check_left(replayed)
    scorer = scorer_of(_fit(template, answers, in_pilot, true_labels, workers))
    scored, scheme = scorer.score(answers.of_tasks(replayed), workers), scorer.scheme
    rest = scored.answers
    if truth is None:
        full_crowd = (
            walk(scored.evidence, n_jobs).probas,
            Shares(**{field.name: getattr(scorer, field.name) for field in fields(scorer)}).posterior(scored.evidence),
        )
        actual = np.array([decide(probas)[0] for probas in full_crowd])
    else:
        gold = align_gold(truth, rest.tasks, "the truth", quiet=True)
        lookup = locate_label(gold.values, scheme.classes)
        if (lookup < 0).all():
            scheme.class_codes(gold.values, "the truth")
        actual = np.tile(lookup[gold.codes], (2, 1))
    table = _table(scored, scheme, actual, first, end, seed % 2**63, n_jobs)
    settings = {"model": repr(template), "n_pilot": int(in_pilot.sum()), "n_replayed": len(rest.tasks), **settings}
    result, baseline = _result(table, truth is not None, settings)
    if "bayes" in result.best.index:
        remedy = "give the other classes a higher threshold, or certify for each class"
        check_rare_classes(result.best.loc["bayes"], baseline, actual[0], scheme.classes, remedy)
    return result


def _result(table: pd.DataFrame, has_truth: bool, settings: dict[str, Any]) -> tuple[Replay, Any]:
    """From a table in which each rule also has the setting inf. With the row that a threshold is compared to."""
    everything = table[np.isinf(table["setting"])].set_index("rule").drop(columns="setting")
    table = table[np.isfinite(table["setting"])].reset_index(drop=True)
    full = everything.loc["fixed"].astype(float).rename("full_crowd")
    goal = full["accuracy"] if has_truth else table["rule"].map(everything["accuracy"])
    enough = table[table["accuracy"] >= goal - TOLERANCE - 1e-12]
    best = enough.loc[enough.groupby("rule")["answers_used"].idxmin()].set_index("rule")
    return Replay(table, best, full, has_truth, settings), full if has_truth else everything.loc["bayes"]


def _check_left(replayed: Flags) -> None:
    if not replayed.any():
        raise InputError("no task is left to replay; lower pilot, or give truth for more tasks")


def _of_subjects(
    model: SubjectModel, data: Any, truth: Any, gold: Any, share: float, settings: dict[str, Any]
) -> Replay:
    """The pilot is told the workflow's questions and branches, and nothing else about the other subjects."""
    answers, recorded = sheet_of(model, data)[0], settings["order"] == "recorded"
    start = blank_start(described(model.fit(data)))
    entries = by_subject({} if gold is None else known(gold, start, "the gold"), answers.tasks, "the gold")
    first = pd.Series(1, answers.tasks[[bool(one) for one in entries]]) if gold is not None else None
    in_pilot = _pilot(answers, share, first, settings["seed"], recorded)
    scorer, _ = learn(start, Sheet.of(answers.of_tasks(in_pilot)), [entries[at] for at in np.flatnonzero(in_pilot)])
    replayed = ~in_pilot & (answers.sizes > 0)
    if truth is not None:
        replayed &= np.isin(
            np.arange(len(replayed)),
            truth_marker(scorer, truth, answers.tasks, len(answers), np.ones_like(replayed)).scored,
        )
    _check_left(replayed)
    rest = answers.of_tasks(replayed)
    sheet, rng = Sheet.of(rest), np.random.default_rng([settings["seed"], PILOT_STREAM + 1])
    everything = Examiner(scorer.deciding, sheet)(*sheet.spans).label
    if truth is None:
        ours = Marker(scorer, everything, len(rest))
        theirs = Marker(scorer, voted(scorer, sheet, *sheet.spans), len(rest))
    else:
        ours = theirs = truth_marker(scorer, truth, rest.tasks, len(rest), np.ones(len(rest.tasks), bool))
    tables, whole_crowd = [], ours(everything, len(rest))
    with track("Replaying", settings["n_orders"]) as advance:
        for _ in range(settings["n_orders"]):
            own = sheet if recorded else reordered(sheet, rest, np.argsort(owners(rest.indptr) + rng.random(len(rest))))
            trail = Trail(examiner(scorer, own), own, SUBJECT_THRESHOLDS[-1], 1, UNLIMITED)
            stops = {level: trail.ends(level, UNLIMITED) for level in SUBJECT_THRESHOLDS}
            rows = {("bayes", level): ours(end.label, end.used.sum()) for level, end in stops.items()}
            votes = vote_rules(scorer, own, settings_up_to(rest.sizes.max()))
            votes["fixed", np.inf] = votes["margin", np.inf] = votes.pop(("all", 0))
            rows["bayes", np.inf] = whole_crowd
            tables.append(pd.DataFrame(rows | {key: theirs(*found) for key, found in votes.items()}).T)
            advance(1)
    table = pd.concat(tables).groupby(level=[0, 1]).mean()
    settings = {"model": repr(model), "n_pilot": int(in_pilot.sum()), "n_replayed": len(rest.tasks), **settings}
    result, baseline = _result(table.rename_axis(["rule", "setting"]).reset_index(), truth is not None, settings)
    if "bayes" in result.best.index:
        ours.check_rare(result.best.loc["bayes"], baseline, "give them a stricter threshold")
    return result


def _pilot(answers: Coded, share: float, true_labels: Any, seed: int, earliest: bool = False) -> Flags:
    n = len(answers.tasks)
    if n < 2:
        raise InputError(f"a replay needs tasks for a pilot and more to replay, and there is {counted(n, 'task')}")
    rank = np.random.default_rng([seed, PILOT_STREAM]).random(n)
    if earliest:
        rank[:] = np.inf
        rank[answers.sizes > 0] = np.minimum.reduceat(answers.arrival, answers.indptr[:-1][answers.sizes > 0])
    elif true_labels is not None:
        rank -= align_gold(true_labels, answers.tasks).codes >= 0
    return np.asarray(np.argsort(np.argsort(rank)) < min(max(round(share * n), 1), n - 1))


def _fit(template: Estimator, answers: Coded, in_pilot: Flags, true_labels: Any, workers: Any) -> Estimator:
    """The pilot is told which labels exist, since it may lack a rare one, and nothing else about the other tasks."""
    part, gold = answers.of_tasks(in_pilot), None
    if true_labels is not None:
        codes, names = align_gold(true_labels, answers.tasks, quiet=True)
        kept = in_pilot & (codes >= 0)
        gold = pd.Series(names[codes[kept]], answers.tasks[kept])
        if len(gold) < min((codes >= 0).sum(), in_pilot.sum()):
            warn(f"the earliest tasks hold only {len(gold):,} of the {(codes >= 0).sum():,} gold tasks; raise pilot")
    values = None if gold is None else pd.Index(gold.unique())
    check_classes(template, answers)
    if true_labels is not None:
        check_given(template, answers.labels, names, true_labels)
    scheme = scheme_for(template, answers.labels, values)
    with warnings.catch_warnings(action="ignore", category=AbsenceWarning):
        return with_classes(template, scheme.classes).fit(Answers(part), true_labels=gold, workers=workers)


def _table(
    scored: Scored, scheme: Scheme, actual: Codes, first: int, end: int, seed: int, n_jobs: int | None
) -> pd.DataFrame:
    from crowdbayes.kernels.replays import shuffle_tasks, tally_tasks

    answers, evidence, classes = scored.answers, scored.evidence, scheme.classes
    n_answers, n_tasks, longest = len(answers), len(answers.tasks), int(answers.sizes.max())
    counts = np.unique(np.r_[1 : min(longest, 40) + 1, np.geomspace(1, longest, 25).round()]).astype(np.int64)
    settings: dict[str, Reals] = {"bayes": THRESHOLDS, "fixed": counts.astype(float), "margin": counts.astype(float)}
    ladder = np.tile(np.log(THRESHOLDS / (1 - THRESHOLDS)), (len(classes), 1))
    named, never = np.append(scheme.label_class, np.int32(-1))[evidence.row], np.append(counts, UNLIMITED)
    task_spans = segment_spans(answers.indptr, 1 + n_answers * len(classes) // CHUNK)
    pieces = list(product(task_spans, spans(end - first, STEPS * len(task_spans) // (n_answers * len(classes)))))
    recorded = answers.order

    def step(piece: tuple[slice, slice]) -> Reals:
        tasks, indptr = piece[0], bounds(answers.indptr, piece[0])
        own = slice(indptr[0], indptr[-1])
        part = evidence._replace(indptr=indptr - own.start, worker=answers.worker[own], label=answers.label[own])
        arrived, truth, votes = recorded[own] - np.int32(own.start), actual[:, tasks].copy(), named[part.label]
        order, trace = arrived.copy(), (np.empty_like(arrived), np.empty((len(arrived), len(classes))))
        changes = np.zeros((3, max(len(THRESHOLDS), len(counts)) + 2, len(classes) + 2))
        for number in range(first + piece[1].start, first + piece[1].stop):  # the order -1 is the recorded one
            if number >= 0:
                shuffle_tasks(part.indptr, arrived, order, seed, tasks.start, number)
            walk(part, 1, order, ladder, 1, UNLIMITED, *trace)
            tally_tasks(part.indptr, order, votes, *trace, truth, never, changes)
        return changes

    changes = 0 * step((slice(0, 1), slice(0, 1)))  # compiles in this thread, which Ctrl-C can reach
    with track("Replaying", len(pieces)) as advance:
        for done in results(step, pieces, n_jobs):
            changes += done
            advance(1)
    tables = []
    for (rule, values), steps in zip(settings.items(), changes, strict=True):
        sums = np.cumsum(steps[: len(values) + 1], axis=0) / (end - first)
        sizes = np.bincount(actual[int(rule != "bayes")] + 1, minlength=len(classes) + 1)[1:]
        columns = {"rule": rule, "setting": np.append(values, np.inf), "answers_used": sums[:, -1] / n_tasks}
        columns |= {"share": sums[:, -1] / n_answers, "accuracy": sums[:, :-2].sum(axis=1) / n_tasks}
        columns |= {f"recall_{name}": sums[:, j] / (sizes[j] or np.nan) for j, name in enumerate(classes)}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)
