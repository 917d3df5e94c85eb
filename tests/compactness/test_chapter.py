from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from operating import operate

from citybook import InputError, compactness
from citybook.common.errors import CheckError
from citybook.compactness import decomposition, indices, outlines, people

CASES = Path(__file__).parent / "cases"
HOSTILE = "=<script>*$#@|`{{ x }}`é"
REGRESSIONS = {"tbl-density", "tbl-identity"}


@pytest.fixture
def strips(on_earth):
    """Two plans of one square: halves from north to south, then from west to east."""
    boxes = shapely.box([0, 2e3, 0, 0], [0, 0, 0, 2e3], [2e3, 4e3, 4e3, 4e3], [4e3, 4e3, 2e3, 4e3])
    columns = {"ward": list("ABAB"), "map": ["old", "old", "new", "new"]}
    return gpd.GeoDataFrame(columns, geometry=on_earth(*boxes))


@pytest.fixture
def villages(on_earth):
    """Two in the south, 3 km apart; two in the north; and 1 km from south to north."""
    spots = shapely.points([[500, 1500], [3500, 1500], [500, 2500], [3500, 2500], [9000, 0]])
    return gpd.GeoDataFrame({"pop": [10, 10, 10, 10, 3]}, geometry=on_earth(*spots))


def test_two_plans_through_the_command(run_chapter):
    run = run_chapter("compactness", data=CASES / "two-plans.geojson", name="district")
    table = pd.read_csv(run.folder / "tables/indices.csv")
    assert sorted(table["population"]) == [100_000, 100_010, 100_020, 100_030]
    assert "Are the districts more compact in 2022 than in 2012?" in run.text


def test_the_whole_chapter_and_its_programs(narrate, cities, capsys):
    run = narrate(cities.head(14).rename({"Tokyo": HOSTILE}).reset_index(), view="chapter")
    assert run.main == ["fig-gallery", "tbl-ranking"] and set(run.labels) > REGRESSIONS
    assert 3 <= len(run.findings) <= 5
    printed = [float(line.split()[-2]) for line in capsys.readouterr().out.splitlines()]
    assert printed[2] == pytest.approx(printed[3], abs=1e-4)  # by hand, and by the library
    assert printed[4] == printed[5]  # the exercise, by shadows and by pairs


def test_plans_are_compared_by_their_people(narrate, strips, villages):
    run = narrate(strips, name="ward", by="map", people=villages)
    assert run.main == ["fig-map", "tbl-plans"]
    assert run.table("plans")["people_distance_km"].tolist() == pytest.approx([0.5, 1.5], rel=1e-4)
    assert run.table("changes")["ground_kept"].tolist() == pytest.approx([0.5, 0.5])
    assert "200.0% longer in new" in run.findings[0] and "rises in 2." in run.findings[2]
    assert run.excluded == {"people outside every shape": 3}


def test_plans_that_share_no_name(narrate, strips):
    run = narrate(strips.assign(ward=list("ABCD")), name="ward", by="map", baseline="new")
    assert "about the same in old" in run.findings[0] and "tbl-changes" not in run.labels
    assert list(run.excluded.values()) == [4]


def test_equal_populations_are_not_regressed(narrate):
    run = narrate(CASES / "equal-populations.geojson", name="district", view="chapter")
    assert not (REGRESSIONS | {"fig-density", "fig-identity"}) & set(run.labels)
    assert "r2_identity" not in run.values and "tbl-ranking" in run.main


def test_identical_cells_claim_nothing(narrate, on_earth):
    cells = on_earth(*(shapely.box(x, 0, x + 100, 100) for x in range(0, 1500, 100)))
    run = narrate(gpd.GeoDataFrame({"population": range(15)}, geometry=cells))
    assert "about equally compact" in run.findings[0]
    assert not (REGRESSIONS | {"tbl-disagreements"}) & set(run.labels)
    assert run.main == ["fig-map", "tbl-ranking"]


def test_districts_in_two_towns_get_a_map_each(on_earth):
    from citybook.compactness.figures.maps import map_groups

    x = np.array([0, 1e3, 2e3, 3e5, 3.01e5, 3.02e5])
    shapes = on_earth(*shapely.box(x, 0, x + 1000, 900)).set_axis(list("abcdef"))
    groups = map_groups(shapes, indices.measure(shapes))
    assert sorted(map(list, groups.values())) == [list("abc"), list("def")]


