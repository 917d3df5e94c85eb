import numpy as np
import pandas as pd
import pytest
import shapely

from citybook import InputError
from citybook.compactness import compare_plans, measure, regression_sample, simplify_and_measure
from citybook.compactness import evaluation as judge


def test_regressions_need_enough_places_whose_populations_differ(places):
    places.loc["Town 3", "population"] = np.nan
    assert len(regression_sample(places)) == 59
    assert regression_sample(places.head(8)) is None
    assert regression_sample(places.drop(columns="population")) is None
    assert regression_sample(places.assign(population=np.linspace(9e4, 11e4, 60))) is None
    assert regression_sample(places.assign(plan="A")) is None


@pytest.mark.parametrize(
    ("correlation", "count", "verdict"),
    [
        (0.9, 5, "too few"),
        (0.4, 12, "too few"),
        (0.4, 60, "up"),
        (-0.4, 60, "down"),
        (0.05, 9000, "none"),
        (np.nan, 60, "too few"),
    ],
)
def test_trends(correlation, count, verdict):
    assert judge.judge_trend(correlation, count) == verdict


@pytest.mark.parametrize("count", [8, 20, 200])
def test_chance_seldom_gives_a_trend_or_a_leading_cause(count):
    rng, trends, leads = np.random.default_rng(count), [], []
    for _ in range(150):
        population, density, shape = rng.lognormal(0, [1, 1, 0.01], (count, 3)).T
        table = pd.DataFrame({"population": population, "area_km2": population / density})
        leads.append(judge.leading_cause(table.assign(cohesion=shape / 2)))
        together = table["area_km2"].rank().corr(pd.Series(shape).rank())
        trends.append(judge.judge_trend(together, count) in ("up", "down"))
    assert np.mean(trends) < 0.1 and pd.notna(leads).mean() < 0.1


def test_a_clear_cause_is_named(places):
    assert judge.leading_cause(places) == "population"
    assert judge.leading_cause(places.assign(population=places["population"] ** 0.01)) == "density"


def test_detail(on_earth):
    corners = (5000 + 150 * (-1) ** np.arange(400)) * np.exp(2j * np.pi * np.arange(400) / 400)
    cog, box = shapely.Polygon(np.c_[corners.real, corners.imag]), shapely.box(0, 0, 900, 900)
    assert judge.judge_detail(simplify_and_measure(on_earth(box)))[0] == "plain"
    simpler = simplify_and_measure(on_earth(cog))
    assert judge.judge_detail(simpler)[0] == "ragged"
    assert judge.judge_detail(simpler.assign(cohesion=simpler["polsby_popper"]))[0] == "thin"


def test_shortfalls_and_directions():
    verdicts = [judge.judge_shortfall(r2) for r2 in (0.9998, 0.9972, 0.99)]
    assert verdicts == ["too small", "matches", "too large"]
    signs = judge.direction(pd.Series([0.2, 0.009, -0.02, np.nan]))
    assert signs.tolist() == pytest.approx([1, 0, -1, np.nan], nan_ok=True)


def test_each_score_is_fooled_by_its_own_kind_of_shape(on_earth):
    square = shapely.box(0, 0, 1000, 1000)
    slots = shapely.union_all(shapely.box(x := np.arange(20, 1000, 20), 0, x + 0.1, 900))
    shapes = {f"oblong {n}": shapely.box(0, 0, 1000 * n, 1000) for n in (1.5, 2, 2.5, 3, 4)}
    shapes |= {"spike": square | shapely.box(0, 0, 4500, 0.1), "comb": square - slots}
    measures = measure(on_earth(*shapes.values()).set_axis(list(shapes)))
    spiked, combed = (judge.disagreements(measures.drop(name)) for name in ("comb", "spike"))
    assert spiked.loc["reock"].tolist()[1:4] == ["spike", 6, 1]
    assert combed.loc["polsby_popper"].tolist()[1:4] == ["comb", 6, 1]
    assert spiked["marked"].all()
    oblongs = judge.disagreements(measure(on_earth(*list(shapes.values())[:5])))
    assert oblongs["marked"].to_dict() == {"reock": False, "polsby_popper": False}


def test_plans_by_hand():
    table = pd.DataFrame(
        {
            "plan": ["2020", "2020", "990", "990", "2010"],
            "place": list("ABABA"),
            "people": [30, 10, 20, 0, 5],
            "people_distance_km": [1, 5, 2, np.nan, 4],
            "cohesion": [0.9, 0.5, 0.6, 0.5, 0.8],
        }
    )
    compared = compare_plans(table)
    assert (compared.baseline, compared.other) == ("990", "2020")
    assert compared.summary["people_distance_km"].tolist() == [2, 4, 2]
    assert compared.summary["cohesion"].tolist() == pytest.approx([0.55, 0.8, 0.7])
    assert compared.changes["cohesion_change"].to_dict() == pytest.approx({"A": 0.5, "B": 0})
    assert compare_plans(table, baseline="2020").changes.index.tolist() == ["A"]
    with pytest.raises(InputError, match='"baseline" cannot be "2020"'):
        compare_plans(table, baseline="2020", other="2020")
