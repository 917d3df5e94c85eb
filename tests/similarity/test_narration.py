"""Each verdict's words, and the branches that the real chapter's runs do not reach."""

from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from citybook.report.text import to_plain
from citybook.similarity import (
    Trial,
    example_search,
    forecast_outcome,
    narration,
    simulate_stores,
    vary_search,
)


class Listener:
    """Stands in for a report, and keeps the arguments of each call."""

    def __init__(self, outcome="sales"):
        unset = dict.fromkeys(["origin_name", "target_name", "tiles"])
        self.parameters = SimpleNamespace(outcome=outcome, labels=[], **unset)
        self.calls = defaultdict(list)

    def __getattr__(self, name):
        return lambda *arguments, **options: self.calls[name].append(arguments)

    def said(self, name):
        return " ".join(to_plain(part) for call in self.calls[name] for part in call if part)


@pytest.fixture(scope="module")
def forecast():
    return forecast_outcome(example_search())


def with_verdict(forecast, mean="better", ridge="better", coverage="about right", **r_squared):
    old, changed = forecast.verdict, replace(forecast)
    changed.__dict__["verdict"] = replace(
        old,
        r_squared=pd.Series(old.r_squared.to_dict() | r_squared),
        mean=replace(old.mean, outcome=mean),
        ridge=replace(old.ridge, outcome=ridge),
        coverage=replace(old.coverage, outcome=coverage),
    )
    return changed


@pytest.mark.parametrize(
    ("verdict", "words"),
    [
        ({}, "Twins beat a straight-line formula"),
        ({"ridge": "level"}, "does as well"),
        ({"ridge": "worse", "predicted": 0.01}, "so prefer it"),
        ({"ridge": "worse", "predicted": 0.99}, "could be chance"),
        ({"coverage": "too narrow"}, "so they are too narrow"),
        ({"coverage": "too few"}, "too few cases"),
        ({"mean": "too few"}, "have not shown that they predict anything"),
        ({"predicted": -0.1}, "have not shown that they predict anything"),
    ],
)
def test_the_outcome_tests_words(forecast, verdict, words):
    narration.outcome(report := Listener(), with_verdict(forecast, **verdict))
    assert words in report.said("trust")


@pytest.mark.parametrize(
    ("verdict", "words", "shown"),
    [
        ({}, "nine times in ten the truth lies", True),
        ({"coverage": "too narrow"}, "too narrow to rely on", True),
        ({"mean": "level"}, "no clear guide to sales", False),
    ],
)
def test_a_forecast_is_offered_only_as_far_as_it_was_proved(forecast, verdict, words, shown):
    report, search = Listener(), forecast.search
    narration.answer(report, search, vary_search(search), with_verdict(forecast, **verdict))
    assert words in report.said("finding")
    assert ("predicted" in report.calls["table"][0][3]) == shown


def test_too_few_outcomes_are_said_to_be_so_and_no_outcome_says_nothing():
    narration.outcome(asked := Listener(), None)
    narration.outcome(unasked := Listener(None), None)
    assert "needs 10 sites" in asked.said("trust") and not unasked.calls


@pytest.mark.parametrize(
    ("gain", "plain", "trusted", "said"),
    [
        (0.3, 0.7, "no clear guide to b", "ties the ensemble"),
        (0.3, 0.9, "30% closer", "loses to the ensemble"),
        (0.02, 0.5, "not clearly closer", "beats the ensemble"),
    ],
)
def test_the_withheld_tests_words(forecast, gain, plain, trusted, said):
    overall = pd.Series({"unwhitened": 1 - gain, "whitened": 0.9, "plain": plain, "random": 1})
    errors = pd.DataFrame([overall] * 2, ["a", "b"])
    trial = Trial(errors, overall, 1 - overall, 0 * overall + 0.01, 50, {"unwhitened": ["b"]})
    narration.withheld(report := Listener(), forecast.search, trial)
    assert trusted in report.said("trust") and said in report.said("say")


def test_premises_that_cannot_be_ranked_are_named(search_of):
    offers = simulate_stores(3, seed=1).assign(name=[*"ABC"])
    offers.loc[2, "income":"cars"] = None
    search = search_of(simulate_stores(20), target=offers, outcome="sales", exclude_km=500)
    narration.answer(report := Listener(), search, vary_search(search), forecast_outcome(search))
    assert "No candidate is left" in report.said("finding")
    assert "for want of any figures: C." in report.said("assume")
    assert {"places within 500 km of an existing site": 2} in report.calls["exclude"][0]
