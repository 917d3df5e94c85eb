"""Decide what a table of ratings can support, and write the formulas that the chapter fits."""

from dataclasses import dataclass, replace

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
EVENTS_FOR_CURVES = 100
"""A curve has several coefficients, so it needs this many ratings of the rarer kind."""


@dataclass(frozen=True)
class Study:
    """The rows and predictors that can be modelled, and the reasons for what cannot.

    `rater` is "rater" or None. `curved` is the predictor, if any, that may have a spline.
    """

    table: pd.DataFrame
    predictors: list[str]
    labels: dict[str, str]
    missingness: list[str]
    rater: str | None
    curved: str | None
    unused: dict[str, str]
    why_no_rater: str | None
    why_no_time: str | None
    excluded: dict[str, int]

    @property
    def rated(self) -> pd.DataFrame:
        return self.table[self.table["y"].notna()]

    @property
    def has_weekend(self) -> bool:
        return "weekend" in self.table

    def terms(self, *, time: str | None = None, curve: bool = False) -> str:
        """A formula's right side. `time` is "harmonics" or "cyclic", and is used if it can be."""
        spline = f"cr({self.curved}, df=4, constraints='center')"
        terms = [spline if curve and name == self.curved else name for name in self.predictors]
        if time and not self.why_no_time:
            terms += ["weekend", f"{time}(hour):weekend"] if self.has_weekend else [f"{time}(hour)"]
        return " + ".join(terms) or "1"

    def missingness_terms(self) -> str:
        """The terms of the model of absence, less the rating itself."""
        chosen = replace(self, predictors=[n for n in self.predictors if n in self.missingness])
        return chosen.terms(time="harmonics" if "hour" in self.missingness else None, curve=True)

    def describe(self, term: str) -> str:
        """A term of a formula, in the user's words."""
        name, bracket, level = term.partition("[T.")
        if not bracket or name not in self.predictors:
            return self.labels.get(term, term)
        reference = self.table[name].cat.categories[0]
        return f"{self.labels[name]}: {level.removesuffix(']')} (against {reference})"

    def by_rater(self) -> pd.DataFrame:
        """Each rater's `rows`, `ratings` and share `unrated`."""
        counts = self.table.groupby("rater")["y"].agg(rows="size", ratings="count")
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


def plan_study(ratings: Ratings) -> Study:
    """Set aside columns that cannot be used, then rows with gaps in the others, counting both."""
    table, names, unused = ratings.table, ratings.names, {}
    is_rated = table["y"].notna()
    predictors = [name for name in names if name.startswith("x")]
    for name in predictors:
        if reason := _why_empty(table[name], is_rated) or _why_useless(table, name, names[name]):
            unused[ratings.labels[name]] = reason
            table = table.drop(columns=name)
    predictors = [name for name in predictors if name in table]
    why_no_rater: str | None = "no column of raters was named"
    if "rater" in table:
        why_no_rater = _why_no_rater(table.dropna(subset=predictors))
    why_no_time = "no column of times was named" if "hour" not in table else _why_no_time(table)
    table = table.drop(columns=["hour", "weekend"] if why_no_time else [], errors="ignore")

    excluded = dict(ratings.excluded)
    for name in [*predictors, *["rater"] * (not why_no_rater), *["hour"] * (not why_no_time)]:
        if (gaps := table[name].isna()).any():
            excluded[f"no value of “{names[name]}”"] = int(gaps.sum())
            table = table[~gaps]
    table = table.reset_index(drop=True)
    rated = table[table["y"].notna()]
    require_variety(rated["y"].to_numpy(), excluded)
    if not why_no_rater:
        why_no_rater = _why_no_rater(table)
    if "weekend" in table and min(_rarer(rated[rated["weekend"] == w]) for w in (0, 1)) < 30:
        table = table.drop(columns="weekend")
    numeric = [name for name in predictors if table[name].dtype.kind == "f"]
    levels = {name: _ordered(table, name) for name in predictors if name not in numeric}
    table = table.assign(**levels)
    curvable = (name for name in numeric if rated[name].nunique() >= 6)
    curved = next(curvable, None) if _rarer(rated) >= EVENTS_FOR_CURVES else None
    terms = 4 + len(numeric) + sum(len(column.categories) - 1 for column in levels.values())
    require_size(len(table), terms + 15 * (not why_no_time))
    rater = None if why_no_rater else "rater"
    reasons = (unused, why_no_rater, why_no_time, excluded)
    return _simplified(
        Study(table, predictors, ratings.labels, ratings.missingness, rater, curved, *reasons)
    )


