"""The gravity model, with fixed effects for origins, for destinations, for both or for neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.special import xlogy

from citybook.common.arrays import Floats
from citybook.flows import counts
from citybook.flows.covariance import cluster_codes, sandwiches, tabulate
from citybook.flows.design import Ends, choose, read_sample
from citybook.flows.effects import gram, residualise
from citybook.flows.fits import CountFit
from citybook.flows.newton import Newton
from citybook.flows.separation import find_separation

CONSTRAINTS = ("none", "origin", "destination", "both")
FAMILIES = ("poisson", "negative_binomial")


@dataclass(frozen=True, eq=False)
class GravityFit(CountFit):
    """A fitted gravity model.

    `coefficients` is indexed by term, in the input's units. Its `std_error` is the clustered one
    if clusters were named, and otherwise the robust one (HC0); `model_std_error` and
    `robust_std_error` stand beside it. A term in `collinear` or `separating` has missing values.

    `predict(table)` gives zero for rows like those in `separated`. It gives a missing value for
    a place that the fit has not seen, and for a pair that links two unconnected `networks`.
    `simulate(draws, seed=)` replicates the counts, with parameter and outcome uncertainty.
    """

    constraint: str

    @property
    def origin_effects(self) -> pd.Series:
        """Each origin's log multiplier, about the mean of its network. Minus infinity if empty."""
        return self._side_effects(0, self.sample.ends.origins)

    @property
    def destination_effects(self) -> pd.Series:
        """The same for each destination."""
        return self._side_effects(1, self.sample.ends.destinations)

    @property
    def empty_origins(self) -> list[object]:
        """The origins from which no trip starts."""
        ends = self.sample.ends
        return list(ends.origins[np.bincount(ends.origin, self.sample.count) == 0])

    @property
    def empty_destinations(self) -> list[object]:
        """The destinations at which no trip ends."""
        ends = self.sample.ends
        return list(ends.destinations[np.bincount(ends.destination, self.sample.count) == 0])

    @property
    def networks(self) -> list[list[object]]:
        """The places in each group that the fitted rows connect, largest first."""
        ends, layout = self.sample.ends, self.sample.layout()
        used = layout.totals(self.kept * 1.0) > 0
        places = pd.Series(ends.origins.append(ends.destinations)[used])
        groups = places.groupby(layout.components(self.kept)[used])
        return sorted((list(group.unique()) for _, group in groups), key=len, reverse=True)

    @cached_property
    def parameters(self) -> int:
        """How many free parameters the means have, not counting infinite ones."""
        levels = np.unique(self.separation.component[~self._empty])
        return len(self.solution.slopes) + int((~self._empty).sum()) - len(levels)

    @cached_property
    def log_likelihood(self) -> float:
        """At the maximum."""
        return counts.log_likelihood(self.solution.count, self.solution.mean, self.size)

    @property
    def aic(self) -> float:
        """Akaike's criterion: twice the number of parameters, less twice the log likelihood."""
        return 2 * (self.parameters + bool(np.isfinite(self.size)) - self.log_likelihood)

    @property
    def deviance(self) -> float:
        """Twice the log likelihood by which it falls short of a perfect fit."""
        count, solution = self.solution.count, self.solution
        perfect = xlogy(count, count).sum() + counts.kernel(count, 0 * count, count, self.size)
        return 2 * float(
            perfect - counts.kernel(count, solution.log_mean, solution.mean, self.size)
        )

    @property
    def dispersion(self) -> float:
        """Pearson's statistic per degree of freedom: near 1 if the model's variance is right."""
        count, mean = self.solution.count, self.solution.mean
        variance = np.maximum(mean + mean**2 / self.size, 1e-200)
        freedom = len(count) - self.parameters
        return float(((count - mean) ** 2 / variance).sum() / freedom) if freedom > 0 else np.nan

    @cached_property
    def _empty(self) -> np.ndarray:
        return self.solution.layout.totals(self.solution.count) == 0

    def _side_effects(self, side: int, places: pd.Index) -> pd.Series:
        if not _sides(self.constraint)[side]:
            return pd.Series(0.0, places, name="effect")
        effects, empty, network = (
            np.split(values, [self.solution.layout.origins])[side]
            for values in (self.solution.effects, self._empty, self.separation.component)
        )
        finite = pd.Series(effects, places, name="effect").mask(empty)
        return (finite - finite.groupby(network).transform("mean")).fillna(-np.inf)

    def _rate(self, ends: Ends, columns: Floats) -> Floats:
        known = ends.among(self.sample.ends.origins, self.sample.ends.destinations)
        start, end = (
            codes * used for codes, used in zip(known, _sides(self.constraint), strict=True)
        )
        unknown = (start < 0) | (end < 0) | np.isnan(columns).any(axis=0)
        end = end + self.solution.layout.origins
        effects = self.solution.effects
        log_rate = self.solution.slopes @ columns[self.separation.estimable]
        log_rate = self.separation.limit(
            log_rate + effects[start] + effects[end], columns, start, end
        )
        log_rate[self._empty[start] | self._empty[end]] = -np.inf
        return np.exp(np.where(unknown, np.nan, np.minimum(log_rate, 300)))


