"""Which open tasks a worker is offered, and their leases. Each function must be called inside a transaction."""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from crowdbayes.base.policy import OPEN
from crowdbayes.base.tasks import GOLD, GUIDED, unpacked
from crowdbayes.campaign.allocator import SAMPLE, Allocator
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.store import AMONG, keys
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.stopping.plan import strength

LEASE = 600.0  # seconds
SHORTLIST, ALL = 32, 2000  # so many tasks beyond those asked for are weighed; or, under a fixed policy, all of so few
EARLY = 0.5  # of the control tasks are due at once, and the others as the work goes on, to follow the crowd to the end
TRIAL = 5  # a worker with fewer answers is a newcomer
BENEFIT = 1.5  # of the doubt: so much over the square root of their record is added to the root of a worker's strength
USELESS = 0.16  # of the average strength
# Under a budget, a worker waits while they have less than this part of the strength that the best quarter of those
# who ask have. That level follows the requests, and falls faster with each refusal in a row.
WEAK, BEST, PACE = 0.6, 0.25, 0.2


class Offer(NamedTuple):
    task: str
    gain: float  # in bits
    answers_used: int


def hand_out(ledger: Ledger, worker: str, n: int, among: list[str] | None, seconds: float | None) -> list[Offer]:
    """Offers tasks and leases them. With no seconds, only a campaign that runs itself leases."""
    offered = offers(ledger, worker, n, among)
    if seconds := LEASE * bool(ledger.allocator) if seconds is None else seconds:
        lease(ledger, worker, offered, seconds)
    return offered


def offers(ledger: Ledger, worker: str, n: int, among: list[str] | None) -> list[Offer]:
    queue = _Queue(ledger, worker, among)
    if ledger.allocator is None:
        size = ALL if ledger.state.n_open <= ALL or among is not None else n + SHORTLIST
        found = queue.find("", "value DESC, task DESC", max(size, n, len(among or ())))
        return queue.best(found, np.lexsort((np.array(found.tasks, str), found.used, -found.gain))[:n])
    return _route(queue, ledger.allocator, n)


def lease(ledger: Ledger, worker: str, offered: list[Offer], seconds: float) -> None:
    """Marking a task as held only spares later searches from passing over it. Saving the task clears the mark."""
    ledger.end_expired_leases()
    ends, tasks = time.time() + seconds, [one.task for one in offered]
    ledger.db.executemany("REPLACE INTO leases VALUES (?, ?, ?)", [(task, worker, ends) for task in tasks])
    full = "(SELECT count(*) FROM leases WHERE leases.task = tasks.task) >= ? - answers_used"
    ledger.db.execute(f"UPDATE tasks SET held = 1 WHERE task {AMONG} AND {full}", (keys(tasks), ledger.policy.least))


class _Found(NamedTuple):
    tasks: list[str]
    used: Any
    value: Reals
    shared: Any  # whether another worker holds it too
    probas: Reals
    votes: Reals
    gain: Reals


class _Queue:
    """The open tasks that a worker may take."""

    def __init__(self, ledger: Ledger, worker: str, among: list[str] | None) -> None:
        self.ledger, self.worker, self.skill = ledger, worker, ledger.judge.skill(worker, by_group=True)
        self.among = None if among is None else keys(among)

    def find(self, condition: str, order: str, n: int, index: str = "wanted") -> _Found:
        ledger = self.ledger
        others = "(SELECT count(*) FROM leases WHERE leases.task = tasks.task AND worker != :who AND +expires > :now)"
        current = f"n_answers > 0 OR prior NOTNULL OR flags & {GOLD | GUIDED}"  # else probas may be stale
        columns = f"task, answers_used, value, {others}, votes, {current}, draw, probas"
        free = f"""status = {OPEN} {condition} AND {others} < max(:least - answers_used, 1)
            AND NOT EXISTS (SELECT 1 FROM answers WHERE answers.task = tasks.task AND worker = :who)"""
        places = [f"NOT INDEXED WHERE task {AMONG.replace('?', ':among')}"]
        if self.among is None:
            lifted = (
                "SELECT task FROM leases WHERE worker = :who UNION ALL SELECT task FROM leases WHERE expires <= :now"
            )
            places = [f"INDEXED BY {index} WHERE held = 0", f"NOT INDEXED WHERE task IN ({lifted}) AND +held = 1"]
        query = " UNION ALL ".join(f"SELECT {columns} FROM tasks {place} AND {free}" for place in places)
        query += f" ORDER BY {order} LIMIT :n"
        parameters = {"who": self.worker, "now": time.time(), "least": ledger.policy.least, "n": n, "among": self.among}
        rows = ledger.db.execute(query, parameters).fetchall()
        if not rows:
            return _Found([], *np.zeros((6, 0)))
        tasks, *numbers, _, blobs = zip(*rows, strict=True)
        used, value, shared, votes, is_current = np.array(numbers, float)
        probas = unpacked(blobs, ledger.n_sides)
        if ledger.allocator:
            probas = np.where(is_current[:, None], probas, ledger.judge.prior)
        probas = normalised(probas)
        gain = self.skill.gain(probas, votes)
        return _Found(list(tasks), used, value, shared > 0, probas, votes, gain)

    @staticmethod
    def best(found: _Found, order: Any) -> list[Offer]:
        return [Offer(found.tasks[at], float(found.gain[at]), int(found.used[at])) for at in order]


