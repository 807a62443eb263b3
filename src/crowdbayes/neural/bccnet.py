"""BCCNet, as users meet it."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from torch import nn

from crowdbayes._errors import CrowdWarning, InputError, counted, one_of, real, warn, whole
from crowdbayes.base.model import Table, Truth, content_of, model_from
from crowdbayes.data.answers import Data, coded
from crowdbayes.data.predictions import prediction_rows, said_of
from crowdbayes.data.priors import TaskPrior
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kernels.progress import track
from crowdbayes.kernels.sweep import expected_logs
from crowdbayes.kinds.classes.bcc import BCC, dirichlet_scorer
from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.classes.dirichlet_prior import dirichlet_prior
from crowdbayes.kinds.classes.estimator import Estimator, IterativeEstimator, fit_of, solved, with_fit
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.machines.network import NETWORK
from crowdbayes.kinds.classes.posing import pose
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.neural import sound
from crowdbayes.neural.committee import MEMBERS, Committee, folds_of, held_out_logs
from crowdbayes.neural.devices import pick_device, seeded
from crowdbayes.neural.features import Encoding, Features, Recipe, as_features
from crowdbayes.neural.networks import built_in
from crowdbayes.neural.search import search
from crowdbayes.neural.teachers import METHODS, crowd_prior
from crowdbayes.neural.training import (
    arrays,
    log_probabilities,
    set_arrays,
)
from crowdbayes.neural.validation import Judge


@dataclass(eq=False, repr=False)
class BCCNet(IterativeEstimator):
    """Trains a network on noisy answers while it learns each worker's confusions. The network is each task's prior.

    Args:
        network: A module that returns logits, which is copied and not changed; or "mlp" or "lenet5". None takes
            LeNet-5 for images of (channels, height, width) and an MLP for anything else.
        method: "vb" is the paper's BCCNet, and "em", "crowd_layer" and "majority" are its baselines. "consensus" is
            more accurate and better calibrated: it has the workers of `Consensus`, and trains five copies of the
            network, so that each task is judged by one that was not trained on it.
        encoder: A pretrained model that turns texts or a folder of images into features, as in `embed`; or "auto" for
            the default. Texts take that without being asked.
        n_iter: The most epochs.
        tol, patience: Training stops after patience epochs in which the score has not risen by tol. tol=0 never stops.
        learning_rate: Adam's; or several, to keep the run with the best score; or "grid" for five from 0.0001 to 0.01.
        alpha0: As in `BCC`. By default it is learned: each worker starts from ten answers a class like the crowd's.
        device: "auto" takes a GPU if there is one.

    Attributes:
        network_: The trained module, from the best epoch.
        history_: By learning rate and epoch: the training loss, the score that `loss_history_` lists, and timings.
    """

    network: Any = None
    _: KW_ONLY
    method: str = "vb"
    encoder: Any = None
    n_iter: int = 200
    tol: float = 1e-4
    patience: int = 15
    learning_rate: float | Sequence[float] | str = 1e-3
    weight_decay: float = 0.05
    batch_size: int = 64
    alpha0: "float | ArrayLike | pd.DataFrame | None" = None
    seed: int = 0
    device: Any = "auto"
    progress: bool = False

    def fit(
        self,
        data: Table,
        true_labels: "Truth | None" = None,
        *,
        workers: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
        features: Any = None,
        tasks: Any = None,
        validation: tuple[Any, "pd.Series[Any]"] | None = None,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Fits to answers and features. Tasks that have features and no answers are labelled by the network.

        Args:
            machines: As in `Consensus.fit`, for the method "consensus".
            features: A frame or a Series of texts indexed by task, an array, a Dataset, or a folder of images or sound
                clips named by task.
            tasks: The task of each row of an array or Dataset. By default, row i is task i.
            validation: (features, truth) of other tasks, for early stopping. Without it, a network is scored on the
                likelihood of the answers to tasks that are kept from it: a tenth, or with "consensus" all in turn.
            checkpoint: A file that is written after each epoch. If it exists, the fit resumes from it.
        """
        if features is None:
            raise InputError("BCCNet needs features=; with answers alone, use Consensus or BCC")
        one_of("method", self.method, METHODS)
        if machines is not None and not self._cross_fitted:
            raise InputError('only method="consensus" takes machines')
        if self.alpha0 is not None and self._cross_fitted:
            raise InputError('method="consensus" learns its prior on the workers, and takes no alpha0')
        answers = coded(data.answers if isinstance(data, Export) else data, self.repeats, self.n_jobs)
        source = as_features(features, tasks, None, answers.tasks, self._encoding)
        source.of(answers.tasks)
        problem = pose(self, answers.with_tasks(source.tasks), true_labels, workers, machines=machines)
        problem.check_gold()
        source, n_classes = source.of(problem.answers.tasks, "machines"), len(problem.scheme.classes)
        batch_size, seed = whole("batch_size", self.batch_size, 1), whole("seed", self.seed, 0)
        with warnings.catch_warnings(action="ignore", category=CrowdWarning):  # the last fit says it all
            crowd = solved(self._blank_crowd_model(), problem) if self._cross_fitted else None
        judge, given = Judge(problem, source, validation, batch_size, seed, crowd), self.alpha0
        alpha0 = crowd_prior(problem) if given is None else dirichlet_prior(given, problem.scheme, answers.workers)
        new_network = partial(self._new_network, source.recipe, n_classes)
        best, history = search(self, new_network, problem, source, judge, alpha0, crowd, checkpoint)
        network, rows = new_network(), np.arange(len(source), dtype=np.int32)
        set_arrays(network, best["weights"])
        if crowd:
            logs = held_out_logs(network, source, rows, folds_of(problem, seed), n_classes, batch_size)
            factor, said = judge.calibrate(network, logs)[1], {NETWORK: said_of(rows, np.exp(logs))}
            fit = solved(self._blank_crowd_model(), replace(problem, machines={**problem.machines, **said}))
        else:
            logs = log_probabilities(network, source, rows, n_classes, batch_size)
            factor = judge.calibrate(network, logs)[1]
            fit = _dirichlet_fit(problem, TaskPrior(rows, log_softmax(factor * logs, axis=1)), best["q"], alpha0)
        details = {"recipe": source.recipe, "factor": factor, "history": history, "best_epoch": best["epoch"]}
        scores = history["score"][history["learning_rate"] == best["learning_rate"]].tolist()
        if not best["stalled"]:
            warn(f"BCCNet did not converge in {counted(self.n_iter, 'epoch')}; raise n_iter")
        self._state = fit._replace(history=scores, converged=best["stalled"], details=fit.details | details)
        self._network = network
        return self

    def predict_proba(
        self,
        data: Data | None = None,
        *,
        workers: pd.DataFrame | None = None,
        task_prior: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
        features: Any = None,
        tasks: Any = None,
    ) -> pd.DataFrame:
        """From features, answers or both. From features alone, the result can serve as task_prior in `retire`."""
        if features is None:
            if data is None and machines is None:
                raise InputError("pass features=, answers or both")
            return super().predict_proba(data, workers=workers, task_prior=task_prior, machines=machines)
        if task_prior is not None:
            raise InputError("the network is the task prior; pass features or task_prior, not both")
        answers = None if data is None else coded(data, self.repeats, self.n_jobs)
        source = as_features(
            features, tasks, self._fit.details["recipe"], None if answers is None else answers.tasks, self._encoding
        )
        if answers is not None:
            source.of(answers.tasks)
        if answers is None and machines is None:
            return self._predicted(source, self._fit.details["factor"])
        if not self._cross_fitted:
            prior = self._predicted(source, self._fit.details["factor"])
            return super().predict_proba(answers, workers=workers, task_prior=prior, machines=machines)
        own = prediction_rows(self._predicted(source, 1.0).add_prefix("p_")).assign(worker=NETWORK)
        both = own if machines is None else pd.concat([prediction_rows(machines), own], ignore_index=True)
        return super().predict_proba(answers, workers=workers, machines=both)

    def predict(self, data: Data | None = None, **kwargs: Any) -> "pd.Series[Any]":
        """Takes the arguments of predict_proba, and returns the most probable class of each task."""
        return super().predict(data, **kwargs)

    def scan(self, recording: PathLike, *, hop: float | None = None) -> pd.DataFrame:
        """Class probabilities along a long recording, indexed by each window's start and end in seconds.

        Windows are as long as the training clips, and hop seconds apart: half a window by default.
        """
        recipe = self._fit.details["recipe"]
        if recipe.get("kind") != "sound":
            raise InputError("only a model that was trained on a folder of sound clips can scan a recording")
        with sound.opened(recording) as file:
            windows = sound.Windows(
                file, recipe["seconds"], real("hop", recipe["seconds"] / 2 if hop is None else hop, 0.001, 3600)
            )
            times = np.array([windows.starts, np.minimum(windows.starts + windows.size, file.frames)]) / file.samplerate
            probas = self._predicted(as_features(windows, recipe=recipe), self._fit.details["factor"])
        return probas.set_axis(pd.MultiIndex.from_arrays(list(times), names=["start", "end"]))

    def save(self, path: PathLike) -> None:
        own = isinstance(self.network, nn.Module)
        params = self.get_params() | {
            "network": None if own else self.network,
            "device": "auto",
            "encoder": self._fit.details["recipe"].get("encoder"),
        }
        content = {"model": "BCCNet", "params": params, "own_network": own, "weights": arrays(self.network_)}
        archive.write(path, content | {"crowd": content_of(self._crowd_model())})

    @property
    def network_(self) -> nn.Module:
        fit_of(self)  # says so if there has been none
        return self._network

    @property
    def history_(self) -> pd.DataFrame:
        return pd.DataFrame(self._fit.details["history"]).astype({"epoch": int}).set_index(["learning_rate", "epoch"])

    @property
    def best_epoch_(self) -> int:
        return int(self._fit.details["best_epoch"])

    @property
    def priors_(self) -> "pd.Series[float]":
        return self._crowd_model().priors_

    @property
    def errors_(self) -> pd.DataFrame:
        return self._crowd_model().errors_

    @property
    def workers_(self) -> pd.DataFrame:
        """As those of `BCC`, or with the method "consensus" of `Consensus`, which include the network."""
        return self._crowd_model().workers_

    @property
    def _cross_fitted(self) -> bool:
        return self.method == "consensus"

    @property
    def _encoding(self) -> Encoding:
        return Encoding(self.encoder, self.device, self.progress)

    def _estimate(self, problem: Problem) -> Fit:
        raise InputError("BCCNet needs features=; with answers alone, use Consensus or BCC")

    def _predicted(self, source: Features, factor: float) -> pd.DataFrame:
        parts = []
        with track("Predicting", len(source), self.progress) as advance:
            for rows in np.array_split(np.arange(len(source)), 1 + len(source) // 1024):
                parts.append(log_probabilities(self._network, source, rows, len(self.classes_), self.batch_size))
                advance(len(rows))
        logits = factor * np.concatenate(parts)
        return self._frame(np.exp(log_softmax(logits, axis=1)), source.tasks)

    def _new_network(self, recipe: Recipe, n_classes: int) -> nn.Module:
        device = pick_device(self.device)
        with seeded(device, self.seed, 0):
            own = isinstance(self.network, nn.Module)
            copies = [
                copy.deepcopy(self.network) if own else built_in(self.network, recipe["shape"], n_classes)
                for _ in range(MEMBERS if self._cross_fitted else 1)
            ]
        network = Committee(copies) if self._cross_fitted else copies[0]
        if not any(parameter.requires_grad for parameter in network.parameters()):
            raise InputError("the network has no parameters to train")
        return network.to(device).eval()

    def _blank_crowd_model(self) -> Estimator:
        names = ("alpha0", "classes", "abstain", "label_classes", "class_prior", "repeats", "n_jobs")
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return Consensus(**given) if self._cross_fitted else BCC(**given)

    def _crowd_model(self) -> Estimator:
        model = self._blank_crowd_model()
        return with_fit(model, self._fit.content()) if hasattr(self, "_state") else model

    def _restored(self, crowd: Estimator, weights: Any) -> Self:
        self._state = fit_of(crowd)
        self._network = self._new_network(self._fit.details["recipe"], len(self.classes_))
        set_arrays(self._network, weights)
        return self


def _dirichlet_fit(problem: Problem, own: TaskPrior, q: Reals, alpha0: Reals) -> Fit:
    counts = problem.sweep.count(q)
    prior = normalised(q[problem.known].sum(axis=0) + 1) if problem.class_prior is None else problem.class_prior
    scorer = dirichlet_scorer(problem, expected_logs(counts, alpha0)[0], counts, alpha0, np.log(prior))
    return replace(problem, task_prior=own).fit(scorer, counts, alpha0=alpha0)


def restore_net(content: dict[str, Any], network: nn.Module | None) -> BCCNet:
    if content["own_network"] and not isinstance(network, nn.Module):
        raise InputError("this model has a network of your own; pass a module of that architecture as network=")
    model = BCCNet(**content["params"] | ({} if network is None else {"network": network}))
    return model._restored(cast(Estimator, model_from(content["crowd"])), content["weights"])  # noqa: SLF001
