"""R-hat and effective sample size, after Vehtari and others (2021), for many quantities at once."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from citybook.common.arrays import Floats


def convergence(draws: pd.DataFrame) -> pd.DataFrame:
    """`mean`, `sd`, `r_hat` and `ess` for each column of draws indexed by `chain` and `draw`.

    R-hat is the greater of the rank-normalised split R-hat of the draws and of their distances
    from the median. The effective sample size is that of the bulk.
    """
    chains = draws.index.get_level_values("chain").nunique()
    values = draws.sort_index().to_numpy().reshape(chains, -1, draws.shape[1])
    half = values.shape[1] // 2
    halves = np.concatenate([values[:, :half], values[:, -half:]])
    bulk = _normal_scores(halves)
    tails = _normal_scores(np.abs(halves - np.median(halves, axis=(0, 1))))
    # A quantity that never moves has neither statistic.
    with np.errstate(invalid="ignore", divide="ignore"):
        r_hat, ess = np.fmax(_r_hat(bulk), _r_hat(tails)), _effective_size(bulk)
    return pd.DataFrame({"mean": draws.mean(), "sd": draws.std(), "r_hat": r_hat, "ess": ess})


def _normal_scores(values: Floats) -> Floats:
    ranks = pd.DataFrame(values.reshape(-1, values.shape[2])).rank().to_numpy()
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(values.shape)


def _variances(values: Floats) -> tuple[Floats, Floats]:
    """The variance within chains, and the estimate of the whole variance."""
    length = values.shape[1]
    within = values.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (length - 1) / length + values.mean(axis=1).var(axis=0, ddof=1)


def _r_hat(values: Floats) -> Floats:
    within, whole = _variances(values)
    return np.sqrt(whole / within)


def _effective_size(values: Floats) -> Floats:
    """Geyer's initial monotone sequence: add pairs of autocorrelations while they are positive."""
    chains, length, _ = values.shape
    spectrum = np.fft.rfft(values - values.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariance = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), axis=0)[:length] / length
    within, whole = _variances(values)
    correlation = 1 - (within - covariance) / whole
    correlation[0] = 1
    pairs = correlation[: length - 1 : 2] + correlation[1::2]
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum(axis=0) - 1
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))
