"""Read typed columns from one or many tables, whole or as a stream larger than memory."""

import copy
import shutil
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from citybook.common.errors import InputError
from citybook.inputs import numbers, times
from citybook.inputs.columns import matching, position
from citybook.inputs.fields import Fault, Field, Number, RawColumn, Time, date_format, time_basis
from citybook.inputs.parts import SHAPE_SUFFIXES, TablePart, encoding_error, frame_part, open_part
from citybook.inputs.sources import Dialect, Source, expand

_SAMPLE_ROWS = 2_000
_MEMORY_LIMIT = "600MB"


def connect(**settings: Any) -> duckdb.DuckDBPyConnection:
    """A database of its own, in memory, that works in UTC and downloads nothing."""
    # The optimiser would hoist the slow reading of untidy values out of the branch that skips it.
    settings |= {"memory_limit": _MEMORY_LIMIT, "disabled_optimizers": "common_subexpressions"}
    database = duckdb.connect(config=settings | {"autoinstall_known_extensions": False})
    database.execute("SET TimeZone = 'UTC'")
    # In Jupyter the bar is off already, and touching the setting is an error.
    if database.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
        database.execute("SET enable_progress_bar = false")
    return database


class _Scratch:
    """A temporary folder that lasts as long as any table that uses it."""

    def __init__(self) -> None:
        self.path = Path(mkdtemp(prefix="citybook-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class _Scan:
    """One part's parsed rows, the value of each field, and the faults by column."""

    part: TablePart
    parsed: str
    values: dict[str, str]
    faults: list[tuple[RawColumn, Fault]]

    def sql(self) -> str:
        values = ", ".join(f'{value} AS "{name}"' for name, value in self.values.items())
        keep = f"CASE WHEN {self.part.keep} THEN {_guarded('true', [self.part.overflow])} END"
        return (
            f"SELECT {values} FROM (SELECT *, {self.parsed} FROM {self.part.relation} WHERE {keep})"
        )


class Table:
    """CSV (gzipped or zipped too), spreadsheet or Parquet files, or a frame, as one table.

    Nothing is read until fields are asked for, under names of the caller's choice:

        Table("trips/*.csv").select(origin=Id("Start Terminal"), time=Time("Start Date"))
    """

    def __init__(
        self, source: Source, *, dialect: Dialect | None = None, name: str | None = None
    ) -> None:
        self._dialect = dialect or Dialect()
        self._scratch = _Scratch()
        scratch = self._scratch.path
        self._database = connect(temp_directory=str(scratch / "spill"))
        self._orders: dict[str, str] = {}
        self._samples: dict[str, pa.Table] = {}
        if isinstance(source, pd.DataFrame):
            self._parts = [frame_part(source, name or "The table", self._database)]
        else:
            paths = expand(source)
            if shapes := [path for path in paths if path.suffix.lower() in SHAPE_SUFFIXES]:
                raise InputError(f"{shapes[0].name} is not a CSV, spreadsheet or Parquet table.")
            self._parts = [open_part(p, self._database, self._dialect, scratch) for p in paths]
        others = len(self._parts) - 1
        self.name = self._parts[0].name + (f" (and {others} more)" if others else "")
        if not any(self._sample(part) for part in self._parts):
            raise InputError(f"{self.name} has a header but no rows.")

    @property
    def columns(self) -> list[str]:
        """The named columns that every file has, as the first file spells them.

        A GeoPackage's row number, "fid", can be read but is not listed.
        """
        return [name for name in self.header if name not in ("", "fid") and self.has(name)]

    @property
    def excluded(self) -> dict[str, int]:
        """Rows that are left out of every selection, by reason."""
        return dict(sum((Counter(part.passed_over) for part in self._parts), Counter()))

    def has(self, column: str) -> bool:
        """Whether every file has this column, whatever its case and spacing."""
        return all(matching(column, part.columns) for part in self._parts)

    def guess(self, *candidates: str) -> str | None:
        """The first of these conventional column names that the table has, as it spells it."""
        columns = self._parts[0].columns
        found = next(filter(self.has, candidates), None)
        return found and columns[matching(found, columns)[0]]

    def examples(self, column: str) -> list[str]:
        """The distinct values in the column's first rows, as text, less the missing ones."""
        return self._first(column).values

    def is_numeric(self, column: str) -> bool:
        """Whether most of the column's first values are numbers, so that the rest should be."""
        raw = self._first(column)
        texts = raw.values[:200]
        return raw.is_number or sum(bool(numbers.readings(text)) for text in texts) > len(texts) / 2

    def is_dated(self, column: str) -> bool:
        """Whether most of the column's first values are dates, in a form that can be read."""
        raw = self._first(column)
        return raw.is_time or date_format(raw) is not None

    def time_example(self, field: Time) -> times.TimeExample | None:
        """One time as written and as read: the latest of the busiest day in the first rows."""
        part = next(filter(self._sample, self._parts))
        raw, [scan] = self._raw(part, field), self._scans({"time": field}, [part])
        scan = replace(scan, values={"written": raw.text, **scan.values})
        with self._explaining([scan]):
            rows = self._database.sql(f"{scan.sql()} LIMIT {_SAMPLE_ROWS}").fetchall()
        if not (dated := [row for row in rows if row[1]]):
            return None
        days = Counter(read.date() for _, read in dated)
        written, read = max(dated, key=lambda row: (days[row[1].date()], row[1]))
        form, basis = date_format(raw), time_basis(raw, bool(self._dialect.utc))
        return times.TimeExample(written.strip(), read, basis, form.unit if form else None)

    def stacked(
        self, kept: Sequence[str], spread: Sequence[str], names: list[str], *, blanks: bool = True
    ) -> Table:
        """A long table, with a row for each cell of the `spread` columns.

        Its columns, called `names`, are those `kept` (by default the first), the cell's heading
        and its value. With `blanks` false, an empty cell gives no row.
        """
        table = copy.copy(self)
        table._parts = []
        for part in self._parts:
            own, cells = ([position(n, part.columns, part.name) for n in c] for c in (kept, spread))
            part = part.stacked(own or [0], cells, names)
            filled = f"{part.keep} AND trim(c{len(names) - 1}) <> ''"
            table._parts.append(part if blanks else replace(part, keep=filled))
        return table

    @property
    def header(self) -> list[str]:
        """The headings of the first file, blank ones included."""
        return self._parts[0].columns

    @property
    def row_labels(self) -> list[str]:
        """The first values of the first column, which may have no name."""
        return self._texts(self._parts[0], 0)

    def select(self, fields: Mapping[str, Field] | None = None, /, **named: Field) -> pd.DataFrame:
        """Every row, in file order, as a frame with one column for each field."""
        wanted = {**(fields or {}), **named}
        aliases = {f"f{index}": field for index, field in enumerate(wanted.values())}
        return self.query("FROM rows", **aliases).set_axis(list(wanted), axis=1)

    def head(self, **fields: Field) -> pd.DataFrame:
        """The fields of the first rows."""
        return self.query(f"FROM rows LIMIT {_SAMPLE_ROWS}", **fields)

    def query(self, sql: str, /, **fields: Field) -> pd.DataFrame:
        """The result of DuckDB SQL over the fields, which it knows as the table `rows`.

        Use it to aggregate files larger than memory. Only code, never a user's text, goes in `sql`.
        """
        scans = self._scans(fields, self._parts)
        rows = " UNION ALL ".join(f"({scan.sql()})" for scan in scans)
        with self._explaining(scans):
            return self._database.sql(f"WITH rows AS ({rows}) {sql}").to_arrow_table().to_pandas()

    def batches(self, size: int = 500_000, /, **fields: Field) -> Iterator[pa.RecordBatch]:
        """The fields as a stream of Arrow batches, in file order."""
        for scan in self._scans(fields, self._parts):
            with self._explaining([scan]):
                yield from self._database.sql(scan.sql()).to_arrow_reader(size)

    def _scans(self, fields: Mapping[str, Field], parts: Sequence[TablePart]) -> list[_Scan]:
        orders = {name: self._date_order(f) for name, f in fields.items() if isinstance(f, Time)}
        scans = []
        for part in parts:
            raws = {name: self._raw(part, field) for name, field in fields.items()}
            numeric = [raws[name] for name, field in fields.items() if isinstance(field, Number)]
            mark = self._decimal_mark(part, [raw for raw in numeric if not raw.is_number])
            parsed, values, faults = [], {}, []
            for number, (name, field) in enumerate(fields.items()):
                raw, alias = raws[name], f"p{number}"
                if isinstance(field, Number):
                    parser = field.parser(raw, alias, mark)
                elif isinstance(field, Time):
                    if field.clock:  # joined once, and not each time that the parser looks at it
                        joined = f"(SELECT *, {raw.sql} AS j{number} FROM {part.relation})"
                        part, raw = replace(part, relation=joined), replace(raw, sql=f"j{number}")
                    parser = field.parser(raw, alias, orders[name], bool(self._dialect.utc))
                else:
                    parser = field.parser(raw, alias)
                parsed.append(f"{parser.parsed} AS {alias}")
                empty = Fault(f"({parser.value}) IS NULL", "missing value", "Fill those cells.")
                own = [*parser.faults, empty] if field.required else parser.faults
                values[name] = _guarded(parser.value, [fault.condition for fault in own])
                faults += [(raw, fault) for fault in own]
            scans.append(_Scan(part, ", ".join(parsed), values, faults))
        return scans

    def _raw(self, part: TablePart, field: Field) -> RawColumn:
        index = position(field.column, part.columns, part.name)
        raw = RawColumn(
            part.columns[index], f"c{index}", part.types[index], self._texts(part, index)
        )
        if not isinstance(field, Time):
            return raw
        if not raw.values and len(self._sample(part)) == _SAMPLE_ROWS:
            raw = replace(raw, texts=self._distinct(part, raw.text, r".*\d.*", most=25))
        if not field.clock:
            return raw
        clock = self._raw(part, Number(field.clock))
        return raw.joined(clock)

    def _first(self, column: str) -> RawColumn:
        return self._raw(next(filter(self._sample, self._parts)), Number(column))

    def _sample(self, part: TablePart) -> pa.Table:
        if part.relation not in self._samples:
            texts = "".join(f"CAST(c{i} AS VARCHAR), " for i in range(len(part.columns)))
            sql = f"SELECT {texts} true FROM {part.relation} WHERE {part.keep} LIMIT {_SAMPLE_ROWS}"
            with self._explaining([], part):
                self._samples[part.relation] = self._database.sql(sql).to_arrow_table()
        return self._samples[part.relation]

    def _texts(self, part: TablePart, index: int) -> list[str]:
        distinct = self._sample(part).column(index).unique().to_pylist()
        return list(dict.fromkeys(text.strip() for text in distinct if text))

    def _distinct(self, part: TablePart, text: str, pattern: str, most: int) -> list[str]:
        """What matches the pattern in the whole of a column."""
        found = f"regexp_extract(trim({text}), {numbers.quote(pattern)})"
        sql = f"SELECT DISTINCT {found} AS t FROM {part.relation} WHERE t <> '' ORDER BY t"
        with self._explaining([], part):
            return [text for (text,) in self._database.sql(f"{sql} LIMIT {most}").fetchall()]

    def _decimal_mark(self, part: TablePart, columns: list[RawColumn]) -> str:
        """The mark that these columns prove, else the one that the rest of the file settles."""
        given, commas_separate = self._dialect.decimal, part.separator in (",", None)
        # The parameter may be meant for another file, so a plain one can overrule it.
        if given and not commas_separate:
            return given
        texts = [
            [text for text in raw.texts if "." in text or "," in text][:200] for raw in columns
        ]
        if not any(texts) and part.separator != "," and len(self._sample(part)) == _SAMPLE_ROWS:
            texts = [self._distinct(part, raw.text, r".*\d[.,].*", most=200) for raw in columns]
        if proven := numbers.proven_marks(text for column in texts for text in column):
            return given if given in proven else proven[0]
        pairs = ((raw, text) for raw, column in zip(columns, texts, strict=True) for text in column)
        raw, doubtful = next((p for p in pairs if numbers.is_ambiguous(p[1])), (None, None))
        if given or raw is None:
            return given or "point"
        others = (text for i in range(len(part.columns)) for text in self._texts(part, i)[:200])
        own = [column.values for column in columns]
        if mark := numbers.mark_in_doubt(own, others, commas_separate=commas_separate):
            return mark
        raise InputError(
            f'{part.name}: in column "{raw.name}", {doubtful} could hold a decimal mark or a '
            'thousands mark. Set the parameter "decimal" to point or comma.'
        )

    def _date_order(self, field: Time) -> str:
        """The order of day, month and year, on the evidence of all the files together."""
        if self._dialect.date_order:
            return self._dialect.date_order
        if field.column not in self._orders:
            dates = set()
            for part in self._parts:
                raw = self._raw(part, Time(field.column))
                if (form := date_format(raw)) and form.needs_order:
                    dates.update(self._distinct(part, raw.text, times.SHORT_DATE, most=100_000))
            orders, doubtful = times.possible_orders(dates)
            if doubtful:
                raise InputError(
                    f'{self.name}: in column "{field.column}", {doubtful} and every other date can '
                    f'be read in more than one order. Set the parameter "date_order" to '
                    f"{' or '.join(orders)} (d is the day, m the month and y the year)."
                )
            self._orders[field.column] = orders[0]
        return self._orders[field.column]

    @contextmanager
    def _explaining(self, scans: Sequence[_Scan], part: TablePart | None = None) -> Iterator[None]:
        """A stream stops at its first bad row; only then is it worth counting them all."""
        try:
            yield
        except (
            duckdb.InvalidInputException,
            duckdb.IOException,
            OSError,
            pa.ArrowInvalid,
        ) as error:
            name = part.name if part else self.name
            if "unicode" in str(error).lower():
                raise encoding_error(name, self._dialect.encoding) from None
            if "refused" in str(error):
                for scan in scans:
                    self._refuse(scan)
            raise InputError(f"{name} cannot be read: {_cause(error)}") from None

    def _refuse(self, scan: _Scan) -> None:
        part = scan.part
        shifted = Fault(part.overflow, "", "Put quotation marks around values that hold one.")
        line = f"(row_number() OVER () - 1) // {part.repeats} + {part.first_row}"
        for raw, fault in [(RawColumn("", "c0", "", []), shifted), *scan.faults]:
            [(count, row, example)] = self._database.sql(
                f"SELECT count(*), min(line), arg_min_null({raw.text}, line) FROM "
                f"(SELECT *, {scan.parsed}, {line} AS line "
                f"FROM {part.relation}) WHERE {part.keep} AND ({fault.condition})"
            ).fetchall()
            if not count:
                continue
            plural = "s" if count > 1 else ""
            if fault is shifted:
                raise InputError(
                    f"{part.name} has {count:,} row{plural} with more values than the header has "
                    f"names (first: row {row}), perhaps from a stray separator. {fault.remedy}"
                ) from None
            first = f"{example[:40]}, row {row}" if example else f"row {row}"
            raise InputError(
                f'{part.name}: column "{raw.name}" has {count:,} {fault.problem}{plural} '
                f"(first: {first}). {fault.remedy}"
            ) from None


def _guarded(value: str, refusals: Sequence[str]) -> str:
    cases = "".join(f"WHEN {condition} THEN error('refused') " for condition in refusals)
    return f"CASE {cases}ELSE {value} END" if refusals else value


def _cause(error: Exception) -> str:
    """DuckDB's account of a malformed file, less its advice on options that users do not have."""
    lines = str(error).split("Possible")[0].strip().splitlines()
    return ". ".join(dict.fromkeys([lines[0], lines[-1][:200]])).split("Error: ", 1)[-1]
