"""From a labelled table to the arrays that a model is fitted on. Input is validated here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError
from citybook.common.validation import check_choice
from citybook.flows.decay import SHAPES, Decay
from citybook.flows.effects import Layout, Mask
from citybook.inputs.columns import require_columns

CONSTANT, ROUND_TRIP = "Constant", "Round trip"


def numbers(table: pd.DataFrame, column: str, *, negative: bool = True) -> Floats:
    """A column as finite or missing numbers."""
    require_columns(table.columns, [column], "The table")
    try:
        values = table[column].to_numpy(dtype=float, na_value=np.nan)
    except TypeError, ValueError:
        raise InputError(
            f'Column "{column}" should hold numbers. Give a category as columns of 0 and 1.'
        ) from None
    faults = [("infinite", np.isinf(values), "Correct them, or make them missing.")]
    if not negative:
        faults.append(("negative", values < 0, "Values must be zero or more."))
    for kind, wrong, remedy in faults:
        if many := int(wrong.sum()):
            first = wrong.argmax()
            raise InputError(
                f'Column "{column}" has {many:,} {kind} value{"s" * (many > 1)} '
                f"(first: {values[first]:g}, row {table.index[first]}). {remedy}"
            )
    return values


@dataclass(frozen=True)
class Ends:
    """Each row's origin and destination, as positions in the lists of them: -1 if missing."""

    origin: Integers
    destination: Integers
    origins: pd.Index
    destinations: pd.Index

    @classmethod
    def of(cls, table: pd.DataFrame, origin: str, destination: str) -> Ends:
        require_columns(table.columns, [origin, destination], "The table")
        (start, origins), (end, destinations) = (
            pd.factorize(table[column]) for column in (origin, destination)
        )
        return cls(start, end, pd.Index(origins.tolist()), pd.Index(destinations.tolist()))

    @cached_property
    def round_trip(self) -> Mask:
        """The rows that end where they start."""
        same = np.append(self.destinations.get_indexer(self.origins), -1)[self.origin]
        return (same == self.destination) & (same >= 0)

    def among(self, origins: pd.Index, destinations: pd.Index) -> tuple[Integers, Integers]:
        """The same ends as positions in other lists: -1 if not there."""
        return (
            np.append(origins.get_indexer(self.origins), -1)[self.origin],
            np.append(destinations.get_indexer(self.destinations), -1)[self.destination],
        )


@dataclass(frozen=True)
class PairDesign:
    """Which columns a model reads, and the terms that it makes of them."""

    count: str
    origin: str
    destination: str
    predictors: tuple[str, ...]
    exposure: str | None
    decay: Decay | None = None
    round_trips: bool = False

    @property
    def terms(self) -> list[str]:
        """The name of each term."""
        distance = self.decay.terms if self.decay else []
        return [*distance, *[ROUND_TRIP] * self.round_trips, *self.predictors]

    def ends(self, table: pd.DataFrame) -> Ends:
        """Each row's origin and destination."""
        return Ends.of(table, self.origin, self.destination)

    def columns(self, table: pd.DataFrame, ends: Ends) -> Floats:
        """One row of values for each term."""
        values = []
        if self.decay:
            distance = numbers(table, self.decay.column, negative=False)
            values = self.decay.columns(distance)
            if self.round_trips:
                unmeasured = ends.round_trip & ~(distance > 0)
                values = [*(np.where(unmeasured, 0.0, v) for v in values), ends.round_trip * 1.0]
        values += [numbers(table, name) for name in self.predictors]
        return np.array(values).reshape(len(values), len(table))

    def exposures(self, table: pd.DataFrame, column: str | None = None) -> Floats:
        """Each row's exposure, from `column` if given."""
        column = column or self.exposure
        return np.ones(len(table)) if column is None else numbers(table, column, negative=False)


