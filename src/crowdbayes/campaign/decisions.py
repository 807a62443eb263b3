"""From new answers, tasks and verdicts to the tasks' rows. Each function must be called inside a transaction."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.campaign import guides
from crowdbayes.campaign import tasks as rows
from crowdbayes.campaign.intake import PART, Batch, Row, column, unseen
from crowdbayes.campaign.judge import Answer, questions_in
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.media import media_in, store_media
from crowdbayes.campaign.sides import SidedJudge
from crowdbayes.campaign.stored_ids import as_stored, with_stored_ids
from crowdbayes.campaign.subjects import SubjectJudge
from crowdbayes.campaign.tasks import ENDED, GOLD, GUIDED, Tasks, filled
from crowdbayes.data.books import as_list, fold, text, words
from crowdbayes.data.gold import declared_in
from crowdbayes.data.predictions import predictions
from crowdbayes.data.priors import probabilities
from crowdbayes.data.replies import UNNAMED, is_missing
from crowdbayes.models.majority import check_weighs
from crowdbayes.models.subjects.estimators import Workflow
from crowdbayes.retirement.certificate import check_task_prior
from crowdbayes.retirement.policy import NEEDS_EXPERT, OPEN, RETIRED


def take_answers(ledger: Ledger, batch: Batch) -> Counter[str]:
    """Counts the answers that were added, known, late, a worker's second, and copied within the batch."""
    state, counts = ledger.state, Counter[str]()
    keep_to_question(ledger, batch.questions)
    for part in with_stored_ids(ledger, batch).parts(state.arrivals):
        [taken] = take_rows(ledger, [part], len(batch.task.names))
        counts.update(added=len(taken.rows) - taken.second, late=taken.late, second=taken.second, copied=taken.copied)
    counts["known"] = len(batch.rows) - counts["added"] - counts["second"] - counts["copied"]
    if counts["added"] or counts["second"]:
        state.arrivals += len(batch.rows)
        state.dated &= batch.dated
    state.integer_ids &= batch.integer_ids or not len(batch.task.names)
    keep_to_budget(ledger)
    return counts


def keep_to_question(ledger: Ledger, names: Iterable[Any], what: str = "answers") -> None:
    """A campaign of one question is for the first that is named to it."""
    if isinstance(ledger.model, Workflow):
        return
    for name in [text(name) for name in names if not is_missing(name) and name != UNNAMED]:
        ledger.state.question = own = ledger.state.question or name
        if fold(name) != fold(own):
            raise InputError(
                f"this campaign has one question, {quoted(own)}, and these {what} are for {quoted(name)}; "
                "start another campaign for that, or one with a Workflow for both"
            )


@dataclass
class Taken:
    """Of one sender's answers."""

    rows: list[Row] = field(default_factory=list)  # that are new, and are stored
    second: int = 0  # of those do not count, since their worker had answered the task
    late: int = 0  # of the others came once their task was decided
    copied: int = 0  # further rows repeat the answer_id of another among these


def take_rows(ledger: Ledger, parts: Sequence[dict[str, list[Row]]], n_coming: int) -> list[Taken]:
    """Each part is one sender's rows by task. All late answers are put down to the first."""
    before, is_new = ledger.admit(list(dict.fromkeys(chain.from_iterable(parts))), n_coming)
    answers, results, once = ledger.answers(before), [Taken() for _ in parts], ledger.scorer.repeats == "first"
    stored, by_id = dict(zip(before["task"].tolist(), answers, strict=True)), ledger.state.platform

    def counting(own: Sequence[Answer]) -> int:
        return len({answer[0] for answer in own}) if once else len(own)

    had = np.array(list(map(counting, answers)), np.int64)
    for part, taken in zip(parts, results, strict=True):
        for name, given in part.items():
            (new, copied), n = unseen(given, stored[name], by_id), counting(stored[name])
            stored[name] += new
            taken.rows += new
            taken.second += n + len(new) - counting(stored[name])
            taken.copied += copied
    ledger.append([row for taken in results for row in taken.rows])
    after = before.copy()
    after["n_answers"] = [len(own) for own in answers]
    if not (changed := is_new | (after["n_answers"] > before["n_answers"])).all():
        before, after, answers, had = before[changed], after[changed], list(compress(answers, changed)), had[changed]
    advance(ledger, before, after, answers, "answers")
    has = np.array(list(map(counting, answers)), np.int64)
    late = (has - had) * (before["status"] != OPEN)
    if not ledger.allocator:
        late += (has - after["answers_used"]) * (before["status"] == OPEN) * (after["status"] != OPEN)
    results[0].late = int(late.sum())
    return results


