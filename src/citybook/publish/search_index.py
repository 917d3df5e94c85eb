"""A Sphinx extension that indexes the site by section, for `assets/search.js`.

Sphinx's own search leads to the top of a page, and needs a web server for its excerpts.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docutils import nodes

_NOT_WORDS = (nodes.section, nodes.raw, nodes.math_block, nodes.comment)


def setup(app: Any) -> dict[str, bool]:
    pages: dict[str, list[dict[str, str]]] = {}

    def read(_app: Any, page: nodes.document, name: str) -> None:
        sections = list(page.findall(nodes.section))
        pages[name] = [
            {
                "page": sections[0][0].astext(),
                "title": section[0].astext(),
                "link": f"{name}.html#{section['ids'][0]}",
                "text": " ".join("".join(_words(sorted(section[1:], key=_is_code))).split()),
            }
            for section in sections
            if section["ids"][0] != "downloads"
        ]

    def write(_app: Any, _error: object) -> None:
        index = json.dumps([section for name in sorted(pages) for section in pages[name]])
        Path(app.outdir, "searchindex.js").write_text(f"search({index});\n", encoding="utf-8")

    app.connect("doctree-resolved", read)
    app.connect("build-finished", write)
    return {"parallel_read_safe": True}


def _is_code(node: nodes.Node) -> bool:
    return isinstance(node, nodes.literal_block)  # prose makes the better excerpt


def _words(children: list[nodes.Node]) -> Iterator[str]:
    for child in children:
        if isinstance(child, nodes.Text):
            yield child.astext()
        elif isinstance(child, nodes.math):
            yield re.sub(r"\\(math|text|operator)[a-z]*|[\\{}]", "", child.astext())
        elif not isinstance(child, _NOT_WORDS):
            yield from _words(child.children)
            yield "" if isinstance(child, nodes.Inline) else " "
