"""The coming days, hour by hour, and the same forecast tried on each of the latest weeks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.errors import InputError
from citybook.common.results import Result
from citybook.common.validation import check_integer, check_seed
from citybook.taxi.exposure import clock_lengths
from citybook.taxi.forecaster import POWERS, Forecaster
from citybook.taxi.intervals import BUSY, Spread
from citybook.taxi.special_days import Holidays, SpecialDays, special_days
from citybook.taxi.weeks import Weeks, require_weeks

if TYPE_CHECKING:
    from citybook.taxi.reading import Pickups

MOST_DAYS = 91
BACKTEST_WEEKS = 26
_MOST_WEEKS = 160  # earlier ones have all but no weight
_ENDS = ["forecast", "lower", "upper"]


@dataclass(frozen=True, repr=False)
class DemandForecast(Result):
    """Forecasts, each with the `lower` and `upper` ends of a 90% interval.

    `hours` has a row for each `zone` and `hour`, and `days` one for each `day`, over all zones.
    `total` is for all the days together. `occasions` names the special days among them, and
    `closed` the zones that are forecast at zero because they have gone silent or unobserved.
    `powers` has the weight that the record gave to each ratio.

    `past_days` and `past_weeks` are the backtest: each of up to 26 weeks, forecast from the weeks
    before it alone, beside the `actual` total and those of two simple rules, `last_week` and
    `four_week`. `past_weeks` also sums the absolute errors of its `zone_hours` (`forecast_error`,
    `last_week_error`, `four_week_error`), and counts its `busy_hours` and those `busy_covered`.
    """

    hours: pd.DataFrame
    days: pd.DataFrame
    total: pd.Series
    occasions: pd.Series
    closed: pd.Index
    powers: pd.Series
    past_days: pd.DataFrame
    past_weeks: pd.DataFrame

    @cached_property
    def by_zone(self) -> pd.DataFrame:
        """The `forecast` column of `hours`, with a row for each hour and a column for each zone."""
        zones, hours = (pd.Index(self.hours[name].unique(), name=name) for name in ("zone", "hour"))
        return pd.DataFrame(
            self.hours["forecast"].to_numpy().reshape(len(zones), -1).T, hours, zones
        )

    def summary(self) -> pd.DataFrame:
        """The forecast for each day, over all zones."""
        return self.days.set_index("day")


def can_forecast(weeks: Weeks) -> bool:
    """Whether each day of the week was observed.

    >>> from citybook import taxi
    >>> taxi.can_forecast(taxi.simulate_weeks(taxi.simulate_rates(2), 1))
    True
    """
    return bool(weeks.total_exposure.reshape(7, -1).any(axis=1).all())


def forecast_demand(
    pickups: "Pickups | Weeks", days: int = 7, holidays: Holidays = None, seed: int = 0
) -> DemandForecast:
    """Forecast each zone and hour, from the day after the record ends.

    A weekly profile, pooled over zones and hours, is multiplied by a level that follows each zone.
    Odd days count for less. How far recent departures carry forward, and how wide the intervals
    must be, are learned from the forecasts' own errors within the record.

    `holidays` is a code such as "US" or "NZ-AUK", dates both past and coming, or a list of both.
    `seed` picks the zones that teach the settings, if there are over 200. Hours of the day that
    the record never observed are left out.

    >>> from citybook import taxi
    >>> weeks = taxi.simulate_weeks(taxi.simulate_rates(3), 8)
    >>> forecast = taxi.forecast_demand(weeks, days=2, holidays="US")
    >>> len(forecast.hours), str(forecast.days["day"][0].date())
    (144, '2024-02-26')
    """
    weeks = require_weeks(getattr(pickups, "weeks", pickups))
    days, seed = check_integer("days", days, least=1, most=MOST_DAYS), check_seed(seed)
    if not can_forecast(weeks):
        raise InputError("A forecast needs a record in which each day of the week was observed.")
    record = _Record(weeks)
    dates = pd.date_range(record.start, periods=7 * record.length + MOST_DAYS)
    calendar, timezone = special_days(dates, holidays), getattr(pickups, "timezone", None)
    if getattr(pickups, "daily", False):  # a day's count stands at midnight, but is a daytime's
        calendar, timezone = replace(calendar, like=calendar.like[:, [12] * 24]), None
    model = Forecaster(len(weeks.zones), record.start.day_of_week, seed)
    spread = Spread(len(weeks.zones), min(days, 7))
    past = [*_replay(record, dates, calendar, model, spread)]

    future = slice(7 * record.length, 7 * record.length + days)
    coming, special = dates[future], calendar[future]
    mean = np.concatenate(
        [
            model.predict(calendar[first : first + 7], ahead).mean
            for ahead, first in enumerate(range(future.start, future.stop, 7))
        ]
    )[:days].astype(float)
    watched = weeks.total_exposure.reshape(7, 24, -1).any(axis=(0, 2))
    lengths = clock_lengths(coming, timezone) * watched
    mean *= lengths[..., None] * ~model.openings.closed
    hourly, daily, total = spread.intervals(mean, special)

    hours = (coming.to_numpy()[:, None] + np.flatnonzero(watched).astype("m8[h]")).ravel()
    columns = {"zone": weeks.zones.repeat(len(hours)), "hour": np.tile(hours, len(weeks.zones))}
    by_zone = [values[:, watched].reshape(len(hours), -1).T.ravel() for values in hourly]
    return DemandForecast(
        hours=_with_intervals(columns, by_zone),
        days=_with_intervals({"day": coming}, daily),
        total=pd.Series(np.ravel(total), _ENDS),
        occasions=pd.Series(special.occasion, coming)[special.name != ""],
        closed=weeks.zones[model.openings.closed],
        powers=pd.Series(model.powers, list(POWERS), name="power"),
        past_days=pd.concat([day for day, _ in past] or [pd.DataFrame()], ignore_index=True),
        past_weeks=pd.DataFrame([week for _, week in past]),
    )


class _Record:
    """The record in blocks of seven days, of which the last ends on the last day observed."""

    def __init__(self, weeks: Weeks) -> None:
        self._counts = weeks.counts.reshape(7 * len(weeks), 24, -1)
        self._exposure = weeks.exposure.reshape(self._counts.shape)
        days = (weeks.starts.to_numpy()[:, None] + np.arange(7).astype("m8[D]")).ravel()
        self._days = pd.DatetimeIndex(days)
        observed = self._days[self._exposure.any(axis=(1, 2))]
        self.length = min((observed[-1] - observed[0]).days // 7 + 1, _MOST_WEEKS)
        self.start = observed[-1] - pd.Timedelta(days=7 * self.length - 1)

    def read(self, days: pd.DatetimeIndex) -> tuple[Floats, Floats]:
        """The counts and the exposure of these days."""
        rows = self._days.get_indexer(days)
        exposure = self._exposure[rows].astype(np.float32) * (rows >= 0)[:, None, None]
        return self._counts[rows].astype(np.float32) * (exposure > 0), exposure


def _replay(
    record: _Record,
    dates: pd.DatetimeIndex,
    calendar: SpecialDays,
    model: Forecaster,
    spread: Spread,
) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Forecast each week before learning from it, and yield how the latest ones came out."""
    earlier: list[tuple[Floats, Floats]] = []
    days_seen = 0
    for week in range(record.length):
        span = slice(7 * week, 7 * week + 7)
        counts, exposure = record.read(dates[span])
        days, observed, outlook = calendar[span], exposure.any(axis=(1, 2)), None
        if days_seen >= 7 and observed.any():
            outlook = model.predict(days)
            hourly, daily, total = spread.intervals(
                outlook.mean * exposure * ~model.openings.closed, days
            )
            spread.add(hourly, counts, days)
            if days_seen >= 14 and week >= record.length - BACKTEST_WEEKS:
                rules, scored = _simple_rules(earlier, exposure)
                totals = {name: rule.sum(axis=(1, 2), dtype=float) for name, rule in rules.items()}
                totals["actual"] = counts.sum(axis=(1, 2), dtype=int)
                by_day = _with_intervals({"day": dates[span], "occasion": days.occasion}, daily)
                whole = {"week": dates[span][0]} | dict(zip(_ENDS, np.ravel(total), strict=True))
                whole |= {name: values.sum() for name, values in totals.items()}
                errors = _hourly_errors(hourly, rules, counts, scored)
                yield by_day.assign(**totals)[observed], whole | errors
        if observed.any():
            model.update(counts, exposure, days, outlook)
            earlier = [*earlier[-3:], (counts, exposure)]
            days_seen += int(observed.sum())


