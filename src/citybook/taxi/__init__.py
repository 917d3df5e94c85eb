"""Hourly pickups by zone: counting trips, Gamma-Poisson hierarchies, and intervals that hold.

From files to rates:

    pickups = count_pickups("trips/*.parquet", time="pickup_time", zone="pickup_zone")
    fit_learned(pickups.weeks).rates()
"""

from citybook.taxi.comparison import Comparison, can_hold_out, compare_models, gain_by_weeks, score
from citybook.taxi.fits import Fit, fit_pooled, fit_unpooled
from citybook.taxi.learned import fit_learned
from citybook.taxi.published import fit_published
from citybook.taxi.reading import Pickups, count_pickups
from citybook.taxi.simulation import (
    Calibration,
    Recovery,
    calibrate,
    recover_parameters,
    simulate_rates,
    simulate_weeks,
)
from citybook.taxi.variation import Variation, estimate_variation
from citybook.taxi.weeks import Weeks

__all__ = [
    "Calibration",
    "Comparison",
    "Fit",
    "Pickups",
    "Recovery",
    "Variation",
    "Weeks",
    "calibrate",
    "can_hold_out",
    "compare_models",
    "count_pickups",
    "estimate_variation",
    "fit_learned",
    "fit_pooled",
    "fit_published",
    "fit_unpooled",
    "gain_by_weeks",
    "recover_parameters",
    "score",
    "simulate_rates",
    "simulate_weeks",
]
