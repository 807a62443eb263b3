"""Experts' verdicts. Each is kept with its author and its time, and a task's label follows from those that stand.

An author's latest verdict stands until they withdraw it. The latest lead's decides. Without one the experts' does, if
they agree; and if they do not, the task waits for a lead. Each function must be called inside a transaction.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.base import tasks as rows
from crowdbayes.base.policy import OPEN, RETIRED
from crowdbayes.base.tasks import AUDIT, CONFIRMED, DISPUTED, GOLD, SAMPLED, Tasks, marked
from crowdbayes.campaign.decisions import decide, existing, keep_to_budget, keep_to_question
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.store import AMONG, keys
from crowdbayes.campaign.stored_ids import as_stored
from crowdbayes.campaign.team import LEAD, OWNER, Member
from crowdbayes.data.books import as_list
from crowdbayes.data.gold import declared_in
from crowdbayes.kernels.arrays import Reals

COMPARED = 100  # earlier verdicts show how far from the answers the truth may usually be
DOUBLED = 4  # one in so many of the audit's tasks goes to two experts
AGREED = 0.8  # two verdicts that can be partly alike, as two outlines are, agree from here


class Verdict(NamedTuple):
    author: str
    label: str
    final: bool


def checked_verdicts(ledger: Ledger, given: Any, choices: Any = None) -> dict[str, Any]:
    """A user's, as `take_verdicts` takes them. choices are those of a survey that nobody need have named before."""
    if choices is not None and ledger.judge.has_classes:
        raise InputError("only a survey can gain choices; this campaign's classes were fixed when it started")

    def named() -> Iterator[str]:
        yield from ledger.gold.values()
        query = "SELECT label FROM answers UNION SELECT verdict FROM tasks WHERE verdict NOTNULL"
        yield from (label for (label,) in ledger.db.execute(query))

    keep_to_question(ledger, ledger.judge.questions(given), "verdicts")
    verdicts = ledger.judge.verdicts(given, "the verdicts")
    ledger.judge.check_new(verdicts, [*as_list(choices), *declared_in(given)], named, "the verdicts")
    return verdicts


def take_verdicts(
    ledger: Ledger, verdicts: dict[str, Any], confirmed: Iterable[str] = (), author: Member = OWNER
) -> list[str]:
    """Returns the tasks whose verdicts look like slips."""
    verdicts = dict(zip(as_stored(ledger, list(verdicts)), verdicts.values(), strict=True))
    before, confirmed = existing(ledger, list(verdicts)), set(as_stored(ledger, list(confirmed)))
    if idle := sorted(confirmed - verdicts.keys()):
        raise InputError(f"task {listed(idle, 3)} is confirmed, and is not among these verdicts; give its verdict too")
    _record(ledger, given := ledger.judge.ruled(before, [verdicts[name] for name in before["task"]]), author)
    after = _settled(ledger, before)
    after["flags"][np.array([name in confirmed for name in after["task"]], bool)] |= CONFIRMED
    changed = (after["verdict"] != before["verdict"]) | marked(after, CONFIRMED) & ~marked(before, CONFIRMED)
    ledger.state.n_verdicts += int(np.count_nonzero(changed))
    ledger.save(before, after, "verdict")
    if not ledger.judge.has_strays:
        return []
    given["flags"] = after["flags"] & ~(CONFIRMED * (after["verdict"] != given["verdict"]))
    given["flags"][np.array([name in confirmed for name in given["task"]], bool)] |= CONFIRMED
    others = ledger.select(f"WHERE verdict NOTNULL AND NOT task {AMONG} LIMIT {COMPARED}", keys(list(verdicts)))
    ruled = rows.joined([given, others], ledger.n_sides)
    return list(given["task"][ledger.judge.strays(ruled, ledger.answers(ruled))[: len(given)]])


def undo_verdict(ledger: Ledger, task: str, author: Member = OWNER) -> None:
    """Withdraws all that one author has said of a task. If nobody else has judged it, it is as the crowd left it."""
    before = existing(ledger, [task])
    query = "UPDATE verdicts SET withdrawn = ? WHERE task = ? AND author = ? AND withdrawn ISNULL"
    if not ledger.db.execute(query, (time.time(), task, author.name)).rowcount:
        raise InputError(
            f"task {quoted(task)} has no verdict to undo" + " that is yours" * bool(standing(ledger, [task]))
        )
    ledger.state.n_verdicts += 1
    ledger.save(before, _settled(ledger, before), "undo")
    keep_to_budget(ledger)


