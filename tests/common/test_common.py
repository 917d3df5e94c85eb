import pickle

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import stats

from citybook import InputError
from citybook.common import validation
from citybook.common.geography import polygons_only
from citybook.common.least_squares import least_squares
from citybook.common.verdicts import judge_coverage, judge_gain


@pytest.mark.parametrize(
    ("share", "cases", "outcome"),
    [
        (5 / 6, 6, "too few"),
        (1, 6, "too few"),
        (0.9, 10, "too few"),
        (0.8, 30, "too few"),
        (np.nan, 0, "too few"),
        (0.6, 50, "too narrow"),
        (0, 3, "too narrow"),
        (0.99, 500, "too wide"),
        (0.88, 1e6, "about right"),
    ],
)
def test_coverage_verdicts(share, cases, outcome):
    assert judge_coverage(share, cases).outcome == outcome


@pytest.mark.parametrize("cases", [3, 8, 30, 100, 400])
def test_true_intervals_are_seldom_called_too_narrow(cases):
    hits = [n for n in range(cases + 1) if judge_coverage(n / cases, cases).outcome == "too narrow"]
    assert 0 < stats.binom.pmf(hits, cases, 0.9).sum() <= 0.025


@pytest.mark.parametrize(
    ("ours", "rival", "outcome"),
    [
        ([1, 2, 1, 2], [2, 3, 2, 3.2], "better"),
        ([2, 3, 2, 3.2], [1, 2, 1, 2], "worse"),
        ([1, 2, 3], [1, 2, 3 + 1e-15], "level"),
        ([1, 5, 1, 5], [5, 1, 5, 2], "too few"),
        ([1, 1], [9, 9], "too few"),
        ([0, 0, 0], [0, 0, 0], "too few"),
        ([1, 1, 1], [0, 0, 0], "worse"),
        ([], [], "too few"),
    ],
)
def test_gain_verdicts(ours, rival, outcome):
    assert judge_gain(ours, rival).outcome == outcome


def test_the_range_of_a_gain_is_that_of_the_paired_t_test():
    ours, rival = np.random.default_rng(0).gamma(3, size=(2, 12))
    verdict, expected = judge_gain(ours, rival), stats.ttest_rel(rival, ours).confidence_interval()
    assert np.array([verdict.lower, verdict.upper]) * rival.mean() == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "scale"), [(5, 1), (40, 1e-6), (3000, 1e8)])
def test_least_squares_against_scipy_with_dependent_terms(rows, scale):
    x, noise = np.random.default_rng(rows).normal(size=(2, rows))
    x, y = scale * (x + 50), 2 * x + noise
    predictors = pd.DataFrame({"x": x, "flat": 3.0, "twice": 2 * x, "zero": 0.0})
    fit, line = pickle.loads(pickle.dumps(least_squares(y, predictors))), stats.linregress(x, y)
    table = fit.coefficients
    assert list(table["estimate"][:2]) == pytest.approx([line.intercept, line.slope])
    assert list(table["model_std_error"][:2]) == pytest.approx([line.intercept_stderr, line.stderr])
    assert table["estimate"][2:].isna().all() and not fit.identified
    assert fit.r_squared == pytest.approx(line.rvalue**2)
    assert fit.predict(predictors).to_numpy() == pytest.approx(fit.fitted.to_numpy())
    assert list(fit.summary()) == ["estimate", "std_error", "lower", "upper"]
    assert len(repr(fit).splitlines()) < 10 and "<table" in fit._repr_html_()


def test_the_prediction_error_is_that_of_leaving_each_row_out():
    x, y = np.random.default_rng(0).normal(size=(2, 9))
    lines = [np.polyfit(np.delete(x, row), np.delete(y, row), 1) for row in range(9)]
    misses = [np.polyval(line, x[row]) - y[row] for row, line in enumerate(lines)]
    error = least_squares(y, pd.DataFrame({"x": x})).prediction_error
    assert error == pytest.approx(np.sqrt(np.mean(np.square(misses))))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: validation.check_number("level", 1, above=0, below=1), "above 0 and below 1"),
        (lambda: validation.check_number("level", np.nan), "a number"),
        (lambda: validation.check_integer("days", 2.5), "whole number"),
        (lambda: validation.check_seed(-1), "at least 0"),
        (lambda: validation.check_choice("hide", "place", ["pairs", "places"]), 'mean "places"'),
        (lambda: validation.check_date("split", "soon"), "2019-01-31"),
        (lambda: validation.check_timezone("timezone", "Mars/Base"), "not a time zone"),
    ],
)
def test_bad_arguments_are_refused_with_the_remedy(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_collections_are_cut_to_their_polygons():
    square, line = shapely.box(0, 0, 1, 1), shapely.LineString([(2, 2), (3, 3)])
    nested = shapely.GeometryCollection([shapely.GeometryCollection([square, line]), line])
    cut = polygons_only([nested, shapely.GeometryCollection([line]), square])
    assert cut[0].equals(square) and cut[1].is_empty and cut[2] is square
