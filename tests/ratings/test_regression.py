import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, interpolate, stats
from scipy.special import expit

from citybook import InputError
from citybook.ratings import auc, cross_validate, cyclic, fit_ratings, harmonics
from citybook.ratings.checks import integrate_on_a_grid

HERE = Path(__file__).parent
FILES = {"rides": HERE / "lme4/rides.csv", "muscatine": HERE / "../../data/muscatine/muscatine.csv"}
ANSWERS = json.loads((HERE / "lme4/answers.json").read_bytes())["answers"]


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda a: f"{a['data']}-{a['nodes']}")
def test_agrees_with_lme4_under_the_same_approximation(answer):
    table = pd.read_csv(FILES[answer["data"]])
    fit = fit_ratings(table, answer["formula"], rater=answer["rater"], nodes=answer["nodes"])
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(answer["log_likelihood"], abs=1e-3)
    assert fit.rater_sd == pytest.approx(answer["rater_sd"], abs=1e-3)
    assert list(fit.coefficients["estimate"]) == pytest.approx(answer["estimate"], abs=1e-3)
    if answer["data"] == "rides":
        assert list(fit.coefficients["std_error"]) == pytest.approx(answer["std_error"], rel=0.02)


def test_takes_more_nodes_where_the_usual_number_is_too_few():
    table = pd.read_csv(FILES["muscatine"])
    fit, usual = (fit_ratings(table, "obese ~ age", "child", nodes=n) for n in (None, 25))
    assert fit.log_likelihood == pytest.approx(integrate_on_a_grid(fit, fit._sample), abs=1e-3)
    assert usual.log_likelihood != pytest.approx(
        integrate_on_a_grid(usual, usual._sample), abs=0.01
    )


def test_without_raters_agrees_with_statsmodels(ratings):
    formula = "y ~ group * x + np.exp(x / 3)"
    fit, peer = fit_ratings(ratings, formula), smf.logit(formula, ratings).fit(disp=0)
    assert fit.coefficients["estimate"].to_dict() == pytest.approx(peer.params.to_dict(), abs=1e-4)
    assert fit.coefficients["std_error"].to_dict() == pytest.approx(peer.bse.to_dict(), rel=1e-4)
    assert (fit.log_likelihood, fit.aic) == pytest.approx((peer.llf, peer.aic))
    assert fit.predict(ratings).to_numpy() == pytest.approx(peer.predict(ratings), abs=1e-5)
    band = peer.get_prediction(ratings).conf_int()
    assert fit.predict_interval(ratings)[["low", "high"]].to_numpy() == pytest.approx(
        band, abs=1e-4
    )
    assert fit.excluded == {"no rating": ratings["y"].isna().sum()}


def test_a_weight_counts_a_row_that_many_times(ratings):
    table = ratings.assign(w=np.arange(len(ratings)) % 3)
    weighted = fit_ratings(table, "y ~ x", weights="w")
    repeated = fit_ratings(table.loc[table.index.repeat(table["w"])], "y ~ x")
    pd.testing.assert_frame_equal(weighted.coefficients, repeated.coefficients, rtol=1e-5)


def test_a_new_rater_gets_the_average_over_raters_not_the_one_at_zero(ratings):
    fit = fit_ratings(ratings, "y ~ x", rater="who")
    logit = fit.coefficients["estimate"] @ [1, -2]
    average = stats.norm(0, fit.rater_sd).expect(lambda u: expit(logit + u))
    new = pd.DataFrame({"x": -2.0, "who": ["stranger", None]}, index=[7, 3])
    assert fit.predict(new).to_dict() == pytest.approx({7: average, 3: average})
    assert fit.predict(new[["x"]]).iloc[0] == pytest.approx(average)
    assert average > 1.3 * expit(logit)


