"""Citations are links to `#cite-KEY`. Pandoc words the entries once, for every format."""

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from citybook.common.errors import BuildError, nearest
from citybook.common.markup import MIME_TYPE
from citybook.common.resources import book_root
from citybook.publish.programs import pandoc

_CITATION = re.compile(r"(?<!\\)\]\(#cite-([\w-]+)\)")
_ENTRY = re.compile(r'<div id="ref-([\w-]+)"[^>]*>\s*(.*?)\s*</div>', re.DOTALL)


def cited(markdown: str) -> set[str]:
    """The keys that the text cites."""
    return set(_CITATION.findall(markdown))


def reference_list(keys: Iterable[str]) -> str:
    """These entries as Markdown paragraphs with anchors, in alphabetical order."""
    wanted, entries = set(keys), entries_of_the_book()
    for key in sorted(wanted - entries.keys()):
        raise BuildError(f'The bibliography has no entry "{key}". {nearest(key, entries)}')
    listed = (f'<a id="cite-{key}"></a>{entry}' for key, entry in entries.items() if key in wanted)
    return "\n\n".join(listed)


def notebook_citations(notebook: NotebookNode) -> set[str]:
    """The keys that an executed notebook cites, in its text or its computed sentences."""
    texts = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    for cell in notebook.cells:
        contents = (output.get("data", {}).get(MIME_TYPE, {}) for output in cell.get("outputs", []))
        texts += [content.get("markdown", "") for content in contents]
    return cited("\n".join(texts))


def references_cell(notebook: NotebookNode) -> NotebookNode | None:
    """A closing section that lists what an executed notebook cites."""
    if not (keys := notebook_citations(notebook)):
        return None
    source = f"## References\n\n{reference_list(keys)}"
    return new_markdown_cell(source, id="references", metadata={"tags": ["references"]})


def entries_of_the_book() -> dict[str, str]:
    """Every entry as Markdown, by key."""
    return _entries(book_root() / "chapters" / "references")


@cache
def _entries(folder: Path) -> dict[str, str]:
    files = [str(path) for path in sorted(folder.glob("*.bib"))]
    metadata = f"---\nnocite: '@*'\nbibliography: {json.dumps(files)}\n---\n"
    written = pandoc("--citeproc", "--to=commonmark", "--wrap=none", text=metadata)
    return {key: re.sub(r"</?span[^>]*>", "", entry) for key, entry in _ENTRY.findall(written)}
