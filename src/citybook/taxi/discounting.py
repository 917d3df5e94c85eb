"""Sums that forget, and the ratios made from them. Arrays are by day, hour and zone."""

import numpy as np
from numpy.typing import NDArray

from citybook.common.arrays import Floats


class Sums:
    """Discounted counts (S) and exposure (N)."""

    def __init__(self, shape: tuple[int, ...], memory: float) -> None:
        self.counts, self.exposure = np.zeros((2, *shape), np.float32)
        self.memory = memory

    def add(self, counts: Floats, exposure: Floats) -> None:
        """Discount what came before, and add a week."""
        self.counts = self.memory * self.counts + counts
        self.exposure = self.memory * self.exposure + exposure

    def forget(self, where: NDArray[np.bool_]) -> None:
        """Start all but afresh in these zones, or on these days in them."""
        if where.any():
            kept = np.where(where, np.float32(0.02), np.float32(1))
            self.counts, self.exposure = kept * self.counts, kept * self.exposure


def shrunk_ratio(observed: Floats, expected: Floats, concentration: float) -> Floats:
    """The posterior mean of an effect whose prior is Gamma(concentration, concentration)."""
    return (concentration + observed) / (concentration + expected)


def by_zone(values: Floats) -> Floats:
    """Each zone's sum."""
    return values.reshape(-1, values.shape[-1]).sum(axis=0)


def over_zones(values: Floats) -> Floats:
    """The sum of all zones, in a shape that broadcasts over them."""
    return values.sum(axis=-1, keepdims=True)


def with_neighbours(values: Floats) -> Floats:
    """Each hour, with half of the hour before and half of the hour after."""
    total = values.copy()
    total[..., 1:, :] += 0.5 * values[..., :-1, :]
    total[..., :-1, :] += 0.5 * values[..., 1:, :]
    return total
