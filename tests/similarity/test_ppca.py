import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, optimize, stats

from citybook import InputError
from citybook.similarity import checks, fit_ppca, fit_scaling, place_weights, score_twins


@pytest.mark.parametrize("start", ["covariance", "random"])
def test_on_complete_data_it_is_pca(simulate, start):
    full, _, _ = simulate(components=3)
    model = fit_ppca(full, n_components=3, seed=1, start=start, tolerance=1e-13)
    left, singular, axes = np.linalg.svd(full - full.mean(), full_matrices=False)
    assert linalg.subspace_angles(model.loadings, axes[:3].T).max() < 1e-5
    np.testing.assert_allclose(model.transform(full).abs(), abs(left * singular)[:, :3], atol=1e-4)
    assert model.noise_variance == pytest.approx(np.mean(singular[3:] ** 2) / len(full), rel=1e-5)


def test_columns_in_very_different_units_still_give_pca(simulate):
    table = simulate()[0] * [1e5, 1e3, 10, 1, 0.1, 0.01] + 1e6
    axes = np.linalg.svd(table - table.mean(), full_matrices=False)[2]
    assert linalg.subspace_angles(fit_ppca(table, n_components=2).axes, axes[:2].T).max() < 1e-6


def test_em_finds_the_maximum_that_a_general_optimiser_finds(simulate):
    _, table, _ = simulate(rows=80, columns=3, components=1)
    groups = table.dropna(how="all").groupby([table[name].isna() for name in table])
    patterns = [rows.dropna(axis=1) for _, rows in groups]
    patterns = [(table.columns.get_indexer(rows.columns), rows.to_numpy()) for rows in patterns]

    def loss(theta):
        covariance = np.outer(theta[3:6], theta[3:6]) + np.exp(theta[6]) * np.eye(3)
        normal = stats.multivariate_normal.logpdf
        return -sum(normal(x, theta[o], covariance[np.ix_(o, o)]).sum() for o, x in patterns)

    best = optimize.minimize(loss, [0, 1, 2, 1, 1, 1, 0])
    model = fit_ppca(table, n_components=1, tolerance=1e-12)
    assert model.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    np.testing.assert_allclose(model.mean, best.x[:3], atol=1e-4)


@pytest.mark.parametrize(
    "draw", [n if n < 4 else pytest.param(n, marks=pytest.mark.slow) for n in range(24)]
)
def test_no_general_optimiser_finds_a_higher_peak_across_sizes_noises_gaps_and_skews(
    simulate, draw
):
    random = np.random.default_rng(draw)
    rows, size, noise = (
        random.choice([40, 150, 1_000]),
        random.integers(1, 3),
        random.choice([0.1, 1, 4]),
    )
    table = simulate(rows, 4, size, noise, random.choice([0, 0.1, 0.4]), draw)[1].dropna(how="all")
    table = (table - table.mean()) / table.std()
    table = np.expm1(table / 2) if draw % 3 == 0 else table
    groups = table.groupby([table[name].isna() for name in table])
    patterns = [(np.flatnonzero(~np.array(gaps)), part.to_numpy()) for gaps, part in groups]

    def loss(theta):
        loadings, total = theta[5:].reshape(4, size), 0.0
        covariance = loadings @ loadings.T + (1e-6 + theta[4] ** 2) * np.eye(4)
        for seen, x in patterns:
            part, centred = covariance[np.ix_(seen, seen)], x[:, seen] - theta[seen]
            total += len(x) * np.linalg.slogdet(2 * np.pi * part)[1]
            total += np.sum(centred.T * np.linalg.solve(part, centred.T))
        return total / 2 / table.size

    start = np.r_[np.zeros(4), 1, random.normal(0, 0.5, 4 * size)]
    best = optimize.minimize(loss, start, method="L-BFGS-B")
    assert fit_ppca(table, n_components=size).log_likelihood / table.size > -best.fun - 1e-3


@pytest.mark.parametrize("fit", [fit_ppca, fit_scaling])
def test_results_pickle_and_their_means_have_honest_errors(simulate, fit):
    full, table, _ = simulate()
    summary = pickle.loads(pickle.dumps(fit(table))).summary()
    np.testing.assert_allclose(summary["std_error"], table.sem(), rtol=0.1)
    np.testing.assert_allclose(summary["estimate"], full.mean(), atol=0.1)


def test_simulated_truth_is_recovered(simulate):
    _, table, covariance = simulate(rows=20_000, missing=0.3)
    model = fit_ppca(table, n_components=2)
    assert model.converged
    assert model.noise_variance == pytest.approx(0.16, rel=0.03)
    np.testing.assert_allclose(model.covariance, covariance, atol=0.04 * covariance.max())
    np.testing.assert_allclose(model.mean, range(6), atol=0.05)


