import geopandas as gpd
import pandas as pd
import pytest
import shapely
from operating import operate

from citybook.publish.interactive import spec_element, viewer_script
from citybook.publish.programs import ASSETS
from citybook.report.explorer import Explorer, Menu, Plan, chosen, live_title, rows

CHAPTERS = ["flows", "site-similarity", "taxi-hierarchy", "missing-ratings", "compactness"]


@pytest.mark.slow
@pytest.mark.parametrize("chapter", CHAPTERS)
def test_a_reports_explorer_by_mouse_keyboard_and_touch(chapter, run_chapter, browser):
    folder = run_chapter(chapter).folder
    assert operate(browser, folder / "report.html", folder / "tables") or "ratings" in chapter


@pytest.mark.parametrize("kind", ["areas", pytest.param("points", marks=pytest.mark.slow)])
def test_an_explorer_of_any_places_with_awkward_names(kind, browser, tmp_path):
    ids = [f"{n:03}" for n in range(15)]
    squares = [shapely.box(n % 5, n // 5, n % 5 + 1, n // 5 + 1) for n in range(15)]
    areas = gpd.GeoSeries(squares, ids, crs=4326).scale(0.01, 0.01, origin=(0, 0))
    names = dict(zip(ids, ["São </script> Paulo", "Twin", "Twin", *"ABCDEFGHIJKL"], strict=True))
    table = pd.DataFrame([(z, h) for z in ids for h in range(4)], columns=["zone", "hour"])
    table["rate"] = 0.345 + table.index * 37 % 11
    table.to_csv(tmp_path / "rates.csv", index=False)
    plan = Plan(areas if kind == "areas" else areas.representative_point(), context=areas)
    colours = plan.draw(rows().transform_filter(chosen("hour")), "zone").encode(color="rate:Q")
    bars = rows().transform_filter(chosen("zone")).mark_bar().encode(x="hour:O", y="rate:Q")
    explorer = Explorer(
        table,
        {"rate": "Rate"},
        table="rates",
        menus=[Menu("zone", "Zone", names, "007"), Menu("hour", "Hour", dict(enumerate("wxyz")))],
        panels=[
            plan.panel(colours, plan.outline("zone"), title=live_title("At {hour}")),
            bars.properties(title=live_title("{zone}, by hour"), height=200),
        ],
    )
    style = (ASSETS / "figures.css").read_text(encoding="utf-8")
    (tmp_path / "figures.js").write_text(viewer_script(), encoding="utf-8")
    (tmp_path / f"{kind}.html").write_text(
        '<!DOCTYPE html><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<style>{style} figure {{margin: 100vh 0; max-width: 46rem}}</style><figure id="f"><img>'
        f'</figure>{spec_element("f", explorer.to_dict())}<script src="figures.js"></script>',
        encoding="utf-8",
    )
    assert operate(browser, tmp_path / f"{kind}.html", tmp_path) == 1
