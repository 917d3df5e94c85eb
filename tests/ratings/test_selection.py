import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.special import expit, logsumexp
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from citybook import InputError
from citybook.ratings import fit_ratings, fit_selection, run_em, simulate_example
from citybook.ratings.selection_problem import pose
from citybook.ratings.selection_raters import RaterLikelihood


def row_likelihood(table, beta, alpha, u=0.0, v=0.0):
    """The textbook formula for y ~ x and r ~ x + y, and the part of it in which y = 1."""
    x, y = table["x"].to_numpy()[:, None], table["y"].to_numpy()[:, None]
    pi = expit(beta[0] + beta[1] * x + u)
    m0, m1 = (expit(alpha[0] + alpha[1] * x + alpha[2] * value + v) for value in (0, 1))
    event = np.where(np.isnan(y), pi * m1, (y == 1) * pi * (1 - m1))
    return event + np.where(np.isnan(y), (1 - pi) * m0, (y == 0) * (1 - pi) * (1 - m0)), event


def estimates(fit):
    return pd.concat([fit.coefficients, fit.missingness_coefficients])


@pytest.fixture(scope="module")
def example():
    return simulate_example(2000, seed=3)


@pytest.fixture(scope="module")
def fit(example):
    return fit_selection(example, "y ~ x", missingness="x + y")


def test_maximum_and_errors_match_the_formula_differentiated_numerically(example, fit):
    def likelihood(theta):
        return np.log(row_likelihood(example, theta[:2], theta[2:])[0]).sum()

    theta, errors = estimates(fit)[["estimate", "std_error"]].to_numpy().T
    assert fit.log_likelihood == pytest.approx(likelihood(theta), abs=1e-8)
    assert approx_fprime(theta, likelihood, centered=True) == pytest.approx(np.zeros(5), abs=1e-3)
    information = -approx_hess(theta, likelihood)
    assert errors == pytest.approx(np.sqrt(np.linalg.inv(information).diagonal()), rel=1e-3)
    total, event = row_likelihood(example, theta[:2], theta[2:])
    assert (fit.share, fit.effect) == pytest.approx(((event / total).mean(), theta[4]))


@pytest.mark.parametrize(("seed", "missingness"), [(0, "x + y"), (1, "y"), (2, "x * y"), (3, "x")])
def test_em_and_newton_reach_the_same_maximum(seed, missingness):
    table = simulate_example(3000, seed=seed)
    em, newton = run_em(table, "y ~ x", missingness), fit_selection(table, "y ~ x", missingness)
    assert em.converged and newton.maximum == "interior"
    assert em.log_likelihood == pytest.approx(newton.log_likelihood, abs=1e-5)
    pd.testing.assert_series_equal(
        estimates(em)["estimate"], estimates(newton)["estimate"], atol=5e-3
    )
    assert (em.history["log_likelihood"].diff().dropna() > -1e-9).all()


def test_a_round_of_em_is_the_chapters_listing(example):
    table = example.assign(r=example["y"].isna())
    unseen = table[table["r"]]
    w = fit_ratings(table, "y ~ x").predict(unseen)
    both = [unseen.assign(y=1, w=w), unseen.assign(y=0, w=1 - w)]
    doubled = pd.concat([table.dropna().assign(w=1), *both])
    by_hand = fit_ratings(doubled, "r ~ x + y", weights="w").coefficients
    pd.testing.assert_frame_equal(
        run_em(example, "y ~ x", rounds=1).missingness_coefficients, by_hand, atol=1e-4
    )


def test_the_aic_rule_stops_short_with_errors_that_are_too_small(example, fit):
    early = run_em(example, "y ~ x", stop="aic")
    assert early.log_likelihood < fit.log_likelihood - 0.01
    assert (early.coefficients["std_error"] < 0.8 * fit.coefficients["std_error"]).all()


