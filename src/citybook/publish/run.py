"""`citybook run`: one chapter, as a report that stands alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from citybook.publish.kernel import Kernels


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
    with Kernels() as kernels:
        # Imported late, so that the kernel makes its own imports meanwhile.
        from citybook.publish.output import replacing
        from citybook.publish.pages import find_chapter
        from citybook.publish.programs import checked_formats

        page = find_chapter(chapter, parameter_file).given(parameters, Path.cwd())
        page, formats = replace(page, full=full), checked_formats(formats)
        names = [f"report.{name}" for name in formats]
        names += ["notebook.ipynb", "results.json", "tables/checks.csv"]
        with replacing(output, names) as (fresh, scratch):
            from citybook.publish.progress import execute_all
            from citybook.publish.single_report import getting_ready, write_report

            with getting_ready(formats):
                runs = execute_all([page], {page.name: fresh}, kernels, for_book=False)
            write_report(runs[page.name], formats, fresh, scratch)
