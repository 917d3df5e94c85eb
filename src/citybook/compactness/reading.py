"""Read the places of a polygon layer, or of a table of ready-made indices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.common.geography import LON_LAT
from citybook.compactness.indices import with_distances
from citybook.compactness.merging import merge_rows, neighbouring_namesakes
from citybook.inputs.fields import Field, Id, Number
from citybook.inputs.shapes import read_layer
from citybook.inputs.sources import Dialect, Source
from citybook.inputs.tables import Table

_NAMES = ("name", "city", "city_name", "place", "district", "zone", "namelsad", "geoid", "id")
_POPULATIONS = ("population", "total_population", "pop", "pop_total", "total_pop", "totpop")
_YES, _NO = ("true", "yes", "all", "1", "on"), ("false", "no", "0", "off")
# The square kilometres in each unit, and how a heading spells it.
_AREA_UNITS = {
    "km2": (1.0, r"km[2²]|sq_?km|square_kilomet(re|er)s"),
    "ha": (0.01, r"ha|hectares?"),
    "m2": (1e-6, r"m[2²]|sq_?m|square_met(re|er)s"),
    "mi2": (2.589988110336, r"mi[2²]|sq_?mi(les)?|square_miles"),
    "acres": (0.0040468564224, r"acres?"),
}


@dataclass(frozen=True)
class Places:
    """Places indexed by a unique `name`, with a `population` column if the input has one.

    `columns` gives the input's column for each role, and `merged_by` says which rows were merged:
    "all", those alike in the "column" that `dissolve` named, those of one "name", or `None`.
    """

    frame: pd.DataFrame
    columns: dict[str, str]
    excluded: dict[str, int]
    adjusted: dict[str, int]
    rows: int
    merged_by: str | None = None
    centres: gpd.GeoSeries | None = None


def read_shapes(
    source: Source,
    *,
    name: str | None = None,
    population: str | None = None,
    layer: str | None = None,
    dissolve: str | None = None,
    centre_xy: Sequence[str] = (),
    dialect: Dialect | None = None,
) -> Places:
    """Read polygons. `dissolve` is a column whose equal values are merged, or true or false.

    True merges the rows that share a `name`, or all rows if `name` is not given. False merges
    nothing. Left unset, it merges neighbouring rows that share a given `name`.
    """
    if len(centre_xy) not in (0, 2):
        raise InputError('Parameter "centre_xy" needs two columns: longitude, then latitude.')
    read = read_layer(source, expect="polygons", layer=layer, dialect=dialect, keep_crs=True)
    word = str(dissolve).lower()
    by_column = dissolve is not None and (word not in _YES + _NO or read.table.has(str(dissolve)))
    merge_all = word in _YES and not by_column and name is None
    roles = {
        "name": name or (None if merge_all or by_column else read.table.guess(*_NAMES)),
        "dissolve": dissolve if by_column else None,
        "population": population or read.table.guess(*_POPULATIONS),
    } | dict(zip(("lon", "lat"), centre_xy, strict=False))
    columns = {role: column for role, column in roles.items() if column}
    rows = read.select(_fields(columns))
    rows = rows.assign(name=rows.get("name"), row="Row " + (rows.index + 1).astype(str))
    merged_by, keys = None, pd.Series(index=rows.index, dtype=float)
    if by_column:
        merged_by, keys = "column", rows.pop("dissolve")
        # Names are kept only if they match the merged places one to one.
        pairs = pd.DataFrame({"key": keys, "name": rows["name"]})[keys.notna()].drop_duplicates()
        if not (pairs["key"].is_unique and pairs["name"].is_unique):
            rows["name"] = keys.fillna(rows["name"])
        rows["name"] = rows["name"].fillna(keys)
    elif merge_all:
        merged_by, keys = "all", keys.fillna(0)
    elif word in _YES:
        merged_by, keys = "name", rows["name"]
    elif name and dissolve is None:
        merged_by, keys = "name", neighbouring_namesakes(rows)
    places, merges = merge_rows(rows.drop(columns="row"), keys, repeats_are_totals=dissolve is None)
    stand_ins = rows["row"][keys.isna() | ~keys.duplicated()].to_numpy()
    if len(places) == 1:
        stand_ins = [layer or Path(read.name).stem]
    places, renames = _named(places, pd.Series(stand_ins, places.index))
    centres = None
    if centre_xy:
        centres = gpd.GeoSeries.from_xy(places.pop("lon"), places.pop("lat"), crs=LON_LAT)
    adjusted = {reason: n for reason, n in (read.adjusted | merges | renames).items() if n}
    merged_by = merged_by if len(places) < len(rows) else None
    return Places(places, columns, read.excluded, adjusted, len(rows), merged_by, centres)


def read_indices(
    source: Source,
    *,
    name: str | None = None,
    population: str | None = None,
    area: str | None = None,
    area_unit: str | None = None,
    proximity: str | None = None,
    cohesion: str | None = None,
    dialect: Dialect | None = None,
) -> Places:
    """Read a table with one or both indices, and add the mean distances that its areas imply."""
    table = Table(source, dialect=dialect)
    roles = {
        "name": name or table.guess(*_NAMES),
        "population": population or table.guess(*_POPULATIONS),
        "area": area or _area_column(table),
        "proximity": proximity or table.guess("proximity", "proximity_index"),
        "cohesion": cohesion or table.guess("cohesion", "cohesion_index"),
    }
    columns = {role: column for role, column in roles.items() if column}
    if not (roles["proximity"] or roles["cohesion"]):
        raise InputError(
            f"{table.name} holds no polygons, so it needs a column of ready-made indices: set the "
            f'parameter "cohesion" or "proximity". It has {listing(table.columns, most=30)}.'
        )
    rows = table.select(_fields(columns))
    needed = [role for role in ("area", "proximity", "cohesion") if role in rows]
    usable = (rows[needed] > 0).all(axis=1)
    if not usable.any():
        wanted = listing(columns[role] for role in needed)
        raise InputError(f"{table.name} has no row with a value above zero in each of {wanted}.")
    if "area" in rows:
        rows["area_km2"] = rows.pop("area") * _km2_per_unit(columns["area"], area_unit, table.name)
    rows = rows.assign(name=rows.get("name"))[usable]
    places, renames = _named(rows, pd.Series("Row " + (rows.index + 1).astype(str), rows.index))
    excluded = table.excluded | {"an index or area that is missing or zero": int((~usable).sum())}
    return Places(with_distances(places), columns, excluded, renames, len(usable))


def _fields(columns: dict[str, str]) -> dict[str, Field]:
    limits = {"proximity": (0, 1), "cohesion": (0, 1), "lon": (-180, 360), "lat": (-90, 90)}
    fields: dict[str, Field] = {}
    for role, column in columns.items():
        least, most = limits.get(role, (0, None))
        is_label = role in ("name", "dissolve")
        fields[role] = Id(column) if is_label else Number(column, minimum=least, maximum=most)
    return fields


def _named(places: pd.DataFrame, stand_ins: pd.Series) -> tuple[pd.DataFrame, dict[str, int]]:
    """Index the places by name, numbering any that share one."""
    names = places["name"].astype("str").fillna(stand_ins)
    unnamed = int(places["name"].isna().sum()) if places["name"].notna().any() else 0
    counts = {
        "places with no name, called by their row": unnamed,
        "places that share a name, kept apart and numbered": int(
            names.duplicated(keep=False).sum()
        ),
    }
    while (shared := names.duplicated(keep=False)).any():
        numbers = (names.groupby(names).cumcount() + 1).astype(str)
        names = names.mask(shared, names + " (" + numbers + ")")
    return places.assign(name=names).set_index("name"), counts


def _area_column(table: Table) -> str | None:
    """The one heading that is a word for area, alone or with a unit."""
    units = "|".join(spelling for _, spelling in _AREA_UNITS.values())
    pattern = rf"(urban_)?(area|extent)(_?(in_)?({units}))?|{units}"
    found = [column for column in table.columns if re.fullmatch(pattern, _words(column))]
    if len(found) > 1:
        raise InputError(f'{table.name} has the areas {listing(found)}. Set the parameter "area".')
    return found[0] if found else None


def _km2_per_unit(column: str, unit: str | None, where: str) -> float:
    for known, (km2, spelling) in _AREA_UNITS.items():
        spelt = re.search(rf"(^|_|area|extent)({spelling})$", _words(column))
        if unit == known or (unit is None and spelt):
            return km2
    raise InputError(
        f'{where}: column "{column}" does not say what unit its areas are in. '
        f'Set the parameter "area_unit" to one of {listing(_AREA_UNITS)}.'
    )


def _words(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.casefold().replace("^", "")).strip("_")
