"""Forecast an outcome, such as sales, from a place's twins among the sites where it is known.

A valuer prices a house from comparable ones, each adjusted for how it differs. So do we:

    forecast(x) = trend(x) + sum_i k[i] (y[i] - trend(x[i])) / (c + sum_i k[i])
    k[i]        = exp(-sum_j v[j] (x[j] - x[i, j])²)

`trend` is a ridge regression. The weights `v` are learnt from the outcome, and the constant `c`
leaves a place that has no twins with the trend.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError
from citybook.common.results import LEVEL, Result, coefficient_table
from citybook.common.validation import check_number, check_seed
from citybook.similarity.frames import evenly, for_each_row, numbers_in, squared_distances
from citybook.similarity.points import in_space
from citybook.similarity.ppca import PPCA, fit_ppca
from citybook.similarity.scaling import Scaling, fit_scaling

FEWEST_SITES, MOST_SITES = 10, 5_000
_FOLDS, _GROUPS = 5, 20
_TREND_WEIGHT = 0.1  # c: the trend counts for this much of a perfect twin
_PRICE = 1.0  # of a unit of weight, in log-likelihood, which keeps useless variables at zero
_TEACHERS = 400  # the most sites that the weights are learnt from
_PLAIN_TWINS = 10
_PENALTIES = np.logspace(-2, 4, 25)


@dataclass(frozen=True, repr=False)
class OutcomeFit(Result):
    """Forecasts from twins, and their test.

    `held_out` has a row for each site: its `actual` outcome, and that `predicted` with the site
    and its neighbours within `apart_km` left out, from `lower` to `upper`. Its `plain` (the mean
    of ten twins), `ridge` and `mean` are simpler forecasts under the same test, and sites of one
    `group` lie together. `weights` says how much each variable counts in finding twins, and
    `coefficients` has the trend's slope for one standard deviation of each.
    """

    held_out: pd.DataFrame
    weights: pd.Series
    coefficients: pd.DataFrame
    apart_km: float
    excluded: dict[str, int]
    _scaling: Scaling
    _model: PPCA
    _sites: Floats

    @property
    def r_squared(self) -> pd.Series:
        """The share of the outcome's variance that each held-out forecast explains."""
        return r_squared(self.held_out)

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """For each row: the outcome `predicted`, its 90% interval, and the three simpler forecasts.

        Gaps are filled from the rest of the row. An empty row has no forecast.
        """
        rows = self._model.impute(self._scaling.apply(table)).to_numpy()
        known, y = ~np.isnan(rows).any(axis=1), self.held_out["actual"].to_numpy()
        trend = self.coefficients["estimate"].to_numpy()
        forecasts = np.full((len(rows), 4), np.nan)
        for some in _chunks(np.flatnonzero(known), len(y)):
            trends = np.broadcast_to(trend, (len(some), len(trend)))
            unbarred = np.zeros((len(some), len(y)), bool)
            weights = self.weights.to_numpy()
            forecasts[some] = _forecasts(rows[some], self._sites, y, trends, weights, unbarred)
        frame = pd.DataFrame(forecasts, table.index, _METHODS)
        return frame.assign(**_interval(frame["predicted"], self.held_out))

    def _facts(self) -> Mapping[str, object]:
        return {"sites": len(self.held_out), "held-out R²": float(self.r_squared["predicted"])}


_METHODS = ["predicted", "plain", "ridge", "mean"]


