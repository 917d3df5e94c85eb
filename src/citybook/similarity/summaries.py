"""The chapter's tables: why each twin matches, and every score with its cell."""

import geopandas as gpd
import numpy as np
import pandas as pd

from citybook.report.text import number
from citybook.similarity.cells import Cells
from citybook.similarity.ensemble import Twins
from citybook.similarity.ranking import Shortlist
from citybook.similarity.scaling import Scaling, quantiles
from citybook.similarity.sites import Sites
from citybook.similarity.study import Study

CLOSE = 0.5  # standard deviations
EXPORTED_CELLS = 100_000
EXPORTED_SITES = 20


def describe_variables(study: Study, scaling: Scaling) -> pd.DataFrame:
    """Each variable's kind, median in each area, skewness and treatment."""
    table = study.variables.join(scaling.variables)
    for side, area in (("origin", study.origin), ("target", study.target)):
        weights = area.weights.to_numpy()
        table[f"{side}_median"] = [
            quantiles(column.to_numpy(), weights, [0.5])[0] for _, column in area.values.items()
        ]
        table[f"{side}_missing"] = area.missing
    table["scale"] = np.where(table["offset"].notna(), "logarithm", "as given")
    for name, reason in scaling.left_out.items():
        table.loc[name, "scale"] = f"left out: {reason}"
    return table


def some_of(some: int, total: int, noun: str) -> str:
    """A count out of a total: none of the 5 twins, 3 of the 5 twins, all 5 twins."""
    if total == 1:
        return f"the one {noun}" if some else f"no {noun}"
    if some == total:
        return f"both {noun}s" if total == 2 else f"all {number(total)} {noun}s"
    return f"{number(some) if some else 'none'} of the {number(total)} {noun}s"


def standing(twins: Twins, row_weights: pd.Series) -> pd.DataFrame:
    """How far each site lies above the average target, on the values observed."""
    seen = row_weights @ twins.targets.notna().astype(float)
    return twins.sites - row_weights @ twins.targets.fillna(0) / seen.where(seen > 0)


def explain(best: Shortlist, unusual: pd.DataFrame, target: Cells) -> pd.DataFrame:
    """The shortlist with positions, and the variables on which each twin matches and differs.

    Of the variables that match, it names the two on which the site is most unusual.
    """
    names, sites = best.differences.columns, best.differences.index.get_level_values("site")
    sizes = unusual.loc[sites, names].abs().to_numpy()
    matches, differs = [], []
    for gaps, size in zip(best.differences.to_numpy(), sizes, strict=True):
        close = [j for j in np.argsort(-size, kind="stable") if abs(gaps[j]) < CLOSE]
        far = [j for j in np.argsort(-np.abs(gaps), kind="stable") if abs(gaps[j]) >= CLOSE]
        worded = (f"{names[j]}:\u00a0{number(gaps[j], 1, signed=True)}" for j in far[:2])
        matches.append("; ".join(names[j] for j in close[:2]) or "nothing")
        differs.append("; ".join(worded) or "nothing")
    where = (
        target.about.loc[best.table["cell"]].filter(["id", "lon", "lat"]).dropna(axis=1, how="all")
    )
    table = best.table.assign(matches=matches, differs=differs)
    return pd.concat([table, where.set_axis(table.index)], axis=1)


def comparisons(best: Shortlist, sites: Sites, target: Cells) -> pd.DataFrame:
    """A row for each twin and variable, with both values in their own units."""
    variables, index = best.differences.columns, best.table.index
    parts = {
        "at_site": sites.values.loc[index.get_level_values("site"), variables],
        "at_twin": target.values.loc[best.table["cell"], variables],
        "difference_sd": best.differences,
    }
    long = {
        name: part.set_axis(index).rename_axis(columns="variable").stack()
        for name, part in parts.items()
    }
    return best.table[["place"]].join(pd.DataFrame(long))


def shortlist_layer(listed: pd.DataFrame, target: Cells) -> gpd.GeoDataFrame:
    """The explained shortlist, with the outline or the position of each twin."""
    shapes = target.shapes(pd.Index(listed["cell"]))
    return gpd.GeoDataFrame(listed, geometry=shapes.to_numpy(), crs=shapes.crs)


def scored_rows(twins: Twins, target: Cells) -> pd.DataFrame:
    """The targets with their skills and values, best first. With positions it is a map layer."""
    skill = twins.skill.iloc[:, :EXPORTED_SITES]
    rows = skill.max(axis=1).nlargest(EXPORTED_CELLS).index
    names = [f"skill: {site}" for site in skill] if skill.shape[1] > 1 else ["skill"]
    about = target.about.loc[rows, ["place", "covered"] if target.zoom else ["place"]]
    own = {name.casefold() for name in (*names, *about, rows.name, "geometry")}
    values = target.values.loc[rows].rename(
        columns=lambda n: f"{n} (variable)" if n.casefold() in own else n
    )
    table = pd.concat([about, skill.loc[rows].set_axis(names, axis=1), values], axis=1)
    return gpd.GeoDataFrame(table, geometry=target.shapes(rows)) if target.has_positions else table
