"""Public holidays and the user's own dates, and the ordinary days that they resemble."""

import datetime
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from citybook.common.errors import InputError, nearest
from citybook.common.validation import check_date

type Holidays = str | datetime.date | Iterable[str | datetime.date] | None

OWN, HOLIDAY, BRIDGE, BESIDE = "own", "holiday", "bridge", "beside"
FESTIVE = "The Christmas break"
_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6
_DAWN, _EVENING = 5, 19
_MARGIN = 3
_CODE = re.compile(r"([A-Za-z]{2,3})(?:-(.+))?")


@dataclass(frozen=True)
class SpecialDays:
    """For each day of a span: its `kind` and its `name`, both empty for an ordinary day.

    A bridge is a working day between days off, or from Christmas Eve to 2 January. `like` is the
    day of the week that each hour resembles: the eve of a holiday is like a Friday night.
    """

    kind: NDArray[np.str_]
    name: NDArray[np.str_]
    like: NDArray[np.intp]

    def __getitem__(self, span: slice) -> SpecialDays:
        return SpecialDays(self.kind[span], self.name[span], self.like[span])

    @property
    def occasion(self) -> list[str]:
        """The names, less the day of the month that tells the days of Christmas apart."""
        return [FESTIVE if name.startswith(FESTIVE) else str(name) for name in self.name]

    @property
    def off(self) -> NDArray[np.bool_]:
        """Whether each day is a holiday, a bridge or one of the user's own dates."""
        return (self.kind != "") & (self.kind != BESIDE)


def special_days(days: pd.DatetimeIndex, holidays: Holidays) -> SpecialDays:
    """Classify consecutive days. `holidays` is a code such as "NZ-AUK", dates, or both."""
    margin = pd.Timedelta(days=_MARGIN)
    span = pd.date_range(days[0] - margin, days[-1] + margin)
    public, own = _read(holidays, range(span[0].year, span[-1].year + 1))
    is_own = np.array([day in own for day in span.date])
    name = np.where(is_own, "A special date", [public.get(day, "") for day in span.date])
    holiday, weekday = name != "", span.day_of_week.to_numpy()
    off = holiday | (weekday >= _SATURDAY)
    off_next, off_before = np.roll(off, -1), np.roll(off, 1)

    month_day = 100 * span.month.to_numpy() + span.day.to_numpy()
    keeps_christmas = any((day.month, day.day) == (12, 25) for day in (*public, *own))
    festive = keeps_christmas & ((month_day >= 1224) | (month_day <= 102))
    bridge = ~holiday & (festive | ~off & off_next & off_before)
    reach = np.roll(holiday, 1) | np.roll(holiday, -1)
    beside = reach | off & (np.roll(holiday, 2) | np.roll(holiday, -2))
    kind = np.select([is_own, holiday, bridge, beside], [OWN, HOLIDAY, BRIDGE, BESIDE], "")
    name = np.where(festive & ~holiday, [f"{FESTIVE}, {day.day}" for day in span], name)

    resting = np.where(off_next, _SATURDAY, _SUNDAY)
    daytime = np.where((holiday | bridge) & (weekday < _SATURDAY), resting, weekday)
    evening = np.where(off | bridge, resting, np.where(off_next, _FRIDAY, weekday))
    night = (np.roll(evening, 1) + 1) % 7
    hours = [_DAWN, _EVENING - _DAWN, 24 - _EVENING]
    like = np.column_stack([night, daytime, evening]).repeat(hours, axis=1)
    return SpecialDays(kind, name, like)[_MARGIN:-_MARGIN]


def _read(holidays: Holidays, years: range) -> tuple[dict[datetime.date, str], set[datetime.date]]:
    """The names of the public holidays by date, and the user's own dates."""
    if holidays is None:
        return {}, set()
    if isinstance(holidays, str):
        holidays = [item.strip() for item in holidays.split(",") if item.strip()]
    public, own = dict[datetime.date, str](), set[datetime.date]()
    for item in holidays if isinstance(holidays, Iterable) else [holidays]:
        if isinstance(item, str) and (code := _CODE.fullmatch(item)):
            public |= _public(code[1].upper(), code[2], years)
        else:
            own.add(check_date("holidays", item).date())
    return public, own


def _public(country: str, region: str | None, years: range) -> dict[datetime.date, str]:
    import holidays

    try:
        calendar = holidays.country_holidays(country)
    except NotImplementedError:
        raise InputError(
            f'"holidays" has no country "{country}". Give an ISO code such as US or NZ-AUK, '
            "or dates such as 2024-12-25."
        ) from None
    regions = {known.upper(): known for known in calendar.subdivisions}
    if region and region.upper() not in regions:
        raise InputError(
            f'"holidays" has no region "{region}" in {country}. {nearest(region, regions)}'
        )
    # Left to itself, the package would name the holidays in the language of the machine.
    language = "en_US" if "en_US" in calendar.supported_languages else calendar.default_language
    subdiv = regions[region.upper()] if region else None
    return dict(holidays.country_holidays(country, subdiv, years, language=language))
