import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor

from citybook import InputError
from citybook.compactness import regress_density, regress_distance, split_distance, variance_shares
from citybook.compactness.examples import across_the_range, contrasting_pair
from citybook.compactness.indices import with_distances


def test_levels_match_statsmodels(places):
    fit = regress_density(places)["levels"]
    design = sm.add_constant(places[["population", "area_km2"]]).to_numpy()
    model = sm.OLS(places["population"] / places["area_km2"], design)
    oracle = model.fit(cov_type="HC0")
    assert fit.coefficients["estimate"].tolist() == pytest.approx(oracle.params.tolist())
    assert fit.coefficients["std_error"].tolist() == pytest.approx(oracle.bse.tolist())
    assert fit.r_squared == pytest.approx(oracle.rsquared)
    inflation = variance_inflation_factor(design, 1)
    assert fit.coefficients.loc["population", "inflation"] == pytest.approx(inflation)
    left_out = model.fit().get_influence().resid_press
    assert fit.prediction_error == pytest.approx(np.sqrt(np.mean(left_out**2)))


def test_density_in_logs_is_an_identity(places):
    fit = regress_density(places)["logs"]
    assert fit.coefficients["estimate"].tolist() == pytest.approx([0, 1, -1], abs=1e-10)


@pytest.mark.parametrize(
    ("dropped", "constant"), [("proximity", 128 / 45 / np.pi), ("cohesion", 2 / 3)]
)
def test_the_identity_holds_with_any_populations(places, dropped, constant):
    fits = regress_distance(places.drop(columns=dropped), seed=5)
    truth = [np.log(constant / np.sqrt(np.pi)), 0.5, -0.5, -1]
    for version in ("exact", "shuffled"):
        assert fits[version].coefficients["estimate"].tolist() == pytest.approx(truth, abs=1e-10)
        assert fits[version].unexplained < 1e-20
    assert "mixed" not in fits


def test_rounding_and_mixing_fall_just_short(places):
    fits = regress_distance(places)
    assert 1e-6 < fits["rounded"].unexplained < 5e-3
    assert 1e-6 < fits["mixed"].unexplained < 5e-3
    assert fits["population_alone"].unexplained > 0.1


@pytest.mark.parametrize("constant", ["population", "area_km2", "cohesion"])
def test_a_constant_gives_no_meaningless_coefficient(places, constant):
    places[constant] = places[constant].mean() * (1 + 1e-10 * np.arange(len(places)))
    fit = regress_distance(with_distances(places))["exact"]
    assert not fit.identified
    assert fit.coefficients.isna().all(axis=None)
    assert fit.predict(places).isna().all()


def test_a_place_that_the_others_cannot_predict_gives_no_prediction_error(places):
    places["population"] = [2e6, *[1e6] * (len(places) - 1)]
    assert np.isnan(regress_density(places)["population_alone"].prediction_error)


@pytest.mark.parametrize("value", [0, np.nan, -4])
def test_values_with_no_logarithm_are_refused(places, value):
    places.loc["Town 7", "population"] = value
    with pytest.raises(InputError, match=r'"population".*Town 7'):
        regress_density(places)


def test_too_few_places_are_refused(places):
    with pytest.raises(InputError, match="8 places"):
        regress_distance(places.head(4))


def test_split_by_hand():
    table = {"population": [1e6, 4e6], "area_km2": [100, 900], "cohesion": [0.9, 0.6]}
    two = with_distances(pd.DataFrame(table, ["Old", "New"]))
    factors = split_distance(two, "Old", "New")
    assert factors.to_dict() == pytest.approx({"population": 2, "density": 1.5, "shape": 1.5})
    assert factors.prod() == pytest.approx(two["mean_distance_km"].pct_change().iloc[1] + 1)
    two.loc["Old", "population"] = np.nan
    assert split_distance(two, "Old", "New").to_dict() == pytest.approx({"area": 3, "shape": 1.5})
    with pytest.raises(InputError, match='Did you mean "New"'):
        split_distance(two, "Old", "Neww")


def test_variance_shares(places):
    shares, logs = variance_shares(places), np.log(places)
    assert shares.sum() == pytest.approx(1)
    covariance = logs["mean_distance_km"].cov(-logs["cohesion"])
    assert shares["shape"] == pytest.approx(covariance / logs["mean_distance_km"].var())


def test_examples_span_the_range(places):
    scores = places.loc[across_the_range(places), "cohesion"]
    assert len(scores) == 12
    assert scores.is_monotonic_decreasing
    assert scores.iloc[[0, -1]].tolist() == places["cohesion"].agg(["max", "min"]).tolist()
    largest = places.nlargest(10, "population")["mean_distance_km"]
    assert contrasting_pair(places) == (largest.idxmin(), largest.idxmax())
    assert contrasting_pair(places, largest.idxmax())[1] != largest.idxmax()
