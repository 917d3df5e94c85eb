import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from operating import operate
from scipy.spatial.distance import cdist

from citybook.common.resources import book_root
from citybook.similarity import simulate_stores

CHAPTER = "site-similarity"
ODD_NAME = "<b>=Café</b> *$x$ | {{y}}"


def outcomes(report):
    return {check["name"]: check["outcome"] for check in report.results["checks"]}


def shortlist_of(report):
    return pd.read_csv(report.folder / "tables/shortlist.csv", dtype={"place": str, "cell": str})


@pytest.fixture(scope="module")
def default(run_chapter):
    return run_chapter(CHAPTER)


def table_of(report, name):
    return pd.read_csv(report.folder / f"tables/{name}.csv", dtype={"place": str, "site": str})


def test_the_whole_chapter_ranks_premises_for_a_site_in_a_small_area(run_chapter, cases):
    report = run_chapter(
        CHAPTER,
        full=True,
        data=cases / "small-area/areas.geojson",
        target=cases / "premises/offers.csv",
        site="10.046,50.046",
        extensive="people",
        intensive="income,age",
        labels="people=Residents",
    )
    assert "Residents per km²" in report.text
    assert "The site is in SMALL." in report.text
    assert sorted(shortlist_of(report)["place"]) == [*"ABC"]
    compared = table_of(report, "comparisons").set_index("variable")
    assert compared.loc[["income", "age"], "at_site"].unique().tolist() == [45, 44]
    by_hand, by_library = re.findall(r"loadings \[.*?gaps \[[-\d. ]+\]", report.text)[-2:]
    assert by_hand[-60:] == by_library[-60:]


@pytest.mark.slow
def test_the_bundled_data_give_ten_distinct_twins_for_each_site(default):
    listed, values = shortlist_of(default), default.results["values"]
    distinct = listed.groupby("site")["place"].nunique()
    assert distinct.to_dict() == {"Flatiron": 10, "Williamsburg": 10}
    assert listed["skill"].between(0, 1, inclusive="neither").all()
    assert values["withheld_error"] < 0.8 * values["withheld_error_random"]
    assert values["imputation_error"] < 0.8 * values["imputation_error_mean"]
    assert outcomes(default)["A top-coded variable"] == "flagged"
    assert len(gpd.read_file(default.folder / "maps/scores.gpkg")) == values["target_cells"]
    assert "median_home_value" not in table_of(default, "variables")["column"].tolist()
    assert "ties the ensemble" in default.text


@pytest.mark.slow
def test_names_that_differ_only_in_case_make_a_report(run_chapter, cases):
    names = {"site_id": "Mill Lane,MILL LANE", "intensive": "rent,footfall,floor"}
    report = run_chapter(CHAPTER, data=cases / "case-twins/stores.csv", **names)
    scores = gpd.read_file(report.folder / "maps/scores.gpkg").set_index("place")
    assert scores.filter(like="skill").idxmax().tolist() == ["Mill Lane", "MILL LANE"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "matched on 3 variables: income, age and sales."),
        ({"outcome": "sales"}, "Twins give no clear guide to sales"),
    ],
)
def test_the_report_says_what_it_matched_on(run_chapter, cases, options, said):
    report = run_chapter(CHAPTER, data=cases / "sales-matched/stores.csv", site_id="S1", **options)
    assert said in report.text
    assert "sales figure" not in report.text and "Forecast From" not in report.text


DC = {"extensive": ["population", "households"], "intensive": ["share_broadband"]}
INCOME = "median_household_income"


@pytest.fixture(scope="module")
def block_groups(user_files):
    """The file, and its variables worked out with GeoPandas alone."""
    areas = gpd.read_file(path := user_files / "dc_block_groups.gpkg").set_index("GEOID")
    densities = areas[DC["extensive"]].div(areas.to_crs(6933).area / 1e6, axis=0)
    return path, densities.join(areas[DC["intensive"]]), areas[INCOME].where(areas[INCOME] > 0)


