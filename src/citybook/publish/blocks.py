"""The pieces of a page, in a form that the web and print writers share."""

from dataclasses import dataclass
from typing import Any

PANELS = {
    "findings": "Findings",
    "trust": "How far to trust this",
    "omissions": "What was left out or assumed",
}


@dataclass(frozen=True)
class Prose:
    """Markdown. Its `role`, if any, is a key of `PANELS`, "data" or "reference"."""

    markdown: str
    role: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class Heading:
    level: int
    markdown: str
    label: str | None = None


@dataclass(frozen=True)
class Equation:
    latex: str
    label: str | None = None


@dataclass(frozen=True)
class Code:
    """A cell's source (`is_cell`), its printed output, or a listing in the text."""

    text: str
    language: str
    is_cell: bool = False


@dataclass(frozen=True)
class NumberedFigure:
    label: str
    caption: str
    alt: str
    svg: str
    interactive: dict[str, Any] | None
    main: bool = False


@dataclass(frozen=True)
class NumberedTable:
    label: str
    caption: str
    table: str
    main: bool = False


@dataclass(frozen=True)
class Card:
    """A chapter on the landing page: its question, and one of its figures."""

    page: str
    question: str
    summary: str
    figure: NumberedFigure


@dataclass(frozen=True)
class WorkedSolution:
    """The answer to the exercise of this number: text, code and what the code showed."""

    blocks: list[Block]
    exercise: str = ""


@dataclass(frozen=True)
class Opening:
    """What a report opens with. It stays together, and the evidence starts on a new page."""

    blocks: list[Block]


Block = (
    Prose
    | Heading
    | Equation
    | Code
    | NumberedFigure
    | NumberedTable
    | Card
    | WorkedSolution
    | Opening
)


@dataclass(frozen=True)
class Document:
    """A page, ready to be written. Labels that it lacks are looked for in the page `parent`."""

    name: str
    title: str
    blocks: list[Block]
    numbered: bool = False
    parent: str | None = None
    is_printed: bool = True

    @property
    def every_block(self) -> list[Block]:
        """Its blocks, with those of an answer or a solution in their place."""
        return [one for block in self.blocks for one in getattr(block, "blocks", [block])]

    @property
    def labels(self) -> list[str]:
        """The labels that its blocks define."""
        return [label for one in self.every_block if (label := getattr(one, "label", None))]
