"""`citybook run`: one chapter, as a report that stands alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from citybook.publish.formats import checked_formats
from citybook.publish.output import replacing
from citybook.publish.pages import chapter_from_file, find_chapter


def run(
    chapter: str,
    parameters: Mapping[str, Any],
    output: Path,
    *,
    formats: Sequence[str] = ("html", "pdf"),
    parameter_file: Path | None = None,
    full: bool = False,
) -> None:
    """Run a chapter into `output`. `parameters` override those of the file.

    With `full`, the report is the whole chapter, teaching included.
    """
    page = chapter_from_file(chapter, parameter_file) if parameter_file else find_chapter(chapter)
    page, formats = replace(page.given(parameters, Path.cwd()), full=full), checked_formats(formats)
    names = [*(f"report.{name}" for name in formats), "notebook.ipynb", "results.json"]
    with replacing(output, names) as (fresh, scratch):
        # Imported late, so that a mistake in the parameters is reported at once.
        from citybook.publish.progress import execute_all
        from citybook.publish.single_report import write_report

        executed = execute_all([page], {page.name: fresh}, for_book=False)[page.name]
        write_report(executed, formats, fresh, scratch)
