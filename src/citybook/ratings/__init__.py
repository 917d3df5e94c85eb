"""Binary ratings: who rates, who does not, and what that does to the answer.

`fit_ratings` models the ratings that were given, with an intercept for each rater.
`fit_selection` also models why the others are missing, and shows how little the data say of that.
"""

from citybook.ratings.coding import Coding, code_ratings
from citybook.ratings.em import EMFit, run_em
from citybook.ratings.experiments import simulate_example
from citybook.ratings.formulas import cyclic, harmonics
from citybook.ratings.regression import RatingsFit, fit_ratings
from citybook.ratings.rides import simulate_rides
from citybook.ratings.selection import SelectionFit, fit_selection
from citybook.ratings.validation import Validation, auc, cross_validate

__all__ = [
    "Coding",
    "EMFit",
    "RatingsFit",
    "SelectionFit",
    "Validation",
    "auc",
    "code_ratings",
    "cross_validate",
    "cyclic",
    "fit_ratings",
    "fit_selection",
    "harmonics",
    "run_em",
    "simulate_example",
    "simulate_rides",
]
