import json
import re
import subprocess
import sys
import zipfile
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from operating import operate
from pypdf import PdfReader

from citybook.common.resources import shipped_book
from citybook.publish.pages import read_book

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("book")]

PAGES = [page.name for page in read_book().pages if page.declared]


def build(folder, *arguments):
    command = [sys.executable, "-m", "citybook", "build", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    return folder / "_build"


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("book"))


def test_every_page_works_with_no_network(built, browser_page):
    ids, links = {}, set()
    for path in sorted((built / "html").glob("*.html")):
        browser_page.goto(path.as_uri())
        browser_page.wait_for_function(
            """() => !document.querySelector(".math:not(:has(mjx-container))")
                && [...document.querySelectorAll("script[data-figure]")].every(spec =>
                    document.querySelector(`#${spec.dataset.figure} .interactive svg`))"""
        )
        assert browser_page.locator("mjx-merror, mjx-mtext[style*=red]").count() == 0, path
        prose = browser_page.eval_on_selector_all(
            "article :is(p, td, li)",
            """all => (document.querySelectorAll("article code").forEach(code => code.remove()),
                all.map(one => one.innerText).join())""",
        )
        assert not re.search(r"\\[a-z(\[]|\$[a-zA-Z]|\]\(#|\bnan\b", prose), path
        images = "all => all.every(image => image.naturalWidth > 0 && image.alt.length > 20)"
        assert browser_page.eval_on_selector_all("article img", images), path
        ids[str(path)] = browser_page.eval_on_selector_all("[id]", "all => all.map(one => one.id)")
        links |= set(browser_page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)"))
    assert browser_page.problems == []
    assert len(ids) > len(PAGES)
    for link in (urlsplit(link) for link in links if link.startswith("file:")):
        target = unquote(link.path)
        assert (built / target).exists(), link
        assert not link.fragment or unquote(link.fragment) in ids[target], link


def test_search_works_from_a_file(built, browser_page):
    browser_page.goto((built / "html/search.html").as_uri() + "?q=quadkey")
    browser_page.wait_for_selector("#search-results li:has(mark) a[href*='site-similarity.html#']")
    assert browser_page.problems == []


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_explorers_by_mouse_keyboard_and_touch(built, browser, page):
    path = built / f"html/{page}.html"
    specs = path.read_text("utf-8").count("data-figure=")
    assert operate(browser, path, built / "chapters" / page / "tables") == specs


def test_every_equation_fits_a_laptops_screen(built, browser_page):
    browser_page.set_viewport_size({"width": 1280, "height": 800})
    too_wide = []
    for path in sorted((built / "html").glob("*.html")):
        browser_page.goto(path.as_uri())
        browser_page.evaluate("window.MathJax?.startup?.promise")
        too_wide += browser_page.eval_on_selector_all(
            "div.math mjx-container",
            """all => all.filter(one => one.scrollWidth > one.clientWidth + 3)
                .map(one => `${document.title}: ${one.textContent.slice(0, 60)}`)""",
        )
    assert too_wide == []


def test_no_page_is_wider_than_a_phone(built, browser_page):
    browser_page.set_viewport_size({"width": 375, "height": 700})
    for path in sorted((built / "html").glob("*.html")):
        browser_page.goto(path.as_uri())
        browser_page.evaluate("window.MathJax?.startup?.promise")
        assert browser_page.evaluate("document.documentElement.scrollWidth") <= 375, path


def test_the_pdf_numbers_everything_as_the_html_does(built):
    pdf = "".join(page.extract_text() for page in PdfReader(built / "citybook.pdf").pages)
    pages = "".join(path.read_text("utf-8") for path in (built / "html").glob("*.html"))
    for kind in ("Figure", "Table"):
        in_html = set(re.findall(rf'caption-number">{kind} (\d+\.\d+)', pages))
        assert in_html and in_html == set(re.findall(rf"{kind}\s+(\d+\.\d+)", pdf))
    equations = re.findall(r'class="eqno">(\(\d+\.\d+\))', pages)
    assert equations and all(number in pdf for number in equations)


def test_the_pdf_ends_with_the_solutions_and_leaves_the_references_online(built):
    titles = [item.title for item in PdfReader(built / "citybook.pdf").outline if "/Title" in item]
    assert titles[-1] == "Solutions to the exercises"
    assert not {"Parameters", "The library", "Provenance"} & set(titles)


def test_pages_and_the_pdf_stay_small(built):
    assert (built / "citybook.pdf").stat().st_size < 15e6
    for path in (built / "html").glob("*.html"):
        images = set(re.findall(r'src="(_images/[^"]+)"', path.read_text("utf-8")))
        assert sum(p.stat().st_size for p in (path, *map(path.parent.joinpath, images))) < 2e6


def test_a_copy_in_another_folder_builds_the_same_bytes(built, tmp_path):
    subprocess.run([sys.executable, "-m", "citybook", "init", tmp_path / "a copy"], check=True)
    first, second = files(built), files(build(tmp_path / "a copy"))
    assert [name for name in first | second if first.get(name) != second.get(name)] == []


def test_a_seed_reaches_every_page_and_changes_some_results_but_no_input(built, tmp_path):
    (tmp_path / "seed.yml").write_text("seed: 1")
    other, same = build(tmp_path, "--params", "seed.yml", "--to", "pdf"), []
    for page in PAGES:
        first, second = (
            json.loads((folder / "chapters" / page / "results.json").read_bytes())
            for folder in (built, other)
        )
        assert (first["parameters"]["seed"], second["parameters"]["seed"]) == (0, 1)
        assert first["inputs"] == second["inputs"]
        assert first["excluded"] == second["excluded"] or not first["inputs"]  # simulated data
        same += [second["values"].get(key) == value for key, value in first["values"].items()]
    assert any(same) and not all(same)


def test_the_published_edition_reproduces_its_sources(published, quarto, tmp_path):
    edition = shipped_book() / "editions/published.yml"
    other = build(tmp_path, "--params", edition, "--to", "html,pdf,docx,epub")
    for page in ("flows", "austria", "accra"):
        assert pd.read_csv(other / "chapters" / page / "tables/published.csv")["agrees"].all()
    with zipfile.ZipFile(other / "citybook.docx") as word:
        assert "Figure\u00a05.1" in re.sub("<[^>]+>", "", word.read("word/document.xml").decode())
    subprocess.run([quarto, "render"], cwd=other / "print", check=True)
    assert len(PdfReader(other / "print/_book/citybook.pdf").pages) > 50
