"""Ratings: who rates, what is rated, and what the ratings that were never given could change.

`fit_ratings` models yes or no, or stars, with effects for raters and for items or streets.
`weigh_gaps` gives the range of the mean under the missing ratings, and `fit_selection` shows how
little the data say of why they are missing. `read_ratings` and `plan_study` prepare a file for the
functions that take a `RatingStudy`.
"""

from citybook.ratings.coding import Coding, code_ratings
from citybook.ratings.comparison import (
    DailyPattern,
    ModelContest,
    SelectionStudy,
    compare_models,
    trace_day,
    weigh_selection,
)
from citybook.ratings.em import EMFit, run_em
from citybook.ratings.evaluation import (
    AverageTrial,
    Validation,
    auc,
    cross_validate,
    try_against_averages,
)
from citybook.ratings.experiments import add_stray_trips, repeat_example
from citybook.ratings.formulas import cyclic, harmonics
from citybook.ratings.league import rank_items
from citybook.ratings.reading import RatingColumns, Ratings, read_ratings
from citybook.ratings.regression import RatingsFit, fit_ratings
from citybook.ratings.routes import match_routes
from citybook.ratings.selection import SelectionFit, fit_selection
from citybook.ratings.sensitivity import Gaps, weigh_gaps
from citybook.ratings.simulation import (
    simulate_commutes,
    simulate_drivers,
    simulate_example,
    simulate_rides,
)
from citybook.ratings.study import RatingStudy, plan_study

__all__ = [
    "AverageTrial",
    "Coding",
    "DailyPattern",
    "EMFit",
    "Gaps",
    "ModelContest",
    "RatingColumns",
    "RatingStudy",
    "Ratings",
    "RatingsFit",
    "SelectionFit",
    "SelectionStudy",
    "Validation",
    "add_stray_trips",
    "auc",
    "code_ratings",
    "compare_models",
    "cross_validate",
    "cyclic",
    "fit_ratings",
    "fit_selection",
    "harmonics",
    "match_routes",
    "plan_study",
    "rank_items",
    "read_ratings",
    "repeat_example",
    "run_em",
    "simulate_commutes",
    "simulate_drivers",
    "simulate_example",
    "simulate_rides",
    "trace_day",
    "try_against_averages",
    "weigh_gaps",
    "weigh_selection",
]
