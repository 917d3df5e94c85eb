from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from citybook import InputError
from citybook.ratings import weigh_gaps
from citybook.ratings.evaluation import sampled_mean

COUNTS = st.lists(st.integers(1, 300), min_size=2, max_size=5)


def column(counts, unrated):
    return pd.Series([*np.repeat(np.arange(len(counts)) ** 1.5, counts), *[np.nan] * unrated])


@given(COUNTS, st.integers(0, 2000), st.floats(1, 50))
def test_the_range_is_the_extremes_of_every_pattern_of_odds(counts, unrated, factor):
    gaps, means = weigh_gaps(column(counts, unrated), odds_factor=factor), []
    for odds in product([1, factor**0.5, factor], repeat=len(counts)):
        hidden = unrated * np.multiply(counts, odds) / np.dot(counts, odds)
        means.append(np.average(gaps.scale, weights=counts + hidden))
    assert (gaps.low, gaps.high) == pytest.approx((min(means), max(means)))
    curves = gaps.curves().query("factor <= @factor")["mean"]
    assert curves.between(gaps.low - 1e-9, gaps.high + 1e-9).all()


@given(COUNTS, st.integers(1, 2000), st.floats(1.1, 50))
def test_the_tipping_point_is_the_factor_that_reaches_the_benchmark(counts, unrated, factor):
    gaps = weigh_gaps(column(counts, unrated), odds_factor=factor)
    assert gaps.tipping_point(gaps.high) == pytest.approx(factor)
    assert gaps.tipping_point(gaps.low) == pytest.approx(1 / factor)
    assert np.isnan(gaps.tipping_point(gaps.bounds[1] + 1e-6))


@pytest.mark.parametrize("odds", [[4, 3, 2, 1, 1], [1, 1, 1, 3.5, 3.5], [3.5, 1, 1, 1, 3.5]])
def test_the_range_holds_the_truth_when_low_high_or_extreme_stars_go_missing(odds):
    random = np.random.default_rng(0)
    stars = pd.Series(random.choice(5, 50_000, p=[0.1, 0.1, 0.2, 0.3, 0.3]))
    gaps = weigh_gaps(stars.where(random.random(len(stars)) < 1 / (1 + np.take(odds, stars) / 2)))
    assert gaps.low < stars.mean() < gaps.high and abs(gaps.mean - stars.mean()) > 0.01


def test_words_are_refused():
    with pytest.raises(InputError, match="code_ratings"):
        weigh_gaps(pd.Series(["yes", "no", None]))


def test_a_sampled_share_has_wilsons_limits():
    limits = sampled_mean(pd.Series([1] * 3 + [0] * 17))[1:]
    assert limits == pytest.approx(proportion_confint(3, 20, alpha=0.1, method="wilson"))
