"""Metropolis-within-Gibbs for the learned hierarchy, with the rates integrated out.

    S[h,c] ~ Poisson(N[h,c] λ[h,c])       λ[h,c] ~ Gamma(k, k / μ[h,c])
    μ = level × a product of effects      each effect ~ Gamma(κ, κ), with one κ for each factor
    log level ~ Normal(0, 3²)             log k and each log κ ~ Uniform(log 0.1, log 1000)

Without λ, S is negative binomial with size k and mean m = N μ. Drawing λ as well would be plain
Gibbs sampling, but it crawls where counts are small. Arrays are indexed by chain, hour and zone,
and every density is that of a parameter's logarithm.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import digamma, gammaln, zeta

from citybook.common.arrays import Floats

LEVEL_SD = 3.0
LEAST, GREATEST = 0.1, 1000.0
_TINY = 1e-50
_SETTLING_SWEEPS = 10
_TRIES_FOR_K = 3
_DEGREE = 48


@dataclass(frozen=True)
class Factor:
    """Effects: one for each `row` that the hours fall in, and for each zone if `by_zone`."""

    row: NDArray[np.intp]
    by_zone: bool

    @cached_property
    def members(self) -> Floats:
        """Which hours each row holds."""
        return np.eye(self.row.max() + 1)[:, self.row]

    def spread(self, effects: Floats) -> Floats:
        """The effects, in a shape that broadcasts over hours and zones."""
        return effects if len(self.members) == 1 else effects.take(self.row, axis=1)

    def gather(self, values: Floats) -> Floats:
        """The sum over each effect's hours and zones."""
        if not self.by_zone:
            values = values @ np.ones((values.shape[2], 1))
        return self.members @ values