def announce(
    ledger: Ledger,
    tasks: list[Any],
    task_prior: pd.DataFrame | None,
    media: pd.DataFrame | None,
    machines: Any = None,
    features: Any = None,
) -> dict[str, int]:
    """As `Campaign.add_tasks`. Counts the predictions that were set aside, by reason."""
    priors = {}
    if task_prior is not None:
        if isinstance(ledger.judge, SidedJudge):
            raise InputError("a campaign of whole subjects, numbers or marks takes no task_prior")
        values = probabilities(task_prior, ledger.classes, "task_prior")
        priors = dict(zip(as_stored(ledger, words(task_prior.index).tolist()), rows.packed(values), strict=True))
    if media is not None:
        store_media(ledger, media_in(media))
    described = [table.index for table in (task_prior, media) if table is not None]
    guided, dropped = _take_guides(ledger, machines, features)
    given = pd.Index(list(chain(tasks, *described, guided)), tupleize_cols=False)
    ledger.state.integer_ids &= given.empty or given.dtype.kind in "iu"
    take_tasks(
        ledger,
        as_stored(ledger, column(given, "task").names.tolist()),
        priors,
        set(as_stored(ledger, list(map(text, guided)))),
    )
    return dropped


def _take_guides(ledger: Ledger, machines: Any, features: Any) -> tuple[list[Any], dict[str, int]]:
    """Stores them, and returns their tasks."""
    if isinstance(ledger.judge, SidedJudge) and (machines is not None or features is not None):
        raise InputError("a campaign of whole subjects, numbers or marks takes no machines or features")
    check_weighs(ledger.model, machines, features)
    store, state, tasks, dropped = ledger.store, ledger.state, list[Any](), {}
    if machines is not None:
        keep_to_question(ledger, questions_in(machines), "predictions")
        found = predictions(machines, ledger.scorer.scheme, "last")
        if not ledger.allocator:
            ledger.scorer.panel.check_knows(found.said)
        state.n_guides += guides.store_predictions(store, found, as_stored(ledger, words(found.tasks).tolist()))
        tasks, dropped = found.tasks.tolist(), found.dropped
    if features is not None:
        if not ledger.allocator:
            raise InputError("features need a campaign that runs itself: give a budget, an error or an unfitted model")
        table = guides.checked_features(store, features)
        state.n_guides += guides.store_features(store, table, as_stored(ledger, words(table.index).tolist()))
        tasks += table.index.tolist()
    return tasks, dropped


def take_tasks(ledger: Ledger, names: list[str], priors: dict[str, bytes], guided: Container[str] = ()) -> None:
    for start in range(0, len(names), PART):
        before, is_new = ledger.admit(names[start : start + PART], len(names))
        own = np.array([priors.get(name) for name in before["task"].tolist()], object)
        own[before["status"] != OPEN] = None
        helped = np.array([name in guided for name in before["task"].tolist()], bool)
        changed = is_new | filled(own) | helped
        before, own = before[changed], own[changed]
        after = before.copy()
        after["flags"][helped[changed]] |= GUIDED
        after["prior"] = np.where(filled(own), own, after["prior"])
        advance(ledger, before, after, ledger.answers(before), "tasks")
    keep_to_budget(ledger)


def checked_verdicts(ledger: Ledger, given: Any, choices: Any = None) -> dict[str, Any]:
    """A user's, as `take_verdicts` takes them. choices are those of a survey that nobody need have named before."""
    if choices is not None and not isinstance(ledger.judge, SubjectJudge):
        raise InputError("only a survey can gain choices; this campaign's classes were fixed when it started")

    def named() -> Iterator[str]:
        yield from ledger.gold.values()
        query = "SELECT label FROM answers UNION SELECT verdict FROM tasks WHERE verdict NOTNULL"
        yield from (label for (label,) in ledger.db.execute(query))

    if isinstance(given, pd.Series) and given.index.nlevels > 1 and not isinstance(ledger.judge, SubjectJudge):
        keep_to_question(ledger, given.index.unique(0), "verdicts")
        given = given.droplevel(0)
    verdicts = ledger.judge.verdicts(given, "the verdicts")
    if isinstance(judge := ledger.judge, SubjectJudge):
        keep_to_question(ledger, judge.questions(given), "verdicts")
        judge.check_choices(verdicts, [*as_list(choices), *declared_in(given)], named, "the verdicts")
    return verdicts


