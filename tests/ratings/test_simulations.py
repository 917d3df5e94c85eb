import numpy as np
import pandas as pd
import pytest

from citybook.ratings import (
    cross_validate,
    fit_ratings,
    fit_selection,
    simulate_example,
    simulate_rides,
)
from citybook.ratings.experiments import add_stray_trips, repeat_example, summarise_runs
from citybook.ratings.simulation import PUBLISHED_COEFFICIENTS


def test_rides_match_the_published_counts_and_follow_the_seed():
    rides = simulate_rides(seed=1)
    assert (len(rides), rides["rider"].nunique()) == (25_397, 138)
    assert rides["negative"].isna().mean() == pytest.approx(0.447, abs=0.01)
    assert rides["negative"].mean() == pytest.approx(0.1088, abs=0.01)
    assert rides["true_negative"].mean() < rides["negative"].mean() - 0.01
    assert rides.equals(simulate_rides(seed=1)) and not rides.equals(simulate_rides(seed=2))


@pytest.mark.slow
def test_over_fifty_seeds_the_rides_give_the_published_models():
    formula, found = "negative ~ " + " + ".join(PUBLISHED_COEFFICIENTS), []
    for seed in range(50):
        rides = simulate_rides(seed=seed)
        plain, mixed = (fit_ratings(rides, formula, rater) for rater in (None, "rider"))
        scores = {
            "plain": cross_validate(plain, rides).auc,
            "mixed": cross_validate(mixed, rides).auc,
        }
        found.append(scores | {"sd": mixed.rater_sd} | mixed.coefficients["estimate"].to_dict())
    median = pd.DataFrame(found).median()
    assert 0.52 <= median["plain"] <= 0.57
    assert 0.78 <= median["mixed"] <= 0.83
    assert median["sd"] == pytest.approx(1.47, abs=0.07)
    assert median[list(PUBLISHED_COEFFICIENTS)].to_dict() == pytest.approx(
        PUBLISHED_COEFFICIENTS, abs=0.025
    )


@pytest.mark.slow
def test_over_2000_runs_only_the_maximum_covers():
    summary = summarise_runs(repeat_example(2000))
    for term in ("intercept", "slope"):
        assert 0.92 <= summary.loc[(term, "maximum"), "coverage"] <= 0.97
        assert 0.92 <= summary.loc[(term, "all data"), "coverage"] <= 0.97
    intercept = summary.loc["intercept"]
    assert abs(intercept.loc["maximum", "bias"]) < 0.03
    assert intercept.loc["complete cases", "bias"] == pytest.approx(
        np.log((1 + np.exp(0.3)) / (1 + np.exp(0.7))), abs=0.02
    )
    assert intercept.loc["AIC rule", "bias"] < -0.1 and intercept.loc["AIC rule", "coverage"] < 0.7


@pytest.mark.parametrize("seed", range(5))
def test_the_study_finds_the_maximum_that_fit_selection_does(seed):
    run = repeat_example(1, seed=seed).query("method == 'maximum'")[["estimate", "std_error"]]
    fit = fit_selection(simulate_example(seed=seed), "y ~ x", "x + y")
    assert run.to_numpy() == pytest.approx(fit.coefficients[run.columns].to_numpy(), abs=1e-3)


def test_stray_trips_bias_the_correction_only_if_they_differ_from_rides():
    shares = add_stray_trips((0.45,)).set_index("kind")["share"]
    assert shares["alike"] == pytest.approx(0.5, abs=0.03)
    assert shares["lower"] < 0.4 and shares["higher"] > 0.6
