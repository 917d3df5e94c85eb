"""Find the table inside a sheet or a delimited file: its separator, header, totals and notes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from citybook.common.errors import InputError
from citybook.inputs.numbers import NO_VALUE

TOTAL = r"(.* |sub-?)?totals?:?"
"""In lower case, a label that can hardly be a name."""
PERHAPS_TOTAL = rf"{TOTAL}|(sub)?totals? .*|(all|sum|summe|gesamt|totale|totaal):?"

_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_NOTE = re.compile(r"(data )?(sources?|notes?) ?:", re.IGNORECASE)
_FOOTNOTE = re.compile(r"```|#+ |\*+ ?\w|©")

Cells = Sequence[Sequence[str]]


@dataclass(frozen=True)
class TableLayout:
    """The data follow `rows_above` rows. Among them stand `notes`, known by their first cells.

    `labelled` has the rows that may be totals, and `ends_in_total` says that the last row is one.
    """

    header: list[str]
    rows_above: int
    has_units: bool
    repeats_header: bool
    notes: list[str]
    labelled: list[Sequence[str]]
    ends_in_total: bool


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


def find_layout(head: Cells, tail: Cells, name: str) -> TableLayout:
    """Lay out a file from its first rows and, if those are not all of it, its last ones."""
    if not any(map(any, head)):
        raise InputError(f"{name} is empty.")
    header_index = _find_header(head[:200])
    header, body = list(head[header_index]), head[header_index + 1 :]
    if all(_NUMBER.fullmatch(cell) for cell in header if cell) and header[0]:
        raise InputError(f"{name} has no header: its first row holds numbers. Name the columns.")
    has_units = len(body) > 2 and _is_units_row(body[0], body[1:20])
    rows = [row for row in (*body[has_units:], *tail) if any(row)]
    if len(rows) > 1 and all(len(row) == len(header) + 1 and row[-1] for row in rows[:20]):
        raise InputError(
            f"{name}: the header is one name short of the rows. If the first column holds row "
            "names, as R writes them, add a name for it at the start of the header."
        )
    notes = _notes(rows, len(header))
    rows = [row for row in rows if row[0] not in notes]
    labels = {cell for cell in {c for row in rows for c in row} if is_label(cell, PERHAPS_TOTAL)}
    labelled = [row for row in rows if not labels.isdisjoint(row)]
    ends_in_total = len(rows) > 2 and labelled == rows[-1:]
    ends_in_total = ends_in_total and is_label(next(filter(None, rows[-1])), f"{TOTAL}|sum:?")
    return TableLayout(
        header,
        header_index + 1 + has_units,
        has_units,
        len(header) > 1 and header in rows,
        notes,
        labelled,
        ends_in_total,
    )


def is_label(cell: str, pattern: str) -> bool:
    """Whether the whole cell is such a label, in any case."""
    return bool(re.fullmatch(pattern, cell.lower()))


def _find_header(rows: Cells) -> int:
    """The first row that fills over half of the table's width, and is not a title."""
    filled = [sum(map(bool, row)) for row in rows]
    width = max((n for n, times in Counter(filled).items() if n and times > 1), default=max(filled))
    # The first of two columns may have no name.
    least = [0 if width == 2 and row and not row[0] else width / 2 for row in rows]
    wide = [index for index, count in enumerate(filled) if count > least[index]]
    for index in wide[:-1]:
        row = rows[index]
        below, *rest = (later for later in rows[index + 1 :] if any(later))
        is_comment = row[0].startswith("#") and filled[index] < width
        is_odd = filled[index] < width or any(cell[:1].isdigit() or ":" in cell for cell in row)
        stands_apart = is_odd or not any(rows[index + 1])
        if not (is_comment or (stands_apart and _heads_numbers(below, rest[:20], width))):
            return index
    return wide[-1]


def _heads_numbers(row: Sequence[str], below: Cells, width: int) -> bool:
    """Whether a row is all words, though the rows below it hold numbers or dates."""
    words = [cell for cell in row if cell.lower() not in NO_VALUE and re.match(r"[^\W\d]", cell)]
    has_numbers = sum(any(re.match(r"-?\d", cell) for cell in other) for other in below)
    return len(words) == sum(map(bool, row)) >= width and has_numbers > len(below) / 2


def _is_units_row(row: Sequence[str], below: Cells) -> bool:
    """Whether it holds only short words, such as "km" or "-", and only above numbers."""

    def is_unit(column: int) -> bool:
        values = [other[column] for other in below if any(other[column : column + 1])]
        is_word = re.fullmatch(r"\D{1,12}", row[column]) and row[column].lower() != "na"
        return bool(is_word and values and all(map(_NUMBER.fullmatch, values)))

    return any(row) and all(is_unit(column) for column, cell in enumerate(row) if cell)


def _notes(rows: Cells, width: int) -> list[str]:
    """The first cells of comments, and of the closing rows from the first that is prose."""
    full = [row for row in rows if any(row[1:]) and not _NOTE.match(row[0])]
    most_spaces = max((row[0].count(" ") for row in full), default=99)
    closing = 0
    for back, row in enumerate(reversed(rows[1:]), 1):
        alone = not any(row[1:])
        is_prose = _FOOTNOTE.match(row[0]) or (width > 1 and row[0].count(" ") > most_spaces)
        if _NOTE.match(row[0]) or (alone and is_prose):
            closing = back
        elif not alone or width == 1:
            break
    comments = [row for row in rows if row[0].startswith("# ") and not any(row[1:])]
    return [row[0] for row in (*comments, *rows[len(rows) - closing :]) if row[0]]
