"""Test the method on values that are known, by hiding them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.similarity.ensemble import score_twins
from citybook.similarity.frames import numbers_in, require_whole, uninformative
from citybook.similarity.ppca import PPCA, fit_ppca

FEWEST_TARGETS = 8
_TRIAL_MEMBERS = 20
# A looser fit than the default changes the errors in their third digit, in a third of the time.
_TRIAL_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Trial:
    """The `errors` of each method (columns) on each variable (rows), and `overall`.

    The last method is the naive one. `gains` says how much lower each other method's overall error
    is, and `std_errors` come from the spread of those gains between rows. `cases` counts the
    values predicted.
    """

    errors: pd.DataFrame
    overall: pd.Series
    gains: pd.Series
    std_errors: pd.Series
    cases: int


def hide_values(
    table: pd.DataFrame, *, n_components: int | None = None, folds: int = 10, seed: int = 0
) -> Trial:
    """Compare PPCA's imputation with the column's mean, by root mean square error.

    The observed values are dealt at random into `folds`. Each fold is hidden in turn, and both
    methods are fitted to what is left. The columns of the result are `ppca` and `mean`.
    """
    require_whole(folds, "folds", least=2)
    values = numbers_in(table).reset_index(drop=True)
    fold = np.random.default_rng(seed).integers(folds, size=values.shape)
    squares = {name: np.full(values.shape, np.nan) for name in ("ppca", "mean")}
    for hidden in (fold == number for number in range(folds)):
        rest = values.mask(hidden)
        by_mean = rest.fillna(rest.mean())
        model = _fit_if_possible(rest, n_components)
        by_model = model.impute(rest).fillna(by_mean) if model else by_mean
        for name, filled in (("ppca", by_model), ("mean", by_mean)):
            squares[name][hidden] = ((filled - values) ** 2).to_numpy()[hidden]
    frames = {name: pd.DataFrame(each, columns=values.columns) for name, each in squares.items()}
    overall = pd.Series({name: frame.stack().mean() for name, frame in frames.items()}) ** 0.5
    errors = pd.DataFrame({name: frame.mean() for name, frame in frames.items()}) ** 0.5
    # The difference of two roots is the difference of the squares over the sum of the roots.
    gains = (frames["mean"] - frames["ppca"]).mean(axis=1) / (overall.sum() or 1)
    return _trial(errors, overall, {"ppca": gains}, int(frames["ppca"].count().sum()))


def withhold_variables(
    sites: pd.DataFrame,
    targets: pd.DataFrame,
    *,
    count: int = 10,
    weights: Mapping[str, float] | None = None,
    variables: list[str] | None = None,
    seed: int = 0,
) -> Trial:
    """Do a site's twins share a variable that played no part in finding them?

    For each of the `variables` (by default all), refit without it and find each site's `count`
    best twins, or the best quarter of the targets if that is fewer. The error is the mean
    absolute difference between a twin's withheld value and the site's. The columns of the result
    are `unwhitened`, `whitened` and `random`, the same error over all the targets.

    Give standardised tables with one row for each place. A target with a site's index label and
    values is the site itself, and is passed over.
    """
    require_whole(count, "count", least=1)
    sites = numbers_in(sites, where="The table of sites")
    targets = numbers_in(targets, list(sites.columns), "The table of targets")
    withheld = numbers_in(sites, variables, "The table of sites").columns
    itself = targets.index.to_numpy()[:, None] == sites.index.to_numpy()
    target, site = np.nonzero(itself)
    alike = np.isclose(targets.to_numpy()[target], sites.to_numpy()[site], equal_nan=True)
    itself[target, site] = alike.all(axis=1)
    pooled = pd.concat([sites[~itself.any(axis=0)], targets])
    misses: dict[str, dict[str, pd.Series]] = {"unwhitened": {}, "whitened": {}, "random": {}}
    for name in withheld:
        model = _fit_if_possible(pooled.drop(columns=name), None)
        if model is None or targets[name].count() < FEWEST_TARGETS:
            continue
        gaps = np.abs(targets[[name]].to_numpy() - sites[name].to_numpy())
        gaps[itself] = np.nan
        others = {other: weight for other, weight in (weights or {}).items() if other != name}
        twins = min(count, targets[name].count() // 4)
        for method in ("unwhitened", "whitened"):
            skill = score_twins(
                model,
                sites,
                targets,
                members=_TRIAL_MEMBERS,
                whiten=method == "whitened",
                weights=others,
                seed=seed,
            ).skill.to_numpy()
            gaps[np.isnan(skill)] = np.nan
            best = np.argsort(np.where(np.isnan(gaps), np.inf, -skill), axis=0, kind="stable")
            misses[method][name] = pd.DataFrame(np.take_along_axis(gaps, best[:twins], 0)).mean()
        misses["random"][name] = pd.DataFrame(gaps).mean()
    frames = {method: pd.DataFrame(by_name) for method, by_name in misses.items()}
    cases = int(frames["random"].count().sum())
    if not cases:
        raise InputError(
            f"The test needs two variables that vary, and at least {FEWEST_TARGETS} targets."
        )
    errors = pd.DataFrame({method: frame.mean() for method, frame in frames.items()}).dropna()
    gains = {name: (frames["random"] - frames[name]).mean(axis=1) for name in list(frames)[:-1]}
    return _trial(errors, errors.mean(), gains, cases)


def _fit_if_possible(table: pd.DataFrame, components: int | None) -> PPCA | None:
    """Hiding values can leave a small table with fewer usable columns, or none."""
    usable = table.shape[1] - len(uninformative(table))
    if not usable:
        return None
    fewer = min(components or 0, usable - 1) or None
    return fit_ppca(table, n_components=fewer, tolerance=_TRIAL_TOLERANCE)


def _trial(
    errors: pd.DataFrame, overall: pd.Series, by_row: dict[str, pd.Series], cases: int
) -> Trial:
    gains = overall.iloc[-1] - overall.iloc[:-1]
    return Trial(errors.rename_axis("variable"), overall, gains, pd.DataFrame(by_row).sem(), cases)
