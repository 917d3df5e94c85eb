"""How close a shape is to a circle, and what that means for the distances within it.

`measure` gives the proximity and cohesion indices of any polygons. Join a `population` column to
its result, and the other functions relate mean distance to size, density and shape.
"""

from citybook.compactness.decomposition import split_distance, variance_shares
from citybook.compactness.evaluation import regression_sample
from citybook.compactness.examples import across_the_range
from citybook.compactness.indices import equal_area_circles, measure
from citybook.compactness.reading import Places, read_places
from citybook.compactness.regression import Regression, regress_density, regress_distance
from citybook.compactness.simplification import simplify_and_measure
from citybook.compactness.simulation import simulate_circle

__all__ = [
    "Places",
    "Regression",
    "across_the_range",
    "equal_area_circles",
    "measure",
    "read_places",
    "regress_density",
    "regress_distance",
    "regression_sample",
    "simplify_and_measure",
    "simulate_circle",
    "split_distance",
    "variance_shares",
]
