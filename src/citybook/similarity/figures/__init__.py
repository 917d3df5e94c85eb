"""The chapter's figures. The explorer is imported apart, as it needs Altair."""

from citybook.similarity.figures.charts import (
    correlations,
    differences,
    forecasts,
    trial_errors,
    twin_bars,
)
from citybook.similarity.figures.maps import grid_maps, nearby_sites, piece_map, twin_maps
from citybook.similarity.figures.sketches import correlated_cloud, filled_gap, nested_keys

__all__ = [
    "correlated_cloud",
    "correlations",
    "differences",
    "filled_gap",
    "forecasts",
    "grid_maps",
    "nearby_sites",
    "nested_keys",
    "piece_map",
    "trial_errors",
    "twin_bars",
    "twin_maps",
]