@settings(max_examples=60)
@given(
    rows=st.sampled_from([3, 5, 12, 300]),
    columns=st.integers(2, 9),
    noise=st.sampled_from([0, 1e-4, 0.5]),
    missing=st.sampled_from([0, 0.1, 0.5]),
    start=st.sampled_from(["covariance", "random"]),
    seed=st.integers(0, 999),
)
def test_the_checks_of_the_chapter_hold_on_awkward_tables(
    simulate, rows, columns, noise, missing, start, seed
):
    full, table, _ = simulate(rows, columns, 2, noise, missing, seed)
    table.iloc[:2, :2] = full.iloc[:2, :2]
    table = table.dropna(how="all")
    table = fit_scaling(table).apply(table)
    size, entries = 1 + seed % (table.shape[1] - 1), table.count().sum()
    model = fit_ppca(table, n_components=size, start=start, seed=seed, max_iterations=150)
    assert checks.largest_fall(model, entries) < checks.ROUNDING
    direct = checks.direct_log_likelihood(model, table)
    assert abs(direct - model.log_likelihood) / entries < checks.ROUNDING
    assert checks.variance_shortfall(model.impute(table), size) < checks.ROUNDING
    twins = score_twins(model, table.head(1), table, members=4, whiten=True)
    assert checks.gap_error(twins) < 1e-3
    assert checks.planted_skill(twins)[0] == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_rises_at_every_iteration(simulate, seed):
    _, table, _ = simulate(missing=0.4, seed=seed)
    history = fit_ppca(table, n_components=3, start="random", seed=seed).history
    assert len(history) > 10
    assert (history.diff().dropna() > 0).all()


def test_a_new_row_with_gaps_gets_the_conditional_normal_mean(simulate):
    model = fit_ppca(simulate()[1], n_components=2)
    new = pd.DataFrame([[5.0, np.nan, 1, np.nan, np.nan, 2]], ["new"], model.mean.index)
    have, lack, covariance = ["v0", "v2", "v5"], ["v1", "v3", "v4"], model.covariance
    solved = np.linalg.solve(covariance.loc[have, have], (new.loc["new"] - model.mean)[have])
    filled = model.impute(new[new.columns[::-1]].assign(note="kept")).loc["new"]
    expected = model.mean[lack] + covariance.loc[lack, have] @ solved
    assert list(filled[lack]) == pytest.approx(list(expected))
    assert list(filled[[*have, "note"]]) == [5, 1, 2, "kept"]
    np.testing.assert_allclose(model.transform(new), model.transform(model.impute(new)))


def test_constant_and_empty_columns_are_named_and_an_empty_row_has_no_score(simulate):
    table = simulate(missing=0.1)[1]
    untidy = table.assign(same=7.0, blank=np.nan).reindex(range(len(table) + 1))
    model = fit_ppca(untidy, n_components=2)
    assert model.left_out == {"same": "constant", "blank": "empty"}
    assert model.excluded == {"rows with no values": 1}
    scores = model.transform(untidy)
    assert scores.iloc[-1].isna().all()
    assert model.impute(untidy).iloc[-1].isna().all()
    np.testing.assert_allclose(scores[:-1], fit_ppca(table, n_components=2).transform(table))


def test_a_weight_is_the_same_as_repeating_the_row(simulate):
    table = simulate(rows=40)[1]
    copies = np.r_[200, 150, np.arange(38) % 3 + 1]
    weighted = fit_ppca(table, n_components=2, row_weights=pd.Series(copies))
    repeated = fit_ppca(table.loc[table.index.repeat(copies)], n_components=2)
    np.testing.assert_allclose(weighted.history, repeated.history, rtol=1e-9)
    np.testing.assert_allclose(weighted.covariance, repeated.covariance, rtol=1e-7)


def test_more_than_64_columns_with_shared_patterns_of_gaps(simulate):
    full, _, _ = simulate(rows=600, columns=70)
    table = full.copy()
    table.iloc[:200, 0] = table.iloc[200:400, 69] = np.nan
    error = (fit_ppca(table, n_components=2).impute(table) - full)[table.isna()].stack().std()
    assert error == pytest.approx(0.4, rel=0.1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table, {"n_components": 6}, "fewer components than variables"),
        (lambda table: table, {"n_components": 0}, "at least 1"),
        (lambda table: table, {"row_weights": pd.Series([1.0])}, "same index"),
        (lambda table: table.assign(v0="a"), {}, '"v0" should hold numbers'),
        (lambda table: table.head(1), {}, "nothing to compare"),
        (lambda table: table.head(0), {}, "nothing to compare"),
        (lambda table: table.to_numpy(), {}, "DataFrame"),
    ],
)
def test_bad_input_is_named(simulate, change, options, message):
    with pytest.raises(InputError, match=message):
        fit_ppca(change(simulate()[1]), **options)


def test_scaling_logs_only_the_skewed_and_ignores_units():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"even": random.normal(size=900), "skewed": random.lognormal(0, 2, 900)})
    table.loc[:99, "skewed"], table.loc[100:189, "even"] = 0, np.nan
    scaling = fit_scaling(table)
    assert scaling.variables["offset"].notna().tolist() == [False, True]
    assert scaling.variables["missing"].tolist() == pytest.approx([0.1, 0])
    standard = scaling.apply(table)
    np.testing.assert_allclose([standard.mean(), standard.std(ddof=0) - 1], 0, atol=1e-12)
    np.testing.assert_allclose(fit_scaling(table * 1e3).apply(table * 1e3), standard, atol=1e-12)
    assert fit_scaling(table, log_skewed=False).variables["offset"].isna().all()
    assert fit_scaling(table, log=["even"]).variables["offset"].notna().all()


def test_copies_of_one_place_count_once():
    table = pd.DataFrame({"x": [0.0] * 98 + [3, 6]})
    weights = place_weights(pd.Series(["desert"] * 98 + ["a", "b"]))
    scaling = fit_scaling(table, row_weights=weights)
    assert list(scaling.variables.loc["x", ["mean", "sd"]]) == pytest.approx([3, 6**0.5])