def fit_gravity(
    table: pd.DataFrame,
    *,
    count: str,
    origin: str,
    destination: str,
    predictors: Sequence[str] = (),
    distance: str | None = None,
    decay: str = "exponential",
    constraint: str = "both",
    family: str = "poisson",
    exposure: str | None = None,
    cluster: str | Sequence[str] | None = None,
) -> GravityFit:
    """Fit a gravity model by maximum likelihood: by default a Poisson with both fixed effects.

        log mu = log E + a[origin] + b[destination] + f(distance) + x'beta

    `table` has a row for each observed pair, zeros included, and the other arguments name its
    columns: the `predictors` are x and the `exposure` is E. Counts need not be whole. Rows with
    missing values are left out and counted in `.excluded`.

    `constraint` says which side has effects, and so has its totals reproduced: "both", "origin"
    (production-constrained), "destination" (attraction-constrained) or "none".

    With `distance`, the `decay` f is "exponential", "power" or "curved" (a natural cubic spline
    in log distance), and rows that end where they start get a term of their own.

    `family` is "poisson" or "negative_binomial", whose errors take its size as known. `cluster`
    names one or two columns within whose values the errors may be correlated.
    """
    origins, destinations = _sides(choose("constraint", constraint, CONSTRAINTS))
    overdispersed = choose("family", family, FAMILIES) != "poisson"
    sample = read_sample(table, count, origin, destination, predictors, distance, decay, exposure)
    layout = sample.layout(origins=origins, destinations=destinations)
    separation = find_separation(layout, sample.count, sample.columns)
    kept = ~separation.rows
    rows = sample.subset(kept)
    clusters = cluster_codes(table, cluster, rows.position)
    columns = rows.columns if separation.estimable.all() else rows.columns[separation.estimable]
    solution = Newton(
        layout if rows is sample else layout.subset(kept),
        rows.count,
        np.log(rows.exposure),
        columns,
        overdispersed=overdispersed,
    )
    slopes = solution.slopes
    if constraint == "none":
        slopes = np.append(solution.effects.sum(), slopes)
        columns = np.vstack([np.ones(len(rows.count)), columns])
    else:
        columns, _ = residualise(solution.layout, columns, solution.weight, solution.explained)
    bread = np.linalg.pinv(gram(columns, solution.weight))
    covariances = sandwiches(bread, np.multiply(columns, solution.score, out=columns), clusters)
    refit = partial(
        fit_gravity,
        count=count,
        origin=origin,
        destination=destination,
        predictors=predictors,
        distance=distance,
        decay=decay,
        constraint=constraint,
        family=family,
        exposure=exposure,
        cluster=cluster,
    )
    coefficients, covariance = tabulate(sample, separation.estimable, slopes, covariances)
    return GravityFit(
        coefficients, covariance, refit, sample, separation, kept, solution, constraint
    )


def _sides(constraint: str) -> tuple[bool, bool]:
    """Whether the origins have effects, and whether the destinations do."""
    return constraint in ("origin", "both"), constraint in ("destination", "both")
