"""What a campaign has paid, saved and got wrong."""

from dataclasses import dataclass

import numpy as np

from crowdbayes._errors import counted
from crowdbayes.base.policy import NEEDS_EXPERT, OPEN, RETIRED
from crowdbayes.base.tasks import ENDED
from crowdbayes.campaign import promise
from crowdbayes.campaign.audit import ENOUGH, Audit
from crowdbayes.campaign.changes import changes
from crowdbayes.campaign.checks import NONE, Checks, checks
from crowdbayes.campaign.goal import MOST_ERROR, USUAL_LENGTH
from crowdbayes.campaign.intervals import Interval, mean_range, within
from crowdbayes.campaign.learner import sample, started
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.kernels.sequential import UNLIMITED

FEW = 0.5  # if a smaller share of the settled tasks can retire, the error that was asked for is out of reach
USEFUL = 100  # verdicts, which give an error to within some points
ASK = "`crowdbayes campaign audit FILE -n {}`, or `Campaign.audit`"
LIST = "`crowdbayes campaign experts FILE`, or `Campaign.expert_queue`"


@dataclass(frozen=True, repr=False)
class Summary:
    """What `Campaign.summary` returns. Each interval has an estimate, a low and a high, and holds with 95% confidence
    however often one looks.

    Attributes:
        n_answers: All that were paid for: late ones, repeats, and those to gold and control tasks too.
        cost: The sum of their prices, or None if none has one.
        full_length: The mean answers of a task that runs to the end.
        saving: The share of those answers that the whole campaign will have done without, once it is over.
        error: The share of the labels that the crowd has retired that are wrong, against the truth. Its estimate is
            NaN until experts have judged ten random ones.
        basis: What the error rests on: "experts", or "none".
        n_checked: The verdicts of that sample.
        n_wanted: How many more would measure the error, or verify the one that was asked for, at most.
        n_asked: The audit's tasks that are in the experts' queue.
        target: The error that was asked for, or None.
        verified: Whether verdicts have measured the error, and shown with 90% confidence that any target is kept.
        disagreement: The share of those labels that running to the end would change. It is a floor for the error,
            since it hides what the whole crowd gets wrong. Its estimate is NaN until a control task has finished.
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
    n_wanted: int
    n_asked: int
    target: float | None
    verified: bool
    disagreement: Interval
    warnings: list[str]

    def __repr__(self) -> str:
        cost = "" if self.cost is None else f", costing {self.cost:,.2f}"
        lines = [
            f"{counted(self.n_tasks, 'task')}: {self.n_retired:,} retired, {self.n_open:,} open, "
            f"{self.n_needs_expert:,} for the experts; {counted(self.n_reopened, 'reopening')}.",
            f"Paid for {counted(self.n_answers, 'answer')}, {self.n_answers / max(self.n_tasks, 1):.2f} a task{cost}.",
            f"Saving{' by the end' * bool(self.n_open)}: {self.saving}, against {self.full_length:.3g} answers a task, "
            f"with {counted(self.n_needs_expert, 'task')} left to the experts.",
            *self.on_error(),
        ]
        return "\n".join(lines + self.warnings)

    def on_error(self) -> list[str]:
        """What is known of the error, and what would tell more."""
        lines = [f"Error of the retired labels: {self.error}. {self.standing()}"]
        if not np.isnan(self.disagreement.estimate):
            lines.append(f"Disagreement with the full crowd, a floor for the error: {self.disagreement}.")
        return lines

    def standing(self) -> str:
        """What the error rests on."""
        rests = f"It rests on experts' verdicts on {self.n_checked:,} random tasks."
        aim = "" if self.target is None else f"the {100 * self.target:g}% that was asked for"
        if self.verified:
            return rests + (aim and f" With 90% confidence it is under {aim}.")
        if not self.n_wanted:
            return "No task can retire within the error that was asked for."
        how = f"{self.n_asked:,} wait in the experts' queue: {LIST}"
        if self.n_asked < min(self.n_wanted, ENOUGH) and not (aim and self.n_open):
            how = f"ask for {'them' if aim else 'enough to tell it within some points'} with "
            how += ASK.format(self.n_wanted if aim else USEFUL)
        more = f"{counted(self.n_wanted, 'more verdict')} on random tasks"
        if not aim:
            return f"{more} would measure it; {how}."
        said = f"The labels are unverified: up to {more} would test {aim}; {how}."
        return f"{rests} {said}" if self.basis == "experts" else said


def summary(ledger: Ledger, in_order: bool = True) -> Summary:
    """Answers that are not in their real order cannot show a change."""
    state, db, allocator = ledger.state, ledger.db, ledger.allocator
    found, target = checks(ledger, allocator) if allocator else NONE, allocator.goal.error if allocator else None
    sizes, audit = dict(db.execute("SELECT status, count(*) FROM tasks GROUP BY status")), Audit.of(ledger)
    checked, n_control = audit.sample(state.doubt), len(found.differs)
    n_checked, verified = len(checked.losses), promise.verifies(checked, target)
    differing = found.differs.mean() if n_control else np.nan
    length, saving = _saving(ledger, found)
    warnings = (changes(ledger) if in_order else []) + _out_of_reach(audit, state.doubt, target)
    if allocator and (over := state.n_answers - allocator.goal.answers(state.n_tasks)) > 0:
        warnings.append(
            f"The budget is overspent by {counted(over, 'answer')}, which came for tasks that did not want them. "
            "Take each task off the platform as soon as it is no longer open."
        )
    size = ENOUGH if target is None else promise.audit_size(target)
    [(cost,)] = db.execute("SELECT sum(price) FROM answers")
    return Summary(
        *(state.n_tasks, state.n_open, sizes.get(RETIRED, 0), sizes.get(NEEDS_EXPERT, 0), state.n_reopened),
        *(state.n_answers, cost, length, saving),
        error=checked.error,
        basis="experts" if n_checked >= ENOUGH else "none",
        n_checked=n_checked,
        n_wanted=0 if verified or state.doubt < 0 else max(size - n_checked, ledger.n_sampled() * bool(target), 1),
        n_asked=ledger.n_sampled(),
        target=target,
        verified=verified,
        disagreement=within(differing, *mean_range(found.differs.sum(), n_control)),
        warnings=warnings,
    )


def _out_of_reach(audit: Audit, doubt: float, target: float | None) -> list[str]:
    if target is None or len(audit.doubts) < USEFUL or (share := np.mean(audit.doubts <= doubt)) >= FEW:
        return []
    by = "the verdicts" if audit.measured else "the model's own word"
    half, every = (max(promise.attainable(audit, part), target + 0.01) for part in (FEW, 1))
    other = f"An error of {half:.0%} could be kept for half of them" + f", and {every:.0%} for all" * (
        every <= MOST_ERROR
    )
    other += "; change it with `crowdbayes campaign aim FILE --error P`, or `Campaign.aim`."
    wrong = audit.reliability.errors(audit.doubts).mean()
    return [
        f"An error of {100 * target:g}% is out of this crowd's reach: by {by}, its labels are about {wrong:.0%} wrong, "
        f"so {1 - share:.0%} of those that it settles go to the experts. {other * (half <= MOST_ERROR)}".strip()
    ]


def _saving(ledger: Ledger, found: Checks) -> tuple[float, Interval]:
    """With the mean length of a task that runs to the end, which only the control tasks show if some end sooner."""
    state, allocator, most = ledger.state, ledger.allocator, ledger.policy.most
    full = allocator.goal.length if allocator else max(most, 1) if most < UNLIMITED else USUAL_LENGTH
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
