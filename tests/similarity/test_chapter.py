import re
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from citybook.common.resources import book_root

CHAPTER = "site-similarity"
ODD_NAME = "<b>=Café</b> *$x$ | {{y}}"


def outcomes(report):
    return {check["name"]: check["outcome"] for check in report.results["checks"]}


def shortlist_of(report):
    return pd.read_csv(report.folder / "tables/shortlist.csv", dtype={"place": str, "cell": str})


@pytest.fixture(scope="module")
def default(run_chapter):
    return run_chapter(CHAPTER)


def test_the_library_loads_no_plotting_code():
    code = "import sys, citybook.similarity; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_the_bundled_data_give_ten_distinct_twins_for_each_site(default):
    listed, values = shortlist_of(default), default.results["values"]
    distinct = listed.groupby("site")["place"].nunique()
    assert distinct.to_dict() == {"Flatiron": 10, "Williamsburg": 10}
    assert listed["skill"].between(0, 1, inclusive="neither").all()
    assert values["withheld_error"] < 0.8 * values["withheld_error_random"]
    assert values["imputation_error"] < 0.8 * values["imputation_error_mean"]
    assert outcomes(default)["A top-coded variable"] == "flagged"
    cells = gpd.read_file(default.folder / "maps/scores.gpkg")
    assert cells["skill: Flatiron"].max() == pytest.approx(values["best_skill"])


@pytest.mark.slow
def test_the_map_has_working_selectors_and_tooltips(default, browser_page):
    page, listed = browser_page, shortlist_of(default)
    page.goto((default.folder / "report.html").as_uri())
    page.wait_for_function("document.querySelector('.interactive')?.view")
    for site in ("Williamsburg", "Flatiron"):
        page.locator(".interactive select").first.select_option(label=site)
        page.locator(".interactive .site_twins_marks path").first.hover(force=True)
        best = listed.query("site == @site and rank == 1").iloc[0]
        page.locator("#vg-tooltip-element", has_text=best["place"]).wait_for()
        assert f"{best['skill']:.2f}" in page.locator("#vg-tooltip-element").inner_text()
    shown = page.locator(".interactive .site_cells_marks path").count()
    cells = gpd.read_file(default.folder / "maps/scores.gpkg")
    assert shown == (cells["skill: Flatiron"] > 0).sum()
    assert page.problems == []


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
    assert f"is {ODD_NAME}. Its skill of 1.00" in report.text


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
    assert report.results["values"]["best_twin"] is None
    assert "there is no twin to list" in report.text


def test_the_listing_of_library_calls_runs(town):
    text = (book_root() / "chapters" / f"{CHAPTER}.md").read_text(encoding="utf-8")
    [listing] = re.findall(r"```python\n(.*?)```", text, flags=re.DOTALL)
    names = {"tracts": town(0, 50)}
    exec(listing, names)
    assert names["twins"].skill.iloc[0, 0] == 1
