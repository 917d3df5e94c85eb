import re
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from operating import operate

from citybook import InputError
from citybook.common.errors import CheckError
from citybook.common.verdicts import GainVerdict
from citybook.ratings import (
    comparison,
    evaluation,
    fit_ratings,
    intercepts,
    model,
    newton,
    profile,
    sensitivity,
    simulate_commutes,
    simulate_drivers,
    simulate_rides,
)

CHAPTER, CASES = "missing-ratings", Path(__file__).parent / "cases"
SPREAD = {"data": CASES / "rater-spread.csv.gz", "rating": "good", "rater": "rater"}


def test_the_real_chapter_ranks_sixty_drivers(run_chapter):
    path = CASES / "many-drivers.csv"
    report = run_chapter(CHAPTER, data=path, rating="stars", rater="rider", item="driver")
    items = pd.read_csv(report.folder / "tables/items.csv", index_col="item")
    stars = pd.read_csv(path).groupby("driver")["stars"]
    assert len(items) == 60 and items["score"].is_monotonic_decreasing
    assert items["average"].to_dict() == pytest.approx(stars.mean().to_dict())
    assert report.results["values"]["mean_rating"] == pytest.approx(stars.obj.mean())


def test_a_small_spread_between_raters_is_reported(tell):
    report = tell(**SPREAD)
    assert report.values["rater_sd"] == pytest.approx(0.44, abs=0.01)
    assert "Raters differ" in report.findings


def test_rows_with_a_blank_predictor_count(tell):
    report = tell(CASES / "blank-predictor.csv", rating="satisfied", predictors="branch,age")
    assert report.values["unrated_share"] == pytest.approx(0.6, abs=1e-3)
    assert "27.6% to 87.6%" in report.findings


@pytest.mark.parametrize("options", [{}, {"missingness": "x", "predictors": "x"}])
def test_no_finding_offers_a_correction(tell, options):
    table = pd.read_csv(CASES / "selection-headline.csv.gz").assign(x=lambda t: t.index % 7)
    report = tell(table, rating="stars", threshold=4, rater="driver", **options)
    assert report.values["sensitivity_low"] < 0.459 < report.values["sensitivity_high"]
    assert "correct" not in report.findings and "model" not in report.findings
    assert ("maximum" in report.values) == bool(options)


def test_muscatines_factor_means_what_it_says_and_no_child_rates(tell):
    report = tell("muscatine")
    assert [report.values[name] for name in ("rows", "rated_rows", "raters")] == [14568, 9856, 4856]
    assert "16.6% to 31.4%" in report.findings
    assert not re.findall(r" (?:un)?rat(?:e|ing).{0,20}", report.text)


def test_raters_ids_are_in_no_output_unless_asked_for(tell, ratings):
    table = ratings.assign(who=ratings["who"] + "@example.org")
    options = {
        "rating": "y",
        "rater": "who",
        "item": "group",
        "predictors": "x",
        "missingness": "x",
    }
    hidden = tell(table, **options)
    numbered = hidden.table("raters")
    assert "example" not in hidden.everything and list(numbered["rater"]) == list(range(1, 61))
    named = tell(table, show_raters=True, **options).table("raters")
    assert list(named.pop("rater")) == list(table["who"].unique())
    pd.testing.assert_frame_equal(named, numbered.drop(columns="rater"))


def test_names_stay_text_and_every_gap_is_counted(tell, ratings):
    name = "<b>1 / 0</b> $x$"
    table = ratings.assign(
        y=ratings["y"].map({1: "yes", 0: "no"}).mask(ratings["who"] == "p000"),
        x=ratings["x"].mask(ratings.index < 100),
        at=pd.date_range("2020-01-06", periods=len(ratings), freq="17min"),
        same=1,
    ).rename(columns={"x": name, "y": "was it good?"})
    report = tell(table, rating="was it good?", rater="who", predictors=f"{name},same", time="at")
    fit = fit_ratings(ratings[100:].query("who != 'p000'"), "y ~ x", "who")
    assert report.values["log_likelihood"] == pytest.approx(fit.log_likelihood)
    assert sorted(report.excluded.values()) == [1, table["was it good?"][:100].count()]
    assert all(words in report.text for words in (name, "“yes”", "1 rater with no rating"))


