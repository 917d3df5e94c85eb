"""The small book's site and PDF, as a reader meets them."""

import re
from urllib.parse import urlsplit

import pytest
from pypdf import PdfReader

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("site")]

LONG_EQUATION = "$$\n" + " + ".join(f"a_{{{n}}} x^{{{n}}}" for n in range(9)) + "\n$$"
NAMES = " ".join(f"{'word ' * n}`tables/next-period_{n}.csv`" for n in range(9))


@pytest.fixture(scope="module")
def built(new_book, tmp_path_factory):
    book = new_book(tmp_path_factory.mktemp("site") / "book")
    extra = f"## Élan and width\n\nA zeppelin is wide. {NAMES}\n\n{LONG_EQUATION}\n\n## By hand"
    book.edit("chapters/areas.md", "## By hand", extra)
    book.cli("build")
    return book


@pytest.fixture
def visit(built, browser):
    def open_page(name, width=1280):
        phone = {"has_touch": True, "is_mobile": True} if width < 600 else {}
        size = {"width": width, "height": 800}
        page = browser.new_context(offline=True, viewport=size, **phone).new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(f"{(built / '_build/html').as_uri()}/{name}")
        page.evaluate("window.MathJax?.startup?.promise")
        return page

    problems = []
    yield open_page
    assert problems == []


def test_search_leads_to_the_section_with_an_excerpt(visit):
    page = visit("index.html")
    page.click(".search-button-field:visible")
    page.keyboard.type("Zeppelins elan\n")
    page.wait_for_selector("#search-results li")
    assert page.locator("#search-results li").count() == 1
    assert page.inner_text("#search-results li p").startswith("A zeppelin is wide.")
    assert page.inner_text("#search-results mark") == "zeppelin"
    page.click("#search-results a")
    page.wait_for_url("**/areas.html#*")
    assert "Élan and width" in page.inner_text(f"#{urlsplit(page.url).fragment} > h2")
    assert "No sections have “<b>(qq”" in visit("search.html?q=<b>(qq").inner_text("main")


@pytest.mark.parametrize("width", [390, 1280])
def test_a_static_figure_enlarges_and_closes(visit, width):
    page = visit("areas.html", width)
    page.evaluate("document.querySelector('figure img').style.display = 'block'")
    picture, large = page.locator("figure img"), page.locator("dialog.enlarged img")
    (picture.tap if width < 600 else picture.click)()
    assert large.bounding_box()["width"] > 1.5 * picture.bounding_box()["width"]
    page.click("dialog.enlarged button")
    assert not large.is_visible()
    picture.press("Enter")
    assert large.is_visible()
    page.keyboard.press("Escape")
    assert not large.is_visible()


def test_on_a_phone_equations_visibly_scroll_and_names_stay_whole(visit):
    page = visit("areas.html", 390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    equation = page.locator("div.math mjx-container").last
    assert equation.evaluate("one => (one.scrollLeft = 999, one.scrollLeft)") > 50
    assert "gradient" in equation.evaluate("one => getComputedStyle(one).backgroundImage")
    lines = """all => all.map(one => {
        const range = new Range(); range.selectNode(one.firstChild);
        return range.getClientRects().length})"""
    assert set(page.eval_on_selector_all("article p code .pre", lines)) == {1}


@pytest.mark.parametrize("width", [390, 1280])
def test_every_page_links_the_pdf_and_gives_the_right_year(built, visit, width):
    names = {path.name for path in (built / "_build/html").glob("*.html")}
    assert names == {"index.html", "areas.html", "again.html", "appendix.html", "search.html"}
    for name in names:
        page = visit(name, width)
        link = page.locator("a[href='citybook.pdf']").bounding_box()
        assert 0 <= link["y"] < 50 and link["x"] + link["width"] <= width
        assert "Copyright 2027" in page.inner_text(".copyright")
    assert (built / "_build/html/citybook.pdf").exists()


def test_downloads_are_named_for_their_page_and_described(built, visit):
    items = visit("again.html").locator(".downloads li")
    described = dict(text.split(" ", 1) for text in items.all_inner_texts())
    assert "All of Table 2.1. Areas up to Large." in described["again-areas.csv"]
    assert "for a GIS" in described["again-squares.gpkg"]
    for link in items.locator("a[download]").all():
        assert (built / "_build/html" / link.get_attribute("href")).name == link.inner_text()
        assert (built / "_build/html" / link.get_attribute("href")).exists()


def test_solutions_fold_on_the_web_and_close_the_pdf(built, visit):
    folded = visit("areas.html").locator("details.solution")
    assert folded.count() == 2 and "The cube" not in folded.last.inner_text()
    folded.last.locator("summary").click()
    assert re.search(r"print\(.*The cube is 27", folded.last.inner_text(), re.DOTALL)
    *pages, last = (page.extract_text() for page in PdfReader(built / "_build/citybook.pdf").pages)
    assert re.search("Exercise 1.*quadruples.*Exercise 2.*The cube is 27", last, re.DOTALL)
    assert "Double the side" in "".join(pages) and "quadruples" not in "".join(pages)


def test_an_online_page_is_not_printed(built):
    text = "".join(page.extract_text() for page in PdfReader(built / "_build/citybook.pdf").pages)
    assert "an appendix (online)" in text and "Seeds every random draw" not in text
    assert "Seeds every random draw" in (built / "_build/html/appendix.html").read_text("utf-8")


def test_one_page_is_built_without_touching_the_book(built):
    whole = built.files("_build")
    assert "areas:" not in built.cli("build", "again")
    assert "A second run" in (built / "_build/preview/html/index.html").read_text("utf-8")
    assert "running" not in built.cli("build", "appendix")
    after = built.files("_build")
    assert {name: after[name] for name in after if not name.startswith("preview/")} == whole
    assert 'Did you mean "again"' in built.cli("build", "agian", status=2)
