"""From an analyst's files to a table of pairs: counts, exposures, distances and predictors."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.common.validation import check_choice
from citybook.flows.distances import centres
from citybook.flows.exposure import with_history
from citybook.flows.network import BETWEEN_NETWORKS, Flows
from citybook.flows.pairs import MOST_PAIRS, in_order, possible_pairs, separate_networks, with_zeros
from citybook.flows.variables import Variables
from citybook.inputs.shapes import holds_shapes, read_layer, read_places
from citybook.inputs.sources import Dialect, Source
from citybook.inputs.tables import Table
from citybook.inputs.trips.columns import TripColumns
from citybook.inputs.trips.ends import SIDES
from citybook.inputs.trips.tally import Tally, tally_trips

_COUNTS = ["count", "next_count"]


def read_flows(
    data: Source,
    *,
    origin: str | None = None,
    destination: str | None = None,
    origin_xy: Sequence[str] = (),
    destination_xy: Sequence[str] = (),
    count: str | None = None,
    next_count: str | None = None,
    time: str | None = None,
    split: str | None = None,
    distance: Sequence[str] = (),
    predictors: Sequence[str] = (),
    places: "Source | None" = None,
    place_id: str | None = None,
    absent: str | None = None,
    round_trips: bool = True,
    grid_bearing: float | None = None,
    cell_km: float | None = None,
    timezone: str | None = None,
    layer: str | None = None,
    dialect: Dialect | None = None,
) -> Flows:
    """Read raw trips, an origin-destination table or a layer of lines, from files or a frame.

    The arguments are the flows chapter's parameters. With no `count`, each row is one trip, and
    the files may be larger than memory. `distance` names columns, or those to be computed:
    "straight", "grid" (along streets at `grid_bearing`) and "route" (the length of each line).
    """
    table, lines, adjusted = _open(data, layer, dialect)
    listed = None
    if places is not None:
        listed, repairs = _read_places(places, place_id, layer, dialect)
        adjusted |= repairs
    columns = TripColumns(origin, destination, origin_xy, destination_xy, count, next_count, time)
    columns = columns.completed(
        table, listed=listed is not None, lines=lines is not None, split=bool(split)
    )
    are_trips = not columns.count or bool(columns.time)
    absent = absent or ("zero" if are_trips else "unobserved")
    check_choice("absent", absent, ("zero", "unobserved"))
    routes = None if are_trips else lines
    placed = listed is not None or lines is not None or bool(columns.origin_xy)
    variables = Variables.of(
        table,
        distance,
        predictors,
        grid_bearing,
        placed=placed,
        counted=not are_trips,
        routes=routes,
    )
    tally = tally_trips(
        table,
        columns,
        attributes=variables.attributes,
        lines=lines,
        listed=listed,
        split=split,
        timezone=timezone,
        cell_km=cell_km,
        most_pairs=MOST_PAIRS,
    )
    pairs, excluded = tally.pairs, dict(tally.excluded)
    adjusted |= tally.locator.adjusted
    if not are_trips:
        adjusted["rows added to another of the same pair"] = pairs["rows"].sum() - len(pairs)
    elif not columns.count and not columns.time:
        _require_repeats(tally, table)
    if not round_trips:
        returning = pairs["origin"] == pairs["destination"]
        excluded["a round trip"], pairs = pairs.loc[returning, "rows"].sum(), pairs[~returning]
    _require_enough(pairs, table)
    if columns.next_count:
        adjusted["pairs with no second count, forecast but not scored"] = (
            pairs["next_count"].isna().sum()
        )
        if pairs["next_count"].isna().all():
            raise InputError(
                f'{table.name}: column "{next_count}" is empty. Leave out "next_count".'
            )

    # A listed place with no trips may be a planned one, unless the list is mostly of such places.
    room = min(2 * len(np.unique(pairs[list(SIDES)])), MOST_PAIRS**0.5)
    planned = listed is not None and are_trips and not variables.attributes and len(listed) <= room
    pairs, known = in_order(pairs, tally.places, unused=planned)
    if listed is not None:
        adjusted["listed places with no trips, left out"] = len(listed) - len(known)
    ends = [np.arange(len(known)) if are_trips else np.unique(pairs[side]) for side in SIDES]
    returns = bool((pairs["origin"] == pairs["destination"]).any())
    absent_pairs = possible_pairs(*ends, round_trips=returns) - len(pairs)
    adjusted[f"pairs absent from the input, taken as {absent}"] = absent_pairs
    if absent == "zero" and absent_pairs:
        variables.require_computable(absent_pairs)
        pairs = with_zeros(pairs, *ends, round_trips=returns)

    shapes = known.geometry if isinstance(known, gpd.GeoDataFrame) else None
    known = pd.DataFrame(known[["name"]])
    if shapes is not None:
        known = known.join(centres(shapes))
    if routes is not None:
        routes = routes.reindex(pairs["line"]).set_axis(pairs.index)
    rows, pairs = pairs["rows"].sum(), variables.add_to(pairs, known, routes)
    excluded["a missing distance or predictor"] = rows - pairs["rows"].sum()
    _require_enough(pairs, table)
    pairs, known = with_history(pairs, known, tally.calendar, are_trips=are_trips)
    adjusted |= {
        "places that opened part-way, and were scaled by exposure": known["opened"].count(),
        "places with no trips in the first period": (~known["history"]).sum(),
        "pairs with no first count, forecast from the model alone": pairs["count"].isna().sum(),
    }

    distances, others = map(variables.columns, (variables.distances, variables.predictors))
    network = separate_networks(pairs, len(known))
    start, end = (network[pairs[side]] for side in SIDES)
    if (between := (start != end) & (start >= 0) & (end >= 0)).any():
        pairs[BETWEEN_NETWORKS], others = between * 1.0, [*others, BETWEEN_NETWORKS]
    for side in SIDES:
        pairs[side] = pd.Categorical.from_codes(pairs[side], known.index.rename(None))
    dropped = tally.pairs.filter(_COUNTS).sum().sum() - pairs.filter(_COUNTS).sum().sum()
    kept = [*SIDES, *_COUNTS, "early", "exposure", "next_exposure", *distances, *others]
    return Flows(
        pairs=pairs.filter(kept).reset_index(drop=True),
        places=known,
        distances=distances,
        predictors=others,
        absent=absent,
        absent_pairs=absent_pairs,
        networks=[list(known.index[network == rank]) for rank in np.unique(network[network >= 0])],
        excluded={reason: int(many) for reason, many in excluded.items() if many},
        adjusted={reason: int(many) for reason, many in adjusted.items() if many},
        columns=columns,
        calendar=tally.calendar,
        shapes=shapes,
        routes=None if routes is None else routes[pairs.index].reset_index(drop=True),
        rule=tally.locator.rule,
        cell_km=getattr(tally.locator, "cell_km", None),
        unknown=list(tally.locator.unknown),
        trips_read=tally.total,
        trips_left_out=tally.lost + dropped,
    )


def _open(
    data: Source, layer: str | None, dialect: Dialect | None
) -> tuple[Table, gpd.GeoSeries | None, dict[str, int]]:
    if not holds_shapes(data):
        return Table(data, dialect=dialect), None, {}
    lines = read_layer(data, expect="lines", layer=layer, dialect=dialect)
    return lines.table, lines.geometry, lines.adjusted


def _read_places(
    places: Source, place_id: str | None, layer: str | None, dialect: Dialect | None
) -> tuple[gpd.GeoDataFrame, dict[str, int]]:
    options: dict[str, Any] = {"layer": layer, "dialect": dialect, "name": "The places"}
    if place_id is None:
        table = read_layer(places, **options).table
        place_id = table.guess("station id", "zone id", "place id", "location id", "id")
        if place_id is None:
            raise InputError(
                f'{table.name}: set the parameter "place_id" to its column of ids. '
                f"It has {listing(table.columns, most=30)}."
            )
    return read_places(places, place_id=place_id, **options)


def _require_repeats(tally: Tally, table: Table) -> None:
    """A table of counts that is read as trips would give every pair one trip."""
    if tally.pairs["rows"].max() == 1:
        raise InputError(
            f"{table.name} lists each pair only once, so its rows seem to be pairs and not trips. "
            f'Set the parameter "count" to one of {listing(table.columns, most=30)}.'
        )


def _require_enough(pairs: pd.DataFrame, table: Table) -> None:
    used = pairs[(pairs["count"] > 0) & (pairs["origin"] != pairs["destination"])]
    origins, destinations = (used[side].nunique() for side in SIDES)
    if len(used) < 6 or min(origins, destinations) < 2:
        raise InputError(
            f"{table.name} is too small to model. It needs trips in the first period on 6 pairs "
            f"of different places, from 2 origins to 2 destinations. It has {len(used):,}, "
            f"{origins:,} and {destinations:,}."
        )
