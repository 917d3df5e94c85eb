"""The chapter's sentences, tables and figures. Each function takes the report and some results."""

from citybook.similarity.narration.checks import checks
from citybook.similarity.narration.data import correlations, data, grid, sketch, variables
from citybook.similarity.narration.evidence import fit, imputation, withheld
from citybook.similarity.narration.twins import firmness, reasons, twins

__all__ = [
    "checks",
    "correlations",
    "data",
    "firmness",
    "fit",
    "grid",
    "imputation",
    "reasons",
    "sketch",
    "twins",
    "variables",
    "withheld",
]
