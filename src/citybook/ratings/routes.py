"""Find how far each ride went along each street, from a table of segments or from its line."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.common.validation import check_number
from citybook.inputs.fields import Id, Number, Text
from citybook.inputs.sources import Dialect, Source
from citybook.inputs.tables import Table

if TYPE_CHECKING:
    import geopandas as gpd

    from citybook.ratings.reading import RatingColumns

WITHIN_METRES = 25
_STREET_IDS = ("street id", "segment id", "street", "segment", "edge id", "edge", "item", "osm id")
_LENGTHS = ("length", "length m", "length km", "metres", "meters", "km", "distance")
_RIDE_STEP, _STREET_STEP, _RIDES_AT_ONCE = 10, 4, 5_000
_TURN_METRES = 12  # a street at right angles seems twice this much further away


def match_routes(
    rides: "gpd.GeoSeries", streets: "gpd.GeoSeries", *, within: float = WITHIN_METRES
) -> tuple[pd.DataFrame, pd.Series]:
    """Lay lines on streets. Gives `routes` for `fit_ratings`, and each ride's unmatched metres.

    Each ten metres of a ride goes to the nearest street that runs the same way, if there is one
    `within` so many metres. The two indexes become `row` and `item`, and `length` is in metres.

    >>> import geopandas as gpd
    >>> lines = {"High": "0 0, 100 0", "Mill": "100 0, 100 300", "ride": "0 3, 100 3, 100 53"}
    >>> shapes = gpd.GeoSeries.from_wkt("LINESTRING (" + pd.Series(lines) + ")", crs=32631)
    >>> routes, unmatched = match_routes(shapes[2:], shapes[:2])
    >>> routes.set_index("item")["length"].round().to_dict()
    {'High': 100.0, 'Mill': 50.0}
    """
    from scipy.spatial import KDTree

    from citybook.common.geography import LON_LAT, local_crs
    from citybook.inputs.geometry import require_crs

    within = check_number("within", within, above=0)
    require_crs(rides, "rides")
    require_crs(streets, "streets")
    crs = local_crs(*streets.to_crs(LON_LAT).bounds.dropna().to_numpy()[:, :2].T)
    street_of, marks, _ = _steps(streets.to_crs(crs).to_numpy(), _STREET_STEP)
    tree, lines, totals = KDTree(marks), rides.to_crs(crs).to_numpy(), []
    for first in range(0, len(lines), _RIDES_AT_ONCE):
        ride, steps, lengths = _steps(lines[first : first + _RIDES_AT_ONCE], _RIDE_STEP)
        reach = np.hypot(within, 2 * _TURN_METRES)
        nearest = tree.query(steps, distance_upper_bound=reach)[1].clip(max=len(marks) - 1)
        is_near = np.hypot(*(steps - marks[nearest])[:, :2].T) <= within
        street = np.where(is_near, street_of[nearest], -1)
        totals.append(pd.Series(lengths).groupby([first + ride, street]).sum())
    found = pd.concat(totals).rename_axis(["row", "item"]).reset_index(name="length")
    routes, lost = found[found["item"] >= 0], found[found["item"] < 0]
    unmatched = pd.Series(np.bincount(lost["row"], lost["length"], len(rides)), rides.index)
    routes = routes.assign(row=rides.index[routes["row"]], item=streets.index[routes["item"]])
    return routes.reset_index(drop=True), unmatched


def _steps(lines: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut lines into even steps. Gives each step's line, its place and heading, and its length."""
    import shapely

    parts, line_of = shapely.get_parts(lines, return_index=True)
    points, part_of = shapely.get_coordinates(parts, return_index=True)
    if not len(points):
        return np.empty(0, dtype=int), np.empty((0, 4)), np.empty(0)
    # One ruler runs through every line, so that one interpolation serves them all.
    along = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
    lengths = shapely.length(parts)
    counts = np.ceil(lengths / spacing).astype(int)
    part = np.repeat(np.arange(len(parts)), counts)
    size = lengths[part] / counts[part]
    turn = np.arange(len(part)) - (counts.cumsum() - counts)[part]
    begin = along[part_of.searchsorted(part)] + turn * size
    start, end = (np.interp(at, along, points @ [1, 1j]) for at in (begin, begin + size))
    # Doubling the angle makes a direction and its reverse the same.
    middle, heading = (start + end) / 2, _TURN_METRES * np.exp(2j * np.angle(end - start))
    marks = np.column_stack([middle.real, middle.imag, heading.real, heading.imag])
    return line_of[part], marks, size


