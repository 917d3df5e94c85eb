"""Stage the documents for print, as a Quarto project. Pandoc reads the same files."""

from collections.abc import Sequence
from pathlib import Path

from citybook.common.markup import escape, fenced, one_line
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
from citybook.publish.links import Link, Links, qualified


def stage(documents: Sequence[Document], folder: Path) -> list[str]:
    """Write each document and its figures, and return the names of the `.qmd` files."""
    (folder / "figures").mkdir(parents=True)
    links = Links(documents)
    names = ["index.qmd", *(f"{document.name}.qmd" for document in documents[1:])]
    for name, document in zip(names, documents, strict=True):
        writer = _QuartoWriter(document, links, folder, is_report=len(documents) == 1)
        (folder / name).write_text(writer.page(), encoding="utf-8")
    return names


class _QuartoWriter:
    def __init__(self, document: Document, links: Links, folder: Path, *, is_report: bool) -> None:
        self._document, self._links, self._folder = document, links, folder
        self._is_report = is_report

    def page(self) -> str:
        title = [] if self._is_report else [Heading(1, self._document.title)]
        return "\n\n".join(map(self._block, [*title, *self._document.blocks])) + "\n"

    def _id(self, label: str | None) -> str:
        return qualified(self._document.name, label)

    def _text(self, markdown: str) -> str:
        return self._links.rewrite(markdown, self._document, _link)

    def _block(self, block: Block) -> str:
        match block:
            case Heading(level, markdown, label):
                attributes = [f"#{self._id(label)}"] if label or level == 1 else []
                attributes += [] if self._document.numbered else [".unnumbered"]
                braces = f" {{{' '.join(attributes)}}}" if attributes else ""
                return f"{'#' * (level - self._is_report)} {markdown}{braces}"
            case Prose(markdown, "findings"):
                return f"::: {{.findings}}\n**Findings**\n\n{self._text(markdown)}\n:::"
            case Prose(markdown, role) if role in PANELS:
                return f"::: {{.lead-in}}\n**{PANELS[role]}**\n:::\n\n{self._text(markdown)}"
            case Prose(markdown, "solution"):
                return f"::: {{.answer}}\n**Solution.** {self._text(markdown)}\n:::"
            case Prose(markdown, "reference", label):
                return f"::: {{#{self._id(label)} .reference-entry}}\n{markdown}\n:::"
            case Prose(markdown):
                return self._text(markdown)
            case Equation(latex, label):
                return f"$$\n{latex}\n$$" + (f" {{#{self._id(label)}}}" if label else "")
            case Code(text, language, is_cell):
                if is_cell and self._is_report:
                    only_on_screen = '{.folded .content-visible when-format="html"}'
                    return f"::: {only_on_screen}\n{fenced(language, text)}\n:::"
                return fenced(language, text)
            case Table(label, caption, table):
                return f"{self._text(table)}\n\n: {self._text(caption)} {{#{self._id(label)}}}"
            case Figure(label, caption, alt, svg):
                name = self._id(label)
                (self._folder / "figures" / f"{name}.svg").write_text(svg, encoding="utf-8")
                attributes = [f"#{name}", f"fig-alt={_quoted(alt)}"]
                return f"![{self._text(caption)}](figures/{name}.svg){{{' '.join(attributes)}}}"
            case Card(page, question, summary, figure):
                image = f"figures/{qualified(page, figure.label)}.svg"
                return (
                    f"::: {{.card}}\n![]({image}){{fig-alt={_quoted(figure.alt)} width=5.4cm}}\n\n"
                    f"**[{escape(question)}](#{qualified(page, None)})** {escape(summary)}\n:::"
                )


def _quoted(text: str) -> str:
    return '"' + escape(one_line(text)) + '"'


def _link(link: Link) -> str:
    return f"[@{link.target}]" if link.noun else f"[{link.text}](#{link.target})"
