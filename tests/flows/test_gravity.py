"""The gravity model against closed forms and independent software."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from citybook import InputError
from citybook.flows import (
    effects,
    fit_gravity,
    fit_linear,
    fit_multilevel,
    newton,
    predictive_check,
    simulate_flows,
)

TERMS = ["km", "climb"]
EFFECTS = {
    "none": "",
    "origin": " + C(origin)",
    "destination": " + C(destination)",
    "both": " + C(origin) + C(destination)",
}


def glm(table, constraint="both", **options):
    options.setdefault("family", sm.families.Poisson())
    return smf.glm("count ~ km + climb" + EFFECTS[constraint], table, **options)


@pytest.mark.parametrize("constraint", EFFECTS)
def test_each_constraint_agrees_with_statsmodels(pairs, roles, constraint):
    pairs["days"] = 1 + pairs.index % 3
    ours = fit_gravity(pairs, **roles, predictors=TERMS, constraint=constraint, exposure="days")
    model = glm(pairs, constraint, exposure=pairs["days"])
    plain, robust = model.fit(tol=1e-13), model.fit(tol=1e-13, cov_type="HC0")
    names = ["Intercept"] * (constraint == "none") + TERMS
    assert_allclose(ours.coefficients["estimate"], plain.params[names], rtol=1e-7)
    assert_allclose(ours.coefficients["std_error"], robust.bse[names], rtol=1e-7)
    assert_allclose(ours.coefficients["model_std_error"], plain.bse[names], rtol=1e-7)
    assert_allclose(ours.predict(pairs), plain.mu, rtol=1e-7)
    theirs = [plain.aic, plain.deviance, plain.pearson_chi2 / plain.df_resid]
    assert_allclose([ours.aic, ours.deviance, ours.dispersion], theirs, rtol=1e-8)


@pytest.mark.parametrize(
    ("cluster", "name"),
    [(None, "robust"), ("origin", "origin"), (["origin", "destination"], "both")],
)
def test_errors_agree_with_pyfixest(pairs, roles, oracle, cluster, name):
    ours = fit_gravity(pairs, **roles, predictors=TERMS, cluster=cluster).coefficients
    assert_allclose(ours["estimate"], oracle("pyfixest")["estimate"], rtol=1e-6)
    assert_allclose(ours["std_error"], oracle("pyfixest")[name], rtol=1e-6)


def test_clustered_errors_agree_with_statsmodels(pairs, roles):
    settings = {"groups": pairs["origin"], "use_correction": False}
    theirs = glm(pairs).fit(tol=1e-13, cov_type="cluster", cov_kwds=settings).bse[TERMS]
    ours = fit_gravity(pairs, **roles, predictors=TERMS, cluster="origin").coefficients
    assert_allclose(ours["std_error"], theirs * np.sqrt(25 / 24), rtol=1e-7)


@pytest.mark.parametrize("dense", [True, False])
def test_conjugate_gradients_give_the_same_fit(pairs, roles, monkeypatch, dense):
    table = pairs if dense else pairs[(pairs["origin"] - pairs["destination"]).abs() < 4]
    theirs = glm(table).fit(tol=1e-13, cov_type="HC0")
    monkeypatch.setattr(effects, "_MOST_PLACES_TO_FACTORISE", 0)
    monkeypatch.setattr(effects, "_SMALL_GRID", 0)
    ours = fit_gravity(table, **roles, predictors=TERMS).coefficients
    assert_allclose(ours["estimate"], theirs.params[TERMS], rtol=1e-6)
    assert_allclose(ours["std_error"], theirs.bse[TERMS], rtol=1e-6)


def test_the_negative_binomial_keeps_the_poisson_mean_and_widens_its_errors(pairs, roles):
    ours = fit_gravity(pairs, **roles, predictors=TERMS, family="negative_binomial")
    poisson = glm(pairs).fit(tol=1e-13)
    assert_allclose(ours.predict(pairs), poisson.mu, rtol=1e-7)
    design, bread = poisson.model.exog, poisson.cov_params().to_numpy()
    meat = design.T * (poisson.mu + poisson.mu**2 / ours.size) @ design
    expected = np.sqrt(np.diag(bread @ meat @ bread))[-2:]
    assert_allclose(ours.coefficients["model_std_error"], expected, rtol=1e-6)


@pytest.mark.parametrize("fitter", [fit_gravity, fit_multilevel, fit_linear])
def test_a_fit_pickles_and_shows_itself_briefly(pairs, roles, fitter):
    fit = pickle.loads(pickle.dumps(fitter(pairs, **roles, distance="km")))
    assert list(fit.summary()) == ["estimate", "std_error", "lower", "upper"]
    assert len(repr(fit).splitlines()) < 6
    assert "<table" in fit._repr_html_()
    assert_allclose(fit.refit(pairs).predict(pairs), fit.predict(pairs))


def test_a_pilot_on_a_few_origins_leads_to_the_same_maximum(roles, monkeypatch):
    table = simulate_flows(60).sample(frac=0.97, random_state=0)
    table.loc[table["destination"] == 5, "count"] = 0
    plain = fit_gravity(table, **roles, distance="km", decay="curved")
    monkeypatch.setattr(newton, "_PILOT_ROWS", 800)
    started, from_counts = [], newton.Newton._start_from_counts
    monkeypatch.setattr(
        newton.Newton,
        "_start_from_counts",
        lambda self: (started.append(len(self.count)), from_counts(self)),
    )
    piloted = plain.refit(table)
    assert max(started) < 1_000
    assert_allclose(piloted.coefficients, plain.coefficients, rtol=1e-6)


def test_least_squares_agrees_with_statsmodels(pairs, roles):
    ours, theirs = (
        fit_linear(pairs, **roles, predictors=TERMS),
        smf.ols("count ~ km + climb", pairs).fit(),
    )
    table = ours.coefficients[["estimate", "std_error", "model_std_error"]]
    assert_allclose(table.T, [theirs.params, theirs.HC0_se, theirs.bse])
    assert ours.r_squared == pytest.approx(theirs.rsquared)


def test_with_no_predictors_the_fit_is_the_product_of_the_margins(roles):
    table = pd.DataFrame(
        {"origin": list("aabb"), "destination": list("xyxy"), "count": [1, 3, 2, 4]}
    )
    fit = fit_gravity(table, **roles, predictors=[])
    assert_allclose(fit.predict(table), [1.2, 2.8, 1.8, 4.2])
    assert_allclose(np.exp(fit.origin_effects.diff().iloc[1]), 1.5)


@given(
    unit=st.sampled_from([1e-6, 1e-2, 1e3, 1e8]),
    total=st.sampled_from([1e-5, 1, 1e9]),
    seed=st.integers(0, 50),
)
def test_units_order_and_names_do_not_matter(unit, total, seed):
    table, roles = simulate_flows(8, seed=seed), {"origin": "origin", "destination": "destination"}
    plain = fit_gravity(table, count="count", **roles, predictors=["km"]).coefficients
    other = table.sample(frac=1, random_state=seed).astype(
        {"origin": str, "destination": "category"}
    )
    other = other.assign(
        **{"how far?": (other["km"] + 50) * unit, "my trips": other["count"] * total}
    )
    changed = fit_gravity(other, count="my trips", **roles, predictors=["how far?"]).coefficients
    columns = ["estimate", "std_error"]
    assert_allclose(changed[columns] * unit, plain[columns], rtol=1e-6)


def test_standardised_coefficients_are_those_of_standardised_predictors(pairs, roles):
    scaled = pairs.assign(**((pairs[TERMS] - pairs[TERMS].mean()) / pairs[TERMS].std()))
    expected = fit_gravity(scaled, **roles, predictors=TERMS).coefficients
    assert_allclose(fit_gravity(pairs, **roles, predictors=TERMS).standardised, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("decay", "truth"),
    [
        ("exponential", lambda km: np.exp(-0.4 * km)),
        ("power", lambda km: km**-1.5),
        ("curved", lambda km: km**-1.5),
    ],
)
def test_decay_and_round_trips_are_recovered(roles, decay, truth):
    table = simulate_flows(12)
    table["count"] = 100 * truth(table["km"]) * (1 + table["origin"])
    loops = pd.DataFrame({"origin": range(12), "destination": range(12), "km": 0.0})
    table = pd.concat([table, loops.assign(count=30.0 * (1 + loops["origin"]))], ignore_index=True)
    fit = fit_gravity(table, **roles, distance="km", decay=decay)
    km = np.array([1.0, 3, 8])
    assert_allclose(fit.decay_curve(km, reference=2), truth(km) / truth(2), rtol=1e-6)
    assert_allclose(fit.predict(table), table["count"], rtol=1e-6)
    assert fit.coefficients.at["Round trip", "estimate"] == pytest.approx(np.log(0.3), abs=1e-5)


def test_a_curved_decay_finds_a_peak(roles):
    table = simulate_flows(30)
    table["count"] = table["km"] ** 2 * np.exp(-table["km"] / 2)
    curve = fit_gravity(table, **roles, distance="km", decay="curved").decay_curve(
        np.linspace(1, 10, 91), reference=1
    )
    assert curve.idxmax() == pytest.approx(4, abs=0.3)


def test_two_places_at_one_spot_have_a_finite_power_decay(pairs, roles):
    pairs.loc[0, "km"] = 0
    fit = fit_gravity(pairs, **roles, distance="km", decay="power")
    assert np.isfinite(fit.predict(pairs)).all()
    assert not fit.excluded


def test_missing_values_are_counted_and_never_zero(pairs, roles):
    holed = pairs.astype({"count": "Int64", "origin": float})
    holed.loc[[0, 1], "count"], holed.loc[2, "km"], holed.loc[3, "origin"] = pd.NA, np.nan, np.nan
    fit = fit_gravity(holed, **roles, predictors=TERMS)
    assert fit.excluded == {"no origin or destination": 1, "no count": 2, "a missing predictor": 1}
    assert_allclose(
        fit.coefficients, fit_gravity(pairs[4:], **roles, predictors=TERMS).coefficients
    )
    assert fit.predict(holed)[:4].isna().tolist() == [False, False, True, True]
    assert fit.predict(pairs.assign(origin=99)).isna().all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"count": -4}, {}, r"480 negative values \(first: -4, row 0\)"),
        ({"count": 0}, {}, "no count above zero"),
        ({"km": np.inf}, {}, "infinite"),
        ({"km": "far"}, {}, "should hold numbers"),
        ({}, {"count": "cuont"}, 'Did you mean "count"'),
        ({}, {"constraint": "origins"}, 'Did you mean "origin"'),
        ({}, {"decay": "power"}, "needs a column of distances"),
    ],
)
def test_bad_input_is_refused(pairs, roles, change, options, message):
    with pytest.raises(InputError, match=message):
        fit_gravity(pairs.assign(**change), **(roles | options), predictors=TERMS)


@pytest.mark.parametrize("constraint", ["none", "both"])
def test_replicates_carry_parameter_and_outcome_uncertainty(pairs, roles, constraint):
    """A total that the fit reproduces has its Poisson variance twice: once from each source."""
    fit = fit_gravity(pairs, **roles, predictors=TERMS, constraint=constraint)
    rows = pairs["origin"] == 3 if constraint == "both" else pairs["origin"] >= 0
    totals = fit.simulate(1_500)[rows].sum()
    assert totals.var() / pairs.loc[rows, "count"].sum() == pytest.approx(2, rel=0.12)


def test_linear_replicates_do_too(pairs, roles):
    fit = fit_linear(pairs, **roles, predictors=TERMS)
    variance = fit.simulate(1_500).mean().var() * len(pairs)
    assert variance / fit.residual_sd**2 == pytest.approx(2, rel=0.12)


def test_the_seed_fixes_the_replicates_and_too_many_are_refused(pairs, roles):
    fit = fit_gravity(pairs, **roles, predictors=TERMS)
    assert fit.simulate(2, seed=1).equals(fit.simulate(2, seed=1))
    assert not fit.simulate(2, seed=1).equals(fit.simulate(2, seed=2))
    with pytest.raises(InputError, match="at most 416,666"):
        fit.simulate(10**9)


def test_only_the_negative_binomial_looks_like_overdispersed_data(roles):
    table = simulate_flows(40, mean_count=60, size=1)
    poisson, mixed = (
        fit_gravity(table, **roles, distance="km", family=family)
        for family in ("poisson", "negative_binomial")
    )
    assert poisson.dispersion > 20
    assert mixed.size == pytest.approx(1, rel=0.15)
    assert not predictive_check(poisson, table).looks_alike
    assert predictive_check(mixed, table).looks_alike