@pytest.mark.parametrize("effect", [-1.0, 0.0, 0.3, 1.9])
def test_the_profile_matches_fits_with_the_effect_held(example, fit, effect):
    held = fit_selection(example, "y ~ x", effect=effect)
    height = np.interp(effect, fit.profile.index, fit.profile["log_likelihood"])
    assert height == pytest.approx(held.log_likelihood, abs=0.05)
    assert fit.share_at(effect) == pytest.approx((held.share, *held.share_interval), abs=1e-3)
    assert fit.tipping_point(held.share) == pytest.approx(effect, abs=0.01)


def test_the_interval_ends_where_the_likelihood_has_fallen_by_1_92(example, fit):
    for end in fit.effect_interval:
        drop = fit.log_likelihood - fit_selection(example, "y ~ x", effect=end).log_likelihood
        assert drop == pytest.approx(1.92, abs=0.05)


def test_missing_at_random_is_the_complete_case_fit(example):
    held = fit_selection(example, "y ~ x", effect=0)
    pd.testing.assert_frame_equal(
        held.coefficients, fit_ratings(example, "y ~ x").coefficients, atol=1e-4
    )


def test_with_no_predictors_the_profile_is_flat_and_the_curve_has_a_closed_form():
    table = pd.DataFrame({"y": [1] * 60 + [0] * 540 + [None] * 400})
    fit = fit_selection(table, "y ~ 1", "y")
    assert fit.maximum == "flat" and fit.effect_interval == (-np.inf, np.inf)
    assert estimates(fit).isna().all(axis=None) and np.isnan(fit.share)
    assert fit.share_at(np.log(0.5))[0] == pytest.approx((60 + 400 / 19) / 1000, abs=1e-5)
    assert np.isnan(fit.tipping_point(0.5))


@pytest.mark.parametrize("missingness", ["y", "y + y:x"])
def test_a_maximum_on_the_boundary_is_not_an_estimate(make_ratings, missingness):
    table = make_ratings(sd=0, effect=-30, slope=4)
    table.loc[table["x"] > 0.5, "y"] = table["true_y"]
    fit = fit_selection(table, "y ~ x", missingness)
    assert fit.maximum == "boundary"
    assert estimates(fit).isna().all(axis=None)
    assert np.isnan([fit.effect, fit.share, *fit.share_interval]).all()


def test_spelling_of_the_outcome_does_not_matter(example, fit):
    table = example.assign(**{"was bad": example["y"].map({1: "Yes", 0: "no"})})
    for missingness in ("x + `was bad`", "x + C(`was bad`)", None):
        other = fit_selection(table, "`was bad` ~ x", missingness)
        assert (other.log_likelihood, other.effect) == pytest.approx(
            (fit.log_likelihood, fit.effect)
        )


def test_a_group_that_always_rates_has_no_coefficient_and_spoils_nothing(make_ratings):
    table = make_ratings(sd=0, slope=4)
    table.loc[table["group"] == "c", "y"] = table["true_y"]
    fit = fit_selection(table, "y ~ x + group")
    assert list(fit.missingness_coefficients["estimate"].isna()) == [
        False,
        False,
        True,
        False,
        False,
    ]
    assert fit.effect_interval[0] < -1 < fit.effect_interval[1] < 0


