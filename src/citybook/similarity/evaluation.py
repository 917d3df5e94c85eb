"""Test the method on values that are known, by hiding them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.errors import InputError
from citybook.common.validation import check_integer
from citybook.similarity.ensemble import score_twins
from citybook.similarity.frames import evenly, numbers_in, squared_distances, uninformative
from citybook.similarity.ppca import PPCA, fit_ppca, refit
from citybook.similarity.search import TwinSearch

FEWEST_TARGETS = 8
_SHUFFLES = 200
_MATTERS = 0.05
# A looser fit than the default changes the errors in their third digit, in a third of the time.
_TRIAL_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Trial:
    """The `errors` of each method (columns) on each variable (rows), and `overall`.

    The last method is the naive one. `gains` says how much lower each other method's overall error
    is, and `std_errors` how large a gain chance alone would give. `failed` lists, for each method,
    the variables on which it is not clearly better than the naive one. `cases` counts the values
    predicted.
    """

    errors: pd.DataFrame
    overall: pd.Series
    gains: pd.Series
    std_errors: pd.Series
    cases: int
    failed: dict[str, list[str]]

    def verdict(self, method: str) -> Literal["better", "worse", "too few", "level"]:
        """How a method compares with the naive one. "too few" could hide a gain that matters.

        To be "better" it must save a twentieth of the naive error, with two standard errors over.
        """
        gain, margin = self.gains[method], 2 * self.std_errors[method]
        matters = _MATTERS * self.overall.iloc[-1]
        if gain - margin > matters or gain + margin < 0:
            return "better" if gain > 0 else "worse"
        return "level" if gain + margin <= matters else "too few"


def hide_values(
    table: pd.DataFrame, *, n_components: int | None = None, folds: int = 10, seed: int = 0
) -> Trial:
    """Compare PPCA's imputation with the column's mean, by root mean square error.

    The observed values are dealt at random into `folds`. Each fold is hidden in turn, and both
    methods are fitted to what is left. The columns of the result are `ppca` and `mean`.

    >>> table = pd.DataFrame({"age": range(40), "income": range(0, 80, 2)})
    >>> hide_values(table, folds=5).verdict("ppca")
    'better'
    """
    check_integer("folds", folds, least=2)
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
    each = frames["mean"] - frames["ppca"]
    failed = {"ppca": list(each.columns[~(each.mean() > 2 * each.sem())])}
    std_errors = pd.Series({"ppca": gains.sem()})
    return _trial(errors, overall, std_errors, int(frames["ppca"].count().sum()), failed)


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
    are `unwhitened`, `whitened`, `plain` (Euclidean distance, with gaps at the mean) and `random`,
    the same error over all the targets. Sites share twins, so the standard errors come from
    shuffling the withheld values among the places.

    Give standardised tables with one row for each place. A target with a site's index label and
    values is the site itself, and is passed over.

    >>> table = pd.DataFrame({"age": range(40), "income": range(0, 80, 2)})
    >>> withhold_variables(table, table).failed["unwhitened"]
    []
    """
    check_integer("count", count, least=1)
    sites = numbers_in(sites, where="The table of sites")
    targets = numbers_in(targets, list(sites.columns), "The table of targets")
    withheld = numbers_in(sites, variables, "The table of sites").columns
    itself = targets.index.to_numpy()[:, None] == sites.index.to_numpy()
    target, site = np.nonzero(itself)
    alike = np.isclose(targets.to_numpy()[target], sites.to_numpy()[site], equal_nan=True)
    itself[target, site] = alike.all(axis=1)
    apart = ~itself.any(axis=0)
    pooled = pd.concat([targets, sites[apart]])
    # Where each site stands in `pooled`, so that a place that is both has one value in a shuffle.
    own_row = np.where(apart, len(targets) + apart.cumsum() - 1, itself.argmax(axis=0))
    random = np.random.default_rng(seed)
    whole = _fit_if_possible(pooled, None)
    target_model = whole and refit(whole, targets[whole.mean.index], np.ones(len(targets)))
    misses, spreads, cases = {}, {}, 0
    for name in withheld:
        model = _fit_if_possible(pooled.drop(columns=name), None)
        if model is None or targets[name].count() < FEWEST_TARGETS:
            continue
        others = {other: weight for other, weight in (weights or {}).items() if other != name}
        distances = {
            method: -score_twins(
                model,
                sites,
                targets,
                whiten=method == "whitened",
                weights=others,
                target_model=target_model,
                seed=seed,
            ).skill.to_numpy()
            for method in ("unwhitened", "whitened")
        }
        filled = pooled[model.mean.index].fillna(model.mean)
        scaled = filled.to_numpy() * np.sqrt([others.get(other, 1) for other in filled])
        distances["plain"] = squared_distances(scaled[: len(targets)], scaled[own_row])
        values = pooled[name].to_numpy()
        known = ~np.isnan(values)
        usable = ~itself & ~np.isnan(distances["unwhitened"])
        usable &= known[: len(targets), None] & known[own_row]
        twins = min(count, targets[name].count() // 4)
        tested = usable.sum(axis=0) > twins
        if not tested.any():
            continue
        shuffled = np.tile(values, (_SHUFFLES + 1, 1))
        shuffled[1:, known] = random.permuted(shuffled[1:, known], axis=1)
        here, errors = shuffled[:, own_row[tested], None], {}
        for method, distance in distances.items():
            best = np.argsort(np.where(usable, distance, np.inf)[:, tested].T, kind="stable")
            errors[method] = np.abs(shuffled[:, best[:, :twins]] - here).mean(axis=(1, 2))
        gaps = np.abs(values[: len(targets), None] - values[own_row])[:, tested]
        naive = gaps.mean(axis=0, where=usable[:, tested]).mean()
        misses[name] = {method: each[0] for method, each in errors.items()} | {"random": naive}
        # A shuffle also moves the error of random places, by what the sites' own values explain.
        pool = np.sort(values[: len(targets)][known[: len(targets)]])
        shift = _mean_gaps(here[1:, :, 0], pool).mean(axis=1)
        spreads[name] = {method: (each[1:] - shift).std() for method, each in errors.items()}
        cases += int(tested.sum())
    if not cases:
        raise InputError(
            f"The test needs two variables that vary, and at least {FEWEST_TARGETS} targets."
        )
    table, spread = (pd.DataFrame.from_dict(each, orient="index") for each in (misses, spreads))
    failed = {m: list(table.index[table["random"] - table[m] <= 2 * spread[m]]) for m in spread}
    # A chance link between two variables helps with each of them, which doubles the variance.
    std_errors = np.sqrt(2 * (spread**2).sum()) / len(spread)
    return _trial(table, table.mean(), std_errors, cases, failed)


def try_twins(search: TwinSearch) -> Trial | None:
    """`withhold_variables`, with 100 places of the origin as sites. None if there are too few.

    The targets are 1,000 places of the target or, if that is a short list, of the origin.

    >>> from citybook.similarity import example_search
    >>> list(try_twins(example_search()).errors)
    ['unwhitened', 'whitened', 'plain', 'random']
    """
    study, scaling, ensemble = search.study, search.scaling, search.twins.ensemble
    enough = len(study.target.places.values) >= 4 * FEWEST_TARGETS
    sites, targets = (
        places.values.set_axis(places.about["place"]).iloc[evenly(len(places.values), most)]
        for places, most in (
            (study.origin.places, 100),
            ((study.target if enough else study.origin).places, 1_000),
        )
    )
    try:
        return withhold_variables(
            scaling.apply(sites),
            scaling.apply(targets),
            variables=list(scaling.variables.index[:20]),
            weights=ensemble.weights,
            seed=ensemble.seed,
        )
    except InputError:
        return None


def _mean_gaps(values: Floats, ordered: Floats) -> Floats:
    """The mean absolute difference between each value and those of a sorted array."""
    below, sums = np.searchsorted(ordered, values), np.append(0, ordered.cumsum())
    return (values * (2 * below - len(ordered)) + sums[-1] - 2 * sums[below]) / len(ordered)


def _fit_if_possible(table: pd.DataFrame, components: int | None) -> PPCA | None:
    """Hiding values can leave a small table with fewer usable columns, or none."""
    usable = table.shape[1] - len(uninformative(table))
    if not usable:
        return None
    fewer = min(components or 0, usable - 1) or None
    return fit_ppca(table, n_components=fewer, tolerance=_TRIAL_TOLERANCE)


def _trial(
    errors: pd.DataFrame,
    overall: pd.Series,
    std_errors: pd.Series,
    cases: int,
    failed: dict[str, list[str]],
) -> Trial:
    gains = overall.iloc[-1] - overall.iloc[:-1]
    return Trial(errors.rename_axis("variable"), overall, gains, std_errors, cases, failed)
