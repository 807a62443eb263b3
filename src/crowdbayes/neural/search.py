"""Trains at each learning rate, and resumes from a checkpoint."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from crowdbayes._errors import InputError, real, warn, whole
from crowdbayes.data.books import as_list
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike, check_destination
from crowdbayes.kernels.arrays import Reals
from crowdbayes.kernels.progress import track
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.neural.committee import Anchored, CrossFittedRun, folds_of
from crowdbayes.neural.features import Features
from crowdbayes.neural.networks import Standardise
from crowdbayes.neural.teachers import teacher_for
from crowdbayes.neural.training import (
    DivergedError,
    Run,
    Schedule,
)
from crowdbayes.neural.validation import Judge

GRID = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2)  # the paper searches a grid of learning rates, and does not list its values


def search(
    settings: Any,
    new_network: Callable[[], nn.Module],
    problem: Problem,
    source: Features,
    judge: Judge,
    alpha0: Reals,
    crowd: Fit | None,
    checkpoint: PathLike | None,
) -> tuple[dict[str, Any], pd.DataFrame]:
    """settings is a BCCNet. Returns the best epoch of all, and the history."""
    wanted = as_list(settings.learning_rate) or [None]
    rates = [real("learning_rate", rate, 0, np.inf, "()") for rate in (GRID if wanted == ["grid"] else wanted)]
    common = (
        real("weight_decay", settings.weight_decay, 0, 10),
        settings.batch_size,
        whole("n_iter", settings.n_iter, 1),
    )
    stopping = real("tol", settings.tol, 0, np.inf, "[)"), whole("patience", settings.patience, 1), settings.seed
    stride = 1 + len(judge.taught) * int(np.prod(source.recipe["shape"])) // 20_000_000
    sample = source.batch(judge.taught[::stride])
    data = problem.rows, problem.answers.indptr, problem.gold, judge.taught, sample.numpy()
    job = archive.fingerprint([settings.method, rates, common[:2], settings.seed, alpha0, *data])
    saved = _read_checkpoint(checkpoint, job)
    results, failure = [], None
    for number, rate in enumerate(rates):
        network = new_network()
        for module in network.modules():
            if isinstance(module, Standardise):
                module.adapt(sample)
        schedule = Schedule(rate, *common, *stopping)
        run = (
            CrossFittedRun(network, Anchored(problem, crowd), source, folds_of(problem, settings.seed), schedule)
            if crowd
            else Run(
                network, teacher_for(settings.method, problem, alpha0), source, judge.taught, problem.known, schedule
            )
        )
        if str(number) in saved:
            run.restore(saved[str(number)])
        with track(f"Training at the learning rate {rate:g}, epoch", settings.n_iter, settings.progress) as advance:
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
