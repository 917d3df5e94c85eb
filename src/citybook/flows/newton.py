"""Newton's method for log mu = offset + X beta + Z e, with the effects e eliminated.

Each step removes from X what the effects can explain, at the current weights. The equations for
beta and for e then separate, and only a matrix of predictors by predictors is inverted.
"""

import numpy as np

from citybook.common.arrays import Floats, Integers
from citybook.flows import counts
from citybook.flows.effects import Information, Layout

_MOST_STEPS = 200
_MOST_STEPS_WITH_MOVING_SPREADS = 120
_START_SHARE = 0.1
_SMALLEST_SD = 1e-3
_MOST_EXACT_PROBES = 800


class Newton:
    """The state of a fit: `slopes` (beta), `effects` (e), `size` (k) and the spread of the effects.

    `explained` is G, the effects that best imitate each column of X, and `curvature` is the
    information about beta that is left once they are allowed for. With `random` effects,
    `sd` holds the standard deviation of the origins' and of the destinations'.
    """

    def __init__(
        self,
        layout: Layout,
        count: Floats,
        offset: Floats,
        columns: Floats,
        *,
        overdispersed: bool,
        random: bool = False,
    ) -> None:
        self.layout, self.count, self.random = layout, count, random
        self.columns, self.explained = columns, np.zeros((len(columns), layout.effects))
        self.slopes, self.effects = np.zeros(len(columns)), np.zeros(layout.effects)
        self.size, self.sd = (2.0 if overdispersed else np.inf), np.ones(2)
        self.log_mean, self._scratch = offset.copy(), np.empty_like(offset)
        self.steps, self.converged = 0, False
        self._start()
        self._maximise()

    @property
    def precision(self) -> Floats:
        """The prior precision of each effect, which is zero for fixed effects."""
        sides = [self.layout.origins, self.layout.destinations]
        return np.repeat(self.random / self.sd**2, sides)

    @property
    def spread(self) -> Floats:
        """A square root of beta's covariance, even if the terms are all but collinear."""
        information, axes = np.linalg.eigh(self.curvature)
        return axes / np.sqrt(np.maximum(information, 1e-14 * information.max(initial=1e-100)))

    def draw_log_means(self, draws: int, generator: np.random.Generator) -> Floats:
        """Draws from the normal approximation to the error in each row's log mu.

        Solving the effects' equations with a right side whose covariance is their own matrix
        gives errors whose covariance is its inverse.
        """
        root = np.sqrt(self.weight)
        noise = [self.layout.totals(generator.normal(0, root)) for _ in range(draws)]
        prior = generator.normal(0, np.sqrt(self.precision), (draws, self.layout.effects))
        effects = self.information.solve(np.array(noise) + prior, 1e-3)
        slopes = generator.normal(size=(draws, len(self.slopes))) @ self.spread.T
        return np.array(list(map(self._rows, slopes, effects - slopes @ self.explained)))

    def _start(self) -> None:
        """One step of reweighted least squares, from the counts plus a little of the margins."""
        layout, exposure = self.layout, np.exp(self.log_mean, out=self._scratch)
        rates = layout.totals(self.count) / np.maximum(layout.totals(exposure), 1e-300)
        overall = self.count.sum() / exposure.sum()
        levels = np.log(np.maximum(rates, 1e-3 * overall) / np.sqrt(overall / _START_SHARE))
        # Arrays are reused, since on a large table fresh memory costs as much as the arithmetic.
        guess = layout.add(levels, self.log_mean.copy())
        np.exp(guess, out=guess)
        guess += self.count
        self.score = np.log(guess)
        self.score -= self.log_mean
        self.score += np.divide(self.count, guess, out=self._scratch)
        self.score -= 1
        self.weight = guess if np.isinf(self.size) else guess / (1 + guess / self.size)
        self.score *= self.weight
        self.slopes, self.effects, _ = self._direction(1e-2)
        self.log_mean += self._rows(self.slopes, self.effects, self._scratch)
        self.mean = np.exp(np.minimum(self.log_mean, 300, out=guess), out=guess)

    def _maximise(self) -> None:
        tally = np.unique(self.count, return_counts=True) if np.isfinite(self.size) else None
        # The gain is the step's squared length in standard errors. The next is far shorter.
        enough = (
            1e-6 if self.random else min(1e-4 if tally is None else 1e-11, 1e-11 * self.count.sum())
        )
        self._weigh()
        spare = np.empty_like(self.mean), np.empty_like(self.mean)
        while self.steps < _MOST_STEPS and not self.converged:
            slopes, effects, gain = self._direction(1e-2)
            spare = self._climb(slopes, effects, spare)
            self.steps += 1
            if self.steps < _MOST_STEPS_WITH_MOVING_SPREADS:
                gain += self._improve_spreads(tally)
            self._weigh()
            self.converged = bool(gain < enough)

    def _weigh(self) -> None:
        self.score, self.weight = counts.slope_and_curvature(self.count, self.mean, self.size)

    def _direction(self, tolerance: float) -> tuple[Floats, Floats, float]:
        """The Newton step in beta and in e, and twice the gain that it promises."""
        layout, precision, terms = self.layout, self.precision, len(self.slopes)
        information = self.information = Information(layout, self.weight, precision)
        gradient = layout.totals(self.score) - precision * self.effects
        totals, gram = np.empty_like(self.explained), np.empty((terms, terms))
        for term, column in enumerate(self.columns):
            weighted = np.multiply(self.weight, column, out=self._scratch)
            totals[term] = layout.totals(weighted)
            for other in range(term + 1):
                gram[term, other] = gram[other, term] = weighted @ self.columns[other]
        unexplained = totals - information.times(self.explained)
        solved = information.solve(np.vstack([gradient, unexplained]), tolerance)
        # In this form, an error in G has only a second-order effect.
        curvature = gram - totals @ self.explained.T - unexplained @ (self.explained + solved[1:]).T
        self.explained += solved[1:]
        self.curvature = (curvature + curvature.T) / 2
        pull = np.vecdot(self.columns, self.score) - self.explained @ gradient
        slopes = np.linalg.lstsq(self.curvature, pull, rcond=1e-15)[0]
        gain = abs(float(pull @ slopes)) + float(gradient @ solved[0])
        return slopes, solved[0] - slopes @ self.explained, gain

    def _rows(self, slopes: Floats, effects: Floats, out: Floats | None = None) -> Floats:
        return self.layout.add(effects, np.matmul(slopes, self.columns, out=out))

    def _climb(
        self, slopes: Floats, effects: Floats, spare: tuple[Floats, Floats]
    ) -> tuple[Floats, Floats]:
        """Take as much of the step as raises the objective, and give back the arrays not in use."""
        before = self._objective(self.log_mean, self.mean, self.effects)
        for halvings in range(40):
            step, shift = slopes / 2**halvings, effects / 2**halvings
            log_mean = self._rows(step, shift, spare[0])
            log_mean += self.log_mean
            with np.errstate(over="ignore"):
                mean = np.exp(log_mean, out=spare[1])
                after = self._objective(log_mean, mean, self.effects + shift)
            if after >= before - 1e-12 * abs(before):
                spare, self.log_mean, self.mean = (self.log_mean, self.mean), log_mean, mean
                self.slopes, self.effects = self.slopes + step, self.effects + shift
                break
        return spare

    def _objective(self, log_mean: Floats, mean: Floats, effects: Floats) -> float:
        penalty = float(self.precision @ effects**2) / 2
        return counts.kernel(self.count, log_mean, mean, self.size) - penalty

    def _improve_spreads(self, tally: tuple[Floats, Integers] | None) -> float:
        """Update the size and the effects' standard deviations, and give the gain."""
        gain, leverage = 0.0, np.zeros(1)
        if self.random:
            variance = self.layout.add(1 / self.information.diagonal, np.zeros(len(self.count)))
            leverage = np.minimum(self.weight * variance, 1)
            before, self.sd = self.sd, self._better_sd()
            gain += float(np.square(self.sd - before).sum())
        if tally is not None:
            self.size, more = counts.improve_size(self.count, tally, self.mean, self.size, leverage)
            gain += more
        return gain

    def _better_sd(self) -> Floats:
        """Schall's update: the effects' sum of squares over their effective number."""
        total = self.layout.effects
        # Any vectors whose outer products average to the identity reveal the inverse's diagonal.
        probes = (
            np.eye(total)
            if total <= _MOST_EXACT_PROBES
            else np.random.default_rng(0).choice([-0.25, 0.25], (16, total))
        )
        variance = (probes * self.information.solve(probes, 1e-4)).sum(axis=0)
        variance += np.square(self.spread.T @ self.explained).sum(axis=0)
        starts = [0, self.layout.origins]
        effective = np.add.reduceat(1 - variance * self.precision, starts)
        squares = np.add.reduceat(self.effects**2, starts)
        return np.maximum(np.sqrt(squares / np.maximum(effective, 1e-6)), _SMALLEST_SD)
