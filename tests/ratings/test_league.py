import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from citybook import InputError
from citybook.ratings import (
    RatingColumns,
    fit_ratings,
    match_routes,
    plan_study,
    rank_items,
    read_ratings,
    simulate_commutes,
)
from citybook.ratings.evaluation import score_against_truth

UTM = 32635


def league_of(table, routes=None, **columns):
    columns = {"rating": "y", "rater": "who", "item": "what" if routes is None else None} | columns
    study = plan_study(read_ratings(table, RatingColumns(**columns), routes=routes))
    formula = f"y ~ {study.terms()}"
    fit = fit_ratings(study.table, formula, study.rater, item=study.item, routes=study.routes)
    return rank_items(study, fit), fit, study


def test_a_score_is_the_mean_prediction_if_every_row_were_for_that_item(make_stars):
    table = make_stars(3000, items=12)
    league, fit, study = league_of(table, predictors=["x"])
    for item in league.index[[0, 5, -1]]:
        predicted = fit.predict(study.table.assign(item=item)).mean()
        assert league.loc[item, "score"] == pytest.approx(predicted, abs=0.02)
    plain = table.groupby(table["what"].astype(str))["y"].agg(average="mean", ratings="size")
    pd.testing.assert_frame_equal(league[list(plain)].sort_index(), plain, check_names=False)


def test_a_few_items_with_many_ratings_are_told_apart(make_stars):
    table = make_stars(9000, 300, 3, sds=(0.5, 0))
    table["y"] = np.minimum(table["y"] + (table["what"] == 2) * (table.index % 3 == 0), 5)
    league, *_ = league_of(table)
    assert list(league["score"]) == pytest.approx(list(league["average"]), abs=0.03)
    assert league["verdict"].to_dict() == {"2": "above", "0": "below", "1": "below"}
    assert (league["high"] - league["low"]).max() < 0.2


def test_items_that_are_alike_are_seldom_called_different(make_stars):
    leagues = (league_of(make_stars(sds=(0.8, 0), seed=seed))[0] for seed in range(12))
    assert sum(league["verdict"].isin(["above", "below"]).sum() for league in leagues) <= 1


def test_each_move_has_its_reason(make_stars):
    table = make_stars(4000, sds=(1.5, 0.6), seed=1)
    harshest = table.groupby("who")["y"].mean().nsmallest(10).index
    table.loc[table.index[table["who"].isin(harshest)][::4], "what"] = 100
    table.loc[table["x"].nlargest(150).index, "what"] = 101
    usual = table.groupby("who")["y"].mean().sub(table["y"].mean()).abs().nsmallest(2).index
    lucky = pd.DataFrame({"who": usual, "what": 102, "x": 0.0, "y": 5})
    silent = pd.concat([lucky, *[lucky.assign(y=np.nan)] * 9]).assign(what=103)
    never = lucky.assign(what=104, y=np.nan)
    divisive = table[:1500].assign(what=105, y=np.resize([5, 5, 1], 1500))
    league, *_ = league_of(pd.concat([table, lucky, silent, never, divisive]), predictors=["x"])
    reasons = league.loc[["100", "101", "102", "103", "105"], "reason"]
    assert list(reasons) == ["raters", "conditions", "few", "unrated", "shape"]
    assert league.loc["100", "score"] > league.loc["100", "average"] + 0.5
    assert league.index[-1] == "104" and league.loc["104", "verdict"] == "few"


def test_streets_that_cannot_be_separated_say_from_what():
    random = np.random.default_rng(0)
    ways = [[f"s{n}"] for n in range(20)] + [["twin a", "twin b"], ["private"], ["quiet"]]
    way = np.concatenate([random.integers(21, size=6000), [21] * 200, [22]])
    who = np.where(way == 21, 99, random.integers(60, size=len(way)))
    logit = random.normal(0, 1, 23)[way] + random.normal(0, 1.5, 100)[who]
    rides = pd.DataFrame({"who": who, "y": 1 * (logit + random.logistic(size=len(way)) > 0)})
    routes = pd.DataFrame({"street": [ways[w] for w in way], "length": 1}).explode("street")
    league, *_ = league_of(rides.reset_index(names="ride"), routes.reset_index(names="ride"))
    verdicts = league.loc[["twin a", "twin b", "private", "quiet"], "verdict"]
    assert list(verdicts) == ["neighbours", "neighbours", "raters", "few"]
    assert not league.filter(regex="^s", axis=0)["verdict"].isin(verdicts).any()


