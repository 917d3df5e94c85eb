"""The chapter's sentences, tables and figures. `data` begins the story that the rest continue."""

from citybook.ratings.narration.answer import conclusion, data, gaps, trial
from citybook.ratings.narration.effects import predictors, raters, time_of_day
from citybook.ratings.narration.items import league
from citybook.ratings.narration.lessons import (
    drivers,
    em_path,
    helsinki,
    helsinki_verdicts,
    models,
    repeats,
    strays,
    why_missing,
)
from citybook.ratings.narration.reasons import selection

__all__ = [
    "conclusion",
    "data",
    "drivers",
    "em_path",
    "gaps",
    "helsinki",
    "helsinki_verdicts",
    "league",
    "models",
    "predictors",
    "raters",
    "repeats",
    "selection",
    "strays",
    "time_of_day",
    "trial",
    "why_missing",
]
