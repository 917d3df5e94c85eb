"""How close a shape is to a circle, and what that means for the distances within it.

`measure` gives the compactness of any polygons, by their ground and by their people, and
`compare_plans` sets two maps of the same ground side by side. Join a `population` column to the
measures, and the other functions relate mean distance to size, density and shape.
"""

from citybook.compactness.decomposition import split_distance, variance_shares
from citybook.compactness.evaluation import regression_sample
from citybook.compactness.examples import across_the_range
from citybook.compactness.indices import equal_area_circles, measure, measure_flat, quick_scores
from citybook.compactness.plans import PlanComparison, compare_plans
from citybook.compactness.reading import Places, read_places
from citybook.compactness.regression import Regression, regress_density, regress_distance
from citybook.compactness.simplification import simplify_and_measure
from citybook.compactness.simulation import simulate_circle

__all__ = [
    "Places",
    "PlanComparison",
    "Regression",
    "across_the_range",
    "compare_plans",
    "equal_area_circles",
    "measure",
    "measure_flat",
    "quick_scores",
    "read_places",
    "regress_density",
    "regress_distance",
    "regression_sample",
    "simplify_and_measure",
    "simulate_circle",
    "split_distance",
    "variance_shares",
]
