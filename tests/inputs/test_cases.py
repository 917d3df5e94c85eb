"""Small files as people have them, read through the topics' readers."""

from pathlib import Path

import pandas as pd
import pytest

from citybook import InputError
from citybook.common.geography import distance_km
from citybook.flows import read_flows
from citybook.inputs.fields import Answer, Number, Text
from citybook.inputs.shapes import read_layer
from citybook.inputs.sources import Dialect
from citybook.inputs.tables import Table
from citybook.taxi import count_pickups

CASES = Path(__file__).parent / "cases"
OD = {"origin": "from", "destination": "to", "count": "trips", "distance": ["km"]}
NEW_YORK = "America/New_York"


def pickups_in(file, **options):
    pickups = count_pickups(CASES / file, **options)
    assert pickups.rows_used + sum(pickups.excluded.values()) == pickups.rows_read
    assert pickups.weeks.counts.sum() + pickups.pickups_left_out == pickups.pickups_read
    return pickups


def by_hour(pickups):
    return pickups.counts.groupby(pickups.counts["hour"].dt.hour)["count"].sum()


def flows_in(file, **options):
    flows = read_flows(CASES / file, **options)
    assert flows.rows_used + sum(flows.excluded.values()) == flows.rows_read
    assert sum(totals(flows)) + flows.trips_left_out == flows.trips_read
    return flows


def totals(flows):
    return flows.pairs.filter(["count", "next_count"]).sum().tolist()


def test_afternoon_times_stay_in_the_afternoon():
    pickups = pickups_in("am-pm/trips.csv")
    assert (by_hour(pickups).index.tolist(), by_hour(pickups).sum()) == ([17, 18, 19], 500)
    assert "PM” as " in str(pickups.time_example) and " 2024 at 19:" in str(pickups.time_example)


def test_a_parquet_file_keeps_its_zone():
    hours = by_hour(pickups_in("parquet-zone/trips.parquet", timezone=NEW_YORK))
    assert (hours.idxmax(), hours.max()) == (18, 618)


@pytest.mark.parametrize(("utc", "hour", "said"), [(None, 22, "not UTC"), (True, 17, "in UTC")])
def test_unmarked_times_are_local_unless_said_to_be_utc(utc, hour, said):
    pickups = pickups_in("utc-unmarked/t.csv", timezone=NEW_YORK, dialect=Dialect(utc=utc))
    assert by_hour(pickups).to_dict() == {hour: 150}
    assert said in str(pickups.time_example)


def test_counts_and_exposure_follow_one_set_of_clock_rules():
    pickups = pickups_in("clock-rules/trips.csv", timezone="America/Vancouver")
    assert set(pickups.counts.set_index("hour")["count"] / pickups.exposure) == {6}


def test_a_year_of_two_digits_may_come_first():
    with pytest.raises(InputError, match='"date_order" to dmy or ymd'):
        pickups_in("two-digit-year/t.csv")
    hours = pickups_in("two-digit-year/t.csv", dialect=Dialect(date_order="ymd")).counts["hour"]
    assert (str(hours.min()), str(hours.max())) == ("2024-01-08 22:00:00", "2024-01-21 22:00:00")


@pytest.mark.parametrize("time", ["date,hour", ["hour", "date"], "date", None])
def test_a_date_and_an_hour_make_a_time(time):
    hours = by_hour(pickups_in("date-and-hour/hours.csv", time=time))
    assert (hours.sum(), hours.idxmax()) == (1686, 8)


@pytest.mark.parametrize("options", [{}, {"count": "trips", "time": "year", "split": "2025-01-01"}])
def test_years_are_periods(options):
    flows = flows_in("period-column/years.csv", **options)
    assert (totals(flows), flows.calendar.lengths) == ([2495, 2117], (366, 365))


@pytest.mark.parametrize("file", ["period-column/months.csv", "monthly-totals/months.csv"])
def test_months_are_periods(file):
    flows = flows_in(file, count="trips", time="month", split="2025-05-01")
    months = pd.read_csv(CASES / file).groupby("month")["trips"].sum()
    assert (flows.calendar.lengths, flows.calendar.period.gaps) == ((120, 61), [])
    assert totals(flows) == [months[:4].sum(), months[4:].sum()]
    assert flows.record.totals.tolist() == months.tolist()
    with pytest.raises(InputError, match="start of a month"):
        flows_in(file, split="2025-05-02")
    assert totals(flows_in(file, start="2025-01-02", end="2025-05-30")) == [months[1:4].sum()]


