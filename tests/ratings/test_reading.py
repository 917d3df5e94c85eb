import numpy as np
import pandas as pd
import pytest

from citybook import InputError
from citybook.ratings import code_ratings, fit_ratings
from citybook.ratings.formulas import require_size
from citybook.ratings.reading import RatingColumns, read_ratings
from citybook.ratings.study import plan_study


@pytest.fixture
def study_of(tmp_path):
    def plan(table, eligible=None, **columns):
        table.to_csv(tmp_path / "ratings.csv", index=False)
        if eligible is not None:
            eligible.to_csv(eligible := tmp_path / "eligible.csv", index=False)
        columns = RatingColumns(**{"rating": "y", "rater": "who", "predictors": ["x"]} | columns)
        ratings = read_ratings(tmp_path / "ratings.csv", columns, eligible=eligible)
        return ratings, plan_study(ratings)

    return plan


def likelihood(study):
    return fit_ratings(study.table, f"y ~ {study.terms()}", study.rater).log_likelihood


@pytest.fixture(scope="module")
def expected(ratings):
    return pytest.approx(fit_ratings(ratings, "y ~ x", "who").log_likelihood)


@pytest.mark.parametrize(
    ("no", "yes", "gap", "options", "named"),
    [
        (["0"], ["1"], "", {}, ["1"]),
        (["0.00", "0"], ["1", "1.00"], "NA", {}, ["1"]),
        (["no", " No"], ["yes"], "n/a", {}, ["yes"]),
        (["FALSE"], ["TRUE"], "", {}, ["TRUE"]),
        (["N"], ["Y"], "", {}, ["Y"]),
        (["-1"], ["1"], "", {}, ["1"]),
        (["1", "2", "3"], ["4", "5"], "", {"threshold": 4}, ["4", "5"]),
        (["1", "3.5"], ["5"], "0", {"threshold": 4, "unrated": ["0"]}, ["5"]),
        (["1"], ["5"], "skipped", {"threshold": 4, "unrated": ["Skipped"]}, ["5"]),
        (["fine", "good"], ["awful", "bad"], "", {"event": ["BAD", "awful"]}, ["awful", "bad"]),
    ],
)
def test_every_spelling_gives_the_same_model(
    ratings, study_of, expected, no, yes, gap, options, named
):
    rows = len(ratings)
    written = np.select(
        [ratings["y"] == 0, ratings["y"] == 1], [np.resize(no, rows), np.resize(yes, rows)], gap
    )
    read, study = study_of(ratings.assign(y=written), **options)
    assert [value.removesuffix(".00") for value in read.coding.event_values] == named
    assert study.table["y"].equals(ratings["y"])
    assert likelihood(study) == expected


def test_the_rarer_of_two_words_is_the_event():
    assert code_ratings(pd.Series(["up", "down", "up"])).event_values == ["down"]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2, 3], {}, 'Set "threshold"'),
        (["a", "b", "c"], {}, 'Set "event"'),
        (["yes", "yes", None], {}, "one class only: all"),
        ([1, 2], {"threshold": 4}, "one class only: none"),
        ([None, None], {}, "no ratings"),
        (["1", "many"], {"threshold": 1}, '"many"'),
        ([0, 1], {"threshold": 1, "event": [1]}, "not both"),
    ],
)
def test_ratings_that_are_not_binary_are_explained(values, options, message):
    with pytest.raises(InputError, match=message):
        code_ratings(pd.Series(values, name="stars"), **options)


@pytest.mark.parametrize("name", ["wind speed", "1 / 0", "a`b')+(\"", "x2", "y ~ {{z}}", "降水量"])
def test_a_column_name_is_never_code(ratings, study_of, expected, name):
    _, study = study_of(ratings.rename(columns={"x": name}), predictors=[name])
    assert (study.terms(), study.describe("x1")) == ("x1", name)
    assert likelihood(study) == expected


@pytest.mark.parametrize("key", [[], ["trip"]])
def test_eligible_rows_supply_the_unrated_ones(ratings, study_of, key):
    table = ratings.reset_index(names="trip")
    export = table.dropna().sample(frac=1, random_state=0)[["who", "trip", "y"]]
    read, study = study_of(export, table[["who", "trip", "x"]], key=key)
    pd.testing.assert_frame_equal(study.table, study_of(table)[1].table, check_like=True)
    assert list(read.adjusted.values()) == [ratings["y"].isna().sum()]


def test_eligible_rows_without_an_id_are_matched_on_what_they_share(ratings, study_of):
    table = ratings[["who", "group", "y"]]
    _, study = study_of(table.dropna(), table[["who", "group"]], predictors=["group"])
    counts = study.table.groupby(["rater", "x1"])["y"].agg(["size", "count", "sum"])
    wanted = table.groupby(["who", "group"])["y"].agg(["size", "count", "sum"])
    assert sorted(counts.to_numpy().tolist()) == sorted(wanted.to_numpy().tolist())


def test_a_rating_with_no_eligible_row_is_named(ratings, study_of):
    table = ratings.reset_index(names="trip").dropna()
    with pytest.raises(InputError, match=r'no row for 1 .*"trip" .*data row 1'):
        study_of(table[["trip", "y"]], table.iloc[1:].drop(columns="y"))


