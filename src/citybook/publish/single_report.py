"""One executed chapter as a report that stands alone, in each format."""

import base64
import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from citybook.common.fonts import own_characters
from citybook.common.markup import unescape
from citybook.inputs.datasets import datasets
from citybook.publish.bibliography import entries_of_the_book
from citybook.publish.blocks import Document, NumberedFigure, NumberedTable
from citybook.publish.documents import report_document
from citybook.publish.execute import Executed, versions
from citybook.publish.interactive import spec_element, viewer_script
from citybook.publish.links import qualified
from citybook.publish.pdf import write_pdf
from citybook.publish.programs import ASSETS, convert, render_with_quarto, write_quarto_project
from citybook.publish.staging import stage_report

_LARGEST_DOWNLOAD = 15_000_000  # bytes; beyond that the page could not be sent by e-mail


@contextmanager
def getting_ready(formats: Sequence[str]) -> Iterator[None]:
    """While notebooks run, fill the caches that publishing them will need."""
    needs: list[Callable[[], object]] = [versions, entries_of_the_book]
    needs += [viewer_script] if "html" in formats else []
    needs += [own_characters] if "pdf" in formats else []
    with ThreadPoolExecutor(1) as pool:
        for fill in needs:
            pool.submit(fill)  # a failure will recur where it is needed
        yield


def write_report(
    executed: Executed,
    formats: Sequence[str],
    folder: Path,
    scratch: Path,
    *,
    name: str | None = None,
) -> None:
    """Write `report.FORMAT` into `folder`. Its subtitle is `name`, or names its data."""
    document, staged = report_document(executed), scratch / "print"
    sources = stage_report(document, staged)
    data = executed.results["parameters"]["data"]
    files = ", ".join(data) if isinstance(data, list) else data
    named = datasets(executed.page.chapter).get(files)
    subtitle = name or (named.title if named else f"A report on {files}")
    metadata = {"title": unescape(document.title), "subtitle": subtitle}
    write_quarto_project(staged, sources, metadata)

    def publish(format_name: str) -> None:
        target = folder / f"report.{format_name}"
        if format_name == "html":
            write_single_page(document, staged, metadata, target)
        elif format_name == "pdf":
            write_pdf(staged, sources, metadata, target)
        else:
            render_with_quarto(staged, format_name, target)

    with ThreadPoolExecutor() as pool:
        list(pool.map(publish, formats))


def write_single_page(
    document: Document, staged: Path, metadata: Mapping[str, str], page: Path
) -> None:
    """One HTML file that requests nothing. It holds its main table whole, from `tables/`."""
    options = [f"--template={ASSETS / 'report.html'}", "--embed-resources", "--mathml", "--toc"]
    options += [f"--css={ASSETS / sheet}" for sheet in ("figures.css", "page.css", "report.css")]
    text = convert(staged, ["index.qmd"], metadata, "--to=html", "--toc-depth=1", *options)
    specs = []
    for block in document.every_block:
        if isinstance(block, NumberedFigure) and block.interactive:
            specs.append(spec_element(qualified(document.name, block.label), block.interactive))
        elif isinstance(block, NumberedTable) and block.main:
            start = text.index(f'<table id="{qualified(document.name, block.label)}"')
            end = text.index("</div>", start) + len("</div>")
            table = page.parent / "tables" / f"{block.label.removeprefix('tbl-')}.csv"
            text = text[:end] + _download(table, f"{document.name}-{table.name}") + text[end:]
    scripts = [(ASSETS / "enlarge.js").read_text("utf-8"), *([viewer_script()] if specs else [])]
    inline = ["<script>" + one.replace("</script", r"<\/script") + "</script>" for one in scripts]
    before, end_tag, after = text.rpartition("</body>")
    page.write_text(before + "\n".join(specs + inline) + end_tag + after, encoding="utf-8")


def _download(table: Path, name: str) -> str:
    with table.open("rb") as file:
        content, is_cut = file.read(_LARGEST_DOWNLOAD), bool(file.read(1))
    rows = list(csv.reader(io.StringIO(content.decode(errors="ignore"))))
    words = f"Download the whole table ({len(rows) - 1:,} row{'' if len(rows) == 2 else 's'}, CSV)"
    if is_cut:
        csv.writer(whole_rows := io.StringIO(), lineterminator="\n").writerows(rows[:-1])
        content = whole_rows.getvalue().encode()
        words = f"Download the first {len(rows) - 2:,} rows (CSV), all that fit here"
    address = f"data:text/csv;base64,{base64.b64encode(content).decode()}"
    return f'\n<p class="download"><a download="{name}" href="{address}">{words}</a></p>'