def test_points_between_thousands_follow_the_file_s_decimal_comma():
    assert totals(flows_in("thousands-point/od.csv", **OD)) == [56_921]
    with pytest.raises(InputError, match='"decimal"'):
        Table(CASES / "thousands-point/od.csv").select(trips=Number("trips"))


def test_subtotals_are_left_out_and_counted():
    flows = flows_in("subtotals/od.csv", **OD)
    assert (totals(flows), flows.excluded) == ([56_921], {"rows of totals": 8})


@pytest.mark.parametrize("blank", ['""', ""])
def test_a_blank_in_the_only_column_is_a_row(tmp_path, blank):
    text = (CASES / "one-column/r.csv").read_text()
    (tmp_path / "r.csv").write_text(text.replace('""', blank, 100))
    ratings = Table(tmp_path / "r.csv").select(rating=Answer("rating"))["rating"]
    assert (len(ratings), ratings.isna().sum()) == (300, 102)


def test_a_title_above_a_sparse_table_is_not_its_header():
    assert len(Table(CASES / "title-sparse/r.csv").select(rating=Answer("rating"))) == 300


def test_hourly_counts_are_not_taken_for_trips():
    assert by_hour(pickups_in("hourly-counts/t.csv")).sum() == 13_698
    unusual = pd.read_csv(CASES / "hourly-counts/t.csv").rename(columns={"trip_count": "folk"})
    with pytest.raises(InputError, match='Set "count"'):
        count_pickups(unusual)


def test_null_is_no_zone():
    pickups = pickups_in("null-id/t.csv")
    assert (pickups.excluded, pickups.rows_read) == ({"rows with no zone": 200}, 600)


def test_a_square_matrix_is_a_table_of_pairs():
    flows = flows_in("matrix/matrix.csv")
    assert (totals(flows), len(flows.places)) == ([1603], 6)
    assert flows.pairs.set_index(["origin", "destination"]).at[("Z00", "Z04"), "count"] == 142


def test_row_names_are_named():
    with pytest.raises(InputError, match="header is one name short"):
        flows_in("row-names/pairs.csv", **OD)


def test_ids_that_lost_a_zero_are_merged_where_their_positions_agree():
    flows = flows_in("trailing-zero/with-positions.csv", origin="from", destination="to")
    assert (len(flows.places), totals(flows)) == (8, [112])
    assert "5379.10" in flows.places.index
    bare = pd.read_csv(CASES / "trailing-zero/with-positions.csv", dtype=str)[["from", "to"]]
    assert any(
        "kept apart" in why and "5379.1 and 5379.10" in why
        for why in read_flows(pd.concat([bare] * 2)).adjusted
    )


def test_long_ids_beside_a_blank_stay_whole():
    assert pickups_in("big-ids/trips.csv", zones=CASES / "big-ids/zones.gpkg").rows_used == 600


def test_a_primary_key_is_a_column():
    zones = CASES / "primary-key/zones.gpkg"
    pickups = pickups_in("primary-key/trips.csv", zones=zones, zone_id="zone_id")
    assert pickups.weeks.total_counts.sum(axis=0).tolist() == [188, 189, 223]
    assert pickups.zones["name"].tolist() == ["North", "Mid", "South"]


def test_two_layers_of_one_name_are_told_apart():
    with pytest.raises(InputError, match=r'"2023/zones.shp", "2024/zones.shp"'):
        read_layer(CASES / "two-folders/years.zip")
    assert len(read_layer(CASES / "two-folders/years.zip", layer="2023/zones.shp").select()) == 2


def test_kmz_is_read():
    found = read_layer(CASES / "refused/k.kmz").select(name=Text("name"), people=Number("pop"))
    assert (found["name"].tolist(), found["people"].tolist()) == (
        ["Zürich", "B", "C"],
        [10, 20, 30],
    )


@pytest.mark.parametrize("file", ["cur", "pct", "title_meta"])
def test_signs_and_a_title_of_several_cells_change_nothing(file):
    expected = flows_in("subtotals/od.csv", **OD).pairs
    pd.testing.assert_frame_equal(flows_in(f"refused/{file}.csv", **OD).pairs, expected)


@pytest.mark.parametrize("file", ["date_time", "t_compact", "t_epoch", "t_us12nn", "t_us12ns"])
def test_every_way_of_writing_the_times_gives_the_same_counts(file):
    plain = pd.read_csv(CASES / "refused/date_time.csv")
    hours = pd.to_datetime(plain["date"] + " " + plain["time"]).dt.floor("h")
    counts = pickups_in(f"refused/{file}.csv", timezone="UTC").counts
    assert counts.set_index(["zone", "hour"])["count"].to_dict() == (
        plain.groupby(["zone", hours]).size().to_dict()
    )
    assert len(flows_in(f"refused/{file}.csv", timezone="UTC").calendar.steps) == 10


