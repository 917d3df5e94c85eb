"""One executed chapter as a report that stands alone, in each format."""

from collections.abc import Sequence
from pathlib import Path

from citybook.common.markup import unescape
from citybook.inputs.datasets import datasets
from citybook.publish import quarto
from citybook.publish.documents import report_document
from citybook.publish.execute import Executed
from citybook.publish.pdf import write_pdf
from citybook.publish.single_page import write_single_page
from citybook.publish.staging import stage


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
    sources = stage([document], staged)
    data = executed.results["parameters"]["data"]
    files = ", ".join(data) if isinstance(data, list) else data
    named = datasets(executed.page.chapter).get(files)
    subtitle = name or (named.title if named else f"A report on {files}")
    metadata = {"title": unescape(document.title), "subtitle": subtitle}
    quarto.write_project(staged, sources, metadata)
    for format_name in formats:
        target = folder / f"report.{format_name}"
        if format_name == "html":
            write_single_page(document, staged, metadata, target)
        elif format_name == "pdf":
            write_pdf(staged, sources, metadata, target)
        else:
            quarto.render(staged, format_name, target)
