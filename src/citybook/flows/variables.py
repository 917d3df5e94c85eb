"""The distances and predictors of a table of pairs: which are read, and which are computed."""

from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.flows.design import CONSTANT, ROUND_TRIP
from citybook.flows.distances import grid_km, route_km, straight_km
from citybook.flows.network import BETWEEN_NETWORKS
from citybook.inputs.tables import Table

_COMPUTED = ("straight", "grid", "route")
_RESERVED = {
    *("origin", "destination", "count", "next_count", "exposure", "next_exposure"),
    *("rows", "line", "tallied", CONSTANT, ROUND_TRIP, BETWEEN_NETWORKS),
}


@dataclass(frozen=True)
class Variables:
    """`distances` and `predictors` are as the user named them; `computed` are not in the table."""

    source: str
    distances: list[str]
    predictors: list[str]
    computed: list[str]
    bearing: float | None

    @classmethod
    def of(
        cls,
        table: Table,
        distance: Sequence[str],
        predictors: Sequence[str],
        bearing: float | None,
        *,
        placed: bool,
        counted: bool,
        routes: gpd.GeoSeries | None,
    ) -> Variables:
        """Choose distances if none are named, and refuse one that cannot be computed.

        The places may be `placed` on the map, and the rows `counted` pairs that have `routes`.
        """
        distances = _names(distance)
        if placed and not distances:
            winding = routes is not None and bool((routes.count_coordinates() > 2).any())
            distances = ["straight", *["grid"] * (bearing is not None), *["route"] * winding]
        elif counted and not distances:
            distances = _names(table.guess("distance", "distance km", "dist", "km") or ())
        computed = [name for name in distances if name in _COMPUTED and not table.has(name)]
        if computed and not placed:
            raise InputError(
                f'The distance "{computed[0]}" needs positions. Set "places", or "origin_xy" and '
                '"destination_xy".'
            )
        if "grid" in computed and bearing is None:
            raise InputError('The distance "grid" needs "grid_bearing", in degrees east of north.')
        if "route" in computed and routes is None:
            raise InputError('The distance "route" needs a line and a "count" for each pair.')
        others = [name for name in _names(predictors) if name not in distances]
        return cls(table.name, distances, others, computed, bearing)

    @property
    def attributes(self) -> list[str]:
        """Those that are read from the table."""
        return [name for name in (*self.distances, *self.predictors) if name not in self.computed]

    def columns(self, names: Sequence[str]) -> list[str]:
        """What they are called in the table of pairs, where some names are taken."""
        return [
            name + ("_km" if name in self.computed else "_" if name in _RESERVED else "")
            for name in names
        ]

    def require_computable(self, absent_pairs: int, example: str) -> None:
        """A pair with no row has no value of a column, and leaving it out would bias the fit."""
        if names := [*self.attributes, *{"route"} & {*self.computed}]:
            raise InputError(
                f"{self.source} gives no value of {listing(names)} for the {absent_pairs:,} pairs "
                f"that have no row, such as {example}, so they cannot be fitted as zeros. "
                "Correct any misspelt id, add rows for them, or give "
                '"places" and use a computed distance such as "straight". If their counts are '
                'unknown, and not zero, set "absent" to unobserved.'
            )

    def add_to(
        self, pairs: pd.DataFrame, places: pd.DataFrame, routes: gpd.GeoSeries | None
    ) -> tuple[pd.DataFrame, pd.Series]:
        """The pairs with these variables, and which have them all. Round trips need no distance."""
        names = self.columns(self.attributes)
        pairs = pairs.rename(columns={f"a{index}": name for index, name in enumerate(names)})
        start, end = pairs["origin"].to_numpy(), pairs["destination"].to_numpy()
        if "straight" in self.computed:
            pairs["straight_km"] = straight_km(places, start, end)
        if "grid" in self.computed:
            pairs["grid_km"] = grid_km(places, start, end, self.bearing or 0)
        if "route" in self.computed:
            pairs["route_km"] = route_km(routes)
        distances, predictors = self.columns(self.distances), self.columns(self.predictors)
        for name in (*distances, *predictors):
            if pairs[name].isna().all():
                raise InputError(f'{self.source}: column "{name}" is empty.')
            if name in distances and (negative := pairs[name] < 0).any():
                raise InputError(
                    f'{self.source}: column "{name}" is negative for {negative.sum():,} of the '
                    f"pairs (first: {pairs.loc[negative, name].iloc[0]:g}). "
                    "Distances must be zero or more."
                )
        measured = pairs[distances].notna().all(axis=1) | (start == end)
        return pairs, measured & pairs[predictors].notna().all(axis=1)


def _names(columns: Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
