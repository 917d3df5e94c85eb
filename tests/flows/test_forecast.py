"""The multilevel model, the shrunken forecast and its intervals, against known truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from citybook.common.distributions import NegativeBinomial
from citybook.flows import (
    compare_fits,
    coverage,
    cross_validate,
    dispersion,
    fit_gravity,
    fit_multilevel,
    forecast_errors,
    forecast_flows,
    measure_drift,
    newton,
    predict_hidden,
    simulate_flows,
)


def test_the_multilevel_model_is_close_to_lme4(pairs, roles, oracle):
    """Not equal, since lme4 maximises the likelihood and we the restricted likelihood."""
    ours = fit_multilevel(pairs, **roles, predictors=["km", "climb"], family="poisson")
    theirs = oracle("lme4")["poisson"]
    gap = (ours.coefficients["estimate"] - theirs["estimate"]) / theirs["std_error"]
    assert gap.abs().max() < 0.2
    assert_allclose(ours.coefficients["std_error"], theirs["std_error"], rtol=0.03)
    spreads = [theirs["origin_sd"], theirs["destination_sd"], theirs.get("size", np.inf)]
    assert_allclose([ours.origin_sd, ours.destination_sd, ours.size], spreads, rtol=0.03)
    assert_allclose(ours.origin_effects.sort_index(), theirs["origin_effects"], atol=0.02)
    mixed = fit_multilevel(pairs, **roles, predictors=["km", "climb"])
    assert mixed.size == pytest.approx(oracle("lme4")["negative_binomial"]["size"], rel=0.1)
    assert compare_fits({"mixed": mixed}).at["mixed", "parameters"] == pytest.approx(50, abs=3)


def test_the_multilevel_model_recovers_the_truth_by_either_trace(roles, monkeypatch):
    table = simulate_flows(120, size=4, effect_sd=0.6, drift=0)
    exact = fit_multilevel(table, **roles, distance="km")
    assert_allclose([exact.origin_sd, exact.destination_sd, exact.size], [0.6, 0.6, 4], rtol=0.15)
    assert exact.coefficients.at["km", "estimate"] == pytest.approx(-0.3, abs=0.01)
    monkeypatch.setattr(newton, "_MOST_EXACT_PROBES", 0)
    assert exact.refit(table).origin_sd == pytest.approx(exact.origin_sd, rel=0.01)


def test_the_forecast_is_the_formula(pairs, roles):
    model = fit_multilevel(pairs, **roles, distance="km")
    forecast = forecast_flows(model, pairs.assign(days=0.5), next_exposure="days")
    mean, size = model.predict(pairs), model.size
    assert_allclose(forecast["forecast"], 0.5 * mean * (pairs["count"] + size) / (mean + size))


def test_quantiles_agree_with_scipy():
    generator = np.random.default_rng(0)
    mean, size = generator.lognormal(1, 3, 2_000), generator.lognormal(1, 2, 2_000)
    for probability in (0.05, 0.95):
        expected = stats.nbinom.ppf(probability, size, size / (size + mean))
        assert_array_equal(NegativeBinomial(mean, size).quantile(probability), expected)
    assert_allclose(dispersion.size_for(dispersion.log_variance(size)), size, rtol=1e-4)


def test_fair_coverage_is_exact_where_plain_coverage_flatters():
    count = np.arange(60)
    forecast = pd.DataFrame(
        {"forecast": 0.7, "if_open": 0.7, "size": 2.0, "lower": 0, "upper": 3}, count
    )
    rates = stats.nbinom.pmf(count, 2, 2 / 2.7) @ coverage(forecast, pd.Series(count))
    assert rates["fair"] == pytest.approx(0.9)
    assert rates["inside"] > 0.97


@pytest.mark.parametrize(("mean_count", "drift"), [(3, 0.2), (30, 0.3), (500, 0.1), (500, 0.4)])
def test_intervals_cover_ninety_percent_under_measured_drift(roles, mean_count, drift):
    rates = []
    for seed in range(8):
        table = simulate_flows(mean_count=mean_count, drift=drift, seed=seed)
        model = fit_multilevel(table, **roles, distance="km")
        measured = np.sqrt(2) * measure_drift(table, before="early", after="late").sd
        for allowed in (measured, 0):
            forecast = forecast_flows(model, table, drift=allowed)
            rates.append(coverage(forecast, table["next_count"]).mean())
    with_drift, without = (pd.DataFrame(rates[start::2]).mean() for start in (0, 1))
    assert 0.87 < with_drift["fair"] < 0.93
    if mean_count >= 30:
        assert 0.87 < with_drift["inside"] < 0.93
        assert without["fair"] < 0.8


def test_drift_is_measured_net_of_counting_noise():
    generator = np.random.default_rng(0)
    rate = generator.lognormal(2, 1, 20_000)
    later = 3 * rate * 1.1 * generator.lognormal(-0.045, 0.3, len(rate))
    table = pd.DataFrame({"a": generator.poisson(rate), "b": generator.poisson(later)})
    drift = measure_drift(table, before="a", after="b", ratio=3)
    assert drift.growth == pytest.approx(np.log(1.1), abs=0.02)
    assert drift.between_pairs == pytest.approx(0.3, abs=0.02)
    assert measure_drift(table.assign(b=generator.poisson(rate)), before="a", after="b").sd < 0.04


def test_shrinking_beats_both_the_count_and_the_model(roles):
    table = simulate_flows(mean_count=5, drift=0.1)
    forecast = forecast_flows(fit_multilevel(table, **roles, distance="km"), table)
    rivals = forecast[["forecast", "model"]].assign(last=table["count"])
    assert forecast_errors(rivals, table["next_count"])["rmse"].idxmin() == "forecast"


def test_new_places_get_honest_intervals(roles):
    rates = []
    for seed in range(6):
        table = simulate_flows(50, drift=0, seed=seed)
        hidden = predict_hidden(fit_multilevel(table, **roles, distance="km"), table)
        assert len(hidden) == len(table)
        rates.append(coverage(hidden, table["count"])["fair"].mean())
    assert 0.87 < np.mean(rates) < 0.93


def test_an_empty_place_stays_empty_but_is_told_what_opening_would_bring(pairs, roles):
    touching = (pairs["origin"] == 3) | (pairs["destination"] == 3)
    table = pairs.assign(count=pairs["count"].mask(touching, 0))
    model = fit_multilevel(table, **roles, distance="km")
    unseen = fit_multilevel(pairs[~touching], **roles, distance="km")
    assert model.idle == [3]
    shut, opened = (forecast_flows(model, table[touching], closed=c) for c in (None, []))
    assert (shut[["forecast", "lower"]] == 0).all(axis=None)
    assert (shut["upper"] == opened["upper"]).all()
    assert_allclose(opened["forecast"], unseen.predict(pairs[touching]), rtol=1e-3)


def test_cross_validation_never_sees_the_pair_that_it_predicts(pairs, roles):
    models = {"gravity": fit_gravity(pairs, **roles, distance="km")}
    before = cross_validate(models, pairs)["gravity"]
    pairs.loc[7, "count"] += 1_000
    after = cross_validate(models, pairs)["gravity"]
    assert before.notna().all()
    assert after[7] == before[7]
    assert not np.allclose(after, before)
