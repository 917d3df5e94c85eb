"""Gravity models of the trips between places, forecasts of the period to come, and scenarios."""

from citybook.flows.balancing import balance
from citybook.flows.drift import Drift, measure_drift
from citybook.flows.evaluation import FlowScores, forecast_errors, score_models
from citybook.flows.family import choose_decay, compare_fits, fit_family, with_masses
from citybook.flows.forecast import coverage, forecast_flows
from citybook.flows.gravity import GravityFit, fit_gravity
from citybook.flows.hidden import cross_validate, predict_hidden
from citybook.flows.linear import LinearFit, fit_linear
from citybook.flows.multilevel import MultilevelFit, fit_multilevel
from citybook.flows.network import Flows
from citybook.flows.outlook import FlowOutlook, expected_drift, forecast_period
from citybook.flows.predictive import PredictiveCheck, predictive_check
from citybook.flows.reading import read_flows
from citybook.flows.scenarios import Scenario, run_scenario
from citybook.flows.simulation import simulate_flows, simulate_trips

__all__ = [
    "Drift",
    "FlowOutlook",
    "FlowScores",
    "Flows",
    "GravityFit",
    "LinearFit",
    "MultilevelFit",
    "PredictiveCheck",
    "Scenario",
    "balance",
    "choose_decay",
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
    "forecast_period",
    "measure_drift",
    "predict_hidden",
    "predictive_check",
    "read_flows",
    "run_scenario",
    "score_models",
    "simulate_flows",
    "simulate_trips",
    "with_masses",
]
