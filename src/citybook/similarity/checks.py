"""Measurements behind the chapter's checks, each made by another route than the result's own."""

import numpy as np
import pandas as pd

from citybook.similarity.ensemble import Twins, score_twins
from citybook.similarity.ppca import PPCA, fit_ppca
from citybook.similarity.search import Search

ROUNDING = 1e-6
"""What rounding can do to a likelihood per value, or to a share of variance, at its very worst."""


def conservation_error(totals: pd.DataFrame) -> float:
    """The largest difference between a total in its file and on the grid, relative to its size."""
    errors = (totals["on_grid"] - totals["in_file"]).abs() / totals["size"].where(
        totals["size"] > 0, 1
    )
    return float(errors.max()) if len(errors) else 0.0


def largest_fall(model: PPCA, entries: float) -> float:
    """The most that the log-likelihood fell in one iteration, per observed entry."""
    return float(max(0, -model.history.diff().min()) / entries)


def direct_log_likelihood(model: PPCA, table: pd.DataFrame, row_weights: pd.Series) -> float:
    """The log-likelihood from the normal density of each row's observed entries, with no `z`."""
    centred, covariance = (table - model.mean).to_numpy(), model.covariance.to_numpy()
    seen, weights, total = ~np.isnan(centred), row_weights.to_numpy(), 0.0
    packed = pd.DataFrame(np.packbits(seen, axis=1))
    for rows in packed.groupby(list(packed)).indices.values():
        have = np.flatnonzero(seen[rows[0]])
        part, x = covariance[have[:, None], have], centred[rows[:, None], have]
        squares = np.sum(x.T * np.linalg.solve(part, x.T), axis=0)
        total -= weights[rows] @ (np.linalg.slogdet(2 * np.pi * part)[1] + squares) / 2
    return total


def variance_shortfall(complete: pd.DataFrame, components: int) -> float:
    """On a table with no gaps, the share of the variance that PCA's axes keep and PPCA's do not."""
    model = fit_ppca(complete, n_components=components or None)
    centred = (complete - complete.mean())[model.mean.index].to_numpy()
    squares = np.linalg.svd(centred, compute_uv=False) ** 2
    kept = np.sum((centred @ model.axes.to_numpy()) ** 2)
    return float(abs(squares[: model.axes.shape[1]].sum() - kept) / squares.sum())


def planted_skill(twins: Twins) -> tuple[float, float]:
    """Plant a copy of the first site, its gaps filled, among that site's thousand best targets.

    Gives the copy's skill, and the best of the others'.
    """
    model, seed = twins.ensemble.model, twins.ensemble.seed
    whiten, weights = twins.ensemble.whiten, twins.ensemble.weights
    planted = model.impute(twins.sites.dropna(how="all").head(1))
    rivals = twins.targets.loc[twins.skill[planted.index[0]].nlargest(1_000).index]
    among = pd.concat([rivals, planted], ignore_index=True)
    skill = score_twins(model, planted, among, whiten=whiten, weights=weights, seed=seed).skill
    return float(skill.iloc[-1, 0]), float(skill.iloc[:-1, 0].max())


def same_peak(model: PPCA, restarted: PPCA) -> bool:
    """Whether a fit levelled off, at the height that another start reached."""
    return (
        model.converged
        and abs(restarted.log_likelihood - model.log_likelihood) < 1e-3 * model.entries
    )


def measure_errors(search: Search, standard: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """Each error that applies to this search, with the most that it may be."""
    study, model = search.study, search.twins.ensemble.model
    errors = {"totals": (conservation_error(study.totals), 1e-9)} if len(study.totals) else {}
    if study.origin.source.has_polygons:
        errors["areas"] = study.area_error, ROUNDING
    direct = direct_log_likelihood(model, standard, study.sample)
    complete = model.impute(standard)[model.mean.index].dropna()
    planted, runner_up = planted_skill(search.twins)
    return errors | {
        "fall": (largest_fall(model, model.entries), ROUNDING),
        "density": (abs(direct - model.log_likelihood) / model.entries, ROUNDING),
        "subspace": (variance_shortfall(complete, model.axes.shape[1]), ROUNDING),
        "planted": (max(abs(1 - planted), runner_up - planted), 1e-9),
    }
