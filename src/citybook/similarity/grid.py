"""Move the values of polygons onto cells or catchments, by area."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.errors import InputError, listing
from citybook.common.geography import LON_LAT, polygons_only
from citybook.common.validation import check_number
from citybook.inputs.geometry import require_crs, to_lon_lat
from citybook.similarity.frames import names_in, numbers_in
from citybook.similarity.overlay import Pieces, overlay
from citybook.similarity.points import degrees_of
from citybook.similarity.quadkeys import keys_of, outlines

# Boundaries that were rounded or simplified overlap by hairlines, which are not worth reporting.
OVERLAP = 1e-3
MAX_RADIUS_KM = 150.0  # beyond which the ground is too curved to be taken as flat


def to_grid(
    areas: gpd.GeoDataFrame,
    *,
    zoom: int,
    extensive: Sequence[str] = (),
    intensive: Sequence[str] = (),
    population: str | None = None,
) -> gpd.GeoDataFrame:
    """Interpolate polygons onto the cells that they touch. The result is indexed by quadkey.

    With `a[i, c]` the area on the ground that polygon `i` shares with cell `c`, and `a[i]` its
    whole area, counts (`extensive`) are split and rates (`intensive`) are averaged:

        count[c] = sum_i count[i] a[i, c] / a[i]
        rate[c]  = sum_i rate[i] w[i, c] / sum_i w[i, c]

    The weight `w` is the shared area, or the people in it if `population` names a column.
    The sums run over the polygons that have a value. A cell with none is missing, never zero, and
    each count adds up to the same total as in `areas`.

    `cell_km2` is the cell's area, `covered` the share of it that polygons cover, and
    `NAME_covered` the share for which variable `NAME` is known. A count belongs to that share
    alone, so its density is `NAME / (cell_km2 * NAME_covered)`. Grids of several layers join on
    their index. `attrs["adjusted"]` counts repaired shapes and cells where polygons overlap.

    >>> town = gpd.GeoDataFrame({"people": [900]}, geometry=[shapely.box(1, 1, 1.1, 1.1)], crs=4326)
    >>> cells = to_grid(town, zoom=13, extensive=["people"])
    >>> len(cells), round(float(cells["people"].sum()))
    (16, 900)
    """
    polygons, adjusted = _polygons(areas)
    pieces = overlay(polygons, zoom)
    keys = keys_of(pieces.column, pieces.row, zoom)
    shapes = outlines(pieces.column, pieces.row, zoom)
    table = _moved(areas, pieces, "cell_km2", extensive, intensive, population).set_axis(keys)
    cover = pieces.cell_sums(pieces.km2) / pieces.cell_km2
    if overlapping := int((cover > 1 + OVERLAP).sum()):
        adjusted["cells in which areas overlap"] = overlapping
    cells = gpd.GeoDataFrame(table, geometry=gpd.array.GeometryArray(shapes, crs=LON_LAT))
    cells.attrs["adjusted"] = adjusted
    return cells


def to_catchments(
    areas: gpd.GeoDataFrame,
    centres: gpd.GeoSeries | gpd.GeoDataFrame,
    *,
    radius_km: float,
    extensive: Sequence[str] = (),
    intensive: Sequence[str] = (),
    population: str | None = None,
) -> pd.DataFrame:
    """Interpolate polygons onto a circle on the ground around each point of `centres`.

    The rules and the columns are those of `to_grid`, with `catchment_km2` for the circle's area.
    The result has the index of `centres`. The shared areas are exact: no circle is made a polygon.

    >>> square = gpd.GeoSeries([shapely.box(0, 0, 2000, 2000)], crs=6933)
    >>> town = gpd.GeoDataFrame({"people": [1000]}, geometry=square)
    >>> around = to_catchments(town, square.centroid, radius_km=0.5, extensive=["people"])
    >>> round(float(around["people"][0]))
    196
    """
    from citybook.similarity.catchments import Ground  # which needs Numba

    check_number("radius_km", radius_km, above=0, most=MAX_RADIUS_KM)
    polygons, adjusted = _polygons(areas)
    pieces = Ground(polygons).under(*degrees_of(centres, "The layer of centres"), radius_km)
    table = _moved(areas, pieces, "catchment_km2", extensive, intensive, population)
    table = table.set_axis(centres.index)
    table.attrs["adjusted"] = adjusted
    return table


def _moved(
    areas: gpd.GeoDataFrame,
    pieces: Pieces,
    size: str,
    extensive: Sequence[str],
    intensive: Sequence[str],
    population: str | None,
) -> pd.DataFrame:
    counts, rates = names_in(extensive), names_in(intensive)
    require_one_kind(counts, rates)
    added = [size, "covered", *(f"{name}_covered" for name in counts + rates)]
    if taken := [name for name in counts + rates if name in added]:
        raise InputError(f"The result has its own column {listing(taken)}. Rename yours.")
    values = numbers_in(areas, counts + rates, "The layer of areas")
    people = (
        numbers_in(areas, [population], "The layer of areas")[population] if population else None
    )
    moved, known = interpolate(pieces, values, extensive=counts, population=people)
    cover = (pieces.cell_sums(pieces.km2) / pieces.cell_km2).clip(max=1)
    extent = pd.DataFrame({size: pieces.cell_km2, "covered": cover})
    return pd.concat([moved, extent, known.add_suffix("_covered")], axis=1)


def interpolate(
    pieces: Pieces,
    values: pd.DataFrame,
    *,
    extensive: Sequence[str],
    population: pd.Series | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each variable on the cells, and the share of each cell for which it is known."""
    share = pieces.km2 / pieces.polygon_km2[pieces.polygon]
    weight = pieces.km2
    if population is not None:
        if (population < 0).any():
            raise InputError(
                f'Column "{population.name}" has negative values (first: '
                f"{population[population < 0].iloc[0]:g}). A population must be zero or more."
            )
        weight = share * population.to_numpy(float)[pieces.polygon]
    moved, known = {}, {}
    for name, column in values.items():
        is_count = name in extensive
        factor = share if is_count else weight
        parts = factor * column.to_numpy(float)[pieces.polygon]
        has_value = ~np.isnan(parts)
        cover = pieces.cell_sums(pieces.km2 * has_value) / pieces.cell_km2
        divisor = cover > 0 if is_count else pieces.cell_sums(np.where(has_value, factor, 0))
        total = pieces.cell_sums(np.where(has_value, parts, 0))
        moved[name] = total / np.where(divisor > 0, divisor, np.nan)
        known[name] = np.where(divisor > 0, cover.clip(max=1), 0)
    index = pd.RangeIndex(len(pieces.cell_km2))
    return pd.DataFrame(moved, index), pd.DataFrame(known, index)


def require_one_kind(extensive: Sequence[str], intensive: Sequence[str]) -> None:
    if both := [name for name in extensive if name in intensive]:
        raise InputError(
            f'{listing(both)} cannot be both "extensive" (a count) and "intensive" (a rate).'
        )


def _polygons(areas: gpd.GeoDataFrame) -> tuple[np.ndarray, dict[str, int]]:
    """Valid polygons in degrees. A row with no area is refused, as its counts would be lost."""
    if not isinstance(areas, gpd.GeoDataFrame) or areas.active_geometry_name is None:
        raise InputError("The areas should be a GeoDataFrame of polygons.")
    if areas.empty:
        raise InputError("The layer of areas has no rows.")
    require_crs(areas.geometry, "The layer of areas")
    repaired, adjusted = to_lon_lat(areas.geometry)
    polygons = polygons_only(repaired.to_numpy())
    if (flat := ~(shapely.area(polygons) > 0)).any():
        raise InputError(
            f"The layer of areas has no polygon in {flat.sum():,} of its rows (first: "
            f'"{areas.index[flat][0]}"). Leave those out; `count_points` is for points.'
        )
    return polygons, adjusted
