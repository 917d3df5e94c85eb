"""Dates and times as people write them, as SQL that gives the local clock time.

A column has one format, which its first values show. A value is read whole in it, or not at all.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import product

from citybook.inputs.numbers import quote

SHORT_DATE = r"\b\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)\b"

_SERIAL, _SECONDS, _MILLISECONDS = "serial", "seconds", "milliseconds"
_ISO = "%Y-%m-%d"
# How a value starts, its formats, and the spell that it names. In a format, "_" is the value's own
# separator, and each "?" is the day, month or year, in an order that the whole column must show.
# So is each "!", where the year has four digits.
_DATES = (
    (r"\d{4}([-/.])\d\d?[-/.]\d\d?( |$)", ("%Y_%m_%d",), None),
    (r"\d\d?([-/.])\d\d?[-/.]\d{4}( |$)", ("!_!_!",), None),
    (r"\d\d?([-/.])\d\d?[-/.]\d\d( |$)", ("?_?_?",), None),
    (r"\d\d?([- ])[A-Z]{3,9}[- ]\d{4}( |$)", ("%d_%b_%Y", "%d_%B_%Y"), None),
    (r"\d\d?([- ])[A-Z]{3}[- ]\d\d( |$)", ("%d_%b_%y",), None),
    (r"[A-Z]{3,9}( )\d\d? \d{4}( |$)", ("%b %d %Y", "%B %d %Y"), None),
    (r"()(19|20)\d\d[01]\d[0-3]\d( |$|\d{4}$|\d{6}$)", ("%Y%m%d",), None),
    (r"\d{4}([-/M])\d\d?$", ("%Y_%m",), "month"),
    (r"\d\d?([-/])\d{4}$", ("%m_%Y",), "month"),
    (r"[A-Z]{3,9}([- ])\d{4}$", ("%b_%Y", "%B_%Y"), "month"),
    (r"[A-Z]{3}(-)\d\d$", ("%b-%y",), "month"),
    (r"()(19|20)\d\d(0[1-9]|1[0-2])$", ("%Y%m",), "month"),
    (r"()(19|20)\d\d$", ("%Y",), "year"),
    (r"()[2-7]\d{4}([. ]\d+)?$", (_SERIAL,), None),
    (r"()1\d{9}(\.\d+)?$", (_SECONDS,), None),
    (r"()1\d{12}$", (_MILLISECONDS,), None),
)
_CLOCKS = (" %H:%M", " %H:%M:%S", "", " %I:%M %p", " %I:%M:%S %p", " %I %p")
_COMPACT_CLOCKS = (" %H%M%S", " %H%M", "%H%M%S", "%H%M")
# Differences of spelling that cannot change the meaning, as replacements in upper-case text.
_SPELLINGS = (
    (r"(:\d\d:\d\d)[.,]\d+", r"\1"),
    ("[\\s,\u00a0\u202f]+", " "),
    (r"^ ?(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]* ", ""),
    (r"(\d)(?:(?:ST|ND|RD|TH) |T)", r"\1 "),
    (r"(\d) ?([AP])\.?M\.?", r"\1 \2M"),
    (r"^(\d+)\.0$", r"\1"),
)
_OFFSET = r"[-+]\d\d(?::?\d\d)?"
_ZONE = rf"(:\d\d(?:\.\d+)?(?: ?[AP]M)?|T\d{{4,6}}) ?(?:Z|UTC|GMT|(?:UTC|GMT)?{_OFFSET}) *$"
_MIDNIGHT = r"[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? ?AM)$"
_HOUR_SPANS = "|".join(f"0?{h}:00 ?[-–] ?(?:0?{h}:59|0?{h + 1}:00)" for h in range(24))


@dataclass(frozen=True)
class DateFormat:
    """How a column writes its `dates`. `unit` is "month" or "year" if they name a whole one.

    Any way of writing the time of day may follow, and the `likely` one is tried first.
    """

    dates: tuple[str, ...]
    unit: str | None
    has_zone: bool
    likely: str = field(default="", compare=False)

    @property
    def needs_order(self) -> bool:
        """Whether it leaves open which number is the day."""
        return self.dates[0][0] in "?!"

    @property
    def is_epoch(self) -> bool:
        """Whether it counts from 1970, which is always done in UTC."""
        return self.dates[0] in (_SECONDS, _MILLISECONDS)


@dataclass(frozen=True)
class TimeExample:
    """One time as it was `written` and as it was `read`. It prints as a sentence.

    `basis` is "local", "UTC" or "offset". `unit` is "month" or "year" if it names a whole one.
    """

    written: str
    read: datetime
    basis: str
    unit: str | None

    def __str__(self) -> str:
        when = self.read
        if self.unit:
            whole = when.strftime("%Y" if self.unit == "year" else "%B %Y")
            return f"We read “{self.written}” as the whole of {whole}."
        start = f"We read “{self.written}” as {when.day} {when:%B %Y}"
        if self.basis == "local" and not (when.hour or when.minute):
            return start + "."
        ending = {
            "local": "taking it to be local time and not UTC",
            "UTC": "in local time, taking it to be written in UTC",
            "offset": "in local time",
        }
        return f"{start} at {when:%H:%M}, {ending[self.basis]}."


def find_format(texts: Sequence[str]) -> DateFormat | None:
    """The format of most of these values, or None if most are not dates."""
    formats = Counter(map(_format_of, texts))
    return formats.most_common(1)[0][0] if formats else None


def _format_of(text: str) -> DateFormat | None:
    text, has_zone = re.subn(_ZONE, r"\1", text.upper())
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text)
    for pattern, dates, unit in _DATES:
        if found := re.match(pattern, text):
            own = tuple(date.replace("_", found[1]) for date in dates)
            clock = ("", " %H:%M", " %H:%M:%S")[min(text.count(":"), 2)]
            likely = clock.replace("H", "I") + " %p" if text.endswith("M") else clock
            return DateFormat(own, unit, bool(has_zone), likely)
    return None


def possible_orders(dates: Collection[str]) -> tuple[list[str], str | None]:
    """The orders that read most of these short dates, and a date on which they disagree."""
    readings = {order: [_date(text, order) for text in dates] for order in ("dmy", "mdy", "ymd")}
    fewest = min(read.count(None) for read in readings.values())
    orders = [order for order, read in readings.items() if read.count(None) == fewest]
    meanings = zip(dates, *(readings[order] for order in orders), strict=True)
    return orders, min((text for text, *read in meanings if len(set(read)) > 1), default=None)


def _date(text: str, order: str) -> datetime | None:
    parts = dict(zip(order, re.split(r"\D", text), strict=True))
    try:
        year = int(parts["y"]) + {2: 2000, 4: 0}[len(parts["y"])]
        return datetime(year, int(parts["m"]), int(parts["d"]))
    except KeyError, ValueError:
        return None


def with_clock_sql(date: str, clock: str) -> str:
    """One text from a date and an hour: 8, 08:15, 8 AM or 8:00-8:59."""
    hour = f"regexp_replace(trim({clock}), '^(\\d\\d?)(?:[.,]0)?$', '\\1:00')"
    start = f"CASE WHEN regexp_full_match({hour}, '{_HOUR_SPANS}') THEN split_part({hour}, ':', 1)"
    day = f"regexp_replace(trim({date}), '{_MIDNIGHT}', '')"
    return f"nullif({day}, '') || ' ' || nullif({start} || ':00' ELSE {hour} END, '')"


def clock_sql(text: str, form: DateFormat, order: str) -> str:
    """The clock time that the text shows, or null where it is not in this format."""
    number = f"TRY_CAST(replace({text}, ',', '.') AS DOUBLE)"
    counts = {
        _SERIAL: (f"round(({number} - 25569) * 86400)", "1 AND 80000"),
        _SECONDS: (number, "0 AND 1e10"),
        _MILLISECONDS: (f"{number} / 1000", "0 AND 1e13"),
    }
    if form.dates[0] in counts:
        seconds, limits = counts[form.dates[0]]
        moment = f"make_timestamp(CAST({seconds} * 1e6 AS BIGINT))"
        return f"CASE WHEN {number} BETWEEN {limits} THEN {moment} END"
    letters = order.replace("y", "Y") if "!" in form.dates[0] else order
    dates = [re.sub("[?!]", "%{}", date).format(*letters) for date in form.dates]
    clocks = ("",) if form.unit else _CLOCKS + _COMPACT_CLOCKS * (form.dates == ("%Y%m%d",))
    pairs = sorted(product(dates, clocks), key=lambda pair: pair[1] != form.likely)
    formats = ", ".join(quote(date + clock) for date, clock in pairs)
    tidy = f"upper({text})"
    if form.has_zone:
        tidy = f"regexp_replace({tidy}, {quote(_ZONE)}, '\\1')"
    for pattern, replacement in _SPELLINGS:
        tidy = f"regexp_replace({tidy}, {quote(pattern)}, {quote(replacement)}, 'g')"
    read = f"coalesce(try_strptime({text}, [{formats}]), try_strptime({tidy}, [{formats}]))"
    if form.dates == (_ISO,):  # the commonest form, by a quicker route
        pattern = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?" + f"(Z|{_OFFSET})" * form.has_zone
        plain = f"WHEN {text} LIKE '____-__-_____:__:__' THEN TRY_CAST({text} AS TIMESTAMP)"
        longer = f"regexp_full_match({text}, '{pattern}') THEN TRY_CAST({text}[:19] AS TIMESTAMP)"
        read = f"CASE {plain} WHEN {longer} ELSE {read} END"
    if form.has_zone:
        return f"CASE WHEN regexp_matches(upper({text}), {quote(_ZONE)}) THEN {read} END"
    return read


def has_clock(texts: Sequence[str], *, midnight: bool) -> bool:
    """Whether any of these dates has a time of day, which may or may not be `midnight`."""
    clock = r":|\dT\d+$|^\d{9}|^\d{5}[.,]0*[1-9]"
    return any(
        re.search(clock, text if midnight else re.sub(_MIDNIGHT, "", text)) for text in texts
    )


def offset_sql(text: str) -> str:
    """The minutes by which a time that states its zone is ahead of UTC."""
    digits = f"replace(regexp_extract(trim({text}), '{_OFFSET}$'), ':', '')"
    hhmm = f"CAST(rpad({digits}, 5, '0') AS INTEGER)"
    return f"CASE WHEN {text} LIKE '%Z' THEN 0 ELSE {hhmm} - 40 * ({hhmm} // 100) END"


def local_sql(universal: str, timezone: str) -> str:
    """The local clock at a time in UTC. All clock changes come from here, so that they agree."""
    return f"timezone({quote(timezone)}, make_timestamptz(epoch_us({universal})))"
