"""What a campaign that runs itself was asked for."""

import math
from dataclasses import dataclass
from typing import Any, Self

from crowdbayes._errors import InputError, real, whole
from crowdbayes.base.policy import Policy
from crowdbayes.kernels.sequential import UNLIMITED

USUAL_LENGTH = 10  # the answers of a task that runs to the end, where there is no max_answers
# A lead who would give a task max_answers is taken to pay all of those to mend this many labels.
MENDED, LENGTHS = 0.2, (4, 40)
# The control and the audit: each a share of the tasks, and of many tasks a multiple of their square root.
SAMPLES = (0.02, 1.5), (0.02, 1.0)
FOR_TOTALS = 30  # to keep an error, all but so many of the audit's tasks are drawn among those that retire
# Answers to the tasks on which machines differ cannot show how often they are right where they agree. So this part of a
# budget under one answer a task, up to so many answers, goes to random ones.
EXPLORED, MOST_EXPLORED = 0.3, 500
MOST_ERROR = 0.5
CONTROL_MONEY = 0.03, 0.25  # the most that the control adds: of a budget, and of its part beyond min_answers


@dataclass(frozen=True)
class Goal:
    budget: float | None
    error: float | None
    thresholds: list[float] | None  # by class
    least: int
    most: int
    control: float | None
    audit: float | None
    seed: int

    @classmethod
    def of(cls, policy: Policy, threshold: Any, least: Any, **given: Any) -> Self:
        """From a user's arguments, of which policy has checked the first two and max_answers."""
        budget, error, control, audit = (given[name] for name in ("budget", "error", "control", "audit"))
        if sum(value is not None for value in (threshold, budget, error)) > 1:
            raise InputError("give one of threshold, budget and error, or none of them")
        if budget is not None:
            budget = real("budget", budget, 0, UNLIMITED, "(]")
            if least is not None and policy.least > budget:
                raise InputError(f"a budget of {budget:g} answers a task cannot pay for min_answers={least}")
        return cls(
            budget,
            None if error is None else checked_error(error),
            None if threshold is None else policy.thresholds.tolist(),
            policy.least if budget is None or budget >= 1 else 0,
            policy.most,
            None if control is None else real("control", control, 0, 0.5),
            None if audit is None else real("audit", audit, 0, 0.5),
            whole("seed", given["seed"], 0),
        )

    @property
    def length(self) -> int:
        """The answers that a task gets if it runs to the end."""
        if self.most < UNLIMITED:
            return max(self.most, 1)
        return max(USUAL_LENGTH, math.ceil(2.5 * max(self.budget or 0, self.least)))

    @property
    def gold_length(self) -> int:
        """The answers that a gold task gets."""
        return min(self.length, USUAL_LENGTH // 2 if self.budget is None else math.ceil(self.budget))

    @property
    def price(self) -> float:
        """Of an answer, in wrong labels, where neither a budget nor an error sets it."""
        return MENDED / min(max(self.length, LENGTHS[0]), LENGTHS[1])

    def answers(self, n_tasks: int) -> int:
        """The most that may be paid for."""
        return 2**62 if self.budget is None else math.floor(self.budget * n_tasks + 1e-9)

    def explored(self, n_tasks: int) -> float:
        """Tasks with a draw under this get an answer, however sure the machines are of them."""
        if self.budget is None or self.least:
            return 0.0
        return min(EXPLORED * self.budget, MOST_EXPLORED / max(n_tasks, 1))

    def shares(self, n_tasks: int) -> tuple[float, float]:
        """Control tasks have a draw under the first, and audit tasks one within the second of 1.

        Neither share grows, so the tasks within today's are a uniform sample, whenever they came.
        """
        control, audit = (min(share, times / math.sqrt(max(n_tasks, 1))) for share, times in SAMPLES)
        control *= self.most > 0
        if self.error is not None:
            audit = min(audit, FOR_TOTALS / max(n_tasks, 1))
        if self.budget is not None:
            money = min(CONTROL_MONEY[0] * self.budget, CONTROL_MONEY[1] * (self.budget - self.least))
            control = min(control, money / max(self.length - 1, 1))
        return control if self.control is None else self.control, audit if self.audit is None else self.audit


def checked_error(error: float) -> float:
    return real("error", error, 0, MOST_ERROR, "(]")