def _simplified(study: Study) -> Study:
    """Give up the curve, the time, then the last predictors, while they separate completely."""
    richest = dict.fromkeys(study.terms(time=time, curve=True) for time in ("cyclic", "harmonics"))
    rated = study.rated
    # If a sample is not separated then neither is the whole, and a sample is quicker to try.
    sample = rated.groupby("y").head(500)
    if study.curved and sample[study.curved].nunique() < 6:
        sample = rated
    if not any(_separates(sample, terms) and _separates(rated, terms) for terms in richest):
        return study
    reason = "with the other terms it predicts every rating with certainty (complete separation)"
    if study.curved:
        return _simplified(replace(study, curved=None))
    if not study.why_no_time:
        return _simplified(replace(study, why_no_time=reason))
    *kept, last = study.predictors
    return _simplified(
        replace(study, predictors=kept, unused=study.unused | {study.labels[last]: reason})
    )


def _separates(rows: pd.DataFrame, terms: str) -> bool:
    try:
        fit_ratings(rows, f"y ~ {terms}")
    except SeparationError:
        return True
    return False


def _rarer(rows: pd.DataFrame) -> int:
    return int(min((rows["y"] == 1).sum(), (rows["y"] == 0).sum()))


def _why_empty(values: pd.Series, is_rated: pd.Series) -> str | None:
    if values[is_rated].isna().all():
        return "no rated row has a value of it"
    if not is_rated.all() and values[~is_rated].isna().all():
        return "no unrated row has a value of it"
    return None


def _why_useless(table: pd.DataFrame, name: str, column: str) -> str | None:
    rated = table[["y", name]].dropna()
    if rated[name].nunique() == 1:
        return "it has the same value in every rated row"
    if rated["y"].nunique() == 1:
        return "it is recorded for one kind of rating only"
    if table[name].dtype.kind == "f":
        ranges = rated.groupby("y")[name].agg(["min", "max"])
        separates = ranges["min"].max() > ranges["max"].min()
    else:
        if (levels := table[name].nunique()) > MOST_LEVELS:
            raise InputError(
                f'Column "{column}" has {levels:,} different values, and a predictor that is not '
                f"a number may have {MOST_LEVELS}. Merge its rare values, or leave it out."
            )
        separates = rated.groupby(name)["y"].nunique().max() == 1
    return "it predicts every rating with certainty (complete separation)" if separates else None


def _why_no_rater(table: pd.DataFrame) -> str | None:
    if reason := _why_empty(table["rater"], table["y"].notna()):
        return reason.replace("has a value of it", "names its rater")
    rated = table[["rater", "y"]].dropna()
    return why_no_effects(pd.factorize(rated["rater"])[0], rated["y"].to_numpy(), "rater")


def _why_no_time(table: pd.DataFrame) -> str | None:
    if reason := _why_empty(table["hour"], table["y"].notna()):
        return reason.replace("a value of it", "a time")
    rated = table[["hour", "y"]].dropna()
    if np.floor(rated["hour"]).nunique() < 6:
        return "the ratings fall in fewer than six different hours of the day"
    if _rarer(rated) < EVENTS_FOR_CURVES:
        return f"a curve needs at least {EVENTS_FOR_CURVES} ratings of each kind"
    return None


def _ordered(table: pd.DataFrame, name: str) -> pd.Categorical:
    """The reference level is “no” where there is one, else the level that the ratings fix best."""
    counts = table.groupby(name)["y"].agg(["sum", "count"])
    evidence = np.minimum(counts["sum"], counts["count"] - counts["sum"])
    denials = [level for level in counts.index if is_denial(level) and evidence[level]]
    reference = denials[0] if denials else evidence.idxmax()
    return pd.Categorical(table[name], [reference, *counts.index.drop(reference)])
