"""BCCNet, as users meet it."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from torch import nn

from crowdbayes._errors import InputError, counted, one_of, real, warn, whole
from crowdbayes.data.answers import Data, coded
from crowdbayes.data.books import as_list
from crowdbayes.data.priors import TaskPrior
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike, check_destination
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kernels.progress import track
from crowdbayes.kernels.sweep import expected_logs
from crowdbayes.models.base import IterativeEstimator, fit_of, stored, top_labels, with_fit
from crowdbayes.models.bcc import BCC, dirichlet_scorer
from crowdbayes.models.dirichlet_prior import dirichlet_prior
from crowdbayes.models.fitted import Fit
from crowdbayes.models.problem import Problem, pose
from crowdbayes.neural import sound
from crowdbayes.neural.features import Features, Recipe, as_features
from crowdbayes.neural.networks import Standardise, built_in
from crowdbayes.neural.teachers import METHODS, crowd_prior, teacher_for
from crowdbayes.neural.training import (
    DivergedError,
    Run,
    Schedule,
    arrays,
    log_probabilities,
    pick_device,
    seeded,
    set_arrays,
)
from crowdbayes.neural.validation import Judge

GRID = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2)  # the paper searches a grid of learning rates, and does not list its values


@dataclass(eq=False, repr=False)
class BCCNet(IterativeEstimator):
    """Trains a network on noisy answers while it learns each worker's confusions. The network is each task's prior.

    Args:
        network: A module that returns logits, which is copied and not changed; or "mlp" or "lenet5". None takes
            LeNet-5 for images of (channels, height, width) and an MLP for anything else.
        method: "vb" is BCCNet. "em", "crowd_layer" and "majority" are the paper's baselines.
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
    n_iter: int = 200
    tol: float = 1e-4
    patience: int = 15
    learning_rate: float | Sequence[float] | str = 1e-3
    weight_decay: float = 0.05
    batch_size: int = 64
    alpha0: Any = None
    seed: int = 0
    device: Any = "auto"
    progress: bool = False

    def fit(
        self,
        data: Data,
        true_labels: "pd.Series[Any] | Mapping[Any, Any] | None" = None,
        *,
        workers: pd.DataFrame | None = None,
        features: Any = None,
        tasks: Any = None,
        validation: tuple[Any, "pd.Series[Any]"] | None = None,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Fits to answers and features. Tasks that have features and no answers are labelled by the network.

        Args:
            features: A frame indexed by task, an array, a Dataset, or a folder of images or sound clips named by task.
            tasks: The task of each row of an array or Dataset. By default, row i is task i.
            validation: (features, truth) of other tasks, for early stopping. Without it, a tenth of the tasks are
                kept from the network, and it is scored on the likelihood of their answers.
            checkpoint: A file that is written after each epoch. If it exists, the fit resumes from it.
        """
        if features is None:
            raise InputError("BCCNet needs features=; with answers alone, use Consensus or BCC")
        one_of("method", self.method, METHODS)
        answers = coded(data, self.repeats, self.n_jobs)
        source = as_features(features, tasks, answered=answers.tasks)
        source.of(answers.tasks)
        problem = pose(self, answers.with_tasks(source.tasks), true_labels, workers)
        problem.check_gold()
        source, n_classes = source.of(problem.answers.tasks), len(problem.scheme.classes)
        judged = np.flatnonzero((problem.answers.sizes > 0) | (False if problem.gold is None else problem.gold >= 0))
        batch_size, seed = whole("batch_size", self.batch_size, 1), whole("seed", self.seed, 0)
        judge, given = Judge(problem, judged, source, validation, batch_size, seed), self.alpha0
        alpha0 = crowd_prior(problem) if given is None else dirichlet_prior(given, problem.scheme, answers.workers)
        best, history = self._search(problem, source, judged, judge, alpha0, checkpoint)
        network = self._new_network(source.recipe, n_classes)
        set_arrays(network, best["weights"])
        logs = log_probabilities(network, source, np.arange(len(source)), n_classes, self.batch_size)
        factor = judge.calibrate(network, logs)[1]
        counts = problem.sweep().count(best["q"])
        prior = normalised(best["q"][judged].sum(axis=0) + 1) if problem.class_prior is None else problem.class_prior
        scorer = dirichlet_scorer(problem, expected_logs(counts, alpha0)[0], counts, alpha0, np.log(prior))
        details = {
            "alpha0": alpha0,
            "recipe": source.recipe,
            "factor": factor,
            "history": history,
            "best_epoch": best["epoch"],
        }
        scores = history["score"][history["learning_rate"] == best["learning_rate"]].tolist()
        if not best["stalled"]:
            warn(f"BCCNet did not converge in {counted(self.n_iter, 'epoch')}; raise n_iter")
        own = TaskPrior(np.arange(len(source), dtype=np.int32), log_softmax(factor * logs, axis=1))
        self._state = replace(problem, task_prior=own).fit(scorer, counts, scores, best["stalled"], **details)
        self._network = network
        return self

    def predict_proba(
        self,
        data: Data | None = None,
        *,
        workers: pd.DataFrame | None = None,
        task_prior: pd.DataFrame | None = None,
        features: Any = None,
        tasks: Any = None,
    ) -> pd.DataFrame:
        """From features, answers or both. From features alone, the result can serve as task_prior in `retire`."""
        if features is None:
            if data is None:
                raise InputError("pass features=, answers or both")
            return super().predict_proba(data, workers=workers, task_prior=task_prior)
        if task_prior is not None:
            raise InputError("the network is the task prior; pass features or task_prior, not both")
        answers = None if data is None else coded(data, self.repeats, self.n_jobs)
        source = as_features(features, tasks, self._fit.details["recipe"], None if answers is None else answers.tasks)
        if answers is None:
            return self._predicted(source)
        source.of(answers.tasks)
        return super().predict_proba(answers, workers=workers, task_prior=self._predicted(source))

    def predict(self, data: Data | None = None, **kwargs: Any) -> "pd.Series[Any]":
        """Takes the arguments of predict_proba, and returns the most probable class of each task."""
        return top_labels(self.predict_proba(data, **kwargs), self._fit.scorer.scheme)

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
            probas = self._predicted(as_features(windows, recipe=recipe))
        return probas.set_axis(pd.MultiIndex.from_arrays(list(times), names=["start", "end"]))

    def save(self, path: PathLike) -> None:
        own = isinstance(self.network, nn.Module)
        params = self.get_params() | {"network": None if own else self.network, "device": "auto"}
        content = {"model": "BCCNet", "params": params, "own_network": own, "weights": arrays(self.network_)}
        archive.write(path, content | {"crowd": stored(self._crowd_model())})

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

    def _estimate(self, problem: Problem) -> Fit:
        raise InputError("BCCNet needs features=; with answers alone, use Consensus or BCC")

    def _predicted(self, source: Features) -> pd.DataFrame:
        parts = []
        with track("Predicting", len(source), self.progress) as advance:
            for rows in np.array_split(np.arange(len(source)), 1 + len(source) // 1024):
                parts.append(log_probabilities(self._network, source, rows, len(self.classes_), self.batch_size))
                advance(len(rows))
        logits = self._fit.details["factor"] * np.concatenate(parts)
        return self._frame(np.exp(log_softmax(logits, axis=1)), source.tasks)

    def _new_network(self, recipe: Recipe, n_classes: int) -> nn.Module:
        device = pick_device(self.device)
        with seeded(device, self.seed, 0):
            own = isinstance(self.network, nn.Module)
            network: nn.Module = (
                copy.deepcopy(self.network) if own else built_in(self.network, recipe["shape"], n_classes)
            )
        if not any(parameter.requires_grad for parameter in network.parameters()):
            raise InputError("the network has no parameters to train")
        return network.to(device).eval()

    def _search(
        self, problem: Problem, source: Features, judged: Any, judge: Judge, alpha0: Reals, checkpoint: PathLike | None
    ) -> tuple[dict[str, Any], pd.DataFrame]:
        """Trains at each learning rate. Returns the best epoch of all, and the history."""
        wanted = as_list(self.learning_rate) or [None]
        rates = [real("learning_rate", rate, 0, np.inf, "()") for rate in (GRID if wanted == ["grid"] else wanted)]
        common = real("weight_decay", self.weight_decay, 0, 10), self.batch_size, whole("n_iter", self.n_iter, 1)
        stopping = real("tol", self.tol, 0, np.inf, "[)"), whole("patience", self.patience, 1), self.seed
        stride = 1 + len(judge.taught) * int(np.prod(source.recipe["shape"])) // 20_000_000
        sample = source.batch(judge.taught[::stride])
        data = problem.rows, problem.answers.indptr, problem.gold, judge.taught, sample.numpy()
        job = archive.fingerprint([self.method, rates, common[:2], self.seed, alpha0, *data])
        saved = _read_checkpoint(checkpoint, job)
        results, failure = [], None
        for number, rate in enumerate(rates):
            network = self._new_network(source.recipe, len(problem.scheme.classes))
            for module in network.modules():
                if isinstance(module, Standardise):
                    module.adapt(sample)
            teacher = teacher_for(self.method, problem, alpha0)
            run = Run(network, teacher, source, judge.taught, judged, Schedule(rate, *common, *stopping))
            if str(number) in saved:
                run.restore(saved[str(number)])
            with track(f"Training at the learning rate {rate:g}, epoch", self.n_iter, self.progress) as advance:
                advance(len(run.history))
                try:
                    while not run.finished:
                        run.step(judge)
                        advance(1)
                        if checkpoint is not None:
                            saved[str(number)] = run.state()
                            archive.write(checkpoint, {"model": "checkpoint", "job": job, "runs": saved})
                except DivergedError as error:
                    failure = error
                    continue
            history = pd.DataFrame(run.history).assign(learning_rate=rate, epoch=np.arange(len(run.history)) + 1.0)
            results.append((run.best | {"learning_rate": rate, "stalled": run.stalled}, history))
        if failure and not results:
            raise InputError(str(failure))
        if failure:
            warn(f"left one run out: {failure}")
        bests, histories = zip(*results, strict=True)
        return max(bests, key=lambda best: best["score"]), pd.concat(histories, ignore_index=True)

    def _crowd_model(self) -> BCC:
        names = ("alpha0", "classes", "abstain", "label_classes", "class_prior", "repeats", "n_jobs")
        model = BCC(**{name: getattr(self, name) for name in names if getattr(self, name) is not None})
        return with_fit(model, self._fit.content()) if hasattr(self, "_state") else model

    def _with_weights(self, weights: Any) -> Self:
        self._network = self._new_network(self._fit.details["recipe"], len(self.classes_))
        set_arrays(self._network, weights)
        return self


def restore_net(content: dict[str, Any], network: nn.Module | None) -> BCCNet:
    if content["own_network"] and not isinstance(network, nn.Module):
        raise InputError("this model has a network of your own; pass a module of that architecture as network=")
    model = BCCNet(**content["params"] | ({} if network is None else {"network": network}))
    return with_fit(model, content["crowd"]["fit"])._with_weights(content["weights"])  # noqa: SLF001


def _read_checkpoint(path: PathLike | None, job: str) -> dict[str, Any]:
    if path is not None:
        check_destination(path)
    if path is None or not Path(path).exists():
        return {}
    with archive.opened(path, path) as content:
        if content.get("job") != job:
            raise InputError(
                f"{path} is not a checkpoint of this fit, with this data and these settings; name another file"
            )
        return dict(content["runs"])
