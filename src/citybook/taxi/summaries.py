"""Summaries of counts and fits, for figures, sentences and map layers."""

import geopandas as gpd
import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.distributions import NegativeBinomial
from citybook.taxi.fits import Fit
from citybook.taxi.forecast import DemandForecast
from citybook.taxi.weeks import DAY_PART, DAY_PARTS, DAYS, HOURS, IS_WEEKEND, Weeks

_MOST_BINS = 20


def hourly_totals(weeks: Weeks) -> Floats:
    """Mean pickups in all zones together, by hour of the week; missing if never observed."""
    return pd.DataFrame(weeks.mean_counts).sum(axis=1, min_count=1).to_numpy()


def day_correlations(weeks: Weeks) -> tuple[float, float]:
    """The mean correlation of two days' hourly totals, for like days and for unlike ones."""
    days = pd.DataFrame(hourly_totals(weeks).reshape(7, 24).T).corr(min_periods=12).to_numpy()
    first, second = np.triu_indices(7, 1)
    pairs, alike = pd.Series(days[first, second]), IS_WEEKEND[24 * first] == IS_WEEKEND[24 * second]
    return pairs[alike].mean(), pairs[~alike].mean()


def weekly_spread(weeks: Weeks) -> pd.DataFrame:
    """The `mean` and `variance` over weeks of each zone and hour with pickups and two weeks."""
    seen, size = weeks.distinct, weeks.total_counts.size
    mean = weeks.mean_counts.ravel()
    squares = (seen.counts - seen.exposure * mean[seen.cells]) ** 2 / seen.exposure
    freedom = np.bincount(seen.cells, seen.repeats, size) - 1
    usable = (freedom > 0) & (mean > 0)
    variance = np.bincount(seen.cells, seen.repeats * squares, size)[usable] / freedom[usable]
    return pd.DataFrame({"mean": mean[usable], "variance": variance})


def busiest_first(weeks: Weeks) -> list[int]:
    """The zones' positions, in order of their pickups."""
    return np.argsort(-weeks.total_counts.sum(axis=0), kind="stable").tolist()


def distance(fit: Fit, weeks: Weeks) -> float:
    """The root mean square gap between a fit's rates and the mean counts of other weeks."""
    return float(np.sqrt(np.nanmean((fit.mean - weeks.mean_counts) ** 2)))


def zone_peaks(rates: pd.DataFrame) -> pd.DataFrame:
    """The row of `Fit.rates` for each zone's busiest hour, the highest first."""
    peaks = rates.loc[rates.groupby("zone", sort=False)["rate"].idxmax()]
    return peaks.sort_values("rate", ascending=False, kind="stable")


def roster(forecast: DemandForecast) -> pd.DataFrame:
    """Each zone's forecast by day, its `total` and its `busiest_hour`, the busiest zone first."""
    hourly = forecast.by_zone
    daily = hourly.groupby(hourly.index.strftime("%Y-%m-%d")).sum().T
    table = daily.assign(total=hourly.sum(), busiest_hour=hourly.idxmax().where(hourly.any()))
    return table.sort_values("total", ascending=False, kind="stable")


def daily_totals(weeks: Weeks) -> pd.Series:
    """The count of each day over all zones, which is missing for a day that was not observed."""
    days = (weeks.starts.to_numpy()[:, None] + np.arange(7).astype("m8[D]")).ravel()
    counts = weeks.counts.reshape(len(days), -1).sum(axis=1, dtype=float)
    return pd.Series(counts, days)[weeks.exposure.any(axis=2).reshape(-1, 24).any(axis=1)].asfreq(
        "D"
    )


def day_part_distribution(fit: Fit, zone: int) -> pd.DataFrame:
    """The `predicted` and `observed` shares of a zone's hours, by `part` of the day and count.

    Each row is for the counts from `low` to `high`. The last of each part takes all greater ones.
    """
    weeks = fit.weeks
    hours = np.flatnonzero(weeks.total_exposure[:, zone])
    each = fit.predictive(hours * len(weeks.zones) + zone)
    top = max(int((each.mean + 2.5 * np.sqrt(each.mean + each.mean**2 / each.size)).max()), 3)
    width = top // _MOST_BINS + 1
    low = np.arange(0, top + 1, width)
    below = NegativeBinomial(each.mean[:, None], each.size[:, None]).at_most(low[1:] - 1)
    predicted = np.diff(below, prepend=0, append=1)

    week, hour = np.nonzero(weeks.exposure[:, hours, zone] == 1)
    observed = np.zeros_like(predicted)
    np.add.at(
        observed,
        (hour, np.minimum(weeks.counts[week, hours[hour], zone] // width, len(low) - 1)),
        1,
    )
    parts = np.eye(len(DAY_PARTS))[:, DAY_PART[hours]]
    times_seen = observed.sum(axis=1, keepdims=True)
    part_total = np.where(parts @ times_seen > 0, parts @ times_seen, np.nan)
    return pd.DataFrame(
        {
            "part": np.repeat(DAY_PARTS, len(low)),
            "low": np.tile(low, len(DAY_PARTS)),
            "high": np.tile(low + width - 1, len(DAY_PARTS)),
            "predicted": (parts @ (predicted * times_seen) / part_total).ravel(),
            "observed": (parts @ observed / part_total).ravel(),
        }
    )


def by_hour(rates: pd.DataFrame, column: str) -> Floats:
    """A column of `Fit.rates`, by hour of the week and zone."""
    return rates[column].to_numpy(dtype=float, na_value=np.nan).reshape(-1, HOURS).T


def rates_layer(rates: pd.DataFrame, zones: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """One feature for each zone, with fields such as `rate_mon_08` and `count_low_mon_08`."""
    hours = [f"{day[:3].lower()}_{hour:02d}" for day in DAYS for hour in range(24)]
    fields = [
        pd.DataFrame(by_hour(rates, column).T, zones.index, [f"{column}_{h}" for h in hours])
        for column in ("rate", "count_low", "count_high")
    ]
    return zones.join(pd.concat(fields, axis=1))
