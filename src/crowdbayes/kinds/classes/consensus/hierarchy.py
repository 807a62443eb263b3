"""The workers' matrices, pooled from worker to group to crowd with strengths that are learned from the data."""

import numpy as np

from crowdbayes import _core
from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Reals
from crowdbayes.kernels.runner import CHUNK, run, spans
from crowdbayes.kinds.classes.consensus.design import Term

# All in log-odds. A variance starts at its guess, which keeps the weight of one observation.
SKILL_GUESS, BIAS_GUESS, QUIRK_GUESS, EFFECT_GUESS = 0.5, 0.1, 0.02, 0.01
PATTERN_VARIANCE = 0.25  # how far the crowd's errors stray from even, before the data says more
ONE_WAY_VARIANCE = 0.03  # and from being mutual. Left free, a class drifts to where the tasks cluster
LEANING_GUESS = 0.1  # among grades: of the bias for a label that is one standard deviation up the scale
POWERS, POWER_VARIANCE = (0.1, 2.0), 0.5  # to which the size of a miss is raised; of the prior on its logarithm
USUAL_ACCURACY, LEVEL_VARIANCE = 0.75, 2.0  # the prior on the crowd's skill


def usual_skill(n_classes: int) -> float:
    """The log-odds of the right label against any one wrong label, at the usual accuracy."""
    return float(np.log(USUAL_ACCURACY / (1 - USUAL_ACCURACY) * max(n_classes - 1, 1)))


