"""Present one file or frame to DuckDB as a relation with the columns c0, c1, ..."""

import csv
import glob
import gzip
import io
import re
import shutil
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, cast

import duckdb
import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing, nearest
from citybook.inputs import layout
from citybook.inputs.numbers import is_ambiguous, number_sql, proven_marks, quote, readings
from citybook.inputs.sources import Dialect

SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")
SHAPE_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".fgb", ".kml", ".kmz", ".gml")

_SAMPLE_BYTES = 100_000
_LARGE_BYTES = 20_000_000


@dataclass(frozen=True)
class TablePart:
    """`relation` has one column for each of `columns`; `keep` is false for rows that hold no data.

    `overflow` is true for a row with more values than the header has names. `passed_over` counts
    the rows that are not kept, by reason. Each row of the file gives `repeats` of the relation.
    """

    name: str
    relation: str
    columns: list[str]
    types: list[str]
    first_row: int = 1
    separator: str | None = None
    keep: str = "true"
    overflow: str = "false"
    passed_over: dict[str, int] = field(default_factory=dict)
    repeats: int = 1

    def stacked(self, kept: list[int], spread: list[int], names: list[str]) -> TablePart:
        """The columns `kept`, and two more with a heading and a value from those `spread`."""
        headings = ", ".join(quote(self.columns[index]) for index in spread)
        values = ", ".join(f"CAST(c{index} AS VARCHAR)" for index in spread)
        cells = [*(f"c{index}" for index in kept), f"unnest([{headings}])", f"unnest([{values}])"]
        aliases = ", ".join(f"c{index}" for index in range(len(cells)))
        relation = f"SELECT {self.keep}, {self.overflow}, {', '.join(cells)} FROM {self.relation}"
        return replace(
            self,
            relation=f"({relation}) AS stacked(kept, shifted, {aliases})",
            columns=names,
            types=[*(self.types[index] for index in kept), "VARCHAR", "VARCHAR"],
            keep="kept",
            overflow="shifted",
            repeats=len(spread),
        )


def open_part(
    path: Path, database: duckdb.DuckDBPyConnection, dialect: Dialect, scratch: Path
) -> TablePart:
    """Open a delimited, spreadsheet or Parquet file. Rewritten copies go under `scratch`."""
    suffix = path.suffix.lower()
    try:
        if suffix in PARQUET_SUFFIXES:
            reader = f"read_parquet({quote(glob.escape(str(path)))}, hive_partitioning = false)"
            return _typed_part(path.name, reader, database)
        if suffix in SHEET_SUFFIXES:
            sheet = _sheet_as_csv(path, dialect.sheet, scratch)
            return _delimited_part(sheet, path.name, database, scratch)
        if suffix == ".zip":
            return open_part(_only_member(path, scratch), database, dialect, scratch)
        readable = _as_utf8(path, dialect.encoding, scratch) if dialect.encoding else path
        return _delimited_part(readable, path.name, database, scratch)
    except UnicodeError:
        raise encoding_error(path.name, dialect.encoding) from None
    except (OSError, EOFError, csv.Error, zipfile.BadZipFile, duckdb.Error) as error:
        if "unicode" in str(error).lower():
            raise encoding_error(path.name, dialect.encoding) from None
        raise InputError(f"{path.name} cannot be read: {str(error).splitlines()[0]}") from None


def frame_part(frame: pd.DataFrame, name: str, database: duckdb.DuckDBPyConnection) -> TablePart:
    """Open a frame's columns, less any geometry."""
    plain = pd.DataFrame(frame.loc[:, [str(dtype) != "geometry" for dtype in frame.dtypes]])
    columns = [str(column) for column in plain.columns]
    plain = plain.set_axis([f"c{index}" for index in range(len(columns))], axis=1)
    # DuckDB needs a column to know how many rows there are.
    database.register("frame", plain.reset_index(drop=True).assign(filler=True))
    types = [str(kind) for kind in database.sql("FROM frame").types[:-1]]
    return TablePart(name, "frame", columns, types)


def encoding_error(name: str, encoding: str | None) -> InputError:
    """The message for bytes that are not text in the expected encoding."""
    return InputError(
        f"{name} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding in the "
        'parameter "encoding" (Excel writes cp1252 in Western Europe and the Americas, or utf-16).'
    )


def _typed_part(name: str, reader: str, database: duckdb.DuckDBPyConnection) -> TablePart:
    described = database.sql(f"FROM {reader}")
    aliases = ", ".join(f"c{index}" for index in range(len(described.columns)))
    types = [str(kind) for kind in described.types]
    return TablePart(name, f"{reader} AS part({aliases})", described.columns, types)


