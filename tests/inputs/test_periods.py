import numpy as np
import pandas as pd
import pytest

from citybook import InputError
from citybook.inputs.periods import observed_period

QUARTER = pd.date_range("2019-01-01", "2019-03-31")


def with_extra(trips, extra):
    return pd.concat([trips, pd.Series(extra.values(), pd.DatetimeIndex(list(extra)))])


@pytest.mark.parametrize("daily", [2, 50, 200_000])
def test_a_stray_date_adds_no_days(daily):
    period = observed_period(with_extra(pd.Series(daily, QUARTER), {"2088-01-24": 1, "2008": 1}))
    assert (period.days.tolist(), period.gaps, period.stray) == (QUARTER.tolist(), [], 2)


def test_a_placeholder_date_is_stray_however_busy():
    period = observed_period(with_extra(pd.Series(1000, QUARTER), {"1970-01-01": 4000}))
    assert (len(period.days), period.stray) == (90, 4000)


def test_a_missing_month_is_a_gap_though_a_few_trips_spill_into_it():
    trips = pd.Series(5000, QUARTER[QUARTER.month != 2])
    period = observed_period(with_extra(trips, {"2019-02-01": 9, "2019-02-14": 1, "2018-12-31": 7}))
    assert period.gaps == [(pd.Timestamp("2019-02-01"), pd.Timestamp("2019-02-28"))]
    assert (len(period.days), period.stray) == (62, 17)


@pytest.mark.parametrize("days", [3, 90])
def test_one_missing_day_of_a_busy_record_is_a_gap(days):
    period = observed_period(pd.Series(500, QUARTER[:days].delete(1)))
    assert period.gaps == [(QUARTER[1], QUARTER[1])]


def test_weekly_closures_and_quiet_days_are_zeros():
    weekdays = observed_period(pd.Series(500, QUARTER[QUARTER.day_of_week < 5]))
    sparse = observed_period(pd.Series(np.random.default_rng(0).poisson(0.5, 90), QUARTER))
    assert (weekdays.gaps, len(weekdays.days)) == ([], 88)
    assert (sparse.gaps, sparse.stray) == ([], 0)


def test_one_day_from_each_month_is_kept():
    period = observed_period(pd.Series(800, pd.date_range("2018-01-01", periods=24, freq="MS")))
    assert (len(period.days), len(period.gaps), period.stray) == (24, 23, 0)


def test_one_trip_is_a_period_and_none_is_refused():
    assert len(observed_period(pd.Series(1, pd.DatetimeIndex(["2019-05-05 10:30"]))).days) == 1
    with pytest.raises(InputError, match="no trips"):
        observed_period(pd.Series(0, QUARTER))


def test_the_scattered_days_of_a_small_extract_are_kept():
    days = pd.DatetimeIndex(["2015-01-04", "2015-01-10", "2015-01-15", "2015-01-25", "2015-01-26"])
    assert observed_period(pd.Series([17, 16, 44, 21, 1], days)).stray == 0


def test_a_quiet_weekend_at_the_end_is_kept():
    period = observed_period(pd.Series(np.where(QUARTER.day_of_week < 5, 900, 4), QUARTER))
    assert (len(period.days), period.stray) == (90, 0)