@dataclass(frozen=True)
class PairSample:
    """The usable rows of a table, sorted by origin, with their terms standardised.

    `position` says where each row stands in the table, whose index is `index`.
    """

    design: PairDesign
    index: pd.Index
    position: Integers
    ends: Ends
    count: Floats
    exposure: Floats
    columns: Floats
    centre: Floats
    scale: Floats
    excluded: dict[str, int]

    def layout(self, *, origins: bool = True, destinations: bool = True) -> Layout:
        """Its rows' effects. A side that has none is treated as a single place."""
        ends, single = self.ends, np.zeros(len(self.count), np.intp)
        return Layout(
            ends.origin if origins else single,
            ends.destination if destinations else single,
            len(ends.origins) if origins else 1,
            len(ends.destinations) if destinations else 1,
        )

    def standardise(self, columns: Floats) -> Floats:
        """Put the terms of other rows on the same scale."""
        return (columns - self.centre[:, None]) / self.scale[:, None]

    def subset(self, kept: Mask) -> PairSample:
        """Fewer rows, with the same places and scale."""
        if kept.all():
            return self
        ends = self.ends
        return replace(
            self,
            position=self.position[kept],
            ends=replace(ends, origin=ends.origin[kept], destination=ends.destination[kept]),
            count=self.count[kept],
            exposure=self.exposure[kept],
            columns=self.columns.compress(kept, axis=1),
        )


def read_sample(
    table: pd.DataFrame,
    count: str,
    origin: str,
    destination: str,
    predictors: Sequence[str],
    distance: str | None,
    decay: str,
    exposure: str | None,
) -> PairSample:
    """Validate a table, and keep the rows that have all that the model needs."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The table should be a DataFrame, not {type(table).__name__}.")
    names = [predictors] if isinstance(predictors, str) else dict.fromkeys(predictors)
    design = PairDesign(count, origin, destination, tuple(names), exposure)
    ends, trips = design.ends(table), numbers(table, count, negative=False)
    if check_choice("decay", decay, SHAPES) != "exponential" and distance is None:
        raise InputError(f'A {decay} decay needs a column of distances: set "distance".')
    if distance is not None:
        travelled = numbers(table, distance, negative=False)[(trips > 0) & ~ends.round_trip]
        design = replace(
            design,
            predictors=tuple(name for name in design.predictors if name != distance),
            decay=Decay.of(distance, decay, travelled),
            round_trips=bool(ends.round_trip.any()),
        )
    columns, exposed = design.columns(table, ends), design.exposures(table)
    faults = {
        "no origin or destination": (ends.origin < 0) | (ends.destination < 0),
        "no count": np.isnan(trips),
        "no exposure": ~(exposed > 0),
        "a missing predictor": np.isnan(columns).any(axis=0),
    }
    usable, excluded = np.ones(len(table), bool), {}
    for reason, found in faults.items():
        if many := int((found & usable).sum()):
            excluded[reason] = many
            usable &= ~found
    if not (trips > 0)[usable].any():
        causes = "".join(f" {many:,} rows have {reason}." for reason, many in excluded.items())
        raise InputError(f'Column "{count}" has no count above zero to fit.{causes}')
    position = np.flatnonzero(usable)
    if excluded or (ends.origin[1:] < ends.origin[:-1]).any():
        position, ends = _sorted_ends(ends, position)
        trips, columns = trips[position], columns.take(position, axis=1)
        exposed = exposed[position] if exposure else exposed[: len(position)]
    centre = columns.mean(axis=1)
    columns -= centre[:, None]
    spread = np.sqrt(np.vecdot(columns, columns) / max(len(trips) - 1, 1))
    scale = np.where(spread > 1e-13 * np.abs(centre), spread, np.inf)
    columns /= scale[:, None]
    scale[np.isinf(scale)] = 1  # a constant is now a column of zeros
    return PairSample(
        design, table.index, position, ends, trips, exposed, columns, centre, scale, excluded
    )


def _sorted_ends(ends: Ends, position: Integers) -> tuple[Integers, Ends]:
    """The chosen rows in order of origin and destination, less the places that they lack."""
    width, cells = len(ends.destinations), len(ends.origins) * len(ends.destinations)
    cell = ends.origin * width + ends.destination
    if len(position) < len(cell):
        cell = cell[position]
    # A table that is nearly complete needs no sorting: each row is dropped into its own cell.
    grid = np.full(cells if cells < min(3 * len(cell), 2**31) else 0, -1, np.int32)
    if len(grid):
        grid[cell] = position
    if len(filled := np.flatnonzero(grid >= 0)) == len(cell):
        position, cell = grid[filled].astype(np.intp), filled
    else:
        order = np.argsort(cell, kind="stable")
        position, cell = position[order], cell[order]
    start = cell // width
    codes, places = [start, cell - start * width], [ends.origins, ends.destinations]
    for side, names in enumerate(places):
        if not (used := np.bincount(codes[side], minlength=len(names)) > 0).all():
            codes[side], places[side] = (np.cumsum(used) - 1)[codes[side]], names[used]
    return position, Ends(codes[0], codes[1], places[0], places[1])
