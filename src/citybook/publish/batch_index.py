"""A batch's index: its runs side by side, as a page and as a spreadsheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from citybook.common.markup import escape
from citybook.publish.blocks import Block, Document, Heading, Prose
from citybook.publish.single_page import write_single_page
from citybook.publish.staging import stage
from citybook.report.tables import Column, markdown_table, write_csv
from citybook.report.text import link, plural

_HEADLINE_VALUES = 6


@dataclass(frozen=True)
class IndexRow:
    name: str
    chapter: str
    report: str
    values: dict[str, Any]
    error: str

    @property
    def scalars(self) -> dict[str, Any]:
        return {k: value for k, value in self.values.items() if not isinstance(value, list | dict)}


def write_index(title: str, rows: Sequence[IndexRow], folder: Path, scratch: Path) -> None:
    """Write `index.html`, with each chapter's first values, and `summary.csv`, with them all."""
    finished, failed = [row for row in rows if not row.error], [row for row in rows if row.error]
    blocks: list[Block] = [Prose("Every recorded value is in [summary.csv](summary.csv).")]
    for chapter in dict.fromkeys(row.chapter for row in finished):
        own = [row for row in finished if row.chapter == chapter]
        blocks += [Heading(2, escape(_in_words(chapter))), Prose(_comparison(own))]
    if failed:
        items = (f"- **{escape(row.name)}**: {escape(_gist(row.error))}" for row in failed)
        blocks += [Heading(2, "Runs that failed"), Prose("\n".join(items))]
    document = Document("index", title, blocks)
    stage([document], scratch / "index")
    metadata = {"title": title, "subtitle": f"{plural(len(rows), 'run')}, {len(failed)} failed"}
    write_single_page(document, scratch / "index", metadata, folder / "index.html")
    about = pd.DataFrame([{"run": r.name, "chapter": r.chapter, "error": r.error} for r in rows])
    values = pd.DataFrame([row.scalars for row in rows])
    write_csv(about.join(values, rsuffix="_value"), folder / "summary.csv")


def _comparison(rows: Sequence[IndexRow]) -> str:
    values = pd.DataFrame([row.scalars for row in rows]).dropna(axis=1, how="all")
    columns: dict[str, Column | str] = {"": "Run"}
    columns |= {name: _in_words(name) for name in values.columns[:_HEADLINE_VALUES]}
    values[""] = [link(row.name, quote(row.report)) for row in rows]
    return markdown_table(values, columns)


def _in_words(name: str) -> str:
    words = re.sub("[-_]", " ", name).capitalize()
    return re.sub(r"(?i)\b(aic|auc|rmse)\b", lambda word: word[0].upper(), words)


def _gist(error: str) -> str:
    """Where it failed and why, without the traceback between."""
    lines = error.strip().splitlines() or [""]
    return " ".join(dict.fromkeys([lines[0], lines[-1]]))
