"""From a study to a shortlist: who may be listed, how alike they are, how firm, and the checks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from citybook import InputError
from citybook.common.geography import distance_km
from citybook.similarity import (
    catchments,
    checks,
    em,
    ensemble,
    posterior,
    regions,
    simulate_stores,
    summaries,
    try_twins,
    vary_search,
)
from citybook.similarity.search import judge_likeness

VARIABLES = {"extensive": ["people"], "intensive": ["income", "rent"]}


def listed(search):
    return summaries.explain(search, vary_search(search)).droplevel("site")


def test_a_small_area_can_be_a_twin_and_a_blend_cannot(layer, cell_box, search_of):
    strips = [cell_box(x, 0, x + 1.5, 2) for x in (0, 1.5, 3, 4.5)]
    areas = layer(
        [*strips, cell_box(6, 0, 6.125, 0.125)], id=[*"abcde"], income=[10, 30, 20, 90, 21]
    )
    search = search_of(areas, ids=["c"], intensive=["income"])
    assert search.twins.skill["c"][search.study.target.about["place"] != "c"].max() > 0.999
    assert listed(search)["place"].iloc[0] == "e"
    assert sorted(summaries.comparisons(search)["at_twin"]) == [10, 21, 30, 90]


def test_premises_are_all_ranked_by_distance(cases, search_of):
    files = {"data": cases / "premises/areas.geojson", "target": cases / "premises/offers.csv"}
    search = search_of(
        **files, position=[10.01, 50.01], extensive=["people"], intensive=["income", "age"]
    )
    table = listed(search)
    plain = np.linalg.norm(search.best.differences, axis=1)
    assert sorted(table["place"]) == [*"ABC"]
    np.testing.assert_allclose(table["distance"], plain, rtol=0.05)
    assert table["distance"].is_monotonic_increasing


def test_a_site_is_not_its_own_twin_in_another_file_of_the_same_ground(town, search_of):
    whole = town(0, 50)
    both = pd.concat([whole, town(1, 50, seed=1)], ignore_index=True)
    search = search_of(both, target=whole, ids=["00003"], count=50, **VARIABLES)
    assert set(search.best.table["place"]) == set(whole["id"]) - {"00003"}


def test_pooled_sites_are_their_median_and_none_of_them_is_listed(town, search_of):
    areas, ids = town(0, 50), ["00001", "00002", "00003"]
    search = search_of(areas, ids=ids, pool=True, count=50, **VARIABLES)
    assert search.sites.values["rent"].tolist() == [areas["rent"][1:4].median()]
    assert set(search.best.table["place"]) == set(areas["id"]) - set(ids)


def test_candidates_near_any_store_are_left_out_and_counted(search_of):
    stores, offers = simulate_stores(20), simulate_stores(60, seed=1).drop(columns="sales")
    search = search_of(stores, target=offers, outcome="sales", exclude_km=3, count=60)
    km = distance_km(offers[["lon"]], offers[["lat"]], stores["lon"], stores["lat"]).min(axis=1)
    assert sorted(search.best.table["cell"]) == list(np.flatnonzero(km > 3))
    assert search.too_near == (km <= 3).sum() > 0
    with pytest.raises(InputError, match='"exclude_km" needs'):
        search_of(stores.drop(columns=["lon", "lat"]), outcome="sales", exclude_km=3)


def test_catchments_are_listed_apart_from_each_other_and_from_the_site(town, search_of):
    table = listed(search_of(town(0, 50), position=[0.05, 50.05], catchment_km=1.5, **VARIABLES))
    lon, lat = np.r_[0.05, table["lon"]], np.r_[50.05, table["lat"]]
    km = distance_km(lon[:, None], lat[:, None], lon, lat)
    assert len(table) == 10 and km[np.triu_indices(11, 1)].min() >= 1.5


def test_likeness_is_judged_by_distance_and_not_by_skill(search_of):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=[*"abc"])
    table.iloc[:3] = [[-9, -9, -9], [-6, -6, -6], [-0.1, -0.1, -0.1]]
    search = search_of(table, ids=["Row 1", "Row 3"])
    odd, ordinary = (row for _, row in listed(search).loc[1].iterrows())
    assert odd["skill"] > 0.5 > ordinary["skill"]
    assert odd["likeness"] == "poor" and ordinary["likeness"] in ("good", "close")
    pairs = pdist(search.twins.targets)
    assert odd["closer_than"] == pytest.approx((pairs > odd["distance"]).mean(), abs=0.03)


@pytest.mark.parametrize(
    ("share", "pairs", "word"),
    [
        (1, 500, "close"),
        (1, 45, "good"),
        (0.6, 45, "partial"),
        (0.4, 45, "poor"),
        (1, 10, "too few"),
    ],
)
def test_each_likeness(share, pairs, word):
    assert judge_likeness(share, pairs) == word


def test_firmness_agrees_with_real_reruns(town, search_of):
    areas = town(0, 50)
    options = {"position": [0.05, 50.05], "count": 5}
    search = search_of(areas, **options, **VARIABLES)
    survived, places = vary_search(search), search.best.table["place"]
    assert survived.columns.unique("kind").tolist() == ["whitening", "variable"]
    rerun = search_of(areas, **options, intensive=["income", "rent"]).best.table["place"]
    assert survived["variable", "people per km²"].tolist() == places.isin(rerun).tolist()
    assert 0 < places.isin(rerun).sum() < 5


def test_a_twin_that_only_one_size_of_catchment_finds_is_not_firm(layer, cell_box, search_of):
    # Two premises match the site within 1 km. Beyond that, the first lies in a far richer ring.
    centres = [cell_box(x, 0, x + 10, 10).centroid for x in (0, 10, 20)]
    core = layer(centres[1:2]).to_crs(27700).buffer(1_050).to_crs(4326)[0]
    shapes = [cell_box(0, 0, 10, 10), core, cell_box(10, 0, 20, 10) - core, cell_box(20, 0, 30, 10)]
    offers = pd.DataFrame([point.coords[0] for point in centres[1:]], columns=["lon", "lat"])
    areas, site = layer(shapes, income=[10, 10, 90, 12]), centres[0].coords[0]
    search = search_of(areas, target=offers, position=site, intensive=["income"], catchment_km=1)
    assert vary_search(search)["scale"].to_dict("list") == {
        "smaller": [True] * 2,
        "larger": [False, True],
    }
    assert listed(search)["firm"].tolist() == [False, True]


def test_the_table_of_noise_shows_no_wider_likeness(cases, search_of):
    trial = try_twins(search_of(cases / "noise-twins/s.csv", ids=["S0"]))
    assert trial.verdict("unwhitened") != "better"


def altered(owner, name, change):
    """Break a function by changing what it returns."""
    original = getattr(owner, name)
    return owner, name, lambda *arguments, **options: change(original(*arguments, **options))


def tilted(model):
    return replace(model, axes=model.axes[::-1].set_axis(model.axes.index))


@pytest.mark.parametrize(
    ("check", "fault"),
    [
        ("totals", altered(regions, "interpolate", lambda both: (both[0] * 1.001, both[1]))),
        (
            "areas",
            altered(regions, "overlay", lambda pieces: replace(pieces, km2=pieces.km2 * 1.001)),
        ),
        ("catchments", altered(catchments, "_shared_km2", lambda km2: km2 * 1.01)),
        ("site", altered(regions, "holders", lambda rows: rows // 2)),
        ("gap", altered(posterior.Posterior, "doubt", lambda variances: 0 * variances)),
        (
            "fall",
            altered(em, "_update", lambda fit: fit._replace(noise_variance=9 * fit.noise_variance)),
        ),
        ("density", altered(posterior.Posterior, "log_likelihood", lambda each: each + 0.01)),
        ("subspace", altered(checks, "fit_ppca", tilted)),
        ("planted", altered(ensemble.Ensemble, "score", lambda score: score + 0.01)),
    ],
)
def test_every_check_fails_when_its_code_is_broken(town, search_of, monkeypatch, check, fault):
    def passes():
        catchment = 1 if check == "catchments" else None
        search = search_of(
            town(0, 50), position=[0.05, 50.05], zoom=14, catchment_km=catchment, **VARIABLES
        )
        return {
            name: error < limit for name, (error, limit) in checks.measure_errors(search).items()
        }

    assert all(passes().values())
    monkeypatch.setattr(*fault)
    assert not passes()[check]


def test_the_checks_hold_for_wide_catchments_on_long_straight_borders(town, search_of):
    areas = town(20, 60, count=6, side=5)
    search = search_of(areas, position=[22, 62], zoom=7, catchment_km=100, **VARIABLES)
    assert all(error < limit for error, limit in checks.measure_errors(search).values())
