"""Flatten each shape in an equal-area projection of its own, in kilometres from its centroid."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import ArrayLike
from pyproj import CRS, Transformer

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError, listing
from citybook.common.geography import ELLIPSOID, LON_LAT, polygons_only
from citybook.compactness.outlines import Outlines
from citybook.inputs.geometry import repair, require_crs

EARTH_RADIUS_KM = 6371.0
_NEAR_ENOUGH_KM = 0.1
_E2, _E = ELLIPSOID.es, np.sqrt(ELLIPSOID.es)
_POLAR_Q = 1 + (1 - _E2) * np.arctanh(_E) / _E
_SPHERE_KM = ELLIPSOID.a / 1000 * np.sqrt(_POLAR_Q / 2)
_LATITUDE_SERIES = (
    _E2 / 3 + 31 * _E2**2 / 180 + 517 * _E2**3 / 5040,
    23 * _E2**2 / 360 + 251 * _E2**3 / 3780,
    761 * _E2**3 / 45360,
)


@dataclass(frozen=True)
class Planes:
    """Lambert's azimuthal equal-area projection of WGS 84 about many centres, north up, in km.

    PROJ takes one centre at a time, so this follows Snyder (1987): onto the sphere of equal area,
    then onto the plane. `axes` holds the unit vectors east, north and up at each centre, and
    `stretch` restores true angles there. `which` gives the number of each point's plane.
    """

    axes: Floats
    stretch: Floats

    @classmethod
    def at(cls, lon: ArrayLike, lat: ArrayLike) -> Planes:
        """The planes that touch the Earth at these points."""
        lon, lat = np.atleast_1d(lon, lat)
        up, turn, tilt = on_sphere(lon, lat), np.radians(lon), np.radians(lat)
        east = np.array([-np.sin(turn), np.cos(turn), 0 * turn])
        parallel_km = ELLIPSOID.a / 1000 * np.cos(tilt) / np.sqrt(1 - _E2 * np.sin(tilt) ** 2)
        stretch = np.abs(parallel_km) / (_SPHERE_KM * np.hypot(up[0], up[1]))
        return cls(np.array([east, np.cross(up, east, axis=0), up]), stretch)

    def flatten(self, vectors: Floats, which: Integers) -> Floats:
        """Points of the unit sphere, on their planes."""
        east, north, up = np.einsum("ijn,jn->in", self.axes.take(which, axis=2), vectors)
        scale, stretch = _SPHERE_KM * np.sqrt(2 / np.maximum(1 + up, 1e-12)), self.stretch[which]
        points = np.empty(len(which), complex)
        points.real, points.imag = east * scale * stretch, north * scale / stretch
        return points

    def to_degrees(self, points: Floats) -> tuple[Floats, Floats]:
        """The longitude and latitude of points, whose last axis runs over the planes."""
        x, y = points.real / (_SPHERE_KM * self.stretch), points.imag * self.stretch / _SPHERE_KM
        square = x**2 + y**2
        shrink = np.sqrt(1 - square / 4)
        parts = (x * shrink, y * shrink, 1 - square / 2)
        return _from_sphere(np.einsum("ijn,i...n->j...n", self.axes, parts))


def on_sphere(lon: Floats, lat: Floats) -> Floats:
    """Unit vectors, on the sphere that keeps every area of the ellipsoid."""
    sine, cosine = np.sin(np.radians(np.abs(lat))), np.cos(np.radians(lat))
    # One less the sine of the new latitude, arranged to keep its digits near a pole.
    drop = cosine**2 / (1 + sine)
    cap = drop * (1 + _E2 * sine) / (1 - _E2 * sine**2)
    cap = (cap + (1 - _E2) / _E * np.arctanh(_E * drop / (1 - _E2 * sine))) / _POLAR_Q
    across, turn = np.sqrt(cap * (2 - cap)), np.radians(lon)
    return np.array([across * np.cos(turn), across * np.sin(turn), np.copysign(1 - cap, lat)])


def own_planes(degrees: ArrayLike) -> tuple[Planes, Outlines]:
    """The plane at the centroid of each polygon in degrees, and the outlines on those planes."""
    coordinates, owner = shapely.get_coordinates(degrees, return_index=True)
    vectors = on_sphere(*coordinates.T)
    lon, lat = _from_sphere(np.array([np.bincount(owner, row) for row in vectors]))
    planes = Planes.at(lon, lat)
    outlines = Outlines.of(degrees, planes.flatten(vectors, owner))
    for _ in range(5):
        if not (astray := np.abs(outlines.centroid) > _NEAR_ENOUGH_KM).any():
            break
        lon, lat = np.where(astray, planes.to_degrees(outlines.centroid), (lon, lat))
        planes = Planes.at(lon, lat)
        outlines = replace(outlines, points=planes.flatten(vectors, owner))
    return planes, outlines


def local_shapes(shapes: gpd.GeoDataFrame | gpd.GeoSeries) -> list[shapely.Geometry]:
    """Each shape on its own plane, as a valid polygon with its centroid at the origin."""
    degrees = in_degrees(valid_polygons(shapes)[0], shapes.crs)
    outlines = own_planes(degrees)[1]
    points = outlines.points - outlines.centroid.repeat(outlines.sizes)
    flats = shapely.set_coordinates(degrees, np.column_stack([points.real, points.imag]))
    return list(shapely.make_valid(flats, method="structure", keep_collapsed=False))


def valid_polygons(shapes: gpd.GeoDataFrame | gpd.GeoSeries) -> tuple[np.ndarray, dict[str, int]]:
    """Repaired polygons in their own CRS, with `None` for no area, and the counts of repairs."""
    if not isinstance(shapes, gpd.GeoSeries | gpd.GeoDataFrame):
        raise InputError(
            f"The shapes must be a GeoDataFrame or GeoSeries, not {type(shapes).__name__}."
        )
    if isinstance(shapes, gpd.GeoDataFrame) and shapes.active_geometry_name not in shapes:
        raise InputError("The shapes have no geometry column. Choose one with set_geometry.")
    require_crs(shapes.geometry, "The layer")
    given = shapes.geometry.to_numpy()
    if (wrong := np.isin(shapely.get_dimensions(given), (0, 1)) & ~shapely.is_empty(given)).any():
        raise InputError(
            f"Only polygons can be measured, but the rows {listing(shapes.index[wrong], most=3)} "
            "hold points or lines. Leave them out, or buffer them."
        )
    repaired, repairs = repair(shapes.geometry)
    polygons = polygons_only(repaired.to_numpy())
    polygons[~has_area(polygons, shapes.crs)] = None
    return polygons, repairs


def has_area(polygons: np.ndarray, crs: CRS) -> np.ndarray:
    """Whether each is more than a micrometre wide. Less is what rounding leaves of a line."""
    return shapely.area(polygons) > shapely.length(polygons) * 1e-9 / _reading(crs)[1]


def in_degrees(polygons: np.ndarray, crs: CRS, *, longest_km: float = 25) -> np.ndarray:
    """Polygons in degrees. An edge is straight in its own CRS, so a long one gains vertices."""
    longest = longest_km / _reading(crs)[1]
    points, owner = shapely.get_coordinates(polygons, return_index=True)
    is_long = (np.abs(np.diff(points.view(complex)[:, 0])) > longest) & (np.diff(owner) == 0)
    followed, chosen = polygons.copy(), np.unique(owner[1:][is_long])
    followed[chosen] = shapely.segmentize(polygons[chosen], longest)
    if crs.equals(LON_LAT, ignore_axis_order=True):
        return followed
    return shapely.transform(followed, partial(unproject, crs))


def unproject(crs: CRS, points: Floats) -> Floats:
    """Rows of coordinates, in degrees."""
    to_degrees = _reading(crs)[0]

    def miss(given: Floats, degrees: Floats) -> Floats:
        error = given.T - to_degrees.transform(degrees[:, 0], degrees[:, 1], direction="INVERSE")
        return np.where(np.abs(error) < 0.01, error, 0).T

    degrees = np.column_stack(to_degrees.transform(*points.T))
    if not np.isfinite(degrees).all():
        raise InputError(
            f"Some coordinates lie outside the layer's reference system, {crs.name}. "
            "Save the file with its true one."
        )
    # Some inverse projections are out by a millimetre, which a sliver feels, so correct those.
    few = slice(None, None, 1 + len(points) // 200)
    if crs.is_projected and (np.abs(miss(points[few], degrees[few])) > 1e-6).any():
        return np.column_stack(to_degrees.transform(*(points + miss(points, degrees)).T))
    return degrees


def _from_sphere(vectors: Floats) -> tuple[Floats, Floats]:
    x, y, z = vectors
    tilt = np.arctan2(z, np.sqrt(x**2 + y**2))
    lat = tilt + sum(term * np.sin(2 * n * tilt) for n, term in enumerate(_LATITUDE_SERIES, 1))
    return np.degrees(np.arctan2(y, x)), np.degrees(lat)


@lru_cache(maxsize=16)
def _reading(crs: CRS) -> tuple[Transformer, float]:
    """How to turn the CRS into degrees, and about how many kilometres one of its units spans."""
    unit = crs.axis_info[0].unit_conversion_factor
    km_per_unit = unit * EARTH_RADIUS_KM if crs.is_geographic else unit / 1000
    return Transformer.from_crs(crs, LON_LAT, always_xy=True), km_per_unit
