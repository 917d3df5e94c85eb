"""Site similarity: find a site's twins, say why they match, and forecast an outcome from them.

On frames: `to_grid`, `to_catchments` and `count_points` describe ground by layers. `fit_scaling`
standardises the variables, `fit_ppca` models their correlations and gaps, `score_twins` scores
every target against every site, and `shortlist` picks distinct places. `fit_outcome` forecasts
from twins. `hide_values`, `withhold_variables` and `judge_forecasts` test the results.

From files, as the chapter does: `read_inputs`, `build_study`, `locate_sites` and `list_twins`,
then `vary_search`, `try_twins` and `forecast_outcome`.
"""

from citybook.similarity.ensemble import Twins, fair_score, score_twins
from citybook.similarity.evaluation import Trial, hide_values, try_twins, withhold_variables
from citybook.similarity.forecasts import (
    ForecastVerdict,
    TwinForecast,
    forecast_outcome,
    judge_forecasts,
)
from citybook.similarity.grid import to_catchments, to_grid
from citybook.similarity.outcomes import OutcomeFit, fit_outcome
from citybook.similarity.points import count_points
from citybook.similarity.ppca import PPCA, fit_ppca
from citybook.similarity.quadkeys import cell_shapes, quadkeys_at
from citybook.similarity.ranking import Shortlist, shortlist
from citybook.similarity.reading import SiteColumns, SiteInputs, read_inputs
from citybook.similarity.scaling import Scaling, fit_scaling, place_weights
from citybook.similarity.search import TwinSearch, list_twins, vary_search
from citybook.similarity.simulation import example_search, simulate_gaps, simulate_stores
from citybook.similarity.sites import Sites, locate_sites
from citybook.similarity.study import SiteStudy, build_study

__all__ = [
    "PPCA",
    "ForecastVerdict",
    "OutcomeFit",
    "Scaling",
    "Shortlist",
    "SiteColumns",
    "SiteInputs",
    "SiteStudy",
    "Sites",
    "Trial",
    "TwinForecast",
    "TwinSearch",
    "Twins",
    "build_study",
    "cell_shapes",
    "count_points",
    "example_search",
    "fair_score",
    "fit_outcome",
    "fit_ppca",
    "fit_scaling",
    "forecast_outcome",
    "hide_values",
    "judge_forecasts",
    "list_twins",
    "locate_sites",
    "place_weights",
    "quadkeys_at",
    "read_inputs",
    "score_twins",
    "shortlist",
    "simulate_gaps",
    "simulate_stores",
    "to_catchments",
    "to_grid",
    "try_twins",
    "vary_search",
    "withhold_variables",
]
