"""BCC and Dawid-Skene. Answers are (task, worker, label) triples of integers, and label j names class j."""

import numpy as np
from scipy.special import digamma, gammaln, softmax, xlogy


def log_beta(alpha):
    return gammaln(alpha).sum(axis=-1) - gammaln(alpha.sum(axis=-1))


def vote_shares(answers, n_tasks, n_classes, gold):
    q = np.zeros((n_tasks, n_classes))
    for task, _, label in answers:
        if label < n_classes:
            q[task, label] += 1
    for task in range(n_tasks):
        q[task] = q[task] / q[task].sum() if q[task].any() else 1 / n_classes
    return with_gold(q, gold)


def with_gold(q, gold):
    for task, known in gold.items():
        q[task] = np.arange(q.shape[1]) == known
    return q


def counts(answers, q, shape):
    total = np.zeros(shape)
    for task, worker, label in answers:
        total[worker, :, label] += q[task]
    return total


def posterior(answers, log_pi, f, gold):
    scores = f.copy()
    for task, worker, label in answers:
        scores[task] += log_pi[worker, :, label]
    return with_gold(softmax(scores, axis=1), gold)


def bcc(answers, n_tasks, alpha0, n_iter, gold, task_prior=None):
    """alpha0 is (workers, classes, labels). Returns q and the bound after each iteration."""
    q = vote_shares(answers, n_tasks, alpha0.shape[1], gold)
    alpha, nu0, bounds = alpha0 + counts(answers, q, alpha0.shape), q.sum(axis=0), []
    nu = nu0 + q.sum(axis=0)
    for _ in range(n_iter):
        log_pi = digamma(alpha) - digamma(alpha.sum(axis=2, keepdims=True))
        f = np.tile(digamma(nu) - digamma(nu.sum()), (n_tasks, 1)) if task_prior is None else np.log(task_prior)
        q = posterior(answers, log_pi, f, gold)
        alpha, nu = alpha0 + counts(answers, q, alpha0.shape), nu0 + q.sum(axis=0)
        prior_term = log_beta(nu) - log_beta(nu0) if task_prior is None else (q * f).sum()
        bounds.append((log_beta(alpha) - log_beta(alpha0)).sum() - xlogy(q, q).sum() + prior_term)
    return q, bounds


def dawid_skene(answers, n_tasks, shape, n_iter, gold):
    q = vote_shares(answers, n_tasks, shape[1], gold)
    for _ in range(n_iter):
        pi = np.maximum(counts(answers, q, shape), 1e-10)
        pi /= pi.sum(axis=2, keepdims=True)
        q = posterior(answers, np.log(pi), np.tile(np.log(q.mean(axis=0)), (n_tasks, 1)), gold)
    return q


def worker_step(counts, named, pattern, mean, precisions, traits, quirks, near=None):
    """Consensus' Newton steps for one worker, whose counts are (votes, classes). Returns traits, quirks and log P."""
    points = np.eye(counts.shape[1])[named] if near is None else near
    skill, bias, given = traits[0], traits[1:].copy(), counts.sum(axis=0)

    def chances():
        return softmax(pattern + skill * points + bias[:, None] + quirks, axis=0)

    right = (chances() * points).sum(axis=0)
    slope = (counts * points).sum() - given @ right - precisions[0] * (skill - mean[0])
    skill += np.clip(slope / (given @ ((chances() * points**2).sum(axis=0) - right**2) + precisions[0]), -1, 1)
    p = chances()
    slope = (counts - given * p).sum(axis=1) - precisions[1] * (bias - mean[1:])
    bias += np.clip(slope / (2 * (given * p * (1 - p)).sum(axis=1) + precisions[1]), -1, 1)
    bias -= (bias - mean[1:]).mean()
    p = chances()
    slope = counts - given * p - precisions[2] * quirks
    quirks = quirks + np.clip(slope / (2 * given * p * (1 - p) + precisions[2]), -1, 1)
    return np.append(skill, bias), quirks, np.log(chances())
