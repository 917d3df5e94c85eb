"""Find the sites among the rows of the origin: by position, by id, or from a file."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing, nearest
from citybook.common.geography import distance_km
from citybook.inputs.sources import Dialect, Source
from citybook.similarity.cells import Cells
from citybook.similarity.quadkeys import MAX_LATITUDE, quadkeys_at
from citybook.similarity.reading import Columns, Reader, Rows, place_names
from citybook.similarity.study import Study

MAX_SITES = 1_000
_NEAREST_KM = 2.0


@dataclass(frozen=True)
class Sites:
    """The `values` of each site, and `about` it: its `cell`, `place` and any `lon` and `lat`.

    Both are indexed by the site's name. `own_places` gives the place of each site that is itself
    among the targets.
    """

    values: pd.DataFrame
    about: pd.DataFrame
    own_places: dict[Hashable, Hashable]
    excluded: dict[str, int]


def locate_sites(
    study: Study,
    *,
    position: Sequence[float] = (),
    ids: Sequence[str] = (),
    file: "Source | None" = None,
    columns: Columns | None = None,
    dialect: Dialect | None = None,
) -> Sites:
    """The sites at a `position` (lon, lat), with these `ids` or names, and in a `file`.

    A file gives positions or ids. If the origin is a plain table, it may give the variables
    instead. A site that lies outside the origin, or has no values, is counted and left out.
    """
    origin, found, excluded = study.everywhere, [], {}
    if len(position):
        found.append(_at(origin, pd.DataFrame([position], columns=["lon", "lat"]), '"site"'))
    if len(ids):
        found.append(_named(origin, pd.Series(ids, dtype="str"), 'Parameter "site_id"'))
    if file is not None:
        wanted = study.variables.loc[study.variables["kind"] != "points", "column"]
        reader = Reader(
            replace(columns or Columns(), extensive=(), intensive=list(wanted)), dialect
        )
        rows = reader.rows(file, noun="Site")
        found.append(_listed(study, rows))
        excluded = dict(+reader.excluded)
        excluded = {f"sites: {reason}": count for reason, count in excluded.items()}
        excluded["sites outside the origin"] = len(rows.about) - len(found[-1][0])
    if not found:
        raise InputError(
            'Say which site to match: give "site" (lon,lat), "site_id" (the id or name of a row '
            f'of {origin.source.table.name}) or "sites" (a file).'
        )
    about, values = (pd.concat(parts, ignore_index=True) for parts in zip(*found, strict=True))
    if len(about) > MAX_SITES:
        raise InputError(f"There are {len(about):,} sites, and the limit is {MAX_SITES:,} a run.")
    known = values[study.telling].notna().any(axis=1)
    if not known.any():
        raise InputError(f"The site {listing(about['name'])} has no values to compare.")
    excluded["sites with no value for any variable"] = int((~known).sum())
    no_ids = pd.Series(None, about.index, dtype="str")
    index = pd.Index(place_names(no_ids, about.pop("name"), "Site")[known], name="site")
    about, values = about[known].set_axis(index), values[known].set_axis(index)
    excluded = {reason: count for reason, count in excluded.items() if count}
    return Sites(values, about, _own_places(study, about, values), excluded)


Found = tuple[pd.DataFrame, pd.DataFrame]


def _rows(origin: Cells, cells: pd.Series) -> Found:
    about = origin.about.loc[cells].filter(["place", "lon", "lat"]).assign(cell=cells.to_numpy())
    about = about.assign(name=about["place"]).set_axis(cells.index)
    return about, origin.values.loc[cells].set_axis(cells.index)


def _listed(study: Study, rows: Rows) -> Found:
    origin = study.everywhere
    if not origin.zoom and rows.values.shape[1] == len(study.variables):
        about = pd.DataFrame({"name": rows.about["place"], "place": rows.about["place"]})
        return about.assign(cell=about["place"]), rows.values.set_axis(
            study.variables.index, axis=1
        )
    by_position = rows.geometry is not None and origin.has_positions
    ids = rows.about["id"].astype("str").fillna(rows.about["place"])
    if by_position and (origin.zoom or not ids.isin(origin.about["id"]).all()):
        points = rows.geometry.representative_point()  # type: ignore[union-attr]
        about, values = _at(
            origin, pd.DataFrame({"lon": points.x, "lat": points.y}), rows.table.name
        )
    elif rows.id_column or rows.name_column:
        about, values = _named(origin, ids, rows.table.name)
    else:
        raise InputError(
            f'{rows.table.name} needs columns "lon" and "lat", or "id", to say where the sites '
            f"are. It has {listing(rows.table.columns)}."
        )
    if rows.name_column or by_position:
        about["name"] = rows.about["place"]
    return about, values


def _at(origin: Cells, positions: pd.DataFrame, where: str) -> Found:
    file = origin.source.table.name
    if not origin.has_positions:
        raise InputError(f'{file} has no positions, so name its site with "site_id" instead.')
    cells = _cells_at(origin, positions["lon"], positions["lat"]).dropna()
    if cells.empty:
        lon, lat = positions.iloc[0]
        west, east, south, north = (
            origin.about[["lon", "lat"]].agg(["min", "max"]).T.to_numpy().flat
        )
        swapped = _cells_at(origin, positions["lat"], positions["lon"]).notna().any()
        raise InputError(
            f"{where}: {lon:g},{lat:g} lies outside the areas of {file}, which run from "
            f"{west:.2f},{south:.2f} to {east:.2f},{north:.2f}. "
            + (
                "Longitude and latitude seem to be swapped."
                if swapped
                else 'A site must lie in "data", the origin.'
            )
        )
    about, values = _rows(origin, cells)
    return about.assign(**positions.loc[cells.index]), values


def _cells_at(origin: Cells, lon: pd.Series, lat: pd.Series) -> pd.Series:
    """The cell that holds each position, or else the nearest row of a table if it is near."""
    on_map = lat.clip(-MAX_LATITUDE, MAX_LATITUDE)
    if origin.zoom:
        keys = pd.Series(quadkeys_at(lon, on_map, zoom=origin.zoom), lon.index)
        return keys.where(keys.isin(origin.about.index))
    cells = []
    for here in zip(lon, on_map, strict=True):
        km = distance_km(origin.about["lon"], origin.about["lat"], *here)
        cells.append(origin.about.index[km.argmin()] if km.min() <= _NEAREST_KM else None)
    return pd.Series(cells, lon.index, dtype="str")


def _named(origin: Cells, ids: pd.Series, where: str) -> Found:
    """The most typical row of each place that is given by its id or its name."""
    places = origin.about.loc[origin.typical.index]
    known = pd.concat([places["id"].dropna().astype("str"), places["place"]]).reset_index(
        name="key"
    )
    known = known.drop_duplicates().set_index("key").iloc[:, 0]
    file = origin.source.table.name
    if len(unknown := ids[~ids.isin(known.index)]):
        hint = nearest(unknown.iloc[0], known.index[:5_000])
        raise InputError(f"{where}: {listing(unknown)} matches no row or cell of {file}. {hint}")
    if len(repeated := ids[ids.isin(known.index[known.index.duplicated()])]):
        raise InputError(f"{where}: {listing(repeated)} matches more than one row of {file}.")
    return _rows(origin, known[ids].set_axis(ids.index))


def _own_places(
    study: Study, about: pd.DataFrame, values: pd.DataFrame
) -> dict[Hashable, Hashable]:
    """Two files can share ground, so a target with a site's key and values is the site too."""
    if study.origin is study.target:
        return about["place"].to_dict()
    if not study.target.zoom:
        return {}
    there = study.target.values.reindex(about["cell"])
    same = np.isclose(there, values, equal_nan=True).all(axis=1)
    places = study.target.about["place"].reindex(about["cell"]).set_axis(about.index)
    return places[same].to_dict()
