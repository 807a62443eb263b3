"""Finds a threshold that an audit supports, by Learn-then-Test."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted, real, warn
from crowdbayes.base.judge import Case
from crowdbayes.base.model import Model, Table, Truth, answer_kind, fitted, judge_of
from crowdbayes.base.policy import OPEN, RETIRED, Policy
from crowdbayes.data.books import locate, text
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals
from crowdbayes.stopping.certificate import Certificate
from crowdbayes.stopping.retirement import policy_for

# Thresholds in log-odds, from strict to loose: those that are tested, and those at which the tests may start.
LADDER = np.concatenate([np.arange(26, 10, -1), np.arange(10, 6, -0.25), np.arange(60, -1, -1) / 10]).tolist()
STARTS = np.concatenate([np.arange(26, 6, -0.25), np.arange(300, -1, -1) / 50]).tolist()
LATEST_START = 0.4  # the share of tasks retired, since an over-confident model sees no risk in starting later
HOPE = 0.8  # times the error that the model expects. Real errors fall more slowly with the threshold than it thinks


class Rung(NamedTuple):
    """The audit under one threshold for each class."""

    thresholds: Reals
    n_retired: int
    errors: Offsets  # of each binomial test,
    trials: Offsets  # and its size
    doubt: float  # the error that the model itself expects among the retired
    answers_used: float


class Walked(NamedTuple):
    loss: Reals
    confidence: Reals
    used: Codes
    status: Codes


def certify(
    model: Model,
    data: Table,
    truth: "Truth | None" = None,
    *,
    error: float = 0.05,
    confidence: float = 0.95,
    per_class: bool = False,
    min_answers: int = 1,
    max_answers: int | None = None,
    task_prior: pd.DataFrame | None = None,
    machines: pd.DataFrame | None = None,
    workers: pd.DataFrame | None = None,
) -> Certificate:
    """Finds the loosest threshold at which, with the given confidence, the error among retired tasks is at most error.

    Args:
        model: With a `Survey` or `Workflow`, an error is a subject with anything wrong in a required question.
            With marks it is a share of an image's objects, and the bound is then Bentkus's.
        data: The answers to a random sample of tasks that the model was not fitted on.
        truth: Their true classes. Without it, only disagreement with the full crowd is bounded.
        max_answers: The certificate's own is never more than the audit's tasks can speak for. With 0 it covers the
            labels of the machines alone.
        per_class: Bound instead, for every class at once, the share of its tasks that are retired as another.
    """
    real("error", error, 0, 1, "()")
    real("confidence", confidence, 0, 1, "()")
    judge = judge_of(fitted(model))
    if per_class and not judge.has_classes:
        raise InputError(f"per_class is for classes and grades, and not for {answer_kind(model)}")
    if max_answers == 0 and machines is None and task_prior is None:
        raise InputError("with max_answers=0 only machines can label a task; pass their predictions")
    least = None if (min_answers, max_answers) == (1, 0) else min_answers
    policy, case = policy_for(judge, 0.5, least, max_answers), judge.case(data, workers, task_prior, machines)
    (sides, loss), answers = case.audited(truth), case.answers
    audited = sides >= 0
    # A loss between 0 and 1 has at most e times the tail of a binomial (Bentkus 2004).
    sureness = 1 - (1 - confidence) / math.e if judge.partly_right else confidence

    def walk(rule: Policy) -> Walked:
        stops = case.stops(rule)
        return Walked(loss(stops), stops.probas.max(axis=1), stops.used, stops.status)

    if not audited.any():
        raise InputError("there are no audit tasks: none has both answers and truth")
    if len(seen := answers.tasks[audited & (locate(answers.tasks, judge.taught()[0]) >= 0)]):
        raise InputError(
            f"the model was fitted on {counted(len(seen), 'audit task')} ({listed(seen, 3)}); "
            "audit a random sample of tasks that took no part in the fit"
        )
    if not audited.all():
        warn(f"{counted(int((~audited).sum()), 'task')} without truth took no part; the others must be a random sample")
    actual = sides[audited]
    # For each class, Wald's test: a threshold on the likelihood ratio, which spares a rare class from the prior.
    prior = np.clip(judge.prior, 1e-6, 1 - 1e-6)
    shifts = np.log(prior / (1 - prior)) if per_class else np.zeros(len(prior))

    def at(level: float) -> Policy:
        return replace(policy, thresholds=_rounded(np.clip(level + shifts, 0, LADDER[0])))

    policy = replace(policy, most=_covered(at, case, audited, error, per_class))
    if max_answers is not None and policy.most < max_answers:
        warn(f"few audit tasks have {max_answers:,} answers, so the certificate has max_answers={policy.most}")

    @cache
    def rung(level: float) -> Rung:
        rule = at(level)
        lost, chance, used, status = (values[audited] for values in walk(rule))
        retired, unknown = status == RETIRED, status == OPEN  # more answers could have retired these, and wrongly
        wrong, n = unknown + retired * lost, int((retired | unknown).sum())
        errors, trials = (
            np.ceil(np.bincount(actual, wrong, len(prior)) - 1e-9).astype(np.int64),
            np.bincount(actual, minlength=len(prior)),
        )
        if not per_class:
            errors, trials = errors.sum(keepdims=True), np.array([n])
        doubt = float(((1 - chance[retired]).sum() + unknown.sum()) / max(n, 1))
        return Rung(rule.thresholds, int(retired.sum()), errors, trials, doubt, float(used.mean()))

    def bound(level: float) -> float:
        return float(upper_bound(rung(level).errors, rung(level).trials, sureness).max())

    fewest = least_trials(0, error, sureness)
    start = LADDER[0] if per_class else _start(rung, len(actual), error, sureness, fewest)
    tested = [start, *(level for level in LADDER if level < start)]
    passed = list(takewhile(lambda level: bound(level) <= error, tested))
    level = passed[-1] if passed else start
    found, reason, more_gold = rung(level), "", 0
    if not (passed and found.n_retired):
        failed = rung(tested[min(len(passed), len(tested) - 1)])
        reason, more_gold = _shortfall(failed, error, sureness, judge.sides if per_class else None)
        if len(actual) < fewest and not per_class:  # no threshold could have passed, so ask what the best one lacks
            reason = f"the audit has too few tasks ({len(actual):,}; even with no error, {fewest:,} must retire)"
            more_gold = min(_shortfall(rung(level), error, sureness, None)[1] for level in LADDER)
    by_class = dict(zip(map(text, judge.sides), found.thresholds.tolist(), strict=True))
    return Certificate(
        threshold=None if reason else by_class if per_class else float(found.thresholds[0]),
        error=float(error),
        confidence=float(confidence),
        per_class=bool(per_class),
        min_answers=policy.least,
        max_answers=policy.most,
        task_prior=task_prior is not None or machines is not None,
        model=judge.fingerprint(),
        has_truth=truth is not None,
        n_audit=len(actual),
        n_retired=found.n_retired,
        n_errors=int(found.errors.sum()),
        error_bound=bound(level),
        answers_used=found.answers_used,
        reason=reason,
        more_gold=more_gold,
    )


def upper_bound(errors: Any, trials: Any, confidence: float) -> Reals:
    """Clopper and Pearson's one-sided bound."""
    from scipy.special import betaincinv

    bound = betaincinv(errors + 1, np.maximum(trials - errors, 1), confidence)
    return np.asarray(np.where(errors < trials, bound, 1.0))


