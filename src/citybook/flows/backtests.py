"""Forecast spells inside the record, each from what came before it, and learn from the misses.

Nothing in a backtest has seen its own spell. Its half-lives and its drift come from the backtests
before it, just as those of the final forecast come from them all.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats, Integers
from citybook.common.results import LEVEL
from citybook.flows.dispersion import caution, counts, interval
from citybook.flows.shares import Estimate, Past
from citybook.flows.volume import HALF_LIVES, Volume, forecast_volume

_DRIFTS = np.append(0, np.geomspace(0.01, 3, 15))
_MOST_CASES, _FEWEST_BUSY = 250, 10


@dataclass
class Lessons:
    """What the backtests so far say about one level: pairs, or places."""

    losses: Floats = field(default_factory=lambda: np.zeros(len(HALF_LIVES)))
    covered: Floats = field(default_factory=lambda: np.zeros(len(_DRIFTS)))
    tests: int = 0
    typical: float = 0.0

    @property
    def drift(self) -> float:
        """The least drift with which the intervals would have held nine counts in ten."""
        if not self.tests:
            return np.nan
        return float(np.interp(LEVEL, np.maximum.accumulate(self.covered) / self.tests, _DRIFTS))

    @property
    def choice(self) -> int:
        """The half-life that has done best."""
        if np.ptp(self.losses) > 1e-6 * self.losses.min():
            return int(self.losses.argmin())
        if not self.tests:
            return HALF_LIVES.index(1)
        # One step of history cannot compare half-lives, but can show that change outweighs luck.
        return 0 if self.drift**2 * self.typical > 1 else -1

    def learn(self, tried: list[Floats], actual: Floats, cases: Integers, unknown: Floats) -> None:
        """Score each half-life's shares, and each drift around the chosen ones on some `cases`."""
        known = ~np.isnan(actual)
        if not (len(cases) and (total := actual[known].sum()) > 0):
            return
        means = [share * total / max(share[known].sum(), 1e-300) for share in tried]
        mean = means[self.choice][cases]
        self.covered += (
            counts(mean, unknown + _DRIFTS[:, None] ** 2)
            .share_covered(actual[cases], LEVEL)
            .mean(1)
        )
        self.losses += [np.square(one - actual)[known].sum() / total**2 for one in means]
        self.tests, self.typical = self.tests + 1, float(np.median(mean))


@dataclass(frozen=True)
class Attempt:
    """A forecast: the `volume`, and shares by each half-life, of which the lessons choose one."""

    past: Past
    volume: Volume
    places: Estimate
    pairs: tuple[Floats, Floats, Floats]
    drift: dict[str, float]
    half_lives: dict[str, float]

    def unknown(self, rows: Integers) -> Floats:
        """The variance of these pairs' log shares that counting leaves."""
        layout, variance = self.past.record.layout, self.places.variance
        ends = variance[layout.origin[rows]] + variance[layout.destination[rows] + layout.origins]
        return self.past.pair_variance(self.pairs[1][rows], self.pairs[2][rows], ends)


@dataclass
class Backtester:
    """Tests itself on spells of `window` steps, and forecasts with what it has learned."""

    window: int
    pairs: Lessons = field(default_factory=Lessons)
    places: Lessons = field(default_factory=Lessons)

    def attempt(self, past: Past, future: pd.Series) -> Attempt:
        """Forecast the steps in `future`. The drift is missing until there has been a backtest."""
        volume, horizon = forecast_volume(past.record, past.at, self.window, future), future.sum()
        lives = {"total": volume.half_life} | {
            name: HALF_LIVES[lessons.choice] * horizon
            for name, lessons in (("place", self.places), ("pair", self.pairs))
        }
        places = past.places(lives["place"])
        shared = volume.variance * caution(volume.windows)
        if volume.windows < 2:  # one change of the total may be small by chance
            shared = np.maximum(shared, self.places.drift**2)
        # If log rates wander at random, their variance grows in proportion to the time ahead.
        further = max(horizon / (self.window * past.record.days.median()), 1)
        own = {"pair": self.pairs.drift, "place": self.places.drift, "total": 0}
        drift = {name: float(np.sqrt((sd**2 + shared) * further)) for name, sd in own.items()}
        return Attempt(past, volume, places, past.pairs(lives["pair"], places), drift, lives)

    def test(self, past: Past) -> dict[str, object]:
        """Forecast the next `window` steps, score that beside the simple rule, and learn."""
        record, layout = past.record, past.record.layout
        future = record.days.iloc[past.at : past.at + self.window]
        made, during = self.attempt(past, future), record.days.index.isin(future.index) * 1.0
        scored = past.live & (record.missing @ during == 0)
        actual = np.where(scored, record.trips @ during, np.nan)
        mean, last = made.volume.total * made.pairs[0], past.last(self.window, future.sum())
        busy = busiest(np.where(scored, mean, 0))
        busy = busy[:: 1 + len(busy) // _MOST_CASES]
        ends, actual_ends = (layout.totals(np.where(scored, v, 0)) for v in (mean, actual))
        active = np.flatnonzero(ends > 0)
        active = active[:: 1 + len(active) // _MOST_CASES]
        unknown, whole = made.unknown(busy), record.totals @ during
        total = counts(np.array([made.volume.total]), made.drift["total"] ** 2)
        compared = scored & ~np.isnan(last)
        row = {
            "start": future.index[0],
            "days": future.sum(),
            "actual": whole,
            "forecast": made.volume.total,
            **{end: bound[0] for end, bound in interval(total).items()},
            "last": np.nansum(last),
            "rmse": _root_mean_square((mean - actual)[compared]),
            "rmse_last": _root_mean_square((last - actual)[compared]),
            "pairs": len(busy),
            "pairs_covered": _covered(mean[busy], unknown + made.drift["pair"] ** 2, actual[busy]),
            "places": len(active) / 2,
            "places_covered": _covered(
                ends[active],
                made.places.variance[active] + made.drift["place"] ** 2,
                actual_ends[active],
            ),
        }
        lives = np.array(HALF_LIVES) * future.sum()
        tried = [past.pairs(life, made.places)[0] for life in lives]
        self.pairs.learn(tried, actual, busy, unknown)
        self.places.learn(
            [past.places(life).share for life in lives],
            np.where(ends > 0, actual_ends, np.nan),
            active,
            made.places.variance[active],
        )
        return row


def busiest(forecast: Floats) -> Integers:
    """The busy pairs: the tenth, of those with a forecast, whose forecasts are largest."""
    some = int((forecast > 0).sum())
    return np.argsort(-forecast, kind="stable")[: min(max(some // 10, _FEWEST_BUSY), some)]


def _covered(mean: Floats, variance: Floats, actual: Floats) -> float:
    covered = counts(mean, variance).share_covered(actual, LEVEL)
    return float(covered.mean()) if len(covered) else np.nan


def _root_mean_square(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan
