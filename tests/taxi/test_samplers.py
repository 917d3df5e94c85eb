import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal, special

from citybook import InputError, taxi
from citybook.taxi import published, sampler
from citybook.taxi.fits import convergence, draws_frame

HERE = Path(__file__).parent
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def totals():
    """The counts that JAGS saw, as one week with an exposure of three."""
    counts = pd.read_csv(HERE / "jags-counts.csv").to_numpy(dtype=np.int32)[None]
    zones = pd.Index(list("abcd"))
    return taxi.Weeks(pd.DatetimeIndex(["2024-01-01"]), zones, counts, np.full(counts.shape, 3.0))


def assert_agrees(model, node, means, sds=None):
    answers = pd.read_csv(HERE / "jags-answers.csv").query("model == @model")
    theirs = answers[answers["node"].str.startswith(f"{node}[")]
    errors = (np.ravel(means, "F") - theirs["mean"]) / theirs["sd"]
    assert (errors.abs() < 5 * np.sqrt(1 / theirs["ess"] + 1 / 500)).all()
    if sds is not None:
        assert np.sqrt((errors**2).mean()) < 0.08
        assert (np.ravel(sds, "F") / theirs["sd"]).mean() == pytest.approx(1, abs=0.02)


def test_the_published_posterior_agrees_with_jags(totals):
    fit = taxi.fit_published(totals, alpha=2)
    assert_agrees("published", "lambda", fit.mean, np.sqrt(fit.variance))
    for node in ("beta", "b"):
        draws = fit.draws.filter(regex=rf"^{node}\[")
        assert_agrees("published", node, draws.mean(), draws.std())


def test_the_learned_posterior_agrees_with_jags(totals):
    fit = taxi.fit_learned(totals, variation=False, draws=600)
    assert_agrees("learned", "lambda", fit.mean, np.sqrt(fit.variance))
    assert_agrees("learned", "k", fit.draws.iloc[:, :4].mean())
    assert fit.convergence["r_hat"].max() < 1.05
    quick = taxi.fit_learned(totals, variation=False)
    assert np.sqrt(np.mean((quick.mean - fit.mean) ** 2 / fit.variance)) < 0.15


@pytest.mark.parametrize(
    ("model", "replicates"),
    [("published", 5000), ("pattern", 400)]
    + [pytest.param(name, 3000, marks=slow) for name in ("hour", "zone", "both")],
)
def test_calibration_ranks_are_uniform(model, replicates):
    assert taxi.calibrate(model, replicates=replicates, seed=1).p_value > 0.001


@slow
def test_the_richest_model_is_calibrated_over_thousands_of_replicates():
    assert taxi.calibrate("pattern", replicates=3000, thinning=100, seed=1).p_value > 0.001


@pytest.mark.parametrize("model", ["published", "pattern"])
def test_a_miscounted_exposure_fails_calibration(model):
    assert taxi.calibrate(model, exposure_error=1).p_value < 1e-4


def test_forgetting_the_group_size_fails_calibration(monkeypatch):
    def draw_b(group_size, beta_sum, prior, rng):
        return rng.gamma(prior.p + prior.a, 1 / (prior.q + beta_sum))

    monkeypatch.setattr(published, "draw_b", draw_b)
    assert taxi.calibrate("published", replicates=5000).p_value < 1e-6


def test_forgetting_the_hastings_ratio_fails_calibration(monkeypatch):
    monkeypatch.setattr(sampler, "_log_gamma", lambda value, shape, rate: 0 * value)
    assert taxi.calibrate("both", replicates=400).p_value < 1e-6


def test_chosen_parameters_are_recovered():
    recovery = taxi.recover_parameters()
    summary = recovery.fit.convergence
    betas = ((summary["mean"] - recovery.truth) / summary["sd"]).filter(like="beta")
    assert recovery.coverage == pytest.approx(0.9, abs=0.02)
    assert (betas.abs() < 1.645).mean() == pytest.approx(0.9, abs=0.07)