def least_trials(errors: int, error: float, confidence: float) -> int:
    from scipy.special import bdtrin

    return math.ceil(float(bdtrin(errors, 1 - confidence, error)) - 1e-7)


def _rounded(log_odds: Reals) -> Reals:
    """Thresholds that a person can copy: 1 - threshold has three significant digits."""
    return np.array([round(1 - float(f"{1 / (1 + np.exp(value)):.3g}"), 15) for value in log_odds])


def _covered(at: Callable[[float], Policy], case: Case, audited: Flags, error: float, per_class: bool) -> int:
    """The most answers that the audit speaks for, chosen without the truth.

    A task that runs out of answers sooner, undecided, counts as an error. Those may use up a tenth of the error.
    """
    sizes, limits = case.answers.sizes[audited], at(0)

    def decided(level: float) -> Flags:
        return np.asarray(case.stops(at(level)).status[audited] == RETIRED)

    start = 0 if per_class else bisect_left(LADDER, LATEST_START, hi=len(LADDER) - 1, key=lambda x: decided(x).mean())
    short = np.append(np.sort(sizes[~decided(LADDER[start])]), sizes.max())
    return int(np.clip(short[min(int(error / 10 * len(sizes)), len(short) - 1)], max(limits.least, 1), limits.most))


def _start(rung: Callable[[float], Rung], n_audit: int, error: float, confidence: float, fewest: int) -> float:
    """Where the tests begin, chosen without the truth: the threshold that the model thinks likeliest to pass.

    A stricter one retires too few tasks to prove anything, and a looser one errs too often.
    """
    from scipy.stats import binom

    def first_with(n: float) -> int:
        return bisect_left(STARTS, min(n, rung(STARTS[-1]).n_retired), key=lambda level: rung(level).n_retired)

    levels = STARTS[first_with(fewest) : first_with(max(fewest, LATEST_START * n_audit)) + 1]
    sizes, doubts = np.array([(rung(level).n_retired, rung(level).doubt) for level in levels]).T
    chances = binom.cdf(binom.ppf(1 - confidence, sizes, error) - 1, sizes, HOPE * doubts)
    return float(max(zip(chances, levels, strict=True), key=lambda pair: (pair[0], -pair[1]))[1])


def _shortfall(failed: Rung, error: float, confidence: float, classes: pd.Index | None) -> tuple[str, int]:
    """Why the first test failed, and how many more tasks it would take if every one of them retired correctly."""
    errors, trials = failed.errors, failed.trials
    lacking = np.maximum([least_trials(int(n), error, confidence) for n in errors] - trials, 0)
    worst = int(lacking.argmax())
    if not lacking.any():
        return "no audit task retires at any threshold that is safe", 1
    tasks = counted(int(trials[worst]), "retired task" if classes is None else "task")
    subject = "the audit" if classes is None else f"the class {quoted(classes[worst])}"
    verdict = "too many errors" if errors[worst] > error * trials[worst] else "too few tasks"
    return f"{subject} has {verdict} ({counted(int(errors[worst]), 'error')} among {tasks})", int(lacking.sum())
