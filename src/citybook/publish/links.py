"""Resolve the links between labels and pages. A link that leads nowhere fails the build."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from citybook.common.errors import BuildError, nearest
from citybook.publish.blocks import Document

NUMBERED = {"fig": "Figure", "tbl": "Table", "eq": "Equation"}

# Escapes, code and mathematics are matched only so that they are passed over.
_LINK = re.compile(
    r"""\\. | (?P<ticks>`+).+?(?<!`)(?P=ticks)(?!`) | \$[^$]+\$
      | \[(?P<text>(?:\\.|[^\[\]\\])*)\]\((?:(?P<page>[\w-]+)\.md)?(?:\#(?P<label>[\w-]+))?\)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Link:
    """A link's own words, and where it leads: a label of a page, or the page itself."""

    text: str
    page: str
    label: str | None

    @property
    def target(self) -> str:
        return qualified(self.page, self.label)

    @property
    def noun(self) -> str | None:
        """The word before its number, if it leads to something numbered."""
        return NUMBERED.get(self.target.split("-")[0])


def qualified(page: str, label: str | None) -> str:
    """A label made unique across the book. Its kind stays in front, where Quarto looks."""
    if label is None:
        return f"page-{page}"
    kind, _, name = label.partition("-")
    return f"{kind}-{page}-{name}".lower().replace("_", "-")


class Links:
    """Knows every label of the documents that are published together."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._labels = {document.name: document.labels for document in documents}
        for name, labels in self._labels.items():
            if repeated := [label for label in labels if labels.count(label) > 1]:
                raise BuildError(f'{name} defines the label "{repeated[0]}" twice.')

    def rewrite(self, markdown: str, document: Document, write: Callable[[Link], str]) -> str:
        """The text with each internal link as `write` gives it."""

        def replace(match: re.Match[str]) -> str:
            if match["text"] is None:
                return match[0]
            page, label = match["page"] or document.name, match["label"]
            if page not in self._labels:
                if len(self._labels) == 1:
                    return match["text"]  # a single report has no other pages to lead to
                raise BuildError(f'{document.name} links to "{page}.md", which is not a page.')
            if label and label not in self._labels[page]:
                if len(self._labels) == 1 and label.startswith(("eq-", "sec-")):
                    return match["text"]  # it is in the teaching, which a report leaves out
                if not document.parent or label not in self._labels.get(document.parent, []):
                    advice = nearest(label, self._labels[page])
                    raise BuildError(f'{document.name} has a broken reference, "{label}". {advice}')
                page = document.parent
            return write(Link(match["text"], page, label))

        return _LINK.sub(replace, markdown)
