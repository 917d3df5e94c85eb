"""Stage the documents as a Jupyter Book project, and build its HTML."""

import copy
import csv
import html
import re
import shutil
import sys
from collections.abc import Sequence
from importlib.resources import files
from itertools import groupby
from pathlib import Path

import yaml
from rich.filesize import decimal

from citybook.common.errors import listing
from citybook.common.markup import escape, fenced, one_line, unescape
from citybook.publish.blocks import (
    PANELS,
    Block,
    Card,
    Code,
    Document,
    Equation,
    Heading,
    NumberedFigure,
    NumberedTable,
    Opening,
    Prose,
    WorkedSolution,
)
from citybook.publish.interactive import spec_element, viewer_script
from citybook.publish.links import Link, Links, qualified
from citybook.publish.pages import Book
from citybook.publish.programs import ASSETS, run_program

# Sphinx reloads a whole page for each numbered reference, and collecting after it is slow.
# Given a fixed time, it would put that year in the copyright line.
_JUPYTER_BOOK = (
    "import gc, os; gc.disable(); del os.environ['SOURCE_DATE_EPOCH'];"
    "from jupyter_book.cli.main import main; main()"
)
_SEARCH_INDEX = "citybook.publish.search_index"
_OUTPUTS = {
    "notebook.ipynb": "This page as an executed notebook, for JupyterLab or Papermill.",
    "results.json": "Its parameters, inputs, checks and main figures, at full precision.",
}
_MATHJAX_FILES = ("tex-chtml-full.js", "output/chtml/fonts/woff-v2")


def build_html(
    book: Book, documents: Sequence[Document], output: Path, scratch: Path, *, with_pdf: bool
) -> None:
    """Write `output/html`. Each chapter's downloads are taken from `output/chapters`."""
    source, site = scratch / "web", output / "html"
    (source / "figures").mkdir(parents=True)
    (source / "_static").mkdir()
    for asset in ("figures.css", "page.css", "book.css", "enlarge.js"):
        shutil.copy(ASSETS / asset, source / "_static")
    links = Links(documents)
    for document in documents:
        writer = _MystWriter(document, links, source)
        page = writer.page() + _downloads(document, output / "chapters" / document.name, site)
        name = "index" if document is documents[0] else document.name
        (source / f"{name}.md").write_text(page, encoding="utf-8")
    parts = [
        {
            "caption": part.caption,
            "numbered": 2 if part.numbered else False,
            "chapters": [{"file": page.name} for page in part.pages],
        }
        for part in book.parts[1:]
    ]
    toc = {"format": "jb-book", "root": "index"} | ({"parts": parts} if documents[1:] else {})
    (source / "_toc.yml").write_text(yaml.safe_dump(toc), encoding="utf-8")
    (source / "_config.yml").write_text(_configuration(book, with_pdf), encoding="utf-8")
    jupyter_book = [sys.executable, "-P", "-c", _JUPYTER_BOOK]
    run_program("Jupyter Book", [*jupyter_book, "build", ".", "-W", "--keep-going", "-q"], source)
    unused = shutil.ignore_patterns(".buildinfo", "_sources", "*.map", "locales", "*.ttf")
    shutil.copytree(source / "_build" / "html", site, ignore=unused, dirs_exist_ok=True)
    _add_scripts(site / "_static")


def _configuration(book: Book, with_pdf: bool) -> str:
    """The book's own `_config.yml`, with what citybook adds to the theme."""
    config = copy.deepcopy(book.config)
    sphinx = config.setdefault("sphinx", {})
    settings = sphinx.setdefault("config", {})
    settings.get("extensions", sphinx.setdefault("extra_extensions", [])).append(_SEARCH_INDEX)
    settings |= {"html_use_index": False, "templates_path": [str(ASSETS)]}
    header = ["pdf-link.html"] * with_pdf + ["article-header-buttons.html"]
    settings.setdefault("html_theme_options", {})["article_header_end"] = header
    return yaml.safe_dump(config)


def _add_scripts(static: Path) -> None:
    """These go in after the build, or Jupyter Book would load them on every page."""
    (static / "figures.js").write_text(viewer_script(), encoding="utf-8")
    shutil.copyfile(ASSETS / "search.js", static / "searchtools.js")
    mathjax = Path(str(files("sphinx-mathjax-offline"))) / "static" / "mathjax"
    for name in _MATHJAX_FILES:
        target = static / "mathjax" / name
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (mathjax / name).is_dir() else shutil.copy)(mathjax / name, target)


