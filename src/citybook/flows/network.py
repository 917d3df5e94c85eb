"""A table of pairs that is ready to model, with all that is known about its places."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.arrays import Floats
from citybook.common.geography import LON_LAT
from citybook.flows.exposure import Calendar
from citybook.flows.record import Record
from citybook.inputs.times import TimeExample

BETWEEN_NETWORKS = "between_networks"


@dataclass(frozen=True)
class TripColumns:
    """Which columns hold what. Each field is the chapter parameter of that name."""

    origin: str | None = None
    destination: str | None = None
    origin_xy: Sequence[str] = ()
    destination_xy: Sequence[str] = ()
    count: str | None = None
    next_count: str | None = None
    time: str | None = None


@dataclass(frozen=True, eq=False)
class Flows:
    """What `read_flows` gives.

    `pairs` has `origin`, `destination`, `count`, `exposure` and `next_exposure`, the columns
    named in `distances` and `predictors`, and `next_count` if there is a second period. An
    exposure of 1 is the whole of the first period.

    `places` is indexed by id. It has `name`, `departures`, `arrivals`, `opened` (a date, if that
    was after the start), `history` (whether it has trips in the first period), `idle` (whether it
    has none, and no sign of opening), and `lon` and `lat` if there are `shapes`.

    `absent` says whether the `absent_pairs` that the input does not list were taken as "zero" or
    "unobserved". `networks` lists the groups of places between which there is no trip.

    `record` has the trips of each row of `pairs` day by day, or in whatever steps the input has.
    `time_example` is one time as written and as read, and `attributes` has the `masses` by place.
    What was read, used and left out were each counted separately, so that they check each other.
    """

    pairs: pd.DataFrame
    places: pd.DataFrame
    distances: list[str]
    predictors: list[str]
    absent: str
    absent_pairs: int
    networks: list[list[str]]
    excluded: dict[str, int]
    adjusted: dict[str, int]
    columns: TripColumns = field(repr=False)
    calendar: Calendar | None = field(repr=False)
    record: Record = field(repr=False)
    time_example: TimeExample | None = field(repr=False)
    attributes: pd.DataFrame = field(repr=False)
    shapes: gpd.GeoSeries | None = field(repr=False)
    routes: gpd.GeoSeries | None = field(repr=False)
    rule: str = field(repr=False)
    cell_km: float | None = field(repr=False)
    unknown: list[str] = field(repr=False)
    rows_read: int = field(repr=False)
    rows_used: int = field(repr=False)
    trips_read: float = field(repr=False)
    trips_left_out: float = field(repr=False)

    @property
    def roles(self) -> dict[str, Any]:
        """The arguments that tell any of the fitting functions which column of `pairs` is which."""
        same = {role: role for role in ("count", "origin", "destination", "exposure")}
        return same | {"predictors": self.predictors}

    def shape(self, distance: str | None, decay: str) -> dict[str, Any]:
        """The arguments for this decay in this distance, or else in the last, if there is any."""
        distance = distance or next(reversed(self.distances), None)
        return {"distance": distance, "decay": decay} if distance else {}

    @property
    def has_next(self) -> bool:
        """Whether there is a second period to forecast."""
        return "next_count" in self.pairs

    @property
    def can_test(self) -> bool:
        """Whether there is a second period, and it has trips."""
        return self.has_next and bool(self.pairs["next_count"].sum() > 0)

    @property
    def described(self) -> pd.DataFrame | None:
        """What `fit_multilevel` takes as `places`, if they have positions."""
        return None if self.shapes is None else self.places[["lon", "lat"]].join(self.attributes)

    @property
    def openings(self) -> Floats:
        """The share of the second period for which each place is known to be open."""
        share = np.ones(len(self.places))
        if self.calendar and self.has_next:
            first, second = self.calendar.lengths
            opened = pd.DatetimeIndex(self.places["opened"].fillna(self.calendar.split))
            share = np.minimum(first + second - self.calendar.elapsed(opened), second) / second
        return share * ~self.places["idle"].to_numpy()

    @property
    def round_trip(self) -> pd.Series:
        """Whether each pair ends where it starts."""
        return self.pairs["origin"] == self.pairs["destination"]

    def named(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """Rows with an `origin` and a `destination`, with the names of those places beside them."""
        names = self.places["name"].to_numpy()
        ends = {f"{side}_name": names[pairs[side].cat.codes] for side in ("origin", "destination")}
        return (
            pairs[["origin", "destination"]]
            .assign(**ends)
            .join(pairs.drop(columns=["origin", "destination"]))
        )

    def lines(self, rows: pd.Index) -> gpd.GeoSeries:
        """The route of each of these pairs: as given, or else straight."""
        points = self.places[["lon", "lat"]].to_numpy()
        ends = [points[self.pairs.loc[rows, side].cat.codes] for side in ("origin", "destination")]
        placed = np.isfinite(ends).all(axis=(0, 2))
        shapes = np.full(len(rows), None, dtype=object)
        shapes[placed] = shapely.linestrings(np.stack(ends, axis=1)[placed])
        straight = gpd.GeoSeries(shapes, index=rows, crs=LON_LAT)
        return straight if self.routes is None else self.routes.loc[rows].fillna(straight)
