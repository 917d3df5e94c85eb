from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from citybook import InputError, taxi
from citybook.common.distributions import NegativeBinomial
from citybook.inputs.datasets import datasets
from citybook.taxi.summaries import day_part_distribution


def test_the_predictive_distribution_matches_scipy():
    mean, size = np.array([0.01, 3, 400, 2, 2e-6]), np.array([0.5, 8, 25, 1e7, 1e-5])
    ours, theirs = NegativeBinomial(mean, size), stats.nbinom(size, size / (size + mean))
    counts = np.array([0, 5, 350, 2, 1])
    assert ours.log_probability(counts) == pytest.approx(theirs.logpmf(counts), rel=1e-6)
    assert ours.at_most(counts) == pytest.approx(theirs.cdf(counts))
    for share in (0.05, 0.95):
        assert ours.quantile(share).tolist() == theirs.ppf(share).tolist()


@pytest.mark.parametrize("mean", [0.02, 1, 40])
def test_a_correct_model_covers_exactly_its_level(mean):
    model, counts = NegativeBinomial(np.array(mean), np.array(5.0)), np.arange(1000)
    covered = np.exp(model.log_probability(counts)) @ model.share_covered(counts, 0.9)
    assert covered == pytest.approx(0.9)


def test_the_extremes_and_their_scores_have_closed_forms():
    weeks = taxi.simulate_weeks(taxi.simulate_rates(2), 5)
    total, fit = weeks.counts[:4].sum(axis=0), taxi.fit_unpooled(weeks[:4])
    assert fit.mean == pytest.approx((total + 0.5) / 4)
    assert taxi.fit_pooled(weeks[:4]).mean == pytest.approx((total.sum() + 0.5) / (4 * 336))
    doubled = replace(weeks[4:], exposure=2 * weeks.exposure[4:])
    expected = stats.nbinom(total + 0.5, 4 / 6).logpmf(weeks.counts[4]).mean()
    assert taxi.score(fit, doubled)["log_score"].item() == pytest.approx(expected)
    first = fit.rates().iloc[0]
    interval = stats.gamma(total[0, 0] + 0.5, scale=1 / 4).interval(0.9)
    assert (first["rate_low"], first["rate_high"]) == pytest.approx(interval)


@pytest.mark.parametrize(
    ("mean", "dispersion", "fitted"), [(50, 0.1, 39), (50, 0.1, 6), (2, 1, 12)]
)
def test_intervals_cover_overdispersed_counts_and_their_rates(mean, dispersion, fitted):
    rates = taxi.simulate_rates(20, mean=mean)
    by_zone = dispersion * np.geomspace(0.5, 2, 20)
    weeks = taxi.simulate_weeks(rates, fitted + 13, dispersion=by_zone, seed=1)
    fit = taxi.fit_learned(weeks[:fitted])
    assert 0.88 < taxi.score(fit, weeks[fitted:])["coverage"].mean() < 0.92
    table, truth = fit.rates(), rates.T.ravel()
    assert 0.86 < ((table["rate_low"] < truth) & (truth < table["rate_high"])).mean() < 0.93
    poisson = taxi.fit_learned(weeks[:fitted], variation=False)
    assert taxi.score(poisson, weeks[fitted:])["coverage"].mean() < 0.8


@pytest.mark.parametrize("seed", range(60))
def test_the_rates_keep_the_total_however_sparse_and_bursty_the_counts(seed):
    rng = np.random.default_rng(seed)
    zones, mean, skew, dispersion = np.exp(
        rng.uniform(np.log([1, 1e-3, 0.01, 1e-3]), np.log([60, 100, 10, 50]))
    )
    rates = mean * rng.gamma(skew, 1 / skew, (168, int(zones))) * rng.gamma(0.5, 2, int(zones))
    weeks = taxi.simulate_weeks(rates, rng.integers(1, 6), dispersion=dispersion, seed=seed)
    watched = weeks.exposure * (np.arange(168) < rng.choice([3, 30, 168]))[:, None]
    weeks.counts[0, 0, 0] += 1 + rng.choice([0, 0, 500])
    weeks = replace(weeks, counts=weeks.counts * (watched > 0), exposure=watched)
    total = weeks.counts.sum()
    for options in (
        {},
        {"variation": False},
        {"grouping": "zone", "variation": False},
        {"grouping": "hour"},
    ):
        fit = taxi.fit_learned(weeks, **options)
        assert abs(fit.fitted_total - total) <= 0.02 * total + 2 * total**0.5
        assert (fit.variance > 0).all()


