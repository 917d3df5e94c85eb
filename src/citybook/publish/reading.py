"""Take a notebook or a Markdown page apart into blocks."""

import re
from collections.abc import Iterator
from typing import Any

from nbformat import NotebookNode

from citybook.common.errors import BuildError
from citybook.common.markup import MIME_TYPE
from citybook.publish.blocks import (
    PANELS,
    Block,
    Code,
    Equation,
    Heading,
    NumberedFigure,
    NumberedTable,
    Prose,
    WorkedSolution,
)

_PIECE = re.compile(
    r"""
    (?:^<a\ id="(?P<label>[\w-]+)"></a>\s*)?
    (?: ^(?P<fence>`{3,})(?P<language>[^\n]*)\n(?P<code>.*?)\n(?P=fence)$
      | ^\$\$\n(?P<latex>.*?)\n\$\$$
      | ^(?P<level>\#{1,4})\ (?P<heading>[^\n]+)
      | ^(?P<solution>>\ \*\*Solution\.\*\*[^\n]*(?:\n>[^\n]*)*)
      | (?<=</a>)(?P<reference>[^\n]+)
    )""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
_EXERCISE = re.compile(r"^\*\*(\d+)\.", re.MULTILINE)
_ROLE = re.compile(r"(?<![\\\w`])\{[\w:-]+\}`|^:::|^\([\w-]+\)=$", re.MULTILINE)


def markdown_blocks(markdown: str) -> Iterator[Block]:
    """Headings, displayed equations, listings and solutions, and the prose between them."""
    position = 0
    for piece in _PIECE.finditer(markdown):
        yield from _prose(markdown[position : piece.start()])
        position = piece.end()
        if piece["fence"]:
            if piece["language"].startswith("{"):
                raise BuildError(f"The directive {piece['language']} cannot be printed.")
            yield Code(piece["code"], piece["language"] or "text")
        elif piece["latex"]:
            yield Equation(piece["latex"], piece["label"])
        elif piece["level"]:
            yield Heading(len(piece["level"]), piece["heading"], piece["label"])
        elif piece["solution"]:
            text = re.sub(r"^> ?", "", piece["solution"], flags=re.MULTILINE)
            yield WorkedSolution([*markdown_blocks(text.removeprefix("**Solution.**").strip())])
        else:
            yield Prose(piece["reference"], "reference", piece["label"])
    yield from _prose(markdown[position:])


def notebook_blocks(notebook: NotebookNode) -> list[Block]:
    """Every cell's blocks. All that answers one exercise becomes one `WorkedSolution`."""
    blocks: list[Block] = []
    exercise = ""
    for cell in notebook.cells:
        own = list(_cell_blocks(cell))
        if cell.cell_type == "code" and "solution" in cell.metadata.get("tags", []):
            own = [WorkedSolution(own)]
        for block in own:
            if isinstance(block, Prose):
                exercise = [exercise, *_EXERCISE.findall(block.markdown)][-1]
            if not isinstance(block, WorkedSolution):
                blocks.append(block)
            elif blocks and isinstance(blocks[-1], WorkedSolution):
                blocks[-1].blocks.extend(block.blocks)
            else:
                blocks.append(WorkedSolution(block.blocks, exercise))
    return blocks


def _cell_blocks(cell: NotebookNode) -> Iterator[Block]:
    """A cell's text, or its code unless that is hidden, and then its outputs."""
    if cell.cell_type == "markdown":
        yield from markdown_blocks(cell.source)
        return
    if not {"remove-input", "parameters"} & set(cell.metadata.get("tags", [])):
        yield Code(cell.source, "python", is_cell=True)
    yield from output_blocks(cell)


def output_blocks(cell: NotebookNode) -> Iterator[Block]:
    """What a code cell showed."""
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        content = data.get(MIME_TYPE)
        if content is None:
            if any(mime.startswith("image/") for mime in data):
                raise BuildError(f"Show figures with report.figure, in the cell:\n{cell.source}")
            yield Code(output.get("text", data.get("text/plain", "")).rstrip(), "text")
        elif content["kind"] == "text":
            yield from markdown_blocks(content["markdown"])
        elif content["kind"] in (*PANELS, "data") and content["markdown"]:
            yield Prose(content["markdown"], content["kind"])
        elif content["kind"] == "figure":
            yield NumberedFigure(**{key: value for key, value in content.items() if key != "kind"})
        elif content["kind"] == "table":
            yield NumberedTable(
                content["label"], content["caption"], content["table"], content["main"]
            )


def shown(notebook: NotebookNode, kind: str) -> list[dict[str, Any]]:
    """What the calls of one kind on `report` sent to the publisher."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    contents = (output.get("data", {}).get(MIME_TYPE, {}) for output in outputs)
    return [content for content in contents if content.get("kind") == kind]


def headings_only(markdown: str) -> str:
    """The text's headings, with their labels."""
    return "\n\n".join(piece[0] for piece in _PIECE.finditer(markdown) if piece["level"])


def _prose(markdown: str) -> Iterator[Prose]:
    if role := _ROLE.search(markdown):
        excerpt = markdown[role.start() :].splitlines()[0]
        raise BuildError(f"MyST markup cannot be printed; write a plain link instead: {excerpt}")
    if markdown.strip():
        yield Prose(markdown.strip("\n"))
