"""What the control tasks and the audit say about the labels."""

from typing import NamedTuple

import numpy as np

from crowdbayes.campaign.allocator import Allocator
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.tasks import CONTROL, ENDED, SAMPLED, filled, marked
from crowdbayes.kernels.arrays import Reals
from crowdbayes.kernels.sequential import decide
from crowdbayes.retirement.policy import OPEN, RETIRED

ENOUGH = 10  # tasks, before a figure is said to rest on them
BELIEF = 3.0  # the model's own word counts as this many observed errors


class Checks(NamedTuple):
    """Each array has an entry for each task of a uniform sample, judged by the latest model."""

    lengths: Reals  # (2, control tasks): the answers of each so far, and the most that it can end with
    differs: Reals  # finished control tasks: whether the label where it would have stopped is not its final one,
    doubted: Reals  # the chance, given all of its answers, that the former is wrong,
    foreseen: Reals  # and that chance as it stood then
    wrong: Reals  # audited tasks: whether the expert overruled the crowd,
    expected: Reals  # and the model's chance of that

    @property
    def basis(self) -> str:
        return "experts" if len(self.wrong) >= ENOUGH else "crowd" if len(self.doubted) >= ENOUGH else "model"

    @property
    def errors(self) -> Reals:
        """The sample that the basis names."""
        return {"experts": self.wrong, "crowd": self.doubted, "model": np.zeros(0)}[self.basis]

    @property
    def ratio(self) -> float:
        """Real errors for each one that the model expects."""
        expected = {"experts": self.expected, "crowd": self.foreseen, "model": np.zeros(0)}[self.basis]
        return float((self.errors.sum() + BELIEF) / (expected.sum() + BELIEF))


NONE = Checks(np.zeros((2, 0)), *np.zeros((5, 0)))


def checks(ledger: Ledger, allocator: Allocator) -> Checks:
    goal, state = allocator.goal, ledger.state
    shares = goal.shares(state.n_tasks)
    tasks = ledger.select(f"WHERE (flags & {CONTROL} AND draw < ?) OR (flags & {SAMPLED} AND draw >= 1 - ?)", *shares)

    control = tasks[marked(tasks, CONTROL) & ~filled(tasks["verdict"])]
    used, ended = control["answers_used"], marked(control, ENDED)
    lengths = np.minimum([used, np.where(ended, used, goal.length)], goal.length).astype(float)
    done = control[(control["stopped"] > 0) & (control["status"] != OPEN) & (ended | (used >= goal.length))]
    answers, early = ledger.answers(done), done.copy()
    early["probas"] = ledger.judge.whole(done, answers, done["stopped"]).probas
    early["status"], early["answers_used"] = OPEN, done["stopped"]
    allocator.conclude(early, np.ones(len(early), bool), state)
    retired = early["status"] == RETIRED
    then, final = early["probas"][retired], ledger.judge.whole(done, answers).probas[retired]
    label = decide(then)[0]
    differs, doubted = label != decide(final)[0], 1 - final[np.arange(len(label)), label]

    audited = tasks[marked(tasks, SAMPLED) & filled(tasks["verdict"])]
    crowd = ledger.judge.whole(audited, ledger.answers(audited)).probas
    wrong = decide(crowd)[0] != decide(audited["probas"])[0]
    return Checks(lengths, differs * 1.0, doubted, 1 - then.max(axis=1), wrong * 1.0, 1 - crowd.max(axis=1))