def test_the_product_is_the_outer_product_of_the_totals():
    weeks = taxi.simulate_weeks(taxi.simulate_rates(4, mean=100), 3)
    total = weeks.total_counts
    expected = np.outer(total.sum(axis=1), total.sum(axis=0)) / total.sum() / 3
    assert taxi.fit_product(weeks).mean == pytest.approx(expected, rel=0.01)


def test_variation_is_found_only_where_it_is():
    rates = taxi.simulate_rates(10)
    varying = taxi.estimate_variation(taxi.simulate_weeks(rates, 20, dispersion=0.2))
    assert varying.is_shown
    assert np.median(varying.dispersion) == pytest.approx(0.2, rel=0.1)
    assert not taxi.estimate_variation(taxi.simulate_weeks(rates, 20)).is_shown
    assert not taxi.estimate_variation(taxi.simulate_weeks(rates, 1, dispersion=1)).dispersion.any()


def test_the_last_quarter_has_no_say_in_any_choice():
    weeks = taxi.simulate_weeks(taxi.simulate_rates(5), 8)
    counts = weeks.counts.copy()
    counts[6:] *= 3
    plain, altered = (taxi.compare_models(w) for w in (weeks, replace(weeks, counts=counts)))
    assert (plain.grouping, plain.variation, len(plain.training)) == ("pattern", False, 6)
    assert (altered.grouping, altered.variation) == ("pattern", False)
    assert plain.scores["validation"].equals(altered.scores["validation"])
    assert taxi.gain_by_weeks(plain).equals(taxi.gain_by_weeks(altered))
    assert (altered.scores["log_score"] < plain.scores["log_score"]).all()


def test_three_weeks_cannot_be_compared():
    with pytest.raises(InputError, match="at least 4 weeks"):
        taxi.compare_models(taxi.simulate_weeks(taxi.simulate_rates(2), 3))


@pytest.mark.parametrize("name", ["manhattan-sample", "manhattan-2019"])
def test_the_default_model_beats_the_others_on_real_weeks(name, request):
    if name == "manhattan-2019":
        request.getfixturevalue("published")
    values = datasets()[name].open()
    reading = {k: values[k] for k in ("time", "zone", "count", "zones", "timezone") if k in values}
    comparison = taxi.compare_models(taxi.count_pickups(values["data"], **reading).weeks)
    rivals = comparison.scores.loc[["pooled", "unpooled", "published"]]
    assert (rivals["shortfall"] > 2 * rivals["std_error"]).all()
    assert {comparison.against(name).outcome for name in rivals.index} == {"better"}
    if name == "manhattan-sample":
        scores = comparison.scores["log_score"]
        assert scores["published"] < scores["unpooled"] - 0.02 < scores["raised floor"]
    assert comparison.variation == (name == "manhattan-2019")
    assert len(comparison.weekly.loc[comparison.grouping]) == 14


def test_predicted_shares_by_part_of_the_day_match_simulated_ones():
    fit = taxi.fit_unpooled(taxi.simulate_weeks(taxi.simulate_rates(1, mean=30), 200))
    shares = day_part_distribution(fit, 0)
    assert shares.groupby("part")["predicted"].sum().tolist() == pytest.approx([1] * 5)
    assert shares["predicted"].tolist() == pytest.approx(shares["observed"].tolist(), abs=0.02)
