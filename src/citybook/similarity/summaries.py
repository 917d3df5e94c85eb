"""The chapter's tables: why each twin matches, and every score with its place."""

import geopandas as gpd
import numpy as np
import pandas as pd

from citybook.common.geography import LON_LAT, distance_km
from citybook.similarity.overlay import clipped
from citybook.similarity.regions import Region
from citybook.similarity.scaling import Scaling
from citybook.similarity.search import MOST_FOLLOWED, TwinSearch, judge_likeness
from citybook.similarity.sites import Sites
from citybook.similarity.study import SiteStudy

CLOSE = 0.5  # standard deviations
EXPORTED_CELLS = 100_000


def describe_variables(study: SiteStudy, scaling: Scaling) -> pd.DataFrame:
    """Each variable's kind, median in each region, skewness and treatment."""
    table = study.variables.join(scaling.variables)
    for side, region in (("origin", study.origin), ("target", study.target)):
        table[f"{side}_median"] = region.places.values.median()
        table[f"{side}_missing"] = region.places.values.isna().mean()
    table["scale"] = np.where(table["offset"].notna(), "logarithm", "as given")
    for name, reason in scaling.left_out.items():
        table.loc[name, "scale"] = f"left out: {reason}"
    return table


def standing(search: TwinSearch) -> pd.DataFrame:
    """How far each site lies above the average place of the target, on the values observed."""
    return (
        search.twins.sites - search.twins.targets.loc[search.study.target.places.about.index].mean()
    )


def explain(search: TwinSearch, survived: pd.DataFrame) -> pd.DataFrame:
    """The shortlist with its `row`, position and likeness, and where each twin matches and differs.

    Of the variables that match, it names the two on which the site is most unusual. A twin is
    `firm` if it `survives` all the changes that `survived` lists.
    """
    table, differences = search.best.table, search.best.differences
    names, sites = differences.columns, table.index.get_level_values("site")
    matches, differs = [], []
    sizes = standing(search).loc[sites, names].abs().to_numpy()
    for gaps, size in zip(differences.to_numpy(), sizes, strict=True):
        close = [j for j in np.argsort(-size, kind="stable") if abs(gaps[j]) < CLOSE]
        far = [j for j in np.argsort(-np.abs(gaps), kind="stable") if abs(gaps[j]) >= CLOSE]
        matches.append("; ".join(names[j] for j in close[:2]) or "nothing")
        worded = (f"{names[j]}: {'higher' if gaps[j] > 0 else 'lower'}" for j in far[:2])
        differs.append("; ".join(worded) or "nothing")
    about = search.study.target.about.loc[table["cell"]].set_axis(table.index)
    where = about.filter(["id", "lon", "lat"]).dropna(axis=1, how="all")
    table = table.assign(row=table["cell"], cell=about.get("cell", about["place"]))
    survives = survived.mean(axis=1).reindex(table.index).astype(float)
    table = table.assign(
        survives=survives, firm=survives.eq(1).astype("boolean").mask(survives.isna())
    )
    return _measured(search, table.assign(matches=matches, differs=differs, **where), sites)


def best_rows(search: TwinSearch) -> pd.DataFrame:
    """Every place that could be listed, with the `row` of it that is most like each site."""
    places, tables = search.study.target.about["place"], {}
    for site in search.skill.columns[:MOST_FOLLOWED]:
        skill = search.skill[site].dropna().sort_values(ascending=False, kind="stable")
        best = places[skill.index].drop_duplicates().head(EXPORTED_CELLS)
        tables[site] = pd.DataFrame({"place": best, "row": best.index, "skill": skill[best.index]})
    table = pd.concat(tables, names=["site", None]).set_index("place", append=True).droplevel(1)
    table = table.join(
        search.best.table.reset_index("rank").set_index("place", append=True)["rank"]
    )
    return _measured(search, table, table.index.get_level_values("site"))


