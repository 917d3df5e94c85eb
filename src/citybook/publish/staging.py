"""Stage the documents for print, as a Quarto project. Pandoc reads the same files."""

from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from citybook.common.markup import escape, fenced, one_line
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
from citybook.publish.links import Link, Links, qualified

_SOLUTIONS = "sec-solutions-in-print"


def stage_report(document: Document, folder: Path) -> list[str]:
    """Write a document whose title is given apart, and return the name of its `.qmd` file."""
    writer = _QuartoWriter(document, Links([document]), folder, is_report=True)
    solutions = writer.solutions(Heading(2, "Solutions"))
    return _write({"index": "\n\n".join([writer.blocks(document.blocks), *solutions])}, folder)


def stage_book(documents: Sequence[Document], folder: Path) -> list[str]:
    """Write the printed pages and then their solutions, and return the names of the files."""
    links, solutions = Links(documents), []
    pages: dict[str, str] = {}
    printed = [document for document in documents if document.is_printed] or documents
    online = {document.name for document in documents} - {document.name for document in printed}
    for document in printed:
        writer = _QuartoWriter(document, links, folder, online=online)
        text = writer.blocks([Heading(1, document.title), *document.blocks])
        pages[document.name if pages else "index"] = text
        solutions += writer.solutions(Heading(2, document.title))
    if solutions:
        title = "# Solutions to the exercises {.unnumbered}"
        pages["solutions-to-exercises"] = "\n\n".join([title, *solutions])
    return _write(pages, folder)


def _write(pages: Mapping[str, str], folder: Path) -> list[str]:
    for name, text in pages.items():
        (folder / f"{name}.qmd").write_text(text + "\n", encoding="utf-8")
    return [f"{name}.qmd" for name in pages]


class _QuartoWriter:
    def __init__(
        self,
        document: Document,
        links: Links,
        folder: Path,
        *,
        is_report: bool = False,
        online: Collection[str] = (),
    ) -> None:
        self._document, self._links, self._folder = document, links, folder
        self._is_report, self._online = is_report, online
        self._solutions = [block for block in document.blocks if isinstance(block, WorkedSolution)]
        (folder / "figures").mkdir(parents=True, exist_ok=True)

    def blocks(self, blocks: Sequence[Block]) -> str:
        return "\n\n".join(filter(None, map(self._block, blocks)))

    def solutions(self, heading: Heading) -> list[str]:
        """The document's solutions, which `blocks` leaves out, under this heading."""
        level, label = heading.level - self._is_report, self._id(_SOLUTIONS)
        pieces = [f"{'#' * level} {heading.markdown} {{#{label} .unnumbered}}"]
        for solution in self._solutions:
            gap = " " if isinstance(solution.blocks[0], Prose) else "\n\n"
            name = f"Exercise {solution.exercise}" if solution.exercise else "Solution"
            pieces.append(f"**{name}:**{gap}{self.blocks(solution.blocks)}")
        return pieces if self._solutions else []

    def _id(self, label: str | None) -> str:
        return qualified(self._document.name, label)

    def _text(self, markdown: str) -> str:
        return self._links.rewrite(markdown, self._document, self._link)

    def _link(self, link: Link) -> str:
        if link.page in self._online:
            return f"{link.text} (online)"
        return f"[@{link.target}]" if link.noun else f"[{link.text}](#{link.target})"

    def _block(self, block: Block) -> str:
        match block:
            case Heading(level, markdown, label):
                attributes = [f"#{self._id(label)}"] if label or level == 1 else []
                attributes += [] if self._document.numbered else [".unnumbered"]
                braces = f" {{{' '.join(attributes)}}}" if attributes else ""
                return f"{'#' * (level - self._is_report)} {markdown}{braces}"
            case Opening(blocks):
                head = [*takewhile(_is_on_first_page, blocks)]
                rest = f":::: {{.together}}\n{self.blocks(blocks[len(head) :])}\n::::"
                return f"::::: {{.answer}}\n{self.blocks(head)}\n\n{rest}\n:::::"
            case Prose(markdown, role) if role in PANELS:
                return f"::: {{.{role}}}\n**{PANELS[role]}**\n\n{self._text(markdown)}\n:::"
            case WorkedSolution():
                pointer = f"The solutions are [at the end](#{self._id(_SOLUTIONS)})."
                return pointer if block is self._solutions[-1] else ""
            case Prose(markdown, "reference", label):
                return f"::: {{#{self._id(label)} .reference-entry}}\n{markdown}\n:::"
            case Prose(markdown):
                return self._text(markdown)
            case Equation(latex, label):
                return f"$$\n{latex}\n$$" + (f" {{#{self._id(label)}}}" if label else "")
            case Code(text, language, is_cell):
                if is_cell and self._is_report:
                    return f"::: {{.folding}}\n{fenced(language, text)}\n:::"
                return fenced(language, text)
            case NumberedTable(label, caption, table):
                return f"{self._text(table)}\n\n: {self._text(caption)} {{#{self._id(label)}}}"
            case NumberedFigure(label, caption, alt, svg):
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


def _is_on_first_page(block: Block) -> bool:
    return isinstance(block, NumberedFigure) or getattr(block, "role", "") == "findings"


def _quoted(text: str) -> str:
    return '"' + escape(one_line(text)) + '"'
