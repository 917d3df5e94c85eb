"""Bring an origin and a target onto common rows, with the same variables under readable names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.common.validation import check_number
from citybook.inputs.columns import assignments, matching, position
from citybook.inputs.geometry import require_overlap
from citybook.similarity import quadkeys as grid
from citybook.similarity.frames import evenly, uninformative
from citybook.similarity.points import in_catchments, in_cells, rounding_km
from citybook.similarity.reading import SiteInputs
from citybook.similarity.regions import Describer, Region

MAX_VARIABLES = 100
MOST_CATEGORIES = 20
FITTED_ROWS = 50_000
_STORE_RADIUS_KM = 1.0


@dataclass(frozen=True)
class SiteStudy:
    """The rows of the `origin` and the `target` that can be compared, and how they were made.

    `everywhere` is the origin with its empty rows and thinly covered cells.
    `variables` is indexed by label, with the `column` and its `kind`: count, rate or points.
    `telling` lists those that vary. A row with none of them is empty.
    `radius_km` is the reach within which `points` are counted, or 0 if they are counted by cell,
    and `rounding_km` the step of their positions. The `describer` has the accounts of the move.
    """

    origin: Region
    target: Region
    everywhere: Region
    describer: Describer
    variables: pd.DataFrame
    telling: list[str]
    points: gpd.GeoDataFrame | None
    radius_km: float
    rounding_km: float
    excluded: dict[str, int]
    adjusted: dict[str, int]

    @property
    def inputs(self) -> SiteInputs:
        """The files that the study was built from."""
        return self.describer.inputs

    @property
    def catchment_km(self) -> float:
        """The radius of the circle that describes each row, or 0 if its own ground does."""
        return self.describer.catchment_km

    @property
    def regions(self) -> list[Region]:
        """The origin and the target, or one region if it is both."""
        return [self.origin] if self.origin is self.target else [self.origin, self.target]

    @cached_property
    def places(self) -> pd.DataFrame:
        """The places of both regions, 50,000 at most, which set the scale and the fit."""
        rows = pd.concat([region.places.values for region in self.regions], ignore_index=True)
        return rows.iloc[evenly(len(rows), FITTED_ROWS)]

    @property
    def totals(self) -> pd.DataFrame:
        """Each count's total in its file and on the grid, and the `size` to judge an error by."""
        columns = ["file", "variable", "in_file", "on_grid", "size"]
        return pd.DataFrame(self.describer.totals, columns=columns)

    @cached_property
    def top_coded(self) -> dict[str, float]:
        """The rates, and any outcome, that pile up at their largest value, with that value."""
        files = dict.fromkeys([self.inputs.origin, self.inputs.target, *self.inputs.layers])
        values = pd.concat([file.values for file in files])
        rates = values.drop(columns=self.inputs.columns.extensive, errors="ignore")
        found = {column: ceiling(rates[column]) for column in rates}
        return {label: top for label, top in found.items() if top is not None}

    def at(self, spots: pd.DataFrame) -> pd.DataFrame:
        """The variables at each `lon` and `lat` of the origin, from its polygons and points."""
        values = self.describer.spots(spots)
        if self.points is not None:
            densities = _densities(self.points, spots, self.origin.zoom, self.radius_km)[0]
            values = pd.concat([values, densities], axis=1)
        return values.set_axis(self.variables.index, axis=1)

    def rescaled(self, zoom_step: int, stretch: float) -> SiteStudy:
        """The same study on another grid, with its catchments stretched, and with no accounts."""
        old = self.describer
        zoom = int(np.clip(old.zoom + zoom_step, 1, grid.MAX_ZOOM))
        new = Describer(old.inputs, zoom, old.min_cover, old.catchment_km * stretch, rough=True)
        radius, sources = self.radius_km * stretch, [region.source for region in self.regions]
        regions = [_with_points(new.region(file), self.points, radius)[0] for file in sources]
        regions = [_relabelled(region, self.variables) for region in regions]
        usable = [_usable(region, self.telling, old.min_cover, Counter()) for region in regions]
        sides = {"origin": usable[0], "target": usable[-1], "everywhere": regions[0]}
        return replace(self, **sides, describer=new, radius_km=radius)  # type: ignore[arg-type]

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
    inputs: SiteInputs,
    *,
    zoom: int = 15,
    catchment_km: float | None = None,
    radius_km: float | None = None,
    min_cover: float = 0.25,
    labels: Sequence[str] = (),
) -> SiteStudy:
    """Describe the places and cells of both regions by every layer, and set aside unusable rows.

    Counts become densities. With `catchment_km`, a row is described by the circle around its
    centre. Unless `radius_km` says otherwise, points are counted in that circle, or else by cell.
    If their positions are rounded too coarsely for that, the reach is twice the rounding's step.

    >>> from citybook.similarity import read_inputs
    >>> build_study(read_inputs(pd.DataFrame({"id": ["a", "b"], "rent": [1, 3]}))).places
    variable  rent
    0          1.0
    1          3.0
    """
    catchment = check_number("catchment_km", catchment_km or 0, least=0, most=100)
    check_number("radius_km", radius_km or 0, least=0)
    min_cover = check_number("min_cover", min_cover, least=0, most=1)
    files = list(dict.fromkeys([inputs.origin, inputs.target]))
    if catchment and not (inputs.points or inputs.layers or any(f.has_polygons for f in files)):
        raise InputError('"catchment_km" needs polygons or "points" to describe the surroundings.')
    describer = Describer(inputs, zoom, min_cover, catchment)
    regions = [describer.region(file) for file in files]
    if regions[1:] and all(
        getattr(regions[0], n).equals(getattr(regions[1], n)) for n in ("values", "about")
    ):
        regions.pop()
    excluded, adjusted = Counter(inputs.excluded), Counter(inputs.adjusted) + describer.adjusted
    adjusted["layers with none of the variables, not used"] = sum(
        layer.values.columns.empty for layer in inputs.layers
    )
    kinds = [(n, "count" if n in inputs.columns.extensive else "rate") for n in regions[0].values]
    points, rounding, radius = None, 0.0, 0.0
    if inputs.points:
        points = _all_points(inputs.points, regions, adjusted)
        rounding = max(rounding_km(p.geometry.x, p.geometry.y) for p in inputs.points.values())
        radius = _reach(regions, rounding, catchment, radius_km)
        pairs = [_with_points(region, points, radius) for region in regions]
        regions, counted = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        excluded["points outside both regions"] = int((~np.any(counted, axis=0)).sum())
        kinds += [(name, "points") for name in regions[0].values.columns[len(kinds) :]]
    per_area = [name for name in inputs.columns.extensive if _is_density(name, regions)]
    variables = _labelled(kinds, assignments(labels, "labels"), per_area)
    regions = [_relabelled(region, variables) for region in regions]
    flat = uninformative(pd.concat([region.places.values for region in regions]))
    telling = [label for label in variables.index if label not in flat] or list(variables.index)
    usable = [_usable(region, telling, min_cover, excluded) for region in regions]
    return SiteStudy(
        origin=usable[0],
        target=usable[-1],
        everywhere=regions[0],
        describer=describer,
        variables=variables,
        telling=telling,
        points=points,
        radius_km=radius,
        rounding_km=rounding,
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


def _is_density(count: str, regions: Sequence[Region]) -> bool:
    """Whether a count has an area to be divided by. A plain table's own column has none."""
    plain = [region for region in regions if not region.zoom and count in region.source.values]
    if 0 < len(plain) < len(regions):
        raise InputError(
            f'{plain[0].source.table.name} gives "{count}" with no area, so it cannot be compared '
            'with a density. Take the column out of that file, or give each row a "quadkey".'
        )
    return not plain


def _relabelled(region: Region, variables: pd.DataFrame) -> Region:
    return replace(region, values=region.values.set_axis(variables.index, axis=1))


def _labelled(
    kinds: list[tuple[str, str]], labels: Mapping[str, str], per_area: list[str]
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
        names.append(f"{name} per km²" if kind == "points" or column in per_area else name)
    index = pd.Index(names, name="variable")
    if index.has_duplicates:
        raise InputError(
            f"Two variables are called {listing(index[index.duplicated()])}. Rename one."
        )
    return pd.DataFrame(kinds, index, ["column", "kind"])


def _all_points(
    files: Mapping[str, gpd.GeoDataFrame], regions: Sequence[Region], adjusted: Counter[str]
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


def _reach(
    regions: Sequence[Region], rounding: float, catchment: float, radius_km: float | None
) -> float:
    """The radius within which to count points, or 0 to count them by cell."""
    if catchment or not all(region.zoom for region in regions):
        return radius_km or max(catchment or _STORE_RADIUS_KM, round(2 * rounding, 1))
    if radius_km is not None:
        return radius_km
    side = min(region.side_km for region in regions)
    return round(2 * rounding, 1) if rounding > side / 4 else 0.0


def _with_points(
    region: Region, points: gpd.GeoDataFrame | None, radius: float
) -> tuple[Region, np.ndarray]:
    if points is None:
        return region, np.empty(0)
    densities, counted = _densities(points, region.about, region.zoom, radius)
    return replace(region, values=pd.concat([region.values, densities], axis=1)), counted


def _densities(
    points: gpd.GeoDataFrame, about: pd.DataFrame, zoom: int | None, radius: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """Points per square kilometre around each position or in its cell, and which were counted."""
    kind, names = pd.factorize(points["category"], sort=True)
    spots = points.geometry.x.to_numpy(), points.geometry.y.to_numpy(), kind, len(names)
    if radius or not zoom:
        counts, counted = in_catchments(*spots, about[["lon", "lat"]].to_numpy(), radius)
        densities = counts / (np.pi * radius**2)
    else:
        column, row = grid.cells_at(about["lon"], about["lat"], zoom)
        counts, counted = in_cells(*spots, (column, row, zoom))
        densities = counts / grid.cell_km2(row, zoom)[:, None]
    return pd.DataFrame(densities, about.index, names), counted


def _usable(region: Region, telling: list[str], min_cover: float, excluded: Counter[str]) -> Region:
    thin, whole = region.about["covered"] < min_cover, region.about["is_place"]
    empty = region.values[telling].isna().all(axis=1) & ~thin
    excluded[f"cells less than {min_cover * 100:g}% covered"] += int(thin.sum())
    excluded["rows with no value for any variable"] += int((empty & whole).sum())
    excluded["cells with no value for any variable"] += int((empty & ~whole).sum())
    if empty[whole].all():
        raise InputError(
            f"{region.source.table.name} has no values for any variable that varies. If other "
            "layers should supply them, check that those cover the same ground."
        )
    return region.where(~(thin | empty))
