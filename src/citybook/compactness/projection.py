"""Flatten each shape in an equal-area projection of its own, in kilometres from its centroid."""

from dataclasses import dataclass
from functools import lru_cache, partial

import geopandas as gpd
import numpy as np
import shapely
import shapely.affinity
from numpy.typing import ArrayLike
from pyproj import CRS, Transformer

from citybook.common.errors import InputError, listing
from citybook.common.geography import LON_LAT
from citybook.inputs.geometry import repair, require_crs

EARTH_RADIUS_KM = 6371.0
_LONGEST_EDGE_KM = 25.0
_NEAR_ENOUGH_KM = 0.1


@dataclass(frozen=True)
class Plane:
    """Lambert's azimuthal equal-area projection of the WGS 84 ellipsoid, north up, in km."""

    transformer: Transformer

    @classmethod
    def at(cls, lon: float, lat: float) -> "Plane":
        """The plane that touches the Earth at this point."""
        # Building this from text takes a hundredth of the time of a transformer between two CRSs.
        text = f"+proj=laea +lon_0={lon:.12f} +lat_0={lat:.12f} +ellps=WGS84 +units=km"
        return cls(Transformer.from_pipeline(text))

    def flatten(self, shape: shapely.Geometry) -> shapely.Geometry:
        """A shape in degrees, on the plane."""
        return shapely.transform(shape, self.transformer.transform, interleaved=False)

    def to_degrees(self, x: ArrayLike, y: ArrayLike) -> tuple:
        """The longitude and latitude of points on the plane."""
        return self.transformer.transform(x, y, direction="INVERSE")


def polygons_in_degrees(shapes: gpd.GeoDataFrame | gpd.GeoSeries) -> tuple[np.ndarray, dict]:
    """Validate and repair polygons, and give their vertices in degrees and the counts of repairs.

    A row with no area holds `None`. An edge is straight in the CRS in which it is given, so a
    long one gains vertices that keep it to that line.
    """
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
    polygons = np.array(repaired.to_numpy(), dtype=object)
    mixed = shapely.get_type_id(polygons) == shapely.GeometryType.GEOMETRYCOLLECTION
    polygons[mixed] = shapely.buffer(polygons[mixed], 0)
    polygons[~(shapely.area(polygons) > 0)] = None
    to_degrees, km_per_unit = _reading(shapes.crs)
    followed = _follow_long_edges(polygons, _LONGEST_EDGE_KM / km_per_unit)
    degrees = shapely.transform(followed, partial(_unproject, to_degrees))
    if not np.isfinite(shapely.get_coordinates(degrees)).all():
        raise InputError(
            f"Some coordinates lie outside the layer's reference system, {shapes.crs.name}. "
            "Save the file with its true one."
        )
    return degrees, repairs


def own_plane(shape: shapely.Geometry) -> tuple[Plane, shapely.Geometry]:
    """The plane at the centroid of a shape in degrees, and the shape on it."""
    # The centroid in degrees is near enough, except at a pole or across the 180th meridian.
    west, south, east, north = shape.bounds
    start = (
        shape.centroid if east - west < 180 else shapely.points(shapely.get_coordinates(shape)[0])
    )
    lon, lat = start.x, min(max(start.y, south), north)
    for _ in range(5):
        plane = Plane.at(lon, lat)
        flat = plane.flatten(shape)
        centroid = shapely.get_coordinates(flat.centroid)[0]
        if np.hypot(*centroid) < _NEAR_ENOUGH_KM:
            break
        lon, lat = plane.to_degrees(*centroid)
    return plane, flat


def local_shapes(shapes: gpd.GeoDataFrame | gpd.GeoSeries) -> list[shapely.Geometry]:
    """Each shape on its own plane, as a valid polygon with its centroid at the origin."""
    flats = [own_plane(shape)[1] for shape in polygons_in_degrees(shapes)[0]]
    valid = shapely.make_valid(flats, method="structure", keep_collapsed=False)
    return [shapely.affinity.translate(flat, -flat.centroid.x, -flat.centroid.y) for flat in valid]


@lru_cache(maxsize=16)
def _reading(crs: CRS) -> tuple[Transformer, float]:
    """How to turn the CRS into degrees, and about how many kilometres one of its units spans."""
    unit = crs.axis_info[0].unit_conversion_factor
    km_per_unit = unit * EARTH_RADIUS_KM if crs.is_geographic else unit / 1000
    return Transformer.from_crs(crs, LON_LAT, always_xy=True), km_per_unit


def _unproject(to_degrees: Transformer, points: np.ndarray) -> np.ndarray:
    """Some inverse projections are out by a millimetre, which a sliver feels, so correct once."""
    x, y = points.T
    lon, lat = to_degrees.transform(x, y)
    if to_degrees.source_crs and to_degrees.source_crs.is_projected:
        miss = points.T - to_degrees.transform(lon, lat, direction="INVERSE")
        x, y = points.T + np.where(np.abs(miss) < 0.01, miss, 0)
        lon, lat = to_degrees.transform(x, y)
    return np.column_stack([lon, lat])


def _follow_long_edges(polygons: np.ndarray, longest: float) -> np.ndarray:
    west, south, east, north = shapely.bounds(polygons).T
    wide = np.hypot(east - west, north - south) > longest
    points, owner = shapely.get_coordinates(polygons[wide], return_index=True)
    is_long = (np.hypot(*np.diff(points, axis=0).T) > longest) & (np.diff(owner) == 0)
    chosen = np.flatnonzero(wide)[np.unique(owner[1:][is_long])]
    followed = polygons.copy()
    followed[chosen] = shapely.segmentize(polygons[chosen], longest)
    return followed
