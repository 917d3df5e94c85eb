"""The user's words for what is counted, and where."""

import re
from dataclasses import dataclass

import geopandas as gpd
import pandas as pd

from citybook.common.errors import InputError, nearest
from citybook.report import Noun, Report, capital, date
from citybook.taxi.reading import Pickups


@dataclass(frozen=True)
class ZoneWords:
    """What to call one thing `counted`, a `zone` and a `period`, and each zone's name and shape."""

    counted: Noun
    zone: Noun
    period: Noun
    names: pd.Series
    shapes: gpd.GeoSeries | None

    @classmethod
    def of(cls, report: Report, pickups: Pickups) -> ZoneWords:
        """From a chapter's parameters and its counts."""
        given, zones = report.parameters, pickups.zones
        zone, names = Noun.of(given.zone_word, "zone"), zones["name"].astype(str)
        bare = (names == zones.index) & names.str.fullmatch(r"[\d.]+")
        return cls(
            Noun.of(given.count_word, "pickup"),
            zone,
            Noun("day" if pickups.daily else "hour"),
            names.mask(bare, f"{capital(zone.one)} " + names),
            zones.geometry if isinstance(zones, gpd.GeoDataFrame) else None,
        )

    @property
    def hourly(self) -> bool:
        """Whether the counts are by the hour, and not by the day."""
        return self.period.one == "hour"

    def per(self, period: str | None = None) -> str:
        """An axis label such as "Pickups per hour"."""
        return f"{capital(self.counted.many)} per {period or self.period.one}"

    def moment(self, hour: pd.Timestamp) -> str:
        """An hour or a day in words, such as "Friday 3 January at 18:00"."""
        return day_name(hour) + (f" at {hour:%H}:00" if self.hourly else "")

    def reworded(self, reasons: dict[str, int]) -> dict[str, int]:
        """Counts by reason, with the user's word in place of "zone"."""
        forms = {"zone": self.zone.one, "zones": self.zone.many}
        return {
            re.sub(r"(?<!time )\bzones?\b", lambda word: forms[word[0]], why): n
            for why, n in reasons.items()
        }

    def find(self, wanted: str) -> str:
        """The id of the zone with this id or name."""
        for known in (self.names.index, self.names):
            if (found := known == wanted).any():
                return str(self.names.index[found][0])
        advice = nearest(wanted, self.names)
        raise InputError(f'Parameter "focus": no {self.zone.one} is "{wanted}". {advice}')


def day_name(day: pd.Timestamp, *, short: bool = False) -> str:
    """Friday 3 January, or Fri 3 Jan."""
    return f"{day:%a} {day.day} {day:%b}" if short else f"{day:%A} {day.day} {day:%B}"


def span_name(first: pd.Timestamp, last: pd.Timestamp) -> str:
    """1 to 7 January 2020, with the first month and year only if they differ from the last."""
    if first == last or first.year != last.year:
        return date(first, last)
    return f"{first.day}{f' {first:%B}' * (first.month != last.month)} to {date(last)}"