def test_a_table_of_one_index_and_nothing_else(narrate, tmp_path):
    (tmp_path / "bare.csv").write_text("name,proximity\nA,0.5\nB,0.8\nC,0.9\n")
    assert narrate(tmp_path / "bare.csv", view="chapter").values == {
        "places": 3,
        "median_proximity": 0.8,
    } | {f"proximity of {name}": value for name, value in {"A": 0.5, "B": 0.8, "C": 0.9}.items()}


def test_years_in_a_table_of_indices(narrate, tmp_path):
    (tmp_path / "t.csv").write_text("city,year,cohesion\nUr,2010,0.6\nUr,1990,0.8\nKish,1990,0.8\n")
    run = narrate(tmp_path / "t.csv", by="year")
    assert run.values["plan_change"] == pytest.approx(-0.25)
    assert "It changes most in Ur, from 0.80 to 0.60" in run.findings[-1]


def test_a_file_with_no_reference_system_is_refused(narrate, on_earth, tmp_path):
    on_earth(shapely.box(0, 0, 900, 900)).to_file(tmp_path / "lost.shp")
    (tmp_path / "lost.prj").unlink()
    with pytest.raises(InputError, match="no coordinate reference system"):
        narrate(tmp_path / "lost.shp")


def altered(name, change):
    """Break a function, by changing what it returns."""

    def apply(monkeypatch, owner):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: change(original(*a, **k)))

    return apply


def scaled(*factors):
    """Scale columns of `measure`'s results for shapes on the Earth, and not on the plane."""
    return altered(
        "_measure_on_earth", lambda found: found | {n: found[n] * by for n, by in factors}
    )


FAULTS = {
    "The circle’s constants": (compactness, altered("simulate_circle", lambda drawn: drawn * 1.05)),
    "A square’s mean distances": (
        outlines.Outlines,
        altered("mean_distance_to", lambda d: d * 1.0001),
    ),
    "Random points agree": (indices, scaled(("mean_distance_km", 1.1), ("cohesion", 1 / 1.1))),
    "Other software agrees": (indices, scaled(("reock", 0.99))),
    "No shape beats the circle": (indices, scaled(("polsby_popper", 20))),
    "The regression finds the identity": (indices, scaled(("cohesion", np.linspace(0.9, 1, 8)))),
    "The factors leave nothing over": (
        decomposition,
        altered("log_terms", lambda t: t.iloc[:, :2]),
    ),
    "Nobody is lost": (people, altered("_homes", lambda found: (found[0], found[1] / 2, found[2]))),
    "The people’s two distances agree": (
        people,
        altered("mean_distance_between", lambda found: (found[0] / 2,)),
    ),
}


@pytest.mark.parametrize("check", FAULTS)
def test_each_check_fails_when_the_code_is_broken(check, narrate, cities, monkeypatch):
    few = cities[20::100].reset_index()
    homes = few[["population"]].set_geometry(few.geometry)
    owner, fault = FAULTS[check]
    fault(monkeypatch, owner)
    with pytest.raises(CheckError, match=check):
        narrate(few, people=homes, view="full" if "constants" in check else "report")


@pytest.mark.slow
@pytest.mark.parametrize(("data", "figures"), [("atlas", 3), ("accra", 6)])
def test_published_figures_are_recomputed(narrate, published, data, figures):
    assert narrate(data).table("published")["agrees"].tolist() == [True] * figures


@pytest.mark.slow
def test_what_the_text_says_of_the_atlas_and_of_natural_earth(narrate, published):
    from citybook.common.least_squares import least_squares

    atlas = narrate("atlas", view="chapter")
    assert min(atlas.values["r2_rounded"], atlas.values["r2_mixed"]) > 0.999
    assert "Both explanations fail" in atlas.text
    assert "85% for population, 12% for density and 3% for shape" in atlas.findings[-1]
    assert "52% for density, 35% for population and 13% for shape" in narrate("natural-earth").text
    path = published / "atlas/Areas_and_Densities_Table_1.csv"
    columns = pd.read_csv(path, header=None, skiprows=2, thousands=",")[[10, 34, 38, 58]].dropna()
    logs = np.log(columns.set_axis(["people", "extent", "built_up_density", "cohesion"], axis=1))
    fit = least_squares(logs.pop("extent") / 2 - logs["cohesion"], logs)
    assert round(fit.r_squared, 3) == 0.995