def fit_outcome(
    table: pd.DataFrame,
    outcome: pd.Series,
    *,
    positions: pd.DataFrame | None = None,
    apart_km: float = 1.0,
    seed: int = 0,
) -> OutcomeFit:
    """Learn to forecast `outcome` from the variables in `table`, and test that on each site.

    Each site is forecast from the others, with weights learnt without its fifth of the sites.
    With `positions` (`lon` and `lat`), its neighbours within `apart_km` are left out too, since
    they share whatever the variables miss. That reach shrinks if it would bar a tenth of all pairs.
    Intervals come from the held-out errors, and widen where the errors do.

    >>> import numpy as np, pandas as pd
    >>> stores = pd.DataFrame({"age": np.linspace(20, 60, 81)})
    >>> fit = fit_outcome(stores, 500 - (stores["age"] - 40) ** 2)
    >>> bool(fit.r_squared["predicted"] > 0.9 > 0 > fit.r_squared["ridge"])
    True
    """
    apart_km, values = check_number("apart_km", apart_km, least=0), numbers_in(table)
    actual = numbers_in(for_each_row(values, outcome, "outcome").to_frame("outcome"))["outcome"]
    empty = values.isna().all(axis=1).to_numpy() & actual.notna().to_numpy()
    usable = np.flatnonzero(actual.notna().to_numpy() & ~empty)
    rows = usable[evenly(len(usable), MOST_SITES)]
    y = actual.to_numpy()[rows]
    if len(y) < FEWEST_SITES or np.ptp(y) == 0:
        raise InputError(
            f"A forecast needs {FEWEST_SITES} sites with an outcome that varies among them, but "
            f"there are {len(y)}, with {len(set(y))} different values."
        )
    scaling = fit_scaling(values.iloc[rows], log_skewed=False)
    standard = scaling.apply(values.iloc[rows])
    model = fit_ppca(standard, tolerance=1e-4)
    x = model.impute(standard).fillna(0).to_numpy()
    if positions is not None:
        where = numbers_in(positions, ["lon", "lat"], "The table of positions")
        positions = where.apply(lambda column: for_each_row(values, column, "positions")).iloc[rows]
    near, apart_km = _neighbours(len(y), positions, apart_km)
    group = groups(len(y), positions, seed=check_seed(seed))
    fold = group * _FOLDS // (group.max() + 1)
    held_out = pd.DataFrame(_test(x, y, near, fold), standard.index, _METHODS)
    held_out = held_out.assign(actual=y, lower=np.nan, upper=np.nan, group=group)
    for one in np.unique(group):
        bounds = _interval(held_out["predicted"][group == one], held_out[group != one])
        held_out.loc[group == one, ["lower", "upper"]] = np.column_stack([*bounds.values()])
    penalty, weights = _learn(x, y, near)
    counts = {
        "sites with no outcome": int(actual.isna().sum()),
        "sites with an outcome but no variables": int(empty.sum()),
        f"sites beyond the {MOST_SITES:,} that a forecast uses": len(usable) - len(rows),
    }
    return OutcomeFit(
        held_out[["actual", "predicted", "lower", "upper", *_METHODS[1:], "group"]],
        pd.Series(weights, standard.columns, name="weight"),
        _ridge(x, y, penalty, standard.columns),
        apart_km,
        {reason: count for reason, count in counts.items() if count},
        scaling,
        model,
        x,
    )


def r_squared(forecasts: pd.DataFrame) -> pd.Series:
    """For each method: one less its mean squared error over the variance of `actual`."""
    errors = forecasts[_METHODS].sub(forecasts["actual"], axis=0)
    return 1 - (errors**2).mean() / forecasts["actual"].var(ddof=0)


