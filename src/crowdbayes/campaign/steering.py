"""Sets a campaign's rule, so that it keeps the error that was asked for."""

import numpy as np

from crowdbayes.base.tasks import Tasks
from crowdbayes.campaign import promise
from crowdbayes.campaign.allocator import Allocator
from crowdbayes.campaign.audit import Audit
from crowdbayes.campaign.checks import checks
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.kernels.arrays import Reals


def error_ratio(ledger: Ledger, allocator: Allocator, audit: Audit) -> float:
    """Real errors for each one that the model expects."""
    if not audit.measured:
        return checks(ledger, allocator).ratio
    return float((audit.reliability.errors(audit.doubts).sum() + 1e-9) / (audit.doubts.sum() + 1e-9))


def steer(ledger: Ledger, allocator: Allocator, tasks: Tasks, waiting: Reals, target: float, ratio: float) -> None:
    """tasks are those that are not open, as `Audit.of` takes them, and waiting the draws of the others."""
    state, goal, audit = ledger.state, allocator.goal, Audit.of(ledger, tasks)
    spent, counted = ledger.n_audited(), goal.shares(state.n_tasks)[1]
    if 0 < state.depth_tasks < state.n_tasks:
        state.forgiven += (spent - state.forgiven) * (1 - state.depth_tasks / state.n_tasks)
    left = max(promise.audit_size(target), 2 * counted * state.n_tasks) - spent + state.forgiven
    means = promise.Means(target, np.sort(1 - waiting), left, counted)
    found = promise.rule(audit, means, _trusted(audit, target / ratio))
    if goal.audit == 0:
        found = promise.Rule(found.doubt, 0.0, False)
    state.doubt, state.depth, state.asking, state.depth_tasks = *found, state.n_tasks


def _trusted(audit: Audit, error: float) -> float:
    """The greatest doubt at which tasks can retire, if by the model's own word those that do are to meet the error."""
    doubts = np.sort(audit.doubts)
    met = np.count_nonzero(np.cumsum(doubts) <= error * np.arange(1, len(doubts) + 1))
    return 1.0 if met == len(doubts) else max(float(doubts[met]) * (1 - 1e-9), error)