def test_joint_likelihood_and_derivatives_match_brute_force(make_ratings):
    table = make_ratings(120, 40, habit=1).assign(x=lambda t: (t["x"] > 0) * 1.0)
    problem = pose(table, "y ~ x", "x + y", "who")
    likelihood = RaterLikelihood(problem.rows, problem.raters, problem.fingerprints())
    likelihood.use((30, 12))
    theta = np.array([-0.4, 0.9, -0.2, 0.3, -0.8, 0.0, 1.2, 0.5, 0.7])
    point = likelihood(theta)

    beta, alpha = (c["estimate"].to_numpy() for c in problem.coefficients(theta, np.eye(9)))
    z1, z2 = (z.ravel() for z in np.meshgrid(*[np.linspace(-7, 7, 71)] * 2))
    rows, _ = row_likelihood(table, beta, alpha, 1.2 * z1, 0.5 * z1 + 0.7 * z2)
    by_rater = pd.DataFrame(np.log(rows)).groupby(table["who"]).sum()
    brute = logsumexp(by_rater - (z1**2 + z2**2) / 2 + np.log(0.2**2 / (2 * np.pi)), axis=1).sum()
    assert point.value == pytest.approx(brute, abs=1e-5)

    free = np.arange(9) != 5
    slope = approx_fprime(theta, lambda t: likelihood(t).value, 1e-4, centered=True)
    assert point.gradient[free] == pytest.approx(slope[free], abs=1e-3)
    curvature = approx_fprime(theta, lambda t: likelihood(t).gradient, 1e-4, centered=True)
    assert point.hessian[:, free] == pytest.approx(curvature[:, free], abs=1e-3)


def test_joint_model_recovers_simulated_truth(make_ratings):
    table = make_ratings(30_000, 400, habit=0.8, slope=3)
    fit = fit_selection(table, "y ~ x + group", "x + y", rater="who")
    found = estimates(fit)
    truth = [-0.5, 0.5, 0, 3, -0.2, 0.3, -1]
    assert fit.converged and ((found["estimate"] - truth).abs() < 3.5 * found["std_error"]).all()
    spreads = (fit.rater_sd, fit.missingness_sd, fit.correlation)
    assert spreads == pytest.approx((1, 0.8, 0.6), abs=0.12)
    assert fit.share == pytest.approx(table["true_y"].mean(), abs=0.015)
    assert table["y"].mean() - table["true_y"].mean() > 0.02


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("true_y ~ x", {}, "no missing ratings"),
        ("I(y > 0) ~ x", {}, "should be a column"),
        ("y ~ x", {"missingness": "r ~ x"}, "right side alone"),
        ("y ~ x", {"missingness": "xx + y"}, 'no column "xx"'),
        ("y ~ x", {"missingness": "x", "effect": 1}, "one term of missingness"),
        ("y ~ x + y", {}, "both sides"),
    ],
)
def test_bad_input_is_explained(example, formula, options, message):
    with pytest.raises(InputError, match=message):
        fit_selection(example, formula, **options)


def test_predictions_are_for_all_rows_and_not_just_the_rated(example, fit):
    intercept, slope = fit.coefficients["estimate"]
    assert list(fit.predict(example)) == pytest.approx(
        list(expit(intercept + slope * example["x"]))
    )


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 30))]
)
def test_no_independent_climb_finds_a_higher_maximum(make_ratings, seed):
    random = np.random.default_rng(seed)
    rows, effect, slope = (random.choice(c) for c in ([200, 1000, 4000], [-2, 0, 1], [1, 2, 4]))
    table = make_ratings(rows, sd=0, effect=effect, slope=slope, seed=seed)
    fit = fit_selection(table, "y ~ x", "x + y")

    def loss(theta):
        return -np.log(row_likelihood(table, theta[:2], theta[2:])[0] + 1e-300).sum()

    bounds = [(-20, 20)] * 4 + [(-6.9, 6.9)]
    climbs = (optimize.minimize(loss, [0, 1, 0, 0, g], bounds=bounds) for g in (-3, 0, 3))
    assert -min(climb.fun for climb in climbs) < fit.log_likelihood + 2e-3


@pytest.mark.parametrize("sd", [0.2, 0.35])
def test_the_joint_model_keeps_small_spreads(make_ratings, sd):
    table = make_ratings(12_000, 100, sd=sd, habit=sd, slope=3)
    fit = fit_selection(table, "y ~ x + group", "x + y", rater="who", effect=-1)
    assert (fit.rater_sd, fit.missingness_sd) == pytest.approx((sd, sd), abs=0.1)