class Chains:
    """The state of several chains. With three factors, they are zone, hour and zone by group."""

    def __init__(
        self, counts: Floats, exposure: Floats, factors: list[Factor], chains: int, rng: Generator
    ) -> None:
        self.counts, self.exposure, self.factors, self.rng = counts, exposure, factors, rng
        exposure = np.broadcast_to(exposure, counts.shape)
        self.level = self._scattered((_total(counts) + 0.5) / _total(exposure), chains)
        self.k = self._scattered(10.0, chains).clip(LEAST, GREATEST)
        self.kappas = [self._scattered(3.0, chains).clip(LEAST, GREATEST) for _ in factors]
        self.effects = [np.ones_like(f.gather(exposure * self.level)) for f in factors]
        self.expected = exposure * self.level
        self._seen = [factor.gather(counts) for factor in factors]
        self._log_gamma_terms = _interpolated_log_gamma_terms(counts)

    def run(self, warmup: int, draws: int) -> Iterator[None]:
        """Sweep through every parameter, and yield after each sweep that follows the warm-up."""
        step = np.ones_like(self.k)
        for sweep in range(warmup + draws):
            # Far from the mode, good proposals are refused because the way back is unlikely.
            settling = sweep < min(_SETTLING_SWEEPS, warmup)
            for index in range(len(self.factors)):
                # Zone and hour effects mix so well that, beside a pattern, they can take turns.
                if settling or len(self.factors) < 3 or index != sweep % 2:
                    self._move_effects(index, settling)
                self._move_kappa(index, settling)
            self._exchange_scales()
            self._stretch(sweep % len(self.factors))
            if sweep < warmup:
                information = _total((self.expected / (self.k + self.expected)) ** 2) / 2
                step = 2.4 / np.sqrt(information + 0.5) + 0.8**sweep
            self._move_k(step)
            if sweep >= warmup:
                yield

    def rate_conditional(self) -> tuple[Floats, Floats]:
        """The shape and scale of λ | · ~ Gamma(k + S, k / μ + N)."""
        return self.k + self.counts, self._centre() / (self.k + self.expected)

    def _centre(self) -> Floats:
        centre = self.level
        for factor, effects in zip(self.factors, self.effects, strict=True):
            centre = centre * factor.spread(effects)
        return centre

    def _move_effects(self, index: int, settling: bool) -> None:
        """Propose from the Gamma that Poisson counts would give, each weighted by k / (k + m)."""
        factor, kappa, current = self.factors[index], self.kappas[index], self.effects[index]
        others = self.expected * factor.spread(1 / current)

        def matched(total: Floats) -> tuple[Floats, Floats]:
            weight = self.k / total
            counts = factor.gather(weight * self.counts)
            return kappa + counts, kappa + factor.gather(np.multiply(weight, others, out=weight))

        total = self.k + self.expected
        forward = matched(total)
        drawn = self.rng.standard_gamma(forward[0]) / forward[1]
        proposed = np.maximum(drawn, _TINY)
        if not settling:
            new_total = others * factor.spread(proposed)
            new_total += self.k
            gain = _log_gamma(current, *matched(new_total)) - _log_gamma(proposed, *forward)
            gain += (kappa + self._seen[index]) * np.log(proposed / current)
            gain -= kappa * (proposed - current) + self._growth(factor, total, new_total)
            proposed = np.where(self._accepts(gain) & (drawn == proposed), proposed, current)
        self.effects[index] = proposed
        self.expected = np.multiply(others, factor.spread(proposed), out=others)

    def _growth(self, factor: Factor, total: Floats, new_total: Floats) -> Floats:
        """The change in Σ (k + S) log(k + m) for each effect. It overwrites `new_total`."""
        new_total /= total
        logs = np.log(new_total, out=new_total)
        return self.k * factor.gather(logs) + factor.gather(
            np.multiply(logs, self.counts, out=logs)
        )

    def _move_kappa(self, index: int, settling: bool) -> None:
        """Propose from the Gamma with the conditional's slope and curvature (Miller 2019)."""
        effects, current = self.effects[index], self.kappas[index]
        # Rounding could otherwise take the rate to zero for effects that are all 1.
        size, spread = effects[0].size, _total(effects - np.log(effects)) + 1e-9

        def matched(kappa: Floats) -> tuple[Floats, Floats]:
            shape = size * kappa * (kappa * zeta(2, kappa) - 1)
            return shape, shape / kappa - size * (np.log(kappa) + 1 - digamma(kappa)) + spread

        forward = matched(current)
        drawn = self.rng.standard_gamma(forward[0]) / forward[1]
        proposed = drawn.clip(LEAST, GREATEST)
        gain = size * (_normaliser(proposed) - _normaliser(current)) - (proposed - current) * spread
        gain += _log_gamma(current, *matched(proposed)) - _log_gamma(proposed, *forward)
        accepted = settling | (self._accepts(gain) & (drawn == proposed))
        self.kappas[index] = np.where(accepted, proposed, current)

    def _exchange_scales(self) -> None:
        """Multiply some effects and divide others by as much, which leaves μ as it is."""
        for index in range(len(self.factors)):
            scale = self._proposed_scale(index, (1, 2))
            gain = (np.log(self.level) ** 2 - np.log(self.level / scale) ** 2) / (2 * LEVEL_SD**2)
            scale = np.where(self._accepts(gain), scale, 1)
            self.effects[index], self.level = self.effects[index] * scale, self.level / scale
        if len(self.factors) < 3:
            return
        pattern = self.factors[2]
        for index, axis in ((0, 1), (1, 2)):
            effects, scale = self.effects[index], self._proposed_scale(2, (axis,))
            theirs = pattern.spread(scale) if axis == 2 else scale
            gain = self.kappas[index] * (effects - effects / theirs - np.log(theirs))
            scale = np.where(self._accepts(pattern.members @ gain if axis == 2 else gain), scale, 1)
            self.effects[2] = self.effects[2] * scale
            self.effects[index] = effects / (pattern.spread(scale) if axis == 2 else scale)

    def _proposed_scale(self, index: int, axes: tuple[int, ...]) -> Floats:
        """A common multiplier for effects, drawn from their own prior given their ratios."""
        effects, kappa = self.effects[index], self.kappas[index]
        sums = effects.sum(axis=axes, keepdims=True)
        shape = kappa * effects.size / sums.size
        return self.rng.standard_gamma(shape, sums.shape).clip(_TINY) / (kappa * sums)

    def _stretch(self, index: int) -> None:
        """Change κ and the spread of its effects together, for when the data say little of each."""
        factor, kappa, effects = self.factors[index], self.kappas[index], self.effects[index]
        step = self.rng.normal(size=kappa.shape) * 10 ** self.rng.uniform(-1, 0.3, kappa.shape)
        new_kappa, power = kappa * np.exp(step), np.exp(-step / 2)
        logs, size = np.log(effects), effects[0].size
        new_logs = (logs * power).clip(np.log(_TINY), -np.log(_TINY))
        new_effects = np.exp(new_logs)
        expected = self.expected * factor.spread(new_effects / effects)
        growth = self._growth(factor, self.k + self.expected, self.k + expected)
        gain = _total(self._seen[index] * (new_logs - logs) - growth)
        gain += size * (_normaliser(new_kappa) - _normaliser(kappa) + np.log(power))
        gain += new_kappa * _total(new_logs - new_effects) - kappa * _total(logs - effects)
        accepted = self._accepts(gain) & (new_kappa >= LEAST) & (new_kappa <= GREATEST)
        accepted &= _total(new_logs != logs * power) == 0
        if accepted.any():
            self.kappas[index] = np.where(accepted, new_kappa, kappa)
            self.effects[index] = np.where(accepted, new_effects, effects)
            self.expected = np.where(accepted, expected, self.expected)

    def _move_k(self, step: Floats) -> None:
        """Random-walk steps. They are cheap, so there are several."""

        def log_density(k: Floats) -> Floats:
            logs = np.log(total := k + self.expected, out=total).reshape(len(k), 1, -1)
            weighted = logs @ self.counts.reshape(len(self.counts), -1, 1)
            return self._log_gamma_terms(k) - k * _total(logs) - weighted

        density = log_density(self.k)
        for _ in range(_TRIES_FOR_K):
            drawn = self.k * np.exp(step * self.rng.normal(size=step.shape))
            proposed = drawn.clip(LEAST, GREATEST)
            new_density = log_density(proposed)
            accepted = self._accepts(new_density - density) & (drawn == proposed)
            self.k = np.where(accepted, proposed, self.k)
            density = np.where(accepted, new_density, density)

    def _accepts(self, log_ratio: Floats) -> NDArray[np.bool_]:
        return self.rng.standard_exponential(log_ratio.shape) > -log_ratio

    def _scattered(self, start: Floats | float, chains: int) -> Floats:
        return start * np.exp(self.rng.normal(size=(chains, 1, 1)))