def _route(queue: _Queue, allocator: Allocator, n: int) -> list[Offer]:
    ledger, state, plan = queue.ledger, queue.ledger.state, allocator.plan
    [(record,)] = ledger.db.execute("SELECT coalesce(max(n_answers), 0) FROM records WHERE worker = ?", [queue.worker])
    known = queue.skill.n_known
    benefit, newcomer = BENEFIT / math.sqrt(known + 10), max(record, known) < TRIAL
    telling = strength(queue.skill.confusion(plan.proportions))
    if not newcomer and (math.sqrt(telling) + benefit) ** 2 < USELESS * plan.information:
        return []

    # Control and gold tasks go to whoever comes, the surest first.
    done = (state.n_answered + state.n_tasks - state.n_open) / max(2 * state.n_tasks, 1)
    reach = allocator.goal.shares(state.n_tasks)[0] * (EARLY + 1.2 * (1 - EARLY) * done)
    trials = queue.find(f"AND flags & 3 AND draw <= {reach:.2e}", "draw", n + SHORTLIST // 4, "trials")
    chosen = _surest(queue, trials)[:n]
    if newcomer and len(chosen) < n:
        chosen += _surest(queue, queue.find(f"AND value < {SAMPLE}", "value", n + SHORTLIST))
    if len(chosen) < n:
        found = queue.find(f"AND value != {SAMPLE}", "value DESC", n + SHORTLIST)
        if found.tasks and (newcomer or allocator.goal.budget is None or _among_the_best(queue, allocator, benefit)):
            usual = ledger.judge.skill(None).gain(found.probas, found.votes)
            adds = found.value * (found.gain + 1e-12) / (usual + 1e-12)
            chosen += queue.best(found, np.lexsort((-adds, found.shared)))
        elif found.tasks:
            return chosen
    if len(chosen) < n:
        chosen += _surest(queue, queue.find("AND flags & 3", "draw", n + len(chosen), "trials"))
    return list({offer.task: offer for offer in chosen}.values())[:n]


def _surest(queue: _Queue, found: _Found) -> list[Offer]:
    """An answer to a task whose class is known tells most about its author."""
    return queue.best(found, np.lexsort((-found.probas.max(axis=1), found.shared))) if found.tasks else []


def _among_the_best(queue: _Queue, allocator: Allocator, benefit: float) -> bool:
    """Goes by plain accuracy: to prefer those who find a rare class most often is to prefer those who imagine it."""
    state, proportions = queue.ledger.state, allocator.plan.proportions
    accuracy = queue.skill.accuracy(proportions)
    rival = (1 - accuracy) / (len(proportions) - 1)
    level = 2 * math.log(math.sqrt(strength(rival / (rival + accuracy))) + benefit)
    accepted = level >= state.bar + math.log(WEAK)
    state.refusals = 0 if accepted else state.refusals + 1
    state.bar += PACE * (1 - BEST if level > state.bar else -BEST * max(state.refusals, 1))
    return accepted
