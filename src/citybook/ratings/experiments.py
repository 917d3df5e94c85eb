"""Simulation studies of the selection model, on the small example of Jones (2016)."""

from itertools import pairwise

import numpy as np
import pandas as pd

from citybook.common.validation import check_integer, check_seed
from citybook.ratings.em import aic_rests, em_rounds
from citybook.ratings.logistic import fit_logistic
from citybook.ratings.newton import Point, covariance
from citybook.ratings.profile import LARGEST_EFFECT, ProfileSearch
from citybook.ratings.regression import NORMAL_95
from citybook.ratings.selection_likelihood import SelectionRows
from citybook.ratings.simulation import EXAMPLE_TRUTH, draw_example

METHODS = ("all data", "complete cases", "AIC rule", "maximum")
STRAY_KINDS = {"alike": (0.0, 1.0), "higher": (1.0, 0.5), "lower": (-1.0, 0.5)}
"""The mean and standard deviation of x in each kind of stray row."""


def repeat_example(runs: int, *, rows: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Fit `runs` fresh examples in four ways, and give each `estimate` and its `std_error`.

    The methods are logistic regression on all the data and on the complete cases, EM stopped by
    Jones's AIC rule, and the maximum of the likelihood. A maximum on the boundary gives NaN.

    >>> repeat_example(1)["method"].unique().tolist()
    ['all data', 'complete cases', 'AIC rule', 'maximum']
    """
    random, records = np.random.default_rng(check_seed(seed)), []
    for run in range(check_integer("runs", runs, least=0)):
        x, truth, y = draw_example(random, rows)
        data, start, complete = _arrays(x, y)
        everything, _ = fit_logistic(data.rating, truth, start=complete.parameters, tolerance=1e-6)
        em = em_rounds(data, _jones_start(data, start), tolerance=1e-6)
        rounds = enumerate(pairwise(fit for fit, _ in em), 2)
        count, stopped = next((n, last) for n, (before, last) in rounds if aic_rests(before, last))
        fits = [(p.parameters, covariance(p)) for p in (everything, complete, stopped.rating)]
        fits.append(_maximum(data, start))
        for method, (values, spread) in zip(METHODS, fits, strict=True):
            for index, (term, true) in enumerate(EXAMPLE_TRUTH.items()):
                error = np.sqrt(spread[index, index])
                records.append((run, method, term, true, values[index], error, count))
    columns = ["run", "method", "term", "truth", "estimate", "std_error", "aic_rounds"]
    return pd.DataFrame(records, columns=columns)


def summarise_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The `bias`, `rmse` and `coverage` of each method. A run with no estimate does not cover."""
    miss = runs["estimate"] - runs["truth"]
    scored = runs.assign(
        bias=miss, rmse=miss**2, coverage=miss.abs() <= NORMAL_95 * runs["std_error"]
    )
    summary = scored.groupby(["term", "method"], sort=False)[["bias", "rmse", "coverage"]].mean()
    return summary.assign(rmse=np.sqrt(summary["rmse"])).loc[["intercept", "slope"]]


def add_stray_trips(
    shares: tuple[float, ...] = (0, 0.15, 0.3, 0.45, 0.6), *, rows: int = 20_000, seed: int = 0
) -> pd.DataFrame:
    """Fit one large example after mixing in trips that are not rides, and so are never rated.

    `shares` are their shares of all the unrated rows. Their x is like that of the rest, or
    higher, or lower. Gives the selection model's `share` of events and its `intercept`, whose true
    value is zero, beside the intercept of the `complete_cases`, which stray trips cannot touch.

    >>> add_stray_trips((0.5,), rows=2000).sort_values("share")["kind"].tolist()
    ['lower', 'alike', 'higher']
    """
    random = np.random.default_rng(check_seed(seed))
    x, truth, y = draw_example(random, rows)
    counts = [round(np.isnan(y).sum() * share / (1 - share)) for share in shares]
    strays, records = random.normal(size=max(counts)), []
    for kind, (mean, sd) in STRAY_KINDS.items():
        for share, count in zip(shares, counts, strict=True):
            mixed = np.append(x, mean + sd * strays[:count]), np.append(y, np.full(count, np.nan))
            data, start, complete = _arrays(*mixed)
            values, spread = _maximum(data, start)
            estimates = values[0], np.sqrt(spread[0, 0]), data.weights(values).mean()
            records.append((kind, share, *estimates, complete.parameters[0], truth.mean()))
    columns = ["kind", "strays", "intercept", "std_error", "share", "complete_cases", "true_share"]
    return pd.DataFrame(records, columns=columns)


def _arrays(x: np.ndarray, y: np.ndarray) -> tuple[SelectionRows, np.ndarray, Point]:
    """The models y ~ x and r ~ x + y, their start, and the fit to the complete cases."""
    absence = np.column_stack([np.ones(len(x)), x, np.zeros(len(x))])
    data, rated = (
        SelectionRows.of(absence[:, :2].copy(), absence, np.ones((len(x), 1)), y),
        ~np.isnan(y),
    )
    complete, _ = fit_logistic(data.rating[rated], y[rated], tolerance=1e-6)
    at_random = np.log((~rated).sum() / rated.sum())
    return data, np.append(complete.parameters, [at_random, 0, 0, 0]), complete


def _jones_start(data: SelectionRows, start: np.ndarray) -> np.ndarray:
    """His first model of absence uses the likelier rating in place of y, for every row."""
    guessed = np.column_stack([data.rating, data.rating @ start[:2] > 0])
    absence, _ = fit_logistic(guessed, data.known[0], start=start[2:5], tolerance=1e-6)
    return np.concatenate([start[:2], absence.parameters, [0.0]])


def _maximum(data: SelectionRows, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    search = ProfileSearch(data.likelihood, effect=4, tally=5, tolerance=1e-7)
    point, _ = search.climb(start, hold_effect=False)
    spread = covariance(point, search.free(len(start), hold_effect=False))
    is_interior = abs(point.parameters[4]) < LARGEST_EFFECT
    return np.where(is_interior, point.parameters, np.nan), spread
