"""Read the places of a polygon layer, or of a table of ready-made indices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.common.geography import LON_LAT
from citybook.compactness.indices import measure, with_distances
from citybook.compactness.merging import (
    MOST_PLANS,
    are_alternatives,
    merge_rows,
    neighbouring_namesakes,
)
from citybook.compactness.projection import has_area
from citybook.inputs.fields import Field, Id, Number
from citybook.inputs.shapes import Layer, holds_shapes, read_layer
from citybook.inputs.sources import Dialect, Source
from citybook.inputs.tables import Table

_NAMES = (
    *("name", "city", "city_name", "place", "district", "district_name", "zone"),
    *("geo_name", "namelsad", "geoid", "geoid20", "id"),
)
_POPULATIONS = ("population", "total_population", "pop", "pop_total", "total_pop", "totpop")
_PLANS = ("plan", "plan_name", "year", "scenario", "version", "proposal", "vintage", "period")
_YES, _NO = ("true", "yes", "all", "1", "on"), ("false", "no", "0", "off")
# The square kilometres in each unit, and how a heading spells it.
_AREA_UNITS = {
    "km2": (1.0, r"km[2²]|sq_?km|square_kilomet(re|er)s"),
    "ha": (0.01, r"ha|hectares?"),
    "m2": (1e-6, r"m[2²]|sq_?m|square_met(re|er)s"),
    "mi2": (2.589988110336, r"mi[2²]|sq_?mi(les)?|square_miles"),
    "acres": (0.0040468564224, r"acres?"),
}


@dataclass(frozen=True, repr=False)
class Places:
    """What `read_places` found: a `table` indexed by a unique `name`, and the `shapes`, if any.

    The table has `population` if the input has one. Where plans are compared it has `plan` and
    `place`, which together make the name. `people` has the column `people`. `columns` gives the
    input's column for each role, and `rows` counts its usable rows.
    """

    table: pd.DataFrame
    columns: dict[str, str]
    excluded: dict[str, int]
    adjusted: dict[str, int]
    rows: int
    shapes: gpd.GeoSeries | None = None
    centres: gpd.GeoSeries | None = None
    people: gpd.GeoDataFrame | None = None

    def measure(self, *, centre: Sequence[float] | None = None) -> pd.DataFrame:
        """The table with the columns and `attrs` of `measure`, and `density_per_km2`."""
        places, attrs = self.table.copy(), {}
        if self.shapes is not None:
            weight = None if self.people is None else "people"
            centres = centre or self.centres
            measures = measure(self.shapes, centre=centres, people=self.people, weight=weight)
            places, attrs = places.join(measures), measures.attrs
        if {"population", "area_km2"} <= set(places):
            places["density_per_km2"] = places["population"] / places["area_km2"]
        places.attrs = attrs
        return places


def read_places(
    source: Source,
    *,
    name: str | None = None,
    population: str | None = None,
    by: str | None = None,
    people: Source | None = None,
    weight: str | None = None,
    layer: str | None = None,
    dissolve: str | None = None,
    centre_xy: Sequence[str] = (),
    proximity: str | None = None,
    cohesion: str | None = None,
    area: str | None = None,
    area_unit: str | None = None,
    dialect: Dialect | None = None,
) -> Places:
    """Read polygons, or a table of ready-made indices. The options are the chapter's parameters.

    `dissolve` is a column whose equal values are merged, or true or false. True merges the rows
    that share a `name`, or all rows if `name` is not given. Left unset, it merges rows of a given
    `name` that are near each other and do not overlap. Rows of different plans are never merged:
    `by` names their column, and one called "plan" or "year" is found unaided.

    >>> read_places(pd.DataFrame({"city": ["Ur"], "cohesion": [0.8]})).table["cohesion"].to_dict()
    {'Ur': 0.8}
    """
    roles = {"name": name, "population": population, "plan": by}
    if not holds_shapes(source):
        if people is not None:
            raise InputError('Parameter "people" needs outlines, but "data" is a plain table.')
        indices = {"area": area, "proximity": proximity, "cohesion": cohesion}
        return _read_indices(Table(source, dialect=dialect), roles | indices, area_unit)
    if len(centre_xy) not in (0, 2):
        raise InputError('Parameter "centre_xy" needs two columns: longitude, then latitude.')
    roles |= dict(zip(("lon", "lat"), centre_xy, strict=False))
    read = read_layer(source, expect="polygons", layer=layer, dialect=dialect, keep_crs=True)
    if people is None:
        return _read_shapes(read, roles, dissolve, layer)
    homes = read_layer(people, layer=layer, dialect=dialect, name="The people", keep_crs=True)
    if population and homes.table.has(population):
        weight = weight or population
        roles["population"] = population if read.table.has(population) else None
    return _with_people(_read_shapes(read, roles, dissolve, layer), homes, weight)


def _read_shapes(
    read: Layer, roles: dict[str, str | None], dissolve: str | None, layer: str | None
) -> Places:
    name, word = roles["name"], str(dissolve).lower()
    by_column = dissolve is not None and (word not in _YES + _NO or read.table.has(str(dissolve)))
    merge_all = word in _YES and not by_column and name is None
    roles = roles | {
        "name": name or (None if merge_all or by_column else read.table.guess(*_NAMES)),
        "dissolve": dissolve if by_column else None,
        "population": roles["population"] or read.table.guess(*_POPULATIONS),
    }
    assumed = {}
    guess = None if roles["plan"] else read.table.guess(*_PLANS)
    if guess and guess.casefold() not in (str(name).casefold(), word):
        labelled = read.select(plan=Id(guess))
        if are_alternatives(labelled.geometry, labelled["plan"]):
            roles["plan"] = guess
            assumed[f'overlapping rows told apart by column "{guess}"'] = len(labelled)
    columns = {role: column for role, column in roles.items() if column}
    rows, unplanned = _labelled(read.select(_fields(columns)), columns)
    if not (real := has_area(rows.geometry.to_numpy(), rows.crs)).any():
        raise InputError(f"{read.name} holds no shape with any area.")
    rows, excluded = rows[real], read.excluded | unplanned | {"shapes with no area": sum(~real)}
    keys = pd.Series(0 if merge_all else None, rows.index, dtype=float)
    if by_column:
        keys = rows.pop("dissolve")
        # Names are kept only if they match the merged places one to one.
        pairs = pd.DataFrame({"key": keys, "name": rows["name"]})[keys.notna()].drop_duplicates()
        if not (pairs["key"].is_unique and pairs["name"].is_unique):
            rows["name"] = keys.fillna(rows["name"])
        rows["name"] = rows["name"].fillna(keys)
    elif name and word not in _NO:
        keys = rows["name"]
    if "plan" in rows:
        keys = rows.groupby([keys, "plan"]).ngroup()
    if dissolve is None:
        keys = neighbouring_namesakes(rows, keys)
    places, merges = merge_rows(rows, keys, asked=dissolve is not None)
    if merge_all or len(places) == 1:
        places["row"] = layer or Path(read.name).stem
    places, renames = _named(places)
    centres = None
    if "lon" in places:
        centres = gpd.GeoSeries.from_xy(places.pop("lon"), places.pop("lat"), crs=LON_LAT)
    adjusted = read.adjusted | assumed | merges | renames
    table = pd.DataFrame(places.drop(columns="geometry"))
    return Places(
        table, columns, _some(excluded), _some(adjusted), len(rows), places.geometry, centres
    )


def _with_people(places: Places, homes: Layer, weight: str | None) -> Places:
    weight = weight or homes.table.guess(*_POPULATIONS, "people", "residents", "weight", "count")
    if not weight and (homes.geometry.geom_type.dropna() != "Point").any():
        raise InputError(
            f'Set the parameter "weight" to the column of {homes.name} that counts its people. '
            f"It has {listing(homes.table.columns, most=30)}."
        )
    counts = homes.table.select(people=Number(weight, minimum=0)) if weight else None
    people = gpd.GeoDataFrame(counts, geometry=homes.geometry)
    adjusted = {f"{reason}, among the people": n for reason, n in homes.adjusted.items()}
    if not weight:
        people["people"], adjusted["points taken as one person each"] = 1, len(people)
    columns = places.columns | ({"people": weight} if weight else {})
    return replace(places, people=people, columns=columns, adjusted=places.adjusted | adjusted)


def _read_indices(table: Table, roles: dict[str, str | None], area_unit: str | None) -> Places:
    """A table with one or both indices gains the mean distances that its areas imply."""
    roles = roles | {
        "name": roles["name"] or table.guess(*_NAMES),
        "population": roles["population"] or table.guess(*_POPULATIONS),
        "area": roles["area"] or _area_column(table),
        "proximity": roles["proximity"] or table.guess("proximity", "proximity_index"),
        "cohesion": roles["cohesion"] or table.guess("cohesion", "cohesion_index"),
    }
    columns = {role: column for role, column in roles.items() if column}
    if not (roles["proximity"] or roles["cohesion"]):
        raise InputError(
            f"{table.name} holds no polygons, so it needs a column of ready-made indices: set the "
            f'parameter "cohesion" or "proximity". It has {listing(table.columns, most=30)}.'
        )
    rows, unplanned = _labelled(table.select(_fields(columns)), columns)
    needed = [role for role in ("area", "proximity", "cohesion") if role in rows]
    usable = (rows[needed] > 0).all(axis=1)
    if not usable.any():
        wanted = listing(columns[role] for role in needed)
        raise InputError(f"{table.name} has no row with a value above zero in each of {wanted}.")
    if "area" in rows:
        rows["area_km2"] = rows.pop("area") * _km2_per_unit(columns["area"], area_unit, table.name)
    places, renames = _named(rows[usable])
    excluded = table.excluded | {"an index or area that is missing or zero": int((~usable).sum())}
    return Places(
        with_distances(places), columns, _some(excluded | unplanned), _some(renames), len(usable)
    )


def _labelled(rows: pd.DataFrame, columns: dict[str, str]) -> tuple[pd.DataFrame, dict[str, int]]:
    """Give each row a stand-in for its name, and leave out those that belong to no plan."""
    rows = rows.assign(name=rows.get("name"), row="Row " + (rows.index + 1).astype(str))
    if "plan" not in rows:
        return rows, {}
    if (count := rows["plan"].nunique()) not in range(2, MOST_PLANS + 1):
        raise InputError(
            f'Parameter "by" needs a column of 2 to {MOST_PLANS} plans or years, but '
            f'"{columns["plan"]}" has {count:,}.'
        )
    return rows.dropna(subset="plan"), {"rows with no plan": int(rows["plan"].isna().sum())}


def _some(counts: dict[str, int]) -> dict[str, int]:
    return {reason: int(count) for reason, count in counts.items() if count}


def _fields(columns: dict[str, str]) -> dict[str, Field]:
    limits = {"proximity": (0, 1), "cohesion": (0, 1), "lon": (-180, 360), "lat": (-90, 90)}
    fields: dict[str, Field] = {}
    for role, column in columns.items():
        least, most = limits.get(role, (0, None))
        is_label = role in ("name", "dissolve", "plan")
        fields[role] = Id(column) if is_label else Number(column, minimum=least, maximum=most)
    return fields


def _named(places: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """Index the places by name, numbering any that share one within a plan."""
    names = places["name"].astype("str").fillna(places["row"])
    unnamed = int(places["name"].isna().sum()) if places["name"].notna().any() else 0
    plan = " (" + places["plan"].astype("str") + ")" if "plan" in places else ""
    counts = {
        "places with no name, called by their row": unnamed,
        "places that share a name, kept apart and numbered": int(
            (names + plan).duplicated(keep=False).sum()
        ),
    }
    while (shared := (names + plan).duplicated(keep=False)).any():
        numbers = (names.groupby(names + plan).cumcount() + 1).astype(str)
        names = names.mask(shared, names + " (" + numbers + ")")
    places = places.assign(place=names) if "plan" in places else places
    return places.assign(name=names + plan).drop(columns="row").set_index("name"), counts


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