@pytest.mark.slow
def test_block_groups_give_a_true_report_for_the_densest(run_chapter, block_groups):
    path, truth, income = block_groups
    site = truth["population"].idxmax()
    report = run_chapter(CHAPTER, data=path, site_id=site, outcome=INCOME, **DC)
    tested, values = table_of(report, "outcomes").set_index("place"), report.results["values"]
    assert tested["actual"].to_dict() == income.dropna().to_dict()
    errors = tested["actual"] - tested["predicted"]
    assert values["outcome_r2"] == pytest.approx(1 - (errors**2).mean() / income.var(ddof=0))
    compared = table_of(report, "comparisons")
    twins = compared["place"].unique()
    np.testing.assert_allclose(compared["at_twin"], truth.loc[twins].stack(), rtol=1e-5)
    assert truth["population"].rank(ascending=False)[twins].median() < 20
    assert f"{site} is {twins[0]}." in report.text


@pytest.mark.slow
def test_every_block_group_is_a_site_and_nearly_every_one_a_twin(search_of, block_groups):
    path, truth, _ = block_groups
    search = search_of(path, ids=list(truth.index), outcome=INCOME, **DC)
    np.testing.assert_allclose(search.sites.values, truth, rtol=1e-5)
    listed = search.best.table["place"]
    assert len(listed) == 4_500 and (listed != listed.index.get_level_values("site")).all()
    assert truth["population"].nlargest(20).index.isin(listed).all()
    # The best twin is among the nearest by plain distance, which is worked out here.
    standard = search.twins.sites.dropna()
    nearest = pd.DataFrame(cdist(standard, standard), standard.index, standard.index).rank(axis=1)
    best = listed.xs(1, level="rank")[standard.index]
    assert np.median([nearest.loc[site].get(twin) or 0 for site, twin in best.items()]) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "key", "count", "options"),
    [
        ("leeds_zones_2011.geojson", "geo_code", "working_residents", {}),
        ("ny_counties_2011.geojson", "tile_id", "population", {"zoom": 12}),
        ("nh_precincts_2020.gpkg", "GEOID20", "pop", {"zoom": 13}),
    ],
)
def test_with_one_count_the_twin_has_the_nearest_density(
    run_chapter, user_files, file, key, count, options
):
    areas = gpd.read_file(user_files / file).set_index(key)
    density = areas[count] / areas.to_crs(6933).area
    report = run_chapter(
        CHAPTER,
        data=user_files / file,
        site_id=areas.index[0],
        extensive=count,
        log_skewed="false",
        **options,
    )
    assert table_of(report, "totals")["on_grid"].tolist() == pytest.approx([areas[count].sum()])
    twin = pd.read_csv(report.folder / "tables/shortlist.csv", dtype=str)["id"][0]
    assert twin == (density - density.iloc[0])[1:].abs().idxmin()


@pytest.mark.slow
def test_tracts_and_coffee_shops_need_only_the_fixed_parameters(run_chapter, user_files):
    report = run_chapter(
        CHAPTER,
        data=user_files / "nyc_tracts_acs2013.gpkg",
        target=user_files / "la_tracts_acs2013.geojson",
        site="-73.99,40.75",
        extensive="total_population",
        intensive="per_capita_income,median_rent,median_age",
        points=user_files / "coffee_shops.csv",
        zoom="15",
    )
    totals = pd.read_csv(report.folder / "tables/totals.csv")
    assert totals["on_grid"].tolist() == pytest.approx([8_268_999, 4_830_051], rel=1e-9)
    assert gpd.read_file(report.folder / "maps/scores.gpkg")["median_rent"].min() > 0
    assert shortlist_of(report)["place"].str.fullmatch(r"06037\d{6}").sum() == 10
    assert "rounded to about 1.1 km" in report.text
    assert "median_rent looks top-coded" in report.text
    assert not any(word in report.text for word in ("New York", "Los Angeles", "Flatiron", "ZIP"))


