"""How trips divide among places and among pairs, with recent trips counting for more."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats, Integers
from citybook.flows.balancing import furness
from citybook.flows.dispersion import LARGEST_SIZE, log_variance
from citybook.flows.effects import Mask
from citybook.flows.multilevel import MultilevelFit
from citybook.flows.record import Record

_LONG_RUN_TRIPS = 2  # keeps a place that has been quiet of late from a share of zero


@dataclass(frozen=True)
class Estimate:
    """Shares of all trips, and the variance of their logarithms that counting leaves."""

    share: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class Past:
    """The steps of a record before `at`, and the multilevel `model` of all their trips.

    `table` is what the model was fitted to. Its `exposure` is the number of trips that were made
    anywhere while the pair was open, so the model's rates are shares of all trips.
    """

    record: Record
    at: int
    opened: Integers
    closed: Mask
    table: pd.DataFrame
    model: MultilevelFit

    @classmethod
    def of(
        cls,
        record: Record,
        at: int,
        pairs: pd.DataFrame,
        fit: Callable[[pd.DataFrame], MultilevelFit],
    ) -> Past:
        opened, closed = record.spells(at)
        before = record.weights(at, np.inf)
        exposure, _ = record.exposure(before * record.totals, opened)
        table = pairs.assign(count=record.trips @ before, exposure=exposure)
        return cls(record, at, opened, closed, table, fit(table))

    @cached_property
    def open(self) -> Mask:
        """The places that have had trips, and have not closed."""
        return (self.opened < self.at) & ~self.closed

    @cached_property
    def live(self) -> Mask:
        """The pairs of such places."""
        return self.open[self.record.layout.origin] & self.open[self.record.layout.destination]

    @cached_property
    def modelled(self) -> Floats:
        """Each pair's share by the model alone."""
        return np.nan_to_num(self.model.predict(self.table.assign(exposure=1.0)).to_numpy())

    def places(self, half_life: float) -> Estimate:
        """Each place's share of the departures, and then of the arrivals."""
        (trips, seen), (ever, always) = map(self._ends, (half_life, np.inf))
        trips += _LONG_RUN_TRIPS
        share = trips * ever / np.maximum(seen * ever + _LONG_RUN_TRIPS * always, 1e-300)
        sides = share.reshape(2, -1) * self.open
        return Estimate((sides / sides.sum(axis=1, keepdims=True)).ravel(), 1 / trips)

    def pairs(self, half_life: float, places: Estimate) -> tuple[Floats, Floats, Floats]:
        """Each pair's discounted count, shrunk toward the model and balanced to the places' shares.

        With the share come the count that lies behind it, and the weight that this count gets.
        """
        record, layout, size = self.record, self.record.layout, min(self.model.size, LARGEST_SIZE)
        weights = record.weights(self.at, half_life)
        count = record.trips @ weights
        exposure = record.exposure(weights * record.totals, self.opened)[0]
        expected = self.modelled * exposure
        weight, blend = expected / (expected + size), (count + size) / (expected + size)
        # Blending moves each place's total a little. The least certain pairs give it back.
        for codes in (layout.origin, layout.destination + layout.origins):
            excess = layout.totals(expected * blend - count)
            give = layout.totals(expected * blend * (1 - weight)) + 1e-9
            blend *= np.exp((weight - 1) * np.clip(excess / give, -0.5, 0.5)[codes])
        seed = self.live * self.modelled * blend
        factors, _ = furness(layout.matrix(seed), places.share, 1e-4, 25)
        share = seed * factors[layout.origin] * factors[layout.destination + layout.origins]
        return share / max(share.sum(), 1e-300), count + size, weight

    def pair_variance(self, count: Floats, weight: Floats, ends: Floats) -> Floats:
        """What is unknown of a pair's own multiplier, and of the places at its `ends`."""
        return log_variance(count) + (1 - weight) ** 2 * ends

    def last(self, steps: int, days: float) -> Floats:
        """The simple rule: each pair's count in the latest steps, scaled to so many days."""
        latest = np.zeros(len(self.record.days))
        latest[max(self.at - steps, 0) : self.at] = 1
        watched, _ = self.record.exposure(latest * self.record.days.to_numpy(), self.opened)
        return self.record.trips @ latest * days / np.where(watched > 0, watched, np.nan)

    def _ends(self, half_life: float) -> tuple[Floats, Floats]:
        weights = self.record.weights(self.at, half_life)
        _, seen = self.record.exposure(weights * self.record.totals, self.opened)
        return self.record.ends @ weights, np.tile(seen, 2)
