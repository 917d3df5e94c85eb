"""The gravity model with random effects, which can predict for a place that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.flows.covariance import tabulate
from citybook.flows.design import Ends, read_sample
from citybook.flows.fits import CountFit, size_of
from citybook.flows.kriging import chords, describe, krige
from citybook.flows.newton import Newton
from citybook.flows.separation import find_separation


@dataclass(frozen=True, eq=False, repr=False)
class MultilevelFit(CountFit):
    """A fitted multilevel model. Its `coefficients` have errors that allow for its `size`.

    `idle` lists the places at which no trip starts or ends. They were left out of the fit, since
    they may have been closed. For them, and for any place that the fit has not seen, `predict`
    averages over the effects that the place might have: see `effects_of`.
    """

    idle: list[object]
    described: pd.DataFrame | None

    @property
    def origin_sd(self) -> float:
        """The standard deviation of the origins' effects, on the log scale."""
        return float(self.solution.sd[0])

    @property
    def destination_sd(self) -> float:
        """The same for the destinations."""
        return float(self.solution.sd[1])

    @property
    def origin_effects(self) -> pd.Series:
        """The most probable log multiplier of each origin."""
        return self._fitted[0]["mean"].rename("effect")

    @property
    def destination_effects(self) -> pd.Series:
        """The same for each destination."""
        return self._fitted[1]["mean"].rename("effect")

    @property
    def parameters(self) -> float:
        """The coefficients, and the number of free parameters that the effects amount to."""
        return len(self.solution.slopes) + float(self.solution.effective.sum())

    def effects_of(self, places: pd.Index, side: int) -> pd.DataFrame:
        """The `mean` and `variance` of these places' effects as origins (0) or destinations (1).

        A place with no history has no `position` in the fit. It borrows from its neighbours and
        its attributes if `places` described it, and is otherwise one more draw. The others'
        effects are taken as known.
        """
        effects = self._fitted[side].reindex(places)
        if self.described is not None and effects["mean"].isna().any():
            effects = effects.fillna(self._borrowed[side].reindex(places))
        return effects.fillna({"mean": 0, "variance": self.solution.sd[side] ** 2})

    def uncertainty(self, table: pd.DataFrame) -> pd.Series:
        """The approximate variance of each row's log mu, from its two effects and from beta."""
        design = self.sample.design
        ends = design.ends(table)
        columns = self._with_constant(self.sample.standardise(design.columns(table, ends)))
        _, unknown, position = np.array(self._ends(ends)).swapaxes(0, 1)
        variance = self.solution.log_mean_variance(self.size, columns, position.astype(np.intp))
        variance += (unknown * (position < 0)).sum(axis=0)
        return pd.Series(variance, table.index, name="log_variance")

    @cached_property
    def _fitted(self) -> list[pd.DataFrame]:
        ends = self.sample.ends
        effects = pd.DataFrame({"mean": self.solution.effects, "variance": 0.0})
        effects["position"] = np.arange(len(effects))
        sides = (
            effects.iloc[: len(ends.origins)].set_axis(ends.origins),
            effects.iloc[len(ends.origins) :].set_axis(ends.destinations),
        )
        return [side[~side.index.isin(self.idle)] for side in sides]

    @cached_property
    def _borrowed(self) -> list[pd.DataFrame]:
        """What neighbours share is their total: the effect times what is in reach."""
        assert self.described is not None
        ids, (decay, staying) = self.described.index, self._decay_between(self.described)
        totals, reaches = [], []
        for own, other in (self._fitted, self._fitted[::-1]):
            partners = np.exp(other["mean"]).reindex(ids, fill_value=0)
            reaches.append(decay @ partners.to_numpy() + staying * partners + 1e-150)
            totals.append(krige((own["mean"] + np.log(reaches[-1])).dropna(), self.described))
        # A new place's round trips are the product of its two effects, and part of both its totals.
        # So they solve  staying (leaving - trips) (arriving - trips) = trips reach reach'.
        leaving, arriving = (np.exp(side["mean"] + side["variance"] / 2) for side in totals)
        middle = (staying * (leaving + arriving) + reaches[0] * reaches[1]) / 2
        product = staying * leaving * arriving
        trips = product / (middle + np.sqrt((middle**2 - staying * product).clip(lower=0)))
        away = [(1 - trips.fillna(0) / side).clip(lower=1e-12) for side in (leaving, arriving)]
        return [
            side.assign(mean=side["mean"] + np.log(share / reach))
            for side, share, reach in zip(totals, away, reaches, strict=True)
        ]

    def _decay_between(self, described: pd.DataFrame) -> tuple[Floats, float]:
        """The fitted decay between every two places, and what stands for it on a round trip.

        Distance is taken as a multiple of the straight line.
        """
        points, sample, solution = described.to_numpy(), self.sample, self.solution
        km, decay = chords(points, points), sample.design.decay
        start, end = (codes[self.kept] for codes in sample.ends.among(*[described.index] * 2))
        apart, between = (start >= 0) & (end >= 0) & (km[start, end] > 0), 1 - np.eye(len(km))
        if not apart.any():
            return between, 0
        if decay is not None:
            first = (sample.columns[0] * sample.scale[0] + sample.centre[0])[self.kept][apart]
            fitted = first if decay.shape == "exponential" else np.exp(first)
            distances = np.linspace(fitted.min() ** 0.5, fitted.max() ** 0.5, 200) ** 2
            curve = self.decay_curve(distances, reference=np.median(fitted)).to_numpy()
            between *= np.interp(km * np.median(fitted / km[start, end][apart]), distances, curve)
        rates = np.exp(solution.slopes @ self._with_constant(sample.columns[:, self.kept]))
        rounds = rates[sample.ends.round_trip[self.kept]]
        scale = rates[apart].sum() / between[start, end][apart].sum()
        return between, float(rounds.mean() / scale) if len(rounds) else 0

    def _ends(self, ends: Ends) -> list[tuple[Floats, Floats, Floats]]:
        """For each end of each row: its effect's mean, its variance, and its position or -1."""
        sides = []
        for side, codes in enumerate((ends.origin, ends.destination)):
            effects = self.effects_of((ends.origins, ends.destinations)[side], side).fillna(-1)
            # A row with no place takes the last, missing entry.
            mean, variance, position = np.vstack([effects, [np.nan, np.nan, -1]])[codes].T
            sides.append((mean, variance, position.astype(np.intp)))
        return sides

    def _with_constant(self, columns: Floats) -> Floats:
        return np.vstack([np.ones(columns.shape[1]), columns[self.separation.estimable]])

    def _rate(self, ends: Ends, columns: Floats) -> Floats:
        log_rate = self.solution.slopes @ self._with_constant(columns)
        for fitted, (mean, variance, _) in zip(self._fitted, self._ends(ends), strict=True):
            # Where effects vary wildly, the mean would rest on a tail that no place has shown.
            log_rate += np.minimum(mean + variance / 2, np.maximum(fitted["mean"].max(), mean))
        single = np.zeros(len(log_rate), np.intp)
        log_rate = self.separation.limit(log_rate, columns, single, single + 1)
        return np.exp(np.minimum(log_rate, 300))


def fit_multilevel(
    table: pd.DataFrame,
    *,
    count: str,
    origin: str,
    destination: str,
    predictors: Sequence[str] = (),
    distance: str | None = None,
    decay: str = "exponential",
    family: str = "negative_binomial",
    exposure: str | None = None,
    places: pd.DataFrame | None = None,
) -> MultilevelFit:
    """Fit a gravity model whose effects are draws from two normal distributions.

        log mu = log E + constant + a[origin] + b[destination] + f(distance) + x'beta
        a ~ Normal(0, origin_sd²),  b ~ Normal(0, destination_sd²)

    The arguments are those of `fit_gravity`. The coefficients and effects are at their joint
    mode under the Poisson likelihood, so the fitted flows add up to the data's total. The two
    standard deviations come from the iteration of Schall (1991).

    `places` has `lon`, `lat` and any numeric attributes, by id. A place in it that has no history
    gets its effects by kriging, from those of places that are near it or like it.

    >>> from citybook.flows import simulate_flows
    >>> table = simulate_flows(12)
    >>> roles = {name: name for name in ("count", "origin", "destination")}
    >>> fit = fit_multilevel(table, **roles, distance="km")
    >>> round(fit.predict(table).sum()) == int(table["count"].sum())
    True
    """
    refit = partial(fit_multilevel, **{k: v for k, v in locals().items() if k != "table"})
    described = None if places is None else describe(places)
    sample = read_sample(table, count, origin, destination, predictors, distance, decay, exposure)
    ends = sample.ends
    ids = ends.origins.append(ends.destinations)
    idle = ~ids.isin(ids[sample.layout().totals(sample.count) > 0])
    kept = ~idle[ends.origin] & ~idle[ends.destination + len(ends.origins)]
    # Random effects are always finite, so only the predictors can separate.
    active = sample.subset(kept)
    pooled = active.layout(origins=False, destinations=False)
    separation = find_separation(pooled, active.count, active.columns)
    kept[kept] = ~separation.rows
    rows = sample.subset(kept)
    columns = np.vstack([np.ones(len(rows.count)), rows.columns[separation.estimable]])
    solution = Newton(rows.layout(), rows.count, np.log(rows.exposure), columns, random=True)
    size = size_of(solution, family)
    covariances = {"model": solution.covariance(size)}
    tables = tabulate(sample, separation.estimable, solution.slopes, covariances)
    unused = list(ids[idle].unique())
    return MultilevelFit(
        *tables, refit, sample, separation, kept, solution, size, unused, described
    )
