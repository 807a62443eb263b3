"""What a project lead should know about a fit, each with what to do about it."""

import numpy as np
import pandas as pd

from crowdbayes._errors import counted, listed, quoted
from crowdbayes.kernels.arrays import Flags, Reals
from crowdbayes.kinds.classes.consensus.fallback import Evidence
from crowdbayes.kinds.classes.consensus.fitting import winners
from crowdbayes.kinds.classes.consensus.roster import Roster
from crowdbayes.kinds.classes.consensus.screening import ONE_VOTE, UNTRUSTED

NEAR_CHANCE = 0.05  # kappa between two votes: each is then under a quarter of the way from guessing to perfect
LEAST_TASKS, MOST_NAMED = 20, 5


def diagnoses(roster: Roster, evidence: Evidence, probas: Reals, workers: pd.Index, changed: Flags) -> list[str]:
    """probas are those of the evidence's sample."""
    problem, sizes, stride, found = roster.problem, roster.n_votes, evidence.sample.stride, []
    if _agreement(evidence.votes, roster) < NEAR_CHANCE:
        found.append(
            "The crowd agrees little more than chance would have it, so many labels will be wrong. "
            "Make the question or its instructions clearer, merge classes that look alike, or screen workers with gold."
        )
    if roster.camps:
        found.append(
            "The workers fall into camps, each of which agrees within itself and hardly with the others. Nothing tells "
            "which is right, so each camp has an equal say in a plain vote. If one is of machines, pass it as machines."
        )
    elif evidence.learned < 0.6 and sizes.sum() < 3 * problem.n_tasks:
        found.append(
            "There are too few answers to tell workers apart, so the labels are close to a plain vote. "
            "Collect three or more answers for a part of the tasks, or have each worker answer some gold."
        )
    elif evidence.learned < 0.6:
        found.append(
            "These answers do not tell workers apart, so the labels are close to a plain vote. "
            + (
                "Each worker gave only a few; have them do more tasks each, or some gold."
                if sizes.sum() < LEAST_TASKS * len(sizes)
                else "More answers would not change that; gold would show whether some workers are better."
            )
        )
    groups = roster.group[: len(workers)]
    for number in np.argsort(-np.bincount(groups[groups >= 0]), kind="stable")[:MOST_NAMED]:
        if len(members := workers[groups == number]) and not roster.camps:
            found.append(
                f"{counted(len(members), 'account')} in copy group {number + 1} ({listed(members, 5)}) make the same "
                "mistakes, and count as one worker. Check whether one person or program is behind them."
            )
    if sizes[roster.trust < UNTRUSTED].sum() > 0.05 * sizes.sum():
        found.append(
            "Many votes are from workers whose answers do not depend on the task, and are left out. "
            "The table of workers marks them as spammers; look at their work before you collect more of it."
        )
    if changed.any():
        found.append(
            f"The skill of {counted(int(changed.sum()), 'worker')} changes over time ({listed(workers[changed], 5)}). "
            "New answers are judged by their latest skill, so fit again as the project goes on."
        )
    theirs = winners(problem.scheme.support(evidence.votes)).sum(axis=0) * stride
    ours = np.bincount(problem.scheme.decide(probas)[0], minlength=len(theirs)) * stride
    gaps = np.abs(ours - theirs) / np.maximum(np.maximum(ours, theirs), 4 * LEAST_TASKS)
    if gaps.max() >= 0.25:
        j, about = int(gaps.argmax()), "about " * (stride > 1)
        found.append(
            f"The model gives the class {quoted(problem.scheme.classes[j])} to {about}{counted(int(ours[j]), 'task')}, "
            f"and the vote to {theirs[j]:,.0f}. Have an expert label some tasks of that class, and pass those as gold."
        )
    return found


def _agreement(votes: Reals, roster: Roster) -> float:
    """Kappa between two votes on a task, each weighed by the trust in its author; 1 where that cannot be told."""
    totals, sizes = votes.sum(axis=1), roster.n_votes
    own = totals.sum() * (roster.weight**2 @ sizes) / (roster.weight @ sizes + 1e-12)
    chance = np.sum(((totals @ votes) / (totals @ totals + 1e-12)) ** 2)
    if np.count_nonzero(totals > ONE_VOTE) < LEAST_TASKS or chance > 0.9:
        return 1.0
    return float(((np.sum(votes**2) - own) / (totals @ totals - own) - chance) / (1 - chance))
