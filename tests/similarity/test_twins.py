import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from citybook import InputError
from citybook.similarity import (
    Trial,
    fair_score,
    fit_ppca,
    hide_values,
    score_twins,
    shortlist,
    simulate_gaps,
    withhold_variables,
)


@pytest.fixture(scope="module")
def fitted(simulate):
    full, table, _ = simulate()
    return fit_ppca(table, n_components=2), full, table


@pytest.fixture(scope="module")
def round_cloud():
    """Three variables so equal that every member has to keep all the components."""
    mixing = np.array([[1, 0.3, 0], [0, 1, 0.3], [0, 0, 1]])
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)) @ mixing, columns=[*"abc"])
    return fit_ppca(table, n_components=2), table


@given(st.lists(st.floats(0, 100), min_size=2, max_size=30))
def test_the_fair_score_is_ferros_double_sum(distances):
    d, members = np.array(distances), len(distances)
    expected = d.mean() - np.abs(d[:, None] - d).sum() / (2 * members * (members - 1))
    assert fair_score(d) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("members", [2, 5, 40])
def test_the_fair_score_does_not_depend_on_the_size_of_the_ensemble(members):
    # Against zero, the ranked probability score of a unit exponential is the integral of exp(-2x).
    draws = np.random.default_rng(members).exponential(size=(40_000, members))
    assert fair_score(draws).mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("whiten", [False, True])
def test_a_planted_twin_ranks_first_with_skill_one(fitted, whiten):
    model, full, table = fitted
    site = full.head(1) + 0.7
    targets = pd.concat([table, site.set_axis(["planted"])])
    best = shortlist(score_twins(model, site, targets, whiten=whiten)).table
    assert list(best.iloc[0][["place", "skill", "stays"]]) == ["planted", 1, 1]
    assert best["skill"].iloc[1] < 1


@pytest.mark.parametrize(("whiten", "weights"), [(False, {}), (False, {"a": 1.5}), (True, {})])
def test_skill_is_one_less_a_ratio_of_textbook_distances(round_cloud, whiten, weights):
    model, table = round_cloud
    metric = np.linalg.inv(model.covariance) if whiten else np.diag([weights.get("a", 1), 1, 1])
    gaps = pd.concat([table, table.mean().to_frame().T]).to_numpy() - table.iloc[0].to_numpy()
    distances = np.sqrt(np.sum(gaps @ metric * gaps, axis=1))
    twins = score_twins(model, table.head(1), table, whiten=whiten, weights=weights)
    np.testing.assert_allclose(twins.skill[0], 1 - distances[:-1] / distances[-1], atol=1e-5)


def test_gaps_and_only_gaps_are_drawn_from_the_conditional_normal(fitted):
    model, full, _ = fitted
    row = full.head(1).assign(v1=np.nan, v4=np.nan)
    ensemble = score_twins(model, row, full.head(3), members=2_000).ensemble
    scores = ensemble.scores(row, ensemble.draws(1))[:, 0]
    drawn = pd.DataFrame(scores @ ensemble.projection, columns=full.columns)
    lack, precision = ["v1", "v4"], np.linalg.inv(model.covariance)
    assert drawn.drop(columns=lack).std().max() < 1e-12
    root = np.linalg.cholesky(precision[np.ix_([1, 4], [1, 4])])
    standard = (drawn[lack] - model.impute(row).loc[0, lack]).to_numpy() @ root
    assert stats.kstest(standard.ravel(), "norm").pvalue > 0.001
    assert abs(np.corrcoef(standard.T)[0, 1]) < 0.08


def test_a_cell_of_gaps_is_no_twin_of_an_average_site(fitted):
    model, full, _ = fitted
    site = model.mean.to_frame("site").T
    vague = site.assign(**dict.fromkeys(full.columns[1:], np.nan)).set_axis(["vague"])
    targets = pd.concat([full + 1, vague, (site + 0.1).set_axis(["near"])])
    skill = score_twins(model, site, targets).skill["site"]
    assert skill["near"] > 0.85 > 0.6 > skill["vague"]


@pytest.mark.parametrize("whiten", [False, True])
def test_a_gap_adds_its_conditional_variance_to_the_squared_distance(round_cloud, whiten):
    model, table = round_cloud
    site, rows = table.head(1).assign(c=np.nan), table[1:4].assign(a=np.nan, b=[np.nan, 1, 2])
    precision = np.linalg.inv(model.covariance)
    metric = precision if whiten else np.eye(3)

    def doubt(row):
        lack = np.ix_(*[row.isna().to_numpy()] * 2)
        return np.trace(np.linalg.inv(precision[lack]) @ metric[lack])

    gaps = model.impute(rows).to_numpy() - model.impute(site).to_numpy()
    squares = np.sum(gaps @ metric * gaps, axis=1) + rows.apply(doubt, axis=1) + doubt(site.iloc[0])
    found = score_twins(model, site, rows, whiten=whiten).distance[0]
    np.testing.assert_allclose(found, np.sqrt(squares), rtol=1e-5)