@pytest.mark.parametrize("runs", [1, pytest.param(18, marks=pytest.mark.slow)])
def test_streets_are_covered_and_beat_plain_averages(runs):
    scores = []
    for seed in range(runs):
        size, sd = [(20_000, 400), (8_000, 1000), (12_000, 100)][seed % 3], (2, 3)[seed % 2]
        rides, routes, streets = simulate_commutes(*size, street_sd=sd, seed=seed)
        league, *_ = league_of(rides, routes, rating="negative", rater="rider")
        scores.append(
            score_against_truth(league.assign(truth=streets.set_index("street")["stress"]))
        )
    model, plain, covered = np.mean(scores, axis=0)
    print(f"model {model:.2f}, averages {plain:.2f}, coverage {covered:.1%}")
    assert model > plain + 0.15 and covered == pytest.approx(0.9, abs=0.03 if runs > 1 else 0.06)


@pytest.fixture(scope="module")
def grid():
    """Blocks of 100 m, in three rows and three columns."""
    lines = {
        f"{kind}{a}{b}": [(100 * a, 100 * b), (100 * a + dx, 100 * b + dy)]
        for kind, dx, dy in (("E", 100, 0), ("N", 0, 100))
        for a in range(3)
        for b in range(3)
    }
    shapes = gpd.GeoSeries(map(shapely.LineString, lines.values()), list(lines), crs=UTM)
    return shapes.translate(385_000, 6_670_000)


@pytest.mark.parametrize(("crs", "noise"), [(UTM, 0), (4326, 0), (3857, 3)])
def test_a_line_is_shared_among_its_streets_and_the_rest_is_counted(grid, crs, noise):
    line = shapely.LineString([(0, 0), (200, 0), (200, 150)]).segmentize(15)
    points = shapely.get_coordinates(line)
    points = points + np.random.default_rng(0).normal(0, noise, points.shape)
    away = shapely.MultiLineString([[(0, 200), (100, 200)], [(0, -500), (300, -500)]])
    rides = gpd.GeoSeries([shapely.LineString(points), away, None], ["a", "b", "c"], crs=UTM)
    routes, unmatched = match_routes(rides.translate(385_000, 6_670_000).to_crs(crs), grid)
    lengths = routes.set_index(["row", "item"])["length"]
    expected = {"E00": 100, "E10": 100, "N20": 100, "N21": 50}
    assert lengths["a"].to_dict() == pytest.approx(expected, abs=10 + 2 * noise)
    assert lengths["b"].to_dict() == pytest.approx({"E02": 100}, abs=0.5)
    assert list(unmatched) == pytest.approx([0, 300, 0], abs=0.5)


def test_lines_on_real_streets_give_the_routes_that_were_ridden():
    rides, routes, streets = simulate_commutes(300, 30)
    shapes = streets.set_index("street").geometry
    lines = shapely.multilinestrings(shapes[routes["street"]].to_numpy(), indices=routes["ride"])
    tracks = gpd.GeoDataFrame(rides, geometry=lines, crs=streets.crs)
    columns = RatingColumns("negative")
    listed = read_ratings(rides, columns, routes=routes, streets=streets).routes
    for source, options in ((tracks, {}), (rides, {"routes": tracks[["ride", "geometry"]][::-1]})):
        read = read_ratings(source, columns, streets=streets, **options)
        found, wanted = (r.set_index(["row", "item"])["length"] for r in (read.routes, listed))
        assert found.sub(wanted, fill_value=0).abs().sum() < 0.02 * wanted.sum()
        assert not any(read.excluded.values())


def test_segments_that_cannot_be_used_are_counted(grid):
    rides = pd.DataFrame({"trip": ["a", "b", "c"], "rating": [1, 0, 1]})
    routes = pd.DataFrame(
        [
            ("a", "E00", 5),
            ("b", "elsewhere", 5),
            ("b", None, 5),
            ("c", "E00", None),
            ("z", "E00", 1),
        ],
        columns=["trip", "segment", "metres"],
    )
    streets = grid.rename_axis("segment").reset_index(name="geometry")
    read = read_ratings(rides, RatingColumns(), routes=routes, streets=streets)
    assert read.routes.to_numpy().tolist() == [[0, "E00", 5], [1, "elsewhere", 5]]
    assert sorted(filter(None, read.excluded.values())) == [1, 1, 2]


def test_bad_routes_are_explained(grid):
    rides = pd.DataFrame({"trip": ["a", "b"], "rating": [1, 0]})
    routes = pd.DataFrame({"trip": ["a", "b"], "street": ["x", "y"], "length": 1})
    streets = grid.rename_axis("street").reset_index(name="geometry")
    lines = gpd.GeoDataFrame(rides[["trip"]], geometry=grid[:2].translate(9000).to_numpy(), crs=UTM)
    for options, message in (
        ({"streets": streets}, 'needs "routes"'),
        ({"routes": lines}, '"streets"'),
        ({"routes": lines, "streets": streets}, "within 25 m"),
        ({"routes": routes, "streets": streets}, "is in the layer of streets"),
        ({"routes": routes.drop(columns="length")}, 'Set "item" and "length"'),
        ({"routes": routes.drop(columns="trip")}, 'Set "key"'),
    ):
        with pytest.raises(InputError, match=message):
            read_ratings(rides, RatingColumns(), **options)