class Hierarchy:
    """The parameters of src/core/workers.pxi, and of their priors. A worker's traits are their skill and biases."""

    def __init__(
        self,
        scheme: Scheme,
        known: Reals,
        terms: list[Term],
        skill: float,
        members: Reals,
        n_jobs: int | None,
        n_known: float = 0.0,
    ) -> None:
        """known holds the effects on each worker's traits that are given, and not learned. members is how many
        workers each row stands for, and counts are those of one of them. Such a row has no traits of its own.
        n_known is the effective number of parameters that were fitted to find known."""
        self.votes = np.flatnonzero(scheme.label_class >= 0).astype(np.int32)
        self.named, self.terms, self.n_jobs = scheme.label_class[self.votes], terms, n_jobs
        n_workers, n_votes, n_classes = len(known), len(self.votes), len(scheme.classes)
        self.members, self._own = members[:, None], members[:, None] == 1
        self._n_known = n_known
        self.level = skill  # the crowd's skill
        self.pattern = np.zeros((n_votes, n_classes))
        self.effects = [np.zeros((term.size, 1 + n_votes)) for term in terms]
        self.effect_variances = np.full((len(terms), 2), 0.2)  # of each term's effects on skill and on bias
        self.variances = np.array([SKILL_GUESS, BIAS_GUESS, QUIRK_GUESS])
        self.traits = known.copy()
        self.traits[:, 0] += skill
        self.means = self.traits.copy()
        self.quirks = np.zeros((n_workers, n_votes, n_classes)) if n_votes > 2 else None  # else traits say it all
        self.information, self._working = np.zeros_like(self.traits), np.zeros_like(self.traits)
        self.table = np.zeros((n_workers, len(scheme.labels), n_classes))  # abstentions stay 0
        self.scheme, self.power, self.nearness = scheme, 1.0, scheme.nearness()
        self.leanings, self.leaning_variance = np.zeros(n_workers), LEANING_GUESS

    def update(self, counts: Reals, observed: float) -> None:
        """One step toward the posterior mode, given the expected counts.

        observed is the share of the counts' information that is real, seeing that the classes are only estimated.
        """
        precisions, graded = 1 / self.variances, self.scheme.rank is not None
        near = self.nearness[self.votes] if graded else None

        def step(span: slice) -> tuple[Reals, float, float]:
            crowd = np.zeros((2, *self.pattern.shape))
            return crowd, *_core.refit_workers(
                counts[span],
                self.members[span, 0],
                self.votes,
                self.named,
                self.pattern,
                self.means[span],
                precisions,
                self.traits[span],
                None if self.quirks is None else self.quirks[span],
                self.information[span],
                self._working[span],
                crowd,
                self.table[span],
                near,
            )

        parts = run(step, spans(len(counts), max(CHUNK // 4 // self.pattern.size, 32)), self.n_jobs)
        (slope, curve), squares, effective = (np.sum(values, axis=0) for values in zip(*parts, strict=True))
        self._update_pattern(slope, curve)
        self._n_quirks = float(effective)
        self.variances[2] = (squares + QUIRK_GUESS) / (observed * effective + 1)
        self._update_priors(observed)
        if graded:
            self._update_power(curve)

    @property
    def n_fitted(self) -> float:
        """The effective number of the workers' parameters."""
        signal = self._own * self._by_trait(self.variances) * self.information
        skill, *biases = np.einsum("kt->t", signal / (1 + signal))
        return float(skill + (sum(biases) + self._n_quirks) * (1 - 1 / len(biases))) + self._n_known

    def _update_pattern(self, slope: Reals, curve: Reals) -> None:
        if not np.array_equal(self.named, np.arange(slope.shape[1])):  # labels and classes do not pair off
            self.pattern += _step(slope - self.pattern / PATTERN_VARIANCE, 2 * curve + 1 / PATTERN_VARIANCE)
            return
        for sign, variance in ((1, PATTERN_VARIANCE), (-1, ONE_WAY_VARIANCE)):
            pull = slope - self.pattern / variance
            self.pattern += _step((pull + sign * pull.T) / 2, 2 * np.maximum(curve, curve.T) + 1 / variance)

    def _update_power(self, curve: Reals) -> None:
        """Near 0 all misses are alike, as among plain classes. At 2 they are normally distributed.

        Whatever of the pattern the power and the crowd's skill can express is moved into them.
        """
        near, weight = self.nearness[self.votes], curve / (1 + curve * PATTERN_VARIANCE) + 1e-9
        along = self.level * (self.scheme.nearness(self.power * np.exp(1e-4))[self.votes] - near) / 1e-4
        features = np.array([near, along])
        features -= np.sum(features * weight, axis=1, keepdims=True) / weight.sum(axis=0)
        firmness = np.einsum("avj,bvj,vj->ab", features, features, weight) + np.diag(
            [1 / LEVEL_VARIANCE, 1 / POWER_VARIANCE]
        )
        pull = np.einsum("avj,vj,vj->a", features, self.pattern, weight) - [0, np.log(self.power) / POWER_VARIANCE]
        shift, step = np.clip(np.linalg.solve(firmness, pull), -0.5, 0.5) / 2
        self.power = float(np.clip(self.power * np.exp(step), *POWERS))
        self.nearness = self.scheme.nearness(self.power)
        moved = (self.level + shift) * self.nearness[self.votes] - self.level * near
        self.pattern -= moved - np.sum(moved * weight, axis=0) / weight.sum(axis=0)
        self.level += shift
        self.means[:, 0] += shift
        self.traits[:, 0] += shift

    def _update_leanings(self, pull: Reals, weight: Reals, kept: Reals) -> None:
        """A worker who is harsh or lenient has biases that fall or rise along the scale."""
        assert self.scheme.rank is not None
        rank = self.scheme.rank[self.named]
        line = np.append(0, (rank - rank.mean()) / rank.std())
        curve, own = weight @ line**2, self._own[:, 0]
        change = _step(pull @ line - self.leanings / self.leaning_variance, curve + 1 / self.leaning_variance)
        determined = own * curve / (curve + 1 / self.leaning_variance)
        # The skilled are on average neither, or the grades would slide along the scale.
        change -= np.average(self.leanings + change, weights=1e-9 + determined * np.maximum(self.traits[:, 0], 0))
        change *= own
        self.leanings += change
        self.means += (moved := np.outer(change, line))
        self.traits += moved * kept
        pull -= weight * moved
        self.leaning_variance = (self.leanings @ self.leanings + LEANING_GUESS) / (determined.sum() + 1)

    def _update_priors(self, observed: float) -> None:
        """Regresses the traits on the attributes, with each worker's own deviation integrated out (Fay-Herriot)."""
        variance, real = self._own * self._by_trait(self.variances), self._by_trait(np.array([observed, 1.0]))
        kept = 1 / (1 + variance * self.information)
        weight, pull = self.information * kept, (self._working - self.information * self.means) * kept
        members = self.members
        slope = (members * pull)[:, 0].sum() + (usual_skill(self.pattern.shape[1]) - self.level) / LEVEL_VARIANCE
        shift = float(_step(slope, (members * weight)[:, 0].sum() + 1 / LEVEL_VARIANCE))
        self.level += shift
        self.means[:, 0] += shift
        self.traits[:, 0] += shift * kept[:, 0]
        pull[:, 0] -= shift * weight[:, 0]
        for term, effects, variances in zip(self.terms, self.effects, self.effect_variances, strict=True):
            curve, precision = term.totals(members * weight), 1 / self._by_trait(variances)
            change = _step(term.totals(members * pull) - precision * effects, curve + precision)
            change[:, 1:] -= change[:, 1:].mean(axis=1, keepdims=True)
            effects += change
            moved = term.effects(change)
            self.means += moved
            self.traits += moved * kept
            pull -= weight * moved
            variances[:] = self._variances(effects, real * curve / precision, EFFECT_GUESS, EFFECT_GUESS)
        if self.scheme.rank is not None:
            self._update_leanings(pull, weight, kept)
        signal = real * variance * self.information
        self.variances[:2] = self._variances(pull * variance, signal, SKILL_GUESS, BIAS_GUESS)

    def _by_trait(self, variances: Reals) -> Reals:
        return np.repeat(variances[:2], [1, len(self.votes)])

    def _variances(self, deviations: Reals, signal: Reals, *guesses: float) -> Reals:
        """MacKay's update, for skill and for bias: the sum of squares over the number of well-determined values."""
        squares, effective = (
            np.einsum("kt,kt->t", deviations, deviations),
            np.einsum("kt->t", signal / (1 + signal)),
        )
        centred = len(self.votes) / max(len(self.votes) - 1, 1)  # biases sum to 0, and so lack one degree of freedom
        totals = np.array([squares[0], centred * squares[1:].sum()]) + guesses
        return np.asarray(np.minimum(totals / (np.array([effective[0], effective[1:].sum()]) + 1), 25.0))


def _step(slope: Reals, curve: Reals) -> Reals:
    """Half a Newton step, since the pattern and the regression both answer the same residuals."""
    return np.clip(slope / curve, -2, 2) / 2
