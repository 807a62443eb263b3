"""New answers, in one pass: each is checked, stored, scored, decided on and logged."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import Any

import numpy as np

from crowdbayes.base.judge import Answer
from crowdbayes.base.policy import OPEN
from crowdbayes.campaign.decisions import decide, keep_to_budget, keep_to_question
from crowdbayes.campaign.intake import Batch, Row, unseen
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.stored_ids import with_stored_ids


@dataclass
class Taken:
    """Of one sender's answers."""

    rows: list[Row] = field(default_factory=list)  # that are new, and are stored
    second: int = 0  # of those do not count, since their worker had answered the task
    late: int = 0  # of the others came once their task was decided
    copied: int = 0  # further rows repeat the answer_id of another among these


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


def take_rows(ledger: Ledger, parts: Sequence[dict[str, list[Row]]], n_coming: int) -> list[Taken]:
    """Each part is one sender's rows by task. All late answers are put down to the first."""
    before, is_new = ledger.admit(list(dict.fromkeys(chain.from_iterable(parts))), n_coming)
    answers, counting = ledger.answers(before), _distinct if ledger.model.repeats == "first" else len
    had = np.array(list(map(counting, answers)), np.int64)

    held = dict(zip(before["task"].tolist(), answers, strict=True))
    results = [_checked(part, held, counting, ledger.state.platform) for part in parts]
    ledger.append([row for taken in results for row in taken.rows])

    sizes = np.array(list(map(len, answers)), np.int64)
    if not (changed := is_new | (sizes > before["n_answers"])).all():
        before, answers, had, sizes = before[changed], list(compress(answers, changed)), had[changed], sizes[changed]
    after = before.copy()
    after["n_answers"] = sizes
    decide(ledger, after, answers)
    ledger.save(before, after, "answers")

    has = np.array(list(map(counting, answers)), np.int64)
    overrun = (has - after["answers_used"]) * (after["status"] != OPEN) * (not ledger.allocator)
    results[0].late = int(np.where(before["status"] == OPEN, overrun, has - had).sum())
    return results


def _checked(
    part: dict[str, list[Row]], held: dict[str, list[Answer]], counting: Callable[[Any], int], by_id: bool
) -> Taken:
    """Finds those that the campaign does not hold, and adds them to held."""
    taken = Taken()
    for name, given in part.items():
        (new, copied), n = unseen(given, held[name], by_id), counting(held[name])
        held[name] += new
        taken.rows += new
        taken.second += n + len(new) - counting(held[name])
        taken.copied += copied
    return taken


def _distinct(answers: Sequence[Answer]) -> int:
    return len({answer[0] for answer in answers})
