"""Compare plans or years: each one's summary, and each place's change from one to another."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.validation import check_choice
from citybook.compactness.indices import DISTANCES, SCORES
from citybook.inputs.columns import require_columns


@dataclass(frozen=True, repr=False)
class PlanComparison:
    """Every plan's `summary`, and each place's `changes` from the `baseline` plan to the `other`.

    The summary has each plan's `places`, its total `area_km2` and `people`, and the mean of each
    measure. In the means of distances between people, every person counts equally.

    `changes` has a row for each place that is in both plans. Each measure has three columns, such
    as `cohesion_before`, `cohesion_after` and `cohesion_change`, which is relative. `ground_kept`
    is the share of the place's old area that it still holds.
    """

    summary: pd.DataFrame
    changes: pd.DataFrame
    baseline: str
    other: str


def compare_plans(
    places: pd.DataFrame,
    shapes: gpd.GeoSeries | None = None,
    *,
    baseline: str | None = None,
    other: str | None = None,
) -> PlanComparison:
    """Compare measured places by their columns `plan` and `place`. `shapes` share their index.

    Plans keep the order in which they appear, or that of their numbers if they are years. By
    default the changes run from the first to the last.

    >>> wards = pd.DataFrame({"plan": ["old", "new"], "place": "A", "cohesion": [0.8, 0.6]})
    >>> compare_plans(wards).changes["cohesion_change"].round(2).to_dict()
    {'A': -0.25}
    """
    require_columns(places.columns, ["plan", "place"], "The table")
    measures = [name for name in (*DISTANCES, *SCORES) if name in places]
    plans = places.groupby("plan", sort=False)
    totals = plans[[name for name in ("area_km2", "people") if name in places]].sum()
    summary = pd.concat([plans.size().rename("places"), totals, plans[measures].mean()], axis=1)
    for name in (name for name in measures if name.startswith("people")):
        travelled = (places[name] * places["people"]).groupby(places["plan"]).sum(min_count=1)
        summary[name] = travelled / summary["people"]
    if (years := pd.to_numeric(summary.index, errors="coerce")).notna().all():
        summary = summary.iloc[years.argsort()]
    names = list(summary.index)
    other = check_choice("compare", other or [n for n in names if n != baseline][-1], names)
    rest = [name for name in names if name != other]
    baseline = check_choice("baseline", baseline or [*rest, other][0], rest)
    numbered = places.assign(row=range(len(places))).set_index("place")
    before, after = (numbered[numbered["plan"] == plan] for plan in (baseline, other))
    before, after = before.align(after, "inner", axis=0)
    changes = pd.DataFrame(index=before.index)
    for name in measures:
        changes[f"{name}_before"], changes[f"{name}_after"] = before[name], after[name]
        changes[f"{name}_change"] = after[name] / before[name].replace(0, np.nan) - 1
    if shapes is not None:
        old, new = (shapes.to_numpy()[side["row"]] for side in (before, after))
        changes["ground_kept"] = shapely.area(shapely.intersection(old, new)) / shapely.area(old)
    return PlanComparison(summary, changes, baseline, other)
