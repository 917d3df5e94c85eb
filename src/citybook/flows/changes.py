"""Read a scenario's file of changes, and refuse what cannot be done."""

import numpy as np
import pandas as pd

from citybook.common.errors import InputError, nearest
from citybook.flows.network import Flows
from citybook.inputs.columns import folded
from citybook.inputs.fields import Field, Id, Number, Text
from citybook.inputs.sources import Dialect, Source
from citybook.inputs.tables import Table

TOTALS = ("departures", "arrivals")
_KINDS = ("distance", *TOTALS, "open", "close")
_OPTIONAL: dict[str, Field] = {
    "place": Id("place"),
    "to": Id("to"),
    "factor": Number("factor", minimum=0),
    "value": Number("value", minimum=0),
    "lon": Number("lon", minimum=-180, maximum=180),
    "lat": Number("lat", minimum=-90, maximum=90),
}


def read_changes(source: Source, flows: Flows, dialect: Dialect | None) -> pd.DataFrame:
    """A row for each `change`, with `place` and `to` as ids, and every optional column."""
    table = Table(source, dialect=dialect)
    present = {name: field for name, field in _OPTIONAL.items() if table.has(name)}
    rows = table.select(present, change=Text("change", required=True))
    rows = rows.reindex(columns=["change", *_OPTIONAL]).astype({"place": object, "to": object})

    def refuse(wrong: pd.Series, problem: str, column: str = "change") -> None:
        if wrong.any():
            first = int(np.argmax(wrong))
            raise InputError(
                f"{table.name}: {problem} (first: change {first + 1}, "
                f'"{rows[column].iloc[first]}"; {wrong.sum():,} in all).'
            )

    kinds = {folded(kind): kind for kind in (*flows.attributes, *_KINDS)}
    known = rows["change"].map(folded).map(kinds)
    if known.isna().any():
        advice = nearest(rows["change"][known.isna()].iloc[0], kinds.values())
        refuse(
            known.isna(), f'a change should be of a known kind or name one of "masses". {advice}'
        )
    rows["change"] = kind = known
    opens, distance = kind == "open", kind == "distance"
    refuse(rows["place"].isna() & ~distance, 'this change needs a "place"')
    refuse(rows["to"].notna() & ~distance, 'only a change of distance takes a "to"')
    refuse(rows["to"].notna() & rows["place"].isna(), 'a "to" needs a "place"')
    amounts = rows[["factor", "value"]].notna().sum(axis=1)
    refuse(~kind.isin(["open", "close"]) & (amounts != 1), 'give either a "factor" or a "value"')
    is_mass = ~kind.isin(_KINDS)
    refuse(is_mass & (rows[["factor", "value"]] == 0).any(axis=1), "a mass must be above zero")
    if distance.any() and not flows.distances:
        refuse(distance, 'there is no distance to change. Set "distance" or "places"')

    places = flows.places
    names = places["name"][~places["name"].duplicated(keep=False)]
    ids = dict(zip(names, names.index, strict=True)) | {place: place for place in places.index}
    ids = {place: place for place in rows.loc[opens, "place"]} | ids
    for side in ("place", "to"):
        found = rows[side].map(ids)
        if (lost := found.isna() & rows[side].notna()).any():
            advice = nearest(rows.loc[lost, side].iloc[0], ids)
            refuse(lost, f'"{side}" should be the id or the name of a place. {advice}', side)
        rows[side] = found
    refuse(rows.duplicated(["change", "place", "to"]), "a change is listed twice", "place")
    has_trips = rows["place"].isin(places.index[places["history"]])
    refuse(opens & has_trips, "a place that has trips is open already", "place")
    is_new = rows["place"].isin(rows.loc[opens, "place"])
    refuse(~distance & ~is_new & ~has_trips, 'a place with no trips needs an "open" row', "place")
    refuse(is_new & (kind == "close"), "a place cannot both open and close", "place")
    refuse(is_new & ~distance & rows["factor"].notna(), 'a new place needs a "value"', "place")
    if opens.any() and "lon" not in places:
        refuse(opens, 'a new place borrows from its neighbours, so set "places"')
    listed = places.reindex(rows["place"], columns=["lon", "lat"]).set_axis(rows.index)
    rows[["lon", "lat"]] = rows[["lon", "lat"]].fillna(listed)
    refuse(opens & rows[["lon", "lat"]].isna().any(axis=1), 'give its "lon" and "lat"', "place")
    return rows