def groups(count: int, positions: pd.DataFrame | None, *, seed: int) -> Integers:
    """Twenty groups of like size: blocks of the map in five strips, or else dealt at random."""
    order = np.random.default_rng(seed).permutation(count)
    if positions is not None:
        along, across = np.linalg.svd(_centred(positions), full_matrices=False)[0].T[:2]
        order = np.lexsort((across, along.argsort().argsort() * _FOLDS // count))
    return order.argsort() * min(_GROUPS, count) // count


def _centred(positions: pd.DataFrame) -> Floats:
    spots = in_space(positions["lon"].to_numpy(), positions["lat"].to_numpy())
    if np.isnan(spots).any():
        raise InputError('"positions" should have a "lon" and a "lat" for every site.')
    return spots - spots.mean(axis=0)


def _neighbours(
    count: int, positions: pd.DataFrame | None, apart_km: float
) -> tuple[Floats, float]:
    """Which sites are near each other, and the reach used."""
    if positions is not None:
        spots = _centred(positions)
        squares = squared_distances(spots, spots)
        sample = squares[np.ix_(*[evenly(count, 500)] * 2)]
        reach = min(apart_km, np.quantile(sample[np.triu_indices(len(sample), 1)], 0.1) ** 0.5)
        near = squares <= reach**2 + 1e-6
        if (
            near.mean(axis=1).max() <= 0.7
        ):  # else nearly all give one address, such as a head office
            return near, float(reach)
    return np.eye(count, dtype=bool), 0.0


def _test(x: Floats, y: Floats, near: Floats, fold: Integers) -> Floats:
    """Each site's four forecasts, none of which has seen its outcome or those of its neighbours."""
    forecasts, design = np.empty((len(y), 4)), _design(x)
    gram, moment = design.T @ design, design.T @ y
    for one in np.unique(fold):
        rest = np.flatnonzero(~near[fold == one].any(axis=0))
        penalty, weights = _learn(x[rest], y[rest], near[np.ix_(rest, rest)])
        shrunk = gram + _penalties(x, penalty)
        for some in _chunks(np.flatnonzero(fold == one), len(y)):
            trends = [
                np.linalg.solve(shrunk - design[out].T @ design[out], moment - y[out] @ design[out])
                for out in near[some]
            ]
            forecasts[some] = _forecasts(x[some], x, y, np.array(trends), weights, near[some])
    return forecasts


def _forecasts(
    rows: Floats, x: Floats, y: Floats, trends: Floats, weights: Floats, barred: Floats
) -> Floats:
    """The `_METHODS` for some rows, each with a trend of its own and sites that it may not use."""
    ridge = np.sum(_design(rows) * trends, axis=1)
    kernel = np.exp(-squared_distances(rows * weights**0.5, x * weights**0.5)) * ~barred
    surplus = kernel @ y - np.sum(kernel @ _design(x) * trends, axis=1)
    predicted = ridge + surplus / (_TREND_WEIGHT + kernel.sum(axis=1))
    count = min(_PLAIN_TWINS, len(y) // 4, int((~barred).sum(axis=1).min()))
    distances = np.where(barred, np.inf, squared_distances(rows, x))
    plain = y[distances.argpartition(count - 1, axis=1)[:, :count]].mean(axis=1)
    # Neither trend nor twins are a guide beyond the outcomes that have been seen.
    seen = np.where(barred, np.nan, y)
    ends = np.fmin.reduce(seen, axis=1), np.fmax.reduce(seen, axis=1)
    mean = ~barred @ y / (~barred).sum(axis=1)
    return np.column_stack([predicted.clip(*ends), plain, ridge.clip(*ends), mean])


def _learn(x: Floats, y: Floats, near: Floats) -> tuple[float, Floats]:
    """The trend's penalty, and the weights under which twins best explain what it leaves."""
    from scipy.optimize import minimize

    if len(y) < 4 or np.ptp(y) == 0:
        return float(_PENALTIES[-1]), np.zeros(x.shape[1])
    axes, lengths, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    centred, best = (y - y.mean()) / y.std(), (np.inf, 0.0, y)
    for penalty in _PENALTIES:
        kept = lengths**2 / (lengths**2 + penalty)
        left = centred - axes @ (kept * (centred @ axes))
        left /= 1 - 1 / len(y) - axes**2 @ kept  # as if each site had been left out
        best = min(best, (float(left @ left), penalty, left), key=lambda trial: trial[0])
    some = evenly(len(y), _TEACHERS)
    x, left, apart = x[some], best[2][some], ~near[np.ix_(some, some)]

    def loss(weights: Floats) -> tuple[float, Floats]:
        kernel = np.exp(-squared_distances(x * weights**0.5, x * weights**0.5))
        kernel *= apart
        total = _TREND_WEIGHT + kernel.sum(axis=1)
        guess = kernel @ left / total
        error = guess - left
        squares = error @ error + 1e-12
        kernel *= guess[:, None] - left
        kernel *= (error / total)[:, None]
        slope = (kernel.sum(axis=0) + kernel.sum(axis=1)) @ x**2 - 2 * np.sum(
            kernel @ x * x, axis=0
        )
        return np.log(squares) / 2 + _PRICE * weights.sum() / len(
            x
        ), slope / squares + _PRICE / len(x)

    start, options = np.full(x.shape[1], 2 / x.shape[1]), {"maxiter": 30, "ftol": 1e-4}
    found = minimize(loss, start, jac=True, bounds=[(0, 100)] * len(start), options=options)
    return float(best[1]), found.x


def _interval(predicted: pd.Series, tested: pd.DataFrame) -> dict[str, Floats]:
    """Bounds that would have held for nine in ten of the tested sites, and one more."""
    misses, at = (tested["actual"] - tested["predicted"]).abs().to_numpy(), tested["predicted"]
    slope = np.cov(at, misses)[0, 1] / at.var() if len(at) >= 50 and at.var() > 0 else 0.0

    def typical(forecast: pd.Series) -> Floats:
        line = misses.mean() + slope * (forecast.to_numpy() - at.mean())
        return np.maximum(line, misses.mean() / 3 + 1e-300)

    rank = min(int(np.ceil(LEVEL * (len(misses) + 1))), len(misses))
    margin = np.sort(misses / typical(at))[rank - 1] * typical(predicted)
    least = 0 if tested["actual"].min() >= 0 else -np.inf
    return {
        "lower": (predicted.to_numpy() - margin).clip(least),
        "upper": predicted.to_numpy() + margin,
    }


def _design(x: Floats) -> Floats:
    return np.column_stack([np.ones(len(x)), x])


def _penalties(x: Floats, penalty: float) -> Floats:
    return np.diag([0, *[penalty] * x.shape[1]])


def _ridge(x: Floats, y: Floats, penalty: float, names: pd.Index) -> pd.DataFrame:
    """The trend, with errors from the sum of each site's squared pull on it."""
    design = _design(x)
    solver = np.linalg.solve(design.T @ design + _penalties(x, penalty), design.T)
    pulls = solver * (y - design @ (solver @ y))
    return coefficient_table(solver @ y, np.linalg.norm(pulls, axis=1), ["Intercept", *names])


def _chunks(rows: Integers, width: int) -> Iterator[Integers]:
    step = max(1, 500_000 // width)
    return (rows[first : first + step] for first in range(0, len(rows), step))
