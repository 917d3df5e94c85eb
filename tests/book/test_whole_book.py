import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from pypdf import PdfReader

from citybook.common.resources import shipped_book

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("book")]

CHAPTERS = ["flows", "site-similarity", "taxi-hierarchy", "missing-ratings", "compactness"]
SIMULATED = {
    "flows": "$",  # no value
    "site-similarity": "best_|withheld_|imputation_",
    "taxi-hierarchy": "log_score$|log_score_published|.*coverage|peak_rate|largest_r_hat",
    "missing-ratings": "",  # its data are simulated
    "compactness": "r2_shuffled",
    "muscatine": "auc_",
}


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
                && [...document.querySelectorAll(".interactive")].every(holder => holder.view)"""
        )
        assert browser_page.locator("mjx-merror, mjx-mtext[style*=red]").count() == 0, path
        prose = browser_page.eval_on_selector_all(
            "article :is(p, td, li)", "all => all.map(one => one.innerText).join()"
        )
        assert not re.search(r"\\[a-z(\[]|\$[a-zA-Z]|\]\(#|\bnan\b", prose), path
        images = "all => all.every(image => image.naturalWidth > 0 && image.alt.length > 20)"
        assert browser_page.eval_on_selector_all("article img", images), path
        ids[str(path)] = browser_page.eval_on_selector_all("[id]", "all => all.map(one => one.id)")
        links |= set(browser_page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)"))
    assert browser_page.problems == []
    assert len(ids) > len(CHAPTERS)
    for link in (urlsplit(link) for link in links if link.startswith("file:")):
        target = unquote(link.path)
        assert (built / target).exists(), link
        assert not link.fragment or unquote(link.fragment) in ids[target], link


def test_search_works_from_a_file(built, browser_page):
    browser_page.goto((built / "html/search.html").as_uri() + "?q=quadkey")
    browser_page.wait_for_selector("ul.search a[href*=site-similarity]")
    assert browser_page.problems == []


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


def test_pages_and_the_pdf_stay_small(built):
    assert (built / "citybook.pdf").stat().st_size < 15e6
    for path in (built / "html").glob("*.html"):
        images = set(re.findall(r'src="(_images/[^"]+)"', path.read_text("utf-8")))
        assert sum(p.stat().st_size for p in (path, *map(path.parent.joinpath, images))) < 2e6


def test_a_copy_in_another_folder_builds_the_same_bytes(built, tmp_path):
    subprocess.run([sys.executable, "-m", "citybook", "init", tmp_path / "a copy"], check=True)
    first, second = files(built), files(build(tmp_path / "a copy"))
    assert [name for name in first | second if first.get(name) != second.get(name)] == []


def test_the_seed_changes_what_is_simulated_and_nothing_else(built, tmp_path):
    (tmp_path / "seed.yml").write_text("seed: 1")
    other = build(tmp_path, "--params", "seed.yml", "--to", "pdf")
    for page, simulated in SIMULATED.items():
        first, second = (
            json.loads((folder / "chapters" / page / "results.json").read_bytes())
            for folder in (built, other)
        )
        assert (first["inputs"], first["excluded"]) == (second["inputs"], second["excluded"])
        changed = {key for key, value in first["values"].items() if second["values"][key] != value}
        assert [key for key in changed if not re.match(simulated, key)] == [], page
        assert changed or page in ("flows", "compactness")
    for page in ("flows", "compactness"):  # their draws are in figures and checks alone
        notebook = Path("chapters", page, "notebook.ipynb")
        outputs = (
            re.findall('"image/png": .*', (f / notebook).read_text("utf-8")) for f in (built, other)
        )
        same = [one == two for one, two in zip(*outputs, strict=True)]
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
