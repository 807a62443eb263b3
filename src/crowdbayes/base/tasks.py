"""What a campaign holds of each task, as a structured array."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbayes.base.policy import RETIRED
from crowdbayes.kernels.arrays import Flags, Reals

Tasks = NDArray[np.void]

CONTROL = 1  # runs to the end, however sure its label
GOLD = 2  # its class was known from the start, and its answers test the workers
AUDIT = 4  # goes to the experts even if the crowd settles it
SAMPLED = 8  # and that is the only reason why it did
ENDED = 16  # can get no more answers
UNSURE = 32  # must not retire yet, whatever another answer costs
GUIDED = 64  # has machines' predictions or features
CONFIRMED = 128  # its verdict is meant, however far it is from the answers
DISPUTED = 256  # experts differ on it, so it waits for a lead

FIELDS = {
    "task": object,
    "status": np.int32,
    "answers_used": np.int32,
    "prior": object,  # its own probabilities before any answer, as stored, or None
    "verdict": object,  # an expert's label as text, or None
    "n_answers": np.int32,  # stored: with those that came late or were repeats
    "votes": float,  # those of the answers used, each counted by its worth
    "value": float,  # of another answer; the open tasks are offered and given up in this order
    "draw": float,  # uniform in [0, 1): it chooses the samples, and breaks ties
    "flags": np.int32,
    "stopped": np.int32,  # for a control task, the answers after which any other would have stopped, or 0
    "label": object,  # as text; or None, where probas says it
    "stake": float,  # what an error in it would cost
}
LOTS = 4096


@cache
def task_dtype(n_sides: int) -> np.dtype[np.void]:
    return np.dtype([*FIELDS.items(), ("probas", float, (n_sides,))])


def blank(names: Sequence[str], probas: Reals) -> Tasks:
    """Open tasks without answers."""
    tasks = np.zeros(len(names), task_dtype(len(probas)))
    tasks["task"], tasks["prior"], tasks["verdict"], tasks["probas"] = object_array(names), None, None, probas
    tasks["label"], tasks["stake"] = None, 1
    return tasks


def joined(parts: Sequence[Tasks], n_sides: int) -> Tasks:
    whole, start = np.empty(sum(map(len, parts)), task_dtype(n_sides)), 0
    for part in parts:  # np.concatenate takes long over the fields' types
        whole[start : (start := start + len(part))] = part
    return whole


def marked(tasks: Tasks, flags: int) -> Flags:
    return np.asarray(tasks["flags"] & flags > 0)


def lots(tasks: Tasks) -> Reals:
    """Uniform in [0, 1), and unrelated to the samples. Ids often follow the class, so they must not break ties."""
    return np.asarray(tasks["draw"] * LOTS % 1)


def filled(values: NDArray[Any]) -> Flags:
    """Which of the priors or verdicts are there."""
    return values.astype(bool)


def informed(tasks: Tasks) -> Flags:
    """Whether anything but the class proportions speaks of a task before its answers."""
    return filled(tasks["prior"]) | marked(tasks, GUIDED)


def unlabelled(tasks: Tasks) -> Flags:
    """Those of which nothing is known."""
    unanswered = (tasks["answers_used"] == 0) & (tasks["status"] != RETIRED)
    return np.asarray(unanswered & ~informed(tasks) & ~filled(tasks["verdict"]))


def packed(probas: Any) -> list[bytes]:
    return list(np.ascontiguousarray(probas, "<f8").view(f"V{8 * probas.shape[1]}").ravel().tolist())


def unpacked(blobs: Any, n_sides: int) -> Reals:
    return np.frombuffer(b"".join(blobs), "<f8").reshape(-1, n_sides)


def object_array(values: Sequence[Any]) -> NDArray[Any]:
    return np.fromiter(values, object, len(values))
