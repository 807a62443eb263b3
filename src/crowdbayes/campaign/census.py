"""What a campaign knows of every task, for its totals."""

from crowdbayes.base.policy import OPEN
from crowdbayes.base.tasks import AUDIT, CONTROL, filled, marked
from crowdbayes.base.totals.census import LEAST_SAMPLE, Censuses, Sampling
from crowdbayes.campaign import tables
from crowdbayes.campaign.checks import stops_of
from crowdbayes.campaign.ledger import Ledger


def censuses(ledger: Ledger, sampling: Sampling) -> Censuses:
    """The audit's verdicts are a random sample, but only once none of its tasks is open: the easy ones close first."""
    if sampling.truth is None and sampling.random is None:
        sampling = sampling._replace(random=True)
    judge, tasks = ledger.judge, ledger.select()
    ids, ruled, sampled = tables.ids(ledger, tasks["task"]), filled(tasks["verdict"]), marked(tasks, AUDIT)
    if ledger.allocator:
        sampled &= tasks["draw"] >= 1 - ledger.allocator.goal.shares(len(tasks))[1]
    sampled &= not (tasks["status"][sampled] == OPEN).any()
    cuts: dict[str, int] = {}
    if ledger.allocator and sampling.truth is None and sampling.random and (sampled & ruled).sum() >= LEAST_SAMPLE:
        # No audit task runs on as a control does, so the audit speaks for those only as they would have stopped.
        control = tasks[marked(tasks, CONTROL) & (tasks["stopped"] > 0)]
        cuts = dict(zip(control["task"], stops_of(ledger, ledger.allocator, control), strict=True))
    answers = [own[: cuts.get(name)] for name, own in zip(tasks["task"], ledger.answers(tasks), strict=True)]
    return judge.censuses(tasks, answers, ids, sampled, sampling)
