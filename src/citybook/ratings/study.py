"""Decide what a table of ratings can support, and write the formulas that the chapter fits."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.ratings.coding import is_denial
from citybook.ratings.formulas import require_size
from citybook.ratings.reading import Ratings
from citybook.ratings.regression import (
    SeparationError,
    fit_ratings,
    require_variety,
    why_no_effects,
)

MOST_LEVELS = 50
SAMPLE_ROWS = 100_000
_TIME = ["hour", "weekend"]
EVENTS_FOR_CURVES = 100
"""A curve has several coefficients, so it needs this many ratings of the rarer kind."""


@dataclass(frozen=True)
class RatingStudy:
    """Every row of the `ratings`, the columns that can be modelled, and why the others cannot.

    `rater` and `item` are those columns' names, or None. `curved` is the predictor, if any, that
    may have a spline. `unused` gives the reason for each column that was named and set aside.
    """

    ratings: Ratings
    table: pd.DataFrame
    predictors: list[str]
    rater: str | None
    item: str | None
    curved: str | None
    unused: dict[str, str]

    @property
    def routes(self) -> pd.DataFrame | None:
        return self.ratings.routes

    @property
    def has_time(self) -> bool:
        return "hour" in self.table

    @cached_property
    def sample(self) -> pd.DataFrame:
        """The rated rows that have every column. The side studies use these, or some of them."""
        return self.some(self.table[self._is_complete])

    @property
    def is_sampled(self) -> bool:
        return bool(self._is_complete.sum() > SAMPLE_ROWS)

    @property
    def _is_complete(self) -> pd.Series:
        return self.table.drop(columns="item", errors="ignore").notna().all(axis=1)

    def some(self, rows: pd.DataFrame) -> pd.DataFrame:
        """All these rows, or about `SAMPLE_ROWS` of them, keeping each rater's together."""
        if len(rows) <= SAMPLE_ROWS:
            return rows
        units, distinct = pd.factorize(rows[self.rater] if self.rater else rows.index)
        if len(distinct) * SAMPLE_ROWS < 100 * len(rows):  # too few raters to sample
            units = np.arange(len(rows))
        draws = np.random.default_rng(0).random(units.max() + 1)
        return rows[draws[units] < SAMPLE_ROWS / len(rows)]

    def terms(self, *, time: str | None = None, curve: bool = False) -> str:
        """A formula's right side. `time` is "harmonics" or "cyclic", and is used if it can be."""
        spline = f"cr({self.curved}, df=4, constraints='center')"
        terms = [spline if curve and name == self.curved else name for name in self.predictors]
        if time and self.has_time:
            curve_of_time = f"{time}(hour)"
            has_weekend = "weekend" in self.table
            terms += ["weekend", f"{curve_of_time}:weekend"] if has_weekend else [curve_of_time]
        return " + ".join(terms) or "1"

    def only(self, columns: Collection[str]) -> RatingStudy:
        """The same study with no predictors, and no time, but those in `columns`."""
        dropped = [] if "hour" in columns else _TIME
        table = self.table.drop(columns=dropped, errors="ignore")
        return replace(self, table=table, predictors=[n for n in self.predictors if n in columns])

    def describe(self, term: str) -> str:
        """A term of a formula, in the user's words."""
        name, bracket, level = term.partition("[T.")
        if not bracket or name not in self.predictors:
            return self.ratings.labels.get(term, term)
        reference = self.table[name].cat.categories[0]
        return f"{self.ratings.labels[name]}: {level.removesuffix(']')} (against {reference})"

    def by_rater(self) -> pd.DataFrame:
        """Each rater's `rows`, `ratings` and share `unrated`."""
        counts = self.table.groupby("rater")["y"].agg(rows="size", ratings="count")
        counts.index = counts.index.astype(int)
        return counts.assign(unrated=1 - counts["ratings"] / counts["rows"])

    def habit_dispersion(self) -> float:
        """The variance of raters' shares unrated, as a multiple of what chance alone would give."""
        raters, share = self.by_rater(), self.table["y"].isna().mean()
        squares = (raters["rows"] * (raters["unrated"] - share) ** 2).sum()
        return float(squares / (share * (1 - share)) / (len(raters) - 1))

    def has_quota(self) -> bool:
        """Whether raters give too even a number of ratings for each to be a choice of its own."""
        if self.rater is None or self.table["y"].notna().all():
            return False
        chance = 3 * np.sqrt(2 / (self.table["rater"].nunique() - 1))
        return bool(self.habit_dispersion() < min(0.5, np.exp(-chance)))


