"""What a report says of awkward data, and that each of its checks can fail."""

import re
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from citybook.common.errors import CheckError
from citybook.flows import (
    backtests,
    choose_decay,
    gravity,
    newton,
    scenarios,
    simulate_flows,
    simulate_trips,
    tally,
)
from citybook.flows.evaluation import by_forecast_size
from citybook.flows.narration.data import roughly

OD = {"origin": "from", "destination": "to", "count": "trips", "distance": "km"}


@pytest.fixture
def narrate(run_cells):
    def run(**parameters):
        told = run_cells("flows", **parameters)
        return SimpleNamespace(**vars(told) | told.names)

    return run


def test_counties(narrate, cases):
    folder = cases / "county-totals"
    run = narrate(
        data=folder / "pairs.csv",
        count="trips",
        places=folder / "counties.csv",
        place_word="county",
    )
    assert run.outlook.pairs["model"].sum() == pytest.approx(4_286_291, rel=0.02)
    assert run.outlook.total["forecast"] == pytest.approx(4_286_291)
    assert "36 counties" in run.findings
    assert "countys" not in run.text
    assert "Expect" not in run.findings
    assert "intervals are an assumption" in run.text


def test_the_distance_effect_is_the_chosen_decays_with_clustered_errors(narrate, cases):
    folder = cases / "decay-headline"
    files = {"data": folder / "pairs.csv", "places": folder / "zones.csv"}
    run = narrate(**files, count="trips", decay="power")
    assert choose_decay(run.decays) != "exponential"
    slope = run.decays["power"].coefficients.iloc[0]
    assert slope["std_error"] == slope["clustered_std_error"]
    numbers = r"([\d.]+) km apart, equally busy ones have (\d+) at ([\d.]+) km \((\d+) to (\d+)\)"
    near, ratio, far, lower, upper = map(float, re.search(numbers, run.findings).groups())
    expected = 100 * (far / near) ** slope[["estimate", "lower", "upper"]].astype(float)
    assert [ratio, lower, upper] == expected.round().tolist()
    assert "Ward 26" in run.findings


def test_two_towns(narrate, cases):
    folder = cases / "two-towns"
    dates = {"time": "day", "split": "2025-03-31"}
    run = narrate(data=folder / "trips.csv", count="trips", places=folder / "stations.csv", **dates)
    shares = re.search(r"coverage is ([\d.]+)%, with ([\d.]+)% .* and ([\d.]+)% above", run.text)
    assert sum(map(float, shares.groups())) == pytest.approx(100)
    assert (len(run.story.atlas.towns), run.story.atlas.outside) == (2, 0)
    assert "2 networks" in run.text
    assert re.search(
        r"Expect about \d+ trips in the 7 days from 28 April 2025, and nine", run.findings
    )
    assert by_forecast_size(run.scores, 0.1)["pairs"].sum() == len(run.scores.tested)


def test_three_places_are_too_few_to_tell(narrate, cases):
    run = narrate(data=cases / "three-places/od.csv", **OD)
    assert "too few pairs to tell" in run.trust
    assert "too narrow" not in run.text


def test_a_second_period_with_no_trips(narrate, cases):
    run = narrate(data=cases / "empty-period/od.csv", **OD, next_count="next", predictors="flat")
    assert "The second period has no trips" in run.findings
    assert "last counts" not in run.trust
    assert "predictors with no estimate, left out (1)" in run.text
    assert run.models["OLS"].scales.at["flat", "sd"] == 0


def test_flows_that_are_all_the_same(narrate, cases):
    run = narrate(data=cases / "flat-flows/od.csv", **OD, next_count="n")
    assert (run.scores.errors["rmse"] == 0).all()
    assert "is no test here" in run.trust
    assert not re.search("× 10|km of km|beats that", run.text)


def test_an_awkward_table_with_no_positions(narrate, tmp_path):
    table = simulate_flows(10, mean_count=6)
    table.assign(**{"twice as far": 2 * table["km"], "shut": 1 * (table["count"] == 0)}).to_csv(
        tmp_path / "pairs.csv", index=False
    )
    options = {"next_count": "next_count", "predictors": "twice as far,shut", "drift": 0.3}
    run = narrate(data=tmp_path / "pairs.csv", count="count", **options)
    for words in ("“twice as far” repeats", "“shut” separates", "change by 30%"):
        assert words in run.text
    assert "nine times in ten" not in run.findings


def lose_trips(patch):
    patch.setattr(tally.Ledger, "leave_out", lambda *_: None)


def stop_early(patch):
    patch.setattr(newton, "_MOST_STEPS", 1)


def spoiling(spoil):
    """Spoil each converged fit, after the solver has passed it."""

    def breaker(patch):
        maximise = newton.Newton._maximise
        patch.setattr(newton.Newton, "_maximise", lambda self: (maximise(self), spoil(self)))

    return breaker


def inflate(solution):
    solution.mean *= 1.01


def shift_an_origin(solution):
    solution.effects[0] += 0.01 * (solution.layout.origins > 1)


def flatten_the_decay(solution):
    """The effects are refitted, so every total is still right."""
    if len(solution.slopes) and not solution.random:
        flat = newton.Newton(
            solution.layout, solution.count, 0 * solution.count, solution.columns[:0]
        )
        solution.slopes, solution.effects, solution.mean = (
            0 * solution.slopes,
            flat.effects,
            flat.mean,
        )


def misscale(patch):
    tabulate = gravity.tabulate
    patch.setattr(gravity, "tabulate", lambda s, e, slopes, c: tabulate(s, e, 2 * slopes, c))


def forget_the_horizon(patch):
    volume = backtests.forecast_volume
    patch.setattr(backtests, "forecast_volume", lambda *a: replace(volume(*a), total=3.0))


def skip_balancing(patch):
    patch.setattr(scenarios._Model, "_balanced", lambda self, seed, totals: 1.01 * seed)


@pytest.mark.parametrize(
    ("breaker", "check"),
    [
        (lose_trips, "Every row and every trip"),
        (stop_early, "Every fit converged"),
        (spoiling(inflate), "flows add up to the data"),
        (spoiling(shift_an_origin), "each place’s totals"),
        (spoiling(flatten_the_decay), "beats its neighbours"),
        (misscale, "Known coefficients"),
        (forget_the_horizon, "scale of the record"),
        (skip_balancing, "keeps its totals"),
    ],
)
def test_each_check_fails_when_the_code_is_broken(narrate, tmp_path, monkeypatch, breaker, check):
    table = simulate_flows(7).astype({"origin": str})
    pd.concat([table, table[:1].assign(origin="")]).to_csv(tmp_path / "pairs.csv", index=False)
    (tmp_path / "change.csv").write_text("change,place,to,factor\ndistance,1,2,0.5\n")
    breaker(monkeypatch)
    with pytest.raises(CheckError, match=check):
        narrate(data=tmp_path / "pairs.csv", count="count", scenario=tmp_path / "change.csv")


def test_a_total_that_loses_to_the_last_counts_is_said_to(narrate, tmp_path):
    trips = simulate_trips(6, days=28, daily_count=20, trend=1)
    trips.to_csv(tmp_path / "trips.csv", index=False)
    run = narrate(data=tmp_path / "trips.csv", distance="km")
    weeks = trips.groupby(pd.Grouper(key="time", freq="7D"))["count"].sum()
    simple = (weeks.diff() ** 2).mean() ** 0.5
    assert f"against {roughly(simple)}, so there the simple rule was closer" in run.trust
