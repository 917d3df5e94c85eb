"""`citybook build` and `citybook init`: publish the book, or copy its sources to edit."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from citybook.common.errors import InputError, listing
from citybook.common.resources import BOOK_FILES, shipped_book
from citybook.publish.kernel import Kernels
from citybook.publish.output import replacing
from citybook.publish.pages import read_book
from citybook.publish.programs import checked_formats, render_with_quarto, write_quarto_project


def build(
    output: Path,
    *,
    formats: Sequence[str] = ("html", "pdf"),
    parameter_file: Path | None = None,
    page: str | None = None,
) -> list[Path]:
    """Build the book into `output`, with the print staging as `print/`. Return what to open.

    One `page` alone goes into `output/preview`, and leaves the whole book as it was.
    """
    book, formats = read_book(parameter_file), checked_formats(formats)
    pages, output = ([book.page(page)], output / "preview") if page else (book.pages, output)
    chapters = [one for one in pages if one.declared]
    names = ["html/index.html" if name == "html" else f"citybook.{name}" for name in formats]
    with replacing(output, names) as (fresh, scratch), Kernels(len(chapters)) as kernels:
        # Imported late, so that the kernels make their own imports meanwhile.
        from citybook.publish.documents import book_documents
        from citybook.publish.pdf import write_pdf
        from citybook.publish.progress import console, execute_all
        from citybook.publish.single_report import getting_ready
        from citybook.publish.staging import stage_book
        from citybook.publish.web import build_html

        folders = {one.name: fresh / "chapters" / one.name for one in chapters}
        with getting_ready(formats):
            runs = execute_all(chapters, folders, kernels, for_book=True)
        documents, staged = book_documents(book, pages, runs), scratch / "print"
        sources = stage_book(documents, staged)
        keys = {"title": "title", "subtitle": "description", "author": "author"}
        metadata = {name: book.config.get(key, "") for name, key in keys.items()}
        write_quarto_project(staged, sources, metadata)
        shutil.copytree(staged, fresh / "print")

        def publish(name: str) -> None:
            target = fresh / f"citybook.{name}"
            if name == "html":
                build_html(book, documents, fresh, scratch, with_pdf="pdf" in formats)
            elif name == "pdf":
                write_pdf(staged, sources, metadata | {"book": "true"}, target)
            else:
                render_with_quarto(staged, name, target)

        console.print(f"Writing {', '.join(formats)}")
        with ThreadPoolExecutor() as pool:
            list(pool.map(publish, formats))
        if {"html", "pdf"} <= set(formats):
            shutil.copy(fresh / "citybook.pdf", fresh / "html")
    return [output / name for name in names]


def copy_book(folder: Path) -> None:
    """Copy the chapters, data and settings into `folder`, replacing nothing."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder.")
    if clashes := [name for name in BOOK_FILES if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {listing(clashes)}. Choose another folder.")
    book = shipped_book()
    for path in (path for name in BOOK_FILES for path in (book / name, *(book / name).rglob("*"))):
        if path.is_file() and "__pycache__" not in path.parts:
            target = folder / path.relative_to(book)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)  # not its permissions: an installation may be read-only
