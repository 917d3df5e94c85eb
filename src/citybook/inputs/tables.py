"""Read typed columns from one or many tables, whole or as a stream larger than memory."""

import shutil
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from citybook.common.errors import InputError
from citybook.inputs import numbers, times
from citybook.inputs.columns import matching, position
from citybook.inputs.fields import Field, Number, Time
from citybook.inputs.parts import SHAPE_SUFFIXES, Part, encoding_error, frame_part, open_part
from citybook.inputs.readers import (
    Fault,
    Reader,
    is_numeric_type,
    number_reader,
    text_reader,
    time_reader,
)
from citybook.inputs.sources import Dialect, Source, expand

_SAMPLE_ROWS = 2_000
_MEMORY_LIMIT = "600MB"


@dataclass(frozen=True)
class _Scan:
    """One part's parsed rows, the value of each field, and the faults by column."""

    part: Part
    parsed: str
    values: dict[str, str]
    faults: list[tuple[str, str, Fault]]

    def sql(self) -> str:
        values = ", ".join(f'{value} AS "{name}"' for name, value in self.values.items())
        keep = _guarded(self.part.keep, [self.part.overflow])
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
        scratch = Path(mkdtemp(prefix="citybook-"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self._database = duckdb.connect(
            config={
                "temp_directory": str(scratch / "spill"),
                "autoinstall_known_extensions": False,
                "memory_limit": _MEMORY_LIMIT,
                # It would hoist the slow reading of untidy values out of the branch that skips it.
                "disabled_optimizers": "common_subexpressions",
            }
        )
        self._database.execute("SET TimeZone = 'UTC'")
        # In Jupyter the bar is off already, and touching the setting is an error.
        if self._database.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
            self._database.execute("SET enable_progress_bar = false")
        self._samples: dict[str, list[tuple[Any, ...]]] = {}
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
        """The named columns that every file has, as the first file spells them."""
        return [name for name in self._parts[0].columns if name and self.has(name)]

    @property
    def excluded(self) -> dict[str, int]:
        """Rows that are left out of every selection, by reason."""
        return dict(Counter(reason for part in self._parts for reason in part.passed_over))

    def has(self, column: str) -> bool:
        """Whether every file has this column, whatever its case and spacing."""
        return all(matching(column, part.columns) for part in self._parts)

    def guess(self, *candidates: str) -> str | None:
        """The first of these conventional column names that the table has."""
        return next(filter(self.has, candidates), None)

    def is_numeric(self, column: str) -> bool:
        """Whether most of the column's first values are numbers, so that the rest should be."""
        part = next(filter(self._sample, self._parts))
        index = position(column, part.columns, part.name)
        texts = [text for text in self._texts(part, index) if text.lower() not in numbers.NO_VALUE]
        readable = sum(bool(numbers.readings(text)) for text in texts)
        return is_numeric_type(part.types[index]) or readable > len(texts) / 2

    def select(self, fields: Mapping[str, Field] | None = None, /, **named: Field) -> pd.DataFrame:
        """Every row, in file order, as a frame with one column for each field."""
        wanted = {**(fields or {}), **named}
        aliases = {f"f{index}": field for index, field in enumerate(wanted.values())}
        return self.query("FROM rows", **aliases).set_axis(list(wanted), axis=1)

    def query(self, sql: str, /, **fields: Field) -> pd.DataFrame:
        """The result of DuckDB SQL over the fields, which it knows as the table `rows`.

        Use it to aggregate files larger than memory. Only code, never a user's text, goes in `sql`.
        """
        scans = self._scans(fields)
        rows = " UNION ALL ".join(f"({scan.sql()})" for scan in scans)
        with self._explaining(scans):
            return self._database.sql(f"WITH rows AS ({rows}) {sql}").to_arrow_table().to_pandas()

    def batches(self, size: int = 500_000, /, **fields: Field) -> Iterator[pa.RecordBatch]:
        """The fields as a stream of Arrow batches, in file order."""
        for scan in self._scans(fields):
            with self._explaining([scan]):
                yield from self._database.sql(scan.sql()).to_arrow_reader(size)

    def _scans(self, fields: Mapping[str, Field]) -> list[_Scan]:
        orders = {name: self._date_order(f) for name, f in fields.items() if isinstance(f, Time)}
        scans = []
        for part in self._parts:
            parsed, values, faults = [], {}, []
            for number, (name, field) in enumerate(fields.items()):
                index, alias = position(field.column, part.columns, part.name), f"p{number}"
                reader = self._reader(field, part, index, alias, orders.get(name))
                parsed.append(f"{reader.parsed} AS {alias}")
                empty = Fault(f"({reader.value}) IS NULL", "missing value", "Fill those cells.")
                own = [*reader.faults, empty] if field.required else reader.faults
                values[name] = _guarded(reader.value, [fault.condition for fault in own])
                faults += [(part.columns[index], f"c{index}", fault) for fault in own]
            scans.append(_Scan(part, ", ".join(parsed), values, faults))
        return scans

    def _reader(
        self, field: Field, part: Part, index: int, alias: str, order: str | None
    ) -> Reader:
        raw, kind = f"c{index}", part.types[index]
        if isinstance(field, Number):
            return number_reader(field, raw, kind, alias, self._decimal_mark(part, index))
        if isinstance(field, Time):
            return time_reader(field, raw, kind, alias, order)
        return text_reader(field, raw, kind, alias)

    def _sample(self, part: Part) -> list[tuple[Any, ...]]:
        if part.relation not in self._samples:
            texts = "".join(f"CAST(c{i} AS VARCHAR), " for i in range(len(part.columns)))
            sql = f"SELECT {texts} NULL FROM {part.relation} WHERE {part.keep} LIMIT {_SAMPLE_ROWS}"
            with self._explaining([], part):
                self._samples[part.relation] = self._database.sql(sql).fetchall()
        return self._samples[part.relation]

    def _texts(self, part: Part, index: int) -> list[str]:
        return list(dict.fromkeys(row[index].strip() for row in self._sample(part) if row[index]))

    def _decimal_mark(self, part: Part, index: int) -> str:
        """The column's own evidence, else the separator's, else that of the other columns."""
        if (self._dialect.decimal and part.separator != ",") or is_numeric_type(part.types[index]):
            return self._dialect.decimal or "point"
        marked = f"SELECT trim(CAST(c{index} AS VARCHAR)) AS text FROM {part.relation}"
        texts = [text for text in self._texts(part, index) if "." in text or "," in text][:200]
        if not texts and part.separator != "," and len(self._sample(part)) == _SAMPLE_ROWS:
            sql = f"FROM ({marked}) WHERE regexp_matches(text, '[.,]') LIMIT 200"
            with self._explaining([], part):
                texts = [text for (text,) in self._database.sql(sql).fetchall()]
        mark = numbers.proven_mark(texts) or self._dialect.decimal
        doubtful = next(filter(numbers.is_ambiguous, texts), None)
        if mark or not doubtful or part.separator in (",", None):
            return mark or "point"
        mark = numbers.proven_mark(text for row in self._sample(part)[:200] for text in row if text)
        if mark is None:
            raise InputError(
                f'{part.name}: in column "{part.columns[index]}", {doubtful} could hold a decimal '
                'mark or a thousands mark. Set the parameter "decimal" to point or comma.'
            )
        return mark

    def _date_order(self, field: Time) -> str | None:
        """Day or month first, on the evidence of all the files together."""
        if self._dialect.date_order:
            return self._dialect.date_order
        evidence = []
        for part in self._parts:
            index = position(field.column, part.columns, part.name)
            if any(map(times.is_short_date, self._texts(part, index))):
                sql = times.order_evidence_sql(f"CAST(c{index} AS VARCHAR)")
                with self._explaining([], part):
                    evidence += self._database.sql(f"SELECT {sql} FROM {part.relation}").fetchall()
        day_first, month_first = (sum(row[i] for row in evidence) for i in (0, 1))
        doubtful = next((row[2] for row in evidence if row[2]), None)
        if doubtful and bool(day_first) == bool(month_first):
            raise InputError(
                f'{self.name}: in column "{field.column}", {doubtful} reads both day-first and '
                'month-first. Set the parameter "date_order" to dmy or mdy.'
            )
        return ("dmy" if day_first > month_first else "mdy") if evidence else None

    @contextmanager
    def _explaining(self, scans: Sequence[_Scan], part: Part | None = None) -> Iterator[None]:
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
        for column, raw, fault in [("", "c0", shifted), *scan.faults]:
            [(count, row, example)] = self._database.sql(
                f"SELECT count(*), min(line), arg_min_null(CAST({raw} AS VARCHAR), line) FROM "
                f"(SELECT *, {scan.parsed}, row_number() OVER () + {part.first_row - 1} AS line "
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
                f'{part.name}: column "{column}" has {count:,} {fault.problem}{plural} '
                f"(first: {first}). {fault.remedy}"
            ) from None


def _guarded(value: str, refusals: Sequence[str]) -> str:
    cases = "".join(f"WHEN {condition} THEN error('refused') " for condition in refusals)
    return f"CASE {cases}ELSE {value} END" if refusals else value


def _cause(error: Exception) -> str:
    """DuckDB's account of a malformed file, less its advice on options that users do not have."""
    lines = str(error).split("Possible")[0].strip().splitlines()
    return ". ".join(dict.fromkeys([lines[0], lines[-1][:200]])).split("Error: ", 1)[-1]