def test_a_gap_in_a_predictor_costs_no_row(ratings, study_of):
    table = ratings.assign(x=ratings["x"].mask(ratings.index < 5, -666666666))
    _, study = study_of(table)
    assert (study.table["x1"].isna().sum(), len(study.table)) == (5, len(table))


@pytest.mark.parametrize(
    ("written", "options"),
    [
        (["1", "2.5", "4", "5", ""], {}),
        (["1,0", "2,5", "4,0", "5,0", "NA"], {}),
        (["1", "2.5", "4.00", "5", "99"], {"unrated": ["99"]}),
    ],
)
def test_a_scale_keeps_its_values(ratings, study_of, written, options):
    read, study = study_of(ratings.assign(y=np.resize(written, len(ratings))), **options)
    assert read.coding.is_ordinal and read.coding.scale == (1, 2.5, 4, 5)
    assert list(study.table["y"][:5]) == pytest.approx([1, 2.5, 4, 5, np.nan], nan_ok=True)


@pytest.mark.parametrize("code", [9, 99, -9])
def test_a_code_for_no_answer_is_not_taken_for_a_rating(ratings, study_of, code):
    with pytest.raises(InputError, match=f'holds {code}, .*"unrated"'):
        study_of(ratings.assign(y=np.resize([1, 2, 3, 4, 5, code], len(ratings))))


def test_a_date_and_an_hour_may_be_in_two_columns(ratings, study_of):
    table = ratings.assign(day="2020-01-06", hour=ratings.index % 24)
    assert list(study_of(table, time="day,hour")[1].table["hour"]) == list(table["hour"])


def test_predictors_that_cannot_be_used_are_named_and_cost_no_rows(ratings, study_of, expected):
    table = ratings.assign(same=3, empty=None, copy=ratings["true_y"])
    _, study = study_of(table, predictors=["same", "empty", "x", "copy"])
    assert list(study.unused) == ["same", "empty", "copy"]
    assert "with certainty" in study.unused["copy"]
    assert len(study.table) == len(table) and likelihood(study) == expected


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%H:%M", "%I:%M %p", "hours", "utc"])
def test_times_in_any_form_give_the_local_hour(ratings, study_of, form):
    moments = pd.Series(pd.date_range("2020-01-06", periods=len(ratings), freq="15min"))
    hours = moments.dt.hour + moments.dt.minute / 60
    utc = (moments + pd.Timedelta(hours=5)).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    written = {"hours": hours, "utc": utc}.get(form, moments.dt.strftime(form))
    _, study = study_of(ratings.assign(at=written), time="at", timezone="America/New_York")
    assert list(study.table["hour"]) == list(hours)
    assert ("weekend" in study.table) == (form in ("%Y-%m-%d %H:%M", "utc"))


def test_dates_without_times_and_raters_without_repeats_are_set_aside(ratings, study_of):
    _, study = study_of(ratings.assign(at="2020-01-06", who=ratings.index), time="at")
    assert "fewer than six" in study.unused["at"] and "more than one" in study.unused["who"]
    assert study.terms(time="cyclic") == "x1"


def test_missingness_and_categories_follow_their_parameters(ratings, study_of):
    table = ratings.assign(zone=ratings.index % 3)
    _, study = study_of(table, predictors=["x", "zone"], categorical=["Zone"], missingness=["zone"])
    assert study.only(study.ratings.missingness).terms() == "x2"
    assert sorted(study.table["x2"].cat.categories) == ["0", "1", "2"]


def test_a_quota_is_noticed(ratings, study_of):
    quota = ratings.groupby("who").head(30)
    quota = quota.assign(y=quota["true_y"].where(quota.groupby("who").cumcount() < 10))
    assert study_of(quota)[1].has_quota() and not study_of(ratings)[1].has_quota()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"rating": None}, 'Set the parameter "rating".*"true_y"'),
        ({"predictors": ["gruop"]}, 'Did you mean "group"'),
        ({"predictors": ["y"]}, "is the rating"),
        ({"predictors": ["who"], "rater": None}, '60 different values.*"item"'),
        ({"predictors": ["who"]}, "is the rater"),
        ({"item": "who"}, "is the rater"),
        ({"item": "x", "predictors": []}, "cannot be ranked"),
        ({"categorical": ["group"]}, '"predictors" does not'),
        ({"labels": ["Length"]}, "column=value"),
        ({"time": "group"}, "unreadable date"),
    ],
)
def test_bad_parameters_are_explained(ratings, study_of, columns, message):
    with pytest.raises(InputError, match=message):
        study_of(ratings, **columns)


def test_too_large_a_model_is_refused_with_a_size_that_works():
    with pytest.raises(InputError, match="sample of 5,000,000 rows"):
        require_size(6_000_000, 30)


def test_spellings_of_one_level_are_merged_and_counted(ratings, study_of):
    table = ratings.copy()
    table.loc[table.index[table["group"] == "b"][:3], "group"] = ["B", "b.", "ｂ"]
    read, study = study_of(table, predictors=["group"])
    assert list(study.table["x1"]) == list(ratings["group"])
    assert read.adjusted == {"values of “group” given their usual spelling": 3}
