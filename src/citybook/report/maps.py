"""Maps in a local projection, with a scale bar and a legend."""

from itertools import pairwise
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import Collection, LineCollection, PathCollection
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS, Transformer

from citybook.common.geography import LON_LAT, local_crs
from citybook.report import style
from citybook.report.text import number

_PIXELS_ACROSS = 1200
_MOST_VECTOR_POINTS = 6_000
_FEWEST_IN_TOWN, _MOST_TO_CLUSTER = 3, 5_000
_BACKING = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.8}


class Map:
    """Draws GeoSeries in any CRS on `axes`, framed on `extent`. Styles go to Matplotlib.

    `tiles` is an XYZ address such as `https://host/{z}/{x}/{y}.png`, drawn under everything.
    """

    def __init__(
        self,
        axes: Axes,
        extent: gpd.GeoSeries,
        *,
        title: str | None = None,
        margin: float = 0.05,
        tiles: str | None = None,
    ) -> None:
        self.axes = axes
        self.crs, self.bounds = frame_around(extent, margin)
        self._span = max(np.subtract(self.bounds[2:], self.bounds[:2]))
        axes.set(xlim=self.bounds[::2], ylim=self.bounds[1::2], aspect="equal")
        axes.set_autoscale_on(False)
        axes.set(xticks=[], yticks=[], title=title or "")
        axes.spines[:].set(visible=True, color=style.PALE)
        if tiles:
            from citybook.report.tiles import draw_tiles

            draw_tiles(axes, tiles, self.crs, self.bounds)
        self._scale_bar()

    def context(self, areas: gpd.GeoSeries, **styles: Any) -> Collection:
        """Pale polygons that say where the map is."""
        pale: dict[str, Any] = {
            "facecolor": style.PALE,
            "edgecolor": "white",
            "linewidth": 0.5,
            "zorder": 0.5,
        }
        return self.polygons(areas, **(pale | styles))

    def polygons(
        self, areas: gpd.GeoSeries, values: ArrayLike | None = None, **styles: Any
    ) -> Collection:
        """Polygons, coloured by `values` if given. A missing value is left unfilled."""
        shapes = shapely.orient_polygons(self._visible(areas))
        parts, owner = shapely.get_parts(shapes, return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        codes = np.where(np.diff(ring, prepend=-1), Path.MOVETO, Path.LINETO)
        cuts = np.searchsorted(owner[part[ring]], np.arange(len(shapes) + 1))
        paths = [Path(points[a:b], codes[a:b]) for a, b in pairwise(cuts)]
        defaults: dict[str, Any] = {"linewidth": 0, "zorder": 1}
        return self._add(PathCollection(paths, **(defaults | styles)), values, len(points))

    def lines(
        self, lines: gpd.GeoSeries, values: ArrayLike | None = None, **styles: Any
    ) -> Collection:
        """Lines, in order. Arrays of widths or colours have one entry for each line."""
        shapes = self._visible(lines)
        parts, owner = shapely.get_parts(shapes, return_index=True)
        points, part = shapely.get_coordinates(parts, return_index=True)
        breaks = np.flatnonzero(np.diff(part, append=-1)) + 1
        # A row of NaN lifts the pen between the parts of one line.
        points = np.insert(points, breaks, np.nan, axis=0)
        owners = np.insert(owner[part], breaks, owner[part][breaks - 1])
        segments = np.split(points, np.searchsorted(owners, np.arange(1, len(shapes))))
        defaults: dict[str, Any] = {"capstyle": "round", "zorder": 2}
        return self._add(LineCollection(segments, **(defaults | styles)), values, len(points))

    def points(
        self, points: gpd.GeoSeries, values: ArrayLike | None = None, **styles: Any
    ) -> Collection:
        """A marker for each point, or at the centre of each polygon."""
        x, y = self.positions(points).T
        defaults: dict[str, Any] = {
            "s": 14,
            "linewidth": 0,
            "zorder": 3,
            "rasterized": len(x) > 1_500,
        }
        colours: dict[str, Any] = {} if values is None else {"c": np.asarray(values, float)}
        return self.axes.scatter(x, y, **(defaults | colours | styles))

    def labels(self, places: gpd.GeoSeries, texts: ArrayLike, *, size: float = 7.5) -> None:
        """Name places, each on the first side where it covers no earlier name."""
        taken: list[shapely.Geometry] = []
        frame = shapely.box(*self.bounds)
        inches = np.array(self.axes.bbox.size) / self.axes.figure.dpi
        metres_per_point = (np.subtract(self.bounds[2:], self.bounds[:2]) / inches / 72).max()
        for (x, y), text in zip(self.positions(places), np.asarray(texts), strict=True):
            wrapped = style.label(text, 20)
            lines = wrapped.split("\n")
            half = np.array([0.31 * max(map(len, lines)), 0.62 * len(lines)]) * size
            options: list[tuple[Any, ...]] = []
            for side in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (-1, 1), (1, -1)):
                offset = side * (half + 4)
                low, high = ((x, y) + (offset + s * half) * metres_per_point for s in (-1, 1))
                box = shapely.box(*low, *high)
                clash = box.difference(frame).area + sum(box.intersection(b).area for b in taken)
                options.append((clash, len(options), offset, box))
            *_, offset, box = min(options)
            taken.append(box)
            self.axes.annotate(
                wrapped,
                (x, y),
                xytext=tuple(offset),
                textcoords="offset points",
                ha="center",
                va="center",
                fontsize=size,
                bbox=_BACKING,
                zorder=6,
                in_layout=False,
            )

    def positions(self, shapes: gpd.GeoSeries) -> NDArray[np.float64]:
        """Where each shape lies on the axes, as rows of x and y."""
        centres = shapely.point_on_surface(shapes.to_crs(self.crs).to_numpy())
        return np.column_stack([shapely.get_x(centres), shapely.get_y(centres)])

    def _visible(self, shapes: gpd.GeoSeries) -> NDArray[np.object_]:
        projected = shapes.to_crs(self.crs).to_numpy()
        # Small shapes, such as the cells of a grid, have no detail to lose but could vanish.
        detailed = shapely.get_num_coordinates(projected) > 12
        simple = shapely.simplify(projected[detailed], self._span / _PIXELS_ACROSS)
        projected = projected.copy()
        projected[detailed] = simple
        return projected

    def _add(self, collection: Collection, values: ArrayLike | None, points: int) -> Collection:
        if values is not None:
            collection.set_array(np.ma.masked_invalid(np.asarray(values, float)))
        collection.set_rasterized(points > _MOST_VECTOR_POINTS)
        return self.axes.add_collection(collection, autolim=False)

    def _scale_bar(self) -> None:
        west, south, east, north = self.bounds
        length, text = scale_bar(self.bounds)
        x, y = east - 0.05 * (east - west), south + 0.04 * (north - south)
        self.axes.plot([x - length, x], [y, y], color=style.INK, lw=1.2, zorder=7)
        self.axes.annotate(
            text,
            (x, y),
            xytext=(0, 2.5),
            textcoords="offset points",
            ha="right",
            fontsize=7,
            bbox=_BACKING,
            zorder=6.5,
            in_layout=False,
        )


