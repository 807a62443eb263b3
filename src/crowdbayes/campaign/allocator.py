"""Which tasks get more answers, in a campaign that runs itself. Nothing here knows of the store.

A task stays open while further answers are worth their price. A budget or an error sets that price, from a forecast of
what the tasks will do at each.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdbayes.base.policy import NEEDS_EXPERT, OPEN, RETIRED
from crowdbayes.base.tasks import (
    AUDIT,
    CONTROL,
    ENDED,
    GOLD,
    SAMPLED,
    UNSURE,
    Tasks,
    filled,
    informed,
    lots,
    marked,
)
from crowdbayes.campaign.goal import Goal
from crowdbayes.campaign.state import State
from crowdbayes.kernels.arrays import Flags, Offsets, Reals
from crowdbayes.stopping.plan import PRICES, Outlook, Plan

OWED, SAMPLE = 1000.0, 500.0  # the values of a task under min_answers, and of a control or gold task that goes on
DUE = 0.5  # the least value of a subject that must not retire yet. Only a budget's price can pass it
# An answer also teaches the model, so it counts as cheap at first: half price after so many that follow another on
# their task. A budget has few to spare for that.
CARE, BUDGET_CARE = 2000, 20
REOPEN, MOST_REOPENED = 3.0, 0.04  # a task reopens at this multiple of the price; and at most this share of them do
MOST_REFERRED = 1 / 3  # of the tasks go to the experts for the sake of an error that answers cannot reach
# An undecided task is stuck after so many answers if no number of them would bring its error under HOPELESS, and after
# twice as many in any case.
STUCK, HOPELESS = 7, 0.3
UNDECIDED = 2.0, 1.3, 3.0  # odds of the best class over the next, under which an expert is needed, by former status
JITTER = 0.1  # tasks with the same votes differ so much in value, so that a price can part them


@dataclass(frozen=True)
class Allocator:
    goal: Goal
    plan: Plan
    hope: float  # the share of the forecast answers that is budgeted for
    taught: int = 0  # the answers that the first model had been fitted to

    def promised(self, tasks: Tasks) -> int:
        """The answers that the open tasks are sure to take."""
        return int(np.maximum(self.goal.least - tasks["answers_used"][tasks["status"] == OPEN], 1).sum())

    def spare(self, state: State) -> int:
        """What is left of the budget beyond that."""
        return self.goal.answers(state.n_tasks) - state.n_answers - state.promised

    def outlook(self, tasks: Tasks) -> Outlook:
        """Answers to a task that is stuck have no value."""
        outlook = self.plan.outlook(
            tasks["probas"], tasks["votes"], tasks["stake"] * (1 + JITTER * (lots(tasks) - 0.5))
        )
        if (long := tasks["answers_used"] >= STUCK).any():
            hopeless = self.plan.at_best(outlook, tasks["votes"]) > HOPELESS
            outlook.value[long & _undecided(tasks) & (hopeless | (tasks["answers_used"] >= 2 * STUCK))] = 0
        if (unsure := marked(tasks, UNSURE) & (tasks["answers_used"] < self.goal.length)).any():
            outlook.value[unsure] = np.maximum(outlook.value[unsure], DUE)
        return outlook

    def decide(self, tasks: Tasks, state: State, leased: Flags) -> None:
        """Sets each task's value and status. A leased one stays open, since its answer will be paid for."""
        value, used, was_open = self.outlook(tasks).value, tasks["answers_used"], tasks["status"] == OPEN
        owed, spent, known = used < self.goal.least, self._spent(tasks), filled(tasks["verdict"])
        wanted = self._wanted(tasks, value, state) & ~known
        if not was_open.all():
            wanted &= was_open | self._reopening(tasks, np.where(wanted, value, 0), state)
        goes_on = used < self._quota(tasks)
        is_open = ~spent & (owed | wanted | (was_open & (goes_on | leased)))
        if (watched := marked(tasks, CONTROL) & (tasks["stopped"] == 0)).any():
            tasks["stopped"] += used * (watched & ~(is_open & (owed | wanted)))
        tasks["value"] = np.where(owed, OWED + lots(tasks), np.where(goes_on, SAMPLE, value))
        self.conclude(tasks, ~is_open, state)

    def conclude(self, tasks: Tasks, closed: Flags, state: State) -> None:
        """Retires the closed tasks or sends them to the experts, and leaves the others open."""
        if not closed.any():
            tasks["status"], tasks["flags"] = OPEN, tasks["flags"] & ~SAMPLED
            return
        known, sampled = filled(tasks["verdict"]), marked(tasks, SAMPLED)
        unseen = (tasks["answers_used"] == 0) & ~informed(tasks)
        referred = ~known & (_undecided(tasks) | unseen | (1 - tasks["probas"].max(axis=1) > state.doubt))
        if self.goal.thresholds is not None:
            referred = ~known & ~self._passes(tasks, np.where(tasks["status"] == RETIRED, REOPEN, 1))
        referred |= ~known & marked(tasks, UNSURE)
        sampled = np.where(known, sampled, closed & ~referred & marked(tasks, AUDIT))
        tasks["flags"] = tasks["flags"] & ~SAMPLED | SAMPLED * sampled
        tasks["status"] = np.where(closed, np.where(~known & (referred | sampled), NEEDS_EXPERT, RETIRED), OPEN)

    def give_up(self, tasks: Tasks, state: State, leased: Flags, short: int) -> None:
        """Closes the least valuable of the open tasks, to free so many answers."""
        free = np.flatnonzero((tasks["status"] == OPEN) & ~leased)
        free = free[np.argsort(tasks["value"][free], kind="stable")]
        freed = np.maximum(self.goal.least - tasks["answers_used"][free], 1)
        chosen = free[np.cumsum(freed) - freed < short]
        self.conclude(part := tasks[chosen], np.ones(len(part), bool), state)
        tasks[chosen] = part

    def price(self, tasks: Tasks, counts: Reals, state: State, coming: int, ratio: float) -> float:
        """The price that meets the goal.

        Args:
            tasks: A sample, each of which stands for its entry of counts.
            coming: How many of all those are only expected, and will bring their part of the budget with them.
            ratio: Real errors for each one that the model expects.
        """
        goal, forecast = self.goal, self.forecaster(tasks, counts, state)
        if goal.budget is not None:
            left = goal.answers(state.n_tasks + coming) - state.n_answers
            return _crossing(lambda price: forecast(price)[0] > left, PRICES[0])
        if (error := goal.error) is not None:
            return _crossing(lambda price: ratio * forecast(price)[1] < error, error / goal.length / 2)
        return goal.price

    def forecaster(self, tasks: Tasks, counts: Reals, state: State) -> Callable[[float], tuple[float, float]]:
        """From a price to the answers that are still to come, and the mean error at the end."""
        outlook, used, is_open = self.outlook(tasks), tasks["answers_used"], tasks["status"] == OPEN
        free, now = ~self._spent(tasks), 1 - tasks["probas"].max(axis=1)
        sure = free * np.maximum(np.maximum(self.goal.least, self._quota(tasks) * is_open) - used, 0)
        bid = free * ~filled(tasks["verdict"]) * outlook.value / np.where(is_open | (used == 0), 1, REOPEN)
        closed = np.flatnonzero(~is_open & (used > 0))
        closed = closed[np.argsort(-bid[closed], kind="stable")]
        bid[closed[np.cumsum(counts[closed]) > self.may_reopen(state)]] = 0

        def forecast(price: float) -> tuple[float, float]:
            answers, errors = self.plan.forecast(outlook, price)
            answers = np.maximum((bid > price) * (1 + self.hope * (answers - 1)), sure)
            errors = np.where(answers > 0, np.minimum(errors, now), now)
            return float(counts @ answers), float(counts @ errors / max(counts.sum(), 1))

        return forecast

    def doubt(self, tasks: Tasks, ratio: float) -> float:
        """The greatest chance of error at which tasks can retire, if those that do are to meet the error."""
        errors = np.sort(1 - tasks["probas"][(tasks["status"] != OPEN) & ~filled(tasks["verdict"])].max(axis=1))
        if self.goal.error is None or not len(errors):
            return 1.0
        met = np.count_nonzero(ratio * np.cumsum(errors) <= self.goal.error * np.arange(1, len(errors) + 1))
        n = max(int(met), int(np.ceil((1 - MOST_REFERRED) * len(errors))))
        return 1.0 if n == len(errors) else max(float(errors[n]) * (1 - 1e-9), self.goal.error / ratio)

    def _wanted(self, tasks: Tasks, value: Reals, state: State) -> Flags:
        is_open = tasks["status"] == OPEN
        if self.goal.thresholds is not None:
            return ~self._passes(tasks, np.where(is_open, self._care(state), REOPEN)) | (
                marked(tasks, UNSURE) & (value >= DUE)
            )
        return np.asarray(value > state.price * np.where(is_open, self._care(state), REOPEN))

    def _passes(self, tasks: Tasks, leeway: Reals) -> Flags:
        """Whether the best class is above its threshold, with the odds against it divided by leeway."""
        best, levels = tasks["probas"].max(axis=1), np.take(self.goal.thresholds or [], tasks["probas"].argmax(axis=1))
        return np.asarray(best * (1 - levels) * leeway > (1 - best) * levels)

    def _care(self, state: State) -> float:
        checked = state.n_answers - state.n_answered + self.taught
        return checked / (
            checked + (CARE if self.goal.budget is None and self.goal.thresholds is None else BUDGET_CARE)
        )

    def _reopening(self, tasks: Tasks, value: Reals, state: State) -> Flags:
        """Which of the closed tasks may open again: the most valuable. One that nobody has answered always may."""
        allowed = tasks["answers_used"] == 0
        asking = np.flatnonzero((tasks["status"] != OPEN) & (value > 0) & ~allowed & ~self._spent(tasks))
        allowed[asking[np.argsort(-value[asking], kind="stable")[: self.may_reopen(state)]]] = True
        return np.asarray(allowed)

    def may_reopen(self, state: State) -> int:
        return 0 if state.one_way else max(int(np.ceil(MOST_REOPENED * state.n_tasks)) - state.n_reopened, 0)

    def _quota(self, tasks: Tasks) -> Offsets:
        quotas = np.array([0, self.goal.length, self.goal.gold_length], np.int64)
        return np.asarray(quotas[tasks["flags"] & (CONTROL | GOLD)])

    def _spent(self, tasks: Tasks) -> Flags:
        ruled = filled(tasks["verdict"]) & ~marked(tasks, GOLD)
        return np.asarray(ruled | marked(tasks, ENDED) | (tasks["answers_used"] >= self.goal.most))


def _undecided(tasks: Tasks) -> Flags:
    second, best = np.sort(tasks["probas"], axis=1)[:, -2:].T
    return np.asarray(best < second * np.take(UNDECIDED, np.where(marked(tasks, SAMPLED), RETIRED, tasks["status"])))


def _crossing(too_low: Callable[[float], bool], low: float, high: float = 20.0) -> float:
    for _ in range(16):
        middle = float(np.sqrt(low * high))
        low, high = (middle, high) if too_low(middle) else (low, middle)
    return high