def _measured(search: TwinSearch, table: pd.DataFrame, sites: pd.Index) -> pd.DataFrame:
    distance = (1 - table["skill"]) * search.twins.baseline[sites].to_numpy()
    shares = search.closer_than(distance.to_numpy())
    likeness = [judge_likeness(share, len(search.ordinary)) for share in shares]
    return table.assign(distance=distance, closer_than=shares, likeness=likeness)


def comparisons(search: TwinSearch) -> pd.DataFrame:
    """A row for each twin and variable, with both values in their own units."""
    best = search.best
    variables, index = best.differences.columns, best.table.index
    parts = {
        "at_site": search.sites.values.loc[index.get_level_values("site"), variables],
        "at_twin": search.study.target.values.loc[best.table["cell"], variables],
        "difference_sd": best.differences,
    }
    long = {
        name: part.set_axis(index).rename_axis(columns="variable").stack()
        for name, part in parts.items()
    }
    return best.table[["place"]].join(pd.DataFrame(long))


def with_shapes(table: pd.DataFrame, target: Region) -> gpd.GeoDataFrame:
    """A table that has a `row` of the target in each line, with that row's outline or position."""
    shapes = target.shapes(pd.Index(table["row"]))
    return gpd.GeoDataFrame(table.drop(columns="row"), geometry=shapes.to_numpy(), crs=shapes.crs)


def scored_cells(search: TwinSearch) -> pd.DataFrame:
    """The cells, or the rows of a table, with their `row`, skills and values, best first."""
    target = search.study.target.cells
    skill = search.twins.skill.loc[target.about.index].iloc[:, :MOST_FOLLOWED]
    rows = skill.max(axis=1).nlargest(EXPORTED_CELLS).index
    names = [f"skill: {site}" for site in skill] if skill.shape[1] > 1 else ["skill"]
    about = target.about.loc[rows, ["place", "covered"] if target.zoom else ["place"]]
    key = target.about.loc[rows, "cell" if target.zoom else "place"]
    key = key.rename("quadkey" if target.zoom else "cell")
    own = {name.casefold() for name in (*names, *about, key.name, "row", "geometry")}
    values = target.values.loc[rows].rename(
        columns=lambda n: f"{n} (variable)" if n.casefold() in own else n
    )
    table = pd.concat([about, skill.loc[rows].set_axis(names, axis=1), values], axis=1)
    return table.assign(row=rows).set_index(key)


def cell_pieces(study: SiteStudy, sites: Sites) -> tuple[gpd.GeoDataFrame, pd.Index] | None:
    """The areas that share a cell near a site, with their parts of a count, and the cell's row.

    None unless the origin is polygons with a count of their own, moved onto cells.
    """
    file, cells = study.origin.source, study.origin.cells
    counts = [name for name in study.inputs.columns.extensive if name in file.values]
    if not (file.has_polygons and counts and len(cells.values)) or study.catchment_km:
        return None
    site = sites.parts.iloc[0]
    near = pd.Series(distance_km(cells.about["lon"], cells.about["lat"], site["lon"], site["lat"]))
    rows = cells.about.index[near.nsmallest(30).index]
    pieces = clipped(file.tree, cells.shapes(rows).to_numpy())
    chosen = np.abs(np.bincount(pieces.cell) - 3).argmin()  # three pieces make the best example
    area, km2 = pieces.polygon[pieces.cell == chosen], pieces.km2[pieces.cell == chosen]
    table = pd.DataFrame({"place": file.about["place"].iloc[area], "shared_km2": km2})
    table = table.assign(area_km2=file.km2[area], count=file.values[counts[0]].iloc[area])
    table["given"] = table["count"] * km2 / table["area_km2"]
    table = table.assign(piece=[chr(ord("A") + n % 26) for n in range(len(table))])
    return gpd.GeoDataFrame(table, geometry=file.shapes[area], crs=LON_LAT), rows[[chosen]]