def test_a_known_rater_gets_the_average_over_their_posterior(ratings):
    fit = fit_ratings(ratings, "y ~ x", rater="who")
    (intercept, slope), own = fit.coefficients["estimate"], ratings.query("who == 'p003'").dropna()

    def mean(function):
        def density(u):
            chance = expit(intercept + slope * own["x"].to_numpy() + u)
            return np.where(own["y"], chance, 1 - chance).prod() * stats.norm.pdf(
                u, 0, fit.rater_sd
            )

        top, bottom = (
            integrate.fixed_quad(np.vectorize(f), -6, 6, n=200)[0]
            for f in (lambda u: function(u) * density(u), density)
        )
        return top / bottom

    predicted = fit.predict(pd.DataFrame({"x": [1.0], "who": ["p003"]})).item()
    assert predicted == pytest.approx(mean(lambda u: expit(intercept + slope + u)), abs=1e-6)
    assert fit.raters.loc["p003", "intercept"] == pytest.approx(mean(lambda u: u), abs=1e-6)
    assert fit.raters.loc["p003", "ratings"] == len(own)


def test_a_rater_with_no_ratings_is_predicted_as_a_new_one(ratings):
    table = ratings.assign(y=ratings["y"].mask(ratings["who"] == "p000"))
    fit, silent = fit_ratings(table, "y ~ x", rater="who"), table[table["who"] == "p000"]
    assert "p000" not in fit.raters.index
    pd.testing.assert_series_equal(fit.predict(silent), fit.predict(silent[["x"]]))


def test_raters_who_do_not_differ_have_a_spread_of_zero():
    table = pd.DataFrame({"y": [0, 0, 1] * 40, "who": np.repeat(range(20), 6)})
    fit = fit_ratings(table, "y ~ 1", rater="who")
    assert (fit.rater_sd, fit.converged) == (0, True)
    assert fit.predict(table).to_numpy() == pytest.approx(1 / 3, abs=1e-5)


def test_a_few_raters_with_very_many_ratings(make_ratings):
    fit = fit_ratings(make_ratings(60_000, 4, sd=2), "true_y ~ x + group", rater="who")
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(integrate_on_a_grid(fit, fit._sample), abs=1e-4)
    assert fit.coefficients.loc["x", "estimate"] == pytest.approx(2, abs=0.08)


@given(st.sampled_from([1e-6, 1.0, 1e6]), st.sampled_from([0, 1e4]), st.integers(0, 9))
def test_units_and_row_order_do_not_matter(ratings, scale, shift, seed):
    table = ratings.head(800)
    moved = table.assign(x=(table["x"] + shift) * scale).sample(frac=1, random_state=seed)
    first, second = (fit_ratings(t, "y ~ x", rater="who") for t in (table, moved))
    assert second.log_likelihood == pytest.approx(first.log_likelihood)
    slope = list(second.coefficients.loc["x"] * scale)
    assert slope == pytest.approx(list(first.coefficients.loc["x"]), rel=1e-4)


@pytest.mark.parametrize("rater", [None, "who"])
def test_separation_is_named_and_the_rest_is_fitted(ratings, rater):
    table = ratings.assign(y=ratings["y"].mask(ratings["group"] == "c", 0))
    fit = fit_ratings(table, "y ~ x + group", rater)
    rest = fit_ratings(table[table["group"] != "c"], "y ~ x + group", rater)
    assert fit.separated == ["group[T.c]"]
    assert fit.coefficients.loc["group[T.c]"].isna().all()
    pd.testing.assert_frame_equal(fit.coefficients.dropna(), rest.coefficients, atol=1e-4)
    assert fit.predict(table[table["group"] == "c"]).max() < 1e-6


def test_a_collinear_term_is_named_and_an_unrated_level_is_not_predicted(ratings):
    table = ratings.assign(twice=2 * ratings["x"], y=ratings["y"].mask(ratings["group"] == "c"))
    fit = fit_ratings(table, "y ~ group + x + twice")
    assert fit.aliased == ["group[T.c]", "twice"]
    assert fit.predict(table).isna().equals((table["group"] == "c").rename("probability"))


def test_a_missing_predictor_is_counted_and_predicts_nothing(ratings):
    table = ratings.dropna().assign(x=lambda t: t["x"].astype("Float64").mask(t["x"] > 2))
    fit = fit_ratings(table, "y ~ x", rater="who")
    assert fit.excluded == {'no value of "x"': table["x"].isna().sum()}
    assert fit.log_likelihood == fit_ratings(table.dropna(), "y ~ x", rater="who").log_likelihood
    assert list(fit.predict(table).isna()) == list(table["x"].isna())


