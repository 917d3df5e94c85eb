"""Checks of the solver on the data in hand. None of them involves chance."""

import numpy as np
import pandas as pd

from citybook.flows.fits import CountFit
from citybook.flows.gravity import GravityFit, fit_gravity
from citybook.flows.network import Flows
from citybook.flows.outlook import FlowOutlook
from citybook.flows.scenarios import Scenario


def margin_error(fit: GravityFit, table: pd.DataFrame) -> float:
    """The largest gap between a place's predicted and actual total, relative to that total."""
    sample = fit.sample
    layout, predicted = sample.layout(), fit.predict(table).to_numpy()[sample.position]
    totals = layout.totals(sample.count)
    return float(
        np.max(np.abs(layout.totals(predicted) - totals) / np.maximum(totals, totals.mean()))
    )


def recovery_error(fit: GravityFit) -> float:
    """Plant known coefficients in counts with no noise, and give the largest error in finding them.

    The coefficients are -0.1, -0.2 and so on, per standard deviation of each term.
    """
    sample = fit.sample.subset(fit.kept)
    columns = sample.columns[fit.separation.estimable]
    planted = -0.1 * np.arange(1, len(columns) + 1) / np.maximum(np.abs(columns).max(axis=1) / 5, 1)
    effects = np.sin(sample.ends.origin) + np.cos(sample.ends.destination)
    names = [f"x{index}" for index in range(len(columns))]
    known = pd.DataFrame(dict(zip(names, columns, strict=True))).reindex(range(len(effects)))
    known = known.assign(
        o=sample.ends.origin, d=sample.ends.destination, y=np.exp(planted @ columns + effects)
    )
    found = fit_gravity(known, count="y", origin="o", destination="d", predictors=names)
    return float(np.max(np.abs(found.coefficients["estimate"].to_numpy() - planted), initial=0))


def room_to_climb(fit: GravityFit, table: pd.DataFrame) -> float:
    """The most log likelihood that is gained by nudging one coefficient, up or down.

    The nudge is a tenth of the Poisson's standard error. At a maximum the gain is below zero.
    """
    sample = fit.sample.subset(fit.kept)
    mean = fit.predict(table).to_numpy()[sample.position]
    errors = fit.standardised["model_std_error"].to_numpy()
    nudges = (sample.columns * errors[:, None] / 10)[fit.separation.estimable]
    gains = [sample.count @ step - mean @ np.expm1(step) for step in (*nudges, *-nudges)]
    return float(max(gains, default=-np.inf))


def total_error(fit: CountFit) -> float:
    """The gap between the sum of a fit's means and that of its counts, relative to the latter."""
    return float(abs(fit.solution.mean.sum() / fit.solution.count.sum() - 1))


def is_near_record(outlook: FlowOutlook, flows: Flows) -> bool:
    """Whether the forecast trips a day are within a factor of three of some step's on record."""
    record = flows.record
    rates, rate = record.totals / record.days, outlook.total["forecast"] / (outlook.days or 1)
    return bool(rates.min() / 3 <= rate <= 3 * rates.max())


def scenario_error(scenario: Scenario) -> float:
    """The largest gap, relative to all trips, between a total and what the changes ask of it."""
    places, changes, gaps = scenario.places, scenario.changes, [0.0]
    for kind, side in (("departures", ""), ("arrivals", "arrivals_")):
        before, after = places[f"{side}before"], places[f"{side}after"]
        stated = changes[changes["change"] == kind].set_index("place")
        wanted = stated["value"].fillna(stated["factor"] * before)
        wanted = before if (changes["change"] == "distance").all() else wanted
        gaps += [*(after - wanted).dropna().abs()]
    if changes["change"].isin(["distance", "open"]).all():
        gaps.append(abs(places["change"].sum()))
    return float(max(gaps) / places["before"].sum())
