"""Find the sites in the origin: by position, by id, from a file, or as the best of the stores."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import shapely

from citybook.common.errors import InputError, listing, nearest
from citybook.common.geography import distance_km
from citybook.similarity.quadkeys import MAX_LATITUDE, quadkeys_at
from citybook.similarity.reading import SiteFile, place_names
from citybook.similarity.regions import Region, holders
from citybook.similarity.study import SiteStudy

MAX_SITES = 1_000
MOST_BEST = 10
POOLED, BEST = "the pooled sites", "the best sites"
_NEAREST_KM = 2.0

type Found = tuple[pd.DataFrame, pd.DataFrame]


@dataclass(frozen=True)
class Sites:
    """The `values` of each site or pooled profile, and the `parts` that it is made of.

    Both are indexed by the site's name. A part has its own `name`, the `place` that holds it, and
    any `lon` and `lat`. `stores` are the rows with an outcome to learn from, if there are any.
    `locate` finds the same sites in another study.
    """

    values: pd.DataFrame
    parts: pd.DataFrame
    stores: Region | None
    excluded: dict[str, int]
    locate: Callable[[SiteStudy], Sites]


def locate_sites(
    study: SiteStudy, *, position: Sequence[float] = (), ids: Sequence[str] = (), pool: bool = False
) -> Sites:
    """The sites at a `position` (lon, lat), with these `ids` or names, and in the file of sites.

    A file gives positions or ids. If the origin is a plain table, it may give the variables
    instead. A site that lies outside the origin, or has no values, is counted and left out. `pool`
    makes one profile of them, from each variable's median.

    A file with the outcome lists stores to learn from, not sites. If no site is given, the profile
    is that of the fifth of the stores with the highest outcome, ten at most.

    >>> from citybook.similarity import build_study, read_inputs
    >>> shops = pd.DataFrame({"id": ["a", "b", "c"], "rent": [1, 3, 8]})
    >>> sites = locate_sites(build_study(read_inputs(shops)), ids=["a", "b"], pool=True)
    >>> sites.values["rent"].tolist()
    [2.0]
    """
    origin, file, outcome = (
        study.everywhere.places,
        study.inputs.sites,
        study.inputs.columns.outcome,
    )
    found, stores, excluded = [], None, Counter[str]()
    if outcome and origin.about["outcome"].notna().any():
        stores = origin
    if len(position):
        found.append(_at(study, pd.DataFrame([position], columns=["lon", "lat"]), '"site"'))
    if len(ids):
        found.append(_named(origin, pd.Series(ids, dtype="str"), 'Parameter "site_id"'))
    if file is not None:
        about, values = _listed(study, file)
        excluded["sites outside the origin"] = len(file.about) - len(about)
        if outcome in file.values:
            about = about.assign(outcome=file.values[outcome], area=about["place"])
            stores = Region(values, about.assign(place=file.about["place"]), file)
        else:
            found.append((about, values))
    profile = POOLED if pool else None
    if not found and stores is not None:
        known = stores.about["outcome"][stores.values[study.telling].notna().any(axis=1)].dropna()
        about, values = _rows(stores, known.nlargest(np.clip(len(known) // 5, 1, MOST_BEST)).index)
        found, profile = (
            [(about.assign(place=stores.about.get("area", about["place"])), values)],
            BEST,
        )
    if not found:
        raise InputError(
            'Say which site to match: give "site" (lon,lat), "site_id" (the id or name of a row '
            f'of {origin.source.table.name}), "sites" (a file) or an "outcome" that has values.'
        )
    about, values = (pd.concat(parts, ignore_index=True) for parts in zip(*found, strict=True))
    if len(about) > MAX_SITES and not profile:
        raise InputError(f"There are {len(about):,} sites, and the limit is {MAX_SITES:,} a run.")
    usable = values[study.telling].notna().any(axis=1)
    if not usable.any():
        raise InputError(f"The site {listing(about['name'])} has no values to compare.")
    excluded["sites with no value for any variable"] = int((~usable).sum())
    names = place_names(pd.Series(None, about.index, dtype="str"), about["name"], "Site")[usable]
    index = pd.Index([profile] * len(names) if profile and len(names) > 1 else names, name="site")
    values = values[usable].set_axis(index).groupby("site", sort=False).median()
    locate = partial(locate_sites, position=position, ids=ids, pool=pool)
    return Sites(values, about[usable].set_axis(index), stores, dict(+excluded), locate)


def _rows(origin: Region, rows: pd.Index | pd.Series) -> Found:
    index = rows.index if isinstance(rows, pd.Series) else rows
    about = origin.about.loc[rows].filter(["place", "lon", "lat"])
    return about.assign(name=about["place"]).set_axis(index), origin.values.loc[rows].set_axis(
        index
    )


def _listed(study: SiteStudy, file: SiteFile) -> Found:
    origin, names = study.everywhere.places, file.about["place"]
    positions = pd.DataFrame(index=names.index)
    if file.geometry is not None:
        centres = shapely.get_coordinates(shapely.point_on_surface(file.shapes))
        positions["lon"], positions["lat"] = centres.T
    if not origin.zoom and study.variables["column"].isin(file.values.columns).all():
        values = file.values[study.variables["column"]].set_axis(study.variables.index, axis=1)
        return positions.assign(name=names, place=names), values
    by_position = file.geometry is not None and origin.has_positions
    ids = file.about["id"].astype("str").fillna(names)
    if by_position and (origin.zoom or not ids.isin(origin.about["id"]).all()):
        about, values = _at(study, positions, file.table.name)
    elif file.id_column or file.name_column:
        about, values = _named(origin, ids, file.table.name)
    else:
        raise InputError(
            f'{file.table.name} needs columns "lon" and "lat", or "id", to say where the sites '
            f"are. It has {listing(file.table.columns)}."
        )
    if file.name_column or by_position:
        about["name"] = names
    return about, values


def _at(study: SiteStudy, positions: pd.DataFrame, where: str) -> Found:
    origin = study.everywhere.places
    file = origin.source.table.name
    if not origin.has_positions:
        raise InputError(f'{file} has no positions, so name its site with "site_id" instead.')
    if not origin.zoom and not study.variables["column"].isin(origin.source.values.columns).any():
        # Stores that have no variables of their own are described as any other spot would be.
        names = positions["lon"].map("{:g},".format) + positions["lat"].map("{:g}".format)
        return positions.assign(name=names, place=names), study.at(positions)
    rows = rows_at(origin, positions, _NEAREST_KM)
    if (rows < 0).all():
        lon, lat = positions.iloc[0]
        corners = study.everywhere.about[["lon", "lat"]]
        (west, south), (east, north) = corners.min(), corners.max()
        swapped = rows_at(origin, positions.set_axis(["lat", "lon"], axis=1), _NEAREST_KM) >= 0
        raise InputError(
            f"{where}: {lon:g},{lat:g} lies outside the areas of {file}, which run from "
            f"{west:.2f},{south:.2f} to {east:.2f},{north:.2f}. "
            + (
                "Longitude and latitude seem to be swapped."
                if swapped.any()
                else 'A site must lie in "data", the origin.'
            )
        )
    about, values = _rows(origin, rows[rows >= 0])
    about = about.assign(**positions[rows >= 0])
    return about, study.at(about) if origin.source.has_polygons else values


def rows_at(places: Region, positions: pd.DataFrame, within_km: float) -> pd.Series:
    """The area or cell that holds each position, or the nearest point within reach, or -1."""
    positions = positions.assign(lat=positions["lat"].clip(-MAX_LATITUDE, MAX_LATITUDE))
    if places.source.has_polygons:
        rows = holders(places.source, positions)
    elif places.zoom:
        keys = quadkeys_at(positions["lon"], positions["lat"], zoom=places.zoom)
        rows = np.append(places.about.index, -1)[pd.Index(places.about["cell"]).get_indexer(keys)]
    else:
        lon, lat = places.about["lon"], places.about["lat"]
        distances = (distance_km(lon, lat, *spot) for spot in positions[["lon", "lat"]].to_numpy())
        rows = np.array(
            [lon.index[km.argmin()] if km.min() <= within_km else -1 for km in distances]
        )
    return pd.Series(rows, positions.index)


def _named(origin: Region, ids: pd.Series, where: str) -> Found:
    """The row of each place that is given by its id or its name."""
    known = pd.concat([origin.about["id"].dropna().astype("str"), origin.about["place"]])
    known = known.reset_index(name="key").drop_duplicates().set_index("key").iloc[:, 0]
    file = origin.source.table.name
    if len(unknown := ids[~ids.isin(known.index)]):
        hint = nearest(unknown.iloc[0], known.index[:5_000])
        raise InputError(f"{where}: {listing(unknown)} matches no row of {file}. {hint}")
    if len(repeated := ids[ids.isin(known.index[known.index.duplicated()])]):
        raise InputError(f"{where}: {listing(repeated)} matches more than one row of {file}.")
    return _rows(origin, known[ids].set_axis(ids.index))