def test_ends_with_no_id_are_never_shown_exactly():
    flows = flows_in("home-points/t.csv")
    homes, places = pd.read_csv(CASES / "home-points/t.csv"), flows.places
    assert (flows.rule, flows.cell_km, totals(flows)) == ("cells", 0.25, [400])
    assert all(name.startswith("cell ") for name in places["name"])
    apart = distance_km(homes[["start_lon"]], homes[["start_lat"]], places["lon"], places["lat"])
    assert 0.05 < apart.min(axis=1).mean() < 0.177


def test_a_column_for_each_zone_is_a_table_of_counts():
    long = pd.read_csv(CASES / "hourly-counts/t.csv", parse_dates=["time"])
    wide = long.pivot(index="time", columns="zone", values="trip_count").astype(float)
    wide.iloc[5, 0] = None
    hours = [f"{hour}:00-{hour}:59" for hour in wide.index.hour]
    wide = wide.assign(Total=wide.sum(axis=1), date=wide.index.date, hour=hours, year=2024)
    pickups = count_pickups(wide)
    assert pickups.weeks.total_counts.sum(axis=0).tolist() == wide[["A", "B"]].sum().tolist()
    assert pickups.weeks.total_exposure.sum(axis=0).tolist() == [167, 168]


def test_daily_counts_cover_whole_days():
    days = pd.DataFrame({"date": pd.date_range("2024-03-04", periods=21), "zone": "a", "n": 40})
    pickups = count_pickups(days, timezone=NEW_YORK)
    assert (pickups.daily, pickups.weeks.counts.sum(), pickups.exposure.sum()) == (True, 840, 21)


@pytest.mark.parametrize(
    ("dates", "unit", "days"),
    [
        (pd.date_range("2023-01-01", periods=6, freq="QS"), "quarter", 547),
        (pd.date_range("2023-01-31", periods=6, freq="ME"), "month", 181),
        (pd.date_range("2023-01-02", periods=6, freq="7D"), "week", 42),
        (pd.date_range("2023-01-01", periods=7, freq="MS").delete(2), "month", 181),
    ],
)
def test_evenly_spaced_totals_cover_the_time_between(dates, unit, days):
    months = pd.read_csv(CASES / "monthly-totals/months.csv")
    calendar = read_flows(months.assign(month=dates.repeat(36))).calendar
    assert (calendar.unit, calendar.steps.sum(), len(calendar.period.days)) == (unit, days, days)


def test_a_matrix_may_have_numbers_for_ids_and_totals_around_it(tmp_path):
    matrix = pd.read_csv(CASES / "matrix/matrix.csv", index_col=0).to_numpy()
    pivot = pd.DataFrame(matrix, range(11, 17), range(11, 17))
    pivot["Total"] = pivot.sum(axis=1)
    pivot.loc["Total"] = pivot.sum()
    pivot.replace(0, None).to_excel(tmp_path / "pivot.xlsx")
    flows = flows_in(tmp_path / "pivot.xlsx")
    assert (totals(flows), len(flows.places), flows.absent) == ([1603], 6, "zero")


def test_trips_find_a_listed_place_whose_id_a_spreadsheet_changed():
    trips = pd.DataFrame({"time": "2024-03-04 08:15", "zone": ["5379.1", "jc105", "5379.10"]})
    zones = pd.DataFrame({"id": ["5379.10", "JC105"], "lon": [10, 11], "lat": 50})
    pickups = count_pickups(trips, zones=zones)
    assert pickups.counts.set_index("zone")["count"].to_dict() == {"5379.10": 2, "JC105": 1}
    assert list(pickups.adjusted.values()) == [2]


def test_both_readers_merge_the_same_ids():
    trips = pd.read_csv(CASES / "trailing-zero/with-positions.csv", dtype=str)
    trips["starttime"] = pd.date_range("2024-03-04 00:01", periods=len(trips), freq="47min")
    flows, pickups = read_flows(trips), count_pickups(trips)
    assert flows.record.totals.sum() == len(trips)
    departures = dict(zip(pickups.zones.index, pickups.weeks.total_counts.sum(axis=0), strict=True))
    assert departures == flows.places["departures"].to_dict()
