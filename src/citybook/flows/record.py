"""A record of trips, step by step, and when each of its places was open.

A step is a day, or a longer spell if the input has totals by month or year. A table with no dates
has a step for each column of counts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from citybook.common.arrays import Floats, Integers
from citybook.flows.effects import Layout, Mask

_CHANCE = 1e-6
_SHORTEST_CLOSURE = 3  # days: longer than a weekend


@dataclass(frozen=True, eq=False)
class Record:
    """`trips` has a row for each pair in `layout` and a column for each step.

    `days` is each step's length, indexed by its first day if there are dates. `missing` marks the
    counts that the input leaves blank.
    """

    layout: Layout
    trips: sparse.csr_array
    missing: sparse.csr_array
    days: pd.Series

    @classmethod
    def of(
        cls,
        pairs: pd.DataFrame,
        places: int,
        trips: sparse.csr_array | None,
        days: pd.Series | None,
    ) -> Record:
        """`pairs` has its ends as positions. Without dated `trips`, its counts are the steps."""
        layout = Layout(pairs["origin"].to_numpy(), pairs["destination"].to_numpy(), places, places)
        if trips is not None and days is not None:
            return cls(layout, trips, sparse.csr_array(trips.shape), days)
        counts = pairs.filter(["count", "next_count"])
        counts = counts.loc[:, counts.sum() > 0].to_numpy(float)
        known, blank = (
            sparse.csr_array(v) for v in (np.nan_to_num(counts), np.isnan(counts) * 1.0)
        )
        return cls(layout, known, blank, pd.Series(np.ones(counts.shape[1], int)))

    @property
    def dated(self) -> bool:
        """Whether the steps have dates."""
        return isinstance(self.days.index, pd.DatetimeIndex)

    @property
    def daily(self) -> bool:
        """Whether each step is one dated day."""
        return self.dated and bool((self.days == 1).all())

    @cached_property
    def totals(self) -> Floats:
        """The trips in each step."""
        return np.asarray(self.trips.sum(axis=0))

    @cached_property
    def ends(self) -> Floats:
        """Each place's departures in each step, and below them each place's arrivals."""
        layout, pairs = self.layout, np.arange(self.trips.shape[0])
        place = np.concatenate([layout.origin, layout.destination + layout.origins])
        shape = layout.effects, len(pairs)
        touches = sparse.csr_array((np.ones(len(place)), (place, np.tile(pairs, 2))), shape)
        return (touches @ self.trips).toarray()

    @cached_property
    def middles(self) -> Floats:
        """The middle of each step, in days from the start of the record. Gaps count."""
        starts = self.days.index - self.days.index[0]
        return np.asarray(starts.days if self.dated else starts) + self.days.to_numpy() / 2

    def weights(self, at: int | Integers, half_life: float) -> Floats:
        """How much each step counts, looking back from just before the step `at`."""
        age = np.subtract.outer(self.middles[at - 1], self.middles)
        return (age >= 0) * 0.5 ** (np.maximum(age, 0) / half_life)

    def spells(self, at: int) -> tuple[Integers, Mask]:
        """The step in which each place opened, and whether it has closed, by the trips before `at`.

        A silence at either end is taken to be real if, at a steady share of all trips, its chance
        is under one in a million. A closure must also be twice as long as any earlier silence.
        A place with no trips at all opens at `at`.
        """
        own = np.add(*np.split(self.ends[:, :at], 2))
        passed, active = np.append(0, self.totals[:at].cumsum()), own > 0
        first, after = active.argmax(axis=1), at - active[:, ::-1].argmax(axis=1)

        def too_long(silence: Floats, whole: Floats) -> Mask:
            return (1 - silence / np.maximum(whole, 1e-300)) ** own.sum(axis=1) < _CHANCE

        opened = np.where(too_long(passed[first], passed[-1]), first, 0)
        latest = np.maximum.accumulate(active * passed[1:], axis=1)
        longest = ((passed[1:-1] - latest[:, :-1]) * (active[:, 1:] & (latest[:, :-1] > 0))).max(
            axis=1, initial=0
        )
        silence, elapsed = passed[-1] - passed[after], np.append(0, self.days.iloc[:at].cumsum())
        closed = too_long(silence, passed[-1] - passed[opened]) & (silence > 2 * longest)
        closed &= (elapsed[-1] - elapsed[after] >= _SHORTEST_CLOSURE) | (not self.dated)
        return np.where(active.any(axis=1), opened, at), closed

    def exposure(self, per_step: Floats, opened: Integers) -> tuple[Floats, Floats]:
        """The sum of `per_step` over the steps in which each pair, and each place, was observed."""
        onward = np.append(per_step[::-1].cumsum()[::-1], 0)
        since = np.maximum(opened[self.layout.origin], opened[self.layout.destination])
        return np.maximum(onward[since] - self.missing @ per_step, 0), onward[opened]
