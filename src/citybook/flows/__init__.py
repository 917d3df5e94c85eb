"""Gravity models of the trips between places, and forecasts that shrink counts toward them."""

from citybook.flows.balancing import balance
from citybook.flows.drift import Drift, expected_drift, measure_drift
from citybook.flows.family import compare_fits, fit_family, with_masses
from citybook.flows.forecast import coverage, forecast_flows
from citybook.flows.gravity import GravityFit, fit_gravity
from citybook.flows.linear import LinearFit, fit_linear
from citybook.flows.multilevel import MultilevelFit, fit_multilevel
from citybook.flows.network import Flows
from citybook.flows.predictive import PredictiveCheck, predictive_check
from citybook.flows.reading import read_flows
from citybook.flows.simulation import simulate_flows
from citybook.flows.validation import cross_validate, forecast_errors, predict_hidden

__all__ = [
    "Drift",
    "Flows",
    "GravityFit",
    "LinearFit",
    "MultilevelFit",
    "PredictiveCheck",
    "balance",
    "compare_fits",
    "coverage",
    "cross_validate",
    "expected_drift",
    "fit_family",
    "fit_gravity",
    "fit_linear",
    "fit_multilevel",
    "forecast_errors",
    "forecast_flows",
    "measure_drift",
    "predict_hidden",
    "predictive_check",
    "read_flows",
    "simulate_flows",
    "with_masses",
]
