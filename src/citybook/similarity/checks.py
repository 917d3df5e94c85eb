"""Measurements behind the chapter's checks, each made by another route than the result's own."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from citybook.common.geography import ELLIPSOID
from citybook.similarity.ensemble import Twins, fair_score
from citybook.similarity.frames import evenly
from citybook.similarity.overlay import clipped
from citybook.similarity.ppca import PPCA, fit_ppca
from citybook.similarity.reading import SiteFile
from citybook.similarity.search import TwinSearch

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


def direct_log_likelihood(model: PPCA, table: pd.DataFrame) -> float:
    """The log-likelihood from the normal density of each row's observed entries, with no `z`."""
    centred, covariance = (table - model.mean).to_numpy(), model.covariance.to_numpy()
    seen, total = ~np.isnan(centred), 0.0
    packed = pd.DataFrame(np.packbits(seen, axis=1))
    for rows in packed.groupby(list(packed)).indices.values():
        have = np.flatnonzero(seen[rows[0]])
        part, x = covariance[have[:, None], have], centred[rows[:, None], have]
        squares = np.sum(x.T * np.linalg.solve(part, x.T), axis=0)
        total -= np.sum(np.linalg.slogdet(2 * np.pi * part)[1] + squares) / 2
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
    planted = twins.ensemble.model.impute(twins.sites.dropna(how="all").head(1))
    rivals = twins.targets.loc[twins.skill[planted.index[0]].nlargest(1_000).index]
    among = pd.concat([rivals, planted], ignore_index=True)
    skill = twins.ensemble.rescore(planted, among).skill
    return float(skill.iloc[-1, 0]), float(skill.iloc[:-1, 0].max())


def gap_error(twins: Twins) -> float:
    """Hide one value in a copy of the first site. Its score must be that of the dense formula."""
    ensemble, model = twins.ensemble, twins.ensemble.target_model
    site = model.impute(twins.sites.dropna(how="all").head(1))
    precision = np.linalg.inv(model.covariance)[0]
    error = precision @ (site.iloc[0] - model.mean) / precision[0]
    squares = np.cumsum(ensemble.projection[:, 0] ** 2) * (error**2 + 1 / precision[0])
    rows = pd.concat([site.assign(**{site.columns[0]: np.nan}), site + 1], ignore_index=True)
    expected = float(fair_score(np.sqrt(squares[ensemble.kept - 1])))
    return abs(ensemble.rescore(site, rows).distance.iloc[0, 0] - expected) / (1 + expected)


def catchment_error(layer: SiteFile, spots: pd.DataFrame, radius_km: float) -> float:
    """The most that a piece differs from one clipped to a many-sided circle, as a share of it."""
    lon, lat = spots[["lon", "lat"]].to_numpy().T
    bearings = np.linspace(0, 360, 720, endpoint=False)
    x, y, bearing, metres = np.broadcast_arrays(
        lon[:, None], lat[:, None], bearings, radius_km * 1e3
    )
    rims = np.stack(ELLIPSOID.fwd(x, y, bearing, metres)[:2], axis=-1)
    rims[..., 0] = (rims[..., 0] - lon[:, None] + 180) % 360 + lon[:, None] - 180
    circles = shapely.polygons(rims)
    near = np.unique(layer.tree.query(circles)[1])
    direct = clipped(shapely.STRtree(shapely.segmentize(layer.shapes[near], 0.01)), circles)
    both = layer.ground.under(lon, lat, radius_km), replace(direct, polygon=near[direct.polygon])
    ours, theirs = (pd.Series(each.km2).groupby([each.cell, each.polygon]).sum() for each in both)
    return float(np.max(ours.sub(theirs, fill_value=0).abs().to_numpy(), initial=0)) / (
        np.pi * radius_km**2
    )


def site_error(search: TwinSearch) -> float:
    """The most that a site's rates differ from those in its own line of the origin's file."""
    file, variables, sites = search.study.origin.source, search.study.variables, search.sites
    rates = variables.loc[
        (variables["kind"] == "rate") & variables["column"].isin(file.values.columns), "column"
    ]
    lines = file.values[rates].set_axis(file.about["place"]).loc[sites.parts["place"]]
    stated = lines.set_axis(sites.parts.index).groupby("site", sort=False).median().to_numpy()
    errors = np.abs(sites.values[rates.index].to_numpy() - stated) / (np.abs(stated) + 1e-300)
    return float(np.fmax.reduce(errors, axis=None, initial=0))


def same_peak(model: PPCA, restarted: PPCA) -> bool:
    """Whether a fit levelled off, at the height that another start reached."""
    gap = abs(restarted.log_likelihood - model.log_likelihood)
    return model.converged and gap < 1e-3 * model.counts.sum()


def measure_errors(search: TwinSearch) -> dict[str, tuple[float, float]]:
    """Each error that applies to this search, with the most that it may be."""
    study, model = search.study, search.twins.ensemble.model
    standard, entries = search.scaling.apply(study.places), model.counts.sum()
    errors = {"totals": (conservation_error(study.totals), 1e-9)} if len(study.totals) else {}
    if study.describer.area_errors:
        errors["areas"] = max(study.describer.area_errors), ROUNDING
    region = study.target.places
    layers = (
        [region.source] if region.source.has_polygons else study.inputs.layers_for(region.source)
    )
    if study.catchment_km and layers:
        spots = region.about.iloc[evenly(len(region.about), 3)]
        spots = spots[spots["lon"].abs() < 175]  # clipping knows nothing of the 180th meridian
        errors["catchments"] = catchment_error(layers[0], spots, study.catchment_km), 1e-3
    elif study.origin.source.has_polygons and not study.catchment_km:
        errors["site"] = site_error(search), 1e-9
    if len(model.mean) > 1:
        errors["gap"] = gap_error(search.twins), 1e-3
    complete = model.impute(standard)[model.mean.index].dropna()
    planted, runner_up = planted_skill(search.twins)
    return errors | {
        "fall": (largest_fall(model, entries), ROUNDING),
        "density": (
            abs(direct_log_likelihood(model, standard) - model.log_likelihood) / entries,
            ROUNDING,
        ),
        "subspace": (variance_shortfall(complete, model.axes.shape[1]), ROUNDING),
        "planted": (max(abs(1 - planted), runner_up - planted), 1e-9),
    }
