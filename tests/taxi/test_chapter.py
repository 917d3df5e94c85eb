from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from operating import operate

slow = pytest.mark.slow
CASE = Path(__file__).parent / "cases/holiday-week"


def table(report, name):
    return pd.read_csv(report.folder / f"tables/{name}.csv", dtype={"zone": str})


def assert_backtest_is_of(report, times, zones, counts):
    """Work out the weekly totals and the four-week mean's error from the file itself."""
    hourly = pd.Series(counts).groupby([times.dt.floor("h"), zones]).sum().unstack(fill_value=0)
    last = hourly.index[-1].normalize() + pd.Timedelta(hours=23)
    hours = pd.date_range(hourly.index[0].normalize(), last, freq="h")
    hourly, week = hourly.reindex(hours, fill_value=0), table(report, "backtest-weeks").iloc[-1]
    earlier = pd.concat([hourly.shift(168 * lag) for lag in (1, 2, 3, 4)]).groupby(level=0).mean()
    assert report.results["values"]["pickups"] == hourly.sum(axis=None)
    assert week["actual"] == hourly.tail(168).sum(axis=None)
    error = (earlier - hourly).tail(168).abs().sum(axis=None)
    assert week["four_week_error"] == pytest.approx(error, rel=0.01)
    assert pd.Timestamp(table(report, "forecast")["hour"].min()) == last + pd.Timedelta(hours=1)


def test_a_report_names_the_week_that_it_missed_in_the_users_words(run_chapter):
    given = {"data": CASE / "hours.csv", "zones": CASE / "stations.csv", "horizon": 10}
    report = run_chapter("taxi-hierarchy", **given, count_word="hire", zone_word="dock")
    assert "missed the week from 24 March 2025 (72% below the forecast)" in report.text
    assert "How many hires to expect, 31 March to 9 April 2025" in report.text
    assert "pickup" not in report.text.split("References")[0].lower()
    assert "dock-hours with no row" in report.text and "Gibbs" not in report.text
    rows = pd.read_csv(CASE / "hours.csv", parse_dates=["hour"])
    assert_backtest_is_of(report, rows["hour"], rows["zone"], rows["count"])
    hours, roster, rates = (table(report, name) for name in ("forecast", "roster", "rates"))
    assert list(hours) == ["zone", "hour", "forecast", "lower", "upper"]
    assert len(hours) == 20 * 240
    total = report.results["values"]["forecast_total"]
    assert [
        hours["forecast"].sum(),
        roster["total"][0],
        roster["total"][1:].sum(),
    ] == pytest.approx([total] * 3)
    layer = gpd.read_file(report.folder / "maps/rates.gpkg").set_index("zone")
    tuesday = rates[rates["hour_of_week"] == 32].set_index("zone")
    for column in ("rate", "count_low", "count_high"):
        assert np.allclose(layer[f"{column}_tue_08"], tuesday[column])
    assert table(report, "scores")["label"].str.endswith("(chosen)").sum() == 1
    assert {"k, for rates", "m, the level"} <= set(table(report, "hyperparameters")["unknown"])


@slow
def test_the_whole_chapter_builds_the_sampler_by_hand(run_chapter):
    report = run_chapter("taxi-hierarchy", full=True, start="2019-03-04", end="2019-04-28")
    by_hand, library = (
        np.fromstring(report.text.split(f"{name}: [")[1].split("]")[0], sep=" ")
        for name in ("By hand", "The library")
    )
    assert by_hand == pytest.approx(library, abs=0.05) and len(library) == 6
    assert "its floor is to blame" in report.text
    assert (len(table(report, "rates")), report.results["values"]["weeks"]) == (61 * 168, 8)


@slow
def test_a_year_of_bike_hires_in_five_towns(run_chapter, user_files, browser):
    path = user_files / "bay_area_hourly_2014.csv.gz"
    given = {"time": "date,hour", "zone": "start_terminal", "count": "n", "holidays": "US"}
    report = run_chapter(
        "taxi-hierarchy", data=path, zones=user_files / "bay_area_stations.csv", **given
    )
    rows = pd.read_csv(path, parse_dates=["date"])
    rows = rows[rows["start_terminal"].astype(str).isin(table(report, "rates")["zone"])]
    times = rows["date"] + pd.to_timedelta(rows["hour"], unit="h")
    assert_backtest_is_of(report, times, rows["start_terminal"], rows["n"])
    assert report.results["values"]["error_saved"] > 0
    assert operate(browser, report.folder / "report.html", report.folder / "tables") == 1


@slow
@pytest.mark.parametrize(
    ("name", "time", "zone"),
    [
        ("bay_area_trips_2013-09.csv", "Start Date", "Start Terminal"),
        ("citibike_jersey_city_2020-04.csv", "starttime", "start station id"),
    ],
)
def test_a_month_of_raw_trips(name, time, zone, run_chapter, user_files):
    report, rows = (
        run_chapter("taxi-hierarchy", data=user_files / name),
        pd.read_csv(user_files / name),
    )
    assert_backtest_is_of(report, pd.to_datetime(rows[time]), rows[zone], np.ones(len(rows)))


@slow
@pytest.mark.parametrize("month", ["2014-01", "2015-01", "2016-07"])
def test_the_first_lines_of_new_yorks_files(month, run_chapter, user_files, published):
    path = user_files / f"yellow_tripdata_{month}.csv"
    report = run_chapter("taxi-hierarchy", data=path, zones="manhattan-2019")
    rates, counted = table(report, "rates"), report.results["values"]["pickups"]
    rows = len([line for line in path.read_text().splitlines() if line.strip()]) - 1
    assert counted + sum(report.results["excluded"].values()) == rows
    assert (rates["rate"] * rates["hours_observed"]).sum() == pytest.approx(counted, rel=0.03)
    assert rates["pickups"][rates["rate"].idxmax()] > 0


@slow
def test_daily_counts_with_awkward_names_and_no_map(run_chapter, tmp_path, browser):
    name, days = "<script>*$x$|`{{ é }}", pd.date_range("2024-09-02", "2024-12-22")
    visits = np.random.default_rng(0).poisson(
        np.outer(np.where(days.day_of_week < 5, 200, 20), [2, 1])
    )
    wide = pd.DataFrame(visits, pd.Index(days, name="date"), [name, "Mill Lane"])
    wide.to_csv(path := tmp_path / "visits.csv")
    report = run_chapter("taxi-hierarchy", data=path, holidays="GB-ENG")
    forecast = table(report, "forecast").set_index(["zone", "hour"])["forecast"]
    assert name in report.text and "busiest hour" not in report.text
    assert not list(report.folder.glob("maps/*"))
    assert len(forecast) == 14 and forecast["Mill Lane", "2024-12-25"] < 60
    assert forecast["Mill Lane", "2024-12-23"] == pytest.approx(200, rel=0.1)
    assert operate(browser, report.folder / "report.html", report.folder / "tables") == 1