def _total(values: Floats) -> Floats:
    return values.sum(axis=(1, 2), keepdims=True)


def _normaliser(kappa: Floats) -> Floats:
    return kappa * np.log(kappa) - gammaln(kappa)


def _log_gamma(value: Floats, shape: Floats, rate: Floats) -> Floats:
    scaled = rate * value
    return shape * np.log(scaled) - scaled - gammaln(shape)


def _interpolated_log_gamma_terms(counts: Floats) -> Callable[[Floats], Floats]:
    """Σ log(kᵏ Γ(k + S) / Γ(k)) as a polynomial in log k, which is exact to rounding error.

    It depends on the data alone, and would otherwise be the dearest part of a sweep.
    """
    middle, half = np.log(LEAST * GREATEST) / 2, np.log(GREATEST / LEAST) / 2
    nodes = chebyshev.chebpts1(_DEGREE + 1)
    sizes = np.exp(middle + half * nodes)
    sums = [(gammaln(k + counts) + _normaliser(k)).sum(axis=(1, 2)) for k in sizes]
    coefficients = chebyshev.chebfit(nodes, np.array(sums), _DEGREE).T[:, None, :]

    def terms(k: Floats) -> Floats:
        angle = np.arccos(((np.log(k) - middle) / half).clip(-1, 1))
        return _total(coefficients * np.cos(angle * np.arange(_DEGREE + 1)))

    return terms
