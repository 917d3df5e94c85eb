"""What the measures allow us to say. Each verdict may be that there is too little to tell."""

from typing import Literal

import numpy as np
import pandas as pd

from citybook.common.least_squares import least_squares
from citybook.compactness.decomposition import log_terms
from citybook.compactness.regression import FEWEST_PLACES

SOURCE_R_SQUARED = 0.997  # as Liu (2018) prints it
_LEAST_SPREAD = 0.1  # of log population; districts drawn to be equal stay well within this


def regression_sample(places: pd.DataFrame) -> pd.DataFrame | None:
    """The places with an area and people, or `None` if regressing on population would be idle.

    It is idle for fewer than eight places, for populations that hardly differ, and for plans,
    which hold the same people more than once.

    >>> districts = pd.DataFrame({"population": range(7000, 7010), "area_km2": range(1, 11)})
    >>> regression_sample(districts) is None
    True
    """
    if not {"population", "area_km2"} <= set(places) or "plan" in places:
        return None
    sample = places[places["population"] > 0]
    varied = len(sample) >= FEWEST_PLACES and np.log(sample["population"]).std() > _LEAST_SPREAD
    return sample if varied else None


def alike(scores: pd.Series) -> bool:
    """Whether the scores would all read the same, or nearly, to two decimals."""
    return bool(np.ptp(scores) < 0.005)


def judge_trend(correlation: float, count: int) -> Literal["too few", "none", "up", "down"]:
    """A rank correlation, by Fisher's 95% interval. "none" means that it rules out 0.3 or more."""
    if count < FEWEST_PLACES or np.isnan(correlation):
        return "too few"
    size, margin = np.arctanh(min(abs(correlation), 0.999)), 2.02 / np.sqrt(count - 3)
    if size > max(margin, 0.1):
        return "up" if correlation > 0 else "down"
    return "none" if np.tanh(size + margin) < 0.3 else "too few"


def judge_detail(simpler: pd.DataFrame) -> tuple[Literal["plain", "thin", "ragged"], pd.Series]:
    """What dropping detail under a tenth of the radius shows, and each index's median change."""
    stages = simpler.set_index(["tolerance", "shape"])[["polsby_popper", "cohesion", "proximity"]]
    moved = (stages.loc[0.1] / stages.loc[0] - 1).abs().median()
    if moved["polsby_popper"] <= 0.15:
        return "plain", moved
    return "ragged" if moved["polsby_popper"] > 3 * moved["cohesion"] else "thin", moved


def judge_shortfall(r_squared: float) -> Literal["too small", "matches", "too large"]:
    """Whether a fit falls as far short of 1 as the source's, to the digits that it prints."""
    if abs(r_squared - SOURCE_R_SQUARED) <= 0.0005:
        return "matches"
    return "too small" if r_squared > SOURCE_R_SQUARED else "too large"


def leading_cause(sample: pd.DataFrame) -> str | None:
    """The term with the largest of `variance_shares`, if its lead is clearly beyond chance."""
    terms = log_terms(sample)
    total = terms.sum(axis=1)
    first, second = terms.apply(total.cov).nlargest(2).index
    lead = least_squares(terms[first] - terms[second], total.to_frame("total")).coefficients.iloc[1]
    # Robust errors run small on few rows, so Student's margin is widened.
    return first if lead["estimate"] > (2 + 16 / len(sample)) * lead["std_error"] else None


def direction(change: pd.Series) -> pd.Series:
    """1 or -1 for each relative change, or 0 if it is under 1%, which redrawing alone can cause."""
    return np.sign(change).where(change.abs() >= 0.01, 0).where(change.notna())


def disagreements(places: pd.DataFrame) -> pd.DataFrame:
    """For each other score, its `agreement` with cohesion's order, and its largest departure.

    That is a `place`, with its `rank` and `cohesion_rank`. It is `marked` if the two differ by a
    fifth of the list. Scores that hardly vary have no order, and no row.
    """
    others = [name for name in ("reock", "convex_hull", "polsby_popper") if name in places]
    rows = {}
    if others and not alike(places["cohesion"]):
        ranks = places[["cohesion", *others]].round(3).rank(ascending=False, method="min")
        for name in (name for name in others if not alike(places[name])):
            gaps = (ranks[name] - ranks["cohesion"]).abs()
            place, agreement = gaps.idxmax(), ranks[name].corr(ranks["cohesion"])
            marked = gaps[place] >= len(places) / 5
            departure = (place, *ranks.loc[place, [name, "cohesion"]]) if gaps.any() else [None] * 3
            rows[name] = (agreement, *departure, marked)
    columns = ["agreement", "place", "rank", "cohesion_rank", "marked"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("score")