def test_stars_give_a_mean_and_its_range(tell):
    rides = simulate_drivers()
    report = tell(rides, rater="rider", item="driver", benchmark=4.5)
    assert report.values["sensitivity_low"] < rides["stars"].mean() < report.values["bounds_high"]
    for words in ("low, high or extreme", "scores highest", "clearly above", "moves most"):
        assert words in report.findings
    assert set(report.table("sensitivity")["skipped"]) == {"low", "high", "extreme"}
    with pytest.raises(InputError, match="from 1 to 5"):
        tell(rides, benchmark=0.5)


def test_items_that_do_not_differ_are_not_ranked_as_if_they_did(tell):
    table = pd.DataFrame({"stars": [1, 2, 3, 4] * 30, "shop id": np.repeat(range(10), 12)})
    table["shop name"] = "Shop " + table["shop id"].astype(str)
    report = tell(table, item="shop id")
    assert "No shop is clearly above" in report.findings and "Shop 3" in report.text


def test_streets_give_a_map_layer_with_every_street(tell):
    rides, routes, streets = simulate_commutes(3000, 100)
    report = tell(rides, rating="negative", rater="rider", routes=routes[9:], streets=streets)
    layer = gpd.read_file(report.folder / "maps/streets.gpkg")
    assert len(layer) == len(streets) and layer["ratings"].eq(0).any()
    assert (layer["low"] < layer["high"]).equals(layer["ratings"] > 0)
    assert "each ride kept to one street" in report.findings


@pytest.mark.parametrize(("worst", "called"), [("5th Avenue", "- 5th"), ("5", "- Branch 5 ")])
def test_things_and_events_are_called_what_the_user_calls_them(tell, worst, called):
    table = pd.DataFrame({"Branch Name": np.repeat([worst, "Mill", "Quay"], 100)})
    table["late"] = (table.index % 10 < np.repeat([8, 2, 1], 100)).astype(int)
    report = tell(table, rating="late", item="Branch Name", event_name="late")
    assert called in report.findings and "share of rows that are late" in report.findings
    assert "The table has 300 rows and 3 branches" in report.text


@pytest.mark.parametrize(
    ("benchmark", "words"),
    [
        (0.05, "Whatever the missing ratings were, the share stays above"),
        (0.065, "above 6.5% throughout that range"),
        (0.09, "We cannot say that the share is above 9.0%"),
        (0.1, "so near the benchmark"),
        (0.3, "13.50 times the odds"),
    ],
)
def test_each_place_of_the_benchmark_has_its_sentence(tell, benchmark, words):
    table = pd.DataFrame({"rating": [1] * 60 + [0] * 540 + [None] * 400})
    assert words in tell(table, benchmark=benchmark).findings


@pytest.mark.parametrize(
    ("outcome", "words"),
    [("better", "It beat"), ("worse", "It lost"), ("level", "as well as"), ("too few", "too few")],
)
def test_each_held_out_verdict_has_its_sentence(tell, ratings, monkeypatch, outcome, words):
    monkeypatch.setattr(evaluation, "judge_gain", lambda *_: GainVerdict(outcome, 0.2, 0, 1))
    assert words in tell(ratings[:200], rating="y", predictors="x").text


@pytest.mark.parametrize(
    ("rows", "sd", "verdict"), [(3000, 1, "differ"), (3000, 0, "alike"), (100, 0, "too few")]
)
def test_the_verdict_on_raters_allows_for_the_size_of_the_sample(make_ratings, rows, sd, verdict):
    table = make_ratings(rows, 30, sd=sd, slope=0)
    fits = (fit_ratings(table, "y ~ 1", rater) for rater in ("who", None))
    assert evaluation.judge_raters(*fits) == verdict


def test_noise_seldom_gives_a_clear_predictor():
    random, formula = np.random.default_rng(0), "y ~ " + " + ".join("abcdefgh")
    tables = (
        pd.DataFrame(random.integers(2, size=(300, 9)), columns=[*"yabcdefgh"]) for _ in range(40)
    )
    assert sum(bool(evaluation.clear_terms(fit_ratings(t, formula))) for t in tables) <= 5