def test_the_score_is_the_fair_score_of_the_members_distances(fitted):
    model, full, _ = fitted
    twins = score_twins(model, full.head(1), full[1:9])
    scores = (full[1:9] - full.iloc[0]).to_numpy() @ twins.ensemble.projection.T
    members = np.sqrt(np.cumsum(scores**2, axis=1))[:, twins.ensemble.kept - 1]
    np.testing.assert_allclose(twins.distance[0], fair_score(members))


@pytest.mark.parametrize("hidden", [0.1, 0.3, 0.75])
@pytest.mark.parametrize(
    ("rows", "columns", "components", "noise"),
    [(60, 4, 0, 1), (40, 5, 1, 0.2), (300, 8, 2, 0.3), (300, 16, 5, 1), (1_000, 3, 1, 0.5)],
)
def test_hiding_values_does_not_help_a_place_onto_the_list(
    simulate, rows, columns, components, noise, hidden
):
    gains = []
    for seed in range(4):
        full, gappy, _ = simulate(rows + 100, columns, components, noise, hidden, seed)
        sites, whole, chosen = full[rows:], full[:rows], np.arange(rows) % 2 == 0
        patchy = pd.concat([gappy[:rows][chosen], whole[~chosen]]).sort_index()
        model = fit_ppca(patchy, tolerance=1e-4)
        skills = (score_twins(model, sites, each).skill.to_numpy() for each in (whole, patchy))
        before, after = (chosen[np.argsort(-skill, axis=0)[:10]].mean() for skill in skills)
        gains.append(after - before)
    assert np.mean(gains) < 0.005


@pytest.mark.parametrize("hidden", [0.1, 0.4, 0.75])
def test_hiding_values_does_not_make_a_place_look_like_the_sites_city(hidden):
    shares = pd.concat([simulate_gaps(hidden=hidden, seed=seed) for seed in range(3)], axis=1)
    assert shares.loc["charged"].mean() < shares.loc["whole"].mean() < shares.loc["drawn"].mean()


def test_a_variable_that_the_targets_all_lack_is_filled_from_the_first_model(fitted):
    model, full, _ = fitted
    targets = full.assign(v0=np.nan)
    refitted = score_twins(model, full.head(1), targets).ensemble.target_model
    assert (
        np.corrcoef(refitted.impute(targets)["v0"], full["v0"])[0, 1]
        > 0.9 * np.corrcoef(model.impute(targets)["v0"], full["v0"])[0, 1]
    )


def test_members_keep_from_ninety_percent_of_the_variance_to_all_of_it(fitted):
    model, full, _ = fitted
    shares = np.cumsum(np.linalg.eigvalsh(model.covariance)[::-1]) / np.trace(model.covariance)
    kept = score_twins(model, full.head(1), full).ensemble.kept
    assert set(kept) == set(np.flatnonzero(shares >= 0.9) + 1)


def test_order_does_not_matter_and_the_seed_does(fitted):
    model, full, table = fitted
    skill = score_twins(model, table.head(2), table).skill
    pd.testing.assert_frame_equal(skill, score_twins(model, table.head(2), table[::-1]).skill[::-1])
    assert not skill.equals(score_twins(model, table.head(2), table, seed=1).skill)
    flipped = fit_ppca(table[table.columns[::-1]], n_components=2)
    one, other = (score_twins(each, full.head(1), full).skill for each in (model, flipped))
    np.testing.assert_allclose(one, other, atol=1e-5)


def test_a_row_scores_the_same_whether_or_not_its_gaps_are_common(fitted):
    model, full, table = fitted
    copies = table[table.isna().any(axis=1)].iloc[[0] * 300]
    tables = (pd.concat([copies[:n], table]) for n in (1, 300))
    few, many = (score_twins(model, full.head(1), each, target_model=model) for each in tables)
    scores = [(1 - each.skill.iloc[0, 0]) * each.baseline[0] for each in (few, many)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-9)
    assert many.skill[0][:300].nunique() == 1


def test_an_empty_row_has_no_score_and_is_never_listed(fitted):
    model, full, _ = fitted
    twins = score_twins(model, full.head(1), full.head(20).reindex(range(21)))
    assert twins.skill[0].isna().tolist() == [False] * 20 + [True]
    assert 20 not in shortlist(twins, count=30).table["place"].tolist()


def test_the_shortlist_holds_distinct_places_with_positive_skill(round_cloud):
    model, _ = round_cloud
    targets = pd.DataFrame({"a": [0, 0.1, 0.1, 0.2, 0.3, 0.4, 9, 9], "b": 0.0, "c": 0.0})
    places = pd.Series(["home", "A", "A", "B", "B", "C", "D", "E"])
    neighbours = pd.Series([None, None, None, "A", None, None, None, None])
    twins = score_twins(model, targets.head(1), targets)
    best = shortlist(twins, places=places, neighbours=neighbours, exclude={0: "home"})
    assert best.table[["place", "cell"]].to_numpy().tolist() == [["A", 1], ["B", 4], ["C", 5]]
    assert best.differences["a"].tolist() == pytest.approx([0.1, 0.3, 0.4])
    assert best.ranks.loc[0, 2].to_numpy().tolist() == [[2, 2, 2]] * 3


