import base64
import io
import json
import os
import re
import subprocess
import sys

import geopandas as gpd
import nbformat
import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader

from citybook.common.fonts import fallback_fonts
from citybook.inputs.sources import sha256
from citybook.publish import kernel, single_report
from citybook.publish.run import run
from citybook.report import style

HOSTILE = "=<script>x</script> *a* $b$ #c @d | `e` {{ f }} [g](#h) \\i _j_ -- 'é' \"Ж\" &amp; ~k~"
COLUMNS = ["-p", "name", "square", "-p", "side", "side $1 <b>"]


def own_squares(book, largest="Mine", side=5):
    frame = pd.DataFrame({"square": ["Other", largest], "side $1 <b>": [1, side]})
    frame.assign(lon=[2.3, 2.35], lat=48.85).to_csv(book / "own.csv", index=False)
    return ["-p", "data", "own.csv", *COLUMNS]


def pdf_text(path):
    return "".join("".join(page.extract_text() for page in PdfReader(path).pages).split())


def test_a_run_writes_every_output_and_users_text_stays_text(book, browser_page):
    book.cli("run", "areas", *own_squares(book, HOSTILE), "-o", "out")
    results = json.loads((book / "out/results.json").read_bytes())
    assert list(results) == ["parameters", "inputs", "versions", "values", "excluded", "checks"]
    assert results["values"]["total_area"] == 26
    assert results["inputs"] == {"own.csv": {"sha256": sha256(book / "own.csv")}}
    assert pd.read_csv(book / "out/tables/areas.csv")["name"][1] == f"'{HOSTILE}"
    assert gpd.read_file(book / "out/maps/squares.gpkg")["name"][1] == HOSTILE
    # The finding, the figure's caption, the table's caption and cell, and the sentence.
    assert pdf_text(book / "out/report.pdf").count("".join(HOSTILE.split())) >= 5

    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.goto((book / "out/report.html").as_uri())
    browser_page.wait_for_selector(".interactive svg, .interactive canvas")
    text = browser_page.inner_text("main")
    assert text.count(HOSTILE) >= 5
    assert text.startswith("Findings") and "Exercises" not in text and "made-up" not in text
    assert [url for url in requests if not url.startswith("data:")] == [browser_page.url]
    assert browser_page.problems == []
    assert str(book.folder) not in browser_page.content()
    with browser_page.expect_download() as download:
        browser_page.click("text=Download the whole table (2 rows, CSV)")
    assert download.value.suggested_filename == "areas-areas.csv"
    assert download.value.path().read_bytes() == (book / "out/tables/areas.csv").read_bytes()
    first = PdfReader(book / "out/report.pdf").pages[0].extract_text()
    order = "Findings.*Figure.1.*Table.1.*How far to trust this.*What was left out"
    assert re.search(order, first, re.DOTALL) and "The data come from" not in first


@pytest.mark.slow
def test_users_text_stays_text_in_the_book_too(book, browser_page):
    own_squares(book, HOSTILE)
    (book / "mine.yml").write_text("areas: {data: own.csv, name: square, side: 'side $1 <b>'}")
    book.cli("build", "--params", "mine.yml")
    browser_page.goto((book / "_build/html/areas.html").as_uri())
    browser_page.wait_for_selector("mjx-container")
    assert browser_page.inner_text("article").count(HOSTILE) >= 5
    assert HOSTILE in browser_page.get_attribute("figure img", "alt")
    assert browser_page.problems == []
    assert pdf_text(book / "_build/citybook.pdf").count("".join(HOSTILE.split())) >= 5


@pytest.mark.slow
def test_a_character_that_no_font_has_is_named(book):
    output = book.cli("run", "areas", *own_squares(book, "A\U000e0fff"), "--to", "pdf", "-o", "out")
    assert "U+E0FFF" in output


@pytest.mark.slow
def test_plain_papermill_reruns_the_delivered_notebook_truly(book):
    book.cli("run", "areas", "-p", "seed", "3", "--to", "html", "-o", "out")

    def papermill(*arguments):
        command = [sys.executable, "-m", "papermill", "out/notebook.ipynb", "other.ipynb"]
        path = {"PATH": f"{sys.prefix}/bin{os.pathsep}{os.environ['PATH']}"}
        options = {"cwd": book.folder, "env": os.environ | path, "capture_output": True}
        return subprocess.run([*command, *arguments], text=True, **options)

    done = papermill(*own_squares(book))
    assert done.returncode == 0 and "unknown parameter" not in done.stderr
    cells = nbformat.read(book / "other.ipynb", 4).cells
    shown = str([out.data.get("text/markdown") for c in cells for out in c.get("outputs", [])])
    assert "The largest is **Mine**, of 25 m²" in shown and "Large" not in shown
    assert any('seed: "integer[0]" = 3' in cell.source for cell in cells)
    assert 'Did you mean "seed"' in papermill("-p", "sead", "1").stderr