def test_a_daily_pattern_is_split_between_the_hour_and_who_is_active(tell):
    rides = simulate_rides(12_000, 80)
    report = tell(rides, rating="negative", rater="rider", time="start")
    assert report.values["time_swing_with_raters"] < report.values["time_swing_without_raters"]
    shuffled = rides.assign(start=rides["start"].sample(frac=1, random_state=0).to_numpy())
    assert "no more than chance" in tell(shuffled, rating="negative", time="start").text


@pytest.mark.parametrize("rows", [12, 40])
def test_a_tiny_table_with_everything(tell, make_ratings, rows):
    table = make_ratings(rows, 3, slope=0.5).assign(at=np.arange(rows) % 24)
    options = {"rater": "who", "predictors": "x", "item": "group", "time": "at", "missingness": "x"}
    assert tell(table, rating="y", **options).values["rows"] == rows


def wrapped(owner, name, change):
    original = getattr(owner, name)
    return owner, name, lambda *given, **named: change(original(*given, **named))


BREAKAGES = {
    "is counted": wrapped(
        sensitivity, "Gaps", lambda gaps: replace(gaps, unrated=gaps.unrated // 2)
    ),
    "factor means": wrapped(sensitivity, "_mean", lambda means: means * 1.01),
    "fitted mean": wrapped(model.Solution, "chances", lambda chances: chances**1.5),
    "Quadrature agrees": wrapped(intercepts, "evaluate", lambda p: replace(p, value=p.value + 1)),
    "EM climbs": wrapped(
        comparison, "fit_selection", lambda f: replace(f, log_likelihood=f.log_likelihood - 50)
    ),
    "implied share": wrapped(profile, "share_of_events", lambda found: (found[0] + 0.3, found[1])),
}


@pytest.mark.parametrize("check", BREAKAGES)
def test_each_check_fails_when_the_code_is_broken(tell, ratings, monkeypatch, check):
    monkeypatch.setattr(*BREAKAGES[check])
    with pytest.raises(CheckError, match=check):
        tell(ratings[:600], rating="y", rater="who", predictors="x", missingness="x")


def test_the_check_of_spreads_catches_a_stop_at_zero(tell, monkeypatch):
    monkeypatch.setattr(newton, "_leave_saddle", lambda *_: None)
    with pytest.raises(CheckError, match="No nearby spread"):
        tell(**SPREAD)


@pytest.mark.slow
def test_coats_random_ratings_lie_in_the_range_and_the_model_has_no_estimate(tell, published):
    report = tell("coat", view="full")
    chosen, assigned = (np.loadtxt(published / f"coat/{n}.ascii") for n in ("train", "test"))
    naive, truth = ((stars >= 4).sum() / (stars > 0).sum() for stars in (chosen, assigned))
    values = report.values
    assert (values["naive_share"], values["true_share"]) == pytest.approx((naive, truth))
    assert values["unrated_share"] == pytest.approx((chosen == 0).mean())
    assert values["sensitivity_low"] < truth < values["sensitivity_high"]
    assert (values["maximum"], values["corrected_share"]) == ("boundary", None)


@pytest.mark.slow
def test_the_whole_chapter_runs_on_stars_and_on_almost_nothing(tell):
    report = tell(simulate_drivers(), rater="rider", item="driver", view="full", simulation_runs=5)
    assert list(report.table("models")["model"]) == [1, 2]
    assert report.values["street_correlation"] > report.values["street_average_correlation"] + 0.15
    report = tell(pd.DataFrame({"rating": [1, 0, 0, None, 0] * 2}), view="full")
    assert (report.values["maximum"], report.values["corrected_share"]) == ("flat", None)


@pytest.mark.slow
@pytest.mark.parametrize(("data", "explorers"), [("insteval", 1), ("helsinki", 2)])
def test_the_league_and_the_map_can_be_operated(run_chapter, browser, data, explorers):
    folder = run_chapter(CHAPTER, data=data).folder
    assert operate(browser, folder / "report.html", folder / "tables") == explorers
