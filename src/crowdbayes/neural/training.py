"""One training run: epochs that alternate with the teacher's update, and the state that lets it resume."""

import copy
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from crowdbayes._errors import InputError
from crowdbayes.kernels.arrays import Reals
from crowdbayes.neural.devices import seeded
from crowdbayes.neural.features import Features
from crowdbayes.neural.teachers import Teacher

AVERAGED_EPOCHS = 4  # the network that is kept is a moving average of the weights over about this many epochs
LEAST_STEPS = 8  # a small data set is gone through more than once an epoch, so that it gets this many batches


class Schedule(NamedTuple):
    learning_rate: float
    weight_decay: float
    batch_size: int
    n_iter: int
    tol: float
    patience: int
    seed: int


def logits_of(network: nn.Module, batch: Tensor, n_classes: int) -> Tensor:
    try:
        logits = network(batch.to(next(network.parameters()).device))
    except (RuntimeError, IndexError) as error:
        if isinstance(error, torch.cuda.OutOfMemoryError):
            raise
        raise InputError(f"the network cannot take features of the shape {tuple(batch.shape[1:])}: {error}") from error
    if not isinstance(logits, Tensor) or logits.shape != (len(batch), n_classes):
        returned = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        raise InputError(f"the network must return logits of the shape ({len(batch)}, {n_classes}), not {returned}")
    return logits


def log_probabilities(network: nn.Module, features: Features, rows: Any, n_classes: int, batch_size: int) -> Reals:
    network.eval()
    out = np.empty((len(rows), n_classes))
    with torch.no_grad():
        for start in range(0, len(rows), 4 * batch_size):
            part = slice(start, start + 4 * batch_size)
            out[part] = (
                logits_of(network, features.batch(rows[part]), n_classes).cpu().double().log_softmax(dim=1).numpy()
            )
    return out


class DivergedError(InputError):
    pass


class Run:
    """Trains on the tasks `taught`. `judged` are those and the held-out ones: all that have answers or gold."""

    def __init__(
        self, network: nn.Module, teacher: Teacher, features: Features, taught: Any, judged: Any, schedule: Schedule
    ) -> None:
        self.device = next(network.parameters()).device
        self.network, self.teacher, self.average = network, teacher.to(self.device), copy.deepcopy(network)
        self.features, self.taught, self.judged, self.schedule = features, taught, judged, schedule
        groups = [
            {"params": list(network.parameters()), "weight_decay": schedule.weight_decay},
            {"params": list(teacher.parameters()), "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(
            [group for group in groups if group["params"]], schedule.learning_rate, fused=self.device.type != "mps"
        )
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Any] = {"score": -np.inf, "epoch": 0}

    @property
    def stalled(self) -> bool:
        return self.schedule.tol > 0 and len(self.history) - self.best["epoch"] >= self.schedule.patience

    @property
    def finished(self) -> bool:
        return self.stalled or len(self.history) >= self.schedule.n_iter

    def step(self, score: Callable[[nn.Module, Reals], float]) -> None:
        """One epoch, then one update of the teacher."""
        marks = [time.perf_counter()]
        loss = self._epoch()
        marks.append(time.perf_counter())
        n_classes = self.teacher.q.shape[1]
        log_prior = np.full(self.teacher.q.shape[:2], -np.log(n_classes))
        log_prior[self.judged] = self._judgement()
        if not (np.isfinite(loss) and np.isfinite(log_prior).all()) or loss > 1e4:
            raise DivergedError(
                f"the loss diverged to {loss:.3g} in epoch {len(self.history) + 1}, at the learning rate "
                f"{self.schedule.learning_rate:g}; lower learning_rate, or scale the features"
            )
        marks.append(time.perf_counter())
        self._teach(log_prior)
        marks.append(time.perf_counter())
        value = score(self.average, log_prior)
        seconds = dict(
            zip(("train_seconds", "forward_seconds", "update_seconds"), np.diff(marks).tolist(), strict=True)
        )
        self.history.append({"loss": loss, "score": value, **seconds})
        if value > self.best["score"] + self.schedule.tol:
            self.best = {
                "score": value,
                "epoch": len(self.history),
                "weights": arrays(self.average),
                "q": self.teacher.q.copy(),
            }

    def _judgement(self) -> Reals:
        return log_probabilities(
            self.average, self.features, self.judged, self.teacher.q.shape[1], self.schedule.batch_size
        )

    def _teach(self, log_prior: Reals) -> None:
        self.teacher.update(log_prior)

    def _loss(self, tasks: Any, rng: np.random.Generator) -> Tensor:
        return self.teacher.loss(logits_of(self.network, self.features.batch(tasks), self.teacher.q.shape[1]), tasks)

    def _epoch(self) -> float:
        schedule, epoch = self.schedule, len(self.history)
        rng, n_batches = (
            np.random.default_rng([schedule.seed, epoch]),
            max(1, round(len(self.taught) / schedule.batch_size)),
        )
        passes = range(-(-LEAST_STEPS // n_batches))
        batches = [batch for _ in passes for batch in np.array_split(rng.permutation(self.taught), n_batches)]
        own, averaged = ([*module.parameters()] for module in (self.network, self.average))
        total = torch.zeros((), device=self.device)
        self.network.train()
        with seeded(self.device, schedule.seed, epoch + 1):
            for number, tasks in enumerate(batches, epoch * len(batches)):
                self.optimiser.zero_grad()
                loss = self._loss(tasks, rng)
                loss.backward()  # type: ignore[no-untyped-call]
                self.optimiser.step()
                with torch.no_grad():
                    total += loss
                    for mean, value in zip(averaged, own, strict=True):
                        mean.lerp_(value, max(1 / (AVERAGED_EPOCHS * len(batches)), 4 / (number + 4)))
        for mean_buffer, buffer in zip(self.average.buffers(), self.network.buffers(), strict=True):
            mean_buffer.copy_(buffer)
        return float(total) / len(batches)

    def state(self) -> dict[str, Any]:
        moments = {
            str(at): {name: value.cpu().numpy() for name, value in entry.items()}
            for at, entry in self.optimiser.state_dict()["state"].items()
        }
        modules = {name: arrays(getattr(self, name)) for name in ("network", "average", "teacher")}
        return modules | {"moments": moments, "q": self.teacher.q, "history": self.history, "best": self.best}

    def restore(self, state: dict[str, Any]) -> None:
        for name in ("network", "average", "teacher"):
            set_arrays(getattr(self, name), state[name])
        moments = {
            int(at): {name: torch.tensor(value) for name, value in entry.items()}
            for at, entry in state["moments"].items()
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        self.teacher.q, self.history, self.best = state["q"], state["history"], state["best"]


def arrays(module: nn.Module) -> dict[str, Any]:
    return {name: value.detach().cpu().numpy().copy() for name, value in module.state_dict().items()}


def set_arrays(module: nn.Module, values: dict[str, Any]) -> None:
    try:
        module.load_state_dict({name: torch.tensor(value) for name, value in values.items()})
    except RuntimeError as error:
        raise InputError(
            f"the saved weights are for another architecture: {' '.join(str(error).split())[:300]}"
        ) from None
