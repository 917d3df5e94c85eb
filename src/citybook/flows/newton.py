"""Newton's method for the Poisson model log mu = offset + X beta + Z e, with e eliminated.

Each step removes from X what the effects can explain, at the current weights. The equations for
beta and for e then separate, and only a matrix of predictors by predictors is inverted.
"""

import numpy as np
from scipy import sparse

from citybook.common.arrays import Floats, Integers
from citybook.flows.balancing import furness
from citybook.flows.effects import Information, Layout, gram

_MOST_STEPS = 200
_MOST_STEPS_WITH_MOVING_SPREADS = 120
_START_SHARE = 0.1
_SMALLEST_SD = 1e-3
_MOST_EXACT_PROBES = 800
_PILOT_ROWS = 50_000


class Newton:
    """The state of a fit: `slopes` (beta), `effects` (e), and each row's `mean` and `score`.

    `explained` is G, the effects that best imitate each column of X, and `curvature` is the
    information about beta that is left once they are allowed for. With `random` effects,
    `sd` holds the standard deviation of the origins' and of the destinations', and `effective`
    how many free parameters each side's effects amount to.
    """

    curvature: Floats

    def __init__(
        self,
        layout: Layout,
        count: Floats,
        offset: Floats,
        columns: Floats,
        *,
        random: bool = False,
    ) -> None:
        self.layout, self.count, self.random = layout, count, random
        self.columns, self.explained = columns, np.zeros((len(columns), layout.effects))
        self.slopes, self.effects = np.zeros(len(columns)), np.zeros(layout.effects)
        self.sd, self.effective = np.ones(2), np.zeros(2)
        # Arrays are reused, since on a large table fresh memory costs as much as the arithmetic.
        self.log_mean, self._scratch = offset.copy(), np.empty_like(offset)
        self.steps, self.converged = 0, False
        if not self._start_from_pilot():
            self._start_from_counts()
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

    def covariance(self, size: float) -> Floats:
        """Beta's covariance, if the counts scatter as a negative binomial of this size."""
        residuals = self.columns.copy()
        for residual, effects in zip(residuals, self.explained, strict=True):
            self.layout.add(-effects, residual)
        bread = self.spread @ self.spread.T
        return bread + bread @ gram(residuals, self.mean**2 / size) @ bread

    def effect_covariance(self, size: float) -> sparse.csr_array:
        """The same for the effects, given beta. With very many places, only its diagonal."""
        meat = Information(self.layout, self.mean + self.mean**2 / size, self.precision)
        if self.layout.effects > _MOST_EXACT_PROBES:
            return sparse.diags_array(meat.diagonal / self.information.diagonal**2, format="csr")
        half = self.information.solve(meat.times(np.eye(self.layout.effects)))
        return sparse.csr_array(self.information.solve(half.T.copy()))

    def log_mean_variance(self, size: float, columns: Floats, ends: Integers) -> Floats:
        """The variance of log mu on rows with these terms and the effects at `ends`: -1 if none."""
        effects, known = self.effect_covariance(size), ends >= 0
        variance = (effects.diagonal()[ends] * known).sum(axis=0)
        if (both := known.all(axis=0)).any():
            variance[both] += 2 * effects[ends[0, both], ends[1, both]]
        residuals = columns - (self.explained[:, ends] * known).sum(axis=1)
        return variance + (residuals * (self.covariance(size) @ residuals)).sum(axis=0)

    def draw_log_means(self, draws: int, size: float, generator: np.random.Generator) -> Floats:
        """Draws from the normal approximation to the error in each row's log mu.

        Each is the Newton step that a fresh set of residuals would bring about.
        """
        root = np.sqrt(self.mean + self.mean**2 / size)
        noise = root * generator.standard_normal((draws, len(root)))
        totals = np.array(list(map(self.layout.totals, noise)))
        totals += generator.normal(0, np.sqrt(self.precision), totals.shape)
        slopes = (noise @ self.columns.T - totals @ self.explained.T) @ self.spread @ self.spread.T
        effects = self.information.solve(totals, 1e-3) - slopes @ self.explained
        return np.array(list(map(self._rows, slopes, effects, strict=True)))

    def _start_from_pilot(self) -> bool:
        """On a large table, take beta from a few origins and balance the effects to it."""
        layout, stride = self.layout, len(self.count) // _PILOT_ROWS
        if stride < 4 or layout.origins < 4 * stride or self.random:
            return False
        rows = layout.rows_from(np.arange(0, layout.origins, stride))
        few = Layout(
            layout.origin[rows] // stride,
            layout.destination[rows],
            -(-layout.origins // stride),
            layout.destinations,
        )
        # An empty place would have an infinite effect, and the pilot would never converge.
        busy = few.add((few.totals(self.count[rows]) == 0) * 1.0, np.zeros(len(rows))) == 0
        rows = rows[busy]
        if not 0 < len(rows) < 3 * _PILOT_ROWS:
            return False
        pilot = Newton(
            few.subset(busy), self.count[rows], self.log_mean[rows], self.columns.take(rows, axis=1)
        )
        if pilot.steps > 10 or (np.linalg.eigvalsh(pilot.curvature) < 1).any():
            return False
        self.slopes = pilot.slopes
        self.log_mean += np.matmul(self.slopes, self.columns, out=self._scratch)
        self.mean = np.exp(np.minimum(self.log_mean, 300, out=self._scratch))
        factors, _ = furness(layout.matrix(self.mean), layout.totals(self.count), 1e-3, 12)
        self.effects = np.log(np.where(factors > 0, factors, 1))
        np.exp(layout.add(self.effects, self.log_mean), out=self.mean)
        return True

    def _start_from_counts(self) -> None:
        """One step of reweighted least squares, from the counts plus a little of the margins."""
        layout, exposure = self.layout, np.exp(self.log_mean, out=self._scratch)
        rates = layout.totals(self.count) / np.maximum(layout.totals(exposure), 1e-300)
        overall = self.count.sum() / exposure.sum()
        levels = np.log(np.maximum(rates, 1e-3 * overall) / np.sqrt(overall / _START_SHARE))
        self.mean = np.exp(layout.add(levels, self.log_mean.copy())) + self.count
        self.score = (np.log(self.mean) - self.log_mean - 1) * self.mean + self.count
        self.slopes, self.effects, _ = self._direction()
        self.log_mean += self._rows(self.slopes, self.effects, self._scratch)
        self.mean = np.exp(np.minimum(self.log_mean, 300))

    def _maximise(self) -> None:
        # The gain is the step's squared length in standard errors. The next is far shorter.
        enough = 1e-6 if self.random else min(1e-4, 1e-11 * self.count.sum())
        self.score = self.count - self.mean
        spare = np.empty_like(self.mean), np.empty_like(self.mean)
        while self.steps < _MOST_STEPS and not self.converged:
            slopes, effects, gain = self._direction()
            spare = self._climb(slopes, effects, spare)
            self.steps += 1
            if self.random and self.steps < _MOST_STEPS_WITH_MOVING_SPREADS:
                before, self.sd = self.sd, self._better_sd()
                # In proportion, since a spread near zero can be far from its best and hardly move.
                gain += float(np.square((self.sd - before) / np.maximum(before, 0.05)).sum())
            np.subtract(self.count, self.mean, out=self.score)
            self.converged = bool(gain < enough)

    def _direction(self) -> tuple[Floats, Floats, float]:
        """The Newton step in beta and in e, and twice the gain that it promises."""
        layout, precision, terms = self.layout, self.precision, len(self.slopes)
        information = self.information = Information(layout, self.mean, precision)
        gradient = layout.totals(self.score) - precision * self.effects
        totals, products = np.empty_like(self.explained), np.empty((terms, terms))
        for term, column in enumerate(self.columns):
            weighted = np.multiply(self.mean, column, out=self._scratch)
            totals[term] = layout.totals(weighted)
            for other in range(term + 1):
                products[term, other] = products[other, term] = weighted @ self.columns[other]
        unexplained = totals - information.times(self.explained)
        solved = information.solve(np.vstack([gradient, unexplained]), 1e-2)
        # In this form, an error in G has only a second-order effect.
        products -= totals @ self.explained.T + unexplained @ (self.explained + solved[1:]).T
        self.explained += solved[1:]
        self.curvature = (products + products.T) / 2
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
        return float(self.count @ log_mean - mean.sum() - self.precision @ effects**2 / 2)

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
        self.effective = np.add.reduceat(1 - variance * self.precision, starts)
        squares = np.add.reduceat(self.effects**2, starts)
        return np.maximum(np.sqrt(squares / np.maximum(self.effective, 1e-6)), _SMALLEST_SD)
