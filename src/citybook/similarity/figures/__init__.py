"""The figures of the site-similarity chapter."""

from citybook.similarity.figures.charts import correlations, differences, skill_dots, trial_errors
from citybook.similarity.figures.interactive import skill_explorer
from citybook.similarity.figures.maps import grid_maps, skill_maps
from citybook.similarity.figures.sketches import correlated_cloud, nested_keys

__all__ = [
    "correlated_cloud",
    "correlations",
    "differences",
    "grid_maps",
    "nested_keys",
    "skill_dots",
    "skill_explorer",
    "skill_maps",
    "trial_errors",
]
