"""Bring an origin and a target onto common rows, with the same variables under readable names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.inputs.columns import assignments, matching, position
from citybook.inputs.geometry import require_overlap
from citybook.similarity import quadkeys as grid
from citybook.similarity.cells import Cells, Gridder
from citybook.similarity.frames import uninformative
from citybook.similarity.points import in_catchments, in_cells, rounding_km
from citybook.similarity.reading import Inputs

MAX_VARIABLES = 100
MOST_CATEGORIES = 20
FITTED_ROWS = 50_000
_STORE_RADIUS_KM = 1.0


@dataclass(frozen=True)
class Study:
    """The rows of the `origin` and the `target` that can be compared, and how they were made.

    `everywhere` is the origin with its thinly covered cells, in which a site may still lie.
    `variables` is indexed by label, with the `column` and its `kind`: count, rate or points.
    `telling` lists those that vary. A row with none of them is empty.
    `totals` sets each count's total in its file beside that on the grid, and `area_error` is the
    largest relative difference between a layer's area and that of its pieces. `radius_km` is the
    catchment of points, 0 if counted by cell, and `rounding_km` the step of their positions.
    """

    origin: Cells
    target: Cells
    everywhere: Cells
    variables: pd.DataFrame
    telling: list[str]
    totals: pd.DataFrame
    area_error: float
    radius_km: float
    rounding_km: float
    top_coded: dict[str, float]
    excluded: dict[str, int]
    adjusted: dict[str, int]

    @property
    def regions(self) -> list[Cells]:
        """The origin and the target, or one region if it is both."""
        return [self.origin] if self.origin is self.target else [self.origin, self.target]

    @cached_property
    def values(self) -> pd.DataFrame:
        """The rows of both regions together, which set the scale."""
        return pd.concat([region.values for region in self.regions], ignore_index=True)

    @cached_property
    def weights(self) -> pd.Series:
        """A weight for each row of `values`, under which each place counts once."""
        return pd.concat([region.weights for region in self.regions], ignore_index=True)

    @cached_property
    def sample(self) -> pd.Series:
        """The weights of the rows that set the fit: all, or 50,000 spread over the places."""
        if len(self.weights) <= FITTED_ROWS:
            return self.weights
        step = self.weights.sum() / FITTED_ROWS
        # The golden ratio keeps the picks from falling into step with any pattern in the rows.
        picks = np.arange(FITTED_ROWS) + np.arange(FITTED_ROWS) * (np.sqrt(5) - 1) / 2 % 1
        rows = np.searchsorted(self.weights.cumsum(), picks * step, side="right")
        return pd.Series(rows).value_counts(sort=False).rename_axis(None) * step

    def labels(self, names: Iterable[str], parameter: str) -> list[str]:
        """The labels of variables that a parameter gives by column, category or label."""
        known = [*self.variables["column"], *self.variables.index]
        found = [
            matching(n, known) or [position(n, known, f'The study ("{parameter}")')] for n in names
        ]
        return [self.variables.index[where[0] % len(self.variables)] for where in found]

    def variable_weights(self, entries: Iterable[str]) -> dict[str, float]:
        """Entries such as `income=2`, as a weight for each label."""
        pairs = assignments(entries, "weights")
        weights = pd.to_numeric(pd.Series(pairs, dtype=object), errors="coerce")
        if len(wrong := weights.index[~weights.between(1e-6, 1e6)]):
            raise InputError(
                f'Parameter "weights": "{wrong[0]}={pairs[wrong[0]]}" needs a number above zero. '
                "To ignore a variable, leave it out."
            )
        return dict(zip(self.labels(pairs, "weights"), weights.tolist(), strict=True))


def build_study(
    inputs: Inputs,
    *,
    zoom: int,
    radius_km: float | None = None,
    min_cover: float = 0.25,
    labels: Sequence[str] = (),
) -> Study:
    """Grid both regions, turn counts into densities, add the points, and set aside unusable rows.

    Unless `radius_km` says otherwise, points are counted by cell. If their positions are rounded
    too coarsely for that, they are counted within twice the step of the rounding.
    """
    gridder = Gridder(inputs.columns, zoom, min_cover)
    regions = [gridder.cells(inputs.origin, inputs.layers)]
    if inputs.target is not inputs.origin:
        other = gridder.cells(inputs.target, inputs.layers)
        regions += [] if other.values.equals(regions[0].values) else [other]
    if inputs.columns.extensive and bool(regions[0].zoom) != bool(regions[-1].zoom):
        raise InputError('Counts can be compared only if both tables have a "quadkey", or neither.')
    excluded, adjusted = Counter(inputs.excluded), Counter(inputs.adjusted) + gridder.adjusted
    adjusted["layers with none of the variables, not used"] = sum(
        layer.values.columns.empty for layer in inputs.layers
    )
    kinds = [(n, "count" if n in inputs.columns.extensive else "rate") for n in regions[0].values]
    rounding = radius = 0.0
    if inputs.points:
        points = _all_points(inputs.points, regions, adjusted)
        rounding = max(rounding_km(p.geometry.x, p.geometry.y) for p in inputs.points.values())
        radius = _catchment(regions, rounding, radius_km)
        densities, counted = zip(
            *(_densities(points, region, radius) for region in regions), strict=True
        )
        excluded["points outside both regions"] = int((~np.any(counted, axis=0)).sum())
        kinds += [(name, "points") for name in densities[0]]
        regions = [
            replace(region, values=pd.concat([region.values, density], axis=1))
            for region, density in zip(regions, densities, strict=True)
        ]
    variables = _labelled(kinds, assignments(labels, "labels"), per_area=bool(regions[0].zoom))
    regions = [
        replace(region, values=region.values.set_axis(variables.index, axis=1))
        for region in regions
    ]
    flat = uninformative(pd.concat([region.values for region in regions], ignore_index=True))
    telling = [label for label in variables.index if label not in flat] or list(variables.index)
    usable = [_usable(region, telling, min_cover, excluded) for region in regions]
    totals = pd.DataFrame(
        gridder.totals, columns=["file", "variable", "in_file", "on_grid", "size"]
    )
    return Study(
        origin=usable[0],
        target=usable[-1],
        everywhere=regions[0],
        variables=variables,
        telling=telling,
        totals=totals,
        area_error=max(gridder.area_errors, default=0.0),
        radius_km=radius,
        rounding_km=rounding,
        top_coded=_top_coded(inputs, variables),
        excluded=dict(+excluded),
        adjusted=dict(+adjusted),
    )


def ceiling(values: pd.Series) -> float | None:
    """The largest value, if suspiciously many rows hold exactly it and it is no natural limit."""
    counts = values.value_counts().sort_index(ascending=False)
    if len(counts) < 10 or counts.index[0] in (1, 100):
        return None
    piled_up = counts.iloc[0] >= 3 and counts.iloc[0] > 2 * counts.iloc[1:6].max()
    return float(counts.index[0]) if piled_up else None


def _top_coded(inputs: Inputs, variables: pd.DataFrame) -> dict[str, float]:
    files = [inputs.origin, *([] if inputs.target is inputs.origin else [inputs.target])]
    values = pd.concat([rows.values for rows in files + inputs.layers])
    rates = variables.loc[variables["kind"] == "rate", "column"]
    found = {label: ceiling(values[column]) for label, column in rates.items()}
    return {label: top for label, top in found.items() if top is not None}


def _labelled(
    kinds: list[tuple[str, str]], labels: Mapping[str, str], *, per_area: bool
) -> pd.DataFrame:
    if not 0 < len(kinds) <= MAX_VARIABLES:
        raise InputError(
            f"There are {len(kinds)} variables, and a study needs 1 to {MAX_VARIABLES}. "
            'Name columns of numbers in "extensive" and "intensive".'
        )
    names = []
    for column, kind in kinds:
        given = matching(column, list(labels))
        name = list(labels.values())[given[0]] if given else column
        names.append(
            f"{name} per km²" if kind == "points" or (kind == "count" and per_area) else name
        )
    index = pd.Index(names, name="variable")
    if index.has_duplicates:
        raise InputError(
            f"Two variables are called {listing(index[index.duplicated()])}. Rename one."
        )
    return pd.DataFrame(kinds, index, ["column", "kind"])


def _all_points(
    files: Mapping[str, gpd.GeoDataFrame], regions: Sequence[Cells], adjusted: Counter[str]
) -> gpd.GeoDataFrame:
    """The points of every file, refused if they would make one region look empty of them."""
    points = pd.concat(files.values(), ignore_index=True)
    for name, own in files.items():
        # Files that share their categories, such as one for each city, are judged together.
        kin = points[points["category"].isin(own["category"].unique())]
        for region in regions:
            file = region.source.table.name
            if not region.has_positions:
                raise InputError(f'To count "points", {file} needs columns "lon" and "lat".')
            corners = region.about[["lon", "lat"]].agg(["min", "max"]).add([-0.02, 0.02], axis=0)
            extent = gpd.GeoSeries.from_xy(corners["lon"], corners["lat"], crs=kin.crs)
            outline = region.source.geometry if region.source.has_polygons else extent
            require_overlap(kin.geometry, outline, (name, file))
    common = points["category"].value_counts().index[: MOST_CATEGORIES - 1]
    if points["category"].nunique() > MOST_CATEGORIES:
        rare = ~points["category"].isin(common)
        adjusted["points of rare categories, pooled as other"] = int(rare.sum())
        points.loc[rare, "category"] = "Other points"
    return points


def _catchment(regions: Sequence[Cells], rounding: float, radius_km: float | None) -> float:
    if not all(region.zoom for region in regions):
        return radius_km or max(_STORE_RADIUS_KM, round(2 * rounding, 1))
    if radius_km is not None:
        return radius_km
    side = min(region.side_km for region in regions)
    return round(2 * rounding, 1) if rounding > side / 4 else 0.0


def _densities(
    points: gpd.GeoDataFrame, region: Cells, radius: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """Points per square kilometre of each row's cell or catchment, and which were counted."""
    kind, names = pd.factorize(points["category"], sort=True)
    spots = points.geometry.x.to_numpy(), points.geometry.y.to_numpy(), kind, len(names)
    if radius or not region.zoom:
        counts, counted = in_catchments(*spots, region.about[["lon", "lat"]].to_numpy(), radius)
        densities = counts / (np.pi * radius**2)
    else:
        column, row = region.about[["column", "row"]].to_numpy().T
        counts, counted = in_cells(*spots, (column, row, region.zoom))
        densities = counts / grid.cell_km2(row, region.zoom)[:, None]
    return pd.DataFrame(densities, region.values.index, names), counted


def _usable(region: Cells, telling: list[str], min_cover: float, excluded: Counter[str]) -> Cells:
    thin = region.about["covered"] < min_cover
    empty = region.values[telling].isna().all(axis=1) & ~thin
    excluded[f"cells less than {min_cover * 100:g}% covered"] += int(thin.sum())
    excluded["rows with no value for any variable"] += int(empty.sum())
    file = region.source.table.name
    if thin.all():
        raise InputError(
            f"{file} covers no cell at zoom {region.zoom} by as much as {min_cover * 100:g}%. "
            'Raise "zoom" for smaller cells, or lower "min_cover".'
        )
    if (thin | empty).all():
        raise InputError(f"{file} has no values for any variable that varies.")
    return region.where(~(thin | empty))
