"""Wilson's family of spatial interaction models, and the shapes of decay, side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from citybook.flows.design import Ends, numbers
from citybook.flows.fits import CountFit
from citybook.flows.gravity import GravityFit, fit_gravity

ORIGIN_MASS, DESTINATION_MASS = "log_origin_mass", "log_destination_mass"
MASSES = [ORIGIN_MASS, DESTINATION_MASS]
_MEMBERS = {
    "Unconstrained": ("none", MASSES),
    "Production-constrained": ("origin", [DESTINATION_MASS]),
    "Attraction-constrained": ("destination", [ORIGIN_MASS]),
    "Doubly constrained": ("both", []),
}


def with_masses(
    table: pd.DataFrame,
    *,
    count: str,
    origin: str,
    destination: str,
    exposure: str | None = None,
    masses: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The table with the logarithms of each origin's and each destination's mass, as columns.

    They are `log_origin_mass` and `log_destination_mass`. `masses` is indexed by place: its first
    column sizes origins, and its last destinations. Without any, a place's mass is its total of
    trips per unit of exposure. Rows at a place whose mass is zero or missing are left out.

    >>> table = pd.DataFrame({"a": list("NNS"), "b": list("NSN"), "trips": [1, 3, 2]})
    >>> sized = with_masses(table, count="trips", origin="a", destination="b")
    >>> np.exp(sized["log_origin_mass"]).round().tolist()
    [4.0, 4.0, 2.0]
    """
    ends = Ends.of(table, origin, destination)
    if masses is None or masses.empty:
        rate = pd.Series(numbers(table, count, negative=False))
        if exposure:
            rate /= pd.Series(numbers(table, exposure, negative=False)).where(lambda time: time > 0)
        sizes = [rate.groupby(side).transform("sum") for side in (ends.origin, ends.destination)]
    else:
        sizes = [
            pd.Series(numbers(masses, name, negative=False), masses.index).reindex(table[side])
            for name, side in zip(masses.columns[[0, -1]], (origin, destination), strict=True)
        ]
    logs = (np.log(size.where(size > 0)).to_numpy() for size in sizes)
    return table.assign(**dict(zip(MASSES, logs, strict=True))).dropna(subset=MASSES)


def fit_family(
    table: pd.DataFrame, *, predictors: Sequence[str] = (), **options: Any
) -> dict[str, GravityFit]:
    """The unconstrained, production-, attraction- and doubly constrained models, by name.

    A side without effects is described by its mass, in the columns that `with_masses` adds. The
    other arguments are those of `fit_gravity`.

    >>> from citybook.flows import simulate_flows
    >>> roles = {name: name for name in ("count", "origin", "destination")}
    >>> family = fit_family(with_masses(simulate_flows(12), **roles), **roles, distance="km")
    >>> family["Production-constrained"].coefficients.index.tolist()
    ['km', 'log_destination_mass']
    """
    return {
        name: fit_gravity(
            table, predictors=[*masses, *predictors], constraint=constraint, **options
        )
        for name, (constraint, masses) in _MEMBERS.items()
    }


def mass_powers(family: Mapping[str, GravityFit], table: pd.DataFrame) -> pd.DataFrame:
    """How an origin's total grows with its mass, and how a destination's appeal does.

    The family's powers for origins hold the destinations' pull fixed. Where most trips stay at
    home, that pull is the origin's own mass again, so they understate how its total grows.
    """
    alone = {"predictors": [ORIGIN_MASS], "distance": None, "decay": "exponential"}
    fits = family["Unconstrained"].refit(table, **alone), family["Production-constrained"]
    return pd.DataFrame([fit.summary().loc[mass] for fit, mass in zip(fits, MASSES, strict=True)])


def choose_decay(fits: Mapping[str, GravityFit]) -> str:
    """The name of the fit with the lowest AIC, once its deviance is divided by the dispersion.

    Counts that scatter widely would otherwise favour the richest shape every time.

    >>> from citybook.flows import simulate_flows
    >>> roles = {name: name for name in ("count", "origin", "destination")}
    >>> table, shapes = simulate_flows(30), ("exponential", "power")
    >>> choose_decay({s: fit_gravity(table, **roles, distance="km", decay=s) for s in shapes})
    'exponential'
    """
    dispersions = [fit.dispersion for fit in fits.values() if np.isfinite(fit.dispersion)]
    scale = max(min(dispersions, default=1.0), 1)
    return min(fits, key=lambda k: round(fits[k].deviance / scale + 2 * fits[k].parameters, 4))


def compare_fits(fits: Mapping[str, CountFit]) -> pd.DataFrame:
    """Each fit's `parameters`, `deviance`, `aic` and `srmse`: its RMSE over the mean count.

    >>> table = pd.DataFrame({"a": list("NNSS"), "b": list("NSNS"), "trips": [1, 3, 2, 4]})
    >>> fit = fit_gravity(table, count="trips", origin="a", destination="b")
    >>> compare_fits({"totals": fit}).loc["totals", ["parameters", "srmse"]].round(2).tolist()
    [3.0, 0.08]
    """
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
