"""Mean distances between the people of each shape, from points or polygons with populations."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS, Transformer

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError
from citybook.common.geography import polygons_only
from citybook.compactness.outlines import Dots, Outlines
from citybook.compactness.projection import (
    Planes,
    in_degrees,
    on_sphere,
    own_planes,
    unproject,
    valid_polygons,
)
from citybook.compactness.shadows import mean_distance_between
from citybook.inputs.columns import require_columns
from citybook.inputs.geometry import full_turn, require_crs

OUTSIDE, NOWHERE = "people outside every shape", "people with no position"
_NUDGES = (1 + 0.618j, -1 - 0.618j, 0.618 - 1j, -0.618 + 1j, 0)
_SLIVER = 1e-9  # of a polygon's area: what rounding leaves along a shared boundary


def measure_people(
    shapes: np.ndarray,
    crs: CRS,
    planes: Planes,
    people: gpd.GeoDataFrame | gpd.GeoSeries,
    weight: str | None,
) -> tuple[dict[str, Floats], dict[str, int], dict[str, int]]:
    """The columns that `people` adds to `measure`, then what was left out and what was repaired.

    `shapes` are valid polygons in `crs`, and may overlap. Each has its own plane in `planes`.
    """
    homes, counts, excluded = _homes(people, weight)
    repairs: dict[str, int] = {}
    if (shapely.get_dimensions(homes.to_numpy()) == 0).all():
        crowds, owners, inside = _from_points(shapes, crs, planes, homes, counts)
        # Between a few heavy points the gaps have corners, which take many directions to smooth.
        tolerance = np.where(crowds.sizes > 500, 1e-4, 1e-5)
    else:
        sources, repairs = valid_polygons(homes.to_crs(crs))
        crowds, owners, inside = _from_polygons(shapes, crs, planes, sources, counts)
        tolerance = np.full(len(owners), 1e-5)
    names = ("people", "people_distance_km", "people_centroid_distance_km")
    columns = np.full((3, len(shapes)), np.nan)
    columns[0, ~shapely.is_missing(shapes)] = 0
    between = mean_distance_between(crowds, tolerance)[0].clip(0)
    columns[:, owners] = crowds.mass, between, crowds.mean_distance_to(crowds.centroid)
    excluded[OUTSIDE] = round(counts @ (1 - inside))
    repairs = {f"{reason}, among the people": count for reason, count in repairs.items()}
    return dict(zip(names, columns, strict=True)), excluded, repairs


def _homes(
    people: gpd.GeoDataFrame | gpd.GeoSeries, weight: str | None
) -> tuple[gpd.GeoSeries, Floats, dict[str, int]]:
    """The points or polygons that hold anyone, and how many each holds."""
    if not isinstance(people, gpd.GeoSeries | gpd.GeoDataFrame):
        raise InputError(f"The people must be a GeoDataFrame, not {type(people).__name__}.")
    homes, counts = people.geometry, np.ones(len(people))
    require_crs(homes, "The layer of people")
    placed = shapely.get_num_coordinates(homes.to_numpy()) > 0
    kinds = set(np.unique(shapely.get_dimensions(homes.to_numpy()[placed])))
    if kinds not in ({0}, {2}):
        raise InputError("The people must be all points or all polygons.")
    if weight is not None:
        require_columns(getattr(people, "columns", []), [weight], "The layer of people")
        counts = pd.to_numeric(people[weight], errors="coerce").to_numpy(float, na_value=np.nan)
        if (bad := people[weight].notna() & ~((counts >= 0) & (counts < np.inf))).any():
            raise InputError(
                f'Column "{weight}" is not a count of people in {bad.sum():,} of the rows (first: '
                f"{people[weight][bad].iloc[0]}). Counts must be numbers, zero or more."
            )
    elif kinds == {2}:
        raise InputError('Set "weight" to the column that counts the people of each polygon.')
    excluded = {
        "rows of people with no count": int(np.isnan(counts).sum()),
        NOWHERE: round(np.nansum(counts[~placed])),
    }
    if not (kept := placed & (counts > 0)).any():
        raise InputError(f'Column "{weight}" counts nobody.')
    return homes[kept], counts[kept], excluded


def _from_points(
    shapes: np.ndarray, crs: CRS, planes: Planes, homes: gpd.GeoSeries, counts: Floats
) -> tuple[Outlines, Integers, Floats]:
    """The people of each shape that has any, those shapes, and the share of each row inside."""
    given, row = shapely.get_coordinates(homes.to_numpy(), return_index=True)
    x, y = Transformer.from_crs(homes.crs, crs, always_xy=True).transform(*given.T)
    shapely.prepare(shapes)
    copies = np.concatenate([x + shift for shift in _shifts(shapes, crs)])
    shape, copy = _locate(shapes, copies, np.resize(y, len(copies)))
    point, shares = copy % len(x), 1 / np.bincount(row)[row]
    owners, starts = _groups(shape)
    held = np.bincount(point, minlength=len(x)) > 0
    vectors = on_sphere(*unproject(homes.crs, given).T)
    flat = planes.flatten(vectors[:, point], shape)
    dots = Dots(flat, starts, (counts[row] * shares)[point])
    return dots, owners, np.bincount(row, held * shares)


def _locate(shapes: np.ndarray, x: Floats, y: Floats) -> tuple[Integers, Integers]:
    """Each pair of a shape and a point in it. Of two neighbours, one takes a point between them."""
    order, bounds = x.argsort(), np.nan_to_num(shapely.bounds(shapes), nan=np.inf)
    east, north, found = x[order], y[order], []
    firsts, lasts = east.searchsorted(bounds[:, 0]), east.searchsorted(bounds[:, 2], "right")
    for first, last, (low, high) in zip(firsts, lasts, bounds[:, 1::2], strict=True):
        strip = north[first:last]
        found.append(first + np.flatnonzero((strip >= low) & (strip <= high)))
    shape, point = np.arange(len(shapes)).repeat([*map(len, found)]), np.concatenate(found)
    within = shapely.intersects_xy(shapes[shape], east[point], north[point])
    shape, point = shape[within], point[within]
    # A point in several shapes is nudged, one way after another until some shape holds it.
    kept = np.bincount(point)[point] == 1
    for nudge in 1e-11 * np.abs(shapely.total_bounds(shapes)).max() * np.array(_NUDGES):
        open_ = np.bincount(point, kept)[point] == 0
        moved = east[point[open_]] + nudge.real, north[point[open_]] + nudge.imag
        kept[open_] = shapely.intersects_xy(shapes[shape[open_]], *moved)
    return shape[kept], order[point[kept]]


def _from_polygons(
    shapes: np.ndarray, crs: CRS, planes: Planes, sources: np.ndarray, counts: Floats
) -> tuple[Outlines, Integers, Floats]:
    """As `_from_points`. Each piece of a polygon has its share of the area, and of the people."""
    shifts = _shifts(np.append(shapes, sources), crs)
    moved = [shapely.transform(sources, np.array([shift, 0]).__add__) for shift in shifts[1:]]
    copies = np.concatenate([sources, *moved])
    shapely.prepare(shapes)
    shape, copy = shapely.STRtree(copies).query(shapes, "intersects")
    pieces, cut = copies[copy], ~shapely.covers(shapes[shape], copies[copy])
    pieces[cut] = polygons_only(shapely.intersection(shapes[shape[cut]], pieces[cut]))
    real = shapely.area(pieces) > _SLIVER * np.minimum(
        shapely.area(copies)[copy], shapely.area(shapes)[shape]
    )
    shape, source, pieces, cut = shape[real], copy[real] % len(sources), pieces[real], cut[real]
    owners, firsts = _groups(shape)
    shares, inside = np.ones(len(pieces)), np.zeros(len(sources))
    inside[source[~cut]] = 1
    if cut.any():
        split, which = np.unique(source[cut], return_inverse=True)
        whole = _true_area(sources[split], crs)
        shares[cut] = _true_area(pieces[cut], crs) / whole[which]
        # Shapes may overlap, so what they cover of a polygon is the union of its pieces.
        groups, cuttings = pd.Series(which).groupby(which).indices.values(), pieces[cut]
        covered = np.array([shapely.union_all(cuttings[group]) for group in groups])
        inside[split] = np.maximum(inside[split], (_true_area(covered, crs) / whole).clip(0, 1))
    degrees = in_degrees(pieces, crs)
    coordinates, piece = shapely.get_coordinates(degrees, return_index=True)
    apart = Outlines.of(degrees, planes.flatten(on_sphere(*coordinates.T), shape[piece]))
    densities = (counts[source] * shares / apart.mass)[piece]
    return Outlines(apart.points, apart.starts[firsts], apart.weights * densities), owners, inside


def _true_area(polygons: np.ndarray, crs: CRS) -> Floats:
    """Short edges keep a polygon's area equal to the sum of its pieces'."""
    return own_planes(in_degrees(polygons, crs, longest_km=0.5))[1].mass


def _groups(shape: Integers) -> tuple[Integers, Integers]:
    """The distinct shapes of a sorted list, and where each one's run starts and the last ends."""
    if not len(shape):
        raise InputError(
            "None of the people is inside any shape. Check that the two layers cover the same "
            "place, and that longitude and latitude are not swapped."
        )
    firsts = np.flatnonzero(np.diff(shape, prepend=-1))
    return shape[firsts], np.append(firsts, len(shape))


def _shifts(shapes: np.ndarray, crs: CRS) -> list[float]:
    """A shape that is continued past the 180th meridian meets its people a whole turn away."""
    turn = full_turn(crs)
    return [0, turn, -turn] if turn and shapely.total_bounds(shapes)[2] > turn / 2 else [0]
