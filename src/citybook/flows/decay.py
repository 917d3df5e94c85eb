"""The shapes that the fall of trips with distance can take."""

from dataclasses import dataclass

import numpy as np

from citybook.common.arrays import Floats

SHAPES = ("exponential", "power", "curved")
_KNOT_QUANTILES = (0.05, 0.275, 0.5, 0.725, 0.95)


@dataclass(frozen=True)
class Decay:
    """Terms in a distance d: d itself, log d, or a natural cubic spline in log d.

    Under a logarithm, a distance of zero counts as `shortest`.
    """

    column: str
    shape: str
    shortest: float
    knots: tuple[float, ...]

    @classmethod
    def of(cls, column: str, shape: str, travelled: Floats) -> Decay:
        """The decay whose knots suit these distances, between places that exchange trips."""
        positive = travelled[travelled > 0]
        if shape == "exponential" or not len(positive):
            return cls(column, shape, 1.0, ())
        knots = np.unique(np.quantile(np.log(positive), _KNOT_QUANTILES).round(9))
        return cls(column, shape, positive.min() / 2, tuple(knots) if shape == "curved" else ())

    @property
    def terms(self) -> list[str]:
        """The name of each term."""
        if self.shape == "exponential":
            return [self.column]
        bends = [f"{self.column}, bend {number}" for number in range(1, len(self.knots) - 1)]
        return [f"log({self.column})", *bends]

    def columns(self, distance: Floats) -> list[Floats]:
        """The value of each term at each distance."""
        if self.shape == "exponential":
            return [distance]
        position = np.log(np.maximum(distance, self.shortest))
        if not self.knots:
            return [position]
        *earlier, last = self.knots
        beyond = np.maximum(position - last, 0) ** 3
        cubics = [
            (np.maximum(position - knot, 0) ** 3 - beyond) / (last - knot) for knot in earlier
        ]
        # These differences are straight beyond the outer knots, where the data are thin.
        return [position, *(cubic - cubics[-1] for cubic in cubics[:-1])]
