"""Each verdict, for each of its outcomes."""

from types import SimpleNamespace
from typing import get_args, get_type_hints

import numpy as np
import pandas as pd
import pytest

from citybook import InputError
from citybook.common.verdicts import CoverageVerdict, GainVerdict
from citybook.flows import choose_decay, fit_gravity, fit_multilevel, predict_hidden, simulate_flows
from citybook.flows.evaluation import by_forecast_size, judge_backtests
from citybook.flows.narration import verdicts


def backtests(tests, rmse, covered):
    rows = {"rmse": rmse + 0.001 * np.arange(tests), "rmse_last": 2.0, "pairs": 200, "places": 50}
    rows |= {"pairs_covered": covered, "places_covered": covered, "forecast": 4, "last": 8}
    return SimpleNamespace(backtests=pd.DataFrame(rows | {"actual": 5, "lower": 4, "upper": 6}))


@pytest.mark.parametrize(
    ("tests", "rmse", "covered", "gain", "held"),
    [
        (10, 1.5, 0.9, "better", "about right"),
        (10, 2.5, 0.6, "worse", "too narrow"),
        (10, 1.9955, 1.0, "level", "too wide"),
        (1, 1.5, 0.7, "too few", "too few"),
    ],
)
def test_backtests_are_judged_by_how_many_there_are(tests, rmse, covered, gain, held):
    judged = judge_backtests(backtests(tests, rmse, covered))
    assert (judged.gain.outcome, judged.pairs.outcome, judged.places.outcome) == (gain, held, held)
    assert (judged.totals_held, judged.total_rmse, judged.total_rmse_last) == (tests, 1, 3)


@pytest.mark.parametrize(
    ("verdict", "word"), [(GainVerdict, verdicts.gain), (CoverageVerdict, verdicts.held)]
)
def test_every_outcome_has_words_of_its_own(verdict, word):
    outcomes = get_args(get_type_hints(verdict)["outcome"])
    assert len({word(verdict(outcome, 0.5, 0, 1)) for outcome in outcomes}) == 4


def test_a_slight_gain_is_called_slight():
    assert "only just" in verdicts.gain(GainVerdict("better", 0.005, 0.001, 0.01))


@pytest.mark.parametrize(
    ("shape", "truth"),
    [
        ("exponential", lambda km: np.exp(-0.4 * km)),
        ("power", lambda km: km**-1.2),
        ("curved", lambda km: km**2 * np.exp(-km)),
    ],
)
def test_the_true_decay_is_chosen(roles, shape, truth):
    table = simulate_flows(30)
    table["count"] = np.random.default_rng(0).poisson(200 * truth(table["km"]))
    shapes = ("exponential", "power", "curved")
    assert (
        choose_decay({s: fit_gravity(table, **roles, distance="km", decay=s) for s in shapes})
        == shape
    )


def test_a_few_very_busy_pairs_join_the_band_below_and_are_not_dropped():
    mean = pd.Series([2.0] * 40 + [40.0] * 20 + [500.0] * 8)
    tested = pd.DataFrame({"forecast": mean, "if_open": mean, "size": 20.0, "lower": 0, "upper": 9})
    predictions = pd.DataFrame({"rule": mean + 2})
    scores = SimpleNamespace(tested=tested, actual=mean + 1, predictions=predictions, rule="rule")
    assert by_forecast_size(scores, 0.1)["pairs"].tolist() == [40, 28]


def test_only_places_or_pairs_can_be_hidden(pairs, roles):
    with pytest.raises(InputError, match='Did you mean "places"'):
        predict_hidden(fit_multilevel(pairs, **roles), pairs, hide="place")