def _downloads(document: Document, outputs: Path, site: Path) -> str:
    """Copy a page's outputs into the site, named for the page, and describe them."""
    if not outputs.is_dir():
        return ""
    tables = (block for block in document.every_block if isinstance(block, NumberedTable))
    captions = {table.label: unescape(table.caption).partition(". ")[0] for table in tables}
    (site / "downloads").mkdir(parents=True, exist_ok=True)
    items = []
    for path in sorted(outputs.rglob("*.*"), key=lambda path: (len(path.parts), path)):
        name = f"{document.name}-{path.name}"
        shutil.copyfile(path, site / "downloads" / name)
        about = _OUTPUTS.get(path.name) or "A map layer, for a GIS."
        if path.suffix == ".csv" and (label := f"tbl-{path.stem}") in captions:
            number = f"{{numref}}`{qualified(document.name, label)}`"
            about = f"All of {number}. {escape(captions[label].rstrip('.'))}."
        elif path.suffix == ".csv":
            with path.open(encoding="utf-8", newline="") as file:
                columns = listing(next(csv.reader(file), [])).replace('"', "")
            about = f"A table with the columns {escape(columns)}."
        link = f'<a download href="downloads/{name}">`{name}`</a>'
        items.append(f"- {link} ({decimal(path.stat().st_size, precision=0)}). {about}")
    listed = _directive("container", "downloads", {}, "\n".join(items))
    return f"\n\n## Downloads\n\n{listed}\n"


def _directive(name: str, argument: str, options: dict[str, str], body: str) -> str:
    # A tilde fence, unlike one of backticks, lets the argument hold code.
    lines = "".join(f":{key}: {value}\n" for key, value in options.items())
    return f"~~~~{{{name}}} {argument}\n{lines}\n{body}\n~~~~"


class _MystWriter:
    def __init__(self, document: Document, links: Links, source: Path) -> None:
        self._document, self._links, self._source = document, links, source

    def page(self) -> str:
        pieces = [f"({self._id(None)})=\n# {self._document.title}"]
        for are_cards, blocks in groupby(self._document.blocks, lambda b: isinstance(b, Card)):
            written = "\n\n".join(map(self._block, blocks))
            pieces.append(f'<div class="cards">\n{written}\n</div>' if are_cards else written)
        if any(getattr(block, "interactive", None) for block in self._document.every_block):
            pieces.append('<script defer src="_static/figures.js"></script>')
        return "\n\n".join(pieces) + "\n"

    def _id(self, label: str | None) -> str:
        return qualified(self._document.name, label)

    def _text(self, markdown: str) -> str:
        return self._links.rewrite(markdown, self._document, _link)

    def _block(self, block: Block) -> str:
        match block:
            case Heading(level, markdown, label):
                return (f"({self._id(label)})=\n" if label else "") + f"{'#' * level} {markdown}"
            case Opening(blocks):
                return "\n\n".join(map(self._block, blocks))
            case Prose(markdown, role) if role in PANELS:
                options = {"class": f"panel {role}"}
                return _directive("admonition", PANELS[role], options, self._text(markdown))
            case WorkedSolution(blocks):
                summary = '<details class="solution"><summary>Solution</summary>'
                return "\n\n".join([summary, *map(self._block, blocks), "</details>"])
            case Prose(markdown, "reference", label):
                options = {"name": self._id(label)}
                return _directive("container", "reference-entry", options, markdown)
            case Prose(markdown):
                return self._text(markdown)
            case Equation(latex, label):
                return f"$$\n{latex}\n$$" + (f" ({self._id(label)})" if label else "")
            case Code(text, language):
                return fenced(language, text)
            case NumberedTable(label, caption, table):
                options = {"name": self._id(label)}
                return _directive("table", self._text(caption), options, self._text(table))
            case NumberedFigure():
                return self._figure(block)
            case Card(page, question, summary, figure):
                return (
                    f'<a class="card-link" href="{page}.html">'
                    f'<img src="_images/{qualified(page, figure.label)}.svg" '
                    f'alt="{html.escape(figure.alt)}"><strong>{html.escape(question)}</strong>'
                    f"<span>{html.escape(summary)}</span></a>"
                )

    def _figure(self, figure: NumberedFigure) -> str:
        name = self._id(figure.label)
        (self._source / "figures" / f"{name}.svg").write_text(figure.svg, encoding="utf-8")
        alt = '"' + re.sub(r'["\\]', r"\\\g<0>", one_line(figure.alt)) + '"'
        options = {"name": name, "alt": alt, "class": "dark-light"}
        written = _directive("figure", f"figures/{name}.svg", options, self._text(figure.caption))
        return written + (
            f"\n\n{spec_element(name, figure.interactive)}" if figure.interactive else ""
        )


def _link(link: Link) -> str:
    if link.noun == "Equation":
        return f"Equation\u00a0{{eq}}`{link.target}`"
    if link.noun:
        return f"{{numref}}`{link.target}`"
    return f"[{link.text}](#{link.target})"
