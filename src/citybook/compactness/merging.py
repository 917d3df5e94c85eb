"""Decide which rows of a layer are pieces of one place, and merge them."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.compactness.projection import Planes, in_degrees, on_sphere
from citybook.inputs.geometry import repair

_NAMESAKE_KM = 25
_MOST_OVERLAP = 0.1  # of the smaller pieces' area: more than careless drawing explains
MOST_PLANS = 12


def merge_rows(
    rows: gpd.GeoDataFrame, keys: pd.Series, *, asked: bool
) -> tuple[gpd.GeoDataFrame, dict[str, int]]:
    """One row for each key, in order of first appearance, and what was done, by reason.

    A row with no key stays on its own. Populations are added, and are missing if any piece's is.
    Other columns take their first value. Unless the user `asked` for the merge, rows that overlap
    stay apart, and a figure that every piece repeats is the whole place's and is taken once.
    """
    alone = pd.Series(-1 - np.arange(len(rows)), rows.index)
    group = pd.Series(pd.factorize(keys)[0], rows.index).where(keys.notna(), alone)
    if not group.duplicated().any():
        return rows, {}
    # A row that was saved twice must not have its people counted twice.
    twice = rows.drop(columns="row").to_wkb().assign(group=group).duplicated()
    rows, group = rows[~twice], group[~twice]
    shapes, overlaps = rows.geometry.to_numpy().copy(), np.zeros(len(rows), bool)
    for members in group.groupby(group).indices.values():
        if len(members) > 1:
            union, areas = _union(shapes[members], rows.crs), shapely.area(shapes[members])
            overlaps[members] = areas.sum() - union.area > _MOST_OVERLAP * np.sort(areas)[:-1].sum()
            if asked or not overlaps[members[0]]:
                shapes[members] = union
    rows = rows.set_geometry(gpd.GeoSeries(shapes, rows.index, rows.crs))
    group = group if asked else group.mask(overlaps, alone)
    grouped = rows.groupby(group, sort=False)
    merged = grouped.first().set_crs(rows.crs, allow_override=True)
    counts = {
        "rows that repeat another exactly, taken once": int(twice.sum()),
        "rows merged with another of the same place": len(rows) - len(merged),
        'overlapping rows of one name, kept apart (set "by" if they are plans or years)': (
            0 if asked else int(overlaps.sum())
        ),
    }
    if "population" in rows:
        people = grouped["population"]
        total, first = people.sum(skipna=False), people.first()
        repeated = (people.count() > 1) & (people.nunique(dropna=False) == 1) & (first > 0)
        doubled = ((rows["population"] > 0) & overlaps).groupby(group, sort=False).sum() > 1
        merged["population"] = total.mask(repeated & (not asked), first).mask(doubled)
        treatment = "added up" if asked else "taken once"
        counts |= {
            f"places whose rows all give the same population, {treatment}": repeated & ~doubled,
            "places with no population, because one of their rows has none": (
                total.isna() & (people.count() > 0)
            ),
            "places with no population, because their rows overlap": doubled,
        }
    return merged.reset_index(drop=True), {why: int(np.sum(n)) for why, n in counts.items()}


def neighbouring_namesakes(rows: gpd.GeoDataFrame, names: pd.Series) -> pd.Series:
    """A key shared by rows of one name that lie near each other, directly or in a chain.

    Far apart, two rows of one name are two places: there is more than one Valencia.
    """
    shared = names.duplicated(keep=False) & names.notna()
    if not shared.any():
        return pd.Series(np.nan, rows.index)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    degrees = in_degrees(rows.geometry[shared].to_numpy(), rows.crs)
    coordinates, row = shapely.get_coordinates(degrees, return_index=True)
    name = pd.factorize(names[shared])[0][row]
    planes = Planes.at(*coordinates[np.unique(name, return_index=True)[1]].T)
    # Each name has a plane of its own, and the planes are laid out far apart.
    points = planes.flatten(on_sphere(*coordinates.T), name) + 30_000 * name
    hulls = shapely.convex_hull(shapely.linestrings(points.real, points.imag, indices=row))
    near = shapely.STRtree(hulls).query(hulls, "dwithin", _NAMESAKE_KM)
    keys = connected_components(coo_array((np.ones(near.shape[1]), near)))[1]
    return pd.Series(keys, rows.index[shared]).reindex(rows.index)


def are_alternatives(shapes: gpd.GeoSeries, labels: pd.Series) -> bool:
    """Whether the labels sort the shapes into a few maps of the same ground, as plans do."""
    if not 1 < labels.nunique() <= MOST_PLANS:
        return False
    first = labels == labels.dropna().iloc[0]
    some, others = shapes[first].to_numpy()[:: 1 + first.sum() // 50], shapes[~first].to_numpy()
    one, other = shapely.STRtree(others).query(some)
    common = shapely.area(shapely.intersection(some[one], others[other]))
    return bool(common.sum() > 0.5 * shapely.area(some).sum())


def _union(pieces: np.ndarray, crs: object) -> shapely.Geometry:
    # Pieces on either side of the 180th meridian must be brought together before they can join.
    together = repair(gpd.GeoSeries([shapely.multipolygons(shapely.get_parts(pieces))], crs=crs))[0]
    return together.iloc[0]
