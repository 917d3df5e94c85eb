"""What a report calls its trips, places, periods and columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from citybook.flows.design import ROUND_TRIP
from citybook.flows.network import BETWEEN_NETWORKS, Flows
from citybook.inputs.columns import assignments
from citybook.report.text import Noun, join, number

_LABELS = {
    "straight_km": "Straight distance (km)",
    "grid_km": "Grid distance (km)",
    "route_km": "Route length (km)",
    BETWEEN_NETWORKS: "Link between separate networks",
    ROUND_TRIP: ROUND_TRIP,
}


@dataclass(frozen=True)
class Words:
    """`labels` maps a column to its label, whose unit, if any, is in brackets at the end."""

    flows: Flows
    trip: Noun
    place: Noun
    first: str
    second: str
    labels: dict[str, str]

    @classmethod
    def of(
        cls,
        flows: Flows,
        trip: str | None,
        place: str | None,
        periods: Sequence[str],
        labels: Sequence[str],
    ) -> Words:
        """Fill in whatever the parameters leave unnamed."""
        if place is None and flows.shapes is not None:
            are_areas = flows.shapes.geom_type.str.endswith("Polygon").any()
            ends = f"{flows.columns.origin} {flows.columns.origin_xy}"
            has_stations = bool(re.search("station|terminal", ends, re.IGNORECASE))
            place = "cell" if flows.cell_km else "zone" if are_areas else "station" * has_stations
        names = (
            ["the first period", "the second period"]
            if flows.has_next
            else ["the period studied", "the next period"]
        )
        if flows.calendar:
            days, split = flows.calendar.period.days, flows.calendar.split
            names = [
                _spell(days[days < split]) or names[0],
                _spell(days[days >= split]) or names[1],
            ]
        first, second = [*periods, *names[len(periods) :]][:2]
        given = assignments(labels, "labels")
        return cls(
            flows,
            Noun.of(trip, "trip"),
            Noun.of(place or None, "place"),
            first,
            second,
            _LABELS | given,
        )

    @property
    def trips(self) -> str:
        return self.trip.many

    @property
    def places(self) -> str:
        return self.place.many

    def label(self, column: str) -> str:
        """A column's label, for a heading or an axis."""
        return self.labels.get(column, column)

    def heading(self, column: str) -> str:
        """A column's label without its unit."""
        return (
            re.sub(r"\s*\([^()]*\)$", "", self.labels[column]) if column in self.labels else column
        )

    def name(self, column: str) -> str:
        """The same, for the middle of a sentence."""
        text = self.heading(column)
        return (
            text if text[:2].isupper() or column not in self.labels else text[:1].lower() + text[1:]
        )

    def amount(self, column: str, value: float) -> str:
        """A value of a column, with its unit."""
        unit = re.search(r"\(([^()]*)\)$", self.labels.get(column, ""))
        unit = unit or re.search(r"(?:^|[ _(])(km|m|mi)\)?$", column)
        text = f"{value:.3g}" if 1e-4 < value < 100 else number(value)
        return f"{text} {unit[1] if unit else 'unit' if value == 1 else 'units'}"

    def place_name(self, place: object) -> str:
        """A place's name or, if it has only an id, its kind and id."""
        name = self.flows.places["name"].get(place, place)
        is_bare = name == place and self.flows.rule in ("ids", "list", "nearest", "zones")
        return f"{self.place.one} {name}" if is_bare and name[:1].isdigit() else name

    def listed(self, places: Sequence[object], most: int = 8, *, noun: bool = True) -> str:
        """Several places by name. Bare ids share one noun, as in "zones 4, 7 and 9"."""
        names = self.flows.places.loc[list(places), "name"]
        if len(names) > 1 and all(
            self.place_name(p) != name for p, name in names.head(most + 1).items()
        ):
            return f"{self.places} " * noun + join(names, most=most)
        return join(map(self.place_name, names.index), most=most)

    def route(self, start: object, end: object) -> str:
        """A pair, as "from A to B"."""
        if start == end:
            return f"from {self.place_name(start)} back to itself"
        return f"from {self.place_name(start)} to {self.place_name(end)}"


def _spell(days: pd.DatetimeIndex) -> str | None:
    """The name of the calendar year or month that these days fill, if they fill one."""
    for unit, wording in (("Y", "%Y"), ("M", "%B %Y")) * bool(len(days)):
        whole = days[0].to_period(unit)
        if days[0] == whole.start_time and days[-1] == whole.end_time.normalize():
            return f"{days[0]:{wording}}"
    return None
