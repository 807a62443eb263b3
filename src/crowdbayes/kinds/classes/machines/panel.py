"""What the machines' predictions say of each task, all together."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from crowdbayes._errors import InputError, listed
from crowdbayes.data.predictions import Said
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kinds.classes.consensus.hierarchy import usual_skill

FLOORS, SCALES = (1e-2, 1e-6), (1, 1 / 3)  # a probability is read twice: with and without its extremes
UNTRIED = 0.5  # of a usual vote: all machines together, before anything is known of them


class Panel(NamedTuple):
    """Machine m adds tables[m, its vote], and powers[m] @ `logs` of its probabilities, to a task's log-likelihoods."""

    names: list[str]
    tables: Reals  # (machines, classes, classes)
    powers: Reals  # (machines, 2)
    offset: Reals  # for a task on which any of them speaks
    log_prior: Reals  # of such a task, while it has no vote
    weights: Reals  # by machine: its share of the evidence
    n_tasks: int  # that they were weighed on
    temper: float = 1.0  # the power on the probabilities of a task that has both answers and hints

    @classmethod
    def empty(cls, n_classes: int) -> "Panel":
        even = np.zeros(n_classes)
        return cls([], np.zeros((0, n_classes, n_classes)), np.zeros((0, 2)), even, even, np.zeros(0), 0)

    def check_knows(self, names: Iterable[str]) -> None:
        if unknown := [name for name in names if name not in self.names]:
            known = f"it knows {listed(self.names)}" if self.names else "it was fitted with none"
            raise InputError(
                f"the model has not weighed the machine {listed(unknown)}; {known}. Fit it with their predictions"
            )

    def hints(self, said: Mapping[str, Said], n_tasks: int) -> Reals:
        """(tasks, classes). Machines that it does not know count a little, and only where no other speaks."""
        n_classes, places = len(self.offset), {name: at for at, name in enumerate(self.names)}
        (hints, votes), heard = np.zeros((2, n_tasks, n_classes)), np.zeros((n_tasks, 1), bool)
        for name, own in said.items():
            if (at := places.get(name)) is None:
                votes[own.tasks, own.votes] += 1
                continue
            hints[own.tasks] += self.tables[at, own.votes]
            if self.powers[at].any():
                probas = np.eye(n_classes)[own.votes] if own.probas is None else own.probas
                hints[own.tasks] += np.tensordot(self.powers[at], logs(probas), 1)
            heard[own.tasks] = True
        untried = UNTRIED * usual_skill(n_classes) * normalised(votes)
        hints = np.where(heard, hints + self.offset, untried)
        return np.asarray(hints - hints.max(axis=1, keepdims=True))


def logs(probas: Reals) -> Reals:
    """(2, tasks, classes)."""
    return np.array(
        [scale * np.log(probas + floor / probas.shape[1]) for floor, scale in zip(FLOORS, SCALES, strict=True)]
    )
