"""A batch's index: its runs side by side, as a page and as a spreadsheet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from citybook.common.markup import escape
from citybook.publish.blocks import Block, Document, Heading, NumberedFigure, NumberedTable, Prose
from citybook.publish.single_report import write_single_page
from citybook.publish.staging import stage_report
from citybook.report import style
from citybook.report.tables import Column, markdown_table, write_csv
from citybook.report.text import link, plural

_MOST_BARS, _MOST_PANELS, _PANELS_ACROSS = 60, 8, 2


@dataclass(frozen=True)
class IndexRow:
    """One run: its recorded `values` and the `headlines` among them, or its `error`."""

    name: str
    chapter: str
    report: str
    values: dict[str, Any]
    headlines: list[dict[str, Any]]
    error: str = ""


def write_index(title: str, rows: Sequence[IndexRow], folder: Path, scratch: Path) -> None:
    """Write `index.html`, which compares the headlines, and `summary.csv`, with every value."""
    finished, failed = [row for row in rows if not row.error], [row for row in rows if row.error]
    chapters = dict.fromkeys(row.chapter for row in finished)
    blocks: list[Block] = []
    for chapter in chapters:
        if len(chapters) > 1:
            blocks.append(Heading(2, escape(chapter.replace("-", " ").capitalize())))
        blocks += _comparison(chapter, [row for row in finished if row.chapter == chapter])
    blocks.append(Prose("Every recorded value is in [summary.csv](summary.csv)."))
    if failed:
        items = (f"- **{escape(row.name)}**: {escape(row.error)}" for row in failed)
        blocks += [Heading(2, "Runs that failed"), Prose("\n".join(items))]
    document = Document("index", title, blocks)
    stage_report(document, scratch / "index")
    subtitle = plural(len(rows), "run") + (f", of which {len(failed)} failed" if failed else "")
    metadata = {"title": title, "subtitle": subtitle}
    write_single_page(document, scratch / "index", metadata, folder / "index.html")
    about = pd.DataFrame([{"run": r.name, "chapter": r.chapter, "error": r.error} for r in rows])
    values = pd.DataFrame(
        [{k: v for k, v in row.values.items() if not isinstance(v, list | dict)} for row in rows]
    )
    values = values.rename(columns={name: f"{name}_value" for name in about})
    write_csv(about.join(values), folder / "summary.csv")


def _comparison(chapter: str, rows: Sequence[IndexRow]) -> Iterator[Block]:
    # Values are compared by label, which holds their unit: the same name may have another.
    labelled = [{one["label"]: row.values[one["name"]] for one in row.headlines} for row in rows]
    values = pd.DataFrame(labelled, dtype=float).dropna(axis=1, how="all")
    shares = {one["label"] for row in rows for one in row.headlines if one["percent"]}
    columns = {
        label: Column(label, 1, percent=True) if label in shares else Column(label)
        for label in values.columns
    }
    runs = [link(row.name, quote(row.report)) for row in rows]
    table = markdown_table(values.assign(**{"": runs}), {"": Column("Run")} | columns)
    yield NumberedTable(
        f"tbl-{chapter}", "The headlines of each run. Its name leads to its report.", table
    )
    if columns:
        yield _chart(chapter, values.set_axis([row.name for row in rows]), columns)


def _chart(chapter: str, values: pd.DataFrame, columns: dict[str, Column]) -> NumberedFigure:
    shown = values.iloc[:_MOST_BARS, :_MOST_PANELS]
    across = min(shown.shape[1], _PANELS_ACROSS)
    down = -(-shown.shape[1] // across)
    with style.book_style():
        height = down * (0.55 + 0.24 * len(shown))
        figure, grid = style.new_figure(down, across, height=height, sharey=True, squeeze=False)
        for axes in grid.flat[shown.shape[1] :]:
            axes.set_visible(False)
        for axes, label in zip(grid.flat, shown.columns, strict=False):
            bars = axes.barh(range(len(shown)), shown[label].fillna(0), 0.65)
            texts = pd.Series(columns[label].cells(values[label]), values.index)
            axes.bar_label(
                bars, texts.where(values[label].notna(), "no value")[: len(shown)], padding=3
            )
            axes.set(title=style.label(label, 38), xticks=[], ylim=(len(shown) - 0.5, -0.5))
            axes.set_yticks(range(len(shown)), [style.label(n, lines=1) for n in shown.index])
            axes.margins(x=0.3)
            axes.spines["bottom"].set_visible(False)
    caption = "The same values as bars, each headline on a scale of its own."
    if shown.shape != values.shape:
        caption += f" The first {len(shown)} runs and {shown.shape[1]} headlines are drawn."
    alt = f"Bars that compare the runs by: {'; '.join(shown.columns)}."
    return NumberedFigure(f"fig-{chapter}", caption, alt, style.render(figure)[0], None)
