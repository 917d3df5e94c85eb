"""Arrange a page's blocks as a chapter, a case study, a single report or plain text."""

import re
from collections.abc import Mapping, Sequence

from citybook.common.errors import BuildError
from citybook.common.markup import escape
from citybook.inputs.datasets import datasets
from citybook.publish.blocks import (
    Block,
    Code,
    Document,
    Heading,
    NumberedFigure,
    NumberedTable,
    Opening,
    Prose,
)
from citybook.publish.execute import Executed
from citybook.publish.generated import generate
from citybook.publish.pages import Book, Page
from citybook.publish.reading import markdown_blocks, notebook_blocks, shown

_GENERATED = re.compile(r"^<!-- generate: (.+) -->$", re.MULTILINE)
_ONLINE_ONLY = re.compile(r"^<!-- online only -->$", re.MULTILINE)
_ANSWER = ("findings", NumberedFigure, NumberedTable, "trust", "omissions")


def book_documents(
    book: Book, pages: Sequence[Page], runs: Mapping[str, Executed]
) -> list[Document]:
    """These pages of the book, in its order."""
    documents = []
    for part in book.parts:
        for page in (page for page in part.pages if page in pages):
            marks = 0
            if page.name not in runs:
                text, marks = _ONLINE_ONLY.subn("", page.path.read_text(encoding="utf-8"))
                title, blocks = _titled(page, _text_blocks(text, book, runs))
            elif page.is_rerun:
                title, blocks = _case_study(runs[page.name])
            else:
                title, blocks = _chapter(runs[page.name])
            parent = page.chapter if page.is_rerun else None
            documents.append(Document(page.name, title, blocks, part.numbered, parent, not marks))
    return documents


def report_document(run: Executed) -> Document:
    """One run on its own: the answer and its evidence, or with `full` the whole chapter."""
    title, blocks = _chapter(run)
    if run.page.full:
        return Document(run.page.name, title, blocks)
    if computed := [] if run.page.title else shown(run.notebook, "title"):
        title = computed[-1]["title"]
    return Document(run.page.name, title, _answer_first(blocks))


def _chapter(run: Executed) -> tuple[str, list[Block]]:
    """The notebook in its own order, except that the findings come before the first code."""
    title, blocks = _titled(run.page, notebook_blocks(run.notebook))
    start = next((n for n, block in enumerate(blocks) if not isinstance(block, Prose)), 0)
    rest = sorted(blocks[start:], key=lambda b: getattr(b, "role", "") not in ("findings", "trust"))
    return title, blocks[:start] + rest


def _titled(page: Page, blocks: list[Block]) -> tuple[str, list[Block]]:
    if not (blocks and isinstance(blocks[0], Heading) and blocks[0].level == 1):
        raise BuildError(f"{page.path.name} should open with its title, as a # heading.")
    return escape(page.title) if page.title else blocks[0].markdown, blocks[1:]


def _answer_first(blocks: list[Block]) -> list[Block]:
    """What a manager needs, then the evidence under those headings that have any."""

    def place(block: Block) -> int:
        part = type(block) if getattr(block, "main", False) else getattr(block, "role", None)
        return _ANSWER.index(part) if part in _ANSWER else len(_ANSWER)

    shown_blocks = [block for block in blocks if not (isinstance(block, Code) and block.is_cell)]
    answer = sorted((block for block in shown_blocks if place(block) < len(_ANSWER)), key=place)
    evidence = [block for block in shown_blocks if place(block) == len(_ANSWER)]
    return [Opening(answer), *_without_empty_sections(evidence)]


def _case_study(run: Executed) -> tuple[str, list[Block]]:
    """A report inside the book, which opens with its own question and data."""
    title, blocks = _titled(run.page, notebook_blocks(run.notebook))
    dataset = datasets(run.page.chapter).get(str(run.page.values.get("data")))
    question = getattr(dataset, "question", None)
    opening: list[Block] = [Prose(f"**{escape(question)}**")] if question else []
    opening += [block for block in blocks if getattr(block, "role", "") == "data"]
    rest = [block for block in blocks if block not in opening]
    opening.append(Prose(f"The method is that of [an earlier chapter]({run.page.chapter}.md)."))
    return title if run.page.title else f"{title}: a case study", opening + _answer_first(rest)


def _without_empty_sections(blocks: list[Block]) -> list[Block]:
    kept: list[Block] = []
    for block in reversed(blocks):
        following = kept[-1] if kept else Heading(1, "")
        both_headings = isinstance(block, Heading) and isinstance(following, Heading)
        if not (both_headings and following.level <= block.level):  # type: ignore[union-attr]
            kept.append(block)
    return kept[::-1]


def _text_blocks(text: str, book: Book, runs: Mapping[str, Executed]) -> list[Block]:
    blocks: list[Block] = []
    for index, piece in enumerate(_GENERATED.split(text)):
        blocks += generate(piece, book, runs) if index % 2 else markdown_blocks(piece)
    return blocks
