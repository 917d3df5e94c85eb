"""Arrange a page's blocks as a chapter, a case study, a single report or plain text."""

import re
from collections.abc import Iterable, Mapping

from citybook.common.errors import BuildError
from citybook.common.markup import escape
from citybook.publish.bibliography import cited, reference_list
from citybook.publish.blocks import Block, Document, Heading, Prose
from citybook.publish.execute import Executed
from citybook.publish.generated import generate
from citybook.publish.pages import Book, Page
from citybook.publish.reading import cell_blocks, markdown_blocks, output_blocks

_GENERATED = re.compile(r"^<!-- generate: (.+) -->$", re.MULTILINE)


def book_documents(book: Book, runs: Mapping[str, Executed]) -> list[Document]:
    """Every page of the book, in order."""
    documents = []
    for part in book.parts:
        for page in part.pages:
            if page.name not in runs:
                title, blocks = _titled(page, _text_blocks(page, book, runs))
            elif page.is_rerun:
                title, blocks = _case_study(runs[page.name])
            else:
                title, blocks = _titled(page, _notebook_blocks(runs[page.name]))
            parent = page.chapter if page.is_rerun else None
            documents.append(Document(page.name, title, blocks, part.numbered, parent))
    return documents


def report_document(run: Executed) -> Document:
    """One chapter on its own, with its findings first."""
    title, blocks = _titled(run.page, _notebook_blocks(run))
    findings_first = sorted(blocks, key=lambda block: getattr(block, "role", "") != "findings")
    return Document(run.page.name, title, findings_first)


def _notebook_blocks(run: Executed) -> list[Block]:
    return [block for cell in run.notebook.cells for block in cell_blocks(cell)]


def _titled(page: Page, blocks: list[Block]) -> tuple[str, list[Block]]:
    if not (blocks and isinstance(blocks[0], Heading) and blocks[0].level == 1):
        raise BuildError(f"{page.path.name} should open with its title, as a # heading.")
    return escape(page.title) if page.title else blocks[0].markdown, blocks[1:]


def _case_study(run: Executed) -> tuple[str, list[Block]]:
    """The headings and results alone, since the chapter has taught the method."""
    blocks: list[Block] = []
    for cell in run.notebook.cells:
        if cell.cell_type == "markdown":
            blocks += [b for b in markdown_blocks(cell.source) if isinstance(b, Heading)]
        blocks += output_blocks(cell)
    title, blocks = _titled(run.page, blocks)
    chapter = f"[an earlier chapter]({run.page.chapter}.md)"
    opening = Prose(
        f"This is the notebook of {chapter}, run again with other parameters. That chapter "
        "explains each step; this one gives the results."
    )
    blocks = _without_empty_sections([opening, *blocks])
    if keys := cited("\n".join(_texts(blocks))):
        blocks += markdown_blocks(f"## References\n\n{reference_list(keys)}")
    return title if run.page.title else f"{title}: a case study", blocks


def _without_empty_sections(blocks: list[Block]) -> list[Block]:
    kept: list[Block] = []
    for block in reversed(blocks):
        following = kept[-1] if kept else Heading(1, "")
        both_headings = isinstance(block, Heading) and isinstance(following, Heading)
        if not (both_headings and following.level <= block.level):  # type: ignore[union-attr]
            kept.append(block)
    return kept[::-1]


def _texts(blocks: Iterable[Block]) -> list[str]:
    return [getattr(block, key, "") for block in blocks for key in ("markdown", "caption", "table")]


def _text_blocks(page: Page, book: Book, runs: Mapping[str, Executed]) -> list[Block]:
    blocks: list[Block] = []
    for index, piece in enumerate(_GENERATED.split(page.path.read_text(encoding="utf-8"))):
        blocks += generate(piece, book, runs) if index % 2 else markdown_blocks(piece)
    return blocks