def test_an_unsteady_rank_is_traced_to_its_source(round_cloud):
    model, table = round_cloud
    site = pd.DataFrame({"a": [2.0], "b": 0.0, "c": 0.0})
    targets = pd.concat([table, site.assign(c=np.nan).set_axis(["gappy"])])
    best = shortlist(score_twins(model, site, targets))
    ranks = best.ranks.loc[best.table.index[best.table["place"] == "gappy"][0]]
    assert list(ranks.loc["components"]) == [1, 1, 1]
    assert ranks.loc["imputation", "high"] > 5


def test_too_many_pairs_are_refused(fitted):
    model, full, _ = fitted
    many = pd.DataFrame(np.zeros((20_000, 6)), columns=full.columns)
    with pytest.raises(InputError, match="the limit with 20,000 targets and 100 members is 2,500"):
        score_twins(model, many, many)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"members": 1}, "at least 2"),
        ({"members": 10**6}, "at most 2,000"),
        ({"weights": {"v9": 2}}, 'no column "v9"'),
        ({"weights": {"v1": 0}}, "above zero"),
    ],
)
def test_bad_options_are_named(fitted, options, message):
    with pytest.raises(InputError, match=message):
        score_twins(fitted[0], fitted[1].head(1), fitted[1], **options)


def test_imputation_beats_the_mean_only_when_variables_are_related(simulate):
    related = hide_values(simulate(missing=0.05)[1], n_components=2)
    assert related.overall["ppca"] < 0.6 * related.overall["mean"]
    assert related.cases == simulate(missing=0.05)[1].count().sum()
    unrelated = hide_values(simulate(components=0, noise=1)[0], n_components=2)
    assert unrelated.overall["mean"] == pytest.approx(1, abs=0.05)
    assert unrelated.gains["ppca"] < 2 * unrelated.std_errors["ppca"]


def test_twins_predict_a_withheld_variable_only_if_it_is_related(simulate):
    table = simulate(rows=400, missing=0.05)[1]
    table["noise"] = np.random.default_rng(5).normal(size=len(table))
    # The sites are among the targets, so a leak of the withheld value would show in the noise.
    errors = withhold_variables(table[:100], table, variables=["v3", "noise"]).errors
    assert errors.loc["v3", "unwhitened"] < 0.6 * errors.loc["v3", "random"]
    assert errors.loc["noise", "unwhitened"] == pytest.approx(
        errors.loc["noise", "random"], rel=0.05
    )
    assert errors.loc["noise", "random"] == pytest.approx(2 / np.sqrt(np.pi), rel=0.1)


def test_twins_are_named_as_failing_only_on_an_unrelated_variable(simulate):
    table = simulate(rows=200, missing=0, noise=0.2)[0]
    trial = withhold_variables(table[:50], table.assign(v0=table["v0"].to_numpy()[::-1])[50:])
    assert trial.failed["unwhitened"] == ["v0"]
    assert trial.verdict("unwhitened") == "better"


def test_plain_distance_ties_the_ensemble_on_complete_rows(simulate):
    table = simulate(rows=300, missing=0, noise=1)[0]
    overall = withhold_variables(table[:100], table).overall
    assert overall["plain"] == pytest.approx(overall["unwhitened"], rel=0.02)


@pytest.mark.parametrize(
    ("rows", "columns", "runs"),
    [
        (40, 4, 20),
        *(pytest.param(*each, marks=pytest.mark.slow) for each in [(40, 4, 120), (15, 2, 120)]),
    ],
)
def test_noise_is_hardly_ever_said_to_reach_beyond_its_variables(simulate, rows, columns, runs):
    tables = (simulate(rows, columns, 0, 1, 0, seed)[0] for seed in range(runs))
    trials = [withhold_variables(table, table) for table in tables]
    assert np.mean([trial.verdict("unwhitened") == "better" for trial in trials]) <= 0.025
    sizes = [trial.gains["unwhitened"] / trial.std_errors["unwhitened"] for trial in trials]
    assert 0.6 < np.std(sizes) < 1.3


@pytest.mark.parametrize(
    ("gain", "error", "verdict"),
    [
        (0.3, 0.1, "better"),
        (-0.3, 0.1, "worse"),
        (0.02, 0.005, "level"),
        (0.2, 0.1, "too few"),
        (0.5, np.nan, "too few"),
    ],
)
def test_a_trials_verdict_allows_for_chance_and_for_size(gain, error, verdict):
    overall = pd.Series({"ours": 1 - gain, "naive": 1})
    trial = Trial(
        pd.DataFrame(), overall, pd.Series({"ours": gain}), pd.Series({"ours": error}), 9, {}
    )
    assert trial.verdict("ours") == verdict


def test_distances_survive_a_site_that_is_exactly_the_average():
    table = pd.DataFrame({"x": [-2.0, 0, 2]})
    assert score_twins(fit_ppca(table), table[1:2], table).distance[1].tolist() == pytest.approx(
        [2, 0, 2]
    )