def test_bad_data_exits_2_and_a_failed_check_exits_1_naming_its_cell(book):
    message = book.cli("run", "areas", *own_squares(book, side=-2), "-o", "out", status=2)
    assert "1 negative value (first: -2, row 3)" in message and "Traceback" not in message
    message = book.cli("run", "areas", *own_squares(book, side=5000), "-o", "out", status=1)
    assert re.search(r"areas failed in cell \d+", message) and "Areas are not absurd" in message
    assert not (book / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("[x](#fig-absent)", 'broken reference, "fig-absent"'),
        ("[x](#cite-nobody)", 'no entry "nobody"'),
        ("{ref}`sec-method`", "cannot be printed"),
        ("<video></video>", "cannot be printed"),
        (r"$\nonsense{x}$", "nonsense"),
    ],
)
def test_what_cannot_be_printed_fails_the_run(book, mistake, message):
    book.edit("chapters/areas.md", "## The data", f"{mistake}\n\n## The data")
    assert message in book.cli("run", "areas", "--full", "--to", "pdf", "-o", "out", status=1)


@pytest.mark.slow
def test_a_notebook_that_exits_early_is_a_failure(book):
    book.edit("chapters/areas.md", "report.describe_data()", "raise SystemExit(0)")
    assert "without reaching" in book.cli("run", "areas", "-o", "out", status=1)


@pytest.mark.slow
def test_map_tiles_come_from_the_named_source(book, serve):
    tile = io.BytesIO()
    Image.new("RGB", (256, 256), "red").save(tile, "png")
    address, requested = serve(lambda path: tile.getvalue() if "good" in path else None)
    command = ["run", "areas", "--to", "html", "-o", "out", "-p", "tiles"]
    cache = {"XDG_CACHE_HOME": str(book / "cache")}
    book.cli(*command, address + "/good/{z}/{x}/{y}.png?key=secret", **cache)
    assert not any(b"secret" in book.files("out")[n] for n in ("results.json", "report.html"))
    assert requested
    assert "(HTTP 404)" in book.cli(*command, address + "/{z}/{x}/{y}.png", status=2, **cache)


@pytest.mark.slow
def test_a_kernel_that_starts_afresh_gives_the_same_report(book, monkeypatch):
    monkeypatch.chdir(book.folder)
    run("areas", {}, book / "forked")
    monkeypatch.setattr(kernel, "_CAN_FORK", False)
    run("areas", {}, book / "afresh")
    assert book.files("forked") == book.files("afresh")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("import os; os._exit(1)", "its kernel died"),
        ("import errno, os; raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))", "is full."),
    ],
)
def test_a_dead_kernel_and_a_full_disk_are_named(book, fault, message):
    book.edit("chapters/areas.md", "report.describe_data()", fault)
    output = book.cli("run", "areas", "-o", "out", status=1)
    assert message in output and "Traceback" not in output


def test_a_table_too_large_to_send_is_cut_at_a_row_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(single_report, "_LARGEST_DOWNLOAD", 20)
    (tmp_path / "t.csv").write_bytes('a,b\n"x\ny",1\né,2\nzzzz,3\n'.encode())
    link = single_report._download(tmp_path / "t.csv", "t.csv")
    assert "the first 2 rows" in link
    assert base64.b64decode(re.search('base64,(.*)"', link)[1]).decode() == 'a,b\n"x\ny",1\né,2\n'


@pytest.mark.slow
@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_and_hindi_take_fonts_made_for_them(book):
    name = "北京西站 नई दिल्ली"
    fonts, absent = fallback_fonts(name)
    if absent:
        stop = pytest.fail if os.environ.get("CITYBOOK_NO_SKIPS") else pytest.skip
        stop("needs fonts for Chinese and Hindi")
    book.cli("run", "areas", *own_squares(book, name), "--to", "pdf", "-o", "out")
    used = re.findall(rb"/BaseFont ?/\w+\+([a-zA-Z]+)", (book / "out/report.pdf").read_bytes())
    others = {font.decode() for font in used if not font.startswith((b"Libertinus", b"DejaVu"))}
    assert len(others) == len(fonts) == 2 and any("Devanagari" in font for font in others)
    figure, axes = style.new_figure()
    axes.barh([name], [1])
    assert f"{name}</text>" not in style.render(figure)[0]  # as text, Typst would misshape it
    figure.savefig(io.BytesIO())  # would warn of each glyph that its fonts lack


@pytest.mark.slow
def test_a_full_batch_prints_text_in_one_block_however_it_was_sent(book):
    book.edit("chapters/areas.md", "3 * 3)", '3 * 3, flush=True)\nprint("and no more")')
    (book / "runs.yml").write_text("runs: {one: {chapter: areas}}")
    book.cli("batch", "runs.yml", "--full", "--to", "html", "-o", "out")
    assert "Three threes are 9\nand no more" in (book / "out/one/report.html").read_text("utf-8")


@pytest.mark.slow
def test_large_tables_are_written_whole_and_the_last_of_a_name_stands(book):
    exports = "".join(
        f'report.export("long", squares.sample({rows}, replace=True, random_state=0))\n'
        for rows in (300_000, 30_000)
    )
    book.edit("chapters/areas.md", "report.show_checks()", exports + "report.show_checks()")
    book.cli("run", "areas", "--to", "html", "-o", "out")
    assert len((book / "out/tables/long.csv").read_bytes().splitlines()) == 30_001