def _simple_rules(
    earlier: list[tuple[Floats, Floats]], exposure: Floats
) -> tuple[dict[str, Floats], Floats]:
    """The same hour last week, its mean over four weeks, and the hours that they can forecast."""
    seen, watched = (np.sum([week[part] for week in earlier], axis=0) for part in (0, 1))
    mean = seen / np.maximum(watched, 1e-9)
    last, last_watched = earlier[-1]
    last = np.where(last_watched > 0, last / np.maximum(last_watched, 1e-9), mean)
    return {"last_week": last * exposure, "four_week": mean * exposure}, exposure * watched > 0


def _hourly_errors(
    hourly: list[Floats], rules: dict[str, Floats], counts: Floats, scored: Floats
) -> dict[str, float]:
    mean, lower, upper = hourly
    errors = {
        f"{name}_error": float((np.abs(rule - counts) * scored).sum(dtype=float))
        for name, rule in ({"forecast": mean} | rules).items()
    }
    busy = mean >= BUSY
    held = busy & (lower <= counts) & (counts <= upper)
    return errors | {
        "zone_hours": scored.sum(),
        "busy_hours": busy.sum(),
        "busy_covered": held.sum(),
    }


def _with_intervals(columns: dict[str, Any], ends: list[Floats]) -> pd.DataFrame:
    forecast, lower, upper = ends
    ends = [forecast.astype(float), lower.astype(int), upper.astype(int)]
    return pd.DataFrame(columns | dict(zip(_ENDS, ends, strict=True)))
