"""What to read from a column, and the SQL that reads or refuses each value. Missing is not zero."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from citybook.inputs import numbers, times
from citybook.inputs.layout import TOTAL
from citybook.inputs.numbers import quote

_NUMERIC_TYPES = ("INT", "FLOAT", "DOUBLE", "DECIMAL", "BOOLEAN")


@dataclass(frozen=True)
class RawColumn:
    """A column of one file: its `name`, `sql`, DuckDB type, and its first distinct `texts`."""

    name: str
    sql: str
    kind: str
    texts: list[str]

    @property
    def text(self) -> str:
        return f"CAST({self.sql} AS VARCHAR)"

    @property
    def values(self) -> list[str]:
        """Those of `texts` that do not stand for a missing value."""
        return [text for text in self.texts if text.lower() not in numbers.NO_VALUE]

    @property
    def is_number(self) -> bool:
        """Whether it is stored as numbers."""
        compound = self.kind.startswith(("ENUM", "INTERV", "STRUCT", "MAP")) or "[" in self.kind
        return any(word in self.kind for word in _NUMERIC_TYPES) and not compound

    @property
    def is_time(self) -> bool:
        """Whether it is stored as dates or times."""
        return self.kind.startswith(("TIMESTAMP", "DATE")) and "[" not in self.kind

    def joined(self, other: RawColumn) -> RawColumn:
        """These dates with their times of day, or these years with their months, as one text."""
        name, form = f"{self.name},{other.name}", date_format(self)
        if form and form.unit == "year":
            sql = f"replace(trim({other.text}) || '-' || trim({self.text}), '.0', '')"
            months = [f"{month.removesuffix('.0')}-2000" for month in other.values]
            return RawColumn(name, sql, "VARCHAR", months)
        texts = [f"{text.removesuffix('.0')} 1:00" for text in self.values]
        return RawColumn(name, times.with_clock_sql(self.text, other.text), "VARCHAR", texts)


@dataclass(frozen=True)
class Fault:
    """Rows where `condition` holds are refused, as so many `problem`, with a `remedy`."""

    condition: str
    problem: str
    remedy: str


@dataclass(frozen=True)
class Parser:
    """`parsed` is computed first, under the field's alias; `value` and `faults` may use that."""

    parsed: str
    value: str
    faults: list[Fault]


@dataclass(frozen=True)
class Text:
    """Text as typed, less the spaces around it. Only an empty cell is missing."""

    column: str
    _: KW_ONLY
    required: bool = False

    def parser(self, raw: RawColumn, alias: str) -> Parser:
        text = raw.text
        if raw.kind in ("FLOAT", "DOUBLE"):
            text = f"nullif({text}, 'nan')"
        elif not raw.is_number:
            untidy = f"trim(nfc_normalize(replace(replace({text}, chr(160), ' '), chr(0), '')))"
            # A space after the separator hides the quotation marks from the parser.
            untidy = f"""regexp_replace({untidy}, '^"(.*)"$', '\\1')"""
            text = f"CASE WHEN regexp_full_match({text}, '[!#-~]+') THEN {text} ELSE {untidy} END"
        return Parser(text, f"nullif({alias}, '')", [])


@dataclass(frozen=True)
class Category(Text):
    """A level of a factor. `12.0` is `12`. `NULL`, `n/a` and a dash are missing, but not `NA`."""

    absent: ClassVar[tuple[str, ...]] = tuple(
        m for m in numbers.NO_VALUE if m not in ("na", "none")
    )

    def parser(self, raw: RawColumn, alias: str) -> Parser:
        parsed = super().parser(raw, alias).parsed
        if raw.is_number and raw.kind.endswith("INT"):
            return Parser(parsed, alias, [])
        whole = f"regexp_replace({alias}, '^(-?\\d+)[.,]0$', '\\1')"
        value = f"""CASE WHEN {alias} LIKE '%.0' OR {alias} LIKE '%,0' THEN {whole}
            WHEN strlen({alias}) > 4 OR {alias} BETWEEN '0' AND ':' THEN {alias}
            WHEN NOT {numbers.is_absent_sql(alias, self.absent)} THEN {alias} END"""
        return Parser(parsed, value, [])


@dataclass(frozen=True)
class Answer(Category):
    """A response to a question: like a category, but `NA` is missing."""

    absent = (*Category.absent, "na")


@dataclass(frozen=True)
class Id(Category):
    """An identifier: `06075`, `5379.10` and `NA` stay as they are, and `NULL` is missing."""

    absent = numbers.NULLS

    def parser(self, raw: RawColumn, alias: str) -> Parser:
        plain = super().parser(raw, alias)
        if raw.is_number:
            return plain
        # These are the rows that the search of a file's two ends could not see, or be sure of.
        is_total = f"regexp_full_match(lower({alias}), {quote(TOTAL)})"
        remedy = "Delete the rows of totals. If this is a name, write it another way."
        faults = [
            Fault(f"CASE WHEN {alias} ILIKE '%total%' THEN {is_total} END", "total", remedy),
            Fault(f"{alias} = {quote(raw.name)}", "repeated heading", "Delete those rows."),
        ]
        # A short heading, such as "A" or "D", may well be an id too.
        return Parser(plain.parsed, plain.value, faults[: 1 + (len(raw.name) > 3)])