def _delimited_part(
    path: Path, name: str, database: duckdb.DuckDBPyConnection, scratch: Path
) -> TablePart:
    head, tail = _ends(path)
    if len(set(re.findall(r"\r\n|\r|\n", head + tail))) > 1:
        path = _as_utf8(path, "utf-8", scratch)  # DuckDB wants one kind of line end
    separator = layout.find_separator(head)
    first_rows = layout.split_rows(head, separator)
    found = layout.find_layout(first_rows, layout.split_rows(tail, separator), name)
    width = len(found.header)
    # Spare columns take trailing separators, and reveal a row that a stray separator has shifted.
    spare = range(width, max(map(len, first_rows)) + 1)
    columns = ", ".join(f"'c{index}': 'VARCHAR'" for index in range(spare.stop))
    # DuckDB cannot pad rows in parallel if a quoted field holds a line break.
    if breaks := _has_break_in_quotes(path):
        _require_closed_quotes(path, name, separator)
    if width == 1:
        path = _with_blanks_marked(path, found.notes, scratch)
    parallel = path.stat().st_size > _LARGE_BYTES and not breaks
    relation = (
        f"read_csv({quote(glob.escape(str(path)))}, auto_detect = false, header = false, "
        f"skip = {found.rows_above}, delim = {quote(separator)}, quote = '\"', escape = '\"', "
        f"columns = {{{columns}}}, null_padding = true, parallel = {parallel}, "
        f"compression = '{'gzip' if _is_gzip(path) else 'none'}', hive_partitioning = false)"
    )
    keep = _any_filled(range(width)) if width > 1 else "true"
    passed_over = {"rows of units": 1} if found.has_units else {}
    for reason, condition in _asides(found, relation, database).items():
        sql = f"SELECT count(*) FROM {relation} WHERE {keep} AND {condition}"
        passed_over[reason] = database.sql(sql).fetchall()[0][0]
        keep += f" AND NOT coalesce({condition}, false)"
    return TablePart(
        name,
        relation,
        found.header,
        ["VARCHAR"] * width,
        first_row=found.rows_above + 1,
        separator=separator,
        keep=keep,
        overflow=_any_filled(spare),
        passed_over=passed_over,
    )


def _asides(
    found: layout.TableLayout, relation: str, database: duckdb.DuckDBPyConnection
) -> dict[str, str]:
    """The conditions for the rows that are not data, by reason."""
    asides, width = {}, len(found.header)
    if found.notes:
        asides["notes and comments"] = (
            f"list_contains([{', '.join(map(quote, found.notes))}], trim(c0))"
        )
    if found.repeats_header:
        same = (f"trim(c{i}) = {quote(cell)}" for i, cell in enumerate(found.header) if cell)
        asides["repeated headers"] = f"({' AND '.join(same)})"
    cells = [(i, cell) for row in found.labelled for i, cell in enumerate(row[:width])]
    # The plainer labels are tried alone too, in case "All" or "Total Wine" is a name.
    for pattern in (layout.PERHAPS_TOTAL, layout.TOTAL) if cells else ():
        labelled = sorted({i for i, cell in cells if layout.is_label(cell, pattern)})
        tests = (f"regexp_full_match(lower(trim(c{i})), {quote(pattern)})" for i in labelled)
        is_total = f"coalesce({' OR '.join(tests) or 'false'}, false)"
        if found.ends_in_total or _adds_up(is_total, cells, relation, database):
            return asides | {"rows of totals": is_total}
    return asides


def _adds_up(
    is_total: str, cells: list[tuple[int, str]], relation: str, database: duckdb.DuckDBPyConnection
) -> bool:
    """Whether in some column these rows sum to the rest, once for each level of subtotals."""
    marks = proven_marks(cell for _, cell in cells) or ["point", "comma"]
    columns = {index for index, cell in cells if readings(cell)}
    sums = "".join(f", sum({number_sql(f'c{i}', mark)})" for i in columns for mark in marks)
    groups = database.sql(
        f"SELECT {is_total}, count(*) {sums} FROM {relation} GROUP BY 1 ORDER BY 1"
    )
    rows = np.array(groups.fetchall(), dtype=float)
    if len(rows) < 2 or rows[1, 1] >= rows[0, 1]:
        return False
    levels = rows[1, 2:] / np.where(rows[0, 2:] == 0, np.nan, rows[0, 2:])
    return bool(np.isclose(levels[:, None], [1, 2, 3], rtol=1e-3).any())


