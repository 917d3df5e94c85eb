import pickle

import numpy as np
import pandas as pd
import pytest

from citybook import InputError
from citybook.common.geography import distance_km
from citybook.similarity import fit_outcome, forecast_outcome, judge_forecasts, simulate_stores

slow = pytest.mark.slow


def fit_to(stores, **options):
    return fit_outcome(stores.loc[:, "income":"cars"], stores["sales"], positions=stores, **options)


@pytest.fixture(scope="module")
def stores():
    return simulate_stores(120)


@pytest.mark.parametrize(
    ("count", "missing"),
    [(150, 0), *(pytest.param(*each, marks=slow) for each in [(60, 0), (150, 0.15), (600, 0)])],
)
def test_twins_beat_ridge_on_a_nonlinear_response_and_cover_new_stores(count, missing):
    results = []
    for seed in range(6):
        stores = simulate_stores(count + 1_000, seed=seed)
        gaps = np.random.default_rng(seed).random((len(stores), 6)) < missing
        stores.iloc[:, :6] = stores.iloc[:, :6].mask(gaps)
        fit, new = fit_to(stores[:count]), stores[count:]
        bounds, own = fit.predict(new), fit.held_out
        covered = new["sales"].between(bounds["lower"], bounds["upper"]).mean()
        gain = fit.r_squared["predicted"] - fit.r_squared["ridge"]
        results.append([gain, covered, own["actual"].between(own["lower"], own["upper"]).mean()])
    gain, *coverages = np.mean(results, axis=0)
    assert gain > 0.1
    assert all(0.85 <= coverage <= 0.95 for coverage in coverages)


def test_twins_lose_little_to_ridge_on_a_straight_line(stores):
    noise = np.random.default_rng(1).normal(size=len(stores))
    fit = fit_to(stores.assign(sales=2 * stores["income"] - stores["age"] + noise))
    assert fit.r_squared["predicted"] > fit.r_squared["ridge"] - 0.03 > 0.6
    slopes = pickle.loads(pickle.dumps(fit)).summary().loc[["income", "age", "rent"]]
    truth = np.array([2, -1, 0]) * stores[slopes.index].std(ddof=0)
    assert ((slopes["estimate"] - truth).abs() < 3 * slopes["std_error"]).all()


@pytest.mark.parametrize(
    ("count", "runs"),
    [(30, 15), pytest.param(12, 200, marks=slow), pytest.param(80, 120, marks=slow)],
)
def test_noise_is_hardly_ever_said_to_be_predicted(count, runs):
    fits = (fit_to(simulate_stores(count, signal=0, seed=seed)) for seed in range(runs))
    assert np.mean([judge_forecasts(fit.held_out).predicts for fit in fits]) <= 0.025


def test_a_forecast_sees_neither_its_own_outcome_nor_its_neighbours(stores):
    before = fit_to(stores, apart_km=3)
    near = distance_km(stores["lon"], stores["lat"], *stores.loc[7, ["lon", "lat"]]) <= 3
    after = fit_to(stores.assign(sales=stores["sales"] * np.where(near, 9, 1)), apart_km=3)
    assert near.sum() > 1
    methods = ["predicted", "plain", "ridge", "mean"]
    np.testing.assert_allclose(after.held_out.loc[7, methods], before.held_out.loc[7, methods])
    assert before.held_out.loc[7, "mean"] == pytest.approx(stores["sales"][~near].mean())


def test_shops_that_share_an_address_cannot_forecast_each_other():
    malls = simulate_stores(40, signal=0)
    stores = pd.concat([malls] * 3, ignore_index=True)
    naive = fit_outcome(stores.loc[:, "income":"cars"], stores["sales"])
    assert naive.r_squared["predicted"] > 0.5
    assert not judge_forecasts(fit_to(stores).held_out).predicts


def test_the_forecast_is_the_chapters_equation(stores):
    fit, table = fit_to(stores), stores.loc[:, "income":"cars"]
    x, y = ((table - table.mean()) / table.std(ddof=0)).to_numpy(), stores["sales"].to_numpy()
    slopes = fit.coefficients["estimate"].to_numpy()
    trend = slopes[0] + x @ slopes[1:]
    kernel = np.exp(-((x[:5, None] - x) ** 2) @ fit.weights.to_numpy())
    expected = trend[:5] + kernel @ (y - trend) / (0.1 + kernel.sum(axis=1))
    np.testing.assert_allclose(fit.predict(table[:5])["predicted"], expected)
    assert fit.weights.idxmax() == "income"
    # Ridge's slopes are those at which each variable's pull is the same multiple of its slope.
    penalties = x.T @ (y - trend) / slopes[1:]
    np.testing.assert_allclose(penalties, penalties[0], rtol=1e-6)


def test_units_do_not_matter_and_what_is_missing_is_counted(stores):
    untidy = stores.assign(income=1e4 * stores["income"] + 5e4, sales=stores["sales"] / 100)
    extra = stores.head(2).set_axis([900, 901])
    extra.loc[900, "sales"], extra.loc[901, "income":"cars"] = -666666666, np.nan
    fit = fit_to(pd.concat([untidy, extra]))
    np.testing.assert_allclose(
        100 * fit.held_out["upper"], fit_to(stores).held_out["upper"], rtol=1e-4
    )
    assert fit.excluded == {"sites with no outcome": 1, "sites with an outcome but no variables": 1}
    assert fit.predict(extra)["predicted"].isna().tolist() == [False, True]


@pytest.mark.parametrize("change", [lambda s: s.head(9), lambda s: s.assign(sales=1)])
def test_too_little_to_learn_from_is_named_and_a_search_goes_without(stores, search_of, change):
    with pytest.raises(InputError, match="needs 10 sites with an outcome that varies"):
        fit_to(change(stores))
    assert forecast_outcome(search_of(change(stores), outcome="sales")) is None


def test_a_candidate_that_is_a_store_gets_its_left_out_forecast(stores, search_of):
    forecast = forecast_outcome(search_of(stores, outcome="sales"))
    found = forecast.at(pd.Series([3, 5]))
    assert found["predicted"].tolist() == forecast.fit.held_out["predicted"].iloc[[3, 5]].tolist()
    assert found["actual"].tolist() == pytest.approx(stores["sales"][[3, 5]].tolist())
    assert forecast.transfer is None


@pytest.mark.parametrize(("factor", "ranges"), [(1, "about right"), (2, "too narrow")])
def test_another_regions_outcomes_test_the_transfer(stores, search_of, factor, ranges):
    other = simulate_stores(300, seed=1)
    other = other.assign(lon=other["lon"] + 5, sales=factor * other["sales"])
    search = search_of(
        stores, target=pd.concat([other, stores], ignore_index=True), outcome="sales"
    )
    transfer = forecast_outcome(search).transfer
    assert (transfer.sites, transfer.coverage.outcome) == (300, ranges)