def plan_study(ratings: Ratings) -> RatingStudy:
    """Set aside the columns that cannot be modelled. Every row stays.

    >>> from citybook.ratings import RatingColumns, read_ratings
    >>> visits = pd.DataFrame({"rating": [1, 0, 0, 1, None], "wait": [1, 2, 4, 3, 9], "shop": "A"})
    >>> study = plan_study(read_ratings(visits, RatingColumns(predictors=["wait", "shop"])))
    >>> study.terms(), study.unused
    ('x1', {'shop': 'it has the same value wherever there is a rating'})
    """
    table, names = ratings.table, ratings.names
    rated = table[table["y"].notna()]
    candidates = [name for name in names if name.startswith("x")]
    reasons = {name: _why_useless(rated, name, names[name]) for name in candidates}
    predictors = [name for name in candidates if not reasons[name]]
    gaps = {f'no value of "{names[name]}"': int(rated[name].isna().sum()) for name in predictors}
    rated = rated.dropna(subset=predictors)
    require_variety(rated["y"].to_numpy(), gaps)
    for role in ("rater", "item"):
        if role in rated and not reasons.setdefault(role, _why_no_effects(rated, role)):
            rated = rated.dropna(subset=role)
    if reasons.get("item"):
        raise InputError(f'Column "{names["item"]}" cannot be ranked: {reasons["item"]}.')
    if "hour" in rated:
        reasons["hour"] = _why_no_time(rated)
    useless = [name for name, reason in reasons.items() if reason]
    if "weekend" in table and (
        reasons["hour"] or min(_rarer(rated[rated["weekend"] == w]) for w in (0, 1)) < 30
    ):
        useless.append("weekend")
    numeric = [name for name in predictors if table[name].dtype.kind == "f"]
    levels = {name: _ordered(table, name) for name in predictors if name not in numeric}
    table = table.drop(columns=useless).assign(**levels)
    curvable = (name for name in numeric if rated[name].nunique() >= 6)
    curved = next(curvable, None) if _rarer(rated) >= EVENTS_FOR_CURVES else None
    require_size(len(table), 1 + len(numeric) + sum(len(c.categories) - 1 for c in levels.values()))
    rater, item = (role if role in table else None for role in ("rater", "item"))
    unused = {ratings.labels[name]: reason for name, reason in reasons.items() if reason}
    return _simplified(RatingStudy(ratings, table, predictors, rater, item, curved, unused))


def _simplified(study: RatingStudy) -> RatingStudy:
    """Give up the curve, the time, then the last predictors, while they separate completely."""
    richest = dict.fromkeys(study.terms(time=time, curve=True) for time in ("cyclic", "harmonics"))
    # If a few rows are not separated then neither are all, and a few are quicker to try.
    rated, few = study.sample, study.sample.groupby("y").head(500)
    if study.curved and few[study.curved].nunique() < 6:
        few = rated
    if not any(_separates(few, terms) and _separates(rated, terms) for terms in richest):
        return study
    if study.curved:
        return _simplified(replace(study, curved=None))
    *kept, last = [*study.predictors, *["hour"] * study.has_time]
    reason = "with the other columns it predicts every rating with certainty"
    unused = study.unused | {study.ratings.labels[last]: reason}
    return _simplified(replace(study.only(kept), unused=unused))


def _separates(rows: pd.DataFrame, terms: str) -> bool:
    try:
        fit_ratings(rows, f"y ~ {terms}")
    except SeparationError:
        return True
    return False


def _rarer(rows: pd.DataFrame) -> int:
    """How many ratings differ from the commonest."""
    return len(rows) - int(rows["y"].value_counts().max()) if len(rows) else 0


def _why_useless(rated: pd.DataFrame, name: str, column: str) -> str | None:
    rated = rated[["y", name]].dropna()
    if rated[name].nunique() < 2:
        return f"it has {'the same' if len(rated) else 'no'} value wherever there is a rating"
    if rated["y"].nunique() == 1:
        return "it is recorded for one kind of rating only"
    if rated[name].dtype.kind == "f":
        low, high = rated.groupby("y")[name].agg(["min", "max"]).to_numpy().T
        separates = (low[1:] > high[:-1]).all() or (high[1:] < low[:-1]).all()
    else:
        if (levels := rated[name].nunique()) > MOST_LEVELS:
            raise InputError(
                f'Column "{column}" has {levels:,} different values, and a predictor that is not a '
                f'number may have {MOST_LEVELS}. If it is the thing rated, give it as "item". '
                "Otherwise merge its rare values."
            )
        separates = rated.groupby(name)["y"].nunique().max() == 1
    return "it predicts every rating with certainty" if separates else None


def _why_no_effects(rated: pd.DataFrame, role: str) -> str | None:
    rated = rated[[role, "y"]].dropna()
    if rated.empty:
        return "it has no value wherever there is a rating"
    return why_no_effects(pd.factorize(rated[role])[0], rated["y"].to_numpy(), role)


def _why_no_time(rated: pd.DataFrame) -> str | None:
    rated = rated[["hour", "y"]].dropna()
    if np.floor(rated["hour"]).nunique() < 6:
        return "the ratings fall in fewer than six different hours of the day"
    if _rarer(rated) < EVENTS_FOR_CURVES:
        return f"a curve needs at least {EVENTS_FOR_CURVES} ratings unlike the commonest"
    return None


def _ordered(table: pd.DataFrame, name: str) -> pd.Categorical:
    """The reference level is “no” where there is one, else the level that the ratings fix best."""
    counts = table.groupby([name, "y"]).size().groupby(name)
    evidence = counts.sum() - counts.max()
    denials = [level for level in evidence.index if is_denial(level) and evidence[level]]
    reference = denials[0] if denials else evidence.idxmax()
    others = sorted(set(table[name].dropna().unique()) - {reference})
    return pd.Categorical(table[name], [reference, *others])