def _with_blanks_marked(path: Path, notes: list[str], scratch: Path) -> Path:
    """In a table of one column an empty line is a missing value, which DuckDB would skip."""
    copy = Path(mkdtemp(dir=scratch)) / "column.csv"
    with io.TextIOWrapper(_open(path), "utf-8-sig") as lines:
        text = lines.read().rstrip("\n")
    for note in notes:
        text = re.sub(rf"\n+(?=.?{re.escape(note)})", "\n", text)
    copy.write_text(re.sub(r"(?m)^$", '""', text), encoding="utf-8", newline="")
    return copy


def _any_filled(columns: range) -> str:
    filled = " OR ".join(f"trim(c{index}) <> ''" for index in columns)
    return f"CASE WHEN c{columns[0]} >= '!' THEN true ELSE {filled} END"  # trimming is slow


def _has_break_in_quotes(path: Path) -> bool:
    quotes_before = 0
    with _open(path) as file:
        while block := file.read(1 << 22):
            if quotes_before % 2 or b'"' in block:
                codes = np.frombuffer(block, np.uint8)
                quotes, breaks = np.flatnonzero(codes == 34), np.flatnonzero(codes == 10)
                if ((quotes_before + np.searchsorted(quotes, breaks)) % 2).any():
                    return True
                quotes_before += len(quotes)
    return quotes_before % 2 == 1


def _require_closed_quotes(path: Path, name: str, separator: str) -> None:
    """DuckDB would let a quotation mark that is never closed swallow the rest of the file."""
    with io.TextIOWrapper(_open(path), "utf-8-sig", newline="") as lines:
        records, line = csv.reader(lines, delimiter=separator, strict=True), 0
        try:
            for _ in records:
                line = records.line_num
        except csv.Error:
            raise InputError(f"{name}: row {line + 1} has an unmatched quotation mark.") from None


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if _is_gzip(path) else path.open("rb")


def _ends(path: Path) -> tuple[str, str]:
    """Whole lines from the start and the rest's end. That of a long gzip file is too far off."""
    with _open(path) as file:
        head, tail = file.read(_SAMPLE_BYTES), b""
        if len(head) == _SAMPLE_BYTES:
            head = b"".join(head.splitlines(keepends=True)[:-1])
            if not _is_gzip(path) or path.stat().st_size < _LARGE_BYTES:
                file.seek(max(file.seek(0, 2) - _SAMPLE_BYTES // 10, len(head) - 1))
                tail = b"".join(file.read().splitlines(keepends=True)[1:])
    return head.decode("utf-8-sig"), tail.decode("utf-8-sig")


def _as_utf8(path: Path, encoding: str, scratch: Path) -> Path:
    copy = Path(mkdtemp(dir=scratch)) / "utf-8.csv"
    opener = gzip.open if _is_gzip(path) else open
    with (
        opener(path, "rt", encoding=encoding) as source,
        copy.open("w", encoding="utf-8") as target,
    ):
        shutil.copyfileobj(source, target)
    return copy


def _only_member(path: Path, scratch: Path) -> Path:
    with zipfile.ZipFile(path) as archive:
        members = archive_members(archive.namelist())
        if len(members) != 1:
            raise InputError(f"{path.name} holds {listing(members)}. Unpack it and name the files.")
        return Path(archive.extract(members[0], mkdtemp(dir=scratch)))


def archive_members(names: Iterable[str]) -> list[str]:
    """An archive's files, without folders and the litter that macOS adds."""
    return [n for n in names if not n.endswith("/") and not Path(n).name.startswith(".")]


def _sheet_as_csv(path: Path, sheet: str | None, scratch: Path) -> Path:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
    except CalamineError as error:
        raise InputError(f"{path.name} cannot be read as a spreadsheet: {error}") from None
    sheets = {n: book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names}
    names = [name for name, cells in sheets.items() if cells.height]
    if not names:
        raise InputError(f"{path.name} is empty.")
    if sheet not in names:  # beside a table, a sheet of one column holds notes
        names = [name for name in names if sheets[name].width > 1] or names
    if len(names) > 1 and sheet not in names:
        advice = nearest(sheet or "", names)
        raise InputError(f'{path.name} has several sheets: set the parameter "sheet". {advice}')
    rows = sheets[sheet if sheet in names else names[0]].to_python(skip_empty_area=False)
    copy = Path(mkdtemp(dir=scratch)) / "sheet.csv"
    with copy.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_cell_text(cell) for cell in row] for row in rows)
    return copy


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    # A fourth place shows that 1.234 is not a thousand.
    return str(int(cell)) if cell.is_integer() else str(cell) + "0" * is_ambiguous(str(cell))
