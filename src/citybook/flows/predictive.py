"""Predictive checks: do tables drawn from a model look like the table that it was fitted to?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from citybook.common.arrays import Floats
from citybook.flows.fits import FlowFit
from citybook.flows.gravity import GravityFit

_MOST_BANDS = 13


@dataclass(frozen=True)
class PredictiveCheck:
    """`shares` gives the share of pairs in each band of counts, indexed by the band's least count.

    Its columns are `actual`, `fitted` (the point predictions), and the `low`, `middle` and `high`
    of the `draws` replicates: their 5th percentile, mean and 95th. The band -1 is for negative
    values. `mismatch` is the share of a typical replicate's pairs that would have to change band
    for it to match the data, and `noise` is the same between two replicates.
    """

    shares: pd.DataFrame
    mismatch: float
    noise: float
    draws: int

    @property
    def looks_alike(self) -> bool:
        """Whether the data differ from a replicate by little more than replicates do."""
        return bool(self.mismatch <= max(1.5 * self.noise, self.noise + 0.02))


def count_bands(largest: float) -> Floats:
    """The least count of each band: -1 for negative values, 0, 1, 2, 4, 8 or wider steps."""
    base = next(b for b in (2, 3, 4, 10, 100, 1e6) if b ** (_MOST_BANDS - 1) > largest or b == 1e6)
    powers = int(np.log(max(largest, 4)) / np.log(base) + 1e-9) + 1
    return np.concatenate([[-1, 0], float(base) ** np.arange(powers)])


def band_shares(values: ArrayLike, bands: Floats) -> Floats:
    """The share of the values, rounded to whole numbers, in each band."""
    known = np.asarray(values, float)
    band = np.searchsorted(bands[1:] - 0.5, known[~np.isnan(known)], side="right")
    return np.bincount(band, minlength=len(bands)) / max(len(band), 1)


def predictive_check(fit: FlowFit, table: pd.DataFrame, *, seed: int = 0) -> PredictiveCheck:
    """Compare the distribution of the fitted table's counts with that of the fit's replicates.

    There are 200 replicates. A large table gets fewer, down to 10, since they barely differ.

    >>> from citybook.flows import fit_linear, simulate_flows
    >>> table = simulate_flows(20)
    >>> line = fit_linear(table, count="count", origin="origin", destination="destination")
    >>> predictive_check(line, table).looks_alike
    False
    """
    count = fit.sample.count
    draws = int(np.clip(1_000_000 // len(count), 10, 200))
    bands = count_bands(count.max())
    drawn = np.array(
        [band_shares(one, bands) for one in fit.simulate(draws, seed=seed).to_numpy().T]
    )
    actual = band_shares(count, bands)
    shares = {
        "actual": actual,
        "fitted": band_shares(fit.predict(table).iloc[fit.sample.position], bands),
        "low": np.quantile(drawn, 0.05, axis=0),
        "middle": drawn.mean(axis=0),
        "high": np.quantile(drawn, 0.95, axis=0),
    }
    mismatch, noise = (
        np.abs(gap).sum(axis=1).mean() / 2 for gap in (drawn - actual, np.diff(drawn, axis=0))
    )
    return PredictiveCheck(
        pd.DataFrame(shares, pd.Index(bands, name="least")), mismatch, noise, draws
    )


def variance_by_mean(fit: GravityFit, groups: int = 14) -> pd.DataFrame:
    """The `mean` and the squared error, `variance`, of equal groups of pairs, by fitted mean."""
    mean, count = fit.solution.mean, fit.solution.count
    rows = pd.DataFrame({"mean": mean, "variance": (count - mean) ** 2})[
        mean >= min(0.1, mean.mean())
    ]
    groups = int(np.clip(len(rows) // 8, 1, groups))
    return rows.groupby((rows["mean"].rank(method="first") - 1) * groups // len(rows)).mean()


def observed_decay(
    fit: GravityFit, table: pd.DataFrame, reference: float, groups: int = 16
) -> pd.DataFrame:
    """The data's decay, in bands of `distance`: a fit's curve, times actual over fitted."""
    design = fit.sample.design
    assert design.decay is not None
    rows = (
        pd.DataFrame(
            {
                "distance": table[design.decay.column],
                "count": table[design.count],
                "fitted": fit.predict(table),
            }
        )[~design.ends(table).round_trip]
        .query("distance > 0 and fitted > 0")
        .dropna()
    )
    travelled = np.log(rows.loc[rows["count"] > 0, "distance"])
    if travelled.empty:
        return pd.DataFrame(columns=["distance", "ratio"], dtype=float)
    edges = np.linspace(travelled.min(), travelled.max() + 1e-9, groups + 1)
    bands = rows.groupby(np.digitize(np.log(rows["distance"]), edges))
    totals, middle = bands[["count", "fitted"]].sum(), bands["distance"].median()
    ratio = (
        fit.decay_curve(middle, reference=reference).to_numpy() * totals["count"] / totals["fitted"]
    )
    return pd.DataFrame({"distance": middle, "ratio": ratio})[
        totals["count"] >= min(10, totals["count"].max())
    ]
