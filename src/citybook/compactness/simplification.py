"""How each index responds when an outline loses its detail."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.errors import InputError
from citybook.compactness.indices import measure_flat
from citybook.compactness.projection import local_shapes

_MOST_AREA_CHANGED = 0.25
_SHOWN = ["vertices", "area_km2", "perimeter_km", "proximity", "cohesion", "polsby_popper"]


def simplify_and_measure(
    shapes: gpd.GeoDataFrame | gpd.GeoSeries,
    *,
    tolerances: Sequence[float] = (0, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2),
) -> pd.DataFrame:
    """Each shape's indices as the Douglas-Peucker algorithm simplifies its outline.

    A tolerance is how far the outline may move, as a share of the shape's equal-area radius. There
    is a row for each `shape`, which is its label in the input, and each `tolerance`. `outline` is
    the simplified polygon, in kilometres from the original's centroid. A tolerance that would
    change a thin shape's area by a quarter or more is halved until it does not.

    >>> disc = gpd.GeoSeries([shapely.Point(4321e3, 3210e3).buffer(1000)], crs="EPSG:3035")
    >>> simplify_and_measure(disc, tolerances=[0, 0.1])["vertices"].tolist()
    [64, 8]
    """
    if not len(tolerances) or min(tolerances) < 0:
        raise InputError("Give at least one tolerance, and none below zero.")
    rows = []
    for flat, label in zip(local_shapes(shapes), shapes.index, strict=True):
        for tolerance in tolerances:
            simple = simplified(flat, tolerance * np.sqrt(flat.area / np.pi))
            rows.append(
                {"shape": label, "tolerance": tolerance, "outline": simple} | measure_flat(simple)
            )
    return pd.DataFrame(rows, columns=["shape", "tolerance", *_SHOWN, "outline"])


def simplified(flat: shapely.Geometry, distance: float) -> shapely.Geometry:
    """A plane polygon with no detail finer than `distance`, small holes and islands included."""
    while distance > 0:
        simple = shapely.simplify(flat, distance, preserve_topology=False)
        if abs(simple.area / flat.area - 1) < _MOST_AREA_CHANGED:
            return simple
        # The shape is thinner than this all over, and would lose its form and not its detail.
        distance /= 2
    return flat
