"""The primer's arithmetic is typed, so that it can be followed by hand. This redoes it."""

import numpy as np
from scipy import stats

from citybook.common.resources import shipped_book


def test_every_number_in_the_primer():
    text = " ".join((shipped_book() / "chapters/primer.md").read_text(encoding="utf-8").split())
    counts, later = np.array([3, 1, 4, 2]), np.array([1, 3])
    likelihoods = {rate: stats.poisson.pmf(counts, rate).prod() for rate in (1, 2, 2.5, 3, 5)}
    error = np.sqrt(counts.mean() / len(counts))
    prior, posterior = stats.gamma(3, scale=1 / 2), stats.gamma(3 + counts.sum(), scale=1 / 6)
    predictive, misses = stats.nbinom(13, 6 / 7), later - posterior.mean()
    expected = [
        *(f"| {rate:.1f} | {p:.5f} | {np.log(p):.2f} |" for rate, p in likelihoods.items()),
        f"or {error:.2f}.",
        "roughly {:.1f} to {:.1f}".format(*stats.norm.interval(0.9, 2.5, error)),
        "between {:.1f} and {:.1f}".format(*prior.interval(0.9)),
        f"or {posterior.mean():.2f},",
        f"or {103 / 42:.2f}.",
        "from {:.1f} to {:.1f}".format(*posterior.interval(0.9)),
        "of {:.0f} to {:.0f} pickups".format(*predictive.interval(0.9)),
        f"| {np.abs(misses).mean():.2f} |",
        f"| {np.sqrt(np.mean(misses**2)):.2f} |",
        f"| {predictive.logpmf(later).mean():.2f} |",
    ]
    assert [phrase for phrase in expected if phrase.replace("-", "−") not in text] == []