@pytest.mark.slow
def test_a_twin_planted_in_another_city_is_found(run_chapter, town, tmp_path):
    home, away = town(-0.2, 51.4, count=12), town(30, 10, count=12, seed=1, side=0.15)
    home_km2, away_km2 = (areas.to_crs(6933).area for areas in (home, away))
    site, twin = home_km2.idxmax(), away_km2.idxmax()
    away = away.astype({"people": float}).assign(name=away["id"].mask(away.index == twin, ODD_NAME))
    away.loc[twin, ["income", "rent"]] = home.loc[site, ["income", "rent"]]
    away.loc[twin, "people"] = home.loc[site, "people"] / home_km2[site] * away_km2[twin]
    home.to_crs(27700).to_file(tmp_path / "home.shp")
    away.to_parquet(tmp_path / "away.parquet")
    report = run_chapter(
        CHAPTER,
        data=tmp_path / "home.shp",
        target=tmp_path / "away.parquet",
        site_id=home.loc[site, "id"],
        extensive="People",
        intensive="income,rent",
    )
    assert report.results["values"]["best_twin"] == ODD_NAME
    assert report.results["values"]["best_skill"] == pytest.approx(1, abs=1e-5)
    assert f"is {ODD_NAME}. It is a close twin" in report.text


@pytest.mark.slow
def test_a_table_of_stores_is_its_own_target(run_chapter, simulate, tmp_path):
    full, table, _ = simulate(rows=60, missing=0.1)
    table.iloc[[3, 40]], table.iloc[7] = full.iloc[3] + 1, np.nan
    table = table.assign(flat=1.0).rename(columns={"v0": "floor area (m²)"})
    table.set_axis([f"{n:03}" for n in range(60)]).to_csv(tmp_path / "stores.csv", index_label="id")
    report = run_chapter(
        CHAPTER, data=tmp_path / "stores.csv", site_id="003,010,020", whiten="true"
    )
    listed = shortlist_of(report)
    assert list(listed.iloc[0][["place", "skill"]]) == ["040", 1]
    assert not (listed["site"] == listed["place"].astype(int)).any()
    assert report.results["excluded"] == {"rows with no value for any variable": 1}
    assert "flat is constant, so it is left out" in report.text
    assert not (report.folder / "maps").exists()


@pytest.mark.slow
def test_two_rows_and_one_variable_still_make_a_report(run_chapter, tmp_path):
    (tmp_path / "two.csv").write_text("name,sales\nA,1\nB,2\n")
    report = run_chapter(CHAPTER, data=tmp_path / "two.csv", site_id="A")
    assert report.results["values"]["best_twin"] == "B"
    assert "too few places to say how close" in report.text


def test_the_listing_of_library_calls_runs(town):
    text = (book_root() / "chapters" / f"{CHAPTER}.md").read_text(encoding="utf-8")
    [listing] = re.findall(r"```python\n(.*?)```", text, flags=re.DOTALL)
    names = {"tracts": (areas := town(0, 50))}
    names["stores"] = areas.set_geometry(areas.representative_point()).assign(sales=areas["rent"])
    exec(listing, names)
    assert names["twins"].skill.iloc[0, 0] == 1
    assert len(names["fit"].held_out) == 40


@pytest.mark.slow
@pytest.mark.parametrize("positions", [[], ["lon", "lat"]])
def test_stores_get_an_explorer_with_or_without_positions(
    run_chapter, browser, tmp_path, positions
):
    stores = simulate_stores(60).drop(columns=positions)
    stores.set_axis([f"Store {n}" for n in range(60)]).to_csv(
        tmp_path / "stores.csv", index_label="name"
    )
    report = run_chapter(CHAPTER, data=tmp_path / "stores.csv", outcome="sales")
    assert report.results["values"]["outcome_r2"] > report.results["values"]["outcome_r2_ridge"]
    assert operate(browser, report.folder / "report.html", report.folder / "tables") == 1
