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
    """Markdown. Its `role`, if any, is a key of `PANELS`, "data", "solution" or "reference"."""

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
class Figure:
    label: str
    caption: str
    alt: str
    svg: str
    interactive: dict[str, Any] | None
    main: bool = False


@dataclass(frozen=True)
class Table:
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
    figure: Figure


Block = Prose | Heading | Equation | Code | Figure | Table | Card


@dataclass(frozen=True)
class Document:
    """A page, ready to be written. Labels that it lacks are looked for in the page `parent`."""

    name: str
    title: str
    blocks: list[Block]
    numbered: bool = False
    parent: str | None = None

    @property
    def labels(self) -> list[str]:
        """The labels that its blocks define."""
        return [label for block in self.blocks if (label := getattr(block, "label", None))]
