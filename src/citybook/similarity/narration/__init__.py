"""The chapter's sentences, tables and figures. Each function takes the report and some results."""

from citybook.similarity.narration.answer import answer
from citybook.similarity.narration.checks import checks
from citybook.similarity.narration.data import correlations, data, grid, overlay, sketch, variables
from citybook.similarity.narration.evidence import (
    firmness,
    fit,
    gaps,
    imputation,
    reasons,
    withheld,
)
from citybook.similarity.narration.outcome import outcome

__all__ = [
    "answer",
    "checks",
    "correlations",
    "data",
    "firmness",
    "fit",
    "gaps",
    "grid",
    "imputation",
    "outcome",
    "overlay",
    "reasons",
    "sketch",
    "variables",
    "withheld",
]
