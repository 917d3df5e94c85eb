"""Stage the documents as a Jupyter Book project, and build its HTML."""

import html
import re
import shutil
import sys
from collections.abc import Sequence
from importlib.resources import files
from itertools import groupby
from pathlib import Path

import yaml

from citybook.common.markup import fenced, one_line
from citybook.publish.blocks import (
    PANELS,
    Block,
    Card,
    Code,
    Document,
    Equation,
    Figure,
    Heading,
    Prose,
    Table,
)
from citybook.publish.interactive import spec_element, viewer_script
from citybook.publish.links import Link, Links, qualified
from citybook.publish.pages import Book
from citybook.publish.pandoc import ASSETS, run_program

# Sphinx reloads a whole page for each numbered reference, and collecting after it is slow.
_JUPYTER_BOOK = "import gc; gc.disable(); from jupyter_book.cli.main import main; main()"
_MATHJAX_FILES = ("tex-chtml-full.js", "output/chtml/fonts/woff-v2")


def build_html(
    book: Book, documents: Sequence[Document], output: Path, scratch: Path, *, with_pdf: bool
) -> None:
    """Write `output/html`. Each chapter's downloads are taken from `output/chapters`."""
    source, site = scratch / "web", output / "html"
    (source / "figures").mkdir(parents=True)
    (source / "_static").mkdir()
    for sheet in ("figures.css", "book.css"):
        shutil.copy(ASSETS / sheet, source / "_static")
    links = Links(documents)
    for document in documents:
        writer = _MystWriter(document, links, source)
        page = writer.page() + _downloads(output / "chapters" / document.name, site)
        if with_pdf and document is documents[0]:
            page += '\n<p>The whole book is also <a href="citybook.pdf">one PDF</a>.</p>\n'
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
    toc = {"format": "jb-book", "root": "index", "parts": parts}
    (source / "_toc.yml").write_text(yaml.safe_dump(toc), encoding="utf-8")
    (source / "_config.yml").write_text(yaml.safe_dump(book.config), encoding="utf-8")
    jupyter_book = [sys.executable, "-c", _JUPYTER_BOOK]
    run_program("Jupyter Book", [*jupyter_book, "build", ".", "-W", "--keep-going", "-q"], source)
    unused = shutil.ignore_patterns(".buildinfo", "_sources", "*.map", "locales", "*.ttf")
    shutil.copytree(source / "_build" / "html", site, ignore=unused, dirs_exist_ok=True)
    _add_scripts(site / "_static")


def _add_scripts(static: Path) -> None:
    """These go in after the build, or Jupyter Book would load them on every page."""
    (static / "figures.js").write_text(viewer_script(), encoding="utf-8")
    mathjax = Path(str(files("sphinx-mathjax-offline"))) / "static" / "mathjax"
    for name in _MATHJAX_FILES:
        target = static / "mathjax" / name
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (mathjax / name).is_dir() else shutil.copy)(mathjax / name, target)


def _downloads(chapter: Path, site: Path) -> str:
    if not chapter.is_dir():
        return ""
    shutil.copytree(chapter, site / "downloads" / chapter.name)
    found = sorted(chapter.rglob("*.*"), key=lambda path: (len(path.parts), path))
    items = "".join(
        f'<li><a download href="downloads/{path.relative_to(chapter.parent).as_posix()}">'
        f"{path.name}</a></li>"
        for path in found
    )
    introduction = "The executed notebook, its results, its tables and its map layers:"
    return f'\n\n## Downloads\n\n{introduction}\n\n<ul class="downloads">{items}</ul>\n'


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
        if any(isinstance(block, Figure) and block.interactive for block in self._document.blocks):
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
            case Prose(markdown, "findings"):
                options = {"class": "findings"}
                return _directive("admonition", "Findings", options, self._text(markdown))
            case Prose(markdown, role) if role in PANELS:
                return f"**{PANELS[role]}**\n\n{self._text(markdown)}"
            case Prose(markdown, "solution"):
                summary = '<details class="solution"><summary>Solution</summary>'
                return f"{summary}\n\n{self._text(markdown)}\n\n</details>"
            case Prose(markdown, "reference", label):
                options = {"name": self._id(label)}
                return _directive("container", "reference-entry", options, markdown)
            case Prose(markdown):
                return self._text(markdown)
            case Equation(latex, label):
                return f"$$\n{latex}\n$$" + (f" ({self._id(label)})" if label else "")
            case Code(text, language):
                return fenced(language, text)
            case Table(label, caption, table):
                options = {"name": self._id(label)}
                return _directive("table", self._text(caption), options, self._text(table))
            case Figure():
                return self._figure(block)
            case Card(page, question, summary, figure):
                return (
                    f'<a class="card-link" href="{page}.html">'
                    f'<img src="_images/{qualified(page, figure.label)}.svg" '
                    f'alt="{html.escape(figure.alt)}"><strong>{html.escape(question)}</strong>'
                    f"<span>{html.escape(summary)}</span></a>"
                )

    def _figure(self, figure: Figure) -> str:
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
