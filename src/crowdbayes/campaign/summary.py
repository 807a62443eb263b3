"""What a campaign has paid, saved and got wrong."""

from dataclasses import dataclass

import numpy as np

from crowdbayes._errors import counted
from crowdbayes.base.policy import NEEDS_EXPERT, OPEN, RETIRED
from crowdbayes.base.tasks import ENDED, SAMPLED, unpacked
from crowdbayes.campaign.changes import changes
from crowdbayes.campaign.checks import NONE, Checks, checks
from crowdbayes.campaign.goal import USUAL_LENGTH
from crowdbayes.campaign.intervals import Interval, mean_range, within
from crowdbayes.campaign.learner import sample, started
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.kernels.sequential import UNLIMITED

MISSED = 1.2  # times the error that was asked for
RESTS_ON = {
    "model": "the model alone, which nothing has checked yet",
    "crowd": "agreement with the full crowd on {} control tasks, which hides any error that the crowd shares",
    "experts": "experts' verdicts on {} random tasks",
}


@dataclass(frozen=True, repr=False)
class Summary:
    """What `Campaign.summary` returns. Each interval has an estimate, a low and a high, and holds with 95% confidence
    however often one looks.

    Attributes:
        n_answers: All that were paid for: late ones, repeats, and those to gold and control tasks too.
        cost: The sum of their prices, or None if none has one.
        full_length: The mean answers of a task that runs to the end.
        saving: The share of those answers that the whole campaign will have done without, once it is over.
        error: The share of wrong labels among the tasks that the crowd has retired.
        basis: What the error rests on: "model", "crowd" or "experts".
        n_checked: The tasks of that sample.
        disagreement: The share of those labels that running to the end would change.
        warnings: Changes in the crowd or the tasks, and a goal that is being missed.
    """

    n_tasks: int
    n_open: int
    n_retired: int
    n_needs_expert: int
    n_reopened: int
    n_answers: int
    cost: float | None
    full_length: float
    saving: Interval
    error: Interval
    basis: str
    n_checked: int
    disagreement: Interval
    warnings: list[str]

    def __repr__(self) -> str:
        cost = "" if self.cost is None else f", costing {self.cost:,.2f}"
        lines = [
            f"{counted(self.n_tasks, 'task')}: {self.n_retired:,} retired, {self.n_open:,} open, "
            f"{self.n_needs_expert:,} for the experts; {counted(self.n_reopened, 'reopening')}.",
            f"Paid for {counted(self.n_answers, 'answer')}, {self.n_answers / max(self.n_tasks, 1):.2f} a task{cost}.",
            f"Saving{' by the end' * bool(self.n_open)}: {self.saving}, against {self.full_length:.3g} answers a task.",
            f"Error of the retired labels: {self.error}. It rests on {RESTS_ON[self.basis].format(self.n_checked)}.",
        ]
        return "\n".join(lines + self.warnings)


def summary(ledger: Ledger, in_order: bool = True) -> Summary:
    """Answers that are not in their real order cannot show a change."""
    state, db, allocator = ledger.state, ledger.db, ledger.allocator
    found = checks(ledger, allocator) if allocator else NONE
    sizes = dict(db.execute("SELECT status, count(*) FROM tasks GROUP BY status"))
    query = f"SELECT probas FROM tasks WHERE verdict IS NULL AND (status = {RETIRED} OR flags & {SAMPLED})"
    doubts = 1 - unpacked([blob for (blob,) in db.execute(query)], ledger.n_sides).max(axis=1)
    (basis, errors), n_control = found.basis, len(found.differs)
    n_checked = len(errors)
    error = within(found.ratio * doubts.sum() / max(len(doubts), 1), *mean_range(errors.sum(), n_checked))
    disagreement = within(found.differs.sum() / max(n_control, 1), *mean_range(found.differs.sum(), n_control))
    length, saving = _saving(ledger, found)
    warnings = changes(ledger) if in_order else []
    aim = allocator.goal.error if allocator else None
    if aim and (error.low > aim or (not state.n_open and error.estimate > MISSED * aim)):
        warnings.append(
            f"The error {'is' if error.low > aim else 'seems to be'} above the {aim:.1%} that was asked for. "
            "More verdicts from the experts' queue would test that, and mend the least certain labels."
        )
    if allocator and (over := state.n_answers - allocator.goal.answers(state.n_tasks)) > 0:
        warnings.append(
            f"The budget is overspent by {counted(over, 'answer')}, which came for tasks that did not want them. "
            "Take each task off the platform as soon as it is no longer open."
        )
    [(cost,)] = db.execute("SELECT sum(price) FROM answers")
    counts = state.n_tasks, state.n_open, sizes.get(RETIRED, 0), sizes.get(NEEDS_EXPERT, 0), state.n_reopened
    return Summary(*counts, state.n_answers, cost, length, saving, error, basis, n_checked, disagreement, warnings)


def _saving(ledger: Ledger, found: Checks) -> tuple[float, Interval]:
    """With the mean length of a task that runs to the end, which only the control tasks show if some end sooner."""
    state, allocator, most = ledger.state, ledger.allocator, ledger.policy.most
    full = allocator.goal.length if allocator else most if most < UNLIMITED else USUAL_LENGTH
    if not state.n_tasks:
        return full, Interval(0.0, 0.0, 1.0)
    query = f"SELECT total(max(? - answers_used, 1) * (status = {OPEN})), total(flags & {ENDED} AND answers_used < ?)"
    [(room, n_short)] = ledger.db.execute(f"{query} FROM tasks", (full, full))
    paid, to_come = state.n_answers, (state.n_open + room) / 2
    if allocator and state.n_open:
        forecast = allocator.forecaster(*sample(ledger, allocator, started(ledger, allocator)), state)
        to_come, room = forecast(state.price or allocator.goal.price)[0], room + full * allocator.may_reopen(state)
        room = max(min(room, allocator.goal.answers(state.n_tasks) - paid), 0)
    length, shortest, longest = float(full), float(full), float(full)
    if n_short and allocator:
        (so_far, at_most), least = found.lengths / full, max(paid, 1) / state.n_tasks
        shortest = max(full * mean_range(so_far.sum(), len(so_far), (1, 1))[0], min(least, full))
        longest = max(full * mean_range(at_most.sum(), len(at_most), (1, 1))[1], shortest)
        length = float(np.clip(full * at_most.mean() if len(at_most) else full, shortest, longest))
    ends = (paid + min(to_come, room)) / length, (paid + room) / shortest, paid / longest
    return length, within(*(1 - end / state.n_tasks for end in ends))
