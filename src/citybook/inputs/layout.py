"""Find the table inside a sheet or a delimited file: its separator, header and totals row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from citybook.common.errors import InputError

Rows = Sequence[Sequence[str]]

_SEPARATORS = ",;\t|"
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]+")


@dataclass(frozen=True)
class Layout:
    """The data follow `rows_above` rows. `totals` is the last row, if it sums the others."""

    header: list[str]
    rows_above: int
    has_units: bool
    totals: list[str] | None


def split_rows(text: str, separator: str) -> list[list[str]]:
    """The text's records, with the spaces around each field removed."""
    lines = io.StringIO(text.replace("\0", ""), newline=None)
    records = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in records]


def find_separator(text: str) -> str:
    """The separator that gives most lines the same number of fields, the header included."""

    def merit(separator: str) -> tuple[bool, int, int]:
        rows = [row for row in split_rows(text, separator)[:200] if any(row)]
        width, lines = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        # Decimal commas split every line evenly too, but not the header.
        has_header = any(
            1 < len(row) >= width / 2 and not any(map(_NUMBER.fullmatch, row[:2]))
            for row in rows[:10]
        )
        return width > 1 and has_header, lines, width

    best = max(_SEPARATORS, key=merit)
    return best if merit(best)[0] else ","


def find_layout(head: Rows, tail: Rows, name: str) -> Layout:
    """Locate the header among the first rows, and any totals row at the end of the last ones."""
    filled = [sum(map(bool, row)) for row in head]
    if not any(filled):
        raise InputError(f"{name} is empty.")
    usual = Counter(count for count in filled[:200] if count).most_common()
    width = max(count for count, rows in usual if rows >= usual[0][1] / 2)
    header_index = next(
        index
        for index, (row, count) in enumerate(zip(head, filled, strict=True))
        if count > width / 2 and (count >= width or not row[0].startswith("#"))
    )
    header = list(head[header_index])
    if all(_NUMBER.fullmatch(cell) for cell in header if cell):
        raise InputError(f"{name} has no header: its first row holds numbers. Name the columns.")
    body = head[header_index + 1 :]
    has_units = len(body) > 2 and _is_units_row(body[0], body[1:20])
    return Layout(header, header_index + 1 + has_units, has_units, _totals_row(body, tail))


def _is_units_row(row: Sequence[str], below: Rows) -> bool:
    """Whether it holds only short words, such as "km" or "-", and only above numbers."""

    def is_unit(column: int) -> bool:
        values = [other[column] for other in below if any(other[column : column + 1])]
        is_word = re.fullmatch(r"\D{1,12}", row[column]) and row[column].lower() != "na"
        return bool(is_word and values and all(map(_NUMBER.fullmatch, values)))

    return any(row) and all(is_unit(column) for column, cell in enumerate(row) if cell)


def _totals_row(head: Rows, tail: Rows) -> list[str] | None:
    rows = [list(row) for row in tail if any(row)]
    if len(rows) < 3:
        return None
    column, label = next((index, cell) for index, cell in enumerate(rows[-1]) if cell)
    others = [row for row in (*head, *rows) if list(row) != rows[-1]]
    is_a_name = any(len(row) > column and row[column] == label for row in others)
    return rows[-1] if _TOTALS.fullmatch(label) and not is_a_name else None
