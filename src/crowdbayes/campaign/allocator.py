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
    GUIDED,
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
RETRIED = 1.5  # to keep an error, any number reopen, and those that wait for an expert do at this multiple
# An undecided task is stuck after so many answers if no number of them would bring its error under HOPELESS, and after
# twice as many in any case.
STUCK, HOPELESS = 5, 0.3
UNDECIDED = 2.0, 1.3, 3.0  # odds of the best class over the next, under which an expert is needed, by former status
JITTER = 0.1  # tasks with the same votes differ so much in value, so that a price can part them


@dataclass(frozen=True)
class Allocator:
    goal: Goal
    plan: Plan
    hope: float  # the share of the forecast answers that is budgeted for
    confidence: Callable[[Tasks], Reals]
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
        goes_on, explores = used < self._quota(tasks), self._unexplored(tasks, state)
        is_open = ~spent & (owed | wanted | (was_open & (goes_on | explores | leased)))
        if (watched := marked(tasks, CONTROL) & (tasks["stopped"] == 0)).any():
            tasks["stopped"] += used * (watched & ~(is_open & (owed | wanted)))
        tasks["value"] = np.where(owed, OWED + lots(tasks), np.where(goes_on, SAMPLE, value + explores * SAMPLE / 2))
        self.conclude(tasks, ~is_open, state)

    def conclude(self, tasks: Tasks, closed: Flags, state: State) -> None:
        """Retires the closed tasks or sends them to the experts, and leaves the others open."""
        if not closed.any():
            tasks["status"], tasks["flags"] = OPEN, tasks["flags"] & ~SAMPLED
            return
        known, sampled = filled(tasks["verdict"]), marked(tasks, SAMPLED)
        referred = ~known & (self.unsettled(tasks) | (1 - self.confidence(tasks) > state.doubt))
        sampled = np.where(known, sampled, closed & ~referred & drawn(tasks, state))
        tasks["flags"] = tasks["flags"] & ~SAMPLED | SAMPLED * sampled
        tasks["status"] = np.where(closed, np.where(~known & (referred | sampled), NEEDS_EXPERT, RETIRED), OPEN)

    def unsettled(self, tasks: Tasks) -> Flags:
        """Whether a task that stops needs an expert, whatever error was asked for."""
        if self.goal.thresholds is not None:
            kept = (tasks["status"] == RETIRED) | marked(tasks, SAMPLED)
            return ~self._passes(tasks, np.where(kept, REOPEN, 1)) | marked(tasks, UNSURE)
        unseen = (tasks["answers_used"] == 0) & ~informed(tasks)
        return np.asarray(_undecided(tasks) | unseen | marked(tasks, UNSURE))

    def give_up(self, tasks: Tasks, state: State, leased: Flags, short: int) -> None:
        """Closes the least valuable of the open tasks, to free so many answers."""
        free = np.flatnonzero((tasks["status"] == OPEN) & ~leased)
        free = free[np.argsort(tasks["value"][free], kind="stable")]
        freed = np.maximum(self.goal.least - tasks["answers_used"][free], 1)
        chosen = free[np.cumsum(freed) - freed < short]
        self.conclude(part := tasks[chosen], np.ones(len(part), bool), state)
        tasks[chosen] = part

    def price(self, tasks: Tasks, counts: Reals, state: State, coming: int, error: float | None) -> float:
        """The price that meets the goal.

        Args:
            tasks: A sample, each of which stands for its entry of counts.
            coming: How many of all those are only expected, and will bring their part of the budget with them.
            error: The mean error to aim at, by the model's own word.
        """
        goal, forecast = self.goal, self.forecaster(tasks, counts, state)
        if goal.budget is not None:
            left = goal.answers(state.n_tasks + coming) - state.n_answers
            return _crossing(lambda price: forecast(price)[0] > left, PRICES[0])
        if error is not None and goal.error is not None:
            return _crossing(lambda price: forecast(price)[1] < error, goal.error / goal.length / 2)
        return goal.price

    def forecaster(self, tasks: Tasks, counts: Reals, state: State) -> Callable[[float], tuple[float, float]]:
        """From a price to the answers that are still to come, and the mean error at the end."""
        outlook, used, is_open = self.outlook(tasks), tasks["answers_used"], tasks["status"] == OPEN
        free, now = ~self._spent(tasks), 1 - tasks["probas"].max(axis=1)
        kept = self.confidence(tasks) / (1 - now)  # of the crowd's own confidence
        sure = free * np.maximum(np.maximum(self.goal.least, self._quota(tasks) * is_open) - used, 0)
        sure = np.maximum(sure, free * is_open * self._unexplored(tasks, state))
        bid = (
            free
            * ~filled(tasks["verdict"])
            * outlook.value
            / np.where(is_open | (used == 0), 1, self._reluctance(tasks))
        )
        closed = np.flatnonzero(~is_open & (used > 0))
        closed = closed[np.argsort(-bid[closed], kind="stable")]
        bid[closed[np.cumsum(counts[closed]) > self.may_reopen(state)]] = 0

        def forecast(price: float) -> tuple[float, float]:
            answers, errors = self.plan.forecast(outlook, price)
            answers = np.maximum((bid > price) * (1 + self.hope * (answers - 1)), sure)
            errors = 1 - kept * (1 - np.where(answers > 0, np.minimum(errors, now), now))
            return float(counts @ answers), float(counts @ errors / max(counts.sum(), 1))

        return forecast

    def _wanted(self, tasks: Tasks, value: Reals, state: State) -> Flags:
        is_open = tasks["status"] == OPEN
        if self.goal.thresholds is not None:
            return ~self._passes(tasks, np.where(is_open, self._care(state), REOPEN)) | (
                marked(tasks, UNSURE) & (value >= DUE)
            )
        return np.asarray(value > state.price * np.where(is_open, self._care(state), self._reluctance(tasks)))

    def _reluctance(self, tasks: Tasks) -> Reals:
        referred = (tasks["status"] == NEEDS_EXPERT) & ~marked(tasks, SAMPLED)
        return np.where(referred & (self.goal.error is not None), RETRIED, REOPEN)

    def _passes(self, tasks: Tasks, leeway: Reals) -> Flags:
        """Whether the best class is above its threshold, with the odds against it divided by leeway."""
        best, levels = self.confidence(tasks), np.take(self.goal.thresholds or [], tasks["probas"].argmax(axis=1))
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
        most = int(np.ceil(MOST_REOPENED * state.n_tasks)) - state.n_reopened
        return 0 if state.one_way else max(most, 0) if self.goal.error is None else state.n_tasks

    def _quota(self, tasks: Tasks) -> Offsets:
        quotas = np.array([0, self.goal.length, self.goal.gold_length], np.int64)
        return np.asarray(quotas[tasks["flags"] & (CONTROL | GOLD)])

    def _unexplored(self, tasks: Tasks, state: State) -> Flags:
        first = (tasks["answers_used"] == 0) & marked(tasks, GUIDED)
        return np.asarray(first & (tasks["draw"] < self.goal.explored(state.n_tasks)))

    def _spent(self, tasks: Tasks) -> Flags:
        ruled = filled(tasks["verdict"]) & ~marked(tasks, GOLD)
        return np.asarray(ruled | marked(tasks, ENDED) | (tasks["answers_used"] >= self.goal.most))


def drawn(tasks: Tasks, state: State) -> Flags:
    """Whether a task is audited, if it would retire."""
    return np.asarray(marked(tasks, AUDIT) | (1 - tasks["draw"] <= state.audited))


def _undecided(tasks: Tasks) -> Flags:
    second, best = np.sort(tasks["probas"], axis=1)[:, -2:].T
    return np.asarray(best < second * np.take(UNDECIDED, np.where(marked(tasks, SAMPLED), RETIRED, tasks["status"])))


def _crossing(too_low: Callable[[float], bool], low: float, high: float = 20.0) -> float:
    for _ in range(16):
        middle = float(np.sqrt(low * high))
        low, high = (middle, high) if too_low(middle) else (low, middle)
    return high