def take_verdicts(ledger: Ledger, verdicts: dict[str, Any]) -> None:
    verdicts = dict(zip(as_stored(ledger, list(verdicts)), verdicts.values(), strict=True))
    before = existing(ledger, list(verdicts))
    after = ledger.judge.ruled(before, [verdicts[name] for name in before["task"]])
    after["status"], after["flags"] = RETIRED, after["flags"] & ~GOLD
    ledger.state.n_verdicts += int(np.count_nonzero(after["verdict"] != before["verdict"]))
    ledger.save(before, after, "verdict")


def end_tasks(ledger: Ledger, before: Tasks) -> None:
    after = before.copy()
    after["flags"] |= ENDED
    if ledger.allocator:
        ledger.allocator.decide(after, ledger.state, np.zeros(len(after), bool))
    else:
        after["status"][after["status"] == OPEN] = NEEDS_EXPERT
    ledger.save(before, after, "closed")


def existing(ledger: Ledger, names: list[str]) -> Tasks:
    tasks = ledger.named(names)
    if len(tasks) < len(names):
        unknown = sorted(set(names) - set(tasks["task"]))
        raise InputError(f"the campaign has no task {listed(unknown, 3)}; correct the id, or add the task first")
    return tasks


def score(ledger: Ledger, tasks: Tasks, answers: Sequence[Sequence[Answer]]) -> None:
    """Gives tasks the probabilities of all their answers. An expert's verdict stays."""
    found, free = ledger.judge.judged(tasks, answers), ~filled(tasks["verdict"])
    tasks["answers_used"], tasks["votes"] = found["answers_used"], found["votes"]
    tasks[free] = found[free]


def walk(ledger: Ledger, tasks: Tasks, answers: Sequence[Sequence[Answer]]) -> None:
    """Gives tasks the probabilities and status at which the policy stops."""
    ledger.judge.walk(tasks, answers, ledger.policy)
    tasks["status"][(tasks["status"] == OPEN) & rows.marked(tasks, ENDED)] = NEEDS_EXPERT
    tasks["votes"] = used = tasks["answers_used"]
    tasks["value"] = (1 - tasks["probas"].max(axis=1)) / (1 + used)


def with_answers(ledger: Ledger, tasks: Tasks) -> Iterator[tuple[Tasks, list[list[Answer]]]]:
    """Views of some of the tasks at a time."""
    work = np.cumsum(tasks["n_answers"] + np.int64(1))
    for part in np.split(tasks, np.flatnonzero(np.diff(work // PART)) + 1):
        yield part, ledger.answers(part)


def keep_to_budget(ledger: Ledger) -> None:
    """Gives up the least valuable open tasks, until the answers that the others are sure to take can be paid for."""
    while (allocator := ledger.allocator) and (short := -allocator.spare(ledger.state)) > 0:
        ledger.end_expired_leases()
        unleased = "held = 0 AND NOT EXISTS (SELECT 1 FROM leases WHERE leases.task = tasks.task)"
        clause = f"WHERE status = {OPEN} AND {unleased} ORDER BY value LIMIT ?"
        before = ledger.select(clause, min(short, PART), index="wanted")
        if not len(before):
            return
        after = before.copy()
        allocator.give_up(after, ledger.state, np.zeros(len(after), bool), short)
        ledger.save(before, after, "budget")


def advance(ledger: Ledger, before: Tasks, after: Tasks, answers: Sequence[Sequence[Answer]], cause: str) -> None:
    if not len(after):
        return
    if ledger.allocator:
        score(ledger, after, answers)
        ledger.allocator.decide(after, ledger.state, ledger.leased(after))
    elif len(undecided := np.flatnonzero(after["status"] == OPEN)):  # a decision stands
        walk(ledger, part := after[undecided], [answers[place] for place in undecided.tolist()])
        for has_prior in set(rows.informed(part).tolist()):
            check_task_prior(ledger.certificate, has_prior)
        after[undecided] = part
    ledger.save(before, after, cause)
