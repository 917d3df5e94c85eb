"""The gravity model, with fixed effects for origins, for destinations, for both or for neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.errors import InputError
from citybook.common.validation import check_choice
from citybook.flows.balancing import balanced
from citybook.flows.covariance import cluster_codes, sandwiches, tabulate
from citybook.flows.design import Ends, read_sample
from citybook.flows.effects import Layout, gram, residualise
from citybook.flows.fits import CountFit, size_of
from citybook.flows.newton import Newton
from citybook.flows.separation import find_separation

CONSTRAINTS = ("none", "origin", "destination", "both")


@dataclass(frozen=True, eq=False, repr=False)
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
    def totals(self) -> tuple[pd.Series, pd.Series]:
        """The fitted trips from each origin, and to each destination."""
        ends, mean = self.sample.ends, self.solution.mean
        leaving, arriving = (
            pd.Series(np.bincount(codes[self.kept], mean, len(places)), places, name="total")
            for codes, places in (
                (ends.origin, ends.origins),
                (ends.destination, ends.destinations),
            )
        )
        return leaving, arriving

    def scenario(
        self,
        table: pd.DataFrame,
        origin_totals: pd.Series | None = None,
        destination_totals: pd.Series | None = None,
    ) -> pd.Series:
        """Flows for a changed table, rebalanced to the totals that the model is constrained to.

        Those are the fitted totals, except where a Series by place gives others. To close a
        place, leave out its rows. To open one, add rows and give it a total. Every trip has two
        ends, so unless both sides are given, the side that is not is scaled to the other's sum;
        if neither is, the destinations are.

        >>> from citybook.flows import simulate_flows
        >>> table = simulate_flows(12)
        >>> roles = {name: name for name in ("count", "origin", "destination")}
        >>> fit = fit_gravity(table, **roles, distance="km")
        >>> flows = fit.scenario(table.assign(km=0.8 * table["km"]))
        >>> round(flows.sum()) == int(table["count"].sum())
        True
        """
        design, sides = self.sample.design, _sides(self.constraint)
        ends, given = design.ends(table), (origin_totals, destination_totals)
        columns = self.sample.standardise(design.columns(table, ends))
        seed = self._rate(ends, columns, balancing=True) * design.exposures(table)
        totals: list[pd.Series | None] = [None, None]
        for side, places in enumerate((ends.origins, ends.destinations)):
            name = ("origin_totals", "destination_totals")[side]
            if given[side] is not None and not (sides[side] and isinstance(given[side], pd.Series)):
                raise InputError(
                    f'"{name}" should be a Series by place, and needs a model that is constrained '
                    f'on that side. This one has the constraint "{self.constraint}".'
                )
            if sides[side]:
                totals[side] = _replaced(self.totals[side].reindex(places), given[side])
        if all(sides) and (origin_totals is None or destination_totals is None):
            free = int(destination_totals is None)
            totals[free] = _matched(ends, seed, totals, free)
        return pd.Series(balanced(ends, seed, *totals), table.index, name="predicted")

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

    def _rate(self, ends: Ends, columns: Floats, *, balancing: bool = False) -> Floats:
        """With `balancing`, a place that the fit lacks keeps only its part of the predictors."""
        known = ends.among(self.sample.ends.origins, self.sample.ends.destinations)
        start, end = (
            codes * used for codes, used in zip(known, _sides(self.constraint), strict=True)
        )
        new = (start < 0) | (end < 0)
        end = end + self.solution.layout.origins
        effects, separation = self.solution.effects, self.separation
        bare = self.solution.slopes @ columns[separation.estimable]
        log_rate = separation.limit(bare + effects[start] + effects[end], columns, start, end)
        log_rate[self._empty[start] | self._empty[end]] = -np.inf
        if balancing:
            # Balancing will find the effects. Without them, the new places are on any scale.
            fresh = new | self._empty[start] | self._empty[end]
            finite = np.where(self._empty, 0, effects)
            own = finite[start] * (start >= 0) + finite[end] * (end >= self.solution.layout.origins)
            log_rate, new = np.where(fresh, bare + own, log_rate), np.zeros_like(new)
        unknown = new | np.isnan(columns).any(axis=0)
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

    `family` is "poisson" or "negative_binomial". Both take the mean from the Poisson likelihood,
    which keeps the totals; the second also estimates the `size` of the scatter about it. `cluster`
    names one or two columns within whose values the errors may be correlated.

    >>> table = pd.DataFrame({"a": list("NNSS"), "b": list("NSNS"), "trips": [1, 3, 2, 4]})
    >>> fit = fit_gravity(table, count="trips", origin="a", destination="b")
    >>> fit.predict(table).round(2).tolist()
    [1.2, 2.8, 1.8, 4.2]
    """
    refit = partial(fit_gravity, **{k: v for k, v in locals().items() if k != "table"})
    origins, destinations = _sides(check_choice("constraint", constraint, CONSTRAINTS))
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
    )
    slopes = solution.slopes
    if constraint == "none":
        slopes = np.append(solution.effects.sum(), slopes)
        columns = np.vstack([np.ones(len(rows.count)), columns])
    else:
        columns, _ = residualise(solution.layout, columns, solution.mean, solution.explained)
    bread = np.linalg.pinv(gram(columns, solution.mean))
    size = size_of(solution, family)
    extra = bread @ gram(columns, solution.mean**2 / size) @ bread if np.isfinite(size) else 0
    covariances = sandwiches(bread, np.multiply(columns, solution.score, out=columns), clusters)
    covariances["model"] = bread + extra
    tables = tabulate(sample, separation.estimable, slopes, covariances)
    return GravityFit(*tables, refit, sample, separation, kept, solution, size, constraint)


def _replaced(fitted: pd.Series, given: pd.Series | None) -> pd.Series:
    if given is None:
        return fitted
    return pd.concat([given, fitted[~fitted.index.isin(given.index)]])


def _matched(ends: Ends, seed: Floats, totals: list[pd.Series | None], free: int) -> pd.Series:
    """One side's totals, scaled to the other's sum within each network."""
    linked = np.flatnonzero((seed > 0) & (ends.origin >= 0) & (ends.destination >= 0))
    linked = linked[np.argsort(ends.origin[linked], kind="stable")]
    sizes = len(ends.origins), len(ends.destinations)
    layout = Layout(ends.origin[linked], ends.destination[linked], *sizes)
    networks = np.split(layout.components(np.ones(len(linked), bool)), sizes[:1])
    places = ends.origins, ends.destinations
    own, other = (pd.Series(totals[side]).reindex(places[side]) for side in (free, 1 - free))
    wanted = other.groupby(networks[1 - free]).sum().reindex(networks[free], fill_value=0)
    return own * wanted.to_numpy() / own.groupby(networks[free]).transform("sum").clip(lower=1e-300)


def _sides(constraint: str) -> tuple[bool, bool]:
    """Whether the origins have effects, and whether the destinations do."""
    return constraint in ("origin", "both"), constraint in ("destination", "both")
