from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from citybook import taxi
from citybook.common.errors import CheckError
from citybook.common.verdicts import CoverageVerdict, GainVerdict
from citybook.report import Report
from citybook.report.text import to_plain
from citybook.taxi import approximation, forecaster, intervals, learned, narration, published


class Listener:
    """Keeps what a report would say, and runs its checks."""

    check = Report.check

    def __init__(self):
        given = {"seed": 0, "zone_word": None, "count_word": None, "holidays": None, "focus": None}
        self.parameters, self.text, self._checks = SimpleNamespace(**given), "", {}

    def __getattr__(self, _):
        def listen(*parts, **_):
            self.text += " ".join(to_plain(part) for part in parts if isinstance(part, str)) + " "

        return listen


@pytest.fixture(scope="module")
def pickups():
    counts = taxi.simulate_weeks(taxi.simulate_rates(3), 12).counts.reshape(-1, 3)
    hours = pd.date_range("2024-01-01", periods=len(counts), freq="h", name="time")
    return taxi.count_pickups(pd.DataFrame(counts, hours, ["A", "B", "C"]).reset_index())


@pytest.mark.parametrize(
    ("gain", "coverage", "phrases"),
    [
        ("better", "about right", ["12% less error", "which is about right"]),
        ("worse", "too narrow", ["four weeks did better", "so they are too narrow"]),
        ("level", "too wide", ["no more accurate", "wider than they need be"]),
        ("too few", "too few", ["cannot tell whether", "too few cases"]),
    ],
)
def test_each_verdict_has_its_sentence(gain, coverage, phrases, pickups):
    forecast, report = taxi.forecast_demand(pickups), Listener()
    verdict = taxi.judge_forecast(forecast)
    verdict = replace(
        verdict,
        gains=dict.fromkeys(verdict.gains, GainVerdict(gain, 0.12, 0, 1)),
        coverage=dict.fromkeys(verdict.coverage, CoverageVerdict(coverage, 0.9, 0, 1)),
    )
    narration.backtest(report, pickups, forecast, verdict)
    assert [phrase for phrase in phrases if phrase not in report.text] == []


def test_a_simple_rule_that_wins_on_totals_is_named(pickups):
    forecast, report = taxi.forecast_demand(pickups), Listener()
    verdict = taxi.judge_forecast(forecast)
    verdict.errors.loc[:, ["day", "week"]] = [[20, 90], [30, 80], [25, 85]]
    narration.backtest(report, pickups, forecast, verdict)
    assert "missed by 20 on average, against 25 for the better rule" in report.text
    assert "here the same as last week did better, with 80" in report.text


def test_a_first_holiday_is_called_a_guess(pickups):
    for holidays, is_first in (["2024-03-27"], True), (["2024-03-06", "2024-03-27"], False):
        forecast, report = taxi.forecast_demand(pickups, holidays=holidays), Listener()
        narration.backtest(report, pickups, forecast, taxi.judge_forecast(forecast))
        assert ("untested guess" in report.text) == is_first


def test_an_untested_forecast_says_so(pickups):
    narration.backtest(report := Listener(), pickups, taxi.forecast_demand(pickups.weeks[:2]), None)
    assert "untested" in report.text


def test_the_findings_give_the_numbers_of_the_tables(pickups):
    forecast = taxi.forecast_demand(pickups, holidays=["US", "2024-03-27"])
    narration.coming_days(report := Listener(), pickups, forecast)
    busiest = forecast.days.loc[forecast.days["forecast"].idxmax()]
    assert (
        f"{busiest['day']:%A} {busiest['day'].day} March, with about {busiest['forecast']:.0f} ("
        in report.text
    )
    assert f"The 7 days before had {pickups.weeks.counts[-1].sum():,}." in report.text
    assert "allows for your special date (27 March)" in report.text


def run_checks(pickups):
    narration.checks(Listener(), pickups, taxi.fit_learned(pickups.weeks))


def test_sound_code_passes_its_checks(pickups):
    run_checks(pickups)
    narration.approximation(Listener(), *taxi.sampler_gap())


def test_a_lost_row_or_pickup_fails_the_accounts(pickups):
    for lost in ({"rows_used": pickups.rows_used - 1}, {"pickups_read": pickups.pickups_read + 1}):
        with pytest.raises(CheckError, match="Every row"):
            run_checks(replace(pickups, **lost))


@pytest.mark.parametrize(
    ("owner", "name", "spoil", "check"),
    [
        (learned, "_all_hours", lambda sound: lambda *a: 0.95 * sound(*a), "add up to the record"),
        (
            intervals,
            "dispersion_needed",
            lambda sound: lambda *a: 0.7 * sound(*a),
            "Intervals hold",
        ),
        (learned, "estimate_variation", lambda sound: lambda w: sound(w[:1]), "Intervals hold"),
        (
            forecaster.Forecaster,
            "predict",
            lambda sound: lambda *a: replace(sound(*a), mean=1.1 * sound(*a).mean),
            "high nor low",
        ),
    ],
)
def test_broken_code_fails_a_check(owner, name, spoil, check, pickups, monkeypatch):
    monkeypatch.setattr(owner, name, spoil(getattr(owner, name)))
    with pytest.raises(CheckError, match=check):
        run_checks(pickups)


def test_updates_that_do_not_learn_fail_against_the_sampler(monkeypatch):
    monkeypatch.setattr(approximation, "_improved", lambda *_: 1.0)
    with pytest.raises(CheckError, match="agree with the sampler"):
        narration.approximation(Listener(), *taxi.sampler_gap())


def test_a_wrong_conditional_fails_the_teaching_checks(monkeypatch):
    sound = taxi.calibrate("published")
    with pytest.raises(CheckError, match="wrong conditional is caught"):
        narration.calibration(Listener(), sound, learned_ranks(sound), sound)
    monkeypatch.setattr(
        published, "draw_rates", lambda shape, beta, n, rng: rng.gamma(shape, 2 / (beta + n))
    )
    spoilt = taxi.calibrate("published")
    with pytest.raises(CheckError, match="Li’s sampler is calibrated"):
        narration.calibration(Listener(), spoilt, learned_ranks(sound), spoilt)
    with pytest.raises(CheckError, match="learned sampler is calibrated"):
        narration.calibration(Listener(), sound, learned_ranks(spoilt), spoilt)


def test_rates_that_miss_the_truth_fail_recovery():
    recovery = taxi.recover_parameters(zones=5)
    with pytest.raises(CheckError, match="Known rates"):
        narration.mixing(
            Listener(), recovery.fit, replace(recovery, rates=recovery.rates * np.float64(1.02))
        )


def learned_ranks(test):
    return taxi.Calibration(test.ranks.rename(columns={"b": "k"}))