@pytest.mark.slow
def test_a_single_shape_without_population(narrate, published):
    run = narrate(published / "atlas/Accra.zip", layer="urban_edge_t3", dissolve=True)
    assert [round(run.values[index], 2) for index in ("proximity", "cohesion")] == [0.72, 0.71]
    assert "1 place, made from 27 rows" in run.text and "invalid shapes repaired" in run.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "options", "count"),
    [
        ("nyc_tracts_acs2013.gpkg", {}, "total_population"),
        ("nyc_tracts_acs2013.gpkg", {"dissolve": "NTAName"}, "total_population"),
        ("la_tracts_acs2013.geojson", {}, "total_population"),
        ("dc_block_groups.gpkg", {}, "population"),
        ("ny_counties_2011.geojson", {}, "population"),
        ("leeds_zones_2011.geojson", {"population": "working_residents"}, "working_residents"),
        ("nh_precincts_2020.gpkg", {}, "pop"),
        ("nh_two_plans.gpkg", {"name": "district"}, "pop"),
    ],
)
def test_real_files_agree_with_geopandas(narrate, user_files, file, options, count):
    run, layer = narrate(user_files / file, **options), gpd.read_file(user_files / file)
    if "dissolve" in options:
        layer = layer.dissolve(options["dissolve"], {count: "sum"})
    flat = layer.to_crs("+proj=laea +lon_0={} +lat_0={}".format(*layer.to_crs(4326).total_bounds))
    table = run.table("indices")
    assert len(table) == len(layer) and table["population"].sum() == layer[count].sum()
    assert table["area_km2"].sum() == pytest.approx(flat.area.sum() / 1e6, rel=1e-4)
    hull, perimeter = flat.area / flat.convex_hull.area, 4 * np.pi * flat.area / flat.length**2
    assert run.values["median_convex_hull"] == pytest.approx(hull.median(), rel=1e-3)
    assert run.values["median_polsby_popper"] == pytest.approx(perimeter.median(), rel=1e-3)
    assert run.main[0] == "fig-map" and 3 <= len(run.findings) <= 5


@pytest.mark.slow
def test_the_case_study_agrees_with_sampled_residents(narrate):
    from citybook.inputs.datasets import datasets

    run, files = narrate("council-districts"), datasets()["council-districts"].open()
    plans, zips = (gpd.read_parquet(files[name]).to_crs(32618) for name in ("data", "people"))
    homes = zips.sample_points((zips["population"] // 60).astype(int), rng=0).explode()
    placed = homes.to_frame("geometry").sjoin(plans).sample(frac=1, random_state=0)
    placed["z"] = placed.geometry.x + 1j * placed.geometry.y
    steps = placed.groupby(["plan", "district"])["z"].transform(lambda z: z - np.roll(z, 1))
    sampled = (steps.abs() / 1000).groupby(placed["plan"]).mean()
    assert run.table("plans")["people_distance_km"].tolist() == pytest.approx([*sampled], rel=0.01)


@pytest.mark.slow
def test_the_maps_of_two_plans_by_mouse_keyboard_and_touch(run_chapter, browser):
    folder = run_chapter("compactness", data="council-districts").folder
    assert operate(browser, folder / "report.html", folder / "tables") == 1


AWKWARD = {
    "one shape": [shapely.box(0, 0, 4000, 4000)],
    "slivers and specks": [
        shapely.box(0, 0, 4000, 4000),
        shapely.Polygon([(5000, 0), (9000, 4000), (7000, 2000.0001)]),
        shapely.box(-9, -9, -8.99, -8.99),
        shapely.box(0, -99, 60_000, -98),
    ],
    "no wider than rounding": [
        shapely.box(0, 0, 4000, 4000),
        shapely.Polygon([(5000, 0), (9000, 4000), (7000, 2000 + 1e-11)]),
        shapely.box(-9, -9, -9 + 1e-11, -9 + 1e-11),
    ],
    "a continent": [shapely.box(-3e6, -2e6, 3e6, 2e6), shapely.box(3e6, 0, 4e6, 1e5)],
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("layer", AWKWARD)
def test_no_check_fails_on_awkward_shapes(narrate, on_earth, villages, layer):
    run = narrate(
        gpd.GeoDataFrame(geometry=on_earth(*AWKWARD[layer])), people=villages, view="chapter"
    )
    assert run.table("indices")["people"].max() >= 40
    assert run.values["places"] + run.excluded.get("shapes with no area", 0) == len(AWKWARD[layer])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_plan_with_nobody_in_it_is_compared_by_ground(narrate, strips, villages):
    empty = strips[:2].assign(map="far").set_geometry(strips[:2].translate(0, 5000))
    run = narrate(pd.concat([strips, empty]), name="ward", by="map", people=villages)
    assert "Two points in the same ward" in run.findings[0]
    assert "far and old do not cover the same people" in run.text
