"""Hourly pickups by zone: counting trips, Gamma-Poisson hierarchies, and forecasts.

From files to next week, and to the rates of a typical week:

    pickups = count_pickups("trips/*.parquet", time="pickup_time", zone="pickup_zone")
    forecast_demand(pickups, holidays="US").hours
    fit_learned(pickups.weeks).rates()
"""

from citybook.taxi.evaluation import (
    BacktestVerdict,
    Comparison,
    can_hold_out,
    compare_models,
    gain_by_weeks,
    judge_forecast,
    score,
)
from citybook.taxi.fits import Fit, fit_pooled, fit_product, fit_unpooled
from citybook.taxi.forecast import DemandForecast, can_forecast, forecast_demand
from citybook.taxi.learned import fit_learned
from citybook.taxi.published import fit_published
from citybook.taxi.reading import Pickups, count_pickups
from citybook.taxi.simulation import (
    Calibration,
    Recovery,
    calibrate,
    recover_parameters,
    sampler_gap,
    simulate_rates,
    simulate_weeks,
)
from citybook.taxi.variation import Variation, estimate_variation
from citybook.taxi.weeks import Weeks

__all__ = [
    "BacktestVerdict",
    "Calibration",
    "Comparison",
    "DemandForecast",
    "Fit",
    "Pickups",
    "Recovery",
    "Variation",
    "Weeks",
    "calibrate",
    "can_forecast",
    "can_hold_out",
    "compare_models",
    "count_pickups",
    "estimate_variation",
    "fit_learned",
    "fit_pooled",
    "fit_product",
    "fit_published",
    "fit_unpooled",
    "forecast_demand",
    "gain_by_weeks",
    "judge_forecast",
    "recover_parameters",
    "sampler_gap",
    "score",
    "simulate_rates",
    "simulate_weeks",
]
