"""The flows chapter's sentences, tables and figures. Each function takes the `Narrator` first."""

from citybook.flows.narration.answer import answer, checks, exports
from citybook.flows.narration.data import Narrator, data, file_options
from citybook.flows.narration.forecasts import backtests, calibration, failures, outlook, scores
from citybook.flows.narration.models import (
    borrowing,
    decay,
    dispersion,
    distances,
    family,
    ladder,
    new_places,
    separation,
)
from citybook.flows.narration.what_if import what_if

__all__ = [
    "Narrator",
    "answer",
    "backtests",
    "borrowing",
    "calibration",
    "checks",
    "data",
    "decay",
    "dispersion",
    "distances",
    "exports",
    "failures",
    "family",
    "file_options",
    "ladder",
    "new_places",
    "outlook",
    "scores",
    "separation",
    "what_if",
]