@pytest.mark.parametrize("seed", [*range(5), *(pytest.param(s, marks=slow) for s in range(5, 30))])
def test_the_updates_agree_with_the_sampler_across_sizes_rates_and_spreads(seed):
    rng = np.random.default_rng(seed)
    zones, weeks, mean, dispersion = np.exp(
        rng.uniform(np.log([3, 2, 0.1, 1e-3]), np.log([25, 40, 300, 1]))
    )
    rates = taxi.simulate_rates(int(zones), mean=mean, seed=seed) ** rng.uniform(0.5, 1.5)
    counts = taxi.simulate_weeks(rates, int(weeks), dispersion=dispersion, seed=seed)
    grouping = ["pattern", "both", "pattern", "zone", "hour"][seed % 5]
    quick = taxi.fit_learned(counts, grouping=grouping)
    sampled = taxi.fit_learned(counts, grouping=grouping, chains=1, draws=250)
    assert np.sqrt(np.mean((quick.mean - sampled.mean) ** 2 / sampled.variance)) < 0.2
    assert np.sqrt(np.median(quick.variance / sampled.variance)) == pytest.approx(1, abs=0.12)


def test_a_fit_by_updates_gives_draws_when_asked():
    fit = pickle.loads(
        pickle.dumps(taxi.fit_learned(taxi.simulate_weeks(taxi.simulate_rates(2), 4)))
    )
    assert len(fit.draws) == 1200
    assert fit.convergence.filter(like="rate", axis=0)["r_hat"].max() < 1.05


def test_the_learned_model_finds_the_concentrations():
    weeks = taxi.simulate_weeks(taxi.simulate_rates(30), 10, seed=1)
    for options in ({}, {"chains": 1, "draws": 150}):
        means = taxi.fit_learned(weeks, **options).hyperparameters
        assert means[["k", "kappa[pattern]"]].tolist() == pytest.approx([30, 10], rel=0.15)


def test_the_interpolated_terms_are_exact():
    counts = np.random.default_rng(0).gamma(0.3, 5000, (1, 168, 20))
    k = np.geomspace(0.1, 1000, 23)[:, None, None]
    exact = (special.gammaln(k + counts) - special.gammaln(k) + k * np.log(k)).sum(axis=(1, 2))
    terms = sampler._interpolated_log_gamma_terms(counts)(k).ravel()
    assert terms == pytest.approx(exact, abs=1e-4)


def test_convergence_statistics_match_an_autoregression():
    noise = np.random.default_rng(0).normal(size=(5000, 4, 3))
    noise[..., 1] = signal.lfilter([1], [1, -0.8], noise[..., 1], axis=0)
    noise[:, 0, 2] += 2
    summary = convergence(draws_frame(noise, ["free", "sticky", "apart"]))
    assert summary["ess"][:2].tolist() == pytest.approx([20_000, 20_000 / 9], rel=0.15)
    assert summary["r_hat"][:2].max() < 1.01 < 1.2 < summary.loc["apart", "r_hat"]


def test_a_single_chain_that_drifts_is_seen_to():
    noise = np.random.default_rng(0).normal(size=(1001, 1, 2))
    noise[500:, 0, 1] += 2
    r_hat = convergence(draws_frame(noise, ["level", "drifting"]))["r_hat"]
    assert r_hat["level"] < 1.01 < 1.2 < r_hat["drifting"]


def test_a_seed_fixes_the_draws(totals):
    runs = [taxi.fit_learned(totals, draws=5, warmup=5, seed=seed).draws for seed in (1, 1, 2)]
    assert runs[0].equals(runs[1])
    assert not runs[0].equals(runs[2])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"draws": 10**8}, "at most 25,000"), ({"grouping": "zones"}, 'Did you mean "zone"')],
)
def test_bad_options_are_refused(totals, options, message):
    with pytest.raises(InputError, match=message):
        taxi.fit_learned(totals, **options)