@dataclass(frozen=True)
class Number:
    """A finite number within the limits given. The Census's "no estimate" codes are missing.

    A column may carry one percent or currency sign throughout: `8.5%` is then 8.5.
    """

    column: str
    _: KW_ONLY
    required: bool = False
    minimum: float | None = None
    maximum: float | None = None
    whole: bool = False

    def parser(self, raw: RawColumn, alias: str, mark: str) -> Parser:
        parsed, sign = f"CAST({raw.sql} AS DOUBLE)", numbers.shared_sign(raw.values[:50])
        if not raw.is_number:
            parsed = numbers.number_sql(raw.text, mark, sign)
        codes = ", ".join(map(str, numbers.CENSUS_CODES))
        is_estimate = f"{alias} > -2e8 OR NOT list_contains([{codes}], {alias})"
        value = f"CASE WHEN isfinite({alias}) AND ({is_estimate}) THEN {alias} END"
        form = f"a decimal {mark}" + (f" and the sign {sign}" if sign else ", and no unit")
        remedy = f"Correct or empty those cells: numbers here have {form}."
        faults = [
            Fault(_unreadable(raw, f"{alias} IS NULL"), "non-numeric value", remedy),
            Fault(f"isinf({alias})", "infinite value", "Correct or empty those cells."),
        ]
        if self.minimum is not None:
            problem = "negative value" if self.minimum == 0 else "out-of-range value"
            remedy = f"Values must be {'zero' if self.minimum == 0 else self.minimum} or more."
            faults.append(Fault(f"{value} < {self.minimum}", problem, remedy))
        if self.maximum is not None:
            remedy = f"Values must be {self.maximum} or less."
            faults.append(Fault(f"{value} > {self.maximum}", "out-of-range value", remedy))
        if self.whole:
            remedy = "Values must be whole numbers."
            faults.append(Fault(f"{value} <> round({alias})", "fractional value", remedy))
        return Parser(parsed, value, faults)


@dataclass(frozen=True)
class Time:
    """A local clock time. Times in UTC or with an offset are moved to `timezone`.

    `clock` names a second column with the hour or time of day, where `column` has only dates,
    or with the month, where it has years.
    """

    column: str
    _: KW_ONLY
    clock: str | None = None
    required: bool = False
    timezone: str | None = None

    def parser(self, raw: RawColumn, alias: str, order: str, utc: bool) -> Parser:
        basis, faults, shift = time_basis(raw, utc), [], ""
        is_universal = f"{alias} IS NOT NULL"
        if raw.is_time:
            parsed = f"CAST({raw.sql} AS TIMESTAMP)"  # the database works in UTC
        else:
            form = date_format(raw) or times.DateFormat(("%Y-%m-%d",), None, False)
            parsed = times.clock_sql(raw.text, form, order)
            # A year of two digits would pass for one of the first century. Year 1 is a placeholder.
            failed = f"{alias} IS NULL OR year({alias}) BETWEEN 2 AND 999 OR isinf({alias})"
            remedy = "Write all dates in one way, such as 2019-01-31 17:45, and a zone as -05:00."
            if self.clock:
                remedy = "Give dates such as 2019-01-31, and hours from 0 to 23 or times of day."
            faults.append(Fault(_unreadable(raw, failed), "unreadable date", remedy))
            if form.has_zone:
                offset = times.offset_sql(raw.text)
                shift, is_universal = f" - to_minutes({offset})", f"{is_universal} AND {offset} = 0"
        if basis == "local":
            return Parser(parsed, alias, faults)
        if self.timezone:
            return Parser(parsed, times.local_sql(alias + shift, self.timezone), faults)
        remedy = 'Set the parameter "timezone" to the local zone, such as America/New_York.'
        return Parser(parsed, alias, [*faults, Fault(is_universal, "universal-time stamp", remedy)])


type Field = Text | Number | Time


def date_format(raw: RawColumn) -> times.DateFormat | None:
    """How a column of text or numbers writes its dates, if it holds dates."""
    return None if raw.is_time else times.find_format(raw.values[:25])


def time_basis(raw: RawColumn, utc: bool) -> str:
    """Whether a column's times are "local", in "UTC", or each state an "offset"."""
    form = date_format(raw)
    if "ZONE" in raw.kind or "TZ" in raw.kind or (form and form.has_zone):
        return "offset"
    utc = utc and times.has_clock(raw.values, midnight=True)  # a plain date has no zone
    return "UTC" if utc or (form and form.is_epoch) else "local"


def _unreadable(raw: RawColumn, failed: str) -> str:
    return f"CASE WHEN {failed} THEN NOT {numbers.is_absent_sql(raw.text)} END"