def standing(ledger: Ledger, tasks: Sequence[str]) -> dict[str, list[Verdict]]:
    """For each task that has any, in the order in which they were given."""
    found = defaultdict[str, dict[str, Verdict]](dict)
    query = f"SELECT task, author, label, final FROM verdicts WHERE task {AMONG} AND withdrawn ISNULL ORDER BY id"
    for task, author, label, final in ledger.db.execute(query, (keys(tasks),)):
        found[task].pop(author, None)
        found[task][author] = Verdict(author, label, bool(final))
    return {task: list(own.values()) for task, own in found.items()}


def experts_agreement(ledger: Ledger) -> Reals:
    """Of the first two experts on each task that was sent to two, before either could see the other's verdict."""
    firsts = defaultdict[str, dict[str, str]](dict)
    doubled = "SELECT task FROM verdicts WHERE doubled"
    query = f"SELECT task, author, label FROM verdicts WHERE task IN ({doubled}) AND withdrawn ISNULL AND NOT final"
    for task, author, label in ledger.db.execute(f"{query} ORDER BY id"):
        firsts[task].setdefault(author, label)
    pairs = [list(own.values())[:2] for own in firsts.values() if len(own) > 1]
    return _alike(ledger, *zip(*pairs, strict=True)) if pairs else np.zeros(0)


def labels_of(ledger: Ledger, verdicts: Sequence[str]) -> Any:
    """Stored verdicts, as the judge's own labels."""
    judge = ledger.judge
    return judge.labels(judge.ruled(rows.blank([""] * len(verdicts), judge.prior), judge.restored(verdicts)))


def _alike(ledger: Ledger, one: Sequence[str], other: Sequence[str]) -> Reals:
    return ledger.judge.agreement(labels_of(ledger, one), labels_of(ledger, other))


def _record(ledger: Ledger, given: Tasks, author: Member) -> None:
    """One that repeats its author's last word, and changes nothing, is not stored again."""
    known, final, new = standing(ledger, names := given["task"].tolist()), author.role == LEAD, []
    audited = f"SELECT count(DISTINCT task) FROM verdicts JOIN tasks USING (task) WHERE flags & {AUDIT | SAMPLED}"
    n = 0 if final else ledger.db.execute(f"{audited} AND NOT final AND withdrawn ISNULL").fetchone()[0]
    for task, label, audit in zip(names, given["verdict"], marked(given, AUDIT | SAMPLED).tolist(), strict=True):
        if known.get(task, [])[-1:] != [Verdict(author.name, label, final)]:
            first = audit and not final and task not in known
            new.append((task, author.name, label, final, first and n % DOUBLED == 0, time.time()))
            n += first
    ledger.db.executemany("INSERT INTO verdicts VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)", new)
    ledger.db.execute(f"DELETE FROM desks WHERE task {AMONG}", (keys(names),))


def _settled(ledger: Ledger, before: Tasks) -> Tasks:
    """A copy, as the verdicts that stand would have it."""
    known, after, judge = standing(ledger, before["task"].tolist()), before.copy(), ledger.judge
    labels = [_ruling(ledger, known.get(task, [])) for task in before["task"]]
    ruled = np.array([label is not None for label in labels], bool)
    after[ruled] = judge.ruled(after[ruled], judge.restored([label for label in labels if label is not None]))
    after["status"][ruled] = RETIRED
    after["flags"] &= ~(GOLD | DISPUTED)
    for at in np.flatnonzero(~ruled).tolist():
        after[at : at + 1] = _unruled(ledger, after[at : at + 1], before["task"][at] in known)
    after["flags"][after["verdict"] != before["verdict"]] &= ~CONFIRMED
    return after


def _ruling(ledger: Ledger, verdicts: list[Verdict]) -> str | None:
    if final := [own.label for own in verdicts if own.final]:
        return final[-1]
    first, *others = [own.label for own in verdicts] or [""]
    agreed = not others or _alike(ledger, [first] * len(others), others).min() >= AGREED
    return first if verdicts and agreed else None


def _unruled(ledger: Ledger, task: Tasks, disputed: bool) -> Tasks:
    name, task["verdict"] = task["task"][0], None
    if name in ledger.gold and not disputed:
        task = ledger.judge.ruled(task, [ledger.gold[name]])
        task["flags"] |= GOLD
    last = "SELECT status FROM events WHERE task = ? AND cause NOT IN ('verdict', 'undo') ORDER BY id DESC"
    task["status"] = next(ledger.db.execute(last, (name,)), [OPEN])[0] if ledger.allocator else OPEN
    decide(ledger, task, ledger.answers(task))
    task["flags"] |= DISPUTED * disputed
    return task
