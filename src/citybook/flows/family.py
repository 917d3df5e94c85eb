"""Wilson's family of spatial interaction models, and the shapes of decay, side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from citybook.flows.design import Ends, numbers
from citybook.flows.fits import CountFit
from citybook.flows.gravity import GravityFit, fit_gravity

ORIGIN_MASS, DESTINATION_MASS = "log_origin_mass", "log_destination_mass"
MEMBERS = {
    "Unconstrained": ("none", [ORIGIN_MASS, DESTINATION_MASS]),
    "Production-constrained": ("origin", [DESTINATION_MASS]),
    "Attraction-constrained": ("destination", [ORIGIN_MASS]),
    "Doubly constrained": ("both", []),
}


def with_masses(
    table: pd.DataFrame, *, count: str, origin: str, destination: str, exposure: str | None = None
) -> pd.DataFrame:
    """The table with the logarithms of each origin's and each destination's total, as columns.

    They are `log_origin_mass` and `log_destination_mass`. Totals are per unit of exposure. Rows at
    a place whose total is zero are left out.
    """
    ends, rate = (
        Ends.of(table, origin, destination),
        pd.Series(numbers(table, count, negative=False)),
    )
    if exposure:
        rate /= pd.Series(numbers(table, exposure, negative=False)).where(lambda time: time > 0)
    masses = {
        name: np.log(rate.groupby(side).transform("sum").where(lambda total: total > 0)).to_numpy()
        for name, side in ((ORIGIN_MASS, ends.origin), (DESTINATION_MASS, ends.destination))
    }
    return table.assign(**masses).dropna(subset=list(masses))


def fit_family(
    table: pd.DataFrame, *, predictors: Sequence[str] = (), **options: Any
) -> dict[str, GravityFit]:
    """The unconstrained, production-, attraction- and doubly constrained models, by name.

    A side without effects is described by its mass, in the columns that `with_masses` adds; put
    the logarithms of populations or jobs there to use those instead. The other arguments are
    those of `fit_gravity`.
    """
    return {
        name: fit_gravity(
            table, predictors=[*masses, *predictors], constraint=constraint, **options
        )
        for name, (constraint, masses) in MEMBERS.items()
    }


def compare_fits(fits: Mapping[str, CountFit]) -> pd.DataFrame:
    """Each fit's `parameters`, `deviance`, `aic` and `srmse`: its RMSE over the mean count."""
    rows = {}
    for name, fit in fits.items():
        error = fit.solution.count - fit.solution.mean
        rows[name] = {
            "parameters": fit.parameters,
            "deviance": fit.deviance,
            "aic": fit.aic,
            "srmse": np.sqrt(error @ error / len(fit.sample.count)) / fit.sample.count.mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