def frame_around(extent: gpd.GeoSeries, margin: float) -> tuple[CRS, tuple[float, ...]]:
    """A projection for a map of these shapes, and the map's bounds in it."""
    corners = extent.to_crs(LON_LAT).bounds.dropna().to_numpy().reshape(-1, 2)
    crs = local_crs(corners[:, 0], corners[:, 1])
    west, south, east, north = extent.to_crs(crs).total_bounds
    span = max(east - west, north - south, 200.0)
    # A narrow extent is widened, to leave room for the scale bar.
    pad_x, pad_y = (
        margin * span + max(0, 0.45 * span - side) / 2 for side in (east - west, north - south)
    )
    return crs, (west - pad_x, south - pad_y, east + pad_x, north + pad_y)


def scale_bar(bounds: tuple[float, ...]) -> tuple[float, str]:
    """A round length in metres for a map with these bounds, and its label."""
    length = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, 0.8 * (bounds[2] - bounds[0]))[1]
    return length, f"{number(length / 1000)} km" if length >= 1000 else f"{number(length)} m"


def towns(places: gpd.GeoSeries, *, most: int = 6) -> list[pd.Index]:
    """The places' labels in groups that each deserve a map of their own, the largest first.

    Groups are parted where the gap is over 3 km, and over eight times the usual gap between
    neighbours. Stray places join their nearest group, so that every place is on some map.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial import KDTree

    located = places[~(places.isna() | places.is_empty)].to_crs(LON_LAT)
    lon, lat = shapely.get_coordinates(shapely.point_on_surface(located.to_numpy())).T
    if not _FEWEST_IN_TOWN < len(located) <= _MOST_TO_CLUSTER:
        return [located.index]
    to_metres = Transformer.from_crs(LON_LAT, local_crs(lon, lat), always_xy=True)
    points = np.column_stack(to_metres.transform(lon, lat))
    tree = linkage(points, "single")
    town = fcluster(tree, max(3000, 8 * np.median(tree[:, 2])), "distance")
    sizes = pd.Series(town).value_counts()
    kept = sizes.index[sizes >= _FEWEST_IN_TOWN][:most]
    if len(kept) < 2:
        return [located.index]
    settled = np.isin(town, kept)
    town = town[settled][KDTree(points[settled]).query(points)[1]]
    return [located.index[town == one] for one in kept]


def colour_bar(colours: ScalarMappable, axes: Any, title: str, **options: Any) -> None:
    """A slim legend under one map, or under several that share `colours`."""
    figure = np.ravel(axes)[0].figure
    defaults: dict[str, Any] = {"location": "bottom", "shrink": 0.6, "aspect": 30, "pad": 0.02}
    figure.colorbar(colours, ax=axes, label=title, **(defaults | options)).outline.set_visible(
        False
    )
