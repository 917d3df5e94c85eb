"""Read a user's ratings into a frame whose column names are ours, and so are safe in a formula."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.inputs.columns import assignments, matching, position
from citybook.inputs.fields import Answer, Category, Field, Id, Number, Time
from citybook.inputs.sources import Dialect, Source
from citybook.inputs.tables import Table
from citybook.ratings.coding import Coding, code_ratings, folded

_RATING_NAMES = ("rating", "stars", "score", "outcome")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    """Which columns to read and how, as the chapter's parameters of the same names say."""

    rating: str | None = None
    rater: str | None = None
    predictors: Sequence[str] = ()
    time: str | None = None
    missingness: Sequence[str] = ()
    categorical: Sequence[str] = ()
    event: Sequence[str] = ()
    threshold: float | None = None
    unrated: Sequence[str] = ()
    key: Sequence[str] = ()
    labels: Sequence[str] = ()
    timezone: str | None = None

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> "Columns":
        return cls(**{field.name: parameters[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Ratings:
    """`table` has `y`, the predictors `x1`, `x2`, …, and perhaps `rater`, `hour` and `weekend`.

    `names` gives the user's name for each of those, and `labels` the name to show.
    `missingness` lists those that may explain why a rating is missing.
    """

    table: pd.DataFrame
    coding: Coding
    names: dict[str, str]
    labels: dict[str, str]
    missingness: list[str]
    excluded: dict[str, int]
    adjusted: dict[str, int]


def read_ratings(
    source: Source,
    columns: Columns,
    *,
    eligible: "Source | None" = None,
    dialect: Dialect | None = None,
) -> Ratings:
    """Read every row that could have been rated, from `source` alone or with `eligible`."""
    given = Table(source, dialect=dialect)
    everything = given if eligible is None else Table(eligible, dialect=dialect)
    names = _names(given, everything, columns)
    coding = _coding(given, names["y"], columns)
    excluded, adjusted, rows = given.excluded | everything.excluded, {}, None
    if eligible is not None:
        rows = _match(given, everything, columns.key, names["y"])
        adjusted["unrated rows added from the table of eligible rows"] = int((rows < 0).sum())

    categorical = _among(names, "categorical", columns.categorical)
    frames = [
        coding.events.rename("y") if rows is None else _aligned(coding.events.rename("y"), rows)
    ]
    for table in dict.fromkeys([everything, given]):
        wanted = {
            ours: _field(table, ours, name, ours in categorical, columns.timezone)
            for ours, name in names.items()
            if ours != "y" and (everything.has(name) == (table is everything))
        }
        if wanted:
            frame = table.select(wanted)
            frames.append(frame if table is everything else _aligned(frame, rows))
    frame = pd.concat(frames, axis=1)
    for ours in frame.filter(regex="^x").select_dtypes(exclude="number"):
        tidy = _one_spelling(frame[ours])
        changed = int((tidy != frame[ours])[tidy.notna()].sum())
        adjusted |= (
            {f"values of “{names[ours]}” given their usual spelling": changed} if changed else {}
        )
        frame[ours] = tidy
    if "hour" in frame:
        frame = frame.assign(**_time_of_day(frame["hour"], names["hour"]))
    missingness = _among(names, "missingness", columns.missingness) or list(names)
    labels = _labels(names, columns.labels)
    return Ratings(frame, coding, names, labels, missingness, excluded, adjusted)


def read_truth(source: Source, ratings: Ratings, columns: Columns, dialect: Dialect) -> pd.Series:
    """The ratings of rows that were chosen at random, as 1 or 0."""
    table = Table(source, dialect=dialect)
    if columns.threshold is None:
        event = ratings.coding.event_values
        columns = Columns(event=event, unrated=columns.unrated)
    return _coding(table, ratings.names["y"], columns).events.dropna()


def _names(given: Table, everything: Table, columns: Columns) -> dict[str, str]:
    candidates = [name for name in _RATING_NAMES if given.has(name)]
    if columns.rating is None and len(candidates) != 1:
        raise InputError(
            f'Set the parameter "rating" to the column of {given.name} that holds the ratings. '
            f"Choose from {listing(given.columns, most=30)}."
        )
    names = {"y": _spelt(columns.rating or candidates[0], given)}
    predictors = dict.fromkeys(_spelt(name, given, everything) for name in columns.predictors)
    names |= {f"x{number}": name for number, name in enumerate(predictors, 1)}
    for ours, name in (("rater", columns.rater), ("hour", columns.time)):
        if name is not None:
            names[ours] = _spelt(name, given, everything)
    if list(names.values()).count(names["y"]) > 1:
        raise InputError(
            f'"{names["y"]}" is the rating, so it cannot also be a predictor or rater.'
        )
    return names


def _spelt(name: str, *tables: Table) -> str:
    """The column's name as its file spells it."""
    table = next((table for table in tables if table.has(name)), tables[-1])
    return table.columns[position(name, table.columns, table.name)]


def _among(names: dict[str, str], parameter: str, chosen: Sequence[str]) -> list[str]:
    """Our names for columns that must already be among the predictors, or be the time."""
    known = [ours for ours in names if ours not in ("y", "rater")]
    found = [matching(name, [names[ours] for ours in known]) for name in chosen]
    if lost := [name for name, places in zip(chosen, found, strict=True) if not places]:
        raise InputError(f'"{parameter}" names {listing(lost)}, but "predictors" does not.')
    return [known[places[0]] for places in found]


def _coding(table: Table, column: str, columns: Columns) -> Coding:
    is_number = columns.threshold is not None and all(
        re.fullmatch(r"-?[\d.]+", value) for value in columns.unrated
    )
    ratings = table.select(y=Number(column) if is_number else Answer(column))["y"].rename(column)
    return code_ratings(
        ratings, event=columns.event, threshold=columns.threshold, unrated=columns.unrated
    )


def _field(table: Table, ours: str, name: str, is_category: bool, timezone: str | None) -> Field:
    if ours == "rater":
        return Id(name)
    if ours != "hour":
        return Number(name) if table.is_numeric(name) and not is_category else Category(name)
    sample = table.query("FROM rows WHERE text NOT NULL LIMIT 1", text=Category(name))["text"]
    if len(sample) and _CLOCK.fullmatch(sample[0]):
        return Category(name)
    if table.is_numeric(name) and not (table.select(hour=Number(name))["hour"] > 20_000).any():
        return Number(name, minimum=0, maximum=24)
    return Time(name, timezone=timezone)


def _one_spelling(levels: pd.Series) -> pd.Series:
    """Wet, wet and WET are one level, under the commonest of its spellings."""
    usual: dict[str, str] = {}
    spellings = levels.value_counts().index
    return levels.replace(
        {
            text: usual[folded(text)]
            for text in spellings
            if usual.setdefault(folded(text), text) != text
        }
    )


def _time_of_day(times: pd.Series, column: str) -> dict[str, pd.Series]:
    """The hour, from a number of hours, a clock time or a date and time, which adds the weekend."""
    if times.dtype.kind == "f":
        return {"hour": times}
    days = {}
    if times.dtype.kind == "M":
        days["weekend"] = times.dt.day_of_week >= 5
    else:
        clocks = times.dropna().drop_duplicates()
        read = pd.to_datetime(clocks, format="mixed", errors="coerce")
        if len(bad := clocks[read.isna() | ~clocks.str.fullmatch(_CLOCK)]):
            raise InputError(f'Column "{column}" holds {listing(bad)}. Write times as 17:45.')
        times = times.map(read.set_axis(clocks))
    return {"hour": times.dt.hour + times.dt.minute / 60, **days}


def _match(given: Table, everything: Table, key: Sequence[str], rating: str) -> pd.Series:
    """For each eligible row, the position of its rating, or -1."""
    shared = list(key) or [c for c in given.columns if everything.has(c) and c != rating]
    if not shared:
        raise InputError(
            f"{given.name} and {everything.name} share no column, so their rows cannot be matched."
        )
    ids = {f"k{number}": Id(name) for number, name in enumerate(shared)}
    rated, eligible = given.select(ids), everything.select(ids)
    unique = [] if key else [name for name in ids if eligible[name].is_unique][:1]
    on = unique or list(ids)
    for frame in (rated, eligible):
        frame["turn"] = frame.groupby(on, dropna=False).cumcount()
    found = eligible.merge(rated.reset_index(names="row"), how="left", on=[*on, "turn"])["row"]
    if len(lost := rated.drop(index=found.dropna().astype(int))):
        examples = listing(" / ".join(map(str, row)) for row in lost[on].head(3).to_numpy())
        raise InputError(
            f"{everything.name} has no row for {len(lost):,} of the rows of {given.name}, matching "
            f"on {listing(ids[name].column for name in on)} (first: {examples}). It should list "
            'every row that could have been rated. Set "key" to the columns that identify a row.'
        )
    return found.fillna(-1).astype(int)


def _aligned(values: Any, rows: pd.Series | None) -> Any:
    return values.reindex(rows).reset_index(drop=True)


def _labels(names: dict[str, str], labels: Sequence[str]) -> dict[str, str]:
    shown = dict(names)
    for column, label in assignments(labels, "labels").items():
        shown |= {ours: label for ours, name in names.items() if matching(column, [name])}
    return shown
