"""What holds of every chapter's report, on its default data."""

import re

import pytest
from pypdf import PdfReader

from citybook.publish.batch import batch
from citybook.publish.pages import read_book

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("reports")]

CHAPTERS = [page.name for page in read_book().pages if page.declared and not page.is_rerun]


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    runs = "".join(f"  {name}: {{chapter: {name}}}\n" for name in CHAPTERS)
    (folder / "all.yml").write_text(f"runs:\n{runs}")
    batch(folder / "all.yml", folder / "out")
    return folder / "out"


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_the_answer_fills_two_pages_at_most_and_the_report_eight(reports, chapter):
    pages = [page.extract_text() for page in PdfReader(reports / chapter / "report.pdf").pages]
    order = r"Findings.*Figure\s1.*Table\s1.*How far to trust this.*What was left out"
    assert re.search(order, "".join(pages[:2]), re.DOTALL)
    assert len(pages) <= 8


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_the_page_stands_alone_and_fits_a_phone(reports, chapter, browser_page):
    browser_page.set_viewport_size({"width": 390, "height": 780})
    browser_page.goto((reports / chapter / "report.html").as_uri())
    outputs = [path.name for path in (reports / chapter).rglob("*.*")]
    text = browser_page.inner_text("main")
    assert [name for name in outputs if name in text] == []
    links = browser_page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
    assert all(link.startswith(("#", "data:", "http")) for link in links)
    assert browser_page.locator(".answer a[download]").count() == 1
    assert browser_page.evaluate("document.documentElement.scrollWidth") <= 390
    assert browser_page.problems == []


def test_the_index_has_a_table_and_a_chart_of_each_chapters_headlines(reports):
    index = (reports / "index.html").read_text(encoding="utf-8")
    assert index.count("<table") == index.count("<figure") == len(CHAPTERS)