def attributes(source: Source, dialect: Dialect | None) -> Table:
    """The columns of a table, or of a layer of lines."""
    from citybook.inputs.shapes import holds_shapes, read_layer

    if holds_shapes(source):
        return read_layer(source, expect="lines", dialect=dialect).table
    return Table(source, dialect=dialect)


def read_routes(
    source: Source,
    streets: "Source | None",
    rides: Table | None,
    columns: "RatingColumns",
    dialect: Dialect | None,
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, int]]:
    """The routes of `rides`, or of the source's own rows; the streets; and what was left out."""
    from citybook.inputs.shapes import holds_shapes, read_layer

    items, excluded = (None, {}) if streets is None else _read_streets(streets, columns, dialect)
    if holds_shapes(source):
        if items is None:
            raise InputError('The routes are lines, so give the street network as "streets".')
        layer = read_layer(source, expect="lines", dialect=dialect)
        table, (routes, unmatched) = layer.table, match_routes(layer.geometry, items.geometry)
        reason = f"metres of route more than {WITHIN_METRES} m from any street"
        excluded[reason] = round(unmatched.sum())
        if routes.empty:
            raise InputError(f"No line of {table.name} is within {WITHIN_METRES} m of a street.")
    elif rides is None:
        raise InputError('"streets" needs "routes": each row\'s segments, or the rows\' lines.')
    else:
        table = Table(source, dialect=dialect)
        routes = _segments(table, columns)
        excluded |= table.excluded
    if rides is not None:
        routes["row"] = _rows_of(table, rides, columns)[routes["row"]]
        excluded["segments of routes that match no row of the data"] = int(sum(routes["row"] < 0))
    is_whole = routes.notna().all(axis=1)
    excluded["segments of routes with no street or no length"] = int(sum(~is_whole))
    routes = routes[is_whole & (routes["row"] >= 0)]
    ids = pd.Index(routes["item"].unique())
    if items is None:
        return routes, pd.DataFrame({"name": ids}, ids), excluded
    if len(unknown := ids.difference(items.index)) == len(ids):
        raise InputError(
            f"No street of {table.name}, such as {listing(ids[:3])}, is in the layer of streets. "
            'Set "item" to the column of ids that the two share.'
        )
    excluded["streets that the layer lacks, ranked but not mapped"] = len(unknown)
    return routes, items, excluded


def _read_streets(
    source: Source, columns: "RatingColumns", dialect: Dialect | None
) -> tuple[Any, dict[str, int]]:
    """The streets by id, each with its `name`. Without ids they are numbered from 1."""
    from citybook.inputs.shapes import read_layer

    layer = read_layer(source, expect="lines", layer=columns.layer, dialect=dialect)
    street_id = columns.item or layer.table.guess(*_STREET_IDS, "id")
    name = columns.name or layer.table.guess("name", "street name") or street_id
    wanted = {"item": street_id and Id(street_id), "name": name and Text(name)}
    streets = layer.select({ours: field for ours, field in wanted.items() if field})
    if "item" not in streets:
        streets["item"] = (streets.index + 1).astype(str)
    streets["name"] = streets.get("name", streets["item"]).fillna(streets["item"])
    excluded = {f"streets with {reason}": count for reason, count in layer.excluded.items()}
    excluded["streets with no id"] = int(streets["item"].isna().sum())
    streets = streets.dropna(subset="item")
    is_split = streets["item"].duplicated().any()
    return streets.dissolve("item") if is_split else streets.set_index("item"), excluded


def _segments(table: Table, columns: "RatingColumns") -> pd.DataFrame:
    item, length = (
        columns.item or table.guess(*_STREET_IDS),
        columns.length or table.guess(*_LENGTHS),
    )
    if item is None or length is None:
        raise InputError(
            f'Set "item" and "length" to the columns of {table.name} that give the street of each '
            f"segment, and the distance along it. Choose from {listing(table.columns, most=30)}."
        )
    return table.select(item=Id(item), length=Number(length, minimum=0)).reset_index(names="row")


def _rows_of(routes: Table, rides: Table, columns: "RatingColumns") -> np.ndarray:
    """For each line of `routes`, the position of its ride, or -1."""
    measures = {routes.guess(*_LENGTHS), columns.length}
    shared = [[name] for name in routes.columns if rides.has(name) and name not in measures]
    for key in [columns.key] if columns.key else shared:
        fields = {f"k{number}": Id(name) for number, name in enumerate(key)}
        ids, wanted = (pd.MultiIndex.from_frame(t.select(fields)) for t in (rides, routes))
        if ids.is_unique and ((rows := ids.get_indexer(wanted)) >= 0).any():
            return rows
    raise InputError(
        f'The rows of {routes.name} cannot be matched to those of {rides.name}. Set "key" to the '
        f"columns that both have, and that are different in every row of {rides.name}."
    )
