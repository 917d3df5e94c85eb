"""The pages of the book: a notebook from `_toc.yml`, with parameters from an edition."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import jupytext
import yaml
from nbformat import NotebookNode

from citybook.common.errors import InputError, nearest
from citybook.common.resources import book_root
from citybook.parameters.declarations import Parameter, read_declarations
from citybook.parameters.files import read_mapping, require_mapping
from citybook.parameters.validation import validate


@dataclass(frozen=True)
class Page:
    """A chapter with validated `values` for its parameters, or a page of plain text."""

    name: str
    path: Path
    values: dict[str, Any] = field(default_factory=dict)
    title: str | None = None
    full: bool = False  # as a report, it keeps the teaching

    @property
    def chapter(self) -> str:
        """The name of its notebook."""
        return self.path.stem

    @property
    def is_rerun(self) -> bool:
        """Whether it is a case study: a second run of a notebook that has a page of its own."""
        return self.name != self.chapter

    @property
    def declared(self) -> dict[str, Parameter]:
        """Its parameters. A page of plain text has none."""
        cell = parameters_cell(read_notebook(self.path))
        return read_declarations(cell.source) if cell else {}

    def given(self, parameters: Mapping[str, Any], folder: Path) -> Page:
        """The page with these parameters, whose paths are relative to `folder`."""
        kinds = {name: parameter.kind for name, parameter in self.declared.items()}
        checked = validate(parameters, kinds, chapter=self.chapter, folder=folder)
        set_ones = {name: value for name, value in checked.items() if value is not None}
        return replace(self, values=self.values | set_ones)


@dataclass(frozen=True)
class Part:
    """A group of pages in the contents."""

    caption: str | None
    numbered: bool
    pages: list[Page]


@dataclass(frozen=True)
class Book:
    """The landing page is the only page of the first part."""

    config: dict[str, Any]
    parts: list[Part]

    @property
    def pages(self) -> list[Page]:
        """Every page, in reading order."""
        return [page for part in self.parts for page in part.pages]

    def page(self, name: str) -> Page:
        """The page that the user named."""
        pages = {page.name: page for page in self.pages}
        if name not in pages:
            raise InputError(f'There is no page "{name}". {nearest(name, pages)}')
        return pages[name]


@cache
def read_notebook(path: Path) -> NotebookNode:
    """A page's source. The result is shared, so copy it before changing it."""
    return jupytext.read(path, fmt="md:myst" if path.suffix == ".md" else None)


def parameters_cell(notebook: NotebookNode) -> NotebookNode | None:
    """The cell that Papermill knows by the tag `parameters`."""
    tagged = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    return next(tagged, None)


def find_chapter(name: str, parameter_file: Path | None = None) -> Page:
    """A chapter with its default parameters, and then those of a file: its own, or a book's."""
    sources = {Path(file).name: _source(file) for _, files in _contents() for file in files}
    if not ((path := sources.get(name)) and (page := _with_defaults(name, path)).declared):
        known = [other for other, path in sources.items() if path and Page(other, path).declared]
        raise InputError(f'There is no chapter "{name}". {nearest(name, known)}')
    if parameter_file is None:
        return page
    content = read_mapping(parameter_file)
    if any(isinstance(section, dict) for section in content.values()):
        if name not in content:
            raise InputError(f'{parameter_file.name} has no section "{name}".')
        return _configured(page, content, parameter_file)
    return page.given(content, parameter_file.absolute().parent)


def read_book(parameter_file: Path | None = None) -> Book:
    """The book as `editions/default.yml` sets it, and then the user's parameter file."""
    root = book_root()
    files = [root / "editions" / "default.yml", *([parameter_file] if parameter_file else [])]
    editions = [(file, read_mapping(file)) for file in files]
    notebooks = {
        name: section["notebook"]
        for _, edition in editions
        for name, section in edition.items()
        if isinstance(section, dict) and "notebook" in section
    }
    contents = _contents()
    listed = {Path(file).name for _, files_of_part in contents for file in files_of_part}
    last_numbered = next((files for part, files in contents[::-1] if part.get("numbered")), [])
    last_numbered += [name for name in notebooks if name not in listed]
    parts = []
    for part, files_of_part in contents:
        pages = [_listed_page(file, notebooks) for file in files_of_part]
        for file, edition in editions:
            pages = [_configured(page, edition, file) for page in pages]
        parts.append(Part(part.get("caption"), bool(part.get("numbered")), pages))
    book = Book(yaml.safe_load((root / "_config.yml").read_bytes()), parts)
    known = {name for page in book.pages if page.declared for name in (page.name, *page.declared)}
    for file, edition in editions[1:]:
        for name in edition.keys() - known:
            advice = nearest(name, sorted(known))
            raise InputError(f'{file.name}: "{name}" is not a page or a parameter. {advice}')
    return book


def _contents() -> list[tuple[dict[str, Any], list[str]]]:
    """Each part of `_toc.yml`, with its files."""
    toc = yaml.safe_load((book_root() / "_toc.yml").read_bytes())
    parts = [{"chapters": [{"file": toc["root"]}]}, *toc["parts"]]
    return [
        (part, [entry["file"].removesuffix(".md") for entry in part["chapters"]]) for part in parts
    ]


def _source(file: str) -> Path | None:
    candidates = (book_root() / f"{file}{suffix}" for suffix in (".md", ".ipynb"))
    return next((path for path in candidates if path.exists()), None)


def _listed_page(file: str, notebooks: Mapping[str, str]) -> Page:
    name = Path(file).name
    if not name.replace("-", "").replace("_", "").isalnum() or not name.isascii():
        raise InputError(f'Name the page "{name}" with plain letters, digits and hyphens.')
    if name in notebooks:
        return replace(find_chapter(notebooks[name]), name=name)
    if (path := _source(file)) is None:
        raise InputError(f'_toc.yml lists "{file}", but there is no {file}.md.')
    return _with_defaults(name, path)


def _with_defaults(name: str, path: Path) -> Page:
    page = Page(name, path)
    return page.given({key: one.default for key, one in page.declared.items()}, book_root())


def _configured(page: Page, edition: Mapping[str, Any], file: Path) -> Page:
    """Apply the edition's top-level values that the page knows, and then its own section."""
    shared = {name: value for name, value in edition.items() if name in page.declared}
    section = dict(require_mapping(edition.get(page.name), f'{file.name}: "{page.name}"'))
    section.pop("notebook", None)
    # A title describes the data that it came with.
    title = section.pop("title", None if "data" in section else page.title)
    return replace(page.given(shared | section, file.absolute().parent), title=title)
