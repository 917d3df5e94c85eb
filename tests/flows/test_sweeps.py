"""Each estimator across sizes, spreads, base rates, sparsity and skew."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from citybook.flows import (
    coverage,
    fit_gravity,
    fit_multilevel,
    measure_drift,
    predict_hidden,
    read_flows,
    simulate_flows,
)


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(s, marks=pytest.mark.slow) for s in range(quick, slow))]


def drawn(seed, most=25):
    generator = np.random.default_rng(seed)
    table = simulate_flows(
        int(generator.integers(8, most)),
        mean_count=10 ** generator.uniform(0, 4),
        decay_per_km=-generator.uniform(0, 0.8),
        effect_sd=generator.choice([0.1, 0.2, 0.4, 0.8, 1.6]),
        size=10 ** generator.uniform(0, 2),
        seed=seed,
    )
    return table.sample(frac=generator.uniform(0.6, 1), random_state=seed)


def indicators(table):
    return pd.get_dummies(table[["origin", "destination"]].astype("category")).to_numpy(float)


@pytest.mark.parametrize("seed", seeds(10, 60))
def test_the_gravity_model_reaches_the_maximum_that_statsmodels_does(roles, seed):
    table = drawn(seed)
    ours = fit_gravity(table, **roles, distance="km")
    rows = table.drop(ours.separated)
    design = np.column_stack([rows["km"], indicators(rows)[:, 1:]])
    theirs = sm.GLM(rows["count"], design, sm.families.Poisson()).fit(tol=1e-11, cov_type="HC0")
    assert_allclose(ours.predict(rows), theirs.mu, rtol=1e-5, atol=1e-7)
    assert ours.coefficients.at["km", "std_error"] == pytest.approx(theirs.bse.iloc[0], rel=1e-4)


@pytest.mark.parametrize("seed", seeds(6, 40))
def test_the_spreads_of_the_effects_maximise_the_restricted_likelihood(roles, seed):
    table = drawn(seed, most=14)
    ours = fit_multilevel(table, **roles, distance="km", family="poisson")
    table = table[~table[["origin", "destination"]].isin(ours.idle).any(axis=1)]
    design = np.column_stack([np.ones(len(table)), table["km"], indicators(table)])
    count, sides = table["count"].to_numpy(), table[["origin", "destination"]].nunique()

    def misfit(sd):
        precision = np.concatenate([[0, 0], np.repeat(np.square(sd) + 1e-8, sides) ** -1.0])
        mean, theta = count + 0.5, np.zeros(len(precision))
        for _ in range(15):
            information = design.T * mean @ design + np.diag(precision)
            theta = np.linalg.solve(information, design.T @ (mean * np.log(mean) + count - mean))
            mean = np.exp(design @ theta)
        determinant = np.linalg.slogdet(information)[1] - np.log(precision[2:]).sum()
        return mean.sum() - count @ np.log(mean) + (precision @ theta**2 + determinant) / 2

    best = minimize(misfit, [0.5, 0.5], method="Nelder-Mead", options={"xatol": 1e-2})
    # Schall's iteration takes the weights as fixed, so it stops a little short.
    assert misfit([ours.origin_sd, ours.destination_sd]) < best.fun + 0.2


@pytest.mark.parametrize("places", [9, 30])
@pytest.mark.parametrize(("mean_count", "size"), [(8, 0.7), (30, 4), (2_000, 2), (2_000, 40)])
def test_the_size_is_recovered_and_hidden_pairs_are_covered(roles, places, mean_count, size):
    sizes, covered = [], []
    for seed in range(12 if places < 10 else 2):
        table = simulate_flows(places, mean_count=mean_count, size=size, drift=0, seed=seed)
        fit = fit_multilevel(table, **roles, distance="km")
        sizes.append(fit.size)
        covered.append(coverage(predict_hidden(fit, table, hide="pairs"), table["count"]))
    assert np.median(sizes) == pytest.approx(size, rel=0.25)
    # A tiny table of small, wild counts says too little of its own size, and falls short.
    assert (0.8 if places * size < 10 else 0.86) < pd.concat(covered)["fair"].mean() < 0.94


@pytest.mark.parametrize("drift", [0.05, 0.15, 0.4, 0.8])
@pytest.mark.parametrize("base", [4, 400])
def test_drift_is_recovered(drift, base):
    generator = np.random.default_rng(0)
    rate = base * generator.lognormal(0, 1, 20_000)
    moved = rate * generator.lognormal(0, drift / np.sqrt(2), (2, len(rate)))
    table = pd.DataFrame(generator.poisson(moved).T, columns=["a", "b"])
    found = measure_drift(table, before="a", after="b").between_pairs
    assert found == pytest.approx(drift, rel=0.08, abs=0.02)


@pytest.mark.parametrize("decay", ["exponential", "power", "curved"])
@pytest.mark.parametrize("fitter", [fit_gravity, fit_multilevel])
def test_flows_add_up_to_the_data_even_where_the_decay_is_wrong(cases, fitter, decay):
    folder = cases / "county-totals"
    flows = read_flows(folder / "pairs.csv", count="trips", places=folder / "counties.csv")
    options = {"distance": "straight_km", "decay": decay, "family": "negative_binomial"}
    fit = fitter(flows.pairs, **flows.roles, **options)
    assert fit.predict(flows.pairs).sum() == pytest.approx(4_286_291, rel=1e-6)
