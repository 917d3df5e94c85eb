"""From an analyst's files to a table of pairs: counts, exposures, distances and predictors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy import sparse

from citybook.common.errors import InputError
from citybook.common.validation import check_choice
from citybook.flows.distances import centres
from citybook.flows.exposure import read_calendar, with_history
from citybook.flows.network import BETWEEN_NETWORKS, Flows, TripColumns
from citybook.flows.pairs import MOST_PAIRS, in_order, possible_pairs, separate_networks, with_zeros
from citybook.flows.record import Record
from citybook.flows.tally import COUNTS, tally_trips
from citybook.flows.variables import Variables
from citybook.inputs import conventions
from citybook.inputs.conventions import SIDES, EndColumns, set_to
from citybook.inputs.fields import Field, Id, Number
from citybook.inputs.layout import PERHAPS_TOTAL, is_label
from citybook.inputs.periods import span
from citybook.inputs.shapes import holds_shapes, loosely, read_layer, read_places
from citybook.inputs.sources import Dialect, Source
from citybook.inputs.tables import Table


def read_flows(
    data: Source,
    *,
    origin: str | None = None,
    destination: str | None = None,
    origin_xy: Sequence[str] = (),
    destination_xy: Sequence[str] = (),
    count: str | None = None,
    next_count: str | None = None,
    time: str | Sequence[str] | None = None,
    split: str | None = None,
    start: object = None,
    end: object = None,
    distance: Sequence[str] = (),
    predictors: Sequence[str] = (),
    places: Source | None = None,
    place_id: str | None = None,
    destinations: Source | None = None,
    destination_id: str | None = None,
    name: str | None = None,
    masses: Sequence[str] = (),
    absent: str | None = None,
    round_trips: bool = True,
    grid_bearing: float | None = None,
    cell_km: float | None = None,
    timezone: str | None = None,
    layer: str | None = None,
    dialect: Dialect | None = None,
) -> Flows:
    """Read raw trips, a table of pairs, a square matrix or a layer of lines, from files or a frame.

    The arguments are the flows chapter's parameters, and columns that are not named are looked for
    under their conventional names. With no column of counts, each row is one trip, and the files
    may be larger than memory. `distance` names columns, or those to be computed: "straight",
    "grid" (along streets at `grid_bearing`) and "route" (the length of each line). `name` is a
    column of `places` or, without them, the columns of the origin's and the destination's names.
    With `destinations`, `places` holds only the origins. `masses` names the column that sizes an
    origin and the one that sizes a destination, or one for both.

    >>> matrix = pd.DataFrame({"from": list("ABC"), "A": [0, 4, 1], "B": [5, 0, 2], "C": [3, 6, 0]})
    >>> flows = read_flows(matrix)
    >>> flows.places["departures"].to_dict()
    {'A': 8.0, 'B': 10.0, 'C': 3.0}
    """
    wanted = span(start, end)
    if absent:
        check_choice("absent", absent, ("zero", "unobserved"))
    masses = [masses] if isinstance(masses, str) else list(dict.fromkeys(masses))
    if (masses or destinations is not None) and places is None:
        raise InputError('"masses" and "destinations" go with "places", which is not set.')
    if len(masses) > 2:
        raise InputError(
            "\"masses\" should be one column, or two: the origins' and the destinations'."
        )
    table, lines, adjusted = _open(data, layer, dialect)
    if lines is None and not (destination or destination_xy or count) and _is_matrix(table):
        zones = [
            n for n in table.columns if n != table.header[0] and not is_label(n, PERHAPS_TOTAL)
        ]
        table, origin = table.stacked([], zones, [*SIDES, "count"], blanks=False), None
    given = TripColumns(origin, destination, origin_xy, destination_xy, count, next_count)
    columns = _with_ends(given, table, listed=places is not None, lines=lines is not None)
    fields = _end_fields(table, columns, name, listed=places is not None)
    listed, layers = (
        [],
        [(places, place_id, "places"), (destinations, destination_id, "destinations")],
    )
    for second, (source, key, title) in enumerate(layers):
        if source is not None:
            own = masses if destinations is None else masses[-second:][:1]
            column = (columns.origin, columns.destination)[second]
            ids = table.head(id=Id(column))["id"].dropna() if column else ()
            options: dict[str, Any] = {"layer": layer, "dialect": dialect, "name": f"The {title}"}
            options |= {"label": None if second else name, "parameter": f"{title[:-1]}_id"}
            found, repairs = read_places(source, place_id=key, numbers=own, ids=ids, **options)
            listed.append(found.rename(columns={"n0": f"n{second * (len(masses) - 1)}"}))
            adjusted = dict(Counter(adjusted) + Counter(repairs))

    dates = None if next_count and not time else conventions.find_time(table, time, timezone)
    columns = replace(columns, count=count or conventions.find_count(table, dates, fields))
    if next_count and (split or time or not columns.count):
        raise InputError('"next_count" goes with "count", and cannot go with "time" or "split".')
    if (split or start or end) and not dates:
        raise set_to(table, '"split", "start" and "end" need "time" to name the column of dates')
    fields |= {role: Number(n, minimum=0) for role in COUNTS if (n := getattr(columns, role))}
    calendar, example = None, table.time_example(dates) if dates else None
    if dates:
        unit = example.unit if example else None
        calendar = read_calendar(table, fields | {"time": dates}, unit, wanted, split)
        # One date on a whole table of counts may well be the day on which it was made.
        if time or not columns.count or len(calendar.period.days) > 1:
            fields["time"] = dates
            columns = replace(columns, time=",".join(filter(None, [dates.column, dates.clock])))
        else:
            calendar, example = None, None

    are_trips = not columns.count or bool(calendar)
    routes = None if are_trips else lines
    placed = bool(listed) or lines is not None or bool(columns.origin_xy)
    variables = Variables.of(
        table,
        distance,
        predictors,
        grid_bearing,
        placed=placed,
        counted=bool(columns.count),
        routes=routes,
    )
    fields |= {f"a{index}": Number(column) for index, column in enumerate(variables.attributes)}
    tally = tally_trips(
        table, fields, lines=lines, listed=listed, calendar=calendar, wanted=wanted, cell_km=cell_km
    )
    pairs, ledger = tally.pairs, tally.ledger
    adjusted |= tally.locator.adjusted
    if not are_trips:
        adjusted["rows added to another of the same pair"] = pairs["rows"].sum() - len(pairs)
    elif not columns.count and not calendar and pairs["rows"].max() == 1:
        advice = "each pair is listed only once, so the rows seem to be pairs and not trips. Set"
        raise set_to(table, f'{advice} the parameter "count" to the column of trips')
    if not round_trips:
        returning = pairs["origin"] == pairs["destination"]
        ledger.leave_out("rows of round trips", pairs[returning])
        pairs = pairs[~returning]
    # A table that lists no zero has had its zeros omitted.
    lists_zeros = not are_trips and (pairs.filter(COUNTS) == 0).all(axis=1).any()
    absent = absent or ("unobserved" if lists_zeros else "zero")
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
    planned = are_trips and not variables.attributes and 0 < sum(map(len, listed)) <= room
    pairs, known = in_order(pairs, tally.places, unused=planned)
    if listed:
        adjusted["listed places with no trips, left out"] = len(tally.places) - len(known)
    ends = [np.arange(len(known)) if are_trips else np.unique(pairs[side]) for side in SIDES]
    if destinations is not None and are_trips:
        ends = [np.flatnonzero(known["side"] == side) for side in SIDES]
    returns = bool((pairs["origin"] == pairs["destination"]).any())
    absent_pairs = possible_pairs(*ends, round_trips=returns) - len(pairs)
    adjusted[f"pairs absent from the input, taken as {absent}"] = absent_pairs
    if absent == "zero" and absent_pairs:
        pairs = with_zeros(pairs, *ends, round_trips=returns)
        lacking = known.index[pairs.loc[pairs["rows"].isna().idxmax(), list(SIDES)].astype(int)]
        variables.require_computable(absent_pairs, '"{}" to "{}"'.format(*lacking))

    shapes = known.geometry if isinstance(known, gpd.GeoDataFrame) else None
    attributes = pd.DataFrame(known.filter(regex=r"^n\d+$")).set_axis(masses, axis=1)
    known = pd.DataFrame(known[["name"]])
    if shapes is not None:
        known = known.join(centres(shapes))
    if routes is not None:
        routes = routes.reindex(pairs["line"]).set_axis(pairs.index)
    pairs, complete = variables.add_to(pairs, known, routes)
    ledger.leave_out("rows with a missing distance or predictor", pairs[~complete])
    pairs = pairs[complete]
    _require_enough(pairs, table)
    history = tally.history
    if history is not None:  # the pairs that were absent take an added row of zeros
        padded = sparse.vstack([history, sparse.csr_array((1, history.shape[1]))], format="csr")
        history = padded[pairs["tallied"].fillna(history.shape[0]).to_numpy(int)]
    record = Record.of(pairs, len(known), history, calendar.steps if calendar else None)
    pairs, known = with_history(pairs, known, record, calendar, are_trips=are_trips)
    adjusted |= {
        "places that opened part-way, and were scaled by exposure": known["opened"].count(),
        "places with no trips in the first period": (~known["history"]).sum(),
        "pairs with no first count, forecast from the model alone": pairs["count"].isna().sum(),
    }

    distances, others = map(variables.columns, (variables.distances, variables.predictors))
    network = separate_networks(pairs, len(known))
    one, other = (network[pairs[side]] for side in SIDES)
    if (between := (one != other) & (one >= 0) & (other >= 0)).any():
        pairs[BETWEEN_NETWORKS], others = between * 1.0, [*others, BETWEEN_NETWORKS]
    for side in SIDES:
        pairs[side] = pd.Categorical.from_codes(pairs[side], known.index.rename(None))
    if tally.locator.rule == "cells":  # a route would show exactly where it ends
        routes = None
    kept = [*SIDES, *COUNTS, "exposure", "next_exposure", *distances, *others]
    return Flows(
        pairs=pairs.filter(kept).reset_index(drop=True),
        places=known,
        distances=distances,
        predictors=others,
        absent=absent,
        absent_pairs=absent_pairs,
        networks=[list(known.index[network == rank]) for rank in np.unique(network[network >= 0])],
        excluded=dict(+ledger.excluded),
        adjusted={reason: int(many) for reason, many in adjusted.items() if many},
        columns=columns,
        calendar=calendar,
        record=record,
        time_example=example,
        attributes=attributes,
        shapes=shapes,
        routes=None if routes is None else routes[pairs.index].reset_index(drop=True),
        rule=tally.locator.rule,
        cell_km=tally.locator.cell_km,
        unknown=sorted(tally.locator.unknown),
        rows_read=ledger.rows_read,
        rows_used=int(pairs["rows"].sum()),
        trips_read=ledger.trips_read,
        trips_left_out=ledger.trips_left_out,
    )


def _open(
    data: Source, layer: str | None, dialect: Dialect | None
) -> tuple[Table, gpd.GeoSeries | None, dict[str, int]]:
    if not holds_shapes(data):
        return Table(data, dialect=dialect), None, {}
    lines = read_layer(data, expect="lines", layer=layer, dialect=dialect)
    return lines.table, lines.geometry, lines.adjusted


def _is_matrix(table: Table) -> bool:
    """Whether most of the headings are the ids in the first column."""
    headings, labels = (
        pd.Index(names, dtype=str) for names in (table.header[1:], table.row_labels)
    )
    return len(headings) > 2 and loosely(headings).isin(loosely(labels)).mean() > 0.5


def _with_ends(given: TripColumns, table: Table, *, listed: bool, lines: bool) -> TripColumns:
    """Fill the ids and coordinates that are unset, and refuse what cannot work."""
    ids, xy = [given.origin, given.destination], [given.origin_xy, given.destination_xy]
    if any(ids) or not (listed and any(xy)):
        ids = [own or conventions.find_id(table, s) for own, s in zip(ids, SIDES, strict=True)]
    if not lines and not (listed and all(ids)):
        xy = [own or conventions.find_xy(table, s) for own, s in zip(xy, SIDES, strict=True)]
    for side, pair in zip(SIDES, xy, strict=True):
        if pair and (len(pair) != 2 or ("lat" in pair[0].lower()) > ("lat" in pair[1].lower())):
            raise InputError(f'Parameter "{side}_xy" should name two columns, longitude first.')
    half_named = (given.origin or given.destination) and not all(ids)
    if half_named or not (all(ids) or all(xy) or lines):
        advice = 'set the parameters "origin" and "destination" to the columns of ids, or'
        raise set_to(table, f'{advice} "origin_xy" and "destination_xy" to those of coordinates')
    if (given.origin_xy or given.destination_xy) and not all(xy):
        raise InputError('Set both "origin_xy" and "destination_xy", or neither.')
    origin, destination = ids if all(ids) else (None, None)
    if origin and origin == destination:
        raise InputError(f'"origin" and "destination" both name the column "{origin}".')
    start, end = xy if all(xy) and not (listed and origin) else ((), ())
    return TripColumns(origin, destination, start, end, given.count, given.next_count)


def _end_fields(
    table: Table, columns: TripColumns, name: str | None, *, listed: bool
) -> dict[str, Field]:
    names = conventions.split_columns(table, name) if name and not listed else []
    if names and len(names) != 2:
        raise InputError('Without "places", "name" should be two columns: origin,destination.')
    fields: dict[str, Field] = {}
    for index, side in enumerate(SIDES):
        ids = getattr(columns, side)
        label = names[index] if names else conventions.find_name(table, side, ids)
        fields |= EndColumns(ids, getattr(columns, f"{side}_xy"), label).fields(side)
    return fields


def _require_enough(pairs: pd.DataFrame, table: Table) -> None:
    used = pairs[(pairs["count"] > 0) & (pairs["origin"] != pairs["destination"])]
    origins, destinations = (used[side].nunique() for side in SIDES)
    if len(used) < 6 or min(origins, destinations) < 2:
        raise InputError(
            f"{table.name} is too small to model. It needs trips in the first period on 6 pairs "
            f"of different places, from 2 origins to 2 destinations. It has {len(used):,}, "
            f"{origins:,} and {destinations:,}."
        )
