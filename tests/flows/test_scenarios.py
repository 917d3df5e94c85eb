"""Balancing, and scenarios that keep the totals that they should."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from citybook import InputError
from citybook.flows import (
    balance,
    fit_family,
    fit_gravity,
    read_flows,
    run_scenario,
    simulate_flows,
    with_masses,
)

ENDS = {"origin": "origin", "destination": "destination"}


def sums(table, flows, side):
    return flows.groupby(table[side], observed=True).sum()


@pytest.fixture(scope="module")
def town():
    """Thirty zones whose flows follow their people and jobs to the powers 1 and 0.7."""
    generator = np.random.default_rng(0)
    zones = pd.DataFrame(generator.uniform(0, 0.1, (30, 2)) + 10, columns=["lon", "lat"])
    zones[["people", "jobs"]] = generator.lognormal(7, 0.6, (30, 2))
    zones = zones.assign(id=[f"Z{n}" for n in range(30)], name=[f"Ward {n}" for n in range(30)])
    table = zones.merge(zones, how="cross").query("id_x != id_y")
    km = 110 * np.hypot(table["lon_x"] - table["lon_y"], table["lat_x"] - table["lat_y"])
    table["trips"] = generator.poisson(
        table["people_x"] * table["jobs_y"] ** 0.7 * np.exp(-0.4 * km - 6)
    )
    columns = {"origin": "id_x", "destination": "id_y", "count": "trips"}
    table = table[list(columns.values())]
    return read_flows(table, **columns, places=zones, masses=["people", "jobs"])


def run(flows, *changes):
    return run_scenario(flows, pd.DataFrame(changes), decay="exponential")


@pytest.mark.parametrize("seed", range(12))
def test_balancing_meets_its_totals_and_keeps_every_cross_ratio(seed):
    generator = np.random.default_rng(seed)
    size = generator.integers(3, 30)
    seed_flows = generator.lognormal(0, 2, (size, size)) + 10.0 ** (seed % 7) * np.eye(size)
    truth = seed_flows * np.outer(*generator.lognormal(0, 1, (2, size)))
    table = pd.DataFrame(np.ndindex(size, size), columns=list(ENDS)).assign(seed=seed_flows.ravel())
    totals = {
        "origin_totals": pd.Series(truth.sum(1)),
        "destination_totals": pd.Series(truth.sum(0)),
    }
    found = balance(table.sample(frac=1, random_state=0), flow="seed", **ENDS, **totals)
    assert_allclose(found.sort_index(), truth.ravel(), rtol=1e-4)


@pytest.mark.parametrize(
    ("leaving", "arriving", "message"),
    [
        ({"a": 1, "b": 1}, {"x": 1, "y": 2}, "must be equal"),
        ({"a": 1}, {"x": 1, "y": 0}, 'no total for "b"'),
        ({"a": 1, "b": 1, "c": 1}, {"x": 1, "y": 2}, 'gives trips to "c"'),
        ({"a": 1, "b": 5}, {"x": 4, "y": 2}, "No flows on these pairs"),
        ({"a": -1, "b": 1}, {"x": 0, "y": 0}, "negative"),
    ],
)
def test_totals_that_cannot_be_met_are_refused(leaving, arriving, message):
    table = pd.DataFrame({"origin": list("aab"), "destination": list("xyy"), "seed": 1})
    totals = {"origin_totals": pd.Series(leaving), "destination_totals": pd.Series(arriving)}
    with pytest.raises(InputError, match=message):
        balance(table, flow="seed", **ENDS, **totals)


def test_each_member_of_the_family_keeps_its_own_totals(cases):
    table = with_masses(pd.read_csv(cases / "what-if/pairs.csv"), count="trips", **ENDS)
    changed = table.assign(km=table["km"] * np.where(table["origin"] < "Z20", 0.8, 1))
    family = fit_family(table, count="trips", **ENDS, distance="km")
    for fit, kept in zip(family.values(), ([], ["origin"], ["destination"], ENDS), strict=True):
        after = fit.scenario(changed)
        assert_allclose(fit.scenario(table), fit.predict(table), rtol=1e-6)
        assert not np.allclose(after, fit.predict(table), rtol=1e-2)
        for side in kept:
            assert_allclose(sums(table, after, side), sums(table, table["trips"], side), rtol=1e-7)
    assert after.sum() == pytest.approx(57_315)
    assert family["Unconstrained"].scenario(changed).sum() > 60_000
    with pytest.raises(InputError, match="constrained on that side"):
        family["Unconstrained"].scenario(table, pd.Series({"Z00": 5}))


def test_new_totals_a_closed_place_and_a_new_one(roles):
    table = simulate_flows(12)
    touches = (table[list(ENDS)] == 11).any(axis=1)
    whole = fit_gravity(table, **roles, distance="km")
    grown = sums(table, whole.scenario(table, pd.Series({3: 1_000})), "origin")
    assert_allclose(grown, whole.totals[0].sort_index().mask(grown.index == 3, 1_000), rtol=1e-7)
    closed = sums(table, whole.scenario(table[~touches]), "origin")
    assert_allclose(closed, whole.totals[0].sort_index().drop(11), rtol=1e-7)
    without = whole.refit(table.assign(count=whole.predict(table))[~touches])
    opened = without.scenario(table, *whole.totals)
    assert_allclose(opened, whole.predict(table), rtol=1e-5)
    with pytest.raises(InputError, match='no total for "11"'):
        without.scenario(table)


def test_a_shorter_distance_moves_trips_and_adds_none(town):
    result = run(town, {"change": "distance", "place": "Ward 1", "to": "Z2", "factor": 0.5})
    assert result.places[["change", "arrivals_change", "lower"]].abs().max(axis=None) < 1e-3
    assert result.pairs.nlargest(2, "change")[list(ENDS)].isin(["Z1", "Z2"]).all(axis=None)
    altered = result.altered
    assert 0 < altered["lower"] < altered["change"] < altered["upper"]
    assert altered["after"] < altered["unbalanced"]


@pytest.mark.slow
def test_a_scenarios_interval_covers_the_true_change():
    held = []
    for seed in range(30):
        table = simulate_flows(25, mean_count=60, drift=0, seed=seed)
        flows = read_flows(table, count="count", distance="km")
        found = run(flows, {"change": "distance", "place": 0, "to": 1, "value": 0.2}).altered
        link = table[list(ENDS)].isin([0, 1]).all(axis=1)
        totals = {f"{side}_totals": sums(table, table["count"], side) for side in ENDS}
        before, after = (
            balance(table.assign(seed=np.exp(-0.3 * km)), flow="seed", **ENDS, **totals)[link].sum()
            for km in (table["km"], table["km"].mask(link, 0.2))
        )
        held.append(found["lower"] < after - before < found["upper"])
    assert 22 <= sum(held) < 30


def test_people_add_trips_and_jobs_draw_them(town):
    people, jobs = (
        run(town, {"change": m, "place": "Z4", "factor": 2}).places for m in town.attributes
    )
    assert people.at["Z4", "after"] / people.at["Z4", "before"] == pytest.approx(2, rel=0.1)
    assert people.at["Z4", "lower"] < people.at["Z4", "before"] < people.at["Z4", "upper"]
    assert people["change"].drop("Z4").abs().max() < 1e-3
    assert people["arrivals_change"].sum() == pytest.approx(people.at["Z4", "change"])
    assert 1.3 < jobs.at["Z4", "arrivals_after"] / jobs.at["Z4", "arrivals_before"] < 2**0.7
    assert jobs["change"].abs().max() < 1e-3
    assert (jobs["arrivals_change"].drop("Z4") < 0).all()


@pytest.mark.parametrize("kinds", [["departures"], ["arrivals"], ["departures", "arrivals"]])
def test_stated_totals_are_met(town, kinds):
    places = run(town, *({"change": kind, "place": "Z4", "value": 5_000} for kind in kinds)).places
    columns = {"departures": "after", "arrivals": "arrivals_after"}
    assert_allclose(places.loc["Z4", [columns[kind] for kind in kinds]].astype(float), 5_000)
    assert places["after"].sum() == pytest.approx(places["arrivals_after"].sum())


def test_a_factor_is_of_the_total_before_any_opening(town):
    opening = {"change": "open", "place": "Quay", "lon": 10.02, "lat": 10.02}
    places = run(town, opening, {"change": "departures", "place": "Z4", "factor": 1.5}).places
    assert places.at["Z4", "after"] == pytest.approx(1.5 * places.at["Z4", "before"])


def test_a_new_place_takes_most_from_its_neighbours_and_a_closed_one_gives_back(town):
    spot = {"lon": 10.02, "lat": 10.02}
    opening = {"change": "open", "place": "Quay"} | spot
    places = run(town, opening).places
    quay, old = places.loc["Quay"], places.drop("Quay")
    assert 0 < quay["lower"] < quay["after"] < quay["upper"]
    assert old["change"].sum() == pytest.approx(-quay["after"])
    away = np.hypot(old["lon"] - 10.02, old["lat"] - 10.02)
    assert (old["change"] / old["before"]).corr(away, method="spearman") > 0.8
    large = run(town, opening, {"change": "people", "place": "Quay", "value": 5_000}).places
    assert large.at["Quay", "after"] > 2 * quay["after"]
    shut = run(town, {"change": "close", "place": "Z4"}).places
    assert shut.at["Z4", "after"] == shut.at["Z4", "arrivals_after"] == 0
    assert shut["change"].sum() == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"change": "distnce", "place": "Z1", "factor": 2}, 'Did you mean "distance"'),
        ({"change": "close", "place": "Wrad 1"}, 'Did you mean "Ward 1"'),
        ({"change": "jobs", "place": "Z1"}, 'either a "factor" or a "value"'),
        ({"change": "jobs", "place": "Z1", "factor": -1}, "negative"),
        ({"change": "open", "place": "Z1"}, "open already"),
        ({"change": "open", "place": "Quay"}, '"lon" and "lat"'),
        ({"change": "arrivals", "factor": 2}, 'needs a "place"'),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(town, change, message):
    with pytest.raises(InputError, match=message):
        run(town, change)


def test_origins_and_destinations_from_layers_that_share_ids():
    generator = np.random.default_rng(0)
    homes, shops = (
        pd.DataFrame(generator.uniform(10, 10.1, (n, 2)), columns=["lon", "lat"]).assign(
            id=range(n)
        )
        for n in (12, 4)
    )
    homes["people"], shops["floor"] = np.arange(12) + 5, [1, 2, 4, 8]
    table = homes.merge(shops, how="cross")
    table["trips"] = generator.poisson(20 * table["people"] * table["floor"])
    columns = {"origin": "id_x", "destination": "id_y", "count": "trips"}
    layers = {"places": homes, "destinations": shops, "masses": ["people", "floor"]}
    flows = read_flows(table[list(columns.values())], **columns, **layers)
    assert (len(flows.places), len(flows.pairs), flows.round_trip.any()) == (16, 48, False)
    assert flows.pairs["straight_km"].min() > 0
    sized = with_masses(flows.pairs, count="count", **ENDS, masses=flows.attributes)
    powers = fit_family(sized, **flows.roles)["Unconstrained"].coefficients["estimate"]
    assert_allclose(powers[1:], 1, atol=0.05)
    places = run(
        flows, {"change": "open", "place": "Mall", "lon": shops.lon[0], "lat": shops.lat[0]}
    ).places
    assert places.at["Mall", "after"] == 0 < places.at["Mall", "arrivals_after"]


def test_departures_follow_people_where_most_trips_stay_at_home():
    generator = np.random.default_rng(0)
    zones = pd.DataFrame(generator.uniform(10, 11, (20, 2)), columns=["lon", "lat"])
    zones = zones.assign(id=range(20), people=generator.lognormal(9, 1, 20))
    table = zones.merge(zones, how="cross")
    km = 110 * np.hypot(table["lon_x"] - table["lon_y"], table["lat_x"] - table["lat_y"])
    pull = table["people_y"] * np.exp(-0.1 * km) * np.where(km > 0, 1, 5)
    table["trips"] = (
        table["people_x"] * pull / pull.groupby(table["id_x"]).transform("sum")
    ).round()
    columns = {"origin": "id_x", "destination": "id_y", "count": "trips"}
    flows = read_flows(table[list(columns.values())], **columns, places=zones, masses=["people"])
    growth = pd.DataFrame({"change": ["people"], "place": [4], "factor": [1.5]})
    places = run_scenario(flows, growth).places
    assert places.at["4", "after"] / places.at["4", "before"] == pytest.approx(1.5, rel=1e-3)