def test_an_outcome_that_is_a_comparison_keeps_its_gaps(ratings):
    fit = fit_ratings(ratings.assign(stars=2 + 3 * ratings["y"]), "I(stars >= 4) ~ x")
    assert fit.log_likelihood == fit_ratings(ratings, "y ~ x").log_likelihood


@pytest.mark.parametrize("formula", ["`a b` ~ `it's (km)`", """Q("a b") ~ Q("it's (km)")"""])
def test_names_with_spaces_work(ratings, formula):
    fit = fit_ratings(ratings.rename(columns={"y": "a b", "x": "it's (km)"}), formula)
    assert fit.log_likelihood == fit_ratings(ratings, "y ~ x").log_likelihood


@pytest.mark.parametrize(
    ("formula", "rater", "message"),
    [
        ("y ~ gruop", None, 'Did you mean "group"'),
        ("y ~ x", "whom", 'Did you mean "who"'),
        ("x + group", None, "should read like"),
        ("y ~ x +", None, "cannot be used"),
        ("y ~ wind speed", None, "backticks"),
        ("y ~ x + (1 | who)", None, "rater="),
        ("y ~ log(x)", None, "infinite or undefined"),
        ("y ~ x + true_y", None, 'Complete separation: .*"true_y"'),
        ("I(y > 5) ~ x", None, "one class only"),
        ("y ~ 1", "x", "no rater has more than one"),
        ("y ~ x", "true_y", "no rater has two different"),
        ("y ~ C(x)", None, "limit is 300"),
    ],
)
def test_bad_input_is_explained(ratings, formula, rater, message):
    with pytest.raises(InputError, match=message):
        fit_ratings(ratings, formula, rater)


def test_a_new_level_is_named_and_one_known_level_is_enough(ratings):
    fit = fit_ratings(ratings, "y ~ C(group)")
    share = ratings.groupby("group")["y"].mean()["b"]
    assert fit.predict(pd.DataFrame({"group": ["b"]})).item() == pytest.approx(share, abs=1e-5)
    with pytest.raises(InputError, match='new values: "z"'):
        fit.predict(pd.DataFrame({"group": ["z"]}))


def test_cyclic_splines_span_scipys_periodic_cubic():
    heights = np.random.default_rng(0).normal(size=8)
    curve = interpolate.CubicSpline(range(0, 25, 3), [*heights, heights[0]], bc_type="periodic")
    hours = np.linspace(-5, 30, 200)
    basis = np.column_stack([np.ones(200), cyclic(hours)])
    assert basis @ np.linalg.lstsq(basis, curve(hours))[0] == pytest.approx(curve(hours))
    assert harmonics([6]).ravel() == pytest.approx([1, 0, 0, -1])


@given(st.lists(st.integers(0, 4), min_size=6, max_size=6))
def test_auc_is_the_mann_whitney_statistic(scores):
    expected = stats.mannwhitneyu(scores[:2], scores[2:]).statistic / 8
    assert auc([1, 1, 0, 0, 0, 0], scores) == pytest.approx(expected)


@pytest.mark.parametrize("by", [None, "who"])
def test_held_out_predictions_equal_those_of_a_fresh_fit(ratings, by):
    fit = fit_ratings(ratings, "y ~ x + group", rater="who")
    predictions = cross_validate(fit, ratings, by=by, folds=4).predictions
    held = predictions[predictions["fold"] == 2]
    fresh = fit_ratings(ratings.drop(index=held.index), "y ~ x + group", rater="who")
    expected = fresh.predict(ratings.loc[held.index]).to_numpy()
    assert held["probability"].to_numpy() == pytest.approx(expected, abs=2e-3)
    assert (predictions.groupby(ratings["who"])["fold"].nunique().max() == 1) == bool(by)


def test_a_constant_scores_exactly_a_half(ratings):
    assert cross_validate(fit_ratings(ratings, "y ~ 1", "who"), ratings, by="who").auc == 0.5


def test_importing_the_library_loads_no_plotting_or_compiler():
    code = "import sys, citybook.ratings; print({'matplotlib', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
