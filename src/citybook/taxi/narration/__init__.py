"""The taxi chapter's sentences, tables and findings. Each call takes the report and results."""

from citybook.taxi.narration.checks import checks
from citybook.taxi.narration.forecast import backtest, coming_days, powers, zones_and_hours
from citybook.taxi.narration.rates import (
    record,
    record_comparison,
    shape_of_week,
    typical_week,
    variation,
)
from citybook.taxi.narration.teaching import (
    approximation,
    calibration,
    day_parts,
    extremes,
    gain,
    gibbs_path,
    hierarchy,
    mixing,
    scores,
    updating,
)

__all__ = [
    "approximation",
    "backtest",
    "calibration",
    "checks",
    "coming_days",
    "day_parts",
    "extremes",
    "gain",
    "gibbs_path",
    "hierarchy",
    "mixing",
    "powers",
    "record",
    "record_comparison",
    "scores",
    "shape_of_week",
    "typical_week",
    "updating",
    "variation",
    "zones_and_hours",
]
