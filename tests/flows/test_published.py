"""The library on real data: the published figures, and the bundled trips."""

import geopandas as gpd
import pandas as pd
import pytest

from citybook.common.resources import book_root
from citybook.flows import (
    compare_fits,
    fit_family,
    fit_gravity,
    fit_linear,
    fit_multilevel,
    forecast_errors,
    forecast_flows,
    read_flows,
    with_masses,
)


def test_san_francisco(published):
    table = gpd.read_file(published / "san-francisco/flows.geojson")
    roles = {"count": "trips15", "origin": "orig", "destination": "dest"}
    roles["predictors"] = ["total_up", "total_down"]
    fits = [
        fit_linear(table, **roles, distance="straight_dist"),
        fit_gravity(table, **roles, distance="straight_dist", constraint="none"),
        fit_gravity(table, **roles, distance="straight_dist"),
        fit_gravity(table, **roles, distance="street_dist"),
    ]
    predictions = pd.concat(
        [*(fit.predict(table) for fit in fits), table["trips15"]], axis=1, ignore_index=True
    )
    errors = forecast_errors(predictions, table["trips16"])["rmse"].round(4)
    assert errors.tolist() == [323.6135, 320.8962, 254.4468, 256.2197, 131.0228]
    slopes = [round(fit.standardised["estimate"].iloc[0], 8) for fit in fits[2:]]
    assert slopes == [-0.07820014, -0.09961619]
    assert sorted(fits[3].empty_origins) == [90, 91, 95, 96, 97, 98, 99]
    assert len(fits[3].separated) == 532


def test_austria(published):
    table = pd.read_csv(published / "austria/austria.csv").query("Origin != Destination")
    roles = {"count": "Data", "origin": "Origin", "destination": "Destination"}
    family = fit_family(with_masses(table, **roles), **roles, distance="Dij")
    printed = {
        "Unconstrained": [-8.018228, -0.00622938, 0.869316, 0.891445],
        "Production-constrained": [-0.0072617, 0.902854],
        "Attraction-constrained": [-0.00695034, 0.900372],
        "Doubly constrained": [-0.00791533],
    }
    for name, estimates in printed.items():
        assert family[name].coefficients["estimate"].tolist() == pytest.approx(estimates, rel=1e-6)
    summary = compare_fits(
        family | {"power": fit_gravity(table, **roles, distance="Dij", decay="power")}
    )
    assert summary["aic"].round(2).tolist()[:3] == [20122.07, 15841.25, 15982.31]
    assert summary["srmse"].round(4).tolist()[3:] == [0.3793, 0.2777]


def test_shrinking_beats_last_year_on_the_bundled_trips():
    folder = book_root() / "data/manhattan-taxi"
    flows = read_flows(
        str(folder / "trips-*.parquet"),
        places=folder / "zones.parquet",
        split="2019-01-01",
        grid_bearing=29,
    )
    pairs = flows.pairs
    model = fit_multilevel(pairs, **flows.roles, distance="grid_km", decay="curved")
    rivals = pairs[["count"]].join(forecast_flows(model, pairs)["forecast"])
    rmse = forecast_errors(rivals, pairs["next_count"])["rmse"]
    assert rmse["forecast"] < rmse["count"]
