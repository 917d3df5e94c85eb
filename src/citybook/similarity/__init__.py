"""Site similarity: find a site's twins in another region, and say why they match.

`to_grid` and `count_points` move layers onto quadkey cells. `fit_scaling` standardises them,
`fit_ppca` models their correlations and gaps, `score_twins` scores every target against every
site, and `shortlist` picks distinct places. `hide_values` and `withhold_variables` test the result.
"""

from citybook.similarity.ensemble import Twins, fair_score, score_twins
from citybook.similarity.grid import to_grid
from citybook.similarity.points import count_points
from citybook.similarity.ppca import PPCA, fit_ppca
from citybook.similarity.quadkeys import cell_shapes, quadkeys_at
from citybook.similarity.ranking import Shortlist, shortlist
from citybook.similarity.reading import Columns, read_inputs
from citybook.similarity.scaling import Scaling, fit_scaling, place_weights
from citybook.similarity.search import Search, list_twins
from citybook.similarity.sites import locate_sites
from citybook.similarity.study import build_study
from citybook.similarity.trials import Trial, hide_values, try_twins, withhold_variables

__all__ = [
    "PPCA",
    "Columns",
    "Scaling",
    "Search",
    "Shortlist",
    "Trial",
    "Twins",
    "build_study",
    "cell_shapes",
    "count_points",
    "fair_score",
    "fit_ppca",
    "fit_scaling",
    "hide_values",
    "list_twins",
    "locate_sites",
    "place_weights",
    "quadkeys_at",
    "read_inputs",
    "score_twins",
    "shortlist",
    "to_grid",
    "try_twins",
    "withhold_variables",
]
